//! Tables: rows of fields, which are checked and read a column at a time.
//!
//! Start at [`Table`].

// A row format in `format` only finds where the fields are, and a value type in `value` only turns
// fields into values. Each has a plain parser, which defines what is valid, and a vector kernel for
// the usual case. A kernel *declines* what it can't judge, which leaves it to the plain parser.
// `reader` puts formats and value types together.

mod column;
mod declare;
mod error;
mod field;
mod fields;
mod format;
mod presence;
mod reader;
mod rows;
mod skipped;
#[cfg(any(test, fuzzing))]
pub(crate) mod tests;
mod value;

pub use column::{Column, PathPart, Place};
pub use declare::Table;
pub use error::{TableError, excerpt};
pub(crate) use field::View;
pub use field::{Cell, Field, OptionalColumn, Row, Scalar};
pub use fields::Fields;
pub(crate) use fields::{AFTER, BEFORE, GROUP, Spans};
pub use format::TableFormat;
pub use format::json::{JsonPath, check_json};
pub(crate) use format::{RowFormat, detect};
#[cfg(fuzzing)]
pub use format::{json::tests::compare as json_tests, log::tests as log_tests};
pub(crate) use presence::{Presence, SharedPresence};
pub(crate) use reader::{Cause, Reader};
pub use rows::Rows;
pub use skipped::{Skipped, SkippedLine, SkippedLines};
pub use value::{DecimalMark, Number, Time, TimeFormat, TimeUnit};

pub use crate::error::TableSetting;
