//! Dropping the marks of the fields that no column reads, so that a wide row costs less to list.
//!
//! The marks that are wanted repeat with each row. One instruction lays such a pattern out over the set
//! bits of a mask, and the same for the pattern of newlines checks the width of every row.

use fearless_simd::Level;

use crate::simd::{BitDeposit, shuffles_whole_words};

pub(super) struct Thinning {
    cpu: BitDeposit,
    /// For each field: which of the 64 marks from the one that ends it on are wanted, and which are newlines.
    patterns: Vec<[u64; 2]>,
    /// For each field, how many wanted marks of its row come before the one that ends it.
    pub(super) ranks: Vec<usize>,
}

impl Thinning {
    /// For rows of `width` fields, of which those that are `read` need their marks. `None` if that is
    /// too many of them to save time.
    pub(super) fn new(level: Level, width: usize, read: &[usize]) -> Option<Self> {
        // A CPU that packs 64 bytes at once lists any number of marks in the same time.
        let cpu =
            BitDeposit::new(level).filter(|_| !shuffles_whole_words(level) && width < 1 << 15)?;
        let mut is_wanted = vec![false; width];
        for &field in read.iter().filter(|&&field| field < width) {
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
        Some(Self { cpu, patterns, ranks })
    }

    /// The wanted marks of a row.
    pub(super) fn stride(&self) -> usize {
        self.ranks.last().map_or(0, |rank| rank + 1)
    }

    /// Replaces each mask of `newlines` by that of the wanted ones of the `marks`, which start at a row.
    /// Returns false if some row has another width.
    pub(super) fn apply(&self, marks: &[u64], newlines: &mut [u64]) -> bool {
        // With these, a multiplication gives the remainder of a count below 2¹⁶ by the width.
        let width = self.patterns.len() as u64;
        let reciprocal = (1 << 32) / width + 1;
        let (cpu, patterns) = (self.cpu, &self.patterns[..]);
        cpu.enable(
            #[inline(always)]
            move || {
                let (mut count, mut stray) = (0, 0);
                for (&marks, newlines) in marks.iter().zip(newlines) {
                    let field = ((count * reciprocal) % (1 << 32) * width) >> 32;
                    let [wanted, expected] = patterns[field as usize];
                    stray |= cpu.deposit(expected, marks)
                        ^ std::mem::replace(newlines, cpu.deposit(wanted, marks));
                    count += u64::from(marks.count_ones());
                }
                stray == 0
            },
        )
    }
}
