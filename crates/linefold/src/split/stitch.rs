//! Joining a file's blocks, in order, into chunks of whole records.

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
    pub(crate) index: u64,
    /// The records that end in the block, if any are wanted.
    pub(crate) chunk: Option<Chunk<'a>>,
    /// A fault that comes after `chunk`.
    pub(crate) error: Option<Error>,
    pub(crate) last: bool,
}

/// A block, with what could be found out about it before its turn.
pub(super) struct Loaded<'a> {
    pub(super) block: Block<'a>,
    pub(super) survey: Option<Survey>,
    pub(super) newlines: Option<u64>,
}

/// What may come before the first record.
#[derive(Clone, Copy)]
enum LeadIn {
    Bom,
    /// Of this length, before a bookmark.
    Terminator(usize),
}

pub(super) struct Stitcher<'a> {
    file: Arc<File<'a>>,
    rules: Rules<'a>,
    range: OffsetRange,
    cutter: Cutter,
    /// The unfinished record.
    carry: Buffer,
    /// Whole records, held while the header's end is unknown. They come just before `carry`.
    held: Buffer,
    header_search: HeaderSearch,
    /// Where `carry` starts.
    offset: u64,
    /// The line at which `held` starts, and so `carry` once there is a header.
    mark: LineMark,
    lead_in: Option<LeadIn>,
    has_emitted: bool,
    /// The ends of a shard at which to note the next line break outside quotes.
    pub(super) seams: Vec<Seam>,
}

impl<'a> Stitcher<'a> {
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
                _ => range.exact.then(|| LeadIn::Terminator((range.start - from) as usize)),
            },
            has_emitted: false,
            seams: Vec::new(),
        }
    }

    pub(super) fn carried(&self) -> usize {
        self.carry.len()
    }

    pub(super) fn push(&mut self, loaded: Loaded<'a>, spare: &mut Buffer) -> Stitched<'a> {
        let Loaded { block, mut survey, mut newlines } = loaded;
        let mut stitched =
            Stitched { index: block.index, chunk: None, error: None, last: block.end.is_some() };
        let text_end = block.offset + block.text.len() as u64;
        if matches!(block.end, Some(Ok(()))) && self.range.exact && text_end < self.range.start {
            return Stitched {
                error: Some(self.cannot_resume("the input is shorter")),
                ..stitched
            };
        }
        let mut fresh = self.carry.len();
        let mut text = self.join(block.text, spare);
        if let Some(lead_in) = self.lead_in {
            let is_undecided = match lead_in {
                LeadIn::Bom => text.len() < BOM.len() && BOM.starts_with(&text),
                LeadIn::Terminator(len) => text.len() <= len,
            };
            if is_undecided && !stitched.last {
                self.keep(&mut text, 0, spare);
                return stitched;
            }
            let Some(len) = self.pass_lead_in(lead_in, &text) else {
                let error = Some(self.cannot_resume(INSIDE_A_RECORD));
                return Stitched { error, last: true, ..stitched };
            };
            if len + fresh > 0 {
                text.narrow(len..text.len());
                (fresh, survey, newlines) = (0, None, None);
            }
        }
        if !self.file.is_settled() {
            match self.settle(&mut text, stitched.last) {
                Ok(true) => (fresh, survey, newlines) = (0, None, None),
                Ok(false) => {
                    self.keep(&mut text, 0, spare);
                    return stitched;
                }
                Err(error) => {
                    // Text that a failed read has cut short is not to blame.
                    let cause = block.end.and_then(Result::err).map(Error::io);
                    let error = cause.map_or(error, |cause| self.locate_after(cause, &text));
                    return Stitched { error: Some(error), last: true, ..stitched };
                }
            }
        }

        let framing = self.file.framing();
        let survey = survey.unwrap_or_else(|| Survey::of(framing, &text[fresh..]));
        let cut = self.cutter.cut(framing, &text, fresh, &survey);
        let (whole, fault) = self.check(&text, cut, block.end);
        stitched.last |= fault.is_some();
        let newlines = newlines.filter(|_| whole > 0).map(|in_block| {
            let [before, after] =
                [&text[..fresh], &text[whole..]].map(|part| framing.count_line_ends(part));
            before + in_block - after
        });
        self.keep(&mut text, whole, spare);
        self.offset += whole as u64;
        let emitted = self.emit(text, newlines, &mut stitched, spare);
        stitched.error = emitted.err().or_else(|| fault.map(|error| self.locate(error)));
        stitched.last |= stitched.error.is_some();
        stitched
    }

    /// The unfinished record and then `text`, copying whichever is shorter.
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

    /// Moves `text[whole..]` to the carry.
    fn keep(&mut self, text: &mut Text<'a>, whole: usize, spare: &mut Buffer) {
        if let (0, Text::Owned(buffer)) = (whole, &mut *text) {
            std::mem::swap(&mut self.carry, buffer);
            std::mem::replace(text, Text::EMPTY).recycle(spare);
        } else {
            self.carry.append(&text[whole..]);
            text.narrow(0..whole);
        }
    }

    /// The length of what comes before the first record, or `None` if a terminator is missing there.
    fn pass_lead_in(&mut self, lead_in: LeadIn, text: &[u8]) -> Option<usize> {
        self.lead_in = None;
        let len = match lead_in {
            LeadIn::Bom if text.starts_with(BOM) => {
                self.range.count_as_byte_0(BOM.len() as u64);
                BOM.len()
            }
            LeadIn::Bom => 0,
            // A last record needs no terminator, as long as it stays the last.
            LeadIn::Terminator(len) if text.len() <= len => text.len(),
            LeadIn::Terminator(len) => {
                self.file.framing().is_terminator(&text[..len]).then_some(len)?
            }
        };
        self.pass(&text[..len]);
        Some(len)
    }

    /// Moves over `text`, which is in no record.
    fn pass(&mut self, text: &[u8]) {
        self.offset += text.len() as u64;
        self.mark.newlines += self.file.framing().count_line_ends(text);
    }

    /// Fixes the file's framing, and takes a table's header off `text`. False if that takes more text.
    fn settle(&mut self, text: &mut Text<'a>, at_end: bool) -> Result<bool, Error> {
        let Some(settled) = self.header_search.settle(&self.rules, text, self.offset, at_end)
        else {
            return Ok(false);
        };
        let Settled { framing, header } = settled.map_err(|error| self.file.name_in(error))?;
        self.file.settle(framing);
        if let Some(header) = header {
            self.pass(&header.text);
            text.narrow(header.text.len()..text.len());
            self.file.header.get_or_init(|| header);
        }
        Ok(true)
    }

    /// How much of `text` is good records, given `cut` whole ones; and the fault after them.
    fn check(
        &self,
        text: &[u8],
        cut: usize,
        end: Option<io::Result<()>>,
    ) -> (usize, Option<Error>) {
        let max = self.rules.max_record;
        let runaway = text.len() - cut > Cutter::most_left_over(self.file.framing(), max);
        let (whole, fault) = match end {
            Some(Err(error)) => (cut, Some(Error::io(error))),
            Some(Ok(())) if !self.rules.hold_back && !runaway => {
                match self.cutter.finish(self.file.framing(), &text[cut..]) {
                    Ok(rest) => (cut + rest, None),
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

    /// Points `error` at the unfinished record.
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
        self.pass(Top::new(text, false).text);
        self.locate(error)
    }

    /// Makes the block's chunk of `text`, the whole records that end at `self.offset`, less the
    /// header and what lies outside the range.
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
                let Some(end) = self.find_header(&text, stitched.last)? else {
                    self.held = text.into_buffer();
                    return Ok(());
                };
                end
            }
        };
        let (offset, mark) = (self.offset - text.len() as u64, self.mark);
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

        let OffsetRange { start, end, exact } = self.range;
        let mut chunk = Chunk::new(text, Arc::clone(&self.file), offset, mark);
        chunk.skip(chunk.boundary_from(start.max(header_end)));
        if exact && offset.max(header_end) < start && start < chunk.offset {
            return Err(self.cannot_resume(INSIDE_A_RECORD));
        }
        chunk.truncate(chunk.boundary_from(end));
        stitched.last |= self.offset >= end && (self.offset >= start || !exact);
        if chunk.is_empty() && (self.has_emitted || !stitched.last) {
            chunk.recycle(spare);
            return Ok(());
        }
        if exact {
            // A held-back record may begin before the bookmark, which must not move backwards.
            chunk.offset = chunk.offset.max(start);
        }
        chunk.is_first = !self.has_emitted && start == 0;
        self.has_emitted = true;
        stitched.chunk = Some(chunk);
        Ok(())
    }

    /// Where the data starts, if `start`, the file's whole records so far, tells.
    fn find_header(&mut self, start: &[u8], at_end: bool) -> Result<Option<u64>, Error> {
        let (max_record, framing) = (self.rules.max_record, self.file.framing());
        let offset = self.offset - start.len() as u64;
        let rule = self.rules.header.as_ref().expect("a file with no rule has no header to find");
        let Some(text) = self.header_search.decide(rule, framing, start, at_end) else {
            return match start.len() <= self.rules.ordinary_len().max(max_record) {
                true => Ok(None),
                false => Err(self.file.locate(self.too_long("the header"), offset, self.mark)),
            };
        };
        if let Err((at, error)) = framing.check(text) {
            let newlines = self.mark.newlines + framing.count_line_ends(&text[..at]);
            return Err(self.file.locate(
                error,
                offset + at as u64,
                LineMark { newlines, ..self.mark },
            ));
        }
        let header =
            || Header { text: text.to_vec(), end: offset + text.len() as u64, table: None };
        Ok(Some(self.file.header.get_or_init(header).end))
    }
}
