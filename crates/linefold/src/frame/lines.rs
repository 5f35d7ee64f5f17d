//! Lines of a slice, one at a time or in chunks.

use std::convert::Infallible;
use std::fmt;
use std::iter::FusedIterator;

use memchr::memchr;

use super::Span;
use crate::simd::{self, Marks};

pub(crate) fn count_newlines(text: &[u8]) -> u64 {
    simd::count(simd::level(), text, b'\n')
}

/// The lines of `text`, without their LF or CRLF. A last line needs no line end.
///
/// ```
/// let lines: Vec<&[u8]> = linefold::lines(b"a\r\n\nb").collect();
/// assert_eq!(lines, [&b"a"[..], b"", b"b"]);
/// ```
#[inline]
pub fn lines(text: &[u8]) -> Lines<'_> {
    Lines { text, start: 0, marks: Box::new(Marks::new()), next_mark: 0, base: 0, scanned: 0 }
}

/// The iterator of [`lines`] and [`Chunk::lines`](crate::Chunk::lines).
#[derive(Clone)]
pub struct Lines<'a> {
    text: &'a [u8],
    /// Where the next line starts.
    start: usize,
    /// The offsets of the newlines in `text[base..scanned]`, counted from `base`. They are boxed so
    /// that the other fields can stay in registers.
    marks: Box<Marks>,
    /// The index in `marks` of the first newline that has not been used.
    next_mark: usize,
    base: usize,
    scanned: usize,
}

impl<'a> Lines<'a> {
    #[inline(always)]
    pub(super) fn next_span(&mut self) -> Option<Span> {
        let start = self.start;
        loop {
            if let Some(mark) = self.marks.get(self.next_mark) {
                let newline = self.base + mark;
                self.next_mark += 1;
                self.start = newline + 1;
                return Some(Span::of_line(self.text, start, newline));
            }
            let end = self.text.len();
            if self.scanned == end {
                self.start = end;
                return (start < end).then_some(Span { start, end, next: end });
            }
            self.scan_on();
        }
    }

    /// Replaces the marks by those of the next part of the text.
    #[inline(always)]
    fn scan_on(&mut self) {
        (self.base, self.next_mark) = (self.scanned, 0);
        self.scanned += self.marks.fill(simd::level(), &self.text[self.base..], b'\n');
    }

    /// Calls `fold` with each line and the length of its line end. This is faster than calling
    /// `next`, as it keeps less state.
    #[inline(always)]
    pub(crate) fn try_fold_lines<B, E>(
        mut self,
        mut folded: B,
        mut fold: impl FnMut(B, &'a [u8], usize) -> Result<B, E>,
    ) -> Result<B, E> {
        loop {
            for &mark in self.marks.starting_at(self.next_mark) {
                let newline = self.base + usize::from(mark);
                let ended = &self.text[self.start..newline];
                self.start = newline + 1;
                folded = match ended {
                    [line @ .., b'\r'] => fold(folded, line, 2)?,
                    line => fold(folded, line, 1)?,
                };
            }
            if self.scanned == self.text.len() {
                let last = &self.text[self.start..];
                return if last.is_empty() { Ok(folded) } else { fold(folded, last, 0) };
            }
            self.scan_on();
        }
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.next_span().map(|span| &self.text[span.start..span.end])
    }

    #[inline]
    fn fold<B, F: FnMut(B, &'a [u8]) -> B>(self, init: B, mut fold: F) -> B {
        let Ok(folded) =
            self.try_fold_lines(init, |folded, line, _| Ok::<_, Infallible>(fold(folded, line)));
        folded
    }

    fn count(self) -> usize {
        let rest = &self.text[self.start..];
        count_newlines(rest) as usize + usize::from(rest.last().is_some_and(|&last| last != b'\n'))
    }
}

impl FusedIterator for Lines<'_> {}

impl fmt::Debug for Lines<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lines").field("start", &self.start).finish_non_exhaustive()
    }
}

/// Cuts `text` into chunks of whole lines, for rayon or threads of your own.
///
/// Each chunk is `size` bytes and the rest of the line in which they end. Joined, the chunks are
/// `text` again.
///
/// ```
/// let chunks: Vec<&[u8]> = linefold::split(b"one\ntwo\nthree\nfour", 6).collect();
/// assert_eq!(chunks, [&b"one\ntwo\n"[..], b"three\n", b"four"]);
/// ```
pub fn split(text: &[u8], size: usize) -> Split<'_> {
    Split { rest: text, size: size.max(1) }
}

/// The iterator of [`split`].
#[derive(Clone, Debug)]
pub struct Split<'a> {
    rest: &'a [u8],
    size: usize,
}

impl<'a> Iterator for Split<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let last = self.size.min(self.rest.len()).checked_sub(1)?;
        let len = memchr(b'\n', &self.rest[last..]).map_or(self.rest.len(), |at| last + at + 1);
        self.rest.split_off(..len)
    }
}

impl FusedIterator for Split<'_> {}
