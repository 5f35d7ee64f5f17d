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
/// Returns it with the rest of `text`. Spaces around it are dropped.
#[inline(always)]
pub fn split_date_time(text: &[u8]) -> Option<(DateTime, &[u8])> {
    match text.split_first_chunk() {
        Some((usual, rest @ [b',', ..])) if let Some(time) = parse_usual(usual) => {
            Some((time, rest))
        }
        _ => split_any(text),
    }
}

/// Reads exactly the form `2026-02-03 09:05:07`, with no branch for each digit.
#[inline(always)]
fn parse_usual(text: &[u8; 19]) -> Option<DateTime> {
    let (least, most) = (b"0000-00-00 00:00:00", b"9999-99-99 99:99:99");
    let fits = |at: usize| text[at].wrapping_sub(least[at]) <= most[at] - least[at];
    if !(0..19).fold(true, |all, at| all & fits(at)) {
        return None;
    }
    let two = |at: usize| ((text[at] - b'0') * 10 + (text[at + 1] - b'0')) as i8;
    let date = Date::new(i16::from(two(0)) * 100 + i16::from(two(2)), two(5), two(8)).ok()?;
    Some(date.to_datetime(Time::new(two(11), two(14), two(17), 0).ok()?))
}

fn split_any(text: &[u8]) -> Option<(DateTime, &[u8])> {
    let mut rest = Cursor(text.trim_ascii_start());
    let date = rest.date()?;
    rest.one_of(b" T")?;
    rest.0 = rest.0.trim_ascii_start();
    Some((date.to_datetime(rest.time()?), rest.0.trim_ascii_start()))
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
