//! Turning a serial stream of stored bytes into text, whatever is wrapped around it.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::format::{Format, HEAD_LEN};
use super::panics::catching;

pub(super) type Reader<'a> = Box<dyn Read + Send + 'a>;

/// Bounds a file that decompresses to itself.
const MOST_LAYERS: usize = 4;

/// What a decoder, perhaps on another thread, has found so far.
#[derive(Default)]
pub(super) struct Gauge {
    pub(super) stored_offset: AtomicU64,
    pub(super) compressed: AtomicBool,
}

/// A reader of the text in `stored`. It reads nothing until it is read itself.
pub(super) fn decode<'a>(stored: impl Read + Send + 'a, gauge: Arc<Gauge>) -> Reader<'a> {
    Box::new(Deferred::new(move || {
        let mut reader: Reader<'a> = Box::new(Metered { stored, gauge: Arc::clone(&gauge) });
        for _ in 0..MOST_LAYERS {
            let sniffed = Sniffed::new(reader)?;
            let format = Format::of(&sniffed.head);
            gauge.compressed.fetch_or(matches!(format, Format::Gzip | Format::Zstd), Relaxed);
            reader = match format {
                Format::Plain => return Ok(Box::new(sniffed) as Reader<'a>),
                _ => unwrap(format, Box::new(sniffed))?,
            };
        }
        Err(Format::Foreign("data compressed many times over").refusal())
    }))
}

/// Removes one layer of encoding.
fn unwrap(format: Format, encoded: Reader<'_>) -> io::Result<Reader<'_>> {
    match format {
        #[cfg(feature = "gzip")]
        Format::Gzip => Ok(Box::new(super::gzip::Reader::new(encoded))),
        Format::Index => Ok(Box::new(io::empty())),
        #[cfg(feature = "zstd")]
        Format::Zstd => Ok(Box::new(super::zstd::reader(encoded)?)),
        #[cfg(feature = "utf16")]
        Format::Utf16 => Ok(Box::new(encoding_rs_io::DecodeReaderBytes::new(encoded))),
        Format::Plain => Ok(encoded),
        _ => Err(format.refusal()),
    }
}

/// A reader that is made on the first read, on the thread that may block.
pub(super) struct Deferred<F, R> {
    make: Option<F>,
    reader: Option<R>,
}

impl<F: FnOnce() -> io::Result<R>, R: Read> Deferred<F, R> {
    pub(super) fn new(make: F) -> Self {
        Self { make: Some(make), reader: None }
    }
}

impl<F: FnOnce() -> io::Result<R>, R: Read> Read for Deferred<F, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(make) = self.make.take() {
            self.reader = Some(make()?);
        }
        self.reader.as_mut().map_or(Ok(0), |reader| reader.read(buffer))
    }
}

/// Counts the stored bytes, and hides interruptions from the decoders above.
struct Metered<R> {
    stored: R,
    gauge: Arc<Gauge>,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match catching(|| self.stored.read(buffer)) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => {
                    return result.inspect(|&read| {
                        self.gauge.stored_offset.fetch_add(read as u64, Relaxed);
                    });
                }
            }
        }
    }
}

/// A reader whose first bytes have been looked at.
struct Sniffed<'a> {
    reader: Reader<'a>,
    head: Vec<u8>,
    replayed: usize,
    /// A terminal reports its end only once.
    ended: bool,
}

impl<'a> Sniffed<'a> {
    fn new(reader: Reader<'a>) -> io::Result<Self> {
        let mut sniffed = Self { reader, head: Vec::new(), replayed: 0, ended: false };
        while !sniffed.ended && Format::is_undecided(&sniffed.head) {
            sniffed.read_head()?;
        }
        Ok(sniffed)
    }

    fn read_head(&mut self) -> io::Result<()> {
        let mut more = [0; HEAD_LEN];
        let read = self.reader.read(&mut more)?;
        self.head.extend(&more[..read]);
        self.ended = read == 0;
        Ok(())
    }
}

impl Read for Sniffed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.replayed == self.head.len() && !self.ended {
            if self.head.len() >= HEAD_LEN {
                return self.reader.read(buffer);
            }
            // Tar's signature comes too late to wait for, so it is looked for on the way.
            self.read_head()?;
            if let format @ Format::Foreign(_) = Format::of(&self.head) {
                return Err(format.refusal());
            }
        }
        let read = (&self.head[self.replayed..]).read(buffer)?;
        self.replayed += read;
        Ok(read)
    }
}
