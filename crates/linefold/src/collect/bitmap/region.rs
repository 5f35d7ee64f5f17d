//! The values that share their top byte: a list while they are few, and from then on one bit each.

use std::sync::{Mutex, MutexGuard, OnceLock};

use super::dense::Dense;
use super::sparse::Sparse;
use crate::sync::lock;

#[derive(Default)]
pub(super) struct Region {
    /// Set once the list has become bits. Setting it and writing to it need the lock of `state`, but
    /// reading doesn't.
    dense: OnceLock<Dense>,
    pub(super) state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// Empty once the region is dense.
    sparse: Sparse,
    /// The number of values in [`Region::dense`].
    set_bits: usize,
}

enum Form<'a> {
    Dense(&'a Dense),
    Sparse(MutexGuard<'a, State>),
}

impl Region {
    #[inline]
    fn form(&self) -> Form<'_> {
        if let Some(dense) = self.dense.get() {
            return Form::Dense(dense);
        }
        // It may have become dense during the wait for the lock.
        let state = lock(&self.state);
        self.dense.get().map_or(Form::Sparse(state), Form::Dense)
    }

    #[cfg(test)]
    pub(super) fn is_dense(&self) -> bool {
        self.dense.get().is_some()
    }

    /// Returns whether the value is new.
    pub(super) fn insert(&self, value: u32) -> bool {
        if self.dense.get().is_some_and(|dense| dense.contains(value)) {
            return false;
        }
        let mut state = lock(&self.state);
        let is_new = match self.dense.get() {
            Some(dense) => !dense.contains(value),
            None => !state.sparse.contains(value),
        };
        if is_new {
            self.insert_all(&mut state, &[value]);
        }
        is_new
    }

    /// Prefetches the memory that inserting `values` will touch first.
    pub(super) fn prepare(&self, values: &[u32]) {
        if let Some(dense) = self.dense.get() {
            dense.prepare(values);
        }
    }

    /// `state` is this region's, locked.
    pub(super) fn insert_all(&self, state: &mut State, mut values: &[u32]) {
        if self.dense.get().is_none()
            && let Some((dense, count)) = state.sparse.insert_from(&mut values)
        {
            self.dense.get_or_init(|| dense);
            state.set_bits = count;
        }
        if let Some(dense) = self.dense.get() {
            state.set_bits += dense.insert_all(values);
        }
    }

    #[inline]
    pub(super) fn contains(&self, value: u32) -> bool {
        match self.form() {
            Form::Dense(dense) => dense.contains(value),
            Form::Sparse(mut state) => state.sparse.contains(value),
        }
    }

    pub(super) fn len(&self) -> usize {
        let mut state = lock(&self.state);
        state.set_bits + state.sparse.sorted().len()
    }

    /// Appends the values from `first` to `last`, but stops soon after `out` has `enough`.
    /// Returns the last value that it has looked for.
    pub(super) fn read(&self, first: u32, last: u32, enough: usize, out: &mut Vec<u32>) -> u32 {
        match self.form() {
            Form::Dense(dense) => dense.read(first, last, enough, out),
            Form::Sparse(mut state) => {
                let values = state.sparse.sorted();
                let values = &values[values.partition_point(|&value| value < first)..];
                let values = &values[..values.partition_point(|&value| value <= last)];
                out.extend(values.iter().take(enough));
                values.get(enough).map_or(last, |left_out| left_out - 1)
            }
        }
    }
}
