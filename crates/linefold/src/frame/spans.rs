//! Walking the records of text that holds only whole ones.

use memchr::{memchr, memmem::Finder, memrchr};

use super::csv::{self, Quoting};
use super::{Framing, Kind, Lines, Predicate, lines};
use crate::simd::level;

/// One record: `start..end` is its content, and `end..next` its terminator.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) start: usize,
    pub(crate) end: usize,
    pub(crate) next: usize,
}

impl Span {
    #[inline(always)]
    pub(super) fn of_line(text: &[u8], start: usize, newline: usize) -> Self {
        // An empty line follows an LF, so a CR found here is always this line's own.
        let cr = text.get(newline.wrapping_sub(1)) == Some(&b'\r');
        Self { start, end: newline - usize::from(cr), next: newline + 1 }
    }
}

/// The records of a text, in any framing.
pub(crate) enum Spans<'t> {
    Lines(Lines<'t>),
    /// Boxed and kept out of line, so that a loop over lines pays nothing for the other framings.
    Other(Box<Walk<'t>>),
}

pub(crate) enum Walk<'t> {
    Terminator { text: &'t [u8], start: usize, finder: &'t Finder<'static> },
    Csv(CsvRows<'t>),
    FixedLines(Lines<'t>, usize),
    StartsAt { text: &'t [u8], lines: Lines<'t>, first: Option<Span>, is_start: &'t Predicate<'t> },
}

impl Framing<'_> {
    #[inline]
    pub(crate) fn spans<'t>(&'t self, text: &'t [u8]) -> Spans<'t> {
        Spans::Other(Box::new(match &self.0 {
            Kind::Lines => return Spans::Lines(lines(text)),
            Kind::Terminator(end) => Walk::Terminator { text, start: 0, finder: &end.finder },
            &Kind::Csv(separator) => Walk::Csv(CsvRows::new(text, separator)),
            Kind::AnyCsv => unreachable!("a file's separator is found before its records"),
            &Kind::FixedLines(count) => Walk::FixedLines(lines(text), count),
            Kind::StartsAt(is_start) => {
                Walk::StartsAt { text, lines: lines(text), first: None, is_start }
            }
        }))
    }

    /// The first offset at or after `at` where `text` can be cut between records.
    pub(crate) fn boundary_from(&self, text: &[u8], at: u64) -> usize {
        let at = at.min(text.len() as u64) as usize;
        if at == 0 || at == text.len() {
            return at;
        }
        let span = match self.0 {
            // The blank lines between rows are places to cut too.
            Kind::Csv(separator) => CsvRows::new(text, separator).find(|span| span.next >= at),
            _ => self.spans(text).skip_to(text, 0, at - 1),
        };
        span.map_or(text.len(), |span| span.next)
    }
}

impl Spans<'_> {
    /// The first record that ends after `at`, among those of `text` that start at `from` or later.
    #[inline]
    pub(crate) fn skip_to(&mut self, text: &[u8], from: usize, at: usize) -> Option<Span> {
        let Self::Lines(_) = self else { return self.find(|span| span.next > at) };
        let start = memrchr(b'\n', &text[from..at]).map_or(from, |newline| from + newline + 1);
        match memchr(b'\n', &text[at..]) {
            Some(newline) => Some(Span::of_line(text, start, at + newline)),
            None => {
                (start < text.len()).then_some(Span { start, end: text.len(), next: text.len() })
            }
        }
    }
}

impl Iterator for Spans<'_> {
    type Item = Span;

    #[inline(always)]
    fn next(&mut self) -> Option<Span> {
        match self {
            Self::Lines(lines) => lines.next_span(),
            Self::Other(walk) => walk.next(),
        }
    }

    fn count(self) -> usize {
        match self {
            Self::Lines(lines) => lines.count(),
            Self::Other(walk) => match *walk {
                Walk::FixedLines(lines, count) => lines.count().div_ceil(count),
                Walk::Csv(rows) => {
                    csv::count_rows(level(), &rows.text[rows.start..], rows.separator)
                }
                walk => walk.count(),
            },
        }
    }
}

impl Iterator for Walk<'_> {
    type Item = Span;

    fn next(&mut self) -> Option<Span> {
        match self {
            Self::Terminator { text, start: next, finder } => {
                let start = *next;
                let end = finder.find(&text[start..]).map_or(text.len(), |at| start + at);
                *next = text.len().min(end + finder.needle().len());
                (start < text.len()).then_some(Span { start, end, next: *next })
            }
            Self::Csv(rows) => rows.find(|row| row.end > row.start),
            Self::FixedLines(lines, count) => {
                let first = lines.next_span()?;
                let last = (1..*count).map_while(|_| lines.next_span()).last().unwrap_or(first);
                Some(Span { start: first.start, ..last })
            }
            Self::StartsAt { text, lines, first, is_start } => {
                let mut record = first.take().or_else(|| lines.next_span())?;
                while let Some(line) = lines.next_span() {
                    if is_start(&text[line.start..line.end]) {
                        *first = Some(line);
                        break;
                    }
                    record = Span { start: record.start, ..line };
                }
                Some(record)
            }
        }
    }
}

/// How many words of CSV text are scanned at once.
const WORDS: usize = 32;

/// The rows of CSV text, blank ones too.
pub(crate) struct CsvRows<'t> {
    text: &'t [u8],
    separator: u8,
    /// Where the next row starts.
    start: usize,
    /// The line breaks outside quotes in `text[base..scanned]`, less those passed.
    breaks: Box<[u64; WORDS]>,
    word: usize,
    base: usize,
    scanned: usize,
    quoting: Quoting,
}

impl<'t> CsvRows<'t> {
    fn new(text: &'t [u8], separator: u8) -> Self {
        let (breaks, quoting) = (Box::default(), Quoting::after_break(false));
        Self { text, separator, start: 0, breaks, word: WORDS, base: 0, scanned: 0, quoting }
    }

    fn next_break(&mut self) -> Option<usize> {
        loop {
            match self.breaks.get_mut(self.word) {
                Some(0) => self.word += 1,
                Some(bits) => {
                    let at = self.base + self.word * 64 + bits.trailing_zeros() as usize;
                    *bits &= *bits - 1;
                    return Some(at);
                }
                None if self.scanned == self.text.len() => return None,
                None => self.scan_on(),
            }
        }
    }

    fn scan_on(&mut self) {
        (self.base, self.word) = (self.scanned, 0);
        self.scanned = self.text.len().min(self.base + WORDS * 64);
        let (stretch, mut words) = (&self.text[self.base..self.scanned], self.breaks.iter_mut());
        self.quoting.scan(
            level(),
            stretch,
            self.separator,
            #[inline(always)]
            |breaks| {
                if let Some(word) = words.next() {
                    *word = breaks;
                }
            },
        );
    }
}

impl Iterator for CsvRows<'_> {
    type Item = Span;

    fn next(&mut self) -> Option<Span> {
        let start = self.start;
        let end = self.next_break().unwrap_or(self.text.len());
        self.start = self.text.len().min(end + 1);
        if self.text[end..].starts_with(b"\r\n") {
            self.next_break();
            self.start += 1;
        }
        (start < self.text.len()).then_some(Span { start, end, next: self.start })
    }
}
