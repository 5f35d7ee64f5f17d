//! Checking an input's settings and sources, and turning it into the [`Work`] for a run.

use std::thread;

use crate::run::{Reporter, Work, cores};
use crate::source::{Origin, ReadAhead, Source, cannot_start};
use crate::split::Selection;
use crate::{Error, Input};

/// How many files it takes to justify another thread for looking them up. With fewer, starting the thread
/// would cost about as much as it saves.
const PROBES_PER_THREAD: usize = 200;

/// How many slow sources are asked for their length at once.
const SLOW_PROBES: usize = 32;

impl<'a> Input<'a> {
    /// Checks the input and lists its jobs. For `eager`, see [`Work::eager`].
    pub(super) fn into_work(mut self, eager: bool) -> Result<Work<'a>, Error> {
        self.check()?;
        if self.selection != Selection::default() {
            self.rules.mark_as_partial();
        }
        let jobs = self.selection.jobs(self.sources, self.mates)?;
        let reporter = self.on_progress.map(|callback| Reporter::new(callback, &jobs));
        let (rules, threads, cancel) = (self.rules, self.threads, self.cancel);
        Ok(Work { jobs, rules, threads, eager, cancel, reporter })
    }

    /// Checks the settings, fills in their defaults, and looks up each file.
    pub(super) fn check(&mut self) -> Result<(), Error> {
        if let Some(flaw) = self.bad_setting.as_deref().or(self.rules.framing.flaw()) {
            return Err(Error::settings(flaw));
        }
        if let Some(flaw) =
            self.rules.table.as_ref().and_then(|table| table.flaw(&self.rules.framing))
        {
            return Err(Error::settings(flaw));
        }
        if self.threads == 0 {
            self.threads = cores();
        }
        // If standard input is named twice, the first use takes all of it. The others become empty inputs,
        // so that they don't race the first for its bytes.
        let all = self.sources.iter_mut().chain(self.mates.iter_mut().flatten());
        for again in all.filter(|source| source.is_stdin()).skip(1) {
            *again = Source::new(Origin::Slice(&[]), again.name.take());
        }
        // All slow sources of the run, mates included, share one set of read-ahead threads and memory.
        let mut read_ahead = None;
        for sources in [&mut self.sources[..], self.mates.as_deref_mut().unwrap_or_default()] {
            if !sources.iter().any(Source::is_slow) {
                probe_all(sources, self.threads.min(sources.len() / PROBES_PER_THREAD))?;
                continue;
            }
            probe_all(sources, SLOW_PROBES)?;
            let run = read_ahead.get_or_insert_with(|| ReadAhead::new(self.threads));
            sources.iter_mut().for_each(|source| source.join(run, self.cancel));
        }
        Ok(())
    }
}

/// Looks up each source's length and identity, on up to `threads` threads. Of several errors, it returns
/// the earliest source's.
fn probe_all(sources: &mut [Source<'_>], threads: usize) -> Result<(), Error> {
    if threads < 2 || sources.len() < 2 {
        let probe = |source: &mut Source<'_>| {
            source.probe().map_err(|error| Error::io(error).in_file(source.name.as_deref()))
        };
        return sources.iter_mut().try_for_each(probe);
    }
    let (first, second) = sources.split_at_mut(sources.len() / 2);
    thread::scope(|scope| {
        let helper = thread::Builder::new().spawn_scoped(scope, || probe_all(second, threads / 2));
        let helper = helper.map_err(|error| Error::io(cannot_start(error)))?;
        let first = probe_all(first, threads - threads / 2);
        first.and(helper.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload)))
    })
}
