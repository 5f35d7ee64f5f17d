//! The one interface through which every source feeds a run.

use std::io;
use std::time::Duration;

use super::{Buffer, Text};

/// Polled during long waits; true once the caller no longer wants the result.
pub(crate) type Stop<'a> = &'a dyn Fn() -> bool;

/// How often a wait polls its [`Stop`].
pub(super) const STOP_POLL: Duration = Duration::from_millis(10);

/// Which part of a source's text is wanted, and in what pieces.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    /// Blocks end at multiples of this offset in the text, so that they are the same for every
    /// encoding of it and every thread count.
    pub(crate) block_size: usize,
    /// Where the first block starts.
    pub(crate) from: u64,
    /// Where the reader expects to stop. It may read on a little, so this only limits work done ahead.
    pub(crate) until: u64,
    /// How many threads may call [`Blocks::next`] at once.
    pub(crate) threads: usize,
}

impl Request {
    /// The length of a full block that starts at `offset`.
    pub(crate) fn room_at(&self, offset: u64) -> usize {
        self.block_size - (offset % self.block_size as u64) as usize
    }

    /// Where block `index` starts, if all before it are full.
    pub(crate) fn offset_of(&self, index: u64) -> u64 {
        let size = self.block_size as u64;
        (self.from / size).saturating_add(index).saturating_mul(size).max(self.from)
    }
}

/// A piece of a source's text, cut without regard to records.
pub(crate) struct Block<'a> {
    /// Counts up from zero without gaps.
    pub(crate) index: u64,
    /// Where `text` starts. If the whole text ends before [`Request::from`], where it ends.
    pub(crate) offset: u64,
    pub(crate) text: Text<'a>,
    /// How far into the stored bytes, compressed or not, the source has got. For progress.
    pub(crate) stored_offset: u64,
    /// Checksums have confirmed the requested text up to this offset.
    pub(crate) checked: u64,
    /// Set on the last block: the first that isn't full, which may be empty. An error follows `text`.
    pub(crate) end: Option<io::Result<()>>,
}

/// A source that any number of workers draw blocks from. It starts no workers of its own.
pub(crate) trait Blocks<'a>: Send + Sync {
    /// Claims the lowest unclaimed block and produces it, taking `spare` if it needs a buffer.
    ///
    /// `None` means that the last block has been claimed, or that `stop` ended a wait. A call never
    /// depends on another thread's making a further call.
    fn next(&self, spare: &mut Buffer, stop: Stop<'_>) -> Option<Block<'a>>;

    /// Whether a second caller would only wait or speculate, and is better spent on another file.
    fn is_serial(&self) -> bool;

    /// Reads on to any checksum that covers the blocks so far but is no part of their `checked`, as
    /// that of a whole archive does. Returns the fault, if there is one.
    fn find_damage(&self, _stop: Stop<'_>) -> Option<io::Error> {
        None
    }
}
