//! A perfect hash of a map's keys, for CPUs without AVX-512. It is built once the map has stopped
//! growing.
//!
//! A cheap hash of a key's head picks entries of a table, and those give the key's index with less work
//! than a search of its bucket. There are two forms:
//!
//! - Up to [`FEW_KEYS`] keys each pick a *single* entry, which holds the index. Random multipliers are
//!   tried until no two keys pick the same entry.
//! - More keys would need too large a table for that. Each picks a *pair* of entries, whose XOR is the
//!   index.
//!
//! An unknown key gets an arbitrary index, so the result is a guess that must be verified.

use fearless_simd::{prelude::*, u8x16};

use super::hash::{HEAD, HashHeads, Seed};
use super::keys::Keys;
use super::row_set::RowSet;
use crate::simd::{blocks, lanes};

/// Up to this many keys, a multiplier that gives each key an entry of its own is soon found.
const FEW_KEYS: usize = 600;
/// With pairs, each half of the table needs an eighth more entries than there are keys, and has at most
/// 2¹⁵.
const MOST_KEYS: usize = 28_000;
/// The table always has this length, even if little of it is used, so that a 16-bit pick needs no bounds
/// check.
pub(super) const ENTRIES: usize = 1 << 16;

pub(super) struct PerfectHash {
    pub(super) hasher: EntryHasher,
    /// A key's index is its single entry, or with [`has_pairs`](Self::has_pairs) the XOR of its two. Any
    /// pick gives an index that is within `heads`.
    pub(super) entries: Box<[u16; ENTRIES]>,
    pub(super) has_pairs: bool,
    /// The head or digest of each key, by index. With pairs it is padded to a power of two, so that the
    /// XOR of any two entries is in range. No row's head matches the padding that it leads to.
    pub(super) heads: Vec<[u8; HEAD]>,
}

/// Hashes a head to its *picks*: the numbers of two entries, one in each half of a `u32`. Without pairs,
/// only the high one is used.
#[derive(Clone, Copy)]
pub(super) struct EntryHasher {
    /// The head's eight 16-bit words are multiplied by these, and the products are added up.
    factors: [i16; 8],
    /// Turns that sum into the picks. It is the only thing that changes between attempts to build the
    /// table.
    multiplier: u32,
    /// Each half of the used table has 2 to this power of entries. It is from 1 to 15.
    bits: u32,
}

impl EntryHasher {
    fn sum(&self, head: &[u8; HEAD]) -> u32 {
        let pairs = head.as_chunks().0.iter().zip(self.factors);
        let products =
            pairs.map(|(&pair, factor)| i32::from(i16::from_ne_bytes(pair)) * i32::from(factor));
        products.fold(0, i32::wrapping_add).cast_unsigned()
    }

    /// The low and the high pick of a head with this sum. This is the definition, which the vector code
    /// must agree with. The low pick is in the second half of the table and the high one in the first, so
    /// they always differ.
    fn pick(&self, sum: u32) -> [usize; 2] {
        let hash = sum.wrapping_mul(self.multiplier);
        let [low, high] =
            [hash as u16, (hash >> 16) as u16].map(|half| usize::from(half >> (16 - self.bits)));
        [low | 1 << self.bits, high]
    }
}

impl HashHeads for EntryHasher {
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
    /// Whether so many `keys` fit, and enough `rows` have been looked up to repay the time of solving.
    pub(super) fn is_worthwhile(keys: usize, rows: usize) -> bool {
        keys <= MOST_KEYS && rows / 64 >= keys.max(2000)
    }

    /// Builds the table for `keys`, which must not be empty. If no attempt succeeds, the last one is
    /// kept, and the keys that it fails for will always be guessed wrong.
    pub(super) fn new(keys: &Keys) -> Self {
        let (seed, len) = (Seed::get(), keys.len());
        let mut heads = Vec::from_iter(
            (0..len).map(|index| seed.head_or_digest(keys.get(index), keys.hash_mode)),
        );
        let random = |number: usize| seed.hash(&number.to_le_bytes(), keys.hash_mode) | 1;
        let has_pairs = len > FEW_KEYS;
        // With n keys in n² / 10 entries, about one multiplier in 150 gives no collision.
        let (room, attempts) =
            if has_pairs { (len + len / 8, 8) } else { (len * len / 11 + len, 2000) };
        let bits = room.next_power_of_two().ilog2().clamp(1, 15);
        let mut hasher = EntryHasher {
            factors: std::array::from_fn(|at| random(at) as i16),
            multiplier: 1,
            bits,
        };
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
        // An index past the last key must never pass verification. So it is given a head whose own picks
        // lead to a different index, which no row that arrives here can have.
        let mut unused = (0_u128..).map(u128::to_ne_bytes);
        while has_pairs && !heads.len().is_power_of_two() {
            let index_of = |[low, high]: [usize; 2]| usize::from(entries[low] ^ entries[high]);
            let index = heads.len();
            heads.extend(unused.find(|head| index_of(hasher.pick(hasher.sum(head))) != index));
        }
        Self { hasher, entries: entries.try_into().expect("the length is right"), has_pairs, heads }
    }

    /// The index that one row's `picks` give, in a table without pairs.
    #[inline(always)]
    pub(super) fn guess_by_single(&self, picks: u32) -> u32 {
        self.entries[picks as usize >> 16].into()
    }

    /// Fills `indices` from each row's `picks`, in a table with pairs. An index may be past the last key.
    pub(super) fn guess_by_pairs(&self, picks: &[u32], indices: &mut [u32]) {
        for (&picks, index) in picks.iter().zip(indices) {
            *index = u32::from(self.entries[picks as usize % ENTRIES])
                ^ u32::from(self.entries[picks as usize >> 16]);
        }
    }

    /// Guesses and verifies in one pass, in a table without pairs. It fills `indices` from each row's
    /// `picks`, and adds to `missed` each row whose head differs from that of the key at its index.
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

/// A bit for each row of one step whose head differs from the `known` one at its index.
#[cold]
#[inline(never)]
fn differing_rows<S: Simd>(known: &[[u8; HEAD]], indices: &[u32], heads: &[[u8; HEAD]]) -> u64 {
    let differs = |row: usize| known[indices[row] as usize] != heads[lanes::index_of::<S>(row)];
    (0..indices.len()).map(|row| u64::from(differs(row)) << row).sum()
}

/// Puts each key's index in the entry of its high pick. Returns whether no two keys picked the same
/// entry.
fn solve_singles(picks: &[[usize; 2]], entries: &mut [u16]) -> bool {
    (0..).zip(picks).for_each(|(index, &[_, entry])| entries[entry] = index);
    (0..).zip(picks).all(|(index, &[_, entry])| entries[entry] == index)
}

/// Sets the entries so that the XOR of each key's two is its index. Returns whether that worked for all
/// keys.
///
/// The method is known as peeling. If only one key picks an entry, that entry can be set last, to suit
/// whatever the key's other entry holds. So the key is set aside, which may leave another entry with only
/// one key. The keys are then solved in the opposite order.
fn solve_pairs(picks: &[[usize; 2]], entries: &mut [u16]) -> bool {
    // For each entry: how many of the remaining keys pick it, and the XOR of their indices. Once the
    // count is 1, that XOR is the index of the one key.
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
