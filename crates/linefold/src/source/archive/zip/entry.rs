//! Decoding one entry of a zip archive, and checking its CRC and length.

use std::io::{self, Read};
use std::sync::Arc;

use rawzip::{CompressionMethod, ZipArchiveEntryWayfinder, ZipFileHeaderRecord};

use super::{Archive, fault};
use crate::source::codec::gzip::{Cause, Fault, GzipFile};
use crate::source::codec::{self, Codec};
use crate::source::contents::Contents;
use crate::source::fault::corrupt;
use crate::source::format::{HEAD_LEN, refusal};
use crate::source::read_at::Stored;
use crate::source::section::Section;
use crate::source::stream::Stream;
use crate::source::{Block, Blocks, Buffer, ReadAt, Request, Seekable, Stop};

/// What the directory says of an entry.
pub(super) struct DirectoryEntry {
    /// Where its own header starts in the archive.
    pub(super) start: u64,
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    is_encrypted: bool,
    crc: u32,
}

impl DirectoryEntry {
    pub(super) fn of(record: &ZipFileHeaderRecord<'_>) -> Self {
        Self {
            start: record.local_header_offset(),
            place: record.wayfinder(),
            method: record.compression_method(),
            is_encrypted: record.flags().is_encrypted(),
            crc: record.crc32(),
        }
    }

    pub(super) fn stored_len(&self) -> u64 {
        self.place.compressed_size_hint()
    }

    /// The stated length of the text. Empty entries are skipped, so this is at least 1 unless the CRC
    /// too is that of an empty file. A damaged length then can't hide an entry.
    pub(super) fn text_len(&self) -> u64 {
        self.place.uncompressed_size_hint().max(u64::from(self.crc != 0))
    }

    pub(super) fn open<'a>(&self, archive: &Archive<'a>) -> io::Result<Seekable<'a>> {
        let entry = archive.get_entry(self.place).map_err(|error| fault(error, self.start))?;
        let (start, end) = entry.compressed_data_range();
        let section = Section::new(&archive.get_ref().stored, start..end);
        let data = Stored { len: section.size()?, bytes: Arc::new(section) };
        let expected = Expected { start, crc: self.crc, len: self.place.uncompressed_size_hint() };
        let named =
            |name| codec::ALL.iter().find(|it| it.name == name).map(|it| it.codec()).transpose();
        let codec = match self.method {
            _ if self.is_encrypted => return Err(refusal("an encrypted zip entry")),
            CompressionMethod::DEFLATE => {
                return Ok(Seekable::decoded(
                    data.clone(),
                    Arc::new(DeflateEntry::new(data, expected)),
                ));
            }
            CompressionMethod::STORE => None,
            CompressionMethod::BZIP2 => named("bzip2")?,
            CompressionMethod::XZ => named("xz")?,
            CompressionMethod::ZSTD | CompressionMethod::ZSTD_DEPRECATED => named("zstd")?,
            CompressionMethod::DEFLATE64 => return Err(refusal("a zip entry in Deflate64")),
            method => {
                return Err(refusal(&format!("a zip entry with compression method {method}")));
            }
        };
        Ok(Seekable::decoded(data.clone(), Arc::new(SerialEntry::new(data, codec, expected))))
    }
}

/// The CRC and length of an entry's text, and where its data starts in the archive.
#[derive(Clone, Copy)]
struct Expected {
    start: u64,
    crc: u32,
    len: u64,
}

impl Expected {
    fn wrong(&self, what: &str) -> io::Error {
        corrupt("zip", self.start, format!("the entry's {what} is wrong"))
    }
}

/// An entry in DEFLATE. With a header before it and a trailer after, it is a gzip file, and can be
/// inflated in parallel and checked as one.
struct DeflateEntry<'a>(GzipFile<'a>, Expected);

const GZIP_HEADER: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\0\xff";

/// An entry's DEFLATE data between a made-up gzip header and trailer.
struct AsGzip<'a> {
    data: Stored<'a>,
    trailer: [u8; 8],
}

impl ReadAt for AsGzip<'_> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.data.len + (GZIP_HEADER.len() + self.trailer.len()) as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match offset.checked_sub(GZIP_HEADER.len() as u64) {
            None => GZIP_HEADER.read_at(buffer, offset),
            Some(offset) if offset < self.data.len => self.data.fill(buffer, offset),
            Some(offset) => self.trailer.read_at(buffer, offset - self.data.len),
        }
    }
}

impl<'a> DeflateEntry<'a> {
    fn new(data: Stored<'a>, expected: Expected) -> Self {
        let trailer = (expected.len << 32 | u64::from(expected.crc)).to_le_bytes();
        let len = data.len + (GZIP_HEADER.len() + trailer.len()) as u64;
        let file = Stored { bytes: Arc::new(AsGzip { data, trailer }), len };
        Self(GzipFile::new(&file), expected)
    }
}

impl Contents for DeflateEntry<'_> {
    fn head(&self) -> &[u8] {
        self.0.head()
    }

    fn can_skip(&self) -> bool {
        true
    }

    fn estimate_len(&self) -> io::Result<Option<u64>> {
        Ok(Some(self.1.len))
    }

    fn blocks<'a>(&self, request: Request) -> Box<dyn Blocks<'a> + 'a>
    where
        Self: 'a,
    {
        Box::new(DeflateBlocks(self.0.blocks(request), self.1))
    }
}

/// The blocks of a DEFLATE entry, with their gzip errors reworded to speak of zip.
struct DeflateBlocks<'a>(Box<dyn Blocks<'a> + 'a>, Expected);

impl<'a> Blocks<'a> for DeflateBlocks<'a> {
    fn next(&self, spare: &mut Buffer, stop: Stop<'_>) -> Option<Block<'a>> {
        let (mut block, expected) = (self.0.next(spare, stop)?, self.1);
        let len = block.offset + block.text.len() as u64;
        block.end = block.end.map(|end| match end.map_err(io::Error::downcast::<Fault>) {
            // A gzip trailer has only the low 32 bits of the length.
            Ok(()) if len != expected.len => Err(expected.wrong("length")),
            Ok(()) => Ok(()),
            Err(Ok(Fault { cause: Cause::Crc, .. })) => Err(expected.wrong("CRC")),
            Err(Ok(Fault { cause: Cause::Length, .. })) => Err(expected.wrong("length")),
            Err(Ok(Fault { offset, .. })) => {
                let offset = expected.start + offset.saturating_sub(GZIP_HEADER.len() as u64);
                Err(corrupt("zip", offset, "the entry's DEFLATE data is invalid"))
            }
            Err(Err(of_the_source)) => Err(of_the_source),
        });
        Some(block)
    }

    fn is_serial(&self) -> bool {
        self.0.is_serial()
    }
}

/// An entry that is not compressed, or is compressed with a method other than DEFLATE. It is always
/// read in order from its start, so that its CRC can be checked at its end.
struct SerialEntry<'a> {
    data: Stored<'a>,
    codec: Option<&'static dyn Codec>,
    expected: Expected,
    head: Vec<u8>,
}

impl<'a> SerialEntry<'a> {
    fn new(data: Stored<'a>, codec: Option<&'static dyn Codec>, expected: Expected) -> Self {
        let (mut entry, mut head) = (Self { data, codec, expected, head: Vec::new() }, Vec::new());
        let _ =
            entry.checked(Box::new(entry.section())).take(HEAD_LEN as u64).read_to_end(&mut head);
        entry.head = head;
        entry
    }

    fn section(&self) -> Section<'a> {
        Section::new(&self.data, 0..self.data.len)
    }

    fn checked<'r>(&self, data: Box<dyn Read + Send + 'r>) -> CheckedReader<'r> {
        let text = match self.codec {
            Some(codec) => codec.reader(data),
            None => data,
        };
        CheckedReader { text, crc: crc32fast::Hasher::new(), len: 0, expected: self.expected }
    }
}

impl Contents for SerialEntry<'_> {
    fn head(&self) -> &[u8] {
        &self.head
    }

    fn can_skip(&self) -> bool {
        false
    }

    fn estimate_len(&self) -> io::Result<Option<u64>> {
        Ok(Some(self.expected.len))
    }

    fn blocks<'a>(&self, request: Request) -> Box<dyn Blocks<'a> + 'a>
    where
        Self: 'a,
    {
        Box::new(Stream::decoded_by(self.section(), |data| Box::new(self.checked(data)), request))
    }
}

/// Reads an entry's text, and fails at the end if its length or CRC is wrong.
struct CheckedReader<'a> {
    text: Box<dyn Read + Send + 'a>,
    /// The CRC and the length of the text so far.
    crc: crc32fast::Hasher,
    len: u64,
    expected: Expected,
}

impl Read for CheckedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.text.read(buffer)?;
        self.crc.update(&buffer[..read]);
        self.len += read as u64;
        match read {
            0 if self.len != self.expected.len => Err(self.expected.wrong("length")),
            0 if self.crc.clone().finalize() != self.expected.crc => {
                Err(self.expected.wrong("CRC"))
            }
            _ => Ok(read),
        }
    }
}
