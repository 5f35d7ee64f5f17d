//! Decides when to stop learning lines, and when to stop using the kernel at all.
//!
//! The kernel only pays off if lines resemble each other. On a file whose lines are all different,
//! learning them and trying their edges would be pure overhead on top of the plain parser. So learning
//! is limited by a token bucket, and a kernel that keeps failing is paused, for twice as long each
//! time. None of this affects results.

use crate::table::format::lines::LineWindow;

/// The credit that learning one line costs. Each line that is read earns one, so in the long run one
/// line in this many may be learned. Learning a line takes several times as long as parsing it.
const LEARNING_COST: usize = 64;
/// How many lines can be learned in a row with full credit.
const LEARNING_BURST: usize = 256;
/// The plain parser reads about this many bytes in the time that the kernel takes to try one edge on a
/// few lines.
const BYTES_PER_TRY: usize = 64;
/// The kernel is judged to be failing once [`Backoff::misses`] is above this.
const MAX_MISSES: usize = 512;
/// The length of the first pause, in lines. Each later one is twice as long, up to [`LONGEST_PAUSE`].
const FIRST_PAUSE: usize = 1 << 13;
const LONGEST_PAUSE: usize = 1 << 17;

/// One thread's record of how useful the kernel has been.
pub(super) struct Backoff {
    /// What is left to spend on learning. It is never above its initial value.
    credit: usize,
    /// Goes up by one for each line on which the kernel was wasted, and down by one for each other
    /// line, but not below zero.
    misses: usize,
    /// How many more lines go straight to the plain parser. It is zero outside a pause.
    pause: usize,
    next_pause: usize,
}

impl Backoff {
    pub(super) const INITIAL: Self = Self {
        credit: LEARNING_BURST * LEARNING_COST,
        misses: 0,
        pause: 0,
        next_pause: FIRST_PAUSE,
    };

    /// Returns whether the kernel is paused for the next window, and counts its `lines` towards the
    /// pause.
    pub(super) fn skip_if_paused(&mut self, lines: usize) -> bool {
        let is_paused = self.pause > 0;
        self.pause = self.pause.saturating_sub(lines);
        is_paused
    }

    /// Takes the cost of learning one line from the credit. Returns false if there isn't enough.
    pub(super) fn try_pay_for_learning(&mut self) -> bool {
        self.credit.checked_sub(LEARNING_COST).inspect(|&left| self.credit = left).is_some()
    }

    /// Records that the kernel has declined `declined` lines of `window`, and tried `tries` edges.
    ///
    /// Returns true if it has been failing for so long that the caller should start a new automaton.
    /// The credit and the misses are then reset for that one.
    pub(super) fn record_window(
        &mut self,
        window: &LineWindow<'_>,
        declined: usize,
        tries: usize,
    ) -> bool {
        let lines = window.rows.len();
        // If the lines took so many different edges that the plain parser would have been quicker, even
        // those that were accepted count as misses.
        let wasted = if tries * BYTES_PER_TRY > window.span.len() { lines } else { declined };
        self.credit = Self::INITIAL.credit.min(self.credit + lines);
        self.misses = (self.misses + wasted).saturating_sub(lines - wasted);
        let is_wasted = self.misses > MAX_MISSES;
        if is_wasted {
            (self.credit, self.misses) = (Self::INITIAL.credit, 0);
        }
        is_wasted
    }

    pub(super) fn start_pause(&mut self) {
        self.pause = self.next_pause;
        self.next_pause = LONGEST_PAUSE.min(2 * self.next_pause);
    }
}
