//! A perfect hash, which gives each of a fixed set of keys a slot of its own in a table.
//!
//! A cheap hash of a key's head picks a *bucket* and a *place*. The key's slot is its place plus its
//! bucket's *displacement*, and the displacements are chosen so that no two keys overlap. There are two
//! forms:
//!
//! - A few hundred keys get only 16 buckets, whose displacements fit in a vector register. Finding a slot
//!   then loads nothing, but most of the table stays empty.
//! - More keys get about a bucket each, and fill most of their table.
//!
//! An unknown key gets an arbitrary slot, so the result is a guess that must be verified.

use std::cmp::Reverse;

use fearless_simd::{Level, dispatch, prelude::*, u16x16, u32x16};

use super::hash::{HEAD, HashHeads};
use crate::simd::gather::{Indices, RUN, SLOT, SLOT_UNIT, load_now};
use crate::simd::{blocks, lanes};

/// The number of buckets in the small form, which is what one byte shuffle can look up.
const FEW_BUCKETS: usize = 16;
/// The small form has at most 2 to this power of places. Its table would otherwise cover more pages than
/// the CPU keeps track of.
const MOST_SMALL_BITS: u32 = 12;
/// The displacements always have this length, even if few are used, so that looking one up needs no
/// bounds check.
const MOST_BUCKETS: usize = 1 << 16;

/// A key to find room for.
#[derive(Clone, Copy)]
pub(super) struct Item {
    /// Its head, or its digest.
    pub(super) head: [u8; HEAD],
    /// The number of adjacent slots that it needs.
    pub(super) width: usize,
}

pub(super) struct PerfectHash {
    pub(super) hasher: PlaceHasher,
    is_small: bool,
    displacements: Box<[u16; MOST_BUCKETS]>,
}

/// Hashes a head to a `u32` that has its bucket in the low half, and its place in the high one.
#[derive(Clone, Copy)]
pub(super) struct PlaceHasher {
    /// The head's eight 16-bit words are multiplied by these, and the products are added up.
    factors: [i16; 8],
    /// Mixes the bits of that sum.
    multiplier: u32,
    /// The number of bits in a place, and in a bucket of the large form. It is from 1 to 15.
    bits: u32,
}

impl PlaceHasher {
    /// The bucket and the place of `head`. This is the definition, which the vector code must agree with.
    fn hash(&self, head: &[u8; HEAD]) -> [usize; 2] {
        let pairs = head.as_chunks().0.iter().zip(self.factors);
        let products =
            pairs.map(|(&pair, factor)| i32::from(i16::from_ne_bytes(pair)) * i32::from(factor));
        let sum = products.fold(0, i32::wrapping_add).cast_unsigned();
        let hash = sum.wrapping_mul(self.multiplier);
        [hash as u16, (hash >> 16) as u16].map(|half| usize::from(half >> (16 - self.bits)))
    }
}

impl HashHeads for PlaceHasher {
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
        ((sums * self.multiplier).bitcast::<S::u16s>() >> (16 - self.bits)).bitcast()
    }
}

impl PerfectHash {
    /// Tries hashes from `random` until one gives every item slots of its own, and `is_usable` accepts
    /// it. Each attempt has a fair chance, so it almost never returns `None`.
    pub(super) fn solve(
        items: &[Item],
        mut random: impl FnMut() -> u32,
        mut is_usable: impl FnMut(&Self) -> bool,
    ) -> Option<Self> {
        // No displacement can part two keys of one bucket that overlap. The number of such pairs is about
        // `pairs` divided by the buckets and the places. An attempt succeeds only if there is none.
        let slots: usize = items.iter().map(|item| item.width).sum();
        let pairs = items.len() * (2 * slots - items.len()) / 2;
        let bits_for = |count: usize| count.next_power_of_two().ilog2().max(1);
        let small_bits = bits_for((pairs / (3 * FEW_BUCKETS)).max(2 * slots));
        let small_attempts = if small_bits <= MOST_SMALL_BITS { 500 } else { 0 };
        let large_bits = bits_for(pairs).div_ceil(2).min(15);

        let displacements = vec![0; MOST_BUCKETS].try_into().expect("the length is right");
        let hasher = PlaceHasher { factors: [0; 8], multiplier: 0, bits: 0 };
        let mut perfect = Self { hasher, is_small: true, displacements };
        for attempt in 0..small_attempts + 64 {
            perfect.is_small = attempt < small_attempts;
            perfect.hasher = PlaceHasher {
                factors: std::array::from_fn(|_| random() as i16 | 1),
                multiplier: random() | 1,
                bits: if perfect.is_small { small_bits } else { large_bits },
            };
            if perfect.displace(items).is_some() && is_usable(&perfect) {
                return Some(perfect);
            }
        }
        None
    }

    fn bucket_count(&self) -> usize {
        if self.is_small { FEW_BUCKETS } else { 1 << self.hasher.bits }
    }

    fn bucket_and_place(&self, head: &[u8; HEAD]) -> (usize, usize) {
        let [bucket, place] = self.hasher.hash(head);
        (bucket & (self.bucket_count() - 1), place)
    }

    /// The slot that `head` leads to. It is the plain twin of [`locate`](Self::locate).
    pub(super) fn slot_of(&self, head: &[u8; HEAD]) -> usize {
        let (bucket, place) = self.bucket_and_place(head);
        place + usize::from(self.displacements[bucket])
    }

    /// One more than the last slot that any head can lead to.
    pub(super) fn slot_count(&self) -> usize {
        let greatest = self.displacements[..self.bucket_count()].iter().max();
        (1 << self.hasher.bits) + usize::from(*greatest.unwrap_or(&0))
    }

    /// Sets the displacements, and returns `None` if some bucket has none that fits.
    ///
    /// Each bucket gets a low displacement at which all its slots are free. The buckets that need the
    /// most slots go first, while there is the most room.
    fn displace(&mut self, items: &[Item]) -> Option<()> {
        let mut sorted =
            Vec::from_iter(items.iter().map(|it| (self.bucket_and_place(&it.head), it.width)));
        sorted.sort_unstable_by_key(|&((bucket, place), _)| (bucket << 16 | place) as u32);
        let overlap = |&[((bucket, place), width), next]: &[((usize, usize), usize); 2]| {
            next.0 < (bucket, place + width)
        };
        (!sorted.array_windows().any(overlap)).then_some(())?;
        let mut buckets = Vec::from_iter(sorted.chunk_by(|a, b| a.0.0 == b.0.0));
        buckets.sort_by_cached_key(|items| Reverse(items.iter().map(|it| it.1).sum::<usize>()));

        // One bit for each slot, so that 64 displacements can be tried at once.
        let choices = if self.is_small { 1 << u8::BITS } else { 1 << u16::BITS };
        let mut taken = vec![0_u64; ((1 << self.hasher.bits) + choices) / 64 + 3];
        let used = self.bucket_count();
        self.displacements[..used].fill(0);
        // The slots before `crowded` seldom have room for a bucket of this size, and are not tried.
        let (mut size, mut crowded) = (0, 0_usize);
        for items in buckets {
            let places = || items.iter().flat_map(|&((_, place), width)| place..place + width);
            let taken_from = |slot: usize| {
                let words = u128::from(taken[slot / 64 + 1]) << 64 | u128::from(taken[slot / 64]);
                (words >> (slot % 64)) as u64
            };
            if std::mem::replace(&mut size, places().count()) != size {
                crowded = 0;
            }
            let least = crowded.saturating_sub(items[0].0.1) / 64 * 64;
            let displacement = (least..choices).step_by(64).find_map(|first| {
                let blocked = places().fold(0, |bits, place| bits | taken_from(first + place));
                (blocked != u64::MAX).then(|| first + blocked.trailing_ones() as usize)
            })?;
            crowded += (displacement - least) / 64;
            for slot in places().map(|place| place + displacement) {
                taken[slot / 64] |= 1 << (slot % 64);
            }
            self.displacements[items[0].0.0] = displacement as u16;
        }
        Some(())
    }

    /// Replaces the `hashes` of some whole [`RUN`]s of rows with the offsets of their slots, in units of
    /// [`SLOT_UNIT`] bytes.
    pub(super) fn locate<'a>(&self, level: Level, hashes: &'a mut [u32]) -> Indices<'a> {
        let runs = hashes.as_chunks_mut().0;
        match self.is_small {
            true => dispatch!(level, simd => self.displace_rows::<_, true>(simd, runs)),
            false => dispatch!(level, simd => self.displace_rows::<_, false>(simd, runs)),
        }
    }

    #[inline(always)]
    fn displace_rows<'a, S: Simd, const SMALL: bool>(
        &self,
        simd: S,
        runs: &'a mut [[u32; RUN]],
    ) -> Indices<'a> {
        let table = &*self.displacements;
        let few = blocks::repeat(simd, std::array::from_fn(|at| table[at] as u8));
        Indices::replacing(
            simd,
            runs,
            #[inline(always)]
            |run| {
                let hashes = u32x16::load_array_ref(simd, run);
                let displacements = if SMALL {
                    let buckets = (hashes & (FEW_BUCKETS as u32 - 1)).to_bytes();
                    few.swizzle_dyn_within_blocks(buckets).bitcast::<u32x16<S>>() & 0xFF
                } else {
                    let (low, high) = u16x16::from_fn(
                        simd,
                        #[inline(always)]
                        |row| table[usize::from(load_now(&run[row]) as u16)],
                    )
                    .widen();
                    low.combine(high)
                };
                ((hashes >> 16) + displacements) << (SLOT / SLOT_UNIT).ilog2()
            },
        )
    }
}
