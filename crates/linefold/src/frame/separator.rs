//! Telling a CSV file's separator from its first rows.

/// In order of preference: a file of `a;1,5` rows has decimal commas.
const CANDIDATES: [u8; 3] = *b";\t,";
const MOST_ROWS: usize = 20;
const MOST_BYTES: usize = 1 << 16;

/// Reads a byte at a time, so that the answer doesn't depend on how the text arrives.
#[derive(Default)]
pub(crate) struct SeparatorSearch {
    seen: usize,
    rows: usize,
    inside_quotes: bool,
    mid_cell: bool,
    mid_row: bool,
    /// How often each candidate is outside quotes.
    in_row: [usize; 3],
    in_last_row: [usize; 3],
    in_all: [usize; 3],
}

impl SeparatorSearch {
    /// The separator, or `None` if that takes more than `start`, which only grows from call to call.
    pub(crate) fn decide(&mut self, start: &[u8], at_end: bool) -> Option<u8> {
        for &byte in start[self.seen..].iter().chain(at_end.then_some(&b'\n')) {
            if let Some(separator) = self.step(byte) {
                return Some(separator);
            }
            self.seen += 1;
            if self.seen == MOST_BYTES || self.rows == MOST_ROWS {
                return Some(self.fallback());
            }
        }
        at_end.then(|| self.fallback())
    }

    /// The separator, once two rows running have as many of it.
    fn step(&mut self, byte: u8) -> Option<u8> {
        if byte == b'"' && (self.inside_quotes || !self.mid_cell) {
            self.inside_quotes = !self.inside_quotes;
            self.mid_row = true;
        } else if self.inside_quotes {
        } else if matches!(byte, b'\n' | b'\r') {
            self.mid_cell = false;
            std::mem::take(&mut self.mid_row).then_some(())?;
            self.rows += 1;
            let row = std::mem::take(&mut self.in_row);
            let last = std::mem::replace(&mut self.in_last_row, row);
            return most_frequent(
                [0, 1, 2].map(|at| if row[at] == last[at] { row[at] } else { 0 }),
            );
        } else {
            let candidate = CANDIDATES.iter().position(|&candidate| candidate == byte);
            (self.mid_row, self.mid_cell) = (true, candidate.is_none());
            self.in_row[candidate?] += 1;
            self.in_all[candidate?] += 1;
        }
        None
    }

    fn fallback(&self) -> u8 {
        most_frequent(self.in_all).unwrap_or(b',')
    }
}

fn most_frequent(counts: [usize; 3]) -> Option<u8> {
    let found = CANDIDATES.into_iter().zip(counts).filter(|&(_, count)| count > 0);
    found.rev().max_by_key(|&(_, count)| count).map(|(separator, _)| separator)
}
