//! Deciding, once for each file, how much of its top is not data.

use crate::Framing;
use crate::frame::Predicate;

#[derive(Clone)]
pub(crate) enum HeaderRule<'a> {
    Records(usize),
    While(Predicate<'a>),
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
}

/// Looks at more and more of a file's start until it can tell where the header ends.
#[derive(Default)]
pub(super) struct HeaderSearch {
    /// The records that are known to be header, and their length.
    records: usize,
    len: usize,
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
    ) -> Option<Header> {
        let (unseen, seen) = (&start[self.len..], self.len);
        let mut decided = at_end;
        for span in framing.spans(unseen) {
            let is_header = match rule {
                HeaderRule::Records(count) => self.records < *count,
                HeaderRule::While(is_header) => is_header(&unseen[span.start..span.end]),
            };
            if !is_header {
                decided = true;
                break;
            }
            (self.records, self.len) = (self.records + 1, seen + span.next);
        }
        decided.then(|| Header { text: start[..self.len].to_vec(), end: offset + self.len as u64 })
    }
}
