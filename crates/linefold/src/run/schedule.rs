//! Which file a free worker should turn to. Bookkeeping alone: no threads and no waiting.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crate::split::{Feed, Job, Rules};

/// Well under the smallest usual limit on open files, pairs and indexes included.
const MOST_OPEN: usize = 16;

/// A block's place in the whole input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) job: JobNumber,
    pub(super) block: u64,
}

/// A job's place in the whole input. The run's first jobs are numbered [`JOB_SPACING`] apart, which
/// leaves room after each for the entries of an archive, since those are found only on opening it.
pub(super) type JobNumber = u64;
const JOB_SPACING: JobNumber = 1 << 32;

/// One pull from job number `job`.
pub(super) struct Task<'a> {
    pub(super) job: JobNumber,
    pub(super) from: Place<'a>,
}

pub(super) enum Place<'a> {
    Unopened(Box<Job<'a>>),
    Open(Arc<Feed<'a>>),
}

struct Slot<'a> {
    job: JobNumber,
    weight: Option<u64>,
    /// Unset while its first worker opens it.
    feed: Option<Arc<Feed<'a>>>,
    workers: usize,
    pulls: u64,
}

pub(super) struct Schedule<'a> {
    /// In input order.
    unopened: VecDeque<(JobNumber, Job<'a>)>,
    /// For each archive that has been opened, the number of the last job that it is known to have.
    last_entries: HashMap<JobNumber, JobNumber>,
    /// No job from this number on may start.
    abandoned_from: JobNumber,
    /// In input order.
    open: Vec<Slot<'a>>,
    /// Tasks that have been claimed and not finished.
    running: usize,
    /// Tasks whose result the sink has not had yet, and how many there may be.
    undelivered: usize,
    window: usize,
    /// What the sink needs next.
    pub(super) awaited: Key,
    /// The length of the long chunks that are being mapped.
    pub(super) long_bytes: usize,
    ordinary_len: usize,
    max_record: usize,
    finished_bytes: u64,
}

impl<'a> Schedule<'a> {
    pub(super) fn new(jobs: Vec<Job<'a>>, rules: &Rules<'a>, window: usize) -> Self {
        Self {
            unopened: jobs.into_iter().zip(0..).map(|(job, at)| (at * JOB_SPACING, job)).collect(),
            last_entries: HashMap::new(),
            abandoned_from: JobNumber::MAX,
            open: Vec::new(),
            running: 0,
            undelivered: 0,
            window,
            awaited: Key::default(),
            long_bytes: 0,
            ordinary_len: rules.ordinary_len(),
            max_record: rules.max_record,
            finished_bytes: 0,
        }
    }

    /// The best task that may start now: in the earliest file with room for a worker, else in a new
    /// file, else wherever help is least crowded.
    pub(super) fn claim(&mut self) -> Option<Task<'a>> {
        let ready = || (0..self.open.len()).filter(|&at| self.may_pull(at));
        let has_room = |slot: &Slot<'a>| {
            slot.workers == 0 || slot.feed.as_ref().is_some_and(|feed| !feed.is_serial())
        };
        let roomy = ready().find(|&at| has_room(&self.open[at]));
        let has_space = self.open.len() < MOST_OPEN && self.undelivered < self.window;
        // Later files may have taken all the space before an archive's next entry was found.
        let may_open =
            self.unopened.front().is_some_and(|&(job, _)| has_space || job == self.awaited.job);
        let task = if roomy.is_none() && may_open {
            let (job, unopened) = self.unopened.pop_front()?;
            let slot = Slot { job, weight: unopened.weight(), feed: None, workers: 1, pulls: 1 };
            self.open.insert(self.open.partition_point(|slot| slot.job < job), slot);
            Task { job, from: Place::Unopened(unopened.into()) }
        } else {
            let at = roomy.or_else(|| ready().min_by_key(|&at| self.open[at].workers))?;
            let slot = &mut self.open[at];
            slot.workers += 1;
            slot.pulls += 1;
            Task { job: slot.job, from: Place::Open(slot.feed.clone()?) }
        };
        self.running += 1;
        self.undelivered += 1;
        Some(task)
    }

    fn may_pull(&self, at: usize) -> bool {
        let slot = &self.open[at];
        let Some(feed) = &slot.feed else { return false };
        // Later files may fill the window, so the one that the sink waits for has a window of its own.
        let is_awaited =
            slot.job == self.awaited.job && slot.pulls - self.awaited.block < self.window as u64;
        // Likewise the first file can always finish its long record, once no other is being mapped.
        let within_budget = feed.carried() <= self.ordinary_len
            || (at == 0 && self.long_bytes == 0)
            || self.long_bytes + self.feeds().map(|(_, feed)| feed.carried()).sum::<usize>()
                <= self.max_record;
        (self.undelivered < self.window || is_awaited) && within_budget
    }

    fn feeds(&self) -> impl Iterator<Item = (&Slot<'a>, &Feed<'a>)> {
        self.open.iter().filter_map(|slot| Some((slot, &**slot.feed.as_ref()?)))
    }

    /// Lets other workers into a file that has more blocks.
    pub(super) fn share(&mut self, job: JobNumber, feed: &Arc<Feed<'a>>) {
        if let Some(slot) = self.open.iter_mut().find(|slot| slot.job == job) {
            slot.feed = Some(Arc::clone(feed));
        }
    }

    /// Adds `entries`, which follow `job` in its archive and take their weight from it.
    pub(super) fn add_entries(&mut self, job: JobNumber, entries: Vec<Job<'a>>) {
        self.last_entries.insert(job / JOB_SPACING, job + entries.len() as JobNumber);
        if let Some(slot) = self.open.iter_mut().find(|slot| slot.job == job) {
            slot.weight = weight_without(slot.weight, &entries);
        }
        if job < self.abandoned_from {
            // Entries of earlier archives may be waiting too, and stay in front.
            let earlier = self.unopened.partition_point(|&(other, _)| other < job);
            self.unopened.rotate_left(earlier);
            for (at, entry) in entries.into_iter().enumerate().rev() {
                self.unopened.push_front((job + 1 + at as JobNumber, entry));
            }
            self.unopened.rotate_right(earlier);
        }
    }

    /// Moves on from the block that the sink awaited, which `was_last` in its file or not.
    pub(super) fn await_next(&mut self, was_last: bool) {
        let Key { job, block } = self.awaited;
        let has_entry_after =
            || self.last_entries.get(&(job / JOB_SPACING)).is_some_and(|&last| job < last);
        self.awaited = match was_last {
            false => Key { job, block: block + 1 },
            true if has_entry_after() => Key { job: job + 1, block: 0 },
            true => Key { job: (job + 1).next_multiple_of(JOB_SPACING), block: 0 },
        };
    }

    /// Ends a task. If the file `is_spent`, it gets no more.
    pub(super) fn finish(&mut self, job: JobNumber, feed: Option<&Feed<'a>>, is_spent: bool) {
        self.running -= 1;
        let Some(at) = self.open.iter().position(|slot| slot.job == job) else { return };
        let slot = &mut self.open[at];
        slot.workers -= 1;
        if is_spent {
            slot.feed = None;
        }
        if slot.feed.is_none() && slot.workers == 0 {
            self.finished_bytes +=
                slot.weight.or(feed.map(|feed| feed.progress(None))).unwrap_or(0);
            self.open.remove(at);
        }
    }

    /// Frees a task's place in the window.
    pub(super) fn deliver(&mut self) {
        self.undelivered -= 1;
    }

    /// Starts no more tasks in `job` or after it, and returns their feeds to be closed.
    pub(super) fn abandon_from(&mut self, job: JobNumber) -> Vec<Option<Arc<Feed<'a>>>> {
        self.abandoned_from = self.abandoned_from.min(job);
        self.unopened.truncate(self.unopened.partition_point(|&(other, _)| other < job));
        let kept = self.open.partition_point(|slot| slot.job < job);
        self.open.drain(kept..).map(|slot| slot.feed).collect()
    }

    /// Whether any task is still to start.
    pub(super) fn has_more(&self) -> bool {
        !self.unopened.is_empty() || !self.open.is_empty()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.running == 0
    }

    pub(super) fn bytes_done(&self) -> u64 {
        self.finished_bytes
            + self.feeds().map(|(slot, feed)| feed.progress(slot.weight)).sum::<u64>()
    }
}

/// What is left of a job's `weight` once later `entries` of its archive have taken theirs.
pub(super) fn weight_without(weight: Option<u64>, entries: &[Job<'_>]) -> Option<u64> {
    weight.map(|weight| weight - entries.iter().filter_map(Job::weight).sum::<u64>())
}
