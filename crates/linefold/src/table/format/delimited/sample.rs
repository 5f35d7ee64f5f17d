//! The rows at the top of a file, taken apart, and what their fields look like.

use std::borrow::Cow;
use std::ops::Range;

use crate::frame::{Dialect, NO_SEPARATOR, Row, SAMPLE_BYTES, SAMPLE_LINES, TOP_LIMIT, Top};
use crate::table::column::Kind;
use crate::table::value::decimal::{is_number, stands_for_a_number};
use crate::table::{Column, Table, TimeFormat};

/// The most fields that are kept of a row of the sample.
const MAX_WIDTH: usize = 1 << 20;

/// How a file's rows are taken apart.
#[derive(Clone, Copy, Debug)]
pub(in crate::table) struct Syntax {
    pub(in crate::table) dialect: Dialect,
    /// Whether each row is a single field. A separator may then follow that field, but anywhere else
    /// it is part of it.
    pub(super) has_one_field: bool,
}

impl Syntax {
    /// Reads the row at the start of `text`, and keeps at most `keep` of its fields.
    pub(super) fn read<'a>(&self, row: &mut Row<'a>, text: &'a [u8], keep: usize) {
        row.read(text, &self.dialect, keep);
        if self.has_one_field && row.filled > 1 {
            row.read(text, &Dialect { separator: NO_SEPARATOR, ..self.dialect }, keep);
        }
    }
}

/// A row that is neither blank nor a comment.
#[derive(Clone)]
pub(super) struct Line<'a> {
    /// Where it is in the file, with its line end.
    pub(super) span: Range<usize>,
    /// Its bytes, without the line end.
    pub(super) text: &'a [u8],
    /// Its fields, without quotes, escapes or the spaces around them.
    pub(super) cells: Vec<Cow<'a, [u8]>>,
    /// The number of fields up to the last that is not blank.
    pub(super) filled: usize,
    pub(super) has_quote_fault: bool,
}

impl Line<'_> {
    pub(super) fn cell(&self, position: usize) -> &[u8] {
        self.cells.get(position).map_or(&[], |cell| cell)
    }
}

/// Reads the [`Line`]s at the top of a file, in one syntax. As with [`Top`], a method returns `None`
/// if it needs more of the file.
#[derive(Clone, Copy)]
pub(super) struct LineReader<'a> {
    pub(super) top: Top<'a>,
    pub(super) syntax: Syntax,
}

impl<'a> LineReader<'a> {
    /// The first line from the offset `at` on. Returns `Some(None)` if no line starts at or before
    /// `limit`, or if a quote stays open for too long.
    pub(super) fn next(&self, mut at: usize, limit: usize) -> Option<Option<Line<'a>>> {
        let (Self { top, syntax }, mut row) = (self, Row::default());
        let dialect = &syntax.dialect;
        loop {
            at = top.after_blanks(at, dialect.separator);
            if at > limit || top.ends_at(at)? || !top.read_row(at, dialect, &mut row, MAX_WIDTH)? {
                return Some(None);
            }
            if !row.is_blank() {
                if syntax.has_one_field {
                    syntax.read(&mut row, &top.text[at..], MAX_WIDTH);
                }
                return Some(Some(Line {
                    span: at..at + row.len,
                    text: &top.text[at..at + row.end],
                    cells: row.cells.iter().map(|cell| cell.content(dialect)).collect(),
                    filled: row.filled,
                    has_quote_fault: row.fault.is_some(),
                }));
            }
            at += row.len;
        }
    }

    /// The first lines from the offset `from` on, up to the limits of a sample. Which lines those are
    /// doesn't depend on how much of the file has been read.
    pub(super) fn sample(&self, from: usize) -> Option<Vec<Line<'a>>> {
        let (mut lines, mut at, mut bytes) = (Vec::new(), from, 0);
        while lines.len() < SAMPLE_LINES
            && bytes < SAMPLE_BYTES
            && let Some(line) = self.next(at, from + TOP_LIMIT)?
        {
            (at, bytes) = (line.span.end, bytes + line.span.len());
            lines.push(line);
        }
        Some(lines)
    }
}

/// The number of fields that most of `lines` have.
pub(super) fn usual_width(lines: &[Line<'_>]) -> usize {
    let mut widths: Vec<_> = lines.iter().map(|line| line.cells.len()).collect();
    widths.sort_unstable();
    widths.chunk_by(usize::eq).max_by_key(|alike| alike.len()).map_or(0, |alike| alike[0])
}

/// A table's columns, and where they are in one file.
pub(super) struct PlacedColumns<'a> {
    pub(super) table: &'a Table,
    pub(super) positions: Vec<usize>,
}

impl PlacedColumns<'_> {
    /// How many fields a row needs in order to have every column.
    pub(super) fn needed(&self) -> usize {
        self.positions.iter().max().map_or(0, |last| last.saturating_add(1))
    }

    /// The columns of numbers and times, each with its position.
    pub(super) fn values(&self) -> impl Iterator<Item = (&Column, usize)> + Clone {
        let all = self.table.columns.iter().zip(self.positions.iter().copied());
        all.filter(|(column, _)| !column.is_text())
    }

    /// The index of the first column of text, and its position.
    pub(super) fn key(&self) -> Option<(usize, usize)> {
        let index = self.table.columns.iter().position(Column::is_text)?;
        Some((index, self.positions[index]))
    }

    /// Whether `field` is neither missing nor anything like a number or a time of `column`. It must
    /// then be a heading or a bad value.
    pub(super) fn is_word(&self, column: &Column, field: &[u8]) -> bool {
        let is_time = || column.kind == Kind::Time && column.time_format.parse(field).is_ok();
        !(self.table.is_missing(field) || stands_for_a_number(field) || is_time())
    }

    /// Whether `field` has the form of a value of `column`. A number's precision and range are not
    /// checked.
    pub(super) fn is_value(&self, column: &Column, field: &[u8]) -> bool {
        match column.kind {
            Kind::Time => column.time_format.parse(field).is_ok(),
            _ => is_number(field),
        }
    }

    /// The positions at which `first` has a word, and the lines `below` have numbers or dates.
    pub(super) fn words_above_values(&self, first: &Line<'_>, below: &[Line<'_>]) -> Vec<usize> {
        let has_them = |&position: &usize| {
            let word = first.cell(position);
            let cells = below.iter().map(|line| line.cell(position));
            let mut cells =
                cells.filter(|&cell| cell != word && !self.table.is_missing(cell)).peekable();
            !(self.table.is_missing(word) || is_number_or_date(word))
                && cells.peek().is_some()
                && cells.all(is_number_or_date)
        };
        (0..first.cells.len()).filter(has_them).collect()
    }
}

pub(super) fn is_number_or_date(field: &[u8]) -> bool {
    let is_in_digits = || {
        field.first().is_some_and(u8::is_ascii_digit)
            && field.iter().all(|byte| byte.is_ascii_digit() || b"/-.: ".contains(byte))
    };
    is_number(field) || is_in_digits() || TimeFormat::Standard.parse(field).is_ok()
}
