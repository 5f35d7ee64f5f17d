//! Containers that accumulate a run's results: maps, sets, sums and summaries. None of them does any I/O.

pub mod bitmap;
mod buckets;
mod float_sum;
mod float_summary;
mod grouping;
mod huge_pages;
pub mod key_map;
mod long_sum;
mod merge;
mod partitioned;
mod seen;
#[cfg(test)]
mod sum_tests;
mod summary;
mod top_k;

pub use bitmap::Bitmap;
pub(crate) use buckets::{buckets, for_each_locked, scatter};
pub use float_sum::FloatSum;
pub use float_summary::FloatSummary;
pub use key_map::KeyMap;
pub use merge::Merge;
pub(crate) use merge::for_tuples;
pub use partitioned::Partitioned;
pub use seen::KeyedOutput;
pub(crate) use seen::Seen;
pub use summary::Summary;
pub use top_k::TopK;
