//! Drops output whose key has been seen before, for
//! [`Input::write_distinct`](crate::Input::write_distinct).
//!
//! Workers render their chunks in parallel into a [`KeyedOutput`], which records the 128-bit hash of each
//! piece's key. The buffers then pass through one [`Seen`] in input order, which removes the pieces whose
//! hash it already has. Keys themselves are never stored or compared.

use xxhash_rust::xxh3::xxh3_128;

use super::huge_pages;
use crate::simd::gather::prefetch;

/// A piece's slot is prefetched this many pieces before it is needed.
const AHEAD: usize = 16;
/// The size of a piece's entry: 16 bytes for the hash of its key, and 8 for its offset in the text.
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
        // A hash of zero is reserved: it marks an empty slot, and a piece with no key.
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

    /// Appends the entries and their count to the text, so that a single buffer carries everything to
    /// [`Seen::sift`].
    pub(crate) fn finish(self) {
        self.text.extend_from_slice(&self.entries);
        self.text.extend_from_slice(&(self.entries.len() / ENTRY).to_ne_bytes());
    }
}

/// The set of the hashes of all keys so far: a hash table with linear probing.
#[derive(Default)]
pub(crate) struct Seen {
    /// Their number is zero or a power of two, and at most three quarters are filled. An empty slot is
    /// zero. A hash is in the slot that its top bits pick, or else in the next one that was free.
    slots: Vec<u128>,
    len: usize,
}

impl Seen {
    /// Takes a [finished](KeyedOutput::finish) buffer, and leaves only the text to write: that of the
    /// pieces whose keys are new, and that which has no key.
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
        // `text[..kept]` is final. The text from `unmoved` up to the current piece is also to be kept,
        // and is moved down in one copy when the next repeat is found.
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

    /// Adds `hash`, and returns whether it is new. There must be an empty slot.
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
        // The slots are roughly in order of hash, so this reads and writes both tables sequentially.
        for &hash in old.iter().filter(|&&hash| hash != 0) {
            self.insert(hash);
        }
    }
}
