//! The date in a row's second field.

use common::dates;
use jiff::civil::{Date, date};
use jiff::fmt::strtime;
use linefold::excerpt;

/// How dates are written: as a `strptime` format says, or by default with the year first.
#[derive(Clone, Debug, Default)]
pub struct DateFormat(Option<String>);

impl DateFormat {
    pub fn new(format: &str) -> Result<Self, &'static str> {
        // Times are cut off the fields, and so off their format too.
        let times = ["%H", "%-H", "%I", "%-I", "%k", "%l", "%R", "%T"];
        let end = times.iter().filter_map(|time| format.find(time)).min();
        let format = end.map_or(format, |end| format[..end].trim_end_matches([' ', 'T']));
        let (this, sample) = (Self(Some(format.trim().into())), date(2026, 11, 23));
        match strtime::format(format, sample) {
            Ok(text) if this.parse(text.as_bytes()) == Ok(sample) => Ok(this),
            _ => Err("expected a format with a year, a month and a day, such as %d/%m/%Y"),
        }
    }

    /// Reads a field that has no time.
    pub fn parse(&self, text: &[u8]) -> Result<Date, String> {
        let text = text.trim_ascii();
        let date = match &self.0 {
            Some(format) => Date::strptime(format, text).ok().filter(|date| date.year() >= 0),
            None => dates::parse_date(text),
        };
        date.ok_or_else(|| {
            let has_year = text.get(..4).is_some_and(|year| year.iter().all(u8::is_ascii_digit));
            let shown = excerpt(text);
            match &self.0 {
                _ if text.is_empty() => "a date is missing".into(),
                Some(format) => format!("\"{shown}\" is not a date in the --date-format {format}"),
                None if has_year && text.len() != 8 => format!("\"{shown}\" is not a date"),
                None => format!(
                    "\"{shown}\" is not a date with the year first; for another order give \
                     --date-format, such as %d/%m/%Y or %m/%d/%Y"
                ),
            }
        })
    }
}

/// A field no longer than this has no time.
pub const SHORT: usize = "2026-02-03".len();

/// `field` without a time such as ` 9:30`, `T09:30:00Z` or `T093000`.
#[inline]
pub fn without_time(field: &[u8]) -> &[u8] {
    let is_time = |at: usize| {
        matches!(
            field.get(at - 1..),
            Some(
                [_, b' ', b'0'..=b'9', b':', b'0'..=b'9', ..]
                    | [_, b' ', b'0'..=b'9', b'0'..=b'9', b':', b'0'..=b'9', ..]
                    | [b'0'..=b'9', b'T', b'0'..=b'9', ..]
            )
        )
    };
    if is_time(SHORT) {
        return &field[..SHORT];
    }
    &field[..(1..field.len()).find(|&at| is_time(at)).unwrap_or(field.len())]
}
