//! Copies of consecutive records, each with its place in the input.

use std::fmt;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Bookmark, BoxError, Error, ErrorKind};

/// Finds a line that may take a second read of the file to know.
pub(crate) type LineFinder<'a> = Box<dyn Fn() -> Result<u64, Error> + Send + Sync + 'a>;

/// What the records of one file share.
pub(crate) struct RecordFile<'a> {
    pub(crate) index: usize,
    pub(crate) path: Option<PathBuf>,
    pub(crate) header: Vec<u8>,
    /// The line of the first record that the run read.
    pub(crate) first_line: LineFinder<'a>,
}

/// Where a record is in its file.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) offset: u64,
    /// Counted from [`RecordFile::first_line`].
    pub(crate) lines_down: u64,
}

struct Entry {
    /// Of the line feed after it in the batch's text.
    end: usize,
    /// Among the batch's files.
    file: usize,
    position: Position,
}

/// Consecutive records, from one file or several, as [`ByBatch`](crate::ByBatch) gives them.
///
/// It is never empty. The records lie in one buffer, which later batches reuse.
pub struct RecordBatch<'a> {
    index: u64,
    text: Vec<u8>,
    entries: Vec<Entry>,
    files: Vec<Arc<RecordFile<'a>>>,
    bookmark: Bookmark,
}

impl<'a> RecordBatch<'a> {
    /// Which batch of this run it is, counted from 0.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// The records, each followed by one LF, whatever ended it in the input.
    pub fn bytes(&self) -> &[u8] {
        &self.text
    }

    /// The records, in input order.
    pub fn records(&self) -> impl ExactSizeIterator<Item = BatchRecord<'_>> + DoubleEndedIterator {
        (0..self.entries.len()).map(|index| self.record(index))
    }

    /// The record at `index`, such as one that a server's reply points to.
    ///
    /// # Panics
    ///
    /// If the batch has no such record.
    #[inline]
    pub fn record(&self, index: usize) -> BatchRecord<'_> {
        let Entry { end, file, position } = self.entries[index];
        let start = index.checked_sub(1).map_or(0, |before| self.entries[before].end + 1);
        BatchRecord { bytes: &self.text[start..end], file: &self.files[file], position }
    }

    /// Where a run can [resume](crate::Input::resume) after this batch.
    pub fn bookmark(&self) -> Bookmark {
        self.bookmark
    }

    pub(crate) fn new() -> Self {
        let (text, entries, files) = Default::default();
        Self { index: 0, text, entries, files, bookmark: Bookmark::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Empties the batch for another use, and keeps its memory.
    pub(crate) fn restart(&mut self, index: u64) {
        self.index = index;
        self.text.clear();
        self.entries.clear();
        self.files.clear();
    }

    #[inline]
    pub(crate) fn push(
        &mut self,
        record: &[u8],
        file: &Arc<RecordFile<'a>>,
        position: Position,
        after: Bookmark,
    ) {
        if self.files.last().is_none_or(|last| !Arc::ptr_eq(last, file)) {
            self.files.push(Arc::clone(file));
        }
        self.text.reserve(record.len() + 1);
        self.text.extend_from_slice(record);
        self.entries.push(Entry { end: self.text.len(), file: self.files.len() - 1, position });
        self.text.push(b'\n');
        self.bookmark = after;
    }

    /// A closure's `cause` as the run's error, at the batch's lines unless the closure has placed it.
    pub(crate) fn blame(&self, cause: BoxError) -> Error {
        Error::from_closure(cause, |error| {
            let mut error = self.record(0).locate(error);
            let last = self.record(self.entries.partition_point(|entry| entry.file == 0) - 1);
            error.0.last_line = last.line().ok().filter(|&last| Some(last) > error.line());
            error
        })
    }
}

impl fmt::Debug for RecordBatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut batch = f.debug_struct("RecordBatch");
        batch.field("index", &self.index).field("records", &self.len());
        batch.field("bookmark", &self.bookmark).finish_non_exhaustive()
    }
}

/// One record of a [`RecordBatch`]. It derefs to its bytes, without the terminator.
#[derive(Clone, Copy)]
pub struct BatchRecord<'b> {
    bytes: &'b [u8],
    file: &'b RecordFile<'b>,
    position: Position,
}

impl<'b> BatchRecord<'b> {
    /// The bytes, for as long as the batch lives.
    #[inline]
    pub fn bytes(&self) -> &'b [u8] {
        self.bytes
    }

    /// The bytes as a string.
    ///
    /// # Errors
    ///
    /// If they aren't UTF-8.
    pub fn text(&self) -> Result<&'b str, Error> {
        str::from_utf8(self.bytes).map_err(|cause| self.error(cause).not_utf8())
    }

    /// The file's path, or the name that its input was given.
    pub fn path(&self) -> Option<&'b Path> {
        self.file.path.as_deref()
    }

    /// Which of the inputs the record is from, counted from 0.
    #[inline]
    pub fn file_index(&self) -> usize {
        self.file.index
    }

    /// The [header](crate::Input::header) of the record's file, with its terminators.
    pub fn header(&self) -> &'b [u8] {
        &self.file.header
    }

    /// Where the record starts in its file's text.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.position.offset
    }

    /// The line on which the record starts, counted from 1.
    ///
    /// # Errors
    ///
    /// If the run began in the middle of the file, and what came before can't be read.
    pub fn line(&self) -> Result<u64, Error> {
        Ok((self.file.first_line)()? + self.position.lines_down)
    }

    /// Gives `cause` this record's path, line and offset. A bare error names all of the batch's lines.
    #[cold]
    pub fn error(&self, cause: impl Into<BoxError>) -> Error {
        let mut error = self.locate(Error::new(ErrorKind::Closure, cause));
        error.0.placed_by_closure = true;
        error
    }

    fn locate(&self, error: Error) -> Error {
        let mut error = error.in_file(self.path());
        (error.0.offset, error.0.line) = (Some(self.offset()), self.line().ok());
        error
    }
}

impl Deref for BatchRecord<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.bytes
    }
}

impl AsRef<[u8]> for BatchRecord<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self.bytes
    }
}

impl fmt::Debug for BatchRecord<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.bytes.escape_ascii())
    }
}
