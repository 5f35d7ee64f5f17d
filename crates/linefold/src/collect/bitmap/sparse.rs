//! A region as a list of its values.
//!
//! Values are appended as they come. The list is sorted, and its repeats are dropped, only when it is
//! read or when many are repeats. Each time that it has doubled it is *reviewed*, to see whether bits
//! would now serve better.
//!
//! Bits that would fill a huge page are *put off* until the list fills that page itself, or until it is
//! read. Appending to a list is far cheaper than setting a bit in memory that has left the cache, and all
//! the bits can then be set while the page is in the cache.

use super::REGION;
use super::dense::Dense;
use super::pages::{self, Pages};
use crate::collect::buckets::scatter;

/// How many possible values one 4 KiB page of bits covers.
const PAGE: u32 = 4096 * 8;
const PAGES: usize = (REGION / PAGE) as usize;
/// A list becomes bits once it has this many values for each page of bits that they would touch, and at
/// least [`FEWEST_DENSE`].
const DENSE_PER_PAGE: usize = 128;
/// A list with fewer values than this never becomes bits.
const FEWEST_DENSE: usize = 2048;
/// A longer list moves to a memory mapping of its own, which the system gets back when the bits take
/// over.
const MOST_ON_HEAP: usize = 2048;
/// A lookup scans up to this many unsorted values. If there are more, it sorts the list first.
const MOST_SCANNED: usize = 512;

// A list at most doubles after the last review that finds it sparse, and must then still fit its pages.
const _: () = assert!(2 * PAGES * DENSE_PER_PAGE * size_of::<u32>() < pages::BYTES);

enum List {
    Heap(Vec<u32>),
    /// The mapping, and how many values at its start are in use.
    Mapped(Pages<u32>, usize),
}

impl List {
    fn values(&mut self) -> &mut [u32] {
        match self {
            Self::Heap(values) => values,
            Self::Mapped(values, len) => &mut values[..*len],
        }
    }

    fn extend(&mut self, more: &[u32]) {
        match self {
            Self::Heap(values) if values.len() + more.len() > MOST_ON_HEAP => {
                let values = std::mem::take(values);
                *self = Self::Mapped(Pages::small(), 0);
                self.extend(&values);
                self.extend(more);
            }
            Self::Heap(values) => {
                // There may be very many short lists, so they grow by a quarter instead of doubling.
                if values.capacity() < values.len() + more.len() {
                    values.reserve_exact(more.len() + values.len() / 4 + 3);
                }
                values.extend_from_slice(more);
            }
            Self::Mapped(values, len) => {
                values[*len..][..more.len()].copy_from_slice(more);
                *len += more.len();
            }
        }
    }

    fn truncate(&mut self, new_len: usize) {
        match self {
            Self::Heap(values) => values.truncate(new_len),
            Self::Mapped(_, len) => *len = new_len,
        }
    }
}

pub(super) struct Sparse {
    list: List,
    /// This many values at the start are ascending and distinct.
    sorted_len: usize,
    /// The length at which to [review](Self::review) the list. The list is never longer.
    limit: usize,
    /// How many pages of bits the values touched when that was last counted. It can only grow, so there
    /// is no need to count again until the list is long enough for this many.
    touched: usize,
    /// Whether the region's bits have been put off. The list is then in a huge page, and must not be read.
    is_put_off: bool,
}

impl Default for Sparse {
    fn default() -> Self {
        Self {
            list: List::Heap(Vec::new()),
            sorted_len: 0,
            limit: 64,
            touched: 0,
            is_put_off: false,
        }
    }
}

impl Sparse {
    /// Moves `values` from the slice into the list. If that makes the region dense, it leaves the rest
    /// in the slice, empties the list, and returns the list's values as bits, with their count.
    pub(super) fn insert_from(&mut self, values: &mut &[u32]) -> Option<(Dense, usize)> {
        while !values.is_empty() {
            let room = self.limit - self.list.values().len();
            let taken;
            (taken, *values) = values.split_at(room.min(values.len()));
            self.list.extend(taken);
            if taken.len() == room
                && let Some(dense) = self.take_put_off().or_else(|| self.review())
            {
                return Some(dense);
            }
        }
        None
    }

    /// If the region's bits were put off, empties the list and returns them, with their count.
    pub(super) fn take_put_off(&mut self) -> Option<(Dense, usize)> {
        match self.is_put_off.then(|| std::mem::take(self).list)? {
            List::Mapped(page, len) => Some(Dense::in_place_of(page, len)),
            List::Heap(_) => unreachable!("such a list is in a huge page"),
        }
    }

    /// Drops repeats if there are many. If the list is now dense, puts its bits off, or empties it and
    /// returns them with their count. Otherwise lets it grow to twice its length before the next review.
    fn review(&mut self) -> Option<(Dense, usize)> {
        if has_many_repeats(self.list.values()) {
            self.sorted();
        }
        let values = self.list.values();
        self.limit = self.limit.max(2 * values.len());
        if values.len() < FEWEST_DENSE.max(self.touched * DENSE_PER_PAGE) {
            return None;
        }
        let mut is_touched = [false; PAGES];
        values.iter().for_each(|value| is_touched[(value % REGION / PAGE) as usize] = true);
        self.touched = is_touched.iter().filter(|&&is_touched| is_touched).count();
        if values.len() < self.touched * DENSE_PER_PAGE {
            return None;
        }
        if self.touched < PAGES - PAGES / 16 {
            return Some(Dense::of(std::mem::take(self).list.values()));
        }
        let mut list = List::Mapped(Pages::huge(), 0);
        list.extend(values);
        (self.list, self.limit, self.is_put_off) = (list, pages::BYTES / size_of::<u32>(), true);
        None
    }

    /// The values, ascending and distinct.
    pub(super) fn sorted(&mut self) -> &[u32] {
        let values = self.list.values();
        if self.sorted_len < values.len() {
            sort(values);
            self.sorted_len = 1;
            for at in 1..values.len() {
                let (value, previous) = (values[at], values[at - 1]);
                values[self.sorted_len] = value;
                self.sorted_len += usize::from(value != previous);
            }
            self.list.truncate(self.sorted_len);
        }
        self.list.values()
    }

    pub(super) fn contains(&mut self, value: u32) -> bool {
        if self.list.values().len() - self.sorted_len > MOST_SCANNED {
            self.sorted();
        }
        let (sorted, recent) = self.list.values().split_at(self.sorted_len);
        sorted.binary_search(&value).is_ok() || recent.contains(&value)
    }
}

/// Estimates whether more than a third of the values are repeats, by counting their distinct hashes.
/// Collisions make that count too low, so the answer may wrongly be `true`, but is never wrongly `false`.
fn has_many_repeats(values: &[u32]) -> bool {
    let bits = (8 * values.len()).next_power_of_two().max(64);
    let mut seen = vec![0_u64; bits / 64];
    for &value in values {
        let hash = (value.wrapping_mul(0x9E37_79B1) >> (32 - bits.ilog2())) as usize;
        seen[hash / 64] |= 1 << (hash % 64);
    }
    let fewest_distinct: usize = seen.iter().map(|word| word.count_ones() as usize).sum();
    3 * fewest_distinct < 2 * values.len()
}

/// Radix-sorts values of one region, which differ in their low three bytes only.
fn sort(values: &mut [u32]) {
    if values.len() < 512 {
        return values.sort_unstable();
    }
    let mut spare = values.to_vec();
    scatter(&spare, values, |value| value as u8);
    scatter(values, &mut spare, |value| (value >> 8) as u8);
    scatter(&spare, values, |value| (value >> 16) as u8);
}
