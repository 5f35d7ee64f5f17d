//! Getting a batch's operations settled: what is sent again, in what size, and when to give up.

use std::collections::VecDeque;
use std::time::Duration;

use common::Result;

use crate::access::Access;
use crate::args::Args;
use crate::http::Client;
use crate::operation::{Operations, Outcome, Reason, Repeat};
use crate::order::Order;
use crate::pace::{Pace, backoff};
use crate::reply::{Reply, Server};

/// How often to try a server that has never been reached, whose URL is most likely wrong.
const FIRST_CONTACT_RETRIES: u32 = 4;

pub struct Sender<'a> {
    args: &'a Args,
    server: Server<'a>,
    order: Order,
    pace: Pace,
}

/// Halts the load if its thread panics, since other batches may be waiting for that thread's.
pub struct HaltOnPanic<'s>(&'s Order);

impl Drop for HaltOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.halt();
        }
    }
}

impl<'a> Sender<'a> {
    pub fn new(args: &'a Args, access: &'a Access) -> Result<Self> {
        let server = Server { client: Client::new(args, &access.credentials)?, access };
        Ok(Self { args, server, order: Order::default(), pace: Pace::new(args.batch_bytes) })
    }

    /// Returns once every operation is settled, or the load is halted.
    pub fn send(&self, operations: &mut Operations) {
        self.order.join(operations);
        let mut left = operations.list.iter().filter(|operation| !operation.is_settled()).count();
        while left > 0
            && let Some(ready) = self.order.take_ready(operations.batch)
        {
            left -= ready.len();
            Round { sender: self, operations, groups: vec![ready.into()], setbacks: 0 }.run();
        }
    }

    /// Lets the requests in flight finish, and starts no more.
    pub fn halt(&self) {
        self.order.halt();
    }

    pub fn is_halted(&self) -> bool {
        self.order.is_halted()
    }

    pub fn halt_on_panic(&self) -> HaltOnPanic<'_> {
        HaltOnPanic(&self.order)
    }
}

/// The sending of operations that all have different ids, and so may go in any order.
struct Round<'r> {
    sender: &'r Sender<'r>,
    operations: &'r mut Operations,
    /// What is still to send, as a stack. No request takes from two groups.
    groups: Vec<VecDeque<usize>>,
    /// How many whole requests in a row have met with a 429 or no answer.
    setbacks: u32,
}

impl Round<'_> {
    fn run(mut self) {
        while !self.sender.is_halted()
            && let Some(request) = self.next_request()
        {
            let body = self.operations.body(&request);
            let (len, reply) = (body.len(), self.sender.server.bulk(&body, request.len()));
            let wait = match reply {
                Reply::Items(items) => self.answered(&request, items),
                Reply::Refused { reason, retry_after } => {
                    self.refused(&request, len, reason, retry_after)
                }
                Reply::Lost { reason, was_sent, is_final } => {
                    self.lost(&request, len, reason, was_sent, is_final)
                }
            };
            let sent = request.iter().map(|&index| &self.operations.list[index]);
            self.sender.order.release(sent.filter(|it| it.is_settled()).filter_map(|it| it.key));
            if let Some(wait) = wait {
                self.sender.order.sleep(wait);
            }
        }
    }

    /// As many operations as the present size allows, and at least one.
    fn next_request(&mut self) -> Option<Vec<usize>> {
        let (mut group, size, mut len) = (self.groups.pop()?, self.sender.pace.size(), 0);
        let fitting = group.iter().take_while(|&&index| {
            len += self.operations.list[index].text.len();
            len <= size
        });
        let request = group.drain(..fitting.count().max(1)).collect();
        self.groups.extend((!group.is_empty()).then_some(group));
        Some(request)
    }

    // Each of the next three deals with one kind of reply, and returns how long to wait.

    fn answered(
        &mut self,
        request: &[usize],
        items: Vec<std::result::Result<(), Reason>>,
    ) -> Option<Duration> {
        self.sender.pace.accepted();
        self.setbacks = 0;
        let (mut again, mut conflicts) = (Vec::new(), Vec::new());
        for (&index, item) in request.iter().zip(items) {
            let operation = &mut self.operations.list[index];
            let Err(reason) = item else {
                operation.outcome = Outcome::Succeeded;
                continue;
            };
            // A shard that went away may have written the document first.
            let is_shard_lost = matches!(reason.status, Some(502..=504));
            operation.in_doubt |= is_shard_lost;
            match (reason.status, operation.repeat) {
                (Some(409), Repeat::OwnId) => operation.outcome = Outcome::Succeeded,
                (Some(409), Repeat::Conflicts) if operation.in_doubt => {
                    operation.give_up(reason);
                    conflicts.push(index);
                }
                (_, Repeat::Doubles) if is_shard_lost => operation.give_up(reason),
                (Some(429 | 502..=504), _) if operation.retries < self.sender.args.retries => {
                    again.push(index);
                }
                (Some(429 | 502..=504), _) => self.out_of_retries(index, reason),
                // An earlier attempt was just as malformed.
                (Some(400), _) => operation.outcome = Outcome::Failed(reason),
                _ => operation.give_up(reason),
            }
        }
        self.look_up(&conflicts);
        self.retry(again, None)
    }

    fn refused(
        &mut self,
        request: &[usize],
        len: usize,
        reason: Reason,
        retry_after: Option<Duration>,
    ) -> Option<Duration> {
        let Sender { args, pace, .. } = self.sender;
        let list = &mut self.operations.list;
        let may_be_a_line = request.iter().any(|&index| list[index].is_unchecked);
        match (reason.status, request) {
            (Some(413), &[lone]) => list[lone].give_up(reason),
            (Some(413), _) => {
                pace.too_large(len);
                self.groups.push(request.to_vec().into());
            }
            (Some(400), &[lone]) if may_be_a_line => list[lone].outcome = Outcome::Failed(reason),
            (Some(400), _) if may_be_a_line => {
                let (first, second) = request.split_at(request.len() / 2);
                self.groups.extend([second, first].map(|half| half.to_vec().into()));
            }
            (Some(429), &[lone]) if list[lone].retries < args.retries => {
                return self.retry(vec![lone], retry_after);
            }
            (Some(429), &[lone]) if !pace.refuses_everything() => self.out_of_retries(lone, reason),
            // A request above the server's memory limit is refused for ever. Halving has its own end, so
            // it uses up no retries.
            (Some(429), [_, _, ..]) => {
                self.set_back(len);
                self.groups.push(request.to_vec().into());
                return Some(backoff(self.setbacks.min(3), retry_after));
            }
            _ => self.halt(request, reason),
        }
        None
    }

    fn lost(
        &mut self,
        request: &[usize],
        len: usize,
        reason: Reason,
        was_sent: bool,
        is_final: bool,
    ) -> Option<Duration> {
        let mut allowed = self.sender.args.retries;
        if was_sent {
            // Some proxies hang up on a request that is too large, and a smaller one times out less.
            self.set_back(len);
        } else if !self.sender.pace.has_answered() {
            allowed = allowed.min(FIRST_CONTACT_RETRIES);
        }
        let mut again = Vec::new();
        for &index in request {
            let operation = &mut self.operations.list[index];
            operation.in_doubt |= was_sent;
            match operation.repeat {
                Repeat::Doubles if was_sent => operation.give_up(reason.clone()),
                _ => again.push(index),
            }
        }
        if is_final || again.iter().any(|&index| self.operations.list[index].retries >= allowed) {
            self.halt(&again, reason);
            return None;
        }
        if again.is_empty() { self.abandon(reason) } else { self.retry(again, None) }
    }

    /// A request that can't be repeated waits and stops as if it were, or else an outage would use up
    /// the whole input.
    fn abandon(&mut self, reason: Reason) -> Option<Duration> {
        let Sender { args, pace, .. } = self.sender;
        let for_each_connection = pace.abandon().div_ceil(args.connections() as u32);
        if for_each_connection > args.retries {
            self.halt(&[], reason);
            return None;
        }
        Some(backoff(for_each_connection, None))
    }

    fn set_back(&mut self, len: usize) {
        self.setbacks += 1;
        if self.setbacks > 1 {
            self.sender.pace.shrink(len);
        }
    }

    fn retry(&mut self, again: Vec<usize>, asked: Option<Duration>) -> Option<Duration> {
        let retries = again.iter().map(|&index| {
            self.operations.list[index].retries += 1;
            self.operations.list[index].retries
        });
        let wait = backoff(retries.max()?, asked);
        self.groups.push(again.into());
        Some(wait)
    }

    /// Finds out which conflicts were with the operation's own earlier, unanswered attempt.
    fn look_up(&mut self, conflicts: &[usize]) {
        if conflicts.is_empty() {
            return;
        }
        let Sender { args, server, order, .. } = self.sender;
        let Operations { text, list, .. } = &mut *self.operations;
        let sent: Vec<_> = conflicts.iter().map(|&index| &text[list[index].text.clone()]).collect();
        let held = (0..=args.retries).take_while(|_| !order.is_halted()).find_map(|retry| {
            if retry > 0 {
                order.sleep(backoff(retry, None));
            }
            server.holds(&sent)
        });
        for (&index, is_held) in conflicts.iter().zip(held.unwrap_or_default()) {
            if is_held {
                list[index].outcome = Outcome::Succeeded;
            }
        }
    }

    fn out_of_retries(&mut self, index: usize, reason: Reason) {
        if self.sender.args.keep_going {
            self.operations.list[index].give_up(reason);
        } else {
            self.operations.list[index].outcome = Outcome::Postponed(reason);
            self.sender.halt();
        }
    }

    fn halt(&mut self, request: &[usize], reason: Reason) {
        for &index in request {
            self.operations.list[index].outcome = Outcome::Postponed(reason.clone());
        }
        self.operations.halt = Some(reason);
        self.sender.halt();
    }
}
