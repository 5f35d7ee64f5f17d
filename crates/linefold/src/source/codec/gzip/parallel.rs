//! The schedule behind a lock, worked by whichever threads ask for blocks.

use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Instant;

use super::callers::Callers;
use super::schedule::{Next, Schedule};
use super::task::Done;
use crate::source::block::STOP_POLL;
use crate::source::read_at::Stored;
use crate::source::{Block, Blocks, Buffer, Stop};
use crate::sync::{lock, releasing_on_panic};

pub(super) struct Parallel<'a> {
    stored: Stored<'a>,
    shared: Mutex<Shared<'a>>,
    changed: Condvar,
    serial: bool,
}

struct Shared<'a> {
    schedule: Schedule<'a>,
    callers: Callers,
    waiting: usize,
    /// A caller panicked, and took its task with it.
    abandoned: bool,
}

impl<'a> Parallel<'a> {
    pub(super) fn new(stored: Stored<'a>, schedule: Schedule<'a>, serial: bool) -> Self {
        let shared = Mutex::new(Shared {
            schedule,
            callers: Callers::default(),
            waiting: 0,
            abandoned: false,
        });
        Self { stored, shared, changed: Condvar::new(), serial }
    }

    fn lock(&self) -> MutexGuard<'_, Shared<'a>> {
        lock(&self.shared)
    }

    /// Lets go of the lock, after a change that may have made work for one more caller.
    fn unlock_and_wake(&self, shared: MutexGuard<'_, Shared<'a>>) {
        let waiting = shared.waiting;
        drop(shared);
        if waiting > 0 {
            self.changed.notify_one();
        }
    }

    /// Runs the schedule's tasks until it gives this thread a block.
    fn work_for_block(&self, spare: &mut Buffer, stop: Stop<'_>) -> Option<Block<'a>> {
        let mut shared = self.lock();
        let caller = shared.callers.enter();
        while !shared.abandoned {
            let slow = shared.callers.are_slow();
            match shared.schedule.next(caller, slow) {
                Next::Block(claim) => {
                    shared.callers.leave(caller, claim.len());
                    self.unlock_and_wake(shared);
                    return Some(claim.into_block(spare));
                }
                Next::Finished => break,
                Next::Task(task) => {
                    self.unlock_and_wake(shared);
                    let started = Instant::now();
                    let done = task.run(&self.stored, stop);
                    let (time, stopped) = (started.elapsed(), stop());
                    shared = self.lock();
                    if let Done::Turned { piece, .. } = &done
                        && piece.scouted == 0
                    {
                        shared.callers.inflated(time, piece.text.len());
                    }
                    shared.schedule.finish(caller, done);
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
