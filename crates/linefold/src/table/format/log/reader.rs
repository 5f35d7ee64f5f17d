//! Reads lines with the kernel where it can, and with the plain parser elsewhere.

use std::ops::Range;

use fearless_simd::Level;

use super::NAMES;
use super::kernel::{self, LineOffsets};
use super::plain::{self, LineFields};
use crate::table::TableError;
use crate::table::format::lines::{LineParser, LineWindow, Slot, Slots, content_start};

pub(super) struct LogReader<'a> {
    level: Level,
    /// For each column, the position of its field in a line.
    positions: &'a [usize],
    /// What the kernel has found in each row of the current window.
    lines: Vec<LineOffsets>,
    /// What the plain parser has found in the last line that it read.
    fields: LineFields,
}

impl<'a> LogReader<'a> {
    pub(super) fn new(level: Level, positions: &'a [usize]) -> Self {
        Self { level, positions, lines: Vec::new(), fields: LineFields::new() }
    }

    /// Reads the extra fields in `text[span]`, which is the rest of a row that the kernel has accepted.
    /// Returns false if they are malformed.
    fn read_extras(
        &mut self,
        text: &[u8],
        span: Range<usize>,
        row: usize,
        slots: &mut Slots,
    ) -> bool {
        let (text, extras) = (&text[..span.end], &mut self.fields.extras);
        if text[span.start] != b' ' || plain::parse_extras(text, span.start, extras).is_err() {
            return false;
        }
        let columns = self.positions.iter().enumerate();
        for (column, &position) in columns.filter(|&(_, &position)| position >= NAMES.len()) {
            slots.set(row, column, self.fields.get(position), text);
        }
        true
    }

    fn read_plainly(&mut self, window: &LineWindow<'_>, row: usize, slots: &mut Slots) {
        let (start, text) = (window.rows[row].start, &window.text[..window.rows[row].end]);
        let blanks = content_start(&text[start..]).unwrap_or(0);
        if let Err(invalid) = plain::parse(text, start + blanks, &mut self.fields) {
            slots.clear_row(row);
            return slots.refuse(row, None, invalid.to_error(text, start));
        }
        for (column, &position) in self.positions.iter().enumerate() {
            slots.set(row, column, self.fields.get(position), text);
        }
    }
}

impl LineParser for LogReader<'_> {
    fn read(&mut self, window: &LineWindow<'_>, slots: &mut Slots) {
        if !window.is_padded() {
            return (0..window.rows.len()).for_each(|row| self.read_plainly(window, row, slots));
        }
        kernel::scan(self.level, window, &mut self.lines);
        for (column, &position) in slots.columns.iter_mut().zip(self.positions) {
            if let Some(&(_, field)) = NAMES.get(position) {
                kernel::fill(field, window.text, &self.lines, &mut column.slots);
            }
        }
        for row in 0..self.lines.len() {
            let (is_accepted, extras) = (self.lines[row].is_accepted, self.lines[row].extras());
            if !(is_accepted
                && (extras.is_empty() || self.read_extras(window.text, extras, row, slots)))
            {
                self.read_plainly(window, row, slots);
            }
        }
    }

    fn unescape(field: &[u8], out: &mut Vec<u8>) -> Result<(), TableError> {
        plain::unescape(field, out);
        Ok(())
    }

    fn keys(&self, line: &[u8], start: usize) -> Vec<String> {
        let mut fields = LineFields::new();
        if plain::parse(line, start, &mut fields).is_err() {
            return Vec::new();
        }
        let named = NAMES.iter().zip(fields.standard).filter(|&(_, slot)| slot != Slot::ABSENT);
        let extras = (1..=fields.extras.len()).map(|number| format!("extra{number}"));
        named.map(|(&(name, _), _)| name.into()).chain(extras).collect()
    }
}
