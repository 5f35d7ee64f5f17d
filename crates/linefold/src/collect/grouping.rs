//! Grouping a batch of rows by one of its columns.

use super::KeyMap;
use crate::BoxError;
use crate::table::Rows;

/// Grouping.
impl Rows<'_> {
    /// Adds the numbers of the column `values` to `sums`, by the column `keys`. No sum can overflow.
    ///
    /// [`Table`](crate::Table) has an example.
    ///
    /// # Errors
    ///
    /// As for [`group`](Self::group).
    #[inline]
    pub fn sum_by(
        &self,
        keys: usize,
        values: usize,
        sums: &mut KeyMap<i128>,
    ) -> Result<(), BoxError> {
        self.group(keys, sums, self.numbers(values), |sum, value| *sum += i128::from(value))
    }

    /// Groups `items` by a column: [`KeyMap::update`], with the check that a
    /// [`key`](crate::Column::key) column leaves to it.
    ///
    /// ```
    /// use linefold::{Column, Input, KeyMap, Table};
    ///
    /// let table = Table::new([Column::key(), Column::integer()]);
    /// let highest = Input::bytes("a;1\nb;5\na;3\n").table(table).fold(
    ///     KeyMap::new,
    ///     |highest, chunk| {
    ///         let raise = |most: &mut Option<i64>, value| *most = Some(value).max(*most);
    ///         chunk.for_each_batch(|rows| rows.group(0, highest, rows.numbers(1), raise))
    ///     },
    ///     |a, b| a.merge_with(b, |most, other| *most = other.max(*most)),
    /// )?;
    /// assert_eq!(highest["a"], Some(3));
    /// # Ok::<(), linefold::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// At the first row whose key is new to `map` and not UTF-8, or is that of a first row that was
    /// guessed to be the header. The other rows are still applied.
    #[inline]
    pub fn group<V: Default, T: Copy>(
        &self,
        column: usize,
        map: &mut KeyMap<V>,
        items: &[T],
        apply: impl FnMut(&mut V, T),
    ) -> Result<(), BoxError> {
        let known = map.len();
        map.update(self.text(column), items, apply);
        if self.may_have_bad_key(column, map, known) {
            self.reject_first_bad_key(column)
        } else {
            Ok(())
        }
    }

    /// Checks the keys of a key column after grouping, which is cheaper than checking every row. `map`
    /// must have the keys of all these rows, and had `known` keys before they were added.
    ///
    /// Returns whether some row may have a bad key. The caller then finds that row with
    /// `reject_first_bad_key`. Keys that aren't UTF-8 are removed from `map`; its first `known` keys keep
    /// their indices.
    #[inline]
    pub(crate) fn may_have_bad_key<V>(
        &self,
        column: usize,
        map: &mut KeyMap<V>,
        known: usize,
    ) -> bool {
        let mut new_keys = (known..map.len()).filter_map(|index| map.get_index(index));
        if new_keys.any(|(key, _)| self.key_fault(column, key).is_some()) {
            // Only new keys are checked, and this map may yet be given an earlier chunk that has the same
            // key. Removing it makes that chunk fail too, so the earliest error wins.
            map.retain(|key, _| str::from_utf8(key).is_ok());
            return true;
        }
        // The key of a guessed header may not be new to the map, since it is an ordinary key in other
        // files.
        self.guessed_key(column).is_some_and(|key| map.contains_key(key))
    }
}
