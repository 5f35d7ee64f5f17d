//! Decides when a map's rows go to [`Tallies`], and when the tallies are moved into the map's values.

use fearless_simd::Level;

use super::KeyMap;
use super::tallies::{AddTotals, Tallies};
use crate::simd::gather::RUN;
use crate::table::Fields;

/// After a batch that the tallies could not take in full, this many batches bypass them. A failed attempt
/// hashes the keys for nothing, and the next batch is likely to be similar.
const BACKOFF_BATCHES: u32 = 15;

/// Totals that belong to the values of one map, but have not been added to them yet.
///
/// Every call must be given the same map, and its keys must keep their indices. The map's values are
/// incomplete until [`finish`](Self::finish) has been called.
#[derive(Default)]
pub(crate) struct PendingTotals {
    /// The tallies, once the map has a directory, and the number of keys that it had when they were
    /// made.
    tallies: Option<(Tallies, usize)>,
    /// How many more batches are to bypass the tallies.
    batches_to_skip: u32,
}

impl PendingTotals {
    /// Tallies some rows from the first on, perhaps none or all, and returns how many. The caller must
    /// apply the others to `map` itself.
    ///
    /// `column` has each row's value, and whether each row has one. The second slice is empty if all
    /// have.
    pub(crate) fn add<V>(
        &mut self,
        level: Level,
        map: &mut KeyMap<V>,
        keys: Fields<'_>,
        column: (&[i64], &[bool]),
        add_totals: AddTotals<V>,
    ) -> usize {
        let len = map.len();
        let has_directory = map.lookup.directory_of(&map.keys).is_some();
        if self.tallies.as_ref().is_some_and(|&(_, keys)| !has_directory || keys != len) {
            self.finish(map, add_totals);
        }
        if self.tallies.is_none() {
            self.tallies = map.lookup.directory_of(&map.keys).and_then(Tallies::new).zip(Some(len));
        }
        let Some((tallies, _)) = &mut self.tallies else { return 0 };
        if self.batches_to_skip > 0 {
            self.batches_to_skip -= 1;
            return 0;
        }
        tallies.prevent_overflow(keys.len(), &mut map.values, add_totals);
        let taken = map.lookup.tally(level, &map.keys, tallies, keys, column);
        // A failure of the last, partial run may be due to its padding, and so is no reason to back off.
        if keys.len() - taken >= RUN {
            self.batches_to_skip = BACKOFF_BATCHES;
        }
        taken
    }

    /// Moves all the totals into the values of `map`.
    pub(crate) fn finish<V>(&mut self, map: &mut KeyMap<V>, add_totals: AddTotals<V>) {
        if let Some((mut tallies, _)) = self.tallies.take() {
            tallies.drain(1, &mut map.values, add_totals);
        }
    }
}
