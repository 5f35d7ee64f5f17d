//! The part of a set whose values have the same top byte.
//!
//! A region starts as a [`Sparse`] list, which is read and written under the region's lock. Once it has
//! enough values it becomes [`Dense`], with one bit for each possible value, and never changes back. Bits
//! are written under the lock too, but are read without it.
//!
//! A dense region may hold back small batches as *pending* values, and set their bits later. Pending
//! values are already in the set, so a reader that finds any takes the lock and sets their bits first.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};

use super::dense::Dense;
use super::sparse::Sparse;
use crate::sync::lock;

/// A dense region collects up to this many values before it sets their bits. Each page of bits then gets
/// several writes close together, which share one TLB miss. In small batches, nearly every write would
/// have its own.
const MOST_PENDING: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Region {
    /// Set once the list has become bits. Setting it and writing to it need the lock of `state`, but
    /// reading doesn't.
    dense: OnceLock<Dense>,
    /// Whether [`RegionState::pending`] has values. It changes only under the lock. It is cleared with
    /// `Release` after their bits are set, so a reader that sees it clear also sees those bits.
    has_pending: AtomicBool,
    pub(super) state: Mutex<RegionState>,
}

/// The part of a region that its lock protects.
#[derive(Default)]
pub(super) struct RegionState {
    /// Empty once the region is dense.
    sparse: Sparse,
    /// The number of bits that are set in [`Region::dense`]. Pending values are not counted yet.
    set_bits: usize,
    /// Values of a dense region whose bits have yet to be set. There are at most [`MOST_PENDING`], and
    /// they may repeat each other or values whose bits are set.
    pending: Vec<u32>,
}

/// Access to a region for reading: its bits, which need no lock, or its locked list.
enum RegionView<'a> {
    Dense(&'a Dense),
    Sparse(MutexGuard<'a, RegionState>),
}

impl Region {
    /// Gives access to every value whose insertion has ended.
    #[inline]
    fn view(&self) -> RegionView<'_> {
        if let Some(dense) = self.dense.get()
            && !self.has_pending.load(Ordering::Acquire)
        {
            return RegionView::Dense(dense);
        }
        // The region may become dense during the wait for the lock, so that is checked again after it.
        let state = self.lock_and_flush();
        self.dense.get().map_or(RegionView::Sparse(state), RegionView::Dense)
    }

    /// Takes the lock, and sets the bits of any values that are pending or were put off.
    fn lock_and_flush(&self) -> MutexGuard<'_, RegionState> {
        let mut state = lock(&self.state);
        if let Some(bits) = state.sparse.take_put_off() {
            self.become_dense(&mut state, bits);
        }
        self.set_pending_bits(&mut state);
        state
    }

    fn become_dense(&self, state: &mut RegionState, (dense, count): (Dense, usize)) {
        self.dense.get_or_init(|| dense);
        state.set_bits = count;
    }

    fn set_pending_bits(&self, state: &mut RegionState) {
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
        let mut state = self.lock_and_flush();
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

    /// Adds `values`, which must all belong to this region. `state` must be this region's own, locked by
    /// the caller.
    pub(super) fn insert_all(&self, state: &mut RegionState, mut values: &[u32]) {
        if self.dense.get().is_none()
            && let Some(bits) = state.sparse.insert_from(&mut values)
        {
            self.become_dense(state, bits);
        }
        let Some(dense) = self.dense.get() else { return };
        // Holding values back gains nothing if the batch is large already, or if the bits are in few
        // pages.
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
        match self.view() {
            RegionView::Dense(dense) => dense.contains(value),
            RegionView::Sparse(mut state) => state.sparse.contains(value),
        }
    }

    pub(super) fn len(&self) -> usize {
        let mut state = self.lock_and_flush();
        state.set_bits + state.sparse.sorted().len()
    }

    /// Appends to `out`, which must be empty, the values in `first..=last` in ascending order. It stops
    /// soon after `out` has `enough`. Returns the number up to which it has searched, so the next read
    /// starts after that.
    pub(super) fn read(&self, first: u32, last: u32, enough: usize, out: &mut Vec<u32>) -> u32 {
        match self.view() {
            RegionView::Dense(dense) => dense.read(first, last, enough, out),
            RegionView::Sparse(mut state) => {
                let values = state.sparse.sorted();
                let values = &values[values.partition_point(|&value| value < first)..];
                let values = &values[..values.partition_point(|&value| value <= last)];
                out.extend(values.iter().take(enough));
                values.get(enough).map_or(last, |left_out| left_out - 1)
            }
        }
    }
}
