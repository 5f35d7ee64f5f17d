//! Deciding, once for each file, how it is cut and how much of its top is not data.

use std::sync::Arc;

use super::Rules;
use super::table::FoundTable;
use crate::frame::{Predicate, TOP_LIMIT, Top};
use crate::{Error, Framing, Table, table};

#[derive(Clone)]
pub(crate) enum HeaderRule<'a> {
    Records(usize),
    While(Predicate<'a>),
}

/// The top of a file, which all of its chunks can see.
#[derive(Clone, Default)]
pub(super) struct Header {
    /// The header's records with their terminators, but no BOM.
    pub(super) text: Vec<u8>,
    /// Where the data starts in the file.
    pub(super) end: u64,
    pub(super) table: Option<FoundTable>,
}

/// What a file's top has settled, before any of it is cut.
pub(super) struct Settled {
    pub(super) framing: Framing<'static>,
    /// A table's header. Any other is made of records, and so is found later.
    pub(super) header: Option<Header>,
}

/// Looks at more and more of a file's start until it can tell where the header ends.
#[derive(Default)]
pub(super) struct HeaderSearch {
    /// The records that are known to be header, and their length.
    records: usize,
    len: usize,
    /// The length of those and of the blank lines after them.
    seen: usize,
    /// How much text [`settle`](Self::settle) waits for before it starts again, which keeps it linear.
    retry_at: usize,
}

impl HeaderSearch {
    /// What `start`, the file's text from `offset` on, settles; or `None` if that takes more.
    pub(super) fn settle(
        &mut self,
        rules: &Rules<'_>,
        start: &[u8],
        offset: u64,
        at_end: bool,
    ) -> Option<Result<Settled, Error>> {
        // Only a record that is too long can leave this much undecided, and the cutting reports that.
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

    /// The header by `rule`, or `None` if that takes more than `start`: the first whole records.
    pub(super) fn decide<'s>(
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
                // A line such as `sep=;` is not the one header that was meant.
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

/// `table`, told of the input's header unless it has been told of its own.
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
