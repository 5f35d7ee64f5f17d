//! Loads from sixteen places at once, with one bounds check for all of them.

#![allow(unsafe_code)]

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u8x64, u32x16, u64x8};

use super::blocks::each;

/// Panics unless each of `at` is one of the `count` numbers from `first` on.
#[inline(always)]
fn check<S: Simd>(simd: S, at: &[u32; 16], first: u32, count: usize) {
    let count = count.min((u32::MAX - first) as usize) as u32;
    let within = (u32x16::load_array_ref(simd, at) - first).simd_lt(count);
    assert!(within.all_true(), "gather out of bounds");
}

/// Loads `at` from memory. Left alone, the compiler would pull it out of the vector that was
/// checked, which takes several times as long.
#[inline(always)]
fn reload(at: &u32) -> usize {
    // SAFETY: a reference is valid to read from.
    unsafe { std::ptr::read_volatile(at) as usize }
}

/// Loads, for each of `at`, the 16 bytes of `bytes` from `SCALE * (at - BACK)` on.
/// Block `j` of vector `k` is that of `at[row(k, j)]`.
#[inline(always)]
fn gather<S: Simd, const SCALE: usize, const BACK: u32>(
    simd: S,
    bytes: &[u8],
    at: &[u32; 16],
    row: impl Fn(usize, usize) -> usize,
) -> [u8x64<S>; 4] {
    check(simd, at, BACK, bytes.len().saturating_sub(16 - SCALE) / SCALE);
    each(
        #[inline(always)]
        |k| {
            let [a, b, c, d] = each(
                #[inline(always)]
                |j| {
                    let start = SCALE * (reload(&at[row(k, j)]) - BACK as usize);
                    // SAFETY: `check` showed that the block is within `bytes`.
                    let block = unsafe { bytes.get_unchecked(start..start + 16) };
                    u8x16::from_slice(simd, block)
                },
            );
            a.combine(b).combine(c.combine(d))
        },
    )
}

/// The 16 bytes of `text` that start `BACK` bytes before each of `at`, as [`blocks`](super::blocks).
#[inline(always)]
pub(crate) fn text_blocks<S: Simd, const BACK: u32>(
    simd: S,
    text: &[u8],
    at: &[u32; 16],
) -> [u8x64<S>; 4] {
    gather::<S, 1, BACK>(simd, text, at, |k, j| 4 * j + k)
}

/// The items of `table` at `indices`, as [`blocks`](super::blocks).
#[inline(always)]
pub(crate) fn table_blocks<S: Simd>(
    simd: S,
    table: &[[u8; 16]],
    indices: &[u32; 16],
) -> [u8x64<S>; 4] {
    gather::<S, 16, 0>(simd, table.as_flattened(), indices, |k, j| 4 * j + k)
}

/// The 8 bytes of `text` that end at each of `at`, in order. None of `at` may be below 16.
#[inline(always)]
pub(crate) fn words_before<S: Simd>(simd: S, text: &[u8], at: &[u32; 16]) -> [u64x8<S>; 2] {
    word_pairs_before::<S, 16>(simd, text, at)[1]
}

/// The two words of `text` that start `BACK` bytes before each of `at`: the first ones, and the second.
#[inline(always)]
pub(crate) fn word_pairs_before<S: Simd, const BACK: u32>(
    simd: S,
    text: &[u8],
    at: &[u32; 16],
) -> [[u64x8<S>; 2]; 2] {
    let blocks = gather::<S, 1, BACK>(simd, text, at, |k, j| 4 * k + j);
    let [a, b, c, d] = each(
        #[inline(always)]
        |k| blocks[k].bitcast::<u64x8<S>>(),
    );
    [[a.unzip_low(b), c.unzip_low(d)], [a.unzip_high(b), c.unzip_high(d)]]
}

/// Calls `apply` with the value at each of `indices`, and the matching one of `items`.
// Apart from its caller it has all the registers.
#[inline(never)]
pub(crate) fn apply_at<V, T: Copy>(
    values: &mut [V],
    indices: Indices<'_>,
    items: &[T],
    mut apply: impl FnMut(&mut V, T),
) {
    assert!(indices.limit <= values.len() && indices.all.len() == items.len());
    let mut apply = |index: u32, item| {
        // SAFETY: each index is below the limit, which is no more than the length.
        apply(unsafe { values.get_unchecked_mut(index as usize) }, item);
    };
    let ((index_runs, last_indices), (item_runs, last_items)) =
        (indices.all.as_chunks::<4>(), items.as_chunks::<4>());
    for (indices, items) in index_runs.iter().zip(item_runs) {
        indices.iter().zip(items).for_each(|(&index, &item)| apply(index, item));
    }
    last_indices.iter().zip(last_items).for_each(|(&index, &item)| apply(index, item));
}

/// Calls `apply` with the value at each of `indices`, and that index's place among them.
#[inline(never)]
pub(crate) fn apply_in_order<V>(
    values: &mut [V],
    indices: Indices<'_>,
    mut apply: impl FnMut(&mut V, usize),
) {
    assert!(indices.limit <= values.len());
    for (at, &index) in indices.all.iter().enumerate() {
        // SAFETY: each index is below the limit, which is no more than the length.
        apply(unsafe { values.get_unchecked_mut(index as usize) }, at);
    }
}

/// Indices whose greatest is known, so that they need one bounds check in all.
#[derive(Clone, Copy)]
pub(crate) struct Indices<'a> {
    all: &'a [u32],
    limit: usize,
}

impl<'a> Indices<'a> {
    pub(crate) fn new(level: Level, all: &'a [u32]) -> Self {
        let greatest =
            dispatch!(level, _ => all.iter().fold(0, |greatest, &index| index.max(greatest)));
        Self { all, limit: if all.is_empty() { 0 } else { (greatest as usize).saturating_add(1) } }
    }
}

impl<'a> std::ops::Deref for Indices<'a> {
    type Target = &'a [u32];

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.all
    }
}

/// Starts to bring `items[index]` into the cache. Any index is harmless.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], index: usize) {
    let first = items.as_ptr().wrapping_add(index).cast::<u8>();
    prefetch_line(first);
    if size_of::<T>() > 16 {
        prefetch_line(first.wrapping_add(size_of::<T>() - 1));
    }
}

#[inline(always)]
fn prefetch_line(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it faults on no address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

#[cfg(test)]
pub(super) mod tests {
    use std::panic::catch_unwind;

    use super::*;

    /// The length of a text that counts from 0, an index, and its [`last_bytes`].
    pub(crate) const EDGES: [(u8, u32, [Option<u8>; 3]); 8] = [
        (32, 1, [None, None, Some(31)]),
        (32, 2, [None; 3]),
        (32, 15, [None; 3]),
        (32, 16, [Some(15), Some(15), None]),
        (32, 32, [Some(31), Some(31), None]),
        (32, 33, [None; 3]),
        (32, u32::MAX, [None; 3]),
        (0, 0, [None; 3]),
    ];

    /// The last byte that each gather loads for the last row, unless it panics.
    pub(crate) fn last_bytes(level: Level, text: &[u8], at: u32) -> [Option<u8>; 3] {
        let with = |others: u32| std::array::from_fn(|row| if row == 15 { at } else { others });
        let (table, ends, indices) = (text.as_chunks().0, with(16), with(0));
        [
            catch_unwind(
                || dispatch!(level, simd => text_blocks::<_, 16>(simd, text, &ends)[3][63]),
            ),
            catch_unwind(
                || dispatch!(level, simd => (words_before(simd, text, &ends)[1][7] >> 56) as u8),
            ),
            catch_unwind(|| dispatch!(level, simd => table_blocks(simd, table, &indices)[3][63])),
        ]
        .map(Result::ok)
    }

    #[test]
    fn loads_reach_both_ends_and_no_further() {
        for level in crate::simd::levels() {
            for (len, at, expected) in EDGES {
                assert_eq!(
                    last_bytes(level, &Vec::from_iter(0..len), at),
                    expected,
                    "{at} of {len}, {level:?}"
                );
            }
        }
    }
}
