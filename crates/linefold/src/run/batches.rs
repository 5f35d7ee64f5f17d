//! Mapping batches of records, for work that waits on something else, such as a server.
//!
//! The executor's workers each read their own chunk and keep a core busy. Here a batch may span chunks and
//! the workers are mostly blocked, so the work is divided differently: one *reader* thread fills the
//! batches, the *workers* only map them, and the *caller* only gives the results to the sink, in order.
//!
//! The threads pass batches to each other through one locked [`State`], and each kind of thread has its own
//! condition variable. The reader waits while too many batches have not reached the sink, which bounds the
//! memory. It may also be blocked on a pipe with a batch half full, so an idle worker takes that batch once
//! it has waited for [`BatchRules::linger`].

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use super::Work;
use super::chunks::SerialReader;
use super::failure::{Cancellation, Failure, catch};
use super::helpers::{join, spawn};
use crate::split::{BatchBuilder, ChunkOrigin, Job};
use crate::sync::{lock, wait};
use crate::{BoxError, Chunk, Error, RecordBatch};

/// How many batches may exist for each worker: one that is being mapped, and one that is being filled or
/// waits for the sink.
const BATCHES_PER_WORKER: usize = 2;
/// How often the caller looks at the flag that cancels the run.
const CANCEL_POLL: Duration = Duration::from_millis(10);

/// When a batch is complete.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BatchRules {
    pub(crate) max_records: usize,
    pub(crate) max_bytes: usize,
    /// What a record counts for against `max_bytes`, beyond its own bytes.
    pub(crate) overhead: usize,
    /// How long a batch's first record may wait for a pipe to fill the batch.
    pub(crate) linger: Duration,
}

impl BatchRules {
    /// Whether `batch` can take one more record, of `record_len` bytes.
    fn has_room(&self, batch: &BatchBuilder<'_>, record_len: usize) -> bool {
        let overhead = self.overhead.saturating_mul(batch.len() + 1);
        let bytes = (batch.record_bytes() + record_len).saturating_add(overhead);
        batch.len() < self.max_records && bytes <= self.max_bytes
    }

    /// What a batch adds to [`State::long_bytes`], given the length of its first record. That is 0 unless
    /// the record and its line feed exceed `max_bytes`.
    fn long_bytes(&self, record_len: usize) -> usize {
        if record_len >= self.max_bytes { record_len + 1 } else { 0 }
    }
}

type Map<'f, T> = &'f (dyn Fn(&RecordBatch<'_>) -> Result<T, BoxError> + Sync);
type Sink<'f, T> = &'f mut dyn FnMut(T, &RecordBatch<'_>) -> Result<(), Error>;

/// What the run's lock guards. A batch goes through the first four fields in turn.
struct State<'a, T> {
    /// The batch that the reader is filling, and when it got its first record. Whenever the lock is free,
    /// that batch has at least one record.
    filling: Option<(BatchBuilder<'a>, Instant)>,
    /// The batches that wait for a worker, in input order.
    full: VecDeque<RecordBatch<'a>>,
    /// The batches that wait for the sink, by their index.
    mapped: BTreeMap<u64, (RecordBatch<'a>, Result<T, Failure<'a>>)>,
    /// Empty batches, whose memory is used again.
    spare: Vec<BatchBuilder<'a>>,
    /// How many batches have been begun. `delivered <= started <= opened` always holds.
    opened: u64,
    /// How many batches have gone to a worker.
    started: u64,
    /// How many batches the sink has accepted, which is also the index of the one that it needs next.
    delivered: u64,
    /// The total length of the undelivered records that are too long to share a batch. It stays within
    /// `max_record`, unless there is only one such record.
    long_bytes: usize,
    /// How reading ended, once it has.
    end_of_input: Option<Result<(), Failure<'a>>>,
}

/// What the threads of one run share.
struct BatchRun<'a, T> {
    rules: BatchRules,
    has_pipe: bool,
    /// The most batches that may be opened and not yet delivered.
    max_pending: u64,
    max_record: usize,
    /// Set by the user's flag, or by the run itself when it fails or ends. After that, reading stops and no
    /// more batches go to a worker.
    cancellation: Cancellation<'a>,
    state: Mutex<State<'a, T>>,
    wake_reader: Condvar,
    wake_worker: Condvar,
    wake_caller: Condvar,
}

type Guard<'g, 'a, T> = MutexGuard<'g, State<'a, T>>;

/// Maps every batch of `work`'s records, and gives the results to `sink` in input order.
pub(crate) fn run_batches<T: Send>(
    work: Work<'_>,
    rules: BatchRules,
    map: Map<'_, T>,
    sink: Sink<'_, T>,
) -> Result<(), Error> {
    let workers = work.threads;
    let run = BatchRun {
        rules,
        has_pipe: work.jobs.iter().any(Job::has_pipe),
        max_pending: (BATCHES_PER_WORKER * workers) as u64,
        max_record: work.rules.max_record,
        cancellation: Cancellation::new(work.cancel),
        state: Mutex::new(State {
            filling: None,
            full: VecDeque::new(),
            mapped: BTreeMap::new(),
            spare: Vec::new(),
            opened: 0,
            started: 0,
            delivered: 0,
            long_bytes: 0,
            end_of_input: None,
        }),
        wake_reader: Condvar::new(),
        wake_worker: Condvar::new(),
        wake_caller: Condvar::new(),
    };
    // The run cancels itself at its end. That must not cut short the reading that `raise` may do.
    let users_cancellation = Cancellation::new(work.cancel);
    let outcome = thread::scope(|scope| {
        let mut threads = Vec::new();
        let outcome = catch(|| {
            for _ in 0..workers {
                threads.push(spawn(scope, || run.run_worker(map)).map_err(Error::io)?);
            }
            threads.push(spawn(scope, || run.run_reader(work)).map_err(Error::io)?);
            run.run_caller(sink)
        });
        run.stop(&run.lock());
        join(threads);
        outcome
    });
    outcome.map_err(|failure| failure.raise(&|| users_cancellation.poll()))
}

impl<'a, T> BatchRun<'a, T> {
    fn lock(&self) -> Guard<'_, 'a, T> {
        lock(&self.state)
    }

    /// Cancels the run and wakes every thread.
    ///
    /// The lock must be held. Otherwise a thread could poll, miss the wake-up, and then wait for ever.
    fn stop(&self, _locked: &Guard<'_, 'a, T>) {
        self.cancellation.cancel();
        for wake in [&self.wake_reader, &self.wake_worker, &self.wake_caller] {
            wake.notify_all();
        }
    }

    /// The reader's loop. The records before a failure still go out, since the caller looks at
    /// `end_of_input` only after the last batch.
    fn run_reader(&self, work: Work<'a>) {
        let end_of_input = catch(|| {
            let (mut reader, mut origin) = (SerialReader::new(work, true), None);
            while let Some(chunk) = reader.next(&self.cancellation)? {
                if !chunk.is_empty() {
                    self.add_records(&chunk, ChunkOrigin::advance(&mut origin, &chunk))?;
                }
            }
            Ok(())
        });
        let mut state = self.lock();
        self.close_batch(&mut state);
        state.end_of_input = Some(end_of_input);
        self.wake_caller.notify_one();
    }

    /// Copies the chunk's records into batches, and passes each batch on as it fills.
    fn add_records(&self, chunk: &Chunk<'a>, origin: &ChunkOrigin<'a>) -> Result<(), Error> {
        let mut state = self.lock();
        for record in chunk.records() {
            let has_room = |(batch, _): &(_, _)| self.rules.has_room(batch, record.len());
            if !state.filling.as_ref().is_some_and(has_room) {
                state = self.open_batch(state, record.len())?;
            }
            state.filling.as_mut().expect("a batch is open").0.push(record, origin);
        }
        // The next read may block. An idle worker is woken so that it waits with a timeout, and takes the
        // partial batch if that runs out.
        if self.has_pipe {
            self.wake_worker.notify_one();
        }
        Ok(())
    }

    /// Passes the batch that is being filled, if there is one, on to the workers.
    fn close_batch(&self, state: &mut State<'a, T>) {
        state.full.extend(state.filling.take().map(|(batch, _)| batch.finish(state.opened - 1)));
        self.wake_worker.notify_one();
    }

    /// Begins the next batch, once the limits leave room for it and for its first record.
    fn open_batch<'g>(
        &self,
        mut state: Guard<'g, 'a, T>,
        record_len: usize,
    ) -> Result<Guard<'g, 'a, T>, Error> {
        self.close_batch(&mut state);
        let long_bytes = self.rules.long_bytes(record_len);
        let is_too_long = |held| long_bytes > 0 && held > 0 && held + long_bytes > self.max_record;
        while state.opened - state.delivered >= self.max_pending || is_too_long(state.long_bytes) {
            if self.cancellation.poll() {
                return Err(Error::cancelled());
            }
            state = wait(&self.wake_reader, state, None);
        }
        state.opened += 1;
        state.long_bytes += long_bytes;
        state.filling = Some((state.spare.pop().unwrap_or_default(), Instant::now()));
        Ok(state)
    }

    /// How much longer the batch that is being filled may wait for more records. It is zero for a batch
    /// with no room left. `None` if there is no such batch, or no input is a pipe.
    fn time_to_linger(&self, state: &State<'a, T>) -> Option<Duration> {
        let (batch, since) = state.filling.as_ref().filter(|_| self.has_pipe)?;
        let linger = if self.rules.has_room(batch, 0) { self.rules.linger } else { Duration::ZERO };
        Some(linger.saturating_sub(since.elapsed()))
    }

    /// Each worker's loop.
    fn run_worker(&self, map: Map<'_, T>) {
        let mut state = self.lock();
        while !self.cancellation.poll() {
            let Some(batch) = state.full.pop_front() else {
                match self.time_to_linger(&state) {
                    Some(Duration::ZERO) => self.close_batch(&mut state),
                    timeout => state = wait(&self.wake_worker, state, timeout),
                }
                continue;
            };
            state.started += 1;
            drop(state);
            // This worker may have been the one that waited for a partial batch to time out. Another
            // must take that over.
            self.wake_worker.notify_one();
            let result = catch(|| map(&batch).map_err(|cause| batch.blame(cause).into()));
            state = self.lock();
            if result.is_err() {
                self.stop(&state);
            }
            state.mapped.insert(batch.index(), (batch, result));
            self.wake_caller.notify_one();
        }
    }

    /// The caller's loop. After a cancellation it still delivers the batches that workers had started.
    fn run_caller(&self, sink: Sink<'_, T>) -> Result<(), Failure<'a>> {
        let mut state = self.lock();
        loop {
            let next = state.delivered;
            if let Some((batch, result)) = state.mapped.remove(&next) {
                drop(state);
                sink(result?, &batch)?;
                let long_bytes = self.rules.long_bytes(batch.record(0).len());
                // A long record's memory is freed, or else every batch would come to hold that much.
                let spare = (long_bytes == 0).then(|| batch.recycle());
                state = self.lock();
                state.delivered += 1;
                state.long_bytes -= long_bytes;
                state.spare.extend(spare);
                self.wake_reader.notify_one();
            } else if next == state.opened
                && let Some(end_of_input) = state.end_of_input.take()
            {
                return end_of_input;
            } else if self.cancellation.poll() && next == state.started {
                return Err(Error::cancelled().into());
            } else {
                let timeout = self.cancellation.needs_polling().then_some(CANCEL_POLL);
                state = wait(&self.wake_caller, state, timeout);
            }
        }
    }
}
