//! Finds the indices of a batch of keys, in several short passes.
//!
//! 1. Load the head of each row's key, and hash it.
//! 2. Guess where each key is: from its home bucket, or in a [`Directory`] once the map has stopped
//!    growing.
//! 3. Verify each guess, by comparing the whole key with the one that is there.
//! 4. Find or add the keys that were guessed wrong, one at a time, in [`Keys`].
//!
//! Only the last two passes decide, so a bad guess costs time and never gives a wrong index. In the first
//! three, no branch or address depends on an earlier row, so the CPU overlaps the cache misses of many
//! rows.
//!
//! The passes take a *step* of rows at a time, as [`lanes`] explains. A batch is padded to whole steps,
//! and the results for the padding are ignored.

use fearless_simd::{Level, dispatch, prelude::*};

use super::CACHED_BYTES;
use super::directory::Directory;
use super::hash::{HEAD, HashHeads, HashMode, LONGEST, Seed};
use super::keys::Keys;
use super::long::LongRows;
use super::row_set::{RowSet, StepMasks};
use super::tallies::{Tallies, TallyBatch};
use crate::simd::{Aligned, blocks, gather, lanes};
use crate::table::{Fields, GROUP};

/// The most rows in one lookup.
pub(crate) const ROWS: usize = 4608;

/// The buffers that a map reuses for each batch, and its directory if it has one.
#[derive(Default)]
pub(super) struct Lookup {
    /// The head of each row's key, or its digest if it is long and whole keys are hashed. The rows of a
    /// step are stored as four vectors, so a row's head is at [`lanes::index_of`].
    heads: Aligned<u8>,
    /// The hash of each row's key. If there is a `directory`, it is that one's hash, and is then replaced
    /// by the offset of the row's slot.
    hashes: Aligned<u32>,
    /// The index of each row's key, which is only a guess until it has been verified.
    indices: Aligned<u32>,
    step_masks: StepMasks,
    long: LongRows,
    /// The rows whose guess was wrong.
    missed: RowSet,
    /// The number of keys at the start of the latest lookup.
    pub(super) stable_len: usize,
    /// How many rows have been looked up since `stable_len` last changed.
    pub(super) stable_rows: usize,
    /// Whether a directory of those keys has been attempted.
    is_settled: bool,
    /// It has the first `stable_len` keys. The next lookup drops it if the map has gained one.
    pub(super) directory: Option<Directory>,
}

impl Lookup {
    /// Returns the index in `keys` of each of `fields`. For a key that is not there yet, it calls
    /// `on_new` and then adds the key.
    pub(super) fn run(
        &mut self,
        level: Level,
        keys: &mut Keys,
        fields: Fields<'_>,
        on_new: &mut dyn FnMut(),
    ) -> &[u32] {
        let rows = fields.len();
        self.make_room(rows);
        self.note_rows(keys, rows);
        let hash_mode = keys.hash_mode;
        match self.directory.as_ref().map(|directory| directory.perfect.hasher) {
            Some(hasher) => self.hash_keys(level, fields, hash_mode, hasher),
            None => self.hash_keys(level, fields, hash_mode, *Seed::get()),
        }
        if let Some(directory) = &mut self.directory {
            let offsets = directory.perfect.locate(level, &mut self.hashes[..padded(rows)]);
            let (heads, missed) = (self.heads.as_chunks().0, &mut self.missed);
            dispatch!(level, simd => directory.find(simd, offsets, heads, &mut self.indices, missed));
            if !self.long.is_empty() {
                self.long.verify_in_slots(
                    level,
                    keys,
                    fields,
                    (&directory.slots, &offsets),
                    missed,
                );
            }
        } else if keys.len() == 0 {
            self.missed.insert_all();
        } else {
            dispatch!(level, simd => self.guess_by_bucket(simd, keys, rows));
            let indices = &self.indices[..padded(rows)];
            dispatch!(level, simd => verify(simd, &keys.heads, &self.heads, indices, &mut self.missed));
            if !self.long.is_empty() {
                // For a long key, `keys.heads` has an offset instead of the head, so that comparison
                // meant nothing.
                self.missed.remove(&self.long.rows);
                self.long.verify(level, keys, fields, indices, &mut self.missed);
            }
        }
        self.missed.list(level, rows);
        let (hashes, indices) = (&self.hashes[..], &mut self.indices[..]);
        for row in self.missed.rows() {
            // In sorted input, all the rows of a new key are missed, and they are adjacent. Only the
            // first of them needs a probe.
            let repeats = row > 0 && hashes[row - 1] == hashes[row] && fields.repeats(row);
            indices[row] = match repeats {
                true => indices[row - 1],
                false => {
                    let key = &fields[row];
                    let hash = match self.directory {
                        Some(_) => keys.hash(key),
                        None => keys.rehash(key, hashes[row], hash_mode),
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

    /// The directory, if there is one and no key has been added to `keys` since it was built.
    pub(super) fn directory_of(&self, keys: &Keys) -> Option<&Directory> {
        self.directory.as_ref().filter(|_| self.stable_len == keys.len())
    }

    /// Adds rows to `tallies`, from the first on, and returns how many it added. It adds no key to the
    /// map.
    ///
    /// The tallies must have been made from the [`directory_of`](Self::directory_of) these `keys`.
    /// `present` says whether each row has a value, and is empty if all have.
    pub(super) fn tally(
        &mut self,
        level: Level,
        keys: &Keys,
        tallies: &mut Tallies,
        fields: Fields<'_>,
        (values, present): (&[i64], &[bool]),
    ) -> usize {
        self.make_room(fields.len());
        self.hash_keys(level, fields, keys.hash_mode, tallies.hasher);
        let hashes = &mut self.hashes[..padded(fields.len())];
        // When adjacent rows often have the same key, each update of its tally waits for the one before.
        // The ordinary update is then quicker.
        let repeats = hashes.array_windows().take(64).filter(|[a, b]| a == b).count();
        let Some(directory) = self.directory.as_ref().filter(|_| repeats <= 16) else { return 0 };
        let offsets = directory.perfect.locate(level, hashes);
        if !self.long.is_empty() {
            // The tallies compare only heads or digests, which doesn't prove that two long keys are
            // equal.
            let guesses = (&tallies.slots[..], *offsets);
            self.long.verify_in_slots(level, keys, fields, guesses, &mut self.missed);
            if self.missed.has_any_bit() {
                return 0;
            }
        }
        tallies.add(level, TallyBatch { heads: self.heads.as_chunks().0, offsets, values, present })
    }

    /// Guesses the indices of keys with these hashes, without verifying them. `keys` must not be empty.
    pub(super) fn guess_hashed(&mut self, keys: &Keys, hashes: &[u32]) -> &[u32] {
        let rows = hashes.len();
        self.make_room(rows);
        self.hashes[..rows].copy_from_slice(hashes);
        dispatch!(crate::simd::level(), simd => self.guess_by_bucket(simd, keys, rows));
        &self.indices[..rows]
    }

    /// Makes the buffers large enough for so many `rows` and their padding, and empties the sets of rows.
    fn make_room(&mut self, rows: usize) {
        let padded = rows.next_multiple_of(GROUP);
        self.heads.grow(padded * HEAD);
        self.step_masks.grow(padded);
        self.hashes.grow(padded);
        self.indices.grow(padded);
        self.long.rows.reset(rows);
        self.missed.reset(rows);
    }

    /// Fills `heads`, `hashes` and the list of long keys.
    fn hash_keys(
        &mut self,
        level: Level,
        fields: Fields<'_>,
        hash_mode: HashMode,
        hasher: impl HashHeads,
    ) {
        let rows = fields.len();
        dispatch!(level, simd => self.load_heads(simd, fields, hasher));
        self.long.rows.list(level, rows);
        if hash_mode == HashMode::WholeKey && !self.long.is_empty() {
            dispatch!(level, simd => self.long.digest(simd, fields, self.heads.as_chunks_mut().0));
            dispatch!(level, simd => self.hash_again(simd, rows, hasher));
        }
    }

    /// Makes and hashes the head of each key, and notes which keys are long.
    #[inline(always)]
    fn load_heads<S: Simd>(&mut self, simd: S, fields: Fields<'_>, hasher: impl HashHeads) {
        let rows = lanes::rows::<S>();
        // A byte of the head comes from the key if its position is less than the key's length, and is
        // that length otherwise. No length exceeds `LONGEST`, so the last byte is always the length.
        let positions =
            lanes::repeat(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, LONGEST]);
        let outputs =
            self.heads.chunks_exact_mut(rows * HEAD).zip(self.hashes.chunks_exact_mut(rows));
        let mut longest = S::u32s::splat(simd, 0);
        for (((lens, starts), (stored, hashes)), are_long) in fields
            .slice(0..padded(fields.len()))
            .first_blocks(simd)
            .zip(outputs)
            .zip(self.step_masks.places::<S>())
        {
            let lens = lens.min(u32::from(LONGEST));
            StepMasks::store::<S>(lens.cast_signed().simd_gt(HEAD as i32 - 1), are_long);
            longest = longest.max(lens);
            let texts = starts.blocks();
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
        self.long.rows.fill_from_steps::<S>(&self.step_masks);
        self.long.longest = longest.reduce_max() as usize;
    }

    /// Hashes `heads` again, after those of long keys have been replaced by digests.
    #[inline(always)]
    fn hash_again<S: Simd>(&mut self, simd: S, rows: usize, hasher: impl HashHeads) {
        let step = lanes::rows::<S>();
        let hashes = self.hashes[..padded(rows)].chunks_exact_mut(step);
        for (stored, hashes) in self.heads.chunks_exact(step * HEAD).zip(hashes) {
            hasher.hash_heads::<S>(stored_heads(simd, stored)).store_slice(hashes);
        }
    }

    /// Counts the rows that have been looked up since the last new key, and builds a directory once they
    /// are enough to repay that. Drops the directory if there has been a new key.
    fn note_rows(&mut self, keys: &Keys, rows: usize) {
        if self.stable_len != keys.len() {
            (self.stable_len, self.stable_rows) = (keys.len(), 0);
            (self.is_settled, self.directory) = (false, None);
        }
        self.stable_rows = self.stable_rows.saturating_add(rows);
        if !self.is_settled && Directory::is_worthwhile(self.stable_len, self.stable_rows) {
            (self.is_settled, self.directory) = (true, Directory::new(keys));
        }
    }

    /// Guesses `indices` from the home bucket of each key, by taking the slot whose tag matches. If no
    /// tag does, the guess is the index of some other key.
    #[inline(always)]
    fn guess_by_bucket<S: Simd>(&mut self, simd: S, keys: &Keys, rows: usize) {
        let (buckets, step) = (&keys.buckets[..], lanes::rows::<S>());
        let hashes = &self.hashes[..padded(rows)];
        // `indices` first holds the number of each row's bucket, and each is overwritten by the guess.
        let indices = &mut self.indices[..hashes.len()];
        let (tag_mask, last) = (!keys.index_mask(), keys.len() as u32 - 1);
        for (hash, home) in hashes.iter().zip(&mut *indices) {
            *home = hash & (buckets.len() as u32 - 1);
        }
        prefetch_blocks(buckets, indices);
        for (hashes, indices) in hashes.chunks_exact(step).zip(indices.chunks_exact_mut(step)) {
            let tags = S::u32s::from_slice(simd, hashes) & tag_mask;
            let slots = gather::table_blocks(simd, buckets, indices);
            // The XOR clears the tag of a slot that matches, which leaves only its index. Any other slot
            // keeps some high bit, so the minimum of the four finds the match.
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
        missed.insert_mask(step * rows, differences.simd_ne(0).to_bitmask());
    }
}

/// `rows`, rounded up to a whole number of steps on any CPU.
#[inline(always)]
fn padded(rows: usize) -> usize {
    rows.next_multiple_of(gather::RUN)
}

/// Loads the four vectors of one step from [`Lookup::heads`].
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
