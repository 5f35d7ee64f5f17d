//! The lanes in file order, and which of them are confirmed. No I/O, no threads.
//!
//! The confirmed lanes are those up to `last_confirmed`. That one and the later ones each run toward
//! the start of the next. Each earlier one has a gap to fill: the text that the next only scouted.
//! When the first lane's gap is filled, it is retired.

use std::collections::VecDeque;
use std::mem;

use super::decoder::AccessPoint;
use super::fragment::Fragment;
use super::lane::{Lane, Outcome};
use super::queue::Queue;
use super::task::{Start, Task};

enum State {
    /// A task has the lane.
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
    /// Where it started. `None` for the first lane of all, and while a lane is being opened.
    start: Option<Start>,
    /// How far into the file it has got.
    pub(super) position: u64,
    /// Where it starts in the text. Known from an index, or else once it is confirmed.
    start_offset: Option<u64>,
    /// How much text it has made or scouted since.
    passed: u64,
    /// How much of that it only scouted. That part always comes first.
    pub(super) scouted: u64,
    pub(super) is_scouting: bool,
    /// The window before its start, kept here if a task had the lane when it was confirmed.
    window: Option<Vec<u8>>,
    /// The text that it has made, which waits here until it is the first lane.
    pub(super) fragments: Vec<Fragment>,
}

impl Link {
    fn new(id: u64, position: u64, start_offset: Option<u64>) -> Self {
        Self {
            id,
            state: State::Busy,
            start: None,
            position,
            start_offset,
            passed: 0,
            scouted: 0,
            is_scouting: false,
            window: None,
            fragments: Vec::new(),
        }
    }

    /// How far into the text it has got, if that is known.
    pub(super) fn offset(&self) -> Option<u64> {
        Some(self.start_offset? + self.passed)
    }

    /// Whether a thread is now opening it or scouting with it, which are short tasks.
    pub(super) fn has_a_short_task(&self) -> bool {
        matches!(self.state, State::Busy)
            && (self.is_scouting || self.id > 0 && self.start.is_none())
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.state, State::Ended)
    }
}

pub(super) struct Chain {
    pub(super) links: VecDeque<Link>,
    /// A place in `links`.
    last_confirmed: usize,
    next_id: u64,
}

impl Chain {
    /// Starts with a lane that is known to be right, at text offset `offset`, unless it has ended.
    pub(super) fn new(first: Option<Box<Lane>>, offset: u64) -> Self {
        let position = first.as_ref().map_or(0, |lane| lane.position());
        let state = first.map_or(State::Ended, State::Idle);
        let first = Link { state, ..Link::new(0, position, Some(offset)) };
        Self { links: VecDeque::from([first]), last_confirmed: 0, next_id: 1 }
    }

    /// How much more text the lane at `place` must make to reach the first that the next one kept.
    /// That grows for as long as the next one is still scouting.
    fn gap_after(&self, place: usize) -> u64 {
        let (link, next) = (&self.links[place], &self.links[place + 1]);
        (next.start_offset.unwrap_or(0) + next.scouted).saturating_sub(link.offset().unwrap_or(0))
    }

    pub(super) fn can_run(&self, place: usize) -> bool {
        matches!(self.links[place].state, State::Idle(_))
            && (place >= self.last_confirmed || self.gap_after(place) > 0)
    }

    /// Hands out the lane at `place`, to inflate up to `room` bytes of text.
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
        match mem::replace(&mut link.state, State::Busy) {
            State::Idle(lane) => Some(Task::Advance { id: link.id, lane, target, room }),
            _ => None,
        }
    }

    /// Adds a place for a lane that is about to be opened, and returns its id.
    pub(super) fn reserve(&mut self, position: u64, start_offset: Option<u64>) -> u64 {
        self.links.push_back(Link::new(self.next_id, position, start_offset));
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

    /// Takes a lane back after a task, and returns how much input that used.
    pub(super) fn advanced(
        &mut self,
        id: u64,
        lane: Box<Lane>,
        fragment: Fragment,
        outcome: Outcome,
    ) -> u64 {
        // It may have been found false in the meantime.
        let Some(place) = self.place_of(id) else { return 0 };
        let link = &mut self.links[place];
        let read = fragment.position - mem::replace(&mut link.position, fragment.position);
        link.scouted += fragment.scouted;
        link.passed += fragment.scouted + fragment.text.len() as u64;
        link.is_scouting = lane.is_scouting() && outcome != Outcome::Ended;
        link.state = match outcome {
            Outcome::Paused | Outcome::Missed => State::Idle(lane),
            Outcome::Arrived => State::Arrived(lane),
            Outcome::Ended => State::Ended,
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

    /// Gives the last confirmed lane its window, if it still lacks that. Then, if it has arrived at the
    /// next lane's start, confirms that lane and returns true.
    fn confirm_next(&mut self) -> bool {
        let link = &mut self.links[self.last_confirmed];
        if let State::Idle(lane) | State::Arrived(lane) = &mut link.state
            && let Some(window) = link.window.take()
        {
            lane.set_window(&window);
            link.is_scouting = false;
        }
        let lane = match mem::replace(&mut link.state, State::Busy) {
            State::Arrived(lane) => lane,
            other => {
                link.state = other;
                return false;
            }
        };
        let start_offset = link.offset();
        let next = &mut self.links[self.last_confirmed + 1];
        // A lane from an index took its window on trust.
        let is_right = match &next.start {
            Some(Start { point: AccessPoint::Block(_), window: Some(assumed) }) => {
                assumed == lane.window()
            }
            _ => true,
        };
        next.start_offset = start_offset;
        next.window = next.is_scouting.then(|| lane.window().to_vec());
        self.links[self.last_confirmed].state = State::Idle(lane);
        if is_right {
            self.last_confirmed += 1;
        } else {
            self.links.remove(self.last_confirmed + 1);
        }
        is_right
    }

    /// Moves the first lane's text to `queue`, and passes each lane that is finished to `retire`.
    pub(super) fn drain(&mut self, queue: &mut Queue, mut retire: impl FnMut(Box<Lane>)) {
        loop {
            self.links[0].fragments.drain(..).for_each(|fragment| queue.push(fragment));
            let finished =
                self.last_confirmed > 0 && !self.links[1].is_scouting && self.gap_after(0) == 0;
            let Some(first) = self.links.pop_front_if(|_| finished) else { return };
            self.last_confirmed -= 1;
            if let State::Idle(lane) = first.state {
                retire(lane);
            }
        }
    }
}
