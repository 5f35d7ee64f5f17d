//! The kernel's checks of strings, numbers and literals.
//!
//! Each `*_end` function takes the offset at which a scalar starts, and returns the offset after it, or
//! `None` if it is invalid. They load whole vectors past the scalar's end, which the padding of the
//! window allows. In a string, a *stop* is a byte that is not ordinary text: a quote, a backslash or a
//! control byte. The line's newline is one, so no search runs on into the next line.

use fearless_simd::{Level, dispatch, prelude::*, u8x32, u8x64};

use super::kernel::Cursor;
use super::plain;
use crate::frame::every_other;
use crate::simd::blocks::repeat;
use crate::simd::{equal_bits, set_bits};
use crate::table::format::lines::{next_stop, stop_bits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scalar {
    /// All of a string but its opening quote, which is glue.
    String,
    Number,
    /// `true`, `false` or `null`.
    Literal,
}

/// Moves each cursor past `glue` bytes and then a `scalar`, and drops those whose scalar isn't valid.
///
/// The cursors must be in a padded window. Returns whether any of the strings may have an escape.
pub(super) fn skip(
    level: Level,
    text: &[u8],
    glue: u32,
    scalar: Option<Scalar>,
    cursors: &mut Vec<Cursor>,
) -> bool {
    let mut has_escapes = false;
    match scalar {
        Some(Scalar::String) => {
            dispatch!(level, simd => advance(cursors, glue, #[inline(always)] |start| {
                string_end(simd, text, start, &mut has_escapes)
            }))
        }
        Some(Scalar::Number) => {
            dispatch!(level, simd => advance(cursors, glue, #[inline(always)] |start| {
                number_end(simd, text, start)
            }))
        }
        Some(Scalar::Literal) => advance(cursors, glue, |start| literal_end(text, start)),
        None => advance(cursors, glue, Some),
    }
    has_escapes
}

/// The loop of [`skip`]. `end_of` gives the offset after a valid scalar.
#[inline(always)]
fn advance(cursors: &mut Vec<Cursor>, glue: u32, mut end_of: impl FnMut(usize) -> Option<usize>) {
    let mut all_valid = true;
    for cursor in cursors.iter_mut() {
        let end = end_of((cursor.at + glue) as usize);
        all_valid &= end.is_some();
        // No scalar ends at offset 0, so that marks the cursors to drop.
        cursor.at = end.unwrap_or(0) as u32;
    }
    if !all_valid {
        cursors.retain(|cursor| cursor.at != 0);
    }
}

#[inline(always)]
fn bytes_at<const N: usize>(text: &[u8], start: usize) -> &[u8; N] {
    text[start..start + N].try_into().expect("the slice has that length")
}

/// `start` is after the opening quote. Sets `has_escapes` if the string's first stop isn't its closing
/// quote.
#[inline(always)]
fn string_end<S: Simd>(
    simd: S,
    text: &[u8],
    start: usize,
    has_escapes: &mut bool,
) -> Option<usize> {
    // Most strings end within 32 bytes. If those have no stop, `len` is 32, so a 33rd byte is needed.
    let head = bytes_at::<33>(text, start);
    let len = stop_bits(simd, bytes_at(head, 0)).trailing_zeros() as usize;
    if head[len] == b'"' {
        return Some(start + len + 1);
    }
    // Once one string of this edge has had an escape, the others are likely to, so the quicker search
    // for a string without any is no longer tried.
    if !*has_escapes {
        let stop = next_stop(simd, text, start + len);
        if text[stop] == b'"' {
            return Some(stop + 1);
        }
        *has_escapes = true;
    }
    escaped_string_end(simd, text, start + len)
}

/// Finds the end of a string from `at` on, which must not be within an escape.
///
/// It takes 64 bytes at a time and checks the common escapes as bit masks, without a branch for each.
#[inline(always)]
fn escaped_string_end<S: Simd>(simd: S, text: &[u8], mut at: usize) -> Option<usize> {
    // It is 1 if the previous 64 bytes ended with a backslash that escapes the next byte.
    let mut carry = 0;
    loop {
        let word = u8x64::load_array_ref(simd, bytes_at(text, at));
        // In a run of backslashes, the first starts an escape, the second is escaped, and so on.
        let escapes = every_other(equal_bits(word, b'\\') & !carry);
        let escaped = escapes << 1 | std::mem::replace(&mut carry, escapes >> 63);
        // These are the unescaped quotes and control bytes. `stop_bits` explains the `^ 2`.
        let stops = (word ^ 2).simd_le(b' ').to_bitmask() & !escaped;
        let before_stop = stops.wrapping_sub(1) & !stops;
        // The other escapes, such as `\u00e9`, are checked one by one.
        for bit in set_bits(escaped & before_stop & !ends_common_escape(simd, word)) {
            plain::escape_len(&text[at + bit - 1..])?;
        }
        if stops != 0 {
            let stop = at + stops.trailing_zeros() as usize;
            return (text[stop] == b'"').then_some(stop + 1);
        }
        at += 64;
    }
}

/// A bit for each byte that is one of `"\/fnrt`.
#[inline(always)]
fn ends_common_escape<S: Simd>(simd: S, word: u8x64<S>) -> u64 {
    // This table has each of those bytes at the index of its low four bits, so a byte is one of them if
    // it equals its own entry. The quote would need the same entry as `r`, and is compared separately.
    // Unused entries hold `n`, which no byte with those low bits can equal.
    let by_low_bits = repeat(simd, *b"nnrntnfnnnnn\\nn/");
    (by_low_bits.swizzle_dyn_within_blocks(word & 15).simd_eq(word) | word.simd_eq(b'"'))
        .to_bitmask()
}

/// Counts digits in a bit mask, so that it needs no branch on the sign or on the number of digits,
/// which a CPU can't predict. Exponents, invalid numbers and those too long for the 32-bit mask go to
/// the plain parser.
#[inline(always)]
fn number_end<S: Simd>(simd: S, text: &[u8], start: usize) -> Option<usize> {
    let bytes = bytes_at::<64>(text, start);
    let digits = (u8x32::from_slice(simd, &bytes[..32]) - b'0').simd_le(9).to_bitmask() as u32;
    let count_digits = |at: usize| (!u64::from(digits) >> at).trailing_zeros() as usize % 64;
    let sign = usize::from(bytes[0] == b'-');
    let whole = count_digits(sign);
    // Only a single digit may start with a zero.
    if whole == 0 || whole > std::hint::select_unpredictable(bytes[sign] == b'0', 1, 29) {
        return unusual_number_end(text, start);
    }
    let mut len = sign + whole;
    if bytes[len] == b',' {
        return Some(start + len);
    }
    if bytes[len] == b'.' {
        let fraction = count_digits(len + 1);
        len += 1 + fraction;
        if fraction == 0 || len > 31 {
            return unusual_number_end(text, start);
        }
    }
    if bytes[len] | 0x20 == b'e' {
        return unusual_number_end(text, start);
    }
    Some(start + len)
}

#[cold]
#[inline(never)]
fn unusual_number_end(text: &[u8], start: usize) -> Option<usize> {
    plain::number_end(text, start).ok()
}

/// Compares the text with all three words at once, so that it needs no branch on which one it is.
#[inline(always)]
fn literal_end(text: &[u8], start: usize) -> Option<usize> {
    let word = |text: &[u8; 8]| u64::from_le_bytes(*text);
    let found = word(bytes_at(text, start));
    // Each of these is zero if the text starts with its word. The shift drops the bytes after the word.
    let not_true = (found ^ word(b"true....")) << 32;
    let not_null = (found ^ word(b"null....")) << 32;
    let not_false = (found ^ word(b"false...")) << 24;
    (not_true.min(not_null).min(not_false) == 0).then_some(start + 4 + usize::from(not_false == 0))
}
