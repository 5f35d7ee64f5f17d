//! A region as one bit for each of its values.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::REGION;
use super::pages::Pages;
use crate::simd::gather::prefetch;

pub(super) struct Dense(Pages<AtomicU64>);

#[inline]
fn place(value: u32) -> (usize, u64) {
    ((value % REGION / 64) as usize, 1 << (value % 64))
}

impl Dense {
    /// The bits of `values`, and how many of them are set.
    pub(super) fn new(values: &[u32], fills_its_pages: bool) -> (Self, u64) {
        let mut words: Pages<AtomicU64> =
            if fills_its_pages { Pages::huge() } else { Pages::small() };
        let mut count = 0;
        for &value in values {
            let (at, bit) = place(value);
            let word = words[at].get_mut();
            count += u64::from(*word & bit == 0);
            *word |= bit;
        }
        (Self(words), count)
    }

    #[inline]
    pub(super) fn prefetch(&self, value: u32) {
        prefetch(&self.0, place(value).0);
    }

    #[inline]
    pub(super) fn contains(&self, value: u32) -> bool {
        let (at, bit) = place(value);
        self.0[at].load(Relaxed) & bit != 0
    }

    /// Returns whether the value is new.
    #[inline]
    pub(super) fn insert(&self, value: u32) -> bool {
        let (at, bit) = place(value);
        self.0[at].fetch_or(bit, Relaxed) & bit == 0
    }

    /// Appends the region's values from `first` to `last`, but stops soon after `out` has `enough`.
    /// Returns the last value that it has looked for.
    pub(super) fn read(&self, first: u32, last: u32, enough: usize, out: &mut Vec<u32>) -> u32 {
        let (mut base, mut wanted) = (first & !63, u64::MAX << (first % 64));
        for word in &self.0[place(first).0..=place(last).0] {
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
