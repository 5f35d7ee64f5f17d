//! Small helpers for vectors of 64 bytes, which are four blocks of 16.

use fearless_simd::{prelude::*, u8x16, u8x64};

/// `[f(0), f(1), f(2), f(3)]`. The closure of `array::from_fn` is not reliably inlined.
#[inline(always)]
pub(crate) fn each<T>(f: impl Fn(usize) -> T) -> [T; 4] {
    [f(0), f(1), f(2), f(3)]
}

/// The same bytes in every block.
#[inline(always)]
pub(crate) fn repeat<S: Simd>(simd: S, block: [u8; 16]) -> u8x64<S> {
    u8x64::block_splat(u8x16::load_array(simd, block))
}
