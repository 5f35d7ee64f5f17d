//! How a run stops early: by an error, a panic or a cancellation. All three ways of running use these
//! types.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::source::{Stop, or_panic};
use crate::split::Feed;
use crate::{Error, ErrorKind};

/// Whether a run has been cancelled.
///
/// Once the run has seen the user's flag set, it stays cancelled even if the flag is cleared, since a read
/// may already have been given up.
pub(super) struct Cancellation<'a> {
    /// The user's flag, from [`Input::cancel_on`](crate::Input::cancel_on).
    flag: Option<&'a AtomicBool>,
    is_seen: AtomicBool,
}

impl<'a> Cancellation<'a> {
    pub(super) fn new(flag: Option<&'a AtomicBool>) -> Self {
        Self { flag, is_seen: false.into() }
    }

    /// Looks at the user's flag, and returns whether the run is cancelled.
    pub(super) fn poll(&self) -> bool {
        if self.flag.is_some_and(|flag| flag.load(Relaxed)) {
            self.cancel();
        }
        self.was_seen()
    }

    /// Whether a poll has found the flag set, or [`cancel`](Self::cancel) was called. This doesn't look at
    /// the flag, so setting that after the last poll can't fail a run that has done all of its work.
    pub(super) fn was_seen(&self) -> bool {
        self.is_seen.load(Relaxed)
    }

    /// Cancels the run from inside, and leaves the user's flag as it is.
    pub(super) fn cancel(&self) {
        self.is_seen.store(true, Relaxed);
    }

    /// Whether the user gave a flag. Setting it wakes no thread, so waits then need a timeout.
    pub(super) fn needs_polling(&self) -> bool {
        self.flag.is_some()
    }
}

/// An error or a panic, kept until everything before it in the input has been dealt with.
pub(super) enum Failure<'a> {
    /// An error that is returned as it is.
    Error(Error),
    /// An error that the text of `feed`, before the offset `end`, has caused.
    ///
    /// That text may itself be wrong. A compressed file may be corrupt in a way that only a later checksum
    /// shows, and a shard of CSV may have guessed wrong where its rows start. The feed is kept so that
    /// [`raise`](Self::raise) can check both.
    InText {
        error: Error,
        feed: Arc<Feed<'a>>,
        end: u64,
    },
    Panic(Box<dyn Any + Send>),
}

impl<'a> Failure<'a> {
    /// The failure for an error from reading or mapping `feed` up to the offset `end`. An I/O error or an
    /// unsupported format is not caused by the text, and needs no further check.
    pub(super) fn in_feed(error: Error, feed: &Arc<Feed<'a>>, end: u64) -> Self {
        match error.kind() {
            ErrorKind::Io | ErrorKind::Unsupported => Self::Error(error),
            _ => Self::InText { error, feed: Arc::clone(feed), end },
        }
    }

    /// Resumes a panic, or returns the error for the user. Call it on the user's thread, with no lock held.
    ///
    /// For [`InText`](Self::InText) this may first read more of the file, until `stop` ends that.
    pub(super) fn raise(self, stop: Stop<'_>) -> Error {
        match self {
            Self::Error(error) => or_panic(error),
            Self::InText { mut error, feed, end } => {
                error.0.damage = feed.damage_before(end, stop);
                or_panic(error)
            }
            Self::Panic(payload) => panic::resume_unwind(payload),
        }
    }
}

impl From<Error> for Failure<'_> {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// Runs code that may call the user's closures, and turns a panic into a [`Failure`].
///
/// The panic ends the run, so no result is made from a state that it left half updated.
pub(super) fn catch<'a, T>(
    work: impl FnOnce() -> Result<T, Failure<'a>>,
) -> Result<T, Failure<'a>> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Failure::Panic(panic)))
}
