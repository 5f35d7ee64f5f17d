//! Which part of which inputs a run reads.
//!
//! A [`Selection`] turns the inputs into one [`Job`] for each file that the run needs. Shards are divided
//! by stored bytes, since only those are known without opening the files. A job's share of them becomes
//! offsets in the text once its file is open ([`Part::offsets`]). Every shard does this arithmetic for
//! itself and gets the same boundaries, so shards need no coordination.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::entries::JobScope;
use crate::source::{Entry, Origin, Seekable, Source};
use crate::{Bookmark, Error};

/// The settings that leave records out.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Selection {
    /// The shard's index, and the number of shards.
    pub(crate) shard: Option<(usize, usize)>,
    pub(crate) range: Option<Range<u64>>,
    pub(crate) resume: Bookmark,
}

/// One input or one entry of an archive, and the part of it to read.
pub(crate) struct Job<'a> {
    pub(super) source: JobInput<'a>,
    /// The file that is read in lockstep with this one, if the input is paired.
    pub(super) mate: Option<Box<Source<'a>>>,
    pub(super) scope: JobScope,
}

/// What a job opens.
pub(super) enum JobInput<'a> {
    Input(Source<'a>),
    /// An entry of an archive, with the archive's name.
    Entry(Option<Arc<Path>>, Entry<'a>),
}

/// The part of a file that a job reads.
#[derive(Clone)]
pub(super) enum Part {
    /// The records that start at these offsets of the text.
    Range(Range<u64>),
    /// A shard's share, `stored`, of the file's `len` stored bytes. Which text that stands for depends on
    /// the file's format.
    ///
    /// A file that is costly to enter in the middle goes whole to one shard, if `len` is at most
    /// `longest_whole`.
    Share { stored: Range<u64>, len: u64, longest_whole: u64 },
}

/// The range of a whole file.
pub(super) const ALL: Range<u64> = 0..u64::MAX;
/// A range with no records. It isn't `0..0`, since a range that starts at 0 gives the chunk that [is
/// first](crate::Chunk::is_first) in its file, and only one shard may have that.
pub(super) const NOTHING: Range<u64> = 1..1;

/// The records of a file that start in `start..end`.
#[derive(Clone, Copy)]
pub(super) struct OffsetRange {
    pub(super) start: u64,
    pub(super) end: u64,
    /// Whether `start` is a bookmark. It is then an error if no record starts there.
    pub(super) is_resumed: bool,
}

impl OffsetRange {
    /// Treats a first record that starts at `offset`, after a BOM, as if it started at 0.
    ///
    /// A reader whose range starts later doesn't see the BOM, so only the first range can own that record.
    pub(super) fn count_as_byte_0(&mut self, offset: u64) {
        let past = |bound| if (1..=offset).contains(&bound) { offset + 1 } else { bound };
        self.end = past(self.end);
        if !self.is_resumed {
            self.start = past(self.start);
        }
    }
}

/// `value * numerator / denominator`, rounded up, without overflow.
pub(crate) fn scale(value: u64, numerator: u64, denominator: u64) -> u64 {
    (u128::from(value) * u128::from(numerator)).div_ceil(denominator.max(1).into()) as u64
}

impl Selection {
    /// The jobs for `sources`, whose lengths must have been looked up. There is at least one, so every run
    /// has a chunk.
    pub(crate) fn jobs<'a>(
        &self,
        sources: Vec<Source<'a>>,
        mates: Option<Vec<Source<'a>>>,
    ) -> Result<Vec<Job<'a>>, Error> {
        let (resume, count) = (self.resume, sources.len());
        if mates.as_ref().is_some_and(|mates| mates.len() != count) {
            return Err(Error::settings("paired inputs need the same number of files"));
        }
        if resume.input() >= count.max(1) {
            return Err(Error::settings(format!(
                "cannot resume in input {} of {count}",
                resume.input() + 1
            )));
        }
        let parts = match (self.shard, &self.range) {
            (Some(_), Some(_)) => {
                return Err(Error::settings("a run takes a shard or a range, not both"));
            }
            (Some((index, shards)), None) => shares(&sources, index, shards)?,
            (None, Some(_)) if count != 1 => {
                return Err(Error::settings("a range needs exactly one input"));
            }
            (None, range) => vec![Some(Part::Range(range.clone().unwrap_or(ALL))); count],
        };
        let is_paired = mates.is_some();
        let single_entry_for =
            if is_paired { Some("a pair") } else { self.range.as_ref().map(|_| "a range") };
        let job = |index, source: Source<'a>, mate, part: Part| {
            let resume = Some(resume).filter(|resume| resume.input() == index);
            let weight = source.len().map(|len| part.weight_in(len));
            let is_slow = source.cached().is_some();
            let scope = JobScope { index, part, resume, weight, single_entry_for, is_slow };
            Job { source: JobInput::Input(source), mate, scope }
        };
        let mut mates = mates.into_iter().flatten().map(Box::new);
        let mut jobs = Vec::with_capacity(count);
        for (index, (mut source, part)) in sources.into_iter().zip(parts).enumerate() {
            let mate = mates.next();
            if let Some(part) = part.filter(|_| index >= resume.input()) {
                let starts_later =
                    index == resume.input() && resume != Bookmark { file: index, offset: 0 };
                // A slow source that is read whole can be fetched ahead before its turn comes. Any other
                // source that is read in part is pinned to the length that it has now, from which its part
                // was worked out.
                match source.cached() {
                    Some(cached) if part.is_whole() && !starts_later => cached.expect_all(),
                    None if !part.is_whole() => source
                        .hold()
                        .map_err(|error| Error::io(error).in_file(source.name.as_deref()))?,
                    _ => {}
                }
                jobs.push(job(index, source, mate, part));
            }
        }
        // A run with nothing to read still maps one empty chunk.
        if jobs.is_empty() {
            let empty = || Source::new(Origin::Slice(&[]), None);
            let mate = is_paired.then(|| Box::new(empty()));
            let mut job = job(resume.file, empty(), mate, Part::Range(NOTHING));
            job.scope.resume = None;
            jobs.push(job);
        }
        Ok(jobs)
    }
}

/// Lays the stored bytes of all sources end to end, and gives shard `index` its even share of them.
fn shares(sources: &[Source<'_>], index: usize, shards: usize) -> Result<Vec<Option<Part>>, Error> {
    if index >= shards {
        return Err(Error::settings(format!(
            "there is no shard {index} of {shards}: they count from 0"
        )));
    }
    let len_of = |source: &Source<'_>| match source.len() {
        // A file that claims to be empty may not be, so it too must fall to some shard.
        Some(len) => Ok(len.max(1)),
        None => Err(Error::settings("a pipe cannot be sharded; give a file")
            .in_file(source.name.as_deref())),
    };
    let lens = sources.iter().map(len_of).collect::<Result<Vec<u64>, Error>>()?;
    let total: u64 = lens.iter().sum();
    let [start, end] = [index, index + 1].map(|index| scale(total, index as u64, shards as u64));
    // A file that is costly to cut stays whole if it is at most 5/4 of an even share.
    Ok(divide(&lens, start..end, scale(total, 5, 4) / shards as u64))
}

/// The part of each file that lies in `range`, if files of these `lens` are laid end to end.
pub(super) fn divide(lens: &[u64], range: Range<u64>, longest_whole: u64) -> Vec<Option<Part>> {
    let mut file_start = 0;
    let share = |&len: &u64| {
        let within = |offset: u64| offset.saturating_sub(file_start).min(len);
        let stored = within(range.start)..within(range.end);
        file_start += len;
        (!stored.is_empty()).then_some(Part::Share { stored, len, longest_whole })
    };
    lens.iter().map(share).collect()
}

impl Job<'_> {
    /// How many stored bytes the job counts for in progress reports. `None` for a pipe.
    pub(crate) fn weight(&self) -> Option<u64> {
        self.scope.weight
    }

    pub(crate) fn is_paired(&self) -> bool {
        self.mate.is_some()
    }

    /// Whether reading may block for any length of time.
    pub(crate) fn has_pipe(&self) -> bool {
        self.scope.weight.is_none() || self.mate.as_ref().is_some_and(|mate| mate.len().is_none())
    }
}

impl Part {
    /// About how many of a file's `len` stored bytes this part covers.
    pub(super) fn weight_in(&self, len: u64) -> u64 {
        let (Self::Share { stored: range, .. } | Self::Range(range)) = self;
        len.min(range.end.saturating_sub(range.start))
    }

    fn is_whole(&self) -> bool {
        match self {
            Self::Range(range) => *range == ALL,
            Self::Share { stored, len, .. } => *stored == (0..*len),
        }
    }

    /// The offsets in the text that this part stands for.
    ///
    /// `source` is `None` for a file that can only be read once. `is_local` tells whether records can be
    /// found from the middle of the file, without reading what comes before.
    pub(super) fn offsets(
        &self,
        source: Option<&Seekable<'_>>,
        is_local: bool,
    ) -> io::Result<Range<u64>> {
        let (stored, len, fits_a_shard) = match self {
            Self::Range(range) => return Ok(range.clone()),
            _ if self.is_whole() => return Ok(ALL),
            Self::Share { stored, len, longest_whole } => (stored, *len, len <= longest_whole),
        };
        // If reaching the middle means reading all that is before it, only a large file is worth cutting.
        let cuts_cheaply = is_local && source.is_some_and(|source| source.plain_len().is_some());
        let text_len = match source {
            Some(source) if cuts_cheaply || !fits_a_shard => source.estimate_len()?,
            _ => None,
        };
        // The text's length may be only an estimate, so the last share is left open at its end.
        let bound =
            |text_len: u64, at| if at == len { u64::MAX } else { scale(text_len.max(1), at, len) };
        Ok(match text_len {
            Some(text_len) => bound(text_len, stored.start)..bound(text_len, stored.end),
            // A file that isn't cut goes to the shard that has its middle byte.
            None if stored.contains(&(len / 2)) => ALL,
            None => NOTHING,
        })
    }
}
