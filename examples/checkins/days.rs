//! The summary: a set of users for each day.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};

use common::{Result, sets};
use jiff::civil::Date;
use linefold::{Bitmap, PartialWriter};

/// Workers fill this together. The same check-ins give the same sets, in any order and grouping.
#[derive(Default)]
pub struct Days(Mutex<BTreeMap<Date, Arc<Bitmap>>>);

impl Days {
    fn users_of(&self, date: Date) -> Arc<Bitmap> {
        let mut days = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(days.entry(date).or_default())
    }

    pub fn add(&self, date: Date, users: &[u32]) {
        self.users_of(date).insert_all(users);
    }

    /// Adds a line of a partial result, whose key is `DATE/BLOCK`.
    pub fn add_block(&self, key: &[u8], block: &str) -> Result {
        let [date, _] = common::fields(str::from_utf8(key)?, '/')?;
        sets::add_block(&self.users_of(date.parse()?), block)
    }

    pub fn write_blocks(self, out: &mut PartialWriter<impl Write>) -> Result {
        self.into_sets()
            .try_for_each(|(date, users)| sets::write_blocks(out, &format!("{date}/"), &users))
    }

    pub fn into_sets(self) -> impl Iterator<Item = (Date, Bitmap)> {
        let days = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        days.into_iter().map(|(date, set)| (date, Arc::into_inner(set).expect("no add is running")))
    }
}
