//! The date in a row's second field.

use jiff::civil::{Date, date};
use jiff::fmt::strtime;
use linefold::{Time, excerpt};

/// How dates are written: as a `strptime` format says, or by default with the year first.
#[derive(Clone, Debug, Default)]
pub struct DateFormat(Option<Format>);

#[derive(Clone, Debug)]
struct Format {
    /// The format as it was given. It is needed for a field whose time [`without_time`] fails to cut
    /// off.
    whole: String,
    /// The format up to where its time starts.
    date_only: String,
}

impl DateFormat {
    pub fn new(format: &str) -> Result<Self, &'static str> {
        let times = ["%H", "%-H", "%I", "%-I", "%k", "%l", "%R", "%T"];
        let end = times.iter().filter_map(|time| format.find(time)).min();
        let date_only = end.map_or(format, |end| format[..end].trim_end_matches([' ', 'T'])).trim();
        let this = Self(Some(Format { whole: format.trim().into(), date_only: date_only.into() }));
        let sample = date(2026, 11, 23);
        match strtime::format(date_only, sample) {
            Ok(text) if this.parse(text.as_bytes()) == Ok(sample) => Ok(this),
            _ => Err("expected a format with a year, a month and a day, such as %d/%m/%Y"),
        }
    }

    /// Reads what [`without_time`] leaves of a field.
    pub fn parse(&self, text: &[u8]) -> Result<Date, String> {
        match (text.trim_ascii(), &self.0) {
            ([], _) => Err("a date is missing".into()),
            (text, Some(format)) => format.parse(text),
            (text, None) => parse_year_first(text),
        }
    }
}

impl Format {
    fn parse(&self, text: &[u8]) -> Result<Date, String> {
        let Self { whole, date_only } = self;
        let fault = match Date::strptime(date_only, text).or_else(|_| Date::strptime(whole, text)) {
            Ok(date) if date.year() >= 1000 => return Ok(date),
            // `%Y` reads `26` as the year 26.
            Ok(_) => "has no four-digit year (two digits are %y)",
            Err(_) => "is not a date",
        };
        Err(format!("\"{}\" {fault} in the --date-format {whole}", excerpt(text)))
    }
}

/// Reads `2026-02-03`, `2026/2/3`, `2026.2.3` or `20260203`, with no time.
pub fn parse_date(text: &[u8]) -> Option<Date> {
    let text = Some(text.trim_ascii()).filter(|text| text.len() <= DATE_LEN)?;
    let (time, []) = Time::split_prefix(text)? else { return None };
    let (year, month, day) = time.date();
    Date::new(year as i16, month as i8, day as i8).ok()
}

fn parse_year_first(text: &[u8]) -> Result<Date, String> {
    parse_date(text).ok_or_else(|| {
        let has_year = text.get(..4).is_some_and(|year| year.iter().all(u8::is_ascii_digit));
        let shown = excerpt(text);
        // Eight digits may be a date in another order.
        if has_year && text.len() != 8 {
            return format!("\"{shown}\" is not a date");
        }
        format!(
            "\"{shown}\" is not a date with the year first; for another order give \
             --date-format, such as %d/%m/%Y or %m/%d/%Y"
        )
    })
}

/// The length of a date with the year first. A field that is no longer is taken to have no time.
pub const DATE_LEN: usize = "2026-02-03".len();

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
    if is_time(DATE_LEN) {
        return &field[..DATE_LEN];
    }
    &field[..(1..field.len()).find(|&at| is_time(at)).unwrap_or(field.len())]
}
