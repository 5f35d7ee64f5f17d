//! Turns slices, files and streams into numbered blocks of text. It knows nothing of records.
//!
//! The *stored* bytes of an input are what is on the disk or in the pipe. Its *text* is what is left
//! once any compression, archive and character encoding are undone. An input goes through these
//! stages:
//!
//! 1. A [`Source`] is what the user named, not yet opened.
//! 2. Opening it gives an [`Opened`] input: either a [`Seekable`] one, which many threads can read at
//!    any offset, or a stream, which can only be read in order.
//! 3. [`Opened::unpack`] looks at what it holds. That gives a [`TextSource`], or for an archive a
//!    list of [entries](Entry), each of which opens as one.
//! 4. The text source gives [`Blocks`], from which the run's workers take one [`Block`] at a time.
//!
//! `plain` makes the blocks of an uncompressed file, `codec` those of a compressed one, and `stream`
//! those of anything that is read in order.

// The formats share code, so a build that lacks some of them leaves parts of that unused.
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
mod once;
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
pub(crate) use archive::{Entry, RemainingEntries, Wanted};
pub(crate) use block::{Block, Blocks, Request, Stop};
#[cfg(feature = "gzip")]
pub(crate) use codec::gzip;
pub(crate) use decode::Decoding;
pub(crate) use encoding::{Encoding, Malformed};
pub(crate) use open::{Origin, STDIN, Source};
pub(crate) use opened::{Opened, ReadSettings, TextSource, Unpacked};
pub(crate) use panics::or_panic;
pub(crate) use pipe::cannot_start;
pub use read_at::ReadAt;
pub(crate) use seekable::Seekable;
pub(crate) use stream::PipePolicy;
pub(crate) use text::{Buffer, Text};
