//! The hash of a key, one at a time and in vectors.
//!
//! Random numbers are added to the key's 32-bit words, and neighbours are multiplied: the NH hash
//! of UMAC, which takes one multiplication for eight bytes on any vector unit.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use fearless_simd::{prelude::*, u8x64, u32x16, u64x8};

use crate::simd::{blocks, lanes};

/// A key shorter than this is its own head.
pub(super) const HEAD: usize = 16;
const MIX: u32 = 0x9E37_79B1;
/// The greatest length that a head tells.
pub(super) const LONGEST: u8 = 127;

/// Up to 15 bytes of a key, and its length in all the bytes that are left.
#[inline]
pub(super) fn head_of(key: &[u8]) -> [u8; HEAD] {
    let (mut head, kept) = ([key.len().min(LONGEST.into()) as u8; HEAD], key.len().min(HEAD - 1));
    head[..kept].copy_from_slice(&key[..kept]);
    head
}

/// How much of a long key goes into its hash.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Reach {
    /// Enough for as long as no two keys have the same head.
    #[default]
    Head,
    Whole,
}

/// The first `len` bytes of `text`, up to 64, and then zeros. `text` must have 64 bytes.
#[inline(always)]
fn first_word<S: Simd>(simd: S, text: &[u8], len: usize) -> u8x64<S> {
    let kept = u8x64::from_fn(simd, |at| at as u8).cast_signed().simd_lt(len.min(64) as i8);
    kept.select(u8x64::from_slice(simd, &text[..64]), u8x64::splat(simd, 0))
}

/// A way to hash several keys at once.
pub(super) trait HashHeads: Copy {
    /// The hashes of a step's heads or digests.
    fn hash_heads<S: Simd>(&self, heads: [S::u8s; 4]) -> S::u32s;
}

/// The random part of the hash. All maps of a process share it, so a merge hashes nothing again.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Seed([u32; 16]);

impl Seed {
    #[inline]
    pub(super) fn get() -> &'static Self {
        static SEED: LazyLock<Seed> = LazyLock::new(|| {
            let state = RandomState::new();
            Seed(std::array::from_fn(|at| state.hash_one(at) as u32))
        });
        &SEED
    }

    /// The hash of any key: the definition that the vector forms follow.
    pub(super) fn hash(&self, key: &[u8], reach: Reach) -> u32 {
        mix(self.products(&self.stand_in(key, reach)).map(halves).fold(0, u32::wrapping_add))
    }

    /// The bytes that are hashed for `key`: its head, or its digest.
    pub(super) fn stand_in(&self, key: &[u8], reach: Reach) -> [u8; HEAD] {
        if key.len() >= HEAD && reach == Reach::Whole { self.digest(key) } else { head_of(key) }
    }

    /// Sixteen bytes that stand in for a long key when it is hashed.
    fn digest(&self, key: &[u8]) -> [u8; HEAD] {
        let mut sums = [0_u64; 8];
        for piece in key.chunks(64) {
            let mut word = [0; 64];
            word[..piece.len()].copy_from_slice(piece);
            for (sum, product) in sums.iter_mut().zip(self.products(&word)) {
                *sum = product.wrapping_add((*sum ^ *sum >> 32).wrapping_mul(MIX.into()));
            }
        }
        let mut digest = [key.len() as u64; 2];
        for (at, sum) in sums.into_iter().enumerate() {
            digest[at % 2] = digest[at % 2].wrapping_add(sum);
        }
        let bytes = digest.map(u64::to_ne_bytes);
        std::array::from_fn(|at| bytes[at / 8][at % 8])
    }

    fn products(&self, bytes: &[u8]) -> impl Iterator<Item = u64> {
        let words = bytes.as_chunks::<4>().0.as_chunks::<2>().0;
        words.iter().zip(self.0.as_chunks::<2>().0).map(|(words, seeds)| {
            let word = |at: usize| u32::from_ne_bytes(words[at]).wrapping_add(seeds[at]);
            u64::from(word(0)) * u64::from(word(1))
        })
    }

    /// The digest of the long key `text[..len]`, which 64 more bytes follow.
    #[inline(always)]
    pub(super) fn digest_with<S: Simd>(&self, simd: S, text: &[u8], len: usize) -> [u8; HEAD] {
        #[inline(always)]
        fn seeded_products<S: Simd>(word: u8x64<S>, seeds: u32x16<S>) -> u64x8<S> {
            products::<S, u64x8<S>>((word.bitcast::<u32x16<S>>() + seeds).bitcast())
        }
        let seeds = u32x16::load_array_ref(simd, &self.0);
        let mut sums = seeded_products(first_word(simd, text, len), seeds);
        let mut at = 64;
        while at < len {
            let earlier = (sums ^ sums >> 32) * u64::from(MIX);
            sums = seeded_products(first_word(simd, &text[at..], len - at), seeds) + earlier;
            at += 64;
        }
        let (low, high) = sums.split();
        let (low, high) = (low + high).split();
        (low + high + len as u64).to_bytes().to_array()
    }
}

impl HashHeads for Seed {
    #[inline(always)]
    fn hash_heads<S: Simd>(&self, heads: [S::u8s; 4]) -> S::u32s {
        let simd = heads[0].token();
        let seeds = S::u32s::block_splat(SimdBase::from_slice(simd, &self.0[..4]));
        let products = blocks::each(
            #[inline(always)]
            |k| products::<S, S::u64s>((heads[k].bitcast::<S::u32s>() + seeds).bitcast()).bitcast(),
        );
        let sum = lanes::fold::<S>(
            products,
            #[inline(always)]
            |a, b| a + b,
        );
        mix_each(sum)
    }
}

#[inline(always)]
fn products<S: Simd, V: SimdInt<S, Element = u64>>(pairs: V) -> V {
    (pairs & 0xFFFF_FFFF) * (pairs >> 32)
}

#[inline(always)]
fn halves(product: u64) -> u32 {
    (product as u32).wrapping_add((product >> 32) as u32)
}

/// Breaks up the even steps that keys such as `user1`, `user2` leave in a sum.
#[inline(always)]
pub(super) fn mix(sum: u32) -> u32 {
    let mixed = (sum ^ sum >> 16).wrapping_mul(MIX);
    mixed ^ mixed >> 15
}

#[inline(always)]
pub(super) fn mix_each<S: Simd, V: SimdInt<S, Element = u32>>(sums: V) -> V {
    let mixed = (sums ^ sums >> 16) * MIX;
    mixed ^ mixed >> 15
}
