//! Undoes bzip2's move-to-front coding and its Burrows-Wheeler transform.
//!
//! mibz2 can do both, and the tests compare with it, but this takes half the time.
//!
//! The transform sorts all rotations of the text into *rows*, and keeps the last byte of each: the
//! *last column*. That byte comes just before the rotation's first. Equal bytes are in the same order
//! in the last column as in the first, which is sorted. So if a row ends in the `k`th `b` of the last
//! column, the rotation that starts one byte earlier is `k` rows after the first that starts with
//! `b`. Going from row to row in that way, which is called a *walk*, spells the text backwards.
//!
//! Each step of a walk is a load that misses the cache, and the next step depends on it. So many
//! short walks are made at once, from evenly spaced rows, without knowing where in the text each
//! belongs. The pieces that they spell are then joined in order.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32, u32x4, u32x16};
use mibz2::ErrorKind;
use mibz2::block::Symbols;

use crate::simd::gather::prefetch;

/// More than a block's 900,000 rows, and a power of two, so that a mask replaces a bounds check.
const TABLE_LEN: usize = 1 << 20;

/// How many walks go on at once, so that their cache misses overlap.
const WALKS: usize = 16;
/// A walk starts at one row in this many, and stops at the next such row that it meets.
const START_SPACING: usize = 256;
/// The room for the bytes of one walk, whose steps a `u16` counts. The extra 64 bytes keep the walks'
/// writes in different cache sets.
const TRAIL_LEN: usize = (1 << 16) + 64;

/// For each of the first 32 places, the shuffle that moves the byte at that place to the front.
static MOVE_TO_FRONT: [[u8; 32]; 32] = {
    let mut shuffles = [[0; 32]; 32];
    let mut at = 0;
    while at < 32 * 32 {
        let (from, to) = (at / 32, at % 32);
        shuffles[from][to] = if to == 0 { from } else { to - (to <= from) as usize } as u8;
        at += 1;
    }
    shuffles
};

pub(super) struct InverseTransform {
    /// For each row, its last byte in the low 8 bits, and above them how many earlier rows end in it.
    rows: Box<[u32; TABLE_LEN]>,
    /// The bytes that each walk has passed, from the end backwards, so that they read as the text does.
    trails: Box<[u8; TRAIL_LEN * WALKS]>,
    /// The piece of text that was spelled from each starting row.
    pieces: Vec<WalkPiece>,
}

/// The bytes that were spelled from one starting row. They are at `start..end` in the trail of
/// `walk`, and the text before them goes on from `next_row`.
#[derive(Clone, Copy, Default)]
struct WalkPiece {
    walk: u8,
    start: u16,
    end: u16,
    next_row: u32,
}

impl Default for InverseTransform {
    fn default() -> Self {
        let rows = vec![0; TABLE_LEN].try_into().expect("the length is right");
        let trails = vec![0; TRAIL_LEN * WALKS].try_into().expect("the length is right");
        Self { rows, trails, pieces: Vec::new() }
    }
}

impl InverseTransform {
    /// Replaces `text` with that of `block`, whose runs of equal bytes are then still shortened.
    pub(super) fn invert(
        &mut self,
        level: Level,
        block: &Symbols,
        text: &mut Vec<u8>,
    ) -> Result<(), ErrorKind> {
        let counts = dispatch!(level, simd => fill_rows(simd, block, &mut self.rows))?;
        let (mut first_rows, mut len) = ([0; 256], 0);
        for (first, count) in first_rows.iter_mut().zip(counts) {
            (*first, len) = (len as u32, len + count as usize);
        }
        let origin = block.orig_ptr as usize;
        if origin >= len {
            return Err(ErrorKind::BadOrigPtr);
        }
        self.walk(&first_rows, origin % START_SPACING, len);
        text.resize(len, 0);
        self.join(&first_rows, origin, text);
        Ok(())
    }

    /// Walks from `first_start` and from every [`START_SPACING`] rows after it. It stops as soon as a
    /// walk finds no new row to start from, and leaves the unfinished parts to [`join`](Self::join).
    #[inline(never)]
    fn walk(&mut self, first_rows: &[u32; 256], first_start: usize, len: usize) {
        let mut starts = (first_start..len).step_by(START_SPACING);
        self.pieces.clear();
        if starts.len() < WALKS {
            return;
        }
        self.pieces.resize(starts.len(), WalkPiece::default());
        let mut rows: [usize; WALKS] = std::array::from_fn(|_| starts.next().unwrap_or(0));
        // No row is passed twice, so the walks take at most 900,000 / 16 steps each.
        let mut at = u16::MAX;
        // The row that each walk started from, and where its trail then ended.
        let mut origins = rows.map(|row| (row, at));
        let mut piece = |walk: usize, (row, end): (usize, u16), start, next_row: usize| {
            self.pieces[row / START_SPACING] =
                WalkPiece { walk: walk as u8, start, end, next_row: next_row as u32 };
        };
        let (table, trails) = (&*self.rows, &mut *self.trails);
        let mut has_starts = true;
        while has_starts {
            at -= 1;
            for walk in 0..WALKS {
                let (byte, mut row) = step(table, first_rows, rows[walk]);
                trails[walk * TRAIL_LEN + usize::from(at)] = byte;
                if row % START_SPACING == first_start {
                    std::hint::cold_path();
                    match starts.next() {
                        Some(start) => {
                            piece(walk, origins[walk], at, row);
                            (row, origins[walk]) = (start, (start, at));
                        }
                        None => has_starts = false,
                    }
                }
                rows[walk] = row;
                prefetch(table, row);
            }
        }
        (0..WALKS).for_each(|walk| piece(walk, origins[walk], at, rows[walk]));
    }

    /// Fills `text` from its end, starting at the row `origin`. It copies a piece wherever one
    /// starts, and elsewhere walks a step at a time.
    fn join(&self, first_rows: &[u32; 256], origin: usize, mut text: &mut [u8]) {
        let mut row = origin;
        while !text.is_empty() {
            let is_start = row % START_SPACING == origin % START_SPACING;
            let piece = self.pieces.get(row / START_SPACING).filter(|_| is_start);
            let len = text.len();
            let filled =
                match piece.filter(|it| (1..=len).contains(&usize::from(it.end - it.start))) {
                    Some(&WalkPiece { walk, start, end, next_row }) => {
                        let bytes =
                            &self.trails[usize::from(walk) * TRAIL_LEN..][start.into()..end.into()];
                        text[len - bytes.len()..].copy_from_slice(bytes);
                        row = next_row as usize;
                        bytes.len()
                    }
                    None => {
                        (text[len - 1], row) = step(&self.rows, first_rows, row);
                        1
                    }
                };
            text = &mut text[..len - filled];
        }
    }
}

/// The last byte of `row`, and the row of the rotation that starts with that byte.
#[inline(always)]
fn step(rows: &[u32; TABLE_LEN], first_rows: &[u32; 256], row: usize) -> (u8, usize) {
    let entry = rows[row % TABLE_LEN];
    (entry as u8, (first_rows[usize::from(entry as u8)] + (entry >> 8)) as usize)
}

/// Fills [`InverseTransform::rows`] from the block's symbols, and returns how often each byte occurs.
///
/// Move-to-front coding keeps the bytes in a list. A symbol `n` of 2 or more moves the byte at index
/// `n - 1` to the front, and outputs it once. Symbols 0 and 1 repeat the byte at the front: they are
/// the digits of a count, lowest first, and are worth 1 and 2 times their place value. The two kinds
/// alternate unpredictably, so they share one path with no branch.
#[inline(always)]
fn fill_rows<S: Simd>(
    simd: S,
    block: &Symbols,
    rows: &mut [u32; TABLE_LEN],
) -> Result<[u32; 256], ErrorKind> {
    let ranks = u32x16::load_array(simd, std::array::from_fn(|rank| (rank as u32) << 8));
    // The entry of the next row that ends in each byte.
    let mut entries: [u32; 256] = std::array::from_fn(|byte| byte as u32);
    // The list's first 32 bytes live in the vector `front`. They are written back to `list` only
    // while a later byte is moved.
    let mut list = block.seq_to_unseq;
    let mut front = u8x32::from_slice(simd, &list[..32]);
    let (mut len, mut digit, most) = (0, 0, block.max_len.min(900_000));
    // The last symbol only marks the end.
    for &symbol in &block.syms[..block.syms.len().saturating_sub(1)] {
        let (symbol, is_repeat) = (usize::from(symbol), symbol < 2);
        let place = symbol.saturating_sub(1);
        if let Some(shuffle) = MOVE_TO_FRONT.get(place) {
            front = front.swizzle_dyn(u8x32::load_array_ref(simd, shuffle));
        } else {
            front.store_slice(&mut list[..32]);
            move_to_front(&mut list, place);
            front = u8x32::from_slice(simd, &list[..32]);
        }
        let count = std::hint::select_unpredictable(is_repeat, (symbol + 1) << digit, 1);
        digit = std::hint::select_unpredictable(is_repeat, digit + 1, 0);
        if len + count > most {
            std::hint::cold_path();
            return Err(ErrorKind::BlockTooLong);
        }
        // Indexing by byte here makes the compiler keep the vector in pieces, at half the speed.
        let byte = usize::from(front.split().0.bitcast::<u32x4<S>>()[0] as u8);
        let first = entries[byte];
        // Entries beyond the count are overwritten by the next symbol's.
        (ranks + first).store_slice(&mut rows[len..len + 16]);
        if count > 16 {
            std::hint::cold_path();
            for done in (16..count).step_by(16) {
                (ranks + (first + ((done as u32) << 8))).store_slice(&mut rows[len + done..][..16]);
            }
        }
        entries[byte] = first + ((count as u32) << 8);
        len += count;
    }
    Ok(entries.map(|entry| entry >> 8))
}

#[cold]
#[inline(never)]
fn move_to_front(list: &mut [u8; 256], place: usize) {
    let byte = list[place];
    list.copy_within(..place, 1);
    list[0] = byte;
}

#[cfg(test)]
mod tests {
    use mibz2::bwt::{InverseBwt, Plain};
    use mibz2::{Kernels, mtf};

    use super::*;

    /// Random symbols make rows that fall into several cycles, as damage or a repeated text does.
    #[test]
    fn any_symbols_give_what_mibz2_gives() {
        let (mut rng, mut inverse) = (fastrand::Rng::with_seed(0), InverseTransform::default());
        for round in 0..60 {
            let (count, eob) = (rng.usize(1..[10, 3000, 30_000][round % 3]), rng.u16(3..=257));
            let mut symbol = || if rng.u8(..3) == 0 { rng.u16(..2) } else { rng.u16(2..eob) };
            let syms = (0..count).map(|_| symbol()).chain([eob]).collect();
            let seq_to_unseq = std::array::from_fn(|byte| byte as u8);
            let orig_ptr = rng.u32(..count as u32);
            let block = Symbols { crc: 0, orig_ptr, seq_to_unseq, syms, eob, max_len: 100_000 };
            let (mut column, mut counts, mut expected) = (Vec::new(), [0; 256], Vec::new());
            let fits = mtf::mtf(&block, &mut column, &mut counts, Kernels::scalar()).is_ok();
            if fits {
                Plain::default().invert(&column, &counts, orig_ptr, &mut expected);
            }
            for level in crate::simd::levels() {
                let mut text = Vec::new();
                assert_eq!(inverse.invert(level, &block, &mut text).is_ok(), fits);
                // Both go round the origin's cycle, in which only mibz2 starts at the text's start.
                let period = (1..=text.len()).find(|&len| text[len..] == text[..text.len() - len]);
                let (len, period) = (text.len(), period.unwrap_or(0));
                assert_eq!(len, expected.len());
                assert!(text[len - period..] == expected[..period] || text == expected, "{round}");
            }
        }
    }
}
