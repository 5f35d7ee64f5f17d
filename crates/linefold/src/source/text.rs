//! The memory that blocks and chunks live in.

use std::ops::{Deref, Range};
use std::sync::Arc;

/// The room that is left in front of a block. The start of its first record, which came with the
/// block before, can then be put there without moving the block.
const HEADROOM: usize = 4096;

/// A reusable run of bytes that can grow at either end.
#[derive(Default)]
pub(crate) struct Buffer {
    /// All of this is initialised, so a reused buffer can be read into without being zeroed again.
    memory: Vec<u8>,
    /// The part of `memory` that holds the contents.
    filled: Range<usize>,
}

impl Buffer {
    pub(crate) fn clear(&mut self) {
        self.filled = 0..0;
    }

    pub(super) fn capacity(&self) -> usize {
        self.memory.len()
    }

    /// Returns `len` bytes of space after the contents. Once they are written,
    /// [`advance`](Self::advance) adds them to the contents.
    pub(super) fn space(&mut self, len: usize) -> &mut [u8] {
        if len == 0 {
            return &mut [];
        }
        if self.filled.is_empty() {
            if self.memory.len() < HEADROOM + 64 + len {
                // A fresh allocation is zeroed by the system, and only where it is touched.
                self.memory = vec![0; HEADROOM + 64 + len.next_multiple_of(HEADROOM)];
            }
            // The kernel copies fastest to the start of a cache line.
            let start = HEADROOM + self.memory.as_ptr().addr().wrapping_neg() % 64;
            self.filled = start..start;
        }
        let space = self.filled.end..self.filled.end + len;
        if self.memory.len() < space.end {
            self.memory.resize(space.end, 0);
        }
        &mut self.memory[space]
    }

    pub(super) fn advance(&mut self, len: usize) {
        self.filled.end += len;
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) {
        self.space(bytes.len()).copy_from_slice(bytes);
        self.advance(bytes.len());
    }

    /// Drops the first `len` bytes.
    pub(super) fn skip(&mut self, len: usize) {
        self.filled.start += len;
    }

    /// Moves up to `most` bytes from the front of this buffer to the end of `other`.
    pub(super) fn move_to(&mut self, other: &mut Self, most: usize) -> usize {
        let len = self.len().min(most);
        other.append(&self[..len]);
        self.skip(len);
        len
    }

    fn prepend(&mut self, bytes: &[u8]) {
        if self.filled.start < bytes.len() {
            let moved = bytes.len()..bytes.len() + self.filled.len();
            if self.memory.len() < moved.end {
                self.memory.resize(moved.end, 0);
            }
            self.memory.copy_within(self.filled.clone(), moved.start);
            self.filled = moved;
        }
        self.filled.start -= bytes.len();
        self.memory[self.filled.start..][..bytes.len()].copy_from_slice(bytes);
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.memory[self.filled.clone()]
    }
}

/// Some of a source's text, either in a buffer of its own or as a range of longer bytes.
///
/// In `Borrowed` and `Shared`, the bytes before the range are always the text that comes before it in
/// the source. So [`prepend`](Self::prepend) can often just widen the range.
pub(crate) enum Text<'a> {
    Owned(Buffer),
    Borrowed(&'a [u8], Range<usize>),
    Shared(Arc<dyn AsRef<[u8]> + Send + Sync>, Range<usize>),
}

impl Text<'_> {
    pub(crate) const EMPTY: Self = Self::Borrowed(&[], 0..0);

    fn range(&mut self) -> &mut Range<usize> {
        match self {
            Self::Owned(buffer) => &mut buffer.filled,
            Self::Borrowed(_, range) | Self::Shared(_, range) => range,
        }
    }

    /// Keeps only `part`.
    pub(crate) fn narrow(&mut self, part: Range<usize>) {
        let range = self.range();
        *range = range.start + part.start..range.start + part.end;
    }

    /// Extends the text backwards by `before`, which is what precedes it in the source.
    pub(crate) fn prepend(&mut self, before: &[u8], spare: &mut Buffer) {
        match self {
            Self::Owned(buffer) => buffer.prepend(before),
            Self::Borrowed(_, range) | Self::Shared(_, range) if range.start >= before.len() => {
                range.start -= before.len();
            }
            _ => {
                spare.clear();
                spare.append(before);
                spare.append(self);
                *self = Self::Owned(std::mem::take(spare));
            }
        }
    }

    pub(crate) fn into_buffer(self) -> Buffer {
        if let Self::Owned(buffer) = self {
            return buffer;
        }
        let mut buffer = Buffer::default();
        buffer.append(&self);
        buffer
    }

    /// Keeps the text's buffer in `spare` for reuse, if it has one and that is the larger of the two.
    pub(crate) fn recycle(self, spare: &mut Buffer) {
        if let Self::Owned(buffer) = self
            && buffer.capacity() > spare.capacity()
        {
            *spare = buffer;
        }
    }
}

impl Deref for Text<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Owned(buffer) => buffer,
            Self::Borrowed(bytes, range) => &bytes[range.clone()],
            Self::Shared(bytes, range) => &(**bytes).as_ref()[range.clone()],
        }
    }
}
