//! Read-ahead for sources whose every read takes milliseconds, such as objects in a store.
//!
//! It is a cache that itself implements [`ReadAt`], so codecs and archives know nothing of it. Background
//! threads fetch *parts* of up to 6 MiB before they are needed. A read then copies from the part that has
//! its offset, and waits only if that part has not arrived. All the slow sources of a run share the
//! threads and one memory budget.
//!
//! - `part` holds the bytes of one part, or the error of its fetch.
//! - `forecast` predicts which bytes of one source will be read next.
//! - `cache` decides which parts to fetch and which to drop.
//! - This file has the threads and the waiting.

mod cache;
mod forecast;
mod part;

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use self::cache::{Cache, MOST_FETCHES};
use super::read_at::{Bounded, Stored};
use super::{ReadAt, cannot_start};
use crate::error::Cancelled;
use crate::sync::{lock, wait};

/// How often a reader that waits for a part checks whether the run has been cancelled.
const POLL: Duration = Duration::from_millis(10);

/// No index is looked for beside a source of up to this length. The whole source arrives in about the
/// time that the extra request would take.
const TOO_SHORT_FOR_AN_INDEX: u64 = 4 << 20;

/// The cache and the threads that all slow sources of one run share. Each source holds a reference to
/// this, so the threads end when the last source is dropped.
pub(crate) struct ReadAhead {
    shared: Arc<Shared>,
}

/// What the fetching threads hold. It is separate from [`ReadAhead`] so that they don't keep that from
/// being dropped.
struct Shared {
    state: Mutex<State>,
    /// Wakes fetching threads.
    queued: Condvar,
    /// Wakes readers, and whoever waits for the idle threads to end.
    fetched: Condvar,
}

struct State {
    cache: Cache,
    /// How many fetching threads have been started. They are started on demand, up to [`MOST_FETCHES`].
    threads: usize,
    /// The threads that are not in a fetch, including those that have yet to start.
    idle: usize,
    /// Set when the [`ReadAhead`] is dropped, to tell the threads to end.
    has_ended: bool,
}

impl ReadAhead {
    /// `readers` is how many threads may read at once.
    pub(crate) fn new(readers: usize) -> Arc<Self> {
        let state = State { cache: Cache::new(readers), threads: 0, idle: 0, has_ended: false };
        let shared =
            Shared { state: state.into(), queued: Condvar::new(), fetched: Condvar::new() };
        Arc::new(Self { shared: Arc::new(shared) })
    }

    /// Puts the `len` bytes of `source` behind the cache. Sources that are added first are fetched first.
    pub(super) fn add<'a>(
        self: &Arc<Self>,
        source: Arc<dyn ReadAt>,
        len: u64,
        cancel: Option<&'a AtomicBool>,
    ) -> Cached<'a> {
        let stored = Stored { bytes: Arc::new(Bounded { bytes: source, len }), len };
        let id = lock(&self.shared.state).cache.new_id();
        Cached { run: Arc::clone(self), id, stored, cancel }
    }
}

impl Drop for ReadAhead {
    /// Ends the idle threads. One that is in a fetch can't be stopped, and ends after it.
    fn drop(&mut self) {
        let mut state = lock(&self.shared.state);
        state.has_ended = true;
        self.shared.queued.notify_all();
        while state.idle > 0 {
            state = wait(&self.shared.fetched, state, None);
        }
    }
}

impl Shared {
    /// Queues as many fetches as the budget allows, starts or wakes a thread for each, and releases the
    /// lock.
    ///
    /// Fails only if no thread is running and none can be started.
    fn dispatch(self: &Arc<Self>, mut state: MutexGuard<'_, State>) -> io::Result<()> {
        state.cache.fetch_ahead();
        let queued = state.cache.queued();
        while state.idle < queued && state.threads < MOST_FETCHES {
            let shared = Arc::clone(self);
            match thread::Builder::new().name("linefold-fetch".into()).spawn(move || shared.serve())
            {
                Ok(_) => (state.threads, state.idle) = (state.threads + 1, state.idle + 1),
                Err(error) if state.threads == 0 => return Err(cannot_start(error)),
                Err(_) => break,
            }
        }
        let woken = queued.min(state.idle);
        drop(state);
        (0..woken).for_each(|_| self.queued.notify_one());
        Ok(())
    }

    /// A fetching thread's loop.
    fn serve(self: Arc<Self>) {
        let mut state = lock(&self.state);
        while !state.has_ended {
            let Some(fetch) = state.cache.next_fetch() else {
                state = wait(&self.queued, state, None);
                continue;
            };
            state.idle -= 1;
            drop(state);
            fetch.run();
            state = lock(&self.state);
            state.idle += 1;
            state.cache.finish_fetch();
            let _ = self.dispatch(state);
            self.fetched.notify_all();
            state = lock(&self.state);
        }
        state.idle -= 1;
        self.fetched.notify_all();
    }
}

/// One slow source, read through its run's cache. Dropping it frees the parts that were fetched for it.
pub(crate) struct Cached<'a> {
    run: Arc<ReadAhead>,
    id: usize,
    stored: Stored<'static>,
    /// The run's cancellation flag. Once it is set, a read fails instead of waiting for its part.
    cancel: Option<&'a AtomicBool>,
}

impl Cached<'_> {
    /// Announces that roughly these bytes will be read, in order. They are not fetched until a read
    /// starts within them. Then the rest of them are fetched ahead, and little beyond their end.
    pub(crate) fn expect(&self, bytes: Range<u64>) {
        lock(&self.run.shared.state).cache.expect(self.id, &self.stored, bytes);
    }

    /// Starts fetching all of the source as soon as earlier ones leave room, even before it is opened.
    pub(crate) fn expect_all(&self) {
        let mut state = lock(&self.run.shared.state);
        state.cache.expect_all(self.id, &self.stored);
        // If no thread can be started, the first read will fail in the same way and report it.
        let _ = self.run.shared.dispatch(state);
    }
}

impl ReadAt for Cached<'_> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.stored.len)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let (shared, cancel) = (&self.run.shared, self.cancel);
        let wanted = offset..self.stored.len.min(offset.saturating_add(buffer.len() as u64));
        if wanted.is_empty() {
            return Ok(0);
        }
        let mut state = lock(&shared.state);
        let part = state.cache.read(self.id, &self.stored, wanted);
        shared.dispatch(state)?;
        loop {
            if let Some(read) = part.copy_to(buffer, offset) {
                return read;
            }
            if cancel.is_some_and(|cancel| cancel.load(Relaxed)) {
                return Err(io::Error::other(Cancelled));
            }
            let state = lock(&shared.state);
            if !part.has_arrived() {
                drop(wait(&shared.fetched, state, cancel.map(|_| POLL)));
            }
        }
    }

    fn version(&self) -> Option<&str> {
        self.stored.bytes.version()
    }

    fn index(&self) -> Option<Box<dyn ReadAt>> {
        let index =
            (self.stored.len > TOO_SHORT_FOR_AN_INDEX).then(|| self.stored.bytes.index())??;
        let len = index.size().ok()?;
        Some(Box::new(self.run.add(index.into(), len, None)))
    }
}

impl Drop for Cached<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.run.shared.state);
        state.cache.remove(self.id);
        // The freed budget lets other sources fetch more, if there are any.
        if Arc::strong_count(&self.run) > 1 {
            let _ = self.run.shared.dispatch(state);
        }
    }
}
