//! Loads and updates at many positions of a slice, with one bounds check for all of them, and
//! prefetching.
//!
//! Every interface here is safe. [`Places`], [`Slots`] and [`Indices`] are each checked as a whole, and
//! the unchecked accesses rely on that check alone.

#![allow(unsafe_code)]

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u32x16};

use super::blocks::each;
use super::lanes;

/// The positions of one step's blocks in `bytes`, already checked to be in bounds.
///
/// The block for a position `at` starts at byte `SCALE * (at - BACK)`. So `SCALE` is 1 for offsets in
/// text and 16 for indices in a table, and `BACK` serves to load the bytes that come before an offset.
pub(crate) struct Places<'a, S: Simd, T, const SCALE: usize, const BACK: u32> {
    simd: S,
    bytes: &'a [u8],
    /// One position for each row. All 16 bytes of its block are within `bytes`.
    at: &'a [T],
}

impl<'a, S: Simd, const SCALE: usize, const BACK: u32> Places<'a, S, u32, SCALE, BACK> {
    /// Panics unless all the blocks are in bounds.
    #[inline(always)]
    fn new(simd: S, bytes: &'a [u8], at: &'a [u32]) -> Self {
        let within = (S::u32s::from_slice(simd, at) - BACK).simd_lt(Self::count(bytes));
        assert!(within.all_true(), "gather out of bounds");
        Self { simd, bytes, at }
    }
}

impl<'a, S: Simd, T: Copy + Ord + Into<u32>, const SCALE: usize, const BACK: u32>
    Places<'a, S, T, SCALE, BACK>
{
    /// Splits `at` into whole steps, with one check for them all. Panics unless every block is in bounds.
    #[inline(always)]
    pub(crate) fn steps(simd: S, bytes: &'a [u8], at: &'a [T]) -> impl Iterator<Item = Self> {
        if let Some(&first) = at.first() {
            let (least, most) =
                at.iter().fold((first, first), |(a, b), &at| (a.min(at), b.max(at)));
            let is_within = least.into() >= BACK && most.into() < BACK + Self::count(bytes);
            assert!(is_within, "gather out of bounds");
        }
        at.chunks_exact(lanes::rows::<S>()).map(move |at| Self { simd, bytes, at })
    }

    /// The number of values of `at - BACK`, from zero up, for which the block is within `bytes`.
    #[inline(always)]
    fn count(bytes: &[u8]) -> u32 {
        (bytes.len().saturating_sub(16 - SCALE) / SCALE).min((u32::MAX - BACK) as usize) as u32
    }

    #[inline(always)]
    fn block(&self, row: usize) -> u8x16<S> {
        // With a plain load, the compiler would extract the position from the vector that the constructor
        // checked. That takes several times as long as loading it again.
        let at = load_now(&self.at[row]).into() as usize;
        let start = SCALE * (at - BACK as usize);
        // SAFETY: the constructor showed that the block is within `bytes`.
        u8x16::from_slice(self.simd, unsafe { self.bytes.get_unchecked(start..start + 16) })
    }

    /// A vector of the blocks of the rows `first`, `first + stride` and so on.
    #[inline(always)]
    fn vector(&self, first: usize, stride: usize) -> S::u8s {
        let one = self.block(first);
        if S::u8s::LEN == 16 {
            return S::u8s::from_slice(self.simd, one.as_slice());
        }
        let two = one.combine(self.block(first + stride));
        if S::u8s::LEN == 32 {
            return S::u8s::from_slice(self.simd, two.as_slice());
        }
        let four =
            two.combine(self.block(first + 2 * stride).combine(self.block(first + 3 * stride)));
        S::u8s::from_slice(self.simd, four.as_slice())
    }

    /// The blocks, in the order of [`lanes`].
    #[inline(always)]
    pub(crate) fn blocks(&self) -> [S::u8s; 4] {
        each(
            #[inline(always)]
            |k| self.vector(k, 4),
        )
    }
}

/// The 16 bytes of `text` that start `BACK` bytes before each of `at`, in the order of [`lanes`].
#[inline(always)]
pub(crate) fn text_blocks<S: Simd, const BACK: u32>(
    simd: S,
    text: &[u8],
    at: &[u32],
) -> [S::u8s; 4] {
    Places::<S, _, 1, BACK>::new(simd, text, at).blocks()
}

/// The items of `table` at `indices`, in the order of [`lanes`].
#[inline(always)]
pub(crate) fn table_blocks<S: Simd>(simd: S, table: &[[u8; 16]], indices: &[u32]) -> [S::u8s; 4] {
    Places::<S, _, 16, 0>::new(simd, table.as_flattened(), indices).blocks()
}

/// Loads the 16 bytes of `text` that start `BACK` bytes before each of `at`, as two `u64`s. Returns a
/// vector of the first ones and a vector of the second ones, both in the order of the rows.
///
/// Such a vector has room for only half of a step's rows. `half` is 0 for the first half, and 1 for the
/// second.
#[inline(always)]
pub(crate) fn word_pairs<S: Simd, const BACK: u32>(
    simd: S,
    text: &[u8],
    at: &[u32],
    half: usize,
) -> [S::u64s; 2] {
    let (places, first) = (Places::<S, _, 1, BACK>::new(simd, text, at), half * S::u64s::LEN);
    let (even, odd): (S::u32s, S::u32s) =
        (places.vector(first, 2).bitcast(), places.vector(first + 1, 2).bitcast());
    let first_two = [true, true, false, false];
    [
        lanes::blend::<S>(first_two, even, odd.slide_within_blocks::<2>(odd)).bitcast(),
        lanes::blend::<S>(first_two, even.slide_within_blocks::<2>(even), odd).bitcast(),
    ]
}

/// Calls `apply` with the value at each of `indices`, and the matching one of `items`.
// It is never inlined, so that its loop doesn't have to share registers with the caller.
#[inline(never)]
pub(crate) fn apply_at<V, T: Copy>(
    values: &mut [V],
    indices: Indices<'_>,
    items: &[T],
    mut apply: impl FnMut(&mut V, T),
) {
    assert!(indices.limit <= values.len() && indices.all.len() == items.len());
    // If the array is large, values are prefetched 24 rows before they are updated.
    let ahead =
        indices.all.get(24..).filter(|_| size_of_val(values) > 64 << 10).unwrap_or_default();
    let (mut ahead, start) = (ahead.as_chunks::<8>().0.iter(), values.as_ptr());
    let mut apply = |index: u32, item| {
        // SAFETY: each index is below the limit, which is no more than the length.
        apply(unsafe { values.get_unchecked_mut(index as usize) }, item);
    };
    let ((index_runs, last_indices), (item_runs, last_items)) =
        (indices.all.as_chunks::<8>(), items.as_chunks::<8>());
    for (indices, items) in index_runs.iter().zip(item_runs) {
        if let Some(run) = ahead.next() {
            run.iter().for_each(|&at| prefetch_line(start.wrapping_add(at as usize).cast()));
        }
        // Loading eight indices before any update lets the CPU see early that the updates are at
        // different addresses, so it can overlap them.
        let indices = indices.each_ref().map(load_now);
        indices.iter().zip(items).for_each(|(&index, &item)| apply(index, item));
    }
    last_indices.iter().zip(last_items).for_each(|(&index, &item)| apply(index, item));
}

/// Reads `at` with a real load at this point, which the compiler may not drop or replace.
#[inline(always)]
pub(crate) fn load_now<T: Copy>(at: &T) -> T {
    // SAFETY: a reference is valid to read from.
    unsafe { std::ptr::read_volatile(at) }
}

/// Calls `apply` with the value at each of `indices`, and that index's position in `indices`.
#[inline(never)]
pub(crate) fn apply_in_order<V>(
    values: &mut [V],
    indices: Indices<'_>,
    mut apply: impl FnMut(&mut V, usize),
) {
    assert!(indices.limit <= values.len());
    for (at, &index) in indices.all.iter().enumerate() {
        // SAFETY: each index is below the limit, which is no more than the length.
        apply(unsafe { values.get_unchecked_mut(index as usize) }, at);
    }
}

/// The size of a slot of [`Slots`], in bytes.
pub(crate) const SLOT: usize = 32;
/// The offset of a slot is in units of this many bytes. An x86 address can multiply by 8 at no cost, but
/// not by 32.
pub(crate) const SLOT_UNIT: usize = 8;
/// The number of rows in a [`SlotStep`]. Their offsets stay in registers.
pub(crate) const SLOT_STEP: usize = 8;
/// [`Slots`] has rows in runs of this many, which are whole steps of any kind on every CPU.
pub(crate) const RUN: usize = 16;

/// A table of slots, and the offset of one for each of some rows.
pub(crate) struct Slots<'a> {
    /// It has a whole slot at each of `offsets`.
    table: &'a mut [u8],
    offsets: &'a [[u32; RUN]],
}

impl<'a> Slots<'a> {
    /// Takes the first `runs` of `offsets`. Panics unless every slot is in bounds.
    #[inline(always)]
    pub(crate) fn new(table: &'a mut [u8], offsets: Indices<'a>, runs: usize) -> Self {
        let count = table.len().saturating_sub(SLOT - SLOT_UNIT) / SLOT_UNIT;
        assert!(offsets.limit <= count, "slot out of bounds");
        Self { table, offsets: &offsets.all.as_chunks().0[..runs] }
    }

    /// Starts to bring the slots of `run` into the cache, if there is such a run.
    #[inline(always)]
    pub(crate) fn prefetch(&self, run: usize) {
        if let Some(offsets) = self.offsets.get(run) {
            offsets.iter().for_each(|&offset| prefetch(self.table, offset as usize * SLOT_UNIT));
        }
    }

    /// The slots of the rows from `first` on in one `run`.
    #[inline(always)]
    pub(crate) fn step(&mut self, run: usize, first: usize) -> SlotStep<'_> {
        let mut offsets = [0; SLOT_STEP];
        for (to, from) in offsets.iter_mut().zip(&self.offsets[run][first..][..SLOT_STEP]) {
            *to = load_now(from) as usize;
        }
        SlotStep { table: self.table, offsets }
    }
}

/// The slots of a few adjacent rows.
pub(crate) struct SlotStep<'a> {
    table: &'a mut [u8],
    offsets: [usize; SLOT_STEP],
}

impl SlotStep<'_> {
    #[inline(always)]
    pub(crate) fn get(&mut self, row: usize) -> &mut [u8; SLOT] {
        // SAFETY: `Slots::new` showed that the slot is within the table, which is borrowed exclusively.
        unsafe { &mut *self.table.as_mut_ptr().add(self.offsets[row] * SLOT_UNIT).cast() }
    }
}

/// Indices with a known upper bound, so that one comparison checks them all against a slice.
#[derive(Clone, Copy)]
pub(crate) struct Indices<'a> {
    all: &'a [u32],
    /// Every index is less than this.
    limit: usize,
}

impl<'a> Indices<'a> {
    pub(crate) fn new(level: Level, all: &'a [u32]) -> Self {
        let greatest =
            dispatch!(level, _ => all.iter().fold(0, |greatest, &index| index.max(greatest)));
        Self::up_to(all, greatest)
    }

    /// Replaces each of `runs` with the indices that `make` gives for it, and finds their bound in the
    /// same pass.
    #[inline(always)]
    pub(crate) fn replacing<S: Simd>(
        simd: S,
        runs: &'a mut [[u32; RUN]],
        make: impl Fn(&[u32; RUN]) -> u32x16<S>,
    ) -> Self {
        // Two maxima take turns, so that no run waits for that of the run before.
        let mut greatest = [u32x16::splat(simd, 0); 2];
        for run in &mut *runs {
            let indices = make(run);
            indices.store_array(run);
            greatest = [greatest[1], greatest[0].max(indices)];
        }
        Self::up_to(runs.as_flattened(), greatest[0].max(greatest[1]).reduce_max())
    }

    /// None of `all` may exceed `greatest`.
    #[inline(always)]
    fn up_to(all: &'a [u32], greatest: u32) -> Self {
        Self { all, limit: if all.is_empty() { 0 } else { (greatest as usize).saturating_add(1) } }
    }

    /// All but the first `count`.
    pub(crate) fn skip(self, count: usize) -> Self {
        Self { all: &self.all[count..], ..self }
    }
}

impl<'a> std::ops::Deref for Indices<'a> {
    type Target = &'a [u32];

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.all
    }
}

/// Starts to bring `items[index]` into the cache. Any index is harmless.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], index: usize) {
    let first = items.as_ptr().wrapping_add(index).cast::<u8>();
    prefetch_line(first);
    if size_of::<T>() > 16 {
        prefetch_line(first.wrapping_add(size_of::<T>() - 1));
    }
}

#[inline(always)]
fn prefetch_line(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it faults on no address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

#[cfg(test)]
pub(super) mod tests {
    use std::panic::catch_unwind;

    use super::*;

    /// Test cases, each with the length of a text whose bytes count up from 0, a position in it, and what
    /// [`last_bytes`] must return.
    pub(crate) const EDGES: [(u8, u32, [Option<u8>; 3]); 8] = [
        (32, 1, [None, None, Some(31)]),
        (32, 2, [None; 3]),
        (32, 15, [None; 3]),
        (32, 16, [Some(15), Some(15), None]),
        (32, 32, [Some(31), Some(31), None]),
        (32, 33, [None; 3]),
        (32, u32::MAX, [None; 3]),
        (0, 0, [None; 3]),
    ];

    fn rows_of<S: Simd>(_: S) -> usize {
        lanes::rows::<S>()
    }

    /// Runs each of the three gathers with `at` as the last row's position. Returns the last byte that
    /// each loaded, or `None` if it panicked.
    pub(crate) fn last_bytes(level: Level, text: &[u8], at: u32) -> [Option<u8>; 3] {
        let rows = dispatch!(level, simd => rows_of(simd));
        let with = |others: u32| [vec![others; rows - 1], vec![at]].concat();
        let (table, ends, indices) = (text.as_chunks().0, with(16), with(0));
        let last = |bytes: &[u8]| bytes[bytes.len() - 1];
        [
            catch_unwind(|| dispatch!(level, simd => last(text_blocks::<_, 16>(simd, text, &ends)[3].as_slice()))),
            catch_unwind(|| dispatch!(level, simd => last(word_pairs::<_, 16>(simd, text, &ends, 1)[1].to_bytes().as_slice()))),
            catch_unwind(|| dispatch!(level, simd => last(table_blocks(simd, table, &indices)[3].as_slice()))),
        ]
        .map(Result::ok)
    }

    fn last_byte_of_steps<S: Simd>(simd: S, text: &[u8], ends: &[u16]) -> u8 {
        let last = Places::<S, _, 1, 16>::steps(simd, text, ends).last().unwrap().blocks()[3];
        last.as_slice()[S::u8s::LEN - 1]
    }

    #[test]
    fn steps_reach_both_ends_and_no_further() {
        for level in crate::simd::levels() {
            for (len, at, [expected, ..]) in EDGES {
                let (text, ends) =
                    (Vec::from_iter(0..len), [vec![16; 31], vec![at as u16]].concat());
                let last = || dispatch!(level, simd => last_byte_of_steps(simd, &text, &ends));
                assert_eq!(catch_unwind(last).ok(), expected, "{at} of {len}, {level:?}");
            }
        }
    }

    #[test]
    fn slots_reach_the_end_and_no_further() {
        for (len, offset, expected) in
            [(64, 4, Some(63)), (63, 4, None), (64, 5, None), (31, 0, None)]
        {
            let last = move || {
                let (mut table, all) =
                    (Vec::from_iter(0..len), [vec![0; 15], vec![offset]].concat());
                let offsets = Indices::new(crate::simd::level(), &all);
                Slots::new(&mut table, offsets, 1).step(0, 8).get(7)[SLOT - 1]
            };
            assert_eq!(catch_unwind(last).ok(), expected, "{offset} of {len}");
        }
    }

    #[test]
    fn replaced_indices_are_bounded_wherever_the_greatest_is() {
        for level in crate::simd::levels() {
            for at in 0..3 * RUN {
                let mut runs = [[1; RUN]; 3];
                runs.as_flattened_mut()[at] = 8;
                let indices = dispatch!(level, simd => {
                    Indices::replacing(simd, &mut runs, |run| u32x16::load_array_ref(simd, run) + 1)
                });
                assert_eq!((indices[at], indices.limit), (9, 10), "{at}, {level:?}");
            }
        }
    }

    #[test]
    fn loads_reach_both_ends_and_no_further() {
        for level in crate::simd::levels() {
            for (len, at, expected) in EDGES {
                assert_eq!(
                    last_bytes(level, &Vec::from_iter(0..len), at),
                    expected,
                    "{at} of {len}, {level:?}"
                );
            }
        }
    }
}
