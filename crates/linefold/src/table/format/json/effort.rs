//! Limits the work that goes into the kernel, which is wasted on lines that are all different.

use crate::table::format::lines::LineWindow;

/// To learn from a line takes several times as long as to parse it, so it is kept to one in this many...
const LINES_PER_LESSON: usize = 64;
/// ...after the first so many.
const FREE_LESSONS: usize = 256;
/// The plain parser reads about so many bytes while the kernel tries an edge on a few lines.
const BYTES_PER_TRY: usize = 64;
/// By how many the lines on which the kernel was wasted may outnumber the others.
const MAX_MISSES: usize = 512;
/// How many lines go straight to the plain parser in a pause. It doubles each time.
const FIRST_PAUSE: usize = 1 << 13;
const LONGEST_PAUSE: usize = 1 << 17;

pub(super) struct Effort {
    /// Each line adds one, and each lesson takes [`LINES_PER_LESSON`].
    credit: usize,
    /// The lines on which the kernel was wasted less the others, but never below zero.
    misses: usize,
    /// How many more lines the kernel is not tried on.
    pause: usize,
    next_pause: usize,
}

impl Effort {
    pub(super) const FRESH: Self = Self {
        credit: FREE_LESSONS * LINES_PER_LESSON,
        misses: 0,
        pause: 0,
        next_pause: FIRST_PAUSE,
    };

    /// Whether the next window, of so many lines, falls in a pause.
    pub(super) fn skips(&mut self, lines: usize) -> bool {
        let is_paused = self.pause > 0;
        self.pause = self.pause.saturating_sub(lines);
        is_paused
    }

    /// Returns false if there is no credit for one.
    pub(super) fn pay_for_a_lesson(&mut self) -> bool {
        self.credit.checked_sub(LINES_PER_LESSON).inspect(|&left| self.credit = left).is_some()
    }

    /// Counts the kernel's declined lines and tries of edges in `window`.
    ///
    /// Returns whether it has been of too little use to go on as it is. The count then starts again.
    pub(super) fn is_wasted_after(
        &mut self,
        window: &LineWindow<'_>,
        declined: usize,
        tries: usize,
    ) -> bool {
        let lines = window.rows.len();
        // Lines that all take different edges are quicker to parse.
        let wasted = if tries * BYTES_PER_TRY > window.span.len() { lines } else { declined };
        self.credit = Self::FRESH.credit.min(self.credit + lines);
        self.misses = (self.misses + wasted).saturating_sub(lines - wasted);
        let is_wasted = self.misses > MAX_MISSES;
        if is_wasted {
            (self.credit, self.misses) = (Self::FRESH.credit, 0);
        }
        is_wasted
    }

    pub(super) fn start_pause(&mut self) {
        self.pause = self.next_pause;
        self.next_pause = LONGEST_PAUSE.min(2 * self.next_pause);
    }
}
