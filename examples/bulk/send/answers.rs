//! What each kind of reply leads to: what is sent again, in what size, and when to give up.
//!
//! `answered`, `refused` and `lost` each return how long to wait before the next request.

use std::time::Duration;

use super::{Round, Sender};
use crate::fault::Fault;
use crate::operation::{Outcome, Reason, Repeat};
use crate::reply::{Item, Loss, Refusal};
use crate::throttle::backoff;

/// How often to try a server that has never been reached, whose URL is most likely wrong.
const FIRST_CONTACT_RETRIES: u32 = 4;

impl Round<'_> {
    pub(super) fn answered(&mut self, request: &[usize], items: &[Item<'_>]) -> Option<Duration> {
        let Sender { args, server, throttle, .. } = self.sender;
        self.setbacks = 0;
        self.learn_targets(request, items);
        let (mut again, mut unparsed, mut conflicts) = (Vec::new(), Vec::new(), Vec::new());
        let mut abandoned = None;
        for (&index, item) in request.iter().zip(items) {
            let operation = &mut self.operations.list[index];
            let Some((fault, reason)) = server.failure(item, operation.op, args.actions) else {
                self.acknowledge(index, item);
                continue;
            };
            if fault == Fault::Unavailable {
                operation.in_doubt = true;
                // With a 503 the server has stopped trying. Otherwise it lost touch with the shard.
                operation.may_land_late |= item.status != 503 && operation.id_hash.is_some();
            }
            match fault {
                Fault::Conflict => conflicts.push((index, item, reason)),
                Fault::Unparsed => unparsed.push((index, reason)),
                Fault::Unavailable if operation.repeat == Repeat::AppliesTwice => {
                    operation.give_up(reason.clone());
                    abandoned = Some(reason);
                }
                Fault::Busy | Fault::Paused | Fault::Unavailable
                    if operation.retries < args.retries =>
                {
                    again.push(index);
                }
                Fault::Busy => self.out_of_retries(index, reason),
                Fault::Paused | Fault::Unavailable | Fault::Setup => self.halt(&[index], reason),
                // Even if it is in doubt, it has failed: an earlier attempt was just as malformed.
                Fault::Line if item.status == 400 => operation.outcome = Outcome::Failed(reason),
                Fault::Line => operation.give_up(reason),
            }
        }
        for (index, reason) in self.sender.overwrites.check(self.operations, request, items) {
            if let outcome @ Outcome::Succeeded = &mut self.operations.list[index].outcome {
                *outcome = Outcome::Unknown(reason);
            }
        }
        self.settle_conflicts(conflicts);
        self.find_unparsed(unparsed);
        let wait = self.retry(again, None);
        match abandoned {
            Some(reason) => wait.max(self.abandon(reason)),
            None => {
                throttle.accepted();
                wait
            }
        }
    }

    /// Handles items that got a parse error. If they all have the same one, it may come from just one
    /// of them, so they are sent again in halves.
    fn find_unparsed(&mut self, items: Vec<(usize, Reason)>) {
        if items.len() > 1 && items.iter().all(|(_, reason)| reason.text == items[0].1.text) {
            return self.halve(&items.into_iter().map(|(index, _)| index).collect::<Vec<_>>());
        }
        for (index, reason) in items {
            self.operations.list[index].outcome = Outcome::Failed(reason);
        }
    }

    pub(super) fn refused(
        &mut self,
        request: &[usize],
        len: usize,
        Refusal { reason, fault, retry_after }: Refusal,
    ) -> Option<Duration> {
        let Sender { args, throttle, .. } = self.sender;
        let list = &mut self.operations.list;
        let last_unchecked = request.iter().rposition(|&index| list[index].is_unchecked);
        let may_be_a_line =
            fault == Fault::Unparsed || (fault == Fault::Line && last_unchecked.is_some());
        match (reason.status, request) {
            (Some(413), &[lone]) => list[lone].give_up(reason),
            (Some(413), _) => {
                throttle.too_large(len);
                // The server only finds a compressed body too large while it reads it, so it may
                // already have run all but the last operation.
                let read = if args.compress { request.len() - 1 } else { 0 };
                let left = self.still_to_send(request, read, &reason);
                self.groups.push(left.into());
            }
            (Some(400), &[lone]) if may_be_a_line => list[lone].outcome = Outcome::Failed(reason),
            (Some(400), _) if may_be_a_line => {
                let left = self.still_to_send(request, last_unchecked.unwrap_or(0), &reason);
                self.halve(&left);
            }
            (Some(429), &[lone]) if list[lone].retries < args.retries => {
                return self.retry(vec![lone], retry_after);
            }
            (Some(429), &[lone]) if !throttle.refuses_everything() => {
                self.out_of_retries(lone, reason)
            }
            // A request above the server's memory limit always gets a 429, so it has to shrink. That
            // uses up no retries, since halving ends by itself at a single operation.
            (Some(429), [_, _, ..]) => {
                self.count_setback(len);
                self.groups.push(request.to_vec().into());
                return Some(backoff(self.setbacks.min(3), retry_after));
            }
            _ => self.halt(request, reason),
        }
        None
    }

    /// The operations of a refused request that may be sent again. The server may have run the first
    /// `read` of them before it found the reason to refuse, which puts those in doubt.
    fn still_to_send(&mut self, request: &[usize], read: usize, reason: &Reason) -> Vec<usize> {
        if read > 0 && !self.sender.server.parses_first() {
            let text = format!("it may have run before its request was refused: {}", reason.text);
            let reason = Reason { text: text.into(), ..*reason };
            for &index in &request[..read] {
                let operation = &mut self.operations.list[index];
                operation.in_doubt = true;
                if operation.repeat == Repeat::AppliesTwice {
                    operation.give_up(reason.clone());
                }
            }
        }
        request.iter().copied().filter(|&index| self.operations.list[index].is_pending()).collect()
    }

    pub(super) fn lost(
        &mut self,
        request: &[usize],
        len: usize,
        tag: &str,
        Loss { reason, was_sent, is_final }: Loss,
    ) -> Option<Duration> {
        let Sender { args, server, throttle, .. } = self.sender;
        let mut allowed = args.retries;
        if was_sent {
            // Some proxies hang up on a request that is too large, and a smaller one times out less.
            self.count_setback(len);
        } else if !throttle.has_answered() {
            allowed = allowed.min(FIRST_CONTACT_RETRIES);
        }
        let may_land_late = was_sent
            && request.iter().any(|&index| self.operations.list[index].id_hash.is_some())
            && !server.await_tasks(tag, |retry| self.pause(retry)).contains(tag);
        let mut again = Vec::new();
        for &index in request {
            let operation = &mut self.operations.list[index];
            operation.in_doubt |= was_sent;
            operation.may_land_late |= may_land_late && operation.id_hash.is_some();
            match operation.repeat {
                Repeat::AppliesTwice if was_sent => operation.give_up(reason.clone()),
                _ => again.push(index),
            }
        }
        self.operations.has_abandoned |= again.len() < request.len();
        if is_final || again.iter().any(|&index| self.operations.list[index].retries >= allowed) {
            self.halt(&again, reason);
            return None;
        }
        if again.is_empty() { self.abandon(reason) } else { self.retry(again, None) }
    }

    /// Backs off after a request that got no answer and can't be repeated, and stops the load after as
    /// many of those in a row as there would have been retries. Otherwise an outage would quickly turn
    /// the whole input into unknown lines.
    fn abandon(&mut self, reason: Reason) -> Option<Duration> {
        let Sender { args, throttle, .. } = self.sender;
        self.operations.has_abandoned = true;
        let for_each_connection = throttle.count_abandoned().div_ceil(args.connections() as u32);
        if for_each_connection > args.retries {
            self.halt(&[], reason);
            return None;
        }
        Some(backoff(for_each_connection, None))
    }

    fn halve(&mut self, request: &[usize]) {
        let (first, second) = request.split_at(request.len() / 2);
        let halves = [second, first].into_iter().filter(|half| !half.is_empty());
        self.groups.extend(halves.map(|half| half.to_vec().into()));
    }

    /// Counts a request of `len` bytes that got a 429 or no answer. From the second in a row, requests
    /// shrink.
    fn count_setback(&mut self, len: usize) {
        self.setbacks += 1;
        if self.setbacks > 1 {
            self.sender.throttle.shrink(len);
        }
    }

    /// Gives up on an operation that the server was always too busy for, perhaps because of its size.
    fn out_of_retries(&mut self, index: usize, reason: Reason) {
        if self.sender.args.keep_going {
            self.operations.list[index].give_up(reason);
        } else {
            self.operations.list[index].outcome = Outcome::Postponed(reason);
            self.sender.order.halt();
        }
    }
}
