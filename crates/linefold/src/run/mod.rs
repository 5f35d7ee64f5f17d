//! Workers, ordering, failure, cancellation and progress. Knows nothing of formats.

mod batches;
mod chunks;
mod execute;
mod pool;
mod progress;
mod schedule;

use std::num::NonZero;
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;

pub(crate) use batches::{BatchRules, run_batches};
pub use chunks::Chunks;
#[cfg(feature = "gzip")]
pub(crate) use execute::LULL;
pub(crate) use execute::{Fold, Mapped, Sink};
pub use progress::Progress;
pub(crate) use progress::{OnProgress, Reporter};

use crate::Chunk;
use crate::source::PipePolicy;
use crate::split::{Draw, Job, Rules};

/// Everything that a run is told, but for its closures.
pub(crate) struct Work<'a> {
    /// A few lines that stand in for the jobs, whose set-up would take longer than mapping them.
    pub(crate) only_chunk: Option<Chunk<'a>>,
    pub(crate) jobs: Vec<Job<'a>>,
    pub(crate) rules: Rules<'a>,
    pub(crate) threads: usize,
    /// Whether an idle pipe ends a chunk.
    pub(crate) eager: bool,
    pub(crate) cancel: Option<&'a AtomicBool>,
    pub(crate) reporter: Option<Reporter<'a>>,
}

impl Work<'_> {
    /// A caller that `must_stay_awake` can't be left in a pipe's read.
    fn draw(&self, must_stay_awake: bool) -> Draw {
        let inline_until = match &self.jobs[..] {
            _ if must_stay_awake || self.cancel.is_some() => 0,
            _ if self.threads == 1 => u64::MAX,
            [job] if !job.is_paired() => self.rules.chunk_size as u64,
            _ => 0,
        };
        Draw { threads: self.threads, pipes: PipePolicy { eager: self.eager, inline_until } }
    }
}

/// Asked once, since the answer takes longer to get than a small run does.
pub(crate) fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    *CORES
}
