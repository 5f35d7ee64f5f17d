//! Finds the indices of a batch of keys, in several short passes.
//!
//! No pass has a branch or an address that depends on an earlier row, so the CPU overlaps the cache
//! misses of many rows. The passes only guess and verify. What they miss goes to [`Keys`].

use fearless_simd::{Level, dispatch, prelude::*, u32x16};

use super::CACHED_BYTES;
use super::directory::Directory;
use super::hash::{HEAD, HashHeads, LONGEST, Reach, Seed};
use super::keys::Keys;
use super::long::LongRows;
use super::perfect::PerfectHash;
use super::row_set::RowSet;
use super::tallies::{Batch, STEP, Tallies};
use crate::simd::{Aligned, blocks, gather, lanes, shuffles_whole_words};
use crate::table::{Fields, GROUP};

/// The most rows in one lookup.
pub(crate) const ROWS: usize = 2560;

/// Buffers that a map keeps between batches.
#[derive(Default)]
pub(super) struct Lookup {
    /// For each step of rows, the four vectors of its heads.
    heads: Aligned<u8>,
    /// The hash of each row's key, or with a perfect hash the entries that it picks.
    hashes: Aligned<u32>,
    indices: Aligned<u32>,
    /// Room for a mask of each step's rows.
    step_masks: Vec<u16>,
    long: LongRows,
    missed: RowSet,
    /// The number of keys, and the rows that have been looked up since it changed.
    pub(super) settled: (usize, usize),
    directory: Option<Directory>,
    pub(super) perfect: Option<PerfectHash>,
}

impl Lookup {
    /// The index of each of `fields` in `keys`. A new key is added, after a call to `on_new`.
    pub(super) fn run(
        &mut self,
        level: Level,
        keys: &mut Keys,
        fields: Fields<'_>,
        on_new: &mut dyn FnMut(),
    ) -> &[u32] {
        let rows = fields.len();
        self.make_room(rows);
        let padded = dispatch!(level, simd => whole_steps(simd, rows));
        self.note_rows(level, keys, rows);
        let (reach, seed) = (keys.reach, *Seed::get());
        match self.perfect.as_ref().map(|perfect| perfect.hasher) {
            Some(hasher) => self.hash_keys(level, fields, reach, hasher),
            None => self.hash_keys(level, fields, reach, seed),
        }
        if let Some(perfect) = &self.perfect {
            let (picks, indices) = (&self.hashes[..padded], &mut self.indices[..]);
            if perfect.has_pairs {
                perfect.guess_by_pairs(picks, indices);
                dispatch!(level, simd => verify(simd, &perfect.heads, &self.heads, &indices[..picks.len()], &mut self.missed));
            } else {
                dispatch!(level, simd => perfect.find(simd, picks, &self.heads, indices, &mut self.missed));
            }
        } else if keys.len() == 0 {
            self.missed.insert_all();
        } else {
            dispatch!(level, simd => match shuffles_whole_words(simd.level()) && self.directory.is_some() {
                true => self.guess_by_directory(simd, keys, rows),
                false => self.guess(simd, keys, rows),
            });
            let indices = &self.indices[..padded];
            dispatch!(level, simd => verify(simd, &keys.heads, &self.heads, indices, &mut self.missed));
            // In `keys`, a long key has its place instead of its head.
            self.missed.remove(&self.long.up_to_64);
            self.missed.remove(&self.long.longer);
        }
        if keys.len() > 0 && !self.long.is_empty() {
            self.long.verify(level, keys, fields, &self.indices, &mut self.missed);
        }
        self.missed.list(level, rows);
        let (hashes, indices) = (&self.hashes[..], &mut self.indices[..]);
        for row in self.missed.rows() {
            let key = &fields[row];
            // In sorted input a new key is missed for as long as its run lasts.
            let repeats = row > 0 && hashes[row - 1] == hashes[row] && fields[row - 1] == *key;
            indices[row] = match repeats {
                true => indices[row - 1],
                false => {
                    let hash = match self.perfect {
                        Some(_) => keys.hash(key),
                        None => keys.rehash(key, hashes[row], reach),
                    };
                    keys.find_hashed(key, hash).unwrap_or_else(|| {
                        on_new();
                        keys.push(key, hash)
                    }) as u32
                }
            };
        }
        &indices[..rows]
    }

    /// The perfect hash, if there is one for just these `keys`.
    pub(super) fn perfect_for(&self, keys: &Keys) -> Option<&PerfectHash> {
        self.perfect.as_ref().filter(|_| self.settled.0 == keys.len())
    }

    /// Adds as many of the first rows as it can to `tallies`, and returns how many.
    ///
    /// The tallies must have been made from [`perfect_for`](Self::perfect_for) these `keys`.
    pub(super) fn tally(
        &mut self,
        level: Level,
        keys: &Keys,
        tallies: &mut Tallies,
        fields: Fields<'_>,
        (values, present): (&[i64], &[bool]),
    ) -> usize {
        let (rows, Some(perfect)) = (fields.len(), &self.perfect) else { return 0 };
        let hasher = perfect.hasher;
        self.make_room(rows);
        self.hash_keys(level, fields, keys.reach, hasher);
        let (picks, Some(perfect)) = (&self.hashes[..rows.next_multiple_of(STEP)], &self.perfect)
        else {
            return 0;
        };
        // Updates of one tally wait for each other, and then are slower than those of a plain value.
        if picks.array_windows().take(64).filter(|[a, b]| a == b).count() > 16 {
            return 0;
        }
        if perfect.has_pairs {
            perfect.guess_by_pairs(picks, &mut self.indices);
        } else {
            let indices = &mut self.indices[..];
            for set in [&self.long.up_to_64, &self.long.longer] {
                set.rows().for_each(|row| indices[row] = perfect.guess_by_single(picks[row]));
            }
        }
        if !self.long.is_empty() {
            self.long.verify(level, keys, fields, &self.indices, &mut self.missed);
            if self.missed.has_any_bit() {
                return 0;
            }
        }
        let guesses = if perfect.has_pairs { &self.indices[..] } else { picks };
        tallies.add(level, Batch { heads: self.heads.as_chunks().0, guesses, values, present })
    }

    /// The likely indices of keys with these hashes, in a map that is not empty.
    pub(super) fn guess_hashed(&mut self, keys: &Keys, hashes: &[u32]) -> &[u32] {
        let rows = hashes.len();
        self.make_room(rows);
        self.hashes[..rows].copy_from_slice(hashes);
        dispatch!(crate::simd::level(), simd => self.guess(simd, keys, rows));
        &self.indices[..rows]
    }

    fn make_room(&mut self, rows: usize) {
        let padded = rows.next_multiple_of(GROUP);
        self.heads.grow(padded * HEAD);
        // A step has at least four rows.
        self.step_masks.resize(self.step_masks.len().max(padded / 4), 0);
        for numbers in [&mut self.hashes, &mut self.indices] {
            numbers.grow(padded);
        }
        for set in [&mut self.long.up_to_64, &mut self.long.longer, &mut self.missed] {
            set.reset(rows);
        }
    }

    /// Fills `heads`, `hashes` and the lists of long keys.
    fn hash_keys(
        &mut self,
        level: Level,
        fields: Fields<'_>,
        reach: Reach,
        hasher: impl HashHeads,
    ) {
        let rows = fields.len();
        dispatch!(level, simd => self.load_heads(simd, fields, hasher));
        self.long.up_to_64.list(level, rows);
        self.long.longer.list(level, rows);
        if reach == Reach::Whole && !self.long.is_empty() {
            dispatch!(level, simd => self.long.digest(simd, fields, self.heads.as_chunks_mut().0));
            dispatch!(level, simd => self.hash(simd, rows, hasher));
        }
    }

    /// Makes and hashes the head of each key, and notes which keys are long.
    #[inline(always)]
    fn load_heads<S: Simd>(&mut self, simd: S, fields: Fields<'_>, hasher: impl HashHeads) {
        let rows = lanes::rows::<S>();
        // No key reaches the last position, which so always has the length.
        let positions =
            lanes::repeat(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, LONGEST]);
        let outputs =
            self.heads.chunks_exact_mut(rows * HEAD).zip(self.hashes.chunks_exact_mut(rows));
        let (mut longest, steps) = (S::u32s::splat(simd, 0), fields.steps(rows));
        for (((starts, ends), (stored, hashes)), are_long) in
            steps.zip(outputs).zip(&mut self.step_masks)
        {
            let lens = S::u32s::from_slice(simd, ends) - S::u32s::from_slice(simd, starts);
            let lens = lens.min(u32::from(LONGEST));
            *are_long = lens.cast_signed().simd_gt(HEAD as i32 - 1).to_bitmask() as u16;
            longest = longest.max(lens);
            let texts = gather::text_blocks::<S, 0>(simd, fields.text, starts);
            let heads = blocks::each(
                #[inline(always)]
                |k| {
                    let len = lanes::spread_byte::<S>(lens, k);
                    positions.cast_signed().simd_lt(len.cast_signed()).select(texts[k], len)
                },
            );
            for (head, stored) in heads.iter().zip(stored.chunks_exact_mut(S::u8s::LEN)) {
                head.store_slice(stored);
            }
            hasher.hash_heads::<S>(heads).store_slice(hashes);
        }
        self.long.up_to_64.fill_from_steps::<S>(&self.step_masks);
        if longest.simd_gt(64).any_true() {
            self.long.set_longer_apart(simd, fields, &mut self.step_masks);
        }
    }

    #[inline(always)]
    fn hash<S: Simd>(&mut self, simd: S, rows: usize, hasher: impl HashHeads) {
        let step = lanes::rows::<S>();
        let hashes = self.hashes[..rows.next_multiple_of(step)].chunks_exact_mut(step);
        for (stored, hashes) in self.heads.chunks_exact(step * HEAD).zip(hashes) {
            hasher.hash_heads::<S>(stored_heads(simd, stored)).store_slice(hashes);
        }
    }

    /// Counts the rows since the last new key, and solves for a quicker guess once they are many.
    fn note_rows(&mut self, level: Level, keys: &Keys, rows: usize) {
        if self.settled.0 != keys.len() {
            (self.settled, self.directory, self.perfect) = ((keys.len(), 0), None, None);
        }
        self.settled.1 = self.settled.1.saturating_add(rows);
        let (len, rows) = self.settled;
        match shuffles_whole_words(level) {
            _ if len == 0 => {}
            true if Directory::is_worthwhile(len, rows) => {
                self.directory.get_or_insert_with(|| Directory::new(&keys.hashes));
            }
            false if PerfectHash::is_worthwhile(len, rows) => {
                self.perfect.get_or_insert_with(|| PerfectHash::new(keys));
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn guess_by_directory<S: Simd>(&mut self, simd: S, keys: &Keys, rows: usize) {
        let Some(directory) = &self.directory else { return };
        let hashes = &self.hashes.as_chunks::<64>().0[..rows.div_ceil(64)];
        for (hashes, indices) in hashes.iter().zip(self.indices.as_chunks_mut::<64>().0) {
            let hashes = blocks::each(
                #[inline(always)]
                |k| u32x16::from_slice(simd, &hashes[16 * k..][..16]),
            );
            for (k, guesses) in directory.guess(hashes).into_iter().enumerate() {
                guesses.min(keys.len() as u32 - 1).store_slice(&mut indices[16 * k..][..16]);
            }
        }
    }

    /// Takes from each key's own bucket the index that has the same hash, or else any index.
    #[inline(always)]
    fn guess<S: Simd>(&mut self, simd: S, keys: &Keys, rows: usize) {
        let (buckets, step) = (&keys.buckets[..], lanes::rows::<S>());
        let hashes = &self.hashes[..rows.next_multiple_of(step)];
        // These hold the numbers of the buckets until those have been read.
        let indices = &mut self.indices[..hashes.len()];
        let (tag_mask, last) = (!keys.index_mask(), keys.len() as u32 - 1);
        for (hash, home) in hashes.iter().zip(&mut *indices) {
            *home = hash & (buckets.len() as u32 - 1);
        }
        prefetch_blocks(buckets, indices);
        for (hashes, indices) in hashes.chunks_exact(step).zip(indices.chunks_exact_mut(step)) {
            let tags = S::u32s::from_slice(simd, hashes) & tag_mask;
            let slots = gather::table_blocks(simd, buckets, indices);
            // A slot with the right tag is left with its index alone, and so is the least.
            let slots = blocks::each(
                #[inline(always)]
                |k| slots[k].bitcast::<S::u32s>() ^ lanes::spread::<S>(tags, k),
            );
            let least = lanes::fold::<S>(
                slots,
                #[inline(always)]
                |a, b| a.min(b),
            );
            least.min(last).store_slice(indices);
        }
    }
}

/// Adds to `missed` each row whose head is not the one at its index in `known`.
#[inline(always)]
fn verify<S: Simd>(
    simd: S,
    known: &[[u8; HEAD]],
    heads: &[u8],
    indices: &[u32],
    missed: &mut RowSet,
) {
    let rows = lanes::rows::<S>();
    prefetch_blocks(known, indices);
    for (step, (indices, heads)) in
        indices.chunks_exact(rows).zip(heads.chunks_exact(rows * HEAD)).enumerate()
    {
        let (guessed, heads) =
            (gather::table_blocks(simd, known, indices), stored_heads(simd, heads));
        let differences = lanes::any::<S>(blocks::each(
            #[inline(always)]
            |k| guessed[k] ^ heads[k],
        ));
        let rows = differences.simd_ne(0).to_bitmask();
        missed.insert_step::<S>(step, rows);
    }
}

#[inline(always)]
fn whole_steps<S: Simd>(_: S, rows: usize) -> usize {
    rows.next_multiple_of(lanes::rows::<S>())
}

#[inline(always)]
fn stored_heads<S: Simd>(simd: S, stored: &[u8]) -> [S::u8s; 4] {
    blocks::each(
        #[inline(always)]
        |k| S::u8s::from_slice(simd, &stored[k * S::u8s::LEN..][..S::u8s::LEN]),
    )
}

/// Fetches the blocks that [`gather::table_blocks`] will load, if the table is large.
#[inline(always)]
fn prefetch_blocks(table: &[[u8; 16]], indices: &[u32]) {
    if size_of_val(table) > CACHED_BYTES {
        indices.iter().for_each(|&at| gather::prefetch(table, at as usize));
    }
}
