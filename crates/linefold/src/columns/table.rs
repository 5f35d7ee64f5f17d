//! What a caller says about a table.

use super::{DecimalMark, Skipped};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Text,
    Key,
    Bytes,
    Number { decimals: u8 },
    Unsigned,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// After the column before it.
    Next,
    At(usize),
    Named(String),
}

/// One column that a [`Table`] reads: what it holds, and where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub(super) kind: Kind,
    pub(super) place: Place,
    pub(super) optional: bool,
}

impl Column {
    fn new(kind: Kind) -> Self {
        Self { kind, place: Place::Next, optional: false }
    }

    /// Text that must be UTF-8, for [`Rows::text`](super::Rows::text).
    pub fn text() -> Self {
        Self::new(Kind::Text)
    }

    /// Text that must be UTF-8, for [`Rows::group`](super::Rows::group).
    ///
    /// This is quicker than [`text`](Self::text), because `group` checks each distinct key once, and
    /// not every row. Nothing else checks it, unless the table skips bad rows.
    pub fn key() -> Self {
        Self::new(Kind::Key)
    }

    /// Text in any encoding, for [`Rows::text`](super::Rows::text).
    pub fn bytes() -> Self {
        Self::new(Kind::Bytes)
    }

    /// Whole numbers that fit an `i64`, for [`Rows::numbers`](super::Rows::numbers).
    pub fn integer() -> Self {
        Self::decimal(0)
    }

    /// Numbers with at most so many decimals, for [`Rows::numbers`](super::Rows::numbers).
    ///
    /// They are read exactly, in units of the last decimal: with two, `12`, `+12.0`, `12,00`,
    /// `12.000` and `1.2e1` are all 1200. A number that would need rounding is a bad row.
    ///
    /// # Panics
    ///
    /// If `decimals` is above 18, which leaves no digit of an `i64` for the whole part.
    pub fn decimal(decimals: u8) -> Self {
        assert!(decimals <= 18, "a column has at most 18 decimals");
        Self::new(Kind::Number { decimals })
    }

    /// Whole numbers that have no sign and fit a `u32`, for [`Rows::u32s`](super::Rows::u32s).
    pub fn u32() -> Self {
        Self::new(Kind::Unsigned)
    }

    /// Reads the field at `position`, counted from 0, and lets rows have fields that aren't read.
    #[must_use]
    pub fn at(mut self, position: usize) -> Self {
        self.place = Place::At(position);
        self
    }

    /// Reads the field that each file's header calls `name`, and lets rows have others.
    ///
    /// Spaces around a heading don't matter, nor does ASCII case unless two headings differ by it.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.place = Place::Named(name.into());
        self
    }

    /// Lets numbers be missing: empty, `NA`, `N/A`, `NaN` or `null`, in any case.
    ///
    /// Read the column with [`Rows::optional_numbers`](super::Rows::optional_numbers). Text may
    /// always be empty.
    #[must_use]
    pub fn optional(mut self) -> Self {
        self.optional = true;
        self
    }

    pub(super) fn is_numeric(&self) -> bool {
        matches!(self.kind, Kind::Number { .. } | Kind::Unsigned)
    }
}

/// Rows of separated fields, in files as people save them.
///
/// Say what the columns hold, give the table to [`Input::table`](crate::Input::table), and read each
/// chunk with [`Chunk::for_each_batch`](crate::Chunk::for_each_batch). Every row is checked, and the run
/// fails at the earliest bad one. The closure gets the rows before it.
///
/// ```
/// use linefold::{Column, Input, KeyMap, Table};
///
/// let text = "Sales in March\r\nitem;price\r\ntea;2,50\r\n\r\n\"tea\"; 3\r\nrice;1,25";
/// let cents = Input::bytes(text).table(Table::new([Column::key(), Column::decimal(2)])).fold(
///     KeyMap::new,
///     |cents, chunk| chunk.for_each_batch(|rows| rows.sum_by(0, 1, cents)),
///     KeyMap::merge,
/// )?;
/// assert_eq!((cents["tea"], cents["rice"]), (550, 125));
/// # Ok::<(), linefold::Error>(())
/// ```
///
/// # What is detected
///
/// These are decided for each file, from its first lines, and alike in every shard.
///
/// - **The separator** is whichever of `;`, tab and `,` fits the most lines, in that order if they
///   tie. A table of one column has none.
/// - **Titles and headers** end at the line that has the [named](Column::named) columns. Without
///   names they end before the first row whose number is there, missing or damaged, as `$5` is. A
///   word can't be told from a heading, so such a first row is left out, and
///   [reported](Self::report_to). A table with neither names nor numbers has no header unless it is
///   [told](Self::header).
/// - **The width.** Rows have exactly the table's columns, unless a column has a name or a position.
///   Then they have as many fields as the header, or else as the first row.
///
/// # What is accepted
///
/// - Lines end in LF, CRLF or CR. Blank lines, and rows of only separators and spaces, are skipped.
/// - A field may be quoted, with `""` for a quote. It may span lines if the input has the CSV framing.
/// - Numbers may have spaces around them, an exponent, and a decimal point or comma. One such as
///   `1,200` needs [`decimal_mark`](Self::decimal_mark).
/// - Text keeps its spaces, unless the table [trims](Self::trim) them.
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) columns: Vec<Column>,
    pub(crate) separator: Option<u8>,
    pub(super) header: Option<usize>,
    pub(super) decimal_mark: Option<DecimalMark>,
    pub(super) trim: bool,
    pub(crate) skip_bad_rows: bool,
    pub(crate) report: Option<Skipped>,
}

impl Table {
    /// A table with these columns. [`Rows`](super::Rows) numbers them in this order, from 0.
    ///
    /// # Panics
    ///
    /// If there are none.
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        let columns: Vec<_> = columns.into_iter().collect();
        assert!(!columns.is_empty(), "a table needs a column");
        Self {
            columns,
            separator: None,
            header: None,
            decimal_mark: None,
            trim: false,
            skip_bad_rows: false,
            report: None,
        }
    }

    /// Sets the byte between fields, instead of detecting it.
    ///
    /// # Panics
    ///
    /// If it is a quote, a line end or not ASCII.
    #[must_use]
    pub fn separator(mut self, separator: u8) -> Self {
        let usable = separator.is_ascii() && !b"\"\r\n".contains(&separator);
        assert!(usable, "a separator is ASCII, and neither a quote nor a line end");
        self.separator = Some(separator);
        self
    }

    /// Sets how many lines at the top of each file are not data, instead of detecting it.
    #[must_use]
    pub fn header(mut self, lines: usize) -> Self {
        self.header = Some(lines);
        self
    }

    /// Sets the decimal mark. The other one may then separate thousands.
    #[must_use]
    pub fn decimal_mark(mut self, mark: DecimalMark) -> Self {
        self.decimal_mark = Some(mark);
        self
    }

    /// Drops spaces and tabs around text, except within quotes.
    #[must_use]
    pub fn trim(mut self, trim: bool) -> Self {
        self.trim = trim;
        self
    }

    /// Goes on past bad rows. No part of one reaches a batch.
    #[must_use]
    pub fn skip_bad_rows(mut self, skip: bool) -> Self {
        self.skip_bad_rows = skip;
        self
    }

    /// Records in `skipped` the titles and bad rows that are left out.
    #[must_use]
    pub fn report_to(mut self, skipped: &Skipped) -> Self {
        self.report = Some(skipped.clone());
        self
    }
}
