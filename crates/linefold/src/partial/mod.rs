//! Partial results: keyed lines of text that a cluster can shuffle, and a ledger that shows that none were
//! lost.
//!
//! A shuffle may reorder and regroup the lines, so every check is independent of their order:
//!
//! - Each run writes a [`Stamp`] that says which shard of which inputs it read. Together the stamps show
//!   whether a shard is missing or repeated.
//! - A writer adds up the hashes of its lines, and puts the sum in its last line. A reader adds that sum
//!   and subtracts the hash of every other line, so the *balance* is zero if each line arrived once.
//! - Shards of CSV write the row boundaries at their ends, which [`seams`] compares.
//!
//! A merge that writes a partial result passes its stamps, balance and seams on, so only the last merge
//! needs to check them. [`mod@line`] has the format.

mod line;
mod seams;
mod stamp;

use std::fmt::{self, Display};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use line::{Line, Tag};
use seams::ShardSeam;
use stamp::Stamp;
use xxhash_rust::xxh3::xxh3_64;

use crate::split::Seams;
use crate::table::{Presence, SharedPresence};
use crate::{BoxError, Error, ErrorKind, Input, Record};

/// Accounts for the lines of partial results, so that a merge can tell whether it has them all.
///
/// A partial result is lines of a key and a value. Each shard writes its own, and a merge reads them in
/// any order and grouping: whole files, or lines that Spark has shuffled by the text before their first
/// tab. A merge may itself write a partial result. The last one [checks](Self::check) the ledger.
///
/// ```
/// use linefold::{BoxError, Input, KeyMap};
///
/// fn count_shard(text: &str, index: usize) -> Result<Vec<u8>, BoxError> {
///     let mut input = Input::bytes(text).shard(index, 2);
///     let ledger = input.ledger("line counts", "")?;
///     let lines = input.records();
///     let counts = lines.fold(KeyMap::new, |counts, line| Ok(counts.increment(line)), KeyMap::merge)?;
///     let mut writer = ledger.writer(Vec::new())?;
///     for (line, count) in &counts {
///         writer.line(line, count)?;
///     }
///     Ok(writer.finish()?)
/// }
///
/// fn merge(partials: &[u8]) -> Result<KeyMap<u64>, BoxError> {
///     let (counts, ledger) = Input::bytes(partials).fold_partials(
///         "line counts",
///         KeyMap::new,
///         |counts, line, count| Ok(*counts.get_or_default(line) += count.parse::<u64>()?),
///         KeyMap::merge,
///     )?;
///     ledger.check()?;
///     Ok(counts)
/// }
///
/// let text = "tea\nrice\ntea\ntea\n";
/// let shards = [count_shard(text, 0)?, count_shard(text, 1)?];
/// assert_eq!(merge(&shards.concat())?["tea"], 3);
/// assert_eq!(merge(&shards[0]).unwrap_err().to_string(), "shard 1/2 is missing");
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ledger {
    tag: Tag,
    /// One stamp for each run whose results are in the lines.
    stamps: Vec<Stamp>,
    /// The wrapping sum of the hashes of all lines written, less that of all lines read. Closing lines are
    /// not hashed. It is zero once every line has been read exactly once.
    balance: u64,
    /// Which columns the rows of those runs have had, if their format lets rows lack some.
    presence: SharedPresence,
    /// The row boundaries that the shards of those runs found at their ends.
    seams: Vec<ShardSeam>,
    /// The same for this ledger's own run, which adds to them as it reads. `None` in a merge's ledger.
    own_seams: Option<Arc<Seams>>,
}

/// Partial results.
impl Input<'_> {
    /// Starts the [`Ledger`] for the result of a run over this input. Give the settings first.
    ///
    /// `job` names the program and whatever the meaning of its values depends on; a merge must give the
    /// same. `settings` is anything else that all shards must agree on. The library adds its own: the
    /// framing, header and table, and each file's name, length and time of last change.
    ///
    /// # Errors
    ///
    /// If a file can't be found, or the settings contradict each other.
    pub fn ledger(&mut self, job: &str, settings: &str) -> Result<Ledger, Error> {
        let mut identity = self.identity()?;
        identity.settings.add("caller", settings);
        let (index, count) = identity.shard;
        // A pipe has no identity. A random one still shows if this run's result is merged twice.
        let random = || (count == 1).then(|| RandomState::new().hash_one(()));
        let (inputs, settings) = (identity.inputs.or_else(random), identity.settings.digest());
        let stamp = Stamp { inputs, settings, count, index };
        let own_seams = self.collect_seams(identity.inputs.is_some() && count > 1);
        let empty = Ledger::empty(Tag::of(job), self.defer_absent_column_check());
        Ok(Ledger { stamps: vec![stamp], own_seams, ..empty })
    }

    /// Folds the keys and values of partial results of `job`, as [`fold`](Self::fold) does chunks.
    ///
    /// The [`Ledger`] that comes with the result is for [`check`](Ledger::check) or, if there is
    /// another merge to come, for [`writer`](Ledger::writer).
    ///
    /// # Errors
    ///
    /// At the first line that is not of this job and format, or that `fold` refuses.
    pub fn fold_partials<A: Send>(
        self,
        job: &str,
        init: impl Fn() -> A + Sync,
        fold: impl Fn(&mut A, &[u8], &str) -> Result<(), BoxError> + Sync,
        merge: impl Fn(A, A) -> A + Sync,
    ) -> Result<(A, Ledger), Error> {
        let (tag, presence) = (Tag::of(job), SharedPresence::default());
        let add = |(state, ledger): &mut (A, Ledger), record: Record<'_>| {
            if record.is_empty() {
                return Ok(());
            }
            let mut change = xxh3_64(&record).wrapping_neg();
            match Line::parse(record.bytes(), tag, job)? {
                Line::Data(key, value) => fold(state, &key, value)?,
                Line::Stamp(stamp) => ledger.stamps.push(stamp),
                Line::Presence(of_a_run) => presence.add(of_a_run),
                Line::Seam(seam) => ledger.seams.push(seam),
                Line::End(balance) => change = balance,
            }
            ledger.balance = ledger.balance.wrapping_add(change);
            Ok(())
        };
        let join = |(a, mut ledger): (A, Ledger), (b, other): (A, Ledger)| {
            ledger.stamps.extend(other.stamps);
            ledger.seams.extend(other.seams);
            ledger.balance = ledger.balance.wrapping_add(other.balance);
            (merge(a, b), ledger)
        };
        self.records().fold(|| (init(), Ledger::empty(tag, presence.clone())), add, join)
    }
}

impl Ledger {
    fn empty(tag: Tag, presence: SharedPresence) -> Self {
        Self { tag, stamps: Vec::new(), balance: 0, presence, seams: Vec::new(), own_seams: None }
    }

    /// The seams of the lines that were read, or those of the ledger's own shard so far.
    fn all_seams(&self) -> Vec<ShardSeam> {
        let mut all = self.seams.clone();
        if let (Some(own), &[Stamp { inputs: Some(inputs), index: shard, .. }]) =
            (&self.own_seams, &self.stamps[..])
        {
            all.extend(own.sorted().into_iter().map(|seam| ShardSeam { inputs, seam, shard }));
        }
        all.sort_unstable();
        all
    }

    /// Checks that the lines that were merged are those of whole runs, each exactly once.
    ///
    /// # Errors
    ///
    /// Of the kind [`Incomplete`](ErrorKind::Incomplete), if a shard is missing or repeated, if shards
    /// differ in their settings or inputs, if any line was lost, repeated or changed, or if a shard
    /// [guessed wrong](Input::guess_shard_starts). Results of separate, unsharded runs can be merged
    /// too, but nothing can tell that one of those is absent.
    ///
    /// It also fails if no line of JSON or of a log, in any of the runs, had some column of their table.
    pub fn check(&self) -> Result<(), Error> {
        let damaged = "a partial result is cut short, or its lines were lost, repeated or changed";
        let flaw = stamp::flaw(self.stamps.clone()).or((self.balance != 0).then(|| damaged.into()));
        let flaw = flaw.or_else(|| seams::flaw(&self.all_seams()));
        flaw.map_or(Ok(()), |flaw| Err(Error::new(ErrorKind::Incomplete, flaw)))?;
        self.presence.get().check().map_err(Error::of_table)
    }

    /// Starts writing a partial result to `out`, which needs no buffering.
    ///
    /// # Errors
    ///
    /// If `out` fails.
    pub fn writer<W: Write>(self, out: W) -> io::Result<PartialWriter<W>> {
        let out = BufWriter::with_capacity(1 << 16, out);
        let (tag, stamps) = (self.tag, self.stamps.clone());
        let mut writer = PartialWriter { out, ledger: self, line: String::new() };
        for stamp in stamps {
            line::write_stamp(&mut writer.line, tag, stamp);
            writer.send()?;
        }
        Ok(writer)
    }
}

/// Writes one partial result. It comes from [`Ledger::writer`], and counts as cut short until it is
/// [finished](Self::finish).
pub struct PartialWriter<W: Write> {
    out: BufWriter<W>,
    ledger: Ledger,
    /// The line that is being written, without its line feed. The buffer is reused.
    line: String,
}

impl<W: Write> PartialWriter<W> {
    /// Writes one line. The key may be any bytes, and may repeat.
    ///
    /// # Errors
    ///
    /// If the output fails, or `value` displays a line break.
    pub fn line(&mut self, key: impl AsRef<[u8]>, value: impl Display) -> io::Result<()> {
        line::write_data(&mut self.line, self.ledger.tag, key.as_ref(), &value)?;
        self.send()
    }

    /// Writes the closing line, by which a merge knows that the result is whole, and returns the flushed
    /// output.
    ///
    /// # Errors
    ///
    /// If the output fails.
    pub fn finish(mut self) -> io::Result<W> {
        let tag = self.ledger.tag;
        if let Presence { absent: Some(absent), keys } = self.ledger.presence.get() {
            line::write_presence(&mut self.line, tag, &absent, &keys);
            self.send()?;
        }
        for seam in self.ledger.all_seams() {
            line::write_seam(&mut self.line, tag, seam);
            self.send()?;
        }
        line::write_end(&mut self.line, tag, self.ledger.balance);
        self.send()?;
        self.out.flush()?;
        Ok(self.out.into_inner()?)
    }

    /// Writes `self.line`, and adds its hash to the balance.
    fn send(&mut self) -> io::Result<()> {
        self.ledger.balance = self.ledger.balance.wrapping_add(xxh3_64(self.line.as_bytes()));
        self.line.push('\n');
        self.out.write_all(self.line.as_bytes())
    }
}

impl<W: Write> fmt::Debug for PartialWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PartialWriter").finish_non_exhaustive()
    }
}
