//! Decodes a stream of stored bytes into text, in order, on one thread.
//!
//! The stream's first bytes tell its format. If that is a compression format, a decoder is put on
//! top, and the first bytes of its output are looked at in turn, until text is found. All of that
//! happens in the first read, since a pipe may keep it waiting.

use std::io::{self, Read};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::encoding::{Encoding, to_utf8};
use super::format::{Format, HEAD_LEN, refusal};
use super::panics::guard_read;

pub(super) type Reader<'a> = Box<dyn Read + Send + 'a>;

/// The most layers of compression that are undone. Without a limit, a file that decompresses to
/// itself would be decoded for ever.
const MAX_LAYERS: usize = 3;

const ZIP_IN_A_STREAM: &str = "a zip archive (as .xlsx files are), which has its directory at its \
    end and so can't be read from a pipe or under compression";

/// What a decoder has found so far. It is shared, since the decoder may be moved to a pipe's thread.
#[derive(Default)]
pub(super) struct DecodeStatus {
    /// How many stored bytes have been read.
    pub(super) stored_offset: AtomicU64,
    /// Set if the text is compressed, and so is not confirmed until the checksum at its end.
    pub(super) compressed: AtomicBool,
    /// Set if the decoded bytes are not text but a tar archive.
    pub(super) is_tar: AtomicBool,
}

/// What a decoder needs to know beyond the bytes themselves.
#[derive(Clone, Copy)]
pub(crate) struct Decoding {
    pub(crate) encoding: Option<Encoding>,
    /// Whether records are lines. If so, waiting for the end of a slow pipe's first line delays no
    /// record, and gives time for a tar archive's signature to come.
    pub(crate) has_lines: bool,
    /// Whether the bytes are an entry of an archive. An archive inside another is refused.
    pub(crate) is_entry: bool,
}

/// A reader of the text in `stored`. It reads nothing until it is read itself.
///
/// An error from `stored` comes back unchanged, and reading can go on after it.
pub(super) fn decode<'a>(
    stored: impl Read + Send + 'a,
    decoding: Decoding,
    status: Arc<DecodeStatus>,
) -> Reader<'a> {
    let stored = PeekReader::new(counted(stored, &status));
    Box::new(Layers { innermost: stored, text: None, depth: 0, decoding, status })
}

/// Wraps `stored` so that the bytes read from it are counted in `status`.
pub(super) fn counted<'a>(stored: impl Read + Send + 'a, status: &Arc<DecodeStatus>) -> Reader<'a> {
    Box::new(CountingReader { stored, status: Arc::clone(status) })
}

/// A reader that, on its first read, undoes one layer of compression after another until it comes to
/// text.
struct Layers<'a> {
    /// The output of the layers that have been found so far. It is only used while `text` is `None`.
    innermost: PeekReader<'a>,
    /// The reader of the text, once all the layers have been found.
    text: Option<Reader<'a>>,
    /// How many layers of compression have been found.
    depth: usize,
    decoding: Decoding,
    status: Arc<DecodeStatus>,
}

impl Layers<'_> {
    /// Looks at the format of `innermost`, and either puts a decoder on top of it or sets `text`.
    fn undo_layer(&mut self) -> io::Result<()> {
        let Decoding { encoding, has_lines, is_entry } = self.decoding;
        let format = self.innermost.format(has_lines || is_entry || encoding.is_some())?;
        let bytes =
            Box::new(mem::replace(&mut self.innermost, PeekReader::new(Box::new(io::empty()))));
        self.text = Some(match format {
            Format::Compressed(_) if self.depth == MAX_LAYERS => {
                return Err(refusal("data compressed many times over"));
            }
            Format::Compressed(compression) => {
                self.status.compressed.store(true, Relaxed);
                self.innermost = PeekReader::new(compression.codec()?.reader(bytes));
                self.depth += 1;
                return Ok(());
            }
            Format::Plain if encoding.is_none() => bytes,
            Format::Plain | Format::Utf16 => to_utf8(bytes, encoding)?,
            Format::Zip | Format::Tar if is_entry => {
                return Err(refusal("an archive inside an archive"));
            }
            Format::Tar => {
                self.status.is_tar.store(true, Relaxed);
                bytes
            }
            Format::Zip => return Err(refusal(ZIP_IN_A_STREAM)),
            Format::Index => Box::new(DiscardingReader(bytes)),
            Format::Foreign(what) => return Err(refusal(what)),
        });
        Ok(())
    }
}

impl Read for Layers<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match &mut self.text {
                Some(text) => return text.read(buffer),
                None => self.undo_layer()?,
            }
        }
    }
}

/// Gives no text, but reads its input to the end, so that the checksums of any compression around it
/// are still checked.
struct DiscardingReader<R>(R);

impl<R: Read> Read for DiscardingReader<R> {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        io::copy(&mut self.0, &mut io::sink()).map(|_| 0)
    }
}

/// Counts the stored bytes as they are read. It also repeats a read that was interrupted, so that the
/// decoders never see that error.
struct CountingReader<R> {
    stored: R,
    status: Arc<DecodeStatus>,
}

impl<R: Read> Read for CountingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match guard_read(buffer, |buffer| self.stored.read(buffer)) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => {
                    return result.inspect(|&read| {
                        self.status.stored_offset.fetch_add(read as u64, Relaxed);
                    });
                }
            }
        }
    }
}

/// A reader whose first bytes can be looked at, to learn their format, and are then still there to be
/// read.
struct PeekReader<'a> {
    reader: Reader<'a>,
    head: Vec<u8>,
    /// How many bytes of `head` have been read from this reader.
    replayed: usize,
    /// Set if `reader` ended while `head` was being read. It must not be read again, since a terminal
    /// reports its end only once.
    ended: bool,
}

impl<'a> PeekReader<'a> {
    fn new(reader: Reader<'a>) -> Self {
        Self { reader, head: Vec::new(), replayed: 0, ended: false }
    }

    /// Reads until the format is known.
    ///
    /// A tar archive's signature is 257 bytes in, and a slow pipe might take long to send that many.
    /// So they are waited for only if no line has ended yet, and either `is_patient` is set or the
    /// bytes already look like a tar header.
    fn format(&mut self, is_patient: bool) -> io::Result<Format> {
        let may_wait = |head: &[u8]| {
            // A tar archive starts with a name that is padded with zeros.
            let could_be_tar = is_patient || memchr::memmem::find(head, b"\0\0").is_some();
            let has_a_line = memchr::memchr2(b'\n', b'\r', head).is_some();
            let is_unknown = head.len() < HEAD_LEN && matches!(Format::of(head), Format::Plain);
            could_be_tar && is_unknown && !has_a_line
        };
        while !self.ended && (Format::is_undecided(&self.head) || may_wait(&self.head)) {
            self.read_head()?;
        }
        Ok(Format::of(&self.head))
    }

    fn read_head(&mut self) -> io::Result<()> {
        let mut more = [0; HEAD_LEN];
        let read = self.reader.read(&mut more)?;
        self.head.extend(&more[..read]);
        self.ended = read == 0;
        Ok(())
    }
}

impl Read for PeekReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.replayed == self.head.len() && !self.ended {
            if self.head.len() >= HEAD_LEN {
                return self.reader.read(buffer);
            }
            // `format` may not have waited for a long signature, so keep looking for one as the bytes
            // come. It is too late to unpack an archive, but it must not pass for text.
            self.read_head()?;
            match Format::of(&self.head) {
                Format::Foreign(what) => return Err(refusal(what)),
                Format::Tar => return Err(refusal("a tar archive")),
                _ => {}
            }
        }
        let read = (&self.head[self.replayed..]).read(buffer)?;
        self.replayed += read;
        Ok(read)
    }
}
