//! One open job, from which any number of workers pull chunks.
//!
//! Each pull loads the next block, in parallel with other pulls, and then waits for its turn at the
//! [`Stitcher`], which makes a chunk of the records that end in that block. Anything that takes a pass over
//! the block is done before or after the turn where possible, since turns can't overlap.
//!
//! A job may want only a range of its file. [`Feed::start`] decides where reading must begin for that, and
//! the stitcher drops the records outside the range.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::entries::{JobScope, LaterEntries, OpenJob};
use super::file::File;
use super::job::{ALL, JobInput, OffsetRange, Part, scale};
use super::pair::Mate;
use super::seam::{self, SAMPLE_LEN, Seam, Seams, WRONG_GUESS_ADVICE};
use super::stitch::{LoadedBlock, Stitcher};
use super::turn::Turns;
use super::{Chunk, Concurrency, Job, Rules, Stitched};
use crate::Error;
use crate::frame::{BOM, Survey};
use crate::source::{Block, Blocks, Buffer, Request, Seekable, Stop, TextSource};
use crate::sync::{lock, releasing_on_panic};

/// How long a failed run reads on in a pipe, for the checksum that could explain the failure.
const PIPE_CHECK: Duration = Duration::from_millis(500);

/// A job whose file is open. All the workers that read the job share it.
pub(crate) struct Feed<'a> {
    file: Arc<File<'a>>,
    blocks: Box<dyn Blocks<'a> + 'a>,
    stitcher: Turns<Stitcher<'a>>,
    /// The second input of a pair. In a second turn, it gives each chunk an equal number of its own
    /// records.
    mate: Option<Box<Turns<Mate<'a>>>>,
    /// How many blocks it takes to reach the end of the wanted range. Later ones are read only if the last
    /// record runs on into them.
    planned_blocks: u64,
    /// How many pulls have begun.
    pulls: AtomicU64,
    /// A copy of [`Stitcher::carried`], which can be read without waiting for a turn.
    carried: AtomicUsize,
    /// The offsets in the text that progress is measured against. `None` if the whole file is read or the
    /// text's length is unknown, and progress then goes by the stored bytes.
    part: Option<Range<u64>>,
    /// The furthest offset in the text that any pull has loaded.
    text_read: AtomicU64,
    /// The same in the file's stored bytes, which may be compressed.
    stored_read: AtomicU64,
    /// Checksums have confirmed the text up to this offset.
    checked: AtomicU64,
    /// The first error that the source has reported, as [`describe`] words it.
    damage: OnceLock<String>,
    is_pipe: bool,
    /// The job's [weight](Job::weight).
    weight: Option<u64>,
    /// The entries that follow in the same archive, until [`later_jobs`](Self::later_jobs) takes them.
    later: Mutex<LaterEntries<'a>>,
    /// Set if this is a shard of CSV that has guessed where its rows start.
    guess: Option<Box<Guess<'a>>>,
}

/// What is needed to check a shard's guess at where its rows start, by reading the file from its top.
struct Guess<'a> {
    source: Seekable<'a>,
    rules: Rules<'a>,
    /// The offset at which the shard's range starts.
    cut: u64,
}

impl<'a> Feed<'a> {
    /// Opens the job's input, or its first entry if it is an archive. That may wait for a pipe, until
    /// `stop` ends the wait.
    pub(crate) fn open(
        job: Job<'a>,
        rules: &Rules<'a>,
        concurrency: Concurrency,
        stop: Stop<'_>,
    ) -> Result<Self, Error> {
        let Job { source, mate, scope } = job;
        let cached = match &source {
            JobInput::Input(source) => source.cached().cloned(),
            JobInput::Entry(..) => None,
        };
        let OpenJob { name, text: opened, scope, later } =
            Job::open(source, scope, rules, concurrency, stop)?;
        let JobScope { index, part, resume, weight, single_entry_for, is_slow } = scope;
        let resume = resume.map(|resume| resume.offset).filter(|&offset| offset > 0);
        let named = |error| Error::io(error).in_file(name.as_deref());
        let seekable = opened.seekable();
        let offsets = part
            .offsets(seekable, rules.framing_of_rows().is_local() && mate.is_none())
            .map_err(named)?;
        let plain_len = seekable.and_then(Seekable::plain_len).unwrap_or(u64::MAX);
        let mut range = OffsetRange {
            start: offsets.start,
            end: offsets.end.min(plain_len),
            is_resumed: false,
        };
        if let Some(resume) = resume.filter(|&resume| resume >= range.start) {
            (range.start, range.is_resumed) = (resume, true);
        }
        let file = Arc::new(File::new(
            index,
            name.clone(),
            rules.framing.clone(),
            rules.detects_framing(),
            seekable.cloned(),
        ));
        let text_len = seekable
            .filter(|_| offsets != ALL)
            .map(Seekable::estimate_len)
            .transpose()
            .map_err(named)?;
        let part = text_len.flatten().map(|len| offsets.start..offsets.end.min(len));
        // An error's line number would otherwise be found by reading the text again, which from a slow
        // source takes as long as the run.
        if is_slow {
            // To read the text again for an error's line would take as long as the run.
            file.start_counting();
        }
        if let Some((cached, seekable)) = cached.zip(seekable) {
            // Tell the read-ahead which text to fetch. Blocks are read whole, so the range is widened to
            // their boundaries.
            let size = rules.chunk_size as u64;
            let text = range.start / size * size..range.end.div_ceil(size).saturating_mul(size);
            seekable.announce(text, &cached).map_err(named)?;
        }

        let Some(source) = mate else {
            return Ok(Self {
                part,
                weight,
                later: later.into(),
                ..Self::start(file, opened, range, rules, concurrency)?
            });
        };
        // Records are paired by counting them, so both inputs are read from the top. `Mate` drops the pairs
        // that come before the range.
        let is_slow = source.cached().is_some();
        let scope = JobScope {
            index,
            part: Part::Range(ALL),
            resume: None,
            weight: None,
            single_entry_for,
            is_slow,
        };
        let job = Job { source: JobInput::Input(*source), mate: None, scope };
        let mate = Self::open(job, rules, Concurrency { threads: 1, ..concurrency }, stop)?;
        let mate = Mate::new(mate, range.start, offsets.end >= plain_len);
        let feed = Self::start(
            file,
            opened,
            OffsetRange { start: 0, is_resumed: false, ..range },
            rules,
            concurrency,
        )?;
        Ok(Self { part, weight, mate: Some(Box::new(Turns::new(mate))), ..feed })
    }

    /// Makes the feed for `range` of an open file, and decides where reading begins. That is:
    ///
    /// - Just before the range, if the source can skip there, the header ends before it, and a record's
    ///   start can be found there. A bookmark is such a start, and a local framing can find one anywhere.
    /// - At a guessed row start, for a shard of CSV that is allowed to guess.
    /// - Otherwise, at the top of the file.
    fn start(
        file: Arc<File<'a>>,
        opened: TextSource<'a>,
        mut range: OffsetRange,
        rules: &Rules<'a>,
        concurrency: Concurrency,
    ) -> Result<Self, Error> {
        let (mut from, mut guess) = (0, None);
        if range.start >= range.end && !range.is_resumed {
            // No record is wanted, so there is no need to read as far as the start.
            range.end = 0;
        } else if let Some(source) = opened.seekable().filter(|source| source.can_skip())
            && range.start > BOM.len() as u64
            && (range.is_resumed || rules.framing.is_local() || rules.table.is_some())
            && range.start > Self::read_header(&file, source, rules)?
            && (range.is_resumed || file.framing().is_local())
        {
            from = range.start.saturating_sub(rules.framing.lookbehind());
        } else if let Some(source) = opened.seekable()
            && let Some(row_start) = Self::guess_row_start(&file, source, range, rules)?
        {
            from = row_start;
            guess = Some(Box::new(Guess {
                source: source.clone(),
                rules: rules.clone(),
                cut: range.start,
            }));
        }
        let mut stitcher = Stitcher::new(Arc::clone(&file), rules, range, from);
        // A shard notes the row boundary at its start if it guessed that, and at its end if that is inside
        // the file, since the next shard may have guessed there.
        if let Some(seams) = &rules.seams {
            let plain_len = opened.seekable().and_then(Seekable::plain_len).unwrap_or(0);
            let start = guess.as_ref().map(|guess| Seam::new(file.index, guess.cut, true));
            let end = (1..plain_len)
                .contains(&range.end)
                .then(|| Seam::new(file.index, range.end, false));
            if let Some(guess) = start {
                seams.note(guess);
            }
            stitcher.seams.extend(start.into_iter().chain(end));
        }
        let size = rules.chunk_size as u64;
        let request = Request {
            block_size: rules.chunk_size,
            from,
            until: range.end,
            threads: concurrency.threads,
        };
        let is_pipe = opened.is_pipe();
        let blocks = opened.into_blocks(request);
        Ok(Self {
            stitcher: Turns::new(stitcher),
            file,
            blocks,
            mate: None,
            planned_blocks: range.end.div_ceil(size).saturating_sub(from / size).max(1),
            pulls: 0.into(),
            carried: 0.into(),
            part: None,
            text_read: 0.into(),
            stored_read: 0.into(),
            checked: 0.into(),
            damage: OnceLock::new(),
            is_pipe,
            weight: None,
            later: Mutex::default(),
            guess,
        })
    }

    /// Guesses the start of a row shortly before `range`, for a shard of CSV to begin reading at.
    ///
    /// `None` if the shard may not guess, if no guess can be made, or if the range starts so near the top
    /// of the file that reading from there costs little more.
    fn guess_row_start(
        file: &Arc<File<'a>>,
        source: &Seekable<'a>,
        range: OffsetRange,
        rules: &Rules<'a>,
    ) -> Result<Option<u64>, Error> {
        let may_guess = rules.may_guess
            && rules.seams.is_some()
            && rules.detects_framing()
            && !range.is_resumed;
        if !may_guess || source.plain_len().is_none() || range.start <= SAMPLE_LEN {
            return Ok(None);
        }
        let top = match file.header.get().filter(|_| file.is_settled()) {
            Some(header) => header.end,
            None => Self::read_header(file, source, rules)?,
        };
        let guess = (range.start > top + SAMPLE_LEN)
            .then(|| seam::guess_row_start(source, file.framing(), range.start));
        guess.unwrap_or(Ok(None)).map_err(|error| file.name_in(Error::io(error)))
    }

    /// Whether this shard's guess at where its rows start was wrong. To find out, it reads the file from
    /// the top to the shard's start. `None` if there was no guess, or if that reading didn't get there.
    fn has_guessed_wrong(&self, stop: Stop<'_>) -> Option<bool> {
        let Guess { source, rules, cut } = self.guess.as_deref()?;
        let ours =
            |seam: &Seam| (seam.file, seam.cut, seam.is_guess) == (self.file.index, *cut, true);
        let guess = rules.seams.as_ref()?.sorted().into_iter().find(ours)?;
        let found = Arc::<Seams>::default();
        let rules = Rules { seams: Some(Arc::clone(&found)), may_guess: false, ..rules.clone() };
        let (opened, range) = (
            TextSource::Seekable(source.clone()),
            OffsetRange { start: cut - 1, end: *cut, is_resumed: false },
        );
        let exact =
            Self::start(Arc::clone(&self.file), opened, range, &rules, Concurrency::SERIAL).ok()?;
        let mut spare = Buffer::default();
        while !stop() && exact.pull(&mut spare, stop).is_some() {}
        Some(*found.sorted().first()? != guess.proof())
    }

    /// Reads just the top of the file, for a run that starts further on. That stores the header and the
    /// detected framing in `file`. Returns the offset at which the header ends.
    fn read_header(
        file: &Arc<File<'a>>,
        source: &Seekable<'a>,
        rules: &Rules<'a>,
    ) -> Result<u64, Error> {
        if rules.has_header() || rules.detects_framing() {
            let rules = Rules { chunk_size: rules.chunk_size.min(1 << 16), ..rules.clone() };
            let (opened, range) = (
                TextSource::Seekable(source.clone()),
                OffsetRange { start: 0, end: 0, is_resumed: false },
            );
            let top = Self::start(Arc::clone(file), opened, range, &rules, Concurrency::SERIAL)?;
            let mut spare = Buffer::default();
            while let Some(stitched) = top.pull(&mut spare, &|| false) {
                stitched.error.map_or(Ok(()), Err)?;
            }
        }
        Ok(file.header.get().map_or(0, |header| header.end))
    }

    /// Loads and stitches the next block, which may use `spare` as its buffer.
    ///
    /// `None` if another pull has taken the last block, or if `stop` ended a wait.
    pub(crate) fn pull(&self, spare: &mut Buffer, stop: Stop<'_>) -> Option<Stitched<'a>> {
        // The user's predicates for headers and record starts run during a turn. If one panics, that turn
        // never ends, so the feed is closed to release the pulls that wait for it.
        releasing_on_panic(|| self.pull_unguarded(spare, stop), || self.close())
    }

    fn pull_unguarded(&self, spare: &mut Buffer, stop: Stop<'_>) -> Option<Stitched<'a>> {
        let pull = self.pulls.fetch_add(1, Relaxed);
        // A block past the planned ones is needed only if the last record is still unfinished. That is
        // known once all earlier blocks are stitched, so this pull waits for them before it loads anything.
        if pull >= self.planned_blocks || self.stitcher.is_closed() {
            self.stitcher.wait(pull)?;
        }
        let Some(block) = self.load(spare, stop) else {
            if stop() {
                self.close();
            }
            return None;
        };
        self.text_read.fetch_max(block.offset + block.text.len() as u64, Relaxed);
        self.stored_read.fetch_max(block.stored_offset, Relaxed);
        // Scan the block now, in parallel, so that its turn is short. That can't be done until the framing
        // is known, and the stitcher then does it instead.
        let (is_settled, framing) = (self.file.is_settled(), self.file.framing());
        let survey = is_settled.then(|| Survey::of(framing, &block.text));
        let newlines = (is_settled && self.file.is_counting()).then(|| match survey {
            Some(Survey::Newlines(newlines)) => newlines,
            _ => framing.count_line_ends(&block.text),
        });
        let index = block.index;
        let stitch = |stitcher: &mut Stitcher<'a>| {
            let stitched = stitcher.push(LoadedBlock { block, survey, newlines }, spare);
            self.carried.store(stitcher.carried(), Relaxed);
            stitched
        };
        let mut stitched = self.stitcher.take(index, stitch, |stitched| stitched.is_last)?;
        // This takes a pass over the chunk, so it comes after the turn.
        if let Some(Err(error)) = stitched.chunk.as_mut().map(Chunk::check_quotes) {
            stitched.error = Some(error);
        }
        let Some(mate) = &self.mate else { return Some(stitched) };
        let records = stitched.chunk.as_ref().map_or(0, |chunk| chunk.records().count());
        mate.take(
            index,
            |mate| mate.pair(stitched, records, stop),
            |stitched| stitched.as_ref().is_none_or(|stitched| stitched.is_last),
        )?
    }

    /// Loads the next block, and notes what it says about checksums and read errors.
    fn load(&self, spare: &mut Buffer, stop: Stop<'_>) -> Option<Block<'a>> {
        let block = self.blocks.next(spare, stop)?;
        self.checked.fetch_max(block.checked, Relaxed);
        if let Some(Err(error)) = &block.end {
            self.damage.get_or_init(|| describe(error));
        }
        Some(block)
    }

    /// Ends the waits of all pulls, now and later.
    fn close(&self) {
        self.stitcher.close();
        if let Some(mate) = &self.mate {
            mate.close();
        }
    }

    /// Takes the jobs for those later entries of the same archive that can start now.
    ///
    /// Call it after opening, for an archive that lists its entries. Call it again with the last block, for
    /// one that can only be read in order. An error in finding the next entry is stored in that block.
    pub(crate) fn later_jobs(&self, stitched: Option<&mut Stitched<'a>>) -> Vec<Job<'a>> {
        let stitched = stitched.filter(|stitched| stitched.is_last && stitched.error.is_none());
        let jobs = lock(&self.later).take(stitched.is_some().then(|| self.progress(self.weight)));
        jobs.unwrap_or_else(|error| {
            if let Some(stitched) = stitched {
                stitched.error = Some(error);
            }
            Vec::new()
        })
    }

    /// Whether one more worker would only wait for those that are already pulling.
    pub(crate) fn is_serial(&self) -> bool {
        self.blocks.is_serial() || self.blocks_left() == 0
    }

    /// At most how many blocks are left to pull, not counting those that the last record may run into.
    pub(crate) fn blocks_left(&self) -> u64 {
        self.planned_blocks.saturating_sub(self.pulls.load(Relaxed))
    }

    /// Whether a pipe has been read up to `offset`. It is always true of other sources.
    pub(crate) fn has_passed(&self, offset: u64) -> bool {
        !self.is_pipe || self.text_read.load(Relaxed) >= offset
    }

    /// The length of the unfinished record that the stitcher holds.
    pub(crate) fn carried(&self) -> usize {
        self.carried.load(Relaxed)
    }

    /// How much of the job has been read, on a scale from 0 to its `weight`. With no weight, as for a pipe,
    /// it is the number of stored bytes read.
    pub(crate) fn progress(&self, weight: Option<u64>) -> u64 {
        match (&self.part, weight) {
            (Some(part), Some(weight)) => {
                let read = self.text_read.load(Relaxed).min(part.end).saturating_sub(part.start);
                scale(weight, read, part.end.saturating_sub(part.start))
            }
            _ => self.stored_read.load(Relaxed).min(weight.unwrap_or(u64::MAX)),
        }
    }

    /// Checks whether the text before `offset`, which has caused an error, can be trusted. If it can't,
    /// returns the reason as a clause to follow that error's message.
    ///
    /// This checks a shard's guess at where its rows start. It then reads on until a checksum has confirmed
    /// the text, or reading fails. `None` also means that `stop` or [`PIPE_CHECK`] ended that.
    pub(crate) fn damage_before(&self, offset: u64, stop: Stop<'_>) -> Option<String> {
        if self.has_guessed_wrong(stop) == Some(true) {
            return Some(format!(
                "but that may be no row, since this shard guessed wrong where its rows start: \
                 {WRONG_GUESS_ADVICE}"
            ));
        }
        let deadline = Instant::now() + PIPE_CHECK;
        let stop = || stop() || (self.is_pipe && Instant::now() > deadline);
        let mut spare = Buffer::default();
        while self.checked.load(Relaxed) < offset {
            if let Some(damage) = self.damage.get() {
                return Some(damage.clone());
            }
            let block = self.load(&mut spare, &stop).filter(|_| !stop())?;
            block.text.recycle(&mut spare);
        }
        let in_archive = match &*lock(&self.later) {
            LaterEntries::InOrder(rest, ..) => rest.find_fault(&stop),
            _ => None,
        };
        in_archive.or_else(|| self.blocks.find_damage(&stop)).as_ref().map(describe)
    }
}

/// Words an error that came before the text could be confirmed.
///
/// It may be the reader that failed, and not the file that is wrong. The error's kind can't tell those
/// apart, but a decoder's own message says "corrupt", so that word is left to it.
fn describe(fault: &io::Error) -> String {
    match fault.kind() {
        io::ErrorKind::Unsupported => fault.to_string(),
        _ => format!("reading on to a checksum failed: {fault}"),
    }
}
