//! Finding the line that has the headings that a table asks for.

use memchr::{memchr, memchr2_iter};

use super::sample::{Line, LineReader, Syntax, usual_width};
use crate::Error;
use crate::frame::{CANDIDATES, Dialect, NO_SEPARATOR, SAMPLE_LINES, TOP_LIMIT, Top, trim};
use crate::table::{Place, Table, TableError, TableSetting, excerpt};

/// The most headings that an error lists.
const LISTED: usize = 30;

/// The headings that a table asks for.
pub(super) struct Names<'a>(Vec<&'a str>);

/// A line that has all the headings that a table asks for.
pub(super) struct NamesLine {
    pub(super) start: usize,
    /// The separators with which the line has all of them. There is at least one.
    pub(super) separators: Vec<u8>,
}

impl<'a> Names<'a> {
    pub(super) fn of(table: &'a Table) -> Option<Self> {
        let names = table.columns.iter().filter_map(|column| match &column.place {
            Place::Named(name) => Some(&name[..]),
            _ => None,
        });
        Some(Self(names.collect())).filter(|names| !names.0.is_empty())
    }

    /// The names that `line` doesn't have.
    fn lacking(&self, line: &Line<'_>) -> impl Iterator<Item = &'a str> {
        self.0.iter().copied().filter(|name| position_of(name, line).is_none())
    }

    /// The first line that has all the names. If the dialect has no separator, each candidate is
    /// tried.
    ///
    /// Returns `Some(None)` if there is no such line, and `None` if more of the file is needed.
    pub(super) fn find(&self, top: Top<'_>, dialect: Dialect) -> Option<Option<NamesLine>> {
        let separators = match dialect.separator {
            NO_SEPARATOR => {
                CANDIDATES.into_iter().filter(|&byte| !dialect.reserves(byte)).collect()
            }
            given => vec![given],
        };
        let (first, mut next) = (trim(self.0[0].as_bytes()), 0);
        for count in 0.. {
            let start = top.after_blanks(next, b' ');
            if start > TOP_LIMIT || top.ends_at(start)? {
                break;
            }
            let text;
            (text, next) = top.line(start);
            // To save time, a line is only parsed if it contains the first name. An early line with a
            // quote is parsed anyway, since a quoted heading may have escapes, or span lines.
            let has_quote = || dialect.quote.is_some_and(|quote| memchr(quote, text).is_some());
            if !(contains_in_any_case(text, first) || count < SAMPLE_LINES && has_quote()) {
                continue;
            }
            let mut fitting = Vec::new();
            for &separator in &separators {
                let syntax =
                    Syntax { dialect: Dialect { separator, ..dialect }, has_one_field: false };
                let line = LineReader { top, syntax }.next(start, start)?;
                if line.is_some_and(|line| self.lacking(&line).next().is_none()) {
                    fitting.push(separator);
                }
            }
            if !fitting.is_empty() {
                return Some(Some(NamesLine { start, separators: fitting }));
            }
        }
        Some(None)
    }

    /// The error for a file in which no line has all the names. It lists the headings of whichever of
    /// the `first` lines lacks the fewest.
    pub(super) fn not_found(&self, lines: LineReader<'_>, first: &[Line<'_>]) -> Error {
        let width = usual_width(first);
        let nearest =
            first.iter().min_by_key(|line| (self.lacking(line).count(), line.cells.len() < width));
        let name = nearest.and_then(|line| self.lacking(line).next()).unwrap_or(self.0[0]);
        let fault = TableError::NoSuchColumn { name: name.into() };
        let Some(line) = nearest else {
            return Error::of_table(fault).advising([TableSetting::Header]);
        };

        let headings = line.cells.iter().take(LISTED).map(|cell| format!("\"{}\"", excerpt(cell)));
        let mut list = headings.collect::<Vec<_>>().join(", ");
        if line.cells.len() > LISTED {
            list += &format!(" and {} more", line.cells.len() - LISTED);
        }
        let message = format!("{fault}; the headings are {list}");
        let mut error = Error::of_table(fault);
        error.0.message = Some(message);

        let syntax = Syntax { dialect: lines.syntax.dialect.in_words(), has_one_field: false };
        let in_words =
            LineReader { syntax, ..lines }.next(line.span.start, line.span.start).flatten();
        let has_all = self.0.iter().all(|name| contains_in_any_case(line.text, name.as_bytes()));
        error.advising(if str::from_utf8(line.text).is_err() {
            Some(TableSetting::Encoding)
        } else if line.filled > 1 || lines.syntax.dialect.words {
            None
        } else if in_words.is_some_and(|line| self.lacking(&line).next().is_none()) {
            Some(TableSetting::Words)
        } else {
            (has_all && self.0.len() > 1).then_some(TableSetting::Separator)
        })
    }
}

/// Where `line` has the heading `name`. Case only matters if two headings differ by it.
pub(super) fn position_of(name: &str, line: &Line<'_>) -> Option<usize> {
    let name = trim(name.as_bytes());
    let exact = line.cells.iter().position(|cell| **cell == *name);
    exact.or_else(|| line.cells.iter().position(|cell| cell.eq_ignore_ascii_case(name)))
}

fn contains_in_any_case(text: &[u8], part: &[u8]) -> bool {
    let Some(first) = part.first() else { return true };
    memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), text).any(|at| {
        text[at..].get(..part.len()).is_some_and(|found| found.eq_ignore_ascii_case(part))
    })
}
