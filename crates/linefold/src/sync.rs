//! Helpers for locks that ignore poisoning.
//!
//! A run catches each panic and then ends, so it doesn't need poisoning to stop its other threads, and
//! those must still be able to lock in order to finish.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

#[inline]
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for `wake`, but for no longer than `at_most`, if that is given.
pub(crate) fn wait<'g, T>(
    wake: &Condvar,
    guard: MutexGuard<'g, T>,
    at_most: Option<Duration>,
) -> MutexGuard<'g, T> {
    match at_most {
        Some(time) => wake.wait_timeout(guard, time).unwrap_or_else(PoisonError::into_inner).0,
        None => wake.wait(guard).unwrap_or_else(PoisonError::into_inner),
    }
}

/// Runs `work`. If that panics, calls `release` to end the waits of other threads, and resumes the panic.
///
/// A drop guard that checked `thread::panicking` would not do. That is also true throughout a run that a
/// destructor starts while its thread unwinds, so the guard would fire with nothing wrong.
pub(crate) fn releasing_on_panic<T>(work: impl FnOnce() -> T, release: impl FnOnce()) -> T {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        release();
        panic::resume_unwind(payload)
    })
}
