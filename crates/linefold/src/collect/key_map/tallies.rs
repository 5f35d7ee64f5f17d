//! A fast path for the sum or summary of one column of whole numbers, in a map that has stopped growing.
//!
//! Ordinarily one pass verifies each row's key and another updates its value, and each pass loads a
//! different cache line. Here a key's head and its running totals, its *tally*, share a slot of 32 bytes.
//! So one pass does both, and it needs no branch for a new minimum or maximum.
//!
//! A tally is small, so it takes only values within [`LIMIT`] and fewer than [`MOST_ROWS`] rows. Its
//! totals must be moved into the map's value before it can overflow, and before anything reads that
//! value. [`PendingTotals`](super::PendingTotals) sees to both.

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u8x32, u32x4, u64x2, u64x4};

use super::hash::HEAD;
use super::perfect::{ENTRIES, PerfectHash};
use crate::Summary;
use crate::simd::{Aligned, gather, lanes};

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
/// The size of a slot, which holds a key's head and then its tally.
const SLOT: usize = 32;
/// [`Tallies::entries`] has the offsets of slots in units of this many bytes. An x86 address can multiply
/// by 8 at no cost, but not by 32.
const SCALE: usize = 8;
/// The number of slots that a `u16` offset can reach.
const MOST_KEYS: usize = ENTRIES * SCALE / SLOT;
/// The number of rows that are checked together, before any of them is added.
pub(super) const STEP: usize = 8;
/// A row's slot is prefetched this many rows before it is needed.
const AHEAD: usize = 32;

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
    /// Each row's picks if the perfect hash has single entries, or its guessed index if it has pairs.
    pub(super) guesses: &'a [u32],
    pub(super) values: &'a [i64],
    /// Whether each row has a value. It is empty if all have.
    pub(super) present: &'a [bool],
}

/// A tally for each key of one [`PerfectHash`].
pub(super) struct Tallies {
    /// A slot for each of the perfect hash's heads, by index. No guess leads to the slots after those.
    /// There is one more slot at [`MOST_KEYS`], which is never read: rows with no value are added to it,
    /// to save a branch.
    slots: Aligned<u8>,
    /// The perfect hash's entries, changed from indices to offsets of slots. `None` if it has pairs.
    entries: Option<Box<[u16; ENTRIES]>>,
    /// An upper bound on the rows that were added since the last check for full tallies. After that check
    /// every tally had under half of [`MOST_ROWS`], and this never exceeds the other half.
    rows: usize,
}

impl Tallies {
    /// Empty tallies. `None` if there are too many keys, or the CPU is big-endian.
    pub(super) fn new(perfect: &PerfectHash) -> Option<Self> {
        (perfect.heads.len() <= MOST_KEYS && cfg!(target_endian = "little")).then_some(())?;
        let mut slots = Aligned::default();
        slots.grow((MOST_KEYS + 1) * SLOT);
        for (slot, head) in slots.chunks_exact_mut(SLOT).zip(&perfect.heads) {
            slot[..HEAD].copy_from_slice(head);
        }
        let entries = (!perfect.has_pairs).then(|| {
            let mut entries = perfect.entries.clone();
            entries.iter_mut().for_each(|entry| *entry *= (SLOT / SCALE) as u16);
            entries
        });
        Some(Self { slots, entries, rows: 0 })
    }

    /// Must be called before `rows` more rows are added. Moves into `values` any tally that could
    /// otherwise overflow.
    pub(super) fn prevent_overflow<V>(
        &mut self,
        rows: usize,
        values: &mut [V],
        add_totals: AddTotals<V>,
    ) {
        self.rows += rows;
        if self.rows > MOST_ROWS / 2 {
            self.rows = rows;
            self.drain(MOST_ROWS / 2, values, add_totals);
        }
    }

    /// Moves each tally that has at least `rows` rows into its key's item of `values`, and empties it.
    /// `rows` must not be zero.
    pub(super) fn drain<V>(&mut self, rows: usize, values: &mut [V], add_totals: AddTotals<V>) {
        for (slot, value) in self.slots.as_chunks_mut().0.iter_mut().zip(values).take(MOST_KEYS) {
            let tally = Tally::in_slot(slot);
            if tally.count_and_sum().0 >= rows {
                add_totals(value, tally.summary().expect("the totals are those of some rows"));
                slot[HEAD..].fill(0);
            }
        }
    }

    /// Adds rows from the first on, and returns how many. It stops before the first step that has an
    /// unknown key or a value that is out of range, so each row is either added entirely or not at all.
    ///
    /// The heads and the guesses of `batch` must be padded to a whole [`STEP`]. The padding is never
    /// added, but it can make the last step fail.
    pub(super) fn add(&mut self, level: Level, batch: TallyBatch<'_>) -> usize {
        let TallyBatch { heads, guesses, values, present } = batch;
        let added = match present {
            [] => dispatch!(level, simd => self.add_steps::<_, false>(simd, batch)),
            _ => self.add_optional(level, batch),
        };
        let left = values.len() - added;
        if left == 0 || left >= STEP {
            return added;
        }
        // The rows after the last whole step are padded to a step with missing values.
        let (mut last_values, mut last_present) = ([0; STEP], [false; STEP]);
        last_values[..left].copy_from_slice(&values[added..]);
        (0..left).for_each(|row| last_present[row] = present.get(added + row) != Some(&false));
        let (heads, guesses) = (&heads[added..], &guesses[added..]);
        let last = TallyBatch { heads, guesses, values: &last_values, present: &last_present };
        added + self.add_optional(level, last).min(left)
    }

    fn add_optional(&mut self, level: Level, batch: TallyBatch<'_>) -> usize {
        dispatch!(level, simd => self.add_steps::<_, true>(simd, batch))
    }

    #[inline(always)]
    fn add_steps<S: Simd, const OPTIONAL: bool>(
        &mut self,
        simd: S,
        batch: TallyBatch<'_>,
    ) -> usize {
        // As an array, the slots have a length that the compiler knows, so no access needs a bounds
        // check.
        let slots = self.slots.first_chunk_mut().expect("there are so many slots");
        match &self.entries {
            Some(entries) => add_whole_steps::<S, OPTIONAL, false>(
                simd,
                slots,
                batch,
                #[inline(always)]
                |picks| usize::from(entries[(picks >> 16) as usize]) * SCALE,
            ),
            None => add_whole_steps::<S, OPTIONAL, true>(
                simd,
                slots,
                batch,
                #[inline(always)]
                |index| index as usize % MOST_KEYS * SLOT,
            ),
        }
    }
}

/// Adds the whole steps of a batch until one fails its check, and returns how many rows it added.
///
/// `slot_of` turns a guess into the byte offset of its slot. `OPTIONAL` says that `present` must be
/// consulted. `PREFETCH` is for maps whose slots don't fit in the L1 cache.
#[inline(always)]
fn add_whole_steps<S: Simd, const OPTIONAL: bool, const PREFETCH: bool>(
    simd: S,
    slots: &mut [u8; (MOST_KEYS + 1) * SLOT],
    TallyBatch { heads, guesses, values, present }: TallyBatch<'_>,
    slot_of: impl Fn(u32) -> usize,
) -> usize {
    // With AVX-512 the heads of 16 rows are interleaved, which this loop can't read. Such a CPU never
    // builds a `PerfectHash` anyway.
    if lanes::rows::<S>() > STEP {
        return 0;
    }
    let (steps, later) = (guesses.as_chunks::<STEP>().0, guesses.get(AHEAD..).unwrap_or_default());
    let mut later = later.as_chunks::<STEP>().0.iter();
    let columns = values.as_chunks::<STEP>().0.iter().zip(heads.as_chunks::<STEP>().0);
    for (at, (guesses, (values, heads))) in steps.iter().zip(columns).enumerate() {
        if PREFETCH && let Some(later) = later.next() {
            later.iter().for_each(|&guess| gather::prefetch(&slots[..], slot_of(guess)));
        }
        let (mut starts, mut differences) = ([0; STEP], u8x32::splat(simd, 0));
        for row in 0..STEP {
            starts[row] = slot_of(gather::load_now(&guesses[row]));
        }
        // Compares each row's head with that of its slot. The rows are paired as AVX2 stores their heads,
        // so that a pair is one load.
        for rows in [[0, 4], [1, 5], [2, 6], [3, 7]] {
            let known = |row: usize| u8x16::from_slice(simd, &slots[starts[row]..][..HEAD]);
            let head = |row| u8x16::load_array_ref(simd, &heads[lanes::index_of::<S>(row)]);
            differences |=
                known(rows[0]).combine(known(rows[1])) ^ head(rows[0]).combine(head(rows[1]));
        }
        // Encodes each value as a word of `Tally`. A value is in range if adding `LIMIT` leaves it below
        // `2 * LIMIT`, which `bits` checks for all of them at once.
        let (mut words, mut bits) = ([0; STEP], u64x4::splat(simd, 0));
        for (values, words) in values.as_chunks::<4>().0.iter().zip(words.as_chunks_mut::<4>().0) {
            let shifted = u64x4::load_array(simd, values.map(i64::cast_unsigned)) + LIMIT as u64;
            let rest = (BIAS - LIMIT) as u64;
            let constant = rest | u64::from(ONE).wrapping_sub(rest) << 32;
            *words = (shifted - (shifted << 32) + constant).to_array();
            bits |= shifted;
        }
        if !(bits & !(2 * LIMIT as u64 - 1) | differences.bitcast::<u64x4<S>>())
            .simd_eq(0)
            .all_true()
        {
            return at * STEP;
        }
        for row in 0..STEP {
            let is_missing = OPTIONAL && !present.as_chunks::<STEP>().0[at][row];
            let start = std::hint::select_unpredictable(is_missing, MOST_KEYS * SLOT, starts[row]);
            let tally = &mut slots[start + HEAD..][..HEAD];
            // The maximum changes only the second word of the tally, and the addition only the first.
            let greatest = u8x16::from_slice(simd, tally).bitcast::<u32x4<S>>();
            let greatest =
                greatest.max(u64x2::load_array(simd, [0, words[row]]).bitcast::<u32x4<S>>());
            let sum = greatest.bitcast::<u64x2<S>>() + u64x2::load_array(simd, [words[row], 0]);
            sum.to_bytes().store_slice(tally);
        }
    }
    values.len() / STEP * STEP
}
