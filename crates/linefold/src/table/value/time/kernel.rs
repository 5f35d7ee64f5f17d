//! The vector parser of times that all have one shape. It declines whatever is unusual.

use fearless_simd::{Level, dispatch, prelude::*};

use super::plain::{split_fraction, unix_format};
use super::shape::{LONGEST, Shape};
use super::{DAY, EPOCH, ERA, Time, TimeFormat};
use crate::simd::blocks::each;
use crate::simd::{Aligned, gather, lanes};
use crate::table::fields::{Fields, GROUP};
use crate::table::value::digits::{self, decline};

/// The most shapes that are tried for one batch. A log has a new one when its month or zone changes.
const MOST_SHAPES: usize = 4;

/// Parses `fields` into `times`, and lists the rows that it declined. `numbers` is scratch space.
pub(in crate::table) fn parse(
    level: Level,
    format: &TimeFormat,
    fields: Fields<'_>,
    times: &mut [Time],
    numbers: &mut Aligned<i64>,
    declined: &mut Vec<usize>,
) {
    numbers.grow(fields.len() + GROUP);
    if let TimeFormat::UnixSeconds | TimeFormat::UnixMilliseconds = format {
        // Both are read as microseconds, which have the 16 digits that the number kernel takes.
        let decimals = if *format == TimeFormat::UnixSeconds { 6 } else { 3 };
        digits::parse(level, unix_format(decimals), fields, numbers, declined);
        for (time, micros) in times.iter_mut().zip(&numbers[..fields.len()]) {
            let nanoseconds = micros.rem_euclid(1_000_000) as u32 * 1000;
            *time = Time { seconds: micros.div_euclid(1_000_000), nanoseconds };
        }
        return;
    }
    let mut done = 0;
    for attempt in 1..=MOST_SHAPES {
        let rest = fields.slice(done..fields.len());
        let shape = rest.iter().take(16).find_map(|field| Shape::of(format, field));
        let Some(shape) = shape.filter(|_| cfg!(target_endian = "little")) else { break };
        let may_stop = attempt < MOST_SHAPES;
        let end = dispatch!(level, simd => parse_from(simd, &shape, fields, done, may_stop, numbers, declined));
        for (time, &seconds) in times[done..end].iter_mut().zip(&numbers[done..]) {
            *time = Time { seconds, nanoseconds: 0 };
        }
        if let Some(start) = shape.fraction {
            for (time, field) in times[done..end].iter_mut().zip(rest.iter()) {
                time.nanoseconds = split_fraction(field.get(start..).unwrap_or_default()).0;
            }
        }
        done = end;
        if done == fields.len() {
            return;
        }
    }
    declined.extend(done..fields.len());
}

/// Works out the `seconds` of the rows from `from` on. If it `may_stop`, it does so at a step in which
/// no row has the shape. Returns the row at which it stopped.
#[inline(always)]
fn parse_from<S: Simd>(
    simd: S,
    shape: &Shape,
    fields: Fields<'_>,
    from: usize,
    may_stop: bool,
    seconds: &mut [i64],
    declined: &mut Vec<usize>,
) -> usize {
    let rows = lanes::rows::<S>();
    let steps = fields.slice(from..fields.len()).steps(rows);
    for (step, ((starts, ends), seconds)) in
        steps.zip(seconds[from..].chunks_exact_mut(rows)).enumerate()
    {
        let lens = S::u32s::from_slice(simd, ends) - S::u32s::from_slice(simd, starts);
        let (pairs, is_misshapen) = read_pairs(simd, shape, fields.text, starts);
        let (days, clock, is_impossible) = count_days::<S>(pairs);
        let (days, clock) = (days.widen(), clock.widen());
        let zero = -(EPOCH + ERA) * DAY - shape.offset;
        ((days.0 * DAY as u64 + clock.0).cast_signed() + zero)
            .store_slice(&mut seconds[..rows / 2]);
        ((days.1 * DAY as u64 + clock.1).cast_signed() + zero)
            .store_slice(&mut seconds[rows / 2..]);
        let left = (is_misshapen | is_impossible | lens.simd_ne(shape.len as u32)).to_bitmask();
        if left.count_ones() as usize == rows && may_stop && step > 0 {
            return from + step * rows;
        }
        if left != 0 {
            decline(fields, from + step * rows, left, declined);
        }
    }
    fields.len()
}

/// The numbers of two digits in the times at `starts`, two to a lane, in the order of [`Shape::sources`].
#[inline(always)]
fn read_pairs<S: Simd>(
    simd: S,
    shape: &Shape,
    text: &[u8],
    starts: &[u32],
) -> ([S::u32s; 4], S::mask32s) {
    let mut digits = [lanes::repeat(simd, shape.given); 4];
    let mut excess = [S::u8s::splat(simd, 0); 4];
    for block in 0..shape.len.div_ceil(16).min(LONGEST / 16) {
        let texts = gather::text_blocks::<S, 0>(simd, &text[16 * block..], starts);
        let zeros = lanes::repeat(simd, shape.zeros.as_chunks().0[block]);
        let limits = lanes::repeat(simd, shape.limits.as_chunks().0[block]);
        let sources = lanes::repeat(simd, shape.sources);
        let is_here = (sources >> 4).simd_eq(block as u8).to_vector().cast_unsigned();
        for k in 0..4 {
            let values = texts[k] ^ zeros;
            excess[k] |= values.saturating_sub(limits);
            digits[k] |= values.swizzle_dyn_within_blocks(sources & 15) & is_here;
        }
    }
    let pairs = each(
        #[inline(always)]
        |k| ((digits[k].bitcast::<S::u16s>() * (10 << 8 | 1)) >> 8).bitcast(),
    );
    let ([first, second], [third, fourth]) =
        (lanes::first_lanes::<S>(pairs), lanes::last_lanes::<S>(pairs));
    ([first, second, third, fourth], lanes::any::<S>(excess).simd_ne(0))
}

/// The days since the March of the year -400, the seconds since midnight, and which times to decline.
#[inline(always)]
fn count_days<S: Simd>(
    [year, month_and_day, hour_and_minute, second]: [S::u32s; 4],
) -> (S::u32s, S::u32s, S::mask32s) {
    let simd = year.token();
    let (month, day) = (month_and_day & 0xFFFF, month_and_day >> 16);
    let (century, year_of_century) = (year & 0xFFFF, year >> 16);
    // The years that end a century are left to the plain parser on their leap day, if they have one.
    let has_leap_day =
        month.simd_eq(2) & (year_of_century & 3).simd_eq(0) & year_of_century.simd_ne(0);
    let lengths = lanes::repeat(simd, [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0, 0, 0]);
    let length = lengths.swizzle_dyn_within_blocks(month.min(13).to_bytes()).bitcast::<S::i32s>()
        - has_leap_day.to_vector();
    let latest = S::u32s::splat(simd, 59 << 16 | 23).bitcast::<S::u16s>();
    // So are leap seconds, and the first and last century, which a zone could take out of range.
    let is_impossible = day.cast_signed().simd_gt(length)
        | day.simd_eq(0)
        | hour_and_minute
            .bitcast::<S::u16s>()
            .saturating_sub(latest)
            .bitcast::<S::u32s>()
            .simd_ne(0)
        | second.cast_signed().simd_gt(59)
        | (century - 1).simd_ge(98);

    // Years begin in March, which puts a leap day at the end of its year.
    let is_early = month.cast_signed().simd_lt(3).to_vector().cast_unsigned();
    let year = weigh::<S>(year, 100, 1) + 400 + is_early;
    let month = month - 3 + (is_early & 12);
    let centuries = weigh::<S>(year, 5243, 0) >> 19;
    let before_year = (weigh::<S>(year, 1461, 0) >> 2) - centuries + (centuries >> 2);
    let before_month = (weigh::<S>(month, 979, 0) + 15) >> 5;
    (
        before_year + before_month + day - 1,
        weigh::<S>(hour_and_minute, 3600, 60) + second,
        is_impossible,
    )
}

/// The low half of each lane times `low`, plus the high half times `high`.
#[inline(always)]
fn weigh<S: Simd>(lanes: S::u32s, low: u32, high: u32) -> S::u32s {
    let weights: S::i16s = S::u32s::splat(lanes.token(), high << 16 | low).bitcast();
    lanes.bitcast::<S::i16s>().pairwise_dot_product(weights).cast_unsigned()
}
