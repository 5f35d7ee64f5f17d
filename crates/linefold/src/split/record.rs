//! One record of a chunk or a batch.

use std::fmt;
use std::iter::FusedIterator;
use std::ops::Deref;
use std::path::Path;

use super::Chunk;
use crate::frame::{RecordSpans, Span};
use crate::{Bookmark, BoxError, Error};

/// One record. It derefs to its bytes, without the terminator.
///
/// ```
/// let mut found = Vec::new();
/// linefold::Input::bytes("a\r\nbc\n").records().map_ordered(
///     |record| Ok((record.line()?, record.offset(), record.text()?.to_owned())),
///     |position, _| Ok(found.push(position)),
/// )?;
/// assert_eq!(found, [(1, 0, "a".into()), (2, 3, "bc".into())]);
/// # Ok::<(), linefold::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Record<'c> {
    bytes: &'c [u8],
    terminator_len: usize,
    chunk: &'c Chunk<'c>,
}

impl<'c> Record<'c> {
    #[inline(always)]
    pub(super) fn new(chunk: &'c Chunk<'c>, text: &'c [u8], span: Span) -> Self {
        Self { bytes: &text[span.start..span.end], terminator_len: span.next - span.end, chunk }
    }

    /// The memory address just after the terminator. The difference of two is a length in the file, and is
    /// quicker to work out than their offsets.
    #[inline(always)]
    pub(crate) fn end_address(&self) -> usize {
        self.bytes.as_ptr_range().end.addr() + self.terminator_len
    }

    /// The bytes, without the terminator, for as long as the chunk lives.
    #[inline]
    pub fn bytes(&self) -> &'c [u8] {
        self.bytes
    }

    /// The bytes as a string.
    ///
    /// # Errors
    ///
    /// If they aren't UTF-8.
    #[inline]
    pub fn text(&self) -> Result<&'c str, Error> {
        self.chunk.text_of(self.bytes)
    }

    /// What ended the record. Empty for a last record that had nothing after it.
    #[inline]
    pub fn terminator(&self) -> &'c [u8] {
        let chunk: &'c [u8] = self.chunk;
        &chunk[self.bytes.as_ptr_range().end.addr() - chunk.as_ptr().addr()..]
            [..self.terminator_len]
    }

    /// The lines of a record that has several, without their LF or CRLF.
    pub fn lines(&self) -> impl Iterator<Item = &'c [u8]> + use<'c> {
        // Unlike the lines of a chunk, these are few, and a last blank one counts.
        let (bytes, mut start) = (self.bytes, 0);
        memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]).map(move |end| {
            let line = &bytes[std::mem::replace(&mut start, end + 1)..end];
            line.strip_suffix(b"\r").filter(|_| end < bytes.len()).unwrap_or(line)
        })
    }

    /// The chunk that the record is in. In a [batch](crate::RecordBatch), that is a run of the batch's
    /// records from one file.
    #[inline]
    pub fn chunk(&self) -> &'c Chunk<'c> {
        self.chunk
    }

    /// The file's path, or the name that its input was given.
    pub fn path(&self) -> Option<&'c Path> {
        self.chunk.path()
    }

    /// Which file the record is from, as [`Chunk::file_index`] numbers them.
    #[inline]
    pub fn file_index(&self) -> usize {
        self.chunk.file_index()
    }

    /// The [header](Chunk::header) of the record's file, with its terminators.
    pub fn header(&self) -> &'c [u8] {
        self.chunk.header()
    }

    /// Gives `cause` this record's path, line and offset. Without this, an error from a closure that
    /// takes a whole chunk or batch names all of its lines.
    #[cold]
    pub fn error(&self, cause: impl Into<BoxError>) -> Error {
        self.chunk.error_at(self.bytes, cause)
    }

    /// Where the record starts in its file's text.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.chunk.offset_of(self.bytes)
    }

    /// The line on which the record starts, counted from 1.
    ///
    /// # Errors
    ///
    /// As for [`Chunk::line_of`].
    pub fn line(&self) -> Result<u64, Error> {
        self.chunk.line_of(self.bytes)
    }

    /// Where a run can [resume](crate::Input::resume) after this record.
    #[inline]
    pub fn bookmark(&self) -> Bookmark {
        let offset = self.offset() + (self.bytes.len() + self.terminator_len) as u64;
        Bookmark { file: self.chunk.file_index(), offset }
    }
}

impl Deref for Record<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.bytes
    }
}

impl AsRef<[u8]> for Record<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self.bytes
    }
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.bytes.escape_ascii())
    }
}

/// The iterator of [`Chunk::records`].
pub struct Records<'c> {
    chunk: &'c Chunk<'c>,
    text: &'c [u8],
    spans: RecordSpans<'c>,
}

impl<'c> Records<'c> {
    #[inline]
    pub(super) fn new(chunk: &'c Chunk<'c>) -> Self {
        Self { chunk, text: chunk, spans: chunk.spans() }
    }

    /// As `Iterator::try_fold`, but with a faster loop for lines. Stable Rust doesn't let an iterator
    /// override that method.
    #[inline(always)]
    pub(crate) fn try_fold_quickly<B, E>(
        mut self,
        init: B,
        mut fold: impl FnMut(B, Record<'c>) -> Result<B, E>,
    ) -> Result<B, E> {
        let chunk = self.chunk;
        match self.spans {
            RecordSpans::Lines(lines) => lines.try_fold_lines(
                init,
                #[inline(always)]
                |folded, bytes, terminator_len| {
                    fold(folded, Record { bytes, terminator_len, chunk })
                },
            ),
            RecordSpans::Other(_) => self.try_fold(init, fold),
        }
    }
}

impl<'c> Iterator for Records<'c> {
    type Item = Record<'c>;

    #[inline(always)]
    fn next(&mut self) -> Option<Record<'c>> {
        self.spans.next().map(|span| Record::new(self.chunk, self.text, span))
    }

    fn count(self) -> usize {
        self.spans.count()
    }
}

impl FusedIterator for Records<'_> {}

impl fmt::Debug for Records<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records").field("chunk", self.chunk).finish_non_exhaustive()
    }
}
