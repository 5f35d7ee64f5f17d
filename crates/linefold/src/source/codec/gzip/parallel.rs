//! Shares a [`Dispatcher`] among the threads that ask for blocks.
//!
//! No thread is started here. A thread that wants a block asks the dispatcher what to do, under the
//! lock. It runs the task that it is given with the lock released, hands in the result, and asks
//! again, until it is given a block. A thread that is given work wakes one waiting thread, which in
//! turn wakes the next if it finds work too.

use std::sync::{Condvar, Mutex, MutexGuard};

use super::dispatcher::{Dispatcher, Next};
use crate::source::block::STOP_POLL;
use crate::source::read_at::Stored;
use crate::source::{Block, Blocks, Buffer, Stop};
use crate::sync::{lock, releasing_on_panic};

pub(super) struct Parallel<'a> {
    stored: Stored<'a>,
    shared: Mutex<Shared<'a>>,
    changed: Condvar,
    /// The answer to [`Blocks::is_serial`].
    serial: bool,
}

struct Shared<'a> {
    dispatcher: Dispatcher<'a>,
    /// How many threads are waiting for `changed`.
    waiting: usize,
    /// Set once a thread has panicked in a task. That task's result will never come, so the other
    /// threads must not wait for it.
    abandoned: bool,
}

impl<'a> Parallel<'a> {
    pub(super) fn new(stored: Stored<'a>, dispatcher: Dispatcher<'a>, serial: bool) -> Self {
        let shared = Mutex::new(Shared { dispatcher, waiting: 0, abandoned: false });
        Self { stored, shared, changed: Condvar::new(), serial }
    }

    fn lock(&self) -> MutexGuard<'_, Shared<'a>> {
        lock(&self.shared)
    }

    /// Lets go of the lock, after a change that may have made work for one more thread.
    fn unlock_and_wake(&self, shared: MutexGuard<'_, Shared<'a>>) {
        let waiting = shared.waiting;
        drop(shared);
        if waiting > 0 {
            self.changed.notify_one();
        }
    }

    /// Runs the dispatcher's tasks until it gives this thread a block. Returns `None` if there are no
    /// more blocks, if `stop` says so, or if another thread has panicked.
    fn work_for_block(&self, spare: &mut Buffer, stop: Stop<'_>) -> Option<Block<'a>> {
        let mut shared = self.lock();
        while !shared.abandoned {
            let is_waiting = shared.waiting > 0;
            match shared.dispatcher.next(is_waiting) {
                Next::Block(claim) => {
                    self.unlock_and_wake(shared);
                    return Some(claim.into_block(spare));
                }
                Next::Finished => break,
                Next::Task(task) => {
                    self.unlock_and_wake(shared);
                    let done = task.run(&self.stored, stop);
                    let stopped = stop();
                    shared = self.lock();
                    shared.dispatcher.finish(done);
                    if stopped {
                        break;
                    }
                }
                Next::Wait => {
                    shared.waiting += 1;
                    drop(self.changed.wait_timeout(shared, STOP_POLL));
                    let stopped = stop();
                    shared = self.lock();
                    shared.waiting -= 1;
                    if stopped {
                        break;
                    }
                }
            }
        }
        self.unlock_and_wake(shared);
        None
    }
}

impl<'a> Blocks<'a> for Parallel<'a> {
    fn next(&self, spare: &mut Buffer, stop: Stop<'_>) -> Option<Block<'a>> {
        let abandon = || {
            self.lock().abandoned = true;
            self.changed.notify_all();
        };
        releasing_on_panic(|| self.work_for_block(spare, stop), abandon)
    }

    fn is_serial(&self) -> bool {
        self.serial
    }
}
