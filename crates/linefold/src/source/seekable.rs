//! A file, or anything else that can be read more than once and at any offset.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::contents::Contents;
use super::format::{Format, HEAD_LEN, refusal};
use super::plain::{Memory, Plain};
use super::read_at::{InOrder, Stored};
use super::stream::Stream;
use super::{Blocks, Encoding, Request};

/// A file shorter than this is read whole, in one call.
pub(super) const SMALL_FILE: u64 = 1 << 16;

#[derive(Clone)]
pub(crate) struct Seekable<'a> {
    pub(super) stored: Stored<'a>,
    contents: Arc<dyn Contents + 'a>,
    /// Whether `contents` are decoded from the stored bytes.
    is_compressed: bool,
    /// The format of `contents`.
    format: Format,
    pub(super) encoding: Option<Encoding>,
}

impl<'a> Seekable<'a> {
    /// `memory` is all of `stored`, if that is in memory. `path` tells where to look for an index.
    pub(super) fn new(
        stored: Stored<'a>,
        memory: Option<Memory<'a>>,
        path: Option<Arc<Path>>,
    ) -> io::Result<Self> {
        let raw = Uncompressed::new(stored.clone(), memory)?;
        let decoded = match Format::of(raw.head()) {
            Format::Foreign(what) => return Err(refusal(what)),
            Format::Compressed(compression) => compression.codec()?.open(&stored, path),
            Format::Index => {
                return Self::new(Stored { bytes: Arc::new(&[][..]), len: 0 }, None, None);
            }
            _ => None,
        };
        let is_compressed = decoded.is_some();
        let contents = decoded.unwrap_or_else(|| Arc::new(raw));
        let format = Format::of(contents.head());
        Ok(Self { stored, contents, is_compressed, format, encoding: None })
    }

    /// The contents, if they are the text itself. Otherwise the text can only be had as a stream.
    fn text(&self) -> Option<&(dyn Contents + 'a)> {
        (matches!(self.format, Format::Plain) && self.encoding.is_none()).then_some(&*self.contents)
    }

    /// The length of the text, if it is stored as it is.
    pub(crate) fn plain_len(&self) -> Option<u64> {
        (self.text().is_some() && !self.is_compressed).then_some(self.stored.len)
    }

    /// Whether blocks can be asked for from any offset.
    pub(crate) fn can_skip(&self) -> bool {
        self.text().is_some_and(Contents::can_skip)
    }

    /// The length of the text, perhaps wrong, if it can be had without decoding it all.
    pub(crate) fn estimate_len(&self) -> io::Result<Option<u64>> {
        self.text().map_or(Ok(None), Contents::estimate_len)
    }

    pub(crate) fn blocks(&self, request: Request) -> Box<dyn Blocks<'a> + 'a> {
        match self.text() {
            Some(text) => text.blocks(request),
            None => {
                Box::new(Stream::steady(InOrder::new(self.stored.clone()), self.encoding, request))
            }
        }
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
