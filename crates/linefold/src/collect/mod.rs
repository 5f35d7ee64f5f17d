//! What results go into.

pub mod bitmap;
mod buckets;
pub mod key_map;
mod partitioned;
mod top_k;

pub use bitmap::Bitmap;
pub use key_map::KeyMap;
pub use partitioned::Partitioned;
pub use top_k::TopK;
