//! A fast path for the sum or summary of one column of whole numbers, in a map that has stopped growing.
//!
//! Ordinarily one pass verifies each row's key and another updates its value, and each pass loads a
//! different cache line. Here a copy of the [`Directory`] has each key's running totals, its *tally*, in
//! place of its index. So one pass does both, and it needs no branch for a new minimum or maximum.
//!
//! A tally is small, so it takes only values within [`LIMIT`] and fewer than [`MOST_ROWS`] rows. Its
//! totals must be moved into the map's value before it can overflow, and before anything reads that
//! value. [`PendingTotals`](super::PendingTotals) sees to both.

use fearless_simd::{Level, dispatch, mask32x4, prelude::*, u8x16, u32x4, u64x2, u64x4};

use super::directory::{Directory, differences};
use super::hash::HEAD;
use super::perfect::PlaceHasher;
use crate::Summary;
use crate::simd::gather::{Indices, RUN, SLOT, SLOT_STEP, SlotStep, Slots};
use crate::simd::{Aligned, has_word_vectors};

/// Only values in `-LIMIT..LIMIT` can be tallied.
const LIMIT: i64 = 1 << 26;
/// The amount that each row adds to the sum of the two halves of a tally's first word. It is greater than
/// the total carry from the lower half into the upper, so the count and the carry can be told apart.
const ONE: u32 = 1 << 14;
/// This is added to each value to make it greater than [`ONE`]. Then `ONE - value` always wraps around,
/// and as a `u32` it is greatest for the least value.
const BIAS: i64 = LIMIT + 2 * ONE as i64;
/// A tally must hold fewer rows than this, so that `count * ONE` fits in 32 bits.
const MOST_ROWS: usize = 1 << 18;
/// If the slots take more than this, those of each run are prefetched during the run before.
const PREFETCH_BYTES: usize = 256 << 10;

/// Adds the totals of some rows to a value of the map.
pub(crate) type AddTotals<V> = fn(&mut V, Summary);

/// The count, sum, minimum and maximum of one key's values, in two words. All zeros means no rows.
///
/// Each row is encoded as one word, with its biased value `v` in the lower half and `ONE - v` in the
/// upper.
///
/// - The first word is the sum of the rows' words. Its lower half is the low 32 bits of the sum of the
///   values. When its two halves are added, the values cancel out. That leaves `count * ONE` plus the
///   carry out of the lower half, which is the rest of the sum.
/// - The second word has the greatest lower half of any row, which gives the maximum, and the greatest
///   upper half, which gives the minimum.
struct Tally([u64; 2]);

impl Tally {
    fn in_slot(slot: &[u8; SLOT]) -> Self {
        let words = slot.as_chunks().0;
        Self([2, 3].map(|at| u64::from_le_bytes(words[at])))
    }

    /// The count, and the sum of the biased values.
    #[inline]
    fn count_and_sum(&self) -> (usize, u64) {
        let (lower, upper) = (self.0[0] as u32, (self.0[0] >> 32) as u32);
        let count_and_carry = upper.wrapping_add(lower);
        let carry = u64::from(count_and_carry % ONE);
        ((count_and_carry / ONE) as usize, carry << 32 | u64::from(lower))
    }

    /// The totals without the bias, or `None` if there has been no row.
    fn summary(&self) -> Option<Summary> {
        let (count, sum) = self.count_and_sum();
        let (max, min) = (self.0[1] as u32, ONE.wrapping_sub((self.0[1] >> 32) as u32));
        let [min, max] = [min, max].map(|biased| i64::from(biased) - BIAS);
        Summary::from_parts(count as u64, min, max, (sum as i64 - count as i64 * BIAS).into())
    }
}

/// The rows that are to be tallied, as a lookup has prepared them.
#[derive(Clone, Copy)]
pub(super) struct TallyBatch<'a> {
    /// The rows' heads, in the layout of [`lanes`].
    pub(super) heads: &'a [[u8; HEAD]],
    /// The offset of each row's slot.
    pub(super) offsets: Indices<'a>,
    pub(super) values: &'a [i64],
    /// Whether each row has a value. It is empty if all have.
    pub(super) present: &'a [bool],
}

/// A tally for each key of one [`Directory`].
pub(super) struct Tallies {
    pub(super) hasher: PlaceHasher,
    pub(super) slots: Aligned<u8>,
    /// The number of each key's slot, and the key's index, in the order of the slots.
    keys: Vec<(u32, u32)>,
    /// No tally can overflow within this many more rows.
    room: usize,
}

impl Tallies {
    /// Empty tallies. `None` if the CPU is big-endian.
    pub(super) fn new(directory: &Directory) -> Option<Self> {
        cfg!(target_endian = "little").then_some(())?;
        let mut slots = Aligned::default();
        slots.grow(directory.slots.len());
        slots[..directory.slots.len()].copy_from_slice(&directory.slots);
        let mut keys = Vec::from_iter(directory.slot_numbers.iter().copied().zip(0..));
        keys.sort_unstable();
        keys.iter().for_each(|&(slot, _)| slots[slot as usize * SLOT..][HEAD..SLOT].fill(0));
        Some(Self { hasher: directory.perfect.hasher, slots, keys, room: MOST_ROWS - 1 })
    }

    /// Must be called before `rows` more rows are added, which may be up to half of [`MOST_ROWS`]. Moves
    /// into `values` any tally that could otherwise overflow.
    pub(super) fn prevent_overflow<V>(
        &mut self,
        rows: usize,
        values: &mut [V],
        add_totals: AddTotals<V>,
    ) {
        if self.room < rows {
            // Draining the tallies that are somewhat full keeps these passes over the slots far apart.
            self.drain(MOST_ROWS / 16, values, add_totals);
            self.room = MOST_ROWS - MOST_ROWS / 16;
        }
        self.room -= rows;
    }

    /// Moves each tally that has at least `rows` rows into its key's item of `values`, and empties it.
    /// `rows` must not be zero.
    pub(super) fn drain<V>(&mut self, rows: usize, values: &mut [V], add_totals: AddTotals<V>) {
        let slots = self.slots.as_chunks_mut().0;
        for &(slot, index) in &self.keys {
            let slot = &mut slots[slot as usize];
            let tally = Tally::in_slot(slot);
            if tally.count_and_sum().0 >= rows {
                let totals = tally.summary().expect("the totals are those of some rows");
                add_totals(&mut values[index as usize], totals);
                slot[HEAD..].fill(0);
            }
        }
    }

    /// Adds rows from the first on, and returns how many. It stops before the first step that has an
    /// unknown key or a value that is out of range, so each row is either added entirely or not at all.
    ///
    /// The heads and the offsets of `batch` must be padded to a whole [`RUN`]. The padding is never
    /// added, but it can make the last run fail.
    pub(super) fn add(&mut self, level: Level, batch: TallyBatch<'_>) -> usize {
        let TallyBatch { values, present, .. } = batch;
        let added = match present {
            [] => dispatch!(level, simd => add_runs::<_, false>(simd, &mut self.slots, batch)),
            _ => self.add_optional(level, batch),
        };
        let left = values.len() - added;
        if left == 0 || left != values.len() % RUN {
            return added;
        }
        // The rows after the last whole run are padded to a run with missing values.
        let (mut last_values, mut last_present) = ([0; RUN], [false; RUN]);
        last_values[..left].copy_from_slice(&values[added..]);
        (0..left).for_each(|row| last_present[row] = present.get(added + row) != Some(&false));
        let (heads, offsets) = (&batch.heads[added..], batch.offsets.skip(added));
        let last = TallyBatch { heads, offsets, values: &last_values, present: &last_present };
        added + self.add_optional(level, last).min(left)
    }

    fn add_optional(&mut self, level: Level, batch: TallyBatch<'_>) -> usize {
        dispatch!(level, simd => add_runs::<_, true>(simd, &mut self.slots, batch))
    }
}

/// Adds the whole runs of a batch until a step fails its check, and returns how many rows it added.
/// `OPTIONAL` says that `present` must be consulted.
#[inline(always)]
fn add_runs<S: Simd, const OPTIONAL: bool>(
    simd: S,
    slots: &mut [u8],
    TallyBatch { heads, offsets, values, present }: TallyBatch<'_>,
) -> usize {
    let values = values.as_chunks::<RUN>().0;
    // This mask is for AVX-512, which applies it at no cost. If it were constant, the compiler would blend.
    let second_word = mask32x4::from_bitmask(simd, std::hint::black_box(0b1100));
    let is_large = slots.len() > PREFETCH_BYTES;
    let (mut slots, heads) = (Slots::new(slots, offsets, values.len()), heads.as_chunks().0);
    for (run, (values, heads)) in values.iter().zip(&heads[..values.len()]).enumerate() {
        if is_large {
            slots.prefetch(run + 1);
        }
        let present = if OPTIONAL { &present.as_chunks().0[run] } else { &[true; RUN] };
        if !add_step(second_word, slots.step(run, 0), 0, heads, values, present) {
            return run * RUN;
        }
        if !add_step(second_word, slots.step(run, SLOT_STEP), SLOT_STEP, heads, values, present) {
            return run * RUN + SLOT_STEP;
        }
    }
    values.len() * RUN
}

/// Adds one step of a run's rows, from `first` on. Returns false, and adds none, if a key is not the one in
/// its slot or a value is out of range. `second_word` picks the lanes of a [`Tally`]'s second word.
#[inline(always)]
fn add_step<S: Simd>(
    second_word: mask32x4<S>,
    mut slots: SlotStep<'_>,
    first: usize,
    heads: &[[u8; HEAD]; RUN],
    values: &[i64; RUN],
    present: &[bool; RUN],
) -> bool {
    let simd = second_word.token();
    // Encodes each value as a word of `Tally`, or as zero if it is missing. A value is in range if adding
    // `LIMIT` leaves it below `2 * LIMIT`, which `bits` checks for all of them at once.
    let (mut words, mut bits) = ([0; SLOT_STEP], u64x4::splat(simd, 0));
    for half in 0..2 {
        let values =
            u64x4::load_array(simd, values[first..].as_chunks().0[half].map(i64::cast_unsigned));
        let kept = present[first..].as_chunks().0[half]
            .map(|is_present| u64::from(is_present).wrapping_neg());
        let (shifted, rest) = (values + LIMIT as u64, (BIAS - LIMIT) as u64);
        let constant = rest | u64::from(ONE).wrapping_sub(rest) << 32;
        let encoded = (shifted - (shifted << 32) + constant) & u64x4::load_array(simd, kept);
        words.as_chunks_mut().0[half] = encoded.to_array();
        bits |= shifted;
    }
    let differences: u64x4<S> = differences(simd, &mut slots, heads, first).bitcast();
    if !(bits & !(2 * LIMIT as u64 - 1) | differences).simd_eq(0).all_true() {
        return false;
    }
    for (row, word) in words.into_iter().enumerate() {
        let tally = &mut slots.get(row)[HEAD..];
        // The maximum changes only the second word of the tally, and the addition only the first.
        let old = u8x16::from_slice(simd, tally).bitcast::<u32x4<S>>();
        let new = if has_word_vectors(simd) {
            let word = u64x2::splat(simd, word);
            let sum = (old.bitcast::<u64x2<S>>() + word).bitcast::<u32x4<S>>();
            second_word.select(old.max(word.bitcast::<u32x4<S>>()), sum).to_bytes()
        } else {
            let greatest = old.max(u64x2::load_array(simd, [0, word]).bitcast::<u32x4<S>>());
            (greatest.bitcast::<u64x2<S>>() + u64x2::load_array(simd, [word, 0])).to_bytes()
        };
        new.store_slice(tally);
    }
    true
}
