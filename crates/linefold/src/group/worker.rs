//! Groups batches of rows on many threads, in memory that depends on the number of keys and hardly on the
//! number of threads.
//!
//! Each worker starts with a *local* map, which needs no lock. If that gets too many keys, the worker
//! merges it into *partitions* that all workers share, and from then on updates those. Each partition is
//! a map with a lock, and has the keys that hash to it. At the end, the remaining local maps are merged
//! with each other, and then into the partitions if there are any.

use std::sync::{Mutex, OnceLock, PoisonError};

use super::encoding::Encoder;
use super::partition::{partition_of_tail, split};
use super::{Aggregate, Groups, Key, Updates, Value};
use crate::collect::key_map::{PendingTotals, ROWS};
use crate::collect::{buckets, for_each_locked, scatter};
use crate::simd::{self, gather, gather::Indices};
use crate::table::{Cell, Field, Fields, Row, Rows, Scalar, Spans};
use crate::{BoxError, KeyMap, Merge};

/// The memory budget for the local maps of all workers together.
const LOCAL_BYTES: usize = 64 << 20;
/// Roughly how much memory a map takes for each key, not counting the key's state.
const BYTES_PER_KEY: usize = 48;
/// With more keys than this, local maps are no faster than shared partitions.
const MOST_LOCAL_KEYS: usize = 1 << 18;

/// Some rows of a batch, such as those that passed a filter, in ascending order.
#[derive(Clone, Copy)]
pub(crate) enum RowSelection<'a> {
    /// The `len` rows from `first` on.
    Contiguous { first: usize, len: usize },
    /// The rows with these numbers.
    Listed(&'a [u16]),
}

impl RowSelection<'_> {
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Contiguous { len, .. } => len,
            Self::Listed(rows) => rows.len(),
        }
    }

    /// The number in the batch of the row that is at position `at` in this selection.
    #[inline]
    pub(crate) fn get(self, at: usize) -> usize {
        match self {
            Self::Contiguous { first, .. } => first + at,
            Self::Listed(rows) => rows[at].into(),
        }
    }

    /// Splits the selection into pieces of at most [`ROWS`] rows, which is the most that one lookup
    /// takes.
    fn lookups(self) -> impl Iterator<Item = Self> {
        (0..self.len()).step_by(ROWS).map(move |at| match (self, ROWS.min(self.len() - at)) {
            (Self::Contiguous { first, .. }, len) => Self::Contiguous { first: first + at, len },
            (Self::Listed(rows), len) => Self::Listed(&rows[at..at + len]),
        })
    }
}

/// One shared map and its lock. The alignment keeps the locks of neighbouring partitions on separate
/// cache lines.
#[repr(align(128))]
struct Partition<S>(Mutex<KeyMap<S>>);

/// The settings and the shared state of one `group_by`.
pub(crate) struct Grouping<K, A: Aggregate> {
    key: K,
    aggregate: A,
    /// A worker whose local map has more keys than this moves to the partitions.
    most_local_keys: usize,
    /// A power of two, and at most 128.
    partition_count: usize,
    /// Made by the first worker that has too many keys.
    partitions: OnceLock<Vec<Partition<A::State>>>,
}

/// What one worker keeps between batches.
pub(crate) struct Worker<S> {
    /// The local map, or `None` once the worker has moved to the shared partitions.
    local: Option<KeyMap<S>>,
    /// Totals that belong to the states in `local`, and must be added before that map is merged or read.
    pending: PendingTotals,
    encoder: Encoder,
    /// A buffer for the offsets of one batch's keys.
    keys: Spans,
    by_partition: ByPartition,
}

/// Buffers for sorting a batch by partition.
#[derive(Default)]
struct ByPartition {
    /// For each selected row, its partition and its position in the selection.
    unsorted: Vec<(u8, u16)>,
    /// The same, sorted by partition.
    sorted: Vec<(u8, u16)>,
    /// The keys and the rows of one partition.
    keys: Spans,
    rows: Vec<u16>,
}

impl<K: Key, A: Aggregate> Grouping<K, A> {
    pub(crate) fn new(key: K, aggregate: A, threads: usize, cores: usize) -> Self {
        let affordable = LOCAL_BYTES / threads / (BYTES_PER_KEY + size_of::<A::State>());
        Self {
            key,
            aggregate,
            // Two workers never share. Their two maps take at most twice the memory of one, and are
            // quicker.
            most_local_keys: if threads <= 2 {
                usize::MAX
            } else {
                affordable.min(MOST_LOCAL_KEYS)
            },
            partition_count: (2 * threads.min(cores)).next_power_of_two().min(128),
            partitions: OnceLock::new(),
        }
    }

    pub(crate) fn worker(&self) -> Worker<A::State> {
        let (pending, encoder, keys, by_partition) = Default::default();
        Worker { local: Some(KeyMap::new()), pending, encoder, keys, by_partition }
    }

    /// Adds the `selected` rows of a batch to their groups.
    pub(crate) fn add(
        &self,
        worker: &mut Worker<A::State>,
        rows: &Rows<'_>,
        selected: RowSelection<'_>,
    ) -> Result<(), BoxError> {
        let Worker { local, pending, encoder, keys, by_partition } = worker;
        for selected in selected.lookups() {
            let keys = self.keys(rows, selected, encoder, keys);
            let are_good = match local {
                Some(local) => self.update_local(local, pending, keys, rows, selected),
                None => self.update_shared(by_partition, keys, rows, selected),
            };
            if let Some(column) = self.key.text_field().filter(|_| !are_good) {
                rows.reject_first_bad_key(column)?;
            }
            if let Some(full) = local.take_if(|local| local.len() > self.most_local_keys) {
                self.share(self.with_pending_totals(full, pending));
            }
        }
        Ok(())
    }

    /// The encoded keys of the `selected` rows.
    fn keys<'k>(
        &self,
        rows: &Rows<'k>,
        selected: RowSelection<'_>,
        encoder: &'k mut Encoder,
        spans: &'k mut Spans,
    ) -> Fields<'k> {
        match (self.key.as_text(rows), selected) {
            (Some(text), RowSelection::Contiguous { first, len }) => text.slice(first..first + len),
            (Some(text), RowSelection::Listed(rows)) => {
                spans.pick(text, rows.iter().map(|&row| row.into()))
            }
            (None, _) => {
                let (encode, (starts, ends)) =
                    (self.key.encoder(rows), spans.reset(selected.len()));
                // Moving the encoder into a local variable lets the compiler keep its fields in
                // registers.
                let mut out = std::mem::take(encoder);
                out.clear();
                for (at, (start, end)) in starts.iter_mut().zip(ends).enumerate() {
                    *start = out.offset();
                    encode(selected.get(at), &mut out);
                    *end = out.offset();
                }
                *encoder = out;
                spans.pad();
                spans.fields(encoder.padded())
            }
        }
    }

    /// Adds the `selected` rows, whose encoded keys are `keys`, to `map`. Returns what
    /// [`are_keys_good`](Self::are_keys_good) does.
    fn update(
        &self,
        map: &mut KeyMap<A::State>,
        keys: Fields<'_>,
        rows: &Rows<'_>,
        selected: RowSelection<'_>,
    ) -> bool {
        let known = map.len();
        let (groups, states) = map.look_up(keys, &|| self.aggregate.start());
        self.aggregate.update(&mut BatchUpdates { rows, selected, groups, states });
        self.are_keys_good(rows, map, known)
    }

    /// A text column that is only used as the key is checked here, once for each new key, instead of in
    /// every row. Returns false if some row may have a bad key, which the caller must then look for.
    ///
    /// `map` must have the keys of the rows that were just added, and had `known` keys before that.
    fn are_keys_good(&self, rows: &Rows<'_>, map: &mut KeyMap<A::State>, known: usize) -> bool {
        !self.key.text_field().is_some_and(|column| rows.may_have_bad_key(column, map, known))
    }

    /// Like [`update`](Self::update), for a local map. If the aggregate needs only the totals of one
    /// column, `pending` takes as many of the rows as it can, and only the rest are applied to `map`.
    fn update_local(
        &self,
        map: &mut KeyMap<A::State>,
        pending: &mut PendingTotals,
        keys: Fields<'_>,
        rows: &Rows<'_>,
        selected: RowSelection<'_>,
    ) -> bool {
        let (Some((field, add_totals)), RowSelection::Contiguous { first, len }) =
            (self.aggregate.of_totals(), selected)
        else {
            return self.update(map, keys, rows, selected);
        };
        let (view, run) = (field.view(rows), first..first + len);
        let column = (&view.values[run.clone()], view.present.get(run).unwrap_or_default());
        let taken = pending.add(simd::level(), map, keys, column, add_totals);
        if taken == len {
            return self.are_keys_good(rows, map, map.len());
        }
        let rest = RowSelection::Contiguous { first: first + taken, len: len - taken };
        self.update(map, keys.slice(taken..len), rows, rest)
    }

    /// Like [`update`](Self::update), for the shared partitions. It sorts the rows by partition, so that
    /// each lock is taken once.
    fn update_shared(
        &self,
        buffers: &mut ByPartition,
        keys: Fields<'_>,
        rows: &Rows<'_>,
        selected: RowSelection<'_>,
    ) -> bool {
        let (partitions, ByPartition { unsorted, sorted, .. }) = (self.partitions(), &mut *buffers);
        unsorted.clear();
        unsorted.extend((0..keys.len()).map(|at| {
            let (start, len) = keys.span(at);
            (partition_of_tail(&keys.text[..start + len], len, partitions.len()) as u8, at as u16)
        }));
        sorted.resize(unsorted.len(), (0, 0));
        let ends = scatter(unsorted, sorted, |(partition, _)| partition);
        let jobs = buckets(&buffers.sorted, &ends[..partitions.len()])
            .map(|positions| (&partitions[usize::from(positions[0].0)].0, positions));
        let mut are_good = true;
        for_each_locked(jobs, |map, positions| {
            let positions = positions.iter().map(|&(_, at)| usize::from(at));
            buffers.rows.clear();
            buffers.rows.extend(positions.clone().map(|at| selected.get(at) as u16));
            are_good &= self.update(
                map,
                buffers.keys.pick(keys, positions),
                rows,
                RowSelection::Listed(&buffers.rows),
            );
        });
        are_good
    }

    fn partitions(&self) -> &[Partition<A::State>] {
        let empty = |_| Partition(Mutex::default());
        self.partitions.get_or_init(|| (0..self.partition_count).map(empty).collect())
    }

    /// Merges a local map into the shared partitions.
    fn share(&self, local: KeyMap<A::State>) {
        let locks = self.partitions().iter().map(|partition| &partition.0);
        for_each_locked(locks.zip(split(local, self.partition_count)), KeyMap::merge_from);
    }

    /// Returns `local` with all its `pending` totals added.
    fn with_pending_totals(
        &self,
        mut local: KeyMap<A::State>,
        pending: &mut PendingTotals,
    ) -> KeyMap<A::State> {
        if let Some((_, add_totals)) = self.aggregate.of_totals() {
            pending.finish(&mut local, add_totals);
        }
        local
    }

    /// Takes the worker's local map, with its pending totals added. It is empty if the worker had moved
    /// to the partitions.
    fn take_local(&self, worker: &mut Worker<A::State>) -> KeyMap<A::State> {
        self.with_pending_totals(worker.local.take().unwrap_or_default(), &mut worker.pending)
    }

    /// Merges the local maps of two workers that have finished.
    pub(crate) fn merge(
        &self,
        mut ours: Worker<A::State>,
        mut theirs: Worker<A::State>,
    ) -> Worker<A::State> {
        let mut local = self.take_local(&mut ours);
        local.merge_from(self.take_local(&mut theirs));
        Worker { local: Some(local), ..ours }
    }

    /// Returns the groups, given the worker into which all the others have been merged.
    pub(crate) fn finish(self, mut last: Worker<A::State>) -> Groups<K::Value, A::State> {
        let local = self.take_local(&mut last);
        if self.partitions.get().is_none() {
            return Groups::from_partitions(vec![local]);
        }
        self.share(local);
        let unlock = |partition: Partition<_>| {
            partition.0.into_inner().unwrap_or_else(PoisonError::into_inner)
        };
        Groups::from_partitions(
            self.partitions.into_inner().into_iter().flatten().map(unlock).collect(),
        )
    }
}

/// The selected rows of a batch, ready for an aggregate to update their groups.
struct BatchUpdates<'a, S> {
    rows: &'a Rows<'a>,
    selected: RowSelection<'a>,
    /// For each selected row, the index of its group in `states`.
    groups: Indices<'a>,
    states: &'a mut [S],
}

impl<S> BatchUpdates<'_, S> {
    /// Calls `add` for each selected row, with its group's state and its number in the batch.
    #[inline(always)]
    fn each(&mut self, mut add: impl FnMut(&mut S, usize)) {
        match self.selected {
            RowSelection::Contiguous { first, .. } => {
                gather::apply_in_order(
                    self.states,
                    self.groups,
                    #[inline(always)]
                    move |state, at| add(state, first + at),
                );
            }
            RowSelection::Listed(rows) => {
                gather::apply_at(
                    self.states,
                    self.groups,
                    rows,
                    #[inline(always)]
                    move |state, row| add(state, row.into()),
                );
            }
        }
    }
}

impl<S> Updates<S> for BatchUpdates<'_, S> {
    #[inline]
    fn each_row(&mut self, mut add: impl FnMut(&mut S, &Row<'_>)) {
        let rows = self.rows;
        self.each(move |state, index| add(state, &Row { rows, index }));
    }

    #[inline]
    fn each_value<T: Cell>(
        &mut self,
        field: Field<T>,
        mut add: impl FnMut(&mut S, <T::Present as Value>::Ref<'_>),
    ) {
        let view = field.view(self.rows);
        if T::IS_OPTIONAL && !view.present.is_empty() {
            self.each(
                #[inline(always)]
                move |state, row| {
                    if let Some(value) = view.get(row) {
                        add(state, value);
                    }
                },
            );
        } else if let (RowSelection::Contiguous { first, len }, Some(values)) =
            (self.selected, T::Present::as_slice(view.values))
        {
            gather::apply_at(
                self.states,
                self.groups,
                &values[first..first + len],
                #[inline(always)]
                |state, value| add(state, T::Present::from_stored(value)),
            );
        } else {
            self.each(
                #[inline(always)]
                move |state, row| add(state, T::Present::at(view.values, row)),
            );
        }
    }
}
