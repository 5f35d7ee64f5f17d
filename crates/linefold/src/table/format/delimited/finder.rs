//! Finds the fields of a chunk, by vector scans where it can and by the plain parser elsewhere.

use std::ops::Range;

use fearless_simd::Level;

use super::scan::Scanner;
use super::{Layout, probe};
use crate::frame::{BOM, Cell, Dialect, QuoteFault, Row, is_break};
use crate::simd;
use crate::table::column::Kind;
use crate::table::fields::{BEFORE, Spans};
use crate::table::format::{Fault, RowFinder, RowSpans, Window};
use crate::table::value::decimal::Format;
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
    scanner: Scanner<'a>,
    /// Where the text of the last scan starts in the chunk.
    origin: usize,
    /// The rows of the last window, if the plain parser read them.
    plain_rows: Vec<Range<usize>>,
    /// Where the next window starts.
    at: usize,
    /// The plain parser reads the rows that start before this.
    pub(in crate::table) plain_until: usize,
    row: Row<'a>,
    spare: Spans,
    /// The rows that a [`probe`] has found.
    suspects: Vec<usize>,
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
        self.check_guessed_key(window);
        true
    }

    fn is_filler(&mut self, row: usize) -> bool {
        let (repeats, text) = (&self.layout.repeats, &self.chunk[self.row_start(row)..]);
        self.layout.syntax.read(&mut self.row, text, repeats.width());
        self.is_no_data() || repeats.is_title(&text[..self.row.end])
    }
}

impl RowSpans for Finder<'_> {
    fn row_start(&self, row: usize) -> usize {
        match self.plain_rows.get(row) {
            Some(span) => span.start,
            None => self.origin + self.scanner.row_start(&self.chunk[self.origin..], row),
        }
    }

    fn row_span(&self, row: usize) -> Range<usize> {
        let end = || self.origin + self.scanner.row_end(&self.chunk[self.origin..], row);
        let start = self.row_start(row);
        start..self.plain_rows.get(row).map_or_else(end, |span| span.end).max(start)
    }
}

impl<'a> Finder<'a> {
    pub(in crate::table) fn new(
        level: Level,
        table: &'a Table,
        layout: &'a Layout,
        chunk: &'a [u8],
    ) -> Self {
        // Beside the columns, these fields tell a row from filler.
        let others =
            [layout.positions.is_empty().then_some(0), layout.repeats.telltale().map(|it| it.0)];
        let read = layout.positions.iter().copied().chain(others.into_iter().flatten()).collect();
        Self {
            level,
            table,
            layout,
            chunk,
            scanner: Scanner::new(level, layout.syntax.dialect, layout.most, read),
            origin: 0,
            plain_rows: Vec::new(),
            at: 0,
            plain_until: BEFORE,
            row: Row::default(),
            spare: Spans::default(),
            suspects: Vec::new(),
        }
    }

    /// Fills the window by a vector scan, unless that declines.
    fn scan(&mut self, window: &mut Window<'a>) -> bool {
        let Self { scanner, layout, table, .. } = self;
        self.origin = self.at - BEFORE;
        let text = &self.chunk[self.origin..];
        let is_padded = table.trim || window.columns.iter().any(|column| column.is_padded);
        let are_pairs = layout.positions == [0, 1]
            && layout.most == 2
            && !is_padded
            && matches!(table.kind(1), Kind::Decimal { .. })
            && window.columns.first_chunk_mut().is_some_and(|columns| {
                scanner.scan_pairs(text, Format::new(table.kind(1), layout.notation), columns)
            });
        let stopped = !are_pairs && scanner.scan(text);
        let (rows, end) = (scanner.rows(), scanner.end(text));
        if stopped {
            self.plain_until =
                self.origin + end + if rows < FEW_ROWS { LONG_DETOUR } else { DETOUR };
        }
        let is_empty = |position| {
            scanner.column(text, position, true, &mut self.spare);
            self.spare.fields(text).iter().all(<[u8]>::is_empty)
        };
        if rows == 0 || !(layout.most..scanner.width()).all(is_empty) {
            self.plain_until = self.plain_until.max(self.origin + end);
            return false;
        }
        for (column, &position) in
            window.columns.iter_mut().zip(&layout.positions).filter(|_| !are_pairs)
        {
            scanner.column(text, position, table.trim || column.is_padded, &mut column.spans);
        }
        (window.text, window.rows, self.at) = (text, rows, self.origin + end);
        window.is_utf8 = scanner.is_ascii()
            || (0..table.columns.len()).all(|column| table.kind(column) != Kind::Text)
            || simd::is_utf8(self.level, text, BEFORE, end);
        self.find_filler(window);
        true
    }

    /// A blank row or a repeated header mostly fails as a value, and is dropped then. Where it would
    /// not, it needs a fault of its own.
    fn find_filler(&mut self, window: &mut Window<'a>) {
        let (table, layout, level) = (self.table, self.layout, self.level);
        let (mut suspects, width) = (std::mem::take(&mut self.suspects), self.scanner.width());
        let mut search = |position: usize, heading: Option<&[u8]>| {
            let spans = match layout.positions.iter().position(|&read| read == position) {
                // Its spans must have the spaces that the heading has.
                Some(column)
                    if heading.is_none() || !(table.trim || window.columns[column].is_padded) =>
                {
                    &window.columns[column].spans
                }
                _ => {
                    self.scanner.column(window.text, position, false, &mut self.spare);
                    &self.spare
                }
            };
            match heading {
                Some(heading) => {
                    probe::like(level, spans.fields(window.text), heading, &mut suspects)
                }
                None => probe::blank(level, spans.fields(window.text), &mut suspects),
            }
            suspects.len()
        };
        let mut blanks = 0;
        if table.columns.iter().all(|column| column.is_text() || column.optional) {
            let text = table.columns.iter().position(|column| column.is_text());
            let position = layout.positions.get(text.unwrap_or(0));
            blanks = search(position.copied().unwrap_or(0), None);
        }
        if let Some((position, heading)) = layout.repeats.telltale()
            && position < width
        {
            search(position, Some(heading));
        }
        for (index, row) in suspects.drain(..).enumerate() {
            let text = &self.chunk[self.row_start(row)..];
            if index >= blanks || may_be_blank(text, &layout.syntax.dialect) {
                layout.syntax.read(&mut self.row, text, layout.repeats.width());
                if self.is_no_data() {
                    window.faults.push(Fault::of_row(row, TableError::MissingNumber));
                }
            }
        }
        self.suspects = suspects;
    }

    /// Whether the row that the plain parser has just read is blank, or repeats the headings.
    fn is_no_data(&mut self) -> bool {
        let Layout { repeats, syntax, .. } = self.layout;
        let is_header = repeats.has_headings(&self.row, &syntax.dialect);
        if is_header || self.row.end == 0 {
            self.scanner.expect_filler(if is_header { &repeats.line } else { &[] });
        }
        is_header || self.row.is_blank()
    }

    /// Finds the rows that have the key of a first row that was guessed to be the header.
    fn check_guessed_key(&mut self, window: &mut Window<'a>) {
        let Some((column, heading)) = &self.layout.guessed_key else { return };
        if self.table.kind(*column) == Kind::Key {
            // Grouping looks at each distinct key once, which costs less.
            window.guessed_key = Some((*column, heading));
            return;
        }
        let fields = window.columns[*column].spans.fields(window.text);
        probe::like(self.level, fields, heading, &mut self.suspects);
        for row in self.suspects.drain(..).filter(|&row| fields[row] == **heading) {
            let error = TableError::KeyOfHeader { text: excerpt(heading) };
            window.faults.push(Fault::of_row(row, error));
        }
    }

    /// Fills the window with copies of the fields that the plain parser finds.
    fn read_plainly(&mut self, window: &mut Window<'a>) {
        let layout = self.layout;
        let (syntax, keep) = (&layout.syntax, layout.most.max(layout.repeats.width()));
        window.columns.iter_mut().for_each(|column| column.spans.start_copies());
        while self.at < self.plain_until.min(self.chunk.len()) && self.plain_rows.len() < PLAIN_ROWS
        {
            let text = &self.chunk[self.at..];
            syntax.read(&mut self.row, text, keep);
            if !self.is_no_data() {
                let Self { row, plain_rows, .. } = self;
                let has_room = window.columns.iter().all(|column| column.spans.has_room(row.len));
                if !has_room && !plain_rows.is_empty() {
                    break;
                }
                let start = if text.starts_with(BOM) { BOM.len() } else { 0 };
                let fault = match has_room {
                    true => shape_fault(row, &text[start..row.end], layout),
                    false => Some(TableError::RowTooLong),
                };
                for (column, &position) in window.columns.iter_mut().zip(&layout.positions) {
                    let cell = if fault.is_none() { row.cells[position] } else { Cell::EMPTY };
                    let trim = self.table.trim || column.is_padded;
                    column.spans.push(|copies| cell.push_to(&syntax.dialect, trim, copies));
                }
                plain_rows.push(self.at + start..self.at + row.end);
                match fault {
                    Some(fault) => window.faults.push(Fault::of_row(plain_rows.len() - 1, fault)),
                    None => self.expect_alike(text),
                }
            }
            self.at += self.row.len;
        }
        (window.rows, window.is_utf8) = (self.plain_rows.len(), false);
        window.columns.iter_mut().for_each(|column| column.spans.finish_copies());
    }

    /// Has the scanner look for rows as wide as the good one just read, which starts `text`.
    fn expect_alike(&mut self, text: &[u8]) {
        let (Layout { least, syntax, .. }, Row { width, end, .. }) = (self.layout, &self.row);
        let dialect = &syntax.dialect;
        let ends_in_separator = text[end - 1] == dialect.separator && !dialect.words;
        if ends_in_separator && width > least && dialect.escape.is_none() {
            self.scanner.expect_width(width - 1, true);
        } else {
            let stays_padded = self.scanner.is_padded() && *width == self.scanner.width();
            self.scanner.expect_width(*width, stays_padded && !ends_in_separator);
        }
    }
}

/// Whether the first line of `text` has nothing but blanks, separators and quotes.
fn may_be_blank(text: &[u8], dialect: &Dialect) -> bool {
    let is_blank = |&byte: &u8| {
        b" \t".contains(&byte) || byte == dialect.separator || Some(byte) == dialect.quote
    };
    text.iter().take_while(|&&byte| !is_break(byte)).all(is_blank)
}

/// What is wrong with the quotes or the number of fields of `row`, whose bytes are `text`.
fn shape_fault(row: &Row<'_>, text: &[u8], layout: &Layout) -> Option<TableError> {
    Some(match row.fault {
        Some(QuoteFault::Unclosed) => TableError::UnclosedQuote,
        Some(QuoteFault::TextAfter) => TableError::TextAfterQuote,
        Some(fault) => {
            TableError::QuoteSpansRows { is_well_formed: fault == QuoteFault::HoldsRows }
        }
        None if row.width >= layout.least && row.filled <= layout.most => return None,
        None => TableError::FieldCount {
            expected: if row.width < layout.least { layout.least } else { layout.most },
            found: row.width,
            separator: layout.syntax.dialect.separator,
            text: excerpt(text.trim_ascii_end()),
        },
    })
}
