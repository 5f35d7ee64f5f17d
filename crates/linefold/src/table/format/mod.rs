//! Row formats. A format only finds where the fields of a table's columns are, and leaves it to the
//! value types to parse them.
//!
//! [`detect`] looks at the start of a file, and returns its [`RowFormat`]. For each chunk, that makes a
//! [`RowFinder`], which fills a [`Window`] with the fields of a few rows at a time. A format in which
//! each line is a row only has to implement `lines::LineParser` to get a finder.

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
    /// The length in bytes of the titles and headers at the top of the file.
    fn header_len(&self) -> usize {
        0
    }

    /// The lines above the header that were guessed to be titles, and skipped.
    fn titles(&self) -> Option<&Titles> {
        None
    }

    /// How the rest of the file is cut into chunks.
    fn framing(&self) -> Framing<'static> {
        Framing::lines()
    }

    /// How the file writes its numbers.
    fn notation(&self) -> Notation;

    /// The settings that might make a bad row readable, besides those that the error itself suggests.
    ///
    /// The row is at the start of `text`, and `at` bytes after the end of the header.
    fn advice(&self, _error: &TableError, _text: &[u8], _at: u64) -> Vec<TableSetting> {
        Vec::new()
    }

    /// A finder for the rows of `chunk`, which must consist of whole rows.
    fn finder<'a>(
        &'a self,
        level: Level,
        table: &'a Table,
        chunk: &'a [u8],
    ) -> Box<dyn RowFinder<'a> + 'a>;
}

/// Finds the rows of one chunk, a window at a time.
pub(crate) trait RowFinder<'a>: RowSpans {
    /// Puts the next rows in `window`. Returns false if there are no more.
    ///
    /// On entry, the window's faults and its columns' `absent` lists are empty. A bad row is counted
    /// like any other. It gets a fault, and its spans may be anything that is in bounds.
    fn fill(&mut self, window: &mut Window<'a>) -> bool;

    /// Gives a fault to each blank row of the last window. It is called once the values are parsed, and
    /// only if such a row could have passed as one whose values are all missing.
    fn find_blank_rows(&mut self, _window: &mut Window<'a>) {}

    /// Whether a row of the last window that has a fault holds no data, like a blank line. It is then
    /// skipped instead of being reported.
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
    /// The part of the chunk that the columns' spans point into, unless a column holds copies of its
    /// fields.
    pub(super) text: &'a [u8],
    pub(super) rows: usize,
    /// One for each of the table's columns.
    pub(super) columns: Vec<FoundColumn>,
    /// The faults of the rows, in any order. If a row has several, the first in this list is reported.
    pub(super) faults: Vec<Fault>,
    /// Whether text columns can skip their check for UTF-8, as the format has done what is needed.
    pub(super) is_utf8: bool,
    /// If the file's first row was only guessed to be a header: a key column, and that row's field in
    /// it. Finding the same key in the data suggests that the guess was wrong.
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
    /// The rows that have no value here, as with JSON's `null`, in ascending order. Their spans are
    /// empty.
    pub(super) absent: Vec<usize>,
    /// Set by the value parser once it has met a value with spaces around it. The format may then trim
    /// the spans of later windows, so that the vector parsers can take them.
    pub(super) needs_trim: bool,
    /// Whether the format has parsed the fields into `integers`, as a part of finding them.
    pub(super) has_integers: bool,
    pub(super) integers: Aligned<i64>,
    /// With `has_integers`, the rows that the format left to the plain parser.
    pub(super) declined: Vec<usize>,
}

/// What is wrong with one row of a window.
pub(super) struct Fault {
    pub(super) row: usize,
    /// The column at fault, or `None` if the row as a whole is malformed.
    pub(super) column: Option<usize>,
    pub(super) error: TableError,
}

impl Fault {
    pub(super) fn of_row(row: usize, error: TableError) -> Self {
        Self { row, column: None, error }
    }
}
