//! How a run stops early: by an error, a panic or cancellation. Every kind of run uses these.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::source::{Stop, or_panic};
use crate::split::Feed;
use crate::{Error, ErrorKind};

/// Whether a run has been cancelled.
///
/// Once it is seen to be, it stays so even if the user clears the flag, since a read may already have
/// been given up.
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

    /// Whether the run has acted on a cancellation. One that comes after the last poll doesn't count.
    pub(super) fn was_seen(&self) -> bool {
        self.is_seen.load(Relaxed)
    }

    /// Cancels the run from inside, and leaves the user's flag as it is.
    pub(super) fn cancel(&self) {
        self.is_seen.store(true, Relaxed);
    }

    /// Whether there is a flag. Nothing wakes a thread when it is set, so waits must then be short.
    pub(super) fn needs_polling(&self) -> bool {
        self.flag.is_some()
    }
}

/// An error or a panic, kept until everything before it in the input has been dealt with.
pub(super) enum Failure<'a> {
    Error(Error),
    /// An error about the text of `feed` before the offset `end`. If the file is compressed, the true
    /// cause may be corruption that only a later checksum will show. In a shard of CSV it may be a wrong
    /// guess at where the rows start.
    InText {
        error: Error,
        feed: Arc<Feed<'a>>,
        end: u64,
    },
    Panic(Box<dyn Any + Send>),
}

impl<'a> Failure<'a> {
    /// An error that came of reading or mapping `feed`, up to the offset `end`.
    pub(super) fn in_feed(error: Error, feed: &Arc<Feed<'a>>, end: u64) -> Self {
        match error.kind() {
            ErrorKind::Io | ErrorKind::Unsupported => Self::Error(error),
            _ => Self::InText { error, feed: Arc::clone(feed), end },
        }
    }

    /// Resumes a panic, or returns the error for the user. Call it on the user's thread, with no lock.
    ///
    /// An error in a compressed file's text first reads on to the next checksum, unless `stop` ends that.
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

/// Runs code that may call the user's, and turns a panic into a [`Failure`].
///
/// The panic is resumed once the run's threads have ended, so what it left half done is never used.
pub(super) fn catch<'a, T>(
    work: impl FnOnce() -> Result<T, Failure<'a>>,
) -> Result<T, Failure<'a>> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Failure::Panic(panic)))
}
