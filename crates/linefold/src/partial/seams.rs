//! Checking that each shard that guessed where its rows start began where the one before it ended.
//!
//! `split/seam.rs` explains why that proves the guesses right.

use crate::split::{Seam, WRONG_GUESS_ADVICE};

/// What one shard found at one of its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ShardSeam {
    /// The hash of the shard's inputs. One merge may have the shards of several sets of inputs.
    pub(super) inputs: u64,
    pub(super) seam: Seam,
    pub(super) shard: usize,
}

/// Describes the first wrong guess among `seams`, which must be sorted, if there is one.
///
/// Later guesses are not reported, since they may only seem wrong because of the first.
pub(super) fn flaw(seams: &[ShardSeam]) -> Option<String> {
    let is_proven = |guess: &ShardSeam| {
        seams
            .binary_search_by_key(&(guess.inputs, guess.seam.proof()), |it| (it.inputs, it.seam))
            .is_ok()
    };
    let wrong = seams.iter().find(|it| it.seam.is_guess && !is_proven(it))?;
    Some(format!("shard {} guessed wrong where its rows start: {WRONG_GUESS_ADVICE}", wrong.shard))
}
