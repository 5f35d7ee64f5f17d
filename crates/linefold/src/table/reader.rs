//! Reads the rows of one chunk.
//!
//! It takes a [`Window`] of rows at a time. The row format finds their fields, and each column's
//! value type parses those. Both note the faults that they find. The bad rows then divide the window
//! into runs of good rows, and each run goes to the caller as a *batch*.

use std::cell::Cell;

use fearless_simd::Level;

use super::format::{FoundColumn, RowFinder, Window};
use super::value::{Notation, Values};
use super::{RowFormat, Rows, Table};
use crate::BoxError;

/// Why a row is bad.
pub(crate) struct Cause {
    /// The column at fault, if there is one.
    pub(crate) column: Option<usize>,
    pub(crate) error: BoxError,
}

/// Is called with a bad row's offset in the chunk, and its cause. It returns `Ok` to skip the row, or
/// an error to stop reading.
pub(crate) type BadRow<'a> = &'a dyn Fn(usize, Cause) -> Result<(), BoxError>;

thread_local! {
    /// The buffers of this thread's last reader, kept for its next. Allocating new ones would cost
    /// each chunk 3% of its time.
    static SPARE: Cell<(Vec<FoundColumn>, Vec<Values>)> = Cell::default();
}

pub(crate) struct Reader<'a> {
    level: Level,
    table: &'a Table,
    notation: Notation,
    chunk: &'a [u8],
    pub(super) finder: Box<dyn RowFinder<'a> + 'a>,
    window: Window<'a>,
    /// The values of the window's rows, for each column.
    values: Vec<Values>,
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        let mut columns = std::mem::take(&mut self.window.columns);
        for column in &mut columns {
            column.spans.shrink();
            column.needs_trim = false;
        }
        // This fails only if the thread is ending, and then the buffers are of no more use.
        let _ = SPARE.try_with(|spare| spare.set((columns, std::mem::take(&mut self.values))));
    }
}

impl<'a> Reader<'a> {
    /// A reader of the rows of `chunk`.
    pub(crate) fn new(
        level: Level,
        table: &'a Table,
        format: &'a dyn RowFormat,
        chunk: &'a [u8],
    ) -> Self {
        let (mut columns, mut values) = SPARE.try_with(Cell::take).unwrap_or_default();
        columns.resize_with(table.columns.len(), FoundColumn::default);
        values.resize_with(table.columns.len(), Values::default);
        let (window, finder) =
            (Window { columns, ..Window::default() }, format.finder(level, table, chunk));
        Self { level, table, notation: format.notation(), chunk, finder, window, values }
    }

    /// Gives each run of good rows to `visit`, and each bad row to `bad_row`, all in order.
    pub(crate) fn for_each_batch(
        mut self,
        bad_row: BadRow<'_>,
        visit: &mut dyn FnMut(&Rows<'_>) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        while self.next_window() {
            let mut faults = std::mem::take(&mut self.window.faults);
            // Only a row's first fault is reported. The sort is stable, so a fault in the row's shape
            // comes before those of its columns, which are in column order.
            faults.sort_by_key(|fault| fault.row);
            faults.dedup_by_key(|fault| fault.row);
            let mut next = 0;
            for fault in faults {
                if next < fault.row {
                    visit(&self.rows(next..fault.row, bad_row))?;
                }
                next = fault.row + 1;
                if !self.finder.is_filler(fault.row) {
                    let cause = Cause { column: fault.column, error: fault.error.into() };
                    bad_row(self.finder.row_start(fault.row), cause)?;
                }
            }
            if next < self.window.rows {
                visit(&self.rows(next..self.window.rows, bad_row))?;
            }
        }
        Ok(())
    }

    fn next_window(&mut self) -> bool {
        self.window.columns.iter_mut().for_each(|column| column.absent.clear());
        if !self.finder.fill(&mut self.window) {
            return false;
        }
        for (column, values) in self.values.iter_mut().enumerate() {
            values.parse(self.level, self.table, self.notation, &mut self.window, column);
        }
        // A blank row has a fault already if it lacks a number or a time that is required. And there is
        // no blank row if some such column has a value in every row.
        let mut columns = self.table.columns.iter().zip(&self.values);
        if columns.all(|(column, values)| column.is_text() || !values.present.is_empty()) {
            self.finder.find_blank_rows(&mut self.window);
        }
        true
    }

    fn rows<'r>(&'r self, rows: std::ops::Range<usize>, bad_row: BadRow<'r>) -> Rows<'r> {
        let Self { table, chunk, window, values, .. } = self;
        Rows { table, chunk, window, values, finder: &*self.finder, rows, bad_row }
    }
}
