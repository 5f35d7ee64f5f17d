//! zstd. A file is a series of independent frames, and a segment is one or more of those.
//!
//! A frame doesn't state its stored length, but each of its blocks does. So frames are found by
//! stepping from each block's header to the next, with no decoding.

use std::io::{self, ErrorKind, Read};
use std::sync::{Arc, Mutex};

use zstd::zstd_safe::{self, DCtx, DParameter, InBuffer, OutBuffer, ResetDirective};

use super::Codec;
use super::decoder::{Decoder, DecodingReader, Step};
use super::segments::{
    ChecksumStep, MIN_SEGMENT_LEN, Segment, SegmentFinder, SegmentReader, SegmentedContents,
    SegmentedFile, extrapolate,
};
use crate::source::ReadAt;
use crate::source::contents::Contents;
use crate::source::decode::Reader;
use crate::source::fault::{corrupt, cut_short};
use crate::source::read_at::Stored;
use crate::source::section::Section;
use crate::sync::lock;

/// The largest window that the `zstd` program writes, with `--long=31`.
const WINDOW_LOG: u32 = if cfg!(target_pointer_width = "64") { 31 } else { 30 };

/// The longest frame that can be a segment, in stored bytes and in text, since a segment is held in
/// memory. From the first longer frame on, the rest of the file is one segment, which is read as it
/// is decoded.
const LONGEST_FRAME: u64 = 16 << 20;
const LONGEST_FRAME_TEXT: u64 = 64 << 20;

pub(super) struct Zstd;

impl Codec for Zstd {
    fn reader<'a>(&self, stored: Reader<'a>) -> Reader<'a> {
        Box::new(DecodingReader::new(stored, FrameDecoder::at(0, DCtx::create())))
    }

    fn open<'a>(&self, stored: &Stored<'a>) -> Option<Arc<dyn Contents + 'a>> {
        Some(SegmentedContents::open(ZstdFile(stored.clone())))
    }
}

/// Decodes one frame after another.
struct FrameDecoder {
    context: DCtx<'static>,
    is_within_a_frame: bool,
    /// The offset in the file of the next byte of input.
    position: u64,
}

impl FrameDecoder {
    fn at(position: u64, mut context: DCtx<'static>) -> Self {
        context.reset(ResetDirective::SessionOnly).expect("a session can always be reset");
        context.set_parameter(DParameter::WindowLogMax(WINDOW_LOG)).expect("a valid limit");
        Self { context, is_within_a_frame: false, position }
    }
}

impl Decoder for FrameDecoder {
    fn decode(&mut self, input: &[u8], is_last: bool, out: &mut [u8]) -> io::Result<Step> {
        let (mut input, mut out) = (InBuffer::around(input), OutBuffer::around(out));
        let wanted = self.context.decompress_stream(&mut out, &mut input).map_err(|code| {
            let unsupported =
                |what| io::Error::new(ErrorKind::Unsupported, format!("this zstd data {what}"));
            // The safe API has no other way to tell errors apart.
            match zstd_safe::get_error_name(code) {
                why if why.contains("too much memory") => unsupported("needs a window over 2 GiB"),
                "Dictionary mismatch" => unsupported("needs the dictionary that it was made with"),
                why => corrupt("zstd", self.position, why.to_lowercase()),
            }
        })?;
        let step = Step { read: input.pos(), wrote: out.pos() };
        self.position += step.read as u64;
        if step.read + step.wrote > 0 {
            self.is_within_a_frame = wanted > 0;
        } else if is_last && self.is_within_a_frame {
            return Err(cut_short("zstd", self.position));
        }
        Ok(step)
    }
}

/// The contexts and input buffers of finished segments, kept for reuse. Allocating new ones would
/// cost a fifth as much as the decoding.
type Spares = Arc<Mutex<Vec<(DCtx<'static>, Vec<u8>)>>>;

/// The reader of one segment, which is one or more adjacent frames.
struct ZstdSegment<'a> {
    text: DecodingReader<Section<'a>, FrameDecoder>,
    spares: Spares,
}

impl Read for ZstdSegment<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.text.read(buffer)
    }
}

impl SegmentReader for ZstdSegment<'_> {
    fn position(&self) -> u64 {
        self.text.decoder.position * 8
    }

    fn finish(self: Box<Self>) -> ChecksumStep {
        let (FrameDecoder { context, .. }, input) = self.text.into_parts();
        // A context that has grown for a huge window is not worth keeping.
        if context.sizeof() < LONGEST_FRAME as usize {
            lock(&self.spares).push((context, input));
        }
        Box::new(|_| Ok(()))
    }
}

/// A frame, as its headers describe it.
struct Frame {
    /// Where it ends in the file.
    end: u64,
    /// The length of its text, if that is stated. A skippable frame has none, and so `Some(0)`.
    text_len: Option<u64>,
}

/// Reads the headers of the frame at offset `start`. `bytes_at` returns the eight bytes at any
/// offset, as a little-endian number.
///
/// Returns `None` if there is no frame there, or it is too long. Its end may be past the end of the
/// file.
fn frame_at(
    start: u64,
    mut bytes_at: impl FnMut(u64) -> io::Result<u64>,
) -> io::Result<Option<Frame>> {
    let header = bytes_at(start)?;
    match header as u32 {
        0xfd2f_b528 => {}
        0x184d_2a50..=0x184d_2a5f if header >> 32 < LONGEST_FRAME => {
            return Ok(Some(Frame { end: start + 8 + (header >> 32), text_len: Some(0) }));
        }
        _ => return Ok(None),
    }
    // The flags say which of a window size, a dictionary id and the text's length follow, and how
    // long each is.
    let flags = (header >> 32) as u8 as usize;
    let (has_window_size, has_checksum) = (flags & 0x20 == 0, flags & 4 != 0);
    let size_at = start + 5 + u64::from(has_window_size) + [0, 1, 2, 4][flags & 3];
    let size_len = [u64::from(!has_window_size), 2, 4, 8][flags >> 6];
    let text_len = match size_len {
        0 => None,
        2 => Some((bytes_at(size_at)? & 0xffff) + 256),
        _ => Some(bytes_at(size_at)? & u64::MAX >> (64 - 8 * size_len)),
    };
    let mut at = size_at + size_len;
    while at - start < LONGEST_FRAME && text_len.is_none_or(|len| len <= LONGEST_FRAME_TEXT) {
        let header = bytes_at(at)? & 0xff_ffff;
        let (is_last, is_one_byte_repeated) = (header & 1 == 1, header >> 1 & 3 == 1);
        at += 3 + if is_one_byte_repeated { 1 } else { header >> 3 };
        if is_last {
            return Ok(Some(Frame { end: at + 4 * u64::from(has_checksum), text_len }));
        }
        if header == 0 {
            // No compressor writes an empty block that isn't the last, but `bytes_at` gives zeros
            // past the end of the file.
            break;
        }
    }
    Ok(None)
}

struct ZstdFile<'a>(Stored<'a>);

impl ZstdFile<'_> {
    /// The frame at `start`, from its headers alone.
    fn frame_at(&self, start: u64) -> io::Result<Option<Frame>> {
        let file = Section::new(&self.0, 0..self.0.len);
        let frame = frame_at(start, |at| {
            let mut bytes = [0; 8];
            file.read_at(&mut bytes, at).map(|_| u64::from_le_bytes(bytes))
        })?;
        Ok(frame.filter(|frame| frame.end <= self.0.len))
    }
}

impl<'a> SegmentedFile<'a> for ZstdFile<'a> {
    fn segments(&self, from: u64) -> SegmentFinder<'a> {
        let file = ZstdFile(self.0.clone());
        let (held, spares) = (Vec::new(), Spares::default());
        let mut finder = FrameFinder { file, from, start: 0, offset: Some(0), held, spares };
        Box::new(std::iter::from_fn(move || finder.next_segment().transpose()))
    }

    /// Returns `None` unless the file starts with two frames of text that are short enough to be
    /// segments. Any other is not worth dividing among shards.
    fn estimate_len(&self) -> io::Result<Option<u64>> {
        let (mut start, mut with_text) = (0, 0);
        while with_text < 2 {
            let Some(frame) = self.frame_at(start)? else { return Ok(None) };
            (start, with_text) = (frame.end, with_text + u32::from(frame.text_len != Some(0)));
        }
        Ok(Some(extrapolate(self.segments(0), self.0.len)))
    }
}

/// Finds a file's segments in order. The bytes that it reads on the way go to each segment's decoder,
/// so the file is read only once.
struct FrameFinder<'a> {
    file: ZstdFile<'a>,
    /// Frames whose text is known to end before this offset are not wanted.
    from: u64,
    /// Where the next segment starts in the file.
    start: u64,
    /// Where it starts in the text. That is known only if every frame before it has stated its
    /// length.
    offset: Option<u64>,
    /// The bytes from `start` on that have been read.
    held: Vec<u8>,
    spares: Spares,
}

impl<'a> FrameFinder<'a> {
    fn next_segment(&mut self) -> io::Result<Option<Segment<'a>>> {
        let file_len = self.file.0.len;
        if self.start == file_len {
            return Ok(None);
        }
        // Skip the frames whose text ends before the part that is wanted.
        while let Some(offset) = self.offset.filter(|&offset| offset < self.from)
            && let Some(Frame { end, text_len: Some(len) }) = self.file.frame_at(self.start)?
            && offset + len <= self.from
            && self.held.is_empty()
        {
            (self.start, self.offset) = (end, Some(offset + len));
        }
        let (start, offset) = (self.start, self.offset);
        let mut end = start;
        while end < file_len.min(start + MIN_SEGMENT_LEN) {
            // If no frame is found, the segment takes the rest of the file. Its decoder then reports
            // the fault, unless the frame was only too long.
            let frame = frame_at(end, |at| self.bytes_at(at))?;
            end = frame.as_ref().map_or(file_len, |frame| frame.end.min(file_len));
            self.offset = self.offset.zip(frame.and_then(|it| it.text_len)).map(|(a, b)| a + b);
        }
        let spare = lock(&self.spares).pop();
        let (context, mut rest) = spare.unwrap_or_else(|| (DCtx::create(), Vec::new()));
        rest.clear();
        rest.extend(self.held.drain((end - start).min(self.held.len() as u64) as usize..));
        let input = std::mem::replace(&mut self.held, rest);
        let (memory, unread) = (input.len() as u64 + (1 << 20), start + input.len() as u64..end);
        let text = DecodingReader::after(
            input,
            Section::new(&self.file.0, unread),
            FrameDecoder::at(start, context),
        );
        let text = ZstdSegment { text, spares: Arc::clone(&self.spares) };
        self.start = end;
        Ok(Some(Segment { start: start * 8, offset, memory, text: Box::new(text) }))
    }

    /// The eight bytes at `at`, with zeros for those past the end of the file.
    fn bytes_at(&mut self, at: u64) -> io::Result<u64> {
        let (read_until, mut bytes) = (self.start + self.held.len() as u64, [0; 8]);
        if read_until < at + 8 {
            let more = read_until..(at + 8).max(read_until + MIN_SEGMENT_LEN);
            Section::new(&self.file.0, more).append_to(&mut self.held)?;
        }
        self.held.read_at(&mut bytes, at - self.start)?;
        Ok(u64::from_le_bytes(bytes))
    }
}
