//! JSON Lines: each line is a JSON value, and a column is a path into it.
//!
//! There are two parsers. The one in `plain` is ordinary recursive descent. It alone defines what is
//! valid and words the errors. The vector `kernel` is much faster, but only accepts lines whose keys
//! and punctuation it has seen before. It never reports an error: it *declines* a line, which then goes
//! to the plain parser, and if that finds the line good, the kernel learns it.
//!
//! To follow the mechanism, read the modules in this order:
//!
//! 1. `paths` holds the paths of the table's columns as a tree.
//! 2. `extract` finds the values at those paths with the plain parser.
//! 3. `kernel` runs an automaton over many lines at once, with the checks in `glue` and `scalars`.
//! 4. `learn` builds that automaton from good lines.
//! 5. `reader` chooses a parser for each line, and `backoff` limits the time that is lost on files that
//!    don't suit the kernel.

mod backoff;
mod extract;
mod glue;
mod kernel;
mod keys;
mod learn;
mod paths;
mod plain;
mod reader;
mod scalars;
mod single;
#[cfg(any(test, fuzzing))]
pub mod tests;

use std::sync::Arc;

use fearless_simd::Level;
use paths::PathTree;
use plain::{Invalid, Problem};
use reader::JsonReader;
pub use single::{JsonPath, check_json};

use super::lines::{LineFinder, Sample};
use super::{RowFinder, RowFormat};
use crate::table::value::Notation;
use crate::table::{Table, TableError};

/// The format of one file of JSON Lines.
#[derive(Debug)]
pub(super) struct JsonLines {
    header_len: usize,
    tree: Arc<PathTree>,
}

impl JsonLines {
    /// Fails if the file is pretty-printed JSON, or is one array on a single line. Such a line is taken
    /// for a row only if some column is a position in it.
    pub(super) fn new(table: &Table, sample: &Sample<'_>) -> Result<Self, TableError> {
        let tree = PathTree::new(table.columns.iter().map(|column| &column.place))?;
        let wants_items = tree.items_end(paths::ROOT) > 0;
        if spans_lines(sample) || is_one_line_array(sample) && !wants_items {
            return Err(TableError::NotJsonLines { is_array: sample.lines[0][0] == b'[' });
        }
        Ok(Self { header_len: sample.header_len, tree: Arc::new(tree) })
    }

    /// Whether the file seems meant to be JSON, even if some of it isn't valid.
    pub(super) fn recognizes(sample: &Sample<'_>) -> bool {
        let is_json = |line: &[u8]| match check(line) {
            Ok(()) => matches!(line[0], b'{' | b'['),
            // A second object after the first is still meant as JSON. Anything else after a whole value
            // suggests a delimited row whose first field happens to be JSON.
            Err(Invalid { at, problem: Problem::TextAfterValue }) => {
                line[0] == b'{' && line[at] == b'{'
            }
            Err(_) => line
                .strip_prefix(b"{")
                .is_some_and(|rest| matches!(rest.trim_ascii_start(), [b'"' | b'\'', ..])),
        };
        sample.is_mostly(is_json) || spans_lines(sample) || is_one_line_array(sample)
    }
}

impl RowFormat for JsonLines {
    fn header_len(&self) -> usize {
        self.header_len
    }

    fn notation(&self) -> Notation {
        Notation::PLAIN
    }

    fn finder<'a>(
        &'a self,
        level: Level,
        table: &'a Table,
        chunk: &'a [u8],
    ) -> Box<dyn RowFinder<'a> + 'a> {
        Box::new(LineFinder::new(level, table, JsonReader::new(level, &self.tree), chunk))
    }
}

fn check(text: &[u8]) -> Result<(), Invalid> {
    plain::parse(text, 0, false, &mut (), ())
}

/// Whether the file starts with an object or array that is written over several lines.
fn spans_lines(sample: &Sample<'_>) -> bool {
    let [first @ [b'{' | b'[', ..], _, ..] = sample.lines[..] else { return false };
    check(first).is_err_and(|invalid| invalid.at == first.len()) && starts_with_a_value(sample)
}

/// Whether the file's first line is an array, and there is no sign of a second.
fn is_one_line_array(sample: &Sample<'_>) -> bool {
    matches!(sample.lines[..], [[b'[', ..]]) && starts_with_a_value(sample)
}

/// Whether the sample's lines, read as one text, start with a valid value that ends at a line's end, or
/// are valid up to where the sample stops short of the file.
///
/// This tells a value that spans lines from a damaged first line.
fn starts_with_a_value(sample: &Sample<'_>) -> bool {
    let mut text = sample.lines.join(&b'\n');
    if sample.is_cut {
        // The sample may end within a literal, an escape or a character, so go back to a comma.
        text.truncate(memchr::memrchr(b',', &text).unwrap_or(text.len()));
    }
    match check(&text) {
        Ok(()) => true,
        Err(Invalid { at, problem: Problem::TextAfterValue }) => text[at - 1] == b'\n',
        Err(Invalid { at, .. }) => at == text.len() && sample.may_have_more(),
    }
}
