//! Finds the fields of a chunk, by vector scans where it can and by the plain parser elsewhere.

use std::ops::Range;

use fearless_simd::Level;

use super::Layout;
use super::plain::{Cell, Row};
use super::scan::Scanner;
use crate::simd;
use crate::table::column::Kind;
use crate::table::fields::{BEFORE, Spans};
use crate::table::format::{Fault, RowFinder, RowSpans, Window};
use crate::table::{Table, TableError, excerpt};

/// The most rows that the plain parser puts in a window.
const PLAIN_ROWS: usize = 512;

/// The bytes that the plain parser takes where a scan has stopped...
const DETOUR: usize = 128;
/// ...and where it has stopped so soon that the next one is likely to.
const LONG_DETOUR: usize = 2048;
const FEW_ROWS: usize = 16;

pub(in crate::table) struct Finder<'a> {
    level: Level,
    table: &'a Table,
    layout: &'a Layout,
    chunk: &'a [u8],
    scanner: Scanner,
    /// Where the text of the last scan starts in the chunk.
    origin: usize,
    /// The rows of the last window, with their line ends, if the plain parser read them.
    plain_rows: Vec<Range<usize>>,
    /// Where the next window starts.
    at: usize,
    /// The plain parser reads the rows that start before this.
    pub(in crate::table) plain_until: usize,
    row: Row<'a>,
    spare: Spans,
}

impl<'a> RowFinder<'a> for Finder<'a> {
    fn fill(&mut self, window: &mut Window<'a>) -> bool {
        if self.at >= self.chunk.len() {
            return false;
        }
        self.plain_rows.clear();
        if self.at < self.plain_until || !self.scan(window) {
            self.read_plainly(window);
        }
        true
    }

    fn is_filler(&mut self, row: usize) -> bool {
        self.row.read(&self.chunk[self.row_start(row)..], self.layout.dialect, 0);
        self.row.is_blank()
    }
}

impl RowSpans for Finder<'_> {
    fn row_start(&self, row: usize) -> usize {
        match self.plain_rows.get(row) {
            Some(span) => span.start,
            None => self.origin + self.scanner.row_start(row),
        }
    }

    fn row_span(&self, row: usize) -> Range<usize> {
        let start = self.row_start(row);
        let next =
            self.plain_rows.get(row).map_or_else(|| self.row_start(row + 1), |span| span.end);
        match &self.chunk[start..next] {
            [.., b'\r', b'\n'] => start..next - 2,
            [.., b'\r' | b'\n'] => start..next - 1,
            _ => start..next,
        }
    }
}

impl<'a> Finder<'a> {
    pub(in crate::table) fn new(
        level: Level,
        table: &'a Table,
        layout: &'a Layout,
        chunk: &'a [u8],
        start: usize,
    ) -> Self {
        Self {
            level,
            table,
            layout,
            chunk,
            scanner: Scanner::new(level, layout.dialect, layout.width),
            origin: 0,
            plain_rows: Vec::new(),
            at: start,
            plain_until: BEFORE,
            row: Row::default(),
            spare: Spans::default(),
        }
    }

    /// Fills the window by a vector scan, unless that declines.
    fn scan(&mut self, window: &mut Window<'a>) -> bool {
        let Self { scanner, layout, table, .. } = self;
        self.origin = self.at - BEFORE;
        let text = &self.chunk[self.origin..];
        let stopped = scanner.scan(text);
        let rows = scanner.rows();
        let end = self.origin + scanner.row_start(rows);
        if stopped {
            self.plain_until = end + if rows < FEW_ROWS { LONG_DETOUR } else { DETOUR };
        }
        let is_empty = |position| {
            scanner.column(text, position, true, &mut self.spare);
            self.spare.fields(text).iter().all(<[u8]>::is_empty)
        };
        if rows == 0 || !(layout.filled..layout.width).all(is_empty) {
            self.plain_until = self.plain_until.max(end);
            return false;
        }
        for (column, &position) in window.columns.iter_mut().zip(&layout.positions) {
            scanner.column(text, position, table.trim || column.is_padded, &mut column.spans);
        }
        (window.text, window.rows, self.at) = (text, rows, end);
        window.is_utf8 = scanner.is_ascii()
            || (0..table.columns.len()).all(|column| table.kind(column) != Kind::Text)
            || simd::is_utf8(self.level, text, BEFORE, scanner.row_start(rows));
        self.find_blank_rows(window);
        true
    }

    /// A blank row of the right width fails as a value, and is dropped then. Without a value that
    /// must be there, it needs a fault of its own.
    fn find_blank_rows(&mut self, window: &mut Window<'a>) {
        if self.table.columns.iter().any(|column| !column.is_text() && !column.optional) {
            return;
        }
        if window.columns.is_empty() {
            self.scanner.column(window.text, 0, false, &mut self.spare);
        }
        let spare = std::mem::take(&mut self.spare);
        let spans = window.columns.first().map_or(&spare, |column| &column.spans);
        for (row, field) in spans.fields(window.text).iter().enumerate() {
            if field.iter().all(|byte| matches!(byte, b' ' | b'\t')) && self.is_filler(row) {
                window.faults.push(Fault::of_row(row, TableError::MissingNumber));
            }
        }
        self.spare = spare;
    }

    /// Fills the window with copies of the fields that the plain parser finds.
    fn read_plainly(&mut self, window: &mut Window<'a>) {
        let Self { layout, row, plain_rows, .. } = self;
        window.columns.iter_mut().for_each(|column| column.spans.start_copies());
        while self.at < self.plain_until.min(self.chunk.len()) && plain_rows.len() < PLAIN_ROWS {
            let text = &self.chunk[self.at..];
            row.read(text, layout.dialect, layout.filled);
            if !row.is_blank() {
                let has_room = window.columns.iter().all(|column| column.spans.has_room(row.len));
                if !has_room && !plain_rows.is_empty() {
                    break;
                }
                let fault = if has_room {
                    shape_fault(row, text, layout)
                } else {
                    Some(TableError::RowTooLong)
                };
                for (column, &position) in window.columns.iter_mut().zip(&layout.positions) {
                    let cell = if fault.is_none() { row.cells[position] } else { Cell::EMPTY };
                    let trim = self.table.trim || column.is_padded;
                    column.spans.push(|copies| cell.push_to(trim, copies));
                }
                window.faults.extend(fault.map(|fault| Fault::of_row(plain_rows.len(), fault)));
                plain_rows.push(self.at..self.at + row.len);
            }
            self.at += row.len;
        }
        (window.rows, window.is_utf8) = (plain_rows.len(), false);
        window.columns.iter_mut().for_each(|column| column.spans.finish_copies());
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
