//! Sets of numbers, as `members` and `checkins` print and store them.

mod portable;
mod text;

use std::ops::RangeInclusive;

use linefold::Bitmap;
pub use portable::{add_block, load, to_roaring, write, write_blocks};
pub use text::print;

use crate::{Result, in_parallel};

/// Counts the numbers of `set` on `threads` threads, or on one for each core if that is 0.
///
/// The first reading of a large set does work that inserting put off, so this also speeds up any reading
/// on one thread that follows.
pub fn count(set: &Bitmap, threads: usize) -> Result<u64> {
    let mut by_top_byte = Vec::from_iter((0..256).map(|top: u32| (top << 24, 0)));
    in_parallel(&mut by_top_byte, threads, |(first, count)| {
        *count = set.range(*first..=*first | 0xFF_FFFF).count() as u64;
    })?;
    Ok(by_top_byte.iter().map(|(_, count)| count).sum())
}

/// Divides all numbers into blocks of `len`, which must be a power of two, and returns the blocks in
/// which `set` has a member. Each range runs from that block's first member to the block's end.
fn occupied(set: &Bitmap, len: u32) -> Vec<RangeInclusive<u32>> {
    let range = |first: u32| first..=first | (len - 1);
    let after =
        |last: &RangeInclusive<u32>| set.range(last.end().checked_add(1)?..).next().map(range);
    std::iter::successors(set.iter().next().map(range), after).collect()
}
