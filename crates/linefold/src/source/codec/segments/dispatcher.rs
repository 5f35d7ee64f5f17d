//! Decides which segment is decoded next, and cuts the segments' text into blocks. It starts no
//! threads and never waits.
//!
//! Each segment that has been found gets a *slot*. The first slot's text is in order, and goes
//! straight to `ready`, from which blocks are cut. A later slot keeps its text until all before it
//! have ended. Only then is it known to be a true segment, and one that starts before the end of the
//! last is dropped.

use std::collections::VecDeque;
use std::io;
use std::mem;

use super::{ChecksumStep, Segment, SegmentFinder, SegmentReader};
use crate::source::{Block, Buffer, Request, Text};

/// How much memory the segments after the first may take for each thread, counting their text and
/// their readers.
const MEMORY_PER_THREAD: u64 = 48 << 20;

/// The bounds on the text of one task.
const SHORTEST_FRAGMENT: usize = 64 << 10;
const LONGEST_FRAGMENT: usize = 1 << 20;

/// What [`Dispatcher::next`] tells a thread to do.
pub(super) enum Next<'a> {
    Block(Block<'static>),
    Task(Task<'a>),
    /// Wait, since nothing can be done until another thread finishes its task.
    Wait,
    Finished,
}

/// Work that a thread does without the lock. The task owns the finder or the reader meanwhile.
pub(super) enum Task<'a> {
    /// Find the next segment.
    Find(SegmentFinder<'a>),
    /// Decode up to `len` bytes of the segment that starts at bit `start`, into `text`.
    Decode { start: u64, reader: Box<dyn SegmentReader + 'a>, text: Buffer, len: usize },
}

/// The result of each kind of [`Task`].
pub(super) enum TaskResult<'a> {
    Found(SegmentFinder<'a>, Option<io::Result<Segment<'a>>>),
    Decoded { start: u64, state: ReaderState<'a>, fragment: Fragment },
}

impl<'a> Task<'a> {
    pub(super) fn run(self) -> TaskResult<'a> {
        let (start, mut reader, mut text, len) = match self {
            Self::Decode { start, reader, text, len } => (start, reader, text, len),
            Self::Find(mut finder) => {
                let found = finder.next();
                return TaskResult::Found(finder, found);
            }
        };
        text.clear();
        let mut read = Ok(1);
        while text.len() < len && matches!(read, Ok(1..)) {
            read = reader.read(text.space(len - text.len())).inspect(|&read| text.advance(read));
        }
        let fragment = Fragment { text, stored_offset: reader.position() / 8 };
        let state = match read {
            Ok(0) => ReaderState::Ended(reader.position(), reader.finish()),
            Ok(_) => ReaderState::Idle(reader),
            Err(error) => ReaderState::Failed(error),
        };
        TaskResult::Decoded { start, state, fragment }
    }
}

/// The text that one task gave.
pub(super) struct Fragment {
    text: Buffer,
    /// How far into the file its reader had got.
    stored_offset: u64,
}

/// How far a segment's reader has got.
pub(super) enum ReaderState<'a> {
    /// A task has the reader.
    Busy,
    Idle(Box<dyn SegmentReader + 'a>),
    /// The segment has ended, at this bit of the file.
    Ended(u64, ChecksumStep),
    Failed(io::Error),
}

/// A segment that has been found, and whose text is not all in order yet.
struct SegmentSlot<'a> {
    /// This and the next two fields are the [`Segment`]'s. No two slots have the same `start`, so a
    /// task uses it to find its slot again.
    start: u64,
    offset: Option<u64>,
    memory: u64,
    state: ReaderState<'a>,
    /// How much text the segment has given so far.
    len: u64,
    /// That text, which waits here until this is the first slot.
    fragments: Vec<Fragment>,
}

impl SegmentSlot<'_> {
    /// About how much memory it takes while it is not the first.
    fn memory(&self) -> u64 {
        match self.state {
            // The reader's window may hold a second copy of the text.
            ReaderState::Busy | ReaderState::Idle(_) => 2 * self.len + self.memory,
            ReaderState::Ended(..) | ReaderState::Failed(_) => self.len,
        }
    }
}

pub(super) struct Dispatcher<'a> {
    pub(super) request: Request,
    /// It is `None` while a task has it, and once `is_all_found` is set.
    finder: Option<SegmentFinder<'a>>,
    is_all_found: bool,
    /// The unfinished segments, in file order. The first is known to be a true segment, and its text
    /// so far has been moved to `ready`.
    slots: VecDeque<SegmentSlot<'a>>,
    /// The bit at which the last finished segment ended.
    position: u64,
    /// The running checksum, after the [`ChecksumStep`]s of all the finished segments.
    checksum: u32,
    /// The text that is in order and that no block has taken yet. Text before `request.from` is left
    /// out.
    ready: VecDeque<Fragment>,
    len: u64,
    /// Where the text of the finished segments ends. Their checksums have confirmed it up to here.
    checked: u64,
    /// How the text ends, set once the last of it is in `ready`. The last block takes it.
    end: Option<io::Result<()>>,
    next_block: u64,
    /// Set once the last block has been given out.
    is_finished: bool,
    spares: Vec<Buffer>,
}

impl<'a> Dispatcher<'a> {
    /// Makes a dispatcher for one thread and blocks of the usual size. That serves for
    /// [`peek`](Self::peek), and a run then sets its own `request`.
    pub(super) fn new(finder: SegmentFinder<'a>) -> Self {
        Self {
            request: Request { block_size: 512 << 10, from: 0, until: u64::MAX, threads: 1 },
            finder: Some(finder),
            is_all_found: false,
            slots: VecDeque::new(),
            position: 0,
            checksum: 0,
            ready: VecDeque::new(),
            len: 0,
            checked: 0,
            end: None,
            next_block: 0,
            is_finished: false,
            spares: Vec::new(),
        }
    }

    /// Decodes on this thread until it can return a copy of the first `len` bytes, or all there are.
    pub(super) fn peek(&mut self, len: usize) -> Vec<u8> {
        while self.len < len as u64
            && let Some(task) = self.task()
        {
            self.finish(task.run());
        }
        self.ready.iter().flat_map(|fragment| fragment.text.iter().copied()).take(len).collect()
    }

    /// Whether only one segment is left, so that a second thread could not help to decode.
    pub(super) fn is_serial(&self) -> bool {
        self.is_all_found && self.slots.len() <= 1
    }

    /// Returns what the calling thread should do now. A block may take `spare` as its buffer.
    ///
    /// `can_leave_block` says that this thread has just finished a task, and that another is waiting
    /// for work. A block that is ready is then left for that one, unless three are. So this thread
    /// goes on decoding, which neither pauses nor moves to another core's cache.
    pub(super) fn next(&mut self, spare: &mut Buffer, can_leave_block: bool) -> Next<'a> {
        let has_blocks = |count| self.len >= self.request.offset_of(self.next_block + count);
        if self.is_finished {
            return Next::Finished;
        }
        let (has_block, leaves_it) = (has_blocks(1), can_leave_block && !has_blocks(3));
        let task = if !has_block || leaves_it { self.task() } else { None };
        match task {
            Some(task) => Next::Task(task),
            None if has_block || self.end.is_some() => Next::Block(self.take_block(spare)),
            None => Next::Wait,
        }
    }

    fn take_block(&mut self, spare: &mut Buffer) -> Block<'static> {
        let offset = self.request.offset_of(self.next_block).min(self.len);
        let room = self.request.room_at(offset);
        let mut stored_offset = self.position / 8;
        spare.clear();
        while spare.len() < room
            && let Some(fragment) = self.ready.front_mut()
        {
            if spare.is_empty() && fragment.text.len() == room {
                mem::swap(spare, &mut fragment.text);
            } else {
                fragment.text.move_to(spare, room - spare.len());
            }
            stored_offset = fragment.stored_offset;
            let used = self.ready.pop_front_if(|fragment| fragment.text.is_empty());
            self.spares.extend(used.map(|fragment| fragment.text));
        }
        self.is_finished = spare.len() < room;
        self.next_block += 1;
        Block {
            index: self.next_block - 1,
            offset,
            text: Text::Owned(mem::take(spare)),
            stored_offset,
            checked: self.checked,
            end: self.end.take_if(|_| self.is_finished),
        }
    }

    /// Returns the task that is needed soonest: to decode the earliest segment that no thread has, or
    /// else to find another. Work ahead of the first segment is done only within the memory budget,
    /// and only for text that the run expects to read.
    fn task(&mut self) -> Option<Task<'a>> {
        if self.end.is_some() {
            return None;
        }
        let threads = self.request.threads;
        let memory_ahead: u64 = self.slots.iter().skip(1).map(SegmentSlot::memory).sum();
        // A segment whose offset is unknown starts at `self.len` at the earliest.
        let last_offset = self.slots.back().and_then(|slot| slot.offset).unwrap_or(self.len);
        let may_work_ahead = memory_ahead < MEMORY_PER_THREAD * threads as u64;
        let idle = self.slots.iter().position(|slot| matches!(slot.state, ReaderState::Idle(_)));
        match idle {
            Some(0) => self.decode(0),
            Some(place) if may_work_ahead => {
                let is_wanted = self.slots[place].offset.unwrap_or(self.len) < self.request.until;
                is_wanted.then(|| self.decode(place))?
            }
            None if self.slots.is_empty()
                || may_work_ahead
                    && self.slots.len() < 2 * threads
                    && last_offset < self.request.until =>
            {
                self.finder.take().map(Task::Find)
            }
            _ => None,
        }
    }

    fn decode(&mut self, place: usize) -> Option<Task<'a>> {
        // A fragment that is exactly a block needs no copy. Where a segment's offset is not known yet,
        // the best guess is that it starts where a block does.
        let slot = &mut self.slots[place];
        let offset = if place == 0 { self.len } else { slot.offset.unwrap_or(0) + slot.len };
        let len = match self.request.block_size {
            ..SHORTEST_FRAGMENT => SHORTEST_FRAGMENT,
            _ => self.request.room_at(offset).min(LONGEST_FRAGMENT),
        };
        let ReaderState::Idle(reader) = mem::replace(&mut slot.state, ReaderState::Busy) else {
            return None;
        };
        let text = self.spares.pop().unwrap_or_default();
        Some(Task::Decode { start: slot.start, reader, text, len })
    }

    pub(super) fn finish(&mut self, done: TaskResult<'a>) {
        let slot = |start, offset, memory, state| SegmentSlot {
            start,
            offset,
            memory,
            state,
            len: 0,
            fragments: Vec::new(),
        };
        match done {
            TaskResult::Found(finder, Some(Ok(Segment { start, offset, memory, text }))) => {
                self.finder = Some(finder);
                self.slots.push_back(slot(start, offset, memory, ReaderState::Idle(text)));
            }
            TaskResult::Found(_, Some(Err(error))) => {
                self.is_all_found = true;
                self.slots.push_back(slot(u64::MAX, None, 0, ReaderState::Failed(error)));
            }
            TaskResult::Found(_, None) => self.is_all_found = true,
            TaskResult::Decoded { start, state, fragment } => {
                // The segment may have been dropped as false while the task ran.
                if let Some(slot) = self.slots.iter_mut().find(|slot| slot.start == start) {
                    slot.state = state;
                    slot.len += fragment.text.len() as u64;
                    slot.fragments.push(fragment);
                }
            }
        }
        if self.end.is_none() {
            self.end = self.put_in_order().transpose();
        }
    }

    /// Moves text from the first slots to `ready`. Returns `Some` if that was the last of it.
    fn put_in_order(&mut self) -> io::Result<Option<()>> {
        while let Some(mut slot) = self.slots.pop_front() {
            if slot.start < self.position {
                continue;
            }
            // If the finder left out the segments before this one, skip their text.
            self.len = self.len.max(slot.offset.unwrap_or(0));
            slot.fragments.drain(..).for_each(|fragment| self.push_ready(fragment));
            match slot.state {
                ReaderState::Failed(error) => return Err(error),
                ReaderState::Ended(position, checksum) => {
                    checksum(&mut self.checksum)?;
                    (self.position, self.checked) = (position, self.len);
                }
                ReaderState::Busy | ReaderState::Idle(_) => {
                    self.slots.push_front(slot);
                    return Ok(None);
                }
            }
        }
        Ok(self.is_all_found.then_some(()))
    }

    fn push_ready(&mut self, mut fragment: Fragment) {
        let len = fragment.text.len() as u64;
        fragment.text.skip(self.request.from.saturating_sub(self.len).min(len) as usize);
        self.len += len;
        match self.ready.back_mut() {
            _ if fragment.text.is_empty() => {}
            // A short fragment is appended to the one before. A block may need many of them, and each
            // would otherwise hold a long buffer.
            Some(last)
                if fragment.text.len() < SHORTEST_FRAGMENT
                    && last.text.len() < LONGEST_FRAGMENT =>
            {
                last.text.append(&fragment.text);
                last.stored_offset = fragment.stored_offset;
            }
            _ => return self.ready.push_back(fragment),
        }
        self.spares.push(fragment.text);
    }
}
