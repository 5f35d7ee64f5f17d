//! A hash map from byte strings that is updated a batch at a time, and its iterators.

// Keys are numbered in order of arrival, and the values are a plain array with the same indices. A batch
// update first finds the index of every row's key, and then applies the rows in a loop of its own.
//
// - `hash` defines a key's 16-byte head, and its hash. Read it first.
// - `keys` stores the keys, and has the hash table, which finds one key at a time.
// - `lookup` finds a batch of keys with vector code, helped by `long` and `row_set`.
// - `directory` and `perfect` speed that up once the map has stopped growing.
// - `tallies` and `pending_totals` then also add up a column of whole numbers in the same pass.

mod directory;
mod hash;
mod keys;
mod long;
mod lookup;
mod pending_totals;
mod perfect;
mod row_set;
mod tallies;
#[cfg(test)]
mod tests;
mod traits;

use std::ops::AddAssign;

use keys::Keys;
use lookup::Lookup;
pub(crate) use lookup::ROWS;
pub(crate) use pending_totals::PendingTotals;
pub(crate) use tallies::AddTotals;
pub use traits::{IntoIter, Iter};

use super::huge_pages;
use crate::simd::{
    self,
    gather::{self, Indices, prefetch},
};
use crate::table::{AFTER, BEFORE, Fields, Spans};

/// An array larger than this is unlikely to stay in a core's cache, so its items are prefetched.
const CACHED_BYTES: usize = 512 << 10;
/// The most keys that [`KeyMap::update_within`] collects for one lookup. Their offsets are on the stack.
const WAITING_KEYS: usize = ROWS / 2;

/// A hash map from byte strings to values, for grouping rows by key.
///
/// Keys have any length, and are compared in full. The hash is seeded at random for each run of the
/// program. [`update`](Self::update) takes a column of [`Rows`](crate::Rows), and
/// [`update_from`](Self::update_from) keys from anywhere: both are several times faster than one
/// call for each key. An empty map allocates nothing.
///
/// Entries stay in order of arrival, and each has an index, counted from zero, that changes only in
/// [`retain`](Self::retain) and in a merge. A map holds at most 2³⁰ keys, and panics beyond that.
///
/// ```
/// use linefold::KeyMap;
///
/// let mut sales = KeyMap::<u32>::new();
/// sales.update_from([("tea", 2), ("rice", 1), ("tea", 3)], |total, sold| *total += sold);
/// *sales.get_or_default("salt") += 1;
///
/// assert_eq!(sales["tea"], 5);
/// assert_eq!(sales.sorted(), [(&b"rice"[..], &1), (b"salt", &1), (b"tea", &5)]);
/// ```
pub struct KeyMap<V> {
    /// The keys and the hash table. It has one key for each of `values`, at the same index.
    keys: Keys,
    values: Vec<V>,
    lookup: Lookup,
    /// A buffer for one batch of keys: the copies that `update_from` makes, or the offsets that
    /// `update_within` finds.
    copies: Spans,
}

impl KeyMap<u64> {
    /// Counts `key` once more.
    ///
    /// ```
    /// let mut counts = linefold::KeyMap::new();
    /// ["tea", "rice", "tea"].into_iter().for_each(|item| counts.increment(item));
    /// assert_eq!(counts["tea"], 2);
    /// ```
    #[inline]
    pub fn increment(&mut self, key: impl AsRef<[u8]>) {
        *self.get_or_default(key) += 1;
    }
}

impl<V> KeyMap<V> {
    /// An empty map.
    pub fn new() -> Self {
        Self::from_parts(Keys::default(), Vec::new())
    }

    fn from_parts(keys: Keys, values: Vec<V>) -> Self {
        Self { keys, values, lookup: Lookup::default(), copies: Spans::default() }
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Calls `apply` for each row, in order, with its key's value and its item of `items`.
    ///
    /// A new key starts with the default value. [`Table`](crate::Table) has an example.
    ///
    /// # Panics
    ///
    /// If there are not as many items as keys.
    #[inline]
    pub fn update<T: Copy>(&mut self, keys: Fields<'_>, items: &[T], apply: impl FnMut(&mut V, T))
    where
        V: Default,
    {
        assert_eq!(keys.len(), items.len(), "each key needs one item");
        let mut apply = apply;
        for (first, items) in (0..).step_by(ROWS).zip(items.chunks(ROWS)) {
            let (indices, values) =
                self.look_up(keys.slice(first..first + items.len()), &V::default);
            gather::apply_at(values, indices, items, &mut apply);
        }
    }

    /// Calls `apply` for each row, in order, with its key's value, that key's index and the row.
    ///
    /// This is [`update`](Self::update) for no column of items, or for several.
    #[inline]
    pub fn update_rows(&mut self, keys: Fields<'_>, mut apply: impl FnMut(&mut V, usize, usize))
    where
        V: Default,
    {
        for first in (0..keys.len()).step_by(ROWS) {
            let (indices, values) =
                self.look_up(keys.slice(first..keys.len().min(first + ROWS)), &V::default);
            for (row, &index) in (first..).zip(*indices) {
                apply(&mut values[index as usize], index as usize, row);
            }
        }
    }

    /// Calls `apply` for each pair, in order, with its key's value and its item.
    ///
    /// This is [`update`](Self::update) for keys that are not a column. It takes a few hundred
    /// pairs from the iterator at a time, and looks them up together.
    pub fn update_from<K: AsRef<[u8]>, T>(
        &mut self,
        pairs: impl IntoIterator<Item = (K, T)>,
        mut apply: impl FnMut(&mut V, T),
    ) where
        V: Default,
    {
        self.update_indexed_from(pairs, |value, _, item| apply(value, item));
    }

    /// Like [`update_from`](Self::update_from), but `apply` also gets the key's index.
    pub fn update_indexed_from<K: AsRef<[u8]>, T>(
        &mut self,
        pairs: impl IntoIterator<Item = (K, T)>,
        mut apply: impl FnMut(&mut V, usize, T),
    ) where
        V: Default,
    {
        /// A longer key is looked up on its own. It gains nothing from a batch, and isn't worth copying.
        const LONGEST_BATCHED: usize = 4096;
        let mut copies = std::mem::take(&mut self.copies);
        let (mut pairs, mut items) = (pairs.into_iter(), Vec::new());
        let mut more = true;
        while more {
            let mut huge = None;
            copies.start_copies();
            while more && huge.is_none() && items.len() < ROWS / 4 {
                match pairs.next() {
                    Some(pair) if pair.0.as_ref().len() > LONGEST_BATCHED => huge = Some(pair),
                    Some((key, item)) => {
                        copies.push_copy(key.as_ref());
                        items.push(item);
                    }
                    None => more = false,
                }
            }
            copies.finish_copies();
            let (indices, values) = self.look_up(copies.fields(&[]), &V::default);
            // `look_up` prefetches only the values of a large map. But a small map's values aren't in
            // this core's cache either if another thread updated them last, as in a `Partitioned`.
            if size_of_val(values) <= 8 * CACHED_BYTES {
                indices.iter().for_each(|&index| prefetch(values, index as usize));
            }
            for (&index, item) in indices.iter().zip(items.drain(..)) {
                apply(&mut values[index as usize], index as usize, item);
            }
            if let Some((key, item)) = huge {
                let index = self.index_or_insert_with(key, V::default);
                apply(&mut self.values[index], index, item);
            }
        }
        self.copies = copies;
    }

    /// Calls `apply` with the value of each of `keys`, in order. The keys are slices of `text`.
    ///
    /// This is [`update_from`](Self::update_from) with no copy of the keys. One from elsewhere is
    /// still right, but slow.
    ///
    /// ```
    /// use linefold::{Input, KeyMap, words};
    ///
    /// let counts = Input::bytes("to be or\nnot to be\n").fold(
    ///     KeyMap::new,
    ///     |counts, chunk| Ok(counts.update_within(chunk, words(chunk), |count: &mut u64| *count += 1)),
    ///     KeyMap::merge,
    /// )?;
    /// assert_eq!(counts["be"], 2);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    #[inline]
    pub fn update_within<K: AsRef<[u8]>>(
        &mut self,
        text: &[u8],
        keys: impl IntoIterator<Item = K>,
        mut apply: impl FnMut(&mut V),
    ) where
        V: Default,
    {
        // The kernels load some bytes around each key, and take 32-bit offsets. A key that is too near an
        // end of `text` for that, or is not in `text`, is looked up on its own.
        let last_end = text.len().min(u32::MAX as usize).saturating_sub(AFTER);
        // The start offsets and the end offsets of the keys that wait to be looked up. `len` counts them.
        let mut offsets = [[0; WAITING_KEYS]; 2];
        let len = keys.into_iter().fold(0, |len, key| {
            let key = key.as_ref();
            let start = key.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
            let is_within = (BEFORE..=last_end).contains(&start) && key.len() <= last_end - start;
            let is_full = len >= WAITING_KEYS;
            let len = if is_full || !is_within {
                self.update_at_offsets(text, &offsets, len, &mut apply)
            } else {
                len
            };
            if !is_within {
                apply(self.get_or_default(key));
                return 0;
            }
            (offsets[0][len], offsets[1][len]) = (start as u32, (start + key.len()) as u32);
            len + 1
        });
        self.update_at_offsets(text, &offsets, len, &mut apply);
    }

    /// Looks up the keys of `text` at the first `len` starts and ends in `offsets`, and calls `apply`
    /// with the value of each. Returns 0, which is the number of keys that are still waiting.
    #[inline(never)]
    fn update_at_offsets(
        &mut self,
        text: &[u8],
        offsets: &[[u32; WAITING_KEYS]; 2],
        len: usize,
        mut apply: impl FnMut(&mut V),
    ) -> usize
    where
        V: Default,
    {
        if len > 0 {
            let mut spans = std::mem::take(&mut self.copies);
            let (starts, ends) = spans.reset(len);
            starts.copy_from_slice(&offsets[0][..len]);
            ends.copy_from_slice(&offsets[1][..len]);
            spans.pad();
            let (indices, values) = self.look_up(spans.fields(text), &V::default);
            gather::apply_at(values, indices, &[(); WAITING_KEYS][..len], |value, ()| apply(value));
            self.copies = spans;
        }
        0
    }

    /// Finds the index of each of `keys`, of which there may be at most [`ROWS`], and returns those with
    /// all the map's values. A key that is not in the map is added, with a value from `new`.
    #[inline]
    pub(crate) fn look_up(
        &mut self,
        keys: Fields<'_>,
        new: &dyn Fn() -> V,
    ) -> (Indices<'_>, &mut [V]) {
        let values = &mut self.values;
        let on_new = &mut || {
            huge_pages::reserve(values, 1);
            values.push(new());
        };
        let indices = self.lookup.run(simd::level(), &mut self.keys, keys, on_new);
        if size_of_val(&values[..]) > 8 * CACHED_BYTES {
            indices.iter().for_each(|&index| prefetch(values, index as usize));
        }
        (Indices::new(simd::level(), indices), values)
    }

    /// Joins two maps, and adds up the values of a key that is in both.
    ///
    /// This is the last argument of [`Input::fold`](crate::Input::fold).
    #[must_use]
    pub fn merge(self, other: Self) -> Self
    where
        V: AddAssign,
    {
        self.merge_with(other, V::add_assign)
    }

    /// Joins two maps. For a key in both, `combine` gets this map's value and the other's.
    ///
    /// This map's keys keep their indices.
    #[must_use]
    pub fn merge_with(mut self, other: Self, mut combine: impl FnMut(&mut V, V)) -> Self {
        if self.is_empty() {
            return other;
        }
        let mut values = other.values.into_iter();
        for first in (0..other.keys.len()).step_by(ROWS) {
            let rows = first..other.keys.len().min(first + ROWS);
            // The guesses serve only to prefetch what the loop below will read.
            let guesses = self.lookup.guess_hashed(&self.keys, &other.keys.hashes[rows.clone()]);
            for &index in guesses {
                prefetch(&self.keys.heads, index as usize);
                prefetch(&self.values, index as usize);
            }
            for (index, value) in rows.zip(&mut values) {
                let key = other.keys.get(index);
                let hash = self.keys.rehash(key, other.keys.hashes[index], other.keys.hash_mode);
                match self.keys.find_hashed(key, hash) {
                    Some(index) => combine(&mut self.values[index], value),
                    None => _ = self.push(key, hash, value),
                }
            }
        }
        self
    }

    /// Divides the entries among `count` new maps. `map_of` gives the number of the map for a key.
    pub(crate) fn split(self, count: usize, map_of: impl Fn(&[u8]) -> usize) -> Vec<Self> {
        let mut maps = Vec::from_iter((0..count).map(|_| Self::new()));
        maps.iter_mut().for_each(|map| map.keys.hash_mode = self.keys.hash_mode);
        for (index, value) in self.values.into_iter().enumerate() {
            let key = self.keys.get(index);
            maps[map_of(key)].push(key, self.keys.hashes[index], value);
        }
        maps
    }

    /// Adds a key that is not in the map, and returns its index. `hash` must be the hash that this map
    /// now gives the key.
    fn push(&mut self, key: &[u8], hash: u32, value: V) -> usize {
        let index = self.keys.push(key, hash);
        huge_pages::reserve(&mut self.values, 1);
        self.values.push(value);
        index
    }

    /// The index of `key`.
    pub fn index_of(&self, key: impl AsRef<[u8]>) -> Option<usize> {
        self.keys.find(key.as_ref())
    }

    fn index_or_insert_with(&mut self, key: impl AsRef<[u8]>, new: impl FnOnce() -> V) -> usize {
        let (key, hash) = (key.as_ref(), self.keys.hash(key.as_ref()));
        self.keys.find_hashed(key, hash).unwrap_or_else(|| self.push(key, hash, new()))
    }

    /// The key and the value at `index`.
    pub fn get_index(&self, index: usize) -> Option<(&[u8], &V)> {
        self.values.get(index).map(|value| (self.keys.get(index), value))
    }

    /// Whether `key` has a value.
    pub fn contains_key(&self, key: impl AsRef<[u8]>) -> bool {
        self.index_of(key).is_some()
    }

    /// The value of `key`.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&V> {
        self.index_of(key).map(|index| &self.values[index])
    }

    /// The value of `key`, to change.
    pub fn get_mut(&mut self, key: impl AsRef<[u8]>) -> Option<&mut V> {
        self.index_of(key).map(|index| &mut self.values[index])
    }

    /// The value of `key`, which `new` makes if there is none yet.
    pub fn get_or_insert_with(&mut self, key: impl AsRef<[u8]>, new: impl FnOnce() -> V) -> &mut V {
        let index = self.index_or_insert_with(key, new);
        &mut self.values[index]
    }

    /// The value of `key`, which is the default if there is none yet.
    pub fn get_or_default(&mut self, key: impl AsRef<[u8]>) -> &mut V
    where
        V: Default,
    {
        self.get_or_insert_with(key, V::default)
    }

    /// Sets the value of `key`, and returns the one that it had.
    pub fn insert(&mut self, key: impl AsRef<[u8]>, value: V) -> Option<V> {
        let (key, hash) = (key.as_ref(), self.keys.hash(key.as_ref()));
        if let Some(index) = self.keys.find_hashed(key, hash) {
            return Some(std::mem::replace(&mut self.values[index], value));
        }
        self.push(key, hash, value);
        None
    }

    /// Keeps the entries that `keep` accepts, in their order, and numbers them anew.
    pub fn retain(&mut self, mut keep: impl FnMut(&[u8], &mut V) -> bool) {
        let Self { keys, values, .. } = std::mem::take(self);
        self.keys.hash_mode = keys.hash_mode;
        for (index, mut value) in values.into_iter().enumerate() {
            if keep(keys.get(index), &mut value) {
                self.push(keys.get(index), keys.hashes[index], value);
            }
        }
    }

    /// Removes every entry, and keeps the memory.
    pub fn clear(&mut self) {
        self.lookup = Lookup::default();
        self.keys.clear();
        self.values.clear();
    }

    /// The entries, by index.
    pub fn iter(&self) -> Iter<'_, V> {
        self.into_iter()
    }

    /// The keys, by index.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.iter().map(|(key, _)| key)
    }

    /// The values, by index.
    pub fn values(&self) -> &[V] {
        &self.values
    }

    /// The values, by index, to change.
    pub fn values_mut(&mut self) -> &mut [V] {
        &mut self.values
    }

    /// The entries, in the order of their keys' bytes.
    pub fn sorted(&self) -> Vec<(&[u8], &V)> {
        // Each index is sorted together with the first 16 bytes of its key. Those decide most
        // comparisons, which then need not load the keys.
        let prefix = |key: &[u8]| {
            let mut bytes = [0; 16];
            bytes.iter_mut().zip(key).for_each(|(to, from)| *to = *from);
            u128::from_be_bytes(bytes)
        };
        let mut order: Vec<_> = self.keys().map(prefix).zip(0..).collect();
        let key = |index: usize| self.keys.get(index);
        order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| key(a.1).cmp(key(b.1))));
        order.into_iter().map(|(_, index)| (key(index), &self.values[index])).collect()
    }
}
