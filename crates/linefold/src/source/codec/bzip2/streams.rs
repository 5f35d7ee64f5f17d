//! Decoding bzip2 in order, with no I/O.
//!
//! A file is any number of streams. A stream is a header, any number of blocks, and a trailer with
//! a CRC of its blocks' CRCs. Only the header is sure to start at the start of a byte.

use std::io;

use mibz2::ErrorKind;
use mibz2::bits::Bits;
use mibz2::block::{BLOCK_MAGIC, END_MAGIC};

use super::block::{LONGEST_BLOCK, Workspace, Workspaces};
use super::magic;
use crate::source::codec::decoder::{Decoder, Step};
use crate::source::codec::segments::ChecksumStep;
use crate::source::fault::{corrupt, cut_short};
use crate::sync::lock;

enum Stage {
    Header,
    BlockOrTrailer,
    /// A block has been read, and its text is being given out.
    Text(Box<Workspace>),
    Ended,
}

/// Decodes either a whole file or one segment of it.
pub(super) struct Bzip2Decoder {
    stage: Stage,
    /// The next bit of the file. The input always starts with the byte that holds it.
    pub(super) position: u64,
    /// How many more blocks it may decode. It ends on coming to the start of the block after those.
    blocks_left: u64,
    /// How much of the input has been searched for the magic number that follows the next block. It
    /// is `None` for a new segment, whose finder has done that search.
    searched: Option<usize>,
    /// The CRC of the stream's blocks so far, if its header was seen.
    stream_crc: Option<u32>,
    /// A segment that starts in the middle of a stream can't check the stream's CRC. These are the
    /// CRC of its block, and the one in any trailer after that, kept for
    /// [`checksum`](Self::checksum).
    unchecked: (Option<u32>, Option<u32>),
    workspaces: Workspaces,
}

impl Bzip2Decoder {
    pub(super) fn whole() -> Self {
        Self { blocks_left: u64::MAX, searched: Some(0), ..Self::segment(0, Workspaces::default()) }
    }

    /// Decodes from bit `start`, which is 0 or a block's, up to the next block.
    pub(super) fn segment(start: u64, workspaces: Workspaces) -> Self {
        Self {
            stage: if start == 0 { Stage::Header } else { Stage::BlockOrTrailer },
            position: start,
            blocks_left: u64::from(start > 0),
            searched: None,
            stream_crc: None,
            unchecked: (None, None),
            workspaces,
        }
    }

    /// Adds this segment's block to the CRC of the blocks before it in its stream.
    pub(super) fn checksum(&self) -> ChecksumStep {
        let ((of_block, in_trailer), position) = (self.unchecked, self.position);
        Box::new(move |stream_crc| {
            *stream_crc = of_block.map_or(*stream_crc, |crc| combine(*stream_crc, crc));
            in_trailer.map_or(Ok(()), |stated| check(stated, std::mem::take(stream_crc), position))
        })
    }

    fn corrupt(&self, why: impl std::fmt::Display) -> io::Error {
        corrupt("bzip2", self.position / 8, why)
    }

    /// Reads one header, block or trailer. Returns false, and stays where it was, if `input` doesn't
    /// hold all of it.
    fn advance(&mut self, input: &[u8], is_last: bool) -> io::Result<bool> {
        let mut bits = Bits::at(input, self.position % 8);
        let mut at_byte_start = false;
        let is_whole = if let Stage::Header = self.stage {
            let fits = |(&byte, wanted): (&u8, &u8)| byte == *wanted;
            let level_fits = input.get(3).is_none_or(|level| (b'1'..=b'9').contains(level));
            if !input.iter().zip(b"BZh").all(fits) || !level_fits {
                return Err(self.corrupt("what follows the last stream is not bzip2 data"));
            }
            bits.bits(32);
            if !bits.overran() {
                (self.stage, self.stream_crc) = (Stage::BlockOrTrailer, Some(0));
            }
            !bits.overran()
        } else {
            let magic = u64::from(bits.bits(24)) << 24 | u64::from(bits.bits(24));
            match magic {
                _ if bits.overran() => false,
                BLOCK_MAGIC if self.blocks_left == 0 => {
                    self.stage = Stage::Ended;
                    return Ok(true);
                }
                BLOCK_MAGIC => {
                    bits = Bits::at(input, self.position % 8);
                    self.start_block(&mut bits, input, is_last)?
                }
                END_MAGIC => {
                    at_byte_start = true;
                    self.end_stream(&mut bits)?
                }
                _ => return Err(self.corrupt("neither a block nor the stream's end is here")),
            }
        };
        if is_whole {
            let end = self.position / 8 * 8 + bits.bit_pos();
            self.position = if at_byte_start { end.next_multiple_of(8) } else { end };
        } else if is_last {
            return Err(cut_short("bzip2", self.position / 8 + input.len() as u64));
        }
        Ok(is_whole)
    }

    fn start_block(
        &mut self,
        bits: &mut Bits<'_>,
        input: &[u8],
        is_last: bool,
    ) -> io::Result<bool> {
        // Reading a block can't be paused, so an attempt with only part of it is wasted. None is made
        // until a later magic number shows that the block is probably all here.
        let is_too_long = input.len() > LONGEST_BLOCK;
        if let Some(searched) = self.searched.replace(input.len())
            && let unsearched = &input[searched.saturating_sub(magic::SPAN - 1).max(1)..]
            && [&magic::BLOCK, &magic::END].iter().all(|it| it.find_all(unsearched).is_empty())
            && !(is_last || is_too_long)
        {
            return Ok(false);
        }
        let mut workspace = Box::new(Workspace::take(&self.workspaces));
        let started = workspace.start(bits);
        if started.is_ok() {
            (self.stage, self.searched) = (Stage::Text(workspace), Some(0));
            self.blocks_left -= 1;
            return Ok(true);
        }
        lock(&self.workspaces).push(*workspace);
        match started {
            Err(ErrorKind::Truncated) if is_too_long => {
                Err(self.corrupt("a block is over 4 MiB long"))
            }
            Ok(()) | Err(ErrorKind::Truncated) => Ok(false),
            Err(fault) => Err(self.corrupt(fault)),
        }
    }

    fn end_stream(&mut self, bits: &mut Bits<'_>) -> io::Result<bool> {
        let stated = bits.bits(32);
        if bits.overran() {
            return Ok(false);
        }
        match self.stream_crc {
            Some(found) => check(stated, found, self.position)?,
            None => self.unchecked.1 = Some(stated),
        }
        self.stage = Stage::Header;
        Ok(true)
    }

    fn end_block(&mut self) {
        if let Stage::Text(workspace) = std::mem::replace(&mut self.stage, Stage::BlockOrTrailer) {
            match &mut self.stream_crc {
                Some(crc) => *crc = combine(*crc, workspace.stated_crc),
                None => self.unchecked.0 = Some(workspace.stated_crc),
            }
            lock(&self.workspaces).push(*workspace);
        }
    }
}

fn check(stated: u32, found: u32, position: u64) -> io::Result<()> {
    let wrong = || corrupt("bzip2", position / 8, "a stream's CRC is wrong");
    (stated == found).then_some(()).ok_or_else(wrong)
}

fn combine(stream_crc: u32, block_crc: u32) -> u32 {
    stream_crc.rotate_left(1) ^ block_crc
}

impl Decoder for Bzip2Decoder {
    fn decode(&mut self, input: &[u8], is_last: bool, out: &mut [u8]) -> io::Result<Step> {
        let first_byte = self.position / 8;
        loop {
            let read = (self.position / 8 - first_byte) as usize;
            match &mut self.stage {
                Stage::Text(workspace) => match workspace.read(out) {
                    Ok(0) => self.end_block(),
                    Ok(wrote) => return Ok(Step { read, wrote }),
                    Err(ErrorKind::BlockCrc { .. }) => {
                        return Err(self.corrupt("a block's CRC is wrong"));
                    }
                    Err(fault) => return Err(self.corrupt(fault)),
                },
                Stage::Ended => return Ok(Step { read, wrote: 0 }),
                Stage::Header if read == input.len() => return Ok(Step { read, wrote: 0 }),
                Stage::Header | Stage::BlockOrTrailer => {
                    if !self.advance(&input[read..], is_last)? {
                        return Ok(Step { read, wrote: 0 });
                    }
                }
            }
        }
    }

    fn has_ended(&self) -> bool {
        matches!(self.stage, Stage::Ended)
    }
}
