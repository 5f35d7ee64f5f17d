//! Where a table's titles and headings end, and its data starts.
//!
//! The *header* is everything above the data. It may have a line of *headings*, which name the
//! columns, and other lines such as *titles*. In this module, a *value* is a field of a column of
//! numbers or times, and the *key* is the field of the first column of text.
//!
//! [`HeaderSearch`] has a method for each thing that can show the header: a given number of lines,
//! the names of the columns, words in the place of values, or failing those, a word above numbers in
//! any field.
//!
//! A guess drops at most one line that could be a row. Any other such line is left to fail as a row,
//! so that data is not lost silently.

use super::sample::{Line, LineReader, PlacedColumns, is_number_or_date, usual_width};
use crate::Error;
use crate::frame::{CANDIDATES, Row, TOP_LIMIT};
use crate::table::TableError;
use crate::table::value::decimal::{is_number, stands_for_a_number};

/// The top of a file that is not data.
#[derive(Default)]
pub(super) struct Header<'a> {
    /// Its length in bytes.
    pub(super) len: usize,
    /// The line of the header that names the columns, if there is one.
    pub(super) headings: Option<Line<'a>>,
}

/// What a line at the top looks like, to a table that has numbers or times.
#[derive(PartialEq)]
enum LineKind {
    /// It has too few fields.
    Title,
    /// Its values are all empty, as in a title to which a spreadsheet has added separators.
    NoValues,
    /// It has words where values belong.
    Heading,
    Data,
}

/// Looks for the header of one file. Its methods return `None` if they need more of the file.
pub(super) struct HeaderSearch<'a, 'p> {
    pub(super) lines: LineReader<'a>,
    pub(super) placed: &'p PlacedColumns<'p>,
}

impl<'a> HeaderSearch<'a, '_> {
    /// The header that the user has said to be `count` rows long. Blank lines and comments count as
    /// rows, unless the table's header is counted in records.
    pub(super) fn by_count(&self, mut count: usize) -> Option<Header<'a>> {
        let LineReader { top, syntax } = self.lines;
        let (mut row, mut len, mut last_two) = (Row::default(), 0, [None; 2]);
        while count > 0 && len <= TOP_LIMIT && !top.ends_at(len)? {
            if !top.read_row(len, &syntax.dialect, &mut row, 0)? {
                row.len = top.line(len).1 - len;
            }
            if !row.is_blank() {
                last_two = [last_two[1], Some(len)];
            }
            let is_record = row.end > 0 && row.width > 0;
            count -= usize::from(is_record || !self.placed.table.header_is_in_records);
            len += row.len;
        }
        let [before, last] = last_two.map(|start| self.lines.next(start?, len).flatten());
        // If the last two lines both look like data, the user is only skipping rows. The last is then
        // no line of headings, and later rows that equal it must not be dropped as repeats.
        let is_row = |line: &Line<'_>| {
            let mut values = self.placed.values().peekable();
            values.peek().is_some()
                && values.all(|(column, at)| self.placed.is_value(column, line.cell(at)))
        };
        let skips_data = [&before, &last].into_iter().all(|line| line.as_ref().is_some_and(is_row));
        Some(Header { len, headings: last.filter(|_| !skips_data) })
    }

    /// The header that ends with the line `names`. It is an error if a line between the offset `from`
    /// and that one looks like a row.
    pub(super) fn by_names(
        &self,
        names: Line<'a>,
        from: usize,
    ) -> Option<Result<Header<'a>, Error>> {
        let is_row = |line: &Line<'_>| {
            let mut values = self.placed.values().peekable();
            let has_values = match values.peek() {
                Some(_) => values.any(|(column, at)| self.placed.is_value(column, line.cell(at))),
                None => line.filled >= names.filled,
            };
            has_values && line.cells.len() >= names.filled && !self.is_remark(line, &names)
        };
        let mut at = from;
        while at < names.span.start
            && let Some(line) = self.lines.next(at, names.span.start - 1)?
        {
            if is_row(&line) {
                let line = self.lines.top.line_number(names.span.start, &self.lines.syntax.dialect);
                return Some(Err(Error::of_table(TableError::RowsAboveHeader { line })));
            }
            at = line.span.end;
        }
        Some(Ok(Header { len: names.span.end, headings: Some(names) }))
    }

    /// Guesses the header of a table that has numbers or times, from the lines above the first that
    /// looks like data. The search starts at the offset `from`.
    pub(super) fn by_values(&self, from: usize) -> Option<Result<Header<'a>, Error>> {
        let mut header = Header { len: from, headings: None };
        // `titles_end` is the end of the titles that directly follow `header`. They only become part
        // of it if data or headings follow them. `is_unbroken` is false once a line with no values
        // has come between, since that might be a row.
        let (mut at, mut titles_end) = (from, from);
        let mut is_unbroken = true;
        loop {
            let Some(line) = self.lines.next(at, TOP_LIMIT)? else {
                if at > TOP_LIMIT {
                    return Some(Err(Error::of_table(TableError::HeaderTooLong)));
                }
                break;
            };
            at = line.span.end;
            let headings = header.headings.as_ref();
            match self.classify(&line) {
                LineKind::Title
                    if headings.is_some() && line.text.iter().any(u8::is_ascii_digit) =>
                {
                    break;
                }
                LineKind::Title if is_unbroken => titles_end = at,
                LineKind::Title => {}
                LineKind::NoValues if headings.is_some() => break,
                LineKind::NoValues => is_unbroken = false,
                LineKind::Heading => {
                    match headings {
                        Some(above) if self.lacks_key(&line) || line.cells == above.cells => {}
                        Some(above) if !self.is_remark(above, &line) => break,
                        _ => header.headings = Some(line),
                    }
                    (header.len, titles_end, is_unbroken) = (at, at, true);
                }
                LineKind::Data => {
                    header.len = titles_end;
                    break;
                }
            }
        }
        let data = self.lines.sample(header.len)?;
        Some(match &header.headings {
            Some(headings) if self.has_key_of(headings, &data) => {
                let len = headings.span.start;
                Ok(Header { len, headings: None })
            }
            Some(_) => Ok(header),
            None => self.by_first_row(header, &data),
        })
    }

    /// Checks whether the first row of `data` is a line of headings after all, though it has no words
    /// for values. Returns `header`, which has no headings, if it is not, and an error if that is
    /// unclear.
    fn by_first_row(&self, header: Header<'a>, data: &[Line<'a>]) -> Result<Header<'a>, Error> {
        let Some((first, below @ [_, ..])) = data.split_first() else { return Ok(header) };
        let has_words = !self.placed.words_above_values(first, below).is_empty();
        let lacks_values = self.placed.values().all(|(_, at)| first.cell(at).is_empty());
        // R and pandas write a first column of row numbers, with an empty heading.
        let has_row_numbers = self.placed.values().any(|(column, at)| {
            let is_value = |line: &Line<'_>| self.placed.is_value(column, line.cell(at));
            at == 0 && column.optional && lacks_values && below.iter().all(is_value)
        });
        if lacks_values && has_words && !self.has_key_of(first, below) {
            Ok(Header { len: first.span.end, headings: Some(first.clone()) })
        } else if has_row_numbers || self.has_years(first, below, has_words) {
            Err(Error::of_table(TableError::UnclearHeader))
        } else {
            Ok(header)
        }
    }

    /// Guesses the header of a table whose columns are all text. Any field of the file, read or not,
    /// can show it by having a word above numbers or dates.
    pub(super) fn by_any_column(&self, from: usize) -> Option<Result<Header<'a>, Error>> {
        // The last line of a preamble may have the headings.
        let top = self.lines.top;
        let start = top.line_before(top.after_preamble()?).max(from);
        let sample = self.lines.sample(start)?;
        let width = usual_width(&sample);
        let is_title =
            |line: &Line<'_>| 2 * line.cells.len() <= width || line.filled < width.min(2);
        let titles = sample.iter().take_while(|line| is_title(line)).count();
        let no_header = Ok(Header { len: from, headings: None });
        let Some((first, below)) = sample[titles..].split_first().or(sample.split_first()) else {
            return Some(no_header);
        };
        Some(if !self.placed.words_above_values(first, below).is_empty() {
            Ok(Header { len: first.span.end, headings: Some(first.clone()) })
        } else if first.cells.iter().any(|cell| is_number_or_date(cell)) {
            no_header
        } else {
            Err(Error::of_table(TableError::UnclearHeader))
        })
    }

    fn classify(&self, line: &Line<'_>) -> LineKind {
        let values = || self.placed.values().map(|(column, at)| (column, line.cell(at)));
        if line.has_quote_fault {
            LineKind::Data
        } else if line.cells.len() < self.placed.needed() {
            let is_whole = |cell: &[u8]| !cell.is_empty() && cell.iter().all(u8::is_ascii_digit);
            let is_row = values().any(|(_, cell)| is_whole(cell)) || ends_in_a_value(line.text);
            if is_row { LineKind::Data } else { LineKind::Title }
        } else if values().all(|(_, cell)| cell.is_empty()) {
            LineKind::NoValues
        } else if values().any(|(column, cell)| self.placed.is_word(column, cell))
            && values().all(|(column, cell)| {
                self.placed.table.is_missing(cell) || self.placed.is_word(column, cell)
            })
        {
            LineKind::Heading
        } else {
            LineKind::Data
        }
    }

    /// Whether the key of `line` is empty, as it is in a line of units below the headings.
    fn lacks_key(&self, line: &Line<'_>) -> bool {
        self.placed.key().is_some_and(|(_, at)| line.cell(at).is_empty())
    }

    /// Whether `line` is clearly not a row of the table that has these `headings`: it is prose or a
    /// comment, has at most half as many fields, or is a line of headings with no key.
    fn is_remark(&self, line: &Line<'_>, headings: &Line<'_>) -> bool {
        let is_sentence = |line: &Line<'_>| match headings.filled {
            1 => line.text.contains(&b' ') && !stands_for_a_number(line.cell(0)),
            _ => line.text.windows(2).any(|pair| pair == b", ") && line.cells.len() > 1,
        };
        let is_prose = matches!(self.lines.syntax.dialect.separator, b',' | b'\n')
            && is_sentence(line)
            && (headings.filled == 1 || !is_sentence(headings))
            && line.filled <= 2
            && !line.text.contains(&b'"');
        is_prose
            || line.text.starts_with(b"#")
            || 2 * line.cells.len() <= headings.filled
            || self.lacks_key(line) && self.classify(line) == LineKind::Heading
    }

    /// Whether a row of `data` has the same key as `headings`. If so, that line is more likely a bad
    /// row than a header.
    fn has_key_of(&self, headings: &Line<'_>, data: &[Line<'_>]) -> bool {
        let Some((_, at)) = self.placed.key().filter(|_| !self.lacks_key(headings)) else {
            return false;
        };
        data.iter()
            .any(|line| line.cell(at) == headings.cell(at) && self.classify(line) == LineKind::Data)
    }

    /// Whether `first` may well have years for headings, as `country,2019,2020` has.
    ///
    /// `has_words` is whether some other field of it is a word above numbers.
    fn has_years(&self, first: &Line<'_>, below: &[Line<'_>], has_words: bool) -> bool {
        self.placed.values().any(|(_, at)| {
            let Some(own) = year(first.cell(at)) else { return false };
            let is_next = |at| year(first.cell(at)).is_some_and(|other| other.abs_diff(own) <= 10);
            let years_below = below.iter().filter_map(|line| year(line.cell(at))).count();
            let values_below = below.iter().filter(|line| is_number(line.cell(at))).count();
            2 * years_below <= values_below
                && (has_words || is_next(at + 1) || at > 0 && is_next(at - 1))
        })
    }
}

fn year(field: &[u8]) -> Option<u16> {
    str::from_utf8(field).ok()?.parse().ok().filter(|year| (1800..=2100).contains(year))
}

/// Whether `text` ends in a number, and so may be a row that has the wrong separator. That is true of
/// `Oslo 12.3`, but not of `Report 2026`, which ends in a year.
fn ends_in_a_value(text: &[u8]) -> bool {
    let mut words = text.trim_ascii_end().rsplit(|byte| *byte == b' ' || CANDIDATES.contains(byte));
    let last = words.next().unwrap_or_default();
    is_number(last) && year(last).is_none() && !text.starts_with(b"#") && !text.contains(&b':')
}
