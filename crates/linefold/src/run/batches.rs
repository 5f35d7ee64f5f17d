//! Workers for batches, fed by [`Chunks`].
//!
//! The executor's workers each read their own chunk, and keep a core busy. These wait on a remote sink,
//! and their batches span chunks, so one more thread reads and fills, and the caller only feeds the sink.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use super::{Chunks, Work};
use crate::collect::{Position, RecordFile};
use crate::source::cannot_start;
use crate::sync::{lock, wait};
use crate::{BoxError, Chunk, Error, RecordBatch};

/// One being mapped, and one that is being filled or waits for the sink.
const BATCHES_PER_WORKER: usize = 2;
/// How often the caller looks at the flag that cancels the run.
const CANCEL_POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug)]
pub(crate) struct BatchRules {
    pub(crate) max_records: usize,
    pub(crate) max_bytes: usize,
    /// What a record counts for beyond its own bytes.
    pub(crate) overhead: usize,
    pub(crate) linger: Duration,
}

impl BatchRules {
    fn has_room(&self, batch: &RecordBatch<'_>, record_len: usize) -> bool {
        let overhead = self.overhead.saturating_mul(batch.len() + 1);
        let bytes = (batch.bytes().len() - batch.len() + record_len).saturating_add(overhead);
        batch.len() < self.max_records && bytes <= self.max_bytes
    }

    /// What a batch of `len` bytes takes from the budget for long records.
    fn long_bytes(&self, len: usize) -> usize {
        if len > self.max_bytes { len } else { 0 }
    }
}

type Map<'f, T> = &'f (dyn Fn(&RecordBatch<'_>) -> Result<T, BoxError> + Sync);
type Sink<'f, T> = &'f mut dyn FnMut(T, &RecordBatch<'_>) -> Result<(), Error>;
/// A result, or the payload of a panic.
type Caught<T> = thread::Result<Result<T, Error>>;

/// A batch goes through the first four fields in turn.
struct State<'a, T> {
    /// With the time of its first record.
    filling: Option<(RecordBatch<'a>, Instant)>,
    full: VecDeque<RecordBatch<'a>>,
    mapped: BTreeMap<u64, (RecordBatch<'a>, Caught<T>)>,
    spare: Vec<RecordBatch<'a>>,
    /// How many batches have been given a first record, a worker, and to the sink.
    opened: u64,
    started: u64,
    delivered: u64,
    long_bytes: usize,
    /// How reading ended, once it has.
    read: Option<Caught<()>>,
}

struct Run<'a, T> {
    rules: BatchRules,
    has_pipe: bool,
    window: u64,
    max_record: usize,
    cancel: Option<&'a AtomicBool>,
    /// No more is read, and no more batches start.
    stopped: AtomicBool,
    state: Mutex<State<'a, T>>,
    wake_reader: Condvar,
    wake_worker: Condvar,
    wake_caller: Condvar,
}

type Guard<'g, 'a, T> = MutexGuard<'g, State<'a, T>>;

pub(crate) fn run_batches<T: Send>(
    work: Work<'_>,
    rules: BatchRules,
    map: Map<'_, T>,
    sink: Sink<'_, T>,
) -> Result<(), Error> {
    let workers = work.threads;
    let run = Run {
        rules,
        has_pipe: work.jobs.iter().any(|job| job.has_pipe()),
        window: (BATCHES_PER_WORKER * workers) as u64,
        max_record: work.rules.max_record,
        cancel: work.cancel,
        stopped: false.into(),
        state: Mutex::new(State {
            filling: None,
            full: VecDeque::new(),
            mapped: BTreeMap::new(),
            spare: Vec::new(),
            opened: 0,
            started: 0,
            delivered: 0,
            long_bytes: 0,
            read: None,
        }),
        wake_reader: Condvar::new(),
        wake_worker: Condvar::new(),
        wake_caller: Condvar::new(),
    };
    let ending = thread::scope(|scope| {
        let mut threads = Vec::new();
        let ending = panic::catch_unwind(AssertUnwindSafe(|| {
            let builder = || thread::Builder::new().name("linefold".into());
            let failed = |error| Error::io(cannot_start(error));
            for _ in 0..workers {
                threads.push(builder().spawn_scoped(scope, || run.work(map)).map_err(failed)?);
            }
            threads.push(builder().spawn_scoped(scope, || run.read(work)).map_err(failed)?);
            run.deliver(sink)
        }));
        run.stop(&run.lock());
        // The scope alone would return while the threads are still exiting.
        for thread in threads {
            thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
        }
        ending
    });
    resume_panic(ending)
}

fn resume_panic<T>(caught: Caught<T>) -> Result<T, Error> {
    caught.unwrap_or_else(|payload| panic::resume_unwind(payload))
}

impl<'a, T> Run<'a, T> {
    fn lock(&self) -> Guard<'_, 'a, T> {
        lock(&self.state)
    }

    /// Needs the lock, so that no thread is between its look at the flag and its wait.
    fn stop(&self, _locked: &Guard<'_, 'a, T>) {
        self.stopped.store(true, Relaxed);
        for wake in [&self.wake_reader, &self.wake_worker, &self.wake_caller] {
            wake.notify_all();
        }
    }

    fn is_stopped(&self, locked: &Guard<'_, 'a, T>) -> bool {
        if !self.stopped.load(Relaxed) && self.cancel.is_some_and(|cancel| cancel.load(Relaxed)) {
            self.stop(locked);
        }
        self.stopped.load(Relaxed)
    }

    /// The reading thread.
    fn read(&self, work: Work<'a>) {
        let read = panic::catch_unwind(AssertUnwindSafe(|| {
            let mut reached = None;
            Chunks::until(work, &|| self.stopped.load(Relaxed))
                .try_for_each(|chunk| self.fill(&chunk?, &mut reached))
        }));
        let mut state = self.lock();
        self.seal(&mut state);
        state.read = Some(read);
        self.wake_caller.notify_one();
    }

    /// Adds a chunk's records. `reached` is the file of the last record, and the lines read of it.
    fn fill(
        &self,
        chunk: &Chunk<'a>,
        reached: &mut Option<(Arc<RecordFile<'a>>, u64)>,
    ) -> Result<(), Error> {
        if chunk.is_empty() {
            return Ok(());
        }
        reached.take_if(|(file, _)| file.index != chunk.file_index());
        let (file, lines_down) = reached.get_or_insert_with(|| {
            let (path, header) = (chunk.path().map(Into::into), chunk.header().to_vec());
            let first_line = chunk.first_line_finder();
            (Arc::new(RecordFile { index: chunk.file_index(), path, header, first_line }), 0)
        });
        let (framing, mut counted) = (chunk.framing(), 0);
        let mut state = self.lock();
        for record in chunk.records() {
            let has_room = |(batch, _): &(_, _)| self.rules.has_room(batch, record.len());
            if !state.filling.as_ref().is_some_and(has_room) {
                state = self.open(state, record.len())?;
            }
            let (batch, _) = state.filling.as_mut().expect("a batch is open");
            // Blank lines and comments may come between the records of CSV.
            if !framing.is_lines() {
                let start = (record.offset() - chunk.offset()) as usize;
                *lines_down += framing.count_line_ends(&chunk[counted..start]);
                counted = start;
            }
            let position = Position { offset: record.offset(), lines_down: *lines_down };
            batch.push(&record, file, position, record.bookmark());
            *lines_down += u64::from(framing.is_lines());
        }
        if !framing.is_lines() {
            *lines_down += framing.count_line_ends(&chunk[counted..]);
        }
        if self.has_pipe {
            self.wake_worker.notify_one();
        }
        Ok(())
    }

    fn seal(&self, state: &mut State<'a, T>) {
        state.full.extend(state.filling.take().map(|(batch, _)| batch));
        self.wake_worker.notify_one();
    }

    /// Begins the next batch, once there is memory for it and for its first record.
    fn open<'g>(
        &self,
        mut state: Guard<'g, 'a, T>,
        record_len: usize,
    ) -> Result<Guard<'g, 'a, T>, Error> {
        self.seal(&mut state);
        let long_bytes = self.rules.long_bytes(record_len + 1);
        while state.opened - state.delivered >= self.window
            || (long_bytes.min(state.long_bytes) > 0
                && state.long_bytes + long_bytes > self.max_record)
        {
            if self.is_stopped(&state) {
                return Err(Error::cancelled());
            }
            state = wait(&self.wake_reader, state, None);
        }
        let mut batch = state.spare.pop().unwrap_or_else(RecordBatch::new);
        batch.restart(state.opened);
        state.opened += 1;
        state.long_bytes += long_bytes;
        state.filling = Some((batch, Instant::now()));
        Ok(state)
    }

    /// How much longer the batch that is filling may wait for a pipe. `None` is for ever.
    fn patience(&self, state: &State<'a, T>) -> Option<Duration> {
        let (batch, since) = state.filling.as_ref().filter(|_| self.has_pipe)?;
        let linger = if self.rules.has_room(batch, 0) { self.rules.linger } else { Duration::ZERO };
        Some(linger.saturating_sub(since.elapsed()))
    }

    /// Each worker's loop.
    fn work(&self, map: Map<'_, T>) {
        let mut state = self.lock();
        while !self.is_stopped(&state) {
            let Some(batch) = state.full.pop_front() else {
                match self.patience(&state) {
                    Some(Duration::ZERO) => self.seal(&mut state),
                    patience => state = wait(&self.wake_worker, state, patience),
                }
                continue;
            };
            state.started += 1;
            drop(state);
            // This worker may have been the one that kept the time for a lingering batch.
            self.wake_worker.notify_one();
            let attempt = || map(&batch).map_err(|cause| batch.blame(cause));
            let result = panic::catch_unwind(AssertUnwindSafe(attempt));
            state = self.lock();
            if !matches!(result, Ok(Ok(_))) {
                self.stop(&state);
            }
            state.mapped.insert(batch.index(), (batch, result));
            self.wake_caller.notify_one();
        }
    }

    /// The calling thread's loop.
    fn deliver(&self, sink: Sink<'_, T>) -> Result<(), Error> {
        let mut state = self.lock();
        loop {
            let next = state.delivered;
            if let Some((batch, result)) = state.mapped.remove(&next) {
                drop(state);
                sink(resume_panic(result)?, &batch)?;
                state = self.lock();
                state.delivered += 1;
                match self.rules.long_bytes(batch.bytes().len()) {
                    0 => state.spare.push(batch),
                    long_bytes => state.long_bytes -= long_bytes,
                }
                self.wake_reader.notify_one();
            } else if next == state.opened
                && let Some(read) = state.read.take()
            {
                drop(state);
                return resume_panic(read);
            } else if self.is_stopped(&state) && next == state.started {
                return Err(Error::cancelled());
            } else {
                state = wait(&self.wake_caller, state, self.cancel.map(|_| CANCEL_POLL));
            }
        }
    }
}
