//! The operations that take a record at a time.

use super::by_chunk::combine;
use crate::{Bookmark, BoxError, Chunk, Error, Input, Output, Record, output};

/// An [`Input`] whose operations take one [`Record`] at a time.
///
/// Each keeps the promises of the operation of the same name on `Input`, and an error from a closure
/// gets its record's line.
///
/// ```
/// let sum = linefold::Input::bytes("1\n2\n3\n")
///     .records()
///     .map_reduce(|line| Ok(line.text()?.parse::<i64>()?), |a, b| a + b)?;
/// assert_eq!(sum, Some(6));
/// # Ok::<(), linefold::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "an input does nothing until an operation runs on it"]
pub struct ByRecord<'a>(Input<'a>);

impl<'a> Input<'a> {
    /// Switches to operations that take one record at a time. Give the settings first.
    pub fn records(self) -> ByRecord<'a> {
        ByRecord(self)
    }
}

impl ByRecord<'_> {
    /// Maps every record and combines the results in input order. `None` if there are no records.
    ///
    /// Each chunk's results are combined first, so `reduce` should be associative. Where it isn't
    /// quite, as with floats, the same chunk size still gives the same bits.
    pub fn map_reduce<T: Send>(
        self,
        map: impl Fn(Record<'_>) -> Result<T, BoxError> + Sync,
        reduce: impl Fn(T, T) -> T + Sync,
    ) -> Result<Option<T>, Error> {
        let map_chunk = |chunk: &Chunk<'_>| {
            let map = |record: Record<'_>| {
                map(record).map_err(|cause| chunk.error_at(record.bytes(), cause))
            };
            let mut records = chunk.records();
            let Some(first) = records.next() else { return Ok(None) };
            Ok(Some(records.try_fold_quickly(map(first)?, |total, record| {
                map(record).map(|value| reduce(total, value))
            })?))
        };
        self.0.map_reduce(map_chunk, |mut total, more| {
            if let Some(more) = more {
                combine(&mut total, more, &reduce);
            }
            total
        })
    }

    /// Folds records into one accumulator per worker, and merges those at the end, in any order.
    ///
    /// ```
    /// use std::collections::HashSet;
    ///
    /// let initials = linefold::Input::bytes("Ada\nAlan\nGrace\n").records().fold(
    ///     HashSet::new,
    ///     |initials, name| Ok(initials.extend(name.first().copied())),
    ///     |a, b| &a | &b,
    /// )?;
    /// assert_eq!(initials, [b'A', b'G'].into());
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn fold<A: Send>(
        self,
        init: impl Fn() -> A + Sync,
        fold: impl Fn(&mut A, Record<'_>) -> Result<(), BoxError> + Sync,
        merge: impl Fn(A, A) -> A + Sync,
    ) -> Result<A, Error> {
        let fold_chunk = |state: &mut A, chunk: &Chunk<'_>| {
            let step = |(), record| {
                fold(state, record).map_err(|cause| chunk.error_at(record.bytes(), cause))
            };
            Ok(chunk.records().try_fold_quickly((), step)?)
        };
        self.0.fold(init, fold_chunk, merge)
    }

    /// Calls `visit` with every record, in no particular order.
    ///
    /// ```
    /// let checked = linefold::Input::bytes("1\n2\n-\n")
    ///     .records()
    ///     .for_each(|line| Ok(line.text()?.parse::<u8>().map(drop)?));
    /// assert_eq!(checked.unwrap_err().line(), Some(3));
    /// ```
    pub fn for_each(
        self,
        visit: impl Fn(Record<'_>) -> Result<(), BoxError> + Sync,
    ) -> Result<(), Error> {
        self.fold(|| (), |(), record| visit(record), |(), ()| ())
    }

    /// Maps every record, and gives the results to `sink` in input order, on the calling thread.
    ///
    /// If `map` fails, the sink still gets the results of all earlier records.
    ///
    /// ```
    /// let mut lengths = Vec::new();
    /// let end = linefold::Input::bytes("a\nbcd\n")
    ///     .records()
    ///     .map_ordered(|line| Ok(line.len()), |len, _bookmark| Ok(lengths.push(len)))?;
    /// assert_eq!((lengths, end.offset), (vec![1, 3], 6));
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn map_ordered<T: Send>(
        self,
        map: impl Fn(Record<'_>) -> Result<T, BoxError> + Sync,
        sink: impl FnMut(T, Bookmark) -> Result<(), BoxError>,
    ) -> Result<Bookmark, Error> {
        const LONG: u16 = u16::MAX;
        let map_chunk = |chunk: &Chunk<'_>| {
            // A bookmark beside each value would take more memory than a short record does. So only the
            // distance from the last record's end to this one's is kept, in 16 bits, and the bookmarks are
            // rebuilt as the sink takes the values. A distance of `LONG` or more is stored as `LONG`, with
            // its true value in the list `long`.
            let count = if chunk.framing().is_lines() { chunk.lines().count() } else { 0 };
            let (mut values, mut long) = (Vec::with_capacity(count), Vec::new());
            let mapped =
                chunk.records().try_fold_quickly(chunk.as_ptr().addr(), |start, record| {
                    let value =
                        map(record).map_err(|cause| chunk.blame(chunk.index_of(&record), cause))?;
                    let len = record.end_address() - start;
                    if len >= LONG.into() {
                        std::hint::cold_path();
                        long.push(len);
                    }
                    values.push((value, len.min(LONG.into()) as u16));
                    Ok(start + len)
                });
            let (file, mut offset, mut long) =
                (chunk.file_index(), chunk.offset(), long.into_iter());
            let with_bookmark = move |(value, len)| {
                offset +=
                    if len == LONG { long.next().unwrap_or(0) as u64 } else { u64::from(len) };
                (value, Bookmark { file, offset })
            };
            (Some(values.into_iter().map(with_bookmark)), mapped.map(drop))
        };
        self.0.sink_ordered(&map_chunk, sink)
    }

    /// Writes what `render` appends for each record, in input order.
    ///
    /// The buffer already holds the output of some earlier records. If `render` fails, what all earlier
    /// records gave is still written, and nothing of the failed one.
    ///
    /// ```
    /// use std::io::Write;
    ///
    /// let mut output = Vec::new();
    /// linefold::Input::bytes("a\nbcd\n")
    ///     .records()
    ///     .write_ordered(&mut output, |line, out| Ok(writeln!(out, "{}", line.len())?))?;
    /// assert_eq!(output, b"1\n3\n");
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn write_ordered<'w>(
        self,
        writer: impl Into<Output<'w>>,
        render: impl Fn(Record<'_>, &mut Vec<u8>) -> Result<(), BoxError> + Sync,
    ) -> Result<Bookmark, Error> {
        let render_chunk = |chunk: &Chunk<'_>, out: &mut Vec<u8>| {
            let mut reached = chunk.bookmark();
            let rendered = chunk.records().try_fold_quickly((), |(), record| {
                let good_len = out.len();
                render(record, out).map_err(|cause| {
                    out.truncate(good_len);
                    reached.offset = record.offset();
                    chunk.blame(chunk.index_of(&record), cause)
                })
            });
            (Some(reached), rendered)
        };
        self.0.keeping_bookmark(|input, bookmark| {
            output::write_ordered(
                input.into_work(true)?,
                writer.into(),
                &render_chunk,
                None,
                bookmark,
            )
        })
    }

    /// The first `Some` that `find` returns, in input order.
    ///
    /// ```
    /// let line = linefold::Input::bytes("a\nbb\ncc\n")
    ///     .records()
    ///     .find_first(|line| Ok((line.len() == 2).then(|| line.line()).transpose()?))?;
    /// assert_eq!(line, Some(2));
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn find_first<T: Send>(
        self,
        find: impl Fn(Record<'_>) -> Result<Option<T>, BoxError> + Sync,
    ) -> Result<Option<T>, Error> {
        self.0.find_first(|chunk| {
            // The fold stops at its first `Err`, so a find is wrapped in one too.
            let ending = chunk.records().try_fold_quickly((), |(), record| match find(record) {
                Ok(None) => Ok(()),
                Ok(found) => Err(Ok(found)),
                Err(cause) => Err(Err(chunk.error_at(record.bytes(), cause).into())),
            });
            ending.err().unwrap_or(Ok(None))
        })
    }
}
