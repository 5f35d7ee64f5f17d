//! What the top of a file says about its table: separator, header, width and decimal mark.
//!
//! [`Layout::detect`] settles these in order, since each depends on those before:
//!
//! 1. If columns have names, it looks for the line that has them all, which narrows down the
//!    separator.
//! 2. It finds the separator and the newline from a sample of lines.
//! 3. It finds the header.
//! 4. It finds the width and the decimal mark from a sample of the rows below the header.

use super::header::{Header, HeaderSearch};
use super::names::{Names, position_of};
use super::repeats::Repeats;
use super::sample::{Line, LineReader, PlacedColumns, Syntax, usual_width};
use crate::frame::{CANDIDATES, Dialect, NO_SEPARATOR, TOP_LIMIT, Top};
use crate::table::skipped::Titles;
use crate::table::value::Notation;
use crate::table::{Column, Place, Table, TableError, excerpt};
use crate::{Error, Framing};

/// How one file holds a [`Table`].
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(in crate::table) syntax: Syntax,
    /// Where each of the table's columns is in a row.
    pub(super) positions: Vec<usize>,
    /// A good row has at least this many fields.
    pub(super) min_fields: usize,
    /// In a good row, any fields beyond this many are blank.
    pub(super) max_fields: usize,
    /// The number of fields that most rows of the sample have.
    pub(super) usual_fields: usize,
    pub(super) notation: Notation,
    /// The length in bytes of everything above the data.
    pub(crate) header_len: usize,
    pub(super) titles: Titles,
    pub(super) repeats: Repeats,
    /// If the headings were guessed: the index of the table's first column of text, and its heading.
    /// A row with that text suggests that the guess was wrong. It is `None` if bad rows are skipped.
    pub(super) guessed_key: Option<(usize, Vec<u8>)>,
    /// The offset of the sample's first good row from the end of the header, or 0 if it has none. The
    /// bad rows before it may really be more of the header.
    pub(super) first_good_offset: usize,
}

impl Layout {
    /// Reads the layout from a file's first bytes. Gives `None` if it needs more of them.
    pub(crate) fn detect(
        table: &Table,
        top: Top<'_>,
        framing: &Framing<'_>,
    ) -> Option<Result<Self, Error>> {
        top.ends_at(0)?;
        let mut dialect = table.dialect(framing);
        if is_utf16(top) && dialect.separator != 0 {
            let fault = TableError::NotUtf8 { text: excerpt(top.line(0).0) };
            return Some(Err(Error::of_table(fault)));
        }
        let hint = top.declared_separator().filter(|&hint| !dialect.reserves(hint));
        if dialect.separator == NO_SEPARATOR {
            dialect.separator = hint.unwrap_or(NO_SEPARATOR);
        }
        // A line such as `sep=;` is always skipped. A header of one line must mean the line after it,
        // but a user who gives a larger count has probably included it.
        let hint_len = if hint.is_some() { top.line(0).1 } else { 0 };
        let given_lines =
            table.header.map(|count| count + usize::from(hint.is_some() && count == 1));

        let names = Names::of(table);
        let found = names.as_ref().map_or(Some(None), |names| names.find(top, dialect))?;
        let from = match (&found, given_lines) {
            (Some(found), _) => found.start,
            (None, Some(count @ 1..)) if names.is_none() => top.after_lines(count - 1)?,
            _ => top.after_preamble()?,
        };
        let allowed = |byte| found.as_ref().is_none_or(|found| found.separators.contains(&byte));
        let lines = LineReader { top, syntax: find_syntax(table, top, from, dialect, allowed)? };

        let named =
            found.as_ref().map_or(Some(None), |found| lines.next(found.start, found.start))?;
        let placed = PlacedColumns { table, positions: positions(table, named.as_ref()) };
        let search = HeaderSearch { lines, placed: &placed };
        let header = match (given_lines, named) {
            (Some(count), named) => {
                let header = search.by_count(count)?;
                let named = named.filter(|line| line.span.start < header.len);
                Ok(Header {
                    headings: if names.is_some() { named } else { header.headings },
                    ..header
                })
            }
            (None, Some(named)) => search.by_names(named, hint_len)?,
            _ if names.is_some() => Ok(Header::default()),
            _ if placed.values().next().is_some() => search.by_values(hint_len)?,
            _ if table.guesses_by_any_column => search.by_any_column(hint_len)?,
            _ => Ok(Header { len: hint_len, headings: None }),
        };
        let header = match header {
            Ok(header) => header,
            Err(error) => return Some(Err(error)),
        };
        if top.after_blanks(header.len, lines.syntax.dialect.separator) > TOP_LIMIT {
            return Some(Err(Error::of_table(TableError::HeaderTooLong)));
        }
        if let Some(names) = names.as_ref().filter(|_| header.headings.is_none()) {
            let mut first = lines.sample(hint_len)?;
            let last_of_preamble = top.line_before(top.after_preamble()?);
            if last_of_preamble > hint_len {
                first = lines.sample(last_of_preamble)?;
            }
            if !first.is_empty() {
                first.retain(|line| given_lines.is_none() || line.span.start < header.len);
                return Some(Err(names.not_found(lines, &first)));
            }
        }
        Self::of_rows(lines, placed, header, given_lines.is_none() && names.is_none()).map(Ok)
    }

    /// Completes the layout from a sample of the rows below `header`. `is_guess` is whether the
    /// header was guessed, and so might be data.
    fn of_rows(
        lines: LineReader<'_>,
        placed: PlacedColumns<'_>,
        header: Header<'_>,
        is_guess: bool,
    ) -> Option<Self> {
        let (table, Header { len: header_len, headings }) = (placed.table, header);
        let (data, headings) = (lines.sample(header_len)?, headings.as_ref());
        let is_named = Names::of(table).is_some();
        // Named headings set the width of a row. So do guessed ones if most rows have one field more.
        // That field may be half of a number with a decimal comma, or a row name that shifts the
        // others, so such rows should fail instead of being misread.
        let usual_fields = usual_width(&data);
        let sets_width = |line: &&Line<'_>| {
            is_named
                || is_guess && line.cells.len() + 1 == usual_fields && !line.text.starts_with(b"#")
        };
        let (min_fields, max_fields) = widths(&placed, headings.filter(sets_width), &data);
        let columns = placed.values().filter(|(column, _)| column.is_numeric());
        let columns = columns.map(|(_, at)| data.iter().map(move |line| line.cell(at)));
        let is_by_commas = lines.syntax.dialect.separator == b',' && min_fields > 1;
        let notation = Notation::find(table.decimal_mark, is_by_commas, columns);

        let is_good = |line: &&Line<'_>| {
            (line.cells.len() >= min_fields && line.filled <= max_fields)
                && placed.values().all(|(column, at)| {
                    let cell = line.cell(at);
                    placed.is_value(column, cell) || column.optional && table.is_missing(cell)
                })
        };
        let key = placed.key().zip(headings).filter(|_| is_guess && !table.skip_bad_rows);
        let key = key.map(|((index, at), line)| (index, line.cell(at).to_vec()));
        let titles_end = match headings {
            _ if table.header.is_some() => 0,
            Some(names) if is_named => names.span.start,
            _ => header_len,
        };
        Some(Self {
            syntax: lines.syntax,
            min_fields,
            max_fields,
            usual_fields,
            notation,
            header_len,
            titles: titles(lines, titles_end)?,
            repeats: Repeats::new(lines, &placed, header_len, headings, is_guess, &data),
            guessed_key: key.filter(|(_, heading)| !heading.is_empty()),
            first_good_offset: data
                .iter()
                .find(is_good)
                .map_or(0, |line| line.span.start - header_len),
            positions: placed.positions,
        })
    }

    /// How the file is cut into chunks. That is at newlines, unless a field may span lines or lines
    /// end in CR alone, which takes the CSV framing.
    pub(super) fn framing(&self) -> Framing<'static> {
        match self.syntax.dialect {
            dialect if dialect.multiline => Framing::of_dialect(dialect),
            dialect if dialect.newline == b'\r' => {
                Framing::of_dialect(Dialect { quote: None, ..dialect })
            }
            _ => Framing::lines(),
        }
    }
}

/// Whether the first line has NULs in alternate bytes, as ASCII text does when it is written in
/// UTF-16.
fn is_utf16(top: Top<'_>) -> bool {
    let line = top.line(0).0;
    let nuls =
        |first| line.iter().skip(first).step_by(2).take(16).filter(|&&byte| byte == 0).count();
    let more = nuls(0).max(nuls(1));
    more > 0 && 4 * more >= line.len().min(32) && nuls(0).min(nuls(1)) < more
}

/// Finds the newline of `dialect`, and its separator if it has none, from the sample at offset
/// `from`.
fn find_syntax(
    table: &Table,
    top: Top<'_>,
    from: usize,
    mut dialect: Dialect,
    allowed: impl Fn(u8) -> bool,
) -> Option<Syntax> {
    let is_unknown = dialect.separator == NO_SEPARATOR;
    // In a table of one column, the whole line is the field, so no separator is looked for.
    let only = match &table.columns[..] {
        [only @ Column { place: Place::Next, .. }] if is_unknown && !dialect.multiline => {
            Some(only)
        }
        _ => None,
    };
    let syntax = Syntax { dialect, has_one_field: false };
    match only {
        Some(only) if only.is_text() => {}
        Some(_) => {
            dialect.separator =
                trailing_separator(&LineReader { top, syntax }.sample(from)?, &dialect)
        }
        None if is_unknown => {
            let preferred = if dialect.multiline { *b",;\t|" } else { *b";,\t|" };
            let usable =
                preferred.into_iter().find(|&byte| allowed(byte) && !dialect.reserves(byte));
            let separator = usable.unwrap_or(NO_SEPARATOR);
            dialect = top.find_separator(from, Dialect { separator, ..dialect }, allowed)?;
        }
        None => {}
    }
    dialect.newline = top.newline(&dialect)?;
    Some(Syntax { dialect, has_one_field: only.is_some() })
}

/// For a file with one number on each line, the separator that may follow that number, as in `12;`.
/// It is [`NO_SEPARATOR`] if that byte also occurs within the numbers, or has another meaning.
fn trailing_separator(sample: &[Line<'_>], dialect: &Dialect) -> u8 {
    let ends_a_line = |&byte: &u8| sample.iter().any(|line| line.text.last() == Some(&byte));
    let separator = CANDIDATES.into_iter().find(ends_a_line).unwrap_or(b',');
    let is_within = |line: &Line<'_>| {
        line.text.windows(2).any(|pair| pair[0] == separator && pair[1].is_ascii_digit())
    };
    if dialect.reserves(separator) || sample.iter().any(is_within) {
        NO_SEPARATOR
    } else {
        separator
    }
}

/// The position in a row of each of the table's columns. `names` is the line that has their headings.
fn positions(table: &Table, names: Option<&Line<'_>>) -> Vec<usize> {
    let mut next = 0;
    let places = table.columns.iter().map(|column| {
        let position = match &column.place {
            Place::Next => next,
            Place::At(position) => *position,
            Place::Named(name) => names.and_then(|line| position_of(name, line)).unwrap_or(next),
            Place::Path(_) => unreachable!("a path is refused before a layout is looked for"),
        };
        next = position.saturating_add(1);
        position
    });
    places.collect()
}

/// Returns [`Layout::min_fields`] and [`Layout::max_fields`].
fn widths(
    placed: &PlacedColumns<'_>,
    headings: Option<&Line<'_>>,
    data: &[Line<'_>],
) -> (usize, usize) {
    let (columns, needed) = (&placed.table.columns, placed.needed());
    if needed > 0 && columns.iter().all(|column| column.place == Place::Next) {
        return (needed, needed);
    }
    let max_fields =
        headings.map_or_else(|| usual_width(data), |line| line.cells.len()).max(needed);
    // A row may lack the last fields if they are blank in every line of the sample.
    let filled = headings.into_iter().chain(data).map(|line| line.filled).max().unwrap_or(0);
    (filled.clamp(needed, max_fields).max(1), max_fields.max(1))
}

/// Describes the lines that start before `end`, for the report of what was skipped.
fn titles(lines: LineReader<'_>, end: usize) -> Option<Titles> {
    let (mut titles, mut at) = (Titles::default(), 0);
    while at < end
        && let Some(line) = lines.next(at, end - 1)?
    {
        let number = || lines.top.line_number(line.span.start, &lines.syntax.dialect);
        titles.add(|| (number(), excerpt(line.text.trim_ascii_end())));
        at = line.span.end;
    }
    Some(titles)
}
