//! Some of a batch's rows: first as bits, and then as a list.

use fearless_simd::Simd;

use crate::simd::{Density, Lister};
use crate::table::GROUP;

#[derive(Default)]
pub(super) struct RowSet {
    /// Those of each group.
    pub(super) bits: Vec<u16>,
    list: Vec<u16>,
    len: usize,
}

impl RowSet {
    pub(super) fn make_room(&mut self, groups: usize) {
        self.bits.resize(groups, 0);
        self.list.resize(groups * GROUP, 0);
    }

    /// Whether the list is empty.
    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Lists the rows below `rows` whose bits are set.
    #[inline(always)]
    pub(super) fn list<S: Simd>(&mut self, simd: S, rows: usize) {
        let mut lister = Lister::new(simd, Density::like(self.len, rows), 0);
        let mut len = 0;
        let any = self.bits.iter().fold(0, |any, bits| any | bits) != 0;
        let rows = if any { rows } else { 0 };
        for (first, four) in (0..rows).step_by(64).zip(self.bits.as_chunks::<4>().0) {
            let bits = four.iter().rfold(0, |bits, &group| bits << 16 | u64::from(group));
            let bits = bits & u64::MAX >> 64_usize.saturating_sub(rows - first);
            len += lister.list(bits, &mut self.list[len..]);
        }
        self.len = len;
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, row: usize) {
        std::hint::cold_path();
        self.bits[row / GROUP] |= 1 << (row % GROUP);
    }

    #[inline(always)]
    pub(super) fn rows(&self) -> impl Iterator<Item = usize> {
        self.list[..self.len].iter().map(|&row| row.into())
    }
}
