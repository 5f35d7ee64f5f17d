//! Finds the indices of a batch of keys, in several short passes.
//!
//! No pass has a branch or an address that depends on an earlier row, so the CPU overlaps the cache
//! misses of many rows. The passes only guess and verify. What they miss goes to [`Keys`].

use fearless_simd::{Level, dispatch, prelude::*, u8x64, u32x16};

use super::CACHED_BYTES;
use super::directory::Directory;
use super::hash::{HEAD, LONGEST, Reach, Seed};
use super::keys::Keys;
use super::long::LongRows;
use super::row_set::RowSet;
use crate::simd::{Aligned, blocks, gather, shuffles_whole_words};
use crate::table::{Fields, GROUP};

/// The most rows in one lookup.
pub(crate) const ROWS: usize = 2560;

/// Buffers that a map keeps between batches.
#[derive(Default)]
pub(super) struct Lookup {
    /// For each group of rows, the four vectors of its heads.
    heads: Aligned<u8>,
    hashes: Aligned<u32>,
    indices: Aligned<u32>,
    long: LongRows,
    missed: RowSet,
    /// The number of keys, and the rows that have been looked up since it changed.
    settled: (usize, usize),
    directory: Option<Directory>,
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
        dispatch!(level, simd => self.load_heads(simd, fields));
        dispatch!(level, simd => {
            self.long.up_to_64.list(simd, rows);
            self.long.longer.list(simd, rows);
        });
        let reach = keys.reach;
        if reach == Reach::Whole && !self.long.is_empty() {
            dispatch!(level, simd => self.long.digest(simd, fields, self.heads.as_chunks_mut().0));
            dispatch!(level, simd => self.hash(simd, rows.div_ceil(GROUP)));
        }
        if keys.len() == 0 {
            self.missed.bits.fill(u16::MAX);
        } else {
            self.update_directory(level, keys, rows);
            dispatch!(level, simd => match shuffles_whole_words(simd.level()) && self.directory.is_some() {
                true => self.guess_by_directory(simd, keys, rows),
                false => self.guess(simd, keys, rows.div_ceil(GROUP)),
            });
            dispatch!(level, simd => self.verify_short(simd, keys, rows.div_ceil(GROUP)));
            self.long.verify(level, keys, fields, &self.indices, &mut self.missed);
        }
        dispatch!(level, simd => self.missed.list(simd, rows));
        let (hashes, indices) = (&self.hashes[..], &mut self.indices[..]);
        let heads = self.heads.as_chunks::<HEAD>().0;
        for row in self.missed.rows() {
            let key = &fields[row];
            // In sorted input a new key is missed for as long as its run lasts.
            let repeats = row.checked_sub(1).is_some_and(|above| {
                heads[blocks::index_of(above)] == heads[blocks::index_of(row)]
                    && fields[above].len() == key.len()
                    && (key.len() < HEAD || fields[above] == *key)
            });
            indices[row] = match repeats {
                true => indices[row - 1],
                false => {
                    let hash = keys.rehash(key, hashes[row], reach);
                    keys.find_hashed(key, hash).unwrap_or_else(|| {
                        on_new();
                        keys.push(key, hash)
                    }) as u32
                }
            };
        }
        &indices[..rows]
    }

    /// The likely indices of keys with these hashes, in a map that is not empty.
    pub(super) fn guess_hashed(&mut self, keys: &Keys, hashes: &[u32]) -> &[u32] {
        let rows = hashes.len();
        self.make_room(rows);
        self.hashes[..rows].copy_from_slice(hashes);
        dispatch!(crate::simd::level(), simd => self.guess(simd, keys, rows.div_ceil(GROUP)));
        &self.indices[..rows]
    }

    fn make_room(&mut self, rows: usize) {
        let groups = rows.next_multiple_of(64) / GROUP;
        if self.long.up_to_64.bits.len() < groups {
            self.heads.grow(groups * GROUP * HEAD);
            for numbers in [&mut self.hashes, &mut self.indices] {
                numbers.grow(groups * GROUP);
            }
            for set in [&mut self.long.up_to_64, &mut self.long.longer, &mut self.missed] {
                set.make_room(groups);
            }
        }
    }

    /// Makes and hashes the head of each key, and notes which keys are long.
    #[inline(always)]
    fn load_heads<S: Simd>(&mut self, simd: S, fields: Fields<'_>) {
        let seed = Seed::get();
        // No key reaches the last position, which so always has the length.
        let positions =
            blocks::repeat(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, LONGEST]);
        let heads = self.heads.as_chunks_mut::<64>().0.as_chunks_mut::<4>().0.iter_mut();
        let outputs = heads.zip(self.hashes.as_chunks_mut().0);
        let sets = self.long.up_to_64.bits.iter_mut().zip(&mut self.long.longer.bits);
        for ((starts, ends), ((stored, hashes), (long, longer))) in
            fields.groups().zip(outputs.zip(sets))
        {
            let lens = u32x16::load_array_ref(simd, ends) - u32x16::load_array_ref(simd, starts);
            *long = (lens - HEAD as u32).simd_le(64 - HEAD as u32).to_bitmask() as u16;
            *longer = lens.simd_gt(64).to_bitmask() as u16;
            let lens = lens.min(u32::from(LONGEST));
            let texts = gather::text_blocks::<S, 0>(simd, fields.text, starts);
            let heads = blocks::each(
                #[inline(always)]
                |k| {
                    let len = blocks::spread_byte(lens, k);
                    positions.cast_signed().simd_lt(len.cast_signed()).select(texts[k], len)
                },
            );
            for (head, stored) in heads.iter().zip(stored) {
                head.store_array(stored);
            }
            seed.hash_heads(heads).store_array(hashes);
        }
    }

    #[inline(always)]
    fn hash<S: Simd>(&mut self, simd: S, groups: usize) {
        let seed = Seed::get();
        let stored = &self.heads.as_chunks::<64>().0.as_chunks::<4>().0[..groups];
        for (stored, hashes) in stored.iter().zip(self.hashes.as_chunks_mut().0) {
            let heads = blocks::each(
                #[inline(always)]
                |k| u8x64::load_array_ref(simd, &stored[k]),
            );
            seed.hash_heads(heads).store_array(hashes);
        }
    }

    fn update_directory(&mut self, level: Level, keys: &Keys, rows: usize) {
        if self.settled.0 != keys.len() {
            (self.settled, self.directory) = ((keys.len(), 0), None);
        }
        self.settled.1 = self.settled.1.saturating_add(rows);
        if shuffles_whole_words(level) && Directory::is_worthwhile(keys.len(), self.settled.1) {
            self.directory.get_or_insert_with(|| Directory::new(&keys.hashes));
        }
    }

    #[inline(always)]
    fn guess_by_directory<S: Simd>(&mut self, simd: S, keys: &Keys, rows: usize) {
        let Some(directory) = &self.directory else { return };
        let hashes = &self.hashes.as_chunks::<64>().0[..rows.div_ceil(64)];
        for (hashes, indices) in hashes.iter().zip(self.indices.as_chunks_mut::<64>().0) {
            let hashes = blocks::each(
                #[inline(always)]
                |k| u32x16::from_slice(simd, &hashes[GROUP * k..][..GROUP]),
            );
            for (k, guesses) in directory.guess(hashes).into_iter().enumerate() {
                guesses.min(keys.len() as u32 - 1).store_slice(&mut indices[GROUP * k..][..GROUP]);
            }
        }
    }

    /// Takes from each key's own bucket the index that has the same hash, or else any index.
    #[inline(always)]
    fn guess<S: Simd>(&mut self, simd: S, keys: &Keys, groups: usize) {
        let (buckets, hashes) = (&keys.buckets[..], &self.hashes.as_chunks().0[..groups]);
        // These hold the numbers of the buckets until those have been read.
        let indices = self.indices.as_chunks_mut().0;
        let (tag_mask, last) = (!keys.index_mask(), keys.len() as u32 - 1);
        for (hashes, homes) in hashes.iter().zip(&mut *indices) {
            (u32x16::load_array_ref(simd, hashes) & (buckets.len() as u32 - 1)).store_array(homes);
        }
        prefetch_blocks(buckets, &indices[..groups]);
        for (hashes, indices) in hashes.iter().zip(indices) {
            let tags = u32x16::load_array_ref(simd, hashes) & tag_mask;
            let slots = gather::table_blocks(simd, buckets, indices);
            // A slot with the right tag is left with its index alone, and so is the least.
            let slots = blocks::each(
                #[inline(always)]
                |k| slots[k].bitcast::<u32x16<S>>() ^ blocks::spread(tags, k),
            );
            let least = blocks::fold(
                slots,
                #[inline(always)]
                |a, b| a.min(b),
            );
            least.min(last).store_array(indices);
        }
    }

    #[inline(always)]
    fn verify_short<S: Simd>(&mut self, simd: S, keys: &Keys, groups: usize) {
        let known = &keys.heads[..];
        prefetch_blocks(known, &self.indices.as_chunks().0[..groups]);
        let rows = self.heads.as_chunks::<64>().0.as_chunks::<4>().0[..groups]
            .iter()
            .zip(self.indices.as_chunks().0);
        let long = self.long.up_to_64.bits.iter().zip(&self.long.longer.bits);
        for (((heads, indices), missed), (long, longer)) in
            rows.zip(&mut self.missed.bits).zip(long)
        {
            let guessed = gather::table_blocks(simd, known, indices);
            let differences = blocks::any(blocks::each(
                #[inline(always)]
                |k| guessed[k] ^ u8x64::load_array_ref(simd, &heads[k]),
            ));
            *missed = differences.simd_ne(0).to_bitmask() as u16 & !(long | longer);
        }
    }
}

/// Fetches the blocks that [`gather::table_blocks`] will load, if the table is large.
#[inline(always)]
fn prefetch_blocks(table: &[[u8; 16]], indices: &[[u32; GROUP]]) {
    if size_of_val(table) > CACHED_BYTES {
        indices.as_flattened().iter().for_each(|&at| gather::prefetch(table, at as usize));
    }
}
