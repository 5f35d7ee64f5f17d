//! The plain parser of times, which alone defines what is valid.

use std::ops::RangeInclusive;

use jiff::fmt::strtime::{self, BrokenDownTime};

use super::Time;
use crate::table::column::Kind;
use crate::table::fields::trim;
use crate::table::value::Notation;
use crate::table::value::decimal::Format;
use crate::table::{TableError, excerpt};

/// How the times of a column are written. Day and month are never guessed.
///
/// A string converts into one: `unix`, `unix-ms`, or else a pattern.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimeFormat {
    /// The forms that have only one reading:
    ///
    /// - ISO 8601 and RFC 3339, with `T` or a space, such as `2024-03-01 15:42:07.5+01:00`. The zone,
    ///   the seconds or the whole time may be left out.
    /// - Other dates with the year first: `2024/3/1`, `2024.3.1` and `20240301`.
    /// - An access log's `01/Mar/2024:15:42:07 +0100`.
    #[default]
    Standard,
    /// Seconds since 1970, perhaps with a fraction.
    UnixSeconds,
    /// Milliseconds since 1970, perhaps with a fraction.
    UnixMilliseconds,
    /// A [`strptime` pattern](https://docs.rs/jiff/latest/jiff/fmt/strtime/) such as `%d/%m/%Y %H:%M`.
    /// It needs a year, a month and a day.
    Pattern(String),
}

impl From<&str> for TimeFormat {
    fn from(text: &str) -> Self {
        match text {
            "unix" => Self::UnixSeconds,
            "unix-ms" => Self::UnixMilliseconds,
            pattern => Self::Pattern(pattern.into()),
        }
    }
}

impl TimeFormat {
    /// Reads one time.
    ///
    /// ```
    /// let time = linefold::table::TimeFormat::from("%d.%m.%Y").parse(b"1.3.2024")?;
    /// assert_eq!(time.date(), (2024, 3, 1));
    /// # Ok::<(), linefold::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `text` is in another form, or is not in the calendar.
    pub fn parse(&self, text: &[u8]) -> Result<Time, TableError> {
        let time = match (trim(text), self) {
            ([], _) => return Err(TableError::MissingValue),
            (text, Self::Standard) => parse_year_first(text).or_else(|| parse_access_log(text)),
            (text, Self::UnixSeconds) => parse_unix(text, 9),
            (text, Self::UnixMilliseconds) => parse_unix(text, 6),
            (text, Self::Pattern(pattern)) => parse_pattern(pattern, text),
        };
        time.ok_or_else(|| TableError::NotATime { text: excerpt(trim(text)) })
    }

    /// A message for a pattern that can't give a whole date, or `None` if the format is usable. A
    /// pattern is tested by writing a known date with it, and reading that back.
    pub(in crate::table) fn flaw(&self) -> Option<String> {
        let Self::Pattern(pattern) = self else { return None };
        let sample =
            jiff::civil::date(2024, 11, 23).to_zoned_datetime(jiff::tz::TimeZone::UTC).ok()?;
        let text = strtime::format(pattern, &sample).unwrap_or_default();
        let is_read_back =
            self.parse(text.as_bytes()).is_ok_and(|time| time.date() == (2024, 11, 23));
        let advice = "needs a year, a month and a day, as %d/%m/%Y has";
        (!is_read_back).then(|| format!("the time format {pattern:?} {advice}"))
    }
}

pub(in crate::table) fn split_prefix(text: &[u8]) -> Option<(Time, &[u8])> {
    let mut rest = Unparsed(text);
    let [year, month, day] = rest.date()?;
    let mut after_clock = rest;
    let ([hour, minute, second], nanoseconds) =
        after_clock.clock_after_date().inspect(|_| rest = after_clock).unwrap_or_default();
    let time = Time::from_parts([year, month, day, hour, minute, second])?;
    Some((Time { nanoseconds, ..time }, rest.0))
}

fn parse_year_first(text: &[u8]) -> Option<Time> {
    let (time, rest) = Time::split_prefix(text)?;
    // After a date alone, `-05` is more likely an hour or a mistake than a zone.
    let has_clock = text[..text.len() - rest.len()].iter().any(|byte| b":Tt".contains(byte));
    time.to_utc(if has_clock || rest.is_empty() { offset(rest)? } else { return None })
}

fn parse_access_log(text: &[u8]) -> Option<Time> {
    let mut rest = Unparsed(match text {
        [b'[', inside @ .., b']'] => inside,
        _ => text,
    });
    let day = rest.number(1..=2)?;
    rest.one_of(b"/")?;
    let name;
    (name, rest.0) = rest.0.split_first_chunk()?;
    rest.one_of(b"/")?;
    let year = rest.number(4..=4)?;
    rest.one_of(b": ")?;
    let ([hour, minute, second], nanoseconds) = rest.clock()?;
    let time = Time::from_parts([year, month_named(*name)?, day, hour, minute, second])?;
    Time { nanoseconds, ..time }.to_utc(offset(rest.0)?)
}

#[inline]
pub(super) fn month_named(name: [u8; 3]) -> Option<u32> {
    let names = b"janfebmaraprmayjunjulaugsepoctnovdec".as_chunks::<3>().0;
    let name = name.map(|letter| letter.to_ascii_lowercase());
    Some(names.iter().position(|&known| known == name)? as u32 + 1)
}

/// Parses all of `text` as a zone, and returns how many seconds that is ahead of UTC. No zone counts as
/// UTC.
#[inline(always)]
pub(super) fn offset(text: &[u8]) -> Option<i64> {
    let two = |tens: u8, ones: u8| {
        let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
        (tens < 10 && ones < 10).then(|| i64::from(tens * 10 + ones))
    };
    let (sign, hours, minutes) = match *text.strip_prefix(b" ").unwrap_or(text) {
        [] | [b'Z' | b'z'] | [b'U', b'T', b'C'] | [b'G', b'M', b'T'] => return Some(0),
        [sign, a, b, b':', c, d] | [sign, a, b, c, d] => (sign, two(a, b)?, two(c, d)?),
        [sign, a, b] => (sign, two(a, b)?, 0),
        _ => return None,
    };
    let seconds = (hours < 24 && minutes < 60).then_some(hours * 3600 + minutes * 60)?;
    matches!(sign, b'+' | b'-').then_some(if sign == b'-' { -seconds } else { seconds })
}

/// The format that reads a Unix time as an integer, multiplied by ten to the power of `decimals`.
pub(super) fn unix_format(decimals: u8) -> Format {
    Format::new(Kind::Decimal { decimals }, Notation::POINT)
}

/// `decimals` is the decimal place that counts nanoseconds: 9 for seconds, and 6 for milliseconds.
fn parse_unix(text: &[u8], decimals: u8) -> Option<Time> {
    // A count of nanoseconds fits an `i64` only until 2262, so later times are read as microseconds.
    let read = |decimals, per_second: i64| {
        let units = unix_format(decimals).parse(text).ok().filter(|_| !text.contains(&b','))?;
        let nanoseconds = units.rem_euclid(per_second) * (1_000_000_000 / per_second);
        Time::from_unix(units.div_euclid(per_second), nanoseconds as u32)
    };
    read(decimals, 1_000_000_000).or_else(|| read(decimals - 3, 1_000_000))
}

fn parse_pattern(pattern: &str, text: &[u8]) -> Option<Time> {
    let parts = BrokenDownTime::parse(pattern, text).ok()?;
    let offset = match parts.offset() {
        // Without the rules of a named zone, there is no way to UTC.
        None if parts.iana_time_zone().is_some() => return None,
        offset => offset.unwrap_or(jiff::tz::Offset::UTC),
    };
    let time = match parts.timestamp() {
        Some(timestamp) => jiff::tz::Offset::UTC.to_datetime(timestamp),
        None => parts.to_datetime().ok()?,
    };
    // `%Y` would read `24` as the year 24, so a year below 1000 must be written with four digits.
    let year = u32::try_from(time.year()).ok().filter(|&year| {
        year >= 1000 || memchr::memmem::find(text, format!("{year:04}").as_bytes()).is_some()
    })?;
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()]
            .map(|part| part as u32);
    let seconds = Time::from_parts([year, month, day, hour, minute, second])?.seconds;
    let offset = if parts.timestamp().is_some() { 0 } else { offset.seconds() };
    Time { seconds, nanoseconds: time.subsec_nanosecond() as u32 }.to_utc(offset.into())
}

/// The nanoseconds of a fraction such as `.25` at the start of `text`, if any, and the rest.
#[inline(always)]
pub(super) fn split_fraction(text: &[u8]) -> (u32, &[u8]) {
    let [b'.', b'0'..=b'9', ..] = text else { return (0, text) };
    let (mut nanoseconds, mut weight, mut rest) = (0, 100_000_000, &text[1..]);
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        (nanoseconds, weight, rest) =
            (nanoseconds + weight * u32::from(digit - b'0'), weight / 10, after);
    }
    (nanoseconds, rest)
}

/// The text that is still to be read.
#[derive(Clone, Copy)]
struct Unparsed<'a>(&'a [u8]);

impl Unparsed<'_> {
    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first().filter(|(first, _)| bytes.contains(first))?;
        self.0 = rest;
        Some(first)
    }

    fn number(&mut self, digits: RangeInclusive<usize>) -> Option<u32> {
        let len =
            self.0.iter().take(*digits.end()).take_while(|byte| byte.is_ascii_digit()).count();
        let (number, rest) = self.0.split_at(len);
        self.0 = rest;
        let value = number.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'));
        digits.contains(&len).then_some(value)
    }

    fn date(&mut self) -> Option<[u32; 3]> {
        let year = self.number(4..=4)?;
        let Some(mark) = self.one_of(b"-/.") else {
            return Some([year, self.number(2..=2)?, self.number(2..=2)?]);
        };
        let month = self.number(1..=2)?;
        self.one_of(&[mark])?;
        Some([year, month, self.number(1..=2)?])
    }

    fn clock_after_date(&mut self) -> Option<([u32; 3], u32)> {
        let mark = self.one_of(b" Tt")?;
        self.0 = self.0.trim_ascii_start();
        let start = *self;
        self.clock().or_else(|| {
            // After a `T`, ISO 8601 also has `154207`, `1542` and `15`.
            *self = start;
            let digits = self.0.iter().take_while(|byte| byte.is_ascii_digit()).count();
            (mark != b' ' && matches!(digits, 2 | 4 | 6)).then_some(())?;
            let clock = [(); 3].map(|()| self.number(2..=2).unwrap_or(0));
            Some((clock, if digits == 6 { self.fraction() } else { 0 }))
        })
    }

    /// Reads `9:05`, `09:05:07` or `09:05:07.25`.
    fn clock(&mut self) -> Option<([u32; 3], u32)> {
        let hour = self.number(1..=2)?;
        self.one_of(b":")?;
        let minute = self.number(1..=2)?;
        Some(match self.one_of(b":") {
            Some(_) => ([hour, minute, self.number(1..=2)?], self.fraction()),
            None => ([hour, minute, 0], 0),
        })
    }

    fn fraction(&mut self) -> u32 {
        let nanoseconds;
        (nanoseconds, self.0) = split_fraction(self.0);
        nanoseconds
    }
}
