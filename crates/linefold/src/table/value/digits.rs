//! The vector parsers of numbers. They decline whatever is unusual, and never word an error.
//!
//! Both load the bytes before each field's end, so that equal powers of ten line up.

use std::ops::Range;

use fearless_simd::{Level, dispatch, i16x32, i64x8, prelude::*, u8x64, u16x32, u32x16, u64x8};

use super::decimal::Format;
use crate::simd::{blocks, gather, set_bits};
use crate::table::fields::{Fields, GROUP};

/// Parses `fields` into `values`, which has room for whole groups, and lists the rows it declined.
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
    if dispatch!(level, simd => all_narrow(simd, format, fields, values)) {
        return;
    }
    match format.decimals {
        0 => all_wide::<false>(level, format, fields, values, declined),
        _ => all_wide::<true>(level, format, fields, values, declined),
    }
}

fn all_wide<const FRACTION: bool>(
    level: Level,
    format: Format,
    fields: Fields<'_>,
    values: &mut [i64],
    declined: &mut Vec<usize>,
) {
    dispatch!(level, simd => {
        let groups = fields.groups().zip(values.as_chunks_mut().0);
        for (first, ((starts, ends), values)) in (0..).step_by(GROUP).zip(groups) {
            let lens = u32x16::load_array_ref(simd, ends) - u32x16::load_array_ref(simd, starts);
            let tails = gather::text_blocks::<_, 16>(simd, fields.text, ends);
            let left = parse_wide::<_, FRACTION>(format, tails, lens, values);
            if left != 0 {
                declined.extend(set_bits(left).map(|row| first + row).filter(|&row| row < fields.len()));
            }
        }
    });
}

/// Parses all the fields with [`Narrow`], or else returns false.
#[inline(always)]
fn all_narrow<S: Simd>(simd: S, format: Format, fields: Fields<'_>, values: &mut [i64]) -> bool {
    let Some(narrow) = Narrow::new(simd, format) else { return false };
    let mut faults = u64x8::splat(simd, 0);
    for ((starts, ends), values) in fields.groups().zip(values.as_chunks_mut::<GROUP>().0) {
        let lens = u32x16::load_array_ref(simd, ends) - u32x16::load_array_ref(simd, starts);
        let lead = u32x16::splat(simd, 8) - lens;
        if lead.simd_ge(8).any_true() {
            return false;
        }
        let (low, high) = ((lead << 3) & 63).widen();
        let words = gather::words_before(simd, fields.text, ends);
        narrow.values(words[0], low, &mut faults).store_slice(&mut values[..8]);
        narrow.values(words[1], high, &mut faults).store_slice(&mut values[8..]);
    }
    faults.simd_eq(0).all_true()
}

/// The parser for at most 8 bytes that have exactly the column's number of decimals.
struct Narrow<S: Simd> {
    /// A zero in each digit's place, and the mark in its own.
    zeros: u64x8<S>,
    /// How far above that each byte may be.
    limits: u8x64<S>,
    /// The bytes that every number has, after its sign.
    least: u64x8<S>,
    /// What a first byte that is a minus comes to; or in an unsigned column, what none does.
    minus: u64x8<S>,
    weights: Weights<S>,
}

impl<S: Simd> Narrow<S> {
    #[inline(always)]
    fn new(simd: S, format: Format) -> Option<Self> {
        let decimals = usize::from(format.decimals);
        if decimals > 6 || decimals == 3 && format.doubts(format.mark.byte()) {
            return None;
        }
        let (mut zeros, mut limits) = ([b'0'; 8], [9; 8]);
        let mark = (decimals > 0).then(|| 7 - decimals);
        if let Some(mark) = mark {
            (zeros[mark], limits[mark]) = (format.mark.byte(), 0);
        }
        Some(Self {
            zeros: u64x8::splat(simd, u64::from_le_bytes(zeros)),
            limits: u64x8::splat(simd, u64::from_le_bytes(limits)).to_bytes(),
            least: u64x8::splat(simd, u64::MAX << (8 * mark.map_or(7, |mark| mark - 1))),
            minus: u64x8::splat(simd, if format.unsigned { u64::MAX } else { 0 }),
            weights: Weights::skipping(simd, mark),
        })
    }

    /// The values of the fields that follow `lead` bits of `words`.
    #[inline(always)]
    fn values(&self, words: u64x8<S>, lead: u64x8<S>, faults: &mut u64x8<S>) -> i64x8<S> {
        let field = u64x8::splat(words.token(), u64::MAX) << lead;
        let after_first = field << 8;
        let dashes = u64::from_ne_bytes([b'-'; 8]);
        let negative = ((words ^ dashes) & (field ^ after_first)).simd_eq(self.minus);
        let unsigned = negative.select(after_first, field);
        let digits = (words ^ self.zeros) & unsigned;
        let excess: u64x8<S> = digits.to_bytes().saturating_sub(self.limits).bitcast();
        *faults |= excess | self.least & !unsigned;
        let size = self.weights.eights(digits.to_bytes()).cast_signed();
        negative.select(-size, size)
    }
}

/// The parser for at most 16 bytes, with the mark anywhere or nowhere.
///
/// Returns a bit for each row that it declined.
#[inline(always)]
fn parse_wide<S: Simd, const FRACTION: bool>(
    format: Format,
    tails: [u8x64<S>; 4],
    lens: u32x16<S>,
    out: &mut [i64; GROUP],
) -> u64 {
    let simd = lens.token();
    let (zero, ones) = (u8x64::splat(simd, 0), u8x64::splat(simd, u8::MAX));
    // How far each byte is from the field's end: 16 for the first, 1 for the last.
    let distance = u8x64::splat(simd, 16) - blocks::positions(simd);
    let mut declined = (lens - 1).simd_ge(16);

    // The distance of each row's mark, or zero.
    let mut marks = u32x16::splat(simd, 0);
    if FRACTION {
        // Several marks give some distance, and at least one of them then fails as a digit.
        marks = blocks::any(blocks::each(
            #[inline(always)]
            |k| {
                let inside = distance.simd_le(blocks::spread_byte(lens, k));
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
    }

    let mut faults = [zero; 4];
    let mut numbers = [u32x16::splat(simd, 0); 4];
    for k in 0..4 {
        let (bytes, len) = (tails[k], blocks::spread_byte(lens, k));
        let first = distance.simd_eq(len) & distance.simd_gt(1);
        let minus = first & bytes.simd_eq(b'-');
        let mut skipped = distance.simd_gt(len);
        if !format.unsigned {
            skipped |= minus | first & bytes.simd_eq(b'+');
        }
        let mark = blocks::spread_byte(marks, k);
        if FRACTION {
            skipped |= distance.simd_eq(mark) & bytes.simd_eq(format.mark.byte());
        }
        let mut digits = skipped.select(zero, bytes - b'0');
        // One fold carries both: the low bit is the sign, and any other is a fault.
        faults[k] = digits.simd_gt(9).select(ones, minus.select(u8x64::splat(simd, 1), zero));
        if FRACTION {
            // Close the gap that the mark leaves, and move the units to their place.
            let in_fraction = distance.simd_le(format.decimals);
            let from = blocks::positions(simd) + format.decimals - mark;
            let from = in_fraction.select(from + 1, from);
            digits = from.simd_lt(16).select(digits.swizzle_dyn_within_blocks(from & 15), zero);
        }
        numbers[k] = Weights::skipping(simd, None).eights(digits).bitcast();
    }
    let faults = blocks::any(faults);
    declined |= (faults & 0xFEFE_FEFE).simd_ne(0);

    let [high, low] = blocks::even_lanes(numbers);
    let (high, low, negative) = (high.widen(), low.widen(), faults.widen());
    let mut declined = declined.to_bitmask();
    for (at, high, low, negative) in
        [(0, high.0, low.0, negative.0), (8, high.1, low.1, negative.1)]
    {
        let size: i64x8<S> = (high * 100_000_000 + low).cast_signed();
        if format.unsigned {
            declined |= size.simd_gt(i64::from(u32::MAX)).to_bitmask() << at;
        }
        negative.simd_eq(0).select(size, -size).store_slice(&mut out[at..at + 8]);
    }
    declined
}

/// The factors that join digits in twos, those in fours, and those in eights.
pub(super) struct Weights<S: Simd> {
    twos: u16x32<S>,
    fours: i16x32<S>,
    eights: u64x8<S>,
}

impl<S: Simd> Weights<S> {
    /// For runs of eight bytes that are all digits, but for a zero in the `mark`'s place.
    #[inline(always)]
    pub(super) fn skipping(simd: S, mark: Option<usize>) -> Self {
        let power = |places: Range<usize>| {
            10_u64.pow(places.filter(|&place| Some(place) != mark).count() as u32)
        };
        let twos = (0..4).map(|at| (power(2 * at + 1..2 * at + 2) << 8 | 1) << (16 * at));
        let fours = (0..2).map(|at| (1 << 16 | power(4 * at + 2..4 * at + 4)) << (32 * at));
        Self {
            twos: u64x8::splat(simd, twos.sum()).bitcast(),
            fours: u64x8::splat(simd, fours.sum()).bitcast(),
            eights: u64x8::splat(simd, power(4..8) & 0xFFFF),
        }
    }

    /// The value of each run, whose first digit is its highest.
    #[inline(always)]
    pub(super) fn eights(&self, digits: u8x64<S>) -> u64x8<S> {
        let twos = (digits.bitcast::<u16x32<S>>() * self.twos) >> 8;
        let fours: u64x8<S> = twos.cast_signed().pairwise_dot_product(self.fours).bitcast();
        (fours & 0xFFFF_FFFF) * self.eights + (fours >> 32)
    }
}
