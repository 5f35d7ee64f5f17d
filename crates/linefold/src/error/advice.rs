//! The settings that an error can point to.

use std::fmt;

/// A choice that decides whether delimited text can be read, and that an error can point to.
///
/// It displays as the advice that ends the error's message. See [`Error::advice`](crate::Error::advice).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TableSetting {
    /// The argument of [`Column::decimal`](crate::Column::decimal).
    Decimals,
    /// [`Table::decimal_mark`](crate::Table::decimal_mark).
    DecimalMark,
    /// [`Framing::csv`](crate::Framing::csv), which lets a quoted field span lines.
    CsvFraming,
    /// The format given to [`Table::time_in`](crate::Table::time_in).
    TimeFormat,
    /// [`Table::header`](crate::Table::header).
    Header,
    /// [`Table::separator`](crate::Table::separator), or the argument of `Framing::csv`.
    Separator,
    /// [`TableFormat::Words`](crate::table::TableFormat::Words).
    Words,
    /// [`Table::quote`](crate::Table::quote) or [`Framing::quote`](crate::Framing::quote), with `None`.
    Quote,
    /// The same, with either `None` or the quote, to say which of two readings is meant.
    QuoteOrNot,
    /// [`Table::escape`](crate::Table::escape) or [`Framing::escape`](crate::Framing::escape).
    Escape,
    /// [`Table::comment`](crate::Table::comment).
    Comment,
    /// [`Table::missing`](crate::Table::missing), for an [optional](crate::Column::optional) column.
    Missing,
    /// [`Column::named`](crate::Column::named) or [`Column::at`](crate::Column::at).
    Places,
    /// `Input::encoding`.
    Encoding,
}

impl fmt::Display for TableSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Decimals => "see `Column::decimal`",
            Self::DecimalMark => "set `Table::decimal_mark`",
            Self::CsvFraming => "a field that spans lines needs `Framing::csv`",
            Self::TimeFormat => "for another form see `Table::time_in`",
            Self::Header => "set `Table::header` to the number of lines that are not data",
            Self::Separator => "set the separator, with `Table::separator` or `Framing::csv`",
            Self::Words => "for columns parted by blanks, use `TableFormat::Words`",
            Self::Quote => "if quotes are plain text in this file, set `quote(None)`",
            Self::QuoteOrNot => "say which with `quote(None)` or `quote(Some(b'\"'))`",
            Self::Escape => r"if backslashes escape quotes in this file, set `escape(b'\\')`",
            Self::Comment => "if such lines are comments, set `Table::comment`",
            Self::Missing => "if that means no value, see `Column::optional` and `Table::missing`",
            Self::Places => "to read only some fields, see `Column::named` and `Column::at`",
            Self::Encoding => "name the file's encoding with `Input::encoding`",
        })
    }
}
