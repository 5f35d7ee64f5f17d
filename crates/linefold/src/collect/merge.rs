//! Accumulators that can be joined.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, Hash};

use super::{FloatSum, FloatSummary, KeyMap, Summary, TopK};

/// An accumulator that can take in another, as if it had seen the other's values too.
///
/// Threads merge in any order, so the result should not depend on it. Numbers add up; sets and `Vec`s
/// gain the other's items; and tuples, arrays and boxed slices merge place by place. Plain floats round
/// at each addition, so for a repeatable sum use a [`FloatSum`].
///
/// ```
/// use linefold::Merge;
///
/// let mut totals = (2, [1, 10]);
/// totals.merge_from((3, [2, 20]));
/// assert_eq!(totals, (5, [3, 30]));
/// ```
pub trait Merge {
    /// Takes in `other`.
    fn merge_from(&mut self, other: Self);
}

macro_rules! by_adding {
    ($($type:ty)*) => {$(
        impl Merge for $type {
            #[inline]
            fn merge_from(&mut self, other: Self) {
                *self += other;
            }
        }
    )*};
}

by_adding!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 Summary FloatSum FloatSummary);

/// Calls the macro `$each` with the types and the indices of tuples of every supported length.
macro_rules! for_tuples {
    ($each:ident) => {
        $each!(A 0);
        $each!(A 0, B 1);
        $each!(A 0, B 1, C 2);
        $each!(A 0, B 1, C 2, D 3);
        $each!(A 0, B 1, C 2, D 3, E 4);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
    };
}
pub(crate) use for_tuples;

macro_rules! merge_tuple {
    ($($type:ident $at:tt),*) => {
        impl<$($type: Merge),*> Merge for ($($type,)*) {
            fn merge_from(&mut self, other: Self) {
                $(self.$at.merge_from(other.$at);)*
            }
        }
    };
}

for_tuples!(merge_tuple);

impl Merge for () {
    fn merge_from(&mut self, (): Self) {}
}

impl<T: Merge, const N: usize> Merge for [T; N] {
    fn merge_from(&mut self, other: Self) {
        self.iter_mut().zip(other).for_each(|(ours, theirs)| ours.merge_from(theirs));
    }
}

/// # Panics
///
/// If the lengths differ.
impl<T: Merge> Merge for Box<[T]> {
    fn merge_from(&mut self, other: Self) {
        assert_eq!(self.len(), other.len(), "only slices of one length can be merged");
        self.iter_mut().zip(other).for_each(|(ours, theirs)| ours.merge_from(theirs));
    }
}

impl<T> Merge for Vec<T> {
    fn merge_from(&mut self, other: Self) {
        self.extend(other);
    }
}

impl<T: Ord> Merge for BTreeSet<T> {
    fn merge_from(&mut self, other: Self) {
        self.extend(other);
    }
}

impl<T: Eq + Hash, S: BuildHasher> Merge for HashSet<T, S> {
    fn merge_from(&mut self, mut other: Self) {
        if self.len() < other.len() {
            std::mem::swap(self, &mut other);
        }
        self.extend(other);
    }
}

impl<T: Ord> Merge for TopK<T> {
    fn merge_from(&mut self, other: Self) {
        self.extend(other.into_sorted_vec());
    }
}

impl<V: Merge> Merge for KeyMap<V> {
    fn merge_from(&mut self, other: Self) {
        *self = std::mem::take(self).merge_with(other, V::merge_from);
    }
}
