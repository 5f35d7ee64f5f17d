//! Which parts are held, fetched next and dropped. Bookkeeping alone: no threads and no waiting.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use memmap2::MmapMut;

use super::forecast::{Forecast, LEAST};
use super::part::{Fetch, PART, Part};
use crate::source::read_at::Stored;

/// How many parts may be on their way at once, and so how many threads fetch.
pub(super) const MOST_FETCHES: usize = 40;

/// The budget for parts that have not been read yet, over all sources.
const UNREAD: u64 = 128 << 20;

/// About what a run keeps for each of its sources, such as a name, a version and a job. That comes out
/// of the budget, until only [`LEAST_UNREAD`] is left.
const PER_SOURCE: u64 = 1200;
const LEAST_UNREAD: u64 = 32 << 20;

/// Sources that are not open yet leave this much of that budget to those that are.
const RESERVED: u64 = 16 << 20;

/// The budget for parts that have been read, where other threads and decoders may read again.
const RECENT: u64 = 4 * PART;
/// With many readers it is this much for each instead.
const RECENT_PER_READER: u64 = 4 << 20;

type Id = usize;

pub(super) struct Cache {
    sources: BTreeMap<Id, Source>,
    next_id: Id,
    /// The sources that have been read from, and may want more fetched.
    open: BTreeSet<Id>,
    /// The same for those that have not, and are to be fetched whole. They may be very many, so one
    /// gets its entry in `sources` only when its turn comes.
    unopened: BTreeMap<Id, Stored<'static>>,
    /// The memory of the parts that have not been read, and of those that have.
    unread: u64,
    recent: u64,
    recent_budget: u64,
    /// The source and start of each part that has been read, by the time of its last read.
    by_use: BTreeMap<u64, (Id, u64)>,
    clock: u64,
    queue: VecDeque<Fetch>,
    running: usize,
    /// Buffers of dropped parts. New ones are only made while there is none, which bounds their number.
    spares: Vec<MmapMut>,
}

struct Source {
    stored: Stored<'static>,
    forecast: Forecast,
    /// By their start. They never overlap.
    parts: BTreeMap<u64, Held>,
    /// Its share of [`Cache::unread`].
    unread: u64,
}

struct Held {
    part: Arc<Part>,
    /// Its key in [`Cache::by_use`], once it has been read.
    last_use: Option<u64>,
}

/// What a part counts for. Tiny ones count for more, which bounds their number.
fn cost(part: &Part) -> u64 {
    part.len().max(LEAST)
}

impl Source {
    fn part_at(&self, offset: u64) -> Option<&Arc<Part>> {
        let (_, held) = self.parts.range(..=offset).next_back()?;
        held.part.range.contains(&offset).then_some(&held.part)
    }

    /// As much of `bytes`, whose start is in no part, as comes before the next part.
    fn missing(&self, bytes: Range<u64>) -> Range<u64> {
        let next = self.parts.range(bytes.start..).next().map_or(self.stored.len, |(&at, _)| at);
        bytes.start..bytes.end.min(next)
    }

    /// The next part that its forecast asks for.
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
            next_id: 0,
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
        self.next_id += 1;
        self.next_id
    }

    fn source(&mut self, id: Id, stored: &Stored<'static>) -> &mut Source {
        self.sources.entry(id).or_insert_with(|| {
            let mut forecast = Forecast::default();
            if self.unopened.contains_key(&id) {
                forecast.expect_all(stored.len);
            }
            Source { stored: stored.clone(), forecast, parts: BTreeMap::new(), unread: 0 }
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

    /// The part in which `bytes` start. If that is not yet held, it is fetched first, whatever the budget.
    pub(super) fn read(
        &mut self,
        id: Id,
        stored: &Stored<'static>,
        bytes: Range<u64>,
    ) -> Arc<Part> {
        self.source(id, stored);
        self.unopened.remove(&id);
        self.open.insert(id);
        let source = self.source(id, stored);
        source.forecast.follow(&bytes, stored.len);
        let before = source.forecast.give_up_skipped();
        let is_skipped = |held: &&Held| held.last_use.is_none() && held.part.range.end <= before;
        let skipped = source.parts.range(..before).map(|(_, held)| held).filter(is_skipped);
        let skipped: Vec<u64> = skipped.map(|held| held.part.range.start).collect();
        let part = match source.part_at(bytes.start) {
            Some(part) => Arc::clone(part),
            None => {
                let range =
                    source.missing(bytes.start..bytes.start + source.forecast.miss_len(&bytes));
                let part = self.start(id, range);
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
        source.parts.insert(part.range.start, Held { part: Arc::clone(&part), last_use: None });
        source.unread += cost(&part);
        self.unread += cost(&part);
        // A short part makes a buffer of its own, so a spare goes in its place.
        let spare = self.spares.pop().filter(|_| part.len() == PART);
        self.queue.push_back(Fetch {
            source: source.stored.clone(),
            part: Arc::clone(&part),
            spare,
        });
        part
    }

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

    fn release(&mut self, held: Held) {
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

    /// Queues the parts that will be read soonest, as far as the budget goes: those of the open source
    /// that has the least fetched, and after all open ones those of the next to be opened.
    pub(super) fn fetch_ahead(&mut self) {
        let budget = UNREAD.saturating_sub(self.next_id as u64 * PER_SOURCE).max(LEAST_UNREAD);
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

    /// Work for a thread, which then calls [`finish_fetch`](Self::finish_fetch).
    pub(super) fn next_fetch(&mut self) -> Option<Fetch> {
        self.queue.pop_front().inspect(|_| self.running += 1)
    }

    pub(super) fn finish_fetch(&mut self) {
        self.running -= 1;
    }
}
