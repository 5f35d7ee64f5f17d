//! A file, or anything else that can be read more than once and at any offset.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::contents::Contents;
use super::format::{Format, HEAD_LEN, refusal};
use super::plain::{Memory, Plain};
use super::read_at::{Stored, StoredReader};
use super::relay::{Relay, RelayReader};
use super::stream::Stream;
use super::{Blocks, Cached, Encoding, ReadAt, ReadSettings, Request, TextSource};

/// A file shorter than this is read whole, in one call.
pub(super) const SMALL_FILE: u64 = 1 << 16;

/// An open input with its outer compression, if any, ready to be undone by many threads.
#[derive(Clone)]
pub(crate) struct Seekable<'a> {
    pub(super) stored: Stored<'a>,
    contents: Arc<dyn Contents + 'a>,
    /// Whether `contents` are decoded from the stored bytes.
    pub(super) is_compressed: bool,
    /// The format of `contents`.
    pub(super) format: Format,
}

impl<'a> Seekable<'a> {
    /// Reads the first bytes of `stored` to learn its format. `memory` holds all of it, if it is in
    /// memory.
    pub(super) fn new(stored: Stored<'a>, memory: Option<Memory<'a>>) -> io::Result<Self> {
        let raw = Uncompressed::new(stored.clone(), memory)?;
        let decoded = match Format::of(raw.head()) {
            Format::Foreign(what) => return Err(refusal(what)),
            Format::Compressed(compression) => compression.codec()?.open(&stored),
            Format::Index => {
                return Self::new(Stored { bytes: Arc::new(&[][..]), len: 0 }, None);
            }
            _ => None,
        };
        Ok(match decoded {
            Some(contents) => Self::decoded(stored, contents),
            None => Self { is_compressed: false, ..Self::decoded(stored, Arc::new(raw)) },
        })
    }

    /// Makes an input whose `contents` are decoded from `stored`.
    pub(super) fn decoded(stored: Stored<'a>, contents: Arc<dyn Contents + 'a>) -> Self {
        Self { stored, format: Format::of(contents.head()), contents, is_compressed: true }
    }

    /// Whether the contents are the text itself, with no archive, further compression or `encoding`
    /// to undo.
    ///
    /// The methods below describe the contents, so they describe the text only if this is true.
    pub(crate) fn is_text(&self, encoding: Option<Encoding>) -> bool {
        matches!(self.format, Format::Plain) && encoding.is_none()
    }

    /// The length of the contents, if they are not compressed.
    pub(crate) fn plain_len(&self) -> Option<u64> {
        (!self.is_compressed).then_some(self.stored.len)
    }

    pub(crate) fn can_skip(&self) -> bool {
        self.contents.can_skip()
    }

    pub(crate) fn estimate_len(&self) -> io::Result<Option<u64>> {
        self.contents.estimate_len()
    }

    /// Tells the read-ahead cache roughly which stored bytes hold the range `text`, so that it can
    /// start fetching them. It does nothing if the text's length can't be estimated, or if `cached`
    /// is a whole archive of which this is one entry.
    pub(crate) fn announce(&self, text: Range<u64>, cached: &Cached<'_>) -> io::Result<()> {
        if cached.size()? != self.stored.len {
            return Ok(());
        }
        if text == (0..u64::MAX) {
            cached.expect(0..self.stored.len);
        } else if let Some(len) = self.estimate_len()?.filter(|&len| len > 0) {
            let stored = |at: u64| {
                (u128::from(at.min(len)) * u128::from(self.stored.len) / u128::from(len)) as u64
            };
            cached.expect(stored(text.start)..stored(text.end));
        }
        Ok(())
    }

    pub(crate) fn blocks(&self, request: Request) -> Box<dyn Blocks<'a> + 'a> {
        self.contents.blocks(request)
    }

    /// A relay of all the contents, for a further layer to read in order.
    pub(super) fn relay(&self, threads: usize) -> Arc<Relay<'a>> {
        Relay::new(self.blocks(Relay::request(threads)), threads)
    }

    /// Returns the text. If the contents have further layers to undo, it can only be read as a
    /// stream.
    pub(super) fn into_text(self, settings: ReadSettings) -> TextSource<'a> {
        if self.is_text(settings.decoding.encoding) {
            return TextSource::Seekable(self);
        }
        TextSource::Stream(Box::new(if self.is_compressed {
            let relay = self.relay(settings.threads);
            Stream::relayed(RelayReader(Arc::clone(&relay)), relay, false, 0, settings)
        } else {
            Stream::non_blocking(StoredReader::new(self.stored), settings)
        }))
    }
}

/// The stored bytes as they are.
struct Uncompressed<'a> {
    stored: Stored<'a>,
    /// All of the bytes, if they are in memory.
    memory: Option<Memory<'a>>,
    /// The first bytes, if they are not all in memory.
    head: Vec<u8>,
}

impl<'a> Uncompressed<'a> {
    fn new(stored: Stored<'a>, mut memory: Option<Memory<'a>>) -> io::Result<Self> {
        let mut head = Vec::new();
        if memory.is_none() {
            // The extra byte shows whether a small file has grown.
            head =
                vec![0; if stored.len < SMALL_FILE { stored.len as usize + 1 } else { HEAD_LEN }];
            let read = stored.fill(&mut head, 0)?;
            head.truncate(read);
            if read as u64 == stored.len {
                memory = Some(Memory::Shared(Arc::new(std::mem::take(&mut head))));
            }
        }
        Ok(Self { stored, memory, head })
    }
}

impl Contents for Uncompressed<'_> {
    fn head(&self) -> &[u8] {
        self.memory.as_ref().map_or(&self.head, Memory::bytes)
    }

    fn can_skip(&self) -> bool {
        true
    }

    fn estimate_len(&self) -> io::Result<Option<u64>> {
        Ok(Some(self.stored.len))
    }

    fn blocks<'a>(&self, request: Request) -> Box<dyn Blocks<'a> + 'a>
    where
        Self: 'a,
    {
        Box::new(Plain::new(self.stored.clone(), self.memory.clone(), request))
    }
}
