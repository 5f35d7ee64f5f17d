//! The vector search for *stops*, the bytes that interrupt the ordinary text of a quoted field: quotes,
//! backslashes and control bytes.

use fearless_simd::{prelude::*, u8x32, u8x64};

/// A bit for each quote, backslash and control byte in `bytes`.
#[inline(always)]
pub(in crate::table::format) fn stop_bits<S: Simd>(simd: S, bytes: &[u8; 32]) -> u32 {
    let bytes = u8x32::load_array_ref(simd, bytes);
    // `^ 2` swaps the quote (0x22) with the space (0x20), and keeps control bytes below 0x20. One
    // comparison then finds both the quotes and the control bytes.
    ((bytes ^ 2).simd_le(b' ') | bytes.simd_eq(b'\\')).to_bitmask() as u32
}

/// The offset of the first quote, backslash or control byte from `at` on.
///
/// `at` is in a line of a [padded](super::LineWindow::is_padded) window, so its newline ends the search.
#[inline(always)]
pub(in crate::table::format) fn next_stop<S: Simd>(simd: S, text: &[u8], mut at: usize) -> usize {
    loop {
        let bytes = u8x64::from_slice(simd, &text[at..at + 64]);
        let stops = ((bytes ^ 2).simd_le(b' ') | bytes.simd_eq(b'\\')).to_bitmask();
        if stops != 0 {
            return at + stops.trailing_zeros() as usize;
        }
        at += 64;
    }
}
