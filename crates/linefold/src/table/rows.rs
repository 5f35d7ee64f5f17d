//! The checked rows that a closure gets.

use std::fmt;
use std::ops::Range;

use super::column::Kind;
use super::format::{RowSpans, Window};
use super::reader::{BadRow, Cause};
use super::value::Values;
use super::{Fields, Row, Table, TableError, excerpt};
use crate::BoxError;

/// Up to some thousands of adjacent rows of a [`Table`](super::Table), all good, as columns.
///
/// Columns are numbered as in [`Table::new`](super::Table::new), wherever they are in the file. To
/// ask for one that the table lacks, or as another type than it has, is a bug, and panics.
pub struct Rows<'a> {
    pub(super) table: &'a Table,
    pub(super) chunk: &'a [u8],
    pub(super) window: &'a Window<'a>,
    pub(super) values: &'a [Values],
    pub(super) finder: &'a dyn RowSpans,
    /// Which of the window's rows these are.
    pub(super) rows: Range<usize>,
    pub(super) bad_row: BadRow<'a>,
}

impl<'a> Rows<'a> {
    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there are no rows, which is never so in a batch that a closure gets.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The rows one by one, for reading by [`Field`](super::Field).
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (0..self.len()).map(|index| Row { rows: self, index })
    }

    /// The fields of any column, as they are written but for their quotes.
    #[inline]
    pub fn text(&self, column: usize) -> Fields<'a> {
        self.window.fields(column).slice(self.rows.clone())
    }

    /// The numbers of an [`integer`](super::Column::integer), a [`u32`](super::Column::u32) or a
    /// [`decimal`](super::Column::decimal) column, the last in units of its last decimal.
    #[inline]
    #[track_caller]
    pub fn numbers(&self, column: usize) -> &'a [i64] {
        &self.numeric(column, false).integers[self.rows.clone()]
    }

    /// The numbers of a [`u32`](super::Column::u32) column.
    #[inline]
    #[track_caller]
    pub fn u32s(&self, column: usize) -> &'a [u32] {
        let values = self.numeric(column, false);
        assert!(
            self.table.kind(column) == Kind::Unsigned,
            "column {column} is not a `Column::u32`"
        );
        &values.u32s[self.rows.clone()]
    }

    /// The numbers of an [`optional`](super::Column::optional) column.
    ///
    /// ```
    /// use linefold::{Column, Input, Table};
    ///
    /// let text = "id,Weight,note\n1,2.5,\n2,NA,lost\n3,4,\n";
    /// let table = Table::new([Column::decimal(1).named("weight").optional()]);
    /// let weights = Input::bytes(text).table(table).map_reduce(
    ///     |chunk| {
    ///         let mut weights = Vec::new();
    ///         chunk.for_each_batch(|rows| Ok(weights.extend(rows.optional_numbers(0))))?;
    ///         Ok(weights)
    ///     },
    ///     |a: Vec<Option<i64>>, b| [a, b].concat(),
    /// )?;
    /// assert_eq!(weights, [Some(25), None, Some(40)]);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn optional_numbers(&self, column: usize) -> &'a [Option<i64>] {
        let Values { integers, present, options, .. } = self.numeric(column, true);
        let option = |row: usize| (present.get(row) != Some(&false)).then_some(integers[row]);
        &options.get_or_init(|| (0..self.window.rows).map(option).collect())[self.rows.clone()]
    }

    /// The values of a column of exact numbers. Panics if it has another type, or if `optional` is
    /// not how it was declared.
    #[inline]
    #[track_caller]
    fn numeric(&self, column: usize, optional: bool) -> &'a Values {
        let declared = &self.table.columns[column];
        assert!(
            matches!(declared.kind, Kind::Decimal { .. } | Kind::Unsigned),
            "column {column} does not hold exact numbers"
        );
        let is = if optional { "is not" } else { "is" };
        assert!(declared.optional == optional, "column {column} {is} optional");
        &self.values[column]
    }

    /// Checks `key`, a field of `column`, if that is a key column. The reader leaves these checks to
    /// grouping, which makes them once for each distinct key.
    #[inline]
    pub(crate) fn key_fault(&self, column: usize, key: &[u8]) -> Option<TableError> {
        if self.table.kind(column) != Kind::Key {
            None
        } else if str::from_utf8(key).is_err() {
            Some(TableError::NotUtf8 { text: excerpt(key) })
        } else {
            let is_guessed = self.window.guessed_key == Some((column, key));
            is_guessed.then(|| TableError::KeyOfHeader { text: excerpt(key) })
        }
    }

    /// The heading of `column`, if it is a key column and the header was only guessed. A row with
    /// that key is bad, since it suggests that the supposed header was data.
    #[inline]
    pub(crate) fn guessed_key(&self, column: usize) -> Option<&'a [u8]> {
        self.window.guessed_key.filter(|guessed| guessed.0 == column).map(|(_, key)| key)
    }

    /// Rejects the first row whose key has a [`key_fault`](Self::key_fault), if there is one.
    #[cold]
    pub(crate) fn reject_first_bad_key(&self, column: usize) -> Result<(), BoxError> {
        let mut keys = self.text(column).iter().enumerate();
        let Some((row, fault)) =
            keys.find_map(|(row, key)| Some((row, self.key_fault(column, key)?)))
        else {
            return Ok(());
        };
        let column = Some(column).filter(|_| matches!(fault, TableError::NotUtf8 { .. }));
        (self.bad_row)(self.row_start(row), Cause { column, error: fault.into() })
    }

    /// Declares `row` bad, for a reason of the caller's own.
    ///
    /// This returns an error that has the row's line, for the closure to pass on with `?`. If the
    /// table skips bad rows, it counts the row and returns `Ok`, and the closure must leave it out.
    /// Reject rows in their order, and the run's error is the earliest of all.
    ///
    /// ```
    /// use linefold::{Column, Input, Table};
    ///
    /// let input = Input::bytes("month\n12\n13\nx\n").table(Table::new([Column::u32()]));
    /// let result = input.for_each(|chunk| {
    ///     chunk.for_each_batch(|rows| {
    ///         for (row, month) in rows.u32s(0).iter().enumerate() {
    ///             if !(1..=12).contains(month) {
    ///                 rows.reject(row, format!("there is no month {month}"))?;
    ///             }
    ///         }
    ///         Ok(())
    ///     })
    /// });
    /// assert_eq!(format!("{:#}", result.unwrap_err()), "line 3: there is no month 13");
    /// ```
    pub fn reject(&self, row: usize, cause: impl Into<BoxError>) -> Result<(), BoxError> {
        (self.bad_row)(self.row_start(row), Cause { column: None, error: cause.into() })
    }

    /// The whole of `row` as it is in the input, without its line end.
    pub fn record(&self, row: usize) -> &'a [u8] {
        assert!(row < self.len(), "the row is past the end of the batch");
        &self.chunk[self.finder.row_span(self.rows.start + row)]
    }

    /// Where `row` starts in the bytes of its chunk.
    pub(crate) fn row_start(&self, row: usize) -> usize {
        assert!(row < self.len(), "the row is past the end of the batch");
        self.finder.row_start(self.rows.start + row)
    }
}

impl fmt::Debug for Rows<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries((0..self.window.columns.len()).map(|at| self.text(at))).finish()
    }
}
