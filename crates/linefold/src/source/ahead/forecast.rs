//! Predicts which bytes of one source will be read next.
//!
//! There are two kinds of evidence. The run may announce a range that it *expects* to read, such as a
//! shard, and all of that is then fetched. Outside that range, the forecast watches for a *streak*: a
//! series of reads that are near each other. The longer a streak has gone on, the further ahead of it
//! bytes are fetched.

use std::ops::Range;

use super::part::PART;

/// The fewest bytes that are worth a request. That is enough for a file's signature, header and first
/// rows.
pub(super) const LEAST_FETCH: u64 = 64 << 10;

/// A streak shorter than this may only be detecting a format or taking a sample, so nothing is fetched
/// ahead of it.
const SAMPLE: u64 = 128 << 10;

/// Threads read near each other, but not in order, so a streak allows gaps. A gap may be as long as the
/// streak so far, up to this. A read that is further off starts a new streak.
const WIDEST_GAP: u64 = 8 << 20;

/// No reader is expected to be further than this behind another.
const LONGEST_LAG: u64 = 40 << 20;

#[derive(Default)]
pub(super) struct Forecast {
    /// What the run has said that it will read.
    expected: Range<u64>,
    /// The part of `expected` that is still to be fetched. It is `None` until a read starts in
    /// `expected`, unless the whole source is expected.
    expected_left: Option<Range<u64>>,
    /// The bytes that are still to be fetched ahead of a streak outside `expected`.
    guessed_left: Range<u64>,
    /// The range that covers all the reads of the current streak.
    streak: Range<u64>,
}

impl Forecast {
    pub(super) fn expect(&mut self, bytes: Range<u64>) {
        if bytes != self.expected {
            (self.expected, self.expected_left) = (bytes, None);
        }
    }

    pub(super) fn expect_all(&mut self, len: u64) {
        (self.expected, self.expected_left) = (0..len, Some(0..len));
    }

    /// Updates the forecast for a `read` of a source that has `len` bytes.
    pub(super) fn follow(&mut self, read: &Range<u64>, len: u64) {
        let Self { expected, expected_left, guessed_left, streak } = self;
        let gap = (streak.end - streak.start).clamp(LEAST_FETCH, WIDEST_GAP);
        let is_near = streak.start <= read.start + gap && read.start <= streak.end + gap;
        *streak = match is_near {
            true => streak.start.min(read.start)..streak.end.max(read.end),
            false => read.clone(),
        };
        if expected.contains(&read.start) {
            expected_left.get_or_insert(read.start..expected.end);
            return;
        }
        // Past the expected end, only the part of the streak beyond that end counts. A shard reads a
        // little further to finish its last record, and that must not fetch much of the next shard.
        let is_past = read.start >= expected.end;
        let (start, limit) = if is_past { (expected.end, len) } else { (0, expected.end) };
        let earlier = read.start.saturating_sub(streak.start.max(start));
        let distance = 3 * earlier.saturating_sub(SAMPLE);
        // Rounding up makes the end advance in large steps. That gives a few long parts, instead of a
        // short one for each read.
        let end = (read.end + distance).next_multiple_of(distance.next_power_of_two().min(PART));
        let from = if (read.start..end).contains(&guessed_left.start) {
            guessed_left.start
        } else {
            read.start
        };
        *guessed_left = from..end.min(limit);
    }

    /// How many bytes to fetch for a read whose start is in no part. It grows with the streak, but past
    /// the expected end only the streak beyond that end counts.
    pub(super) fn miss_len(&self, read: &Range<u64>) -> u64 {
        let earlier = read.start.saturating_sub(self.streak.start.max(self.expected.end));
        let so_far = if read.start < self.expected.end {
            self.streak.end - self.streak.start
        } else {
            earlier
        };
        so_far.max(read.end - read.start).clamp(LEAST_FETCH, PART)
    }

    /// Returns the offset before which the readers are taken to have skipped whatever they have not read,
    /// and stops fetching the expected bytes before it. That is zero until the streak is as long as a
    /// part.
    pub(super) fn give_up_skipped(&mut self) -> u64 {
        if self.streak.end - self.streak.start < PART {
            return 0;
        }
        let skipped = self.streak.start.max(self.streak.end.saturating_sub(LONGEST_LAG));
        if let Some(expected_left) = &mut self.expected_left {
            expected_left.start = expected_left.start.max(skipped);
        }
        skipped
    }

    /// The bytes to fetch next. The caller moves the start past what it fetches.
    pub(super) fn wanted(&mut self) -> Option<&mut Range<u64>> {
        [Some(&mut self.guessed_left), self.expected_left.as_mut()]
            .into_iter()
            .flatten()
            .find(|it| !it.is_empty())
    }
}
