//! A perfect hash of up to 1,344 keys whose tables are small enough to be searched in AVX-512 registers.
//!
//! Each byte of a key's hash picks one entry from a table of its own. The entries are chosen so that the
//! XOR of those that a key picks is the key's index. AVX-512 can look up 64 bytes in a table of 128 with
//! one instruction, which takes a fraction of the time of loading a bucket for each row.
//!
//! An unknown key gets an arbitrary index, so the result is a guess that the caller must verify.

use fearless_simd::{prelude::*, u8x64, u16x32, u32x16};

use super::hash::{mix, mix_each};
use crate::simd::{blocks::each, set_bits};

/// The number of entries in each table.
const ENTRIES: usize = 128;
/// The greatest number of rounds. In each, the four bytes of the hash pick from four tables, and the hash
/// is then mixed to give four new bytes. More keys need more rounds.
const ROUNDS: usize = 3;
/// Each key is an equation and each entry an unknown. With an eighth of the entries to spare, nearly
/// every set of keys has a solution.
const KEYS_PER_ROUND: usize = 4 * ENTRIES * 7 / 8;
/// The length of a bit set that has a bit for each entry of every table.
const WORDS: usize = ROUNDS * 4 * ENTRIES / 64;

/// One table of 16-bit entries. It is stored as their low bytes and then their high bytes, because the
/// instruction looks up bytes.
#[derive(Clone)]
#[repr(align(64))]
struct EntryTable([[u8; ENTRIES]; 2]);

pub(super) struct RegisterHash {
    /// Four tables for each round.
    tables: Vec<EntryTable>,
}

impl RegisterHash {
    /// Whether so many `keys` fit, and enough `rows` have been looked up to repay the time of solving.
    pub(super) fn is_worthwhile(keys: usize, rows: usize) -> bool {
        keys <= ROUNDS * KEYS_PER_ROUND && rows / 2 >= keys.max(200).pow(2)
    }

    /// Finds the entries for keys with these hashes, by Gaussian elimination with one equation for each
    /// key. A key whose equation contradicts the earlier ones is left out, and will always be guessed
    /// wrong.
    pub(super) fn new(hashes: &[u32]) -> Self {
        let rounds = hashes.len().div_ceil(KEYS_PER_ROUND);
        let unknowns = rounds * 4 * ENTRIES;
        // An equation is a set of entries and the value that their XOR must have. Each is stored at the
        // number of its first entry.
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
        // Back substitution. Entries that no equation determines stay zero.
        let mut entries = vec![0_u16; unknowns];
        for (first, equation) in equations.iter().enumerate().rev() {
            let Some((picked, sum)) = equation else { continue };
            let words = picked.iter().zip(entries.chunks(64));
            let others = words.flat_map(|(&bits, entries)| set_bits(bits).map(|bit| entries[bit]));
            entries[first] = others.fold(*sum, |sum, entry| sum ^ entry);
        }
        let table = |entries: &[u16; ENTRIES]| {
            EntryTable([0, 1].map(|byte| entries.map(|entry| entry.to_ne_bytes()[byte])))
        };
        Self { tables: entries.as_chunks().0.iter().map(table).collect() }
    }

    /// The index for each of 64 hashes. For the hash of an unknown key it may be any 16-bit number.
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
            // Transposes the hashes, so that `first` has the first byte of all 64, and so on.
            let ((ab_even, ab_odd), (cd_even, cd_odd)) = (a.deinterleave(b), c.deinterleave(d));
            let ((first, third), (second, fourth)) =
                (ab_even.deinterleave(cd_even), ab_odd.deinterleave(cd_odd));
            for (EntryTable(halves), picks) in tables.iter().zip([first, second, third, fourth]) {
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
