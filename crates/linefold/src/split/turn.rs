//! State that threads use one after another, in the order of their numbers.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::sync::{lock, wait};

/// The value of [`Turns::next`] once there will be no more turns. It is above all, so every wait ends.
const CLOSED: u64 = u64::MAX;

/// How long to spin before sleeping. It is about the time to read a block, so the turn before usually
/// ends within it, and sooner than a sleeping thread would wake.
const SPIN: Duration = Duration::from_micros(50);

pub(super) struct Turns<T> {
    /// Whose turn it is. Only changed with the lock held.
    next: AtomicU64,
    state: Mutex<Guarded<T>>,
    /// Waiters are spread over these by number, so that a turn wakes one thread, not all.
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

    /// Waits for `turn`, and locks. `None` if closed.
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

    /// Waits until all turns before `turn` have been taken. `None` if closed.
    pub(super) fn wait(&self, turn: u64) -> Option<()> {
        self.lock_at(turn).map(drop)
    }

    /// Runs `step` in its turn, and closes if the result `is_last`. `None` if closed before.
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
