//! The values that share their top byte: a list while they are few, and then bits for good.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::dense::Dense;
use super::sparse::Sparse;

#[derive(Default)]
pub(super) struct Region {
    /// Only set while `sparse` is locked, which is empty from then on.
    pub(super) dense: OnceLock<Dense>,
    sparse: Mutex<Sparse>,
}

enum Form<'a> {
    Dense(&'a Dense),
    Sparse(MutexGuard<'a, Sparse>),
}

impl Region {
    #[inline]
    fn form(&self) -> Form<'_> {
        if let Some(dense) = self.dense.get() {
            return Form::Dense(dense);
        }
        let sparse = self.sparse.lock().unwrap_or_else(PoisonError::into_inner);
        self.dense.get().map_or(Form::Sparse(sparse), Form::Dense)
    }

    /// Returns whether the value is new. `set_bits` counts the bits of all dense regions.
    pub(super) fn insert(&self, value: u32, set_bits: &AtomicU64) -> bool {
        match self.form() {
            Form::Dense(dense) => {
                let is_new = dense.insert(value);
                set_bits.fetch_add(is_new.into(), Relaxed);
                is_new
            }
            Form::Sparse(mut sparse) => {
                let is_new = !sparse.contains(value);
                if is_new {
                    self.append(&mut sparse, &mut &[value][..], set_bits);
                }
                is_new
            }
        }
    }

    pub(super) fn insert_all(&self, mut values: &[u32], set_bits: &AtomicU64) {
        if let Form::Sparse(mut sparse) = self.form() {
            self.append(&mut sparse, &mut values, set_bits);
        }
        if let Some(dense) = self.dense.get() {
            let new = values.iter().filter(|&&value| dense.insert(value)).count();
            set_bits.fetch_add(new as u64, Relaxed);
        }
    }

    /// Takes values off the slice until it is empty or the region is dense.
    fn append(&self, sparse: &mut Sparse, values: &mut &[u32], set_bits: &AtomicU64) {
        if let Some((dense, count)) = sparse.take(values) {
            self.dense.get_or_init(|| dense);
            set_bits.fetch_add(count, Relaxed);
        }
    }

    #[inline]
    pub(super) fn contains(&self, value: u32) -> bool {
        match self.form() {
            Form::Dense(dense) => dense.contains(value),
            Form::Sparse(mut sparse) => sparse.contains(value),
        }
    }

    /// The number of values that aren't bits.
    pub(super) fn listed(&self) -> u64 {
        match self.form() {
            Form::Dense(_) => 0,
            Form::Sparse(mut sparse) => sparse.settled().len() as u64,
        }
    }

    /// Appends the values from `first` to `last`, but stops soon after `out` has `enough`.
    /// Returns the last value that it has looked for.
    pub(super) fn read(&self, first: u32, last: u32, enough: usize, out: &mut Vec<u32>) -> u32 {
        match self.form() {
            Form::Dense(dense) => dense.read(first, last, enough, out),
            Form::Sparse(mut sparse) => {
                let values = sparse.settled();
                let values = &values[values.partition_point(|&value| value < first)..];
                let values = &values[..values.partition_point(|&value| value <= last)];
                out.extend(values.iter().take(enough));
                values.get(enough).map_or(last, |left_out| left_out - 1)
            }
        }
    }
}
