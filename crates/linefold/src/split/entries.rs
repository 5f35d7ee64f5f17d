//! Opening a job's input, and turning an archive into one job for each of its entries.
//!
//! An input is only found to be an archive when its job is opened. That job then reads the first wanted
//! entry, and the others are returned as [`LaterEntries`], for the run to schedule as jobs of their own.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use super::job::{ALL, JobInput, NOTHING, Part, divide, scale};
use super::{Concurrency, Job, Rules};
use crate::source::{
    Decoding, Entry, ReadSettings, RemainingEntries, Stop, TextSource, Unpacked, Wanted,
};
use crate::{Bookmark, Error};

/// A file or an entry that is open.
pub(super) struct OpenJob<'a> {
    pub(super) name: Option<Arc<Path>>,
    pub(super) text: TextSource<'a>,
    pub(super) scope: JobScope,
    pub(super) later: LaterEntries<'a>,
}

/// What a job reads of its file, and what that counts for in progress reports.
#[derive(Clone)]
pub(super) struct JobScope {
    /// The file's [index](crate::Chunk::file_index).
    pub(super) index: usize,
    pub(super) part: Part,
    /// Set if the run resumes in this file, or in an entry of it.
    pub(super) resume: Option<Bookmark>,
    /// The job's [weight](Job::weight).
    pub(super) weight: Option<u64>,
    /// Set if an archive must have exactly one entry. It names what needs that, such as "a range", for the
    /// error message.
    pub(super) single_entry_for: Option<&'static str>,
    /// Whether the file, or its archive, comes from [`Input::read_ahead`](crate::Input::read_ahead).
    pub(super) is_slow: bool,
}

/// The entries of the same archive that come after a job, and have not been handed to the run.
#[derive(Default)]
pub(super) enum LaterEntries<'a> {
    #[default]
    None,
    /// The archive lists its entries, so all of these jobs can start now.
    Listed(Vec<Job<'a>>),
    /// The archive can only be read in order, as a compressed tar is, so the next entry is found once this
    /// one has been read. The fields are the rest of the archive, its name, and this entry's scope.
    InOrder(Arc<dyn RemainingEntries<'a> + 'a>, Option<Arc<Path>>, JobScope),
}

impl<'a> Job<'a> {
    /// Opens `source`, or its first wanted entry if it is an archive. An archive with no such entry is
    /// opened as an empty text.
    pub(super) fn open(
        source: JobInput<'a>,
        scope: JobScope,
        rules: &Rules<'a>,
        concurrency: Concurrency,
        stop: Stop<'_>,
    ) -> Result<OpenJob<'a>, Error> {
        let has_lines = rules.framing.is_terminator(b"\n");
        let decoding = Decoding { encoding: rules.encoding, has_lines, is_entry: false };
        let Concurrency { threads, pipes } = concurrency;
        let settings = ReadSettings { block_size: rules.chunk_size, threads, pipes, decoding };
        let source = match source {
            JobInput::Input(source) => source,
            JobInput::Entry(archive, entry) => return open_entry(archive, entry, scope, settings),
        };
        let (name, cached) = (source.name.clone(), source.cached().cloned());
        let named = |error: Error| error.in_file(name.as_deref());
        let first = scope.resume.map_or(0, Bookmark::entry);
        let wanted = Wanted {
            patterns: rules.entries.clone(),
            first,
            single_entry_for: scope.single_entry_for,
        };
        let unpacked = source.open().and_then(|it| it.unpack(settings, wanted, stop).transpose());
        let unpacked = unpacked.map_err(Error::io).map_err(named)?.ok_or_else(Error::cancelled)?;
        let has_first =
            matches!(&unpacked, Unpacked::Archive(all) if all.iter().any(|it| it.number == first));
        if !has_first && first > 0 {
            let message = format!("cannot resume in entry {}: there is no such entry", first + 1);
            return Err(named(Error::settings(message)));
        }
        let entries = match unpacked {
            Unpacked::Text(text) => {
                return Ok(OpenJob { name, text, scope, later: LaterEntries::None });
            }
            Unpacked::Archive(entries) => entries,
        };
        if let (Some(cached), Part::Share { stored, .. }) = (cached, &scope.part) {
            cached.expect(stored.clone());
        }
        let mut jobs = entry_jobs(&name, entries, &scope).map_err(named)?;
        let Some(job) = jobs.pop_front() else {
            return Ok(OpenJob {
                name,
                text: TextSource::empty(settings),
                scope,
                later: LaterEntries::None,
            });
        };
        let mut open = Self::open(job.source, job.scope, rules, concurrency, stop)?;
        if !jobs.is_empty() {
            open.later = LaterEntries::Listed(jobs.into());
        }
        Ok(open)
    }
}

fn open_entry<'a>(
    archive: Option<Arc<Path>>,
    mut entry: Entry<'a>,
    scope: JobScope,
    settings: ReadSettings,
) -> Result<OpenJob<'a>, Error> {
    let name: Arc<Path> = archive.as_deref().unwrap_or(Path::new("")).join(&entry.name).into();
    let later = entry.rest.take().map(|rest| LaterEntries::InOrder(rest, archive, scope.clone()));
    let text = entry.open(settings).map_err(|error| Error::io(error).in_file(Some(&name)))?;
    Ok(OpenJob { name: Some(name), text, scope, later: later.unwrap_or_default() })
}

/// The jobs for those of an archive's `entries` that are in its `scope`. A shard's share of the archive is
/// divided among the entries as it would be among files.
fn entry_jobs<'a>(
    archive: &Option<Arc<Path>>,
    entries: Vec<Entry<'a>>,
    scope: &JobScope,
) -> Result<VecDeque<Job<'a>>, Error> {
    let lens: Vec<u64> = entries.iter().map(|it| it.stored_len.unwrap_or(0).max(1)).collect();
    let parts = match &scope.part {
        Part::Range(_) => vec![Some(scope.part.clone()); entries.len()],
        // An archive that can only be read in order goes whole to one shard.
        share if entries.iter().any(|entry| entry.rest.is_some()) => {
            let offsets = share.offsets(None, false).map_err(Error::io)?;
            vec![(offsets != NOTHING).then_some(Part::Range(ALL))]
        }
        &Part::Share { ref stored, len, longest_whole } => {
            let to_entries = |offset| scale(lens.iter().sum(), offset, len);
            divide(
                &lens,
                to_entries(stored.start)..to_entries(stored.end),
                to_entries(longest_whole),
            )
        }
    };
    let first = scope.resume.map_or(0, Bookmark::entry);
    let wanted: Vec<_> = (entries.into_iter().zip(parts).zip(lens))
        .filter(|((entry, _), _)| entry.number >= first)
        .filter_map(|((entry, part), len)| Some((entry, part.as_ref()?.weight_in(len), part?)))
        .collect();
    // The entries' weights must add up to exactly the archive's, so that progress ends at its total. Each
    // is therefore a difference of two rounded running totals.
    let (total, mut before) = (wanted.iter().map(|(_, weight, _)| weight).sum(), 0);
    let job = |(entry, own, part)| {
        let share = |weight| scale(weight, before + own, total) - scale(weight, before, total);
        let scope = JobScope { part, weight: scope.weight.map(share), ..scope.clone() };
        before += own;
        entry_job(archive, entry, scope)
    };
    wanted.into_iter().map(job).collect()
}

/// The job for `entry`. It takes `scope` as it is, except that the index and the bookmark, which may
/// still be the archive's, become the entry's own.
fn entry_job<'a>(
    archive: &Option<Arc<Path>>,
    entry: Entry<'a>,
    scope: JobScope,
) -> Result<Job<'a>, Error> {
    let index = Bookmark::file_of_entry(scope.index, entry.number)
        .ok_or_else(|| Error::settings("the archive has too many entries"))?;
    let scope =
        JobScope { index, resume: scope.resume.filter(|resume| resume.file == index), ..scope };
    Ok(Job { source: JobInput::Entry(archive.clone(), entry), mate: None, scope })
}

impl<'a> LaterEntries<'a> {
    /// Takes the jobs that can start now.
    ///
    /// `read` is given once all of this job's text has been read. It is how much of the job's weight that
    /// used up, and the next entry inherits the rest.
    pub(super) fn take(&mut self, read: Option<u64>) -> Result<Vec<Job<'a>>, Error> {
        match (&mut *self, read) {
            (Self::Listed(jobs), _) => Ok(std::mem::take(jobs)),
            (Self::InOrder(rest, archive, scope), Some(read)) => {
                let scope =
                    JobScope { weight: scope.weight.map(|left| left - read), ..scope.clone() };
                let next = Arc::clone(rest).next().map(|entry| entry_job(archive, entry, scope));
                next.into_iter().collect()
            }
            _ => Ok(Vec::new()),
        }
    }
}
