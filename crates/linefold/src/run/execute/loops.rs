//! The main loops of the caller and of the helpers.

use super::task::Worker;
use super::{BlockResult, Executor, Guard, IDLE_INTERVAL, Sink, State};
use crate::run::failure::catch;
use crate::run::helpers::Starter;
use crate::run::scheduler::BlockId;
use crate::sync::wait;

impl<'a, S, T> Executor<'a, '_, S, T> {
    /// The caller's loop. Each round does the first of these that applies:
    ///
    /// 1. Acts on a cancellation.
    /// 2. Gives the sink its next result. This comes before new tasks, since it makes room for them.
    /// 3. Runs a task.
    /// 4. Sleeps, if there may yet be a task or a result.
    /// 5. Merges its state, and returns.
    ///
    /// Each round decides with the lock held, and releases it before it calls any of the user's code.
    pub(super) fn run_caller(&self, mut sink: Option<Sink<'_, T>>, starter: &Starter<'_, '_>) {
        let (mut worker, mut has_cancelled) = (Worker::new(), false);
        let mut state = self.lock();
        loop {
            let awaited = state.scheduler.awaited();
            // A run that has nothing left to do succeeds, even if the flag is set by now.
            let is_unfinished = state.scheduler.has_more() || !state.results.is_empty();
            if is_unfinished && !has_cancelled && self.cancellation.poll() {
                has_cancelled = true;
                self.end_early(state, BlockId::FIRST, None);
            } else if let Some(sink) = &mut sink
                && let Some(result) = state.take_awaited()
            {
                self.unlock_and_wake_helper(state);
                if let Some(value) = result.value {
                    self.give_to_sink(sink, awaited, value);
                }
            } else if (self.caller_maps || !starter.has_started_any())
                && let Some(task) = state.scheduler.claim()
            {
                drop(state);
                self.run_task(task, &mut worker, &|tasks_left| starter.start(tasks_left));
            } else if state.scheduler.has_more() || (self.has_sink && !state.scheduler.is_idle()) {
                state = self.sleep_as_caller(state, sink.as_mut());
                continue;
            } else {
                drop(state);
                return self.merge_state(worker);
            }
            state = self.lock();
        }
    }

    /// Waits until a helper wakes the caller. If the fold has a `when_idle` and the wait times out, gives
    /// the sink a value from that.
    fn sleep_as_caller<'r>(
        &'r self,
        mut state: Guard<'r, 'a, S, T>,
        sink: Option<&mut Sink<'_, T>>,
    ) -> Guard<'r, 'a, S, T> {
        state.is_caller_asleep = true;
        state = wait(&self.wake_caller, state, self.fold.when_idle.map(|_| IDLE_INTERVAL));
        // Whoever wakes the caller clears the flag, so if it is still set the wait has timed out.
        if state.is_caller_asleep
            && state.early_end.is_none()
            && let Some((sink, make_value)) = sink.zip(self.fold.when_idle)
        {
            let awaited = state.scheduler.awaited();
            drop(state);
            self.give_to_sink(sink, awaited, make_value());
            return self.lock();
        }
        state
    }

    /// Calls the sink, with the lock released. If that fails or panics, the run ends at `block`.
    fn give_to_sink(&self, sink: &mut Sink<'_, T>, block: BlockId, value: T) {
        if let Err(failure) = catch(|| Ok(sink(value)?)) {
            self.fail(block, failure);
        }
    }

    /// Each helper's loop. It runs tasks until no more can start, and sleeps while the scheduler's limits
    /// allow none.
    pub(super) fn run_helper(&self) {
        let mut worker = Worker::new();
        let mut state = self.lock();
        while state.scheduler.has_more() {
            if self.cancellation.poll() {
                self.end_early(state, BlockId::FIRST, None);
            } else if let Some(task) = state.scheduler.claim() {
                self.unlock_and_wake_helper(state);
                self.run_task(task, &mut worker, &|_| {});
            } else {
                state.helpers_asleep += 1;
                state = wait(&self.wake_helper, state, None);
                state.helpers_asleep -= 1;
                continue;
            }
            state = self.lock();
        }
        // Any helpers that are asleep must also learn that the run is over.
        self.unlock_and_wake_helper(state);
        self.merge_state(worker);
    }

    /// Leaves a finished worker's state in [`State::merged`], after merging it with any that it finds there.
    ///
    /// Merging happens outside the lock, so several pairs of states can be merged at once.
    fn merge_state(&self, worker: Worker<S>) {
        let Some(mut ours) = worker.state else { return };
        loop {
            let mut state = self.lock();
            let Some(theirs) = state.merged.take() else {
                state.merged = Some(ours);
                return;
            };
            let has_ended_early = state.early_end.is_some();
            drop(state);
            // The run will return an error, so merging would be wasted.
            if has_ended_early {
                return;
            }
            match catch(|| Ok((self.fold.merge)(theirs, ours))) {
                Ok(both) => ours = both,
                Err(panic) => return self.fail(BlockId::AFTER_ALL, panic),
            }
        }
    }
}

impl<S, T> State<'_, S, T> {
    /// Takes the result that the sink needs next, if it is ready and the run has not ended before it.
    fn take_awaited(&mut self) -> Option<BlockResult<T>> {
        let awaited = self.scheduler.awaited();
        // A block that failed is still delivered, for the records before its error.
        let is_wanted = self
            .early_end
            .as_ref()
            .is_none_or(|end| awaited < end.at || (awaited == end.at && end.failure.is_some()));
        let result = if is_wanted { self.results.remove(&awaited)? } else { return None };
        self.scheduler.await_next(result.is_last);
        self.scheduler.release_pending();
        Some(result)
    }
}
