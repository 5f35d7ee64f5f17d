//! Runs a [`LineParser`] over each window of a chunk, and turns the fields that it finds into columns.
//!
//! It also tracks which columns no row has had. A line may lack any field, so a misspelled name only
//! shows at the end of the run, once every chunk has reported that it never saw the column.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::{LineParser, LineWindow, MAX_LINES, Slot, Slots, content_start};
use crate::table::fields::{AFTER, BEFORE, Spans};
use crate::table::format::{Fault, RowFinder, RowSpans, Window};
use crate::table::presence::{Presence, few_keys};
use crate::table::{Table, TableError};

/// How many rows of a chunk give their keys to the error for a column that no row has.
const ROWS_FOR_KEYS: usize = 4;

/// Finds the rows of a chunk with a [`LineParser`].
pub(in crate::table::format) struct LineFinder<'a, P> {
    level: Level,
    table: &'a Table,
    parser: P,
    chunk: &'a [u8],
    /// Where the next window starts in the chunk.
    next: usize,
    lines: LineWindow<'a>,
    slots: Slots,
    /// The columns that no row of this chunk has had so far. It starts empty if the run has already
    /// seen every column, which turns the tracking off.
    unseen: Vec<usize>,
    /// Up to [`ROWS_FOR_KEYS`] of the chunk's first well-formed lines, whose keys an error can list. It
    /// stays empty if the tracking is off.
    first_lines: Vec<&'a [u8]>,
}

impl<'a, P: LineParser> RowFinder<'a> for LineFinder<'a, P> {
    fn fill(&mut self, window: &mut Window<'a>) -> bool {
        if self.next == self.chunk.len() {
            self.report_unseen();
            return false;
        }
        self.slots.clear(self.lines.rows.len());
        self.lines.move_to(self.level, self.chunk, self.next);
        self.next = self.lines.origin + self.lines.span.end;
        // Offsets have 32 bits. Only a window of a single huge line can be too long for them.
        if u32::try_from(self.lines.span.end + BEFORE + AFTER).is_ok() {
            self.parser.read(&self.lines, &mut self.slots);
        } else if !self.lines.rows.is_empty() {
            self.slots.refuse(0, None, TableError::RowTooLong);
        }
        self.note_seen();
        window.faults.append(&mut self.slots.faults);
        (window.text, window.rows) = (self.lines.text, self.lines.rows.len());
        window.is_utf8 = self.lines.is_utf8;
        for (index, column) in window.columns.iter_mut().enumerate() {
            if self.lines.is_padded() && !self.slots.columns[index].has_escapes {
                self.point_at_fields(index, &mut column.spans);
            } else {
                self.copy_fields(index, &mut column.spans, &mut window.faults);
            }
            self.list_missing(index, &mut column.absent);
            window.faults.extend(self.first_absent(index, &column.absent));
        }
        true
    }
}

impl<P> RowSpans for LineFinder<'_, P> {
    fn row_start(&self, row: usize) -> usize {
        self.row_span(row).start
    }

    fn row_span(&self, row: usize) -> Range<usize> {
        let LineWindow { origin, ref rows, .. } = self.lines;
        origin + rows[row].start..origin + rows[row].end
    }
}

impl<'a, P: LineParser> LineFinder<'a, P> {
    pub(in crate::table::format) fn new(
        level: Level,
        table: &'a Table,
        parser: P,
        chunk: &'a [u8],
    ) -> Self {
        let width = table.columns.len();
        let unseen = if table.presence.is_complete() { Vec::new() } else { (0..width).collect() };
        let (lines, slots) = (LineWindow::default(), Slots::new(width));
        Self { level, table, parser, chunk, next: 0, lines, slots, unseen, first_lines: Vec::new() }
    }

    fn column(&self, index: usize) -> &[Slot] {
        &self.slots.columns[index].slots[..self.lines.rows.len()]
    }

    fn line(&self, row: usize) -> &'a [u8] {
        &self.lines.text[self.lines.rows[row].clone()]
    }

    /// Fills a column with spans into the window's text. A missing field gets an empty span.
    fn point_at_fields(&self, index: usize, spans: &mut Spans) {
        let slots = self.column(index);
        let (starts, ends) = spans.reset(slots.len());
        dispatch!(self.level, _ => for ((start, end), &slot) in starts.iter_mut().zip(ends).zip(slots) {
            let span = slot.span().unwrap_or(BEFORE..BEFORE);
            (*start, *end) = (span.start as u32, span.end as u32);
        });
        spans.pad();
    }

    /// Fills a column with copies of its fields, unescaped.
    fn copy_fields(&self, index: usize, spans: &mut Spans, faults: &mut Vec<Fault>) {
        spans.start_copies();
        for (row, slot) in self.column(index).iter().enumerate() {
            let field = &self.lines.text[slot.span().unwrap_or_default()];
            spans.push(|copies| {
                let fault = P::unescape(field, copies).err();
                faults.extend(fault.map(|error| Fault { row, column: Some(index), error }));
            });
        }
        spans.finish_copies();
    }

    fn list_missing(&self, index: usize, missing: &mut Vec<usize>) {
        let slots = self.column(index);
        if slots.iter().fold(true, |all, slot| all & slot.span().is_some()) {
            return;
        }
        // Every row is written, but the count only advances past a missing one. That avoids a branch.
        let (mut rows, mut count) = ([0; MAX_LINES], 0);
        for (row, slot) in slots.iter().enumerate() {
            rows[count % MAX_LINES] = row;
            count += usize::from(slot.span().is_none());
        }
        missing.extend(&rows[..count]);
    }

    /// Makes a fault for the first row that lacks a required column, with a list of the keys it does
    /// have.
    ///
    /// The value parser would refuse that row anyway, but with a less helpful error. Listing the keys
    /// takes another parse, so it is only done if the error will end the run.
    fn first_absent(&self, index: usize, missing: &[usize]) -> Option<Fault> {
        if self.table.columns[index].optional || self.table.skip_bad_rows {
            return None;
        }
        let &row = missing.iter().find(|&&row| self.column(index)[row] == Slot::ABSENT)?;
        let keys = Vec::from_iter(few_keys(self.keys_of(self.line(row))));
        Some(Fault { row, column: Some(index), error: TableError::NoSuchKey { keys } })
    }

    /// Removes from `unseen` the columns that some row of the window has, even if only as a null.
    fn note_seen(&mut self) {
        if self.unseen.is_empty() {
            return;
        }
        let parsed = self.slots.parsed_rows(self.lines.rows.len()).map(|row| self.line(row));
        let lines: Vec<_> = parsed.take(ROWS_FOR_KEYS - self.first_lines.len()).collect();
        self.first_lines.extend(lines);
        let is_unseen =
            |&index: &usize| self.column(index).iter().all(|&slot| slot == Slot::ABSENT);
        self.unseen = self.unseen.iter().copied().filter(is_unseen).collect();
    }

    /// Tells the run which columns the chunk lacks.
    fn report_unseen(&self) {
        if self.first_lines.is_empty() {
            return;
        }
        let names = self.unseen.iter().map(|&column| self.table.name(column));
        let lines = self.first_lines.iter().filter(|_| !self.unseen.is_empty());
        let keys = few_keys(lines.flat_map(|line| self.keys_of(line)));
        self.table.presence.add(Presence { absent: Some(names.collect()), keys });
    }

    fn keys_of(&self, line: &[u8]) -> Vec<String> {
        self.parser.keys(line, content_start(line).unwrap_or(0))
    }
}
