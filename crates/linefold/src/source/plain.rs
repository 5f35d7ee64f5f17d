//! Blocks from uncompressed bytes that can be read at any offset.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::read_at::Stored;
use super::{Block, Blocks, Buffer, Request, Stop, Text};

/// Each worker takes the next index from a counter, and reads that block itself, with no lock.
pub(super) struct Plain<'a> {
    stored: Stored<'a>,
    /// All of the text, if it is in memory: blocks are then views of it.
    memory: Option<Memory<'a>>,
    request: Request,
    next_index: AtomicU64,
    /// The index of the first block that was found to be short, or `u64::MAX` until one is. It can't
    /// be worked out beforehand, since a file may grow.
    last_index: AtomicU64,
}

/// All the bytes of an input that is in memory: a user's slice, a mapped file, or a small file that
/// was read whole.
#[derive(Clone)]
pub(super) enum Memory<'a> {
    Slice(&'a [u8]),
    Shared(Arc<dyn AsRef<[u8]> + Send + Sync>),
}

impl Memory<'_> {
    pub(super) fn bytes(&self) -> &[u8] {
        match self {
            Self::Slice(bytes) => bytes,
            Self::Shared(bytes) => (**bytes).as_ref(),
        }
    }

    #[cfg(feature = "mmap")]
    pub(super) fn map(file: &std::fs::File, len: u64) -> io::Result<Option<Self>> {
        let len = usize::try_from(len).map_err(io::Error::other)?;
        #[allow(unsafe_code)]
        // SAFETY: only `Input::mmap` asks for this, and its caller vouches that the file won't change.
        let map = unsafe { memmap2::MmapOptions::new().len(len).map(file)? };
        Ok(Some(Self::Shared(Arc::new(map))))
    }

    #[cfg(not(feature = "mmap"))]
    pub(super) fn map(_: &std::fs::File, _: u64) -> io::Result<Option<Self>> {
        Ok(None)
    }
}

impl<'a> Plain<'a> {
    pub(super) fn new(stored: Stored<'a>, memory: Option<Memory<'a>>, request: Request) -> Self {
        Self { stored, memory, request, next_index: 0.into(), last_index: u64::MAX.into() }
    }

    fn read(&self, buffer: &mut Buffer, offset: u64, room: usize) -> io::Result<()> {
        // The first read asks for at most one byte past the known end. Only if that byte is there has
        // the file grown, and is space made for the rest of the block.
        let expected = (self.stored.len + 1).saturating_sub(offset).min(room as u64) as usize;
        for wanted in [expected, room - expected] {
            let at = offset + buffer.len() as u64;
            let (read, result) = self.stored.fill_until_error(buffer.space(wanted), at);
            buffer.advance(read);
            if read < wanted {
                return result;
            }
        }
        Ok(())
    }
}

impl<'a> Blocks<'a> for Plain<'a> {
    fn next(&self, spare: &mut Buffer, _: Stop<'_>) -> Option<Block<'a>> {
        let index = self.next_index.fetch_add(1, Relaxed);
        if index > self.last_index.load(Relaxed) {
            return None;
        }
        let mut offset = self.request.offset_of(index);
        let room = self.request.room_at(offset);
        let within = |offset: u64| offset.min(self.stored.len) as usize;
        let view = within(offset)..within(offset.saturating_add(room as u64));
        let mut read = Ok(());
        let text = match &self.memory {
            _ if self.request.from > self.stored.len => {
                offset = self.stored.len;
                Text::EMPTY
            }
            Some(Memory::Slice(bytes)) => Text::Borrowed(bytes, view),
            Some(Memory::Shared(bytes)) => Text::Shared(bytes.clone(), view),
            None => {
                spare.clear();
                read = self.read(spare, offset, room);
                Text::Owned(std::mem::take(spare))
            }
        };
        let end = (text.len() < room).then_some(read);
        if end.is_some() {
            self.last_index.fetch_min(index, Relaxed);
        }
        let stored_offset = offset + text.len() as u64;
        Some(Block { index, offset, text, stored_offset, checked: u64::MAX, end })
    }

    fn is_serial(&self) -> bool {
        false
    }
}
