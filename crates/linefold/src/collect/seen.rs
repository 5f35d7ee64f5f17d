//! Telling the first of each key from its repeats, by hash.

use xxhash_rust::xxh3::xxh3_128;

use super::huge_pages;
use crate::simd::gather::prefetch;

/// How far ahead of its use a slot is fetched.
const AHEAD: usize = 16;
/// The bytes of an entry's hash and of its start.
const ENTRY: usize = 24;

/// One chunk's output for [`Input::write_distinct`](crate::Input::write_distinct), as pieces with keys.
#[derive(Debug)]
pub struct KeyedOutput<'a> {
    text: &'a mut Vec<u8>,
    /// For each piece, its key's hash and where it starts in `text`.
    entries: Vec<u8>,
}

impl<'a> KeyedOutput<'a> {
    pub(crate) fn new(text: &'a mut Vec<u8>) -> Self {
        Self { text, entries: Vec::with_capacity(1024 * ENTRY) }
    }

    /// Starts a piece that is written only if no earlier one had this key. Append it to the buffer.
    #[inline]
    pub fn piece(&mut self, key: impl AsRef<[u8]>) -> &mut Vec<u8> {
        // Zero is the mark of an empty slot, and of a piece with no key.
        self.start(xxh3_128(key.as_ref()).max(1))
    }

    /// Starts a piece that is always written, such as a header.
    pub fn unkeyed(&mut self) -> &mut Vec<u8> {
        self.start(0)
    }

    #[inline]
    fn start(&mut self, hash: u128) -> &mut Vec<u8> {
        self.entries.extend_from_slice(&hash.to_ne_bytes());
        self.entries.extend_from_slice(&(self.text.len() as u64).to_ne_bytes());
        self.text
    }

    /// Puts the entries and their count after the text, so that one buffer takes all to [`Seen::sift`].
    pub(crate) fn finish(self) {
        self.text.extend_from_slice(&self.entries);
        self.text.extend_from_slice(&(self.entries.len() / ENTRY).to_ne_bytes());
    }
}

/// The hashes of the keys so far.
#[derive(Default)]
pub(crate) struct Seen {
    /// None, or a power of two of which at most three quarters are filled. A hash is in the first
    /// slot that was free, from the one that its top bits pick.
    slots: Vec<u128>,
    len: usize,
}

impl Seen {
    /// Leaves in a [finished](KeyedOutput::finish) buffer only the text of pieces whose keys are new.
    pub(crate) fn sift(&mut self, buffer: &mut Vec<u8>) {
        let Some((rest, count)) = buffer.split_last_chunk_mut() else { return };
        let (text, entries) = rest.split_at_mut(rest.len() - usize::from_ne_bytes(*count) * ENTRY);
        let entries = entries.as_chunks::<ENTRY>().0;
        let hash =
            |entry: &[u8; ENTRY]| entry.first_chunk().copied().map_or(0, u128::from_ne_bytes);
        let start = |entry: &[u8; ENTRY]| {
            entry.last_chunk().copied().map_or(0, u64::from_ne_bytes) as usize
        };
        while 4 * (self.len + entries.len()) > 3 * self.slots.len() {
            self.grow();
        }
        // The text from `unmoved` on is kept so far, and is moved down to `kept` at the next repeat.
        let (mut kept, mut unmoved) = (0, 0);
        for (at, entry) in entries.iter().enumerate() {
            if let Some(later) = entries.get(at + AHEAD) {
                prefetch(&self.slots, self.home(hash(later)));
            }
            if hash(entry) != 0 && !self.insert(hash(entry)) {
                text.copy_within(unmoved..start(entry), kept);
                kept += start(entry) - unmoved;
                unmoved = entries.get(at + 1).map_or(text.len(), start);
            }
        }
        text.copy_within(unmoved.., kept);
        let len = kept + text.len() - unmoved;
        buffer.truncate(len);
    }

    #[inline]
    fn home(&self, hash: u128) -> usize {
        (((hash >> 64) * self.slots.len() as u128) >> 64) as usize
    }

    /// Whether `hash` is new.
    #[inline]
    fn insert(&mut self, hash: u128) -> bool {
        let mut at = self.home(hash);
        while self.slots[at] != 0 && self.slots[at] != hash {
            at = (at + 1) & (self.slots.len() - 1);
        }
        let is_new = std::mem::replace(&mut self.slots[at], hash) == 0;
        self.len += usize::from(is_new);
        is_new
    }

    fn grow(&mut self) {
        let (old, mut slots) = (std::mem::take(&mut self.slots), Vec::new());
        let len = (2 * old.len()).max(1024);
        huge_pages::reserve(&mut slots, len);
        slots.resize(len, 0);
        *self = Self { slots, len: 0 };
        // Hashes are in the order of their top bits, so this goes through both tables from end to end.
        for &hash in old.iter().filter(|&&hash| hash != 0) {
            self.insert(hash);
        }
    }
}
