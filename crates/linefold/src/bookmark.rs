//! Where a run can resume.

use std::cmp::Ordering;

/// A place between two records, where a later run over the same inputs can
/// [`resume`](crate::Input::resume).
///
/// It is two plain numbers: store them however you like. Later bookmarks compare greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bookmark {
    /// Which of the inputs, as [`Chunk::file_index`](crate::Chunk::file_index) numbers them.
    pub file: usize,
    /// The offset in that input's text, after any decompression.
    pub offset: u64,
}

/// How many low bits of a file's index hold the number of its input. The bits above hold the number of its
/// entry, if the input is an archive.
const INPUT_BITS: u32 = if usize::BITS >= 64 { 32 } else { 20 };

impl Bookmark {
    /// Which of the inputs, counted from 0, with an archive as one.
    pub fn input(self) -> usize {
        self.file & ((1 << INPUT_BITS) - 1)
    }

    /// Which of that input's entries, counted from 0. It is 0 if the input is not an archive.
    pub(crate) fn entry(self) -> usize {
        self.file >> INPUT_BITS
    }

    /// The index of entry number `entry` in the same input as the file with index `file`. `None` if the
    /// number doesn't fit.
    ///
    /// Entries are not simply numbered along with the inputs, since each shard would then have to read
    /// every earlier input to learn how many it has.
    pub(crate) fn file_of_entry(file: usize, entry: usize) -> Option<usize> {
        Some(entry.checked_mul(1 << INPUT_BITS)? | Self { file, offset: 0 }.input())
    }
}

impl Ord for Bookmark {
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |it: &Self| (it.input(), it.entry(), it.offset);
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for Bookmark {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
