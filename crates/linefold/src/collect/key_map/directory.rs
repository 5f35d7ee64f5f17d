//! A copy of a map's keys in the slots of a [`PerfectHash`], which is made once the map has stopped
//! growing. A row's key is then found with less work than a search of its bucket, and in one cache line.
//!
//! A key's slot has its head, and then its index. A long key has further slots after that, so that the
//! rest of it is close by: the key itself if its head has its exact length, and otherwise where it is in
//! the arena.

use fearless_simd::{prelude::*, u8x16, u8x32};

use super::hash::{HEAD, HashMode, LONGEST, Seed};
use super::keys::Keys;
use super::perfect::{Item, PerfectHash};
use super::row_set::RowSet;
use crate::simd::gather::{Indices, RUN, SLOT, SLOT_STEP, SlotStep, Slots};
use crate::simd::{Aligned, lanes};

/// With more keys than this, the slots would fall out of the cache as the buckets do.
const MOST_KEYS: usize = 28_000;
/// The most slots that the keys may fill, so that 16-bit displacements can find room for all.
const MOST_SLOTS: usize = 56_000;
/// Every byte of an unused slot. No head ends in it.
const UNUSED: u8 = u8::MAX;

pub(super) struct Directory {
    pub(super) perfect: PerfectHash,
    pub(super) slots: Aligned<u8>,
    /// The number of each key's slot, by index.
    pub(super) slot_numbers: Vec<u32>,
}

impl Directory {
    /// Whether so many `keys` fit, and enough `rows` have been looked up to repay the time of building.
    pub(super) fn is_worthwhile(keys: usize, rows: usize) -> bool {
        (1..=MOST_KEYS).contains(&keys) && rows / 64 >= keys.max(2000)
    }

    /// `None` if the keys need too many slots.
    pub(super) fn new(keys: &Keys) -> Option<Self> {
        let (seed, mut draws) = (Seed::get(), 0_u64..);
        let items = Vec::from_iter((0..keys.len()).map(|index| Item {
            head: seed.head_or_digest(keys.get(index), keys.hash_mode),
            width: 1 + rest_of(keys, index).len().div_ceil(SLOT),
        }));
        (items.iter().map(|item| item.width).sum::<usize>() <= MOST_SLOTS).then_some(())?;
        let random = || seed.hash(&draws.next().unwrap_or(0).to_le_bytes(), keys.hash_mode);
        let (mut slots, mut slot_numbers) = (Aligned::default(), Vec::new());
        let perfect = PerfectHash::solve(&items, random, |perfect| {
            // The last key may start in the last slot that a head leads to, and go on after that.
            slots.grow((perfect.slot_count() + usize::from(LONGEST).div_ceil(SLOT)) * SLOT);
            slots.fill(UNUSED);
            slot_numbers = items.iter().map(|item| perfect.slot_of(&item.head) as u32).collect();
            for (index, (item, &number)) in items.iter().zip(&slot_numbers).enumerate() {
                let (slot, rest) = (&mut slots[number as usize * SLOT..], rest_of(keys, index));
                slot[..HEAD].copy_from_slice(&item.head);
                slot[HEAD..][..4].copy_from_slice(&(index as u32).to_ne_bytes());
                slot[SLOT..][..rest.len()].copy_from_slice(rest);
            }
            let mut further = items.iter().zip(&slot_numbers).flat_map(|(item, &first)| {
                (1..item.width).map(move |after| first as usize + after)
            });
            !further.any(|slot| could_pass_for_a_key(perfect, &slots, slot, keys.hash_mode))
        })?;
        Some(Self { perfect, slots, slot_numbers })
    }

    /// Fills `indices` from the slots at `offsets`, and adds to `missed` each row whose head is not the
    /// one in its slot. The index of such a row is meaningless.
    #[inline(always)]
    pub(super) fn find<S: Simd>(
        &mut self,
        simd: S,
        offsets: Indices<'_>,
        heads: &[[u8; HEAD]],
        indices: &mut [u32],
        missed: &mut RowSet,
    ) {
        let (runs, heads) = (offsets.len() / RUN, heads.as_chunks().0);
        let mut slots = Slots::new(&mut self.slots, offsets, runs);
        let indices = &mut indices.as_chunks_mut::<RUN>().0[..runs];
        for (run, (indices, heads)) in indices.iter_mut().zip(&heads[..runs]).enumerate() {
            let wrong = find_step(simd, slots.step(run, 0), 0, heads, indices)
                | find_step(simd, slots.step(run, SLOT_STEP), SLOT_STEP, heads, indices);
            if !wrong.simd_eq(0).all_true() {
                std::hint::cold_path();
                for first in [0, SLOT_STEP] {
                    missed.insert_mask(
                        run * RUN + first,
                        differing_rows::<S>(slots.step(run, first), first, heads),
                    );
                }
            }
        }
    }
}

/// Fills in the `indices` of one step of a run, from the row `first` on. Returns the [`differences`].
#[inline(always)]
fn find_step<S: Simd>(
    simd: S,
    mut slots: SlotStep<'_>,
    first: usize,
    heads: &[[u8; HEAD]; RUN],
    indices: &mut [u32; RUN],
) -> u8x32<S> {
    let differences = differences(simd, &mut slots, heads, first);
    for row in 0..SLOT_STEP {
        indices[first + row] = u32::from_ne_bytes(slots.get(row).as_chunks().0[HEAD / 4]);
    }
    differences
}

/// A bit for each row of one step whose head is not the one in its slot.
#[inline(never)]
fn differing_rows<S: Simd>(
    mut slots: SlotStep<'_>,
    first: usize,
    heads: &[[u8; HEAD]; RUN],
) -> u64 {
    let mut differs = |row| slots.get(row)[..HEAD] != heads[lanes::index_of::<S>(first + row)];
    (0..SLOT_STEP).map(|row| u64::from(differs(row)) << row).sum()
}

/// Whether some unknown key would be found at `slot`, which holds a part of a long key. Its bytes would
/// have to be a head that leads to this very slot, and for a long key the bytes after it must agree too.
fn could_pass_for_a_key(perfect: &PerfectHash, slots: &[u8], slot: usize, mode: HashMode) -> bool {
    let head = &slots.as_chunks::<HEAD>().0[slot * SLOT / HEAD];
    let is_head_of_rest = |len: u8| {
        Seed::get().head_or_digest(&slots[(slot + 1) * SLOT..][..len.into()], mode) == *head
    };
    perfect.slot_of(head) == slot
        && match head[HEAD - 1] {
            len @ 16..LONGEST => is_head_of_rest(len),
            len => len <= LONGEST,
        }
}

/// What the slots after the first hold for the key at `index`.
fn rest_of(keys: &Keys, index: usize) -> &[u8] {
    match keys.get(index) {
        key if key.len() < HEAD => &[],
        key if key.len() < LONGEST.into() => key,
        _ => &keys.heads[index],
    }
}

/// All zeros exactly if each row's head is the one in its slot. `heads` are those of a run, in the layout
/// of [`lanes`], and `slots` are for its rows from `first` on.
#[inline(always)]
pub(super) fn differences<S: Simd>(
    simd: S,
    slots: &mut SlotStep<'_>,
    heads: &[[u8; HEAD]; RUN],
    first: usize,
) -> u8x32<S> {
    let mut differences = u8x32::splat(simd, 0);
    // These rows have adjacent heads with AVX2 and AVX-512, so that a pair is one load.
    for rows in [[0, 4], [1, 5], [2, 6], [3, 7]] {
        let mut known = |row: usize| u8x16::from_slice(simd, &slots.get(row)[..HEAD]);
        let head = |row| u8x16::load_array_ref(simd, &heads[lanes::index_of::<S>(first + row)]);
        differences |=
            known(rows[0]).combine(known(rows[1])) ^ head(rows[0]).combine(head(rows[1]));
    }
    differences
}
