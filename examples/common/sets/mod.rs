//! Sets of numbers, as `members` and `checkins` print and store them.

mod portable;
mod text;

use std::ops::RangeInclusive;

use linefold::{Bitmap, Input};
pub use portable::{add_block, load, to_roaring, write, write_blocks};
pub use text::print;

use crate::Result;

/// Counts the numbers of `set` on `threads` threads, or on one for each core if that is 0.
///
/// The first reading of a large set does work that inserting put off, so this also speeds up any reading
/// on one thread that follows.
pub fn count(set: &Bitmap, threads: usize) -> Result<u64> {
    // One blank line stands for the numbers with each top byte.
    let tops = Input::bytes(&[b'\n'; 256]).threads(threads).chunk_size(1).records();
    let count = |top: u32| set.range(top << 24..=top << 24 | 0xFF_FFFF).count() as u64;
    Ok(tops.fold(
        || 0,
        |sum, top| {
            *sum += count(top.offset() as u32);
            Ok(())
        },
        |a, b| a + b,
    )?)
}

/// Divides all numbers into blocks of `len`, which must be a power of two, and returns the blocks in
/// which `set` has a member. Each range runs from that block's first member to the block's end.
fn occupied(set: &Bitmap, len: u32) -> Vec<RangeInclusive<u32>> {
    let range = |first: u32| first..=first | (len - 1);
    let after =
        |last: &RangeInclusive<u32>| set.range(last.end().checked_add(1)?..).next().map(range);
    std::iter::successors(set.iter().next().map(range), after).collect()
}
