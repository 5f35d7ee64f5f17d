//! Parallel map/reduce over big text files.

#![cfg_attr(docsrs, feature(doc_cfg))]

mod error;
mod frame;
mod input;
mod run;
mod simd;
mod source;
mod split;

pub use error::{BoxError, Error, ErrorKind};
pub use frame::{Framing, Lines, Split, lines, split};
pub use input::{ByRecord, Input};
pub use run::{Chunks, Progress};
pub use source::ReadAt;
pub use split::{Bookmark, Chunk, Record, Records};
