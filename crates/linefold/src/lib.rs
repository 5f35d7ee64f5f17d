//! Parallel map/reduce over big text files.

mod simd;
mod source;

pub use source::ReadAt;
