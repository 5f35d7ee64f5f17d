//! An input that is open, and not yet being read.

use std::fs::File;
use std::io;
use std::sync::Arc;

use super::decode::Reader;
use super::read_at::Stored;
use super::stream::Stream;
use super::{Blocks, Encoding, Pace, ReadAt, Request, Seekable};

pub(crate) enum Opened<'a> {
    Seekable(Seekable<'a>),
    /// A regular file that doesn't know its length.
    Unsized(Arc<File>),
    Pipe(Reader<'static>),
}

impl<'a> Opened<'a> {
    /// Has a file's text read as `encoding`. For a stream, that is left to `into_blocks`.
    pub(crate) fn with_encoding(mut self, encoding: Option<Encoding>) -> Self {
        if let Self::Seekable(seekable) = &mut self {
            seekable.encoding = encoding;
        }
        self
    }

    pub(crate) fn seekable(&self) -> Option<&Seekable<'a>> {
        match self {
            Self::Seekable(seekable) => Some(seekable),
            _ => None,
        }
    }

    /// The source as one that can be read again, unless it is a pipe or hides its length.
    pub(crate) fn into_seekable(self) -> io::Result<Option<Seekable<'a>>> {
        match self {
            Self::Seekable(seekable) => Ok(Some(seekable)),
            Self::Unsized(file) if file.read_at(&mut [0], 0)? == 0 => {
                Seekable::new(Stored { bytes: file, len: 0 }, None, None).map(Some)
            }
            _ => Ok(None),
        }
    }

    pub(crate) fn into_blocks(
        self,
        encoding: Option<Encoding>,
        request: Request,
        pace: Pace,
    ) -> Box<dyn Blocks<'a> + 'a> {
        match self {
            Self::Seekable(seekable) => seekable.blocks(request),
            Self::Unsized(file) => Box::new(Stream::steady(file, encoding, request)),
            Self::Pipe(reader) => Box::new(Stream::blocking(reader, encoding, request, pace)),
        }
    }
}
