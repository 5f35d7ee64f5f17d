//! Stretches of inflated text, and the reused memory that they live in.

use std::io;
use std::mem;
use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, ThreadId};

use super::callers::Caller;
use super::decoder::{PROBE_ROOM, WINDOW};
use super::member::{Sum, Trailer};
use crate::sync::lock;

/// How much of the text before a piece is shown with it, for a record that straddles the two.
const CONTEXT: usize = 4096;

/// How many free buffers are kept for their own threads before another thread takes one.
const MOST_RESERVED: usize = 4;

/// Buffers of one size, each for a window and the piece of text after it.
pub(super) struct Pool {
    pub(super) piece_len: usize,
    /// Each with the thread that last wrote to it.
    free: Mutex<Vec<(ThreadId, Vec<u8>)>>,
}

impl Pool {
    pub(super) fn new(piece_len: usize) -> Arc<Self> {
        Arc::new(Self { piece_len, free: Mutex::default() })
    }

    /// A buffer that is in this thread's cache, if there is one.
    pub(super) fn take(self: &Arc<Self>) -> Pooled {
        let writer = thread::current().id();
        let mut free = self.free();
        let own = free.iter().rposition(|&(last, _)| last == writer);
        let place = own.or((free.len() > MOST_RESERVED).then_some(0));
        let reused = place.map(|place| free.remove(place).1);
        drop(free);
        // Not zeros, whose pages would fault twice where the inflater reads ahead of its writes.
        let bytes = reused.unwrap_or_else(|| vec![1; WINDOW + self.piece_len + PROBE_ROOM]);
        Pooled { bytes, pool: Some((Arc::clone(self), writer)) }
    }

    fn free(&self) -> MutexGuard<'_, Vec<(ThreadId, Vec<u8>)>> {
        lock(&self.free)
    }
}

/// A buffer that goes back to its pool when dropped.
pub(super) struct Pooled {
    bytes: Vec<u8>,
    pool: Option<(Arc<Pool>, ThreadId)>,
}

impl Drop for Pooled {
    fn drop(&mut self) {
        if let Some((pool, writer)) = &self.pool {
            pool.free().push((*writer, mem::take(&mut self.bytes)));
        }
    }
}

impl Deref for Pooled {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl DerefMut for Pooled {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}

/// The text of one turn of inflating.
///
/// Its first member may have begun in an earlier piece, so that one is checked when the pieces
/// are put in order. Members that follow it have been checked already.
pub(super) struct Piece {
    pub(super) buffer: Pooled,
    /// How much text with markers came first, and was dropped.
    pub(super) scouted: u64,
    /// Where the text is in the buffer.
    pub(super) text: Range<usize>,
    /// Where the text before it starts in the buffer.
    pub(super) context: usize,
    /// Covers the first member's part.
    pub(super) first: Sum,
    /// The members that end here.
    pub(super) trailers: Vec<Trailer>,
    /// Covers what follows the last of the trailers.
    pub(super) rest: Sum,
    /// How far into the file the decoder had got.
    pub(super) position: u64,
    /// Who inflated it.
    pub(super) maker: Option<Caller>,
    /// Set if no piece follows.
    pub(super) end: Option<io::Result<()>>,
}

impl Piece {
    /// An empty piece, whose buffer holds `known` bytes of the text before it.
    pub(super) fn new(buffer: Pooled, known: usize) -> Self {
        Self {
            buffer,
            scouted: 0,
            text: WINDOW..WINDOW,
            context: WINDOW - known.min(CONTEXT),
            first: Sum::default(),
            trailers: Vec::new(),
            rest: Sum::default(),
            position: 0,
            maker: None,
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

    /// Whether it has nothing to tell.
    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty() && self.trailers.is_empty() && self.end.is_none()
    }

    /// Gives up a buffer that is nearly empty, so that many short pieces can wait for one block.
    pub(super) fn shrink(&mut self) {
        if self.text.end - self.context < self.buffer.len() / 16 {
            let bytes = self.buffer[self.context..self.text.end].to_vec();
            self.buffer = Pooled { bytes, pool: None };
            self.text = self.text.start - self.context..self.text.end - self.context;
            self.context = 0;
        }
    }
}

/// A finished piece's text and context, as blocks share it.
pub(super) struct View {
    pub(super) buffer: Pooled,
    pub(super) shown: Range<usize>,
}

impl AsRef<[u8]> for View {
    fn as_ref(&self) -> &[u8] {
        &self.buffer[self.shown.clone()]
    }
}
