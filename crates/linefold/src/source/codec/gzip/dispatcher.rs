//! Which work is done next, and by whom. No I/O, no threads.

use std::mem;
use std::sync::Arc;

use super::backend::Inflater;
use super::chain::{Chain, Link};
use super::decoder::AccessPoint;
use super::fragment::BufferPool;
use super::index::Checkpoint;
use super::lane::Lane;
use super::queue::{ClaimedBlock, Queue};
use super::search::SearchLimits;
use super::task::{Done, StartHint, Task};
use crate::source::Request;

/// The sizes that the work is cut to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    /// The most text that one task makes.
    pub(super) fragment: usize,
    /// How much text there should be between the starts of two lanes.
    pub(super) span: u64,
    /// The fewest compressed bytes between them.
    pub(super) min_gap: u64,
}

pub(super) enum Next<'a> {
    Block(ClaimedBlock),
    Task(Task<'a>),
    /// Nothing can be done until a running task is.
    Wait,
    Finished,
}

pub(super) struct Dispatcher<'a> {
    request: Request,
    sizes: Sizes,
    file_len: u64,
    pool: Arc<BufferPool>,
    queue: Queue<'a>,
    chain: Chain,
    /// Finished lanes, whose memory new ones use again.
    #[expect(clippy::vec_box, reason = "lanes are large, and are passed around in their boxes")]
    retired: Vec<Box<Lane>>,
    /// Decaying sums of recent text and of the input that it came from, whose ratio tells how far on
    /// in the file the next lane should start.
    recent: (u64, u64),
    /// No lane starts before this byte of the file. It moves on when a search has found nothing.
    open_from: u64,
    /// Whether a [`Task::Verify`] is running.
    is_verifying: bool,
}

impl<'a> Dispatcher<'a> {
    /// Carries on with `first`, whose text so far is in `queue`. `None` if it has ended.
    pub(super) fn new(
        request: Request,
        sizes: Sizes,
        file_len: u64,
        pool: Arc<BufferPool>,
        queue: Queue<'a>,
        first: Option<Box<Lane>>,
    ) -> Self {
        Self {
            request,
            sizes,
            file_len,
            pool,
            chain: Chain::new(first, queue.len),
            queue,
            retired: Vec::new(),
            recent: (4, 1),
            open_from: 0,
            is_verifying: false,
        }
    }

    /// The most useful thing for the calling thread to do now: to take a block that is ready, or else
    /// to inflate with the first lane, or else with a later one.
    ///
    /// The first lane sets the pace, so it should not pause while its thread maps a block. If another
    /// thread `is_waiting`, or will soon be back from a short task, a block is left for that one.
    pub(super) fn next(&mut self, is_waiting: bool) -> Next<'a> {
        if self.queue.is_finished() {
            return Next::Finished;
        }
        if self.queue.awaits_verification() {
            let running = mem::replace(&mut self.is_verifying, true);
            return if running { Next::Wait } else { Next::Task(Task::Verify) };
        }
        let has_relief = is_waiting || self.chain.links.iter().any(Link::has_a_short_task);
        let leaves_a_block = has_relief && !self.queue.has_blocks(2);
        (leaves_a_block.then(|| self.run_first()).flatten())
            .or_else(|| self.queue.claim().map(Next::Block))
            .or_else(|| self.run_first())
            .or_else(|| self.work_ahead().map(Next::Task))
            .unwrap_or(Next::Wait)
    }

    /// The most text that a lane makes before it is wanted.
    ///
    /// A lane that reaches this limit pauses until it is the first, and one thread then inflates the
    /// rest of its span. With many threads that leaves them idle, so the limit is high. With two it
    /// matters more that the text stays in the cache.
    fn most_ahead(&self) -> u64 {
        let span = self.sizes.span;
        if self.request.threads > 2 { 4 * span } else { span + span / 4 }
    }

    /// Whether there is a use for more text than the next block's, and memory for it.
    fn has_room(&self) -> bool {
        let allowed = self.request.block_size as u64 + self.most_ahead();
        !self.queue.is_closed() && self.queue.len - self.queue.consumed() < allowed
    }

    fn run_first(&mut self) -> Option<Next<'a>> {
        let wanted =
            self.queue.is_starved() || self.has_room() && self.queue.len < self.work_limit();
        wanted.then(|| self.advance(0, self.sizes.fragment).map(Next::Task))?
    }

    /// The text offset past which nothing is done before it is asked for.
    fn work_limit(&self) -> u64 {
        // A reader that is well past where it meant to stop is in a long record, or is reading on to
        // a checksum. It may go on for long, so it gets help again.
        let overrun = self.queue.consumed().saturating_sub(self.request.until);
        let little = 2 * self.request.block_size as u64 + self.sizes.span;
        if overrun > little { u64::MAX } else { self.request.until }
    }

    /// Advances the earliest later lane that makes text, or else one that scouts, or else opens one.
    fn work_ahead(&mut self) -> Option<Task<'a>> {
        if !self.has_room() {
            return None;
        }
        let most_fragments = self.most_ahead().div_ceil(self.sizes.fragment as u64) as usize;
        let work_limit = self.work_limit();
        let runnable = self.chain.links.iter().enumerate().skip(1).filter(|&(place, link)| {
            self.chain.can_run(place)
                && link.fragments.len() < most_fragments
                && (link.offset().is_some() || link.scouted < 4 * self.sizes.span)
                && link.offset().is_none_or(|offset| offset < work_limit)
        });
        let best = runnable.min_by_key(|(_, link)| link.is_scouting);
        let threads = self.request.threads;
        match best {
            // With few threads, this one must be back soon in case the first lane needs it.
            Some((place, link)) if link.is_scouting && threads < 4 => {
                self.advance(place, self.sizes.fragment / 8)
            }
            Some((place, _)) => self.advance(place, self.sizes.fragment),
            None if self.chain.links.len() < threads + threads / 2 => self.open(),
            None => None,
        }
    }

    fn advance(&mut self, place: usize, most: usize) -> Option<Task<'a>> {
        let fragment = self.sizes.fragment as u64;
        // A fragment ends where a block of text does, which spares a copy, and at each checkpoint of
        // the index, where its CRC is compared.
        let room = self.chain.links[place].offset().map_or(fragment, |offset| {
            let next = self.queue.index.as_ref().and_then(|index| index.after(offset).first());
            (fragment - offset % fragment).min(next.map_or(fragment, |next| next.offset - offset))
        });
        self.chain.advance(place, most.min(room as usize))
    }

    /// Opens a lane after the last.
    fn open(&mut self) -> Option<Task<'a>> {
        let last = self.chain.links.back().filter(|last| !last.has_ended())?;
        let (hint, position, start_offset) = match (&self.queue.index, last.offset()) {
            (Some(index), Some(offset)) => {
                let is_usable = |at: &&Checkpoint| {
                    at.point.byte() >= self.open_from
                        && (Inflater::FORKS || matches!(at.point, AccessPoint::Member(_)))
                };
                // The last lane may be making a fragment now, with no target. It must not pass the new one.
                let later = index.after(offset + self.sizes.fragment as u64).iter().take(64);
                let at = *later.take_while(|at| at.offset < self.work_limit()).find(is_usable)?;
                (StartHint::Checkpoint(Arc::clone(index), at), at.point.byte(), Some(at.offset))
            }
            _ => {
                let (from, reach) = self.search_after(last.position)?;
                (StartHint::Search { from, reach }, from, None)
            }
        };
        let id = self.chain.reserve(position, start_offset);
        let lane = self.retired.pop().unwrap_or_else(|| Box::new(Lane::new(&self.pool)));
        Some(Task::Open { id, lane, hint })
    }

    /// Where to search for the start of a lane after one that is at byte `position`, and how far.
    /// `None` if its text would not be wanted, or the file ends too soon after.
    fn search_after(&self, position: u64) -> Option<(u64, SearchLimits)> {
        let ratio = self.recent.0 as f64 / self.recent.1.max(1) as f64;
        let gap = ((self.sizes.span as f64 / ratio.max(1.0)) as u64).max(self.sizes.min_gap);
        let from = position + gap;
        let text_between = from.saturating_sub(self.chain.links[0].position) as f64 * ratio;
        let wanted = self.queue.len.saturating_add(text_between as u64) < self.work_limit();
        let member = if self.queue.has_members { gap.max(64 << 10) } else { 1 };
        let worthwhile = from >= self.open_from && from + gap / 4 < self.file_len;
        (wanted && worthwhile).then_some((from, SearchLimits::for_lane(member)))
    }

    pub(super) fn finish(&mut self, done: Done) {
        match done {
            Done::Opened { id, lane, start: Some(start) } => self.chain.opened(id, lane, start),
            Done::Opened { id, lane, start: None } => {
                let tried = self.chain.cancel(id).unwrap_or(0);
                self.open_from = self.open_from.max(tried + 64 * self.sizes.min_gap);
                self.retired.push(lane);
            }
            Done::Advanced { id, lane, fragment, outcome } => {
                let len = fragment.scouted + fragment.text.len() as u64;
                let read = self.chain.advanced(id, lane, fragment, outcome);
                let fade = |recent: u64| recent - recent / 8;
                self.recent = (fade(self.recent.0) + len, fade(self.recent.1) + read);
                self.chain.drain(&mut self.queue, |lane| self.retired.push(lane));
            }
            Done::Verified(result) => {
                self.is_verifying = false;
                if let Some(result) = result {
                    self.queue.mismatch = None;
                    result.unwrap_or_else(|error| self.queue.fail(error));
                }
            }
        }
    }
}
