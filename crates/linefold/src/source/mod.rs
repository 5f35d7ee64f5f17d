//! Bytes from slices, files and streams, as numbered blocks of text. Knows nothing of records.

// Formats share their plumbing, so a build that lacks some of them leaves parts of it unused.
#![cfg_attr(
    not(all(
        feature = "bzip2",
        feature = "xz",
        feature = "zip",
        feature = "tar",
        feature = "utf16"
    )),
    allow(dead_code)
)]

mod ahead;
mod archive;
mod block;
mod codec;
mod contents;
mod decode;
mod encoding;
mod fault;
mod file;
mod format;
mod open;
mod opened;
mod panics;
mod pipe;
mod plain;
mod read_at;
mod relay;
mod section;
mod seekable;
mod stream;
mod text;

pub(crate) use ahead::{Cached, ReadAhead};
pub(crate) use archive::{Entry, Rest, Wanted};
pub(crate) use block::{Block, Blocks, Request, Stop};
#[cfg(feature = "gzip")]
pub(crate) use codec::gzip;
pub(crate) use decode::Decoding;
pub(crate) use encoding::{Encoding, Malformed};
pub(crate) use open::{Origin, STDIN, Source};
pub(crate) use opened::{Opened, Reading, TextSource, Unpacked};
pub(crate) use panics::or_panic;
pub(crate) use pipe::cannot_start;
pub use read_at::ReadAt;
pub(crate) use seekable::Seekable;
pub(crate) use stream::PipePolicy;
pub(crate) use text::{Buffer, Text};
