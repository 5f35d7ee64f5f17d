//! Reading a set in ascending order.
//!
//! The iterator copies a few values at a time out of a region, so it holds no lock between calls and
//! other threads can go on inserting.

use std::iter::FusedIterator;
use std::ops::Range;

use super::{Bitmap, REGION, Region};

/// The most values to fetch at a time. The first fetches are smaller, in case only a few are read.
const MOST_FETCHED: usize = 1024;

/// The values of a [`Bitmap`], in ascending order.
#[derive(Clone, Debug)]
#[must_use = "an iterator does nothing until it is read"]
pub struct Iter<'a> {
    set: &'a Bitmap,
    /// The range that is still to be searched. It is of `u64` so that it can end after `u32::MAX`.
    rest: Range<u64>,
    fetched: Vec<u32>,
    /// How many of `fetched` have been returned.
    next: usize,
}

impl<'a> Iter<'a> {
    pub(super) fn new(set: &'a Bitmap, rest: Range<u64>) -> Self {
        Self { set, rest, fetched: Vec::new(), next: 0 }
    }

    /// Replaces the fetched values with the next ones, and returns whether there are any.
    fn fetch(&mut self) -> bool {
        let enough = (8 * self.fetched.len()).clamp(1, MOST_FETCHED);
        self.fetched.clear();
        self.next = 0;
        while self.fetched.is_empty() && !self.rest.is_empty() {
            let first = self.rest.start as u32;
            let last = (first | (REGION - 1)).min((self.rest.end - 1) as u32);
            let reached = match self.set.region(first) {
                Some(region) => region.read(first, last, enough, &mut self.fetched),
                None => last,
            };
            self.rest.start = u64::from(reached) + 1;
        }
        !self.fetched.is_empty()
    }
}

impl Iterator for Iter<'_> {
    type Item = u32;

    #[inline]
    fn next(&mut self) -> Option<u32> {
        if self.next == self.fetched.len() && !self.fetch() {
            return None;
        }
        self.next += 1;
        Some(self.fetched[self.next - 1])
    }

    /// Counts each whole region without reading its values.
    fn count(self) -> usize {
        let (Range { start, end }, size) = (self.rest, u64::from(REGION));
        let whole = start.next_multiple_of(size).min(end).max(start);
        let whole = whole..(end / size * size).max(whole);
        let edges = [start..whole.start, whole.end..end];
        let regions =
            whole.step_by(size as usize).filter_map(|first| self.set.region(first as u32));
        let in_edge = |edge| Self::new(self.set, edge).fold(0, |count, _| count + 1);
        self.fetched.len() - self.next
            + regions.map(Region::len).sum::<usize>()
            + edges.into_iter().map(in_edge).sum::<usize>()
    }

    #[inline]
    fn fold<A, F: FnMut(A, u32) -> A>(mut self, mut total: A, mut fold: F) -> A {
        loop {
            total = self.fetched[self.next..].iter().copied().fold(total, &mut fold);
            if !self.fetch() {
                return total;
            }
        }
    }
}

impl FusedIterator for Iter<'_> {}

impl<'a> IntoIterator for &'a Bitmap {
    type Item = u32;
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}
