//! Which bytes of one source will be read next, from what the run has said and from the reads so far.

use std::ops::Range;

use super::part::PART;

/// The least that is worth a request. It holds a file's signature, header and first rows.
pub(super) const LEAST: u64 = 64 << 10;

/// A streak shorter than this may be a sniff or a sample, so nothing is fetched ahead of it.
const SAMPLE: u64 = 128 << 10;

/// Threads read near each other and not in order. A read further off than this starts a new streak.
const WIDEST_GAP: u64 = 8 << 20;

/// No reader is expected to be further than this behind another.
const LONGEST_LAG: u64 = 40 << 20;

#[derive(Default)]
pub(super) struct Forecast {
    /// What the run has said that it will read.
    expected: Range<u64>,
    /// What is left to fetch of that. Unset until a read lands there, or all of the source is expected.
    promised: Option<Range<u64>>,
    /// What is left to fetch ahead of a streak outside `expected`.
    guessed: Range<u64>,
    /// The span of the latest reads, for as long as each has been near the others.
    streak: Range<u64>,
}

impl Forecast {
    pub(super) fn expect(&mut self, bytes: Range<u64>) {
        if bytes != self.expected {
            (self.expected, self.promised) = (bytes, None);
        }
    }

    pub(super) fn expect_all(&mut self, len: u64) {
        (self.expected, self.promised) = (0..len, Some(0..len));
    }

    /// Takes note of a read in a source of `len` bytes.
    pub(super) fn follow(&mut self, read: &Range<u64>, len: u64) {
        let Self { expected, promised, guessed, streak } = self;
        let gap = (streak.end - streak.start).clamp(LEAST, WIDEST_GAP);
        let is_near = streak.start <= read.start + gap && read.start <= streak.end + gap;
        *streak = match is_near {
            true => streak.start.min(read.start)..streak.end.max(read.end),
            false => read.clone(),
        };
        if expected.contains(&read.start) {
            promised.get_or_insert(read.start..expected.end);
            return;
        }
        // Past the expected end, as in a shard's last record, the evidence starts again from nothing.
        let is_past = read.start >= expected.end;
        let (start, limit) = if is_past { (expected.end, len) } else { (0, expected.end) };
        let earlier = read.start.saturating_sub(streak.start.max(start));
        let reach = 3 * earlier.saturating_sub(SAMPLE);
        // An end that moves in steps makes a few long parts, instead of a short one for each read.
        let end = (read.end + reach).next_multiple_of(reach.next_power_of_two().min(PART));
        let from =
            if (read.start..end).contains(&guessed.start) { guessed.start } else { read.start };
        *guessed = from..end.min(limit);
    }

    /// How much to fetch for a read that finds nothing fetched.
    pub(super) fn miss_len(&self, read: &Range<u64>) -> u64 {
        let earlier = read.start.saturating_sub(self.streak.start.max(self.expected.end));
        let so_far = if read.start < self.expected.end {
            self.streak.end - self.streak.start
        } else {
            earlier
        };
        so_far.max(read.end - read.start).clamp(LEAST, PART)
    }

    /// The offset before which bytes that are still unread have been skipped, and are not worth keeping.
    pub(super) fn give_up_skipped(&mut self) -> u64 {
        if self.streak.end - self.streak.start < PART {
            return 0;
        }
        let skipped = self.streak.start.max(self.streak.end.saturating_sub(LONGEST_LAG));
        if let Some(promised) = &mut self.promised {
            promised.start = promised.start.max(skipped);
        }
        skipped
    }

    /// The bytes to fetch next. The caller moves the start past what it fetches.
    pub(super) fn wanted(&mut self) -> Option<&mut Range<u64>> {
        [Some(&mut self.guessed), self.promised.as_mut()]
            .into_iter()
            .flatten()
            .find(|it| !it.is_empty())
    }
}
