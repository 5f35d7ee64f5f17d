//! What a caller says about a table.

use std::sync::atomic::{AtomicU64, Ordering};

use super::column::Kind;
use super::{Column, DecimalMark, Place, Skipped};
use crate::fingerprint::Fingerprint;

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
    /// For each column, a number that no column of another table has.
    pub(super) ids: Vec<u64>,
    /// Whether a quoted field may span lines, whatever the input's framing.
    pub(crate) multiline: bool,
    pub(crate) separator: Option<u8>,
    pub(crate) header: Option<usize>,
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
        let mut table = Self::delimited().multiline(false);
        columns.into_iter().for_each(|column| _ = table.push(column));
        assert!(!table.columns.is_empty(), "a table needs a column");
        table
    }

    /// A table such as CSV or TSV, with no columns yet. Declare them with [`text`](Self::text),
    /// [`float`](Self::float) and the like.
    pub fn delimited() -> Self {
        Self {
            columns: Vec::new(),
            ids: Vec::new(),
            multiline: true,
            separator: None,
            header: None,
            decimal_mark: None,
            trim: false,
            skip_bad_rows: false,
            report: None,
        }
    }

    /// Adds a column, and returns its index.
    pub(super) fn push(&mut self, column: Column) -> usize {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        self.columns.push(column);
        self.ids.push(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        self.columns.len() - 1
    }

    /// Sets whether a quoted field may span lines. It may in a [`delimited`](Self::delimited) table.
    ///
    /// If none does, a shard need not read its file from the start to learn where the quotes are.
    #[must_use]
    pub fn multiline(mut self, multiline: bool) -> Self {
        self.multiline = multiline;
        self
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

    /// Why no input could be read as this table, if so.
    pub(crate) fn flaw(&self) -> Option<String> {
        self.columns.iter().find_map(|column| column.time_format.flaw())
    }

    /// What the column at `index` is checked as. Grouping would find a key bad too late to skip it.
    pub(super) fn kind(&self, index: usize) -> Kind {
        match self.columns[index].kind {
            Kind::Key if self.skip_bad_rows => Kind::Text,
            kind => kind,
        }
    }

    /// What an error calls the column at `index`. The only one of its sort needs no name.
    pub(crate) fn label(&self, index: usize) -> Option<String> {
        let column = &self.columns[index];
        let alike = self.columns.iter().filter(|other| other.is_text() == column.is_text());
        match &column.place {
            Place::Named(name) => Some(format!("column {name:?}")),
            Place::At(position) => Some(format!("field {}", position.saturating_add(1))),
            Place::Next => (alike.count() > 1).then(|| format!("column {}", index + 1)),
        }
    }

    /// Adds the settings that all shards of a job must agree on.
    pub(crate) fn describe(&self, fingerprint: &mut Fingerprint) {
        let Self {
            ids: _,
            multiline,
            columns,
            separator,
            header,
            decimal_mark,
            trim,
            skip_bad_rows,
            report: _,
        } = self;
        fingerprint.add("table", "delimited");
        columns.iter().for_each(|column| column.describe(fingerprint));
        fingerprint.add_some("separator", *separator);
        fingerprint.add_some("header lines", *header);
        fingerprint.add_some("decimal mark", decimal_mark.map(DecimalMark::byte));
        fingerprint.add_flag("multiline", *multiline);
        fingerprint.add_flag("trim", *trim);
        fingerprint.add_flag("skip bad rows", *skip_bad_rows);
    }
}
