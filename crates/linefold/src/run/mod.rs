//! Runs closures over the chunks of an input: threads, ordering, failure, cancellation and progress. This
//! layer knows nothing of file formats.
//!
//! Every operation describes its input as a [`Work`], which is then run in one of three ways:
//!
//! - [`execute`] reads and maps chunks on several threads. Most operations use it.
//! - [`chunks`] reads chunks one at a time on the calling thread.
//! - [`batches`] reads on one thread, and maps batches of records on others.

mod batches;
mod chunks;
mod execute;
mod failure;
mod helpers;
mod progress;
mod scheduler;

use std::num::NonZero;
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;

pub(crate) use batches::{BatchRules, run_batches};
pub use chunks::Chunks;
#[cfg(feature = "gzip")]
pub(crate) use execute::IDLE_INTERVAL;
pub(crate) use execute::{Fold, Mapped, Sink};
pub use progress::Progress;
pub(crate) use progress::{OnProgress, Reporter};

use crate::source::PipePolicy;
use crate::split::{Concurrency, Job, Rules};

/// Everything that a run is told, except its closures.
pub(crate) struct Work<'a> {
    /// The files to read, in input order. There is at least one.
    pub(crate) jobs: Vec<Job<'a>>,
    pub(crate) rules: Rules<'a>,
    /// The most threads that may map at once. It is at least one.
    pub(crate) threads: usize,
    /// Whether a chunk ends when a pipe goes idle. Chunks then depend on timing, but arrive promptly.
    pub(crate) eager: bool,
    pub(crate) cancel: Option<&'a AtomicBool>,
    pub(crate) reporter: Option<Reporter<'a>>,
}

impl Work<'_> {
    /// Decides at which point a pipe gets a thread of its own to read it.
    ///
    /// If `is_interruptible`, it gets one from the start, so that no worker is ever stuck in its `read`.
    fn concurrency(&self, is_interruptible: bool) -> Concurrency {
        // A blocked `read` can't be interrupted, so a pipe needs a thread of its own as soon as a flag or
        // another worker's failure could end the run. A run on one thread has no other worker. A run over
        // one input starts none before its first chunk is read, so a short pipe needs no thread at all.
        let inline_until = match &self.jobs[..] {
            _ if is_interruptible || self.cancel.is_some() => 0,
            _ if self.threads == 1 => u64::MAX,
            [job] if !job.is_paired() => self.rules.chunk_size as u64,
            _ => 0,
        };
        Concurrency { threads: self.threads, pipes: PipePolicy { eager: self.eager, inline_until } }
    }
}

/// The number of cores. It is looked up once, since that takes longer than a small run does.
pub(crate) fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    *CORES
}
