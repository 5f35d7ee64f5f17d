//! Counts and locates the occurrences of one byte value, 64 bytes at a time.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::{BulkLister, LIST_ROOM};

/// One bit for each byte of `word` that equals `byte`.
#[inline(always)]
pub(crate) fn equal_bits<S: Simd>(word: u8x64<S>, byte: u8) -> u64 {
    word.simd_eq(byte).to_bitmask()
}

/// Calls `visit` with each 64 bytes of `text`, and a mask of the bytes that are really in `text`. The
/// last word is padded with zeros.
#[inline(always)]
pub(crate) fn for_each_word<S: Simd>(simd: S, text: &[u8], mut visit: impl FnMut(u8x64<S>, u64)) {
    let (words, rest) = text.as_chunks::<64>();
    for word in words {
        visit(u8x64::load_array_ref(simd, word), u64::MAX);
    }
    if !rest.is_empty() {
        let mut padded = [0; 64];
        padded[..rest.len()].copy_from_slice(rest);
        visit(u8x64::load_array(simd, padded), (1 << rest.len()) - 1);
    }
}

/// The prefix XOR of `bits`: bit `i` of the result is the parity of bits 0 to `i`. Given a mask of
/// quotes, it marks each opening quote and the bytes up to its closing one.
#[inline(always)]
pub(crate) fn running_parity<S: Simd>(simd: S, bits: u64) -> u64 {
    #[cfg(target_arch = "x86_64")]
    // A carry-less multiplication by all ones is a prefix XOR.
    if let Some(avx512) = simd.level().as_avx512() {
        fearless_simd::kernel!(
            #[inline(always)]
            fn times_all_ones(avx512: Avx512, bits: u64) -> u64 {
                use std::arch::x86_64::*;
                let product =
                    _mm_clmulepi64_si128::<0>(_mm_cvtsi64_si128(bits as i64), _mm_set1_epi8(-1));
                _mm_cvtsi128_si64(product) as u64
            }
        );
        return times_all_ones(avx512, bits);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = simd;
    parity_by_shifts(bits)
}

/// [`running_parity`] in a form that the compiler can apply to several masks in one vector.
#[inline(always)]
pub(crate) fn parity_by_shifts(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}

/// How often `byte` occurs in `text`.
pub(crate) fn count(level: Level, text: &[u8], byte: u8) -> u64 {
    dispatch!(level, simd => {
        let mut total = 0;
        for_each_word(simd, text, #[inline(always)] |word, valid| {
            total += u64::from((equal_bits(word, byte) & valid).count_ones());
        });
        total
    })
}

/// [`Marks::fill`] stops once it has about this many offsets.
const CAPACITY: usize = 384;
/// How many words of text are turned into masks before those are listed.
const WORDS: usize = 64;

/// The offsets at which one byte value occurs in a stretch of text. They are found in bulk, which avoids
/// a mispredicted branch for each.
#[derive(Clone)]
pub(crate) struct Marks {
    /// The first `len` are the offsets, in ascending order. The rest is room that the lister may
    /// overwrite.
    offsets: [u16; CAPACITY + LIST_ROOM],
    len: usize,
    lister: BulkLister,
}

impl Marks {
    pub(crate) fn new() -> Self {
        Self { offsets: [0; CAPACITY + LIST_ROOM], len: 0, lister: BulkLister::default() }
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> Option<usize> {
        self.offsets.get(index).filter(|_| index < self.len).map(|&offset| offset.into())
    }

    #[inline(always)]
    pub(crate) fn starting_at(&self, index: usize) -> &[u16] {
        &self.offsets[index..self.len]
    }

    /// Replaces the offsets with those of `byte` in a prefix of `text`, and returns the length of that
    /// prefix. It ends when the list is full, or after 64 KiB.
    pub(crate) fn fill(&mut self, level: Level, text: &[u8], byte: u8) -> usize {
        let text = &text[..text.len().min(1 << 16)];
        dispatch!(level, simd => self.fill_with(simd, text, byte))
    }

    #[inline(always)]
    fn fill_with<S: Simd>(&mut self, simd: S, text: &[u8], byte: u8) -> usize {
        let (words, rest) = text.as_chunks::<64>();
        let (mut masks, mut len, mut base) = ([0; WORDS], 0, 0);
        for words in words.chunks(WORDS) {
            for (mask, word) in masks.iter_mut().zip(words) {
                *mask = equal_bits(u8x64::load_array_ref(simd, word), byte);
            }
            let (taken, found) = self.lister.list(
                simd.level(),
                &masks[..words.len()],
                base as u16,
                &mut self.offsets[len..],
            );
            (len, base) = (len + found, base + 64 * taken);
            if taken < words.len() || len >= CAPACITY {
                self.len = len;
                return base;
            }
        }
        if len < CAPACITY {
            for at in memchr::memchr_iter(byte, rest) {
                self.offsets[len] = (base + at) as u16;
                len += 1;
            }
            base = text.len();
        }
        self.len = len;
        base
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_agree_with_a_plain_search() {
        let mut rng = fastrand::Rng::with_seed(1);
        for case in 0..300 {
            let len = if case % 50 == 0 { 70_000 } else { rng.usize(..1500) };
            let kinds = *rng.choice(&[1, 2, 14, 255]).unwrap();
            let text: Vec<u8> = (0..len).map(|_| rng.u8(..kinds)).collect();
            let expected: Vec<usize> = (0..len).filter(|&at| text[at] == 0).collect();
            for level in crate::simd::levels() {
                assert_eq!(count(level, &text, 0), expected.len() as u64, "{level:?}");
                let (mut marks, mut found, mut base) = (Marks::new(), Vec::new(), 0);
                while base < len {
                    let scanned = marks.fill(level, &text[base..], 0);
                    found.extend((0..).map_while(|index| marks.get(index)).map(|at| base + at));
                    base += scanned;
                }
                assert_eq!(found, expected, "{level:?}, case {case}");
            }
        }
    }
}
