//! What is kept of the comments: for each user a count, the latest time, and a hash of each text.

use linefold::{KeyMap, Partitioned, Time};

/// The bits of a comment's XXH3-128 that are kept. They are the same on every machine.
pub const HASH_BITS: u32 = 96;
/// Fewer texts than this in one part are not worth searching for repeats.
const FEW_TEXTS: usize = 1 << 16;

/// One comment from the log, or one distinct text of a user from a partial result.
#[derive(Clone, Copy)]
pub struct Comment {
    /// How much this adds to the user's count. It is 1 for a comment from the log. In a partial result, a
    /// user's first text has the whole count and the others have 0.
    pub count: u64,
    pub latest: Time,
    pub hash: u128,
}

impl Comment {
    #[inline]
    pub fn new(time: Time, text: &[u8]) -> Self {
        // `twox_hash` picks its vector width at run time, which matters for texts of hundreds of bytes.
        let hash = twox_hash::XxHash3_128::oneshot(text) % (1 << HASH_BITS);
        Self { count: 1, latest: time, hash }
    }
}

/// The comments of all users, which every worker adds to. The result doesn't depend on the order or the
/// batches in which they are added.
#[derive(Default)]
pub struct Summary(Partitioned<Part>);

impl Summary {
    /// Adds comments, each with its user's name. Returns false if some of those names may not be UTF-8.
    ///
    /// Only a new user's name is checked here, since checking every comment's would take longer than
    /// adding it.
    #[must_use]
    pub fn add(&self, comments: &[(&[u8], Comment)]) -> bool {
        let mut are_names_good = true;
        self.0.update(comments, |part, comments| {
            let known = part.users.len();
            part.users.update_indexed_from(comments, |user, index, comment| {
                user.add(comment);
                part.texts.push(Text((index as u128) << HASH_BITS | comment.hash));
            });
            let mut added = (known..).map_while(|index| part.users.get_index(index));
            part.has_bad_name |= added.any(|(name, _)| str::from_utf8(name).is_err());
            are_names_good &= !part.has_bad_name;
            part.limit_repeats();
        });
        are_names_good
    }

    /// The parts of the summary. Each user is in exactly one.
    pub fn into_parts(self) -> Vec<Part> {
        self.0.into_parts()
    }
}

/// One user's count and latest time, in that order from the top bit down. With a million users, half the
/// size of two plain fields saves many cache misses and fresh pages.
#[derive(Default)]
pub struct User(u128);

impl User {
    /// A time is its seconds since [`Time::MIN`], followed by its nanoseconds.
    const NANOSECOND_BITS: u32 = 30;
    const TIME_BITS: u32 = 39 + Self::NANOSECOND_BITS;

    #[inline]
    fn add(&mut self, comment: &Comment) {
        let seconds = comment.latest.unix_seconds().abs_diff(Time::MIN.unix_seconds());
        let time =
            u128::from(seconds) << Self::NANOSECOND_BITS | u128::from(comment.latest.nanosecond());
        let latest = time.max(self.0 % (1 << Self::TIME_BITS));
        self.0 = u128::from(self.count() + comment.count) << Self::TIME_BITS | latest;
    }

    pub fn count(&self) -> u64 {
        (self.0 >> Self::TIME_BITS) as u64
    }

    pub fn latest(&self) -> Time {
        let seconds = (self.0 % (1 << Self::TIME_BITS)) >> Self::NANOSECOND_BITS;
        let nanosecond = self.0 % (1 << Self::NANOSECOND_BITS);
        Time::from_unix(Time::MIN.unix_seconds() + seconds as i64, nanosecond as u32)
            .expect("these are the parts of a time")
    }
}

/// One comment's text and its author. The low [`HASH_BITS`] bits are the hash of the text, and the bits
/// above are the user's index in the part. So sorting brings each user's texts together.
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

/// Some of the users, with all their texts.
#[derive(Default)]
pub struct Part {
    pub users: KeyMap<User>,
    /// The texts of these users. Until they are [sorted](Self::sort_and_dedup), they are in no order and
    /// have repeats, since appending is much cheaper than keeping a set for each user.
    pub texts: Vec<Text>,
    /// How many texts there were after the last search for repeats.
    searched: usize,
    /// Whether some user's name is not UTF-8.
    has_bad_name: bool,
}

impl Part {
    pub fn counts(&self) -> impl Iterator<Item = u64> {
        self.users.values().iter().map(User::count)
    }

    /// Sorts the texts by user, and drops the repeats.
    pub fn sort_and_dedup(&mut self) {
        self.texts.sort_unstable();
        self.texts.dedup();
    }

    /// Each user's name, totals and distinct texts. [`sort_and_dedup`](Self::sort_and_dedup) must have
    /// been called since the last text was added.
    pub fn by_user(&self) -> impl Iterator<Item = (&[u8], &User, &[Text])> {
        self.texts.chunk_by(|a, b| a.user() == b.user()).map(|texts| {
            let (name, user) = self.users.get_index(texts[0].user()).expect("a text has a user");
            (name, user, texts)
        })
    }

    /// Keeps repeats from filling the memory. Each time that the texts have doubled, it estimates how
    /// many are distinct, and drops the repeats if they are more than half.
    fn limit_repeats(&mut self) {
        if self.texts.len() < FEW_TEXTS.max(2 * self.searched) {
            return;
        }
        // Sampling by hash picks about one in 64 of the distinct texts, however often each is repeated.
        let is_sampled = |text: &&Text| (text.0 as usize ^ text.user()).is_multiple_of(64);
        let mut sample: Vec<Text> = self.texts.iter().filter(is_sampled).copied().collect();
        sample.sort_unstable();
        sample.dedup();
        if 64 * sample.len() < self.texts.len() / 2 {
            self.sort_and_dedup();
        }
        self.searched = self.texts.len();
    }
}
