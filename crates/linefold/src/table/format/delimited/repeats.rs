//! Telling a header that comes again, as in files joined by `cat`, from the rows around it.

use super::sample::{Line, Lines, Placed, is_number_or_date};
use crate::frame::{Dialect, Row, SAMPLE_BYTES};

/// What marks a row as a repeat of the file's header.
#[derive(Clone, Debug, Default)]
pub(super) struct Repeats {
    /// The positions and headings that such a row has all of. Empty if the file has no headings.
    headings: Vec<(usize, Vec<u8>)>,
    /// Unless such a row fails as a value, the position of a field to search good rows for, and that
    /// field as the header has it, with any spaces.
    telltale: Option<(usize, Vec<u8>)>,
    /// The line of headings with its line end, or nothing if it spans lines.
    pub(super) line: Vec<u8>,
    /// The lines of a header that is not long. A bad row that is one of them is no data either.
    titles: Vec<Vec<u8>>,
}

impl Repeats {
    /// `is_guess` is whether the `headings` might be a bad row. A repeat must then match in more.
    pub(super) fn new(
        lines: Lines<'_>,
        placed: &Placed<'_>,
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
            // The first is searched for, and an empty heading would be found too often.
            positions.sort_by_key(|&at| line.cell(at).is_empty());
        } else if is_guess {
            positions.extend(&placed.positions);
        }
        let telltale = (!fails_as_value).then(|| {
            let mut row = Row::default();
            lines.syntax.read(&mut row, line.text, positions[0] + 1);
            (positions[0], field(&row, positions[0], &lines.syntax.dialect))
        });
        let header = &lines.top.text[..if header_len <= SAMPLE_BYTES { header_len } else { 0 }];
        let titles = header.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::to_vec);
        let is_one_line = lines.top.line(line.span.start).1 == line.span.end;
        let whole = &lines.top.text[line.span.clone()];
        Self {
            headings: positions.into_iter().map(|at| (at, line.cell(at).to_vec())).collect(),
            telltale,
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

    pub(super) fn telltale(&self) -> Option<(usize, &[u8])> {
        self.telltale.as_ref().map(|(position, field)| (*position, &field[..]))
    }

    pub(super) fn has_headings(&self, row: &Row<'_>, dialect: &Dialect) -> bool {
        let matches = |(at, heading): &(usize, Vec<u8>)| {
            row.cells.get(*at).is_some_and(|cell| *cell.content(dialect) == **heading)
        };
        let is_exact = |(at, text): &(usize, Vec<u8>)| field(row, *at, dialect) == *text;
        !self.headings.is_empty()
            && row.fault.is_none()
            && self.headings.iter().all(matches)
            && self.telltale.as_ref().is_none_or(is_exact)
    }

    /// Whether the line of headings has so many fields.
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
