//! Shards of CSV that guess where their rows start, and the evidence that proves them right or wrong.
//!
//! Whether a line break is inside quotes depends on all that precedes it. A shard that guesses notes
//! the first break outside quotes at the cut where it begins, and the shard before it notes the same at
//! its end. If the two agree, both read all that follows alike. A file's first shard makes no guess, so
//! if all agree, all are right.

use std::io;
use std::sync::Mutex;

use crate::Framing;
use crate::source::{Buffer, Request, Seekable};
use crate::sync::lock;

/// How much text before its start a shard looks at.
pub(super) const SAMPLE: u64 = 128 << 10;

/// What to tell a user whose shard has guessed wrong.
pub(crate) const ADVICE: &str = "run it again with guess_shard_starts(false)";

/// What one shard found where it meets another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Seam {
    pub(crate) file: usize,
    /// The offset at which the two shards' ranges meet.
    pub(crate) cut: u64,
    /// Set for the shard that begins there, and unset for the one that ends there.
    pub(crate) is_guess: bool,
    /// The first line break outside quotes from the byte before `cut` on, or else the file's end.
    /// It is `u64::MAX` until that is found, so a guess that never finds it counts as wrong.
    pub(crate) row_end: u64,
}

impl Seam {
    /// One whose line break is still to be found.
    pub(super) fn new(file: usize, cut: u64, is_guess: bool) -> Self {
        Self { file, cut, is_guess, row_end: u64::MAX }
    }

    /// What the shard before must have found, if this is a guess and is right.
    pub(crate) fn proof(self) -> Self {
        Self { is_guess: false, ..self }
    }
}

/// The seams of one run.
#[derive(Debug, Default)]
pub(crate) struct Seams(Mutex<Vec<Seam>>);

impl Seams {
    /// Adds `seam`, in place of what was known of it.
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

/// Where a row probably starts, shortly before `cut`, which is more than [`SAMPLE`] into the text.
pub(super) fn guess_row_start(
    source: &Seekable<'_>,
    framing: &Framing<'_>,
    cut: u64,
) -> io::Result<Option<u64>> {
    let (from, len) = (cut - SAMPLE, SAMPLE as usize - 1);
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
