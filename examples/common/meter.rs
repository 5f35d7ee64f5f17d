//! The progress bar and `--stats`.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use linefold::Progress;

use crate::note;

/// A shorter run shows no bar.
const LONG_RUN: Duration = Duration::from_millis(500);

static WANTS_STATS: AtomicBool = AtomicBool::new(false);
static BYTES_READ: AtomicU64 = AtomicU64::new(0);

pub(crate) struct Meter {
    /// When the bar is due, if one is wanted.
    due: Option<Instant>,
    bar: Option<ProgressBar>,
}

impl Meter {
    pub(crate) fn new(shows_bar: bool, wants_stats: bool) -> Self {
        WANTS_STATS.store(wants_stats, Relaxed);
        Self { due: shows_bar.then(|| Instant::now() + LONG_RUN), bar: None }
    }

    pub(crate) fn update(&mut self, progress: Progress) {
        BYTES_READ.store(progress.done, Relaxed);
        if self.due.take_if(|due| Instant::now() >= *due).is_some() {
            self.bar = Some(bar(progress));
        }
        if let Some(bar) = &self.bar {
            bar.set_position(progress.done);
        }
    }
}

fn bar(progress: Progress) -> ProgressBar {
    let (bar, template) = match progress.total {
        Some(total) => (
            ProgressBar::new(total),
            "{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left",
        ),
        None => (ProgressBar::no_length(), "{bytes}, {bytes_per_sec}, {elapsed} so far"),
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar =
        bar.with_style(style).with_finish(ProgressFinish::AndClear).with_position(progress.done);
    // The bytes that were read before the bar appeared would otherwise seem to have taken no time, and
    // skew its estimate.
    bar.reset_eta();
    bar
}

pub(crate) fn print_stats(elapsed: Duration) {
    if WANTS_STATS.load(Relaxed) {
        let (bytes, seconds) = (BYTES_READ.load(Relaxed), elapsed.as_secs_f64());
        note(format!("{bytes} bytes in {seconds:.3} s, {:.0} MB/s", bytes as f64 / seconds / 1e6));
    }
}
