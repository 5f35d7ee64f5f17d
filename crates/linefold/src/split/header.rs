//! Finding out from the start of a file how it is cut into records, and where its header ends.
//!
//! There are two searches. [`HeaderSearch::settle`] works on raw text, and detects the framing of CSV and
//! of tables, along with a table's header. [`HeaderSearch::find_in_records`] works on whole records, and
//! finds any other header. Each is called with more and more of the file until it has an answer, so the
//! answer doesn't depend on where blocks end.

use std::sync::Arc;

use super::Rules;
use super::table::FoundTable;
use crate::frame::{Predicate, TOP_LIMIT, Top};
use crate::{Error, Framing, Table, table};

/// Which of a file's first records are its header.
#[derive(Clone)]
pub(crate) enum HeaderRule<'a> {
    /// This many.
    Records(usize),
    /// All before the first that the predicate refuses.
    While(Predicate<'a>),
}

/// A file's header, which all of its chunks can see.
#[derive(Clone, Default)]
pub(super) struct Header {
    /// The header's records with their terminators, but no BOM.
    pub(super) text: Vec<u8>,
    /// Where the data starts in the file.
    pub(super) end: u64,
    /// Set if the input has a table.
    pub(super) table: Option<FoundTable>,
}

/// What has been detected from the start of a file, before any of it is cut into records.
pub(super) struct Settled {
    pub(super) framing: Framing<'static>,
    /// A table's header. Any other header is counted in records, so it is found after the cutting.
    pub(super) header: Option<Header>,
}

/// What the two searches remember between calls, so that neither takes quadratic time.
#[derive(Default)]
pub(super) struct HeaderSearch {
    /// How many records are known to be in the header.
    records: usize,
    /// The length of those records, with their terminators.
    len: usize,
    /// How much text [`find_in_records`](Self::find_in_records) has been through. It exceeds `len` by any
    /// blank lines that follow those records.
    seen: usize,
    /// The length that the text must reach before [`settle`](Self::settle) tries again. Each try starts
    /// from the top, so this grows geometrically to keep the total time linear.
    retry_at: usize,
}

impl HeaderSearch {
    /// Detects the framing, and a table's header, from `start`: the file's text so far, which begins at
    /// `offset`. `None` if more text is needed.
    pub(super) fn settle(
        &mut self,
        rules: &Rules<'_>,
        start: &[u8],
        offset: u64,
        at_end: bool,
    ) -> Option<Result<Settled, Error>> {
        // Detection can only need this much text if a record is too long. The text is then treated as
        // complete, and the stitcher reports that record.
        let is_runaway = start.len() > rules.max_record.saturating_add(3 * TOP_LIMIT);
        if start.len() < self.retry_at && !at_end && !is_runaway {
            return None;
        }
        self.retry_at = match start.len() {
            // A slow pipe's first rows must not wait for later ones.
            len @ ..1024 if rules.table.is_none() => len,
            len @ ..65536 => len + len / 4,
            len => 2 * len,
        };
        let whole = if rules.hold_back { Top::new(start, false).text } else { start };
        let top = if at_end || is_runaway { Top::new(whole, true) } else { Top::new(start, false) };
        let Some(table) = &rules.table else {
            return rules.framing.settled(top).map(|framing| Ok(Settled { framing, header: None }));
        };
        let table = with_header_rule(table, rules, top)?;
        Some(table::detect(&table, top, &rules.framing)?.map(|format| {
            let (framing, text) = (format.framing(), start[..format.header_len()].to_vec());
            let (end, table) =
                (offset + text.len() as u64, Some(FoundTable { table, format: format.into() }));
            Settled { framing, header: Some(Header { text, end, table }) }
        }))
    }

    /// The header by `rule`, as a prefix of `start`, which is the file's whole records so far. `None` if
    /// more records are needed to tell.
    pub(super) fn find_in_records<'s>(
        &mut self,
        rule: &HeaderRule<'_>,
        framing: &Framing<'_>,
        start: &'s [u8],
        at_end: bool,
    ) -> Option<&'s [u8]> {
        let has_hint =
            || framing.dialect().is_some() && Top::new(start, true).declared_separator().is_some();
        let seen = std::mem::replace(&mut self.seen, start.len());
        for span in framing.spans(&start[seen..]) {
            let is_header = match rule {
                // A first line such as `sep=;` only declares the separator. A user who asks for one header
                // record means the line after it, so both are taken.
                HeaderRule::Records(1) => self.records < 1 + usize::from(has_hint()),
                HeaderRule::Records(count) => self.records < *count,
                HeaderRule::While(is_header) => is_header(&start[seen..][span.start..span.end]),
            };
            if !is_header {
                return Some(&start[..self.len]);
            }
            (self.records, self.len) = (self.records + 1, seen + span.next);
        }
        at_end.then(|| &start[..self.len])
    }
}

/// `table`, with the input's header rule applied as a count, unless the table has a header setting of its
/// own. `None` if more text is needed to apply a predicate.
fn with_header_rule(table: &Arc<Table>, rules: &Rules<'_>, top: Top<'_>) -> Option<Arc<Table>> {
    let mut table = Arc::clone(table);
    let is_csv = rules.framing.dialect().is_some();
    match rules.header.as_ref().filter(|_| table.header.is_none()) {
        Some(&HeaderRule::Records(count)) => {
            let table = Arc::make_mut(&mut table);
            (table.header, table.header_is_in_records) = (Some(count), is_csv);
        }
        Some(HeaderRule::While(is_header)) => {
            let (mut at, mut count) = (0, 0);
            while at <= TOP_LIMIT && !top.ends_at(at)? {
                let (line, next) = top.line(at);
                if !(is_csv && line.is_empty() || is_header(line)) {
                    break;
                }
                (at, count) = (next, count + 1);
            }
            Arc::make_mut(&mut table).header = Some(count);
        }
        None => {}
    }
    Some(table)
}
