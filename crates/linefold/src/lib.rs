#![doc = include_str!("overview.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod bookmark;
mod collect;
mod error;
mod fingerprint;
mod frame;
pub mod group;
mod input;
mod output;
mod partial;
mod run;
pub mod save;
mod simd;
mod source;
mod split;
mod sync;
pub mod table;

pub use bookmark::Bookmark;
pub use collect::{
    Bitmap, FloatSum, FloatSummary, KeyMap, KeyedOutput, Merge, Partitioned, Summary, TopK, bitmap,
    key_map,
};
pub use error::{BoxError, Error, ErrorKind};
pub use frame::{Framing, Lines, Split, lines, split};
#[doc(inline)]
pub use group::Groups;
pub use input::{ByBatch, ByRecord, ByRow, Input};
pub use output::Output;
pub use partial::{Ledger, PartialWriter};
pub use run::{Chunks, Progress};
pub use simd::{Words, words};
pub use source::ReadAt;
#[cfg(feature = "gzip")]
pub use source::gzip::write_gzip_index;
pub use split::{BatchRecord, Chunk, Record, RecordBatch, Records};
#[doc(inline)]
pub use table::{Column, Field, Row, Rows, Table, Time, excerpt};

#[doc = include_str!("tutorial.md")]
pub mod tutorial {}

#[doc = include_str!("cookbook.md")]
pub mod cookbook {}

/// Runs the examples from the released documentation as doctests, so that they keep working.
#[cfg(doctest)]
#[doc = include_str!("../tests/released.md")]
struct Released;

/// The comparisons that the tests share with the fuzz targets. Not part of the API.
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing {
    #[cfg(feature = "gzip")]
    pub use crate::source::gzip::tests::compare as gzip;
    pub use crate::table::tests::compare as columns;
    pub use crate::table::tests::values;
    pub use crate::table::{json_tests as json, log_tests as log};
}
