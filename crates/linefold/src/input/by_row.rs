//! The operations that take the rows of a table.

use std::fmt;
use std::sync::Arc;

use crate::group::{Aggregate, Grouping, Groups, Key, RowSelection};
use crate::simd::set_bits;
use crate::{Bookmark, BoxError, Chunk, Error, Input, Output, Row, Rows, run};

/// Takes a list of row numbers in a batch, and removes those of the rows that fail a test.
type Filter<'a> = Box<dyn Fn(&Rows<'_>, &mut Vec<u16>) + Send + Sync + 'a>;

/// An [`Input`] whose operations take the checked rows of its [`table`](Input::table).
///
/// Each fails at the earliest bad row that it reaches, even one that a filter would have dropped. The
/// [`group`](crate::group) module has an example.
#[must_use = "an input does nothing until an operation runs on it"]
pub struct ByRow<'a> {
    input: Input<'a>,
    filters: Filters<'a>,
}

struct Filters<'a>(Vec<Filter<'a>>);

/// Operations on a [`table`](Self::table). Give the settings first.
impl<'a> Input<'a> {
    /// Switches to operations on the table's rows.
    pub fn rows(self) -> ByRow<'a> {
        ByRow { input: self, filters: Filters(Vec::new()) }
    }

    /// Short for `rows().`[`filter(keep)`](ByRow::filter).
    pub fn filter(self, keep: impl Fn(&Row<'_>) -> bool + Send + Sync + 'a) -> ByRow<'a> {
        self.rows().filter(keep)
    }

    /// Groups the rows by `key`, and works out `aggregate` for each group.
    ///
    /// Memory follows the number of keys, on any number of threads. The [`group`](crate::group) module
    /// lists the keys and aggregates.
    ///
    /// ```
    /// use linefold::{Input, Table};
    ///
    /// let mut weather = Table::delimited();
    /// let (town, degrees) = (weather.text(0), weather.float(1));
    /// let input = Input::bytes("Oslo;5.5\nLima;19.2\nOslo;-1.5\n").table(weather);
    /// let towns = input.group_by(town, degrees.summary())?;
    /// assert_eq!(towns.get("Oslo").unwrap().mean(), Some(2.0));
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn group_by<K: Key, A: Aggregate>(
        self,
        key: K,
        aggregate: A,
    ) -> Result<Groups<K::Value, A::State>, Error> {
        self.rows().group_by(key, aggregate)
    }
}

impl<'a> ByRow<'a> {
    /// Keeps only the rows that `keep` accepts. Of several filters, each sees what the earlier ones kept.
    pub fn filter(mut self, keep: impl Fn(&Row<'_>) -> bool + Send + Sync + 'a) -> Self {
        self.filters.0.push(Box::new(move |rows, listed| {
            // The results for 64 rows are collected as bits before any row is dropped. So no test waits
            // for a branch on the one before, and the CPU can work on several at once.
            let mut kept = 0;
            for first in (0..listed.len()).step_by(64) {
                let tested = first..listed.len().min(first + 64);
                let mut passed = 0_u64;
                for (at, &row) in listed[tested].iter().enumerate() {
                    passed |= u64::from(keep(&Row { rows, index: row.into() })) << at;
                }
                for at in set_bits(passed) {
                    (listed[kept], kept) = (listed[first + at], kept + 1);
                }
            }
            listed.truncate(kept);
        }));
        self
    }

    /// Counts the rows.
    pub fn count(self) -> Result<u64, Error> {
        let Self { input, filters } = self.checked()?;
        let add = |count: &mut u64, chunk: &Chunk<'_>| {
            filters.for_each_batch(chunk, &mut |_, selected| {
                *count += selected.len() as u64;
                Ok(())
            })
        };
        input.fold(|| 0, add, |a, b| a + b)
    }

    /// As [`Input::group_by`], for the rows that the filters keep.
    pub fn group_by<K: Key, A: Aggregate>(
        self,
        key: K,
        aggregate: A,
    ) -> Result<Groups<K::Value, A::State>, Error> {
        let Self { mut input, filters } = self.checked()?;
        // If nothing but the key reads a text column, grouping checks it for UTF-8 once for each group,
        // so the table need not check every row.
        if let Some((table, field)) = input.rules.table.as_mut().zip(key.text_field())
            && filters.0.is_empty()
            && !aggregate.may_read(field)
        {
            Arc::make_mut(table).leave_unchecked(field);
        }
        let threads = if input.threads == 0 { run::cores() } else { input.threads };
        let grouping = Grouping::new(key, aggregate, threads, run::cores());
        let last = input.fold(
            || grouping.worker(),
            |worker, chunk| {
                filters.for_each_batch(chunk, &mut |rows, selected| {
                    grouping.add(worker, rows, selected)
                })
            },
            |ours, theirs| grouping.merge(ours, theirs),
        )?;
        Ok(grouping.finish(last))
    }

    /// Works out `aggregate` for all the rows as one group. [`group::fold`](crate::group::fold) has an
    /// example.
    pub fn aggregate<A: Aggregate>(self, aggregate: A) -> Result<A::State, Error> {
        let of_no_rows = aggregate.start();
        Ok(self.group_by((), aggregate)?.into_states().next().unwrap_or(of_no_rows))
    }

    /// Calls `visit` with every row, in no particular order. Its error gets the row's line.
    pub fn for_each(
        self,
        visit: impl Fn(&Row<'_>) -> Result<(), BoxError> + Sync,
    ) -> Result<(), Error> {
        let Self { input, filters } = self.checked()?;
        input.for_each(|chunk| filters.for_each_row(chunk, &visit))
    }

    /// What `map` makes of each row, in input order.
    ///
    /// ```
    /// use linefold::{Input, Table};
    ///
    /// let mut trips = Table::delimited();
    /// let (zone, fare) = (trips.text("zone"), trips.float("fare"));
    /// let input = Input::bytes("zone,fare\nSoHo,31\nHarlem,8.5\nInwood,40\n").table(trips);
    /// let dear = input.filter(|row| row[fare] > 20.0).collect(|row| Ok(row[zone].to_owned()))?;
    /// assert_eq!(dear, ["SoHo", "Inwood"]);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn collect<T: Send>(
        self,
        map: impl Fn(&Row<'_>) -> Result<T, BoxError> + Sync,
    ) -> Result<Vec<T>, Error> {
        let Self { input, filters } = self.checked()?;
        let map_chunk = |chunk: &Chunk<'_>| {
            let mut values = Vec::new();
            filters.for_each_row(chunk, |row| map(row).map(|value| values.push(value)))?;
            Ok(values)
        };
        input.map_reduce(map_chunk, |mut values, later| {
            values.extend(later);
            values
        })
    }

    /// The first `Some` that `find` gives, in input order. Bad rows after that one are no error.
    ///
    /// ```
    /// use linefold::{Input, Table};
    ///
    /// let mut trips = Table::delimited();
    /// let (id, fare) = (trips.integer("id"), trips.float("fare"));
    /// let rows = Input::bytes("id,fare\n1,8.5\n2,-3\n3,-4\n4,free\n").table(trips).rows();
    /// assert_eq!(rows.find_first(|row| Ok((row[fare] < 0.0).then_some(row[id])))?, Some(2));
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn find_first<T: Send>(
        self,
        find: impl Fn(&Row<'_>) -> Result<Option<T>, BoxError> + Sync,
    ) -> Result<Option<T>, Error> {
        let Self { input, filters } = self.checked()?;
        input.find_first(|chunk| {
            let mut found = None;
            let searched = filters.for_each_row(chunk, |row| {
                if found.is_none() {
                    found = find(row)?;
                }
                Ok(())
            });
            if found.is_some() { Ok(found) } else { searched.map(|()| None) }
        })
    }

    /// Writes what `render` appends for each row, in input order, as [`Input::write_ordered`] does.
    ///
    /// ```
    /// use linefold::{Input, Table};
    ///
    /// let mut trips = Table::delimited();
    /// let fare = trips.float("fare");
    /// let mut dear = Vec::new();
    /// let input = Input::bytes("id,fare\n1,8.5\n2,31\n").table(trips).filter(|row| row[fare] > 20.0);
    /// input.write_ordered(&mut dear, |row, out| Ok(out.extend([row.record(), b"\n"].concat())))?;
    /// assert_eq!(dear, b"2,31\n");
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn write_ordered<'w>(
        self,
        writer: impl Into<Output<'w>>,
        render: impl Fn(&Row<'_>, &mut Vec<u8>) -> Result<(), BoxError> + Sync,
    ) -> Result<Bookmark, Error> {
        let Self { input, filters } = self.checked()?;
        input
            .write_ordered(writer, |chunk, out| filters.for_each_row(chunk, |row| render(row, out)))
    }

    /// Fails unless the input has a table.
    fn checked(self) -> Result<Self, Error> {
        match self.input.rules.table {
            Some(_) => Ok(self),
            None => Err(Error::settings("rows need `Input::table`")),
        }
    }
}

impl Filters<'_> {
    /// Calls `visit` with each batch of `chunk`, and the rows of it that pass every filter.
    fn for_each_batch(
        &self,
        chunk: &Chunk<'_>,
        visit: &mut dyn FnMut(&Rows<'_>, RowSelection<'_>) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        let mut listed = Vec::new();
        chunk.for_each_batch(|rows| {
            if !self.0.is_empty() {
                listed.clear();
                listed.extend(0..u16::try_from(rows.len()).expect("a window has few rows"));
                self.0.iter().for_each(|filter| filter(rows, &mut listed));
            }
            let is_all = self.0.is_empty() || listed.len() == rows.len();
            visit(
                rows,
                if is_all {
                    RowSelection::Contiguous { first: 0, len: rows.len() }
                } else {
                    RowSelection::Listed(&listed)
                },
            )
        })
    }

    /// Calls `visit` with each row of `chunk` that passes every filter, and adds the row's position to
    /// its error.
    fn for_each_row(
        &self,
        chunk: &Chunk<'_>,
        mut visit: impl FnMut(&Row<'_>) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        self.for_each_batch(chunk, &mut |rows, selected| {
            (0..selected.len()).try_for_each(|at| {
                let row = Row { rows, index: selected.get(at) };
                visit(&row).map_err(|cause| chunk.error_at(row.record(), cause).into())
            })
        })
    }
}

impl fmt::Debug for ByRow<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ByRow").field("input", &self.input).finish_non_exhaustive()
    }
}
