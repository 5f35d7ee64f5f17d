//! The indices of up to about a thousand keys, worked out from their hashes in vector registers.
//!
//! Each byte of a hash picks one entry of a table of its own, and the entries are chosen so that
//! the XOR of those picked is the key's index. Where one instruction looks up 64 bytes in a table of
//! 128, that takes a fraction of the time of one load for each row. Like a bucket it only guesses.

use fearless_simd::{prelude::*, u8x64, u16x32, u32x16};

use super::hash::{mix, mix_each};
use crate::simd::{blocks::each, set_bits};

const ENTRIES: usize = 128;
/// A hash picks from four tables. For more keys it is mixed again, to pick from four more.
const ROUNDS: usize = 3;
/// With a few entries to spare, nearly every set of keys has a solution.
const KEYS_PER_ROUND: usize = 4 * ENTRIES * 7 / 8;
const WORDS: usize = ROUNDS * 4 * ENTRIES / 64;

/// The low bytes of a table's entries, and their high bytes.
#[derive(Clone)]
#[repr(align(64))]
struct Table([[u8; ENTRIES]; 2]);

pub(super) struct Directory {
    tables: Vec<Table>,
}

impl Directory {
    /// Whether so many keys fit, and have been looked up often enough to repay the solving.
    pub(super) fn is_worthwhile(keys: usize, rows: usize) -> bool {
        keys <= ROUNDS * KEYS_PER_ROUND && rows / 2 >= keys.max(200).pow(2)
    }

    /// Solves one equation for each key by Gaussian elimination. A key whose equation contradicts
    /// the earlier ones is left out, and will be guessed wrong.
    pub(super) fn new(hashes: &[u32]) -> Self {
        let rounds = hashes.len().div_ceil(KEYS_PER_ROUND);
        let unknowns = rounds * 4 * ENTRIES;
        // By its first unknown: a set of unknowns, and what their XOR must be.
        let mut equations: Vec<Option<([u64; WORDS], u16)>> = vec![None; unknowns];
        for (index, hash) in (0..).zip(hashes) {
            let (mut picked, mut sum) = ([0_u64; WORDS], index);
            let mixed = std::iter::successors(Some(*hash), |&hash| Some(mix(hash)));
            let bytes = mixed.take(rounds).flat_map(u32::to_ne_bytes);
            for (table, byte) in bytes.enumerate() {
                let entry = table * ENTRIES + usize::from(byte) % ENTRIES;
                picked[entry / 64] |= 1 << (entry % 64);
            }
            while let Some(word) = picked.iter().position(|&bits| bits != 0) {
                let first = 64 * word + picked[word].trailing_zeros() as usize;
                let Some((earlier, earlier_sum)) = &equations[first] else {
                    equations[first] = Some((picked, sum));
                    break;
                };
                picked.iter_mut().zip(earlier).for_each(|(bits, earlier)| *bits ^= earlier);
                sum ^= earlier_sum;
            }
        }
        let mut entries = vec![0_u16; unknowns];
        for (first, equation) in equations.iter().enumerate().rev() {
            let Some((picked, sum)) = equation else { continue };
            let words = picked.iter().zip(entries.chunks(64));
            let others = words.flat_map(|(&bits, entries)| set_bits(bits).map(|bit| entries[bit]));
            entries[first] = others.fold(*sum, |sum, entry| sum ^ entry);
        }
        let table = |entries: &[u16; ENTRIES]| {
            Table([0, 1].map(|byte| entries.map(|entry| entry.to_ne_bytes()[byte])))
        };
        Self { tables: entries.as_chunks().0.iter().map(table).collect() }
    }

    /// The index for each of 64 hashes: any number, for a hash that it was not made with.
    #[inline(always)]
    pub(super) fn guess<S: Simd>(&self, mut hashes: [u32x16<S>; 4]) -> [u32x16<S>; 4] {
        let simd = hashes[0].token();
        let mut sums = [u8x64::splat(simd, 0); 2];
        for (round, tables) in self.tables.as_chunks::<4>().0.iter().enumerate() {
            if round > 0 {
                for hashes in &mut hashes {
                    *hashes = mix_each(*hashes);
                }
            }
            let [a, b, c, d] = each(
                #[inline(always)]
                |k| hashes[k].to_bytes(),
            );
            let ((ab_even, ab_odd), (cd_even, cd_odd)) = (a.deinterleave(b), c.deinterleave(d));
            let ((first, third), (second, fourth)) =
                (ab_even.deinterleave(cd_even), ab_odd.deinterleave(cd_odd));
            for (Table(halves), picks) in tables.iter().zip([first, second, third, fourth]) {
                for (sum, half) in sums.iter_mut().zip(halves) {
                    let (low, high) = (
                        u8x64::from_slice(simd, &half[..64]),
                        u8x64::from_slice(simd, &half[64..]),
                    );
                    *sum ^= low.concat_swizzle_dyn(high, picks & (ENTRIES as u8 - 1));
                }
            }
        }
        let (low, high) = sums[0].interleave(sums[1]);
        let (low, high) = (low.bitcast::<u16x32<S>>().widen(), high.bitcast::<u16x32<S>>().widen());
        [low.0, low.1, high.0, high.1]
    }
}
