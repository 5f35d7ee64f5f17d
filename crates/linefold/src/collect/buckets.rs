//! Sorting a batch into buckets, so that a thread takes each bucket's lock once for the whole batch.

use std::sync::{Mutex, TryLockError};

use crate::sync::lock;

/// Copies `from` to `to` with a stable counting sort by `bucket`. Returns where each bucket ends in `to`.
#[inline]
pub(crate) fn scatter<T: Copy>(from: &[T], to: &mut [T], bucket: impl Fn(T) -> u8) -> [usize; 256] {
    let mut next = [0; 256];
    from.iter().for_each(|&item| next[usize::from(bucket(item))] += 1);
    let mut start = 0;
    for next in &mut next {
        start += std::mem::replace(next, start);
    }
    for &item in from {
        let next = &mut next[usize::from(bucket(item))];
        to[*next] = item;
        *next += 1;
    }
    next
}

/// The buckets of `items` that aren't empty, given the `ends` that [`scatter`] returned.
#[inline]
pub(crate) fn buckets<'a, T>(items: &'a [T], ends: &[usize]) -> impl Iterator<Item = &'a [T]> {
    let mut start = 0;
    let all = ends.iter().map(move |&end| &items[std::mem::replace(&mut start, end)..end]);
    all.filter(|bucket| !bucket.is_empty())
}

/// Calls `apply` for each job, with the state behind that job's mutex. Only one lock is held at a time.
///
/// Jobs whose lock is busy are left for last. Otherwise threads that take the locks in the same order
/// would queue behind each other.
#[inline]
pub(crate) fn for_each_locked<'a, S: 'a, J>(
    jobs: impl Iterator<Item = (&'a Mutex<S>, J)>,
    mut apply: impl FnMut(&mut S, J),
) {
    let mut busy = Vec::new();
    for (mutex, job) in jobs {
        match mutex.try_lock() {
            Ok(mut state) => apply(&mut state, job),
            Err(TryLockError::WouldBlock | TryLockError::Poisoned(_)) => busy.push((mutex, job)),
        }
    }
    busy.into_iter().for_each(|(mutex, job)| apply(&mut lock(mutex), job));
}
