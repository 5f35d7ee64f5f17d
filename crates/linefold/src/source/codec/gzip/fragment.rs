//! Stretches of inflated text, and the reused memory that they live in.

use std::io;
use std::mem;
use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, ThreadId};

use super::decoder::{PROBE_ROOM, WINDOW};
use super::member::{Checksum, Trailer};
use crate::sync::lock;

/// How much of the text before a fragment is shown with it, for a record that straddles the two.
const CONTEXT: usize = 4096;

/// How many free buffers are kept for their own threads before another thread takes one.
const MOST_RESERVED: usize = 4;

/// Buffers of one size, each for a window and the fragment of text after it.
pub(super) struct BufferPool {
    pub(super) fragment_len: usize,
    /// Each with the thread that last wrote to it.
    free: Mutex<Vec<(ThreadId, Vec<u8>)>>,
}

impl BufferPool {
    pub(super) fn new(fragment_len: usize) -> Arc<Self> {
        Arc::new(Self { fragment_len, free: Mutex::default() })
    }

    /// A buffer that is in this thread's cache, if there is one.
    pub(super) fn take(self: &Arc<Self>) -> PooledBuffer {
        let writer = thread::current().id();
        let mut free = self.free();
        let own = free.iter().rposition(|&(last, _)| last == writer);
        let place = own.or((free.len() > MOST_RESERVED).then_some(0));
        let reused = place.map(|place| free.remove(place).1);
        drop(free);
        // Not zeros, whose pages would fault twice where the inflater reads ahead of its writes.
        let bytes = reused.unwrap_or_else(|| vec![1; WINDOW + self.fragment_len + PROBE_ROOM]);
        PooledBuffer { bytes, pool: Some((Arc::clone(self), writer)) }
    }

    fn free(&self) -> MutexGuard<'_, Vec<(ThreadId, Vec<u8>)>> {
        lock(&self.free)
    }
}

/// A buffer that goes back to its pool when dropped.
pub(super) struct PooledBuffer {
    bytes: Vec<u8>,
    pool: Option<(Arc<BufferPool>, ThreadId)>,
}

impl Drop for PooledBuffer {
    fn drop(&mut self) {
        if let Some((pool, writer)) = &self.pool {
            pool.free().push((*writer, mem::take(&mut self.bytes)));
        }
    }
}

impl Deref for PooledBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl DerefMut for PooledBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}

/// The text that one task inflated.
///
/// Its first member may have begun in an earlier fragment, so that one is checked when the fragments
/// are put in order. Members that follow it have been checked already.
pub(super) struct Fragment {
    pub(super) buffer: PooledBuffer,
    /// How much text was only scouted. It came before `text`.
    pub(super) scouted: u64,
    /// Where the text is in the buffer.
    pub(super) text: Range<usize>,
    /// Where the text before it starts in the buffer.
    pub(super) context: usize,
    /// The checksum of the text up to the first trailer, or of all of it if there is none.
    pub(super) first: Checksum,
    /// The trailers of the members that end in it.
    pub(super) trailers: Vec<Trailer>,
    /// The checksum of the text after the last trailer.
    pub(super) rest: Checksum,
    /// How far into the file the decoder had got.
    pub(super) position: u64,
    /// Set if no fragment follows.
    pub(super) end: Option<io::Result<()>>,
}

impl Fragment {
    /// An empty fragment, whose buffer holds `known` bytes of the text before it.
    pub(super) fn new(buffer: PooledBuffer, known: usize) -> Self {
        Self {
            buffer,
            scouted: 0,
            text: WINDOW..WINDOW,
            context: WINDOW - known.min(CONTEXT),
            first: Checksum::default(),
            trailers: Vec::new(),
            rest: Checksum::default(),
            position: 0,
            end: None,
        }
    }

    /// Takes in the next `len` bytes of the buffer.
    pub(super) fn grow(&mut self, len: usize) {
        let added = &self.buffer[self.text.end..][..len];
        self.text.end += len;
        if self.trailers.is_empty() { self.first.add(added) } else { self.rest.add(added) }
    }

    /// Passes over the next `len` bytes of the buffer, which have markers.
    pub(super) fn skip(&mut self, len: usize) {
        self.scouted += len as u64;
        self.context = self.text.end + len;
        self.text = self.context..self.context;
    }

    /// Whether the queue would learn nothing from it.
    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty() && self.trailers.is_empty() && self.end.is_none()
    }

    /// Gives up a buffer that is nearly empty, so that many short fragments can wait for one block.
    pub(super) fn shrink(&mut self) {
        if self.text.end - self.context < self.buffer.len() / 16 {
            let bytes = self.buffer[self.context..self.text.end].to_vec();
            self.buffer = PooledBuffer { bytes, pool: None };
            self.text = self.text.start - self.context..self.text.end - self.context;
            self.context = 0;
        }
    }
}

/// A finished fragment's text and context, as blocks share it.
pub(super) struct SharedText {
    pub(super) buffer: PooledBuffer,
    pub(super) shown: Range<usize>,
}

impl AsRef<[u8]> for SharedText {
    fn as_ref(&self) -> &[u8] {
        &self.buffer[self.shown.clone()]
    }
}
