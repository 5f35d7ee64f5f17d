//! The vector parser of times.
//!
//! The times in a column are nearly always written alike. So the kernel takes a [`Shape`] from one of
//! the first rows, and then works in *steps* of as many rows as a vector has 32-bit lanes. In each step
//! it compares the rows with the shape, shuffles their digits into a fixed order, and converts the
//! dates to days. A row that has another shape or an unusual date is declined, which leaves it to the
//! plain parser. When no row of a step can be read, the kernel takes a new shape from there.

use fearless_simd::{Level, dispatch, prelude::*};

use super::plain::{split_fraction, unix_format};
use super::shape::{MAX_LEN, Shape};
use super::{DAY, EPOCH, ERA, Time, TimeFormat};
use crate::simd::blocks::each;
use crate::simd::{Aligned, gather, lanes};
use crate::table::fields::{Fields, GROUP};
use crate::table::value::digits::{self, decline};

/// The most shapes that are tried for one batch. A log has a new one when its month or zone changes.
const MAX_SHAPES: usize = 4;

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
        // Both are read as a number of microseconds. For present-day times that has 16 digits, which is
        // the most that the number kernel takes.
        let decimals = if *format == TimeFormat::UnixSeconds { 6 } else { 3 };
        digits::parse(level, unix_format(decimals), fields, numbers, declined);
        for (time, micros) in times.iter_mut().zip(&numbers[..fields.len()]) {
            let nanoseconds = micros.rem_euclid(1_000_000) as u32 * 1000;
            *time = Time { seconds: micros.div_euclid(1_000_000), nanoseconds };
        }
        return;
    }
    let mut done = 0;
    for attempt in 1..=MAX_SHAPES {
        let rest = fields.slice(done..fields.len());
        let shape = rest.iter().take(16).find_map(|field| Shape::of(format, field));
        let Some(shape) = shape.filter(|_| cfg!(target_endian = "little")) else { break };
        let may_stop = attempt < MAX_SHAPES;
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

/// Stores the Unix `seconds` of the rows from `from` on, and returns the row at which it stopped.
///
/// With `may_stop`, it stops before a step whose rows would all be declined, so that the caller can try
/// another shape. It never stops at the first step, so it always makes progress.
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
        let (pairs, is_misshapen) = read_digit_pairs(simd, shape, fields.text, starts);
        let (days, clock, is_impossible) = count_days::<S>(pairs);
        let (days, clock) = (days.widen(), clock.widen());
        let zero = -(EPOCH + ERA) * DAY - shape.offset;
        ((days.0 * DAY as u64 + clock.0).cast_signed() + zero)
            .store_slice(&mut seconds[..rows / 2]);
        ((days.1 * DAY as u64 + clock.1).cast_signed() + zero)
            .store_slice(&mut seconds[rows / 2..]);
        let to_decline =
            (is_misshapen | is_impossible | lens.simd_ne(shape.len as u32)).to_bitmask();
        if to_decline.count_ones() as usize == rows && may_stop && step > 0 {
            return from + step * rows;
        }
        if to_decline != 0 {
            decline(fields, from + step * rows, to_decline, declined);
        }
    }
    fields.len()
}

/// Reads the times at `starts` as two-digit numbers, and also returns which times don't have the shape.
///
/// Each row has a lane in each of four vectors, with a number in its low and its high 16 bits: the
/// century and the year within it, the month and the day, the hour and the minute, and the second
/// alone.
#[inline(always)]
fn read_digit_pairs<S: Simd>(
    simd: S,
    shape: &Shape,
    text: &[u8],
    starts: &[u32],
) -> ([S::u32s; 4], S::mask32s) {
    let mut digits = [lanes::repeat(simd, shape.fixed_digits); 4];
    let mut excess = [S::u8s::splat(simd, 0); 4];
    for block in 0..shape.len.div_ceil(16).min(MAX_LEN / 16) {
        let texts = gather::text_blocks::<S, 0>(simd, &text[16 * block..], starts);
        let template = lanes::repeat(simd, shape.template.as_chunks().0[block]);
        let limits = lanes::repeat(simd, shape.limits.as_chunks().0[block]);
        let digit_offsets = lanes::repeat(simd, shape.digit_offsets);
        let is_here = (digit_offsets >> 4).simd_eq(block as u8).to_vector().cast_unsigned();
        for k in 0..4 {
            let values = texts[k] ^ template;
            excess[k] |= values.saturating_sub(limits);
            digits[k] |= values.swizzle_dyn_within_blocks(digit_offsets & 15) & is_here;
        }
    }
    // In each 16-bit lane, this makes ten times the first digit plus the second.
    let pairs = each(
        #[inline(always)]
        |k| ((digits[k].bitcast::<S::u16s>() * (10 << 8 | 1)) >> 8).to_bytes(),
    );
    (lanes::all_lanes::<S>(pairs), lanes::any::<S>(excess).simd_ne(0))
}

/// Converts the numbers from [`read_digit_pairs`] into the days since 1 March of the year -400 and the
/// seconds since midnight. The mask has the times to decline, which are invalid or rare.
#[inline(always)]
fn count_days<S: Simd>(
    [year, month_and_day, hour_and_minute, second]: [S::u32s; 4],
) -> (S::u32s, S::u32s, S::mask32s) {
    let simd = year.token();
    let (month, day) = (month_and_day & 0xFFFF, month_and_day >> 16);
    let (century, year_of_century) = (year & 0xFFFF, year >> 16);
    // A year such as 1900 or 2000 is treated as having no leap day, so its 29 February is declined, and
    // the plain parser decides.
    let has_leap_day =
        month.simd_eq(2) & (year_of_century & 3).simd_eq(0) & year_of_century.simd_ne(0);
    let lengths = lanes::repeat(simd, [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0, 0, 0]);
    // A true mask is -1 as a vector, so subtracting it adds the leap day.
    let length = lengths.swizzle_dyn_within_blocks(month.min(13).to_bytes()).bitcast::<S::i32s>()
        - has_leap_day.to_vector();
    let latest = S::u32s::splat(simd, 59 << 16 | 23).bitcast::<S::u16s>();
    // Besides invalid times, this declines leap seconds, and the years before 100 and from 9900 on,
    // which a zone's offset could take out of range.
    let is_impossible = day.cast_signed().simd_gt(length)
        | day.simd_eq(0)
        | hour_and_minute
            .bitcast::<S::u16s>()
            .saturating_sub(latest)
            .bitcast::<S::u32s>()
            .simd_ne(0)
        | second.cast_signed().simd_gt(59)
        | (century - 1).simd_ge(98);

    // Years begin in March here, which puts a leap day at the end of its year. `is_early` is -1 for
    // January and February, which belong to the year before.
    let is_early = month.cast_signed().simd_lt(3).to_vector().cast_unsigned();
    let year = weighted_sum::<S>(year, 100, 1) + 400 + is_early;
    let month = month - 3 + (is_early & 12);
    // This is `year / 100`, by a multiplication.
    let centuries = weighted_sum::<S>(year, 5243, 0) >> 19;
    let before_year = (weighted_sum::<S>(year, 1461, 0) >> 2) - centuries + (centuries >> 2);
    // From March on, months average 30.6 days, or about 979 / 32. Rounded like this, the sum is exact.
    let before_month = (weighted_sum::<S>(month, 979, 0) + 15) >> 5;
    (
        before_year + before_month + day - 1,
        weighted_sum::<S>(hour_and_minute, 3600, 60) + second,
        is_impossible,
    )
}

/// The low half of each lane times `low`, plus the high half times `high`.
#[inline(always)]
fn weighted_sum<S: Simd>(lanes: S::u32s, low: u32, high: u32) -> S::u32s {
    let weights: S::i16s = S::u32s::splat(lanes.token(), high << 16 | low).bitcast();
    lanes.bitcast::<S::i16s>().pairwise_dot_product(weights).cast_unsigned()
}
