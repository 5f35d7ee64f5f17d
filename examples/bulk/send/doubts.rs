//! Decides the outcome of operations that an attempt with no answer may have affected.
//!
//! An acknowledged write is still unknown if an earlier attempt may have left a second copy, or if a
//! straggler may undo it. A conflict may be with the operation's own earlier attempt, which reading the
//! document back can show.

use std::sync::Arc;

use super::{Round, Sender};
use crate::operation::{Address, Operations, Outcome, Reason, Repeat};
use crate::reply::Item;
use crate::targets::Target;

/// An operation whose document may already be on the server, and is to be read back to find out.
struct ReadBack {
    index: usize,
    /// The indexes to look in, besides the target that it was sent to.
    places: [Option<Arc<str>>; 2],
    /// Why it is unknown, if it isn't found.
    reason: Reason,
}

impl Round<'_> {
    /// Notes which index each name in a request wrote to.
    pub(super) fn learn_targets(&self, request: &[usize], items: &[Item<'_>]) {
        let Operations { list, targets: names, .. } = &*self.operations;
        let mut last = vec![None; names.len()];
        for (&index, item) in request.iter().zip(items).filter(|(_, item)| item.is_stored()) {
            last[list[index].target] = Some(item);
        }
        for (name, item) in names.iter().zip(last) {
            if let Some(item) = item {
                self.sender.targets.learn(name, item.index());
            }
        }
    }

    /// Settles an operation that has taken effect, as `item` shows.
    pub(super) fn acknowledge(&mut self, index: usize, item: &Item<'_>) {
        let operation = &self.operations.list[index];
        let is_elsewhere = |stored: &str| {
            stored != &*self.operations.targets[operation.target]
                && Some(stored) != operation.write_index.as_deref()
        };
        let doubt = if !operation.in_doubt {
            return self.succeed(index);
        } else if self.kept_its_id(index, item) == Some(false) {
            "a pipeline sets its id, so an attempt with no answer may have stored a copy".into()
        } else if let Some(stored) = item.index().filter(|stored| is_elsewhere(stored)) {
            format!(
                "it is in {stored}, and an attempt with no answer may have gone to another index"
            )
        } else {
            return self.succeed(index);
        };
        self.operations.list[index].outcome = Outcome::Unknown(Reason::local(doubt));
    }

    fn succeed(&mut self, index: usize) {
        let Sender { stragglers, targets, .. } = self.sender;
        let operation = &mut self.operations.list[index];
        let name = &self.operations.targets[operation.target];
        operation.outcome =
            if stragglers.may_undo(operation, |other| targets.may_share_index(name, other)) {
                let text =
                    "it was applied, but an earlier line with its id got no answer and may undo it";
                Outcome::Unknown(Reason::local(text))
            } else {
                Outcome::Succeeded
            };
    }

    /// Whether the server used the id that it was sent, if `item` tells.
    fn kept_its_id(&self, index: usize, item: &Item<'_>) -> Option<bool> {
        item.id().map(|id| self.operations.address(index).id.as_deref() == Some(id))
    }

    /// Finds out which conflicts were with the operation's own earlier attempt.
    pub(super) fn settle_conflicts(&mut self, conflicts: Vec<(usize, &Item<'_>, Reason)>) {
        let mut read_backs = Vec::new();
        for (index, item, reason) in conflicts {
            let kept_its_id = self.kept_its_id(index, item);
            let operation = &mut self.operations.list[index];
            match operation.repeat {
                Repeat::GeneratedId if kept_its_id.unwrap_or(operation.in_doubt) => {
                    self.acknowledge(index, item);
                }
                Repeat::Conflicts if operation.in_doubt && kept_its_id != Some(false) => {
                    read_backs.push(ReadBack {
                        index,
                        places: [item.index().map(Into::into), None],
                        reason,
                    });
                }
                _ => operation.give_up(reason),
            }
        }
        self.look_up(read_backs);
    }

    /// Returns the operations of `request` that may be sent, and settles the others.
    ///
    /// An operation in doubt must not be sent again if its target now writes to another index. An id is
    /// unique only within one index, so that could store the document twice.
    pub(super) fn settle_rolled_over(&mut self, request: &[usize]) -> Vec<usize> {
        let Sender { server, targets, .. } = self.sender;
        let Operations { list, targets: names, .. } = &mut *self.operations;
        let mut current = vec![None; names.len()];
        let (mut sendable, mut read_backs) = (Vec::with_capacity(request.len()), Vec::new());
        for &index in request {
            let operation = &mut list[index];
            let name = &names[operation.target];
            if operation.in_doubt
                && let Some(Target::Indirect { index: now, is_first }) =
                    current[operation.target].get_or_insert_with(|| server.resolve(name))
            {
                targets.learn(name, Some(now));
                if *is_first {
                    // The first attempt may be what created the data stream.
                    operation.write_index.get_or_insert_with(|| now.clone());
                }
                if operation.write_index.as_ref() != Some(now) {
                    let text =
                        format!("{name} may have rolled over since an attempt with no answer");
                    let places = [operation.write_index.clone(), Some(now.clone())];
                    read_backs.push(ReadBack { index, places, reason: Reason::local(text) });
                    continue;
                }
            }
            sendable.push(index);
        }
        self.look_up(read_backs);
        sendable
    }

    /// Reads documents back. One is a success if it is there with the same bytes, or under an id that
    /// this load generated, and is otherwise unknown. `_mget` doesn't accept a data stream, but does
    /// accept the indexes behind one.
    fn look_up(&mut self, read_backs: Vec<ReadBack>) {
        let (mut addresses, mut owners, mut len) = (Vec::new(), Vec::new(), 0);
        for ReadBack { index, places, .. } in &read_backs {
            let (operation, address) =
                (&self.operations.list[*index], self.operations.address(*index));
            let name = &self.operations.targets[operation.target];
            for place in places.iter().flatten().filter(|&place| place != name) {
                addresses.push(Address { index: Some(place.to_string()), ..address.clone() });
            }
            addresses.push(address);
            owners.resize(addresses.len(), *index);
            len += operation.text.len();
        }
        let mut retry = 0;
        let stored = loop {
            if addresses.is_empty() {
                return;
            } else if let Some(stored) = self.sender.server.fetch(&addresses, len) {
                break stored;
            }
            retry += 1;
            if !self.pause(retry) {
                let left: Vec<_> = read_backs.iter().map(|it| it.index).collect();
                return self.halt(&left, Reason::local("no answer to a request to read it back"));
            }
        };
        for ReadBack { index, reason, .. } in read_backs {
            self.operations.list[index].outcome = Outcome::Unknown(reason);
        }
        for (index, stored) in owners.into_iter().zip(stored) {
            let has_generated_id = self.operations.list[index].repeat == Repeat::GeneratedId;
            if stored.is_some_and(|it| {
                has_generated_id || self.operations.document(index) == Some(it.as_bytes())
            }) {
                self.succeed(index);
            }
        }
    }
}
