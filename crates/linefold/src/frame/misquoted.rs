//! Signs that CSV text has been cut by the wrong rules, so that its rows are not those that were
//! written.
//!
//! A wrong quote, escape or separator can join rows or split them with no other symptom. The scan for
//! row ends marks the bytes where quotes are used in an unusual way. Only the rows that have such a
//! byte are parsed here, both in the file's dialect and in others that the writer might have used.

use memchr::{memchr, memchr_iter, memmem};

use super::csv::RowEnds;
use super::row::line_len;
use super::separator::CANDIDATES;
use super::{Dialect, QuoteFault, Row};
use crate::error::TableSetting;
use crate::simd::set_bits;
use crate::{Error, ErrorKind};

impl QuoteFault {
    pub(crate) fn message(self) -> &'static str {
        match self {
            Self::Unclosed => "a quote is not closed",
            Self::TextAfter => "a field goes on after its closing quote",
            Self::TextAfterLines => "text follows the closing quote of a field that spans lines",
            Self::HoldsRows => "a quoted field spans lines that look like whole rows",
        }
    }
}

impl Dialect {
    /// Whether `text` has a backslash before a quote, and no escape has been set.
    pub(crate) fn may_lack_escape(&self, text: &[u8]) -> bool {
        let quote = self.quote.filter(|_| self.escape.is_none());
        quote.is_some_and(|quote| memmem::find(text, &[b'\\', quote]).is_some())
    }

    /// The setting under which the quotes of `row` might make sense.
    pub(super) fn quote_advice(&self, row: &[u8]) -> TableSetting {
        if self.may_lack_escape(row) { TableSetting::Escape } else { TableSetting::Quote }
    }
}

/// The start of the first row of `text` that seems to be cut wrongly, and the error for it.
pub(super) fn first(text: &[u8], dialect: &Dialect, ends: &RowEnds) -> Option<(usize, Error)> {
    let (mut row, mut checked) = (Row::default(), 0);
    for at in ends
        .suspicious
        .iter()
        .flat_map(|&(word, bits)| set_bits(bits).map(move |bit| 64 * word + bit))
    {
        if at >= checked {
            let start = ends.row_start(at);
            checked = ends.next(at).unwrap_or(text.len());
            if let Some((message, setting)) = check_row(&mut row, &text[start..checked], dialect) {
                return Some((start, Error::new(ErrorKind::Framing, message).advising([setting])));
            }
        }
    }
    None
}

/// The start of the first row of `text` that has an LF within quotes.
#[cfg(feature = "csv")]
pub(crate) fn first_row_of_lines(text: &[u8], dialect: &Dialect) -> Option<usize> {
    memchr(dialect.quote?, text)?;
    let ends = RowEnds::of(crate::simd::level(), text, dialect);
    memchr_iter(b'\n', text).find(|&at| ends.next(at) != Some(at)).map(|at| ends.row_start(at))
}

/// Checks the row `text`, which has a suspicious byte. If it seems to be cut wrongly, returns the
/// message and the setting that might help. `row` is scratch space.
fn check_row<'t>(
    row: &mut Row<'t>,
    text: &'t [u8],
    dialect: &Dialect,
) -> Option<(&'static str, TableSetting)> {
    let quote = dialect.quote?;
    let mut fault = |dialect: Dialect| {
        row.read(text, &dialect, 0);
        row.fault
    };
    if line_len(text) < text.len() {
        match fault(*dialect)? {
            QuoteFault::HoldsRows => {
                return Some((QuoteFault::HoldsRows.message(), TableSetting::QuoteOrNot));
            }
            fault @ QuoteFault::TextAfterLines => {
                return Some((fault.message(), dialect.quote_advice(text)));
            }
            _ => return None,
        }
    }
    // The row is on one line. It is cut rightly unless, with another escape or separator, a quote
    // would still be open at its end, so that the row would go on in the next line.
    if memchr(b'\\', text).is_some()
        && dialect.may_lack_escape(text)
        && fault(Dialect { escape: Some(b'\\'), ..*dialect }) == Some(QuoteFault::Unclosed)
    {
        return Some(("a quote follows a backslash", TableSetting::Escape));
    }
    let rivals = dialect.rivals.filter(|_| memchr_iter(quote, text).count() % 2 == 1)?;
    let mut others = CANDIDATES.into_iter().zip(rivals);
    let is_contradicted = others.any(|(separator, is_rival)| {
        let Some(opening) = memmem::rfind(text, &[separator, quote]) else { return false };
        separator != dialect.separator
            && (is_rival || memchr(dialect.separator, &text[opening..]).is_none())
            && fault(Dialect { separator, ..*dialect }) == Some(QuoteFault::Unclosed)
    });
    let message = "a quote opens after another separator than the one found at the top of the file";
    is_contradicted.then_some((message, TableSetting::Separator))
}
