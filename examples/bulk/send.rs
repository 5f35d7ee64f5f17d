//! Sends a batch's operations until each is settled.
//!
//! The batch is sent in *rounds*. A round has the operations that [`Order`] has made ready, which all
//! have different ids. It may take several requests, since a request can be retried, or be split to
//! make it smaller or to find a bad line. The checkpoint is saved before each request. `answers`
//! decides what follows from a reply, and `doubts` settles operations that may already have taken
//! effect.

mod answers;
mod doubts;

use std::collections::VecDeque;
use std::time::Duration;

use common::Result;

use crate::args::Args;
use crate::checkpoint::Checkpoint;
use crate::operation::{Operations, Outcome, Reason};
use crate::order::Order;
use crate::overwrites::Overwrites;
use crate::reply::{Reply, Server};
use crate::stragglers::Stragglers;
use crate::targets::{Target, Targets};
use crate::throttle::{Throttle, backoff};

pub struct Sender<'a> {
    args: &'a Args,
    server: &'a Server<'a>,
    checkpoint: &'a Checkpoint,
    order: &'a Order,
    throttle: Throttle,
    targets: Targets,
    stragglers: Stragglers,
    pub overwrites: Overwrites,
}

/// Halts the load if its thread panics, since other batches may be waiting for that thread's.
pub struct HaltOnPanic<'s>(pub &'s Order);

impl Drop for HaltOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.halt();
        }
    }
}

impl<'a> Sender<'a> {
    pub fn new(
        args: &'a Args,
        server: &'a Server<'a>,
        checkpoint: &'a Checkpoint,
        order: &'a Order,
    ) -> Self {
        let (throttle, (targets, stragglers)) =
            (Throttle::new(args.batch_bytes), Default::default());
        let overwrites = Overwrites::new(&checkpoint.earlier.lines, args.actions);
        Self { args, server, checkpoint, order, throttle, targets, stragglers, overwrites }
    }

    /// Returns once every operation is settled, or the load is halted.
    pub fn send(&self, operations: &mut Operations) -> Result {
        // Stragglers from an earlier run must be known before a later batch can join, and so be sent.
        self.stragglers.add(operations, 0..operations.list.len());
        self.order.join(operations);
        let mut left = operations.list.iter().filter(|operation| operation.is_pending()).count();
        while left > 0
            && let Some(ready) = self.order.take_ready(operations.batch)
        {
            left -= ready.len();
            let round = Round { sender: self, operations, groups: vec![ready.into()], setbacks: 0 };
            round.run().inspect_err(|_| self.order.halt())?;
        }
        Ok(())
    }
}

/// The sending of operations that all have different ids, and so may go in any order.
struct Round<'r> {
    sender: &'r Sender<'r>,
    operations: &'r mut Operations,
    /// The indexes of the operations that are still to be sent, as a stack of groups. A request never
    /// takes from two groups, so operations that were split to find a bad line stay apart.
    groups: Vec<VecDeque<usize>>,
    /// How many whole requests in a row have met with a 429 or no answer.
    setbacks: u32,
}

impl Round<'_> {
    fn run(mut self) -> Result {
        let Sender { checkpoint, order, stragglers, .. } = self.sender;
        while !order.is_halted()
            && let Some(taken) = self.next_request()
        {
            let request = self.settle_rolled_over(&taken);
            let wait = if request.is_empty() { None } else { self.attempt(&request)? };
            // The next operation on an id is released only after this one's outcome has been noted.
            stragglers.add(self.operations, taken.iter().copied());
            checkpoint.note(self.operations);
            let taken = taken.iter().map(|&index| &self.operations.list[index]);
            order.release(taken.filter(|it| it.is_settled()).filter_map(|it| it.id_hash));
            // If another request follows at once, its own save will cover this one too.
            let has_next = !self.groups.is_empty() || order.has_ready(self.operations.batch);
            if wait.is_some() || !has_next {
                checkpoint.save()?;
            }
            if let Some(wait) = wait {
                order.sleep(wait);
            }
        }
        Ok(())
    }

    /// As many operations as the present size allows, and at least one.
    fn next_request(&mut self) -> Option<Vec<usize>> {
        let (mut group, size, mut len) = (self.groups.pop()?, self.sender.throttle.size(), 0);
        let fitting = group.iter().take_while(|&&index| {
            len += self.operations.list[index].text.len();
            len <= size
        });
        let request = group.drain(..fitting.count().max(1)).collect();
        self.groups.extend((!group.is_empty()).then_some(group));
        Some(request)
    }

    /// Sends one request and deals with its reply. Returns how long to wait before the next.
    fn attempt(&mut self, request: &[usize]) -> Result<Option<Duration>> {
        let Sender { server, checkpoint, targets, order, .. } = self.sender;
        let Operations { list, targets: names, .. } = &mut *self.operations;
        let mut seen = vec![None; names.len()];
        let mut needs_addresses = false;
        for &index in request {
            let it = &mut list[index];
            let target =
                seen[it.target].get_or_insert_with(|| targets.get(&names[it.target], server));
            if let Target::Indirect { index, .. } = target
                && !it.in_doubt
            {
                it.write_index = Some(index.clone());
            }
            needs_addresses |= it.in_doubt || it.op == "create" || *target != Target::Index;
        }
        if order.is_halted() {
            return Ok(None);
        }
        request.iter().for_each(|&index| list[index].is_in_flight = true);
        let tag = format!("{}{:016x}", tag_prefix(&checkpoint.earlier.load), fastrand::u64(..));
        self.operations.tag.clone_from(&tag);
        checkpoint.note(self.operations);
        checkpoint.save()?;
        let needs_addresses =
            self.sender.overwrites.begin(self.operations, request, needs_addresses);
        let body = self.operations.body(request);
        let (len, mut text) = (body.len(), Vec::new());
        let reply = server.bulk(&body, request.len(), &tag, needs_addresses, &mut text);
        request.iter().for_each(|&index| self.operations.list[index].is_in_flight = false);
        Ok(match reply {
            Reply::Items(items) => self.answered(request, &items),
            Reply::Refused(refusal) => self.refused(request, len, refusal),
            Reply::Lost(loss) => self.lost(request, len, &tag, loss),
        })
    }

    /// Queues `again`, and returns how long to wait first, if there are any.
    fn retry(&mut self, again: Vec<usize>, asked: Option<Duration>) -> Option<Duration> {
        let retries = again.iter().map(|&index| {
            self.operations.list[index].retries += 1;
            self.operations.list[index].retries
        });
        let wait = backoff(retries.max()?, asked);
        self.groups.push(again.into());
        Some(wait)
    }

    /// Waits before try number `retry`, or returns false if there is to be none.
    fn pause(&self, retry: u32) -> bool {
        let Sender { args, order, .. } = self.sender;
        retry <= args.retries && order.sleep(backoff(retry, None))
    }

    /// Stops the load, and leaves these operations to the next run.
    fn halt(&mut self, left: &[usize], reason: Reason) {
        for &index in left {
            self.operations.list[index].outcome = Outcome::Postponed(reason.clone());
        }
        self.operations.halt.get_or_insert(reason);
        self.sender.order.halt();
    }
}

/// How the tags of a load's requests start. The server shows a request's tag in its list of tasks.
pub fn tag_prefix(load: &str) -> String {
    format!("linefold-bulk-{load}-")
}
