//! Paired inputs: giving each chunk of the first input as many records of the second as it has itself.
//!
//! The records of the two inputs differ in length, so their chunks don't line up. The second input's
//! records are therefore copied into a new chunk, in the order of the first input's blocks.

use super::{Chunk, Feed, Stitched};
use crate::source::{Buffer, Stop};
use crate::{Error, ErrorKind};

/// The second input of a pair, and how far it has been paired.
pub(super) struct Mate<'a> {
    feed: Feed<'a>,
    /// The second input's records that have been read but not paired.
    unpaired: Option<Chunk<'a>>,
    /// What ended the second input early. It comes after `unpaired`.
    error: Option<Error>,
    spare: Buffer,
    /// The offset in the first input at which the wanted records start. Earlier pairs are dropped.
    start: u64,
    /// Whether the first input is read to its end, so that the second must end with it.
    to_the_end: bool,
}

impl<'a> Mate<'a> {
    pub(super) fn new(feed: Feed<'a>, start: u64, to_the_end: bool) -> Self {
        Self { feed, unpaired: None, error: None, spare: Buffer::default(), start, to_the_end }
    }

    /// Gives the block's chunk, which has `records` records, its mate. If either input runs out before the
    /// other, the block gets an error. `None` if `stop` ended a wait.
    pub(super) fn pair(
        &mut self,
        mut stitched: Stitched<'a>,
        records: usize,
        stop: Stop<'_>,
    ) -> Option<Stitched<'a>> {
        if let Some(mut chunk) = stitched.chunk.take() {
            let (mates, found) = self.take(records, stop)?;
            if found < records || mates.is_none() {
                let paired_len = chunk.len_of_records(found).0;
                let error = self.error.take().unwrap_or_else(|| unequal(&chunk, paired_len));
                (stitched.error, stitched.is_last) = (Some(error), true);
                chunk.truncate(paired_len);
            }
            if let Some(mut mates) = mates {
                let unwanted = chunk.boundary_from(self.start);
                let unwanted_records = chunk.framing().spans(&chunk[..unwanted]).count();
                mates.skip(mates.len_of_records(unwanted_records).0);
                chunk.skip(unwanted);
                chunk.is_first &= self.start == 0;
                chunk.mate = Some(Box::new(mates));
                stitched.chunk = Some(chunk).filter(|chunk| stitched.is_last || !chunk.is_empty());
            }
        }
        if stitched.is_last && stitched.error.is_none() && self.to_the_end {
            let (extra, found) = self.take(1, stop)?;
            stitched.error =
                extra.filter(|_| found > 0).map(|extra| unequal(&extra, 0)).or(self.error.take());
        }
        Some(stitched)
    }

    /// Copies the next `wanted` records into one chunk, and returns it with their number, which is lower if
    /// the input ends first. `None` if `stop` ended a wait.
    fn take(&mut self, wanted: usize, stop: Stop<'_>) -> Option<(Option<Chunk<'a>>, usize)> {
        let (mut taken, mut found): (Option<Chunk<'a>>, _) = (None, 0);
        loop {
            if let Some(unpaired) = &mut self.unpaired {
                let (len, records) = unpaired.len_of_records(wanted - found);
                taken.get_or_insert_with(|| unpaired.empty_copy()).append(&unpaired[..len]);
                unpaired.skip(len);
                found += records;
                if found == wanted {
                    return Some((taken, found));
                }
            }
            let Some(stitched) = self.feed.pull(&mut self.spare, stop) else {
                return (!stop()).then_some((taken, found));
            };
            self.error = stitched.error;
            if let Some(used) = stitched.chunk.and_then(|chunk| self.unpaired.replace(chunk)) {
                used.recycle(&mut self.spare);
            }
        }
    }
}

/// The error for the record at index `at` of `chunk`, which the other input has no record for.
fn unequal(chunk: &Chunk<'_>, at: usize) -> Error {
    let error =
        Error::new(ErrorKind::Framing, "this record has no mate: the paired input has fewer");
    chunk.locate(error, at)
}
