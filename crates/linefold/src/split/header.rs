//! Deciding, once for each file, how much of its top is not data.

use std::sync::Arc;

use super::Rules;
use super::table::FoundTable;
use crate::Framing;
use crate::frame::{Predicate, count_newlines};
use crate::table::{self, TableError};

#[derive(Clone)]
pub(crate) enum HeaderRule<'a> {
    Records(usize),
    While(Predicate<'a>),
}

/// The top of a file, which all of its chunks can see.
#[derive(Default)]
pub(super) struct Header {
    /// The header's records with their terminators, but no BOM.
    pub(super) text: Vec<u8>,
    /// Where the data starts in the file.
    pub(super) end: u64,
    pub(super) table: Option<FoundTable>,
}

/// Looks at more and more of a file's start until it can tell where the header ends.
#[derive(Default)]
pub(super) struct HeaderSearch {
    /// The records that are known to be header, and their length.
    records: usize,
    len: usize,
    /// How much a table's search waits for before it starts again, which keeps it linear.
    retry_at: usize,
}

impl HeaderSearch {
    /// The header, or `None` if that takes more than `start`: the first whole records, at `offset`.
    pub(super) fn decide(
        &mut self,
        rules: &Rules<'_>,
        framing: &Framing<'_>,
        start: &[u8],
        offset: u64,
        at_end: bool,
    ) -> Option<Result<Header, TableError>> {
        let rule = rules.header.as_ref();
        if rule.is_some_and(|rule| !self.follow(rule, framing, start)) && !at_end {
            return None;
        }
        let mut table = None;
        if let Some(wanted) = &rules.table {
            if start.len() < self.retry_at && !at_end {
                return None;
            }
            self.retry_at = start.len() + start.len() / 4;
            let mut wanted = Arc::clone(wanted);
            if let Some(rule) = rule.filter(|_| wanted.header.is_none()) {
                Arc::make_mut(&mut wanted).header = Some(match rule {
                    HeaderRule::Records(count) => *count,
                    HeaderRule::While(_) => count_newlines(&start[..self.len]) as usize,
                });
            }
            let format = match table::detect(&wanted, start, at_end, framing.csv_separator())? {
                Ok(format) => format,
                Err(fault) => return Some(Err(fault)),
            };
            let ends = framing.spans(start).map(|span| span.next);
            self.len = ends.take_while(|&end| end <= format.header_len()).last().unwrap_or(0);
            let data_offset = offset + format.header_len() as u64;
            table = Some(FoundTable { table: wanted, format, data_offset });
        }
        let end = offset + self.len as u64;
        Some(Ok(Header { text: start[..self.len].to_vec(), end, table }))
    }

    /// Takes the further records of `start` that `rule` calls header. True if one of data follows.
    fn follow(&mut self, rule: &HeaderRule<'_>, framing: &Framing<'_>, start: &[u8]) -> bool {
        let (unseen, seen) = (&start[self.len..], self.len);
        for span in framing.spans(unseen) {
            let is_header = match rule {
                HeaderRule::Records(count) => self.records < *count,
                HeaderRule::While(is_header) => is_header(&unseen[span.start..span.end]),
            };
            if !is_header {
                return true;
            }
            (self.records, self.len) = (self.records + 1, seen + span.next);
        }
        false
    }
}
