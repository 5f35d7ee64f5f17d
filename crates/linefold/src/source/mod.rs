//! Bytes from slices, files and streams, as numbered blocks of text. Knows nothing of records.

mod block;
mod codec;
mod contents;
mod decode;
mod encoding;
mod format;
mod open;
mod opened;
mod panics;
mod pipe;
mod plain;
mod read_at;
mod seekable;
mod stream;
mod text;

pub(crate) use block::{Block, Blocks, Request, Stop};
#[cfg(feature = "gzip")]
pub(crate) use codec::gzip;
pub(crate) use encoding::{Encoding, Malformed};
pub(crate) use open::{Origin, STDIN, Source};
pub(crate) use opened::Opened;
pub(crate) use panics::or_panic;
pub(crate) use pipe::cannot_start;
pub use read_at::ReadAt;
pub(crate) use seekable::Seekable;
pub(crate) use stream::Pace;
pub(crate) use text::{Buffer, Text};
