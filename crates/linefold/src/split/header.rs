//! Deciding, once for each file, how much of its top is not data.

use std::sync::Arc;

use super::table::FoundTable;
use crate::columns::Layout;
use crate::columns::TableError;
use crate::frame::Predicate;
use crate::{Framing, Table};

#[derive(Clone)]
pub(crate) enum HeaderRule<'a> {
    Records(usize),
    While(Predicate<'a>),
    Table(Arc<Table>),
}

impl HeaderRule<'_> {
    pub(super) fn is_none(&self) -> bool {
        matches!(self, Self::Records(0))
    }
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
        rule: &HeaderRule<'_>,
        framing: &Framing<'_>,
        start: &[u8],
        offset: u64,
        at_end: bool,
    ) -> Option<Result<Header, TableError>> {
        let mut table = None;
        if let HeaderRule::Table(wanted) = rule {
            if start.len() < self.retry_at && !at_end {
                return None;
            }
            self.retry_at = start.len() + start.len() / 4;
            let layout = match Layout::detect(wanted, start, at_end, framing.csv_separator())? {
                Ok(layout) => layout,
                Err(fault) => return Some(Err(fault)),
            };
            let data_offset = offset + layout.header_len as u64;
            table = Some(FoundTable { table: Arc::clone(wanted), layout, data_offset });
        }
        let (unseen, seen) = (&start[self.len..], self.len);
        let mut decided = at_end || table.is_some();
        for span in framing.spans(unseen) {
            let is_header = match rule {
                HeaderRule::Records(count) => self.records < *count,
                HeaderRule::While(is_header) => is_header(&unseen[span.start..span.end]),
                HeaderRule::Table(_) => {
                    table.as_ref().is_some_and(|found| span.next <= found.layout.header_len)
                }
            };
            if !is_header {
                decided = true;
                break;
            }
            (self.records, self.len) = (self.records + 1, seen + span.next);
        }
        let end = offset + self.len as u64;
        decided.then(|| Ok(Header { text: start[..self.len].to_vec(), end, table }))
    }
}
