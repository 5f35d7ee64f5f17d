//! Fragments of inflated text, and the pool of buffers that they live in.
//!
//! A buffer has three parts. Its first 32 KiB hold the window, since the inflater copies matches from
//! its own output. The fragment's text follows. At the end is a little room for the test of the next
//! lane's start, which writes some text of its own.

use std::io;
use std::mem;
use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, ThreadId};

use super::decoder::{PROBE_ROOM, WINDOW};
use super::member::{Checksum, Trailer};
use crate::sync::lock;

/// How much of the text before a fragment stays visible with it. A record that starts up to this far
/// before the fragment can then be used where it is, with no copy.
const CONTEXT: usize = 4096;

/// A thread takes a buffer that another thread wrote only if more than this many are free. Otherwise
/// it allocates one, and leaves them to the threads in whose caches they are.
const MAX_RESERVED: usize = 4;

/// Buffers of one size, each for a window and the fragment of text after it.
pub(super) struct BufferPool {
    pub(super) fragment_len: usize,
    /// The buffers that are not in use, oldest first, each with the thread that last wrote to it.
    free: Mutex<Vec<(ThreadId, Vec<u8>)>>,
}

impl BufferPool {
    pub(super) fn new(fragment_len: usize) -> Arc<Self> {
        Arc::new(Self { fragment_len, free: Mutex::default() })
    }

    /// Returns a buffer, by preference the one that this thread wrote last, which may still be in its
    /// cache.
    pub(super) fn take(self: &Arc<Self>) -> PooledBuffer {
        let writer = thread::current().id();
        let mut free = self.free();
        let own = free.iter().rposition(|&(last, _)| last == writer);
        let place = own.or((free.len() > MAX_RESERVED).then_some(0));
        let reused = place.map(|place| free.remove(place).1);
        drop(free);
        // A new buffer is filled with ones so that its pages are really allocated. The inflater reads
        // ahead of its writes, and an untouched page of zeros would fault once for the read and again
        // for the write.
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
    /// The pool, and the thread that took the buffer. It is `None` for the small copy that
    /// [`Fragment::shrink`] makes.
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
/// Members may end anywhere in it. The first may have begun in an earlier fragment, so only the queue
/// can check that one, from `first_sum` and the first trailer. The members that lie wholly inside the
/// fragment have been checked by the lane.
pub(super) struct Fragment {
    pub(super) buffer: PooledBuffer,
    /// How much text the task only scouted. All of that came before `text`.
    pub(super) scouted: u64,
    /// Where the text is in the buffer.
    pub(super) text: Range<usize>,
    /// Where the context starts in the buffer. The bytes from here to `text.start` are the real text
    /// that comes before the fragment.
    pub(super) context_start: usize,
    /// The checksum of the text up to the first trailer, or of all of it if there is none.
    pub(super) first_sum: Checksum,
    /// The trailers of the members that end in it.
    pub(super) trailers: Vec<Trailer>,
    /// The checksum of the text after the last trailer.
    pub(super) last_sum: Checksum,
    /// How far into the file the decoder had got.
    pub(super) position: u64,
    /// Set if the lane ends with this fragment: `Ok` at the end of the file, or else the fault.
    pub(super) end: Option<io::Result<()>>,
}

impl Fragment {
    /// Makes an empty fragment. The last `known` bytes of the buffer's window hold the text before
    /// it.
    pub(super) fn new(buffer: PooledBuffer, known: usize) -> Self {
        Self {
            buffer,
            scouted: 0,
            text: WINDOW..WINDOW,
            context_start: WINDOW - known.min(CONTEXT),
            first_sum: Checksum::default(),
            trailers: Vec::new(),
            last_sum: Checksum::default(),
            position: 0,
            end: None,
        }
    }

    /// Adds the next `len` bytes of the buffer to the text, and to its checksum.
    pub(super) fn grow(&mut self, len: usize) {
        let added = &self.buffer[self.text.end..][..len];
        self.text.end += len;
        if self.trailers.is_empty() { self.first_sum.add(added) } else { self.last_sum.add(added) }
    }

    /// Counts the next `len` bytes of the buffer as scouted. They hold markers, so they are neither
    /// text nor context.
    pub(super) fn skip(&mut self, len: usize) {
        self.scouted += len as u64;
        self.context_start = self.text.end + len;
        self.text = self.context_start..self.context_start;
    }

    /// Whether it has no text, no trailer and no end, and so need not be kept.
    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty() && self.trailers.is_empty() && self.end.is_none()
    }

    /// If the buffer is nearly empty, copies the text out and returns the buffer to the pool. Many
    /// short fragments may be waiting to fill one block, and each would otherwise hold a whole
    /// buffer.
    pub(super) fn shrink(&mut self) {
        if self.text.end - self.context_start < self.buffer.len() / 16 {
            let bytes = self.buffer[self.context_start..self.text.end].to_vec();
            self.buffer = PooledBuffer { bytes, pool: None };
            self.text = self.text.start - self.context_start..self.text.end - self.context_start;
            self.context_start = 0;
        }
    }
}

/// A finished fragment's buffer, shared by the blocks that are cut from it.
pub(super) struct SharedText {
    pub(super) buffer: PooledBuffer,
    /// The part of the buffer that holds the context and then the text.
    pub(super) range: Range<usize>,
}

impl AsRef<[u8]> for SharedText {
    fn as_ref(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }
}
