//! xz. The index at the end of each stream tells where its blocks are, in the file and in the text. A
//! segment is one or more of those blocks.

use std::io::{self, Cursor, ErrorKind, Read, Seek, SeekFrom};
use std::sync::Arc;

use xz_native::{
    BlockInfo, DecoderOptions, Error, UnsupportedCheck, XzDecoder, XzSeekableReader, crc32,
};

use super::Codec;
use super::decoder::{Decoder, DecodingReader, Step};
use super::segments::{
    MIN_SEGMENT_LEN, Segment, SegmentFinder, SegmentReader, SegmentedContents, SegmentedFile,
};
use crate::source::contents::Contents;
use crate::source::decode::Reader;
use crate::source::fault::{corrupt, cut_short};
use crate::source::read_at::Stored;
use crate::source::section::Section;

/// The most that a decoder may need. The `xz` program writes dictionaries of up to 1.5 GiB.
const MAX_MEMORY: u64 = 2 << 30;
/// A file whose list of blocks would take more than this is decoded in order, with no list.
const MAX_INDEX_MEMORY: u64 = 16 << 20;

const STREAM_HEADER_LEN: u64 = 12;

pub(super) struct Xz;

impl Codec for Xz {
    fn reader<'a>(&self, stored: Reader<'a>) -> Reader<'a> {
        Box::new(DecodingReader::new(stored, StreamDecoder::at(0)))
    }

    fn open<'a>(&self, stored: &Stored<'a>) -> Option<Arc<dyn Contents + 'a>> {
        let file = SeekAdapter(Section::new(stored, 0..stored.len));
        // A file with a damaged index is read in order too, which gives the text before the fault.
        let index = XzSeekableReader::with_options(file, options(MAX_INDEX_MEMORY)).ok()?;
        let (blocks, text_len) = (index.blocks().into(), index.uncompressed_size());
        Some(SegmentedContents::open(XzFile { stored: stored.clone(), blocks, text_len }))
    }
}

fn options(most_memory: u64) -> DecoderOptions {
    DecoderOptions::new().memlimit(most_memory).unsupported_check(UnsupportedCheck::Fail)
}

/// Decodes one stream after another.
struct StreamDecoder {
    decoder: XzDecoder,
    /// Where its input starts in the file.
    start: u64,
}

impl StreamDecoder {
    fn at(start: u64) -> Self {
        Self { decoder: XzDecoder::with_options(options(MAX_MEMORY)), start }
    }

    fn position(&self) -> u64 {
        self.start + self.decoder.total_in()
    }
}

impl Decoder for StreamDecoder {
    fn decode(&mut self, input: &[u8], is_last: bool, out: &mut [u8]) -> io::Result<Step> {
        let unsupported =
            |what| io::Error::new(ErrorKind::Unsupported, format!("this xz data {what}"));
        match self.decoder.decode(input, out, is_last) {
            Ok((read, wrote, _)) => Ok(Step { read, wrote }),
            Err(Error::Truncated) => Err(cut_short("xz", self.position())),
            Err(Error::MemLimit) => Err(unsupported("needs a dictionary of 2 GiB or more")),
            Err(Error::Options) => Err(unsupported("has an unknown filter or kind of checksum")),
            Err(Error::CheckMismatch) => Err(corrupt("xz", self.position(), "a checksum is wrong")),
            Err(_) => {
                Err(corrupt("xz", self.position(), "it is damaged, or other data follows it"))
            }
        }
    }
}

struct XzFile<'a> {
    stored: Stored<'a>,
    blocks: Arc<[BlockInfo]>,
    text_len: u64,
}

impl<'a> SegmentedFile<'a> for XzFile<'a> {
    fn segments(&self, from: u64) -> SegmentFinder<'a> {
        let (stored, blocks) = (self.stored.clone(), Arc::clone(&self.blocks));
        // Empty blocks that start at `from` are included, so that a whole run checks them too.
        let mut next =
            blocks.partition_point(|block| block.uncompressed_offset < from).saturating_sub(1);
        Box::new(std::iter::from_fn(move || {
            let first = blocks.get(next)?;
            let is_near = |block: &&BlockInfo| {
                block.stream == first.stream
                    && block.compressed_offset - first.compressed_offset < MIN_SEGMENT_LEN
                    && block.uncompressed_offset - first.uncompressed_offset < 8 * MIN_SEGMENT_LEN
            };
            let count = blocks[next..].iter().take_while(is_near).count();
            next += count;
            Some(Ok(segment(&stored, &blocks[next - count..next])))
        }))
    }

    fn estimate_len(&self) -> io::Result<Option<u64>> {
        Ok(Some(self.text_len))
    }
}

/// Makes a segment of some adjacent `blocks` of one stream.
///
/// The decoder only takes whole streams, so the blocks are given a made-up header, index and footer.
/// It then also checks them against the sizes that the file's own index gave.
fn segment<'a>(stored: &Stored<'a>, blocks: &[BlockInfo]) -> Segment<'a> {
    let start = blocks[0].compressed_offset;
    let end = start + blocks.iter().map(BlockInfo::total_size).sum::<u64>();
    let (header, index_and_footer) = wrapping(blocks);
    let rest = Section::new(stored, start..end).chain(Cursor::new(index_and_footer));
    let text = DecodingReader::after(header, rest, StreamDecoder::at(start - STREAM_HEADER_LEN));
    Segment {
        start: start * 8,
        offset: Some(blocks[0].uncompressed_offset),
        memory: 1 << 20,
        text: Box::new(XzSegment { text, end }),
    }
}

/// Makes the stream header that goes before `blocks`, and the index and footer that go after them,
/// for a stream with no other blocks.
fn wrapping(blocks: &[BlockInfo]) -> (Vec<u8>, Vec<u8>) {
    let crc = |bytes: &[u8]| crc32(bytes, 0).to_le_bytes();
    let flags = [0, blocks[0].check.id()];
    let sizes = blocks.iter().flat_map(|block| [block.unpadded_size, block.uncompressed_size]);
    let mut index = vec![0];
    for mut number in [blocks.len() as u64].into_iter().chain(sizes) {
        while number >= 0x80 {
            index.push(number as u8 | 0x80);
            number >>= 7;
        }
        index.push(number as u8);
    }
    index.resize(index.len().next_multiple_of(4), 0);
    let footer = [&(index.len() as u32 / 4).to_le_bytes()[..], &flags].concat();
    let header = [&b"\xfd7zXZ\0"[..], &flags, &crc(&flags)].concat();
    (header, [&index[..], &crc(&index), &crc(&footer), &footer, b"YZ"].concat())
}

/// The reader of one segment.
struct XzSegment<R> {
    text: DecodingReader<R, StreamDecoder>,
    /// Where the last block ends in the file.
    end: u64,
}

impl<R: Read> Read for XzSegment<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.text.read(buffer)
    }
}

impl<R: Read + Send> SegmentReader for XzSegment<R> {
    fn position(&self) -> u64 {
        self.text.decoder.position().min(self.end) * 8
    }
}

/// Gives a whole file the [`Seek`] that the reader of its index needs.
struct SeekAdapter<'a>(Section<'a>);

impl Read for SeekAdapter<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Seek for SeekAdapter<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let range = &mut self.0.range;
        range.start = match to {
            SeekFrom::Start(offset) => offset,
            SeekFrom::Current(step) => range.start.saturating_add_signed(step),
            SeekFrom::End(step) => range.end.saturating_add_signed(step),
        };
        Ok(range.start)
    }
}
