//! Telling a header that comes again, as in files joined by `cat`, from the rows around it.

use super::sample::{Line, LineReader, PlacedColumns, is_number_or_date};
use crate::frame::{Dialect, Row, SAMPLE_BYTES, is_break};

/// What marks a row as a repeat of the file's header.
#[derive(Clone, Debug, Default)]
pub(super) struct Repeats {
    /// Positions in a row, each with its heading. A row is a repeat only if it has all of these. It
    /// is empty if the file has no headings, or none that is a word.
    headings: Vec<(usize, Vec<u8>)>,
    /// A position, and the header's field there with any spaces around it. The finder searches all
    /// rows for this. It is `None` if a repeat has a word for a number or a time, since it is then
    /// found as a bad row.
    search_field: Option<(usize, Vec<u8>)>,
    /// The line of headings with its line end, for the scanner to skip. It is empty if the headings
    /// span lines, or have no line end.
    pub(super) line: Vec<u8>,
    /// Each line of the header, unless that is longer than a sample. A bad row that equals one of
    /// them is skipped too.
    titles: Vec<Vec<u8>>,
}

impl Repeats {
    /// Chooses the fields by which a repeat of `headings` is recognized.
    ///
    /// `is_guess` is whether that line might really be a bad row. A repeat must then match it in all
    /// of the table's columns, so that other bad rows are not taken for repeats.
    pub(super) fn new(
        lines: LineReader<'_>,
        placed: &PlacedColumns<'_>,
        header_len: usize,
        headings: Option<&Line<'_>>,
        is_guess: bool,
        data: &[Line<'_>],
    ) -> Self {
        let is_word = |cell: &[u8]| !cell.is_empty() && !is_number_or_date(cell);
        let Some(line) = headings.filter(|line| line.cells.iter().any(|cell| is_word(cell))) else {
            return Self::default();
        };
        let fails_as_value =
            placed.values().any(|(column, at)| placed.is_word(column, line.cell(at)));
        let mut positions = match placed.values().next() {
            _ if fails_as_value => placed.values().map(|(_, at)| at).collect(),
            None => placed.words_above_values(line, data),
            Some(_) => Vec::new(),
        };
        if positions.is_empty() {
            positions.extend(0..line.filled);
            // The first position becomes the `search_field`. An empty heading would match too many
            // rows there, so those go last.
            positions.sort_by_key(|&at| line.cell(at).is_empty());
        } else if is_guess {
            positions.extend(&placed.positions);
        }
        let search_field = (!fails_as_value).then(|| {
            let mut row = Row::default();
            lines.syntax.read(&mut row, line.text, positions[0] + 1);
            (positions[0], field(&row, positions[0], &lines.syntax.dialect))
        });
        let header = &lines.top.text[..if header_len <= SAMPLE_BYTES { header_len } else { 0 }];
        let titles = header.split(|&byte| is_break(byte)).map(<[u8]>::to_vec);
        let is_one_line = lines.top.line(line.span.start).1 == line.span.end;
        let whole = &lines.top.text[line.span.clone()];
        Self {
            headings: positions.into_iter().map(|at| (at, line.cell(at).to_vec())).collect(),
            search_field,
            line: if is_one_line && whole.len() > line.text.len() {
                whole.to_vec()
            } else {
                Vec::new()
            },
            titles: titles.filter(|title| !title.is_empty()).collect(),
        }
    }

    /// How many fields of a row [`has_headings`](Self::has_headings) looks at.
    pub(super) fn width(&self) -> usize {
        self.headings.iter().map(|(at, _)| at + 1).max().unwrap_or(0)
    }

    pub(super) fn search_field(&self) -> Option<(usize, &[u8])> {
        self.search_field.as_ref().map(|(position, field)| (*position, &field[..]))
    }

    /// Whether `row` repeats the headings. It must have kept at least [`width`](Self::width) fields.
    pub(super) fn has_headings(&self, row: &Row<'_>, dialect: &Dialect) -> bool {
        let matches = |(at, heading): &(usize, Vec<u8>)| {
            row.cells.get(*at).is_some_and(|cell| *cell.content(dialect) == **heading)
        };
        let is_exact = |(at, text): &(usize, Vec<u8>)| field(row, *at, dialect) == *text;
        !self.headings.is_empty()
            && row.fault.is_none()
            && self.headings.iter().all(matches)
            && self.search_field.as_ref().is_none_or(is_exact)
    }

    /// Whether the line of headings has exactly `width` fields.
    pub(super) fn has_width(&self, width: usize, dialect: &Dialect) -> bool {
        let mut row = Row::default();
        row.read(&self.line, dialect, 0);
        row.width == width
    }

    pub(super) fn is_title(&self, text: &[u8]) -> bool {
        self.titles.iter().any(|title| title == text)
    }
}

/// The field at `position` of `row`, with any spaces around it.
fn field(row: &Row<'_>, position: usize, dialect: &Dialect) -> Vec<u8> {
    let mut field = Vec::new();
    row.cells.get(position).into_iter().for_each(|cell| cell.push_to(dialect, false, &mut field));
    field
}
