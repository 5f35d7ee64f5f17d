//! Rows of separated fields, read a column at a time.
//!
//! Each job has a plain parser, which defines what is valid, and a vector kernel for the usual case,
//! which passes on what it can't judge: `plain` and `scan` for rows, `number` and `digits` for numbers.

mod digits;
mod error;
mod fields;
mod layout;
mod number;
mod plain;
mod reader;
mod rows;
mod scan;
mod skipped;
mod table;
#[cfg(any(test, fuzzing))]
pub(crate) mod tests;
mod values;

pub use error::{TableError, TableSetting, excerpt};
pub use fields::Fields;
pub(crate) use fields::{GROUP, Spans};
pub(crate) use layout::Layout;
pub use number::DecimalMark;
pub(crate) use reader::Reader;
pub use rows::Rows;
pub use skipped::{Skipped, SkippedLine, SkippedLines};
pub use table::{Column, Table};
