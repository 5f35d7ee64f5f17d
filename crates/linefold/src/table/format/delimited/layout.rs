//! What the top of a file says about its table: separator, header, width and decimal mark.

use std::borrow::Cow;
use std::ops::Range;

use super::plain::{Dialect, Row};
use crate::frame::{count_newlines, declared_separator};
use crate::table::fields::trim;
use crate::table::value::Notation;
use crate::table::value::decimal::{
    begins_like_a_number, has_decimal_comma, is_missing, stands_for_a_number,
};
use crate::table::{DecimalMark, Place, Table, TableError, excerpt};

/// The sample ends after so many lines that are not blank...
const SAMPLE_LINES: usize = 64;
/// ...or with the line that reaches this size. It never depends on how the file is read.
const SAMPLE_BYTES: usize = 64 << 10;
/// The most fields that a row of the sample is searched for.
const MAX_WIDTH: usize = 1 << 20;

/// How one file holds a [`Table`].
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(in crate::table) dialect: Dialect,
    /// Where each of the table's columns is in a row.
    pub(super) positions: Vec<usize>,
    /// The fields of a row, of which those from `filled` on must be blank.
    pub(super) width: usize,
    pub(super) filled: usize,
    pub(super) notation: Notation,
    /// The bytes of titles and headers.
    pub(crate) header_len: usize,
    /// The lines among them that were skipped on a guess: the number and the start of each.
    pub(crate) titles: Vec<(u64, String)>,
}

/// A line of the sample that is not blank.
struct Line<'a> {
    span: Range<usize>,
    cells: Vec<Cow<'a, [u8]>>,
    filled: usize,
    has_open_quote: bool,
}

/// What a line looks like.
#[derive(Clone, Copy, PartialEq)]
enum Look {
    Title,
    Heading,
    /// Its numbers are all missing, as are those of a title that a spreadsheet has padded.
    Vacant,
    Data,
}

impl Layout {
    /// Reads the layout from a file's first bytes. Gives `None` if it needs more of them.
    ///
    /// `csv_separator` is that of the input's CSV framing, if it has one.
    pub(crate) fn detect(
        table: &Table,
        top: &[u8],
        at_end: bool,
        csv_separator: Option<u8>,
    ) -> Option<Result<Self, TableError>> {
        let hint = declared_separator(top);
        let given = csv_separator.or(table.separator).or(hint);
        let separators = match (&given, &table.columns[..]) {
            (Some(separator), _) => std::slice::from_ref(separator),
            (None, [only]) if matches!(only.place, Place::Next) => b"\n",
            (None, _) => b";\t,",
        };
        let mut best = None;
        for &separator in separators {
            if best.is_some() && table.columns.len() > 1 && !top.contains(&separator) {
                continue;
            }
            let dialect = Dialect { separator, quoted_newlines: csv_separator.is_some() };
            let sample = Sample::read(table, top, at_end, dialect, hint.is_some())?;
            let candidate = sample.layout();
            let split = sample.lines.iter().filter(|line| line.cells.len() > 1).count();
            let score = (
                candidate.is_ok(),
                split + candidate.as_ref().map_or(0, |layout| sample.score(layout)),
            );
            if best.as_ref().is_none_or(|(best, _)| score > *best) {
                best = Some((score, candidate));
            }
        }
        best.map(|(_, layout)| layout)
    }
}

/// The first lines of a file, split at one separator.
struct Sample<'a> {
    table: &'a Table,
    top: &'a [u8],
    dialect: Dialect,
    lines: Vec<Line<'a>>,
    /// The bytes that are known not to be data.
    skipped: usize,
}

impl<'a> Sample<'a> {
    fn read(
        table: &'a Table,
        top: &'a [u8],
        at_end: bool,
        dialect: Dialect,
        has_hint: bool,
    ) -> Option<Self> {
        let mut sample = Self { table, top, dialect, lines: Vec::new(), skipped: 0 };
        let mut to_skip = table.header.unwrap_or(has_hint.into());
        let (mut row, mut at, mut counted) = (Row::default(), 0, 0);
        while counted < SAMPLE_LINES && (at - sample.skipped < SAMPLE_BYTES || counted == 0) {
            row.read(&top[at..], dialect, MAX_WIDTH);
            let span = at..at + row.len;
            if span.end == top.len() && !at_end && top.last() != Some(&b'\n') {
                return None;
            }
            let has_open_quote = row.fault == Some(TableError::UnclosedQuote);
            if span.is_empty() || has_open_quote && dialect.quoted_newlines && span.end == top.len()
            {
                // A quote that is open for this long has been misread, or is an error anyway.
                return (at_end || span.len() > SAMPLE_BYTES).then_some(sample);
            }
            at = span.end;
            if to_skip > 0 {
                (to_skip, sample.skipped) = (to_skip - 1, at);
            }
            if !row.is_blank() {
                counted += usize::from(at > sample.skipped);
                let cells = row.cells.iter().map(|cell| cell.content()).collect();
                sample.lines.push(Line { span, cells, filled: row.filled, has_open_quote });
            }
        }
        Some(sample)
    }

    fn layout(&self) -> Result<Layout, TableError> {
        let table = self.table;
        let names = self.names()?;
        let positions = self.positions(names);
        let needed = positions.iter().max().map_or(0, |last| last.saturating_add(1));
        let mut header_len = self.skipped.max(names.map_or(0, |line| line.span.end));
        let mut titles = Vec::new();
        if table.header.is_none() {
            if names.is_none() {
                header_len =
                    self.last_title(&positions, needed).map_or(header_len, |line| line.span.end);
            }
            titles = self.titles(header_len, names);
        }
        let data = self.lines_from(header_len);
        let (width, filled) = self.width(names, data, needed);
        let comma = data.iter().any(|line| self.numbers(line, &positions).any(has_decimal_comma));
        let likely = if comma { DecimalMark::Comma } else { DecimalMark::Point };
        let (mark, mark_is_given) =
            (table.decimal_mark.unwrap_or(likely), table.decimal_mark.is_some());
        let notation = Notation { mark, mark_is_given };
        Ok(Layout { dialect: self.dialect, positions, width, filled, notation, header_len, titles })
    }

    fn lines_from(&self, offset: usize) -> &[Line<'a>] {
        &self.lines[self.lines.partition_point(|line| line.span.start < offset)..]
    }

    /// The number and the start of each line of the header, but for that of the `names`.
    fn titles(&self, header_len: usize, names: Option<&Line>) -> Vec<(u64, String)> {
        let guessed = self.lines.iter().filter(|line| {
            line.span.end <= header_len && names.is_none_or(|names| names.span != line.span)
        });
        let describe = |line: &Line| {
            let number = count_newlines(&self.top[..line.span.start]) + 1;
            (number, excerpt(self.top[line.span.clone()].trim_ascii_end()))
        };
        guessed.map(describe).collect()
    }

    /// How many fields a row has, and how many of those may be filled.
    fn width(&self, names: Option<&Line<'a>>, data: &[Line<'a>], needed: usize) -> (usize, usize) {
        let first = names.or(data.first());
        let width = first.map_or(0, |line| line.cells.len()).max(needed);
        if needed == 0 || self.table.columns.iter().any(|column| column.place != Place::Next) {
            return (width, width);
        }
        // Spreadsheets may end every row with the same empty fields.
        let is_padded = first.is_some_and(|line| line.filled <= needed)
            && data.iter().all(|line| line.cells.len() == width);
        (if is_padded { width } else { needed }, needed)
    }

    /// The first line that has all the names that the table asks for, if it asks for any.
    fn names(&self) -> Result<Option<&Line<'a>>, TableError> {
        let wanted = self.table.columns.iter().filter_map(|column| match &column.place {
            Place::Named(name) => Some(name),
            _ => None,
        });
        let Some(first) = wanted.clone().next().filter(|_| !self.lines.is_empty()) else {
            return Ok(None);
        };
        let lacking = |line: &Line| {
            wanted.clone().filter(|name| line.find(name).is_none()).collect::<Vec<_>>()
        };
        let in_header = |line: &&Line| self.table.header.is_none() || line.span.end <= self.skipped;
        let nearest = self.lines.iter().filter(in_header).min_by_key(|line| lacking(line).len());
        match nearest.map_or(Some(first), |line| lacking(line).first().copied()) {
            Some(name) => Err(TableError::NoSuchColumn { name: name.clone() }),
            None => Ok(nearest),
        }
    }

    fn positions(&self, names: Option<&Line>) -> Vec<usize> {
        let mut next = 0;
        let places = self.table.columns.iter().map(|column| {
            let position = match &column.place {
                Place::Next => next,
                Place::At(position) => *position,
                Place::Named(name) => names.and_then(|line| line.find(name)).unwrap_or(next),
            };
            next = position.saturating_add(1);
            position
        });
        places.collect()
    }

    /// The fields of `line` that should be numbers.
    fn numbers<'s>(
        &'s self,
        line: &'s Line,
        positions: &'s [usize],
    ) -> impl Iterator<Item = &'s [u8]> {
        let numeric =
            self.table.columns.iter().zip(positions).filter(|(column, _)| column.is_numeric());
        numeric.filter_map(|(_, &position)| line.cells.get(position).map(|cell| &cell[..]))
    }

    fn look(&self, line: &Line, positions: &[usize], needed: usize) -> Look {
        let numbers = || self.numbers(line, positions);
        if line.has_open_quote {
            Look::Data
        } else if line.cells.len() < needed {
            let is_number = |cell: &[u8]| !cell.is_empty() && cell.iter().all(u8::is_ascii_digit);
            if numbers().any(is_number) { Look::Data } else { Look::Title }
        } else if numbers().any(stands_for_a_number) {
            Look::Data
        } else if numbers().all(is_missing) {
            if numbers().all(<[u8]>::is_empty) { Look::Vacant } else { Look::Data }
        } else {
            Look::Heading
        }
    }

    /// The last line above the data.
    fn last_title(&self, positions: &[usize], needed: usize) -> Option<&Line<'a>> {
        let lines = self.lines_from(self.skipped);
        let mut looks: Vec<_> =
            lines.iter().map(|line| self.look(line, positions, needed)).collect();
        // Below a heading, `about 12` is a damaged row rather than a second heading.
        let below = lines.iter().zip(&mut looks).skip_while(|(_, look)| **look != Look::Heading);
        for (line, look) in below.skip(1) {
            let mut words =
                self.numbers(line, positions).flat_map(|cell| cell.split(|&byte| byte == b' '));
            if words.any(|word| word.first().is_some_and(u8::is_ascii_digit)) {
                *look = Look::Data;
            }
        }
        let data = looks.iter().position(|&look| look == Look::Data);
        let above = &looks[..data.unwrap_or(looks.len())];
        let heading = match data {
            Some(_) => above.iter().rposition(|&look| look == Look::Heading),
            // With no numbers in sight, whatever follows one heading is a bad row.
            None => above.iter().position(|&look| look == Look::Heading),
        };
        let mut count = heading.map_or(0, |heading| heading + 1);
        if data.is_some() {
            // Between the last heading and the data, `Oslo 12.3` is a row that lacks its separator.
            let has_digit =
                |line: &Line| self.top[line.span.clone()].iter().any(u8::is_ascii_digit);
            let is_title = |&(&look, line): &(&Look, &Line)| {
                look == Look::Title && !(heading.is_some() && has_digit(line))
            };
            count += above.iter().zip(lines).skip(count).take_while(is_title).count();
        }
        lines[..count].last()
    }

    /// How well the lines fit `layout`: a row that looks right counts most.
    fn score(&self, layout: &Layout) -> usize {
        let score = |line: &Line| {
            let fits = line.cells.len() == layout.width;
            let numbers = || self.numbers(line, &layout.positions);
            let numeric = numbers().all(|cell| begins_like_a_number(cell) || is_missing(cell));
            let split = line.cells.len() > 1;
            usize::from(split && fits) + usize::from(fits && numeric)
        };
        self.lines.iter().map(score).sum()
    }
}

impl Line<'_> {
    fn find(&self, name: &str) -> Option<usize> {
        let name = trim(name.as_bytes());
        let exact = self.cells.iter().position(|cell| **cell == *name);
        exact.or_else(|| self.cells.iter().position(|cell| cell.eq_ignore_ascii_case(name)))
    }
}
