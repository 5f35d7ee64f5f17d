//! A quick search of a column for the few fields that deserve a closer look.

use fearless_simd::{Level, dispatch, prelude::*, u32x16};

use crate::simd::{gather, set_bits};
use crate::table::fields::{Fields, GROUP};

/// Lists the rows whose field may be `text`: it is as long, and ends alike.
pub(super) fn like(level: Level, fields: Fields<'_>, text: &[u8], rows: &mut Vec<usize>) {
    let tail = &text[text.len().saturating_sub(8)..];
    let (mut bytes, mut mask) = ([0; 8], [0; 8]);
    bytes[8 - tail.len()..].copy_from_slice(tail);
    mask[8 - tail.len()..].fill(u8::MAX);
    let (bytes, mask) = (u64::from_ne_bytes(bytes), u64::from_ne_bytes(mask));
    dispatch!(level, simd => for (first, (starts, ends)) in (0..).step_by(GROUP).zip(fields.groups()) {
        let lens = u32x16::load_array_ref(simd, ends) - u32x16::load_array_ref(simd, starts);
        let as_long = lens.simd_eq(text.len() as u32).to_bitmask();
        if as_long == 0 {
            continue;
        }
        let [low, high] = gather::words_before(simd, fields.text, ends);
        let alike = (low & mask).simd_eq(bytes).to_bitmask() | (high & mask).simd_eq(bytes).to_bitmask() << 8;
        list(first, alike & as_long, fields.len(), rows);
    });
}

/// Lists the rows whose field may be blank: it is empty, or may end in a space or a tab.
pub(super) fn blank(level: Level, fields: Fields<'_>, rows: &mut Vec<usize>) {
    // These are the bits of the last byte that neither a space nor a tab has.
    let others = u64::from_ne_bytes([0, 0, 0, 0, 0, 0, 0, !(b' ' | b'\t')]);
    dispatch!(level, simd => for (first, (starts, ends)) in (0..).step_by(GROUP).zip(fields.groups()) {
        let empty = u32x16::load_array_ref(simd, ends).simd_eq(u32x16::load_array_ref(simd, starts));
        let [low, high] = gather::words_before(simd, fields.text, ends);
        let spaced = (low & others).simd_eq(0).to_bitmask() | (high & others).simd_eq(0).to_bitmask() << 8;
        list(first, empty.to_bitmask() | spaced, fields.len(), rows);
    });
}

#[inline(always)]
fn list(first: usize, bits: u64, len: usize, rows: &mut Vec<usize>) {
    if bits != 0 {
        rows.extend(set_bits(bits).map(|row| first + row).filter(|&row| row < len));
    }
}
