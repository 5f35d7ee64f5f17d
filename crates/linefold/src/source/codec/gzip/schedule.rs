//! Which work is done next, and by whom. No I/O, no threads.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use super::backend::Inflater;
use super::callers::Caller;
use super::chain::Chain;
use super::decoder::Point;
use super::index::Checkpoint;
use super::lane::Lane;
use super::piece::{Piece, Pool};
use super::queue::{Claim, Queue};
use super::search::Reach;
use super::task::{Done, Site, Task};
use crate::source::Request;

/// The sizes that the work is cut to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    /// The text of one turn.
    pub(super) piece: usize,
    /// The text between the starts of two lanes, aimed for.
    pub(super) span: u64,
    /// The least input between them.
    pub(super) min_gap: u64,
}

pub(super) enum Next<'a> {
    Block(Claim),
    Task(Task<'a>),
    /// Nothing can be done until a running task is.
    Wait,
    Finished,
}

pub(super) struct Schedule<'a> {
    request: Request,
    sizes: Sizes,
    file_len: u64,
    pool: Arc<Pool>,
    queue: Queue<'a>,
    chain: Chain,
    /// A lane for each caller to use again.
    retired: HashMap<Caller, Box<Lane>>,
    /// Recent amounts of text, and of the input that it came from.
    recent: (u64, u64),
    /// After a lane could not be opened, where the next may start.
    open_from: u64,
    auditing: bool,
}

impl<'a> Schedule<'a> {
    /// Carries on with `first`, whose text so far is in `queue`. `None` if it has ended.
    pub(super) fn new(
        request: Request,
        sizes: Sizes,
        file_len: u64,
        pool: Arc<Pool>,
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
            retired: HashMap::new(),
            recent: (4, 1),
            open_from: 0,
            auditing: false,
        }
    }

    /// The most useful thing for `caller` to do now.
    ///
    /// It takes its own text first, while that is in its cache. After that, callers who are quick
    /// with a block keep to their own lanes. `slow` ones take turns at the first lane, and go
    /// further ahead only where they would otherwise wait.
    pub(super) fn next(&mut self, caller: Caller, slow: bool) -> Next<'a> {
        if self.queue.is_finished() {
            return Next::Finished;
        }
        if self.queue.is_in_doubt() {
            let running = mem::replace(&mut self.auditing, true);
            return if running { Next::Wait } else { Next::Task(Task::Audit) };
        }
        let owns_first = self.chain.links[0].owner.is_none_or(|owner| owner == caller);
        self.claim(Some(caller))
            .or_else(|| (slow || owns_first).then(|| self.run_first(caller))?)
            .or_else(|| slow.then(|| self.claim(None))?)
            .or_else(|| self.work_ahead(caller, slow).map(Next::Task))
            .or_else(|| self.claim(None))
            .or_else(|| self.run_first(caller))
            .unwrap_or(Next::Wait)
    }

    fn claim(&mut self, maker: Option<Caller>) -> Option<Next<'a>> {
        self.queue.claim(maker).map(Next::Block)
    }

    /// The most text that a lane makes before it is wanted.
    ///
    /// What a long span has beyond this is inflated by one thread while the others wait. That
    /// costs more the more threads there are, whereas few gain more from using little memory.
    fn most_ahead(&self) -> u64 {
        let span = self.sizes.span;
        if self.request.threads > 2 { 4 * span } else { span + span / 4 }
    }

    /// Whether there is a use for more text than the next block's, and memory for it.
    fn has_room(&self) -> bool {
        let allowed = self.request.block_size as u64 + self.most_ahead();
        !self.queue.is_closed() && self.queue.len - self.queue.consumed() < allowed
    }

    fn run_first(&mut self, caller: Caller) -> Option<Next<'a>> {
        let wanted = self.queue.is_starved() || self.has_room() && self.queue.len < self.horizon();
        wanted.then(|| self.turn(0, caller, self.sizes.piece).map(Next::Task))?
    }

    /// The text offset past which nothing is done before it is asked for.
    fn horizon(&self) -> u64 {
        // A reader that is well past where it meant to stop is looking for the end.
        let overrun = self.queue.consumed().saturating_sub(self.request.until);
        let little = 2 * self.request.block_size as u64 + self.sizes.span;
        if overrun > little { u64::MAX } else { self.request.until }
    }

    fn work_ahead(&mut self, caller: Caller, slow: bool) -> Option<Task<'a>> {
        if !self.has_room() {
            return None;
        }
        let most_pieces = self.most_ahead().div_ceil(self.sizes.piece as u64) as usize;
        let horizon = self.horizon();
        let runnable = self.chain.links.iter().enumerate().skip(1).filter(|&(place, link)| {
            self.chain.can_run(place)
                && link.pieces.len() < most_pieces
                && (link.offset().is_some() || link.scouted < 4 * self.sizes.span)
                && link.offset().is_none_or(|offset| offset < horizon)
        });
        let best =
            runnable.min_by_key(|(_, link)| (slow && link.is_scouting, link.owner != Some(caller)));
        let threads = self.request.threads;
        match best {
            // With few others to do so, the caller must be back when the first lane is free.
            Some((place, link)) if slow && link.is_scouting && threads < 4 => {
                self.turn(place, caller, self.sizes.piece / 8)
            }
            Some((place, _)) => self.turn(place, caller, self.sizes.piece),
            None if self.chain.links.len() < threads + threads / 2 => self.open(caller),
            None => None,
        }
    }

    fn turn(&mut self, place: usize, caller: Caller, most: usize) -> Option<Task<'a>> {
        let piece = self.sizes.piece as u64;
        // Pieces end where blocks do, which spares a copy, and at checkpoints.
        let room = self.chain.links[place].offset().map_or(piece, |offset| {
            let next = self.queue.index.as_ref().and_then(|index| index.after(offset).first());
            (piece - offset % piece).min(next.map_or(piece, |next| next.offset - offset))
        });
        self.chain.turn(place, caller, most.min(room as usize))
    }

    /// Opens a lane after the last.
    fn open(&mut self, caller: Caller) -> Option<Task<'a>> {
        let last = self.chain.links.back().filter(|last| !last.has_ended())?;
        let (site, position, origin) = match (&self.queue.index, last.offset()) {
            (Some(index), Some(offset)) => {
                let is_usable = |at: &&Checkpoint| {
                    at.point.byte() >= self.open_from
                        && (Inflater::FORKS || matches!(at.point, Point::Member(_)))
                };
                // A turn that is under way knows nothing of the new lane, and must not pass it.
                let later = index.after(offset + self.sizes.piece as u64).iter().take(64);
                let at = *later.take_while(|at| at.offset < self.horizon()).find(is_usable)?;
                (Site::Checkpoint(Arc::clone(index), at), at.point.byte(), Some(at.offset))
            }
            _ => {
                let (from, reach) = self.search_after(last.position)?;
                (Site::Search { from, reach }, from, None)
            }
        };
        let id = self.chain.reserve(caller, position, origin);
        let lane = self.retired.remove(&caller).unwrap_or_else(|| Box::new(Lane::new(&self.pool)));
        Some(Task::Open { id, lane, site })
    }

    fn search_after(&self, position: u64) -> Option<(u64, Reach)> {
        let ratio = self.recent.0 as f64 / self.recent.1.max(1) as f64;
        let gap = ((self.sizes.span as f64 / ratio.max(1.0)) as u64).max(self.sizes.min_gap);
        let from = position + gap;
        let text_between = from.saturating_sub(self.chain.links[0].position) as f64 * ratio;
        let wanted = self.queue.len.saturating_add(text_between as u64) < self.horizon();
        let member = if self.queue.has_members { gap.max(64 << 10) } else { 1 };
        let worthwhile = from >= self.open_from && from + gap / 4 < self.file_len;
        (wanted && worthwhile).then_some((from, Reach::for_lane(member)))
    }

    pub(super) fn finish(&mut self, caller: Caller, done: Done) {
        match done {
            Done::Opened { id, lane, start: Some(start) } => self.chain.opened(id, lane, start),
            Done::Opened { id, lane, start: None } => {
                let tried = self.chain.cancel(id).unwrap_or(0);
                self.open_from = self.open_from.max(tried + 64 * self.sizes.min_gap);
                self.retired.insert(caller, lane);
            }
            Done::Turned { id, lane, piece, outcome } => {
                let len = piece.scouted + piece.text.len() as u64;
                let read =
                    self.chain.turned(id, lane, Piece { maker: Some(caller), ..piece }, outcome);
                let fade = |recent: u64| recent - recent / 8;
                self.recent = (fade(self.recent.0) + len, fade(self.recent.1) + read);
                self.chain
                    .drain(&mut self.queue, |owner, lane| drop(self.retired.insert(owner, lane)));
            }
            Done::Audited(result) => {
                self.auditing = false;
                if let Some(result) = result {
                    self.queue.doubt = None;
                    result.unwrap_or_else(|error| self.queue.fail(error));
                }
            }
        }
    }
}
