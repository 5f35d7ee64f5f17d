//! Guessing a file's separator from its first rows, for the CSV framing and for tables.
//!
//! A sample is parsed once with each candidate that occurs in it. The winner is the one that splits
//! the most rows into the same number of fields. A tie goes to the one whose fields look more like
//! data, and then to the earlier of the [`CANDIDATES`].

use std::cmp::Reverse;

use memchr::{memchr, memchr_iter};

use super::row::{Cell, trim};
use super::top::{SAMPLE_LINES, Top};
use super::{Dialect, QuoteFault, Row};

/// The separators that can be guessed, in order of preference. Those that seldom occur within a field
/// come first.
pub(crate) const CANDIDATES: [u8; 4] = *b"\t;|,";

/// The most fields of a row that are looked at.
const MAX_CELLS: usize = 1024;

/// The CSV framing tries samples of two lines up to this many, before it waits for a full sample.
const FEW_LINES: usize = 4;

/// How well one separator fits a sample. Greater is better, and the second field only breaks ties.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    /// The share of the rows that it splits, plus the share that it splits into the most common
    /// number of fields, in thousandths.
    regularity: usize,
    /// The mean [`Plausibility`] of the rows that it splits, in thousandths.
    plausibility: usize,
}

/// How much a row looks like data once it is split, from least to most.
#[derive(Clone, Copy, PartialEq)]
enum Plausibility {
    /// An unquoted field has an odd number of quotes, so a quoted one was probably split. Or each tab
    /// follows another separator, and so is only spacing.
    Torn,
    /// A space follows each separator, as it does the commas of a sentence.
    Prose,
    /// Nothing speaks for it or against it.
    Plain,
    /// A field is a number, or the separator is a tab, which is seldom anything else.
    Tabular,
}

/// One row of a sample that a separator splits.
struct SplitRow {
    width: usize,
    plausibility: Plausibility,
    /// Whether a space follows each separator.
    is_spaced: bool,
}

impl Top<'_> {
    /// Returns `dialect` with the `allowed` candidate that best fits the sample at offset `from`.
    ///
    /// If none of them occurs in the sample, `dialect` keeps its own separator.
    pub(crate) fn find_separator(
        &self,
        from: usize,
        dialect: Dialect,
        allowed: impl Fn(u8) -> bool,
    ) -> Option<Dialect> {
        let sample = self.sample(from, SAMPLE_LINES, &dialect)?;
        Some(choose(&self.text[sample], dialect, allowed).0)
    }

    /// The dialect of a file that is read as CSV records.
    ///
    /// Two rows are enough if they leave no doubt, so that a slow pipe's rows are not kept waiting.
    pub(super) fn find_csv_separator(&self, dialect: Dialect) -> Option<Dialect> {
        self.ends_at(0)?;
        if let Some(separator) = self.declared_separator() {
            return Some(Dialect { separator, ..dialect });
        }
        let (from, dialect) = (self.after_preamble()?, Dialect { separator: b',', ..dialect });
        for lines in 2..=FEW_LINES {
            let sample = self.sample(from, lines, &dialect)?;
            if let (chosen, true) = choose(&self.text[sample], dialect, |_| true) {
                return Some(chosen);
            }
        }
        self.find_separator(from, dialect, |_| true)
    }
}

/// Returns `dialect` with the best separator for `sample`, and whether that leaves no doubt.
///
/// There is no doubt if it is the only candidate that splits two rows into the same number of fields,
/// and those fields look like data.
fn choose(sample: &[u8], dialect: Dialect, allowed: impl Fn(u8) -> bool) -> (Dialect, bool) {
    let fits = CANDIDATES.map(|separator| {
        let is_possible = allowed(separator) && !dialect.reserves(separator);
        (is_possible && memchr(separator, sample).is_some())
            .then(|| fit(sample, &Dialect { separator, ..dialect }))
    });
    let ranked = (0..CANDIDATES.len()).filter_map(|at| Some((fits[at]?.0, Reverse(at))));
    let best = ranked.max().map(|(fit, Reverse(at))| (at, fit));
    let repeats = fits.map(|fit| fit.is_some_and(|(_, alike)| alike >= 2));
    let is_confirmed = best.is_some_and(|(at, _)| repeats[at]);
    let is_clear = is_confirmed
        && best.is_some_and(|(_, fit)| fit.plausibility >= 1000 * Plausibility::Plain as usize)
        && repeats.iter().filter(|&&repeats| repeats).count() == 1;
    let separator = best.map_or(dialect.separator, |(at, _)| CANDIDATES[at]);
    let rivals = Some(if is_confirmed { repeats } else { [true; 4] });
    (Dialect { separator, rivals, ..dialect }, is_clear)
}

/// How well the dialect's separator fits `sample`, and how many rows have the most common width.
fn fit(mut sample: &[u8], dialect: &Dialect) -> (Fit, usize) {
    let (mut row, mut rows, mut splits) = (Row::default(), 0, Vec::new());
    while !sample.is_empty() {
        row.read(sample, dialect, MAX_CELLS);
        let text = &sample[..row.end];
        sample = &sample[row.len..];
        // The sample may end within a quoted field.
        let is_cut_off = row.fault == Some(QuoteFault::Unclosed);
        if row.is_blank() || is_cut_off && row.width == 1 {
            continue;
        }
        rows += 1;
        let is_torn = row.fault == Some(QuoteFault::TextAfter);
        if row.width > 1 && !is_torn && !has_only_decimal_commas(text, dialect) {
            splits.push(judge_row(&row, dialect));
        }
    }
    // A title such as `Sales, May` is no evidence, unless most rows are written that way.
    if 2 * splits.iter().filter(|split| split.is_spaced).count() <= splits.len() {
        splits.retain(|split| !split.is_spaced);
    }
    splits.sort_unstable_by_key(|split| split.width);
    let alike = splits.chunk_by(|a, b| a.width == b.width).map(<[_]>::len).max().unwrap_or(0);
    let total: usize = splits.iter().map(|split| split.plausibility as usize).sum();
    let regularity = 1000 * (splits.len() + alike) / rows.max(1);
    (Fit { regularity, plausibility: 1000 * total / splits.len().max(1) }, alike)
}

fn judge_row(row: &Row<'_>, dialect: &Dialect) -> SplitRow {
    let cells = &row.cells[..];
    let has_half_a_pair = |cell: &Cell<'_>| {
        let quotes = dialect.quote.map_or(0, |quote| memchr_iter(quote, cell.text).count());
        !cell.quoted && quotes % 2 == 1 && row.fault.is_none()
    };
    let ends_in_separator =
        |cell: &Cell<'_>| cell.text.last().is_some_and(|last| CANDIDATES.contains(last));
    let is_tab = dialect.separator == b'\t';
    let tab_is_spacing = is_tab && cells[..cells.len() - 1].iter().all(ends_in_separator);
    let is_spaced = cells[1..].iter().all(|cell| !cell.quoted && cell.text.starts_with(b" "));
    let plausibility = if tab_is_spacing || cells.iter().any(has_half_a_pair) {
        Plausibility::Torn
    } else if is_tab || cells.iter().any(|cell| is_numeric(cell.text)) {
        Plausibility::Tabular
    } else if is_spaced {
        Plausibility::Prose
    } else {
        Plausibility::Plain
    };
    SplitRow { width: row.width, plausibility, is_spaced }
}

/// Whether `field` ends in a digit, and has only digits, signs, points and commas.
fn is_numeric(field: &[u8]) -> bool {
    let field = trim(field);
    field.last().is_some_and(u8::is_ascii_digit)
        && field.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b','))
}

/// Whether the separator is a comma, but all the commas of `row` look like decimal marks in fields
/// that are parted by `;` or tabs, as in `Bonn;1,5`.
fn has_only_decimal_commas(row: &[u8], dialect: &Dialect) -> bool {
    let fields = || row.split(|byte| matches!(byte, b';' | b'\t'));
    let is_decimal = |field: &[u8]| match memchr_iter(b',', field).count() {
        0 => true,
        commas => commas == 1 && is_numeric(field),
    };
    dialect.separator == b',' && fields().nth(1).is_some() && fields().all(is_decimal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_separator_is_the_same_however_the_text_arrives() {
        for (text, expected) in [
            ("", b','),
            ("1,5\n2,5\n", b','),
            ("1,2,3,a;b\n4,5,6,c;d\n", b','),
            ("\"a;1,5;b\",c\r\n\r\n\"d;2,5;e\",f", b','),
            ("x,\"a;b\"\ny,\"c;d\"\n", b','),
            ("1,x (a; b; c)\n2,x (a; b; c)\n3,\"two\nlines\"\n", b','),
            ("a|b,1\nc|d,2\n", b','),
            ("id,n\ngi|12,5\ngi|13,7\n", b','),
            ("a,\t1\nb,\t2\n", b','),
            ("1,5;2,5\n-3,5;1.004,5\n", b';'),
            ("Bonn, DE;1,5\nGraz, AT;2,5\n", b';'),
            ("Report,2026\nBonn; 1,5\nGraz; 2,5\n", b';'),
            ("a;5;1,2\nb;6;5,6\n", b';'),
            ("1,5\t2,5", b'\t'),
            ("a\t5\t1,2,3,4\nb\t6\t5,6,7,8\n", b'\t'),
            ("a\t5\t1;2;3;4\nb\t6\t5;6;7;8\n", b'\t'),
            ("##a,b\n##c,d\n##e,f\nk\tv\n", b'\t'),
            ("k\tv\n1\t\"a,b\nc,d\ne,f\ng,h\ni,j\"\n", b'\t'),
            ("Oslo|1,5\nLima|2,5\n", b'|'),
            ("Report, 2026\nOslo | 1,5\nLima | 2,5\n", b'|'),
        ] {
            let (text, csv) = (text.as_bytes(), Dialect::csv(b','));
            let tops = || (0..=text.len()).map(|len| Top::new(&text[..len], len == text.len()));
            let for_records = tops().filter_map(|top| top.find_csv_separator(csv));
            let for_tables =
                tops().filter_map(|top| top.find_separator(top.after_preamble()?, csv, |_| true));
            for found in for_records.chain(for_tables) {
                assert_eq!(found.separator, expected, "{}", text.escape_ascii());
            }
        }
    }
}
