//! Giving each chunk as many records of a second input as it has itself.

use super::{Chunk, Feed, Stitched};
use crate::source::{Buffer, Stop};
use crate::{Error, ErrorKind};

pub(super) struct Mate<'a> {
    feed: Feed<'a>,
    /// The second input's records that have been read but not paired.
    unpaired: Option<Chunk<'a>>,
    /// What ended the second input early. It comes after `unpaired`.
    error: Option<Error>,
    spare: Buffer,
    /// Pairs whose first record starts before this are counted, but not wanted.
    start: u64,
    /// Whether the first input is read to its end, so that the second must end with it.
    to_the_end: bool,
}

impl<'a> Mate<'a> {
    pub(super) fn new(feed: Feed<'a>, start: u64, to_the_end: bool) -> Self {
        Self { feed, unpaired: None, error: None, spare: Buffer::default(), start, to_the_end }
    }

    /// Adds the mates of the block's `records`. `None` if `stop` ended a wait.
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
                (stitched.error, stitched.last) = (Some(error), true);
                chunk.truncate(paired_len);
            }
            if let Some(mut mates) = mates {
                let unwanted = chunk.boundary_from(self.start);
                let unwanted_records = chunk.framing().spans(&chunk[..unwanted]).count();
                mates.skip(mates.len_of_records(unwanted_records).0);
                chunk.skip(unwanted);
                chunk.is_first &= self.start == 0;
                chunk.mate = Some(Box::new(mates));
                stitched.chunk = Some(chunk).filter(|chunk| stitched.last || !chunk.is_empty());
            }
        }
        if stitched.last && stitched.error.is_none() && self.to_the_end {
            let (extra, found) = self.take(1, stop)?;
            stitched.error =
                extra.filter(|_| found > 0).map(|extra| unequal(&extra, 0)).or(self.error.take());
        }
        Some(stitched)
    }

    /// Up to `wanted` records as one chunk, and how many they are.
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

fn unequal(chunk: &Chunk<'_>, at: usize) -> Error {
    let error =
        Error::new(ErrorKind::Framing, "this record has no mate: the paired input has fewer");
    chunk.locate(error, at)
}
