//! The vector parser of floats of up to 8 bytes, such as prices and measurements.
//!
//! It works as [`float_digits`](super::float_digits) does, but holds a field as two *halves* of 4 bytes,
//! each in a 32-bit lane. So one pass takes a whole step of rows, and the digits fit in an `i32`.

use fearless_simd::{Level, dispatch, prelude::*};

use super::decimal::Format;
use super::digits::{decline, fours};
use crate::simd::lanes;
use crate::table::fields::Fields;

/// The number of steps that go through each of the parser's loops together.
const STEPS: usize = 16;

/// Parses `fields` into `values`, and lists the rows that it declines. It stops at the first step that has
/// a field of over 8 bytes, and returns that step's first row, or the number of rows if there is none.
pub(super) fn parse(
    level: Level,
    format: Format,
    fields: Fields<'_>,
    values: &mut [f64],
    declined: &mut Vec<usize>,
) -> usize {
    dispatch!(level, simd => parse_steps(simd, format, fields, values, declined))
}

#[inline(always)]
fn parse_steps<S: Simd>(
    simd: S,
    format: Format,
    fields: Fields<'_>,
    values: &mut [f64],
    declined: &mut Vec<usize>,
) -> usize {
    let (rows, mark) = (lanes::rows::<S>(), format.mark.byte());
    // With exactly three digits after it, the mark might be a thousands separator.
    let doubted = if format.doubts(mark) { 4 } else { 1 };
    let mut steps = fields.last_blocks(simd);
    let mut loaded = [Loaded::<S>::empty(simd); STEPS];
    let mut fractions = [[S::i32s::splat(simd, 0); 2]; STEPS];
    // One loop would be a chain of instructions too long for the CPU to overlap it with the next.
    for first in (0..fields.len()).step_by(STEPS * rows) {
        let count = (fields.len() - first).div_ceil(rows).min(STEPS);
        for (loaded, (lens, ends)) in loaded.iter_mut().zip(&mut steps) {
            *loaded = Loaded::new(lanes::last_halves::<S>(ends.blocks()), lens, mark);
        }
        let mut done = 0;
        for (loaded, fraction) in loaded[..count].iter().zip(&mut fractions) {
            let faults = loaded.read(mark, doubted, fraction);
            if faults.any_true() {
                if loaded.lens.simd_gt(8).any_true() {
                    break;
                }
                decline(fields, first + done * rows, faults.to_bitmask(), declined);
            }
            done += 1;
        }
        let values = values[first..].chunks_exact_mut(rows);
        for ([numbers, scales], values) in fractions[..done].iter().zip(values) {
            for (half, values) in values.chunks_exact_mut(rows / 2).enumerate() {
                (to_floats::<S>(*numbers, half) / to_floats::<S>(*scales, half))
                    .store_slice(values);
            }
        }
        if done < count {
            return first + done * rows;
        }
    }
    fields.len()
}

/// The first or the second `half` of the lanes, as floats. With AVX-512, the compiler would turn a plain loop
/// over the steps and their lanes into slow gather instructions.
#[inline(always)]
fn to_floats<S: Simd>(lanes: S::i32s, half: usize) -> S::f64s {
    S::f64s::from_fn(
        lanes.token(),
        #[inline(always)]
        |row| lanes[half * S::f64s::LEN + row].into(),
    )
}

/// The same four bytes in every lane.
#[inline(always)]
fn splat<S: Simd>(simd: S, bytes: [u8; 4]) -> S::i8s {
    S::u32s::splat(simd, u32::from_le_bytes(bytes)).bitcast()
}

/// How far each byte of the two halves is from the field's end.
#[inline(always)]
fn distances<S: Simd>(simd: S) -> [S::i8s; 2] {
    [splat(simd, [8, 7, 6, 5]), splat(simd, [4, 3, 2, 1])]
}

/// The fields of one step.
#[derive(Clone, Copy)]
struct Loaded<S: Simd> {
    /// The 8 bytes before each field's end, as its two halves.
    bytes: [S::u8s; 2],
    lens: S::u32s,
    /// The distance of each field's decimal mark, or zero if it has none. With several marks it means
    /// nothing, but then at least one of them fails the check for digits.
    marks: S::u32s,
}

impl<S: Simd> Loaded<S> {
    #[inline(always)]
    fn empty(simd: S) -> Self {
        let zero = S::u32s::splat(simd, 0);
        Self { bytes: [zero.to_bytes(); 2], lens: zero, marks: zero }
    }

    #[inline(always)]
    fn new(halves: [S::u32s; 2], lens: S::u32s, mark: u8) -> Self {
        let (simd, bytes) = (lens.token(), [halves[0].to_bytes(), halves[1].to_bytes()]);
        let (len, zero) = (lanes::low_byte_in_all::<S>(lens).cast_signed(), splat(simd, [0; 4]));
        let mut marks = zero;
        for (bytes, distance) in bytes.into_iter().zip(distances(simd)) {
            marks |= (bytes.simd_eq(mark) & !distance.simd_gt(len)).select(distance, zero);
        }
        Self { bytes, lens, marks: (marks.bitcast::<S::u32s>() * 0x0101_0101) >> 24 }
    }

    /// Sets `fraction` to each field's digits as a whole number, and what to divide that by. Returns a mask
    /// of the rows that it can't parse, which include those whose `mark` is at the distance `doubted`.
    #[inline(always)]
    fn read(&self, mark: u8, doubted: u32, fraction: &mut [S::i32s; 2]) -> S::mask32s {
        let Self { bytes, lens, marks } = *self;
        let (simd, len) = (lens.token(), lanes::low_byte_in_all::<S>(lens).cast_signed());
        let zero = splat(simd, [0; 4]);
        let mark_at = lanes::low_byte_in_all::<S>(marks).cast_signed();
        // With no mark this wraps around to 127, which is more than any distance, so no digits move.
        let decimals = (mark_at - 1) & 0x7F;

        let (mut minus, mut excess) = (zero, zero.cast_unsigned());
        let (mut number, mut earlier) = (S::i32s::splat(simd, 0), S::u32s::splat(simd, 0));
        for (bytes, distance) in bytes.into_iter().zip(distances(simd)) {
            let is_minus = distance.simd_eq(len) & bytes.simd_eq(b'-');
            let is_mark = distance.simd_eq(mark_at) & bytes.simd_eq(mark);
            let is_skipped = distance.simd_gt(len) | is_minus | is_mark;
            let digits = is_skipped.select(zero.cast_unsigned(), bytes ^ b'0');
            minus |= is_minus.to_vector();
            excess |= digits.saturating_sub(9);
            // The digits before the mark move up by one byte, into its place.
            let half: S::u32s = digits.bitcast();
            let moved = half << 8 | std::mem::replace(&mut earlier, half) >> 24;
            let digits = distance.simd_gt(decimals).select(moved.to_bytes(), digits);
            number = number * 10_000 + fours::<S>(digits);
        }

        // A power of ten is that of five, which fits in 16 bits, shifted. It takes the sign, so that a
        // negative zero keeps its own.
        let sign = minus.bitcast::<S::u32s>().simd_ne(0).to_vector();
        let decimals = mark_at.cast_unsigned().saturating_sub(1) & 7;
        let picks = decimals + decimals + splat(simd, [0, 1, 0, 1]).cast_unsigned();
        let fives = lanes::repeat(simd, POWERS_OF_FIVE).swizzle_dyn_within_blocks(picks);
        let tens = (fives.bitcast::<S::u32s>() & 0xFFFF) << (decimals.bitcast::<S::u32s>() & 7);
        *fraction = [number, (tens.cast_signed() ^ sign) - sign];
        // Decline a byte that is no digit, a mark at either end of the 8 bytes, a field that is empty or too
        // long, and a minus alone.
        excess.bitcast::<S::u32s>().simd_ne(0)
            | marks.simd_eq(1)
            | marks.simd_eq(8)
            | marks.simd_eq(doubted)
            | lens.simd_gt(8)
            | (lens.cast_signed() + sign).simd_eq(0)
    }
}

/// 5⁰ to 5⁶, as 16-bit numbers.
const POWERS_OF_FIVE: [u8; 16] = {
    let (mut table, mut power) = ([0; 16], 0);
    while power < 7 {
        [table[2 * power], table[2 * power + 1]] = 5_u16.pow(power as u32).to_le_bytes();
        power += 1;
    }
    table
};
