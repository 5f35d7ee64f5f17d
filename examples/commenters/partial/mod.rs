//! Partial results. Users are spread over a fixed number of keys, so that a shuffle has few lines.
//!
//! A line is `all` and entries `NAME,COUNT,LATEST,HASHES`. Once a merge has had all of a key's lines,
//! it is `topK` and entries `NAME,COUNT,LATEST,DISTINCT` for just the users who can reach the top K.

mod merge;
mod print;

use std::collections::BTreeMap;

pub use merge::merge;
pub use print::print;

use crate::rank::Rank;
use crate::summary::HASH_BITS;

const HASH_LEN: usize = HASH_BITS as usize / 8;

/// The keys that were merged whole, each with its users who can reach the top.
#[derive(Default)]
pub struct Finalists(BTreeMap<u64, Vec<Rank<Vec<u8>>>>);

impl Finalists {
    pub fn ranks(&self) -> impl Iterator<Item = Rank<&[u8]>> {
        self.0.values().flatten().map(|rank| rank.with_name(&rank.name.0[..]))
    }
}
