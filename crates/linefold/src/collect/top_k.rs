//! The greatest few of many items.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Keeps the `k` greatest of the items that it is given, in memory for `k`.
///
/// An item that doesn't make it costs one comparison. To rank by several things, use a tuple, with
/// [`Reverse`] around those of which less is better. If no two items are equal, the result is the
/// same for any order of pushes and merges.
///
/// ```
/// use linefold::{Input, TopK};
///
/// let longest = Input::bytes("ant\nhorse\nox\nzebra\nmole\n").fold(
///     || TopK::new(2),
///     |top, chunk| Ok(top.extend(chunk.lines().map(|line| (line.len(), chunk.offset_of(line))))),
///     TopK::merge,
/// )?;
/// assert_eq!(longest.into_sorted_vec(), [(5, 13), (5, 4)]);
/// # Ok::<(), linefold::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TopK<T> {
    k: usize,
    kept: BinaryHeap<Reverse<T>>,
}

impl<T: Ord> TopK<T> {
    /// An empty selection. It allocates as it fills, so `k` may be far above the number of items.
    pub fn new(k: usize) -> Self {
        Self { k, kept: BinaryHeap::new() }
    }

    /// Keeps `item` if there is room, or in place of a lesser one.
    #[inline]
    pub fn push(&mut self, item: T) {
        if self.kept.len() < self.k {
            self.kept.push(Reverse(item));
        } else if let Some(mut least) = self.kept.peek_mut()
            && item > least.0
        {
            least.0 = item;
        }
    }

    /// The item that a new one must beat: the least that is kept, once `k` are.
    ///
    /// With it, items that can't make it need not be built.
    #[inline]
    pub fn threshold(&self) -> Option<&T> {
        self.kept.peek().filter(|_| self.kept.len() == self.k).map(|least| &least.0)
    }

    /// Joins two selections of the same `k`. This is the last argument of
    /// [`Input::fold`](crate::Input::fold).
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        self.extend(other.kept.into_iter().map(|item| item.0));
        self
    }

    /// The items, greatest first.
    pub fn into_sorted_vec(self) -> Vec<T> {
        let mut items: Vec<T> = self.kept.into_iter().map(|item| item.0).collect();
        items.sort_unstable_by(|a, b| b.cmp(a));
        items
    }
}

impl<T: Ord> Extend<T> for TopK<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_sort() {
        let mut rng = fastrand::Rng::with_seed(1);
        for k in [0, 1, 2, 10, 59, 60, 61, usize::MAX] {
            let mut items: Vec<u8> = (0..60).map(|_| rng.u8(..20)).collect();
            let parts = items.chunks(rng.usize(1..30)).map(|part| {
                let mut top = TopK::new(k);
                top.extend(part.iter().copied());
                top
            });
            let top = parts.reduce(TopK::merge).unwrap();
            items.sort_by_key(|&item| Reverse(item));
            assert_eq!(top.threshold(), k.checked_sub(1).and_then(|last| items.get(last)));
            items.truncate(k);
            assert_eq!(top.into_sorted_vec(), items);
        }
    }
}
