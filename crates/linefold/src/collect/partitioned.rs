//! State that workers share, split by key into parts that each have a lock.

use std::num::NonZero;
use std::sync::{Mutex, PoisonError};

use xxhash_rust::xxh3::xxh3_64;

use super::buckets::{buckets, for_each_locked, scatter};

/// One part and its lock. The alignment keeps the locks of neighbouring parts on separate cache lines.
#[derive(Debug, Default)]
#[repr(align(128))]
struct LockedPart<S>(Mutex<S>);

/// State that workers update together, split into parts so that each key belongs to one.
///
/// With a million keys, a [`KeyMap`](crate::KeyMap) for each worker holds most keys several times,
/// and takes long to merge. Here every key is held once, on any number of threads, and the parts need
/// no merge. A part is any type: a map, or a map and whatever goes with it. For up to some ten
/// thousand keys, [`fold`](crate::Input::fold) is faster.
///
/// ```
/// use linefold::{Input, KeyMap, Partitioned};
///
/// let counts = Partitioned::<KeyMap<u64>>::new();
/// Input::bytes("to\nbe\nor\nnot\nto\nbe\n").for_each(|chunk| {
///     let words: Vec<_> = chunk.lines().map(|word| (word, 1)).collect();
///     counts.update(&words, |part, words| part.update_from(words, |count, one| *count += one));
///     Ok(())
/// })?;
///
/// let parts = counts.into_parts();
/// assert_eq!(parts.iter().map(KeyMap::len).sum::<usize>(), 4);
/// assert_eq!(parts.iter().find_map(|part| part.get("be")), Some(&2));
/// # Ok::<(), linefold::Error>(())
/// ```
#[derive(Debug)]
pub struct Partitioned<S> {
    /// Their number is a power of two and at most 256, so a part's number is some bits of a hash, and
    /// fits in a `u8`.
    parts: Vec<LockedPart<S>>,
}

impl<S: Default> Partitioned<S> {
    /// Empty parts, about two for each core.
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let count = (2 * cores).next_power_of_two().min(64);
        Self { parts: (0..count).map(|_| LockedPart::default()).collect() }
    }
}

impl<S: Default> Default for Partitioned<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S> Partitioned<S> {
    /// Calls `apply` once for each part that has keys in `pairs`, with those pairs in their order.
    ///
    /// The part is locked meanwhile, so `apply` must not call `update`. Parts that are busy are left
    /// for last. Give it hundreds of pairs at a time, such as all those of a chunk.
    pub fn update<'a, K: AsRef<[u8]>, T>(
        &self,
        pairs: &'a [(K, T)],
        mut apply: impl FnMut(&mut S, &mut dyn ExactSizeIterator<Item = (&'a K, &'a T)>),
    ) {
        let part_of = |key: &K| (xxh3_64(key.as_ref()) as usize & (self.parts.len() - 1)) as u8;
        let rows: Vec<_> = pairs.iter().map(|pair| (part_of(&pair.0), pair)).collect();
        let mut sorted = rows.clone();
        let ends = scatter(&rows, &mut sorted, |(part, _)| part);
        let jobs = buckets(&sorted, &ends[..self.parts.len()])
            .map(|rows| (&self.parts[usize::from(rows[0].0)].0, rows));
        for_each_locked(jobs, |part, rows| {
            apply(part, &mut rows.iter().map(|&(_, (key, item))| (key, item)))
        });
    }

    /// The parts. Their number, and which has which key, may differ between machines.
    pub fn into_parts(self) -> Vec<S> {
        let unlock =
            |part: LockedPart<S>| part.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        self.parts.into_iter().map(unlock).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::KeyMap;

    #[test]
    fn each_key_is_in_one_part_and_gets_its_items_in_order() {
        let keys: Vec<_> = (0..500).map(|key| "k".repeat(key % 7) + &key.to_string()).collect();
        let shared = Partitioned::<KeyMap<Vec<(usize, usize)>>>::new();
        std::thread::scope(|scope| {
            for (thread, batch) in [1, 33, 5000].into_iter().enumerate() {
                let (keys, shared) = (&keys, &shared);
                scope.spawn(move || {
                    let pair = |row: usize| (&keys[row % 500], (thread, row / 500));
                    for pairs in Vec::from_iter((0..5000).map(pair)).chunks(batch).chain([&[][..]])
                    {
                        shared.update(pairs, |part, pairs| {
                            part.update_from(pairs, |all, &item| all.push(item))
                        });
                    }
                });
            }
        });
        let parts = shared.into_parts();
        assert_eq!(parts.iter().map(KeyMap::len).sum::<usize>(), keys.len());
        for (_, mut items) in parts.into_iter().flatten() {
            items.sort_by_key(|&(thread, _)| thread);
            assert!(items.into_iter().eq((0..30).map(|at| (at / 10, at % 10))));
        }
    }
}
