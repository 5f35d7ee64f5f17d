//! The one interface through which every source feeds a run.

use std::io;
use std::time::Duration;

use super::{Buffer, Text};

/// A check that long waits make now and then. It returns true once the caller no longer wants the
/// result.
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
    /// The offset at which the run expects to stop. It may read on, to finish its last record, so
    /// this only limits the work that is done ahead.
    pub(crate) until: u64,
    /// How many threads may call [`Blocks::next`] at once.
    pub(crate) threads: usize,
}

impl Request {
    /// The length of a full block that starts at `offset`.
    pub(super) fn room_at(&self, offset: u64) -> usize {
        self.block_size - (offset % self.block_size as u64) as usize
    }

    /// Where block `index` starts, if all before it are full.
    pub(super) fn offset_of(&self, index: u64) -> u64 {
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
    /// How far into the stored bytes, compressed or not, the source has got. Progress reports use
    /// this.
    pub(crate) stored_offset: u64,
    /// The offset up to which checksums have confirmed the requested text. It is `u64::MAX` if there
    /// is no checksum to wait for.
    pub(crate) checked: u64,
    /// Set on the last block, which is not full and may be empty. If it holds an error, that comes
    /// after `text`.
    pub(crate) end: Option<io::Result<()>>,
}

/// A source from which any number of workers take blocks. They do the reading and decoding
/// themselves, inside [`next`](Self::next).
pub(crate) trait Blocks<'a>: Send + Sync {
    /// Claims the lowest unclaimed block and produces it. If that needs a buffer, it takes `spare`.
    ///
    /// `None` means that the last block has been claimed, or that `stop` ended a wait. A call may
    /// wait for other calls that are under way, but never for one that has yet to be made, so any
    /// worker may stop calling at any time.
    fn next(&self, spare: &mut Buffer, stop: Stop<'_>) -> Option<Block<'a>>;

    /// Whether a second worker would only wait or speculate here, and so is better spent on another
    /// file.
    fn is_serial(&self) -> bool;

    /// Looks for corruption that would explain a failure in the blocks so far, and returns it as an
    /// error.
    ///
    /// This is for a checksum that [`Block::checked`] doesn't count, such as that of the compressed
    /// archive around an entry. The source reads on until it comes to that checksum.
    fn find_damage(&self, _stop: Stop<'_>) -> Option<io::Error> {
        None
    }
}
