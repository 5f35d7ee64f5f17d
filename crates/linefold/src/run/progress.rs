//! Telling the caller how far a run has got.

use std::sync::Mutex;

use crate::split::Job;
use crate::sync::lock;

/// How far a run has got, in bytes as they are stored: compressed ones, for a compressed input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The bytes read so far. It never goes down.
    pub done: u64,
    /// The bytes that the run will read, unless an input is a pipe.
    pub total: Option<u64>,
}

pub(crate) type OnProgress<'a> = Box<dyn FnMut(Progress) + Send + 'a>;

/// The last report, and the user's callback. The lock keeps its calls one at a time.
pub(crate) struct Reporter<'a>(Mutex<(Progress, OnProgress<'a>)>);

impl<'a> Reporter<'a> {
    pub(crate) fn new(callback: OnProgress<'a>, jobs: &[Job<'a>]) -> Self {
        let total = jobs.iter().map(Job::weight).sum();
        Self(Mutex::new((Progress { done: 0, total }, callback)))
    }

    /// Calls the callback. Workers may get here out of order, so a lower `done` repeats the last report.
    pub(super) fn report(&self, done: u64) {
        let (progress, callback) = &mut *lock(&self.0);
        progress.done = progress.done.max(done);
        callback(*progress);
    }
}
