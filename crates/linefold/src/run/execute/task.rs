//! One task: reading a job's next block, mapping its chunk, and storing the result.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{BlockResult, Executor};
use crate::run::failure::{Failure, catch};
use crate::run::helpers::CpuSample;
use crate::run::scheduler::{BlockId, JobNumber, Task, TaskInput};
use crate::source::Buffer;
use crate::split::{Feed, Job, Stitched};

/// What a thread keeps between its tasks.
pub(super) struct Worker<S> {
    /// The fold's state. It is made for the first chunk, so a thread that maps none has none to merge.
    pub(super) state: Option<S>,
    /// The memory of the last chunk, which the next block is read into.
    spare: Buffer,
    /// This thread's processor time when it last told the [monitor](crate::run::helpers) of it.
    cpu_sample: Option<CpuSample>,
}

impl<S> Worker<S> {
    pub(super) fn new() -> Self {
        Self { state: None, spare: Buffer::default(), cpu_sample: None }
    }
}

/// What a task has done so far. It is filled in step by step, so that the task can be wound up correctly
/// after an error or a panic at any step.
struct Attempt<'a, T> {
    /// The task's block. Its index is `u64::MAX` until the block has been read, so a failure before that
    /// ranks after those of the job's other blocks.
    block: BlockId,
    /// Set once the job is open.
    feed: Option<Arc<Feed<'a>>>,
    /// The chunk's length if it holds a long record, and otherwise 0. The task has added this to the
    /// scheduler's total, and must subtract it when it ends.
    long_bytes: usize,
    /// Set once the block has been mapped.
    result: Option<BlockResult<T>>,
}

/// Called when a task finds that there is more to do, with an estimate of how many tasks that is, or
/// `u64::MAX` if it can't tell. The caller starts its helpers from this, and a helper does nothing.
type OnMoreWork<'f> = &'f dyn Fn(u64);

impl<'a, S, T> Executor<'a, '_, S, T> {
    /// Runs a claimed task, with the lock released. An error or a panic is recorded, and doesn't escape.
    pub(super) fn run_task(&self, task: Task<'a>, worker: &mut Worker<S>, on_more: OnMoreWork<'_>) {
        let block = BlockId { job: task.job, index: u64::MAX };
        let mut attempt = Attempt { block, feed: None, long_bytes: 0, result: None };
        let outcome = catch(|| match self.read(task, worker, &mut attempt, on_more)? {
            Some(stitched) => self.map(stitched, worker, &mut attempt),
            None => Ok(()),
        });
        self.helpers.note_cpu_use(&mut worker.cpu_sample);
        self.finish_task(attempt, outcome.err());
    }

    /// Reads the task's block, after opening its job if need be. `None` if there is nothing to map, because
    /// another task took the last block or the run has ended.
    fn read(
        &self,
        Task { job, input }: Task<'a>,
        worker: &mut Worker<S>,
        attempt: &mut Attempt<'a, T>,
        on_more: OnMoreWork<'_>,
    ) -> Result<Option<Stitched<'a>>, Failure<'a>> {
        let has_job_ended = || self.ended_job.load(Relaxed) <= job;
        let stop = || has_job_ended() || self.cancellation.poll();
        let is_first = matches!(input, TaskInput::Unopened(_));
        let feed = &*attempt.feed.insert(match input {
            TaskInput::Open(feed) => feed,
            TaskInput::Unopened(job) => {
                Arc::new(Feed::open(*job, &self.rules, self.concurrency, &stop)?)
            }
        });
        // If the job is an archive, its other entries become jobs too. Some archives, such as a zip, list
        // them all when they are opened. In one that can only be read in order, the next entry is found
        // after this one's last block.
        if is_first {
            self.add_entries(job, feed.later_jobs(None), on_more);
        }
        let Some(mut stitched) = feed.pull(&mut worker.spare, &stop) else { return Ok(None) };
        if stitched.is_last {
            self.add_entries(job, feed.later_jobs(Some(&mut stitched)), on_more);
        }
        attempt.block.index = stitched.index;

        // The scheduler is updated before the mapping, which is the slow part, so that other workers can
        // start on the job's next blocks meanwhile.
        let len = stitched.chunk.as_ref().map_or(0, |chunk| chunk.len());
        attempt.long_bytes = if len > self.rules.ordinary_len() { len } else { 0 };
        if (is_first && !stitched.is_last) || attempt.long_bytes > 0 {
            let mut state = self.lock();
            state.scheduler.add_long_bytes(attempt.long_bytes);
            if is_first {
                state.scheduler.publish_feed(job, feed);
            }
            self.unlock_and_wake(state);
        }
        // Helpers must not start while the caller still reads a pipe directly. If one of them failed,
        // nothing could interrupt that read.
        if !stitched.is_last && feed.has_passed(self.concurrency.pipes.inline_until) {
            on_more(feed.blocks_left());
        }
        // The run may have ended at an earlier block while this one was being read.
        let is_past_the_end = has_job_ended()
            && self.lock().early_end.as_ref().is_some_and(|end| end.at < attempt.block);
        Ok((!is_past_the_end).then_some(stitched))
    }

    /// Schedules `entries`, which come after `job` in its archive.
    fn add_entries(&self, job: JobNumber, entries: Vec<Job<'a>>, on_more: OnMoreWork<'_>) {
        if !entries.is_empty() {
            let mut state = self.lock();
            state.scheduler.add_entries(job, entries);
            self.unlock_and_wake(state);
            on_more(u64::MAX);
        }
    }

    /// Maps the block's chunk, if it has one, and stores the result in `attempt`. Returns the earliest
    /// error, whether that is from the closure or from reading.
    fn map(
        &self,
        stitched: Stitched<'a>,
        worker: &mut Worker<S>,
        attempt: &mut Attempt<'a, T>,
    ) -> Result<(), Failure<'a>> {
        // Each error is paired with the end of the text that may have caused it. In a compressed file the
        // checksums are later checked up to there: see `Failure::InText`.
        let (mut value, mut error) = (None, stitched.error.map(|error| (error, u64::MAX)));
        if let Some(chunk) = stitched.chunk {
            let mapped;
            (value, mapped) =
                (self.fold.map)(worker.state.get_or_insert_with(self.fold.init), &chunk);
            // An error from reading lies after the chunk, so one within the chunk replaces it.
            if let Err(earlier) = mapped {
                error = Some((earlier, chunk.bookmark().offset));
            }
            // A long chunk's memory is freed, or else every worker would come to hold that much.
            if attempt.long_bytes == 0 {
                chunk.recycle(&mut worker.spare);
            }
        }
        attempt.result = Some(BlockResult { value, is_last: stitched.is_last });
        let feed = attempt.feed.as_ref().expect("a block comes from a feed");
        error.map_or(Ok(()), |(error, end)| Err(Failure::in_feed(error, feed, end)))
    }

    /// Tells the scheduler that a task has ended, stores its result for the sink, records its `failure`,
    /// and reports progress.
    fn finish_task(&self, attempt: Attempt<'a, T>, failure: Option<Failure<'a>>) {
        let Attempt { block, feed, long_bytes, mut result } = attempt;
        // A task with no result found no block left, or the run is ending. Either way its job is over.
        let is_job_over = result.as_ref().is_none_or(|result| result.is_last);
        let mut state = self.lock();
        state.scheduler.finish(block.job, feed.as_deref(), long_bytes, is_job_over);
        match result.take_if(|_| self.has_sink) {
            Some(result) => drop(state.results.insert(block, result)),
            None => state.scheduler.release_pending(),
        }
        let progress = self.reporter.as_ref().map(|to| (to, state.scheduler.bytes_done()));
        match failure {
            Some(_) => self.end_early(state, block, failure),
            None => self.unlock_and_wake(state),
        }
        if let Some((reporter, bytes_done)) = progress {
            let reported = catch(|| {
                reporter.report(bytes_done);
                Ok(())
            });
            reported.unwrap_or_else(|panic| self.fail(block, panic));
        }
    }
}
