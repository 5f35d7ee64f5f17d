//! The vector parser of floats that have no exponent, and up to 24 bytes and 19 digits.
//!
//! Each field gets a 64-bit lane. The parser loads the two or three 8-byte words before the
//! field's end, removes the decimal mark by moving the digits before it up, and reads all the digits as
//! one integer. That is then divided by a power of ten. The result is rounded only once, so it is the
//! same float that the plain parser gives. Any other field is declined, which leaves it to that parser.
//!
//! Fields of up to 8 bytes go to [`short_floats`] instead, which takes twice as many at a time.
//!
//! A byte's *distance* is its position counted back from the field's end, where the last byte has 1.

use fearless_simd::{Level, dispatch, prelude::*};

use super::decimal::Format;
use super::digits::{decline, eights};
use super::short_floats;
use crate::simd::{gather, lanes};
use crate::table::fields::Fields;

/// Parses `fields` into `values`, which has room for whole groups, and lists the rows it declined.
pub(in crate::table) fn parse(
    level: Level,
    format: Format,
    fields: Fields<'_>,
    values: &mut [f64],
    declined: &mut Vec<usize>,
) {
    if cfg!(target_endian = "big") {
        return declined.extend(0..fields.len());
    }
    // Shorter fields are quicker to parse, so each parser runs until it meets a field that is too long for it, and
    // the next one takes over from there.
    let mut done = short_floats::parse(level, format, fields, values, declined);
    if done < fields.len() {
        done = dispatch!(level, simd => parse_from::<_, 2>(simd, format, fields, done, values, declined));
    }
    if done < fields.len() {
        dispatch!(level, simd => parse_from::<_, 3>(simd, format, fields, done, values, declined));
    }
}

/// Parses the rows from `from` on, and returns the row at which `WORDS` words were no longer enough.
#[inline(always)]
fn parse_from<S: Simd, const WORDS: usize>(
    simd: S,
    format: Format,
    fields: Fields<'_>,
    from: usize,
    values: &mut [f64],
    declined: &mut Vec<usize>,
) -> usize {
    let rows = lanes::rows::<S>();
    let steps = fields.slice(from..fields.len()).steps(rows);
    for (step, ((starts, ends), values)) in
        steps.zip(values[from..].chunks_exact_mut(rows)).enumerate()
    {
        let lens = S::u32s::from_slice(simd, ends) - S::u32s::from_slice(simd, starts);
        // An empty field wraps around, and so is declined like one that is too long.
        let mut to_decline = (lens - 1).simd_ge(8 * WORDS as u32).to_bitmask();
        if to_decline != 0 && WORDS < 3 && lens.simd_gt(8 * WORDS as u32).any_true() {
            return from + step * rows;
        }
        let (low, high) = lens.widen();
        for (half, lens) in [low, high].into_iter().enumerate() {
            let [second, last] = gather::word_pairs::<S, 16>(simd, fields.text, ends, half);
            let third = if WORDS == 3 {
                gather::word_pairs::<S, 24>(simd, fields.text, ends, half)[0]
            } else {
                last
            };
            let digits = Digits::<S, WORDS>::read(format, [last, second, third], lens);
            let values = &mut values[half * rows / 2..][..rows / 2];
            let inexact = if WORDS < 3 { digits.divide(values) } else { digits.multiply(values) };
            to_decline |= (digits.faults | inexact) << (half * rows / 2);
        }
        if to_decline != 0 {
            decline(fields, from + step * rows, to_decline, declined);
        }
    }
    fields.len()
}

/// One number in each 64-bit lane, split into its digits, its scale and its sign.
struct Digits<S: Simd, const WORDS: usize> {
    /// The value of each group of eight digits, starting with the least significant.
    octets: [S::u64s; WORDS],
    /// How many of the digits follow the mark.
    decimals: S::u64s,
    /// The sign bit of an `f64` for a negative number, and otherwise zero.
    signs: S::u64s,
    /// A bit for each lane whose field must be left to the plain parser.
    faults: u64,
}

impl<S: Simd, const WORDS: usize> Digits<S, WORDS> {
    /// `words[0]` has the last 8 bytes of each field, `words[1]` the 8 before those, and so on. Bytes
    /// before the start of a field are ignored.
    #[inline(always)]
    fn read(format: Format, words: [S::u64s; 3], lens: S::u64s) -> Self {
        let simd = lens.token();
        let (zero, no_bytes) = (S::u64s::splat(simd, 0), S::u8s::splat(simd, 0));
        // This shuffle copies the lowest byte of each lane to all its bytes.
        let low_byte = lanes::repeat(simd, [0, 0, 0, 0, 0, 0, 0, 0, 8, 8, 8, 8, 8, 8, 8, 8]);
        // How far each byte of the last word is from the field's end.
        let distances = lanes::repeat(simd, [8, 7, 6, 5, 4, 3, 2, 1, 8, 7, 6, 5, 4, 3, 2, 1]);
        let len = lens.to_bytes().swizzle_dyn_within_blocks(low_byte).cast_signed();

        // Find the distance of each field's decimal mark, or zero if it has none. With several marks
        // the result means nothing, but then at least one of them fails the check for digits below.
        let mut marks = zero;
        for (at, word) in words[..WORDS].iter().enumerate() {
            let distance = distances + 8 * at as u8;
            let is_mark = word.to_bytes().simd_eq(format.mark.byte());
            let is_outside = distance.cast_signed().simd_gt(len);
            marks |= (is_mark & !is_outside).select(distance, no_bytes).bitcast::<S::u64s>();
        }
        for shift in [32, 16, 8] {
            marks |= marks >> shift;
        }
        marks &= 0xFF;
        // The number of decimals, in every byte of the lane. With no mark it wraps around to 127, which
        // is more than any distance, so no digits move.
        let decimals =
            ((marks - 1) & 0x7F).to_bytes().swizzle_dyn_within_blocks(low_byte).cast_signed();

        let (mut octets, mut minus, mut excess, mut earlier) = ([zero; WORDS], zero, zero, zero);
        for at in (0..WORDS).rev() {
            let (bytes, distance) =
                (words[at].to_bytes(), (distances + 8 * at as u8).cast_signed());
            let is_minus = distance.simd_eq(len) & bytes.simd_eq(b'-');
            let is_mark = (distance - 1).simd_eq(decimals) & bytes.simd_eq(format.mark.byte());
            let digits =
                (distance.simd_gt(len) | is_minus | is_mark).select(no_bytes, bytes ^ b'0');
            minus |= is_minus.to_vector().bitcast::<S::u64s>();
            excess |= digits.saturating_sub(9).bitcast::<S::u64s>();
            // The digits before the mark move up by one byte, into its place.
            let word: S::u64s = digits.bitcast();
            let moved = word << 8 | std::mem::replace(&mut earlier, word) >> 56;
            let digits = distance.simd_gt(decimals).select(moved.to_bytes(), digits);
            octets[at] = eights::<S>(digits);
        }
        let is_positive = minus.simd_eq(0);
        // Decline a byte that is no digit, a mark at the very end, and a minus alone.
        let mut faults = excess.simd_ne(0) | marks.simd_eq(1) | lens.simd_eq(1) & !is_positive;
        // With exactly three digits after it, the mark might be a thousands separator.
        if format.doubts(format.mark.byte()) {
            faults |= marks.simd_eq(4);
        }
        Self {
            octets,
            decimals: marks.to_bytes().saturating_sub(1).bitcast(),
            signs: is_positive.select(zero, S::u64s::splat(simd, 1 << 63)),
            faults: faults.to_bitmask(),
        }
    }

    /// Stores the values of fields of up to 16 bytes. It returns 0, as no lane needs to be declined.
    ///
    /// With a mark there are at most 15 digits, so both sides of the division are exact floats and only
    /// the division rounds. With 16 digits the addition may round instead, but the divisor is then 1.
    #[inline(always)]
    fn divide(&self, values: &mut [f64]) -> u64 {
        // The lowest bit of this float is worth 1. Putting a small integer in its low bits and
        // subtracting the float again converts that integer, which most CPUs have no vector instruction
        // for.
        const WHOLE: f64 = (1_u64 << 52) as f64;
        let simd = self.signs.token();
        let low = (self.octets[0] | WHOLE.to_bits()).bitcast::<S::f64s>() - WHOLE;
        let high = (self.octets[1] | WHOLE.to_bits()).bitcast::<S::f64s>() - WHOLE;
        let number = low + high * 1e8;
        let mut scale = S::f64s::splat(simd, 1.0);
        for (bit, factor) in [1e1, 1e2, 1e4, 1e8].into_iter().enumerate() {
            scale = (self.decimals & 1 << bit).simd_eq(0).select(scale, scale * factor);
        }
        ((number / scale).bitcast::<S::u64s>() | self.signs)
            .bitcast::<S::f64s>()
            .store_slice(values);
        0
    }

    /// Stores the values of fields of up to 19 digits, which may be too many for an exact float.
    ///
    /// As in the Eisel-Lemire algorithm, it multiplies the integer by a reciprocal that was rounded
    /// down. Returns a bit for each lane where that error might change the rounding, or whose integer
    /// is too large.
    #[inline(always)]
    fn multiply(&self, values: &mut [f64]) -> u64 {
        let (high, low) = (self.octets[WORDS - 1], self.octets[0]);
        let middle = self.octets[WORDS / 2];
        let upper = (high & 0xFFFF_FFFF) * 100_000_000 + middle;
        // `u64::MAX` is about 1844.7 × 10¹⁶, so anything higher might overflow.
        let mut declined = high.cast_signed().simd_gt(1843).to_bitmask();
        let (upper, low) = (upper.as_slice(), low.as_slice());
        let (decimals, signs) = (self.decimals.as_slice(), self.signs.as_slice());
        for (row, value) in values.iter_mut().enumerate() {
            let number = upper[row].wrapping_mul(100_000_000).wrapping_add(low[row]);
            let (reciprocal, exponent) = RECIPROCALS[decimals[row] as usize % 32];
            let shift = (number | 1).leading_zeros();
            // The true product is at least this, and less than two more.
            let product = ((u128::from(number << shift) * u128::from(reciprocal)) >> 65) as i64;
            let rounded = product as f64;
            declined |=
                u64::from((rounded != product.wrapping_add(2) as f64) & (number != 0)) << row;
            *value = rounded * f64::from_bits((exponent - u64::from(shift)) << 52 | signs[row]);
        }
        declined
    }
}

/// For each number of decimals n: the top 64 bits of 10⁻ⁿ, and the biased exponent of the power of two
/// by which `multiply` scales its product. Entries from 24 on only pad the table to a power of two.
static RECIPROCALS: [(u64, u64); 32] = {
    let (mut table, mut decimals) = ([(0, 1023); 32], 0);
    while decimals < 24 {
        let fives = 5_u128.pow(decimals);
        let bits = fives.next_power_of_two().ilog2();
        table[decimals as usize] =
            (((1 << (63 + bits)) / fives) as u64, (1025 - decimals - bits) as u64);
        decimals += 1;
    }
    table
};
