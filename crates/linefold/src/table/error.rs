//! What can be wrong with a table.

use std::fmt;

use super::TableSetting;
use crate::frame::{QuoteFault, TOP_LIMIT};

/// The reason that [`InvalidJson`](TableError::InvalidJson) gives for text that is not UTF-8. An
/// error with this reason suggests setting an encoding.
pub(super) const EXPECTED_UTF8: &str = "expected UTF-8";

/// Why a row, or a file's header, does not fit its [`Table`](super::Table).
///
/// A run's [`Error`](crate::Error) has one as its cause, and adds the path and the line. Input that
/// it quotes is cut short, and has its control bytes escaped.
///
/// The message ends with the [`setting`](Self::setting) that might help. The alternate form, `{:#}`,
/// leaves that out, so that a program can name a flag of its own.
///
/// ```
/// use linefold::table::{TableError, TableSetting};
/// use linefold::{Column, Input, Table};
///
/// let input = Input::bytes("1.5\n1.25\n").table(Table::new([Column::decimal(1)]));
/// let error = input.for_each(|chunk| chunk.for_each_batch(|_| Ok(()))).unwrap_err();
/// let cause = error.downcast_ref::<TableError>().unwrap();
/// assert_eq!(error.line(), Some(2));
/// assert_eq!(format!("{cause:#}"), r#""1.25" has more than 1 decimal"#);
/// assert_eq!(cause.setting(), Some(TableSetting::Decimals));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TableError {
    /// A row has too few fields, or too many.
    FieldCount {
        /// The fields that a row of this file has.
        expected: usize,
        /// The fields that this row has.
        found: usize,
        /// The file's separator.
        separator: u8,
        /// The row.
        text: String,
    },
    /// A number's field is empty.
    MissingNumber,
    /// A field that is not optional is absent, or null.
    MissingValue,
    /// A number's field holds something else.
    NotANumber {
        /// The field.
        text: String,
    },
    /// A time's field is in another form, or is not in the calendar.
    NotATime {
        /// The field.
        text: String,
    },
    /// A number is more precise than its column.
    TooManyDecimals {
        /// The field.
        text: String,
        /// The decimals of the column.
        decimals: u8,
    },
    /// A number such as `1,200` has either a fraction or thousands.
    AmbiguousMark {
        /// The field.
        text: String,
    },
    /// A number is too large for its column.
    OutOfRange {
        /// The field.
        text: String,
    },
    /// A number of an unsigned column has a sign.
    Signed {
        /// The field.
        text: String,
    },
    /// A field of a text column is not UTF-8.
    NotUtf8 {
        /// The field.
        text: String,
    },
    /// A quoted field has no end.
    UnclosedQuote,
    /// A quoted field goes on after its closing quote.
    TextAfterQuote,
    /// A quoted field spans lines that may well be rows. This ends even a run that skips bad rows.
    QuoteSpansRows {
        /// Whether the field ends at its closing quote, so that it may be meant after all.
        is_well_formed: bool,
    },
    /// A row is longer than 4 GiB.
    RowTooLong,
    /// No line at the top of the file has the name of a column.
    NoSuchColumn {
        /// The name.
        name: String,
    },
    /// The line that has the names of the columns is below others that look like rows.
    RowsAboveHeader {
        /// That line, counted from 1.
        line: u64,
    },
    /// Nothing shows whether a file's first row is a header.
    UnclearHeader,
    /// A row has the same key as the first, which was guessed to be the header.
    KeyOfHeader {
        /// The key.
        text: String,
    },
    /// A file's first row does not start within 8 MiB.
    HeaderTooLong,
    /// A line is not valid JSON.
    InvalidJson {
        /// The first byte of the line that shows it, counted from 1.
        byte: usize,
        /// What was expected there.
        reason: &'static str,
        /// The line from that byte on.
        text: String,
    },
    /// A file is JSON, but doesn't have one value on each line.
    NotJsonLines {
        /// Whether it is an array, as opposed to objects that span lines.
        is_array: bool,
    },
    /// A column's path leads to an object or an array.
    NotAScalar {
        /// The value.
        text: String,
    },
    /// A line has a column's path twice, as `{"a":{"b":1},"a.b":2}` has `a.b`.
    AmbiguousPath,
    /// A string has an escape for half of a UTF-16 surrogate pair.
    LoneSurrogate {
        /// The escape's value.
        unit: u16,
    },
    /// A line is not in the common or the combined log format.
    InvalidLogLine {
        /// The first byte of the line that shows it, counted from 1.
        byte: usize,
        /// What was expected there.
        reason: &'static str,
        /// The line from that byte on.
        text: String,
    },
    /// A line of JSON or of a log lacks a column that is not optional.
    NoSuchKey {
        /// Up to 50 of the keys that it has.
        keys: Vec<String>,
    },
    /// No line of JSON or of a log has a column, in all of the input.
    AbsentColumn {
        /// The column's name or path.
        name: String,
        /// Up to 50 of the keys that some lines have.
        keys: Vec<String>,
    },
    /// No row of a file's format could have a column.
    UnfitColumn {
        /// The column's name or path.
        name: String,
        /// Why not.
        reason: &'static str,
    },
}

impl TableError {
    /// The setting with which the row might be good.
    pub fn setting(&self) -> Option<TableSetting> {
        match self {
            Self::TooManyDecimals { .. } => Some(TableSetting::Decimals),
            Self::AmbiguousMark { .. } => Some(TableSetting::DecimalMark),
            Self::NotATime { .. } => Some(TableSetting::TimeFormat),
            Self::UnclosedQuote => Some(TableSetting::CsvFraming),
            Self::NotUtf8 { .. } | Self::InvalidJson { reason: EXPECTED_UTF8, .. } => {
                Some(TableSetting::Encoding)
            }
            Self::RowsAboveHeader { .. } | Self::UnclearHeader | Self::KeyOfHeader { .. } => {
                Some(TableSetting::Header)
            }
            _ => None,
        }
    }
}

impl fmt::Display for TableError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = |count: usize| if count == 1 { "" } else { "s" };
        match self {
            &Self::FieldCount { expected, found, separator, ref text } => {
                let (s, separator) = (plural(expected), char::from(separator));
                write!(f, "expected {expected} field{s} separated by {separator:?}, ")?;
                write!(f, "found {found} in \"{text}\"")
            }
            Self::MissingNumber => write!(f, "a number is missing"),
            Self::MissingValue => write!(f, "a value is missing"),
            Self::NotATime { text } => write!(f, "\"{text}\" is not a date or time"),
            Self::NotANumber { text } => write!(f, "\"{text}\" is not a number"),
            Self::TooManyDecimals { text, decimals: 0 } => {
                write!(f, "\"{text}\" is not a whole number")
            }
            &Self::TooManyDecimals { ref text, decimals } => {
                write!(f, "\"{text}\" has more than {decimals} decimal{}", plural(decimals.into()))
            }
            Self::AmbiguousMark { text } => {
                write!(f, "\"{text}\" could have either decimals or thousands")
            }
            Self::OutOfRange { text } => write!(f, "\"{text}\" is out of range"),
            Self::Signed { text } => write!(f, "\"{text}\" must not have a sign"),
            Self::NotUtf8 { text } => write!(f, "\"{text}\" is not UTF-8"),
            Self::UnclosedQuote => f.write_str(QuoteFault::Unclosed.message()),
            Self::TextAfterQuote => f.write_str(QuoteFault::TextAfter.message()),
            Self::QuoteSpansRows { is_well_formed: true } => {
                f.write_str(QuoteFault::HoldsRows.message())
            }
            Self::QuoteSpansRows { .. } => f.write_str(QuoteFault::TextAfterLines.message()),
            Self::RowTooLong => write!(f, "a row is longer than 4 GiB"),
            Self::NoSuchColumn { name } => write!(f, "no header has a column named {name:?}"),
            Self::RowsAboveHeader { line } => {
                write!(f, "the headings are on line {line}, below what look like rows")
            }
            Self::UnclearHeader => write!(f, "the first row could be either a header or data"),
            Self::KeyOfHeader { text } => {
                write!(
                    f,
                    "\"{text}\" is also the key of the first row, which was taken for a header"
                )
            }
            Self::HeaderTooLong => {
                let limit = TOP_LIMIT >> 20;
                write!(
                    f,
                    "the header, titles and blank lines at the top are longer than {limit} MiB"
                )
            }
            Self::InvalidJson { byte, reason, text } => {
                write!(
                    f,
                    "invalid JSON at byte {byte} of the line: {reason}, found {}",
                    found(text)
                )
            }
            Self::NotJsonLines { is_array: true } => {
                write!(f, "this is one JSON array, not JSON Lines; `jq -c '.[]'` converts it")
            }
            Self::NotJsonLines { is_array: false } => {
                write!(
                    f,
                    "this JSON is pretty-printed, not one value a line; `jq -c .` converts it"
                )
            }
            Self::NotAScalar { text } => {
                write!(f, "expected a single value, found {}", found(text))
            }
            Self::AmbiguousPath => {
                write!(f, "the line has this path both nested and as a key with a dot")
            }
            Self::LoneSurrogate { unit } => write!(f, "\\u{unit:04x} is half of a surrogate pair"),
            Self::InvalidLogLine { byte, reason, text } => {
                write!(
                    f,
                    "invalid log line at byte {byte} of the line: {reason}, found {}",
                    found(text)
                )
            }
            Self::NoSuchKey { keys } => write!(f, "the line lacks it, and has {}", listed(keys)),
            Self::AbsentColumn { name, keys } => {
                write!(f, "no line has a column {name:?}; the lines have {}", listed(keys))
            }
            Self::UnfitColumn { name, reason } => {
                write!(f, "column {name:?} can't be read: {reason}")
            }
        }?;
        self.setting().filter(|_| !f.alternate()).map_or(Ok(()), |setting| write!(f, "; {setting}"))
    }
}

impl std::error::Error for TableError {}

/// Shows an [`excerpt`] of a line between backticks, where its quotes need no escapes.
fn found(text: &str) -> String {
    if text.is_empty() { "the end".into() } else { format!("`{}`", text.replace("\\\"", "\"")) }
}

fn listed(keys: &[String]) -> String {
    if keys.is_empty() { "no keys".into() } else { keys.join(", ") }
}

/// The start of `text`, fit to be shown between quotes on one line of a terminal.
///
/// ```
/// assert_eq!(linefold::excerpt(b"a\t\xff"), r"a\t\xff");
/// assert_eq!(linefold::excerpt(&[b'x'; 1000]), "x".repeat(40) + "...");
/// ```
pub fn excerpt(text: &[u8]) -> String {
    const SHOWN: usize = 40;
    let escaped = text[..text.len().min(4 * SHOWN + 4)].utf8_chunks().flat_map(|chunk| {
        let valid = chunk.valid().chars().map(|char| match char {
            '\'' => char.to_string(),
            _ => char.escape_debug().to_string(),
        });
        valid.chain(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")))
    });
    let mut escaped = escaped.fuse();
    let shown: String = escaped.by_ref().take(SHOWN).collect();
    if escaped.next().is_some() { shown + "..." } else { shown }
}
