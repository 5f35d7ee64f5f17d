//! A quick search of a column for the few fields that deserve a closer look.
//!
//! It compares only each field's length and last 8 bytes. So it misses no match, but may list other
//! rows too, and the caller must check each.

use fearless_simd::{Level, dispatch, prelude::*};

use crate::simd::{lanes, set_bits};
use crate::table::fields::Fields;

/// Adds to `rows` those whose field may equal `text`: it has the same length, and the same last 8
/// bytes.
pub(super) fn find_similar(level: Level, fields: Fields<'_>, text: &[u8], rows: &mut Vec<usize>) {
    let tail = &text[text.len().saturating_sub(8)..];
    let (mut bytes, mut mask) = ([0; 8], [0; 8]);
    bytes[8 - tail.len()..].copy_from_slice(tail);
    mask[8 - tail.len()..].fill(u8::MAX);
    dispatch!(level, simd => search::<_, false>(simd, fields, text.len() as u32, mask, bytes, rows));
}

/// Adds to `rows` those whose field may be blank: it is empty, or its last byte may be a space or a
/// tab.
pub(super) fn find_blank(level: Level, fields: Fields<'_>, rows: &mut Vec<usize>) {
    // These are the bits of the last byte that neither a space nor a tab has.
    let others = [0, 0, 0, 0, 0, 0, 0, !(b' ' | b'\t')];
    dispatch!(level, simd => search::<_, true>(simd, fields, 0, others, [0; 8], rows));
}

/// Adds to `rows` those whose field passes two tests, or with `EITHER` at least one of them: its
/// length is `len`, and the 8 bytes before its end equal `bits` where `mask` is set.
#[inline(always)]
fn search<S: Simd, const EITHER: bool>(
    simd: S,
    fields: Fields<'_>,
    len: u32,
    mask: [u8; 8],
    bits: [u8; 8],
    rows: &mut Vec<usize>,
) {
    let step = lanes::rows::<S>();
    let halves = |bytes: [u8; 8]| [0, 1].map(|half| u32::from_ne_bytes(bytes.as_chunks().0[half]));
    let (mask, bits) = (halves(mask), halves(bits));
    for (first, (lens, ends)) in (0..).step_by(step).zip(fields.last_blocks(simd)) {
        let as_long = lens.simd_eq(len);
        if !EITHER && !as_long.any_true() {
            continue;
        }
        let last = lanes::last_halves::<S>(ends.blocks());
        let alike = (last[0] & mask[0]).simd_eq(bits[0]) & (last[1] & mask[1]).simd_eq(bits[1]);
        let found = if EITHER { alike | as_long } else { alike & as_long }.to_bitmask();
        if found != 0 {
            rows.extend(set_bits(found).map(|row| first + row).filter(|&row| row < fields.len()));
        }
    }
}
