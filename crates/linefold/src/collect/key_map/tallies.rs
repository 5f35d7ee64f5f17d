//! Running totals of a column of whole numbers, kept beside each key of a map that has stopped growing.
//!
//! A lookup and an update each visit a cache line of their own, in a pass of their own. Here a key's head
//! and its totals share 32 bytes, so one pass does both, with no branch for a new minimum or maximum. The
//! totals are moved into the map's values before they can overflow, and before anything reads those.

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u8x32, u32x4, u64x2, u64x4};

use super::hash::HEAD;
use super::perfect::{ENTRIES, PerfectHash};
use crate::Summary;
use crate::simd::{Aligned, gather, lanes};

/// Values from minus this up to this, which is left out, can be tallied.
const LIMIT: i64 = 1 << 26;
/// What each row adds to the sum of a tally's two halves. It is more than the lower half can carry.
const ONE: u32 = 1 << 14;
/// This is added to each value, which makes it greater than [`ONE`].
const BIAS: i64 = LIMIT + 2 * ONE as i64;
/// A tally holds fewer rows than this.
const MOST_ROWS: usize = 1 << 18;
/// A slot has a key's head and then its tally.
const SLOT: usize = 32;
/// Slots are found by a `u16` that counts in eights of bytes, which an x86 address scales for free.
const SCALE: usize = 8;
const MOST_KEYS: usize = ENTRIES * SCALE / SLOT;
/// The rows that are checked together, before any of them is added.
pub(super) const STEP: usize = 8;
/// How many rows ahead of its use a slot is fetched.
const AHEAD: usize = 32;

/// Adds some totals to a value of the map.
pub(crate) type AddTotals<V> = fn(&mut V, Summary);

/// The totals of one key, as two words.
///
/// A row is one word: its biased value in the lower half, and [`ONE`] less that value in the upper. The
/// first word of the tally is the sum of those. The values cancel out in the sum of its two halves, which
/// leaves the count. The second word has the greatest of each half, and so the maximum and the minimum.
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

    /// `None` if there has been no row.
    fn summary(&self) -> Option<Summary> {
        let (count, sum) = self.count_and_sum();
        let (max, min) = (self.0[1] as u32, ONE.wrapping_sub((self.0[1] >> 32) as u32));
        let [min, max] = [min, max].map(|biased| i64::from(biased) - BIAS);
        Summary::from_parts(count as u64, min, max, (sum as i64 - count as i64 * BIAS).into())
    }
}

/// The rows that are to be tallied, as a lookup has prepared them.
#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    /// The rows' heads, in the order of [`lanes`].
    pub(super) heads: &'a [[u8; HEAD]],
    /// For each row, what the perfect hash picks; or if that has pairs, the index that they give.
    pub(super) guesses: &'a [u32],
    pub(super) values: &'a [i64],
    /// Whether each row has a value. It is empty if all have.
    pub(super) present: &'a [bool],
}

/// A tally for each key of one [`PerfectHash`].
pub(super) struct Tallies {
    /// The slots by index. Those past the last key have heads that match nothing. After the
    /// [`MOST_KEYS`] comes one more, which takes the missing values.
    slots: Aligned<u8>,
    /// The hash's entries as places of slots, unless it has pairs.
    entries: Option<Box<[u16; ENTRIES]>>,
    /// The rows since the tallies were last looked through. Each had under half of [`MOST_ROWS`] then.
    rows: usize,
}

impl Tallies {
    /// `None` if there are too many keys.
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

    /// Makes sure that no tally can overflow from so many more `rows`.
    pub(super) fn make_room<V>(&mut self, rows: usize, values: &mut [V], add_totals: AddTotals<V>) {
        self.rows += rows;
        if self.rows > MOST_ROWS / 2 {
            self.rows = rows;
            self.drain(MOST_ROWS / 2, values, add_totals);
        }
    }

    /// Moves the totals of at least `rows` rows into `values`.
    pub(super) fn drain<V>(&mut self, rows: usize, values: &mut [V], add_totals: AddTotals<V>) {
        for (slot, value) in self.slots.as_chunks_mut().0.iter_mut().zip(values).take(MOST_KEYS) {
            let tally = Tally::in_slot(slot);
            if tally.count_and_sum().0 >= rows {
                add_totals(value, tally.summary().expect("the totals are those of some rows"));
                slot[HEAD..].fill(0);
            }
        }
    }

    /// Adds rows until it comes near one that has an unknown key or too large a value. Returns how many
    /// rows it added.
    ///
    /// The heads and the guesses of `batch` must go on to a whole step, with those of any row.
    pub(super) fn add(&mut self, level: Level, batch: Batch<'_>) -> usize {
        let Batch { heads, guesses, values, present } = batch;
        let added = match present {
            [] => dispatch!(level, simd => self.add_steps::<_, false>(simd, batch)),
            _ => self.add_optional(level, batch),
        };
        let left = values.len() - added;
        if left == 0 || left >= STEP {
            return added;
        }
        // The last step is filled up with missing values.
        let (mut last_values, mut last_present) = ([0; STEP], [false; STEP]);
        last_values[..left].copy_from_slice(&values[added..]);
        (0..left).for_each(|row| last_present[row] = present.get(added + row) != Some(&false));
        let (heads, guesses) = (&heads[added..], &guesses[added..]);
        let last = Batch { heads, guesses, values: &last_values, present: &last_present };
        added + self.add_optional(level, last).min(left)
    }

    fn add_optional(&mut self, level: Level, batch: Batch<'_>) -> usize {
        dispatch!(level, simd => self.add_steps::<_, true>(simd, batch))
    }

    #[inline(always)]
    fn add_steps<S: Simd, const OPTIONAL: bool>(&mut self, simd: S, batch: Batch<'_>) -> usize {
        // With a length that is known here, no access needs a bounds check.
        let slots = self.slots.first_chunk_mut().expect("there are so many slots");
        match &self.entries {
            Some(entries) => add::<S, OPTIONAL, false>(
                simd,
                slots,
                batch,
                #[inline(always)]
                |picks| usize::from(entries[(picks >> 16) as usize]) * SCALE,
            ),
            None => add::<S, OPTIONAL, true>(
                simd,
                slots,
                batch,
                #[inline(always)]
                |index| index as usize % MOST_KEYS * SLOT,
            ),
        }
    }
}

/// `slot_of` gives where a guess's slot starts. With `PREFETCH` they are too many for the nearest cache.
#[inline(always)]
fn add<S: Simd, const OPTIONAL: bool, const PREFETCH: bool>(
    simd: S,
    slots: &mut [u8; (MOST_KEYS + 1) * SLOT],
    Batch { heads, guesses, values, present }: Batch<'_>,
    slot_of: impl Fn(u32) -> usize,
) -> usize {
    // A CPU with wider vectors has no perfect hash, and would store its heads in another order.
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
        // With AVX2, the heads of two such rows are stored as one vector.
        for rows in [[0, 4], [1, 5], [2, 6], [3, 7]] {
            let known = |row: usize| u8x16::from_slice(simd, &slots[starts[row]..][..HEAD]);
            let head = |row| u8x16::load_array_ref(simd, &heads[lanes::index_of::<S>(row)]);
            differences |=
                known(rows[0]).combine(known(rows[1])) ^ head(rows[0]).combine(head(rows[1]));
        }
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
            let greatest = u8x16::from_slice(simd, tally).bitcast::<u32x4<S>>();
            let greatest =
                greatest.max(u64x2::load_array(simd, [0, words[row]]).bitcast::<u32x4<S>>());
            let sum = greatest.bitcast::<u64x2<S>>() + u64x2::load_array(simd, [words[row], 0]);
            sum.to_bytes().store_slice(tally);
        }
    }
    values.len() / STEP * STEP
}
