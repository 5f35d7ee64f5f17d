//! Reading chunks one at a time on the calling thread, with no executor.

use std::collections::VecDeque;
use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;

use super::failure::{Cancellation, Failure};
use super::scheduler::weight_without;
use super::{Reporter, Work};
use crate::source::Buffer;
use crate::split::{Concurrency, Feed, Job, Rules};
use crate::{Chunk, Error};

/// The iterator of [`Input::chunks`](crate::Input::chunks). It ends after its first error.
pub struct Chunks<'a> {
    /// Checks the settings and finds the files. The first call of `next` takes and runs it, so that bad
    /// settings come out of the iterator as an error.
    prepare: Option<Prepare<'a>>,
    /// `None` before the first call of `next`, and after an error.
    reader: Option<(SerialReader<'a>, Cancellation<'a>)>,
}

type Prepare<'a> = Box<dyn FnOnce() -> Result<Work<'a>, Error> + Send + 'a>;

impl<'a> Chunks<'a> {
    pub(crate) fn new(prepare: impl FnOnce() -> Result<Work<'a>, Error> + Send + 'a) -> Self {
        Self { prepare: Some(Box::new(prepare)), reader: None }
    }
}

impl<'a> Iterator for Chunks<'a> {
    type Item = Result<Chunk<'a>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(prepare) = self.prepare.take() {
            let work = match prepare() {
                Ok(work) => work,
                Err(error) => return Some(Err(error)),
            };
            let cancellation = Cancellation::new(work.cancel);
            self.reader = Some((SerialReader::new(work, false), cancellation));
        }
        let (reader, cancellation) = self.reader.as_mut()?;
        match reader.next(cancellation) {
            Ok(chunk) => chunk.map(Ok),
            Err(failure) => {
                let (_, cancellation) = self.reader.take()?;
                Some(Err(failure.raise(&|| cancellation.poll())))
            }
        }
    }
}

impl FusedIterator for Chunks<'_> {}

impl fmt::Debug for Chunks<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chunks").finish_non_exhaustive()
    }
}

/// Reads a run's jobs one after another.
pub(super) struct SerialReader<'a> {
    rules: Rules<'a>,
    concurrency: Concurrency,
    reporter: Option<Reporter<'a>>,
    /// The jobs that are still to be read, in input order.
    unopened: VecDeque<Job<'a>>,
    /// The job that is being read, with its [weight](Job::weight).
    open: Option<(Arc<Feed<'a>>, Option<u64>)>,
    /// The total weight of the jobs that are over.
    finished_bytes: u64,
    /// A failure that lies just after the chunk that was returned last. The next call returns it.
    failure: Option<Failure<'a>>,
    spare: Buffer,
}

impl<'a> SerialReader<'a> {
    /// If `is_interruptible`, a wait for a pipe can be cancelled even though the user gave no flag.
    pub(super) fn new(work: Work<'a>, is_interruptible: bool) -> Self {
        let work = Work { threads: 1, ..work };
        Self {
            concurrency: work.concurrency(is_interruptible),
            rules: work.rules,
            reporter: work.reporter,
            unopened: work.jobs.into(),
            open: None,
            finished_bytes: 0,
            failure: None,
            spare: Buffer::default(),
        }
    }

    /// The next chunk, or `None` at the end. It must not be called again after a failure.
    pub(super) fn next(
        &mut self,
        cancellation: &Cancellation<'_>,
    ) -> Result<Option<Chunk<'a>>, Failure<'a>> {
        let stop = || cancellation.poll();
        loop {
            self.failure.take().map_or(Ok(()), Err)?;
            let Some((feed, weight)) = &mut self.open else {
                let Some(job) = self.unopened.pop_front() else { return Ok(None) };
                let weight = job.weight();
                self.open =
                    Some((Feed::open(job, &self.rules, self.concurrency, &stop)?.into(), weight));
                continue;
            };
            let stitched = feed.pull(&mut self.spare, &stop).filter(|_| !stop());
            let mut stitched = stitched.ok_or_else(Error::cancelled)?;
            // If the job is in an archive, any entries that it has brought to light are read next.
            let entries = feed.later_jobs(Some(&mut stitched));
            *weight = weight_without(*weight, &entries);
            entries.into_iter().rev().for_each(|entry| self.unopened.push_front(entry));
            self.failure = stitched.error.map(|error| Failure::in_feed(error, feed, u64::MAX));

            let read =
                weight.filter(|_| stitched.is_last).unwrap_or_else(|| feed.progress(*weight));
            if let Some(reporter) = &self.reporter {
                reporter.report(self.finished_bytes + read);
            }
            if stitched.is_last {
                self.finished_bytes += read;
                self.open = None;
            }
            if stitched.chunk.is_some() {
                return Ok(stitched.chunk);
            }
        }
    }
}
