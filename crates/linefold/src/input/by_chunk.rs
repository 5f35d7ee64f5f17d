//! The operations that take a chunk at a time.

use crate::collect::{KeyedOutput, Seen};
use crate::output;
use crate::run::{Fold, Mapped, Sink};
use crate::{Bookmark, BoxError, Chunk, Chunks, Error, ErrorKind, Input, Output};

/// Operations. Each returns the earliest [`Error`] in the input, if there is one.
impl<'a> Input<'a> {
    /// Maps every chunk, and combines the results in input order on the calling thread.
    ///
    /// The same text and chunk size give the same chunks, from any source and on any number of
    /// threads. So the result is repeatable to the bit, even for a sum of floats. An empty input maps
    /// one empty chunk.
    ///
    /// ```
    /// let longest = linefold::Input::bytes("a\nbcd\nef\n")
    ///     .map_reduce(|chunk| Ok(chunk.lines().map(<[u8]>::len).max()), Option::max)?;
    /// assert_eq!(longest, Some(3));
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn map_reduce<T: Send>(
        self,
        map: impl Fn(&Chunk<'_>) -> Result<T, BoxError> + Sync,
        mut reduce: impl FnMut(T, T) -> T,
    ) -> Result<T, Error> {
        let mut total = None;
        self.run_ordered(false, &|chunk| mapped(chunk, map(chunk)), &mut |value| {
            combine(&mut total, value, &mut reduce);
            Ok(())
        })?;
        Ok(total.expect("every input has a chunk"))
    }

    /// Folds chunks into one accumulator per worker, and merges those at the end.
    ///
    /// This is the fastest way to a large result, such as a table. Which worker gets which chunk varies
    /// from run to run, so the result must not depend on the order of `fold` and `merge` calls.
    ///
    /// ```
    /// use std::collections::BTreeSet;
    ///
    /// let lengths = linefold::Input::bytes("a\nbcd\ne\n").fold(
    ///     BTreeSet::new,
    ///     |lengths, chunk| Ok(lengths.extend(chunk.lines().map(<[u8]>::len))),
    ///     |a, b| &a | &b,
    /// )?;
    /// assert_eq!(lengths, [1, 3].into());
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn fold<A: Send>(
        self,
        init: impl Fn() -> A + Sync,
        fold: impl Fn(&mut A, &Chunk<'_>) -> Result<(), BoxError> + Sync,
        merge: impl Fn(A, A) -> A + Sync,
    ) -> Result<A, Error> {
        let map = |state: &mut A, chunk: &Chunk<'_>| mapped(chunk, fold(state, chunk));
        self.into_work(true)?
            .execute(Fold { init: &init, map: &map, merge: &merge, when_idle: None }, None)
    }

    /// Calls `visit` with every chunk, in no particular order. For state that workers share.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    ///
    /// let bytes = AtomicUsize::new(0);
    /// linefold::Input::bytes("a\nbcd\n").for_each(|chunk| {
    ///     bytes.fetch_add(chunk.len(), Relaxed);
    ///     Ok(())
    /// })?;
    /// assert_eq!(bytes.into_inner(), 6);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn for_each(
        self,
        visit: impl Fn(&Chunk<'_>) -> Result<(), BoxError> + Sync,
    ) -> Result<(), Error> {
        self.fold(|| (), |(), chunk| visit(chunk), |(), ()| ())
    }

    /// Counts the records, at about the speed of reading them; or of a table, its checked rows.
    ///
    /// ```
    /// assert_eq!(linefold::Input::bytes("a\n\nb").count()?, 3);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn count(self) -> Result<u64, Error> {
        if self.rules.table.is_some() {
            return self.rows().count();
        }
        let add = |count: &mut u64, chunk: &Chunk<'_>| {
            *count += chunk.records().count() as u64;
            Ok(())
        };
        self.fold(|| 0, add, |a, b| a + b)
    }

    /// Maps every chunk, and gives the results to `sink` in input order, on the calling thread.
    ///
    /// With each comes the bookmark at which to [resume](Self::resume) after it. The last is returned,
    /// or is the error's [`bookmark`](Error::bookmark). A slow sink stalls the readers, so memory stays
    /// flat. The sink may see text of a compressed file before its checksum has been checked.
    ///
    /// ```
    /// let mut sizes = Vec::new();
    /// linefold::Input::bytes("a\nb\ncd\n").chunk_size(4).map_ordered(
    ///     |chunk| Ok(chunk.lines().count()),
    ///     |lines, bookmark| Ok(sizes.push((lines, bookmark.offset))),
    /// )?;
    /// assert_eq!(sizes, [(2, 4), (1, 7)]);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn map_ordered<T: Send>(
        self,
        map: impl Fn(&Chunk<'_>) -> Result<T, BoxError> + Sync,
        sink: impl FnMut(T, Bookmark) -> Result<(), BoxError>,
    ) -> Result<Bookmark, Error> {
        // An empty chunk may lie before the place at which the run resumed, and the bookmark must not move
        // backwards.
        let start = self.selection.resume;
        let map = |chunk: &Chunk<'_>| {
            mapped(chunk, map(chunk).map(|value| [(value, chunk.bookmark().max(start))]))
        };
        self.sink_ordered(&map, sink)
    }

    /// Writes what `render` appends for each chunk, in input order.
    ///
    /// `render` gets an empty buffer that is reused. Each is written and flushed in one go, so `writer`
    /// needs no buffering. It is any [`Write`](std::io::Write), or an [`Output`] that compresses. The
    /// rest is as for [`map_ordered`](Self::map_ordered).
    ///
    /// ```
    /// let mut upper = Vec::new();
    /// linefold::Input::bytes("a\nb\n")
    ///     .write_ordered(&mut upper, |chunk, out| Ok(out.extend(chunk.to_ascii_uppercase())))?;
    /// assert_eq!(upper, b"A\nB\n");
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn write_ordered<'w>(
        self,
        writer: impl Into<Output<'w>>,
        render: impl Fn(&Chunk<'_>, &mut Vec<u8>) -> Result<(), BoxError> + Sync,
    ) -> Result<Bookmark, Error> {
        let render = |chunk: &Chunk<'_>, out: &mut Vec<u8>| {
            mapped(chunk, render(chunk, out).map(|()| chunk.bookmark()))
        };
        self.keeping_bookmark(|input, bookmark| {
            output::write_ordered(input.into_work(true)?, writer.into(), &render, None, bookmark)
        })
    }

    /// Writes the first piece of each key that `render` makes, in input order.
    ///
    /// Keys are told apart by their XXH3-128, and each distinct one takes 21 to 43 bytes of memory. The
    /// odds that two of a billion collide are 1 in 10²¹, though keys could be made to. The rest is as
    /// for [`write_ordered`](Self::write_ordered), but a run can't be resumed.
    ///
    /// ```
    /// let mut unique = Vec::new();
    /// linefold::Input::bytes("b\na\nb\nc\na\n").write_distinct(&mut unique, |chunk, out| {
    ///     Ok(chunk.lines().for_each(|line| out.piece(line).extend(line.iter().chain(b"\n"))))
    /// })?;
    /// assert_eq!(unique, b"b\na\nc\n");
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn write_distinct<'w>(
        self,
        writer: impl Into<Output<'w>>,
        render: impl Fn(&Chunk<'_>, &mut KeyedOutput<'_>) -> Result<(), BoxError> + Sync,
    ) -> Result<(), Error> {
        let render = |chunk: &Chunk<'_>, buffer: &mut Vec<u8>| {
            let mut out = KeyedOutput::new(buffer);
            let rendered = render(chunk, &mut out);
            out.finish();
            mapped(chunk, rendered.map(|()| chunk.bookmark()))
        };
        let (mut seen, work) = (Seen::default(), self.into_work(true)?);
        let edit = &mut |buffer: &mut Vec<u8>| seen.sift(buffer);
        output::write_ordered(work, writer.into(), &render, Some(edit), &mut Bookmark::default())
    }

    /// The first `Some` that `find` returns, in input order. Later work stops, and its errors don't count.
    ///
    /// In a compressed file the run still decodes on to the checksum that covers the find, and fails if that
    /// is wrong. On a pipe it waits at most half a second for that.
    ///
    /// ```
    /// let found = linefold::Input::bytes("a\nbb\ncc\n")
    ///     .find_first(|chunk| Ok(chunk.lines().find(|line| line.len() == 2).map(<[u8]>::to_vec)))?;
    /// assert_eq!(found.as_deref(), Some(&b"bb"[..]));
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn find_first<T: Send>(
        self,
        find: impl Fn(&Chunk<'_>) -> Result<Option<T>, BoxError> + Sync,
    ) -> Result<Option<T>, Error> {
        // A find is returned as a value together with this error. The error ends the run at that chunk, and
        // makes it check the checksum that covers the chunk. The user sees it only if that check fails.
        #[derive(Debug, thiserror::Error)]
        #[error("what was found can't be trusted")]
        struct Found;

        let map = |chunk: &Chunk<'_>| match find(chunk) {
            Ok(Some(found)) => {
                (Some(found), Err(Error::new(ErrorKind::Closure, Found).in_file(chunk.path())))
            }
            Ok(None) => (None, Ok(())),
            Err(cause) => mapped(chunk, Err(cause)),
        };
        let mut first = None;
        let ended = self.run_ordered(true, &map, &mut |found| {
            first = Some(found);
            Ok(())
        });
        match ended {
            Err(mut error) if first.is_some() && error.downcast_ref::<Found>().is_some() => {
                match error.0.damage.take() {
                    Some(damage) => Err(Error::new(ErrorKind::Io, format!("{Found}: {damage}"))
                        .in_file(error.path())),
                    None => Ok(first),
                }
            }
            ended => ended.map(|()| first),
        }
    }

    /// The chunks in order, read on the thread that asks for them.
    ///
    /// Each owns its text and can be sent to another thread, or to rayon's `par_bridge`.
    ///
    /// ```
    /// let mut lines = 0;
    /// for chunk in linefold::Input::bytes("a\nb\nc\n").chunk_size(2).chunks() {
    ///     lines += chunk?.lines().count();
    /// }
    /// assert_eq!(lines, 3);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn chunks(self) -> Chunks<'a> {
        Chunks::new(|| self.into_work(true))
    }

    /// Maps every chunk, and gives the values to `sink` in input order. For `eager`, see
    /// [`Work::eager`](crate::run::Work::eager).
    pub(super) fn run_ordered<T: Send>(
        self,
        eager: bool,
        map: &(dyn Fn(&Chunk<'_>) -> Mapped<T> + Sync),
        sink: Sink<'_, T>,
    ) -> Result<(), Error> {
        self.into_work(eager)?.execute(Fold::stateless(&|(), chunk| map(chunk)), Some(sink))
    }

    /// Maps each chunk to any number of values, and gives them to `sink` one by one, each with its
    /// bookmark.
    pub(super) fn sink_ordered<T, Values: IntoIterator<Item = (T, Bookmark)> + Send>(
        self,
        map: &(dyn Fn(&Chunk<'_>) -> Mapped<Values> + Sync),
        mut sink: impl FnMut(T, Bookmark) -> Result<(), BoxError>,
    ) -> Result<Bookmark, Error> {
        self.keeping_bookmark(|input, bookmark| {
            input.run_ordered(true, map, &mut |values| {
                for (value, reached) in values {
                    sink(value, reached).map_err(|cause| Error::new(ErrorKind::Sink, cause))?;
                    *bookmark = reached;
                }
                Ok(())
            })
        })
    }

    /// Calls `run` with a bookmark to advance, which starts where the input resumes. Returns its last
    /// value, or stores that in the error if `run` fails.
    pub(super) fn keeping_bookmark(
        self,
        run: impl FnOnce(Self, &mut Bookmark) -> Result<(), Error>,
    ) -> Result<Bookmark, Error> {
        let mut bookmark = self.selection.resume;
        let result = run(self, &mut bookmark);
        result.map(|()| bookmark).map_err(|mut error| {
            error.0.bookmark = Some(bookmark);
            error
        })
    }
}

/// Converts a closure's result for the executor, and locates its error in `chunk`.
fn mapped<T>(chunk: &Chunk<'_>, result: Result<T, BoxError>) -> Mapped<T> {
    match result {
        Ok(value) => (Some(value), Ok(())),
        Err(cause) => (None, Err(chunk.blame(None, cause))),
    }
}

/// Reduces `value` into `total`, or makes it the total if there is none yet.
#[inline]
pub(super) fn combine<T>(total: &mut Option<T>, value: T, reduce: impl FnOnce(T, T) -> T) {
    *total = Some(match total.take() {
        Some(before) => reduce(before, value),
        None => value,
    });
}
