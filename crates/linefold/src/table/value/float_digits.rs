//! The vector parser of floats with no exponent, of up to 24 bytes and 19 digits.
//!
//! It loads the words before each field's end, closes the gap that the decimal mark leaves, and reads
//! the digits as a whole number. That is then divided by a power of ten, with one rounding.

use fearless_simd::{Level, dispatch, f64x8, prelude::*, u8x64, u32x16, u64x8};

use super::decimal::Format;
use super::digits::Weights;
use crate::simd::{blocks, gather, set_bits};
use crate::table::fields::{Fields, GROUP};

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
    dispatch!(level, simd => {
        let groups = fields.groups().zip(values.as_chunks_mut::<GROUP>().0);
        for (first, ((starts, ends), values)) in (0..).step_by(GROUP).zip(groups) {
            let lens = u32x16::load_array_ref(simd, ends) - u32x16::load_array_ref(simd, starts);
            let left = if lens.simd_le(8).all_true() {
                parse_group::<_, 1>(format, fields.text, ends, lens, values)
            } else if lens.simd_le(16).all_true() {
                parse_group::<_, 2>(format, fields.text, ends, lens, values)
            } else {
                parse_group::<_, 3>(format, fields.text, ends, lens, values)
            };
            if left != 0 {
                declined.extend(set_bits(left).map(|row| first + row).filter(|&row| row < fields.len()));
            }
        }
    });
}

/// Parses the fields that fit in `WORDS` words, and returns a bit for each row that it declined.
#[inline(always)]
fn parse_group<S: Simd, const WORDS: usize>(
    format: Format,
    text: &[u8],
    ends: &[u32; GROUP],
    lens: u32x16<S>,
    values: &mut [f64; GROUP],
) -> u64 {
    let simd = lens.token();
    let [second, last] = gather::word_pairs_before::<S, 16>(simd, text, ends);
    let third =
        if WORDS == 3 { gather::word_pairs_before::<S, 32>(simd, text, ends)[1] } else { last };
    let (low, high) = lens.min(u32::from(u8::MAX >> 1)).widen();
    let mut declined = (lens - 1).simd_ge(8 * WORDS as u32).to_bitmask();
    for (half, lens) in [low, high].into_iter().enumerate() {
        let digits =
            Digits::<S, WORDS>::read(format, [last[half], second[half], third[half]], lens);
        let values = &mut values[8 * half..][..8];
        let inexact = if WORDS < 3 { digits.divide(values) } else { digits.multiply(values) };
        declined |= (digits.faults | inexact) << (8 * half);
    }
    declined
}

/// Eight numbers, taken apart.
struct Digits<S: Simd, const WORDS: usize> {
    /// The value of each run of eight digits, from the last to the first.
    runs: [u64x8<S>; WORDS],
    /// How many of the digits follow the mark.
    decimals: u64x8<S>,
    /// The sign bit of a float.
    signs: u64x8<S>,
    /// A bit for each row that is not a usual number.
    faults: u64,
}

impl<S: Simd, const WORDS: usize> Digits<S, WORDS> {
    /// `words` are those before the ends of the fields, from the last to the first.
    #[inline(always)]
    fn read(format: Format, words: [u64x8<S>; 3], lens: u64x8<S>) -> Self {
        let simd = lens.token();
        let (zero, no_bytes) = (u64x8::splat(simd, 0), u8x64::splat(simd, 0));
        let low_byte = blocks::repeat(simd, [0, 0, 0, 0, 0, 0, 0, 0, 8, 8, 8, 8, 8, 8, 8, 8]);
        // How far each byte of the last word is from the field's end.
        let distances = blocks::repeat(simd, [8, 7, 6, 5, 4, 3, 2, 1, 8, 7, 6, 5, 4, 3, 2, 1]);
        let len = lens.to_bytes().swizzle_dyn_within_blocks(low_byte).cast_signed();

        // The distance of each row's mark, or zero. Of several marks, at least one fails as a digit.
        let mut marks = zero;
        for (at, word) in words[..WORDS].iter().enumerate() {
            let distance = distances + 8 * at as u8;
            let is_mark = word.to_bytes().simd_eq(format.mark.byte());
            let is_outside = distance.cast_signed().simd_gt(len);
            marks |= (is_mark & !is_outside).select(distance, no_bytes).bitcast::<u64x8<S>>();
        }
        for shift in [32, 16, 8] {
            marks |= marks >> shift;
        }
        marks &= 0xFF;
        // With no mark this wraps around, to more than any distance.
        let decimals =
            ((marks - 1) & 0x7F).to_bytes().swizzle_dyn_within_blocks(low_byte).cast_signed();

        let (mut runs, mut minus, mut excess, mut earlier) = ([zero; WORDS], zero, zero, zero);
        for at in (0..WORDS).rev() {
            let (bytes, distance) =
                (words[at].to_bytes(), (distances + 8 * at as u8).cast_signed());
            let is_minus = distance.simd_eq(len) & bytes.simd_eq(b'-');
            let is_mark = (distance - 1).simd_eq(decimals) & bytes.simd_eq(format.mark.byte());
            let digits =
                (distance.simd_gt(len) | is_minus | is_mark).select(no_bytes, bytes ^ b'0');
            minus |= is_minus.to_vector().bitcast::<u64x8<S>>();
            excess |= digits.saturating_sub(9).bitcast::<u64x8<S>>();
            // The digits before the mark move up by one byte, into its place.
            let word: u64x8<S> = digits.bitcast();
            let moved = word << 8 | std::mem::replace(&mut earlier, word) >> 56;
            let digits = distance.simd_gt(decimals).select(moved.to_bytes(), digits);
            runs[at] = Weights::skipping(simd, None).eights(digits);
        }
        let is_positive = minus.simd_eq(0);
        let mut faults = excess.simd_ne(0) | marks.simd_eq(1) | lens.simd_eq(1) & !is_positive;
        if format.doubts(format.mark.byte()) {
            faults |= marks.simd_eq(4);
        }
        Self {
            runs,
            decimals: marks.to_bytes().saturating_sub(1).bitcast(),
            signs: is_positive.select(zero, u64x8::splat(simd, 1 << 63)),
            faults: faults.to_bitmask(),
        }
    }

    /// For up to 15 digits and a mark. Both sides of the division are then exact floats.
    #[inline(always)]
    fn divide(&self, values: &mut [f64]) -> u64 {
        // In a float of this size, the lowest bit is worth 1.
        const WHOLE: f64 = (1_u64 << 52) as f64;
        let simd = self.signs.token();
        let mut number = (self.runs[0] | WHOLE.to_bits()).bitcast::<f64x8<S>>() - WHOLE;
        if let Some(&high) = self.runs.get(1) {
            number += ((high | WHOLE.to_bits()).bitcast::<f64x8<S>>() - WHOLE) * 1e8;
        }
        let mut scale = f64x8::splat(simd, 1.0);
        for (bit, factor) in [1e1, 1e2, 1e4, 1e8].into_iter().enumerate().take(2 + WORDS) {
            scale = (self.decimals & 1 << bit).simd_eq(0).select(scale, scale * factor);
        }
        ((number / scale).bitcast::<u64x8<S>>() | self.signs)
            .bitcast::<f64x8<S>>()
            .store_slice(values);
        0
    }

    /// For up to 19 digits: multiplies by a reciprocal that is a little too small, and returns a bit
    /// for each row where that little might change the rounding.
    #[inline(always)]
    fn multiply(&self, values: &mut [f64]) -> u64 {
        let (high, low) = (self.runs[WORDS - 1], self.runs[0]);
        let middle = self.runs[WORDS / 2];
        let upper = (high & 0xFFFF_FFFF) * 100_000_000 + middle;
        let mut declined = high.cast_signed().simd_gt(1843).to_bitmask();
        let (upper, low) = (upper.to_array(), low.to_array());
        let (decimals, signs) = (self.decimals.to_array(), self.signs.to_array());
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

/// For each number of decimals: the top 64 bits of 10⁻ⁿ, and the biased exponent of the power of two
/// that puts a product with them in its place.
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
