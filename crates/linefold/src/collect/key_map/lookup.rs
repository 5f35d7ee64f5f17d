//! Finds the indices of a batch of keys, in several short passes.
//!
//! 1. Load the head of each row's key, and hash it.
//! 2. Guess each key's index. The guess comes from the key's home bucket, or from a perfect hash once the
//!    map has stopped growing: a [`RegisterHash`] on AVX-512, and a [`PerfectHash`] elsewhere.
//! 3. Verify each guess, by comparing the whole key with the one at that index.
//! 4. Find or add the keys that were guessed wrong, one at a time, in [`Keys`].
//!
//! Only the last two passes decide, so a bad guess costs time and never gives a wrong index. In the first
//! three, no branch or address depends on an earlier row, so the CPU overlaps the cache misses of many
//! rows.
//!
//! The passes take a *step* of rows at a time, as [`lanes`] explains. A batch is padded to whole steps,
//! and the results for the padding are ignored.

use fearless_simd::{Level, dispatch, prelude::*, u32x16};

use super::CACHED_BYTES;
use super::hash::{HEAD, HashHeads, HashMode, LONGEST, Seed};
use super::keys::Keys;
use super::long::LongRows;
use super::perfect::PerfectHash;
use super::register_hash::RegisterHash;
use super::row_set::RowSet;
use super::tallies::{STEP, Tallies, TallyBatch};
use crate::simd::{Aligned, blocks, gather, lanes, shuffles_whole_words};
use crate::table::{Fields, GROUP};

/// The most rows in one lookup.
pub(crate) const ROWS: usize = 2560;

/// The buffers that a map reuses for each batch, and its perfect hash if it has one.
#[derive(Default)]
pub(super) struct Lookup {
    /// The head of each row's key, or its digest if it is long and whole keys are hashed. The rows of a
    /// step are stored as four vectors, so a row's head is at [`lanes::index_of`].
    heads: Aligned<u8>,
    /// The hash of each row's key. While `perfect` is set, it is instead the pair of entries that the key
    /// picks.
    hashes: Aligned<u32>,
    /// The index of each row's key, which is only a guess until it has been verified.
    indices: Aligned<u32>,
    /// Scratch space with one bit mask for each step, from which the sets in `long` are filled.
    step_masks: Vec<u16>,
    long: LongRows,
    /// The rows whose guess was wrong.
    missed: RowSet,
    /// The number of keys at the start of the latest lookup.
    pub(super) stable_len: usize,
    /// How many rows have been looked up since `stable_len` last changed.
    pub(super) stable_rows: usize,
    /// At most one of this and `perfect` is set, and it was built for the first `stable_len` keys. The
    /// next lookup drops it if the map has gained a key.
    register_hash: Option<RegisterHash>,
    pub(super) perfect: Option<PerfectHash>,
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
        let padded = dispatch!(level, simd => whole_steps(simd, rows));
        self.note_rows(level, keys, rows);
        let (hash_mode, seed) = (keys.hash_mode, *Seed::get());
        match self.perfect.as_ref().map(|perfect| perfect.hasher) {
            Some(hasher) => self.hash_keys(level, fields, hash_mode, hasher),
            None => self.hash_keys(level, fields, hash_mode, seed),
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
            dispatch!(level, simd => {
                match shuffles_whole_words(simd.level()) && self.register_hash.is_some() {
                    true => self.guess_by_register_hash(simd, keys, rows),
                    false => self.guess_by_bucket(simd, keys, rows),
                }
            });
            let indices = &self.indices[..padded];
            dispatch!(level, simd => verify(simd, &keys.heads, &self.heads, indices, &mut self.missed));
            // For a long key, `keys.heads` has an offset instead of the head, so that comparison meant
            // nothing. Long keys are verified below.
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
            // In sorted input, all the rows of a new key are missed, and they are adjacent. Only the
            // first of them needs a probe.
            let repeats = row > 0 && hashes[row - 1] == hashes[row] && fields[row - 1] == *key;
            indices[row] = match repeats {
                true => indices[row - 1],
                false => {
                    let hash = match self.perfect {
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

    /// The perfect hash, if there is one and no key has been added to `keys` since it was built.
    pub(super) fn perfect_for(&self, keys: &Keys) -> Option<&PerfectHash> {
        self.perfect.as_ref().filter(|_| self.stable_len == keys.len())
    }

    /// Adds rows to `tallies`, from the first on, and returns how many it added. It adds no key to the
    /// map.
    ///
    /// The tallies must have been made from [`perfect_for`](Self::perfect_for) these `keys`. `present`
    /// says whether each row has a value, and is empty if all have.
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
        self.hash_keys(level, fields, keys.hash_mode, hasher);
        let (picks, Some(perfect)) = (&self.hashes[..rows.next_multiple_of(STEP)], &self.perfect)
        else {
            return 0;
        };
        // When adjacent rows often have the same key, each update of its tally waits for the one before.
        // The ordinary update is then quicker.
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
            // The tallies compare only heads or digests, which doesn't prove that two long keys are
            // equal.
            self.long.verify(level, keys, fields, &self.indices, &mut self.missed);
            if self.missed.has_any_bit() {
                return 0;
            }
        }
        let guesses = if perfect.has_pairs { &self.indices[..] } else { picks };
        tallies.add(level, TallyBatch { heads: self.heads.as_chunks().0, guesses, values, present })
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
        hash_mode: HashMode,
        hasher: impl HashHeads,
    ) {
        let rows = fields.len();
        dispatch!(level, simd => self.load_heads(simd, fields, hasher));
        self.long.up_to_64.list(level, rows);
        self.long.longer.list(level, rows);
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
            self.long.split_off_longer(simd, fields, &mut self.step_masks);
        }
    }

    /// Hashes `heads` again, after those of long keys have been replaced by digests.
    #[inline(always)]
    fn hash_again<S: Simd>(&mut self, simd: S, rows: usize, hasher: impl HashHeads) {
        let step = lanes::rows::<S>();
        let hashes = self.hashes[..rows.next_multiple_of(step)].chunks_exact_mut(step);
        for (stored, hashes) in self.heads.chunks_exact(step * HEAD).zip(hashes) {
            hasher.hash_heads::<S>(stored_heads(simd, stored)).store_slice(hashes);
        }
    }

    /// Counts the rows that have been looked up since the last new key, and builds a perfect hash once
    /// they are enough to repay that. Drops the perfect hash if there has been a new key.
    fn note_rows(&mut self, level: Level, keys: &Keys, rows: usize) {
        if self.stable_len != keys.len() {
            (self.stable_len, self.stable_rows) = (keys.len(), 0);
            (self.register_hash, self.perfect) = (None, None);
        }
        self.stable_rows = self.stable_rows.saturating_add(rows);
        let (len, rows) = (self.stable_len, self.stable_rows);
        match shuffles_whole_words(level) {
            _ if len == 0 => {}
            true if RegisterHash::is_worthwhile(len, rows) => {
                self.register_hash.get_or_insert_with(|| RegisterHash::new(&keys.hashes));
            }
            false if PerfectHash::is_worthwhile(len, rows) => {
                self.perfect.get_or_insert_with(|| PerfectHash::new(keys));
            }
            _ => {}
        }
    }

    /// Guesses `indices` with the [`RegisterHash`]. Each guess is the index of some key.
    #[inline(always)]
    fn guess_by_register_hash<S: Simd>(&mut self, simd: S, keys: &Keys, rows: usize) {
        let Some(register_hash) = &self.register_hash else { return };
        let hashes = &self.hashes.as_chunks::<64>().0[..rows.div_ceil(64)];
        for (hashes, indices) in hashes.iter().zip(self.indices.as_chunks_mut::<64>().0) {
            let hashes = blocks::each(
                #[inline(always)]
                |k| u32x16::from_slice(simd, &hashes[16 * k..][..16]),
            );
            for (k, guesses) in register_hash.guess(hashes).into_iter().enumerate() {
                guesses.min(keys.len() as u32 - 1).store_slice(&mut indices[16 * k..][..16]);
            }
        }
    }

    /// Guesses `indices` from the home bucket of each key, by taking the slot whose tag matches. If no
    /// tag does, the guess is the index of some other key.
    #[inline(always)]
    fn guess_by_bucket<S: Simd>(&mut self, simd: S, keys: &Keys, rows: usize) {
        let (buckets, step) = (&keys.buckets[..], lanes::rows::<S>());
        let hashes = &self.hashes[..rows.next_multiple_of(step)];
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
        let rows = differences.simd_ne(0).to_bitmask();
        missed.insert_step::<S>(step, rows);
    }
}

/// `rows`, rounded up to a whole number of steps.
#[inline(always)]
fn whole_steps<S: Simd>(_: S, rows: usize) -> usize {
    rows.next_multiple_of(lanes::rows::<S>())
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
