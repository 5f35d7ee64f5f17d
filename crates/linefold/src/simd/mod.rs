//! The choice of CPU level, and the byte searches that every layer shares.
//!
//! A kernel is generic over [`Simd`](fearless_simd::Simd) and `#[inline(always)]`: only when it is
//! inlined into `dispatch!` is it compiled with that level's instructions.

mod aligned;
pub(crate) mod blocks;
mod bulk_lister;
mod bytes;
mod deposit;
pub(crate) mod gather;
#[cfg(all(test, target_os = "linux"))]
mod guard_pages;
pub(crate) mod lanes;
mod offsets;
mod utf8;
mod words;

pub(crate) use aligned::Aligned;
pub(crate) use bulk_lister::{BulkLister, LIST_ROOM};
pub(crate) use bytes::{Marks, count, equal_bits, for_each_word, parity_by_shifts, running_parity};
pub(crate) use deposit::BitDeposit;
use fearless_simd::Level;
pub(crate) use offsets::{Density, Lister, set_bits};
pub(crate) use utf8::is_utf8;
pub use words::{Words, words};

#[cfg(test)]
thread_local! {
    /// Lets a test run the public API at a lower level, on its own thread.
    pub(crate) static TESTED_LEVEL: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) };
}

/// The best level that this CPU has.
#[inline]
pub(crate) fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = TESTED_LEVEL.get() {
        return level;
    }
    Level::new()
}

/// Whether one instruction at `level` can pack or permute 64 bytes.
#[inline(always)]
pub(crate) fn shuffles_whole_words(level: Level) -> bool {
    match level {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        Level::Avx512(_) => true,
        _ => false,
    }
}

/// Every level that this CPU can run, so that tests reach the ones that dispatch passes over.
#[cfg(any(test, fuzzing))]
pub(crate) fn levels() -> Vec<Level> {
    let mut levels = vec![level()];
    // The level with no vectors takes as long to compile as all the others.
    #[cfg(fuzzing)]
    levels.push(Level::fallback());
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    {
        levels.extend(level().as_sse2().map(Level::Sse2));
        levels.extend(level().as_sse4_2().map(Level::Sse4_2));
        levels.extend(level().as_avx2().map(Level::Avx2));
    }
    levels
}
