//! Zeroed memory straight from the system, which costs nothing until it is written and goes back
//! when it is dropped. An allocator promises neither.

#![allow(unsafe_code)]

use std::alloc::{Layout, handle_alloc_error};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU64;

use memmap2::{MmapOptions, MmapRaw};

/// The size of every mapping: that of a huge page.
pub(super) const BYTES: usize = 2 << 20;

/// An integer type that the pages can be viewed as.
///
/// # Safety
///
/// Zero bytes must be a value of the type, and its alignment at most that of a page.
pub(super) unsafe trait Zeroable {}
// SAFETY: it is an integer.
unsafe impl Zeroable for u32 {}
// SAFETY: it has the layout of an integer.
unsafe impl Zeroable for AtomicU64 {}

/// [`BYTES`] bytes, as a slice of words.
pub(super) struct Pages<T> {
    map: MmapRaw,
    /// How many bytes of `map` come before the words, to align them to a huge page. It is a multiple of
    /// the small page size.
    skipped: usize,
    words: PhantomData<T>,
}

impl<T: Zeroable> Pages<T> {
    /// Memory that the system provides 4 KiB at a time, as it is written to.
    pub(super) fn small() -> Self {
        let map = map(BYTES);
        // If the system refuses the advice, that only costs speed or memory.
        #[cfg(all(target_os = "linux", not(miri)))]
        let _ = map.advise(memmap2::Advice::NoHugePage);
        Self { map, skipped: 0, words: PhantomData }
    }

    /// Memory that the system provides all at once. Random access to it is about three times as fast.
    pub(super) fn huge() -> Self {
        if !cfg!(target_os = "linux") {
            return Self::small();
        }
        let map = map(2 * BYTES);
        let skipped = map.as_ptr().addr().wrapping_neg() % BYTES;
        #[cfg(all(target_os = "linux", not(miri)))]
        let _ = map.advise(memmap2::Advice::HugePage);
        Self { map, skipped, words: PhantomData }
    }
}

impl Pages<u32> {
    /// The same memory, zeroed, as words of another type.
    pub(super) fn cleared<T: Zeroable>(mut self) -> Pages<T> {
        self.fill(0);
        Pages { map: self.map, skipped: self.skipped, words: PhantomData }
    }
}

fn map(bytes: usize) -> MmapRaw {
    let map = MmapOptions::new().len(bytes).map_anon().map(MmapRaw::from);
    map.unwrap_or_else(|_| handle_alloc_error(Layout::new::<[u8; BYTES]>()))
}

impl<T: Zeroable> Deref for Pages<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the mapping is ours and has `BYTES` bytes from the page at `skipped` on. They were
        // zeros when they got the type `T`, and have only been reached as that since.
        unsafe {
            let start = self.map.as_mut_ptr().add(self.skipped);
            std::slice::from_raw_parts(start.cast(), BYTES / size_of::<T>())
        }
    }
}

impl<T: Zeroable> DerefMut for Pages<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe {
            let start = self.map.as_mut_ptr().add(self.skipped);
            std::slice::from_raw_parts_mut(start.cast(), BYTES / size_of::<T>())
        }
    }
}
