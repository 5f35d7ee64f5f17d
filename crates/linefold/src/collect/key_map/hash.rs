//! The hash of a key, computed for one key or for several in vectors. Both ways give the same result.
//!
//! The hash always takes 16 bytes. They are normally the key's *head*: its first 15 bytes and its length.
//! A key of up to 15 bytes is *short*, and its head identifies it. Two *long* keys may have the same
//! head. Once a map has such a pair, it hashes a 16-byte *digest* of each long key instead, which depends
//! on the whole key.
//!
//! The function is the NH hash of UMAC. Random numbers are added to the 32-bit words of the input, and
//! neighbouring words are multiplied. That takes one multiplication for eight bytes on any vector unit.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use fearless_simd::{prelude::*, u8x16, u8x64, u32x16, u64x8};

use crate::simd::{blocks, lanes};

/// The size of a head. A key that is shorter than this fits in its head entirely.
pub(super) const HEAD: usize = 16;
/// An odd multiplier that spreads bits well: about 2³² divided by the golden ratio.
const MIX: u32 = 0x9E37_79B1;
/// The greatest length that a head records. A longer key has this in place of its length, so that the
/// kernels can compare lengths as signed bytes.
pub(super) const LONGEST: u8 = 127;

/// The head of `key`: up to 15 of its bytes, followed by its length in every byte that is left.
#[inline]
pub(super) fn head_of(key: &[u8]) -> [u8; HEAD] {
    let (mut head, kept) = ([key.len().min(LONGEST.into()) as u8; HEAD], key.len().min(HEAD - 1));
    head[..kept].copy_from_slice(&key[..kept]);
    head
}

/// How much of a long key goes into its hash. A map starts with `Head`, and may change to `WholeKey`
/// once.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum HashMode {
    /// Only its head, which is quicker. This is used for as long as no two keys have the same head.
    #[default]
    Head,
    /// All of it, by way of its digest.
    WholeKey,
}

/// `len` in every byte, or [`LONGEST`] if that is less.
#[inline(always)]
fn capped_length<S: Simd>(simd: S, len: usize) -> u8x64<S> {
    u8x64::splat(simd, len.min(LONGEST.into()) as u8)
}

/// The first `length` bytes of `text`, up to 64, and then zeros. `text` must have 64 bytes.
#[inline(always)]
fn first_word<S: Simd>(text: &[u8], length: u8x64<S>) -> u8x64<S> {
    let simd = length.token();
    let kept = u8x64::from_fn(simd, |at| at as u8).cast_signed().simd_lt(length.cast_signed());
    kept.select(u8x64::from_slice(simd, &text[..64]), u8x64::splat(simd, 0))
}

/// A way to hash several keys at once.
pub(super) trait HashHeads: Copy {
    /// Hashes the heads or digests of one step of rows, which are in the layout of [`lanes`].
    fn hash_heads<S: Simd>(&self, heads: [S::u8s; 4]) -> S::u32s;
}

/// The random part of the hash. All maps of a process share it, so a merge can reuse the stored hashes
/// unless the two maps differ in their [`HashMode`].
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

    /// The hash of one key. This is the definition, which the vector code must agree with.
    pub(super) fn hash(&self, key: &[u8], hash_mode: HashMode) -> u32 {
        mix(self
            .products(&self.head_or_digest(key, hash_mode))
            .map(add_halves)
            .fold(0, u32::wrapping_add))
    }

    /// The bytes that are hashed for `key`: its head, or its digest.
    pub(super) fn head_or_digest(&self, key: &[u8], hash_mode: HashMode) -> [u8; HEAD] {
        if key.len() >= HEAD && hash_mode == HashMode::WholeKey {
            self.digest(key)
        } else {
            head_of(key)
        }
    }

    /// Reduces a long key to 16 bytes that depend on all of it. It is the plain twin of
    /// [`digest_with`](Self::digest_with).
    fn digest(&self, key: &[u8]) -> [u8; HEAD] {
        let mut sums = [0_u64; 8];
        for (at, piece) in key.chunks(64).enumerate() {
            // The last byte can't tell the lengths of very long keys apart, so later pieces add the length.
            let len = if at == 0 { 0 } else { key.len() as u64 };
            let mut word = [0; 64];
            word[..piece.len()].copy_from_slice(piece);
            for (sum, product) in sums.iter_mut().zip(self.products(&word)) {
                let earlier = (*sum ^ *sum >> 32).wrapping_mul(MIX.into()).wrapping_add(len);
                *sum = product.wrapping_add(earlier);
            }
        }
        let mut digest = [0_u64; 2];
        for (at, sum) in sums.into_iter().enumerate() {
            digest[at % 2] = digest[at % 2].wrapping_add(sum);
        }
        let bytes = digest.map(u64::to_ne_bytes);
        let mut digest: [u8; HEAD] = std::array::from_fn(|at| bytes[at / 8][at % 8]);
        // It ends with the key's length, as a head does.
        digest[HEAD - 1] = key.len().min(LONGEST.into()) as u8;
        digest
    }

    /// The NH product of each pair of 32-bit words in `bytes`, which are at most 64.
    fn products(&self, bytes: &[u8]) -> impl Iterator<Item = u64> {
        let words = bytes.as_chunks::<4>().0.as_chunks::<2>().0;
        words.iter().zip(self.0.as_chunks::<2>().0).map(|(words, seeds)| {
            let word = |at: usize| u32::from_ne_bytes(words[at]).wrapping_add(seeds[at]);
            u64::from(word(0)) * u64::from(word(1))
        })
    }

    /// The digest of the long key `text[..len]`. `text` must go on for 64 bytes past the key.
    #[inline(always)]
    pub(super) fn digest_with<S: Simd>(&self, simd: S, text: &[u8], len: usize) -> [u8; HEAD] {
        #[inline(always)]
        fn seeded_products<S: Simd>(word: u8x64<S>, seeds: u32x16<S>) -> u64x8<S> {
            products::<S, u64x8<S>>((word.bitcast::<u32x16<S>>() + seeds).bitcast())
        }
        let seeds = u32x16::load_array_ref(simd, &self.0);
        let length = capped_length(simd, len);
        let mut sums = seeded_products(first_word(text, length), seeds);
        let mut at = 64;
        while at < len {
            let earlier = (sums ^ sums >> 32) * u64::from(MIX) + len as u64;
            sums = seeded_products(first_word(&text[at..], capped_length(simd, len - at)), seeds)
                + earlier;
            at += 64;
        }
        let (low, high) = sums.split();
        let (low, high) = (low + high).split();
        // The last byte becomes the key's length, which every byte of `length` has.
        let is_last = u8x16::from_fn(simd, |at| at as u8).simd_eq(HEAD as u8 - 1);
        is_last.select(length.split().0.split().0, (low + high).to_bytes()).to_array()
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

/// Multiplies the two 32-bit halves of each lane.
#[inline(always)]
fn products<S: Simd, V: SimdInt<S, Element = u64>>(pairs: V) -> V {
    (pairs & 0xFFFF_FFFF) * (pairs >> 32)
}

/// Adds the two 32-bit halves of `product`.
#[inline(always)]
fn add_halves(product: u64) -> u32 {
    (product as u32).wrapping_add((product >> 32) as u32)
}

/// Scrambles the bits of a sum. Keys such as `user1` and `user2` give evenly spaced sums, which would
/// otherwise crowd into some of the buckets.
#[inline(always)]
pub(super) fn mix(sum: u32) -> u32 {
    let mixed = (sum ^ sum >> 16).wrapping_mul(MIX);
    mixed ^ mixed >> 15
}

/// Applies [`mix`] to each lane.
#[inline(always)]
pub(super) fn mix_each<S: Simd, V: SimdInt<S, Element = u32>>(sums: V) -> V {
    let mixed = (sums ^ sums >> 16) * MIX;
    mixed ^ mixed >> 15
}
