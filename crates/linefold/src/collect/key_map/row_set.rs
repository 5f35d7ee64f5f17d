//! A set of a batch's rows.
//!
//! Vector code fills it as a bit set. [`RowSet::list`] then turns the bits into a list of row numbers, so
//! that a later pass can visit just those rows.

use fearless_simd::{Level, prelude::*};

use crate::simd::{BulkLister, LIST_ROOM, lanes};

/// Scratch space for a mask of each step's rows, from which a [`RowSet`] is filled. A mask takes whole
/// bytes, so that storing one needs no shift.
#[derive(Default)]
pub(super) struct StepMasks(Vec<u8>);

impl StepMasks {
    /// Makes room for so many `rows`, which must be a multiple of 64.
    pub(super) fn grow(&mut self, rows: usize) {
        // A step has at least four rows.
        self.0.resize(self.0.len().max(rows / 4), 0);
    }

    /// The place of each step's mask, for [`store`](Self::store).
    #[inline(always)]
    pub(super) fn places<S: Simd>(&mut self) -> impl Iterator<Item = &mut [u8]> {
        self.0.chunks_exact_mut(lanes::rows::<S>().div_ceil(8))
    }

    #[inline(always)]
    pub(super) fn store<S: Simd>(rows: S::mask32s, place: &mut [u8]) {
        place.copy_from_slice(&rows.to_bitmask().to_le_bytes()[..lanes::rows::<S>().div_ceil(8)]);
    }
}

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

    /// Adds some rows of the step that starts at the row `first`. `rows` has one bit for each row of it.
    #[inline(always)]
    pub(super) fn insert_mask(&mut self, first: usize, rows: u64) {
        self.bits[first / 64] |= rows << (first % 64);
    }

    /// Replaces all the bits with those of `masks`. Masks past the last row may hold anything, since
    /// [`list`](Self::list) clears those bits.
    #[inline(always)]
    pub(super) fn fill_from_steps<S: Simd>(&mut self, masks: &StepMasks) {
        let step = lanes::rows::<S>();
        let words = masks.0.chunks_exact(64 / step.min(8));
        for (bits, bytes) in self.bits.iter_mut().zip(words) {
            *bits = match bytes.try_into() {
                Ok(bytes) => u64::from_le_bytes(bytes),
                Err(_) => bytes.iter().rfold(0, |bits, &byte| bits << step | u64::from(byte)),
            };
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

    /// The list, in ascending order.
    pub(super) fn as_slice(&self) -> &[u16] {
        &self.list[..self.len]
    }

    /// The rows in the list.
    #[inline(always)]
    pub(super) fn rows(&self) -> impl Iterator<Item = usize> {
        self.as_slice().iter().map(|&row| row.into())
    }
}
