//! Turns many masks of 64 bits into one list of the positions of their set bits.
//!
//! A kernel that first stores its masks and then lists them here is quicker than one that does both in
//! one loop, since a *group* of four masks can then be listed together. The group is split into lanes
//! of 16 or 32 bits, and the lowest two or four set bits of every lane are found at once. A group with more
//! in some lane is listed one mask at a time by a [`Lister`]. If that happens often, the lister changes to
//! a method for denser masks.

use fearless_simd::{Level, dispatch, f32x8, prelude::*, u8x16, u8x32, u16x16, u32x8, u64x4};

use super::gather::load_now;
use super::has_word_vectors;
use super::offsets::{Density, Lister, POSITIONS};

/// The number of masks that are listed together.
const GROUP: usize = 4;
/// The room that [`BulkLister::list`] needs in its output, beyond the offsets themselves.
pub(crate) const LIST_ROOM: usize = 64 * GROUP + 8;
/// A method is given up if it fails for more than about one group in this many.
const PATIENCE: u32 = 6;

/// The ways to list a group, quickest first. A lister only ever moves down this list.
#[derive(Clone, Copy, Default, PartialEq)]
enum ListMethod {
    /// Works if no 16-bit lane has more than two set bits.
    #[default]
    TwoInSixteen,
    /// Works if no 32-bit lane has more than four.
    FourInThirtyTwo,
    /// Works if no 16-bit lane has more than four.
    FourInSixteen,
    /// Lists each mask on its own, and always works.
    OneByOne,
}

/// Lists set bits, and learns from the masks so far how dense the next are likely to be.
#[derive(Clone, Copy, Default)]
pub(crate) struct BulkLister {
    method: ListMethod,
    /// Rises by [`PATIENCE`] for each group that the method fails for, and falls by one for each that it
    /// lists.
    failures: u32,
}

impl BulkLister {
    /// Writes the offset of each set bit to `out`, counted from `base` at the first bit of `masks`.
    ///
    /// It stops early if `out` has less than [`LIST_ROOM`] left. Returns how many masks it took, and how
    /// many offsets it wrote. What follows those in `out` is overwritten.
    pub(crate) fn list(
        &mut self,
        level: Level,
        masks: &[u64],
        base: u16,
        out: &mut [u16],
    ) -> (usize, usize) {
        let (mut taken, mut len) = (0, 0);
        while taken < masks.len() && out.len() - len >= LIST_ROOM {
            let is_one_by_one = self.method == ListMethod::OneByOne || cfg!(target_endian = "big");
            if !is_one_by_one {
                let (groups, out) = (masks[taken..].as_chunks().0, &mut out[len..]);
                let base = base.wrapping_add(64 * taken as u16);
                macro_rules! with {
                    ($most:literal in $bits:literal) => {
                        dispatch!(level, simd => each_group::<_, $most, $bits>(simd, groups, base, out))
                    };
                }
                let (groups, found) = match self.method {
                    ListMethod::TwoInSixteen => with!(2 in 16),
                    ListMethod::FourInThirtyTwo => with!(4 in 32),
                    _ => with!(4 in 16),
                };
                (taken, len) = (taken + GROUP * groups, len + found);
                self.failures = self.failures.saturating_sub(groups as u32);
                // With a whole group and enough room left, the method can only have stopped because that
                // group is too dense.
                if masks.len() - taken >= GROUP && out.len() - found >= LIST_ROOM {
                    self.note_failure();
                }
            }
            // This lists the group that the method stopped at, or all the masks if no method for groups
            // applies.
            let rest = &masks
                [taken..if is_one_by_one { masks.len() } else { masks.len().min(taken + GROUP) }];
            let (base, out) = (base.wrapping_add(64 * taken as u16), &mut out[len..]);
            let (masks, found) = dispatch!(level, simd => each_mask(simd, rest, base, out));
            (taken, len) = (taken + masks, len + found);
        }
        (taken, len)
    }

    #[cold]
    fn note_failure(&mut self) {
        self.failures += PATIENCE;
        if self.failures > 4 * PATIENCE {
            self.failures = 0;
            self.method = match self.method {
                ListMethod::TwoInSixteen => ListMethod::FourInThirtyTwo,
                ListMethod::FourInThirtyTwo => ListMethod::FourInSixteen,
                ListMethod::FourInSixteen | ListMethod::OneByOne => ListMethod::OneByOne,
            };
        }
    }
}

/// Lists masks of any density, one at a time, until the room runs out. Returns how many masks it took,
/// and how many offsets it wrote.
#[inline(always)]
fn each_mask<S: Simd>(simd: S, masks: &[u64], base: u16, out: &mut [u16]) -> (usize, usize) {
    let sample = &masks[..masks.len().min(16)];
    let found = sample.iter().map(|mask| mask.count_ones() as usize).sum();
    let (mut lister, mut len) =
        (Lister::new(simd, Density::like(found, 64 * sample.len()), base), 0);
    let Some(last) = out.len().checked_sub(64) else { return (0, 0) };
    for (taken, &mask) in masks.iter().enumerate() {
        if len > last {
            return (taken, len);
        }
        len += lister.list(mask, &mut out[len..len + 64]);
    }
    (masks.len(), len)
}

/// Lists groups until the room runs out, or a lane of `BITS` has more than `MOST` set bits. Returns how many
/// groups it took, and how many offsets it wrote.
#[inline(always)]
fn each_group<S: Simd, const MOST: usize, const BITS: usize>(
    simd: S,
    groups: &[[u64; GROUP]],
    base: u16,
    out: &mut [u16],
) -> (usize, usize) {
    let (mut bases, mut len) = (u16x16::splat(simd, base), 0);
    for (taken, group) in groups.iter().enumerate() {
        let Some(room) = out[len..].first_chunk_mut() else { return (taken, len) };
        let Some(found) = by_lanes::<S, MOST, BITS>(group, bases, room) else {
            return (taken, len);
        };
        (bases, len) = (bases + 64 * GROUP as u16, len + found);
    }
    (groups.len(), len)
}

/// Lists one group, and returns the number of offsets. Returns `None` if a lane of `BITS` has more than
/// `MOST` set bits.
///
/// Each lane gets `MOST` *slots* of one byte, which hold the positions of its set bits or are empty. The
/// slots that aren't empty are then packed together.
#[inline(always)]
fn by_lanes<S: Simd, const MOST: usize, const BITS: usize>(
    masks: &[u64; GROUP],
    bases: u16x16<S>,
    out: &mut [u16; LIST_ROOM],
) -> Option<usize> {
    let simd = bases.token();
    let mut rest: u16x16<S> = u64x4::load_array_ref(simd, masks).bitcast();
    let slots = match (MOST, BITS) {
        (2, _) => [take_two_lowest(&mut rest); 2],
        (_, 32) => [take_four_lowest(&mut rest); 2],
        _ => take_two_lowest(&mut rest).interleave(take_two_lowest(&mut rest)).into(),
    };
    if !rest.simd_eq(0).all_true() {
        return None;
    }
    // Each mask has 8 or 16 slots, and so the group has one vector of them or two.
    let (slots_of_mask, mut len) = (64 / BITS * MOST, 0);
    for (part, slots) in slots[..slots_of_mask / 8].iter().enumerate() {
        let is_empty = slots.to_bytes().cast_signed().simd_lt(0);
        let starts = u8x32::from_fn(simd, |at| (64 * ((32 * part + at) / slots_of_mask)) as u8);
        let positions = slots.to_bytes() + starts;
        // Where the next offsets go is counted from the masks themselves, so the address of a store never
        // waits for the vector work.
        if has_word_vectors(simd) {
            // `Lister::by_packing` says why this is not the plain `compress`.
            let (low, high) = positions.compress_merge(!is_empty, positions).widen();
            (low.combine(high) + bases.combine(bases)).store_slice(&mut out[len..][..32]);
            for mask in &masks[part * 32 / slots_of_mask..][..32 / slots_of_mask] {
                len += load_now(mask).count_ones() as usize;
            }
            continue;
        }
        let ((low, high), empty) = (positions.widen(), is_empty.to_bitmask());
        let eights = [(low + bases).split(), (high + bases).split()];
        for (at, eight) in
            [eights[0].0, eights[0].1, eights[1].0, eights[1].1].into_iter().enumerate()
        {
            let picks = u8x16::load_array_ref(simd, &PICKS[usize::from((empty >> (8 * at)) as u8)]);
            eight.swizzle_dyn_within_blocks(picks).store_slice(&mut out[len..][..8]);
            len += match slots_of_mask {
                8 => load_now(&masks[at]).count_ones(),
                _ => ((load_now(&masks[2 * part + at / 2]) >> (32 * (at % 2))) as u32).count_ones(),
            } as usize;
        }
    }
    Some(len)
}

/// Clears the two lowest set bits of each lane. Returns their positions within their 64-bit mask, one in
/// each byte of the lane. A byte is negative if there was no such bit.
#[inline(always)]
fn take_two_lowest<S: Simd>(lanes: &mut u16x16<S>) -> u16x16<S> {
    /// A de Bruijn sequence: multiplied by each power of two, it gives different top four bits.
    /// `LOGARITHMS` maps those back to the exponent.
    const DE_BRUIJN: u16 = 0x0F65;
    const LOGARITHMS: [u8; 16] = {
        let (mut table, mut bit) = ([0; 16], 0);
        while bit < 16 {
            table[(DE_BRUIJN << bit >> 12) as usize] = bit as u8;
            bit += 1;
        }
        table
    };
    let (simd, all) = (lanes.token(), *lanes);
    let later = all & (all - 1);
    *lanes = later & (later - 1);
    let starts = u64x4::splat(simd, 0x3030_2020_1010_0000).bitcast::<u16x16<S>>();
    if has_word_vectors(simd) {
        // These count the trailing zeros. A lane with no set bit gives 16, which is turned into a sign bit.
        let counts = (!all & (all - 1)).count_ones() | (!later & (later - 1)).count_ones() << 8;
        return (counts + starts) | (counts & 0x1010) << 3;
    }
    let indices = ((all ^ later) * DE_BRUIJN) >> 12 | ((later ^ *lanes) * DE_BRUIJN) >> 4 & 0x0F00;
    let logarithms = u8x32::block_splat(u8x16::load_array(simd, LOGARITHMS));
    let positions: u16x16<S> = logarithms.swizzle_dyn_within_blocks(indices.to_bytes()).bitcast();
    let absent = all.simd_eq(0).to_vector().cast_unsigned()
        | later.simd_eq(0).to_vector().cast_unsigned() << 8;
    (positions + starts) | absent
}

/// As [`take_two_lowest`], for the four lowest set bits of each 32-bit lane.
#[inline(always)]
fn take_four_lowest<S: Simd>(lanes: &mut u16x16<S>) -> u16x16<S> {
    let mut rest: u32x8<S> = lanes.bitcast();
    let mut exponents = u32x8::splat(lanes.token(), 0);
    for slot in 0..4 {
        // As a float, a power of two has 127 plus its position in the exponent, and zero has 0. The
        // mantissa is zero, and the sign is dropped.
        let all = rest;
        rest &= rest - 1;
        let float: f32x8<S> = (all ^ rest).cast_signed().to_float();
        exponents |= (float.bitcast::<u32x8<S>>() << 1) >> (24 - 8 * slot);
    }
    *lanes = rest.bitcast();
    let biases = u64x4::splat(lanes.token(), 0x5F5F_5F5F_7F7F_7F7F);
    (exponents.to_bytes() - biases.to_bytes()).bitcast()
}

/// For each mask of empty slots, the shuffle that moves the others of eight 16-bit slots to the front.
static PICKS: [[u8; 16]; 256] = {
    let (mut table, mut at) = ([[0; 16]; 256], 0);
    while at < 256 * 16 {
        let (empty, byte) = (at / 16, at % 16);
        table[empty][byte] = 2 * POSITIONS[255 - empty][byte / 2] as u8 + (byte % 2) as u8;
        at += 1;
    }
    table
};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::set_bits;

    #[test]
    fn every_method_lists_the_set_bits() {
        let mut rng = fastrand::Rng::with_seed(9);
        for case in 0..200 {
            // Gaps of at least 8, 4, 2 and 1 bits suit each method in turn, but for a few dense masks. So
            // do clusters of three bits.
            let (gap, mut masks) = (1 << (case % 4), vec![0_u64; rng.usize(..300)]);
            let mut bit = 0;
            while let Some(mask) = masks.get_mut(bit / 64) {
                *mask |=
                    if rng.u16(..400) == 0 { rng.u64(..) | rng.u64(..) } else { 1 << (bit % 64) };
                bit += gap + rng.usize(..=case % 7);
            }
            if case % 5 == 0 {
                masks.fill_with(|| 0xB << rng.u8(..29) | 0xD << rng.u8(32..61));
            }
            let base = (65_536 - 64 * masks.len().max(1)) as u16;
            let offsets =
                |(at, &mask)| set_bits(mask).map(move |bit: usize| base + (64 * at + bit) as u16);
            let expected: Vec<_> = masks.iter().enumerate().flat_map(offsets).collect();
            for level in crate::simd::levels() {
                let mut out = vec![0; *rng.choice(&[LIST_ROOM, 1000, 20_000]).unwrap()];
                let (mut lister, mut found, mut taken) = (BulkLister::default(), Vec::new(), 0);
                while taken < masks.len() {
                    let (rest, base) = (&masks[taken..], base + 64 * taken as u16);
                    let (more, len) = lister.list(level, rest, base, &mut out);
                    found.extend_from_slice(&out[..len]);
                    taken += more;
                }
                assert!(found == expected, "case {case}, {level:?}");
            }
        }
    }
}
