//! Finding the columns that no row of the input has.
//!
//! A line of JSON or of a log may lack an optional column. But if every line lacks it, its name is
//! most likely misspelled, and the run fails at its end.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use super::TableError;
use crate::sync::lock;

/// The most keys that an error lists.
const MAX_KEYS: usize = 50;

/// Which columns a set of rows lacks. The results for chunks or shards can be merged in any order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Presence {
    /// The names of the columns that none of the rows has, or `None` if there are no rows.
    pub(crate) absent: Option<BTreeSet<String>>,
    /// Some of the keys that the rows have instead.
    pub(crate) keys: BTreeSet<String>,
}

impl Presence {
    /// The result for rows among which every column occurs.
    pub(super) const COMPLETE: Self = Self { absent: Some(BTreeSet::new()), keys: BTreeSet::new() };

    pub(crate) fn merge(&mut self, other: Self) {
        self.absent = match (self.absent.take(), other.absent) {
            (Some(ours), Some(theirs)) => Some(&ours & &theirs),
            (ours, theirs) => ours.or(theirs),
        };
        self.keys.extend(other.keys);
        self.keys = few_keys(std::mem::take(&mut self.keys));
    }

    pub(crate) fn check(&self) -> Result<(), TableError> {
        let Some(name) = self.absent.iter().flatten().next() else { return Ok(()) };
        Err(TableError::AbsentColumn {
            name: name.clone(),
            keys: Vec::from_iter(self.keys.clone()),
        })
    }
}

/// The first [`MAX_KEYS`] of `keys` in sorted order, so that the choice doesn't depend on which were
/// seen first.
pub(super) fn few_keys(keys: impl IntoIterator<Item = String>) -> BTreeSet<String> {
    BTreeSet::from_iter(keys).into_iter().take(MAX_KEYS).collect()
}

/// The [`Presence`] of all the rows that one run has read so far. Clones share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct SharedPresence {
    so_far: Arc<Mutex<Presence>>,
    /// Whether the run is only part of a job. It then doesn't fail, since the rows of another part
    /// may have the columns that its own lack.
    pub(crate) is_partial: bool,
}

impl SharedPresence {
    pub(crate) fn add(&self, presence: Presence) {
        lock(&self.so_far).merge(presence);
    }

    pub(crate) fn get(&self) -> Presence {
        lock(&self.so_far).clone()
    }

    /// Fails if no row had some column. Call it once the run has read all of its rows.
    pub(crate) fn check(&self) -> Result<(), TableError> {
        if self.is_partial { Ok(()) } else { lock(&self.so_far).check() }
    }

    /// Whether each column has been seen, so that further rows change nothing.
    pub(super) fn is_complete(&self) -> bool {
        lock(&self.so_far).absent.as_ref().is_some_and(BTreeSet::is_empty)
    }
}
