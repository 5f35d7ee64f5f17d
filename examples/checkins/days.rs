//! The summary: a set of users for each day.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::civil::Date;
use linefold::Bitmap;

/// Workers fill this together. The same check-ins give the same sets, in any order and grouping.
#[derive(Default)]
pub struct Days(Mutex<BTreeMap<Date, Arc<Bitmap>>>);

impl Days {
    pub fn add(&self, date: Date, users: &[u32]) {
        let mut days = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let set = Arc::clone(days.entry(date).or_default());
        drop(days);
        set.insert_all(users);
    }

    pub fn into_sets(self) -> impl Iterator<Item = (Date, Bitmap)> {
        let days = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        days.into_iter().map(|(date, set)| (date, Arc::into_inner(set).expect("no add is running")))
    }
}
