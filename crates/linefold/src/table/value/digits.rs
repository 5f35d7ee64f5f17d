//! The vector parsers of exact numbers. They decline whatever is unusual, and leave errors to the
//! plain parser in [`decimal`](super::decimal).
//!
//! Each parses one *step* of rows at a time, as many as a vector has 32-bit lanes. It loads the bytes
//! before each field's end, so that digits of the same power of ten line up, and zeroes those that
//! are not part of the field. Multiplications then join the digits in twos, in fours and in eights.
//!
//! A column starts with the quickest parser that could suit it. At the first step with a number that
//! this can't take, the next one takes over for the rest of the window:
//!
//! 1. [`FixedPoint`] for 4 bytes, then for 8, and then for 16. A number must have exactly the column's
//!    decimals, so that its mark is always in the same place.
//! 2. [`read_any`] for 16 bytes, which also takes fewer decimals and a plus sign.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};

use super::decimal::Format;
use crate::simd::blocks::each;
use crate::simd::{lanes, set_bits};
use crate::table::fields::Fields;

/// Parses `fields` into `values`, and adds the rows that it can't parse to `declined`. `values` must
/// have room for the number of rows rounded up to a whole step.
pub(in crate::table) fn parse(
    level: Level,
    format: Format,
    fields: Fields<'_>,
    values: &mut [i64],
    declined: &mut Vec<usize>,
) {
    if cfg!(target_endian = "big") {
        return declined.extend(0..fields.len());
    }
    // Each parser accepts more forms than the one before, and starts at the row where that gave up.
    let (mut column, mut done) = (ColumnParser { format, fields, values, declined }, 0);
    if format.is_fixed_point() && format.decimals <= 2 {
        done = dispatch!(level, simd => column.parse_fixed::<_, 4>(simd, done));
    }
    if done < fields.len() && format.is_fixed_point() {
        done = dispatch!(level, simd => column.parse_fixed::<_, 8>(simd, done));
    }
    if done < fields.len() && format.is_fixed_point() {
        done = dispatch!(level, simd => column.parse_fixed::<_, 16>(simd, done));
    }
    if done < fields.len() {
        dispatch!(level, simd => column.parse_any(simd, done));
    }
}

impl Format {
    /// Whether a column's usual numbers are of the kind that [`FixedPoint`] parses.
    pub(in crate::table) fn is_fixed_point(self) -> bool {
        self.decimals <= 6 && !(self.decimals == 3 && self.doubts(self.mark.byte()))
    }
}

/// The input and the outputs of [`parse`], which each parser in turn works on.
struct ColumnParser<'a> {
    format: Format,
    fields: Fields<'a>,
    values: &'a mut [i64],
    declined: &'a mut Vec<usize>,
}

impl ColumnParser<'_> {
    /// Parses the rows from `from` on with [`FixedPoint`]. Returns the first row of the step at which it
    /// gave up, or the number of rows if it finished.
    #[inline(always)]
    fn parse_fixed<S: Simd, const BYTES: usize>(&mut self, simd: S, from: usize) -> usize {
        let Self { format, fields, .. } = *self;
        let (parser, rows) = (FixedPoint::new(simd, format), lanes::rows::<S>());
        let steps = fields.slice(from..fields.len()).last_blocks(simd);
        for (step, ((lens, ends), values)) in
            steps.zip(self.values[from..].chunks_exact_mut(rows)).enumerate()
        {
            let faults = parser.read::<BYTES>(ends.blocks(), lens, values).to_bitmask();
            let first = from + step * rows;
            if faults != 0 && !decline_non_numbers(fields, first, faults, self.declined) {
                return first;
            }
        }
        fields.len()
    }

    #[inline(always)]
    fn parse_any<S: Simd>(&mut self, simd: S, from: usize) {
        let (Self { format, fields, .. }, rows) = (&*self, lanes::rows::<S>());
        let (format, fields) = (*format, *fields);
        let steps = fields.slice(from..fields.len()).last_blocks(simd);
        for (step, ((lens, ends), values)) in
            steps.zip(self.values[from..].chunks_exact_mut(rows)).enumerate()
        {
            let left = read_any::<S>(format, ends.blocks(), lens, values);
            if left != 0 {
                decline(fields, from + step * rows, left, self.declined);
            }
        }
    }
}

/// Adds row `first + n` to `declined` for each bit `n` of `rows`, unless it is past the last field.
#[cold]
pub(super) fn decline(fields: Fields<'_>, first: usize, rows: u64, declined: &mut Vec<usize>) {
    declined.extend(set_bits(rows).map(|row| first + row).filter(|&row| row < fields.len()));
}

/// As [`decline`], but only if none of those fields ends in a digit. Returns whether it declined
/// them.
///
/// Such fields, like `NA`, are no reason to change to a slower parser, which would decline them too.
#[cold]
fn decline_non_numbers(
    fields: Fields<'_>,
    first: usize,
    rows: u64,
    declined: &mut Vec<usize>,
) -> bool {
    let mut texts = set_bits(rows).filter_map(|row| fields.get(first + row));
    let are_not_numbers = !texts.any(|text| text.last().is_some_and(u8::is_ascii_digit));
    if are_not_numbers {
        decline(fields, first, rows, declined);
    }
    are_not_numbers
}

/// The parser for numbers that have exactly the column's number of decimals, which is at most 6.
///
/// The bytes before a field's end are held in *runs* of 4, each in that row's lane of a vector. The last
/// two runs are called its *halves*, and only they can have the mark. Each array here has an entry for the
/// first half, and one for the second.
pub(in crate::table) struct FixedPoint<S: Simd> {
    /// The character `0` where a digit belongs, and the decimal mark where that belongs. XOR with
    /// this turns a digit into its value, and the mark into zero.
    zeros: [S::u8s; 2],
    /// The highest valid result of that XOR: 9 for a digit, and 0 for the mark.
    limits: [S::u8s; 2],
    weights: [Weights<S>; 2],
    /// What the value of the first half is multiplied by: 1,000 if the second half has the mark, and
    /// otherwise 10,000.
    factor: u32,
    /// What the value of the 8 bytes before the halves is multiplied by.
    upper_factor: i32,
    /// The fewest bytes that a number has, without its sign.
    shortest: u32,
    /// All ones, or zero in an unsigned column, where a minus is a fault.
    sign_mask: u32,
}

impl<S: Simd> FixedPoint<S> {
    #[inline(always)]
    pub(in crate::table) fn new(simd: S, format: Format) -> Self {
        let (mut zeros, mut limits) = ([[b'0'; 4]; 2], [[9; 4]; 2]);
        let mark = (format.decimals > 0).then(|| 7 - usize::from(format.decimals));
        if let Some(at) = mark {
            (zeros[at / 4][at % 4], limits[at / 4][at % 4]) = (format.mark.byte(), 0);
        }
        let splat = |bytes: [u8; 4]| S::u32s::splat(simd, u32::from_le_bytes(bytes)).to_bytes();
        let mark_in_last = mark.and_then(|at| at.checked_sub(4));
        Self {
            zeros: [splat(zeros[0]), splat(zeros[1])],
            limits: [splat(limits[0]), splat(limits[1])],
            weights: [Weights::skipping(simd, mark), Weights::skipping(simd, mark_in_last)],
            factor: if mark_in_last.is_some() { 1000 } else { 10_000 },
            upper_factor: if mark.is_some() { 10_000_000 } else { 100_000_000 },
            shortest: mark.map_or(1, |at| 9 - at as u32),
            sign_mask: if format.unsigned { 0 } else { u32::MAX },
        }
    }

    /// Parses the last `lens` bytes of each row's block of `tails` into `values`. Returns a mask of the
    /// rows that it can't parse.
    ///
    /// If `BYTES` is 8 or 16, a number may have so many bytes with its minus. If it is 4, it may have 4
    /// bytes without.
    #[inline(always)]
    fn read<const BYTES: usize>(
        &self,
        tails: [S::u8s; 4],
        lens: S::u32s,
        values: &mut [i64],
    ) -> S::mask32s {
        let (simd, runs) = (lens.token(), lanes::all_lanes::<S>(tails));
        // How far each byte is from the field's end, and each row's length in all four of its bytes.
        let last_distances = S::u32s::splat(simd, u32::from_le_bytes([4, 3, 2, 1]));
        let distances = each(
            #[inline(always)]
            |run| last_distances.bitcast::<S::i8s>() + (12 - 4 * run) as i8,
        );
        let len = lanes::low_byte_in_all::<S>(lens).cast_signed();

        let is_minus = each(
            #[inline(always)]
            |run| distances[run].simd_eq(len) & runs[run].to_bytes().simd_eq(b'-'),
        );
        let minus = match BYTES {
            16 => is_minus[0] | is_minus[1] | is_minus[2] | is_minus[3],
            _ => is_minus[2] | is_minus[3],
        };
        // This is -1 for a negative number and otherwise 0, so adding it takes the minus off the
        // length.
        let sign = minus.to_vector().bitcast::<S::u32s>().simd_ne(0).to_vector();
        // Any set bit in `excess` is a fault. The first is a minus in an unsigned column.
        let mut excess = (sign.cast_unsigned() & !self.sign_mask).to_bytes();
        // The value of the first two runs, and that of the halves. Each fits in 32 bits.
        let mut parts = [S::i32s::splat(simd, 0); 2];
        for run in 4 - BYTES / 4..4 {
            let is_inside =
                !(distances[run].simd_gt(len) | is_minus[run]).to_vector().cast_unsigned();
            if let Some(half) = run.checked_sub(2) {
                let digits = (runs[run].to_bytes() ^ self.zeros[half]) & is_inside;
                excess |= digits.saturating_sub(self.limits[half]);
                parts[1] = parts[1] * self.factor as i32 + self.weights[half].fours(digits);
            } else {
                let digits = (runs[run].to_bytes() ^ b'0') & is_inside;
                excess |= digits.saturating_sub(9);
                parts[0] = parts[0] * 10_000 + fours::<S>(digits);
            }
        }
        let unsigned_lens = lens.cast_signed() + sign;
        let longest = if BYTES == 4 { unsigned_lens } else { lens.cast_signed() };
        let mut faults = excess.bitcast::<S::u32s>().simd_ne(0)
            | unsigned_lens.simd_lt(self.shortest as i32)
            | longest.cast_unsigned().simd_gt(BYTES as u32);
        let [upper, lower] = [(parts[0] ^ sign) - sign, (parts[1] ^ sign) - sign];
        if BYTES < 16 {
            lanes::store_wide::<S>(lower, values);
            return faults;
        }
        if self.sign_mask == 0 {
            // An unsigned number must fit in a `u32`. A true comparison is -1, so a lower part above its
            // limit adds one to the upper part.
            let [most_upper, most_lower] = [u32::MAX / 100_000_000, u32::MAX % 100_000_000];
            faults |=
                (upper - lower.simd_gt(most_lower as i32).to_vector()).simd_gt(most_upper as i32);
        }
        let (upper, lower, factor) = (upper.widen(), lower.widen(), i64::from(self.upper_factor));
        (upper.0 * factor + lower.0).store_slice(&mut values[..S::i64s::LEN]);
        (upper.1 * factor + lower.1).store_slice(&mut values[S::i64s::LEN..]);
        faults
    }

    /// Parses numbers whose starts are not known. For each row it takes the most bytes at the end of
    /// `halves`, up to `BYTES`, that have digits and the mark in their right places.
    ///
    /// Returns the value of those bytes, their count, and whether they are enough for a number. The
    /// caller must look for a sign before it.
    #[inline(always)]
    pub(in crate::table) fn read_backwards<const BYTES: usize>(
        &self,
        halves: [S::u8s; 2],
    ) -> (S::i32s, S::u32s, S::mask32s) {
        let zero = S::u32s::splat(halves[0].token(), 0);
        let (mut magnitude, mut lens, mut has_ended) = (zero.cast_signed(), zero, zero);
        for half in (2 - BYTES / 4..2).rev() {
            let digits = halves[half] ^ self.zeros[half];
            // A byte is part of the number if it is valid, and so are all that follow it.
            let excess = digits.saturating_sub(self.limits[half]).bitcast::<S::u32s>() | has_ended;
            let (inside, count) = lanes::last_zero_bytes::<S>(excess);
            let value = self.weights[half].fours(digits & inside);
            magnitude += if half == 1 { value } else { value * self.factor as i32 };
            lens += count;
            has_ended = excess.simd_ne(0).to_vector().cast_unsigned();
        }
        (magnitude, lens, lens.cast_signed().simd_gt(self.shortest as i32 - 1))
    }
}

/// The parser for numbers of at most 16 bytes, with any number of decimals up to the column's.
///
/// `tails` has the 16 bytes before each field's end, in the order of [`lanes`]. Returns a bit for each
/// row that it declined.
#[inline(always)]
fn read_any<S: Simd>(format: Format, tails: [S::u8s; 4], lens: S::u32s, out: &mut [i64]) -> u64 {
    let simd = lens.token();
    let (zero, ones) = (S::u8s::splat(simd, 0), S::u8s::splat(simd, u8::MAX));
    let positions = lanes::repeat(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
    // How far each byte is from the field's end: 16 for the first, 1 for the last.
    let distance = S::u8s::splat(simd, 16) - positions;
    let mut declined = (lens - 1).simd_ge(16);

    // The distance of each row's decimal mark from the field's end, or zero if it has none.
    // If a field has several marks, the distance is meaningless. That is harmless, because at
    // most one of them is skipped below, and the others fail as digits.
    let mut marks = lanes::any::<S>(each(
        #[inline(always)]
        |k| {
            let inside = distance.simd_le(lanes::spread_byte::<S>(lens, k));
            (inside & tails[k].simd_eq(format.mark.byte())).select(distance, zero)
        },
    ));
    marks |= marks >> 16;
    marks = (marks | marks >> 8) & 0xFF;
    let whole_digits = lens - marks;
    declined |= marks.simd_eq(1) | marks.simd_gt(u32::from(format.decimals) + 1);
    declined |= (whole_digits + u32::from(format.decimals)).simd_gt(16);
    if format.doubts(format.mark.byte()) {
        declined |= marks.simd_eq(4);
    }

    let mut faults = [zero; 4];
    let mut numbers = [S::u32s::splat(simd, 0); 4];
    for k in 0..4 {
        let (bytes, len) = (tails[k], lanes::spread_byte::<S>(lens, k));
        let first = distance.simd_eq(len) & distance.simd_gt(1);
        let minus = first & bytes.simd_eq(b'-');
        let mut skipped = distance.cast_signed().simd_gt(len.cast_signed());
        if !format.unsigned {
            skipped |= minus | first & bytes.simd_eq(b'+');
        }
        let mark = lanes::spread_byte::<S>(marks, k);
        skipped |= distance.simd_eq(mark) & bytes.simd_eq(format.mark.byte());
        let mut digits = skipped.select(zero, bytes - b'0');
        // A minus sets the low bit of its byte, and an invalid byte sets all bits. So one OR over a
        // row's bytes gives both its sign and whether it is invalid.
        faults[k] = digits.simd_gt(9).select(ones, minus.select(S::u8s::splat(simd, 1), zero));
        // Close the gap that the mark leaves, and append zeros up to the column's number of
        // decimals.
        let in_fraction = distance.simd_le(format.decimals);
        let from = positions + format.decimals - mark;
        let from = in_fraction.select(from + 1, from);
        digits = from.simd_lt(16).select(digits.swizzle_dyn_within_blocks(from & 15), zero);
        numbers[k] = eights::<S>(digits).bitcast();
    }
    let faults = lanes::any::<S>(faults);
    declined |= (faults & 0xFEFE_FEFE).simd_ne(0);

    let [high, low] = lanes::even_lanes::<S>(numbers);
    let (high, low, negative, half) = (high.widen(), low.widen(), faults.widen(), S::u64s::LEN);
    let mut declined = declined.to_bitmask();
    for (at, high, low, negative) in
        [(0, high.0, low.0, negative.0), (half, high.1, low.1, negative.1)]
    {
        let magnitude = (high * 100_000_000 + low).cast_signed();
        if format.unsigned {
            declined |= magnitude.simd_gt(i64::from(u32::MAX)).to_bitmask() << at;
        }
        negative.simd_eq(0).select(magnitude, -magnitude).store_slice(&mut out[at..at + half]);
    }
    declined
}

/// The value of each run of eight `digits`, which are bytes from 0 to 9 with the most significant
/// first.
#[inline(always)]
pub(super) fn eights<S: Simd>(digits: S::u8s) -> S::u64s {
    let fours: S::u64s = fours::<S>(digits).bitcast();
    (fours & 0xFFFF_FFFF) * 10_000 + (fours >> 32)
}

/// As [`eights`], for each run of four.
#[inline(always)]
pub(super) fn fours<S: Simd>(digits: S::u8s) -> S::i32s {
    Weights::skipping(digits.token(), None).fours(digits)
}

/// The multipliers that join adjacent digits into pairs, and adjacent pairs into fours.
struct Weights<S: Simd> {
    twos: S::u16s,
    fours: S::i16s,
}

impl<S: Simd> Weights<S> {
    /// The weights for runs of four digits. If `mark` is an index below 4, the byte there is the
    /// decimal mark, which must have been zeroed, and takes up no power of ten.
    #[inline(always)]
    fn skipping(simd: S, mark: Option<usize>) -> Self {
        let power = |places: Range<usize>| {
            places.fold(1, |power, place| if Some(place) == mark { power } else { 10 * power })
        };
        let twos = (power(3..4) << 8 | 1) << 16 | power(1..2) << 8 | 1;
        Self {
            twos: S::u32s::splat(simd, twos).bitcast(),
            fours: S::u32s::splat(simd, 1 << 16 | power(2..4)).bitcast(),
        }
    }

    /// The value of each run of four `digits`, with the most significant first.
    #[inline(always)]
    fn fours(&self, digits: S::u8s) -> S::i32s {
        let twos = (digits.bitcast::<S::u16s>() * self.twos) >> 8;
        twos.cast_signed().pairwise_dot_product(self.fours)
    }
}
