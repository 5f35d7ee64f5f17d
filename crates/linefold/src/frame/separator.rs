//! Telling a CSV file's separator from its first rows.

use std::{array, mem};

/// In order of preference.
const CANDIDATES: [u8; 3] = *b";\t,";
const COMMA: usize = 2;
const MOST_ROWS: usize = 20;
const MOST_BYTES: usize = 1 << 16;

/// How often each candidate is outside quotes.
type Counts = [usize; CANDIDATES.len()];

/// The separator that a first line such as `sep=;` declares, as it does to Excel.
pub(crate) fn declared_separator(top: &[u8]) -> Option<u8> {
    match top.strip_prefix(b"sep=")? {
        [separator @ (b';' | b',' | b'\t' | b'|'), b'\r' | b'\n', ..] => Some(*separator),
        _ => None,
    }
}

/// Reads a byte at a time, so that the answer doesn't depend on how the text arrives.
#[derive(Default)]
pub(crate) struct SeparatorSearch {
    seen: usize,
    rows: usize,
    row_start: usize,
    inside_quotes: bool,
    mid_cell: bool,
    in_row: Counts,
    in_last_row: Counts,
    in_all: Counts,
}

impl SeparatorSearch {
    /// The separator, or `None` if that takes more than `start`, which only grows from call to call.
    pub(crate) fn decide(&mut self, start: &[u8], at_end: bool) -> Option<u8> {
        if let Some(declared) = declared_separator(start) {
            return Some(declared);
        }
        for &byte in start[self.seen..].iter().chain(at_end.then_some(&b'\n')) {
            if self.ends_row(byte) {
                let row = &start[mem::replace(&mut self.row_start, self.seen + 1)..self.seen];
                if let Some(separator) = self.compare(row) {
                    return Some(separator);
                }
            }
            self.seen += 1;
            if self.seen == MOST_BYTES || self.rows == MOST_ROWS {
                return Some(self.fallback());
            }
        }
        at_end.then(|| self.fallback())
    }

    /// Counts `byte`, and returns whether it is a line break outside quotes.
    fn ends_row(&mut self, byte: u8) -> bool {
        match byte {
            b'"' if self.inside_quotes || !self.mid_cell => self.inside_quotes ^= true,
            _ if self.inside_quotes => {}
            b'\n' | b'\r' => {
                self.mid_cell = false;
                return true;
            }
            _ => {
                let candidate = CANDIDATES.iter().position(|&candidate| candidate == byte);
                self.mid_cell = candidate.is_none();
                if let Some(candidate) = candidate {
                    self.in_row[candidate] += 1;
                }
            }
        }
        false
    }

    /// The separator, if `row` has as many of it as the row before.
    fn compare(&mut self, row: &[u8]) -> Option<u8> {
        if row.is_empty() {
            return None;
        }
        let mut counts = mem::take(&mut self.in_row);
        if counts[..COMMA] != [0; COMMA] {
            let cells = row.split(|byte| CANDIDATES[..COMMA].contains(byte));
            let decimals = cells.filter(|cell| is_decimal_with_comma(cell)).count();
            counts[COMMA] = counts[COMMA].saturating_sub(decimals);
        }
        self.rows += 1;
        self.in_all = array::from_fn(|at| self.in_all[at] + counts[at]);
        let last = mem::replace(&mut self.in_last_row, counts);
        most_frequent(array::from_fn(|at| if counts[at] == last[at] { counts[at] } else { 0 }))
    }

    fn fallback(&self) -> u8 {
        most_frequent(array::from_fn(|at| self.in_all[at] + self.in_row[at])).unwrap_or(b',')
    }
}

/// As are `1,5` and `-1.234,5`.
fn is_decimal_with_comma(cell: &[u8]) -> bool {
    let others =
        cell.iter().filter(|byte| !matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b' '));
    others.eq(b",") && cell.last().is_some_and(u8::is_ascii_digit)
}

fn most_frequent(counts: Counts) -> Option<u8> {
    let found = CANDIDATES.into_iter().zip(counts).filter(|&(_, count)| count > 0);
    found.rev().max_by_key(|&(_, count)| count).map(|(separator, _)| separator)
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
            ("1,5;2,5\n-3,5;1.004,5\n", b';'),
            ("1,5\t2,5", b'\t'),
            ("Bonn, DE;1,5\nGraz, AT;2,5\n", b';'),
            ("sep=|\r\na,b|1\nc,d|2\n", b'|'),
        ] {
            let text = text.as_bytes();
            let mut search = SeparatorSearch::default();
            let trickled =
                (0..=text.len()).find_map(|len| search.decide(&text[..len], len == text.len()));
            let at_once = SeparatorSearch::default().decide(text, true);
            assert_eq!([trickled, at_once], [Some(expected); 2], "{}", text.escape_ascii());
        }
    }
}
