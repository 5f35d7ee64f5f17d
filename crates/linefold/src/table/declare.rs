//! What a caller says about a table.

use std::sync::atomic::{AtomicU64, Ordering};

use super::column::{Kind, show_path};
use super::value::decimal::is_missing;
use super::{Column, DecimalMark, Place, SharedPresence, Skipped, TableFormat};
use crate::Framing;
use crate::fingerprint::Fingerprint;
use crate::frame::{Dialect, NO_SEPARATOR, trim};

/// Rows with typed columns: CSV and its kin as people save them, JSON Lines, or an access log.
///
/// Declare the columns, give the table to [`Input::table`](crate::Input::table), and
/// [group](crate::Input::group_by) or [visit](crate::Input::rows) its rows. Every row is checked, and the
/// run fails at the earliest bad one.
///
/// ```
/// use linefold::{Input, Table};
///
/// let text = "Sales in March\r\nitem;price\r\ntea;2,50\r\n\r\n\"tea\"; 3\r\nrice;1,25";
/// let mut sales = Table::delimited();
/// let (item, cents) = (sales.text("item"), sales.decimal("price", 2));
/// let totals = Input::bytes(text).table(sales).group_by(item, cents.sum())?;
/// assert_eq!(totals.sorted(), [("rice", &125), ("tea", &550)]);
/// # Ok::<(), linefold::Error>(())
/// ```
///
/// The rest of this page is about separated fields. [`TableFormat`] has the rules of the other formats.
///
/// # What is detected
///
/// These are decided for each file, from its first 64 rows, and alike in every shard. A guess that
/// later text contradicts is an error, whose [advice](crate::Error::advice) names the setting.
///
/// - **The separator** is whichever of tab, `;`, `|` and `,` splits the rows most evenly, as for
///   [`Framing::any_csv`](crate::Framing::any_csv). A table of one column has none.
/// - **Titles and headers** end at the line that has the [named](Column::named) columns. Without
///   names they end before the first row that has its number or time, be it missing or damaged. At
///   most one line that could be a row is guessed to be a header, and not if its key is in the data.
///   They are [reported](Self::report_to), and may take up to 8 MiB.
/// - **A header above text.** With neither names, numbers nor times, a table made by
///   [`new`](Self::new) has no header. Any other has one if some field of the first row is a word
///   above numbers or dates, and none if one is a number or a date; or else it must be
///   [told](Self::header).
/// - **The width.** Rows have exactly the table's columns, unless a column has a name or a position.
///   Then they have as many fields as the header, or else as most rows.
/// - **The decimal mark** is a point or a comma. Before three digits a point is taken for one if
///   commas part the fields, if each number of the column has a point, or if some number's point
///   can't part thousands. Otherwise `1.200`, like `1,200`, needs [`decimal_mark`](Self::decimal_mark).
///
/// # What is accepted
///
/// - Lines end in LF, CRLF or CR. Blank lines, and rows of only separators and spaces, are skipped.
/// - Files may be joined as by `cat`: a BOM before a row is dropped, and so is a repeated header.
/// - Empty fields after a row's last are ignored.
/// - A field may be quoted, with `""` for a quote. It may span lines if the table is
///   [`multiline`](Self::multiline), or the input has the CSV framing.
/// - Numbers may have spaces around them, and an exponent.
/// - Text keeps its spaces, unless the table [trims](Self::trim) them.
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) columns: Vec<Column>,
    /// For each column, a number that no column of another table has.
    pub(super) ids: Vec<u64>,
    pub(crate) format: TableFormat,
    /// Which columns the rows of a run have had. Each input gives its table a new one.
    pub(crate) presence: SharedPresence,
    /// Whether a quoted field may span lines, whatever the input's framing.
    pub(crate) multiline: bool,
    pub(crate) separator: Option<u8>,
    /// The quote or the lack of one, if that has been set.
    quote: Option<Option<u8>>,
    escape: Option<u8>,
    comment: Option<u8>,
    /// What stands for no value, beside the usual markers.
    pub(super) missing: Vec<String>,
    pub(crate) header: Option<usize>,
    /// Whether `header` counts the records of a CSV framing, which blank lines are not.
    pub(crate) header_is_in_records: bool,
    /// Whether a header is looked for even if the columns are all text, and none has a name.
    pub(super) guesses_by_any_column: bool,
    pub(super) decimal_mark: Option<DecimalMark>,
    pub(super) trim: bool,
    pub(crate) skip_bad_rows: bool,
    pub(crate) report: Option<Skipped>,
}

impl Table {
    /// A table with these columns. [`Rows`](super::Rows) numbers them in this order, from 0.
    ///
    /// Read them with [`Chunk::for_each_batch`](crate::Chunk::for_each_batch), whose closure gets the
    /// rows before any bad one.
    ///
    /// ```
    /// use linefold::{Column, Input, KeyMap, Table};
    ///
    /// let text = "tea;2.50\ntea;3\nrice;1.25";
    /// let cents = Input::bytes(text).table(Table::new([Column::key(), Column::decimal(2)])).fold(
    ///     KeyMap::new,
    ///     |cents, chunk| chunk.for_each_batch(|rows| rows.sum_by(0, 1, cents)),
    ///     KeyMap::merge,
    /// )?;
    /// assert_eq!((cents["tea"], cents["rice"]), (550, 125));
    /// # Ok::<(), linefold::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If there are none.
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        let mut table =
            Self { multiline: false, guesses_by_any_column: false, ..Self::delimited() };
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
            format: TableFormat::Delimited,
            presence: SharedPresence::default(),
            multiline: true,
            separator: None,
            quote: None,
            escape: None,
            comment: None,
            missing: Vec::new(),
            header: None,
            header_is_in_records: false,
            guesses_by_any_column: true,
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

    /// Sets what encloses a field, in place of `"`. With `None`, quotes are plain text.
    ///
    /// This, [`escape`](Self::escape) and [`comment`](Self::comment) each take a visible ASCII byte
    /// that has no other meaning. Any other fails the run.
    #[must_use]
    pub fn quote(mut self, quote: Option<u8>) -> Self {
        self.quote = Some(quote);
        self
    }

    /// Lets `escape`, such as a backslash, make a quote, a separator or itself plain text.
    ///
    /// Before any other byte, as in `\N`, it is plain text itself.
    #[must_use]
    pub fn escape(mut self, escape: u8) -> Self {
        self.escape = Some(escape);
        self
    }

    /// Leaves out the lines that start with `mark`, unless they are within a quoted field.
    #[must_use]
    pub fn comment(mut self, mark: u8) -> Self {
        self.comment = Some(mark);
        self
    }

    /// Adds to what stands for no value in an [optional](Column::optional) column of numbers or times.
    ///
    /// A marker that is a value itself, such as `-999`, also matches `-999.0`.
    #[must_use]
    pub fn missing(mut self, marker: impl Into<String>) -> Self {
        self.missing.push(marker.into());
        self
    }

    /// Sets how many lines at the top of each file are not data, instead of detecting it.
    ///
    /// If that is 1, a first line such as `sep=;` is left out as well.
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

    /// Why no input that has `framing` could be read as this table, if so.
    pub(crate) fn flaw(&self, framing: &Framing<'_>) -> Option<String> {
        let separator = framing.dialect().map(|dialect| dialect.separator);
        let separator = separator.filter(|&separator| separator != NO_SEPARATOR);
        let flaw = if !framing.is_lines() && framing.dialect().is_none()
            || separator.zip(self.separator).is_some_and(|(theirs, ours)| theirs != ours)
        {
            Some("a table needs lines, or CSV with the same separator")
        } else if self.format == TableFormat::Words && separator.or(self.separator).is_some() {
            Some("a table of words has no separator")
        } else {
            self.dialect(framing).flaw()
        };
        flaw.map(Into::into)
            .or_else(|| self.columns.iter().find_map(|column| column.time_format.flaw()))
    }

    /// What the table and its input's `framing` say of the rows, before any file is seen.
    pub(crate) fn dialect(&self, framing: &Framing<'_>) -> Dialect {
        let lines = Dialect { multiline: self.multiline, ..Dialect::csv(NO_SEPARATOR) };
        let given = framing.dialect().unwrap_or(lines);
        let quote = self.quote.unwrap_or(given.quote);
        let dialect = Dialect {
            separator: self.separator.unwrap_or(given.separator),
            quote,
            quote_is_given: given.quote_is_given || self.quote.is_some(),
            escape: self.escape.or(given.escape),
            comment: self.comment.or(given.comment),
            ..given
        };
        match self.format {
            TableFormat::Delimited | TableFormat::Any => dialect,
            TableFormat::Words => dialect.in_words(),
            // Every other format has a row on each line.
            _ => Dialect { multiline: false, ..dialect },
        }
    }

    /// Whether `field` stands for no value.
    #[inline]
    pub(super) fn is_missing(&self, field: &[u8]) -> bool {
        is_missing(field)
            || self.missing.iter().any(|marker| trim(marker.as_bytes()) == trim(field))
    }

    /// What the column at `index` is checked as. Grouping would find a key bad too late to skip it.
    pub(super) fn kind(&self, index: usize) -> Kind {
        match self.columns[index].kind {
            Kind::Key if self.skip_bad_rows => Kind::Text,
            kind => kind,
        }
    }

    /// The name or path of the column at `index`, or else its position, counted from 1.
    pub(super) fn name(&self, index: usize) -> String {
        match &self.columns[index].place {
            Place::Named(name) => name.clone(),
            Place::Path(parts) => show_path(parts).to_string(),
            Place::At(position) => format!("@{}", position.saturating_add(1)),
            Place::Next => format!("@{}", index + 1),
        }
    }

    /// What an error calls the column at `index`. The only one of its sort needs no name.
    pub(crate) fn label(&self, index: usize) -> Option<String> {
        let column = &self.columns[index];
        let alike = self.columns.iter().filter(|other| other.is_text() == column.is_text());
        match &column.place {
            Place::Named(name) => Some(format!("column {name:?}")),
            Place::Path(_) => Some(format!("column {:?}", self.name(index))),
            Place::At(position) => Some(format!("field {}", position.saturating_add(1))),
            Place::Next => (alike.count() > 1).then(|| format!("column {}", index + 1)),
        }
    }

    /// Adds the settings that all shards of a job must agree on.
    pub(crate) fn describe(&self, fingerprint: &mut Fingerprint) {
        let Self {
            ids: _,
            format,
            presence: _,
            multiline,
            columns,
            separator,
            quote: _,
            escape: _,
            comment: _,
            missing,
            header,
            header_is_in_records: _,
            guesses_by_any_column,
            decimal_mark,
            trim,
            skip_bad_rows,
            report: _,
        } = self;
        fingerprint.add("table", format.stored_name());
        columns.iter().for_each(|column| column.describe(fingerprint));
        fingerprint.add_some("separator", *separator);
        self.dialect(&Framing::lines()).describe(fingerprint);
        missing.iter().for_each(|marker| fingerprint.add("missing", marker));
        fingerprint.add_some("header lines", *header);
        fingerprint.add_flag("header by any column", *guesses_by_any_column);
        fingerprint.add_some("decimal mark", decimal_mark.map(DecimalMark::byte));
        fingerprint.add_flag("multiline", *multiline);
        fingerprint.add_flag("trim", *trim);
        fingerprint.add_flag("skip bad rows", *skip_bad_rows);
    }
}
