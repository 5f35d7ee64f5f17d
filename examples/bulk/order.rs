//! Keeps the operations on each id in input order, with at most one of them in flight.
//!
//! Batches *join* one at a time, in input order. An operation whose id is free is *ready* at once, and
//! any other waits in that id's queue. When an operation is settled, its worker *releases* the id,
//! which makes the next one in the queue ready. A batch only ever waits for itself or for earlier
//! batches, which have all started, so there is no deadlock.
//!
//! This is also where the load is *halted*, since a halt has to end all those waits.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::operation::Operations;

#[derive(Default)]
pub struct Order {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The batch whose turn it is to join.
    next_batch: u64,
    /// Has an entry for the hash of each id whose operation is ready or being sent. The queue holds the
    /// operations that wait for it, each as its batch and its index there.
    queues: HashMap<u64, VecDeque<(u64, usize)>>,
    /// For each batch, the operations that may be sent and have not been taken yet. No list is empty.
    ready: HashMap<u64, Vec<usize>>,
    is_halted: bool,
}

impl Order {
    /// Queues a batch's operations behind those of all earlier batches. Every batch must join.
    pub fn join(&self, operations: &Operations) {
        let batch = operations.batch;
        let mut state = self.wait_until(|state| state.next_batch == batch);
        let mut ready = Vec::new();
        for (index, operation) in operations.list.iter().enumerate() {
            if !operation.is_pending() {
                continue;
            }
            match operation.id_hash.map(|id_hash| state.queues.entry(id_hash)) {
                Some(Entry::Occupied(mut queue)) => queue.get_mut().push_back((batch, index)),
                Some(Entry::Vacant(free)) => {
                    free.insert(VecDeque::new());
                    ready.push(index);
                }
                None => ready.push(index),
            }
        }
        if !ready.is_empty() {
            state.ready.insert(batch, ready);
        }
        state.next_batch += 1;
        self.changed.notify_all();
    }

    /// Waits for operations of `batch` that may be sent. `None` once the load is halted.
    pub fn take_ready(&self, batch: u64) -> Option<Vec<usize>> {
        let mut state = self.wait_until(|state| state.ready.contains_key(&batch));
        state.ready.remove(&batch).filter(|_| !state.is_halted)
    }

    /// Whether `take_ready` would return operations at once.
    pub fn has_ready(&self, batch: u64) -> bool {
        self.lock().ready.contains_key(&batch)
    }

    /// Makes the next operation on each of these ids ready, or frees the id if none is waiting.
    pub fn release(&self, id_hashes: impl Iterator<Item = u64>) {
        let mut state = self.lock();
        for id_hash in id_hashes {
            match state.queues.get_mut(&id_hash).and_then(VecDeque::pop_front) {
                Some((batch, index)) => state.ready.entry(batch).or_default().push(index),
                None => drop(state.queues.remove(&id_hash)),
            }
        }
        self.changed.notify_all();
    }

    /// Lets the requests in flight finish, starts no more, and ends every wait.
    pub fn halt(&self) {
        self.lock().is_halted = true;
        self.changed.notify_all();
    }

    pub fn is_halted(&self) -> bool {
        self.lock().is_halted
    }

    /// Sleeps, but not past a halt. Returns whether the load goes on.
    pub fn sleep(&self, time: Duration) -> bool {
        drop(self.changed.wait_timeout_while(self.lock(), time, |state| !state.is_halted));
        !self.is_halted()
    }

    fn wait_until(&self, is_over: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waits = |state: &mut State| !state.is_halted && !is_over(state);
        self.changed.wait_while(self.lock(), waits).unwrap_or_else(PoisonError::into_inner)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
