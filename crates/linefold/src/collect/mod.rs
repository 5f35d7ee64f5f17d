//! What results go into.

mod batch;
pub mod bitmap;
mod buckets;
mod grouping;
pub mod key_map;
mod partitioned;
mod summary;
mod top_k;

pub use batch::{BatchRecord, RecordBatch};
pub(crate) use batch::{Position, RecordFile};
pub use bitmap::Bitmap;
pub use key_map::KeyMap;
pub use partitioned::Partitioned;
pub use summary::Summary;
pub use top_k::TopK;
