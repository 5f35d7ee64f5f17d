//! The lanes in file order, and which of them are confirmed. It does no I/O and starts no threads.
//!
//! The lanes up to and including `last_confirmed` are known to be right, and the rest are guesses. A
//! lane's job depends on its *place*, which is its index in the chain:
//!
//! - The last confirmed lane and each later one run toward the start of the next lane, and stop
//!   there. If the last confirmed one arrives exactly, that confirms the next. A lane that misses the
//!   next one's start drops it from the chain, which only ever loses work that was done ahead.
//! - Each earlier lane has confirmed the next one already, and now fills the *gap*: the text that the
//!   next one only scouted before it got its window. The gap is empty if that one never had to scout.
//!
//! Only the first lane's text goes to the queue. Once its gap is filled it is retired, and the next
//! lane becomes the first.

use std::collections::VecDeque;
use std::mem;

use super::decoder::AccessPoint;
use super::fragment::Fragment;
use super::lane::{Lane, Outcome};
use super::queue::TextQueue;
use super::task::{LaneStart, Task};

enum LaneState {
    /// A task has the lane, and will give it back.
    Busy,
    /// The lane is free for a thread to take.
    Idle(Box<Lane>),
    /// The lane has reached the next one's start. That proves nothing until this lane is confirmed
    /// itself, so it waits.
    Arrived(Box<Lane>),
    /// The lane has come to the end of the file, or to a fault.
    Ended,
}

/// What the chain knows of one lane. It stays here while a task has the lane itself.
pub(super) struct Link {
    /// Lets a task find the link again, since places change. The run's first lane has 0.
    id: u64,
    state: LaneState,
    /// Where the lane started. It is `None` for the run's first lane, and while a lane is being
    /// opened.
    start: Option<LaneStart>,
    /// How far into the file the lane had got at the end of its last task.
    pub(super) position: u64,
    /// The text offset of the lane's start. An index gives it at once. Otherwise it is known only
    /// once the lane is confirmed.
    start_offset: Option<u64>,
    /// How much text the lane has decoded since its start, whether it kept that or only scouted it.
    decoded_len: u64,
    /// How much of `decoded_len` was only scouted. That part always comes first.
    pub(super) scouted: u64,
    pub(super) is_scouting: bool,
    /// The 32 KiB before a scouting lane's start. They are put here when the lane is confirmed, and
    /// passed on to it as soon as no task has it.
    pending_window: Option<Vec<u8>>,
    /// The text that the lane has made, which waits here until this is the first lane.
    pub(super) fragments: Vec<Fragment>,
}

impl Link {
    fn new(id: u64, position: u64, start_offset: Option<u64>) -> Self {
        Self {
            id,
            state: LaneState::Busy,
            start: None,
            position,
            start_offset,
            decoded_len: 0,
            scouted: 0,
            is_scouting: false,
            pending_window: None,
            fragments: Vec::new(),
        }
    }

    /// The text offset that the lane has reached, if that is known.
    pub(super) fn offset(&self) -> Option<u64> {
        Some(self.start_offset? + self.decoded_len)
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.state, LaneState::Ended)
    }
}

pub(super) struct Chain {
    /// The lanes in file order. There is always at least one.
    pub(super) links: VecDeque<Link>,
    /// The place in `links` of the last lane that is known to be right. All before it are right too.
    last_confirmed: usize,
    next_id: u64,
}

impl Chain {
    /// Makes a chain of one confirmed lane, which has reached text offset `offset`. `first` is `None`
    /// if that lane has already come to the end of the file.
    pub(super) fn new(first: Option<Box<Lane>>, offset: u64) -> Self {
        let position = first.as_ref().map_or(0, |lane| lane.position());
        let state = first.map_or(LaneState::Ended, LaneState::Idle);
        let first = Link { state, ..Link::new(0, position, Some(offset)) };
        Self { links: VecDeque::from([first]), last_confirmed: 0, next_id: 1 }
    }

    /// How much more text the lane at `place` must make to reach the first byte that the next lane
    /// kept. Both must be confirmed. The gap grows for as long as the next lane is still scouting.
    fn gap_after(&self, place: usize) -> u64 {
        let (link, next) = (&self.links[place], &self.links[place + 1]);
        (next.start_offset.unwrap_or(0) + next.scouted).saturating_sub(link.offset().unwrap_or(0))
    }

    /// Whether the lane at `place` is free and has something to decode.
    pub(super) fn can_run(&self, place: usize) -> bool {
        matches!(self.links[place].state, LaneState::Idle(_))
            && (place >= self.last_confirmed || self.gap_after(place) > 0)
    }

    /// Moves the lane at `place` into a task that decodes up to `room` bytes of text, if it can run.
    pub(super) fn advance<'a>(&mut self, place: usize, room: usize) -> Option<Task<'a>> {
        if !self.can_run(place) {
            return None;
        }
        let (target, room) = if place < self.last_confirmed {
            (None, self.gap_after(place).min(room as u64) as usize)
        } else {
            (self.links.get(place + 1).and_then(|next| Some(next.start.as_ref()?.point)), room)
        };
        let link = &mut self.links[place];
        match mem::replace(&mut link.state, LaneState::Busy) {
            LaneState::Idle(lane) => Some(Task::Advance { id: link.id, lane, target, room }),
            _ => None,
        }
    }

    /// Adds a link at the end for a lane that is about to be opened near `position`, and returns its
    /// id.
    pub(super) fn reserve(&mut self, position: u64, start_offset: Option<u64>) -> u64 {
        self.links.push_back(Link::new(self.next_id, position, start_offset));
        self.next_id += 1;
        self.next_id - 1
    }

    fn place_of(&self, id: u64) -> Option<usize> {
        self.links.iter().position(|link| link.id == id)
    }

    /// Puts a newly opened lane into the link that was reserved for it.
    pub(super) fn opened(&mut self, id: u64, lane: Box<Lane>, start: LaneStart) {
        if let Some(link) = self.links.iter_mut().find(|link| link.id == id) {
            (link.position, link.is_scouting) = (lane.position(), lane.is_scouting());
            (link.start, link.state) = (Some(start), LaneState::Idle(lane));
        }
    }

    /// Removes the link of a lane that could not be opened, and returns the position that was tried.
    pub(super) fn cancel(&mut self, id: u64) -> Option<u64> {
        Some(self.links.remove(self.place_of(id)?)?.position)
    }

    /// Takes a lane back after it has decoded `fragment`, and confirms or drops later lanes
    /// accordingly. Returns how many compressed bytes the task read.
    pub(super) fn advanced(
        &mut self,
        id: u64,
        lane: Box<Lane>,
        fragment: Fragment,
        outcome: Outcome,
    ) -> u64 {
        // The lane before may have dropped this one while the task ran.
        let Some(place) = self.place_of(id) else { return 0 };
        let link = &mut self.links[place];
        let read = fragment.position - mem::replace(&mut link.position, fragment.position);
        link.scouted += fragment.scouted;
        link.decoded_len += fragment.scouted + fragment.text.len() as u64;
        link.is_scouting = lane.is_scouting() && outcome != Outcome::Ended;
        link.state = match outcome {
            Outcome::Paused | Outcome::Missed => LaneState::Idle(lane),
            Outcome::Arrived => LaneState::Arrived(lane),
            Outcome::Ended => LaneState::Ended,
        };
        if !fragment.is_empty() {
            link.fragments.push(fragment);
        }
        if outcome == Outcome::Missed {
            self.links.remove(place + 1);
        }
        while self.confirm_next() {}
        read
    }

    /// Gives the last confirmed lane its window, if it still lacks that. Then, if it has arrived at
    /// the next lane's start, confirms that lane and returns true. A lane with a wrong window from
    /// the index is dropped instead.
    fn confirm_next(&mut self) -> bool {
        let link = &mut self.links[self.last_confirmed];
        if let LaneState::Idle(lane) | LaneState::Arrived(lane) = &mut link.state
            && let Some(window) = link.pending_window.take()
        {
            lane.set_window(&window);
            link.is_scouting = false;
        }
        let lane = match mem::replace(&mut link.state, LaneState::Busy) {
            LaneState::Arrived(lane) => lane,
            other => {
                link.state = other;
                return false;
            }
        };
        let start_offset = link.offset();
        let next = &mut self.links[self.last_confirmed + 1];
        // A lane that started at a checkpoint has been using the index's window, which may be stale
        // or damaged. Its text is right only if that equals the true window.
        let is_right = match &next.start {
            Some(LaneStart { point: AccessPoint::Block(_), window: Some(assumed) }) => {
                assumed == lane.window()
            }
            _ => true,
        };
        next.start_offset = start_offset;
        next.pending_window = next.is_scouting.then(|| lane.window().to_vec());
        self.links[self.last_confirmed].state = LaneState::Idle(lane);
        if is_right {
            self.last_confirmed += 1;
        } else {
            self.links.remove(self.last_confirmed + 1);
        }
        is_right
    }

    /// Moves the first lane's text to `queue`, and passes each lane that is finished to `retire`.
    pub(super) fn drain(&mut self, queue: &mut TextQueue, mut retire: impl FnMut(Box<Lane>)) {
        loop {
            self.links[0].fragments.drain(..).for_each(|fragment| queue.push(fragment));
            let finished =
                self.last_confirmed > 0 && !self.links[1].is_scouting && self.gap_after(0) == 0;
            let Some(first) = self.links.pop_front_if(|_| finished) else { return };
            self.last_confirmed -= 1;
            if let LaneState::Idle(lane) = first.state {
                retire(lane);
            }
        }
    }
}
