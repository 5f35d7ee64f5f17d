//! What can be wrong with a table.

use std::fmt;

use super::TableSetting;
use crate::frame::{QuoteFault, TOP_LIMIT};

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
}

impl TableError {
    /// The setting with which the row might be good.
    pub fn setting(&self) -> Option<TableSetting> {
        match self {
            Self::TooManyDecimals { .. } => Some(TableSetting::Decimals),
            Self::AmbiguousMark { .. } => Some(TableSetting::DecimalMark),
            Self::NotATime { .. } => Some(TableSetting::TimeFormat),
            Self::UnclosedQuote => Some(TableSetting::CsvFraming),
            Self::NotUtf8 { .. } => Some(TableSetting::Encoding),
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
        }?;
        self.setting().filter(|_| !f.alternate()).map_or(Ok(()), |setting| write!(f, "; {setting}"))
    }
}

impl std::error::Error for TableError {}

/// The start of `text`, fit to be shown between quotes on one line of a terminal.
///
/// ```
/// assert_eq!(linefold::excerpt(b"a\t\xff"), r"a\t\xff");
/// assert_eq!(linefold::excerpt(&[b'x'; 1000]), "x".repeat(40) + "...");
/// ```
pub fn excerpt(text: &[u8]) -> String {
    const SHOWN: usize = 40;
    let pieces = text[..text.len().min(4 * SHOWN + 4)].utf8_chunks().flat_map(|chunk| {
        let valid = chunk.valid().chars().map(|char| match char {
            '\'' => char.to_string(),
            _ => char.escape_debug().to_string(),
        });
        valid.chain(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")))
    });
    let mut pieces = pieces.fuse();
    let shown: String = pieces.by_ref().take(SHOWN).collect();
    if pieces.next().is_some() { shown + "..." } else { shown }
}
