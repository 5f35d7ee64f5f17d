//! Bytes from slices, files and streams, as numbered blocks of text. Knows nothing of records.

mod block;
mod read_at;
mod text;

pub(crate) use block::{Block, Blocks, Request, Stop};
pub use read_at::ReadAt;
pub(crate) use text::{Buffer, Text};
