//! Finds the fields of a chunk, by vector scans where it can and by the plain parser elsewhere.
//!
//! Each window is filled by one or the other. A scan stops at the first row that it can't judge. The
//! plain parser then reads a short way, and tells the scanner what it met, such as blank lines or
//! another row width, so that later scans can handle that. It also reads the rows at both ends of the
//! chunk, where a scan would lack the padding that kernels need.
//!
//! *Filler* is a row that holds no data: a blank one, or a repeat of the header. The plain parser
//! leaves it out. A scan may take it for a row, which then gets a fault, and the reader drops it
//! after asking [`is_filler`](RowFinder::is_filler).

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

/// How many bytes the plain parser reads after a scan has stopped, before the next scan is tried.
const PLAIN_BYTES: usize = 128;
/// Used instead if the scan found fewer than [`FEW_ROWS`], since the next is likely to stop early
/// too.
const LONG_PLAIN_BYTES: usize = 2048;
const FEW_ROWS: usize = 16;

pub(in crate::table) struct Finder<'a> {
    level: Level,
    table: &'a Table,
    layout: &'a Layout,
    chunk: &'a [u8],
    scanner: Scanner<'a>,
    /// The offset in the chunk of the last scan's text, which starts [`BEFORE`] bytes before its
    /// first row.
    origin: usize,
    /// The ranges in the chunk of the last window's rows, if the plain parser read them. It is empty
    /// if they were scanned.
    plain_rows: Vec<Range<usize>>,
    /// Where the next window starts.
    at: usize,
    /// Rows that start before this offset go to the plain parser.
    pub(in crate::table) plain_until: usize,
    /// The row that the plain parser read last.
    row: Row<'a>,
    /// Scratch space for a field of the scanned rows that is checked, but not handed on.
    spare: Spans,
    /// Scratch space for the rows that a [`probe`] finds. It is empty between windows.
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

    fn find_blank_rows(&mut self, window: &mut Window<'a>) {
        // The plain parser has left them out already.
        if !self.plain_rows.is_empty() || window.rows == 0 {
            return;
        }
        let text = self.table.columns.iter().position(|column| column.is_text());
        let spans = match window.columns.get(text.unwrap_or(0)) {
            Some(column) => &column.spans,
            None => {
                self.scanner.column(window.text, 0, false, &mut self.spare);
                &self.spare
            }
        };
        probe::find_blank(self.level, spans.fields(window.text), &mut self.suspects);
        let dialect = &self.layout.syntax.dialect;
        self.fault_filler(window, |text| may_be_blank(text, dialect));
    }

    fn is_filler(&mut self, row: usize) -> bool {
        let (repeats, text) = (&self.layout.repeats, &self.chunk[self.row_start(row)..]);
        self.layout.syntax.read(&mut self.row, text, repeats.width());
        self.is_blank_or_header() || repeats.is_title(&text[..self.row.end])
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
        // Besides the columns, the scanner must find the fields that are searched for filler.
        let others = [
            layout.positions.is_empty().then_some(0),
            layout.repeats.search_field().map(|it| it.0),
        ];
        let wanted = layout.positions.iter().copied().chain(others.into_iter().flatten()).collect();
        Self {
            level,
            table,
            layout,
            chunk,
            scanner: Scanner::new(level, layout.syntax.dialect, layout.max_fields, wanted),
            origin: 0,
            plain_rows: Vec::new(),
            at: 0,
            plain_until: BEFORE,
            row: Row::default(),
            spare: Spans::default(),
            suspects: Vec::new(),
        }
    }

    /// Tries to fill the window by a vector scan. Returns false if the plain parser must fill it
    /// instead.
    fn scan(&mut self, window: &mut Window<'a>) -> bool {
        let Self { scanner, layout, table, .. } = self;
        self.origin = self.at - BEFORE;
        let text = &self.chunk[self.origin..];
        let needs_trim = table.trim || window.columns.iter().any(|column| column.needs_trim);
        let are_pairs = layout.positions == [0, 1]
            && layout.max_fields == 2
            && !needs_trim
            && matches!(table.kind(1), Kind::Decimal { .. })
            && window.columns.first_chunk_mut().is_some_and(|columns| {
                scanner.scan_pairs(text, Format::new(table.kind(1), layout.notation), columns)
            });
        let stopped = !are_pairs && scanner.scan(text);
        let (rows, end) = (scanner.rows(), scanner.end(text));
        if stopped {
            self.plain_until =
                self.origin + end + if rows < FEW_ROWS { LONG_PLAIN_BYTES } else { PLAIN_BYTES };
        }
        // If rows are wider than the layout's, their extra fields must all be empty.
        let is_empty = |position| {
            scanner.column(text, position, true, &mut self.spare);
            self.spare.fields(text).iter().all(<[u8]>::is_empty)
        };
        if rows == 0 || !(layout.max_fields..scanner.width()).all(is_empty) {
            self.plain_until = self.plain_until.max(self.origin + end);
            return false;
        }
        for (column, &position) in
            window.columns.iter_mut().zip(&layout.positions).filter(|_| !are_pairs)
        {
            scanner.column(text, position, table.trim || column.needs_trim, &mut column.spans);
        }
        (window.text, window.rows, self.at) = (text, rows, self.origin + end);
        window.is_utf8 = scanner.is_ascii()
            || (0..table.columns.len()).all(|column| table.kind(column) != Kind::Text)
            || simd::is_utf8(self.level, text, BEFORE, end);
        self.find_headers(window);
        true
    }

    /// Gives a fault to each scanned row that repeats the header. Usually such a row fails anyway, because
    /// a number or a time can't be parsed, but its headings may be valid values.
    fn find_headers(&mut self, window: &mut Window<'a>) {
        let (table, layout) = (self.table, self.layout);
        let width = self.scanner.width();
        let Some((position, heading)) = layout.repeats.search_field().filter(|it| it.0 < width)
        else {
            return;
        };
        let spans = match layout.positions.iter().position(|&wanted| wanted == position) {
            // A heading is compared with the spaces around it, so trimmed spans won't do.
            Some(column) if !(table.trim || window.columns[column].needs_trim) => {
                &window.columns[column].spans
            }
            _ => {
                self.scanner.column(window.text, position, false, &mut self.spare);
                &self.spare
            }
        };
        probe::find_similar(self.level, spans.fields(window.text), heading, &mut self.suspects);
        self.fault_filler(window, |_| true);
    }

    /// Gives a fault to each of the `suspects` that is filler. Only those whose text `may_be_filler` are
    /// parsed. The fault itself is never reported, since the reader drops filler.
    fn fault_filler(&mut self, window: &mut Window<'a>, may_be_filler: impl Fn(&[u8]) -> bool) {
        let (layout, mut suspects) = (self.layout, std::mem::take(&mut self.suspects));
        for row in suspects.drain(..) {
            let text = &self.chunk[self.row_start(row)..];
            if may_be_filler(text) {
                layout.syntax.read(&mut self.row, text, layout.repeats.width());
                if self.is_blank_or_header() {
                    window.faults.push(Fault::of_row(row, TableError::MissingNumber));
                }
            }
        }
        self.suspects = suspects;
    }

    /// Whether the row that the plain parser has just read is blank, or repeats the headings. If it
    /// is an empty line or such a repeat, the scanner is told to skip those from now on.
    fn is_blank_or_header(&mut self) -> bool {
        let Layout { repeats, syntax, .. } = self.layout;
        let is_header = repeats.has_headings(&self.row, &syntax.dialect);
        if is_header || self.row.end == 0 {
            self.scanner.expect_filler(if is_header { &repeats.line } else { &[] });
        }
        is_header || self.row.is_blank()
    }

    /// If the header was only guessed, gives a fault to each row whose key equals the key's heading.
    /// Such a row suggests that the supposed header was a bad row of data.
    fn check_guessed_key(&mut self, window: &mut Window<'a>) {
        let Some((column, heading)) = &self.layout.guessed_key else { return };
        if self.table.kind(*column) == Kind::Key {
            // Leave the check to grouping, which makes it only once for each distinct key.
            window.guessed_key = Some((*column, heading));
            return;
        }
        let fields = window.columns[*column].spans.fields(window.text);
        probe::find_similar(self.level, fields, heading, &mut self.suspects);
        for row in self.suspects.drain(..).filter(|&row| fields[row] == **heading) {
            let error = TableError::KeyOfHeader { text: excerpt(heading) };
            window.faults.push(Fault::of_row(row, error));
        }
    }

    /// Fills the window with copies of the fields that the plain parser finds.
    fn read_plainly(&mut self, window: &mut Window<'a>) {
        let layout = self.layout;
        let (syntax, keep) = (&layout.syntax, layout.max_fields.max(layout.repeats.width()));
        window.columns.iter_mut().for_each(|column| column.spans.start_copies());
        while self.at < self.plain_until.min(self.chunk.len()) && self.plain_rows.len() < PLAIN_ROWS
        {
            let text = &self.chunk[self.at..];
            syntax.read(&mut self.row, text, keep);
            if !self.is_blank_or_header() {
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
                    let trim = self.table.trim || column.needs_trim;
                    column.spans.push(|copies| cell.push_to(&syntax.dialect, trim, copies));
                }
                plain_rows.push(self.at + start..self.at + row.end);
                match fault {
                    Some(fault) => window.faults.push(Fault::of_row(plain_rows.len() - 1, fault)),
                    None => self.expect_same_width(text),
                }
            }
            self.at += self.row.len;
        }
        (window.rows, window.is_utf8) = (self.plain_rows.len(), false);
        window.columns.iter_mut().for_each(|column| column.spans.finish_copies());
    }

    /// Tells the scanner to expect rows like the good one that was just read from the start of
    /// `text`: as wide, and with a trailing separator if it has one.
    fn expect_same_width(&mut self, text: &[u8]) {
        let (Layout { min_fields, syntax, .. }, Row { width, end, .. }) = (self.layout, &self.row);
        let dialect = &syntax.dialect;
        let ends_in_separator = text[end - 1] == dialect.separator && !dialect.words;
        if ends_in_separator && width > min_fields && dialect.escape.is_none() {
            self.scanner.expect_width(width - 1, true);
        } else {
            let had_trailing_separator =
                self.scanner.allows_trailing_separator() && *width == self.scanner.width();
            self.scanner.expect_width(*width, had_trailing_separator && !ends_in_separator);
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
        None if row.width >= layout.min_fields && row.filled <= layout.max_fields => return None,
        None => TableError::FieldCount {
            expected: if row.width < layout.min_fields {
                layout.min_fields
            } else {
                layout.max_fields
            },
            found: row.width,
            separator: layout.syntax.dialect.separator,
            text: excerpt(text.trim_ascii_end()),
        },
    })
}
