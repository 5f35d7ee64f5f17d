//! A set of `u32` that workers fill together, and its iterator.

// The values are split by their top byte into 256 regions, each with a lock. A region is a list while it
// has few values (`sparse`), and then one bit for each possible value (`dense`). A batch is sorted by
// region before it is inserted, so that each lock is taken once.

mod dense;
mod iter;
mod pages;
mod region;
mod sparse;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::{Bound, RangeBounds};
use std::sync::OnceLock;

pub use iter::Iter;
use region::Region;

use super::buckets::{buckets, for_each_locked, scatter};

/// How many possible values a region covers. One bit for each fills exactly one huge page.
const REGION: u32 = 1 << 24;
/// The most values that are sorted by region at a time.
const BATCH: usize = 64 << 10;
/// Fewer values than this aren't worth sorting by region.
const FEW: usize = 32;

/// A set of `u32` that workers fill together, through a shared reference.
///
/// There is one copy, whatever the number of threads, and nothing to merge. Its memory follows what
/// it holds: scattered values take four to twelve bytes each, and a stretch in which about one number
/// in 256 is present turns into one bit for each number. No set takes much over 512 MiB.
///
/// ```
/// use linefold::{Bitmap, Column, Input, Table};
///
/// let seen = Bitmap::new();
/// Input::bytes("7\n4294967295\n0\n7\n")
///     .table(Table::new([Column::u32()]))
///     .for_each(|chunk| chunk.for_each_batch(|rows| Ok(seen.insert_all(rows.u32s(0)))))?;
///
/// assert_eq!(seen.len(), 3);
/// assert!(seen.contains(7) && !seen.contains(8));
/// assert_eq!(Vec::from_iter(&seen), [0, 7, u32::MAX]);
/// # Ok::<(), linefold::Error>(())
/// ```
///
/// The set can be read while it is being filled: a lookup, a count or an iterator sees every value
/// whose insertion ended before it began.
pub struct Bitmap {
    /// The regions, by the top byte of their values. Each is made when its first value is inserted.
    regions: Box<[OnceLock<Box<Region>>; 256]>,
}

impl Bitmap {
    /// An empty set, which takes 4 KiB.
    pub fn new() -> Self {
        Self { regions: Box::new([const { OnceLock::new() }; 256]) }
    }

    #[inline]
    fn region(&self, value: u32) -> Option<&Region> {
        self.regions[(value / REGION) as usize].get().map(|region| &**region)
    }

    fn region_or_new(&self, value: u32) -> &Region {
        self.regions[(value / REGION) as usize].get_or_init(Box::default)
    }

    /// Adds `value`, and returns whether it is new. Of threads that add the same, one is told so.
    ///
    /// [`insert_all`](Self::insert_all) is many times faster.
    pub fn insert(&self, value: u32) -> bool {
        self.region_or_new(value).insert(value)
    }

    /// Adds `values`, which may be in any order and have repeats.
    ///
    /// Their cache misses overlap and their locks are shared, so this is fastest with thousands at
    /// a time, such as all those of a chunk.
    pub fn insert_all(&self, values: &[u32]) {
        if values.len() < FEW {
            return self.insert_runs(values.chunk_by(|a, b| a / REGION == b / REGION));
        }
        let mut sorted = vec![0; values.len().min(BATCH)];
        for batch in values.chunks(BATCH) {
            let ends = scatter(batch, &mut sorted, |value| (value / REGION) as u8);
            self.insert_runs(buckets(&sorted, &ends));
        }
    }

    /// Adds `runs`, each of which holds values of one region only.
    fn insert_runs<'a>(&self, runs: impl Iterator<Item = &'a [u32]>) {
        let runs = runs.map(|run| (self.region_or_new(run[0]), run));
        let jobs = runs.map(|(region, run)| (&region.state, (region, run)));
        for_each_locked(jobs, |state, (region, run)| region.insert_all(state, run));
    }

    /// Whether `value` is in the set.
    #[inline]
    pub fn contains(&self, value: u32) -> bool {
        self.region(value).is_some_and(|region| region.contains(value))
    }

    /// The number of values.
    ///
    /// The first call after an insertion does the work that inserting put off, which for 100 million
    /// values takes some tenths of a second. Threads can share that by each counting a
    /// [`range`](Self::range) between multiples of 2²⁴.
    pub fn len(&self) -> u64 {
        let regions = self.regions.iter().filter_map(OnceLock::get);
        regions.map(|region| region.len() as u64).sum()
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// The values, in ascending order.
    pub fn iter(&self) -> Iter<'_> {
        self.range(..)
    }

    /// The values within `range`, in ascending order. Threads can each read a range of their own.
    ///
    /// ```
    /// let set = linefold::Bitmap::from_iter([30, 10, 20, 40]);
    /// assert_eq!(Vec::from_iter(set.range(20..40)), [20, 30]);
    /// assert_eq!(set.range(31..).next(), Some(40));
    /// ```
    pub fn range(&self, range: impl RangeBounds<u32>) -> Iter<'_> {
        let start = match range.start_bound() {
            Bound::Included(&first) => first.into(),
            Bound::Excluded(&before) => u64::from(before) + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => u64::from(last) + 1,
            Bound::Excluded(&end) => end.into(),
            Bound::Unbounded => 1 << 32,
        };
        Iter::new(self, start..end)
    }
}

impl Default for Bitmap {
    fn default() -> Self {
        Self::new()
    }
}

impl Clone for Bitmap {
    fn clone(&self) -> Self {
        self.iter().collect()
    }
}

impl PartialEq for Bitmap {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other)
    }
}

impl Eq for Bitmap {}

impl fmt::Debug for Bitmap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 16;
        let mut set = f.debug_set();
        set.entries(self.iter().take(SHOWN));
        if self.iter().nth(SHOWN).is_some() { set.finish_non_exhaustive() } else { set.finish() }
    }
}

/// Adds the values in batches, as [`Bitmap::insert_all`] does.
impl Extend<u32> for &Bitmap {
    fn extend<I: IntoIterator<Item = u32>>(&mut self, values: I) {
        let mut batch = Vec::new();
        values.into_iter().for_each(|value| {
            batch.push(value);
            if batch.len() == BATCH {
                self.insert_all(&batch);
                batch.clear();
            }
        });
        self.insert_all(&batch);
    }
}

impl Extend<u32> for Bitmap {
    fn extend<I: IntoIterator<Item = u32>>(&mut self, values: I) {
        (&*self).extend(values);
    }
}

impl FromIterator<u32> for Bitmap {
    fn from_iter<I: IntoIterator<Item = u32>>(values: I) -> Self {
        let mut set = Self::new();
        set.extend(values);
        set
    }
}
