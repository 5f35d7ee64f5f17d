//! The errors of damaged files, worded alike for every format.

use std::fmt::Display;
use std::io::{self, ErrorKind};

/// The error for damaged data. `offset` counts bytes of the data in `format`, not of the text.
pub(super) fn corrupt(format: &str, offset: u64, why: impl Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("corrupt {format} data at byte {offset}: {why}"))
}

pub(super) fn cut_short(format: &str, offset: u64) -> io::Error {
    let message = corrupt(format, offset, "it is cut short").to_string();
    io::Error::new(ErrorKind::UnexpectedEof, message)
}
