//! Sets of places in the input, kept as ranges.

use linefold::Bookmark;
use serde::{Deserialize, Serialize};

/// Where a line starts. Places sort in input order, and are stored as a pair of numbers.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "(usize, u64)", into = "(usize, u64)")]
pub struct Place(pub Bookmark);

impl Place {
    pub fn new(file: usize, offset: u64) -> Self {
        Self(Bookmark { file, offset })
    }
}

impl From<(usize, u64)> for Place {
    fn from((file, offset): (usize, u64)) -> Self {
        Self::new(file, offset)
    }
}

impl From<Place> for (usize, u64) {
    fn from(Place(Bookmark { file, offset }): Place) -> Self {
        (file, offset)
    }
}

/// A set of lines, as the first and last place of each range. The ranges are sorted, and don't overlap.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PlaceSet(Vec<(Place, Place)>);

impl PlaceSet {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first(&self) -> Option<Place> {
        self.0.first().map(|span| span.0)
    }

    pub fn last(&self) -> Option<Place> {
        self.0.last().map(|span| span.1)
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

    /// Drops the ranges that end before `place`. One that contains it is kept whole.
    pub fn forget_before(&mut self, place: Place) {
        self.0.drain(..self.ending_before(place));
    }

    /// How many ranges end before `place`.
    fn ending_before(&self, place: Place) -> usize {
        self.0.partition_point(|&(_, last)| last < place)
    }
}
