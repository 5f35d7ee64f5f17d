//! Dividing one input into ranges, for workers that the caller runs.
//!
//! The text's length is first divided evenly, at offsets called *cuts*. An aligned plan then moves each cut
//! forward to the start of a record. In a plain file whose records can be found from any offset, that takes
//! a short read at each cut. Otherwise it takes one pass over the whole text.

use std::cell::Cell;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::run::OnProgress;
use crate::source::{Opened, Origin, Seekable, Source, or_panic};
use crate::split::{Rules, Selection, scale};
use crate::table::TableFormat;
use crate::{Chunk, Error, Framing, Input};

const MOST_PARTS: usize = 1 << 24;

/// How much to read at a cut to find the next record. One such read is enough for most.
const PEEK: usize = 4096;

/// Plans.
impl<'a> Input<'a> {
    /// Divides the one input's text into `parts` adjacent ranges of about equal length.
    ///
    /// Give each to [`range`](Self::range), here or on another machine: together they hold every record
    /// exactly once. Some may be empty.
    ///
    /// A plain file's ranges are [aligned](Self::plan_aligned) to its records. A compressed file's are
    /// cut from the length that it states, or from a few short samples. That length may be wrong, so
    /// the last range ends at `u64::MAX`. What it costs to read a part is as for a
    /// [`shard`](Self::shard). A file that shards leave whole, and an archive, which must hold one
    /// file, are decoded once to learn their length.
    ///
    /// ```
    /// use linefold::Input;
    ///
    /// let text = "one\ntwo\nthree\nfour\n";
    /// let ranges = Input::bytes(text).plan(2)?;
    /// assert_eq!(ranges, [0..14, 14..19]);
    /// assert_eq!(Input::bytes(text).range(ranges[0].clone()).count()?, 3);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless there is exactly one source, which is not a pipe, and from 1 to 2<sup>24</sup> parts; if
    /// a shard, a range or a bookmark is set; or if the source can't be read.
    pub fn plan(self, parts: usize) -> Result<Vec<Range<u64>>, Error> {
        let planner = Planner::new(self, parts)?;
        match planner.plain_len {
            Some(_) => planner.aligned(),
            None => Ok(ranges(&planner.cuts, u64::MAX)),
        }
    }

    /// As [`plan`](Self::plan), but every range starts at a record, and the last ends with the text.
    ///
    /// That takes a pass over a compressed file, or over one whose framing depends on earlier bytes.
    ///
    /// ```
    /// use linefold::{Framing, Input};
    ///
    /// let ranges = Input::bytes("\"a\nb\nc\"\nd\n").framing(Framing::csv(b',')).plan_aligned(2)?;
    /// assert_eq!(ranges, [0..8, 8..10]);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `plan`, and any that the pass meets.
    pub fn plan_aligned(self, parts: usize) -> Result<Vec<Range<u64>>, Error> {
        Planner::new(self, parts)?.aligned()
    }
}

struct Planner<'a> {
    source: Seekable<'a>,
    /// The length of the text, if the file is not compressed, archived or in need of decoding.
    plain_len: Option<u64>,
    name: Option<Arc<Path>>,
    rules: Rules<'a>,
    threads: usize,
    cancel: Option<&'a AtomicBool>,
    /// The user's callback. The first pass over the whole text takes it, so progress is reported only once.
    on_progress: Cell<Option<OnProgress<'a>>>,
    /// Where each part after the first would start, if it didn't have to start at a record.
    cuts: Vec<u64>,
}

impl<'a> Planner<'a> {
    fn new(mut input: Input<'a>, parts: usize) -> Result<Self, Error> {
        if !(1..=MOST_PARTS).contains(&parts) {
            return Err(Error::settings(format!("a plan has from 1 to {MOST_PARTS} parts")));
        }
        if input.selection != Selection::default() {
            return Err(Error::settings(
                "a plan is of a whole input, not of a shard or other part",
            ));
        }
        input.check()?;
        let [source] = <[Source<'a>; 1]>::try_from(input.sources)
            .map_err(|_| Error::settings("a plan needs exactly one input"))?;
        let name = source.name.clone();
        let named = |error| or_panic(Error::io(error)).in_file(name.as_deref());
        let Some(source) = source.open().and_then(Opened::into_seekable).map_err(named)? else {
            let error = Error::settings("a pipe cannot be planned; give a file");
            return Err(error.in_file(name.as_deref()));
        };
        let is_text = source.is_text(input.rules.encoding);
        let estimate = if is_text { source.estimate_len().map_err(named)? } else { None };
        let plain_len = source.plain_len().filter(|_| is_text);
        let framing = input.rules.framing_of_rows();
        let of_any_format =
            input.rules.table.as_ref().filter(|table| table.format == TableFormat::Any);
        let of_any_format = of_any_format.map(|_| input.rules.clone());
        // A plan only needs to know where records start, so it reads without the header and the table.
        let rules = Rules { framing, header: None, table: None, hold_back: false, ..input.rules };
        let (threads, cancel, on_progress) =
            (input.threads, input.cancel, input.on_progress.into());
        let mut planner =
            Self { source, plain_len, name, rules, threads, cancel, on_progress, cuts: Vec::new() };
        // A table of `TableFormat::Any` may turn out to be cut as CSV or as lines. Reading the first chunk
        // with the table shows which.
        if let Some(rules) = of_any_format
            && let Some(top) = (Input { rules, ..planner.input() }).chunks().next()
            && top?.framing().is_lines()
        {
            planner.rules.framing = Framing::lines();
        }
        let len = match estimate {
            Some(len) => len,
            None => {
                planner.whole_input().map_reduce(|chunk| Ok(chunk.bookmark().offset), u64::max)?
            }
        };
        planner.cuts = (1..parts as u64).map(|part| scale(len, part, parts as u64)).collect();
        Ok(planner)
    }

    /// A new input over the same open source.
    fn input(&self) -> Input<'a> {
        let source = Source::new(Origin::Again(self.source.clone().into()), self.name.clone());
        let (threads, cancel) = (self.threads, self.cancel);
        Input { rules: self.rules.clone(), threads, cancel, ..Input::new(vec![source]) }
    }

    /// An input that reads the whole text.
    fn whole_input(&self) -> Input<'a> {
        // Setting a range makes an archive of several entries an error, as it will be for the plan's
        // ranges.
        Input { on_progress: self.on_progress.take(), ..self.input() }.range(0..u64::MAX)
    }

    fn aligned(&self) -> Result<Vec<Range<u64>>, Error> {
        match self.plain_len {
            Some(len) if self.rules.framing.is_local() => self.align_by_peeking(len),
            _ => self.align_in_one_pass(),
        }
    }

    /// Aligns each cut by a short read there. The framing must be able to find records from any offset.
    fn align_by_peeking(&self, len: u64) -> Result<Vec<Range<u64>>, Error> {
        let mut starts = Vec::with_capacity(self.cuts.len());
        for &cut in &self.cuts {
            starts.push(match starts.last() {
                // One record may span many cuts.
                Some(&start) if start >= cut => start,
                _ => self.start_from(cut, len)?,
            });
        }
        Ok(ranges(&starts, len))
    }

    /// Aligns all cuts by reading the whole text.
    fn align_in_one_pass(&self) -> Result<Vec<Range<u64>>, Error> {
        let all = &self.cuts;
        // Gives the aligned offset of each cut that falls in the chunk, and the chunk's end.
        let starts_in = |chunk: &Chunk<'_>| {
            let (start, end) = (chunk.offset(), chunk.bookmark().offset);
            let after = |offset| all.partition_point(|&cut| cut <= offset);
            let cuts = &all[if chunk.is_first() { 0 } else { after(start) }..after(end)];
            // The first record belongs to byte 0, even when a BOM comes before it.
            let boundary = |&cut: &u64| start + chunk.boundary_from(cut.max(start + 1)) as u64;
            (Some((cuts.iter().map(boundary).collect::<Vec<_>>(), end)), Ok(()))
        };
        let (mut starts, mut reached) = (Vec::with_capacity(self.cuts.len()), 0);
        self.whole_input().run_ordered(false, &starts_in, &mut |(more, end)| {
            starts.extend(more);
            reached = end;
            Ok(())
        })?;
        let len = self.plain_len.unwrap_or(reached);
        // Any cuts that are left lie beyond the last record, so their ranges are empty.
        starts.resize(self.cuts.len(), len);
        Ok(ranges(&starts, len))
    }

    /// Where the first record at or after `offset` starts, or `len` if there is none.
    fn start_from(&self, offset: u64, len: u64) -> Result<u64, Error> {
        let first = self.input().range(offset..len).chunk_size(PEEK).chunks().next().transpose()?;
        Ok(first.filter(|chunk| !chunk.is_empty()).map_or(len, |chunk| chunk.offset()))
    }
}

/// The adjacent ranges from 0 to `end` that meet at `cuts`.
fn ranges(cuts: &[u64], end: u64) -> Vec<Range<u64>> {
    let starts = [&0].into_iter().chain(cuts);
    starts.zip(cuts.iter().chain([&end])).map(|(&start, &end)| start..end).collect()
}
