//! Chunks one at a time, with no executor.

use std::collections::VecDeque;
use std::fmt;
use std::iter::FusedIterator;
use std::sync::atomic::Ordering::Relaxed;

use super::Work;
use super::schedule::weight_without;
use crate::source::{Buffer, Stop, or_panic};
use crate::split::{Draw, Feed, Job};
use crate::{Chunk, Error, ErrorKind};

/// The iterator of [`Input::chunks`](crate::Input::chunks). It ends after its first error.
pub struct Chunks<'a> {
    prepare: Option<Prepare<'a>>,
    reading: Option<Reading<'a>>,
    error: Option<Error>,
}

type Prepare<'a> = Box<dyn FnOnce() -> Result<Work<'a>, Error> + Send + 'a>;

struct Reading<'a> {
    work: Work<'a>,
    draw: Draw,
    jobs: VecDeque<Job<'a>>,
    /// With its weight.
    feed: Option<(Feed<'a>, Option<u64>)>,
    finished_bytes: u64,
    spare: Buffer,
}

impl<'a> Chunks<'a> {
    /// `prepare` is called for the first chunk.
    pub(crate) fn new(prepare: impl FnOnce() -> Result<Work<'a>, Error> + Send + 'a) -> Self {
        Self { prepare: Some(Box::new(prepare)), reading: None, error: None }
    }

    /// Chunks that `stop` can cancel, even while they wait for a pipe.
    pub(super) fn until(
        work: Work<'a>,
        stop: Stop<'_>,
    ) -> impl Iterator<Item = Result<Chunk<'a>, Error>> {
        let mut chunks =
            Self { prepare: None, reading: Some(Reading::new(work, true)), error: None };
        std::iter::from_fn(move || chunks.next_until(stop))
    }

    fn next_until(&mut self, stop: Stop<'_>) -> Option<Result<Chunk<'a>, Error>> {
        match self.prepare.take().map(|prepare| prepare()) {
            Some(Ok(work)) => self.reading = Some(Reading::new(work, false)),
            Some(Err(error)) => self.error = Some(error),
            None => {}
        }
        while let Some((chunk, error)) = self.reading.as_mut().and_then(|it| it.step(stop)) {
            if error.is_some() {
                (self.reading, self.error) = (None, error);
            }
            if let Some(chunk) = chunk {
                return Some(Ok(chunk));
            }
        }
        self.error.take().map(or_panic).map(Err)
    }
}

impl<'a> Reading<'a> {
    fn new(work: Work<'a>, must_stay_awake: bool) -> Self {
        let mut work = Work { threads: 1, ..work };
        let (draw, jobs) = (work.draw(must_stay_awake), std::mem::take(&mut work.jobs).into());
        Self { work, draw, jobs, feed: None, finished_bytes: 0, spare: Buffer::default() }
    }

    /// The next block's chunk, and the error after it. `None` at the end.
    fn step(&mut self, stop: Stop<'_>) -> Option<(Option<Chunk<'a>>, Option<Error>)> {
        if let Some(chunk) = self.work.only_chunk.take() {
            return Some((Some(chunk), None));
        }
        let is_cancelled = || stop() || self.work.cancel.is_some_and(|cancel| cancel.load(Relaxed));
        let Some((feed, weight)) = &mut self.feed else {
            let job = self.jobs.pop_front()?;
            let weight = job.weight();
            let opened = Feed::open(job, &self.work.rules, self.draw, &is_cancelled);
            return Some((None, opened.map(|feed| self.feed = Some((feed, weight))).err()));
        };
        let Some(mut piece) = feed.pull(&mut self.spare, &is_cancelled).filter(|_| !is_cancelled())
        else {
            return Some((None, Some(Error::cancelled())));
        };
        let entries = feed.later_jobs(Some(&mut piece));
        *weight = weight_without(*weight, &entries);
        entries.into_iter().rev().for_each(|entry| self.jobs.push_front(entry));
        let is_about_text =
            |error: &&mut Error| !matches!(error.kind(), ErrorKind::Io | ErrorKind::Unsupported);
        if let Some(error) = piece.error.as_mut().filter(is_about_text) {
            error.0.damage = feed.damage_before(u64::MAX, &is_cancelled);
        }
        let done = self.finished_bytes
            + weight.filter(|_| piece.last).unwrap_or_else(|| feed.progress(*weight));
        if let Some(reporter) = &self.work.reporter {
            reporter.report(done);
        }
        if piece.last {
            (self.feed, self.finished_bytes) = (None, done);
        }
        Some((piece.chunk, piece.error))
    }
}

impl<'a> Iterator for Chunks<'a> {
    type Item = Result<Chunk<'a>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_until(&|| false)
    }
}

impl FusedIterator for Chunks<'_> {}

impl fmt::Debug for Chunks<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chunks").finish_non_exhaustive()
    }
}
