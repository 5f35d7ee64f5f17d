//! What JSON Lines and access logs have in common: each line is a row, and `\` starts an escape.
//!
//! A [`LineFinder`] cuts a chunk into [`LineWindow`]s. The format's [`LineParser`] reads each of them,
//! and notes where each wanted field is in [`Slots`], a grid with one [`Slot`] for each row and column.
//! The finder then turns that grid into the columns that the value types parse.

mod finder;
mod sample;
mod search;
mod slots;
#[cfg(any(test, fuzzing))]
pub(super) mod tests;
mod window;

use std::ops::Range;

pub(super) use finder::LineFinder;
use memchr::memchr;
pub(super) use sample::Sample;
pub(super) use search::{next_stop, stop_bits};
pub(super) use slots::{Slot, Slots};
pub(super) use window::{LineWindow, MAX_LINES};

use crate::table::TableError;

/// Reads the lines of one format.
pub(super) trait LineParser {
    /// Finds the fields of each row of `window`, or else its fault.
    fn read(&mut self, window: &LineWindow<'_>, slots: &mut Slots);

    /// Appends `field` to `out` with its escapes undone. The result must not be longer than the field.
    fn unescape(field: &[u8], out: &mut Vec<u8>) -> Result<(), TableError>;

    /// The column names that the row `line[start..]` offers, for an error about a name that it lacks.
    fn keys(&self, line: &[u8], start: usize) -> Vec<String>;
}

/// Returns the span of the line that starts at `start`, without its line end, and the next line's
/// start.
#[inline]
pub(super) fn line_at(text: &[u8], start: usize) -> (Range<usize>, usize) {
    let Some(len) = memchr(b'\n', &text[start..]) else { return (start..text.len(), text.len()) };
    let end = start + len;
    (start..end - usize::from(text[start..end].ends_with(b"\r")), end + 1)
}

/// The offset in `line` after any BOM and blanks, or `None` if nothing else is there.
///
/// Any line may have a BOM, because files that were joined by `cat` keep theirs.
#[inline]
pub(super) fn content_start(line: &[u8]) -> Option<usize> {
    let start = if line.starts_with("\u{FEFF}".as_bytes()) { 3 } else { 0 };
    Some(start + line[start..].iter().position(|byte| !matches!(byte, b' ' | b'\t' | b'\r'))?)
}
