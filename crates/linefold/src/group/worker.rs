//! Grouping batches on many threads, in memory that follows the keys.
//!
//! Each worker starts with a map of its own, which needs no lock. Once that has many keys, the worker
//! moves them into partitions that all workers share, and from then on updates those.

use std::sync::{Mutex, OnceLock, PoisonError};

use super::encoding::Encoder;
use super::partition::{partition_of_tail, split};
use super::{Aggregate, Groups, Key, Updates, Value};
use crate::collect::key_map::{ROWS, Tallying};
use crate::collect::{buckets, for_each_locked, scatter};
use crate::simd::{self, gather, gather::Indices};
use crate::table::{Cell, Field, Fields, Row, Rows, Scalar, Spans};
use crate::{BoxError, KeyMap, Merge};

/// What all workers' own maps may take together.
const OWN_BYTES: usize = 64 << 20;
/// What a map takes for a key, beside its state.
const BYTES_PER_KEY: usize = 48;
/// With more keys than this, maps of their own no longer save the workers any time.
const MOST_OWN_KEYS: usize = 1 << 18;

/// Some rows of a batch, in order.
#[derive(Clone, Copy)]
pub(crate) enum Picked<'a> {
    /// So many, from the first of them on.
    Run {
        first: usize,
        len: usize,
    },
    Listed(&'a [u16]),
}

impl Picked<'_> {
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Run { len, .. } => len,
            Self::Listed(rows) => rows.len(),
        }
    }

    #[inline]
    pub(crate) fn get(self, at: usize) -> usize {
        match self {
            Self::Run { first, .. } => first + at,
            Self::Listed(rows) => rows[at].into(),
        }
    }

    /// Pieces that are short enough for one lookup.
    fn pieces(self) -> impl Iterator<Item = Self> {
        (0..self.len()).step_by(ROWS).map(move |at| match (self, ROWS.min(self.len() - at)) {
            (Self::Run { first, .. }, len) => Self::Run { first: first + at, len },
            (Self::Listed(rows), len) => Self::Listed(&rows[at..at + len]),
        })
    }
}

/// Keeps the locks of neighbouring partitions off each other's cache lines.
#[repr(align(128))]
struct Partition<S>(Mutex<KeyMap<S>>);

/// One run's grouping, which its workers share.
pub(crate) struct Grouping<K, A: Aggregate> {
    key: K,
    aggregate: A,
    most_own_keys: usize,
    partition_count: usize,
    /// Made by the first worker that has too many keys.
    partitions: OnceLock<Vec<Partition<A::State>>>,
}

/// What one worker keeps between batches.
pub(crate) struct Worker<S> {
    /// `None` once the worker updates the shared partitions.
    own: Option<KeyMap<S>>,
    /// Totals that the states in `own` still lack.
    tallying: Tallying,
    encoder: Encoder,
    keys: Spans,
    by_partition: ByPartition,
}

/// Buffers for sorting a batch by partition.
#[derive(Default)]
struct ByPartition {
    /// For each row, its partition and its place among the keys.
    unsorted: Vec<(u8, u16)>,
    sorted: Vec<(u8, u16)>,
    /// The keys and the rows of one partition.
    keys: Spans,
    rows: Vec<u16>,
}

impl<K: Key, A: Aggregate> Grouping<K, A> {
    pub(crate) fn new(key: K, aggregate: A, threads: usize, cores: usize) -> Self {
        let affordable = OWN_BYTES / threads / (BYTES_PER_KEY + size_of::<A::State>());
        Self {
            key,
            aggregate,
            // Two maps take twice the memory at most, and are quicker than sharing one.
            most_own_keys: if threads <= 2 { usize::MAX } else { affordable.min(MOST_OWN_KEYS) },
            partition_count: (2 * threads.min(cores)).next_power_of_two().min(128),
            partitions: OnceLock::new(),
        }
    }

    pub(crate) fn worker(&self) -> Worker<A::State> {
        let (tallying, encoder, keys, by_partition) = Default::default();
        Worker { own: Some(KeyMap::new()), tallying, encoder, keys, by_partition }
    }

    pub(crate) fn add(
        &self,
        worker: &mut Worker<A::State>,
        rows: &Rows<'_>,
        picked: Picked<'_>,
    ) -> Result<(), BoxError> {
        let Worker { own, tallying, encoder, keys, by_partition } = worker;
        for picked in picked.pieces() {
            let keys = self.keys(rows, picked, encoder, keys);
            let are_good = match own {
                Some(own) => self.update_own(own, tallying, keys, rows, picked),
                None => self.update_shared(by_partition, keys, rows, picked),
            };
            if let Some(column) = self.key.text_field().filter(|_| !are_good) {
                rows.reject_first_bad_key(column)?;
            }
            if let Some(full) = own.take_if(|own| own.len() > self.most_own_keys) {
                self.share(self.complete(full, tallying));
            }
        }
        Ok(())
    }

    /// The encoded keys of the picked rows.
    fn keys<'k>(
        &self,
        rows: &Rows<'k>,
        picked: Picked<'_>,
        encoder: &'k mut Encoder,
        spans: &'k mut Spans,
    ) -> Fields<'k> {
        match (self.key.as_text(rows), picked) {
            (Some(text), Picked::Run { first, len }) => text.slice(first..first + len),
            (Some(text), Picked::Listed(rows)) => {
                spans.pick(text, rows.iter().map(|&row| row.into()))
            }
            (None, _) => {
                let (encode, (starts, ends)) = (self.key.encoder(rows), spans.reset(picked.len()));
                // As a local, the encoder stays in registers.
                let mut out = std::mem::take(encoder);
                out.clear();
                for (at, (start, end)) in starts.iter_mut().zip(ends).enumerate() {
                    *start = out.offset();
                    encode(picked.get(at), &mut out);
                    *end = out.offset();
                }
                *encoder = out;
                spans.pad();
                spans.fields(encoder.padded())
            }
        }
    }

    /// Returns false if a key that was left unchecked may be bad.
    fn update(
        &self,
        map: &mut KeyMap<A::State>,
        keys: Fields<'_>,
        rows: &Rows<'_>,
        picked: Picked<'_>,
    ) -> bool {
        let known = map.len();
        let (groups, states) = map.look_up(keys, &|| self.aggregate.start());
        self.aggregate.update(&mut Batch { rows, picked, groups, states });
        self.are_keys_good(rows, map, known)
    }

    /// `map` must have all the keys of `rows`. It had `known` keys before those.
    fn are_keys_good(&self, rows: &Rows<'_>, map: &mut KeyMap<A::State>, known: usize) -> bool {
        !self.key.text_field().is_some_and(|column| rows.may_have_bad_key(column, map, known))
    }

    /// Like [`update`](Self::update), with the first rows going to `tallying` if they can.
    fn update_own(
        &self,
        map: &mut KeyMap<A::State>,
        tallying: &mut Tallying,
        keys: Fields<'_>,
        rows: &Rows<'_>,
        picked: Picked<'_>,
    ) -> bool {
        let (Some((field, add_totals)), Picked::Run { first, len }) =
            (self.aggregate.of_totals(), picked)
        else {
            return self.update(map, keys, rows, picked);
        };
        let (view, run) = (field.view(rows), first..first + len);
        let column = (&view.values[run.clone()], view.present.get(run).unwrap_or_default());
        let taken = tallying.add(simd::level(), map, keys, column, add_totals);
        if taken == len {
            return self.are_keys_good(rows, map, map.len());
        }
        let rest = Picked::Run { first: first + taken, len: len - taken };
        self.update(map, keys.slice(taken..len), rows, rest)
    }

    fn update_shared(
        &self,
        buffers: &mut ByPartition,
        keys: Fields<'_>,
        rows: &Rows<'_>,
        picked: Picked<'_>,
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
            .map(|places| (&partitions[usize::from(places[0].0)].0, places));
        let mut are_good = true;
        for_each_locked(jobs, |map, places| {
            let places = places.iter().map(|&(_, at)| usize::from(at));
            buffers.rows.clear();
            buffers.rows.extend(places.clone().map(|at| picked.get(at) as u16));
            are_good &= self.update(
                map,
                buffers.keys.pick(keys, places),
                rows,
                Picked::Listed(&buffers.rows),
            );
        });
        are_good
    }

    fn partitions(&self) -> &[Partition<A::State>] {
        let empty = |_| Partition(Mutex::default());
        self.partitions.get_or_init(|| (0..self.partition_count).map(empty).collect())
    }

    fn share(&self, own: KeyMap<A::State>) {
        let locks = self.partitions().iter().map(|partition| &partition.0);
        for_each_locked(locks.zip(split(own, self.partition_count)), KeyMap::merge_from);
    }

    /// A worker's `own` map, with all the totals that `tallying` had for it.
    fn complete(&self, mut own: KeyMap<A::State>, tallying: &mut Tallying) -> KeyMap<A::State> {
        if let Some((_, add_totals)) = self.aggregate.of_totals() {
            tallying.finish(&mut own, add_totals);
        }
        own
    }

    fn take_own(&self, worker: &mut Worker<A::State>) -> KeyMap<A::State> {
        self.complete(worker.own.take().unwrap_or_default(), &mut worker.tallying)
    }

    /// Joins what two workers have left at the end.
    pub(crate) fn merge(
        &self,
        mut ours: Worker<A::State>,
        mut theirs: Worker<A::State>,
    ) -> Worker<A::State> {
        let mut own = self.take_own(&mut ours);
        own.merge_from(self.take_own(&mut theirs));
        Worker { own: Some(own), ..ours }
    }

    pub(crate) fn finish(self, mut last: Worker<A::State>) -> Groups<K::Value, A::State> {
        let own = self.take_own(&mut last);
        if self.partitions.get().is_none() {
            return Groups::from_partitions(vec![own]);
        }
        self.share(own);
        let unlock = |partition: Partition<_>| {
            partition.0.into_inner().unwrap_or_else(PoisonError::into_inner)
        };
        Groups::from_partitions(
            self.partitions.into_inner().into_iter().flatten().map(unlock).collect(),
        )
    }
}

/// The picked rows of a batch, with the index of each one's state.
struct Batch<'a, S> {
    rows: &'a Rows<'a>,
    picked: Picked<'a>,
    groups: Indices<'a>,
    states: &'a mut [S],
}

impl<S> Batch<'_, S> {
    #[inline(always)]
    fn each(&mut self, mut add: impl FnMut(&mut S, usize)) {
        match self.picked {
            Picked::Run { first, .. } => {
                gather::apply_in_order(
                    self.states,
                    self.groups,
                    #[inline(always)]
                    move |state, at| add(state, first + at),
                );
            }
            Picked::Listed(rows) => {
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

impl<S> Updates<S> for Batch<'_, S> {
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
        } else if let (Picked::Run { first, len }, Some(values)) =
            (self.picked, T::Present::as_slice(view.values))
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
