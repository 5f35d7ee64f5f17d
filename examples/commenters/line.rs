//! Finds the marker in a line of the log, and parses the comment that follows it.

use common::Result;
use linefold::table::TableError;
use linefold::{BoxError, Chunk, Time, excerpt};
use memchr::{memchr, memmem};

use crate::summary::Comment;

/// The longest needle that `memmem` looks for with vector code alone.
const FAST_NEEDLE_LEN: usize = 32;

/// Splits a file whose lines end in CR alone. Such a file has no LF, and so arrives as one chunk. Returns
/// `None` for any other chunk, where a CR may be part of a comment.
pub fn cr_lines<'c>(chunk: &'c Chunk<'_>) -> Option<impl Iterator<Item = &'c [u8]>> {
    let ends_in_cr = chunk.is_first() && chunk.contains(&b'\r') && !chunk.contains(&b'\n');
    ends_in_cr.then(|| chunk.strip_suffix(b"\r").unwrap_or(chunk).split(|&byte| byte == b'\r'))
}

/// A searcher for the text that comes before the fields of a comment line.
pub struct Marker<'a> {
    /// Finds the marker's first [`FAST_NEEDLE_LEN`] bytes, which is quicker than finding a long marker.
    start: memmem::Finder<'a>,
    /// Finds the whole marker. It is used only if the first match of `start` is not followed by the rest.
    whole: memmem::Finder<'a>,
}

impl<'a> Marker<'a> {
    pub fn new(text: &'a str) -> Self {
        let start = &text.as_bytes()[..text.len().min(FAST_NEEDLE_LEN)];
        Self { start: memmem::Finder::new(start), whole: memmem::Finder::new(text) }
    }

    /// What follows the first marker in `line`.
    #[inline]
    pub fn fields<'l>(&self, line: &'l [u8]) -> Option<&'l [u8]> {
        let (marker, line) = (self.whole.needle(), &line[self.start.find(line)?..]);
        line.strip_prefix(marker).or_else(|| Some(&line[self.whole.find(line)? + marker.len()..]))
    }
}

/// Reads `2022-09-09 20:36:37,user,comment` as a user's name and a comment. The name is not checked.
#[inline(always)]
pub fn parse(fields: &[u8]) -> Result<(&[u8], Comment)> {
    if let Some((time, [b',', rest @ ..])) = split_time(fields)
        && let Some(comma) = memchr(b',', rest)
    {
        return Ok((&rest[..comma], Comment::new(time, &rest[comma + 1..])));
    }
    Err(parse_error(fields))
}

/// Fails at the first of these comments from `chunk` whose user's name is not UTF-8.
pub fn check_names(chunk: &Chunk<'_>, comments: &[(&[u8], Comment)]) -> Result {
    match comments.iter().find(|(name, _)| str::from_utf8(name).is_err()) {
        Some((name, _)) => {
            Err(chunk.error_at(name, TableError::NotUtf8 { text: excerpt(name) }).into())
        }
        None => Ok(()),
    }
}

/// Parses a date with a time of day at the start of `text`, and returns it with the text after it. Spaces
/// around it are skipped.
#[inline(always)]
fn split_time(text: &[u8]) -> Option<(Time, &[u8])> {
    let (time, rest) = Time::split_prefix(text.trim_ascii_start())?;
    let has_clock = text[..text.len() - rest.len()].iter().rev().any(|&byte| byte == b':');
    has_clock.then_some((time, rest.trim_ascii_start()))
}

/// The error for `fields` that [`parse`] could not read, which says what is wrong with them.
#[cold]
fn parse_error(fields: &[u8]) -> BoxError {
    let message = match Vec::from_iter(fields.splitn(3, |&byte| byte == b','))[..] {
        [time, _, _] => format!("\"{}\" is not a time such as 2022-09-09 20:36:37", excerpt(time)),
        _ => format!("expected a time, a user and a comment in \"{}\"", excerpt(fields)),
    };
    message.into()
}
