//! Dropping the marks of the fields that no column reads, so that a wide row costs less to list.
//!
//! If all rows have the same width, the wanted marks form a pattern that repeats with each row. The
//! bit deposit instruction, `pdep`, lays such a pattern out over the set bits of a word's mask, which
//! keeps only the wanted marks. The same is done with the pattern of the marks that should be
//! newlines. If that doesn't give the real newlines, some row has another width.

use fearless_simd::{Level, dispatch};

use crate::simd::{BitDeposit, has_word_vectors};

/// The number of words that are thinned together. Only the first needs a division to find its field.
const RUN: usize = 4;
/// The most marks that can come before a word in its run.
const REACH: usize = 64 * (RUN - 1);

pub(super) struct Thinning {
    cpu: BitDeposit,
    /// Two patterns for each field, for a word whose first mark ends that field. Bit `n` of the first
    /// says whether the word's `n`th mark is wanted, and of the second whether it should be a
    /// newline.
    ///
    /// They go on for [`REACH`] more fields, through the rows that follow.
    patterns: Vec<[u64; 2]>,
    /// For each field, how many wanted marks of its row come before the one that ends it.
    pub(super) ranks: Vec<usize>,
}

impl Thinning {
    /// Prepares for rows of `width` fields, of which only `wanted_fields` are read. Returns `None` if
    /// thinning would save no time, because of the CPU or because over half of the marks are wanted.
    pub(super) fn new(level: Level, width: usize, wanted_fields: &[usize]) -> Option<Self> {
        // A CPU that packs 64 bytes at once lists any number of marks in the same time.
        let packs_words = dispatch!(level, simd => has_word_vectors(simd));
        let cpu = BitDeposit::new(level).filter(|_| !packs_words && width < 1 << 15)?;
        let mut is_wanted = vec![false; width];
        for &field in wanted_fields.iter().filter(|&&field| field < width) {
            // A field needs the mark that ends it, and the one before.
            is_wanted[field.saturating_sub(1)..=field].fill(true);
        }
        *is_wanted.last_mut()? = true;
        let rank = |rank: &mut usize, &is_wanted: &bool| {
            Some(std::mem::replace(rank, *rank + usize::from(is_wanted)))
        };
        let ranks: Vec<_> = is_wanted.iter().scan(0, rank).collect();
        (2 * (ranks[width - 1] + 1) <= width).then_some(())?;
        let (mut patterns, mut pattern) = (vec![[0; 2]; width], [0_u64; 2]);
        for mark in (0..width + 64).rev().map(|mark| mark % width) {
            pattern = [
                pattern[0] << 1 | u64::from(is_wanted[mark]),
                pattern[1] << 1 | u64::from(mark == width - 1),
            ];
            patterns[mark] = pattern;
        }
        Some(Self { cpu, patterns: patterns.repeat(1 + REACH.div_ceil(width)), ranks })
    }

    /// The number of wanted marks in a row.
    pub(super) fn stride(&self) -> usize {
        self.ranks.last().map_or(0, |rank| rank + 1)
    }

    /// Overwrites each mask of `newlines` with the mask of that word's wanted marks. `marks` must
    /// start at the start of a row. Returns false if some row has another width, and the masks are
    /// then of no use.
    pub(super) fn apply(&self, marks: &[u64], newlines: &mut [u64]) -> bool {
        // The field that a word starts in is the count of marks so far, modulo the width. For counts
        // below 2¹⁶, two multiplications with these give that without a division.
        let width = self.ranks.len() as u64;
        let reciprocal = (1 << 32) / width + 1;
        let (cpu, patterns) = (self.cpu, &self.patterns[..]);
        cpu.enable(
            #[inline(always)]
            move || {
                let (mut count, mut mismatches) = (0, 0);
                let ((runs, last), (outs, last_out)) =
                    (marks.as_chunks::<RUN>(), newlines[..marks.len()].as_chunks_mut::<RUN>());
                let from = |count: u64| {
                    &patterns[(((count * reciprocal) % (1 << 32) * width) >> 32) as usize..]
                        [..=REACH]
                };
                for (marks, out) in runs.iter().zip(outs) {
                    count += thin(cpu, from(count), marks, out, &mut mismatches);
                }
                thin(cpu, from(count), last, last_out, &mut mismatches);
                mismatches == 0
            },
        )
    }
}

/// Thins a run of words, with the `patterns` from its first field on, and returns how many marks it had.
/// Sets bits in `mismatches` if the `newlines` are not where they should be.
#[inline(always)]
fn thin(
    cpu: BitDeposit,
    patterns: &[[u64; 2]],
    marks: &[u64],
    newlines: &mut [u64],
    mismatches: &mut u64,
) -> u64 {
    let mut count = 0;
    for (&marks, newlines) in marks.iter().zip(newlines) {
        let [wanted, expected] = patterns[count];
        *mismatches |=
            cpu.deposit(expected, marks) ^ std::mem::replace(newlines, cpu.deposit(wanted, marks));
        count += marks.count_ones() as usize;
    }
    count as u64
}
