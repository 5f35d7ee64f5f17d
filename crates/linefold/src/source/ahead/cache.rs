//! Decides which parts are held, which are fetched next and which are dropped. It only keeps the
//! accounts: it has no threads, and never waits.
//!
//! A part counts against one of two budgets. It is *unread* from when its fetch is queued until a read
//! first asks for it, and fetching ahead pauses while that budget is full. After that it is *recent*, and
//! the least recently used parts are dropped when that budget is exceeded.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use memmap2::MmapMut;

use super::forecast::{Forecast, LEAST_FETCH};
use super::part::{Fetch, PART, Part};
use crate::source::read_at::Stored;

/// How many parts may be on their way at once, and so how many threads fetch.
pub(super) const MOST_FETCHES: usize = 40;

/// The budget for parts that have not been read yet, over all sources.
const UNREAD: u64 = 128 << 20;

/// Roughly the memory that a run keeps for each of its sources, for its name, version and job. That is
/// taken out of [`UNREAD`], until only [`LEAST_UNREAD`] is left.
const PER_SOURCE: u64 = 1200;
const LEAST_UNREAD: u64 = 32 << 20;

/// Sources that have not been read from yet must leave this much of the unread budget to those that have.
const RESERVED: u64 = 16 << 20;

/// The least budget for parts that have been read. They are kept for a while because other threads and
/// decoders may read them too.
const RECENT: u64 = 4 * PART;
/// With many readers it is this much for each instead.
const RECENT_PER_READER: u64 = 4 << 20;

type Id = usize;

pub(super) struct Cache {
    sources: BTreeMap<Id, SourceState>,
    /// The latest id that was given out, which is also the number of sources so far.
    last_id: Id,
    /// The sources that have been read from, and may have more to fetch. Each is in `sources`.
    open: BTreeSet<Id>,
    /// The sources that have not been read from, are to be fetched whole, and may have more to fetch.
    /// There may be very many, so each gets its entry in `sources` only when its turn comes.
    unopened: BTreeMap<Id, Stored<'static>>,
    /// The total [`cost`] of the parts that have not been read.
    unread: u64,
    /// The total [`cost`] of the parts that have been read.
    recent: u64,
    recent_budget: u64,
    /// The source and the start of each part that has been read, by the `clock` of its last read.
    by_use: BTreeMap<u64, (Id, u64)>,
    /// Counts the uses of parts, to put them in order.
    clock: u64,
    /// The fetches that no thread has taken yet, most urgent first.
    queue: VecDeque<Fetch>,
    /// How many fetches threads are working on.
    running: usize,
    /// The full-size buffers of dropped parts, for reuse. A new buffer is made only if there is no spare
    /// or one is freed in exchange, so spares don't add to the peak memory.
    spares: Vec<MmapMut>,
}

struct SourceState {
    stored: Stored<'static>,
    forecast: Forecast,
    /// The parts that are held or on their way, by their start. They never overlap.
    parts: BTreeMap<u64, HeldPart>,
    /// Its share of [`Cache::unread`].
    unread: u64,
}

struct HeldPart {
    part: Arc<Part>,
    /// Its key in [`Cache::by_use`], once it has been read.
    last_use: Option<u64>,
}

/// How much of a budget a part uses. A tiny part counts as [`LEAST_FETCH`] bytes, which bounds the number
/// of parts.
fn cost(part: &Part) -> u64 {
    part.len().max(LEAST_FETCH)
}

impl SourceState {
    fn part_at(&self, offset: u64) -> Option<&Arc<Part>> {
        let (_, held) = self.parts.range(..=offset).next_back()?;
        held.part.range.contains(&offset).then_some(&held.part)
    }

    /// Shortens `bytes` so that it ends before the next part, and within the source. Its start must not
    /// be in a part.
    fn missing(&self, bytes: Range<u64>) -> Range<u64> {
        let next = self.parts.range(bytes.start..).next().map_or(self.stored.len, |(&at, _)| at);
        bytes.start..bytes.end.min(next)
    }

    /// The range of the next part to fetch ahead, skipping what is held already. The forecast moves past
    /// it.
    fn next_wanted(&mut self) -> Option<Range<u64>> {
        loop {
            let wanted = self.forecast.wanted()?.clone();
            let held_until = self.part_at(wanted.start).map(|part| part.range.end);
            let missing = self.missing(wanted.start..wanted.end.min(wanted.start + PART));
            self.forecast.wanted()?.start = held_until.unwrap_or(missing.end);
            if held_until.is_none() {
                return Some(missing);
            }
        }
    }
}

impl Cache {
    pub(super) fn new(readers: usize) -> Self {
        Self {
            sources: BTreeMap::new(),
            last_id: 0,
            open: BTreeSet::new(),
            unopened: BTreeMap::new(),
            unread: 0,
            recent: 0,
            recent_budget: RECENT.max(RECENT_PER_READER * readers as u64),
            by_use: BTreeMap::new(),
            clock: 0,
            queue: VecDeque::new(),
            running: 0,
            spares: Vec::new(),
        }
    }

    pub(super) fn new_id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    /// The state of a source, which is created on first use.
    fn source(&mut self, id: Id, stored: &Stored<'static>) -> &mut SourceState {
        self.sources.entry(id).or_insert_with(|| {
            let mut forecast = Forecast::default();
            if self.unopened.contains_key(&id) {
                forecast.expect_all(stored.len);
            }
            SourceState { stored: stored.clone(), forecast, parts: BTreeMap::new(), unread: 0 }
        })
    }

    pub(super) fn expect(&mut self, id: Id, stored: &Stored<'static>, bytes: Range<u64>) {
        self.source(id, stored).forecast.expect(bytes.start..bytes.end.min(stored.len));
    }

    pub(super) fn expect_all(&mut self, id: Id, stored: &Stored<'static>) {
        self.unopened.insert(id, stored.clone());
        if let Some(source) = self.sources.get_mut(&id) {
            source.forecast.expect_all(stored.len);
        }
    }

    /// Records a read of `bytes`, and returns the part in which they start, which may not have arrived
    /// yet. If there is no such part, its fetch goes to the front of the queue, whatever the budget.
    pub(super) fn read(
        &mut self,
        id: Id,
        stored: &Stored<'static>,
        bytes: Range<u64>,
    ) -> Arc<Part> {
        // The state must be created while the source is still in `unopened`, so that its forecast expects
        // all of it.
        self.source(id, stored);
        self.unopened.remove(&id);
        self.open.insert(id);
        let source = self.source(id, stored);
        source.forecast.follow(&bytes, stored.len);
        // Parts that the readers have passed over will probably never be read. They are counted as read,
        // so that they leave the unread budget and are dropped in time.
        let before = source.forecast.give_up_skipped();
        let is_skipped =
            |held: &&HeldPart| held.last_use.is_none() && held.part.range.end <= before;
        let skipped = source.parts.range(..before).map(|(_, held)| held).filter(is_skipped);
        let skipped: Vec<u64> = skipped.map(|held| held.part.range.start).collect();
        let part = match source.part_at(bytes.start) {
            Some(part) => Arc::clone(part),
            None => {
                let range =
                    source.missing(bytes.start..bytes.start + source.forecast.miss_len(&bytes));
                let part = self.start(id, range);
                // A reader is waiting for this fetch, so it moves from the back of the queue to the
                // front.
                self.queue.rotate_right(1);
                part
            }
        };
        for start in skipped.into_iter().chain([part.range.start]) {
            self.note_use(id, start);
        }
        while self.recent > self.recent_budget
            && let Some((_, (id, start))) = self.by_use.pop_first()
            && let Some(held) = self.sources.get_mut(&id).and_then(|it| it.parts.remove(&start))
        {
            self.release(held);
        }
        part
    }

    /// Queues the fetch of a new part, behind the others.
    fn start(&mut self, id: Id, range: Range<u64>) -> Arc<Part> {
        let source = self.sources.get_mut(&id).expect("the source is known");
        let part = Arc::new(Part::new(range));
        source.parts.insert(part.range.start, HeldPart { part: Arc::clone(&part), last_use: None });
        source.unread += cost(&part);
        self.unread += cost(&part);
        // A short part allocates a buffer of its own size. A spare is then freed instead of used, so that
        // the total memory doesn't grow.
        let spare = self.spares.pop().filter(|_| part.len() == PART);
        self.queue.push_back(Fetch {
            source: source.stored.clone(),
            part: Arc::clone(&part),
            spare,
        });
        part
    }

    /// Marks a part as the most recently used. On its first use, it moves from the unread budget to the
    /// recent one.
    fn note_use(&mut self, id: Id, start: u64) {
        let source = self.sources.get_mut(&id).expect("the source is known");
        let held = source.parts.get_mut(&start).expect("the part is held");
        self.clock += 1;
        self.by_use.insert(self.clock, (id, start));
        match held.last_use.replace(self.clock) {
            Some(earlier) => drop(self.by_use.remove(&earlier)),
            None => {
                let cost = cost(&held.part);
                source.unread -= cost;
                self.unread -= cost;
                self.recent += cost;
            }
        }
    }

    /// Takes a part that was removed from its source out of the budgets, and keeps its buffer if that can
    /// be reused.
    fn release(&mut self, held: HeldPart) {
        match held.last_use {
            Some(time) => {
                self.by_use.remove(&time);
                self.recent -= cost(&held.part);
            }
            None => self.unread -= cost(&held.part),
        }
        self.spares.extend(held.part.recycle());
    }

    /// Forgets a source that nobody can read any more.
    pub(super) fn remove(&mut self, id: Id) {
        self.open.remove(&id);
        self.unopened.remove(&id);
        let Some(source) = self.sources.remove(&id) else { return };
        self.queue.retain(|fetch| !Arc::ptr_eq(&fetch.source.bytes, &source.stored.bytes));
        source.parts.into_values().for_each(|held| self.release(held));
    }

    /// Queues the parts that will be read soonest, until the budget or the limit on fetches is reached.
    ///
    /// Open sources come first, and among them the one with the fewest unread bytes. Once they want no
    /// more, the unopened sources follow in order.
    pub(super) fn fetch_ahead(&mut self) {
        let budget = UNREAD.saturating_sub(self.last_id as u64 * PER_SOURCE).max(LEAST_UNREAD);
        while self.queue.len() + self.running < MOST_FETCHES && self.unread + PART <= budget {
            let open = self.open.iter().map(|id| (id, &self.sources[id]));
            let open = open.min_by_key(|(_, it)| it.unread).map(|(id, it)| (id, &it.stored));
            let next = self.unopened.first_key_value().filter(|_| self.unread + RESERVED < budget);
            let Some((&id, stored)) = open.or(next) else { return };
            match self.source(id, &stored.clone()).next_wanted() {
                Some(range) => drop(self.start(id, range)),
                None => {
                    self.open.remove(&id);
                    self.unopened.remove(&id);
                }
            }
        }
    }

    pub(super) fn queued(&self) -> usize {
        self.queue.len()
    }

    /// Takes the most urgent fetch from the queue. The thread that runs it must then call
    /// [`finish_fetch`](Self::finish_fetch).
    pub(super) fn next_fetch(&mut self) -> Option<Fetch> {
        self.queue.pop_front().inspect(|_| self.running += 1)
    }

    pub(super) fn finish_fetch(&mut self) {
        self.running -= 1;
    }
}
