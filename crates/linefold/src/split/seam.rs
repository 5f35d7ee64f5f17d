//! Shards of CSV that guess where their rows start, and the evidence that proves them right or wrong.
//!
//! Whether a line break is inside quotes depends on all the text before it, so a shard of CSV can only be
//! sure of its first row by reading from the top of the file. To avoid that, it may guess from a sample of
//! the text just before its range.
//!
//! The offset at which two shards' ranges meet is a *cut*. Each of the two notes the first line break after
//! the cut that it takes to be outside quotes, as a [`Seam`]. If they note the same one, they would read
//! all that follows alike, so the later shard is right if the earlier one is. A file's first shard makes no
//! guess, so if all seams agree then all shards are right. The seams travel in the shards' partial results,
//! and [`Ledger::check`](crate::Ledger::check) compares them.

use std::io;
use std::sync::Mutex;

use crate::Framing;
use crate::source::{Buffer, Request, Seekable};
use crate::sync::lock;

/// How many bytes before its range a shard looks at to make its guess.
pub(super) const SAMPLE_LEN: u64 = 128 << 10;

/// What to tell a user whose shard has guessed wrong.
pub(crate) const WRONG_GUESS_ADVICE: &str = "run it again with guess_shard_starts(false)";

/// What one shard found where it meets another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Seam {
    /// The file's [index](crate::Chunk::file_index).
    pub(crate) file: usize,
    /// The offset at which the two shards' ranges meet.
    pub(crate) cut: u64,
    /// Set for the shard that begins there, and unset for the one that ends there.
    pub(crate) is_guess: bool,
    /// The offset of the first line break outside quotes at or after `cut - 1`, or else of the file's end.
    /// It is `u64::MAX` until that is found, so a guess that never finds it counts as wrong.
    pub(crate) row_end: u64,
}

impl Seam {
    /// A seam whose line break is still to be found.
    pub(super) fn new(file: usize, cut: u64, is_guess: bool) -> Self {
        Self { file, cut, is_guess, row_end: u64::MAX }
    }

    /// The seam that the shard before must have noted, for this guess to be right.
    pub(crate) fn proof(self) -> Self {
        Self { is_guess: false, ..self }
    }
}

/// The seams of one run.
#[derive(Debug, Default)]
pub(crate) struct Seams(Mutex<Vec<Seam>>);

impl Seams {
    /// Adds `seam`. It replaces any that differs from it only in `row_end`.
    pub(super) fn note(&self, seam: Seam) {
        let mut seams = lock(&self.0);
        seams.retain(|known| Seam { row_end: seam.row_end, ..*known } != seam);
        seams.push(seam);
    }

    pub(crate) fn sorted(&self) -> Vec<Seam> {
        let mut seams = lock(&self.0).clone();
        seams.sort_unstable();
        seams
    }
}

/// Where a row probably starts, shortly before `cut`, which is more than [`SAMPLE_LEN`] into the text.
pub(super) fn guess_row_start(
    source: &Seekable<'_>,
    framing: &Framing<'_>,
    cut: u64,
) -> io::Result<Option<u64>> {
    let (from, len) = (cut - SAMPLE_LEN, SAMPLE_LEN as usize - 1);
    let blocks = source.blocks(Request { block_size: len, from, until: cut, threads: 1 });
    let (mut sample, mut spare) = (Vec::new(), Buffer::default());
    while sample.len() < len
        && let Some(block) = blocks.next(&mut spare, &|| false)
    {
        sample.extend_from_slice(&block.text);
        block.end.transpose()?;
    }
    sample.truncate(len);
    Ok(framing.guess_last_row_start(&sample).map(|at| from + at as u64))
}
