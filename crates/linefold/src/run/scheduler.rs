//! Decides which job a free worker reads next. This is only bookkeeping: the executor does the locking and
//! the waiting.
//!
//! A job starts in `unopened`. Its first task moves it to `open`, and opens its file. If there is more than
//! one block, that task then publishes the job's [`Feed`], and from then on any number of tasks may read
//! from it. The job leaves `open` once its last block is mapped and all of its tasks have ended.
//!
//! Three limits bound what a run holds: the number of open files, the number of results that wait for the
//! sink, and the bytes of long records. Later jobs could use up any of them while the run needs an earlier
//! job to go on, which would be a deadlock. So the job that the sink is waiting for may exceed the first
//! two limits, and the earliest open job may exceed the third.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crate::split::{Feed, Job, Rules};

/// Well under the smallest usual limit on open files, even if each job also opens a mate and an index.
const MAX_OPEN_JOBS: usize = 16;

/// A job's place in the whole input. The run's inputs are numbered [`JOB_SPACING`] apart, which leaves
/// room after each for the entries of an archive, since those are found only on opening it.
pub(super) type JobNumber = u64;
const JOB_SPACING: JobNumber = 1 << 32;

/// A block's place in the whole input. These sort in input order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BlockId {
    pub(super) job: JobNumber,
    /// Counts the job's blocks from 0.
    pub(super) index: u64,
}

impl BlockId {
    pub(super) const FIRST: Self = Self { job: 0, index: 0 };
    pub(super) const AFTER_ALL: Self = Self { job: JobNumber::MAX, index: 0 };
}

/// Permission to read and map one block of a job. The task gets whichever block is next when it reads.
pub(super) struct Task<'a> {
    pub(super) job: JobNumber,
    pub(super) input: TaskInput<'a>,
}

pub(super) enum TaskInput<'a> {
    /// A job's first task opens it.
    Unopened(Box<Job<'a>>),
    Open(Arc<Feed<'a>>),
}

/// A job that has been opened, or that its first task is opening.
struct ActiveJob<'a> {
    number: JobNumber,
    /// The job's [weight](Job::weight), less that of any later entries of its archive.
    weight: Option<u64>,
    /// Set only while more tasks may start: after the first block is read, and until the last is mapped.
    feed: Option<Arc<Feed<'a>>>,
    running_tasks: usize,
    /// How many tasks have been claimed for it, whether they are running or finished.
    claimed_tasks: u64,
}

pub(super) struct Scheduler<'a> {
    /// The jobs that no task has started on, in input order.
    unopened: VecDeque<(JobNumber, Job<'a>)>,
    /// The jobs that have a task running or more to start, in input order.
    open: Vec<ActiveJob<'a>>,
    /// For each archive that has been opened, the number of the last job found in it so far. The key is the
    /// archive's index among the inputs. This tells whether the job after `n` is `n + 1` or the next input.
    last_entries: HashMap<u64, JobNumber>,
    /// No job from this number on may start another task.
    abandoned_from: JobNumber,
    /// Tasks that have been claimed and not finished, including those of abandoned jobs.
    running_tasks: usize,
    /// How many tasks are running, or have a result that waits for the sink.
    pending: usize,
    /// The limit on `pending`. The job of the `awaited` block is exempt while it has fewer than this many
    /// pending tasks of its own.
    max_pending: usize,
    /// The block whose result the sink needs next. It stays at the first if there is no sink.
    awaited: BlockId,
    /// The total length of the chunks being mapped that are each longer than `ordinary_len`.
    long_bytes: usize,
    /// See [`Rules::ordinary_len`].
    ordinary_len: usize,
    /// The limit on `long_bytes` and the open jobs' unfinished records together.
    max_record: usize,
    /// The total weight of the jobs that are over.
    finished_bytes: u64,
}

impl<'a> Scheduler<'a> {
    pub(super) fn new(jobs: Vec<Job<'a>>, rules: &Rules<'a>, max_pending: usize) -> Self {
        Self {
            unopened: jobs.into_iter().zip(0..).map(|(job, at)| (at * JOB_SPACING, job)).collect(),
            open: Vec::new(),
            last_entries: HashMap::new(),
            abandoned_from: JobNumber::MAX,
            running_tasks: 0,
            pending: 0,
            max_pending,
            awaited: BlockId::FIRST,
            long_bytes: 0,
            ordinary_len: rules.ordinary_len(),
            max_record: rules.max_record,
            finished_bytes: 0,
        }
    }

    /// Claims a task, if the limits allow one now. In order of preference, it is in:
    ///
    /// 1. The earliest open job that one more worker would speed up.
    /// 2. The next unopened job, so that small or serial files are read side by side.
    /// 3. The open job with the fewest running tasks.
    pub(super) fn claim(&mut self) -> Option<Task<'a>> {
        let allowed = || (0..self.open.len()).filter(|&at| self.may_add_task(at));
        let gains_by_a_worker = |job: &ActiveJob<'a>| {
            job.running_tasks == 0 || job.feed.as_ref().is_some_and(|feed| !feed.is_serial())
        };
        let task = match allowed().find(|&at| gains_by_a_worker(&self.open[at])) {
            Some(at) => self.add_task(at)?,
            None if self.may_open_next() => self.open_next()?,
            None => self.add_task(allowed().min_by_key(|&at| self.open[at].running_tasks)?)?,
        };
        self.running_tasks += 1;
        self.pending += 1;
        Some(task)
    }

    fn may_open_next(&self) -> bool {
        let is_within_limits = self.open.len() < MAX_OPEN_JOBS && self.pending < self.max_pending;
        // An archive's next entry may be found only after later files have reached the limits. If the sink
        // is waiting for it, it must be opened all the same.
        self.unopened.front().is_some_and(|&(job, _)| is_within_limits || job == self.awaited.job)
    }

    fn open_next(&mut self) -> Option<Task<'a>> {
        let (number, job) = self.unopened.pop_front()?;
        let weight = job.weight();
        let opened = ActiveJob { number, weight, feed: None, running_tasks: 1, claimed_tasks: 1 };
        self.open.insert(self.open.partition_point(|other| other.number < number), opened);
        Some(Task { job: number, input: TaskInput::Unopened(job.into()) })
    }

    /// Whether the limits allow another task in `self.open[at]`.
    fn may_add_task(&self, at: usize) -> bool {
        let job = &self.open[at];
        let Some(feed) = &job.feed else { return false };
        let has_room_for_result = self.pending < self.max_pending
            || (job.number == self.awaited.job
                && job.claimed_tasks - self.awaited.index < self.max_pending as u64);
        let unfinished_bytes = || self.feeds().map(|(_, feed)| feed.carried()).sum::<usize>();
        // A job that is in the middle of a long record reads on only while all long records together fit in
        // `max_record`. The earliest job may also read on whenever no long chunk is being mapped, so that
        // some record is always completed.
        let has_room_for_record = feed.carried() <= self.ordinary_len
            || (at == 0 && self.long_bytes == 0)
            || self.long_bytes + unfinished_bytes() <= self.max_record;
        has_room_for_result && has_room_for_record
    }

    /// Makes one more task for `self.open[at]`.
    fn add_task(&mut self, at: usize) -> Option<Task<'a>> {
        let job = &mut self.open[at];
        let input = TaskInput::Open(job.feed.clone()?);
        job.running_tasks += 1;
        job.claimed_tasks += 1;
        Some(Task { job: job.number, input })
    }

    /// The jobs that can take more tasks, with their feeds.
    fn feeds(&self) -> impl Iterator<Item = (&ActiveJob<'a>, &Feed<'a>)> {
        self.open.iter().filter_map(|job| Some((job, &**job.feed.as_ref()?)))
    }

    /// Where `job` is in `self.open`. `None` if it has been abandoned.
    fn position(&self, job: JobNumber) -> Option<usize> {
        self.open.iter().position(|open| open.number == job)
    }

    /// Lets other workers read `job`. Its first task calls this on finding that there are more blocks.
    pub(super) fn publish_feed(&mut self, job: JobNumber, feed: &Arc<Feed<'a>>) {
        if let Some(at) = self.position(job) {
            self.open[at].feed = Some(Arc::clone(feed));
        }
    }

    /// Counts a long chunk against the limit, until its task is [finished](Self::finish).
    pub(super) fn add_long_bytes(&mut self, len: usize) {
        self.long_bytes += len;
    }

    /// Queues `entries`, which follow `job` in its archive, under the numbers after `job`'s. Their weight
    /// is subtracted from `job`'s, so the run's total stays the same.
    pub(super) fn add_entries(&mut self, job: JobNumber, entries: Vec<Job<'a>>) {
        self.last_entries.insert(job / JOB_SPACING, job + entries.len() as JobNumber);
        if let Some(at) = self.position(job) {
            self.open[at].weight = weight_without(self.open[at].weight, &entries);
        }
        if job < self.abandoned_from {
            // The queue must stay in input order, and entries of earlier archives may be at its front.
            // Those are rotated out of the way while the new ones are pushed.
            let earlier = self.unopened.partition_point(|&(other, _)| other < job);
            self.unopened.rotate_left(earlier);
            for (at, entry) in entries.into_iter().enumerate().rev() {
                self.unopened.push_front((job + 1 + at as JobNumber, entry));
            }
            self.unopened.rotate_right(earlier);
        }
    }

    /// Notes that a task of `job` has ended, and subtracts the `long_bytes` that it had added. If the job
    /// `is_over`, it gets no further tasks.
    pub(super) fn finish(
        &mut self,
        job: JobNumber,
        feed: Option<&Feed<'a>>,
        long_bytes: usize,
        is_over: bool,
    ) {
        self.running_tasks -= 1;
        self.long_bytes -= long_bytes;
        let Some(at) = self.position(job) else { return };
        let job = &mut self.open[at];
        job.running_tasks -= 1;
        if is_over {
            job.feed = None;
        }
        if job.feed.is_none() && job.running_tasks == 0 {
            // A pipe has no weight, so it counts for as many bytes as were read from it.
            self.finished_bytes += job.weight.or(feed.map(|feed| feed.progress(None))).unwrap_or(0);
            self.open.remove(at);
        }
    }

    /// Notes that a finished task's result has gone to the sink, or that it has none to go.
    pub(super) fn release_pending(&mut self) {
        self.pending -= 1;
    }

    /// The block whose result the sink needs next.
    pub(super) fn awaited(&self) -> BlockId {
        self.awaited
    }

    /// Advances the awaited block by one. If it `was_last` in its job, the next is the first block of the
    /// archive's next entry, or else of the next input.
    pub(super) fn await_next(&mut self, was_last: bool) {
        let BlockId { job, index } = self.awaited;
        let has_entry_after =
            || self.last_entries.get(&(job / JOB_SPACING)).is_some_and(|&last| job < last);
        self.awaited = match was_last {
            false => BlockId { job, index: index + 1 },
            true if has_entry_after() => BlockId { job: job + 1, index: 0 },
            true => BlockId { job: (job + 1).next_multiple_of(JOB_SPACING), index: 0 },
        };
    }

    /// Starts no more tasks in `job` or in any later job. Returns their feeds, to be dropped outside the
    /// lock.
    pub(super) fn abandon_from(&mut self, job: JobNumber) -> Vec<Option<Arc<Feed<'a>>>> {
        self.abandoned_from = self.abandoned_from.min(job);
        self.unopened.truncate(self.unopened.partition_point(|&(other, _)| other < job));
        let kept = self.open.partition_point(|open| open.number < job);
        self.open.drain(kept..).map(|open| open.feed).collect()
    }

    /// Whether any task may still start, now or later.
    pub(super) fn has_more(&self) -> bool {
        !self.unopened.is_empty() || !self.open.is_empty()
    }

    /// Whether no task is running.
    pub(super) fn is_idle(&self) -> bool {
        self.running_tasks == 0
    }

    /// How many stored bytes have been read, for a progress report.
    pub(super) fn bytes_done(&self) -> u64 {
        self.finished_bytes + self.feeds().map(|(job, feed)| feed.progress(job.weight)).sum::<u64>()
    }
}

/// What is left of a job's `weight` once later `entries` of its archive have taken theirs.
pub(super) fn weight_without(weight: Option<u64>, entries: &[Job<'_>]) -> Option<u64> {
    weight.map(|weight| weight - entries.iter().filter_map(Job::weight).sum::<u64>())
}
