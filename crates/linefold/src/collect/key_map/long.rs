//! The passes of a lookup for long keys: those of 16 bytes or more, which don't fit in a head.

use fearless_simd::{Level, dispatch, mask8x32, prelude::*, u8x32};

use super::hash::{HEAD, LONGEST, Seed};
use super::keys::{Keys, long_span, start_if_len_is};
use super::row_set::RowSet;
use crate::simd::gather::{self, RUN, SLOT, SLOT_UNIT};
use crate::simd::lanes;
use crate::table::Fields;

/// An arena larger than this is unlikely to stay in the L1 cache, so its keys are prefetched.
const L1_BYTES: usize = 32 << 10;
/// A key is prefetched this many long rows before it is compared.
const AHEAD: usize = 12;
/// Keys are compared in pieces of this many bytes.
const PIECE: usize = 32;

/// The rows of a batch that have long keys.
#[derive(Default)]
pub(super) struct LongRows {
    pub(super) rows: RowSet,
    /// The length of the longest key, or [`LONGEST`] if that is less.
    pub(super) longest: usize,
}

impl LongRows {
    pub(super) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Replaces the head of each long key in `heads` with its digest.
    #[inline(always)]
    pub(super) fn digest<S: Simd>(&self, simd: S, fields: Fields<'_>, heads: &mut [[u8; HEAD]]) {
        // A copy of the seed stays in a register, and a row's place is quicker to look up than to work out.
        let seed = *Seed::get();
        let places: [u8; RUN] = std::array::from_fn(|row| lanes::index_of::<S>(row) as u8);
        for row in self.rows.rows() {
            let (start, len) = fields.span(row);
            heads[row / RUN * RUN + usize::from(places[row % RUN])] =
                seed.digest_with(simd, &fields.text[start..], len);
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
        let (heads, indices, arena) = (&keys.heads[..], &indices[..fields.len()], &keys.arena[..]);
        let entry = move |row: usize| heads.get(indices[row] as usize);
        // Each of these prefetches must wait for an entry, so they are quicker in a loop of their own.
        if arena.len() > L1_BYTES {
            for span in self.rows.rows().filter_map(entry).map(long_span) {
                gather::prefetch(arena, span.start);
                gather::prefetch(arena, span.end);
            }
        }
        self.compare(
            level,
            fields,
            missed,
            None::<fn(usize)>,
            #[inline(always)]
            move |row, len| arena.get(start_if_len_is(entry(row)?, len)?..),
        );
    }

    /// As [`verify`](Self::verify), for guesses that are the `offsets` of `slots` in a
    /// [`Directory`](super::directory::Directory). The caller must compare the heads too, since only those
    /// show that the lengths agree.
    pub(super) fn verify_in_slots(
        &self,
        level: Level,
        keys: &Keys,
        fields: Fields<'_>,
        (slots, offsets): (&[u8], &[u32]),
        missed: &mut RowSet,
    ) {
        let (offsets, arena) = (&offsets[..fields.len()], &keys.arena[..]);
        let rest = move |row: usize| offsets[row] as usize * SLOT_UNIT + SLOT;
        let prefetch = move |row| {
            let rest = rest(row);
            gather::prefetch(slots, rest);
            gather::prefetch(slots, rest + 2 * SLOT);
        };
        self.compare(
            level,
            fields,
            missed,
            (slots.len() > 8 * L1_BYTES).then_some(prefetch),
            #[inline(always)]
            move |row, len| {
                let rest = slots.get(rest(row)..)?;
                if len < LONGEST.into() {
                    return Some(rest);
                }
                arena.get(start_if_len_is(rest.first_chunk()?, len)?..)
            },
        );
    }

    /// Adds to `missed` each row whose key is not at the start of what `known` gives for that row and the
    /// key's length. `prefetch` is called with each row some time before that.
    #[inline(always)]
    fn compare<'k>(
        &self,
        level: Level,
        fields: Fields<'_>,
        missed: &mut RowSet,
        prefetch: Option<impl Fn(usize) + Copy>,
        known: impl Fn(usize, usize) -> Option<&'k [u8]> + Copy,
    ) {
        let rows = self.rows.as_slice();
        macro_rules! with {
            ($pieces:literal) => {
                dispatch!(level, simd => compare::<_, $pieces>(simd, rows, fields, missed, prefetch, known))
            };
        }
        match self.longest.div_ceil(PIECE) {
            ..=1 => with!(1),
            2 => with!(2),
            _ => with!(4),
        }
    }
}

/// The loop of [`LongRows::compare`].
#[inline(always)]
fn compare<'k, S: Simd, const PIECES: usize>(
    simd: S,
    rows: &[u16],
    fields: Fields<'_>,
    missed: &mut RowSet,
    prefetch: Option<impl Fn(usize)>,
    known: impl Fn(usize, usize) -> Option<&'k [u8]>,
) {
    let mut done = 0;
    if let Some(prefetch) = prefetch {
        for (&row, &later) in rows.iter().zip(rows.get(AHEAD..).unwrap_or_default()) {
            prefetch(later.into());
            check::<S, PIECES>(simd, row.into(), fields, missed, &known);
        }
        done = rows.len().saturating_sub(AHEAD);
    }
    for &row in &rows[done..] {
        check::<S, PIECES>(simd, row.into(), fields, missed, &known);
    }
}

/// Adds `row` to `missed` unless its key is the `known` one.
#[inline(always)]
fn check<'k, S: Simd, const PIECES: usize>(
    simd: S,
    row: usize,
    fields: Fields<'_>,
    missed: &mut RowSet,
    known: &impl Fn(usize, usize) -> Option<&'k [u8]>,
) {
    let (start, len) = fields.span(row);
    match known(row, len) {
        Some(known) if same::<S, PIECES>(simd, &fields.text[start..], known, len) => {}
        _ => missed.insert(row),
    }
}

/// Whether `ours` and `known` start with the same `len` bytes. `ours` must have a whole piece.
///
/// It always compares `PIECES` pieces, which overlap if the key is short, because a branch on each key's
/// length would often be mispredicted. The key may be longer than those only if `PIECES` is 4.
#[inline(always)]
fn same<S: Simd, const PIECES: usize>(simd: S, ours: &[u8], known: &[u8], len: usize) -> bool {
    let last = if PIECES == 1 { 0 } else { len.saturating_sub(PIECE) };
    let (ours, Some(known)) = (&ours[..last + PIECE], known.get(..last + PIECE)) else {
        return false;
    };
    let mut equal = same_piece(simd, ours, known, 0) & same_piece(simd, ours, known, last);
    if PIECES == 4 {
        equal &= same_piece(simd, ours, known, last.min(PIECE));
        equal &= same_piece(simd, ours, known, last.min(2 * PIECE));
        let mut at = 3 * PIECE;
        while at < last {
            equal &= same_piece(simd, ours, known, at);
            at += PIECE;
        }
    }
    (equal.to_bitmask() as u32).trailing_ones() as usize >= len - last
}

#[inline(always)]
fn same_piece<S: Simd>(simd: S, a: &[u8], b: &[u8], at: usize) -> mask8x32<S> {
    u8x32::from_slice(simd, &a[at..at + PIECE]).simd_eq(u8x32::from_slice(simd, &b[at..at + PIECE]))
}
