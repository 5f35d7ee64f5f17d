//! What can be wrong with a table.

use std::fmt;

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
    /// A row is longer than 4 GiB.
    RowTooLong,
    /// No line at the top of the file has the name of a column.
    NoSuchColumn {
        /// The name.
        name: String,
    },
}

/// A choice that decides whether a row is good, and that a [`TableError`] can point to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TableSetting {
    /// The argument of [`Column::decimal`](super::Column::decimal).
    Decimals,
    /// [`Table::decimal_mark`](super::Table::decimal_mark).
    DecimalMark,
    /// [`Framing::csv`](crate::Framing::csv), which lets a quoted field span lines.
    CsvFraming,
    /// The format given to [`Table::time_in`](super::Table::time_in).
    TimeFormat,
}

impl TableError {
    /// The setting with which the row might be good.
    pub fn setting(&self) -> Option<TableSetting> {
        match self {
            Self::TooManyDecimals { .. } => Some(TableSetting::Decimals),
            Self::AmbiguousMark { .. } => Some(TableSetting::DecimalMark),
            Self::NotATime { .. } => Some(TableSetting::TimeFormat),
            Self::UnclosedQuote => Some(TableSetting::CsvFraming),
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
            Self::UnclosedQuote => write!(f, "a quote is not closed"),
            Self::TextAfterQuote => write!(f, "a field goes on after its closing quote"),
            Self::RowTooLong => write!(f, "a row is longer than 4 GiB"),
            Self::NoSuchColumn { name } => write!(f, "no header has a column named {name:?}"),
        }?;
        match self.setting().filter(|_| !f.alternate()) {
            Some(TableSetting::Decimals) => write!(f, "; see `Column::decimal`"),
            Some(TableSetting::DecimalMark) => write!(f, "; set `Table::decimal_mark`"),
            Some(TableSetting::CsvFraming) => {
                write!(f, "; a field that spans lines needs `Framing::csv`")
            }
            Some(TableSetting::TimeFormat) => write!(f, "; for another form see `Table::time_in`"),
            None => Ok(()),
        }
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
