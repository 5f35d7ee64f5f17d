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
        let (keys, known) = (self.text(column), map.len());
        map.update(keys, items, apply);
        let is_bad = |key: &[u8]| self.key_fault(column, key).is_some();
        let mut new_keys = (known..map.len()).filter_map(|index| map.get_index(index));
        // The map may have the guessed key from another file, where it is no fault.
        let has_guessed = self.guessed_key(column).is_some_and(|key| map.get(key).is_some());
        if (has_guessed || new_keys.any(|(key, _)| is_bad(key)))
            && let Some((row, fault)) = keys
                .iter()
                .enumerate()
                .find_map(|(row, key)| Some((row, self.key_fault(column, key)?)))
        {
            // This worker may yet get an earlier chunk, where the same key must fail again.
            map.retain(|key, _| str::from_utf8(key).is_ok());
            return self.reject(row, fault);
        }
        Ok(())
    }
}
