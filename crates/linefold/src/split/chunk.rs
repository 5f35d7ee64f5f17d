//! What a closure is given: whole records, and where they came from.

use std::fmt;
use std::ops::Deref;
use std::path::Path;
#[cfg(feature = "csv")]
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use super::file::{File, LineMark};
use super::{Record, Records};
use crate::frame::{Checked, RecordSpans};
use crate::source::{Buffer, Text};
use crate::sync::lock;
use crate::{Bookmark, BoxError, Error, Framing, Lines};

/// Some whole records of one file, with their terminators. It derefs to their bytes.
///
/// A chunk holds no BOM and no header. A file with no records gives one empty chunk.
///
/// ```
/// linefold::Input::bytes("name\nAda\nGrace\n").header(1).for_each(|chunk| {
///     assert_eq!(chunk.header(), b"name\n");
///     let grace = chunk.lines().last().unwrap();
///     assert_eq!((chunk.line_of(grace)?, chunk.offset_of(grace)), (3, 9));
///     Ok(())
/// })?;
/// # Ok::<(), linefold::Error>(())
/// ```
pub struct Chunk<'a> {
    text: Text<'a>,
    pub(super) file: Arc<File<'a>>,
    /// Where `text` starts in the file's text.
    pub(super) offset: u64,
    /// The line that `text` starts on.
    pub(super) mark: LineMark,
    /// That line's number, once it has been asked for.
    first_line: OnceLock<u64>,
    /// An index into `text` and the number of newlines before it, from the last question about a line.
    /// The next count starts there, so asking for every line in order reads the text only once.
    counted: Mutex<(usize, u64)>,
    /// What [`check_quotes`](Self::check_quotes) found, which saves scanning for the ends of rows again.
    /// Any change to `text` must reset it.
    checked: Checked,
    pub(super) is_first: bool,
    pub(super) mate: Option<Box<Chunk<'a>>>,
    /// Whether a `csv::Error` from the closure can be taken to be about this chunk.
    #[cfg(feature = "csv")]
    pub(super) has_csv_reader: AtomicBool,
}

impl<'a> Chunk<'a> {
    /// The chunk's lines, whatever the framing, without their LF or CRLF.
    #[inline]
    pub fn lines(&self) -> Lines<'_> {
        crate::lines(self)
    }

    /// The chunk's records.
    #[inline]
    pub fn records(&self) -> Records<'_> {
        Records::new(self)
    }

    /// The records in which `search` finds something, with no work spent on the others.
    ///
    /// `search` is given the rest of the chunk, from the start of a record, and returns the offset of
    /// its first find. This is how grep is fast: one search covers many lines.
    ///
    /// ```
    /// let stars = linefold::Input::bytes("a\nb*\nc\n**\n").map_reduce(
    ///     |chunk| Ok(chunk.find_records(|rest| memchr::memchr(b'*', rest)).count()),
    ///     |a, b| a + b,
    /// )?;
    /// assert_eq!(stars, 2);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn find_records(
        &self,
        mut search: impl FnMut(&[u8]) -> Option<usize>,
    ) -> impl Iterator<Item = Record<'_>> {
        let text: &[u8] = self;
        let (mut spans, mut from) = (None, 0);
        std::iter::from_fn(move || {
            let mut found = from + search(&text[from..])?;
            let spans = spans.get_or_insert_with(|| self.spans());
            let mut span = spans.skip_to(text, from, found)?;
            // A find in a blank line or a comment of CSV is in no record.
            while found < span.start {
                found = span.start + search(&text[span.start..])?;
                if found >= span.next {
                    span = spans.skip_to(text, span.next, found)?;
                }
            }
            from = span.next;
            Some(Record::new(self, text, span))
        })
    }

    /// The bytes as a string.
    ///
    /// # Errors
    ///
    /// If they aren't UTF-8, at the line of the first byte that isn't.
    pub fn text(&self) -> Result<&str, Error> {
        self.text_of(self)
    }

    #[inline]
    pub(super) fn text_of<'s>(&self, part: &'s [u8]) -> Result<&'s str, Error> {
        str::from_utf8(part)
            .map_err(|cause| self.error_at(&part[cause.valid_up_to()..], cause).not_utf8())
    }

    /// The header of this chunk's file, with its terminators. Empty unless the input was told of one.
    pub fn header(&self) -> &[u8] {
        self.file.header.get().map_or(&[], |header| &header.text)
    }

    /// As many records of the input given to [`Input::paired_with`](crate::Input::paired_with).
    pub fn mate(&self) -> Option<&Chunk<'a>> {
        self.mate.as_deref()
    }

    /// Each record with its [mate](Self::mate).
    ///
    /// # Panics
    ///
    /// If the input isn't [paired](crate::Input::paired_with).
    pub fn pairs(&self) -> impl Iterator<Item = (Record<'_>, Record<'_>)> {
        self.records().zip(self.mate().expect("pairs need Input::paired_with").records())
    }

    /// The file's path, or the name that its input was given.
    pub fn path(&self) -> Option<&Path> {
        self.file.name.as_deref()
    }

    /// Which of the inputs the chunk is from, counted from 0.
    ///
    /// Each entry of an archive has an index of its own: entry `n` of input `i` has `i + (n << 32)`,
    /// or `i + (n << 20)` on a 32-bit system. [`Bookmark`]s compare in input order all the same.
    pub fn file_index(&self) -> usize {
        self.file.index
    }

    /// Whether this is the top of its file's data. One chunk of each file is, across all shards.
    pub fn is_first(&self) -> bool {
        self.is_first
    }

    /// Where the chunk starts in its file's text.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Where a run can [resume](crate::Input::resume) after this chunk.
    pub fn bookmark(&self) -> Bookmark {
        Bookmark { file: self.file.index, offset: self.offset + self.len() as u64 }
    }

    /// Where `part` starts in the file's text.
    ///
    /// # Panics
    ///
    /// If `part` is not a slice of this chunk.
    #[inline]
    pub fn offset_of(&self, part: &(impl AsRef<[u8]> + ?Sized)) -> u64 {
        self.offset + self.index_of(part.as_ref()).expect(NOT_A_PART) as u64
    }

    /// The line of the file on which `part` starts, counted from 1.
    ///
    /// Lines aren't counted until someone asks. The first call reads a plain file again up to this
    /// chunk; later ones only count within their own chunk.
    ///
    /// # Errors
    ///
    /// If the file can't be read again.
    ///
    /// # Panics
    ///
    /// If `part` is not a slice of this chunk.
    pub fn line_of(&self, part: &(impl AsRef<[u8]> + ?Sized)) -> Result<u64, Error> {
        self.line_at(self.index_of(part.as_ref()).expect(NOT_A_PART))
    }

    /// Gives `cause` the line and offset of `part`, a slice of this chunk.
    ///
    /// An error that a closure returns without this names all of the chunk's lines, as does one whose
    /// `part` is from elsewhere.
    ///
    /// ```
    /// let result = linefold::Input::bytes("1\n2\nx\n4\n").for_each(|chunk| {
    ///     for line in chunk.text()?.lines() {
    ///         line.parse::<u32>().map_err(|cause| chunk.error_at(line, cause))?;
    ///     }
    ///     Ok(())
    /// });
    /// assert_eq!(result.unwrap_err().line(), Some(3));
    /// ```
    #[cold]
    pub fn error_at(
        &self,
        part: &(impl AsRef<[u8]> + ?Sized),
        cause: impl Into<BoxError>,
    ) -> Error {
        let mut error = self.blame(self.index_of(part.as_ref()), cause.into());
        error.0.placed_by_closure = true;
        error
    }

    /// Turns a closure's `cause` into the run's error. If the closure has not located it already, it points
    /// at the index `at` of the text, or with `None` at all of the chunk's lines.
    #[cold]
    pub(crate) fn blame(&self, at: Option<usize>, cause: BoxError) -> Error {
        Error::from_closure(cause, |error| self.place(at, error))
    }

    fn place(&self, at: Option<usize>, mut error: Error) -> Error {
        #[cfg(feature = "csv")]
        let at = at.or_else(|| self.place_csv_error(&mut error));
        error = self.locate(error, at.unwrap_or(0));
        if at.is_none() {
            let later_lines = self.framing().count_line_ends(&self[..self.len().saturating_sub(1)]);
            error.0.last_line =
                error.line().filter(|_| later_lines > 0).map(|line| line + later_lines);
        }
        error
    }

    /// Gives `error` the path, and the offset and line of the index `at` of the text.
    pub(super) fn locate(&self, error: Error, at: usize) -> Error {
        self.file.locate(error, self.offset + at as u64, self.mark_at(at))
    }

    /// The index in the text at which `part` starts. `None` if it starts outside this chunk.
    #[inline]
    pub(crate) fn index_of(&self, part: &[u8]) -> Option<usize> {
        part.as_ptr().addr().checked_sub(self.as_ptr().addr()).filter(|&at| at <= self.len())
    }

    fn line_at(&self, at: usize) -> Result<u64, Error> {
        let first = match self.first_line.get() {
            Some(&line) => line,
            None => {
                self.file.line(self.mark).map_err(|error| self.file.name_in(Error::io(error)))?
            }
        };
        self.first_line.get_or_init(|| first);
        Ok(first + self.newlines_before(at))
    }

    /// The number of line ends in the text before the index `at`.
    pub(super) fn newlines_before(&self, at: usize) -> u64 {
        let mut counted = lock(&self.counted);
        let (from, before) = *counted;
        let newlines = match at >= from {
            true => before + self.framing().count_line_ends(&self[from..at]),
            false => before - self.framing().count_line_ends(&self[at..from]),
        };
        *counted = (at, newlines);
        newlines
    }

    fn mark_at(&self, at: usize) -> LineMark {
        self.mark.plus(self.newlines_before(at))
    }

    pub(super) fn new(text: Text<'a>, file: Arc<File<'a>>, offset: u64, mark: LineMark) -> Self {
        Self {
            text,
            file,
            offset,
            mark,
            first_line: OnceLock::new(),
            counted: Mutex::default(),
            checked: Checked::Nothing,
            is_first: false,
            mate: None,
            #[cfg(feature = "csv")]
            has_csv_reader: false.into(),
        }
    }

    #[inline]
    pub(crate) fn framing(&self) -> &Framing<'a> {
        self.file.framing()
    }

    #[inline]
    pub(super) fn spans(&self) -> RecordSpans<'_> {
        self.framing().checked_spans(self, &self.checked)
    }

    /// Checks CSV for quotes that seem to have swallowed rows. If it finds one, it truncates the chunk
    /// before that record and returns the error.
    pub(super) fn check_quotes(&mut self) -> Result<(), Error> {
        // A table checks each of its rows itself.
        if self.file.header.get().is_some_and(|header| header.table.is_some()) {
            return Ok(());
        }
        self.checked = self.framing().check(self).map_err(|(at, error)| {
            let error = self.locate(error, at);
            self.truncate(at);
            error
        })?;
        Ok(())
    }

    /// The index in the text of the first record that starts at or after the file's `offset`, or the text's
    /// length if none does.
    pub(crate) fn boundary_from(&self, offset: u64) -> usize {
        self.framing().boundary_from(self, offset.saturating_sub(self.offset))
    }

    /// The length in bytes of the first `most` records, and how many they are. If the chunk has fewer, the
    /// length is the whole chunk's.
    pub(super) fn len_of_records(&self, most: usize) -> (usize, usize) {
        let spans = self.framing().spans(self).take(most);
        let (len, found) = spans.fold((0, 0), |(_, found), span| (span.next, found + 1));
        (if found < most { self.len() } else { len }, found)
    }

    /// Drops the first `len` bytes, and moves the chunk's offset and line past them.
    pub(super) fn skip(&mut self, len: usize) {
        if len > 0 {
            self.mark = self.mark_at(len);
            (self.counted, self.checked) = Default::default();
            self.offset += len as u64;
            self.text.narrow(len..self.len());
        }
    }

    pub(super) fn truncate(&mut self, len: usize) {
        (self.counted, self.checked) = Default::default();
        self.text.narrow(0..len);
    }

    /// An empty chunk that starts where this one does, for [`append`](Self::append) to fill.
    pub(super) fn empty_copy(&self) -> Self {
        Self::new(Text::Owned(Buffer::default()), Arc::clone(&self.file), self.offset, self.mark)
    }

    pub(super) fn append(&mut self, bytes: &[u8]) {
        let Text::Owned(buffer) = &mut self.text else { unreachable!("only copies grow") };
        buffer.append(bytes);
    }

    /// Leaves the chunk's buffer, if it owns one, in `spare` for another block to use.
    pub(crate) fn recycle(self, spare: &mut Buffer) {
        self.text.recycle(spare);
    }
}

const NOT_A_PART: &str = "the slice is not part of this chunk";

impl Deref for Chunk<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.text
    }
}

impl AsRef<[u8]> for Chunk<'_> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl fmt::Debug for Chunk<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut chunk = f.debug_struct("Chunk");
        chunk.field("path", &self.path()).field("offset", &self.offset).field("len", &self.len());
        chunk.finish_non_exhaustive()
    }
}
