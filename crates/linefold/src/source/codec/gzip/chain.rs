//! The lanes in file order, and whose text counts. No I/O, no threads.
//!
//! Each lane starts at a likely point, and runs until it reaches the next one's. The first is known
//! to be right, and a lane that is right confirms the next by arriving exactly at its start.
//!
//! A lane that starts without its window can only scout: it works out how each later window follows
//! from the missing one, and keeps no text. On being confirmed it learns its window, and makes text
//! from where it has got to, while the lane before carries on and fills the gap.

use std::collections::VecDeque;
use std::mem;

use super::callers::Caller;
use super::decoder::Point;
use super::lane::{Lane, Outcome};
use super::piece::Piece;
use super::queue::Queue;
use super::task::{Start, Task};

enum State {
    /// A caller has the lane.
    Busy,
    Idle(Box<Lane>),
    /// It has reached the next lane's start, and waits to be confirmed itself.
    Arrived(Box<Lane>),
    Ended,
}

/// A lane's place in the chain.
pub(super) struct Link {
    id: u64,
    state: State,
    /// Who has the lane, or is expected back for it.
    pub(super) owner: Option<Caller>,
    /// `None` for the first lane of all, and while a lane is being opened.
    start: Option<Start>,
    /// How far into the file it has got.
    pub(super) position: u64,
    /// Where it starts in the text, if that is known, and how much text it has passed since.
    origin: Option<u64>,
    passed: u64,
    /// How much of that it only scouted.
    pub(super) scouted: u64,
    pub(super) is_scouting: bool,
    /// Its window, from when it is confirmed until it can be told.
    window: Option<Vec<u8>>,
    /// Its text, until it is the first.
    pub(super) pieces: Vec<Piece>,
}

impl Link {
    fn new(id: u64, owner: Option<Caller>, position: u64, origin: Option<u64>) -> Self {
        Self {
            id,
            state: State::Busy,
            owner,
            start: None,
            position,
            origin,
            passed: 0,
            scouted: 0,
            is_scouting: false,
            window: None,
            pieces: Vec::new(),
        }
    }

    /// How far into the text it has got, if that is known.
    pub(super) fn offset(&self) -> Option<u64> {
        Some(self.origin? + self.passed)
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.state, State::Ended)
    }
}

pub(super) struct Chain {
    pub(super) links: VecDeque<Link>,
    /// The place of the last confirmed lane. Those before it are filling gaps.
    frontier: usize,
    next_id: u64,
}

impl Chain {
    /// Starts with a lane that is known to be right, at text offset `offset`, unless it has ended.
    pub(super) fn new(first: Option<Box<Lane>>, offset: u64) -> Self {
        let position = first.as_ref().map_or(0, |lane| lane.position());
        let state = first.map_or(State::Ended, State::Idle);
        let first = Link { state, ..Link::new(0, None, position, Some(offset)) };
        Self { links: VecDeque::from([first]), frontier: 0, next_id: 1 }
    }

    /// How much text the lane at `place` is known to lack before the next one's begins.
    fn gap_after(&self, place: usize) -> u64 {
        let (link, next) = (&self.links[place], &self.links[place + 1]);
        (next.origin.unwrap_or(0) + next.scouted).saturating_sub(link.offset().unwrap_or(0))
    }

    pub(super) fn can_run(&self, place: usize) -> bool {
        matches!(self.links[place].state, State::Idle(_))
            && (place >= self.frontier || self.gap_after(place) > 0)
    }

    /// Gives `caller` the lane at `place`, for up to `room` bytes of text.
    pub(super) fn turn<'a>(
        &mut self,
        place: usize,
        caller: Caller,
        room: usize,
    ) -> Option<Task<'a>> {
        if !self.can_run(place) {
            return None;
        }
        let (target, room) = if place < self.frontier {
            (None, self.gap_after(place).min(room as u64) as usize)
        } else {
            (self.links.get(place + 1).and_then(|next| Some(next.start.as_ref()?.point)), room)
        };
        let link = &mut self.links[place];
        link.owner = Some(caller);
        match mem::replace(&mut link.state, State::Busy) {
            State::Idle(lane) => Some(Task::Turn { id: link.id, lane, target, room }),
            _ => None,
        }
    }

    /// Adds a place for a lane that `caller` is about to open, and returns its id.
    pub(super) fn reserve(&mut self, caller: Caller, position: u64, origin: Option<u64>) -> u64 {
        self.links.push_back(Link::new(self.next_id, Some(caller), position, origin));
        self.next_id += 1;
        self.next_id - 1
    }

    fn place_of(&self, id: u64) -> Option<usize> {
        self.links.iter().position(|link| link.id == id)
    }

    pub(super) fn opened(&mut self, id: u64, lane: Box<Lane>, start: Start) {
        if let Some(link) = self.links.iter_mut().find(|link| link.id == id) {
            (link.position, link.is_scouting) = (lane.position(), lane.is_scouting());
            (link.start, link.state) = (Some(start), State::Idle(lane));
        }
    }

    /// Gives up a reserved place, and returns where in the file it was.
    pub(super) fn cancel(&mut self, id: u64) -> Option<u64> {
        Some(self.links.remove(self.place_of(id)?)?.position)
    }

    /// Takes a lane back after a turn, and returns how much input that used.
    pub(super) fn turned(
        &mut self,
        id: u64,
        lane: Box<Lane>,
        piece: Piece,
        outcome: Outcome,
    ) -> u64 {
        // It may have been found false in the meantime.
        let Some(place) = self.place_of(id) else { return 0 };
        let link = &mut self.links[place];
        let read = piece.position - mem::replace(&mut link.position, piece.position);
        link.scouted += piece.scouted;
        link.passed += piece.scouted + piece.text.len() as u64;
        link.is_scouting = lane.is_scouting() && outcome != Outcome::Ended;
        link.state = match outcome {
            Outcome::Paused | Outcome::Missed => State::Idle(lane),
            Outcome::Arrived => State::Arrived(lane),
            Outcome::Ended => State::Ended,
        };
        if !piece.is_empty() {
            link.pieces.push(piece);
        }
        if outcome == Outcome::Missed {
            self.links.remove(place + 1);
        }
        while self.confirm_next() {}
        read
    }

    /// Tells the last confirmed lane its window, and moves on to the next if it has arrived there.
    fn confirm_next(&mut self) -> bool {
        let link = &mut self.links[self.frontier];
        if let State::Idle(lane) | State::Arrived(lane) = &mut link.state
            && let Some(window) = link.window.take()
        {
            lane.settle(&window);
            link.is_scouting = false;
        }
        let lane = match mem::replace(&mut link.state, State::Busy) {
            State::Arrived(lane) => lane,
            other => {
                link.state = other;
                return false;
            }
        };
        let origin = link.offset();
        let next = &mut self.links[self.frontier + 1];
        let is_right = match &next.start {
            Some(Start { point: Point::Block(_), window: Some(assumed) }) => {
                assumed == lane.window()
            }
            _ => true,
        };
        next.origin = origin;
        next.window = next.is_scouting.then(|| lane.window().to_vec());
        self.links[self.frontier].state = State::Idle(lane);
        if is_right {
            self.frontier += 1;
        } else {
            self.links.remove(self.frontier + 1);
        }
        is_right
    }

    /// Moves the first lane's text to `queue`, and passes each lane that is finished to `retire`.
    pub(super) fn drain(&mut self, queue: &mut Queue, mut retire: impl FnMut(Caller, Box<Lane>)) {
        loop {
            self.links[0].pieces.drain(..).for_each(|piece| queue.push(piece));
            let finished =
                self.frontier > 0 && !self.links[1].is_scouting && self.gap_after(0) == 0;
            let Some(first) = self.links.pop_front_if(|_| finished) else { return };
            self.frontier -= 1;
            if let (Some(owner), State::Idle(lane)) = (first.owner, first.state) {
                retire(owner, lane);
            }
        }
    }
}
