//! A region as one bit for each of its values.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::REGION;
use super::pages::Pages;
use crate::simd::gather::prefetch;

/// A value's word is prefetched this many values before it is inserted.
const AHEAD: usize = 32;

/// Any thread may read, but only one at a time may insert: an atomic `or` for each value would cost
/// several times as much as a lock for each batch.
pub(super) struct Dense {
    words: Pages<AtomicU64>,
    /// Whether the values are spread over nearly all the small pages.
    pub(super) fills_its_pages: bool,
}

/// The index of a value's word in its region, and its bit in that word.
#[inline]
fn place(value: u32) -> (usize, u64) {
    ((value % REGION / 64) as usize, 1 << (value % 64))
}

impl Dense {
    /// A huge page is faster, but only worth its memory if the values would touch nearly every small one.
    pub(super) fn new(fills_its_pages: bool) -> Self {
        Self {
            words: if fills_its_pages { Pages::huge() } else { Pages::small() },
            fills_its_pages,
        }
    }

    #[inline]
    pub(super) fn contains(&self, value: u32) -> bool {
        let (at, bit) = place(value);
        self.words[at].load(Relaxed) & bit != 0
    }

    /// Returns how many of the values are new.
    pub(super) fn insert_all(&self, values: &[u32]) -> usize {
        let words = &self.words[..];
        let insert = |value| {
            let (at, bit) = place(value);
            let word = words[at].load(Relaxed);
            words[at].store(word | bit, Relaxed);
            usize::from(word & bit == 0)
        };
        values.iter().take(AHEAD).for_each(|&value| prefetch(words, place(value).0));
        let later = values.get(AHEAD..).unwrap_or_default();
        let mut new = 0;
        for (&value, &ahead) in values.iter().zip(later) {
            prefetch(words, place(ahead).0);
            new += insert(value);
        }
        new + values[later.len()..].iter().map(|&value| insert(value)).sum::<usize>()
    }

    /// Appends the region's values from `first` to `last`, but stops soon after `out` has `enough`.
    /// Returns the last value that it has looked for.
    pub(super) fn read(&self, first: u32, last: u32, enough: usize, out: &mut Vec<u32>) -> u32 {
        // `base` is the value of a word's lowest bit. `wanted` masks off what is before `first`.
        let (mut base, mut wanted) = (first & !63, u64::MAX << (first % 64));
        for word in &self.words[place(first).0..=place(last).0] {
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
