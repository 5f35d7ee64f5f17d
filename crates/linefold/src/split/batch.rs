//! Copies of consecutive records, which outlive the chunks that they came from.
//!
//! A batch copies its records into one buffer, just as they are in the input. A *stretch* is a part of that
//! buffer that is an unbroken copy from one file. The batch presents each stretch as a [`Chunk`] of its
//! own, so its records are ordinary [`Record`]s, and find their lines and offsets as any others do.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::file::{File, LineMark};
use crate::frame::Span;
use crate::source::Text;
use crate::{Bookmark, BoxError, Chunk, Error, Record};

/// Blank lines and comments may lie between the records of CSV. Up to this many bytes of them are copied
/// too, which takes less memory than to start another stretch.
const LONGEST_GAP: u64 = 128;

/// One record of a [`RecordBatch`].
pub type BatchRecord<'b> = Record<'b>;

/// Consecutive records, from one file or several, as [`ByBatch`](crate::ByBatch) gives them.
///
/// It is never empty. The records lie in one buffer, which later batches reuse.
pub struct RecordBatch<'a> {
    index: u64,
    text: Arc<Vec<u8>>,
    /// One view of `text` for each stretch. Together they cover it, in order.
    chunks: Vec<Chunk<'a>>,
    positions: Vec<RecordPosition>,
    /// The records with one LF after each, made when first asked for. `None` if `text` already has that
    /// form.
    with_line_feeds: Option<OnceLock<Vec<u8>>>,
}

/// Where one record is in a batch.
struct RecordPosition {
    /// Where the record is in the batch's text.
    span: Span,
    /// Which of the batch's stretches has it.
    stretch: usize,
}

impl<'a> RecordBatch<'a> {
    /// Which batch of this run it is, counted from 0.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// The records, each followed by one LF, whatever ended it in the input.
    pub fn bytes(&self) -> &[u8] {
        let Some(copy) = &self.with_line_feeds else { return &self.text };
        copy.get_or_init(|| {
            let mut copy = Vec::with_capacity(self.text.len() + self.chunks.len());
            for record in self.records() {
                copy.extend_from_slice(&record);
                copy.push(b'\n');
            }
            copy
        })
    }

    /// The records, in input order.
    pub fn records(&self) -> impl ExactSizeIterator<Item = Record<'_>> + DoubleEndedIterator {
        (0..self.positions.len()).map(|index| self.record(index))
    }

    /// The record at `index`, such as one that a server's reply points to.
    ///
    /// # Panics
    ///
    /// If the batch has no such record.
    #[inline]
    pub fn record(&self, index: usize) -> Record<'_> {
        let RecordPosition { span, stretch } = self.positions[index];
        Record::new(&self.chunks[stretch], &self.text, span)
    }

    /// Where a run can [resume](crate::Input::resume) after this batch.
    pub fn bookmark(&self) -> Bookmark {
        self.record(self.positions.len() - 1).bookmark()
    }

    /// Turns a closure's `cause` into the run's error. If the closure has not located it already, it points
    /// at the batch's lines, or those from its first file if it has several.
    pub(crate) fn blame(&self, cause: BoxError) -> Error {
        Error::from_closure(cause, |error| {
            let first = &self.chunks[0];
            let mut error = first.locate(error, 0);
            let last = self.records().take_while(|it| it.file_index() == first.file_index()).last();
            let last_line = last.and_then(|last| last.line().ok());
            error.0.last_line = last_line.filter(|&last| Some(last) > error.line());
            error
        })
    }

    /// Empties the batch for another use, and keeps its memory.
    pub(crate) fn recycle(self) -> BatchBuilder<'a> {
        let Self { text, chunks, mut positions, .. } = self;
        drop(chunks);
        let mut text = Arc::into_inner(text).unwrap_or_default();
        text.clear();
        positions.clear();
        BatchBuilder { text, positions, ..BatchBuilder::default() }
    }
}

impl fmt::Debug for RecordBatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut batch = f.debug_struct("RecordBatch");
        batch.field("index", &self.index).field("records", &self.positions.len());
        batch.field("bookmark", &self.bookmark()).finish_non_exhaustive()
    }
}

/// A batch that is being filled.
#[derive(Default)]
pub(crate) struct BatchBuilder<'a> {
    text: Vec<u8>,
    stretches: Vec<Stretch<'a>>,
    positions: Vec<RecordPosition>,
    /// The records' total length, without their terminators.
    record_bytes: usize,
    /// Whether `text` has anything but the records and one LF after each.
    is_irregular: bool,
}

/// A part of a batch's text that is an unbroken copy from one file. It ends where the next starts.
struct Stretch<'a> {
    /// Where it starts in the batch's text.
    start: usize,
    file: Arc<File<'a>>,
    /// Where it starts in the file.
    offset: u64,
    line: LineMark,
}

impl<'a> BatchBuilder<'a> {
    pub(crate) fn len(&self) -> usize {
        self.positions.len()
    }

    pub(crate) fn record_bytes(&self) -> usize {
        self.record_bytes
    }

    /// Adds the next record of the input, whose chunk is from `origin`.
    #[inline]
    pub(crate) fn push(&mut self, record: Record<'_>, origin: &ChunkOrigin<'a>) {
        let (chunk, terminator) = (record.chunk(), record.terminator());
        let at = chunk.index_of(&record).expect("a record is in its chunk");
        let offset = chunk.offset + at as u64;
        // The record extends the last stretch if that is from the same file, and the gap between them is
        // short and lies within this chunk, from which it is copied. Otherwise a new stretch starts.
        let gap = self.stretches.last().filter(|last| Arc::ptr_eq(&last.file, &origin.file));
        let gap = gap.map(|last| offset - last.offset - (self.text.len() - last.start) as u64);
        let gap = gap.filter(|&gap| gap <= LONGEST_GAP.min(at as u64)).unwrap_or_else(|| {
            let (start, file) = (self.text.len(), Arc::clone(&origin.file));
            let line = origin.first_line.plus(chunk.newlines_before(at));
            self.stretches.push(Stretch { start, file, offset, line });
            0
        }) as usize;
        let start = self.text.len() + gap;
        self.text.extend_from_slice(&chunk[at - gap..at + record.len() + terminator.len()]);
        let span = Span { start, end: start + record.len(), next: self.text.len() };
        self.positions.push(RecordPosition { span, stretch: self.stretches.len() - 1 });
        self.record_bytes += record.len();
        self.is_irregular |= gap > 0 || terminator != b"\n";
    }

    pub(crate) fn finish(self, index: u64) -> RecordBatch<'a> {
        let Self { text, stretches, positions, is_irregular, .. } = self;
        let ends = stretches.iter().skip(1).map(|next| next.start).chain([text.len()]);
        let text = Arc::new(text);
        let view = |(stretch, end): (&Stretch<'a>, usize)| {
            let text = Text::Shared(text.clone(), stretch.start..end);
            Chunk::new(text, Arc::clone(&stretch.file), stretch.offset, stretch.line)
        };
        let chunks = stretches.iter().zip(ends).map(view).collect();
        let with_line_feeds = is_irregular.then(OnceLock::new);
        RecordBatch { index, text, chunks, positions, with_line_feeds }
    }
}

/// What a copy of a chunk's records needs in order to name their file and lines.
///
/// Lines are counted here as the chunks go by, so that a batch need not keep its files open to count them
/// later. One batch may have records of thousands of files.
pub(crate) struct ChunkOrigin<'a> {
    file: Arc<File<'a>>,
    /// The line that the chunk starts on.
    first_line: LineMark,
    /// The line that the file's next chunk will start on.
    next_line: LineMark,
}

impl<'a> ChunkOrigin<'a> {
    /// Updates `last` to describe `chunk`, and returns it. It must be called for each chunk that isn't
    /// empty, in input order.
    pub(crate) fn advance<'o>(last: &'o mut Option<Self>, chunk: &Chunk<'a>) -> &'o Self {
        let (file, first_line) = match last.take() {
            Some(last) if last.file.index == chunk.file.index => (last.file, last.next_line),
            // The lines before this chunk were not counted, as when a run starts in the middle of a file.
            // The file then stays open, so that they can be counted later.
            _ if chunk.mark.anchor > 0 => (Arc::clone(&chunk.file), chunk.mark),
            _ => (Arc::new(chunk.file.closed_copy()), chunk.mark),
        };
        let next_line = first_line.plus(chunk.framing().count_line_ends(chunk));
        last.insert(Self { file, first_line, next_line })
    }
}
