//! Finding the last whole record of text that arrives a block at a time.
//!
//! The work has two steps. A [`Survey`] looks at one block alone, so workers make theirs in parallel.
//! A file's [`Cutter`] then takes the blocks in input order, each with the unfinished record of the
//! one before in front of it, and uses the survey to find the cut quickly.

use memchr::{memmem, memrchr, memrchr_iter};

use super::csv::Readings;
use super::dialect::{LONGEST_LINE_END, without_trailing_returns};
use super::{Dialect, Framing, Kind, Quoting, Span, count_newlines, lines};
use crate::error::TableSetting;
use crate::simd::level;
use crate::{Error, ErrorKind};

/// What can be learnt from a block alone, so that little is left to do in input order.
pub(crate) enum Survey {
    Nothing,
    /// The number of newlines, for records of a fixed number of lines.
    Newlines(u64),
    /// It is `None` if the block has no line break.
    Csv(Option<Readings>),
}

impl Survey {
    pub(crate) fn of(framing: &Framing<'_>, block: &[u8]) -> Self {
        match &framing.0 {
            Kind::FixedLines(_) => Self::Newlines(count_newlines(block)),
            Kind::Csv(dialect) => {
                Self::Csv(Readings::of(level(), without_trailing_returns(block), dialect))
            }
            _ => Self::Nothing,
        }
    }
}

/// Finds where to cut each block of one file.
///
/// It remembers what it has seen of the unfinished record, so that a record that spans many blocks is
/// scanned only once.
pub(crate) struct Cutter {
    /// How many bytes of the unfinished record have been examined, for CSV and for `StartsAt`.
    scanned: usize,
    /// The number of newlines in the unfinished record, for records of a fixed number of lines.
    newlines: u64,
    /// For CSV, the state after the first `scanned` bytes of the unfinished record.
    quoting: Quoting,
}

impl Cutter {
    pub(crate) fn new() -> Self {
        Self { scanned: 0, newlines: 0, quoting: Quoting::after_break(false) }
    }

    /// The total length of the whole records at the start of `text`.
    ///
    /// `text[..fresh]` must be what the last call left over, and `survey` must be that of the new
    /// block, `text[fresh..]`.
    pub(crate) fn cut(
        &mut self,
        framing: &Framing<'_>,
        text: &[u8],
        fresh: usize,
        survey: &Survey,
    ) -> usize {
        let after_last_newline = || memrchr(b'\n', &text[fresh..]).map(|at| fresh + at + 1);
        let cut = match (&framing.0, survey) {
            (Kind::Terminator(end), _) => {
                let needle = end.finder.needle();
                let from = fresh.saturating_sub(needle.len() - 1);
                let last = match end.overlaps {
                    true => end.finder.find_iter(&text[from..]).last(),
                    false => memmem::rfind(&text[from..], needle),
                };
                last.map(|at| from + at + needle.len())
            }
            (&Kind::FixedLines(lines), Survey::Newlines(newlines)) => {
                let total = self.newlines + newlines;
                self.newlines = total % lines as u64;
                let last = || memrchr_iter(b'\n', text).nth(self.newlines as usize);
                (total >= lines as u64).then(last).flatten().map(|at| at + 1)
            }
            (Kind::Csv(dialect), Survey::Csv(readings)) => {
                self.cut_csv(without_trailing_returns(text), fresh, readings.as_ref(), dialect)
            }
            (Kind::StartsAt(is_start), _) => after_last_newline().and_then(|whole| {
                let unexamined = std::mem::replace(&mut self.scanned, whole);
                last_start(text, unexamined, whole, &**is_start)
            }),
            _ => after_last_newline(),
        };
        let cut = cut.unwrap_or(0);
        self.scanned = self.scanned.saturating_sub(cut);
        cut
    }

    /// The end of the last whole row. Unless the two `readings` agree, this scans up to the line
    /// break at which they start, to learn which of them is true.
    fn cut_csv(
        &mut self,
        text: &[u8],
        fresh: usize,
        readings: Option<&Readings>,
        dialect: &Dialect,
    ) -> Option<usize> {
        let scanned = std::mem::replace(&mut self.scanned, text.len());
        let unread_end = readings.map_or(text.len(), |readings| fresh + readings.from);
        let mut cut = None;
        if !readings.is_some_and(Readings::agree) {
            let unread = &text[scanned..unread_end];
            cut = self.quoting.last_end(level(), unread, dialect).map(|end| scanned + end);
        }
        if let Some(readings) = readings {
            let (end, quoting) = readings.outcomes[usize::from(self.quoting.is_inside())];
            self.quoting = quoting;
            cut = end.map(|end| unread_end + end).or(cut);
        }
        cut
    }

    /// Judges `rest`, which is left over at the end of the input. Returns how many of its bytes form
    /// a last record, or an error if that record is incomplete.
    pub(crate) fn finish(&self, framing: &Framing<'_>, rest: &[u8]) -> Result<usize, Error> {
        let error = |message: String| Error::new(ErrorKind::Framing, message);
        match framing.0 {
            Kind::Csv(_) if self.quoting.is_inside() => {
                Err(error("a quote is never closed".into()).advising(self.advice(framing, rest)))
            }
            Kind::FixedLines(wanted) => match lines(rest).count() {
                found if found == wanted => Ok(rest.len()),
                _ if lines(rest).all(<[u8]>::is_empty) => Ok(0),
                found => {
                    Err(error(format!("the last record has only {found} of its {wanted} lines")))
                }
            },
            _ => Ok(rest.len()),
        }
    }

    /// If a quote is open in the unfinished record `rest`, the setting that might let that record
    /// end.
    pub(crate) fn advice(&self, framing: &Framing<'_>, rest: &[u8]) -> Option<TableSetting> {
        let dialect = framing.dialect().filter(|_| self.quoting.is_inside())?;
        // With commas as separators, a quote is nearly always meant as a quote. The file has more
        // likely been cut short, so turning quotes off would be bad advice.
        Some(dialect.quote_advice(rest))
            .filter(|&setting| setting != TableSetting::Quote || dialect.separator != b',')
    }

    /// The most bytes that a cut can leave over if no record is longer than `max_record`.
    pub(crate) fn most_left_over(framing: &Framing<'_>, max_record: usize) -> usize {
        match &framing.0 {
            // A record isn't known to be whole until the first line of the next one is.
            Kind::StartsAt(_) => max_record.saturating_add(2).saturating_mul(2),
            Kind::Csv(_) => max_record.saturating_add(LONGEST_LINE_END),
            _ => max_record.saturating_add(framing.lookbehind() as usize + 2),
        }
    }
}

/// The start of the last line in `text[from..end]` that `is_start` accepts.
///
/// The first line of `text` is never tested, since it starts a record in any case.
fn last_start(
    text: &[u8],
    from: usize,
    mut end: usize,
    is_start: &dyn Fn(&[u8]) -> bool,
) -> Option<usize> {
    while end > from {
        let start = memrchr(b'\n', &text[from..end - 1]).map_or(from, |at| from + at + 1);
        if start > 0 && is_start(&text[start..Span::of_line(text, start, end - 1).end]) {
            return Some(start);
        }
        end = start;
    }
    None
}
