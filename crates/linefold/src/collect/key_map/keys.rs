//! The keys of a map, numbered in order of arrival, and the table that finds them.

use std::ops::Range;

use super::hash::{HEAD, Reach, Seed, head_of};
use crate::collect::huge_pages;
use crate::simd::gather::prefetch;

/// The last byte of a long key's head. A short key has its length there.
const LONG: u8 = u8::MAX;
const MOST_KEYS: usize = 1 << 30;
const EMPTY: u32 = u32::MAX;
/// Kernels load this much beyond the end of a long key.
const SLACK: usize = 64;
/// How far ahead of its use a bucket is fetched.
const AHEAD: usize = 16;

/// Four slots of 32 bits. Each has a key's index in its low bits, and the rest of its hash above.
type Bucket = [u8; 16];

#[derive(Clone, Default)]
pub(super) struct Keys {
    /// None, or a power of two. A key is in the first that had room, from its hash's on.
    pub(super) buckets: Vec<Bucket>,
    /// For each key: the key itself if it is short, or else where it is in `long`.
    pub(super) heads: Vec<[u8; HEAD]>,
    pub(super) long: Vec<u8>,
    pub(super) hashes: Vec<u32>,
    pub(super) reach: Reach,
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
            LONG => &self.long[long_span(head)],
            len => &head[..len.into()],
        }
    }

    /// The bits of a slot that hold an index.
    #[inline]
    pub(super) fn index_mask(&self) -> u32 {
        (self.buckets.len() * 4).wrapping_sub(1) as u32
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        hash as usize & self.buckets.len().wrapping_sub(1)
    }

    /// The hash of `key`, which holds until the next [`push`](Self::push).
    pub(super) fn hash(&self, key: &[u8]) -> u32 {
        Seed::get().hash(key, self.reach)
    }

    /// The hash of `key`, given the one that it had with `reach`.
    #[inline]
    pub(super) fn rehash(&self, key: &[u8], hash: u32, reach: Reach) -> u32 {
        if reach == self.reach { hash } else { self.hash(key) }
    }

    pub(super) fn find(&self, key: &[u8]) -> Option<usize> {
        self.find_hashed(key, self.hash(key))
    }

    pub(super) fn find_hashed(&self, key: &[u8], hash: u32) -> Option<usize> {
        self.probe(hash, |known| known == key)
    }

    /// The index of the first key that `hash` leads to and that `is_wanted`.
    #[inline]
    fn probe(&self, hash: u32, is_wanted: impl Fn(&[u8]) -> bool) -> Option<usize> {
        let mask = self.index_mask();
        let mut at = self.home(hash);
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
            at = self.home(at as u32 + 1);
        }
    }

    /// Adds a key that is not there yet, and returns its index.
    pub(super) fn push(&mut self, key: &[u8], mut hash: u32) -> usize {
        if key.len() >= HEAD
            && self.reach == Reach::Head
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
            store_long(&mut self.long, key)
        });
        self.hashes.push(hash);
        self.place(index);
        index
    }

    #[cold]
    fn hash_whole_keys(&mut self) {
        self.reach = Reach::Whole;
        self.hashes = (0..self.len()).map(|index| self.hash(self.get(index))).collect();
        self.rebuild(self.buckets.len());
    }

    #[cold]
    fn rebuild(&mut self, buckets: usize) {
        assert!(self.len() < MOST_KEYS, "a KeyMap holds at most 2^30 keys");
        self.buckets = Vec::new();
        huge_pages::reserve(&mut self.buckets, buckets);
        self.buckets.resize(buckets, [u8::MAX; 16]);
        for index in 0..self.len() {
            self.prefetch_after(&self.hashes, index);
            self.place(index);
        }
    }

    /// Fetches the bucket of a hash that comes a little after `hashes[index]`.
    #[inline]
    fn prefetch_after(&self, hashes: &[u32], index: usize) {
        if let Some(&hash) = hashes.get(index + AHEAD) {
            prefetch(&self.buckets, self.home(hash));
        }
    }

    fn place(&mut self, index: usize) {
        let hash = self.hashes[index];
        let entry = hash & !self.index_mask() | index as u32;
        let mut at = self.home(hash);
        loop {
            let slots = self.buckets[at].as_chunks_mut().0;
            if let Some(slot) = slots.iter_mut().find(|slot| **slot == EMPTY.to_ne_bytes()) {
                return *slot = entry.to_ne_bytes();
            }
            at = self.home(at as u32 + 1);
        }
    }

    pub(super) fn clear(&mut self) {
        self.buckets.fill([u8::MAX; 16]);
        self.heads.clear();
        self.long.clear();
        self.hashes.clear();
    }
}

/// How many keys a table takes: so few that at most 1% miss their own bucket, or 0.1% in a small one.
fn capacity(buckets: usize) -> usize {
    let per_eight = if buckets <= 1 << 15 { 5 } else { 10 };
    (buckets / 8 * per_eight).min(MOST_KEYS)
}

fn store_long(long: &mut Vec<u8>, key: &[u8]) -> [u8; HEAD] {
    let start = long.len().saturating_sub(SLACK);
    long.truncate(start);
    huge_pages::reserve(long, key.len() + SLACK);
    long.extend_from_slice(key);
    long.extend([0; SLACK]);
    (u128::from(LONG) << 120 | (key.len() as u128) << 64 | start as u128).to_le_bytes()
}

/// Where the key with this head is in `long`: nonsense, unless it is long.
#[inline(always)]
pub(super) fn long_span(head: &[u8; HEAD]) -> Range<usize> {
    let head = u128::from_le_bytes(*head);
    // With seven bytes for each, a caller's bounds check needs no test for overflow.
    let [start, len] = [head, head >> 64].map(|half| (half as u64 & u64::MAX >> 8) as usize);
    start..start.wrapping_add(len)
}

/// Where the key with this head starts in `long`, if it is long and has `len` bytes.
#[inline(always)]
pub(super) fn start_if_as_long(head: &[u8; HEAD], len: usize) -> Option<usize> {
    let expected = u64::from(LONG) << 56 | len as u64;
    ((u128::from_le_bytes(*head) >> 64) as u64 == expected).then(|| long_span(head).start)
}
