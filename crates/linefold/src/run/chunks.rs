//! Chunks one at a time, with no executor.

use std::iter::FusedIterator;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, vec};

use super::Work;
use crate::source::{Buffer, Stop, or_panic};
use crate::split::{Draw, Feed, Job};
use crate::{Chunk, Error, ErrorKind};

/// The iterator of [`Input::chunks`](crate::Input::chunks). It ends after its first error.
pub struct Chunks<'a> {
    reading: Option<Reading<'a>>,
    error: Option<Error>,
}

struct Reading<'a> {
    work: Work<'a>,
    draw: Draw,
    jobs: vec::IntoIter<Job<'a>>,
    /// With its weight.
    feed: Option<(Feed<'a>, Option<u64>)>,
    finished_bytes: u64,
    spare: Buffer,
}

impl<'a> Chunks<'a> {
    pub(crate) fn new(work: Result<Work<'a>, Error>) -> Self {
        match work {
            Ok(work) => Self::of(work, false),
            Err(error) => Self { reading: None, error: Some(error) },
        }
    }

    /// Chunks that `stop` can cancel, even while they wait for a pipe.
    pub(super) fn until(
        work: Work<'a>,
        stop: Stop<'_>,
    ) -> impl Iterator<Item = Result<Chunk<'a>, Error>> {
        let mut chunks = Self::of(work, true);
        std::iter::from_fn(move || chunks.next_until(stop))
    }

    fn of(work: Work<'a>, must_stay_awake: bool) -> Self {
        let mut work = Work { threads: 1, ..work };
        let (draw, jobs) = (work.draw(must_stay_awake), std::mem::take(&mut work.jobs).into_iter());
        let spare = Buffer::default();
        let reading = Reading { work, draw, jobs, feed: None, finished_bytes: 0, spare };
        Self { reading: Some(reading), error: None }
    }

    fn next_until(&mut self, stop: Stop<'_>) -> Option<Result<Chunk<'a>, Error>> {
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
    /// The next block's chunk, and the error after it. `None` at the end.
    fn step(&mut self, stop: Stop<'_>) -> Option<(Option<Chunk<'a>>, Option<Error>)> {
        let Some((feed, weight)) = &self.feed else {
            let job = self.jobs.next()?;
            let weight = job.weight();
            let opened = Feed::open(job, &self.work.rules, self.draw);
            return Some((None, opened.map(|feed| self.feed = Some((feed, weight))).err()));
        };
        let is_cancelled = || stop() || self.work.cancel.is_some_and(|cancel| cancel.load(Relaxed));
        let Some(mut piece) = feed.pull(&mut self.spare, &is_cancelled).filter(|_| !is_cancelled())
        else {
            return Some((None, Some(Error::cancelled())));
        };
        if let Some(error) = piece.error.as_mut().filter(|error| error.kind() != ErrorKind::Io) {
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
