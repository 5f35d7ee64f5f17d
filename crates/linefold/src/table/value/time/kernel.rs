//! The quick parsers of times in their usual widths. They decline whatever is unusual.
//!
//! Eight bytes are checked and turned into numbers at once, as one word, with no branch for a digit.

use fearless_simd::{Level, dispatch};

use super::plain::{month_named, offset, split_fraction, unix_format};
use super::{Time, TimeFormat};
use crate::simd::Aligned;
use crate::table::fields::{Fields, GROUP};
use crate::table::value::digits;

/// Parses `fields` into `times`, and lists the rows that it declined. `numbers` is scratch space.
pub(in crate::table) fn parse(
    level: Level,
    format: &TimeFormat,
    fields: Fields<'_>,
    times: &mut [Time],
    numbers: &mut Aligned<i64>,
    declined: &mut Vec<usize>,
) {
    match format {
        TimeFormat::Standard => {
            dispatch!(level, _ => each(fields, times, declined, standard));
        }
        TimeFormat::Pattern(pattern) => match FixedPattern::new(pattern) {
            Some(pattern) => each(fields, times, declined, |field| pattern.parse(field)),
            None => declined.extend(0..fields.len()),
        },
        TimeFormat::UnixSeconds | TimeFormat::UnixMilliseconds => {
            // Both are read as microseconds, which have the 16 digits that the number kernel takes.
            let decimals = if *format == TimeFormat::UnixSeconds { 6 } else { 3 };
            numbers.grow(fields.len() + GROUP);
            digits::parse(level, unix_format(decimals), fields, numbers, declined);
            for (time, micros) in times.iter_mut().zip(&numbers[..fields.len()]) {
                let nanoseconds = micros.rem_euclid(1_000_000) as u32 * 1000;
                *time = Time { seconds: micros.div_euclid(1_000_000), nanoseconds };
            }
        }
    }
}

#[inline(always)]
fn each(
    fields: Fields<'_>,
    times: &mut [Time],
    declined: &mut Vec<usize>,
    parse: impl Fn(&[u8]) -> Option<Time>,
) {
    for (row, (field, time)) in fields.iter().zip(times).enumerate() {
        match parse(field) {
            Some(parsed) => *time = parsed,
            None => declined.push(row),
        }
    }
}

#[inline(always)]
fn standard(field: &[u8]) -> Option<Time> {
    let (time, zone) = match field {
        [_, _, b'/', ..] => split_access_log(field)?,
        _ if field.len() == 10 => return Time::from_parts(date(field.first_chunk()?)?),
        _ => split_prefix(field)?,
    };
    if zone.is_empty() { Some(time) } else { time.to_utc(offset(zone)?) }
}

/// Takes `2024-03-01 15:42:07` and any fraction off the start of `text`.
#[inline(always)]
pub(super) fn split_prefix(text: &[u8]) -> Option<(Time, &[u8])> {
    let (head, rest) = text.split_first_chunk::<19>()?;
    let ([year, month, day, ..], clock) = (date(head.first_chunk()?)?, clock(head.last_chunk()?)?);
    let time = Time::from_parts([year, month, day, clock[0], clock[1], clock[2]])?;
    let (nanoseconds, rest) = split_fraction(rest);
    ((head[10] == b' ') | (head[10] == b'T')).then_some((Time { nanoseconds, ..time }, rest))
}

/// Takes `01/Mar/2024:15:42:07` off the start of `text`.
#[inline(always)]
fn split_access_log(text: &[u8]) -> Option<(Time, &[u8])> {
    let (head, rest) = text.split_first_chunk::<20>()?;
    let month = month_named([head[3], head[4], head[5]])?;
    let day_and_year = [head[0], head[1], head[6], head[7], head[8], head[9], head[10], head[11]];
    let [day, _, _, century, _, year, ..] = pairs(&day_and_year, b"00/0000:")?;
    let [hour, minute, second] = clock(head.last_chunk()?)?;
    let year = u32::from(century) * 100 + u32::from(year);
    Some((Time::from_parts([year, month, day.into(), hour, minute, second])?, rest))
}

/// The parts of the midnight of `2024-03-01`.
#[inline(always)]
fn date(text: &[u8; 10]) -> Option<[u32; 6]> {
    let century = pairs(text.first_chunk()?, b"0000-00-")?[0];
    let [year, _, _, month, _, _, day, _] = pairs(text.last_chunk()?, b"00-00-00")?;
    Some([u32::from(century) * 100 + u32::from(year), month.into(), day.into(), 0, 0, 0])
}

#[inline(always)]
fn clock(text: &[u8; 8]) -> Option<[u32; 3]> {
    let [hour, _, _, minute, _, _, second, _] = pairs(text, b"00:00:00")?;
    Some([hour.into(), minute.into(), second.into()])
}

/// For each byte, the number that it makes with the next. `text` must have a digit wherever `shape`
/// has a zero, and elsewhere the same byte as `shape`.
#[inline(always)]
fn pairs(text: &[u8; 8], shape: &[u8; 8]) -> Option<[u8; 8]> {
    let digits = u64::from_le_bytes(*text) ^ u64::from_le_bytes(*shape);
    // Adding this sets a byte's top bit if it is above 9, or in a mark's place above 0.
    let mut room = [0x7F; 8];
    for at in 0..8 {
        room[at] -= 9 * u8::from(shape[at] == b'0');
    }
    let excess = (digits.wrapping_add(u64::from_le_bytes(room)) | digits) & 0x8080_8080_8080_8080;
    (excess == 0).then(|| (digits * 10 + (digits >> 8)).to_le_bytes())
}

/// A pattern of numbers in full width, such as `%d/%m/%Y %H:%M`.
struct FixedPattern {
    /// A time in the pattern, with a zero for each digit.
    shape: Vec<u8>,
    /// Where the year, month, day, hour, minute and second start.
    starts: [Option<usize>; 6],
}

impl FixedPattern {
    fn new(pattern: &str) -> Option<Self> {
        let pattern = pattern.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S");
        let (mut shape, mut starts, mut bytes) = (Vec::new(), [None; 6], pattern.bytes());
        while let Some(byte) = bytes.next() {
            if byte != b'%' {
                shape.push(Some(byte).filter(|byte| !byte.is_ascii_digit())?);
                continue;
            }
            let letter = bytes.next()?;
            let part = b"YmdHMS".iter().position(|&known| known == letter)?;
            starts[part].replace(shape.len()).is_none().then_some(())?;
            shape.extend(if part == 0 { &b"0000"[..] } else { b"00" });
        }
        let has_no_gap = starts.is_sorted_by_key(Option::is_none) && starts[2].is_some();
        has_no_gap.then_some(Self { shape, starts })
    }

    #[inline]
    fn parse(&self, text: &[u8]) -> Option<Time> {
        let fits = |(&byte, &shape): (&u8, &u8)| byte ^ shape <= 9 * u8::from(shape == b'0');
        if text.len() != self.shape.len()
            || !text.iter().zip(&self.shape).fold(true, |all, it| all & fits(it))
        {
            return None;
        }
        let two = |at: usize| u32::from(text[at] - b'0') * 10 + u32::from(text[at + 1] - b'0');
        let mut parts = self.starts.map(|start| start.map_or(0, two));
        parts[0] = parts[0] * 100 + two(self.starts[0]? + 2);
        Time::from_parts(parts)
    }
}
