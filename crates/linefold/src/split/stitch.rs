//! Joining a file's blocks, in order, into chunks of whole records.
//!
//! [`Stitcher::push`] takes each block through these steps:
//!
//! 1. Put the *carry*, the unfinished record from earlier blocks, in front of it.
//! 2. If reading has just begun, drop the BOM or the terminator that precedes the first record.
//! 3. If the framing is not yet known, detect it. Until there is enough text for steps 2 and 3, all of the
//!    text becomes the carry.
//! 4. Find where the last whole record ends, and keep the rest as the new carry.
//! 5. Drop the header and the records outside the wanted range, and make a chunk of what remains.

use std::io;
use std::sync::Arc;

use super::file::{File, LineMark};
use super::header::{Header, HeaderSearch, Settled};
use super::job::OffsetRange;
use super::{Chunk, Rules, Seam};
use crate::frame::{BOM, Cutter, Survey, Top};
use crate::source::{Block, Buffer, Malformed, Text};
use crate::{Error, ErrorKind};

const INSIDE_A_RECORD: &str = "it is inside a record";

/// The result of stitching one block.
pub(crate) struct Stitched<'a> {
    /// The block's index, counted from 0 in each job.
    pub(crate) index: u64,
    /// The records that end in the block, if any are wanted.
    pub(crate) chunk: Option<Chunk<'a>>,
    /// An error that lies after the records of `chunk`.
    pub(crate) error: Option<Error>,
    /// Whether this is the job's last block, because the file or the range has ended, or by an error.
    pub(crate) is_last: bool,
}

/// A block, with what its worker found out about it before its turn.
pub(super) struct LoadedBlock<'a> {
    pub(super) block: Block<'a>,
    /// `None` if the file's framing was not yet known.
    pub(super) survey: Option<Survey>,
    /// How many line ends the block has. `None` if they were not counted.
    pub(super) newlines: Option<u64>,
}

/// What may come between the place where reading begins and the first record.
#[derive(Clone, Copy)]
enum LeadIn {
    /// A byte order mark, if reading begins at the top of the file.
    Bom,
    /// The terminator before a bookmark, which has this length. It is read to check that the bookmark is
    /// between two records.
    Terminator(usize),
}

/// What one block of a file leaves for the next. Workers use it in turn, in the order of their blocks.
pub(super) struct Stitcher<'a> {
    file: Arc<File<'a>>,
    rules: Rules<'a>,
    /// The records that are wanted.
    range: OffsetRange,
    cutter: Cutter,
    /// The text after the last whole record, up to the end of the last block.
    carry: Buffer,
    /// Whole records that are held until it is known where the header ends. They come just before `carry`.
    /// It is empty once the file's header is set.
    held: Buffer,
    header_search: HeaderSearch,
    /// The offset in the file's text at which `carry` starts.
    offset: u64,
    /// The line on which `held` starts, or `carry` if nothing is held.
    mark: LineMark,
    /// What is still to be skipped before the first record.
    lead_in: Option<LeadIn>,
    /// Whether a chunk has been made. If none has by the last block, that block gives an empty one.
    has_emitted: bool,
    /// The ends of this shard, at each of which the next line break outside quotes is to be noted.
    pub(super) seams: Vec<Seam>,
}

impl<'a> Stitcher<'a> {
    /// A stitcher whose first block starts at the offset `from`.
    pub(super) fn new(
        file: Arc<File<'a>>,
        rules: &Rules<'a>,
        range: OffsetRange,
        from: u64,
    ) -> Self {
        if !rules.has_header() {
            file.header.get_or_init(Header::default);
        }
        Self {
            file,
            rules: rules.clone(),
            range,
            cutter: Cutter::new(),
            carry: Buffer::default(),
            held: Buffer::default(),
            header_search: HeaderSearch::default(),
            offset: from,
            mark: LineMark { anchor: from, newlines: 0 },
            lead_in: match from {
                0 => Some(LeadIn::Bom),
                _ => range.is_resumed.then(|| LeadIn::Terminator((range.start - from) as usize)),
            },
            has_emitted: false,
            seams: Vec::new(),
        }
    }

    pub(super) fn carried(&self) -> usize {
        self.carry.len()
    }

    /// Stitches the next block. A buffer that is no longer needed is left in `spare`.
    pub(super) fn push(&mut self, loaded: LoadedBlock<'a>, spare: &mut Buffer) -> Stitched<'a> {
        let LoadedBlock { block, mut survey, mut newlines } = loaded;
        let mut stitched =
            Stitched { index: block.index, chunk: None, error: None, is_last: block.end.is_some() };
        let text_end = block.offset + block.text.len() as u64;
        if matches!(block.end, Some(Ok(()))) && self.range.is_resumed && text_end < self.range.start
        {
            return Stitched {
                error: Some(self.cannot_resume("the input is shorter")),
                ..stitched
            };
        }
        // `survey` and `newlines` describe `text[fresh..]`, which is the new block. If text is dropped from
        // the front, or the carry has not been scanned yet, they are discarded and all is scanned here.
        let mut fresh = self.carry.len();
        let mut text = self.join(block.text, spare);
        if let Some(lead_in) = self.lead_in {
            let is_undecided = match lead_in {
                LeadIn::Bom => text.len() < BOM.len() && BOM.starts_with(&text),
                LeadIn::Terminator(len) => text.len() <= len,
            };
            if is_undecided && !stitched.is_last {
                self.move_to_carry(&mut text, 0, spare);
                return stitched;
            }
            let Some(len) = self.skip_lead_in(lead_in, &text) else {
                let error = Some(self.cannot_resume(INSIDE_A_RECORD));
                return Stitched { error, is_last: true, ..stitched };
            };
            if len + fresh > 0 {
                text.narrow(len..text.len());
                (fresh, survey, newlines) = (0, None, None);
            }
        }
        if !self.file.is_settled() {
            match self.settle(&mut text, stitched.is_last) {
                Ok(true) => (fresh, survey, newlines) = (0, None, None),
                Ok(false) => {
                    self.move_to_carry(&mut text, 0, spare);
                    return stitched;
                }
                Err(error) => {
                    // If a failed read cut the text short, that is the error to report.
                    let cause = block.end.and_then(Result::err).map(Error::io);
                    let error = cause.map_or(error, |cause| self.locate_after(cause, &text));
                    return Stitched { error: Some(error), is_last: true, ..stitched };
                }
            }
        }

        let framing = self.file.framing();
        let survey = survey.unwrap_or_else(|| Survey::of(framing, &text[fresh..]));
        let cut = self.cutter.cut(framing, &text, fresh, &survey);
        let (whole, fault) = self.check(&text, cut, block.end);
        stitched.is_last |= fault.is_some();
        // The line ends of the whole records are those of the block, plus those of the old carry, less
        // those of the new one. That saves counting the block during the turn.
        let newlines = newlines.filter(|_| whole > 0).map(|in_block| {
            let [before, after] =
                [&text[..fresh], &text[whole..]].map(|part| framing.count_line_ends(part));
            before + in_block - after
        });
        self.move_to_carry(&mut text, whole, spare);
        self.offset += whole as u64;
        let emitted = self.emit(text, newlines, &mut stitched, spare);
        stitched.error = emitted.err().or_else(|| fault.map(|error| self.locate(error)));
        stitched.is_last |= stitched.error.is_some();
        stitched
    }

    /// Returns the carry followed by `text`, and empties the carry. The shorter of the two is the one that
    /// is copied, so a record that spans many blocks takes linear time.
    fn join(&mut self, mut text: Text<'a>, spare: &mut Buffer) -> Text<'a> {
        if self.carry.len() > text.len() {
            self.carry.append(&text);
            text.recycle(spare);
            return Text::Owned(std::mem::take(&mut self.carry));
        }
        text.prepend(&self.carry, spare);
        self.carry.clear();
        text
    }

    /// Moves `text[whole..]` to the carry, which must be empty. If that is all of an owned buffer, the
    /// buffer is moved instead of copied.
    fn move_to_carry(&mut self, text: &mut Text<'a>, whole: usize, spare: &mut Buffer) {
        if let (0, Text::Owned(buffer)) = (whole, &mut *text) {
            std::mem::swap(&mut self.carry, buffer);
            std::mem::replace(text, Text::EMPTY).recycle(spare);
        } else {
            self.carry.append(&text[whole..]);
            text.narrow(0..whole);
        }
    }

    /// Skips the lead-in at the start of `text`, and returns its length. `None` if a bookmark is not
    /// preceded by a terminator.
    fn skip_lead_in(&mut self, lead_in: LeadIn, text: &[u8]) -> Option<usize> {
        self.lead_in = None;
        let len = match lead_in {
            LeadIn::Bom if text.starts_with(BOM) => {
                self.range.count_as_byte_0(BOM.len() as u64);
                BOM.len()
            }
            LeadIn::Bom => 0,
            // The file ends at the bookmark. Its last record may have had no terminator, which is fine as
            // long as nothing has been appended since.
            LeadIn::Terminator(len) if text.len() <= len => text.len(),
            LeadIn::Terminator(len) => {
                self.file.framing().is_terminator(&text[..len]).then_some(len)?
            }
        };
        self.skip(&text[..len]);
        Some(len)
    }

    /// Advances the offset and the line past `text`, which belongs to no record.
    fn skip(&mut self, text: &[u8]) {
        self.offset += text.len() as u64;
        self.mark.newlines += self.file.framing().count_line_ends(text);
    }

    /// Detects the file's framing from `text`, and takes a table's header off its front. Returns false if
    /// more text is needed for that.
    fn settle(&mut self, text: &mut Text<'a>, at_end: bool) -> Result<bool, Error> {
        let Some(settled) = self.header_search.settle(&self.rules, text, self.offset, at_end)
        else {
            return Ok(false);
        };
        let Settled { framing, header } = settled.map_err(|error| self.file.name_in(error))?;
        self.file.settle(framing);
        if let Some(header) = header {
            self.skip(&header.text);
            text.narrow(header.text.len()..text.len());
            self.file.header.get_or_init(|| header);
        }
        Ok(true)
    }

    /// Returns how many bytes of `text` are acceptable records, and the error that follows them, if any.
    ///
    /// `cut` is the length of the records that are known to be whole. `end` is set for the source's last
    /// block, where the rest is either a last record with no terminator or an error. A record longer than
    /// `max_record` is an error too, unless it starts after the range.
    fn check(
        &self,
        text: &[u8],
        cut: usize,
        end: Option<io::Result<()>>,
    ) -> (usize, Option<Error>) {
        let max = self.rules.max_record;
        // The unfinished record is already too long, wherever it may end.
        let runaway = text.len() - cut > Cutter::most_left_over(self.file.framing(), max);
        let (whole, fault) = match end {
            Some(Err(error)) => (cut, Some(Error::io(error))),
            Some(Ok(())) if !self.rules.hold_back && !runaway => {
                match self.cutter.finish(self.file.framing(), &text[cut..]) {
                    Ok(rest) => (cut + rest, None),
                    // The malformed record belongs to a later range, whose run reports it.
                    Err(_) if self.offset + cut as u64 >= self.range.end => (cut, None),
                    Err(error) => (cut, Some(error)),
                }
            }
            _ => (cut, None),
        };
        let records = if runaway { text } else { &text[..whole] };
        let is_ours = |start| {
            self.offset + (start as u64) < self.range.end || self.file.header.get().is_none()
        };
        if records.len() > max
            && let Some(long) =
                self.file.framing().spans(records).find(|span| span.end - span.start > max)
            && is_ours(long.start)
        {
            let advice =
                self.cutter.advice(self.file.framing(), &text[cut..]).filter(|_| long.start >= cut);
            return (long.start, Some(self.too_long("a record").advising(advice)));
        }
        (whole, fault)
    }

    fn too_long(&self, what: &str) -> Error {
        let message = format!("{what} is longer than max_record ({} bytes)", self.rules.max_record);
        Error::new(ErrorKind::RecordTooLong, message)
    }

    fn cannot_resume(&self, why: &str) -> Error {
        let message = format!("cannot resume at byte {}: {why}", self.range.start);
        self.file.name_in(Error::new(ErrorKind::Settings, message))
    }

    /// Points `error` at the unfinished record. An error about the file as a whole, such as an unsupported
    /// format or a failed first read, gets only the file's name.
    fn locate(&self, error: Error) -> Error {
        let offset = self.offset;
        match error.kind() {
            ErrorKind::Unsupported => self.file.name_in(error),
            ErrorKind::Io if offset == 0 && !Malformed::is_cause_of(&error) => {
                self.file.name_in(error)
            }
            _ => self.file.locate(error, offset, self.mark),
        }
    }

    /// Points `error` at the last line of `text`, which is all that has been read of the file.
    fn locate_after(&mut self, error: Error, text: &[u8]) -> Error {
        self.skip(Top::new(text, false).text);
        self.locate(error)
    }

    /// Stores the block's chunk in `stitched`, and marks that as the last if the range has ended.
    ///
    /// `text` is whole records that end at `self.offset`, and `newlines` is the number of line ends in it,
    /// if known. The header and any records outside the range are left out of the chunk.
    fn emit(
        &mut self,
        mut text: Text<'a>,
        mut newlines: Option<u64>,
        stitched: &mut Stitched<'a>,
        spare: &mut Buffer,
    ) -> Result<(), Error> {
        let header_end = match self.file.header.get() {
            Some(header) => header.end,
            None => {
                if !self.held.is_empty() {
                    self.held.append(&text);
                    text.recycle(spare);
                    (text, newlines) = (Text::Owned(std::mem::take(&mut self.held)), None);
                }
                let Some(end) = self.find_header(&text, stitched.is_last)? else {
                    self.held = text.into_buffer();
                    return Ok(());
                };
                end
            }
        };
        let (offset, mark) = (self.offset - text.len() as u64, self.mark);
        // If an end of the shard lies in this text, note the row boundary there.
        for seam in self.seams.iter().filter(|seam| (offset..self.offset).contains(&(seam.cut - 1)))
        {
            let found = self.file.framing().row_end_from(&text, (seam.cut - 1 - offset) as usize);
            if let Some((seams, at)) = self.rules.seams.as_ref().zip(found) {
                seams.note(Seam { row_end: offset + at as u64, ..*seam });
            }
        }
        if self.file.is_counting() {
            self.mark.newlines +=
                newlines.unwrap_or_else(|| self.file.framing().count_line_ends(&text));
        } else {
            self.mark = LineMark { anchor: self.offset, newlines: 0 };
        }

        let OffsetRange { start, end, is_resumed } = self.range;
        let mut chunk = Chunk::new(text, Arc::clone(&self.file), offset, mark);
        chunk.skip(chunk.boundary_from(start.max(header_end)));
        if is_resumed && offset.max(header_end) < start && start < chunk.offset {
            return Err(self.cannot_resume(INSIDE_A_RECORD));
        }
        chunk.truncate(chunk.boundary_from(end));
        // A resumed run reads as far as its bookmark even if the range ends sooner, to check the bookmark.
        stitched.is_last |= self.offset >= end && (self.offset >= start || !is_resumed);
        if chunk.is_empty() && (self.has_emitted || !stitched.is_last) {
            chunk.recycle(spare);
            return Ok(());
        }
        if is_resumed {
            // A held-back record may begin before the bookmark, which must not move backwards.
            chunk.offset = chunk.offset.max(start);
        }
        chunk.is_first = !self.has_emitted && start == 0;
        self.has_emitted = true;
        stitched.chunk = Some(chunk);
        Ok(())
    }

    /// Looks for the header in `start`, the file's whole records so far, and stores it in the file. Returns
    /// the offset at which it ends, or `None` if more records are needed to tell.
    fn find_header(&mut self, start: &[u8], at_end: bool) -> Result<Option<u64>, Error> {
        let (max_record, framing) = (self.rules.max_record, self.file.framing());
        let offset = self.offset - start.len() as u64;
        let rule = self.rules.header.as_ref().expect("a file with no rule has no header to find");
        let Some(text) = self.header_search.find_in_records(rule, framing, start, at_end) else {
            return match start.len() <= self.rules.ordinary_len().max(max_record) {
                true => Ok(None),
                false => Err(self.file.locate(self.too_long("the header"), offset, self.mark)),
            };
        };
        if let Err((at, error)) = framing.check(text) {
            let mark = self.mark.plus(framing.count_line_ends(&text[..at]));
            return Err(self.file.locate(error, offset + at as u64, mark));
        }
        let header =
            || Header { text: text.to_vec(), end: offset + text.len() as u64, table: None };
        Ok(Some(self.file.header.get_or_init(header).end))
    }
}
