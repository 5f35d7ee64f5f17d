//! What the example programs share: flags, errors, the progress bar and made-up input.

#![forbid(unsafe_code)]

mod advice;
mod exit;
mod files;
mod framing;
pub mod generate;
mod input;
mod meter;
mod output;
mod parallel;
mod partial;
pub mod sets;
mod signals;
mod table;

pub use exit::{Usage, escape_controls, main, note};
pub use files::{draft, in_file, lock, open_stream, try_lock, write_whole};
pub use framing::FramingArgs;
pub use input::{InputArgs, parse_size, source};
pub use output::{stdout, write_pieces};
pub use parallel::in_parallel;
pub use partial::{PartialArgs, Step, fields};
pub use signals::{clean_up_on_signal, on_first_signal};
pub use table::{MissingArgs, TableArgs, parse_place, places, table_of};

/// What a program's steps return.
pub type Result<T = ()> = std::result::Result<T, linefold::BoxError>;

/// Runs the Rust in the README and the manual as tests.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/cluster.md")]
struct Manual;
