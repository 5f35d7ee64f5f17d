//! Where a table's titles and headings end, and its data starts.
//!
//! A guess drops at most one line that could be a row. Any other such line is left to fail as a row.

use super::sample::{Line, Lines, Placed, is_number_or_date, usual_width};
use crate::Error;
use crate::frame::{CANDIDATES, Row, TOP_LIMIT};
use crate::table::TableError;
use crate::table::value::decimal::{is_number, stands_for_a_number};

/// The top of a file that is not data.
#[derive(Default)]
pub(super) struct Header<'a> {
    pub(super) len: usize,
    /// The line among those that names the columns.
    pub(super) headings: Option<Line<'a>>,
}

/// What a line at the top looks like, to a table that has numbers or times.
#[derive(PartialEq)]
enum Look {
    /// It has too few fields.
    Title,
    /// Its values are all empty, as are those of a title that a spreadsheet has padded.
    Vacant,
    /// It has words for values.
    Heading,
    Data,
}

/// Looks for the header of one file. As in [`Lines`], `None` asks for more of it.
pub(super) struct Search<'a, 'p> {
    pub(super) lines: Lines<'a>,
    pub(super) placed: &'p Placed<'p>,
}

impl<'a> Search<'a, '_> {
    /// The header of so many rows. Blank ones count only if the table says so.
    pub(super) fn told(&self, mut count: usize) -> Option<Header<'a>> {
        let Lines { top, syntax } = self.lines;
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
        // To be told to skip several rows of data gives no headings to look out for.
        let is_row = |line: &Line<'_>| {
            let mut values = self.placed.values().peekable();
            values.peek().is_some()
                && values.all(|(column, at)| self.placed.is_value(column, line.cell(at)))
        };
        let skips_data = [&before, &last].into_iter().all(|line| line.as_ref().is_some_and(is_row));
        Some(Header { len, headings: last.filter(|_| !skips_data) })
    }

    /// The header that ends with `names`, unless what is above those looks like rows.
    pub(super) fn named(&self, names: Line<'a>, from: usize) -> Option<Result<Header<'a>, Error>> {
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

    /// The header of a table that has numbers or times: the lines above the first that has those.
    pub(super) fn by_values(&self, from: usize) -> Option<Result<Header<'a>, Error>> {
        let mut header = Header { len: from, headings: None };
        // Where the titles below `header` end. They are left out only if data follows.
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
            match self.look(&line) {
                Look::Title if headings.is_some() && line.text.iter().any(u8::is_ascii_digit) => {
                    break;
                }
                Look::Title if is_unbroken => titles_end = at,
                Look::Title => {}
                Look::Vacant if headings.is_some() => break,
                Look::Vacant => is_unbroken = false,
                Look::Heading => {
                    match headings {
                        Some(above) if self.lacks_key(&line) || line.cells == above.cells => {}
                        Some(above) if !self.is_remark(above, &line) => break,
                        _ => header.headings = Some(line),
                    }
                    (header.len, titles_end, is_unbroken) = (at, at, true);
                }
                Look::Data => {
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

    /// `header`, which has no headings, unless the first row of `data` may have them after all.
    fn by_first_row(&self, header: Header<'a>, data: &[Line<'a>]) -> Result<Header<'a>, Error> {
        let Some((first, below @ [_, ..])) = data.split_first() else { return Ok(header) };
        let has_words = !self.placed.words_above_values(first, below).is_empty();
        let lacks_values = self.placed.values().all(|(_, at)| first.cell(at).is_empty());
        // R and pandas write no heading above the numbers of rows.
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

    /// The header of a table that has only text, as the numbers and dates of any column show it.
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

    fn look(&self, line: &Line<'_>) -> Look {
        let values = || self.placed.values().map(|(column, at)| (column, line.cell(at)));
        if line.has_quote_fault {
            Look::Data
        } else if line.cells.len() < self.placed.needed() {
            let is_whole = |cell: &[u8]| !cell.is_empty() && cell.iter().all(u8::is_ascii_digit);
            let is_row = values().any(|(_, cell)| is_whole(cell)) || ends_in_a_value(line.text);
            if is_row { Look::Data } else { Look::Title }
        } else if values().all(|(_, cell)| cell.is_empty()) {
            Look::Vacant
        } else if values().any(|(column, cell)| self.placed.is_word(column, cell))
            && values().all(|(column, cell)| {
                self.placed.table.is_missing(cell) || self.placed.is_word(column, cell)
            })
        {
            Look::Heading
        } else {
            Look::Data
        }
    }

    /// Whether `line` has no key, as the line of units below some headings hasn't.
    fn lacks_key(&self, line: &Line<'_>) -> bool {
        self.placed.key().is_some_and(|(_, at)| line.cell(at).is_empty())
    }

    /// Whether `line` could be no row of the table that has these `headings`.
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
            || self.lacks_key(line) && self.look(line) == Look::Heading
    }

    /// Whether a row of `data` has the key of `headings`, which is then a bad row itself.
    fn has_key_of(&self, headings: &Line<'_>, data: &[Line<'_>]) -> bool {
        let Some((_, at)) = self.placed.key().filter(|_| !self.lacks_key(headings)) else {
            return false;
        };
        data.iter().any(|line| line.cell(at) == headings.cell(at) && self.look(line) == Look::Data)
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

/// Whether `text` may be a row with another separator, as `Oslo 12.3` is and `Report 2026` isn't.
fn ends_in_a_value(text: &[u8]) -> bool {
    let mut words = text.trim_ascii_end().rsplit(|byte| *byte == b' ' || CANDIDATES.contains(byte));
    let last = words.next().unwrap_or_default();
    is_number(last) && year(last).is_none() && !text.starts_with(b"#") && !text.contains(&b':')
}
