//! What is kept of the comments: for each user a count, the latest time, and a hash of each text.

use linefold::{KeyMap, Partitioned, Time};

/// The bits of a comment's XXH3-128 that are kept. They are the same on every machine.
pub const HASH_BITS: u32 = 96;
/// Fewer texts than this in one part are not worth searching for repeats.
const FEW_TEXTS: usize = 1 << 16;

/// One comment, or some of a user's comments that have the same text.
#[derive(Clone, Copy)]
pub struct Comment {
    pub count: u64,
    pub latest: Time,
    pub hash: u128,
}

impl Comment {
    #[inline]
    pub fn new(time: Time, text: &[u8]) -> Self {
        // This crate picks its vector width at run time, which counts for texts of hundreds of bytes.
        let hash = twox_hash::XxHash3_128::oneshot(text) % (1 << HASH_BITS);
        Self { count: 1, latest: time, hash }
    }
}

/// The same comments give the same summary, in any order and grouping.
#[derive(Default)]
pub struct Summary(Partitioned<Part>);

impl Summary {
    /// Adds comments, each with its user's name.
    pub fn add(&self, comments: &[(&str, Comment)]) {
        self.0.update(comments, |part, comments| {
            part.users.update_indexed_from(comments, |user, index, comment| {
                user.count += comment.count;
                user.latest = later(user.latest, comment.latest);
                part.texts.push(Text((index as u128) << HASH_BITS | comment.hash));
            });
            part.limit_repeats();
        });
    }

    /// Each user is in one of these.
    pub fn into_parts(self) -> Vec<Part> {
        self.0.into_parts()
    }
}

/// `max` with no branch: with many users, the one that it would wait for is seldom in the cache.
#[inline]
fn later(a: Time, b: Time) -> Time {
    let order = |time: Time| i128::from(time.unix_seconds()) << 64 | i128::from(time.nanosecond());
    *std::hint::select_unpredictable(order(a) < order(b), &b, &a)
}

/// Aligned so that one prefetch brings all of it.
#[repr(align(32))]
pub struct User {
    pub count: u64,
    pub latest: Time,
}

impl Default for User {
    fn default() -> Self {
        Self { count: 0, latest: Time::MIN }
    }
}

/// A user's index in its part, above the hash of a comment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text(u128);

impl Text {
    pub fn user(self) -> usize {
        (self.0 >> HASH_BITS) as usize
    }

    pub fn hash(self) -> u128 {
        self.0 % (1 << HASH_BITS)
    }
}

#[derive(Default)]
pub struct Part {
    pub users: KeyMap<User>,
    /// In no order, and with repeats: appending is much cheaper than a set for each user.
    pub texts: Vec<Text>,
    /// How many texts there were after the last search for repeats.
    searched: usize,
}

impl Part {
    pub fn counts(&self) -> impl Iterator<Item = u64> {
        self.users.values().iter().map(|user| user.count)
    }

    /// Sorts the texts by user, and drops the repeats.
    pub fn settle(&mut self) {
        self.texts.sort_unstable();
        self.texts.dedup();
    }

    /// Each user's name and distinct texts, once the part is settled.
    pub fn by_user(&self) -> impl Iterator<Item = (&[u8], &User, &[Text])> {
        self.texts.chunk_by(|a, b| a.user() == b.user()).map(|texts| {
            let (name, user) = self.users.get_index(texts[0].user()).expect("a text has a user");
            (name, user, texts)
        })
    }

    /// Each time that the texts have doubled, drops the repeats if they are more than half.
    fn limit_repeats(&mut self) {
        if self.texts.len() < FEW_TEXTS.max(2 * self.searched) {
            return;
        }
        // One distinct text in 64 has such a hash, however often each is repeated.
        let is_sampled = |text: &&Text| (text.0 as usize ^ text.user()).is_multiple_of(64);
        let mut sample: Vec<Text> = self.texts.iter().filter(is_sampled).copied().collect();
        sample.sort_unstable();
        sample.dedup();
        if 64 * sample.len() < self.texts.len() / 2 {
            self.settle();
        }
        self.searched = self.texts.len();
    }
}
