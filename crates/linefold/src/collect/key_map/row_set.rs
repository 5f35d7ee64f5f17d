//! A set of a batch's rows.
//!
//! Vector code fills it as a bit set. [`RowSet::list`] then turns the bits into a list of row numbers, so
//! that a later pass can visit just those rows.

use fearless_simd::{Level, prelude::*};

use crate::simd::{BulkLister, LIST_ROOM, lanes};

#[derive(Default)]
pub(super) struct RowSet {
    /// A bit for each row.
    bits: Vec<u64>,
    /// The first `len` items are the rows whose bits were set at the last call of [`list`](Self::list).
    list: Vec<u16>,
    len: usize,
    lister: BulkLister,
}

impl RowSet {
    /// Empties the set, and makes room for so many rows.
    pub(super) fn reset(&mut self, rows: usize) {
        self.bits.clear();
        self.bits.resize(rows.div_ceil(64), 0);
        self.len = 0;
    }

    /// Whether the list is empty. Bits that were set since it was made don't count.
    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(super) fn has_any_bit(&self) -> bool {
        self.bits.iter().fold(0, |any, bits| any | bits) != 0
    }

    /// Lists the rows whose bits are set. Bits from `rows` on come from the batch's padding, and are
    /// cleared.
    pub(super) fn list(&mut self, level: Level, rows: usize) {
        if let Some(last) = self.bits.get_mut(rows / 64) {
            *last &= (1 << (rows % 64)) - 1;
        }
        if self.has_any_bit() {
            self.list.resize(self.list.len().max(rows + LIST_ROOM), 0);
            (_, self.len) = self.lister.list(level, &self.bits, 0, &mut self.list);
        }
    }

    /// Adds some rows of the step with the number `step`. `rows` has one bit for each row of that step.
    #[inline(always)]
    pub(super) fn insert_step<S: Simd>(&mut self, step: usize, rows: u64) {
        let first = step * lanes::rows::<S>();
        self.bits[first / 64] |= rows << (first % 64);
    }

    /// Replaces all the bits, given a mask for each step. Masks past the last row may hold anything,
    /// since [`list`](Self::list) clears those bits.
    #[inline(always)]
    pub(super) fn fill_from_steps<S: Simd>(&mut self, masks: &[u16]) {
        let step = lanes::rows::<S>();
        for (bits, masks) in self.bits.iter_mut().zip(masks.chunks_exact(64 / step)) {
            *bits = masks.iter().rfold(0, |bits, &mask| bits << step | u64::from(mask));
        }
    }

    pub(super) fn insert_all(&mut self) {
        self.bits.fill(u64::MAX);
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, row: usize) {
        std::hint::cold_path();
        self.bits[row / 64] |= 1 << (row % 64);
    }

    /// Takes out the rows that are in `other`.
    #[inline(always)]
    pub(super) fn remove(&mut self, other: &Self) {
        self.bits.iter_mut().zip(&other.bits).for_each(|(ours, theirs)| *ours &= !theirs);
    }

    /// The rows in the list, in ascending order.
    #[inline(always)]
    pub(super) fn rows(&self) -> impl Iterator<Item = usize> {
        self.list[..self.len].iter().map(|&row| row.into())
    }
}
