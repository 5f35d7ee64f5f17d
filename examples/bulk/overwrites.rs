//! Detects when an earlier line replaces a later one, because an ingest pipeline gave both the same id.
//!
//! [`Order`](crate::order::Order) can't keep such lines in order, since their id shows only in the
//! replies. But a reply also has each write's sequence number, which tells in what order the server
//! applied them. So for each id, this compares the write that is last in the input with the one that
//! was applied last. If they differ, the outcome is reported as unknown.
//!
//! A write is *redirected* if the server stored it under another id than it was sent with.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Mutex, MutexGuard};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::line_states::LineStates;
use crate::operation::{Operation, Operations, Reason, Repeat};
use crate::places::Place;
use crate::reply::Item;

const CREATED: u16 = 201;

pub struct Overwrites {
    /// Whether lines may be deletes and updates, and not only whole documents.
    has_actions: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The recent writes to each document, by a hash of its index and id. An entry is dropped once no
    /// batch that could be out of order with it is under way.
    documents: HashMap<u64, RecentWrites>,
    /// Lines up to here may have been written under ids that `documents` never had: by an earlier
    /// run, or by a request that didn't ask for ids.
    unseen_until: Option<Place>,
    /// Whether an earlier run saw a pipeline set an id.
    had_pipeline_ids: bool,
    /// Whether every line so far was a new document under a generated id. `None` before any reply.
    is_all_new: Option<bool>,
    /// The highest batch that has made a request.
    last_batch: u64,
}

/// The recent writes to one document. The server holds what it should if `last_line` and `last_applied`
/// have the same text.
struct RecentWrites {
    /// The write that is last in the input.
    last_line: Write,
    /// The write that the server applied last.
    last_applied: Write,
    /// Whether any of the writes was redirected. If none was, `Order` has kept them in order.
    is_redirected: bool,
    /// Whether any of the writes was an update. The order of all of them then matters, not only which
    /// was last.
    is_updated: bool,
    /// Batches after this one were sent after all of these writes, so they can't be out of order.
    last_batch: u64,
}

#[derive(Clone, Copy)]
struct Write {
    place: Place,
    seq_no: Option<i64>,
    text_hash: u64,
}

impl Overwrites {
    pub fn new(earlier: &LineStates, has_actions: bool) -> Self {
        let (unseen_until, had_pipeline_ids) = (earlier.last_finished(), earlier.has_pipeline_ids);
        let state = State { unseen_until, had_pipeline_ids, ..State::default() };
        Self { has_actions, state: state.into() }
    }

    /// Notes a request before it is sent, and returns whether its reply must give ids.
    ///
    /// Ids are most of a reply's bytes. A load of new documents under generated ids does without them,
    /// since a status of 201 shows that nothing was replaced.
    pub fn begin(&self, operations: &Operations, request: &[usize], wants_ids: bool) -> bool {
        let mut state = self.lock();
        state.last_batch = state.last_batch.max(operations.batch);
        let list = || request.iter().map(|&index| &operations.list[index]);
        let needs_ids = wants_ids
            || self.has_actions
            || state.is_all_new != Some(true)
            || list().any(|it| it.repeat != Repeat::GeneratedId);
        if !needs_ids {
            state.unseen_until = state.unseen_until.max(list().map(|it| it.place).max());
        }
        needs_ids
    }

    /// Records the writes in a request's reply, and returns the operations that may be out of order.
    pub fn check(
        &self,
        operations: &mut Operations,
        request: &[usize],
        items: &[Item<'_>],
    ) -> Vec<(usize, Reason)> {
        let (mut state, mut doubted) = (self.lock(), Vec::new());
        for (&index, item) in request.iter().zip(items).filter(|(_, item)| item.is_stored()) {
            let operation = &operations.list[index];
            let has_replaced = item.status != CREATED;
            // If the reply has no id to compare, the status has to do. No other document has this one's
            // generated id, so a first attempt that replaces something must have been redirected.
            let is_redirected = match (item.id(), operation.id_hash) {
                (Some(id), Some(id_hash)) => xxh3_64(id.as_bytes()) != id_hash,
                (Some(id), None) if operation.repeat == Repeat::GeneratedId => {
                    !operations.has_generated_id(index, id)
                }
                (None, Some(_)) => false,
                _ => has_replaced && !operation.in_doubt,
            };
            operations.has_pipeline_ids |= is_redirected;
            state.is_all_new =
                Some(state.is_all_new != Some(false) && !is_redirected && !has_replaced);
            // With actions, a document that was created may be one that a later line deleted.
            let may_hit_unseen = (is_redirected || state.had_pipeline_ids)
                && (has_replaced || self.has_actions)
                && (item.id().is_none() || Some(operation.place) < state.unseen_until);
            let is_shared = is_redirected || operation.repeat != Repeat::GeneratedId;
            let is_out_of_order = is_shared
                && state.record(operation, operations.document(index), item, is_redirected);
            if may_hit_unseen || is_out_of_order {
                let id = item.id().map_or_else(String::new, |id| format!(" ({id})"));
                let text = format!(
                    "a pipeline gives several lines its id{id}, and an earlier one may have replaced a \
                     later one; pass the id's field as --id-field to keep them in order"
                );
                doubted.push((index, Reason::local(text)));
            }
        }
        doubted
    }

    /// Drops what can no longer matter, once `batch` and all before it are settled.
    pub fn forget_until(&self, batch: u64) {
        self.lock().documents.retain(|_, document| document.last_batch > batch);
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic under the lock")
    }
}

impl State {
    /// Adds a write, and returns whether it shows that the server may hold the wrong text for its
    /// document.
    fn record(
        &mut self,
        operation: &Operation,
        text: Option<&[u8]>,
        item: &Item<'_>,
        is_redirected: bool,
    ) -> bool {
        let Some(id) = item.id() else { return false };
        let index_hash = xxh3_64(item.index().unwrap_or_default().as_bytes());
        let text_hash = xxh3_64(text.unwrap_or_default());
        let write = Write { place: operation.place, seq_no: item.seq_no, text_hash };
        let (is_updated, last_batch) = (operation.op == "update", self.last_batch);
        let document = match self.documents.entry(xxh3_64_with_seed(id.as_bytes(), index_hash)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let (last_line, last_applied) = (write, write);
                new.insert(RecentWrites {
                    last_line,
                    last_applied,
                    is_redirected,
                    is_updated,
                    last_batch,
                });
                return false;
            }
        };
        document.is_redirected |= is_redirected;
        document.is_updated |= is_updated;
        document.last_batch = last_batch;
        let is_last_line = write.place > document.last_line.place;
        let is_last_applied = write.seq_no >= document.last_applied.seq_no;
        if is_last_line {
            document.last_line = write;
        }
        if is_last_applied {
            document.last_applied = write;
        }
        document.is_redirected
            && if document.is_updated || write.seq_no.is_none() {
                !(is_last_line && is_last_applied && write.seq_no.is_some())
            } else {
                (is_last_line || is_last_applied)
                    && document.last_line.text_hash != document.last_applied.text_hash
            }
    }
}
