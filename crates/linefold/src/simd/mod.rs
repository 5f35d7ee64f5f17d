//! The choice of instruction set, and the vector building blocks that every layer shares.
//!
//! A *level* is an instruction set, such as AVX2 or NEON, and is chosen at run time. A *kernel* is a
//! function that is generic over [`Simd`](fearless_simd::Simd). It must be `#[inline(always)]`, as must
//! the closures that it calls, because only code that is inlined into `dispatch!` is compiled with that
//! level's instructions.
//!
//! The byte searches take text in *words* of 64 bytes. A word's *mask* is a `u64` with one bit for each
//! of its bytes. A *block* is 16 bytes of a vector.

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
use fearless_simd::{Level, prelude::*};
pub(crate) use offsets::set_bits;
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

/// Whether one vector holds a whole word. Only those of AVX-512 do, and a kernel can then also count on
/// its other instructions: to compress bytes, to count bits, and to apply an operation to only some lanes.
#[inline(always)]
pub(crate) fn has_word_vectors<S: Simd>(_: S) -> bool {
    S::u8s::LEN == 64
}

/// Every level that this CPU can run, so that tests also reach those below the best.
#[cfg(any(test, fuzzing))]
pub(crate) fn levels() -> Vec<Level> {
    let mut levels = vec![level()];
    // Only fuzzing includes the level with no vectors, since it takes as long to compile as all the
    // others.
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
