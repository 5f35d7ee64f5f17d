//! Row formats. Each only finds where the fields of a table's columns are.

mod choice;
pub(super) mod delimited;
pub(super) mod json;
mod lines;
pub(super) mod log;

use std::fmt::Debug;
use std::ops::Range;

pub use choice::TableFormat;
pub(crate) use choice::detect;
use fearless_simd::Level;

use super::fields::{Fields, Spans};
use super::skipped::Titles;
use super::value::Notation;
use super::{Table, TableError, TableSetting};
use crate::Framing;
use crate::simd::Aligned;

/// How one file holds a table, as found from its first bytes.
pub(crate) trait RowFormat: Debug + Send + Sync {
    /// The bytes of titles and headers at the top of the file.
    fn header_len(&self) -> usize {
        0
    }

    /// The lines among those that were skipped on a guess.
    fn titles(&self) -> Option<&Titles> {
        None
    }

    /// How the rest of the file is cut into chunks.
    fn framing(&self) -> Framing<'static> {
        Framing::lines()
    }

    /// How the file writes its numbers.
    fn notation(&self) -> Notation;

    /// The settings, beside the error's own, that might help the bad row at the start of `text`.
    ///
    /// That is `at` bytes after the header.
    fn advice(&self, _error: &TableError, _text: &[u8], _at: u64) -> Vec<TableSetting> {
        Vec::new()
    }

    /// A finder for the rows of `chunk`, which has only whole ones.
    fn finder<'a>(
        &'a self,
        level: Level,
        table: &'a Table,
        chunk: &'a [u8],
    ) -> Box<dyn RowFinder<'a> + 'a>;
}

/// Finds the rows of one chunk, a window at a time.
pub(crate) trait RowFinder<'a>: RowSpans {
    /// Puts the next rows in `window`, whose lists are empty. Returns false if there are no more.
    ///
    /// A bad row takes part like any other, with a fault and with any spans that are in bounds.
    fn fill(&mut self, window: &mut Window<'a>) -> bool;

    /// Whether a row of the last window that has a fault is no data at all, as a blank one isn't.
    fn is_filler(&mut self, _row: usize) -> bool {
        false
    }
}

/// Where the rows of a finder's last window are in the chunk.
pub(crate) trait RowSpans {
    fn row_start(&self, row: usize) -> usize;

    /// The whole row, without its line end.
    fn row_span(&self, row: usize) -> Range<usize>;
}

/// Adjacent rows, few enough that their columns stay in a core's cache: at most 65,535.
#[derive(Default)]
pub(crate) struct Window<'a> {
    /// What the columns' spans refer to, unless they are copies: some part of the chunk.
    pub(super) text: &'a [u8],
    pub(super) rows: usize,
    /// One for each of the table's columns.
    pub(super) columns: Vec<FoundColumn>,
    /// In any order. Of one row's faults, the first in this list is reported.
    pub(super) faults: Vec<Fault>,
    /// Whether every field is known to be UTF-8, or needn't be.
    pub(super) is_utf8: bool,
    /// A key column, and a key that it must not have: that of a row that was taken for the header.
    pub(super) guessed_key: Option<(usize, &'a [u8])>,
}

impl Window<'_> {
    #[inline]
    pub(super) fn fields(&self, column: usize) -> Fields<'_> {
        self.columns[column].spans.fields(self.text)
    }
}

/// Where one column's fields are, in each row of a window.
#[derive(Default)]
pub(crate) struct FoundColumn {
    pub(super) spans: Spans,
    /// The rows that have no such field, as with JSON's `null`. Their spans are empty.
    pub(super) absent: Vec<usize>,
    /// Set once a value had spaces around it. Spans that leave them out are then quicker to parse.
    pub(super) is_padded: bool,
    /// Whether the format has parsed the fields into `integers`, as a part of finding them.
    pub(super) has_integers: bool,
    pub(super) integers: Aligned<i64>,
}

/// What is wrong with one row of a window.
pub(super) struct Fault {
    pub(super) row: usize,
    /// The column at fault, unless it is the row's shape.
    pub(super) column: Option<usize>,
    pub(super) error: TableError,
}

impl Fault {
    pub(super) fn of_row(row: usize, error: TableError) -> Self {
        Self { row, column: None, error }
    }
}
