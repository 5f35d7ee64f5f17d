//! Whether each shard that guessed where its rows start began where the one before it ended.

use crate::split::{ADVICE, Seam};

/// What one shard found at one of its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ShardSeam {
    /// The hash of the shard's inputs, which tells its job from others in the same merge.
    pub(super) inputs: u64,
    pub(super) seam: Seam,
    pub(super) shard: usize,
}

/// The first wrong guess among sorted `seams`, if there is one. Later ones may only seem wrong because of it.
pub(super) fn flaw(seams: &[ShardSeam]) -> Option<String> {
    let is_proven = |guess: &ShardSeam| {
        seams
            .binary_search_by_key(&(guess.inputs, guess.seam.proof()), |it| (it.inputs, it.seam))
            .is_ok()
    };
    let wrong = seams.iter().find(|it| it.seam.is_guess && !is_proven(it))?;
    Some(format!("shard {} guessed wrong where its rows start: {ADVICE}", wrong.shard))
}
