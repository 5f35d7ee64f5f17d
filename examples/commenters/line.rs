//! The parts of a comment line.

use common::Result;
use linefold::{BoxError, Chunk, Time, excerpt};
use memchr::{memchr, memmem};

use crate::summary::Comment;

/// The longest needle that `memmem` looks for with vector code alone.
const SOUGHT: usize = 32;

/// The lines of a file that has CR but no LF, and so is one chunk. Elsewhere CR may be in a comment.
pub fn cr_lines<'c>(chunk: &'c Chunk<'_>) -> Option<impl Iterator<Item = &'c [u8]>> {
    let ends_in_cr = chunk.is_first() && chunk.contains(&b'\r') && !chunk.contains(&b'\n');
    ends_in_cr.then(|| chunk.strip_suffix(b"\r").unwrap_or(chunk).split(|&byte| byte == b'\r'))
}

/// What comes before the fields.
pub struct Marker<'a> {
    start: memmem::Finder<'a>,
    whole: memmem::Finder<'a>,
}

impl<'a> Marker<'a> {
    pub fn new(text: &'a str) -> Self {
        let start = &text.as_bytes()[..text.len().min(SOUGHT)];
        Self { start: memmem::Finder::new(start), whole: memmem::Finder::new(text) }
    }

    /// What follows the first marker in `line`.
    #[inline]
    pub fn fields<'l>(&self, line: &'l [u8]) -> Option<&'l [u8]> {
        let (marker, line) = (self.whole.needle(), &line[self.start.find(line)?..]);
        line.strip_prefix(marker).or_else(|| Some(&line[self.whole.find(line)? + marker.len()..]))
    }
}

/// Reads `2022-09-09 20:36:37,user,comment` as a user's name and a comment.
#[inline(always)]
pub fn parse(fields: &[u8]) -> Result<(&str, Comment)> {
    if let Some((time, [b',', rest @ ..])) = split_time(fields)
        && let Some(comma) = memchr(b',', rest)
        && let Ok(name) = str::from_utf8(&rest[..comma])
    {
        return Ok((name, Comment::new(time, &rest[comma + 1..])));
    }
    Err(fault(fields))
}

/// Takes a date with its time, and the spaces around them, off the start of `text`.
#[inline(always)]
fn split_time(text: &[u8]) -> Option<(Time, &[u8])> {
    let (time, rest) = Time::split_prefix(text.trim_ascii_start())?;
    let has_clock = text[..text.len() - rest.len()].iter().rev().any(|&byte| byte == b':');
    has_clock.then_some((time, rest.trim_ascii_start()))
}

#[cold]
fn fault(fields: &[u8]) -> BoxError {
    let message = match Vec::from_iter(fields.splitn(3, |&byte| byte == b','))[..] {
        [time, name, _] => match split_time(time) {
            Some((_, [])) => {
                return linefold::table::TableError::NotUtf8 { text: excerpt(name) }.into();
            }
            _ => format!("\"{}\" is not a time such as 2022-09-09 20:36:37", excerpt(time)),
        },
        _ => format!("expected a time, a user and a comment in \"{}\"", excerpt(fields)),
    };
    message.into()
}
