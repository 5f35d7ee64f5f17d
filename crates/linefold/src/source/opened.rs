//! Finds out whether an open input holds text or an archive.

use std::fs::File;
use std::io;
use std::sync::Arc;

use super::archive::{self, Entry, Wanted};
use super::decode::{Decoding, Reader};
use super::format::Format;
use super::read_at::Stored;
use super::relay::Relay;
use super::stream::Stream;
use super::{Blocks, PipePolicy, ReadAt, Request, Seekable, Stop};

/// An input that is open, before it is known what it holds.
pub(crate) enum Opened<'a> {
    Seekable(Seekable<'a>),
    /// A regular file whose stated length can't be trusted, as in /proc and /sys. It is read in
    /// order.
    Unsized(Arc<File>),
    /// A pipe, a device or a user's reader, whose reads may block for any length of time.
    Pipe(Reader<'static>),
}

/// The settings with which a run reads each input that it opens.
#[derive(Clone, Copy)]
pub(crate) struct ReadSettings {
    pub(crate) block_size: usize,
    pub(crate) threads: usize,
    pub(crate) pipes: PipePolicy,
    pub(crate) decoding: Decoding,
}

impl ReadSettings {
    /// The request for all of a text.
    pub(super) fn whole(&self) -> Request {
        Request { block_size: self.block_size, from: 0, until: u64::MAX, threads: self.threads }
    }
}

/// What an input turned out to hold.
pub(crate) enum Unpacked<'a> {
    Text(TextSource<'a>),
    /// Every entry that is wanted, or the first alone if the archive can only be read in order.
    Archive(Vec<Entry<'a>>),
}

/// The text of a file or of an archive's entry.
pub(crate) enum TextSource<'a> {
    Seekable(Seekable<'a>),
    /// It can be read only once, and from its start.
    Stream(Box<Stream<'a>>),
}

impl<'a> Opened<'a> {
    /// Returns the input as a [`Seekable`], unless it is a pipe or its length is unknown. A file that
    /// claims to be empty and really is counts as seekable.
    pub(crate) fn into_seekable(self) -> io::Result<Option<Seekable<'a>>> {
        match self {
            Self::Seekable(seekable) => Ok(Some(seekable)),
            Self::Unsized(file) if file.read_at(&mut [0], 0)? == 0 => {
                Seekable::new(Stored { bytes: file, len: 0 }, None).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Finds out what the input holds. For a pipe this waits for the first block, and returns `None`
    /// if `stop` ends that wait.
    pub(crate) fn unpack(
        self,
        settings: ReadSettings,
        wanted: Wanted,
        stop: Stop<'_>,
    ) -> Option<io::Result<Unpacked<'a>>> {
        let text = match self {
            Self::Seekable(file) => match (file.format, file.is_compressed) {
                (Format::Zip, false) => return Some(archive::list_zip(&file.stored, wanted)),
                (Format::Tar, false) => return Some(archive::list_tar(&file.stored, wanted)),
                (Format::Tar, true) => {
                    return archive::stream_tar(file.relay(settings.threads), false, wanted, stop);
                }
                _ => file.into_text(settings),
            },
            Self::Unsized(file) => TextSource::Stream(Stream::non_blocking(file, settings).into()),
            Self::Pipe(reader) => TextSource::Stream(Stream::blocking(reader, settings).into()),
        };
        match text {
            TextSource::Stream(stream) if stream.holds_tar(stop)? => {
                let is_pipe = stream.is_pipe;
                let relay = Relay::new(stream, settings.threads);
                archive::stream_tar(relay, is_pipe, wanted, stop)
            }
            text => Some(Ok(Unpacked::Text(text))),
        }
    }
}

impl<'a> TextSource<'a> {
    pub(crate) fn empty(settings: ReadSettings) -> Self {
        Self::Stream(Stream::non_blocking(io::empty(), settings).into())
    }

    pub(crate) fn seekable(&self) -> Option<&Seekable<'a>> {
        match self {
            Self::Seekable(seekable) => Some(seekable),
            Self::Stream(_) => None,
        }
    }

    /// Whether reading it may block for any length of time.
    pub(crate) fn is_pipe(&self) -> bool {
        matches!(self, Self::Stream(stream) if stream.is_pipe)
    }

    /// Starts reading the text. A stream ignores `request`: it starts at the top, with the block size
    /// that it was opened with.
    pub(crate) fn into_blocks(self, request: Request) -> Box<dyn Blocks<'a> + 'a> {
        match self {
            Self::Seekable(seekable) => seekable.blocks(request),
            Self::Stream(stream) => stream,
        }
    }
}
