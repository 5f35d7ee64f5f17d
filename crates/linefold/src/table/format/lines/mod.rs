//! What JSON Lines and access logs have in common: each line is a row, and `\` starts an escape.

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

    /// Appends what `field` stands for. That is never longer than the field.
    fn unescape(field: &[u8], out: &mut Vec<u8>) -> Result<(), TableError>;

    /// The names by which columns could have read the row `line[start..]`.
    fn keys(&self, line: &[u8], start: usize) -> Vec<String>;
}

/// The line of `text` from `start` on without its line end, and where the next one starts.
#[inline]
pub(super) fn line_at(text: &[u8], start: usize) -> (Range<usize>, usize) {
    let Some(len) = memchr(b'\n', &text[start..]) else { return (start..text.len(), text.len()) };
    let end = start + len;
    (start..end - usize::from(text[start..end].ends_with(b"\r")), end + 1)
}

/// Where the content of `line` starts, unless it is blank. Files joined by `cat` have BOMs within.
#[inline]
pub(super) fn content_start(line: &[u8]) -> Option<usize> {
    let start = if line.starts_with("\u{FEFF}".as_bytes()) { 3 } else { 0 };
    Some(start + line[start..].iter().position(|byte| !matches!(byte, b' ' | b'\t' | b'\r'))?)
}
