//! A perfect hash of a map's keys, made once they have stopped changing.
//!
//! A cheap hash of a key's head picks entries of a table, which give the key's index in less work than
//! the search of a bucket. Like a bucket, they only guess.

use fearless_simd::{prelude::*, u8x16};

use super::hash::{HEAD, HashHeads, Seed};
use super::keys::Keys;
use super::row_set::RowSet;
use crate::simd::{blocks, lanes};

/// Up to so many keys, a multiplier is soon found that gives each an entry of its own.
const FEW_KEYS: usize = 600;
/// Each half of the table has more entries than there are keys, and 16 bits number them all.
const MOST_KEYS: usize = 28_000;
pub(super) const ENTRIES: usize = 1 << 16;

pub(super) struct PerfectHash {
    pub(super) hasher: Hasher,
    /// A key's index is its one entry, or if there are [`Self::has_pairs`] the XOR of its two.
    pub(super) entries: Box<[u16; ENTRIES]>,
    pub(super) has_pairs: bool,
    /// Each key's head or digest, by index. With pairs, their number is a power of two, so that any
    /// XOR is in range.
    pub(super) heads: Vec<[u8; HEAD]>,
}

/// Picks two entries for a head, in the halves of a `u32`. Without pairs, only the high one is used.
#[derive(Clone, Copy)]
pub(super) struct Hasher {
    factors: [i16; 8],
    multiplier: u32,
    /// How many bits each half has.
    bits: u32,
}

impl Hasher {
    fn sum(&self, head: &[u8; HEAD]) -> u32 {
        let pairs = head.as_chunks().0.iter().zip(self.factors);
        let products =
            pairs.map(|(&pair, factor)| i32::from(i16::from_ne_bytes(pair)) * i32::from(factor));
        products.fold(0, i32::wrapping_add).cast_unsigned()
    }

    /// The entries of a head with this sum: the definition that the vector form follows. The low one is
    /// in the second half of the table, so the two always differ.
    fn pick(&self, sum: u32) -> [usize; 2] {
        let hash = sum.wrapping_mul(self.multiplier);
        let [low, high] =
            [hash as u16, (hash >> 16) as u16].map(|half| usize::from(half >> (16 - self.bits)));
        [low | 1 << self.bits, high]
    }
}

impl HashHeads for Hasher {
    #[inline(always)]
    fn hash_heads<S: Simd>(&self, heads: [S::u8s; 4]) -> S::u32s {
        let factors = S::i16s::block_splat(SimdBase::from_slice(heads[0].token(), &self.factors));
        let products = blocks::each(
            #[inline(always)]
            |k| heads[k].bitcast::<S::i16s>().pairwise_dot_product(factors).cast_unsigned(),
        );
        let sums = lanes::fold::<S>(
            products,
            #[inline(always)]
            |a, b| a + b,
        );
        ((sums * self.multiplier).bitcast::<S::u16s>() >> (16 - self.bits)).bitcast::<S::u32s>()
            | 1 << self.bits
    }
}

impl PerfectHash {
    /// Whether so many keys fit, and have been looked up often enough to repay the solving.
    pub(super) fn is_worthwhile(keys: usize, rows: usize) -> bool {
        keys <= MOST_KEYS && rows / 64 >= keys.max(2000)
    }

    /// Should no attempt succeed, the few keys that the last one fails for will be guessed wrong.
    pub(super) fn new(keys: &Keys) -> Self {
        let (seed, len) = (Seed::get(), keys.len());
        let mut heads =
            Vec::from_iter((0..len).map(|index| seed.stand_in(keys.get(index), keys.reach)));
        let random = |number: usize| seed.hash(&number.to_le_bytes(), keys.reach) | 1;
        let has_pairs = len > FEW_KEYS;
        // Among n keys in n² / 10 entries, none collide about one time in 150.
        let (room, attempts) =
            if has_pairs { (len + len / 8, 8) } else { (len * len / 11 + len, 2000) };
        let bits = room.next_power_of_two().ilog2().clamp(1, 15);
        let mut hasher =
            Hasher { factors: std::array::from_fn(|at| random(at) as i16), multiplier: 1, bits };
        let sums = Vec::from_iter(heads.iter().map(|head| hasher.sum(head)));
        let mut entries = vec![0; ENTRIES];
        for attempt in 0..attempts {
            hasher.multiplier = random(8 + attempt);
            let picks = Vec::from_iter(sums.iter().map(|&sum| hasher.pick(sum)));
            let solve = if has_pairs { solve_pairs } else { solve_singles };
            if solve(&picks, &mut entries[..2 << bits]) {
                break;
            }
        }
        // An index past the last key must match no head. It gets one that leads to another index.
        let mut unused = (0_u128..).map(u128::to_ne_bytes);
        while has_pairs && !heads.len().is_power_of_two() {
            let index_of = |[low, high]: [usize; 2]| usize::from(entries[low] ^ entries[high]);
            let index = heads.len();
            heads.extend(unused.find(|head| index_of(hasher.pick(hasher.sum(head))) != index));
        }
        Self { hasher, entries: entries.try_into().expect("the length is right"), has_pairs, heads }
    }

    #[inline(always)]
    pub(super) fn guess_by_single(&self, picks: u32) -> u32 {
        self.entries[picks as usize >> 16].into()
    }

    /// Works out the `indices` from pairs of `picks`. Some may be past the last key.
    pub(super) fn guess_by_pairs(&self, picks: &[u32], indices: &mut [u32]) {
        for (&picks, index) in picks.iter().zip(indices) {
            *index = u32::from(self.entries[picks as usize % ENTRIES])
                ^ u32::from(self.entries[picks as usize >> 16]);
        }
    }

    /// Works out the `indices` from single `picks`, and adds to `missed` each row whose head differs
    /// from that of the key there.
    #[inline(always)]
    pub(super) fn find<S: Simd>(
        &self,
        simd: S,
        picks: &[u32],
        heads: &[u8],
        indices: &mut [u32],
        missed: &mut RowSet,
    ) {
        let (rows, entries, known) = (lanes::rows::<S>(), &*self.entries, &self.heads[..]);
        let steps = picks.chunks_exact(rows).zip(heads.as_chunks::<HEAD>().0.chunks_exact(rows));
        for (step, ((picks, heads), indices)) in
            steps.zip(indices.chunks_exact_mut(rows)).enumerate()
        {
            let mut differences = u8x16::splat(simd, 0);
            for row in 0..rows {
                let index = entries[picks[row] as usize >> 16];
                let head = &heads[lanes::index_of::<S>(row)];
                differences |= u8x16::load_array_ref(simd, &known[usize::from(index)])
                    ^ u8x16::load_array_ref(simd, head);
                indices[row] = index.into();
            }
            if !differences.simd_eq(0).all_true() {
                missed.insert_step::<S>(step, differing_rows::<S>(known, indices, heads));
            }
        }
    }
}

#[cold]
#[inline(never)]
fn differing_rows<S: Simd>(known: &[[u8; HEAD]], indices: &[u32], heads: &[[u8; HEAD]]) -> u64 {
    let differs = |row: usize| known[indices[row] as usize] != heads[lanes::index_of::<S>(row)];
    (0..indices.len()).map(|row| u64::from(differs(row)) << row).sum()
}

/// Puts each key's index in its high entry. Returns whether no two keys have the same one.
fn solve_singles(picks: &[[usize; 2]], entries: &mut [u16]) -> bool {
    (0..).zip(picks).for_each(|(index, &[_, entry])| entries[entry] = index);
    (0..).zip(picks).all(|(index, &[_, entry])| entries[entry] == index)
}

/// Sets the entries so that the two of each key have its index as their XOR. Returns whether it could.
///
/// A key that is alone in picking one of its entries can always be put right by that entry, whatever
/// the other comes to. So such keys are set aside one by one, and then solved in the opposite order.
fn solve_pairs(picks: &[[usize; 2]], entries: &mut [u16]) -> bool {
    // For each entry: how many of the keys that are left pick it, and the XOR of their indices.
    let mut pickers = vec![(0_u16, 0_u16); entries.len()];
    for (index, picks) in (0..).zip(picks) {
        picks
            .iter()
            .for_each(|&entry| pickers[entry] = (pickers[entry].0 + 1, pickers[entry].1 ^ index));
    }
    let mut set_aside = Vec::with_capacity(picks.len());
    for mut entry in 0..pickers.len() {
        while let (1, index) = pickers[entry] {
            let [low, high] = picks[usize::from(index)];
            let other = low ^ high ^ entry;
            set_aside.push((index, entry, other));
            pickers[entry].0 = 0;
            pickers[other] = (pickers[other].0 - 1, pickers[other].1 ^ index);
            entry = other;
        }
    }
    for &(index, entry, other) in set_aside.iter().rev() {
        entries[entry] = index ^ entries[other];
    }
    set_aside.len() == picks.len()
}
