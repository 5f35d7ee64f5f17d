//! The keys of a map, numbered in order of arrival, and the hash table that finds a key's index.
//!
//! The table uses open addressing with linear probing, over buckets of four slots. A bucket is 16 bytes,
//! so a batch lookup can load and search it as part of a vector. Keys are never removed one by one, so a
//! probe can stop at the first empty slot.

use std::ops::Range;

use super::hash::{HEAD, HashMode, Seed, head_of};
use crate::collect::huge_pages;
use crate::simd::gather::prefetch;

/// The last byte of a long key's entry in [`Keys::heads`]. A short key has its length there, which is at
/// most 15.
const LONG: u8 = u8::MAX;
const MOST_KEYS: usize = 1 << 30;
/// The value of an unused slot. No key's slot has it, because a table is never full enough for an index
/// to have all its bits set.
const EMPTY: u32 = u32::MAX;
/// The zero bytes at the end of the arena, since kernels load up to this much beyond the end of a long
/// key.
const ARENA_PADDING: usize = 64;
/// While the table is rebuilt, a key's bucket is prefetched this many keys before it is needed.
const AHEAD: usize = 16;

/// Four slots of 32 bits. A used slot has a key's index in the bits of [`Keys::index_mask`]. Its other
/// bits, the *tag*, are those of the key's hash.
type Bucket = [u8; 16];

#[derive(Clone, Default)]
pub(super) struct Keys {
    /// The number of buckets is zero or a power of two. A key is in the bucket that the low bits of its
    /// hash pick, or if that was full, in the next one that had room.
    pub(super) buckets: Vec<Bucket>,
    /// By index: the head of a short key, or the offset and length of a long key in `arena`. The last
    /// byte tells which.
    pub(super) heads: Vec<[u8; HEAD]>,
    /// The long keys, end to end, followed by [`ARENA_PADDING`] bytes if there are any.
    pub(super) arena: Vec<u8>,
    /// By index: the hash of each key under the present `hash_mode`.
    pub(super) hashes: Vec<u32>,
    pub(super) hash_mode: HashMode,
}

impl Keys {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.heads.len()
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> &[u8] {
        let head = &self.heads[index];
        match head[HEAD - 1] {
            LONG => &self.arena[long_span(head)],
            len => &head[..len.into()],
        }
    }

    /// The bits of a slot that hold an index.
    #[inline]
    pub(super) fn index_mask(&self) -> u32 {
        (self.buckets.len() * 4).wrapping_sub(1) as u32
    }

    /// The bucket at which the probe for `hash` starts.
    #[inline]
    fn home_bucket(&self, hash: u32) -> usize {
        hash as usize & self.buckets.len().wrapping_sub(1)
    }

    /// The hash of `key`. It is valid only until the next [`push`](Self::push), which may change the hash
    /// mode.
    pub(super) fn hash(&self, key: &[u8]) -> u32 {
        Seed::get().hash(key, self.hash_mode)
    }

    /// The hash of `key` in this table. `hash` is its hash under `hash_mode`, and is reused if the modes
    /// agree.
    #[inline]
    pub(super) fn rehash(&self, key: &[u8], hash: u32, hash_mode: HashMode) -> u32 {
        if hash_mode == self.hash_mode { hash } else { self.hash(key) }
    }

    pub(super) fn find(&self, key: &[u8]) -> Option<usize> {
        self.find_hashed(key, self.hash(key))
    }

    pub(super) fn find_hashed(&self, key: &[u8], hash: u32) -> Option<usize> {
        self.probe(hash, |known| known == key)
    }

    /// Follows the probe sequence of `hash`, and returns the index of the first key that has its tag and
    /// that `is_wanted` accepts.
    #[inline]
    fn probe(&self, hash: u32, is_wanted: impl Fn(&[u8]) -> bool) -> Option<usize> {
        let mask = self.index_mask();
        let mut at = self.home_bucket(hash);
        loop {
            for &slot in self.buckets.get(at)?.as_chunks().0 {
                let slot = u32::from_ne_bytes(slot);
                if slot == EMPTY {
                    return None;
                }
                let index = (slot & mask) as usize;
                if (slot ^ hash) & !mask == 0 && is_wanted(self.get(index)) {
                    return Some(index);
                }
            }
            at = self.home_bucket(at as u32 + 1);
        }
    }

    /// Adds a key that is not there yet, and returns its index. `hash` must be its present
    /// [`hash`](Self::hash).
    ///
    /// If another long key has the same head, the table changes to hashing whole keys. Otherwise keys
    /// with a common prefix, such as URLs, would all collide.
    pub(super) fn push(&mut self, key: &[u8], mut hash: u32) -> usize {
        if key.len() >= HEAD
            && self.hash_mode == HashMode::Head
            && self.probe(hash, |known| head_of(known) == head_of(key)).is_some()
        {
            self.hash_whole_keys();
            hash = self.hash(key);
        }
        let index = self.len();
        if index == capacity(self.buckets.len()) {
            self.rebuild((2 * self.buckets.len()).max(16));
        }
        huge_pages::reserve(&mut self.heads, 1);
        self.heads.push(if key.len() < HEAD {
            head_of(key)
        } else {
            store_long(&mut self.arena, key)
        });
        self.hashes.push(hash);
        self.fill_slot(index);
        index
    }

    #[cold]
    fn hash_whole_keys(&mut self) {
        self.hash_mode = HashMode::WholeKey;
        self.hashes = (0..self.len()).map(|index| self.hash(self.get(index))).collect();
        self.rebuild(self.buckets.len());
    }

    /// Replaces the table with one of so many `buckets`, and puts every key in it.
    #[cold]
    fn rebuild(&mut self, buckets: usize) {
        assert!(self.len() < MOST_KEYS, "a KeyMap holds at most 2^30 keys");
        self.buckets = Vec::new();
        huge_pages::reserve(&mut self.buckets, buckets);
        self.buckets.resize(buckets, [u8::MAX; 16]);
        for index in 0..self.len() {
            self.prefetch_after(&self.hashes, index);
            self.fill_slot(index);
        }
    }

    /// Prefetches the bucket of the hash that comes [`AHEAD`] places after `hashes[index]`.
    #[inline]
    fn prefetch_after(&self, hashes: &[u32], index: usize) {
        if let Some(&hash) = hashes.get(index + AHEAD) {
            prefetch(&self.buckets, self.home_bucket(hash));
        }
    }

    /// Puts the key at `index` in the first empty slot of its probe sequence.
    fn fill_slot(&mut self, index: usize) {
        let hash = self.hashes[index];
        let entry = hash & !self.index_mask() | index as u32;
        let mut at = self.home_bucket(hash);
        loop {
            let slots = self.buckets[at].as_chunks_mut().0;
            if let Some(slot) = slots.iter_mut().find(|slot| **slot == EMPTY.to_ne_bytes()) {
                return *slot = entry.to_ne_bytes();
            }
            at = self.home_bucket(at as u32 + 1);
        }
    }

    pub(super) fn clear(&mut self) {
        self.buckets.fill([u8::MAX; 16]);
        self.heads.clear();
        self.arena.clear();
        self.hashes.clear();
    }
}

/// How many keys a table of so many `buckets` takes before it grows.
///
/// A batch lookup searches only a key's home bucket, so the load is kept low. At most 1% of the keys
/// overflow into another bucket, or 0.1% in a small table, where the memory matters less.
fn capacity(buckets: usize) -> usize {
    let per_eight = if buckets <= 1 << 15 { 5 } else { 10 };
    (buckets / 8 * per_eight).min(MOST_KEYS)
}

/// Appends `key` to the arena, and returns its entry for [`Keys::heads`]: the offset in the first eight
/// bytes, the length in the next seven, and then [`LONG`].
fn store_long(arena: &mut Vec<u8>, key: &[u8]) -> [u8; HEAD] {
    let start = arena.len().saturating_sub(ARENA_PADDING);
    arena.truncate(start);
    huge_pages::reserve(arena, key.len() + ARENA_PADDING);
    arena.extend_from_slice(key);
    arena.extend([0; ARENA_PADDING]);
    (u128::from(LONG) << 120 | (key.len() as u128) << 64 | start as u128).to_le_bytes()
}

/// Where a long key is in the arena, given its entry in [`Keys::heads`]. For a short key's entry the
/// range is meaningless.
#[inline(always)]
pub(super) fn long_span(head: &[u8; HEAD]) -> Range<usize> {
    let head = u128::from_le_bytes(*head);
    // Keeping seven bytes of each shows the compiler that their sum can't overflow, which shortens the
    // caller's bounds check.
    let [start, len] = [head, head >> 64].map(|half| (half as u64 & u64::MAX >> 8) as usize);
    start..start.wrapping_add(len)
}

/// Where a key starts in the arena, given its entry in [`Keys::heads`]. `None` unless the key is long and
/// has exactly `len` bytes.
#[inline(always)]
pub(super) fn start_if_len_is(head: &[u8; HEAD], len: usize) -> Option<usize> {
    let expected = u64::from(LONG) << 56 | len as u64;
    ((u128::from_le_bytes(*head) >> 64) as u64 == expected).then(|| long_span(head).start)
}
