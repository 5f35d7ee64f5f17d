//! Iterating over the records of text that holds only whole records.

use std::borrow::Cow;

use memchr::{memchr, memmem::Finder, memrchr};

use super::csv::{CsvRows, RowEnds};
use super::{Dialect, Framing, Kind, Lines, Predicate, lines, misquoted};
use crate::Error;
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
        // If the line is empty, the byte before its newline is the previous LF. So a CR there always
        // belongs to this line.
        let cr = text.get(newline.wrapping_sub(1)) == Some(&b'\r');
        Self { start, end: newline - usize::from(cr), next: newline + 1 }
    }
}

/// Iterates over the [`Span`] of each record of a text, in any framing.
pub(crate) enum RecordSpans<'t> {
    Lines(Lines<'t>),
    /// Boxed and kept out of line, so that a loop over lines pays nothing for the other framings.
    Other(Box<OtherRecordSpans<'t>>),
}

/// The iterator's state for each framing other than lines. In `StartsAt`, `first` is the first line
/// of the next record, which had to be read to find the end of the last.
pub(crate) enum OtherRecordSpans<'t> {
    Terminator { text: &'t [u8], start: usize, finder: &'t Finder<'static> },
    Csv(CsvRows<'t>),
    FixedLines(Lines<'t>, usize),
    StartsAt { text: &'t [u8], lines: Lines<'t>, first: Option<Span>, is_start: &'t Predicate<'t> },
}

/// What a [check](Framing::check) of CSV text has found, kept so that iterating over its rows need
/// not repeat the work.
#[derive(Default)]
pub(crate) enum Checked {
    #[default]
    Nothing,
    HasNoQuote,
    Rows(RowEnds),
}

impl Checked {
    fn rows<'t>(&'t self, text: &'t [u8], dialect: &Dialect) -> CsvRows<'t> {
        let scan = |dialect: &Dialect| Cow::Owned(RowEnds::of(level(), text, dialect));
        let ends = match self {
            Self::Nothing => scan(dialect),
            Self::HasNoQuote => scan(&Dialect { quote: None, ..*dialect }),
            Self::Rows(ends) => Cow::Borrowed(ends),
        };
        CsvRows::new(text, dialect, ends)
    }
}

impl Framing<'_> {
    /// Checks CSV `text`, which must be whole records, for signs that its quotes have been misread,
    /// so that rows were joined or split.
    ///
    /// An error comes with the offset of the first such record.
    pub(crate) fn check(&self, text: &[u8]) -> Result<Checked, (usize, Error)> {
        let Kind::Csv(dialect) = &self.0 else { return Ok(Checked::Nothing) };
        if dialect.quote.and_then(|quote| memchr(quote, text)).is_none() {
            return Ok(Checked::HasNoQuote);
        }
        let ends = RowEnds::of(level(), text, dialect);
        misquoted::first(text, dialect, &ends).map_or(Ok(Checked::Rows(ends)), Err)
    }

    #[inline]
    pub(crate) fn spans<'t>(&'t self, text: &'t [u8]) -> RecordSpans<'t> {
        self.checked_spans(text, &Checked::Nothing)
    }

    /// As [`spans`](Self::spans). `checked` must come from a check of the same `text`, or be
    /// `Nothing`.
    #[inline]
    pub(crate) fn checked_spans<'t>(
        &'t self,
        text: &'t [u8],
        checked: &'t Checked,
    ) -> RecordSpans<'t> {
        RecordSpans::Other(Box::new(match &self.0 {
            Kind::Lines => return RecordSpans::Lines(lines(text)),
            Kind::Terminator(end) => {
                OtherRecordSpans::Terminator { text, start: 0, finder: &end.finder }
            }
            Kind::Csv(dialect) => OtherRecordSpans::Csv(checked.rows(text, dialect)),
            Kind::AnyCsv(_) | Kind::Flawed(_) => unreachable!("a file's framing is settled first"),
            &Kind::FixedLines(count) => OtherRecordSpans::FixedLines(lines(text), count),
            Kind::StartsAt(is_start) => {
                OtherRecordSpans::StartsAt { text, lines: lines(text), first: None, is_start }
            }
        }))
    }

    /// The first offset at or after `at` where `text` can be cut between records.
    pub(crate) fn boundary_from(&self, text: &[u8], at: u64) -> usize {
        let at = at.min(text.len() as u64) as usize;
        if at == 0 || at == text.len() {
            return at;
        }
        let span = match &self.0 {
            // The blank lines between rows are places to cut too.
            Kind::Csv(dialect) => Checked::Nothing.rows(text, dialect).find(|span| span.next >= at),
            _ => self.spans(text).skip_to(text, 0, at - 1),
        };
        span.map_or(text.len(), |span| span.next)
    }
}

impl RecordSpans<'_> {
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

impl Iterator for RecordSpans<'_> {
    type Item = Span;

    #[inline(always)]
    fn next(&mut self) -> Option<Span> {
        match self {
            Self::Lines(lines) => lines.next_span(),
            Self::Other(spans) => spans.next(),
        }
    }

    fn count(self) -> usize {
        match self {
            Self::Lines(lines) => lines.count(),
            Self::Other(spans) => match *spans {
                OtherRecordSpans::FixedLines(lines, count) => lines.count().div_ceil(count),
                OtherRecordSpans::Csv(rows) => rows.count_records(),
                spans => spans.count(),
            },
        }
    }
}

impl Iterator for OtherRecordSpans<'_> {
    type Item = Span;

    fn next(&mut self) -> Option<Span> {
        match self {
            Self::Terminator { text, start: next, finder } => {
                let start = *next;
                let end = finder.find(&text[start..]).map_or(text.len(), |at| start + at);
                *next = text.len().min(end + finder.needle().len());
                (start < text.len()).then_some(Span { start, end, next: *next })
            }
            Self::Csv(rows) => rows.next_record(),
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
