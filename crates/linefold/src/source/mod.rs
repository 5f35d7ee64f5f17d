//! Bytes from slices, files and streams, as numbered blocks of text. Knows nothing of records.

mod block;
mod decode;
mod format;
#[cfg(feature = "gzip")]
pub(crate) mod gzip;
mod open;
mod panics;
mod pipe;
mod plain;
mod read_at;
mod stream;
mod text;
#[cfg(feature = "zstd")]
mod zstd;

pub(crate) use block::{Block, Blocks, Request, Stop};
pub(crate) use open::{Opened, Origin, STDIN, Seekable, Source};
pub(crate) use panics::or_panic;
pub(crate) use pipe::cannot_start;
pub use read_at::ReadAt;
pub(crate) use stream::Pace;
pub(crate) use text::{Buffer, Text};
