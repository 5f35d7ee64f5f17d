//! The standard traits of a map.

use std::iter::{Enumerate, FusedIterator};
use std::ops::Index;
use std::{fmt, slice, vec};

use super::{KeyMap, Keys};

impl<V> Default for KeyMap<V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<V: Clone> Clone for KeyMap<V> {
    fn clone(&self) -> Self {
        Self::from_parts(self.keys.clone(), self.values.clone())
    }
}

impl<V: fmt::Debug> fmt::Debug for KeyMap<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.iter().map(|(key, value)| (String::from_utf8_lossy(key), value));
        f.debug_map().entries(entries).finish()
    }
}

/// Maps are equal if they have the same entries, in any order.
impl<V: PartialEq> PartialEq for KeyMap<V> {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(key, value)| other.get(key) == Some(value))
    }
}

impl<V: Eq> Eq for KeyMap<V> {}

/// # Panics
///
/// If the key is not in the map.
impl<K: AsRef<[u8]>, V> Index<K> for KeyMap<V> {
    type Output = V;

    fn index(&self, key: K) -> &V {
        self.get(key).expect("the key is not in the map")
    }
}

impl<K: AsRef<[u8]>, V> Extend<(K, V)> for KeyMap<V> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        for (key, value) in entries {
            self.insert(key, value);
        }
    }
}

impl<K: AsRef<[u8]>, V> FromIterator<(K, V)> for KeyMap<V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::new();
        map.extend(entries);
        map
    }
}

/// The entries of a [`KeyMap`], by index.
#[must_use = "an iterator does nothing until it is read"]
pub struct Iter<'a, V> {
    keys: &'a Keys,
    values: Enumerate<slice::Iter<'a, V>>,
}

impl<'a, V> IntoIterator for &'a KeyMap<V> {
    type Item = (&'a [u8], &'a V);
    type IntoIter = Iter<'a, V>;

    fn into_iter(self) -> Iter<'a, V> {
        Iter { keys: &self.keys, values: self.values.iter().enumerate() }
    }
}

impl<'a, V> Iterator for Iter<'a, V> {
    type Item = (&'a [u8], &'a V);

    fn next(&mut self) -> Option<Self::Item> {
        self.values.next().map(|(index, value)| (self.keys.get(index), value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.values.size_hint()
    }
}

impl<V> ExactSizeIterator for Iter<'_, V> {}
impl<V> FusedIterator for Iter<'_, V> {}

impl<V> Clone for Iter<'_, V> {
    fn clone(&self) -> Self {
        Self { keys: self.keys, values: self.values.clone() }
    }
}

impl<V> fmt::Debug for Iter<'_, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Iter").field("len", &self.len()).finish_non_exhaustive()
    }
}

/// The entries of a [`KeyMap`], by index, taken out of it.
#[derive(Clone)]
pub struct IntoIter<V> {
    keys: Keys,
    values: Enumerate<vec::IntoIter<V>>,
}

impl<V> IntoIterator for KeyMap<V> {
    type Item = (Vec<u8>, V);
    type IntoIter = IntoIter<V>;

    fn into_iter(self) -> IntoIter<V> {
        IntoIter { keys: self.keys, values: self.values.into_iter().enumerate() }
    }
}

impl<V> Iterator for IntoIter<V> {
    type Item = (Vec<u8>, V);

    fn next(&mut self) -> Option<Self::Item> {
        self.values.next().map(|(index, value)| (self.keys.get(index).to_vec(), value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.values.size_hint()
    }
}

impl<V> ExactSizeIterator for IntoIter<V> {}
impl<V> FusedIterator for IntoIter<V> {}

impl<V> fmt::Debug for IntoIter<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IntoIter").field("len", &self.len()).finish_non_exhaustive()
    }
}
