//! Sets of places in the input, kept as ranges.

use serde::{Deserialize, Serialize};

/// An input's number, and an offset in its text.
pub type Place = (usize, u64);

/// The first and last place of each range. They are sorted, and don't overlap.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Spans(Vec<(Place, Place)>);

impl Spans {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first(&self) -> Option<Place> {
        self.0.first().map(|span| span.0)
    }

    pub fn contains(&self, place: Place) -> bool {
        self.0.get(self.ending_before(place)).is_some_and(|&(first, _)| first <= place)
    }

    pub fn insert(&mut self, first: Place, last: Place) {
        let overlaps = self.ending_before(first)..self.0.partition_point(|span| span.0 <= last);
        let join = |a: (Place, Place), b: &(Place, Place)| (a.0.min(b.0), a.1.max(b.1));
        let joined = self.0[overlaps.clone()].iter().fold((first, last), join);
        self.0.splice(overlaps, [joined]);
    }

    pub fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|&(first, last)| self.insert(first, last));
    }

    pub fn forget_before(&mut self, place: Place) {
        self.0.drain(..self.ending_before(place));
    }

    fn ending_before(&self, place: Place) -> usize {
        self.0.partition_point(|&(_, last)| last < place)
    }
}
