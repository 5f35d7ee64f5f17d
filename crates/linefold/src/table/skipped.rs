//! The record of what a run left out.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::sync::lock;

/// What a [`Table`](super::Table) left out: titles, and bad rows if it skips those.
///
/// Give it to [`Table::report_to`](super::Table::report_to), and read it after the run. Clones share
/// one record. It is the same on any number of threads.
///
/// ```
/// use linefold::{Column, Input, Table, table::Skipped};
///
/// let skipped = Skipped::new();
/// let table = Table::new([Column::integer()]).skip_bad_rows(true).report_to(&skipped);
/// let mut sum = 0;
/// for chunk in Input::bytes("Scores\n1\ntwo\n3\n").table(table).chunks() {
///     chunk?.for_each_batch(|rows| Ok(sum += rows.numbers(0).iter().sum::<i64>()))?;
/// }
/// assert_eq!(sum, 4);
/// assert_eq!(skipped.titles().first[0].to_string(), r#"line 1: "Scores""#);
/// assert_eq!(skipped.bad_rows().count, 1);
/// assert_eq!(skipped.bad_rows().first[0].to_string(), r#"line 3: "two" is not a number"#);
/// # Ok::<(), linefold::BoxError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Skipped {
    pub(crate) titles: SharedSkippedLines,
    pub(crate) bad_rows: SharedSkippedLines,
}

impl Skipped {
    /// An empty record.
    pub fn new() -> Self {
        Self::default()
    }

    /// The lines that were taken for titles or headers, without the table having been told.
    pub fn titles(&self) -> SkippedLines {
        self.titles.lock().clone()
    }

    /// The bad rows.
    pub fn bad_rows(&self) -> SkippedLines {
        self.bad_rows.lock().clone()
    }
}

/// How many lines were [`Skipped`] for one kind of reason, and the first few.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SkippedLines {
    /// How many there were.
    pub count: u64,
    /// Up to five of them, the earliest in the input, in order.
    pub first: Vec<SkippedLine>,
}

/// One line that was [`Skipped`]. It displays like an [`Error`](crate::Error).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SkippedLine {
    /// The index of its input and its offset there.
    pub(crate) place: crate::Bookmark,
    pub(crate) path: Option<PathBuf>,
    pub(crate) line: u64,
    pub(crate) note: String,
}

impl SkippedLine {
    /// The input's path, or the name that it was given.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The line, counted from 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// The start of a title in quotes, or what is wrong with a row.
    pub fn note(&self) -> &str {
        &self.note
    }
}

impl fmt::Display for SkippedLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => write!(f, "{}:{}: {}", path.display(), self.line, self.note),
            None => write!(f, "line {}: {}", self.line, self.note),
        }
    }
}

/// How many skipped lines of each kind are described. The rest are only counted.
const KEPT: usize = 5;

/// The lines of one file that were taken for titles.
#[derive(Clone, Debug, Default)]
pub(crate) struct Titles {
    /// The line number and an excerpt of each of the first [`KEPT`] titles.
    pub(crate) first: Vec<(u64, String)>,
    /// How many others there are.
    pub(crate) others: u64,
}

impl Titles {
    pub(super) fn add(&mut self, describe: impl FnOnce() -> (u64, String)) {
        if self.first.len() < KEPT { self.first.push(describe()) } else { self.others += 1 }
    }
}

/// The [`SkippedLines`] of one kind, to which all workers add. Clones share them.
#[derive(Clone, Debug, Default)]
pub(crate) struct SharedSkippedLines(Arc<Mutex<SkippedLines>>);

impl SharedSkippedLines {
    fn lock(&self) -> MutexGuard<'_, SkippedLines> {
        lock(&self.0)
    }

    /// Counts lines without describing them. At least [`KEPT`] earlier lines must have been added.
    pub(crate) fn add_unlisted(&self, count: u64) {
        self.lock().count += count;
    }

    /// Counts the line at `place`. `describe` is only called if it is among the earliest so far.
    pub(crate) fn add<E>(
        &self,
        place: crate::Bookmark,
        describe: impl FnOnce() -> Result<SkippedLine, E>,
    ) -> Result<(), E> {
        let mut lines = self.lock();
        lines.count += 1;
        let rank = lines.first.partition_point(|line| line.place <= place);
        if rank < KEPT {
            lines.first.insert(rank, describe()?);
            lines.first.truncate(KEPT);
        }
        Ok(())
    }
}
