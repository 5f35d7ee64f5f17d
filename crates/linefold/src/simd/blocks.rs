//! Sixteen rows at once, each with a block of 16 bytes.
//!
//! Four vectors hold the blocks, and row `4 * j + k` is block `j` of vector `k`. In that order a
//! row's block lines up with the row's lane in a `u32x16`, so that going from one form to the other
//! takes only shuffles within blocks, which are cheap on every CPU.

use fearless_simd::{mask32x16, prelude::*, u8x16, u8x64, u32x16};

/// `[f(0), f(1), f(2), f(3)]`. The closure of `array::from_fn` is not reliably inlined.
#[inline(always)]
pub(crate) fn each<T>(f: impl Fn(usize) -> T) -> [T; 4] {
    [f(0), f(1), f(2), f(3)]
}

/// Where the block of `row` is, among the blocks of consecutive sets of four vectors.
#[inline(always)]
pub(crate) fn index_of(row: usize) -> usize {
    row & !15 | (row & 3) << 2 | row >> 2 & 3
}

/// The same bytes in every block.
#[inline(always)]
pub(crate) fn repeat<S: Simd>(simd: S, block: [u8; 16]) -> u8x64<S> {
    u8x64::block_splat(u8x16::load_array(simd, block))
}

/// Each byte's position in its block.
#[inline(always)]
pub(crate) fn positions<S: Simd>(simd: S) -> u8x64<S> {
    repeat(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
}

/// Vector `k`, with each row's block filled by the low byte of its lane.
#[inline(always)]
pub(crate) fn spread_byte<S: Simd>(lanes: u32x16<S>, k: usize) -> u8x64<S> {
    lanes.to_bytes().swizzle_dyn_within_blocks(4 * k as u8)
}

/// Vector `k`, with each row's block filled by its lane.
#[inline(always)]
pub(crate) fn spread<S: Simd>(lanes: u32x16<S>, k: usize) -> u32x16<S> {
    let bytes = u32x16::splat(lanes.token(), u32::from_ne_bytes([0, 1, 2, 3])).to_bytes();
    lanes.swizzle_dyn_within_blocks(bytes + 4 * k as u8)
}

/// Combines the four lanes of each row's block into one. `op` must not depend on order.
#[inline(always)]
pub(crate) fn fold<S: Simd>(
    [a, b, c, d]: [u32x16<S>; 4],
    op: impl Fn(u32x16<S>, u32x16<S>) -> u32x16<S>,
) -> u32x16<S> {
    let simd = a.token();
    let first_two = mask32x16::from_bitmask(simd, 0x3333);
    let ac = op(first_two.select(a, c), a.slide_within_blocks::<2>(c));
    let bd = op(first_two.select(b, d), b.slide_within_blocks::<2>(d));
    let even = mask32x16::from_bitmask(simd, 0x5555);
    let swap_pairs = repeat(simd, [4, 5, 6, 7, 0, 1, 2, 3, 12, 13, 14, 15, 8, 9, 10, 11]);
    op(even.select(ac, bd), even.select(bd, ac).swizzle_dyn_within_blocks(swap_pairs))
}

/// Combines the bits of each row's block into one lane, which is zero only if the block is.
#[inline(always)]
pub(crate) fn any<S: Simd>(blocks: [u8x64<S>; 4]) -> u32x16<S> {
    fold(
        each(
            #[inline(always)]
            |k| blocks[k].bitcast(),
        ),
        #[inline(always)]
        |a, b| a | b,
    )
}

/// The first and the third lane of each row's block, given that the other two are zero.
#[inline(always)]
pub(crate) fn even_lanes<S: Simd>([a, b, c, d]: [u32x16<S>; 4]) -> [u32x16<S>; 2] {
    let ab = a | b.slide_within_blocks::<3>(b);
    let cd = c | d.slide_within_blocks::<3>(d);
    let first_two = mask32x16::from_bitmask(a.token(), 0x3333);
    [
        first_two.select(ab, cd.slide_within_blocks::<2>(cd)),
        first_two.select(ab.slide_within_blocks::<2>(ab), cd),
    ]
}
