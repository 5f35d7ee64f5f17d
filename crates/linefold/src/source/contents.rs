//! What a run needs to know of a file in any format, compressed or not.

use std::io;

use super::{Blocks, Request};

/// The bytes that a file holds, once its compression, if any, is undone. They are usually text.
pub(super) trait Contents: Send + Sync {
    /// The first [`HEAD_LEN`](super::format::HEAD_LEN) bytes or more, which tell their format.
    ///
    /// Fewer are returned if the contents end or have a fault before that. The fault is left for a
    /// run to report, after the text that precedes it.
    fn head(&self) -> &[u8];

    /// Whether [`blocks`](Self::blocks) accepts a request that starts after the first byte.
    fn can_skip(&self) -> bool;

    /// An estimate of the contents' length, if one can be had without decoding them all.
    ///
    /// It must depend on the stored bytes alone, since each shard of a run works it out for itself.
    fn estimate_len(&self) -> io::Result<Option<u64>>;

    /// Starts reading the contents. This may be called more than once.
    fn blocks<'a>(&self, request: Request) -> Box<dyn Blocks<'a> + 'a>
    where
        Self: 'a;
}
