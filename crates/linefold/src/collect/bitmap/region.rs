//! The values that share their top byte: a list while they are few, and from then on one bit each.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};

use super::dense::Dense;
use super::sparse::Sparse;
use crate::sync::lock;

/// A dense region collects up to so many values before it sets their bits. Each page of bits then gets
/// several in a row, where one at a time each would wait for the page's address to be translated.
const MOST_PENDING: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Region {
    /// Set once the list has become bits. Setting it and writing to it need the lock of `state`, but
    /// reading doesn't.
    dense: OnceLock<Dense>,
    /// Whether [`State::pending`] has values, so that a reader must take the lock and set their bits.
    /// It changes only under that lock.
    has_pending: AtomicBool,
    pub(super) state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// Empty once the region is dense.
    sparse: Sparse,
    /// The number of values in [`Region::dense`].
    set_bits: usize,
    /// Values of a dense region whose bits are not set yet.
    pending: Vec<u32>,
}

enum Form<'a> {
    Dense(&'a Dense),
    Sparse(MutexGuard<'a, State>),
}

impl Region {
    #[inline]
    fn form(&self) -> Form<'_> {
        if let Some(dense) = self.dense.get()
            && !self.has_pending.load(Ordering::Acquire)
        {
            return Form::Dense(dense);
        }
        // It may have become dense during the wait for the lock.
        let state = self.settled();
        self.dense.get().map_or(Form::Sparse(state), Form::Dense)
    }

    /// The locked state, with no value pending.
    fn settled(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        self.set_pending_bits(&mut state);
        state
    }

    fn set_pending_bits(&self, state: &mut State) {
        if let Some(dense) = self.dense.get().filter(|_| !state.pending.is_empty()) {
            state.set_bits += dense.insert_all(&state.pending);
            state.pending.clear();
            self.has_pending.store(false, Ordering::Release);
        }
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
        let mut state = self.settled();
        if let Some(dense) = self.dense.get() {
            let new = dense.insert_all(&[value]);
            state.set_bits += new;
            return new == 1;
        }
        let is_new = !state.sparse.contains(value);
        if is_new {
            self.insert_all(&mut state, &[value]);
        }
        is_new
    }

    /// `state` is this region's, locked.
    pub(super) fn insert_all(&self, state: &mut State, mut values: &[u32]) {
        if self.dense.get().is_none()
            && let Some((dense, count)) = state.sparse.insert_from(&mut values)
        {
            self.dense.get_or_init(|| dense);
            state.set_bits = count;
        }
        let Some(dense) = self.dense.get() else { return };
        if values.len() > MOST_PENDING / 4 || !dense.fills_its_pages {
            state.set_bits += dense.insert_all(values);
        } else if !values.is_empty() {
            if state.pending.len() + values.len() > MOST_PENDING {
                self.set_pending_bits(state);
            }
            state.pending.reserve_exact(MOST_PENDING - state.pending.len());
            state.pending.extend_from_slice(values);
            self.has_pending.store(true, Ordering::Release);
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
        let mut state = self.settled();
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
