//! A lock that threads get in a fixed order, as with a ticket lock.
//!
//! Each thread brings the number of its turn, which is the index of its block, and waits until all lower
//! numbers have had theirs. So every number must be used, or the turns must be closed.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::sync::{lock, wait};

/// The value of [`Turns::next`] once there will be no more turns. It is greater than any turn's number, so
/// every wait ends.
const CLOSED: u64 = u64::MAX;

/// How long to spin before sleeping. It is about the time to read a block, so the turn before usually
/// ends within it, and sooner than a sleeping thread would wake.
const SPIN: Duration = Duration::from_micros(50);

/// A value of type `T` that threads use one after another, in the order of their turns.
pub(super) struct Turns<T> {
    /// The number of the turn that may run now. It is only changed with the lock held, and is atomic so
    /// that a thread can spin on it without the lock.
    next: AtomicU64,
    state: Mutex<Guarded<T>>,
    /// A thread waits on the one that its turn's number picks, so the end of a turn wakes the next thread
    /// and not all of them.
    wakeups: [Condvar; 64],
}

struct Guarded<T> {
    value: T,
    /// How many threads wait on any of the condition variables. With none, a wake-up is skipped.
    sleepers: usize,
}

impl<T> Turns<T> {
    pub(super) fn new(value: T) -> Self {
        let state = Mutex::new(Guarded { value, sleepers: 0 });
        Self { next: 0.into(), state, wakeups: [const { Condvar::new() }; 64] }
    }

    fn lock(&self) -> MutexGuard<'_, Guarded<T>> {
        lock(&self.state)
    }

    fn wakeup(&self, turn: u64) -> &Condvar {
        &self.wakeups[turn as usize % self.wakeups.len()]
    }

    /// Waits for `turn`, and locks. `None` if the turns have been closed.
    fn lock_at(&self, turn: u64) -> Option<MutexGuard<'_, Guarded<T>>> {
        if self.next.load(Relaxed) < turn {
            let start = Instant::now();
            while self.next.load(Relaxed) < turn && start.elapsed() < SPIN {
                std::thread::yield_now();
            }
        }
        let mut state = self.lock();
        while self.next.load(Relaxed) < turn {
            state.sleepers += 1;
            state = wait(self.wakeup(turn), state, None);
            state.sleepers -= 1;
        }
        (!self.is_closed()).then_some(state)
    }

    /// Waits until all turns before `turn` have been taken, without taking it. `None` if the turns have
    /// been closed.
    pub(super) fn wait(&self, turn: u64) -> Option<()> {
        self.lock_at(turn).map(drop)
    }

    /// Waits for `turn`, and runs `step` on the value. If `is_last` accepts the result, the turns are then
    /// closed. `None` if they were closed before this turn came.
    pub(super) fn take<R>(
        &self,
        turn: u64,
        step: impl FnOnce(&mut T) -> R,
        is_last: impl FnOnce(&R) -> bool,
    ) -> Option<R> {
        let mut state = self.lock_at(turn)?;
        let result = step(&mut state.value);
        self.advance(state, if is_last(&result) { CLOSED } else { turn + 1 });
        Some(result)
    }

    /// Ends every wait, now and later.
    pub(super) fn close(&self) {
        self.advance(self.lock(), CLOSED);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.next.load(Relaxed) == CLOSED
    }

    fn advance(&self, state: MutexGuard<'_, Guarded<T>>, next: u64) {
        self.next.store(next, Relaxed);
        let sleepers = state.sleepers;
        drop(state);
        match (sleepers, next) {
            (0, _) => {}
            (_, CLOSED) => self.wakeups.iter().for_each(Condvar::notify_all),
            _ => self.wakeup(next).notify_all(),
        }
    }
}
