//! A region as one bit for each of its values.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::REGION;
use super::pages::Pages;
use crate::simd::gather::prefetch;

/// A value's word is prefetched this many values before it is inserted.
const AHEAD: usize = 32;

/// The bits of one region.
///
/// Any thread may read, but only one at a time may insert, because a bit is set with a separate load and
/// store. An atomic `or` for each value would cost several times as much as a lock for each batch.
pub(super) struct Dense {
    words: Pages<AtomicU64>,
    /// Whether the values touched nearly all the 4 KiB pages when the region became dense. The bits are
    /// then in a huge page, which is faster, but takes its full 2 MiB however little of it is used.
    pub(super) fills_its_pages: bool,
}

/// The index of a value's word in its region, and its bit in that word.
#[inline]
fn word_and_bit(value: u32) -> (usize, u64) {
    ((value % REGION / 64) as usize, 1 << (value % 64))
}

impl Dense {
    /// The bits of `values`, and their count. They are in small pages, which take memory only where they
    /// are used.
    pub(super) fn of(values: &[u32]) -> (Self, usize) {
        let dense = Self { words: Pages::small(), fills_its_pages: false };
        let count = dense.insert_all(values);
        (dense, count)
    }

    /// As [`of`](Self::of), for the first `len` values of a huge `page`, which then holds the bits.
    pub(super) fn in_place_of(page: Pages<u32>, len: usize) -> (Self, usize) {
        let values = page[..len].to_vec();
        let dense = Self { words: page.cleared(), fills_its_pages: true };
        let count = dense.insert_all(&values);
        (dense, count)
    }

    #[inline]
    pub(super) fn contains(&self, value: u32) -> bool {
        let (at, bit) = word_and_bit(value);
        self.words[at].load(Relaxed) & bit != 0
    }

    /// Sets the bits of `values`, and returns how many were not set before. The caller must hold the
    /// region's lock.
    pub(super) fn insert_all(&self, values: &[u32]) -> usize {
        let words = &self.words[..];
        let insert = |value| {
            let (at, bit) = word_and_bit(value);
            let word = words[at].load(Relaxed);
            words[at].store(word | bit, Relaxed);
            usize::from(word & bit == 0)
        };
        values.iter().take(AHEAD).for_each(|&value| prefetch(words, word_and_bit(value).0));
        let later = values.get(AHEAD..).unwrap_or_default();
        let mut new = 0;
        for (&value, &ahead) in values.iter().zip(later) {
            prefetch(words, word_and_bit(ahead).0);
            new += insert(value);
        }
        new + values[later.len()..].iter().map(|&value| insert(value)).sum::<usize>()
    }

    /// As [`Region::read`](super::region::Region::read), for a dense region.
    pub(super) fn read(&self, first: u32, last: u32, enough: usize, out: &mut Vec<u32>) -> u32 {
        // `base` is the value of a word's lowest bit. `wanted` masks off what is before `first`.
        let (mut base, mut wanted) = (first & !63, u64::MAX << (first % 64));
        for word in &self.words[word_and_bit(first).0..=word_and_bit(last).0] {
            let mut bits = word.load(Relaxed) & std::mem::replace(&mut wanted, u64::MAX);
            while bits != 0 {
                out.push(base + bits.trailing_zeros());
                bits &= bits - 1;
            }
            if out.len() >= enough || base | 63 >= last {
                break;
            }
            base += 64;
        }
        out.truncate(out.partition_point(|&value| value <= last));
        last.min(base | 63)
    }
}
