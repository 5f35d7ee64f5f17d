//! The executor, which maps chunks on several threads. Every parallel operation but `batches` is built
//! on it.
//!
//! A *job* is one file, or one entry of an archive. A *task* reads the next block of a job, cuts a chunk
//! of whole records from it, and maps the chunk. Each thread repeats three steps:
//!
//! 1. With the run's one lock held, claim a task from the [`Scheduler`].
//! 2. Without the lock, read and map ([`task`]).
//! 3. With the lock, hand in the result.
//!
//! The *caller*, which is the thread that began the run, is the first worker. It starts the *helpers* once
//! there is work for them. If the run has a *sink*, the caller also gives it the results in input order,
//! between tasks of its own. [`loops`] has both kinds of thread.
//!
//! A run that ends early does so at a block. Earlier blocks are still mapped and given to the sink, and
//! one of them may fail in its turn, so the failure that the user gets is the first in the input.

mod loops;
mod task;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use super::failure::{Cancellation, Failure};
use super::helpers::Helpers;
use super::scheduler::{BlockId, JobNumber, Scheduler};
use super::{Reporter, Work};
use crate::split::{Concurrency, Job, Rules};
use crate::sync::lock;
use crate::{Chunk, Error};

/// How many results may wait for the sink, for each thread.
const PENDING_PER_THREAD: usize = 4;

/// How long the sink goes without a call before it is given a value from [`Fold::when_idle`].
pub(crate) const IDLE_INTERVAL: Duration = Duration::from_millis(100);

/// A chunk's value for the sink, and its error. With both, the value is for the records before the error.
pub(crate) type Mapped<T> = (Option<T>, Result<(), Error>);

/// Takes values in input order, on the calling thread.
pub(crate) type Sink<'s, T> = &'s mut dyn FnMut(T) -> Result<(), Error>;

/// What workers do: each maps chunks with a state `S` of its own, and the states are merged at the end.
pub(crate) struct Fold<'f, S, T> {
    pub(crate) init: &'f (dyn Fn() -> S + Sync),
    pub(crate) map: &'f (dyn Fn(&mut S, &Chunk<'_>) -> Mapped<T> + Sync),
    pub(crate) merge: &'f (dyn Fn(S, S) -> S + Sync),
    /// Makes a value for the sink each time that it has waited for [`IDLE_INTERVAL`], so that it can flush what it
    /// holds while a pipe is idle.
    pub(crate) when_idle: Option<&'f (dyn Fn() -> T + Sync)>,
}

impl<'f, T> Fold<'f, (), T> {
    pub(crate) fn stateless(map: &'f (dyn Fn(&mut (), &Chunk<'_>) -> Mapped<T> + Sync)) -> Self {
        Self { init: &|| (), map, merge: &|(), ()| (), when_idle: None }
    }
}

/// What the threads of one run share.
struct Executor<'a, 'f, S, T> {
    fold: Fold<'f, S, T>,
    rules: Rules<'a>,
    concurrency: Concurrency,
    helpers: Helpers,
    has_sink: bool,
    /// Whether the caller goes on taking tasks once it has helpers. It doesn't if it has a sink to feed
    /// and an input is a pipe, since finished results would wait for as long as its read blocked.
    caller_maps: bool,
    cancellation: Cancellation<'a>,
    reporter: Option<Reporter<'a>>,
    state: Mutex<State<'a, S, T>>,
    wake_helper: Condvar,
    wake_caller: Condvar,
    /// The job of [`State::early_end`], or the highest number while there is none. This copy lets a
    /// blocked read see that it is no longer wanted, without the lock.
    ended_job: AtomicU64,
}

/// What the run's lock guards. None of the user's closures runs while that is held.
struct State<'a, S, T> {
    scheduler: Scheduler<'a>,
    /// The results that the sink has not had yet. Always empty if there is no sink.
    results: BTreeMap<BlockId, BlockResult<T>>,
    /// The earliest end so far. It only ever moves to an earlier block.
    early_end: Option<EarlyEnd<'a>>,
    /// The states of the workers that have finished, merged into one.
    merged: Option<S>,
    /// Who is waiting on each condition variable. These save a system call when nobody is.
    helpers_asleep: usize,
    is_caller_asleep: bool,
}

type Guard<'r, 'a, S, T> = MutexGuard<'r, State<'a, S, T>>;

struct BlockResult<T> {
    /// `None` if the block gave no chunk, as in the middle of a long record, or if mapping it failed.
    value: Option<T>,
    /// Whether this is its job's last block.
    is_last: bool,
}

/// Where and why a run ends before its input does.
struct EarlyEnd<'a> {
    at: BlockId,
    /// `None` if the run is cancelled.
    failure: Option<Failure<'a>>,
}

impl Work<'_> {
    /// Maps every chunk, gives the values to `sink` in input order, and returns the merged state.
    pub(crate) fn execute<S: Send, T: Send>(
        self,
        fold: Fold<'_, S, T>,
        sink: Option<Sink<'_, T>>,
    ) -> Result<S, Error> {
        let has_many_jobs = self.jobs.len() > 1;
        let executor = Executor::new(self, fold, sink.is_some());
        let cannot_start = |error| executor.fail(BlockId::FIRST, Error::io(error).into());
        executor.helpers.scope(&|| executor.run_helper(), &cannot_start, |starter| {
            // With one job, the caller's first task finds out whether there is more than a block.
            if has_many_jobs {
                starter.start(u64::MAX);
            }
            executor.run_caller(sink, starter);
        });
        executor.conclude()
    }
}

impl<'a, 'f, S, T> Executor<'a, 'f, S, T> {
    fn new(work: Work<'a>, fold: Fold<'f, S, T>, has_sink: bool) -> Self {
        let concurrency = work.concurrency(fold.when_idle.is_some());
        let Work { jobs, rules, threads, cancel, reporter, .. } = work;
        let must_attend_sink = has_sink && (threads > 1 || fold.when_idle.is_some());
        let caller_maps = !(must_attend_sink && jobs.iter().any(Job::has_pipe));
        let max_pending = if has_sink { PENDING_PER_THREAD * threads } else { usize::MAX };
        let state = State {
            scheduler: Scheduler::new(jobs, &rules, max_pending),
            results: BTreeMap::new(),
            early_end: None,
            merged: None,
            helpers_asleep: 0,
            is_caller_asleep: false,
        };
        Self {
            fold,
            rules,
            concurrency,
            helpers: Helpers::new(threads, caller_maps),
            has_sink,
            caller_maps,
            cancellation: Cancellation::new(cancel),
            reporter,
            state: Mutex::new(state),
            wake_helper: Condvar::new(),
            wake_caller: Condvar::new(),
            ended_job: JobNumber::MAX.into(),
        }
    }

    fn lock(&self) -> Guard<'_, 'a, S, T> {
        lock(&self.state)
    }

    /// Unlocks, and wakes one helper. That one wakes the next if it finds a task, or that the run is over.
    fn unlock_and_wake_helper(&self, state: Guard<'_, 'a, S, T>) {
        let is_any_asleep = state.helpers_asleep > 0;
        drop(state);
        if is_any_asleep {
            self.wake_helper.notify_one();
        }
    }

    /// Unlocks after a change that the caller or a helper may be waiting for.
    fn unlock_and_wake(&self, mut state: Guard<'_, 'a, S, T>) {
        let is_caller_asleep = std::mem::take(&mut state.is_caller_asleep);
        self.unlock_and_wake_helper(state);
        if is_caller_asleep {
            self.wake_caller.notify_one();
        }
    }

    /// Ends the run at the block `at`, unless it already ends earlier, and unlocks.
    fn end(&self, mut state: Guard<'_, 'a, S, T>, at: BlockId, failure: Option<Failure<'a>>) {
        let end = Some(EarlyEnd { at, failure });
        // The later end and the abandoned files may hold the user's values, so they outlive the lock.
        let _later_end = if state.early_end.as_ref().is_none_or(|known| at <= known.at) {
            self.ended_job.store(at.job, Relaxed);
            std::mem::replace(&mut state.early_end, end)
        } else {
            end
        };
        let _abandoned = state.scheduler.abandon_from(at.job);
        self.unlock_and_wake(state);
    }

    fn fail(&self, at: BlockId, failure: Failure<'a>) {
        self.end(self.lock(), at, Some(failure));
    }

    /// The run's result, once all helpers have ended. A panic comes before a cancellation, and that
    /// before an error, which may only be of a read that the cancellation cut short.
    fn conclude(&self) -> Result<S, Error> {
        let mut state = self.lock();
        let (early_end, merged) = (state.early_end.take(), state.merged.take());
        drop(state);
        let is_cancelled = self.cancellation.was_seen();
        match early_end.and_then(|end| end.failure) {
            Some(failure) if !is_cancelled || matches!(failure, Failure::Panic(_)) => {
                Err(failure.raise(&|| self.cancellation.poll()))
            }
            _ if is_cancelled => Err(Error::cancelled()),
            _ => self.rules.check_whole().map(|()| merged.unwrap_or_else(self.fold.init)),
        }
    }
}
