//! Partial results, for a job that is split over several machines.
//!
//! Users are hashed to a fixed number of keys, so that a shuffle has few lines to move. A line's value is
//! a kind followed by entries, with spaces between them. There are two kinds:
//!
//! - `all` has entries `NAME,COUNT,LATEST,HASHES`, with the hashes of the user's distinct comments in
//!   base 64.
//! - `topK`, such as `top10`, has entries `NAME,COUNT,LATEST,DISTINCT` for just the users who can still
//!   reach the top K. A merge writes it only if it has had all the lines of that key.

mod merge;
mod print;

use std::collections::BTreeMap;

pub use merge::merge;
pub use print::print;

use crate::rank::Rank;
use crate::summary::HASH_BITS;

/// The number of bytes in a comment's hash.
const HASH_LEN: usize = HASH_BITS as usize / 8;

/// For each key whose lines have all been merged, those of its users who can still reach the top.
#[derive(Default)]
pub struct Finalists(BTreeMap<u64, Vec<Rank<Vec<u8>>>>);

impl Finalists {
    pub fn ranks(&self) -> impl Iterator<Item = Rank<&[u8]>> {
        self.0.values().flatten().map(|rank| rank.with_name(&rank.name.0[..]))
    }
}
