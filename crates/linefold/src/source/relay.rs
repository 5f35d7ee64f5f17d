//! Lets one reader consume, in order, the blocks that many threads decode.
//!
//! This is for a second layer inside compression, such as tar or UTF-16. That layer is a [`Read`],
//! which one thread at a time runs under a lock. If it waited there for its input, no other thread
//! could decompress meanwhile. So a read that comes too early fails at once with [`NotYet`]. Its
//! thread then releases the lock, helps to decompress with [`Relay::fetch`], and tries again.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::{Arc, Condvar, Mutex};

use super::block::STOP_POLL;
use super::{Block, Blocks, Buffer, Request, Stop};
use crate::sync::{lock, releasing_on_panic, wait};

/// The cause of an I/O error that only means that the bytes have not been decoded yet.
#[derive(Debug, thiserror::Error)]
#[error("the bytes have not been decoded yet")]
pub(super) struct NotYet;

impl NotYet {
    pub(super) fn is(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

/// Holds the blocks of a source as they arrive, in any order, until they have been read in order.
pub(super) struct Relay<'a> {
    blocks: Box<dyn Blocks<'a> + 'a>,
    state: Mutex<State<'a>>,
    arrived: Condvar,
    /// The most blocks that may be waiting or on their way.
    max_ahead: usize,
}

#[derive(Default)]
struct State<'a> {
    /// The blocks that have arrived and not been read to their end, by index.
    blocks: BTreeMap<u64, Block<'a>>,
    /// The index of the block that reads need next. All before it have been dropped.
    current: u64,
    /// How many threads are getting a block from the source.
    fetching: usize,
    /// Set once the source has no more blocks to give, or has panicked.
    is_exhausted: bool,
    /// The offset after the last byte that was read.
    position: u64,
    /// The `stored_offset` and `checked` of the latest block that was read from.
    stored_offset: u64,
    checked: u64,
    spares: Vec<Buffer>,
}

impl<'a> Relay<'a> {
    /// What to ask of a source for the blocks of a relay.
    pub(super) fn request(threads: usize) -> Request {
        Request { block_size: 512 << 10, from: 0, until: u64::MAX, threads }
    }

    pub(super) fn new(blocks: Box<dyn Blocks<'a> + 'a>, threads: usize) -> Arc<Self> {
        let (state, arrived) = (Mutex::default(), Condvar::new());
        Arc::new(Self { blocks, state, arrived, max_ahead: 2 * threads })
    }

    /// Copies bytes from `offset` into `buffer`, and drops the blocks that end before it. Returns
    /// zero at the end, and fails with [`NotYet`] if the block has not arrived.
    pub(super) fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let state = &mut *lock(&self.state);
        while let Some(mut entry) =
            state.blocks.first_entry().filter(|it| *it.key() == state.current)
        {
            let block = entry.get_mut();
            let end = block.offset + block.text.len() as u64;
            (state.stored_offset, state.checked) = (block.stored_offset, block.checked);
            state.position = state.position.max(offset.min(end));
            if offset < end {
                // An offset before this block has been dropped. Only the reader of an entry that the
                // run has given up on can ask for one.
                let start = offset.checked_sub(block.offset).ok_or(io::ErrorKind::NotSeekable)?;
                let len = (&block.text[start as usize..]).read(buffer)?;
                state.position = state.position.max(offset + len as u64);
                return Ok(len);
            }
            match &mut block.end {
                Some(Ok(())) => return Ok(0),
                Some(Err(error)) => return Err(take_error(error)),
                None => {}
            }
            let mut spare = Buffer::default();
            entry.remove().text.recycle(&mut spare);
            state.spares.extend(Some(spare).filter(|spare| spare.capacity() > 0));
            state.current += 1;
        }
        Err(io::Error::other(NotYet))
    }

    /// Gets one more block from the source, or if enough are on their way, waits for the one that
    /// reads need next. Returns `None` if `stop` ended the wait, or if that block will never come.
    pub(super) fn fetch(&self, stop: Stop<'_>) -> Option<()> {
        while !stop() {
            let mut state = lock(&self.state);
            if state.blocks.contains_key(&state.current) {
                return Some(());
            }
            if state.is_exhausted || state.blocks.len() + state.fetching >= self.max_ahead {
                // If the block is missing and no thread is getting one, a thread must have panicked
                // with it.
                (state.fetching > 0).then_some(())?;
                drop(wait(&self.arrived, state, Some(STOP_POLL)));
                continue;
            }
            state.fetching += 1;
            let mut spare = state.spares.pop().unwrap_or_default();
            drop(state);
            let block =
                releasing_on_panic(|| self.blocks.next(&mut spare, stop), || self.give_up());
            let (is_exhausted, has_block) = (block.is_none() && !stop(), block.is_some());
            let mut state = lock(&self.state);
            state.fetching -= 1;
            state.is_exhausted |= is_exhausted;
            state.blocks.extend(block.map(|block| (block.index, block)));
            state.spares.extend(Some(spare).filter(|spare| spare.capacity() > 0));
            drop(state);
            self.arrived.notify_all();
            if has_block {
                return Some(());
            }
        }
        None
    }

    /// Notes that this thread panicked while it was getting a block.
    fn give_up(&self) {
        let mut state = lock(&self.state);
        (state.fetching, state.is_exhausted) = (state.fetching - 1, true);
    }

    /// Calls `read` until it has the bytes that it needs. `None` if `stop` ended the wait.
    pub(super) fn retry<T>(
        &self,
        stop: Stop<'_>,
        mut read: impl FnMut() -> io::Result<T>,
    ) -> Option<io::Result<T>> {
        loop {
            match read() {
                Err(error) if NotYet::is(&error) => self.fetch(stop)?,
                result => return Some(result),
            }
        }
    }

    /// The offset after the last byte that was read.
    pub(super) fn position(&self) -> u64 {
        lock(&self.state).position
    }

    /// How far into the stored bytes the source had got with the block that was read last.
    pub(super) fn stored_offset(&self) -> u64 {
        lock(&self.state).stored_offset
    }

    pub(super) fn is_serial(&self) -> bool {
        self.blocks.is_serial()
    }

    /// Reads on until checksums have confirmed all that was read, and returns any fault on the way.
    pub(super) fn find_damage(&self, stop: Stop<'_>) -> Option<io::Error> {
        let position = self.position();
        while lock(&self.state).checked < position {
            // A read past the end drops every block that has arrived, and takes note of its
            // `checked`.
            match self.read_at(&mut [], u64::MAX) {
                Err(error) if NotYet::is(&error) => {
                    if lock(&self.state).checked < position {
                        self.fetch(stop)?;
                    }
                }
                ended => return ended.err(),
            }
        }
        None
    }
}

/// Takes `error`, and leaves a copy of its kind and message for later callers. An I/O error can't be
/// cloned.
pub(super) fn take_error(error: &mut io::Error) -> io::Error {
    std::mem::replace(error, io::Error::new(error.kind(), error.to_string()))
}

/// Reads all the bytes of a relay in order.
pub(super) struct RelayReader<'a>(pub(super) Arc<Relay<'a>>);

impl Read for RelayReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(buffer, self.0.position())
    }
}
