//! What the example programs share: flags, errors, the progress bar and made-up input.

#![forbid(unsafe_code)]

mod exit;
mod framing;
pub mod generate;
mod input;
mod meter;
mod output;
mod table;

pub use exit::{Usage, main, note};
pub use framing::FramingArgs;
pub use input::{InputArgs, parse_size};
pub use output::{stdout, write_whole};
pub use table::TableArgs;

/// What a program's steps return.
pub type Result<T = ()> = std::result::Result<T, linefold::BoxError>;
