//! Decides what each thread does next. It does no I/O and starts no threads, so tests can run its
//! tasks in any order.
//!
//! A thread calls [`Dispatcher::next`], and passes the result of any task to [`Dispatcher::finish`].
//! The work that is needed soonest comes first:
//!
//! 1. Taking a block of text that is ready.
//! 2. Inflating with the first lane, whose text the next blocks are made of.
//! 3. Inflating with a later lane that makes real text, earliest first.
//! 4. Scouting with a later lane.
//! 5. Opening a new lane after the last.
//!
//! Work that is done before any block needs it is limited, so that memory stays bounded and a
//! run that wants only a part of the text inflates little else.

use std::mem;
use std::sync::Arc;

use super::backend::Inflater;
use super::chain::Chain;
use super::decoder::AccessPoint;
use super::fragment::BufferPool;
use super::index::Checkpoint;
use super::lane::Lane;
use super::queue::{ClaimedBlock, TextQueue};
use super::search::SearchLimits;
use super::task::{StartHint, Task, TaskResult};
use crate::source::Request;

/// How the work is divided. Tests use tiny sizes, to get many lanes in a short file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    /// The most text that one task makes.
    pub(super) fragment: usize,
    /// How much text there should be between the starts of two lanes.
    pub(super) span: u64,
    /// The fewest compressed bytes between the last lane and the start of a search for a new one.
    pub(super) min_gap: u64,
}

/// What [`Dispatcher::next`] tells a thread to do.
pub(super) enum Next<'a> {
    /// Return this block to the run.
    Block(ClaimedBlock),
    /// Run this task, and pass its result to [`Dispatcher::finish`].
    Task(Task<'a>),
    /// Wait, since nothing can be done until another thread finishes its task.
    Wait,
    /// Stop, since the last block has been given out.
    Finished,
}

pub(super) struct Dispatcher<'a> {
    request: Request,
    sizes: Sizes,
    file_len: u64,
    pool: Arc<BufferPool>,
    queue: TextQueue<'a>,
    chain: Chain,
    /// Lanes that are no longer in the chain. New lanes reuse their memory.
    #[expect(clippy::vec_box, reason = "lanes are large, and are passed around in their boxes")]
    spare_lanes: Vec<Box<Lane>>,
    /// How much text the recent tasks decoded, and from how much input. Both sums lose an eighth with
    /// each task. Their ratio is the current compression ratio, which tells how far on in the file
    /// the next lane should start. It is taken to be 4 at first.
    recent_text: u64,
    recent_input: u64,
    /// No new lane starts before this position. When a lane can't be opened, this moves well past the
    /// place that was tried, so that a file with no access points isn't searched over and over.
    earliest_start: u64,
    /// Whether a [`Task::Verify`] is running.
    is_verifying: bool,
}

impl<'a> Dispatcher<'a> {
    /// Takes over the `first` lane, whose text so far is already in `queue`. `first` is `None` if
    /// that lane has already reached the end of the file.
    pub(super) fn new(
        request: Request,
        sizes: Sizes,
        file_len: u64,
        pool: Arc<BufferPool>,
        queue: TextQueue<'a>,
        first: Option<Box<Lane>>,
    ) -> Self {
        Self {
            request,
            sizes,
            file_len,
            pool,
            chain: Chain::new(first, queue.len),
            queue,
            spare_lanes: Vec::new(),
            recent_text: 4,
            recent_input: 1,
            earliest_start: 0,
            is_verifying: false,
        }
    }

    /// Returns the most useful thing for the calling thread to do now. `is_waiting` says whether some
    /// other thread is waiting for work.
    ///
    /// A ready block usually comes first, with one exception. The first lane limits the speed of the
    /// whole run, and it would stand idle while this thread maps the block. So if only one block is
    /// ready, and another thread is waiting, the block is left for that thread and this one inflates.
    /// It is not left for a thread that has other work, since moving text between cores has a cost.
    pub(super) fn next(&mut self, is_waiting: bool) -> Next<'a> {
        if self.queue.is_finished() {
            return Next::Finished;
        }
        if self.queue.awaits_verification() {
            let running = mem::replace(&mut self.is_verifying, true);
            return if running { Next::Wait } else { Next::Task(Task::Verify) };
        }
        let leaves_a_block = is_waiting && !self.queue.has_blocks(2);
        (leaves_a_block.then(|| self.advance_first_lane()).flatten())
            .or_else(|| self.queue.claim().map(Next::Block))
            .or_else(|| self.advance_first_lane())
            .or_else(|| self.work_ahead().map(Next::Task))
            .unwrap_or(Next::Wait)
    }

    /// The most text that a lane may make before it is needed.
    ///
    /// A later lane that reaches this limit pauses until it is the first lane, and one thread then
    /// inflates the rest of its span alone. With many threads that leaves the others idle, so the
    /// limit is high. With two it matters more that the text stays in the CPU's cache.
    fn max_text_ahead(&self) -> u64 {
        let span = self.sizes.span;
        if self.request.threads > 2 { 4 * span } else { span + span / 4 }
    }

    /// Whether more text may be made ahead of need: the text has not ended, and not too much of it is
    /// already waiting in the queue.
    fn has_room(&self) -> bool {
        let allowed = self.request.block_size as u64 + self.max_text_ahead();
        !self.queue.is_closed() && self.queue.len - self.queue.consumed() < allowed
    }

    /// Returns a task for the first lane, if that lane is free and either the next block needs its
    /// text or there is room to work ahead.
    fn advance_first_lane(&mut self) -> Option<Next<'a>> {
        let wanted =
            self.queue.needs_fragment() || self.has_room() && self.queue.len < self.work_limit();
        wanted.then(|| self.advance(0, self.sizes.fragment).map(Next::Task))?
    }

    /// The text offset past which no work is done ahead of need. This is where the run expects to
    /// stop.
    fn work_limit(&self) -> u64 {
        // A run that is well past where it meant to stop is in a long record, or is reading on to a
        // checksum. Either may go on for long, so the limit is lifted.
        let overrun = self.queue.consumed().saturating_sub(self.request.until);
        let short_overrun = 2 * self.request.block_size as u64 + self.sizes.span;
        if overrun > short_overrun { u64::MAX } else { self.request.until }
    }

    /// Returns a task for the earliest later lane that makes text, or else for the earliest that
    /// scouts, or else opens a new lane.
    fn work_ahead(&mut self) -> Option<Task<'a>> {
        if !self.has_room() {
            return None;
        }
        let max_fragments = self.max_text_ahead().div_ceil(self.sizes.fragment as u64) as usize;
        let work_limit = self.work_limit();
        // Until its offset is known a lane may still prove false, so it scouts at most four spans.
        let runnable = self.chain.links.iter().enumerate().skip(1).filter(|&(place, link)| {
            self.chain.can_run(place)
                && link.fragments.len() < max_fragments
                && (link.offset().is_some() || link.scouted < 4 * self.sizes.span)
                && link.offset().is_none_or(|offset| offset < work_limit)
        });
        let best = runnable.min_by_key(|(_, link)| link.is_scouting);
        let threads = self.request.threads;
        match best {
            // With few threads, a scouting task is kept short, so that this thread is back soon if
            // the first lane needs it.
            Some((place, link)) if link.is_scouting && threads < 4 => {
                self.advance(place, self.sizes.fragment / 8)
            }
            Some((place, _)) => self.advance(place, self.sizes.fragment),
            None if self.chain.links.len() < threads + threads / 2 => self.open_lane(),
            None => None,
        }
    }

    /// Returns a task in which the lane at `place` in the chain decodes up to `most` bytes of text.
    fn advance(&mut self, place: usize, most: usize) -> Option<Task<'a>> {
        let fragment = self.sizes.fragment as u64;
        // If the lane's offset is known, the fragment is cut at a multiple of the fragment size, so
        // that no block of text straddles two fragments and has to be copied. It is also cut at each
        // checkpoint of the index, so that the queue can compare the CRC there.
        let room = self.chain.links[place].offset().map_or(fragment, |offset| {
            let next = self.queue.index.as_ref().and_then(|index| index.after(offset).first());
            (fragment - offset % fragment).min(next.map_or(fragment, |next| next.offset - offset))
        });
        self.chain.advance(place, most.min(room as usize))
    }

    /// Returns a task that opens a lane after the last one, at a checkpoint of the index or by a
    /// search.
    fn open_lane(&mut self) -> Option<Task<'a>> {
        let last = self.chain.links.back().filter(|last| !last.has_ended())?;
        let (hint, position, start_offset) = match (&self.queue.index, last.offset()) {
            (Some(index), Some(offset)) => {
                let is_usable = |at: &&Checkpoint| {
                    at.point.byte() >= self.earliest_start
                        && (Inflater::CAN_FORK || matches!(at.point, AccessPoint::Member(_)))
                };
                // A thread may be making a fragment with the last lane right now, and that task has
                // no target to stop at. So the new lane must start more than a fragment further on.
                let later = index.after(offset + self.sizes.fragment as u64).iter().take(64);
                let at = *later.take_while(|at| at.offset < self.work_limit()).find(is_usable)?;
                (StartHint::Checkpoint(Arc::clone(index), at), at.point.byte(), Some(at.offset))
            }
            _ => {
                let (from, limits) = self.search_after(last.position)?;
                (StartHint::Search { from, limits }, from, None)
            }
        };
        let id = self.chain.reserve(position, start_offset);
        let lane = self.spare_lanes.pop().unwrap_or_else(|| Box::new(Lane::new(&self.pool)));
        Some(Task::Open { id, lane, hint })
    }

    /// Returns where to search for the start of a new lane, and how far, if the last lane is at
    /// `position`. Returns `None` if the new lane's text would not be wanted, if a search there has
    /// recently failed, or if too little of the file would be left for it.
    fn search_after(&self, position: u64) -> Option<(u64, SearchLimits)> {
        let ratio = self.recent_text as f64 / self.recent_input.max(1) as f64;
        let gap = ((self.sizes.span as f64 / ratio.max(1.0)) as u64).max(self.sizes.min_gap);
        let from = position + gap;
        let text_between = from.saturating_sub(self.chain.links[0].position) as f64 * ratio;
        let wanted = self.queue.len.saturating_add(text_between as u64) < self.work_limit();
        // Most files have one member, so the search for another is brief until one has been seen to
        // end.
        let member = if self.queue.has_members { gap.max(64 << 10) } else { 1 };
        let worthwhile = from >= self.earliest_start && from + gap / 4 < self.file_len;
        (wanted && worthwhile).then_some((from, SearchLimits::for_lane(member)))
    }

    /// Takes in the result of a task, and moves any text that is now in order to the queue.
    pub(super) fn finish(&mut self, done: TaskResult) {
        match done {
            TaskResult::Opened { id, lane, start: Some(start) } => {
                self.chain.opened(id, lane, start)
            }
            TaskResult::Opened { id, lane, start: None } => {
                let tried = self.chain.cancel(id).unwrap_or(0);
                self.earliest_start = self.earliest_start.max(tried + 64 * self.sizes.min_gap);
                self.spare_lanes.push(lane);
            }
            TaskResult::Advanced { id, lane, fragment, outcome } => {
                let len = fragment.scouted + fragment.text.len() as u64;
                let read = self.chain.advanced(id, lane, fragment, outcome);
                let fade = |recent: u64| recent - recent / 8;
                self.recent_text = fade(self.recent_text) + len;
                self.recent_input = fade(self.recent_input) + read;
                self.chain.drain(&mut self.queue, |lane| self.spare_lanes.push(lane));
            }
            TaskResult::Verified(result) => {
                self.is_verifying = false;
                if let Some(result) = result {
                    self.queue.mismatch = None;
                    result.unwrap_or_else(|error| self.queue.fail(error));
                }
            }
        }
    }
}
