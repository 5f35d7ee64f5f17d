//! The result of grouping.

use std::cmp::Ordering;
use std::fmt;
use std::marker::PhantomData;

use super::Value;
use super::encoding::{Encoder, KeyParts, sort_prefix};
use super::partition::{partition_of, split};
use crate::{KeyMap, Merge};

/// The state `S` of each group, by keys of the type `K`. It comes from
/// [`Input::group_by`](crate::Input::group_by).
///
/// ```
/// use linefold::{Input, Table};
///
/// let mut sales = Table::delimited();
/// let (town, amount) = (sales.text("town"), sales.integer("amount"));
/// let input = Input::bytes("town;amount\nOslo;12\nLima;30\nOslo;8\n").table(sales);
/// let totals = input.group_by(town, amount.sum())?;
///
/// assert_eq!(totals.get("Oslo"), Some(&20));
/// assert_eq!(totals.sorted(), [("Lima", &30), ("Oslo", &20)]);
/// assert_eq!(totals.top(1, |total| *total), [("Lima", &30)]);
/// # Ok::<(), linefold::Error>(())
/// ```
pub struct Groups<K, S> {
    /// The states, by encoded key. The number of maps is a power of two, and each key is in the one that
    /// [`partition_of`] gives.
    partitions: Vec<KeyMap<S>>,
    key: PhantomData<fn() -> K>,
}

/// A group's encoded key and its state.
type Entry<'a, S> = (&'a [u8], &'a S);

impl<K: Value, S> Groups<K, S> {
    /// No groups.
    pub fn new() -> Self {
        Self::from_partitions(vec![KeyMap::new()])
    }

    pub(super) fn from_partitions(partitions: Vec<KeyMap<S>>) -> Self {
        Self { partitions, key: PhantomData }
    }

    /// The number of groups.
    pub fn len(&self) -> usize {
        self.partitions.iter().map(KeyMap::len).sum()
    }

    /// Whether there are no groups, as when there were no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The state of the group with this key.
    pub fn get(&self, key: K::Ref<'_>) -> Option<&S> {
        let key = encode::<K>(key);
        self.partitions[partition_of(key.written(), self.partitions.len())].get(key.written())
    }

    /// The groups, in an order that differs from run to run.
    pub fn iter(&self) -> impl Iterator<Item = (K::Ref<'_>, &S)> {
        self.entries().map(decode::<K, S>)
    }

    /// The groups, in the order of their keys.
    pub fn sorted(&self) -> Vec<(K::Ref<'_>, &S)> {
        // Each item is a key's prefix, partition and index. The prefixes decide most comparisons, which
        // then need not load and decode the keys.
        let mut order = Vec::with_capacity(self.len());
        for (at, partition) in self.partitions.iter().enumerate() {
            let keys = partition.keys().zip(0_u32..);
            order.extend(keys.map(|(key, index)| (sort_prefix(key), at as u32, index)));
        }
        let entry = |&(_, at, index): &(u128, u32, u32)| {
            self.partitions[at as usize].get_index(index as usize).expect("the index is of a key")
        };
        order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| by_key(entry(a), entry(b))));
        order.iter().map(entry).map(decode::<K, S>).collect()
    }

    /// The `count` groups with the greatest `measure`, greatest first. Ties go by key.
    ///
    /// A measure that has no order, as a NaN hasn't, comes last.
    pub fn top<M: PartialOrd>(
        &self,
        count: usize,
        measure: impl Fn(&S) -> M,
    ) -> Vec<(K::Ref<'_>, &S)> {
        let is_ordered = |measure: &M| measure.partial_cmp(measure).is_some();
        let rank = |a: &(M, Entry<'_, S>), b: &(M, Entry<'_, S>)| {
            let order = b.0.partial_cmp(&a.0);
            order
                .unwrap_or_else(|| is_ordered(&b.0).cmp(&is_ordered(&a.0)))
                .then_with(|| by_key(a.1, b.1))
        };
        // Candidates are collected, and cut back to the best `count` whenever there are many more than
        // that.
        let mut best = Vec::new();
        for entry in self.entries() {
            best.push((measure(entry.1), entry));
            if best.len() > count.saturating_mul(2).max(1024) {
                best.select_nth_unstable_by(count, rank);
                best.truncate(count);
            }
        }
        best.sort_unstable_by(rank);
        best.into_iter().take(count).map(|(_, entry)| decode::<K, S>(entry)).collect()
    }

    fn entries(&self) -> impl Iterator<Item = Entry<'_, S>> {
        self.partitions.iter().flatten()
    }

    pub(crate) fn into_states(self) -> impl Iterator<Item = S> {
        self.partitions.into_iter().flatten().map(|(_, state)| state)
    }
}

impl<K: Value, S: Merge> Groups<K, S> {
    /// Merges `state` into the group with this key, or makes it a new group's.
    pub fn add(&mut self, key: K::Ref<'_>, state: S) {
        let key = encode::<K>(key);
        let at = partition_of(key.written(), self.partitions.len());
        match self.partitions[at].get_mut(key.written()) {
            Some(known) => known.merge_from(state),
            None => _ = self.partitions[at].insert(key.written(), state),
        }
    }

    /// Joins the groups of two runs, such as two shards.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        self.merge_from(other);
        self
    }
}

impl<K: Value, S: Merge> Merge for Groups<K, S> {
    fn merge_from(&mut self, other: Self) {
        for theirs in other.partitions {
            let pieces = split(theirs, self.partitions.len());
            self.partitions.iter_mut().zip(pieces).for_each(|(ours, piece)| ours.merge_from(piece));
        }
    }
}

fn encode<K: Value>(key: K::Ref<'_>) -> Encoder {
    let mut encoder = Encoder::default();
    K::encode(key, &mut encoder);
    encoder
}

fn decode<'a, K: Value, S>((key, state): Entry<'a, S>) -> (K::Ref<'a>, &'a S) {
    (K::decode(&mut KeyParts::of(key).peekable()), state)
}

fn by_key<S>(a: Entry<'_, S>, b: Entry<'_, S>) -> Ordering {
    KeyParts::of(a.0).cmp(KeyParts::of(b.0))
}

impl<K: Value, S> Default for Groups<K, S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K, S: Clone> Clone for Groups<K, S> {
    fn clone(&self) -> Self {
        Self { partitions: self.partitions.clone(), key: PhantomData }
    }
}

impl<K: Value, S: fmt::Debug> fmt::Debug for Groups<K, S>
where
    for<'a> K::Ref<'a>: fmt::Debug,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.sorted()).finish()
    }
}
