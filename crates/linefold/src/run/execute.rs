//! The one executor, on which every operation is built.
//!
//! The calling thread is the first worker, and starts the others once there is work for them. In an
//! ordered run it also feeds the sink, between chunks of its own.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use super::pool::{Duties, Pool, Reading};
use super::schedule::{JobNumber, Key, Place, Schedule, Task};
use super::{Reporter, Work};
use crate::source::{Buffer, or_panic};
use crate::split::{Draw, Feed, Job, Rules};
use crate::sync::{lock, wait};
use crate::{Chunk, Error, ErrorKind};

/// How many results may wait for the sink, for each thread.
const WINDOW_PER_THREAD: usize = 4;

/// How long a sink that asks for it is left without a call.
pub(crate) const LULL: Duration = Duration::from_millis(100);

/// What a chunk came to: a value for the sink, perhaps of only the records before an error.
pub(crate) type Mapped<T> = (Option<T>, Result<(), Error>);

pub(crate) type Sink<'s, T> = &'s mut dyn FnMut(T) -> Result<(), Error>;

/// What workers do: each maps chunks with a state of its own, and the states are merged.
pub(crate) struct Fold<'f, S, T> {
    pub(crate) init: &'f (dyn Fn() -> S + Sync),
    pub(crate) map: &'f (dyn Fn(&mut S, &Chunk<'_>) -> Mapped<T> + Sync),
    pub(crate) merge: &'f (dyn Fn(S, S) -> S + Sync),
    /// Makes a value to wake the sink with, each time that a pipe has kept it waiting for [`LULL`].
    pub(crate) in_lull: Option<&'f (dyn Fn() -> T + Sync)>,
}

impl<'f, T> Fold<'f, (), T> {
    pub(crate) fn stateless(map: &'f (dyn Fn(&mut (), &Chunk<'_>) -> Mapped<T> + Sync)) -> Self {
        Self { init: &|| (), map, merge: &|(), ()| (), in_lull: None }
    }
}

/// Why a run ends before its input does.
enum Ending<'a> {
    Cancelled,
    /// With the file's text that a checksum should confirm before the error is believed.
    Failed(Error, Option<(Arc<Feed<'a>>, u64)>),
    Panicked(Box<dyn Any + Send>),
}

struct State<'a, S, T> {
    schedule: Schedule<'a>,
    /// Each with whether it is the last of its file.
    results: BTreeMap<Key, (Option<T>, bool)>,
    ending: Option<(Key, Ending<'a>)>,
    /// The merged states of the workers that are done.
    merged: Option<S>,
    workers_asleep: usize,
    caller_asleep: bool,
}

struct Run<'a, 'f, S, T> {
    fold: Fold<'f, S, T>,
    rules: Rules<'a>,
    draw: Draw,
    pool: Pool,
    is_ordered: bool,
    cancel: Option<&'a AtomicBool>,
    reporter: Option<Reporter<'a>>,
    state: Mutex<State<'a, S, T>>,
    wake_worker: Condvar,
    wake_caller: Condvar,
    /// The job of `ending`, for waits inside sources to poll without the lock.
    ended_job: AtomicU64,
    cancelled: AtomicBool,
}

/// What a thread keeps between its tasks.
struct Worker<S> {
    state: Option<S>,
    spare: Buffer,
    cpu_time: Option<Reading>,
}

/// What a task came to. Filled in as it goes, so that a panic leaves what was known.
struct Outcome<'a, T> {
    key: Key,
    feed: Option<Arc<Feed<'a>>>,
    /// Set if there was a piece.
    result: Option<(Option<T>, bool)>,
    long_bytes: usize,
    ending: Option<Ending<'a>>,
}

type Guard<'r, 'a, S, T> = MutexGuard<'r, State<'a, S, T>>;

impl Work<'_> {
    /// Maps every chunk, gives the results to `sink` in input order, and returns the merged state.
    pub(crate) fn execute<S: Send, T: Send>(
        self,
        fold: Fold<'_, S, T>,
        sink: Option<Sink<'_, T>>,
    ) -> Result<S, Error> {
        if let Some(chunk) = &self.only_chunk {
            let mut state = (fold.init)();
            let (value, mapped) = (fold.map)(&mut state, chunk);
            sink.zip(value).map(|(sink, value)| sink(value)).transpose()?;
            return mapped.map(|()| state);
        }
        let draw = self.draw(fold.in_lull.is_some());
        let Self { jobs, rules, threads, cancel, reporter, .. } = self;
        let window = if sink.is_some() { WINDOW_PER_THREAD * threads } else { usize::MAX };
        // A caller that waited on a pipe could not deliver what the other workers finish meanwhile.
        let only_sinks = sink.is_some()
            && (threads > 1 || fold.in_lull.is_some())
            && jobs.iter().any(|job| job.has_pipe());
        let has_many_jobs = jobs.len() > 1;
        let schedule = Schedule::new(jobs, &rules, window);
        let state = State {
            schedule,
            results: BTreeMap::new(),
            ending: None,
            merged: None,
            workers_asleep: 0,
            caller_asleep: false,
        };
        let run = Run {
            fold,
            rules,
            draw,
            pool: Pool::new(threads, !only_sinks),
            is_ordered: sink.is_some(),
            cancel,
            reporter,
            state: Mutex::new(state),
            wake_worker: Condvar::new(),
            wake_caller: Condvar::new(),
            ended_job: u64::MAX.into(),
            cancelled: false.into(),
        };
        let fail =
            |error| run.end(run.lock(), Key::default(), Ending::Failed(Error::io(error), None));
        run.pool.run(Duties { help: &|| run.help(), fail: &fail }, |start_helpers| {
            let has_helpers = has_many_jobs && start_helpers(u64::MAX);
            run.lead(sink, only_sinks, has_helpers, start_helpers);
        });
        run.conclude()
    }
}

impl<'a, S, T> Run<'a, '_, S, T> {
    fn lock(&self) -> Guard<'_, 'a, S, T> {
        lock(&self.state)
    }

    /// Once true, this stays so even if the user clears the flag, since a read may have been given up.
    fn is_cancelled(&self) -> bool {
        if self.cancel.is_some_and(|cancel| cancel.load(Relaxed)) {
            self.cancelled.store(true, Relaxed);
        }
        self.cancelled.load(Relaxed)
    }

    /// The calling thread's loop. `start_helpers` is told how many blocks are left.
    fn lead(
        &self,
        mut sink: Option<Sink<'_, T>>,
        only_sinks: bool,
        mut has_helpers: bool,
        start_helpers: &dyn Fn(u64) -> bool,
    ) {
        let mut worker = Worker { state: None, spare: Buffer::default(), cpu_time: None };
        let (mut state, mut has_cancelled) = (self.lock(), false);
        loop {
            let awaited = state.schedule.awaited;
            let wanted = state.ending.as_ref().is_none_or(|(key, ending)| {
                awaited < *key || (awaited == *key && !matches!(ending, Ending::Cancelled))
            });
            if (state.schedule.has_more() || !state.results.is_empty())
                && !has_cancelled
                && self.is_cancelled()
            {
                has_cancelled = true;
                self.end(state, Key::default(), Ending::Cancelled);
            } else if let Some(sink) = sink.as_mut().filter(|_| wanted)
                && let Some((value, last)) = state.results.remove(&awaited)
            {
                state.schedule.await_next(last);
                state.schedule.deliver();
                self.wake_next(state);
                self.sink(sink, awaited, value);
            } else if !(only_sinks && has_helpers)
                && let Some(task) = state.schedule.claim()
            {
                drop(state);
                self.perform(task, &mut worker, &mut |blocks_left| {
                    has_helpers = start_helpers(blocks_left)
                });
            } else if state.schedule.has_more() || (self.is_ordered && !state.schedule.is_idle()) {
                state.caller_asleep = true;
                state = wait(&self.wake_caller, state, self.fold.in_lull.map(|_| LULL));
                let is_lull = |_: &_| state.caller_asleep && state.ending.is_none();
                let Some((sink, make)) = sink.as_mut().zip(self.fold.in_lull).filter(is_lull)
                else {
                    continue;
                };
                drop(state);
                self.sink(sink, awaited, Some(make()));
            } else {
                drop(state);
                return self.retire(worker);
            }
            state = self.lock();
        }
    }

    /// Every other thread's loop.
    fn help(&self) {
        let mut worker = Worker { state: None, spare: Buffer::default(), cpu_time: None };
        let mut state = self.lock();
        while state.schedule.has_more() {
            if self.is_cancelled() {
                self.end(state, Key::default(), Ending::Cancelled);
            } else if let Some(task) = state.schedule.claim() {
                self.wake_next(state);
                self.perform(task, &mut worker, &mut |_| {});
            } else {
                state.workers_asleep += 1;
                state = wait(&self.wake_worker, state, None);
                state.workers_asleep -= 1;
                continue;
            }
            state = self.lock();
        }
        self.wake_next(state);
        self.retire(worker);
    }

    /// Unlocks, and wakes one worker. If that finds work, or that there is no more, it wakes the next.
    fn wake_next(&self, state: Guard<'_, 'a, S, T>) {
        let any_asleep = state.workers_asleep > 0;
        drop(state);
        if any_asleep {
            self.wake_worker.notify_one();
        }
    }

    /// Unlocks after a change that the caller or a worker may be waiting for.
    fn announce(&self, mut state: Guard<'_, 'a, S, T>) {
        let caller_asleep = std::mem::take(&mut state.caller_asleep);
        self.wake_next(state);
        if caller_asleep {
            self.wake_caller.notify_one();
        }
    }

    /// Ends the run at `key`, unless it already ends earlier.
    fn end(&self, mut state: Guard<'_, 'a, S, T>, key: Key, ending: Ending<'a>) {
        let mut loser = Some((key, ending));
        if state.ending.as_ref().is_none_or(|(ended, _)| key <= *ended) {
            std::mem::swap(&mut state.ending, &mut loser);
            self.ended_job.store(key.job, Relaxed);
        }
        // Both are dropped after the lock, since that can run users' code.
        let _abandoned = state.schedule.abandon_from(key.job);
        self.announce(state);
    }

    fn sink(&self, sink: &mut Sink<'_, T>, key: Key, value: Option<T>) {
        let Some(value) = value else { return };
        let ending = match panic::catch_unwind(AssertUnwindSafe(|| sink(value))) {
            Ok(Ok(())) => return,
            Ok(Err(error)) => Ending::Failed(error, None),
            Err(payload) => Ending::Panicked(payload),
        };
        self.end(self.lock(), key, ending);
    }

    fn perform(&self, task: Task<'a>, worker: &mut Worker<S>, on_more: &mut dyn FnMut(u64)) {
        // Until a block is known, a failure counts as later than all that were pulled.
        let key = Key { job: task.job, block: u64::MAX };
        let mut outcome = Outcome { key, feed: None, result: None, long_bytes: 0, ending: None };
        let attempt = AssertUnwindSafe(|| self.pull_and_map(task, worker, &mut outcome, on_more));
        if let Err(payload) = panic::catch_unwind(attempt) {
            outcome.ending = Some(Ending::Panicked(payload));
        }
        self.pool.note_use(&mut worker.cpu_time);
        let Outcome { key, feed, result, long_bytes, ending } = outcome;
        let mut state = self.lock();
        state.schedule.long_bytes -= long_bytes;
        state.schedule.finish(
            key.job,
            feed.as_deref(),
            result.as_ref().is_none_or(|(_, last)| *last),
        );
        match result.filter(|_| self.is_ordered) {
            Some(result) => drop(state.results.insert(key, result)),
            None => state.schedule.deliver(),
        }
        let report = self.reporter.as_ref().map(|reporter| (reporter, state.schedule.bytes_done()));
        match ending {
            Some(ending) => self.end(state, key, ending),
            None => self.announce(state),
        }
        if let Some((reporter, done)) = report
            && let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| reporter.report(done)))
        {
            self.end(self.lock(), key, Ending::Panicked(payload));
        }
    }

    fn pull_and_map(
        &self,
        task: Task<'a>,
        worker: &mut Worker<S>,
        outcome: &mut Outcome<'a, T>,
        on_more: &mut dyn FnMut(u64),
    ) {
        let is_new = matches!(task.from, Place::Unopened(_));
        let has_ended = || self.ended_job.load(Relaxed) <= task.job;
        let stop = || has_ended() || self.is_cancelled();
        let feed = &*outcome.feed.insert(match task.from {
            Place::Open(feed) => feed,
            Place::Unopened(job) => match Feed::open(*job, &self.rules, self.draw, &stop) {
                Ok(feed) => Arc::new(feed),
                Err(error) => return outcome.ending = Some(Ending::Failed(error, None)),
            },
        });
        if is_new {
            self.add_entries(task.job, feed.later_jobs(None), on_more);
        }
        let Some(mut piece) = feed.pull(&mut worker.spare, &stop) else { return };
        if piece.last {
            self.add_entries(task.job, feed.later_jobs(Some(&mut piece)), on_more);
        }
        outcome.key.block = piece.index;
        let len = piece.chunk.as_ref().map_or(0, |chunk| chunk.len());
        outcome.long_bytes = if len > self.rules.ordinary_len() { len } else { 0 };
        if (is_new && !piece.last) || outcome.long_bytes > 0 {
            let mut state = self.lock();
            state.schedule.long_bytes += outcome.long_bytes;
            if is_new {
                state.schedule.share(task.job, feed);
            }
            self.announce(state);
        }
        if !piece.last && feed.has_passed(self.draw.pipes.inline_until) {
            on_more(feed.blocks_left());
        }
        if has_ended() && self.lock().ending.as_ref().is_some_and(|(key, _)| *key < outcome.key) {
            return;
        }

        let (mut value, mut failure) = (None, piece.error.map(|error| (error, u64::MAX)));
        if let Some(chunk) = piece.chunk {
            let mapped;
            (value, mapped) =
                (self.fold.map)(worker.state.get_or_insert_with(self.fold.init), &chunk);
            failure = mapped.err().map(|error| (error, chunk.bookmark().offset)).or(failure);
            if outcome.long_bytes == 0 {
                chunk.recycle(&mut worker.spare);
            }
        }
        outcome.result = Some((value, piece.last));
        outcome.ending = failure.map(|(error, text_end)| {
            let may_be_garbage = !matches!(error.kind(), ErrorKind::Io | ErrorKind::Unsupported);
            Ending::Failed(error, may_be_garbage.then(|| (Arc::clone(feed), text_end)))
        });
    }

    fn add_entries(&self, job: JobNumber, entries: Vec<Job<'a>>, on_more: &mut dyn FnMut(u64)) {
        if !entries.is_empty() {
            let mut state = self.lock();
            state.schedule.add_entries(job, entries);
            self.announce(state);
            on_more(u64::MAX);
        }
    }

    /// Merges a finished worker's state with those of the others, pairwise and so in parallel.
    fn retire(&self, worker: Worker<S>) {
        let Some(mut mine) = worker.state else { return };
        loop {
            let mut state = self.lock();
            let Some(theirs) = state.merged.take() else { return state.merged = Some(mine) };
            let has_ended = state.ending.is_some();
            drop(state);
            if has_ended {
                return;
            }
            match panic::catch_unwind(AssertUnwindSafe(|| (self.fold.merge)(theirs, mine))) {
                Ok(both) => mine = both,
                Err(payload) => {
                    return self.end(
                        self.lock(),
                        Key { job: u64::MAX, block: 0 },
                        Ending::Panicked(payload),
                    );
                }
            }
        }
    }

    fn conclude(&self) -> Result<S, Error> {
        let mut state = self.lock();
        let (ending, merged) = (state.ending.take(), state.merged.take());
        drop(state);
        match ending.map(|(_, ending)| ending) {
            Some(Ending::Panicked(payload)) => panic::resume_unwind(payload),
            _ if self.cancelled.load(Relaxed) => Err(Error::cancelled()),
            Some(Ending::Failed(mut error, unchecked)) => {
                error.0.damage = unchecked
                    .and_then(|(feed, end)| feed.damage_before(end, &|| self.is_cancelled()));
                Err(or_panic(error))
            }
            Some(Ending::Cancelled) => Ok(merged.unwrap_or_else(self.fold.init)),
            None => self.rules.check_whole().map(|()| merged.unwrap_or_else(self.fold.init)),
        }
    }
}
