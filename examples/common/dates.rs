//! Dates and times that start with the year, as logs and spreadsheets write them.
//!
//! This only finds the numbers. Whether they are a day of the calendar is for jiff to say.

use std::ops::RangeInclusive;

use jiff::civil::{Date, DateTime, Time};

/// Reads `2026-02-03`, `2026/2/3`, `2026.2.3` or `20260203`.
pub fn parse_date(text: &[u8]) -> Option<Date> {
    let mut rest = Cursor(text.trim_ascii());
    rest.date().filter(|_| rest.0.is_empty())
}

/// Reads a date as [`parse_date`] does, then spaces or `T`, then `9:05`, `09:05:07` or `09:05:07.25`.
#[inline]
pub fn parse_date_time(text: &[u8]) -> Option<DateTime> {
    let mut rest = Cursor(text.trim_ascii());
    let date = rest.date()?;
    rest.one_of(b" T")?;
    rest.0 = rest.0.trim_ascii_start();
    let time = rest.time()?;
    rest.0.is_empty().then(|| date.to_datetime(time))
}

/// The text that is still to be read.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    #[inline]
    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first().filter(|(first, _)| bytes.contains(first))?;
        self.0 = rest;
        Some(first)
    }

    #[inline]
    fn number(&mut self, digits: RangeInclusive<usize>) -> Option<i32> {
        let (mut number, mut len) = (0, 0);
        while len < *digits.end()
            && let Some(digit @ b'0'..=b'9') = self.0.get(len)
        {
            (number, len) = (number * 10 + i32::from(digit - b'0'), len + 1);
        }
        self.0 = &self.0[len..];
        digits.contains(&len).then_some(number)
    }

    #[inline]
    fn date(&mut self) -> Option<Date> {
        let year = self.number(4..=4)?;
        let (month, day) = match self.one_of(b"-/.") {
            Some(mark) => {
                (self.number(1..=2)?, self.one_of(&[mark]).and_then(|_| self.number(1..=2))?)
            }
            None => (self.number(2..=2)?, self.number(2..=2)?),
        };
        Date::new(year as i16, month as i8, day as i8).ok()
    }

    #[inline]
    fn time(&mut self) -> Option<Time> {
        let hour = self.number(1..=2)?;
        self.one_of(b":")?;
        let minute = self.number(1..=2)?;
        let (mut second, mut nanoseconds) = (0, 0);
        if self.one_of(b":").is_some() {
            second = self.number(1..=2)?;
            if self.one_of(b".").is_some() {
                let before = self.0.len();
                let fraction = self.number(1..=9)?;
                nanoseconds = fraction * 10_i32.pow(9 - (before - self.0.len()) as u32);
            }
        }
        Time::new(hour as i8, minute as i8, second as i8, nanoseconds).ok()
    }
}
