//! A buffer that starts on a cache line, so that no vector in it straddles two.

use std::ops::{Deref, DerefMut};

const LINE: usize = 64;

/// Scratch space for kernels. It dereferences to at least as many items as were asked for.
#[derive(Default)]
pub(crate) struct Aligned<T> {
    items: Vec<T>,
    /// How many of `items` come before the first cache line boundary, and are not part of the buffer.
    skipped: usize,
}

impl<T: Copy + Default> Aligned<T> {
    /// Makes the buffer at least `len` long, and keeps what it holds.
    #[inline]
    pub(crate) fn grow(&mut self, len: usize) {
        if self.len() < len {
            self.reallocate(len.max(2 * self.len()));
        }
    }

    #[cold]
    fn reallocate(&mut self, len: usize) {
        let slack = LINE / size_of::<T>();
        let mut items = vec![T::default(); len + slack];
        let skipped = items.as_ptr().align_offset(LINE).min(slack);
        items[skipped..][..self.len()].copy_from_slice(self);
        *self = Self { items, skipped };
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.items[self.skipped..]
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items[self.skipped..]
    }
}
