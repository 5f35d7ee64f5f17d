//! The passes of a lookup for long keys: those of 16 bytes or more, which don't fit in a head.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::hash::{HEAD, Seed};
use super::keys::{Keys, long_span, start_if_len_is};
use super::row_set::RowSet;
use crate::simd::{gather, lanes};
use crate::table::Fields;

/// An arena larger than this is unlikely to stay in the L1 cache, so its keys are prefetched.
const L1_BYTES: usize = 32 << 10;

/// The rows of a batch that have long keys.
///
/// Keys of up to 64 bytes take one comparison, and longer ones take a loop. They are listed separately
/// because a branch on each key's length would often be mispredicted.
#[derive(Default)]
pub(super) struct LongRows {
    pub(super) up_to_64: RowSet,
    pub(super) longer: RowSet,
}

impl LongRows {
    pub(super) fn is_empty(&self) -> bool {
        self.up_to_64.is_empty() && self.longer.is_empty()
    }

    /// Moves the rows whose keys have over 64 bytes from `up_to_64` to `longer`. `masks` is scratch space
    /// with an item for each step.
    #[inline(always)]
    pub(super) fn split_off_longer<S: Simd>(
        &mut self,
        simd: S,
        fields: Fields<'_>,
        masks: &mut [u16],
    ) {
        for ((starts, ends), mask) in fields.steps(lanes::rows::<S>()).zip(&mut *masks) {
            let lens = S::u32s::from_slice(simd, ends) - S::u32s::from_slice(simd, starts);
            *mask = lens.simd_gt(64).to_bitmask() as u16;
        }
        self.longer.fill_from_steps::<S>(masks);
        self.up_to_64.remove(&self.longer);
    }

    /// Replaces the head of each long key in `heads` with its digest.
    #[inline(always)]
    pub(super) fn digest<S: Simd>(&self, simd: S, fields: Fields<'_>, heads: &mut [[u8; HEAD]]) {
        let seed = Seed::get();
        for row in self.up_to_64.rows() {
            let (start, len) = fields.span(row);
            heads[lanes::index_of::<S>(row)] =
                seed.digest_with(simd, &fields.text[start..], len.min(64));
        }
        for row in self.longer.rows() {
            let (start, len) = fields.span(row);
            heads[lanes::index_of::<S>(row)] = seed.digest_with(simd, &fields.text[start..], len);
        }
    }

    /// Adds to `missed` each row whose key is not the one at its guessed index.
    pub(super) fn verify(
        &self,
        level: Level,
        keys: &Keys,
        fields: Fields<'_>,
        indices: &[u32],
        missed: &mut RowSet,
    ) {
        let (text, heads, stored) = (fields.text, &keys.heads[..], &keys.arena[..]);
        if stored.len() > L1_BYTES {
            self.up_to_64.rows().for_each(|row| prefetch_key(keys, indices[row]));
            self.longer.rows().for_each(|row| prefetch_key(keys, indices[row]));
        }
        dispatch!(level, simd => compare(&self.up_to_64, fields, indices, heads, missed,
            #[inline(always)]
            move |start, known, len| {
                let equal = word(simd, text, start).simd_eq(word(simd, stored, known));
                equal.to_bitmask().trailing_ones() as usize >= len
            }
        ));
        dispatch!(level, simd => compare(&self.longer, fields, indices, heads, missed,
            #[inline(always)]
            move |start, known, len| same(simd, &text[start..][..len], &stored[known..][..len])
        ));
    }
}

#[inline(always)]
fn prefetch_key(keys: &Keys, index: u32) {
    let start = keys.heads.get(index as usize).map_or(0, |head| long_span(head).start);
    gather::prefetch(&keys.arena, start);
    gather::prefetch(&keys.arena, start.wrapping_add(63));
}

/// Adds to `missed` each of `rows` whose key is not the one at its index.
///
/// `is_same` is called only if the lengths agree. It gets the key's offset in the text, the guessed key's
/// offset in the arena, and their length.
#[inline(always)]
fn compare(
    rows: &RowSet,
    fields: Fields<'_>,
    indices: &[u32],
    heads: &[[u8; HEAD]],
    missed: &mut RowSet,
    is_same: impl Fn(usize, usize, usize) -> bool,
) {
    let indices = &indices[..fields.len()];
    for row in rows.rows() {
        let (start, len) = fields.span(row);
        match heads.get(indices[row] as usize).and_then(|head| start_if_len_is(head, len)) {
            Some(known) if is_same(start, known, len) => {}
            _ => missed.insert(row),
        }
    }
}

/// The 64 bytes of `text` from `start` on.
#[inline(always)]
fn word<S: Simd>(simd: S, text: &[u8], start: usize) -> u8x64<S> {
    u8x64::from_slice(simd, &text[start..start + 64])
}

/// Whether two keys of one length, which is over 64, are equal.
#[inline(always)]
fn same<S: Simd>(simd: S, a: &[u8], b: &[u8]) -> bool {
    let last = a.len() - 64;
    let mut differences =
        word(simd, a, 0) ^ word(simd, b, 0) | word(simd, a, last) ^ word(simd, b, last);
    let mut at = 64;
    while at < last {
        differences |= word(simd, a, at) ^ word(simd, b, at);
        at += 64;
    }
    differences.simd_eq(0).all_true()
}
