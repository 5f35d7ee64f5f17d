//! Takes a chunk a window of rows at a time: finds the fields, checks them, and hands on batches.

use std::cell::Cell;

use fearless_simd::Level;

use super::error::excerpt;
use super::fields::{BEFORE, Spans};
use super::layout::Layout;
use super::plain::{self, Row};
use super::scan::Scanner;
use super::table::Kind;
use super::values::{Buffers, Faults, Values};
use super::{Rows, Table, TableError};
use crate::{BoxError, simd};

/// The most rows that the plain parser puts in a window.
const PLAIN_ROWS: usize = 512;

/// The bytes that the plain parser takes where a scan has stopped...
const DETOUR: usize = 128;
/// ...and where it has stopped so soon that the next one is likely to.
const LONG_DETOUR: usize = 2048;
const FEW_ROWS: usize = 16;

/// Gets the offset and the fault of a bad row, and decides whether the reading goes on.
pub(crate) type BadRow<'a> = &'a dyn Fn(usize, BoxError) -> Result<(), BoxError>;

/// The rows that are being read, and the buffers that hold their columns.
pub(super) struct Window<'a> {
    pub(super) columns: Vec<Values<'a>>,
    /// What the columns' spans refer to: the chunk, from `origin` on.
    pub(super) text: &'a [u8],
    origin: usize,
    scanner: Scanner,
    /// Where each row starts, if the plain parser read them. Empty after a scan.
    row_starts: Vec<usize>,
    rows: usize,
    faults: Faults,
}

thread_local! {
    /// The buffers of a thread's last window. New ones would cost each chunk 3% of its time.
    static SPARE: Cell<(Vec<u16>, Vec<Buffers>)> = Cell::default();
}

impl Drop for Window<'_> {
    fn drop(&mut self) {
        let mut buffers: Vec<_> =
            self.columns.drain(..).rev().map(|values| values.buffers).collect();
        buffers.iter_mut().for_each(|buffers| buffers.spans.shrink());
        // A thread that is ending has no use for them.
        let _ =
            SPARE.try_with(|spare| spare.set((std::mem::take(&mut self.scanner.marks), buffers)));
    }
}

impl Window<'_> {
    /// Where `row` starts in the chunk.
    pub(super) fn row_start(&self, row: usize) -> usize {
        match self.row_starts.get(row) {
            Some(&start) => start,
            None => self.origin + self.scanner.row_start(row),
        }
    }
}

pub(crate) struct Reader<'a> {
    level: Level,
    layout: &'a Layout,
    chunk: &'a [u8],
    window: Window<'a>,
    /// Where the next window starts.
    at: usize,
    /// The plain parser reads the rows that start before this.
    plain_until: usize,
    row: Row<'a>,
    spare: Spans,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(level: Level, table: &'a Table, layout: &'a Layout, chunk: &'a [u8]) -> Self {
        let (marks, mut buffers) = SPARE.try_with(Cell::take).unwrap_or_default();
        let columns = (0..table.columns.len())
            .map(|index| Values::new(table, layout, index, buffers.pop().unwrap_or_default()));
        let window = Window {
            columns: columns.collect(),
            text: chunk,
            origin: 0,
            scanner: Scanner::new(level, layout.dialect, layout.width, marks),
            row_starts: Vec::new(),
            rows: 0,
            faults: Vec::new(),
        };
        let (row, spare) = Default::default();
        Self { level, layout, chunk, window, at: 0, plain_until: BEFORE, row, spare }
    }

    pub(crate) fn starting_at(mut self, at: usize) -> Self {
        self.at = at;
        self
    }

    /// Leaves every row to the plain parser.
    #[cfg(any(test, fuzzing))]
    pub(super) fn without_scans(mut self) -> Self {
        self.plain_until = usize::MAX;
        self
    }

    /// Gives each run of good rows to `visit`, and each bad row to `bad_row`, all in order.
    pub(crate) fn for_each_batch(
        mut self,
        bad_row: BadRow<'_>,
        visit: &mut dyn FnMut(&Rows<'_>) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        while self.at < self.chunk.len() {
            let is_utf8 = if self.at >= self.plain_until && self.scan() {
                self.scanned_is_utf8()
            } else {
                self.read_plainly();
                false
            };
            self.check(is_utf8);
            let mut faults = std::mem::take(&mut self.window.faults);
            // Of one row's faults the first is kept: its shape, and then its columns in order.
            faults.sort_by_key(|&(row, _)| row);
            faults.dedup_by_key(|&mut (row, _)| row);
            let (window, mut next) = (&self.window, 0);
            for (row, fault) in faults {
                if next < row {
                    visit(&Rows { window, rows: next..row, bad_row })?;
                }
                next = row + 1;
                let start = window.row_start(row);
                self.row.read(&self.chunk[start..], self.layout.dialect, 0);
                if !self.row.is_blank() {
                    bad_row(start, fault.into())?;
                }
            }
            if next < window.rows {
                visit(&Rows { window, rows: next..window.rows, bad_row })?;
            }
        }
        Ok(())
    }

    /// Fills the window by a vector scan, unless that declines.
    fn scan(&mut self) -> bool {
        let Self { window, layout, .. } = self;
        window.origin = self.at - BEFORE;
        window.text = &self.chunk[window.origin..];
        let stopped = window.scanner.scan(window.text);
        window.rows = window.scanner.rows();
        let end = window.origin + window.scanner.row_start(window.rows);
        if stopped {
            self.plain_until = end + if window.rows < FEW_ROWS { LONG_DETOUR } else { DETOUR };
        }
        let is_empty = |position| {
            window.scanner.column(window.text, position, true, &mut self.spare);
            self.spare.fields(window.text).iter().all(<[u8]>::is_empty)
        };
        if window.rows == 0 || !(layout.filled..layout.width).all(is_empty) {
            self.plain_until = self.plain_until.max(end);
            return false;
        }
        window.row_starts.clear();
        for values in &mut window.columns {
            window.scanner.column(
                window.text,
                values.position,
                values.trim,
                &mut values.buffers.spans,
            );
        }
        self.at = end;
        self.find_blank_rows();
        true
    }

    /// A blank row of the right width fails as a number, and is dropped then. Without numbers that
    /// must be there, it needs a fault of its own.
    fn find_blank_rows(&mut self) {
        let Self { window, layout, .. } = self;
        if window.columns.iter().any(|values| values.column.is_numeric() && !values.column.optional)
        {
            return;
        }
        let fields = window.columns[0].buffers.spans.fields(window.text);
        for (row, field) in fields.iter().enumerate() {
            if field.iter().all(|byte| matches!(byte, b' ' | b'\t')) {
                self.row.read(&self.chunk[window.row_start(row)..], layout.dialect, 0);
                if self.row.is_blank() {
                    window.faults.push((row, TableError::MissingNumber));
                }
            }
        }
    }

    /// Whether the text columns of a scanned window need no check of their own.
    fn scanned_is_utf8(&self) -> bool {
        let Window { columns, scanner, text, rows, .. } = &self.window;
        scanner.is_ascii()
            || columns.iter().all(|values| values.kind != Kind::Text)
            || simd::is_utf8(self.level, text, BEFORE, scanner.row_start(*rows))
    }

    /// Fills the window with copies of the fields that the plain parser finds.
    fn read_plainly(&mut self) {
        let Self { window, layout, row, .. } = self;
        window.row_starts.clear();
        window.columns.iter_mut().for_each(|values| values.buffers.spans.start_copies());
        while self.at < self.plain_until.min(self.chunk.len())
            && window.row_starts.len() < PLAIN_ROWS
        {
            let text = &self.chunk[self.at..];
            row.read(text, layout.dialect, layout.filled);
            if !row.is_blank() {
                let has_room =
                    window.columns.iter().all(|values| values.buffers.spans.has_room(row.len));
                if !has_room && !window.row_starts.is_empty() {
                    break;
                }
                let fault = if has_room {
                    shape_fault(row, text, layout)
                } else {
                    Some(TableError::RowTooLong)
                };
                for values in &mut window.columns {
                    let cell = if fault.is_none() {
                        row.cells[values.position]
                    } else {
                        plain::Cell::EMPTY
                    };
                    values.buffers.spans.push(|copies| cell.push_to(values.trim, copies));
                }
                window.faults.extend(fault.map(|fault| (window.row_starts.len(), fault)));
                window.row_starts.push(self.at);
            }
            self.at += row.len;
        }
        window.rows = window.row_starts.len();
        window.columns.iter_mut().for_each(|values| values.buffers.spans.finish_copies());
    }

    fn check(&mut self, is_utf8: bool) {
        let Window { columns, text, faults, .. } = &mut self.window;
        for values in columns {
            match values.kind {
                Kind::Text if !is_utf8 => values.check_utf8(text, faults),
                Kind::Text | Kind::Key | Kind::Bytes => {}
                Kind::Number { .. } | Kind::Unsigned => {
                    values.parse_numbers(self.level, text, faults)
                }
            }
        }
    }
}

/// What is wrong with the quotes or the number of fields of `row`, which starts `text`.
fn shape_fault(row: &mut Row<'_>, text: &[u8], layout: &Layout) -> Option<TableError> {
    let fits = (layout.filled..=layout.width).contains(&row.width) && row.filled <= layout.filled;
    row.fault.take().or_else(|| {
        (!fits).then(|| TableError::FieldCount {
            expected: layout.filled,
            found: row.width,
            separator: layout.dialect.separator,
            text: excerpt(text[..row.len].trim_ascii_end()),
        })
    })
}
