//! Dates and times.
//!
//! `plain` defines which texts are valid times. `kernel` parses many at once if they all have the same
//! `shape`, and leaves the others to the plain parser.

pub(in crate::table) mod kernel;
pub(in crate::table) mod plain;
mod shape;

use std::fmt;
use std::str::FromStr;

pub use plain::TimeFormat;

use crate::table::TableError;

const DAY: i64 = 86_400;
/// The days from 0000-03-01 to 1970-01-01.
const EPOCH: i64 = 719_468;
/// The days in 400 years, after which the calendar repeats.
const ERA: i64 = 146_097;

/// A date and time from the year 0 to 9999, to the nanosecond.
///
/// One that was written with an offset is in UTC, and one without is kept as it was written. A date
/// alone is its midnight. [`TimeFormat`] lists the forms that are read.
///
/// ```
/// use linefold::{Time, table::TimeUnit};
///
/// let time: Time = "2024-03-01T15:42:07.5+01:00".parse()?;
/// assert_eq!(time.to_string(), "2024-03-01T14:42:07.5");
/// assert_eq!(time.floor(TimeUnit::Month), "2024-03-01".parse()?);
/// assert_eq!(time.display(TimeUnit::Hour).to_string(), "2024-03-01T14:00");
/// assert!("2023-02-29".parse::<Time>().is_err());
/// # Ok::<(), linefold::BoxError>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time {
    pub(crate) seconds: i64,
    /// Below a billion, and counted forward from `seconds` even before 1970.
    pub(crate) nanoseconds: u32,
}

/// What a [`Time`] can be rounded down to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum TimeUnit {
    Minute,
    Hour,
    Day,
    Month,
    Year,
}

impl Time {
    /// The start of the year 0.
    pub const MIN: Self = Self { seconds: days_since_1970(0, 1, 1) * DAY, nanoseconds: 0 };

    /// The time that is this long after the start of 1970, or `None` if that is out of range.
    #[inline]
    pub fn from_unix(seconds: i64, nanoseconds: u32) -> Option<Self> {
        let years = const { Self::MIN.seconds..days_since_1970(10_000, 1, 1) * DAY };
        let is_valid = years.contains(&seconds) && nanoseconds < 1_000_000_000;
        is_valid.then_some(Self { seconds, nanoseconds })
    }

    /// Reads the date at the start of `text`, with its time if one follows, and returns the rest.
    ///
    /// This is for a time inside a longer line. The year comes first, and a zone is left in the rest.
    ///
    /// ```
    /// let (time, rest) = linefold::Time::split_prefix(b"2024/3/1 9:05 started").unwrap();
    /// assert_eq!((time.to_string().as_str(), rest), ("2024-03-01T09:05:00", &b" started"[..]));
    /// ```
    #[inline]
    pub fn split_prefix(text: &[u8]) -> Option<(Self, &[u8])> {
        shape::split_usual(text).or_else(|| plain::split_prefix(text))
    }

    /// The whole seconds since the start of 1970.
    #[inline]
    pub fn unix_seconds(self) -> i64 {
        self.seconds
    }

    /// The nanoseconds after [those](Self::unix_seconds).
    #[inline]
    pub fn nanosecond(self) -> u32 {
        self.nanoseconds
    }

    /// The year, the month from 1, and the day from 1.
    #[inline]
    pub fn date(self) -> (u16, u8, u8) {
        // Years begin in March here, which puts a leap day at the end of its year. Days are counted
        // from the year -400, so that none is negative. Each line splits off one unit by its average
        // length: a century has `ERA / 4` days, a year 1461 / 4, and a month 153 / 5.
        let days = (self.seconds.div_euclid(DAY) + EPOCH + ERA) as u32;
        let (century, day) = ((4 * days + 3) / ERA as u32, (4 * days + 3) % ERA as u32 / 4);
        let (year, day) = ((4 * day + 3) / 1461, (4 * day + 3) % 1461 / 4);
        let (month, day) = ((5 * day + 2) / 153, (5 * day + 2) % 153 / 5);
        let year = 100 * century + year + u32::from(month >= 10) - 400;
        (year as u16, ((month + 2) % 12 + 1) as u8, day as u8 + 1)
    }

    /// The hour, the minute and the second.
    #[inline]
    pub fn clock(self) -> (u8, u8, u8) {
        let seconds = self.seconds.rem_euclid(DAY);
        ((seconds / 3600) as u8, (seconds / 60 % 60) as u8, (seconds % 60) as u8)
    }

    /// The start of the minute, hour, day, month or year.
    #[inline]
    #[must_use]
    pub fn floor(self, unit: TimeUnit) -> Self {
        let seconds = match unit {
            TimeUnit::Minute => self.seconds - self.seconds.rem_euclid(60),
            TimeUnit::Hour => self.seconds - self.seconds.rem_euclid(3600),
            TimeUnit::Day => self.seconds - self.seconds.rem_euclid(DAY),
            TimeUnit::Month | TimeUnit::Year => {
                let (year, month, _) = self.date();
                let month = if unit == TimeUnit::Year { 1 } else { month };
                days_since_1970(year.into(), month.into(), 1) * DAY
            }
        };
        Self { seconds, nanoseconds: 0 }
    }

    /// Shows no more than `unit` needs: `2024-03-01T15:00`, `2024-03-01`, `2024-03` or `2024`.
    pub fn display(self, unit: TimeUnit) -> impl fmt::Display {
        let time = self.floor(unit);
        let ((year, month, day), (hour, minute, _)) = (time.date(), time.clock());
        fmt::from_fn(move |f| match unit {
            TimeUnit::Year => write!(f, "{year:04}"),
            TimeUnit::Month => write!(f, "{year:04}-{month:02}"),
            TimeUnit::Day => write!(f, "{year:04}-{month:02}-{day:02}"),
            _ => write!(f, "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}"),
        })
    }

    /// The time in UTC, given that it was written `offset` seconds ahead of that.
    #[inline]
    fn to_utc(self, offset: i64) -> Option<Self> {
        Self::from_unix(self.seconds - offset, self.nanoseconds)
    }

    /// The time with these parts, or `None` if there is no such date or time of day. The year must be
    /// below 10,000.
    #[inline(always)]
    fn from_parts([year, month, day, hour, minute, second]: [u32; 6]) -> Option<Self> {
        const LENGTHS: [u8; 16] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0, 0, 0];
        let is_leap_year = || year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let is_day = day.wrapping_sub(1) < LENGTHS[month.min(15) as usize].into()
            || (month, day) == (2, 29) && is_leap_year();
        if !is_day || (hour > 23) | (minute > 59) | (second > 60) {
            return None;
        }
        // A leap second counts as the second before it, as it does in Unix time.
        let clock = hour * 3600 + minute * 60 + second.min(59);
        Some(Self {
            seconds: days_since_1970(year, month, day) * DAY + i64::from(clock),
            nanoseconds: 0,
        })
    }
}

#[inline(always)]
const fn days_since_1970(year: u32, month: u32, day: u32) -> i64 {
    // Years begin in March here, and are counted from -400 so that none is negative.
    const SINCE_MARCH: [u16; 16] =
        [0, 306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275, 0, 0, 0];
    let year = year + 400 - (month < 3) as u32;
    let before_year = year * 1461 / 4 - year / 100 + year / 400;
    (before_year + SINCE_MARCH[month as usize % 16] as u32 + day) as i64 - 1 - EPOCH - ERA
}

impl FromStr for Time {
    type Err = TableError;

    fn from_str(text: &str) -> Result<Self, TableError> {
        TimeFormat::Standard.parse(text.as_bytes())
    }
}

/// As `2024-03-01T15:42:07`, with a fraction if there is one.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{:02}", self.display(TimeUnit::Minute), self.clock().2)?;
        match self.nanoseconds {
            0 => Ok(()),
            nanoseconds => write!(f, ".{}", format!("{nanoseconds:09}").trim_end_matches('0')),
        }
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
