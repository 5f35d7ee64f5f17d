//! Turns a mask of 64 bits into a list of the positions of its set bits.
//!
//! There are three methods. AVX-512 has an instruction for it. Elsewhere, dense masks are looked up in a
//! table a byte at a time, and sparse ones are taken apart by counting trailing zeros.

use fearless_simd::{mask8x64, prelude::*, u8x64, u16x8, u16x16};

use super::has_word_vectors;

/// How many set bits a mask is likely to have. It picks the method, and never affects the result.
#[derive(Clone, Copy)]
pub(super) struct Density(usize);

impl Density {
    /// The density of masks that had `found` set bits among `bits` bits in all.
    #[inline]
    pub(super) const fn like(found: usize, bits: usize) -> Self {
        Self(found * 64 / (bits + 1))
    }
}

/// For each value of a byte, the positions of its set bits, lowest first. The items after those are
/// meaningless.
pub(super) static POSITIONS: [[u16; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut at: usize = 0;
    while at < 256 * 8 {
        let (byte, bit) = (at / 8, at % 8);
        // A clear bit writes its position too, but the next set bit overwrites it.
        table[byte][(byte % (1 << bit)).count_ones() as usize] = bit as u16;
        at += 1;
    }
    table
};

/// Lists the set bits of one mask after another, as offsets that go up by 64 for each mask.
pub(super) struct Lister<S: Simd> {
    /// The offset of the lowest bit of the next mask.
    base: u16,
    /// `base` in every lane. It is kept up to date so that no mask has to wait for a broadcast.
    bases: u16x16<S>,
    density: Density,
}

impl<S: Simd> Lister<S> {
    #[inline(always)]
    pub(super) fn new(simd: S, density: Density, base: u16) -> Self {
        Self { base, bases: u16x16::splat(simd, base), density }
    }

    /// Writes the offset of each set bit to the start of `out`, and returns how many.
    ///
    /// `out` needs room for 64, and what follows the offsets there is overwritten.
    #[inline(always)]
    pub(super) fn list(&mut self, bits: u64, out: &mut [u16]) -> usize {
        let (out, found) = (&mut out[..64], bits.count_ones() as usize);
        if has_word_vectors(self.bases.token()) {
            self.by_packing(bits, found, out);
        } else if self.density.0 > 2 {
            self.by_table(bits, out);
        } else {
            self.by_counting(bits, out);
        }
        self.base = self.base.wrapping_add(64);
        self.bases += 64;
        found
    }

    #[inline(always)]
    fn by_packing(&self, bits: u64, found: usize, out: &mut [u16]) {
        let simd = self.bases.token();
        let positions = u8x64::from_fn(simd, |at| at as u8);
        // On AMD's CPUs the plain `compress` waits for the last value of its destination register, which
        // makes this three times slower.
        let (low, high) =
            positions.compress_merge(mask8x64::from_bitmask(simd, bits), positions).widen();
        let bases = self.bases.combine(self.bases);
        (low + bases).store_slice(&mut out[..32]);
        if found > 32 {
            std::hint::cold_path();
            (high + bases).store_slice(&mut out[32..]);
        }
    }

    #[inline(always)]
    fn by_table(&self, bits: u64, out: &mut [u16]) {
        let (bases, _) = self.bases.split();
        // All the loads come first. Some CPUs hold a load back until each earlier store has its address.
        let mut lists = [bases; 8];
        for (at, (list, byte)) in lists.iter_mut().zip(bits.to_le_bytes()).enumerate() {
            *list +=
                u16x8::load_array_ref(bases.token(), &POSITIONS[usize::from(byte)]) + 8 * at as u16;
        }
        let mut len = 0;
        for (list, byte) in lists.into_iter().zip(bits.to_le_bytes()) {
            list.store_slice(&mut out[len..len + 8]);
            len += byte.count_ones() as usize;
        }
    }

    #[inline(always)]
    fn by_counting(&self, mut bits: u64, out: &mut [u16]) {
        // Four offsets are written between tests, whether or not there are so many bits. That costs less
        // than a mispredicted branch.
        for four in out.as_chunks_mut::<4>().0 {
            for slot in four {
                *slot = self.base.wrapping_add(bits.trailing_zeros() as u16);
                bits &= bits.wrapping_sub(1);
            }
            if bits == 0 {
                break;
            }
        }
    }
}

/// The positions of the set bits, lowest first: the plain twin of [`Lister`].
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        at
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_method_lists_the_set_bits() {
        let mut rng = fastrand::Rng::with_seed(7);
        let random =
            (0..500).map(|case| (0..=case % 5).fold(u64::MAX, |bits, _| bits & rng.u64(..)));
        for bits in random.chain([0, 1, 1 << 63, u64::MAX]) {
            for level in crate::simd::levels() {
                for density in [Density(0), Density(5), Density(20)] {
                    let mut out = [0; 64];
                    let len = fearless_simd::dispatch!(level, simd => Lister::new(simd, density, 0xFFC0).list(bits, &mut out));
                    assert!(
                        out[..len].iter().map(|&at| usize::from(at - 0xFFC0)).eq(set_bits(bits))
                    );
                }
            }
        }
    }
}
