//! The summary: a set of users for each day.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};

use common::{Result, sets};
use jiff::civil::Date;
use linefold::{Bitmap, PartialWriter};

/// Workers fill this together. The same check-ins give the same sets, in any order and grouping.
#[derive(Default)]
pub struct Days(Mutex<BTreeMap<Date, Arc<Users>>>);

/// Users are held back until a day has this many. An insert locks each region of the bitmap that it
/// touches, so with scattered ids a smaller one would take a lock for every few users.
const MIN_INSERT: usize = 16 << 10;

#[derive(Default)]
struct Users {
    set: Bitmap,
    /// The users that are not in `set` yet. There are fewer than [`MIN_INSERT`].
    waiting: Mutex<Vec<u32>>,
}

impl Users {
    fn add(&self, users: &[u32]) {
        if users.len() >= MIN_INSERT {
            return self.set.insert_all(users);
        }
        let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.extend(users);
        if waiting.len() >= MIN_INSERT {
            let all = std::mem::take(&mut *waiting);
            drop(waiting);
            self.set.insert_all(&all);
        }
    }

    fn into_set(self) -> Bitmap {
        self.set.insert_all(&self.waiting.into_inner().unwrap_or_else(PoisonError::into_inner));
        self.set
    }
}

impl Days {
    fn users_of(&self, date: Date) -> Arc<Users> {
        let mut days = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(days.entry(date).or_default())
    }

    pub fn add(&self, date: Date, users: &[u32]) {
        self.users_of(date).add(users);
    }

    /// Adds a line of a partial result, whose key is `DATE/BLOCK`.
    pub fn add_block(&self, key: &[u8], block: &str) -> Result {
        let [date, _] = common::fields(str::from_utf8(key)?, '/')?;
        sets::add_block(&self.users_of(date.parse()?).set, block)
    }

    pub fn write_blocks(self, out: &mut PartialWriter<impl Write>) -> Result {
        self.into_sets()
            .try_for_each(|(date, users)| sets::write_blocks(out, &format!("{date}/"), &users))
    }

    pub fn into_sets(self) -> impl Iterator<Item = (Date, Bitmap)> {
        let days = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        let set = |users| Arc::<Users>::into_inner(users).expect("no add is running").into_set();
        days.into_iter().map(move |(date, users)| (date, set(users)))
    }
}
