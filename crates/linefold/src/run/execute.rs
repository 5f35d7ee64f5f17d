//! The executor, which maps chunks on several threads. Every parallel operation but `batches` is built on
//! it.
//!
//! # Tasks
//!
//! A *job* is one file, or one entry of an archive. Its text is read in *blocks*, which ignore where
//! records end. A *task* reads the next block of a job, makes a *chunk* of the records that end in that
//! block, and maps the chunk with the user's closure. Each worker thread repeats three steps:
//!
//! 1. With the run's one lock held, claim a task from the [`Scheduler`].
//! 2. Without the lock, read and map ([`task`]).
//! 3. With the lock again, store the result and wake any thread that can now go on.
//!
//! # Threads
//!
//! The *caller*, which is the thread that began the run, is the first worker. It starts the other workers,
//! the *helpers*, once it knows that there is more than one block. [`loops`] has the loop of each.
//!
//! # Results
//!
//! A [`Fold`] can give results in two ways. Each worker may add to a state of its own, and those states are
//! merged when the workers finish. Or each chunk may give a value for the *sink*, a closure that the caller
//! runs between its own tasks. Tasks finish in any order, so their values wait in [`State::results`] until
//! the sink has had all earlier ones. The scheduler limits how many may wait, so a slow sink stalls the
//! reading instead of filling the memory.
//!
//! # Ending early
//!
//! An error or a panic is recorded in [`State::early_end`] with the block that it happened at, and no more
//! tasks start in that job or in later ones. Earlier blocks are still mapped and given to the sink. If one
//! of them fails too, its failure replaces the recorded one, so the user gets the first failure in the
//! input, whatever the timing. A cancellation is recorded as an end at the very first block, which stops
//! everything.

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

/// What mapping a chunk gives: a value for the sink, and whether it failed.
///
/// A closure that fails partway through a chunk may give both. The value then covers the records before the
/// error, and the sink still gets it.
pub(crate) type Mapped<T> = (Option<T>, Result<(), Error>);

/// Takes values in input order, on the calling thread.
pub(crate) type Sink<'s, T> = &'s mut dyn FnMut(T) -> Result<(), Error>;

/// What workers do: each maps chunks with a state `S` of its own, and the states are merged at the end.
pub(crate) struct Fold<'f, S, T> {
    pub(crate) init: &'f (dyn Fn() -> S + Sync),
    pub(crate) map: &'f (dyn Fn(&mut S, &Chunk<'_>) -> Mapped<T> + Sync),
    pub(crate) merge: &'f (dyn Fn(S, S) -> S + Sync),
    /// Makes a value for the sink each time that the caller has waited [`IDLE_INTERVAL`] with nothing to
    /// do. That lets a sink flush what it holds while a pipe is silent.
    pub(crate) when_idle: Option<&'f (dyn Fn() -> T + Sync)>,
}

impl<'f, T> Fold<'f, (), T> {
    /// A fold whose only results are the values for the sink.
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
    /// Whether the caller goes on taking tasks once it has started helpers. It doesn't if there is a sink
    /// and an input is a pipe: while the caller waited for the pipe, finished results could not reach the
    /// sink.
    caller_maps: bool,
    cancellation: Cancellation<'a>,
    reporter: Option<Reporter<'a>>,
    state: Mutex<State<'a, S, T>>,
    /// Helpers wait on this while the scheduler has no task for them.
    wake_helper: Condvar,
    /// The caller waits on this while it has neither a task nor a result for the sink.
    wake_caller: Condvar,
    /// The number of the job in [`State::early_end`], or `JobNumber::MAX` while there is none. It is only
    /// written with the lock held. A task that waits for input polls this copy, without the lock, to learn
    /// that it should give up.
    ended_job: AtomicU64,
}

/// What the run's lock guards. None of the user's closures runs while that is held.
struct State<'a, S, T> {
    scheduler: Scheduler<'a>,
    /// The results that the sink has not had yet. Always empty if there is no sink.
    results: BTreeMap<BlockId, BlockResult<T>>,
    /// The earliest failure or cancellation so far. It never moves to a later block.
    early_end: Option<EarlyEnd<'a>>,
    /// The states of the workers that have finished, merged into one.
    merged: Option<S>,
    /// How many helpers are waiting on `wake_helper`. With none, the system call to wake one is skipped.
    helpers_asleep: usize,
    /// Set by the caller before it waits on `wake_caller`, and cleared by the thread that wakes it.
    is_caller_asleep: bool,
}

type Guard<'r, 'a, S, T> = MutexGuard<'r, State<'a, S, T>>;

/// What a finished task leaves for the sink. Every block has one, even with no value, so that the caller
/// can step through the blocks without gaps.
struct BlockResult<T> {
    /// `None` if the block gave no chunk, as in the middle of a long record, or if the mapping gave no
    /// value.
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
            // Several jobs are enough work for helpers. With one job, they start only when the caller's
            // first task finds that there is a second block, so a small input starts no thread.
            if has_many_jobs {
                starter.start(u64::MAX);
            }
            executor.run_caller(sink, starter);
        });
        executor.take_result()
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

    /// Unlocks, and wakes one helper.
    ///
    /// One is enough, since a helper calls this again when it claims a task or finds that the run is over.
    /// So the wake-up passes from helper to helper for as long as there is a reason for it.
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

    /// Records that the run ends at the block `at`, unless it already ends at an earlier one, and unlocks.
    /// `failure` is `None` for a cancellation.
    ///
    /// At the same block the newer failure wins. That is usually the sink's, whose value covers the records
    /// before the block's own error.
    fn end_early(&self, mut state: Guard<'_, 'a, S, T>, at: BlockId, failure: Option<Failure<'a>>) {
        let end = Some(EarlyEnd { at, failure });
        // The discarded end and the abandoned feeds may own values of the user's, whose destructors must
        // not run under the lock. These two bindings keep them until after the unlock.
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
        self.end_early(self.lock(), at, Some(failure));
    }

    /// The run's result. Call it once all helpers have ended.
    ///
    /// A recorded panic is resumed even if the run was cancelled. An error is not returned then, since it
    /// may only come from a read that the cancellation cut short.
    fn take_result(&self) -> Result<S, Error> {
        let mut state = self.lock();
        let (early_end, merged) = (state.early_end.take(), state.merged.take());
        drop(state);
        let is_cancelled = self.cancellation.was_seen();
        match early_end.and_then(|end| end.failure) {
            Some(failure) if !is_cancelled || matches!(failure, Failure::Panic(_)) => {
                Err(failure.raise(&|| self.cancellation.poll()))
            }
            _ if is_cancelled => Err(Error::cancelled()),
            _ => self.rules.check_absent_columns().map(|()| merged.unwrap_or_else(self.fold.init)),
        }
    }
}
