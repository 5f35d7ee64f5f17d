//! The start of a file, from which its dialect and header are found.
//!
//! The functions here, and their callers, return `None` if they need more of the file to answer. They
//! are then called again with more. So no answer depends on how much text had arrived when it was
//! asked for.

use std::ops::Range;

use memchr::memrchr2;

use super::dialect::{is_break, line_end_len, without_trailing_returns};
use super::row::line_len;
use super::{Dialect, Row};
use crate::simd;

/// The most text that is searched for a table's first row.
pub(crate) const TOP_LIMIT: usize = 8 << 20;

/// A sample ends after this many lines that are not blank.
pub(crate) const SAMPLE_LINES: usize = 64;
/// A sample also ends with the line that brings it to this many bytes.
pub(crate) const SAMPLE_BYTES: usize = 64 << 10;

/// The longest row that may span lines at the top of a file. A quote that stays open for longer has
/// probably been misread, so the rest of the file is not read in search of its end.
const LONGEST_QUOTE: usize = 1 << 20;

/// A file's first lines, with no BOM in front.
#[derive(Clone, Copy)]
pub(crate) struct Top<'a> {
    /// Whole lines. Only the last line of the file may lack its line end.
    pub(crate) text: &'a [u8],
    /// Whether `text` is the whole file.
    pub(crate) at_end: bool,
}

impl<'a> Top<'a> {
    /// The whole lines of `text`, which is all of the file if `at_end`.
    pub(crate) fn new(text: &'a [u8], at_end: bool) -> Self {
        let whole =
            || memrchr2(b'\n', b'\r', without_trailing_returns(text)).map_or(0, |last| last + 1);
        Self { text: if at_end { text } else { &text[..whole()] }, at_end }
    }

    /// Whether the file ends at `at`.
    pub(crate) fn ends_at(&self, at: usize) -> Option<bool> {
        (at < self.text.len() || self.at_end).then_some(at >= self.text.len())
    }

    /// The line that starts at `at`, without its line end, and the offset of the next line.
    pub(crate) fn line(&self, at: usize) -> (&'a [u8], usize) {
        let end = at + line_len(&self.text[at..]);
        (&self.text[at..end], end + line_end_len(&self.text[end..]))
    }

    /// The start of the last line before `at` that is not blank, or 0 if there is none.
    pub(crate) fn line_before(&self, at: usize) -> usize {
        let above = self.text[..at].trim_ascii_end();
        memrchr2(b'\n', b'\r', above).map_or(0, |end| end + 1)
    }

    /// The offset after the first `count` lines. The search stops early once it is past
    /// [`TOP_LIMIT`].
    pub(crate) fn after_lines(&self, mut count: usize) -> Option<usize> {
        let mut at = 0;
        while count > 0 && at <= TOP_LIMIT && !self.ends_at(at)? {
            (at, count) = (self.line(at).1, count - 1);
        }
        Some(at)
    }

    /// The number of the line that starts at `at`.
    pub(crate) fn line_number(&self, at: usize, dialect: &Dialect) -> u64 {
        simd::count(simd::level(), &self.text[..at], dialect.newline) + 1
    }

    /// The start of the first line from `at` on that has more than spaces and `separator`s.
    pub(crate) fn after_blanks(&self, at: usize, separator: u8) -> usize {
        let is_blank =
            |byte: u8| matches!(byte, b' ' | b'\t') || is_break(byte) || byte == separator;
        let blanks = self.text[at..].iter().take_while(|&&byte| is_blank(byte)).count();
        match at + blanks == self.text.len() {
            true => at + blanks,
            false => {
                memrchr2(b'\n', b'\r', &self.text[at..at + blanks]).map_or(at, |end| at + end + 1)
            }
        }
    }

    /// Reads the row at `at` into `row`. Returns false if it spans lines and is longer than
    /// [`LONGEST_QUOTE`], in which case `row` must not be trusted.
    pub(crate) fn read_row(
        &self,
        at: usize,
        dialect: &Dialect,
        row: &mut Row<'a>,
        keep: usize,
    ) -> Option<bool> {
        let text = &self.text[at..];
        row.read(text, dialect, keep);
        if row.end > LONGEST_QUOTE && line_len(text) < row.end {
            return Some(false);
        }
        let is_open = row.end == text.len() && row.fault.is_some();
        (self.at_end || !is_open).then_some(true)
    }

    /// The range of a sample that starts at `from` and has up to `lines` lines. Comments and blank
    /// lines are in the range, but are not counted.
    pub(super) fn sample(
        &self,
        from: usize,
        lines: usize,
        dialect: &Dialect,
    ) -> Option<Range<usize>> {
        let (mut at, mut counted, mut bytes) = (from, 0, 0);
        while counted < lines && bytes < SAMPLE_BYTES {
            let start = self.after_blanks(at, b' ');
            if start - from > TOP_LIMIT || self.ends_at(start)? {
                break;
            }
            let line;
            (line, at) = self.line(start);
            if line.first() != dialect.comment.as_ref() {
                (counted, bytes) = (counted + 1, bytes + line.len());
            }
        }
        Some(from..at)
    }

    /// The offset after the *preamble*: the lines at the top that start with `#` or are blank. It is
    /// 0 if no other line follows them within [`TOP_LIMIT`].
    pub(crate) fn after_preamble(&self) -> Option<usize> {
        let mut at = 0;
        loop {
            at = self.after_blanks(at, b' ');
            if at > TOP_LIMIT || self.ends_at(at)? {
                return Some(0);
            }
            if self.text[at] != b'#' {
                return Some(at);
            }
            at = self.line(at).1;
        }
    }

    /// The byte that ends the file's lines: CR if its first two rows end in CR alone, and otherwise
    /// LF.
    pub(crate) fn newline(&self, dialect: &Dialect) -> Option<u8> {
        let (mut row, mut at) = (Row::default(), 0);
        while !self.ends_at(at)? {
            let is_read = self.read_row(at, dialect, &mut row, 0)?;
            match self.text[at..][row.end..row.len] {
                _ if !is_read => return Some(b'\n'),
                [b'\r'] if at == 0 => at = row.len,
                [b'\r'] | [] => break,
                _ => return Some(b'\n'),
            }
        }
        Some(if at > 0 { b'\r' } else { b'\n' })
    }

    /// The separator that a first line such as `sep=;` declares, as it does to Excel.
    pub(crate) fn declared_separator(&self) -> Option<u8> {
        match self.text.strip_prefix(b"sep=")? {
            &[separator @ (b';' | b',' | b'\t' | b'|'), b'\r' | b'\n', ..] => Some(separator),
            _ => None,
        }
    }
}
