//! When a map's rows go to [`Tallies`], and when those go into its values.

use fearless_simd::Level;

use super::KeyMap;
use super::tallies::{AddTotals, STEP, Tallies};
use crate::table::Fields;

/// After a batch that suited the tallies badly, so many more are not tried.
const REST: u32 = 15;

/// Totals that belong to the values of one map, and are not in them yet.
#[derive(Default)]
pub(crate) struct Tallying {
    /// Made once the map has a perfect hash. With it is the number of keys that the map had then.
    tallies: Option<(Tallies, usize)>,
    /// The batches that are still to be left out.
    rest: u32,
}

impl Tallying {
    /// Takes as many of the first rows as it quickly can, and returns how many. The caller must apply the
    /// others to `map` itself.
    ///
    /// `column` has each row's value, and whether that is present, or nothing if all are.
    pub(crate) fn add<V>(
        &mut self,
        level: Level,
        map: &mut KeyMap<V>,
        keys: Fields<'_>,
        column: (&[i64], &[bool]),
        add_totals: AddTotals<V>,
    ) -> usize {
        let len = map.len();
        let is_settled = map.lookup.perfect_for(&map.keys).is_some();
        if self.tallies.as_ref().is_some_and(|&(_, keys)| !is_settled || keys != len) {
            self.finish(map, add_totals);
        }
        if self.tallies.is_none() {
            self.tallies = map.lookup.perfect_for(&map.keys).and_then(Tallies::new).zip(Some(len));
        }
        let Some((tallies, _)) = &mut self.tallies else { return 0 };
        if self.rest > 0 {
            self.rest -= 1;
            return 0;
        }
        tallies.make_room(keys.len(), &mut map.values, add_totals);
        let taken = map.lookup.tally(level, &map.keys, tallies, keys, column);
        // The last step may fail for a row that follows the batch, which says nothing of the next.
        if keys.len() - taken >= STEP {
            self.rest = REST;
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
