//! UTF-8 validation for text in which some lines are ASCII and some are not, unpredictably.
//!
//! The simdutf8 crate branches on whether each 64 bytes are ASCII, which such text makes hard to predict.
//! Here the words that aren't are listed first, so there is no such branch.
//!
//! The method is Keiser and Lemire's: almost every fault shows in two adjacent bytes. Three tables,
//! indexed by three of their nibbles, each give the faults that the nibble allows.

use fearless_simd::{Level, dispatch, prelude::*, u8x64, u16x32};

use super::blocks::repeat;

/// Sets of nibbles for the first byte's high and low half and the second byte's high half.
const FAULTS: [[u16; 3]; 8] = [
    [0xF000, 0xFFFF, 0xF0FF], // A leading byte with no continuation.
    [0x00FF, 0xFFFF, 0x0F00], // A continuation after ASCII.
    [0x1000, 0x0003, 0x0F00], // Two bytes where one would do.
    [0x4000, 0x0001, 0x0300], // Three where two would do.
    [0x4000, 0x2000, 0x0C00], // A surrogate.
    [0x8000, 0xFFE1, 0x0100], // Four where three would do, or far above U+10FFFF.
    [0x8000, 0xFFF0, 0x0E00], // Above U+10FFFF.
    [0x0F00, 0xFFFF, 0x0F00], // Two continuations: right only within a longer character.
];

const fn table(which: usize) -> [u8; 16] {
    let mut table = [0; 16];
    let mut at = 0;
    while at < 16 * 8 {
        let (nibble, fault) = (at / 8, at % 8);
        table[nibble] |= ((FAULTS[fault][which] >> nibble & 1) as u8) << fault;
        at += 1;
    }
    table
}

/// Whether `text[start..end]` is UTF-8.
///
/// It is quick when the range is between lines, with a few bytes before it and 64 after.
pub(crate) fn is_utf8(level: Level, text: &[u8], start: usize, end: usize) -> bool {
    let padded = start.checked_sub(3).and_then(|from| text.get(from..end + 64));
    // The bytes around the range can only make it seem worse than it is.
    let surely = padded.is_some_and(|padded| {
        padded[2].is_ascii()
            && text[end - 1].is_ascii()
            && dispatch!(level, simd => has_no_fault(simd, padded))
    });
    surely || str::from_utf8(&text[start..end]).is_ok()
}

/// Checks all but the first 3 and the last 64 bytes.
#[inline(always)]
fn has_no_fault<S: Simd>(simd: S, mut text: &[u8]) -> bool {
    // A fault has a byte that isn't ASCII among its last four, so words overlap by three.
    const STEP: usize = 61;
    let mut faults = u8x64::splat(simd, 0);
    while text.len() >= 67 {
        let words = ((text.len() - 67) / STEP + 1).min(64);
        let mut suspects = [0; 64];
        for (suspect, word) in
            suspects.iter_mut().zip(text[..words * STEP + 3].windows(64).step_by(STEP))
        {
            *suspect = u8::from(u8x64::from_slice(simd, word).cast_signed().simd_lt(0).any_true());
        }
        for word in super::set_bits(super::equal_bits(u8x64::load_array(simd, suspects), 1)) {
            faults |= faults_in(simd, &text[word * STEP..][..67]);
        }
        text = &text[words * STEP..];
    }
    faults.simd_eq(0).all_true()
}

/// A byte that is not zero for each fault that shows in `word[3..]`.
#[inline(always)]
fn faults_in<S: Simd>(simd: S, word: &[u8]) -> u8x64<S> {
    let [back3, back2, first, second] = super::blocks::each(
        #[inline(always)]
        |at| u8x64::from_slice(simd, &word[at..at + 64]),
    );
    let pair = repeat(simd, const { table(0) }).swizzle_dyn_within_blocks(high_nibbles(first))
        & repeat(simd, const { table(1) }).swizzle_dyn_within_blocks(first & 15)
        & repeat(simd, const { table(2) }).swizzle_dyn_within_blocks(high_nibbles(second));
    let continues = back2.saturating_sub(0xE0 - 0x80) | back3.saturating_sub(0xF0 - 0x80);
    pair ^ (continues & 0x80)
}

#[inline(always)]
fn high_nibbles<S: Simd>(bytes: u8x64<S>) -> u8x64<S> {
    (bytes.bitcast::<u16x32<S>>() >> 4).to_bytes() & 15
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_agrees_with_std() {
        let edges =
            b"a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff";
        let mut rng = fastrand::Rng::with_seed(2);
        let mut valid = 0;
        for _ in 0..20_000 {
            let mut text = [b'\n'; 200];
            let at = rng.usize(3..80);
            rng.char(..).encode_utf8(&mut text[at..]);
            for _ in 0..rng.usize(..4) {
                text[at + rng.usize(..4)] = *rng.choice(edges).unwrap();
            }
            let expected = str::from_utf8(&text).is_ok();
            valid += usize::from(expected);
            for level in crate::simd::levels() {
                let found = dispatch!(level, simd => has_no_fault(simd, &text));
                assert_eq!(found, expected, "{level:?}, {:x?}", &text[at..at + 4]);
                assert_eq!(is_utf8(level, &text, 3, 90), expected);
            }
        }
        assert!((2_000..18_000).contains(&valid));
    }
}
