//! Sets of numbers, as `members` and `checkins` print and store them.

mod portable;
mod text;

use std::ops::RangeInclusive;

use linefold::Bitmap;
pub use portable::{add_block, load, to_roaring, write, write_blocks};
pub use text::print;

/// Divides all numbers into blocks of `len`, which must be a power of two, and returns the blocks in
/// which `set` has a member. Each range runs from that block's first member to the block's end.
fn occupied(set: &Bitmap, len: u32) -> Vec<RangeInclusive<u32>> {
    let range = |first: u32| first..=first | (len - 1);
    let after =
        |last: &RangeInclusive<u32>| set.range(last.end().checked_add(1)?..).next().map(range);
    std::iter::successors(set.iter().next().map(range), after).collect()
}
