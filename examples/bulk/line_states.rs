//! What a resumed load must know about individual lines, in the form that a checkpoint stores.
//!
//! Batches finish out of order, and a stop can leave some lines of a batch unsent. So besides the place
//! up to which everything is done, a checkpoint records the state of the lines after it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::operation::{Operation, Operations, Outcome, Reason};
use crate::places::{Place, PlaceSet};

/// The states of lines, mostly as sets of their places.
///
/// A line may be in several of `settled`, `acknowledged`, `unreported` and `in_doubt`. The first of
/// those that has it gives its state. A line that is in none has yet to be sent.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LineStates {
    /// Lines that are settled, and counted in the totals.
    pub settled: PlaceSet,
    /// Lines that have succeeded, in a batch that is not counted yet.
    acknowledged: PlaceSet,
    /// Lines that have failed or are unknown, in a batch that is not counted yet. They are sorted by
    /// place.
    unreported: Vec<Unreported>,
    /// Lines that were sent with no answer, or are in flight.
    pub in_doubt: PlaceSet,
    /// The lines in doubt, by the index that was behind their alias or data stream.
    write_indexes: BTreeMap<Arc<str>, PlaceSet>,
    /// Lines in flight whose id later lines may have too, by the tag of their request.
    pub requests: BTreeMap<String, PlaceSet>,
    /// Lines with such an id whose unanswered attempt may still land. They are kept for the whole load.
    pub late: PlaceSet,
    /// The places where the input once ended, after a whole line with no newline. Text that is appended
    /// there starts a new line.
    pub cuts: BTreeSet<Place>,
    /// Whether a pipeline has set some line's id, so that any two lines may be for the same document.
    pub has_pipeline_ids: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Unreported {
    place: Place,
    is_unknown: bool,
    reason: Reason,
}

impl LineStates {
    /// The state of a batch that is still being sent, or that waits to be counted.
    pub fn under_way(operations: &Operations) -> Self {
        let unreported = operations.list.iter().filter_map(|it| {
            let (is_unknown, reason) = match &it.outcome {
                Outcome::Unknown(reason) => (true, reason),
                // A failure with an id from the input is final, since later lines may have changed the
                // document by the time of a second try. Other failures can simply be sent again.
                Outcome::Failed(reason) if it.id_hash.is_some() => (false, reason),
                _ => return None,
            };
            Some(Unreported { place: it.place, is_unknown, reason: reason.clone() })
        });
        let in_flight = runs(operations, |it| it.is_in_flight && it.id_hash.is_some());
        let request = (!in_flight.is_empty()).then(|| (operations.tag.clone(), in_flight));
        Self {
            acknowledged: runs(operations, |it| matches!(it.outcome, Outcome::Succeeded)),
            unreported: unreported.collect(),
            requests: request.into_iter().collect(),
            ..Self::doubts(operations)
        }
    }

    /// The state of a batch that the totals include.
    pub fn counted(operations: &Operations) -> Self {
        Self { settled: runs(operations, Operation::is_settled), ..Self::doubts(operations) }
    }

    /// The parts of a batch's state that are the same whether or not it is counted.
    fn doubts(operations: &Operations) -> Self {
        let in_doubt = |it: &Operation| (it.in_doubt || it.is_in_flight) && !it.is_settled();
        let mut write_indexes = BTreeMap::<_, PlaceSet>::new();
        let is_alike = |a: &Operation, b: &Operation| {
            in_doubt(a) == in_doubt(b) && a.write_index == b.write_index
        };
        for run in operations.list.chunk_by(is_alike).filter(|run| in_doubt(&run[0])) {
            if let Some(name) = run[0].write_index.clone() {
                write_indexes
                    .entry(name)
                    .or_default()
                    .insert(run[0].place, run[run.len() - 1].place);
            }
        }
        Self {
            in_doubt: runs(operations, in_doubt),
            write_indexes,
            late: runs(operations, |it| it.may_land_late),
            cuts: operations.cut.into_iter().collect(),
            has_pipeline_ids: operations.has_pipeline_ids,
            ..Self::default()
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.settled.add(&other.settled);
        self.acknowledged.add(&other.acknowledged);
        self.unreported.extend_from_slice(&other.unreported);
        self.unreported.sort_by_key(|it| it.place);
        self.unreported.dedup_by_key(|it| it.place);
        self.in_doubt.add(&other.in_doubt);
        for (name, places) in &other.write_indexes {
            self.write_indexes.entry(name.clone()).or_default().add(places);
        }
        self.requests.extend(other.requests.clone());
        self.late.add(&other.late);
        self.cuts.extend(&other.cuts);
        self.has_pipeline_ids |= other.has_pipeline_ids;
    }

    /// The last line here that a resumed load will not send again.
    pub fn last_finished(&self) -> Option<Place> {
        let unreported = self.unreported.last().map(|it| it.place);
        self.settled.last().max(self.acknowledged.last()).max(unreported)
    }

    /// The last line here that has been sent, or is finished.
    pub fn last_sent(&self) -> Option<Place> {
        self.last_finished().max(self.in_doubt.last())
    }

    /// Drops what is of no use once everything before `done` is counted.
    pub fn forget_before(&mut self, done: Place) {
        let sets = [&mut self.settled, &mut self.acknowledged, &mut self.in_doubt];
        for places in sets.into_iter().chain(self.write_indexes.values_mut()) {
            places.forget_before(done);
        }
        self.write_indexes.retain(|_, places| !places.is_empty());
        self.unreported.retain(|it| it.place >= done);
        // Late lines are read again on a resume, and must be split at the same places as before.
        let first_read = self.late.first().map_or(done, |first| first.min(done));
        self.cuts.retain(|&cut| cut >= first_read);
    }

    /// Gives an operation that is not counted yet the state that an earlier run left it in.
    pub fn restore(&self, operation: &mut Operation) {
        let place = operation.place;
        if self.acknowledged.contains(place) {
            operation.outcome = Outcome::Succeeded;
        } else if let Ok(at) = self.unreported.binary_search_by_key(&place, |it| it.place) {
            operation.in_doubt = self.unreported[at].is_unknown;
            operation.give_up(self.unreported[at].reason.clone());
        } else if self.in_doubt.contains(place) {
            operation.in_doubt = true;
            let found = self.write_indexes.iter().find(|(_, places)| places.contains(place));
            operation.write_index = found.map(|(name, _)| name.clone());
        }
    }
}

/// The places of the operations that are `wanted`, with adjacent ones joined into a range.
fn runs(operations: &Operations, wanted: impl Fn(&Operation) -> bool) -> PlaceSet {
    let mut places = PlaceSet::default();
    for run in operations.list.split(|operation| !wanted(operation)) {
        if let (Some(first), Some(last)) = (run.first(), run.last()) {
            places.insert(first.place, last.place);
        }
    }
    places
}
