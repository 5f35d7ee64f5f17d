//! bzip2. Every block can be decoded alone, but nothing says where blocks are.
//!
//! Each starts with a 48-bit magic number, at any bit, so the file is searched for that. The number
//! can also occur by chance inside a block. Such a false start is dropped once the true block has
//! been decoded past it.

mod block;
mod magic;
mod streams;
mod transform;

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;

use self::block::{LONGEST_BLOCK, WORKSPACE_MEMORY, Workspaces};
use self::streams::Bzip2Decoder;
use super::Codec;
use super::decoder::DecodingReader;
use super::segments::{
    ChecksumStep, Segment, SegmentFinder, SegmentReader, SegmentedContents, SegmentedFile,
    extrapolate,
};
use crate::source::contents::Contents;
use crate::source::decode::Reader;
use crate::source::read_at::Stored;
use crate::source::section::Section;

/// How much of the file is read and searched at a time.
const READ_LEN: u64 = 128 << 10;

pub(super) struct Bzip2;

impl Codec for Bzip2 {
    fn reader<'a>(&self, stored: Reader<'a>) -> Reader<'a> {
        Box::new(DecodingReader::new(stored, Bzip2Decoder::whole()))
    }

    fn open<'a>(&self, stored: &Stored<'a>) -> Option<Arc<dyn Contents + 'a>> {
        Some(SegmentedContents::open(Bzip2File(stored.clone())))
    }
}

struct Bzip2File<'a>(Stored<'a>);

impl<'a> SegmentedFile<'a> for Bzip2File<'a> {
    /// Lists the segments from the top, since a block's offset in the text is known only once all
    /// before it are decoded.
    fn segments(&self, _: u64) -> SegmentFinder<'a> {
        let mut search = BlockFinder {
            stored: self.0.clone(),
            workspaces: Workspaces::default(),
            starts: VecDeque::from([0]),
            held: Vec::new(),
            held_from: 0,
            searched: 0,
        };
        Box::new(std::iter::from_fn(move || search.next_segment().transpose()))
    }

    fn estimate_len(&self) -> io::Result<Option<u64>> {
        Ok(Some(extrapolate(self.segments(0), self.0.len)))
    }
}

/// Finds a file's segments in order. The bytes that it reads on the way go to each segment's decoder,
/// so the file is read only once.
///
/// A segment is one block, with any stream trailers and headers after it. The first segment has only
/// the file's header.
struct BlockFinder<'a> {
    stored: Stored<'a>,
    workspaces: Workspaces,
    /// The bits at which the segments that have been found, but not listed, start.
    starts: VecDeque<u64>,
    /// The bytes that have been read, from offset `held_from` on.
    held: Vec<u8>,
    held_from: u64,
    /// Every magic number that starts before this offset has been found.
    searched: u64,
}

impl<'a> BlockFinder<'a> {
    fn next_segment(&mut self) -> io::Result<Option<Segment<'a>>> {
        let Some(start) = self.starts.pop_front() else { return Ok(None) };
        while self.starts.is_empty() && self.searched < self.stored.len {
            if self.searched > start / 8 + LONGEST_BLOCK as u64 {
                // No block is this long, so the file is damaged. A made-up start ends the segment
                // here, so that the rest of the file isn't read into memory.
                self.starts.push_back(self.searched * 8 - 1);
            } else {
                self.search_on()?;
            }
        }
        // The next magic number is included, since it is what shows that this segment has ended.
        let end = self.starts.front().map_or(u64::MAX, |next| next / 8 + magic::SPAN as u64);
        let index_of = |offset: u64| (offset - self.held_from).min(self.held.len() as u64) as usize;
        let input = self.held[index_of(start / 8)..index_of(end)].to_vec();
        let rest = Section::new(&self.stored, start / 8 + input.len() as u64..self.stored.len);
        let memory = input.len() as u64 + WORKSPACE_MEMORY;
        let text = DecodingReader::after(
            input,
            rest,
            Bzip2Decoder::segment(start, self.workspaces.clone()),
        );
        if start / 8 - self.held_from > self.held.len() as u64 / 2 {
            self.held.drain(..index_of(start / 8));
            self.held_from = start / 8;
        }
        Ok(Some(Segment { start, offset: None, memory, text: Box::new(text) }))
    }

    /// Reads more of the file, and adds the magic numbers in it to `starts`.
    fn search_on(&mut self) -> io::Result<()> {
        let read_until = self.held_from + self.held.len() as u64;
        Section::new(&self.stored, read_until..read_until + READ_LEN).append_to(&mut self.held)?;
        let is_last = read_until + READ_LEN >= self.stored.len;
        // The search needs a byte after each magic number, which a file that was cut short may lack.
        // So a zero is added for it at the end.
        self.held.extend(is_last.then_some(0));
        let found = magic::BLOCK.find_all(&self.held[(self.searched - self.held_from) as usize..]);
        self.held.truncate(self.held.len() - usize::from(is_last));
        let starts = found.into_iter().map(|bit| self.searched * 8 + bit);
        self.starts.extend(starts.filter(|&bit| bit > 0));
        self.searched = match is_last {
            true => self.stored.len,
            false => read_until + READ_LEN - (magic::SPAN as u64 - 1),
        };
        Ok(())
    }
}

impl<R: Read + Send> SegmentReader for DecodingReader<R, Bzip2Decoder> {
    fn position(&self) -> u64 {
        self.decoder.position
    }

    fn finish(self: Box<Self>) -> ChecksumStep {
        self.decoder.checksum()
    }
}
