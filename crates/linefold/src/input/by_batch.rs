//! The operation that takes a batch of records at a time.

use std::time::Duration;

use crate::run::{BatchRules, run_batches};
use crate::{Bookmark, BoxError, Error, ErrorKind, Input, RecordBatch};

/// An [`Input`] in batches of limited size, for a sink such as a database, a queue or a web service.
///
/// Batches fill across chunks and files. One thread reads, a set number of workers each take a batch
/// at a time, and the results come back in input order. This is a whole resumable upload:
///
/// ```
/// use linefold::{Bookmark, Input};
///
/// # let dir = tempfile::tempdir()?;
/// # let (events, checkpoint) = (dir.path().join("events"), dir.path().join("checkpoint"));
/// # std::fs::write(&events, "{}\n".repeat(1200))?;
/// # let received = std::sync::Mutex::new(0);
/// # let post = |body: &[u8]| std::io::Result::Ok(*received.lock().unwrap() += body.len());
/// # for _ in 0..2 {
/// let offset = std::fs::read_to_string(&checkpoint).map_or(Ok(0), |saved| saved.parse())?;
/// Input::file(&events)
///     .resume(Bookmark { file: 0, offset })
///     .batches()
///     .max_records(500)
///     .max_bytes(1 << 20)
///     .workers(4)
///     .map_ordered(
///         |batch| Ok(post(batch.bytes())?),
///         |_reply, batch| Ok(std::fs::write(&checkpoint, batch.bookmark().offset.to_string())?),
///     )?;
/// # }
/// # assert_eq!(*received.lock().unwrap(), 3600);
/// # Ok::<(), linefold::BoxError>(())
/// ```
///
/// Memory is two batches a worker. Records above the byte limit share one more budget, of
/// [`max_record`](Input::max_record).
#[derive(Debug)]
#[must_use = "an input does nothing until an operation runs on it"]
pub struct ByBatch<'a> {
    input: Input<'a>,
    rules: BatchRules,
}

impl<'a> Input<'a> {
    /// Switches to batches that are limited by records and by bytes. Give the other settings first.
    pub fn batches(self) -> ByBatch<'a> {
        let linger = Duration::from_millis(100);
        let rules = BatchRules { max_records: 1000, max_bytes: 4 << 20, overhead: 1, linger };
        ByBatch { input: self, rules }
    }
}

impl ByBatch<'_> {
    /// The most records in a batch; at least 1. The default is 1,000.
    pub fn max_records(mut self, records: usize) -> Self {
        self.rules.max_records = records.max(1);
        self
    }

    /// The most [bytes](RecordBatch::bytes) in a batch. A larger record travels alone. The default is
    /// 4 MiB.
    pub fn max_bytes(mut self, bytes: usize) -> Self {
        self.rules.max_bytes = bytes;
        self
    }

    /// Counts `bytes` more for each record, for a protocol that wraps each in something.
    pub fn record_overhead(mut self, bytes: usize) -> Self {
        self.rules.overhead = bytes.saturating_add(1);
        self
    }

    /// How many batches are mapped at once. It is the same setting as [`Input::threads`].
    pub fn workers(mut self, workers: usize) -> Self {
        self.input = self.input.threads(workers);
        self
    }

    /// How long a record from a slow pipe waits for its batch to fill. The default is 100 ms.
    ///
    /// Without a pipe among the inputs, the limits alone decide where batches end.
    pub fn linger(mut self, linger: Duration) -> Self {
        self.rules.linger = linger;
        self
    }

    /// Maps every batch, and gives `sink` each result with its batch, in input order, on the calling
    /// thread.
    ///
    /// Batches start in order, so `map` may wait for something that an earlier batch's call does. A
    /// slow `map` or sink stalls the reader. The bookmark after the last batch that the sink accepted is
    /// returned, or is the error's [`bookmark`](Error::bookmark).
    ///
    /// If reading fails, the records before the fault still go out. If `map` or the sink fails or panics,
    /// no more batches start, and the results of later ones are dropped. To stop and lose no result, use
    /// [`cancel_on`](Input::cancel_on): every batch that has started then reaches the sink.
    ///
    /// ```
    /// let mut refused = Vec::new();
    /// linefold::Input::bytes("1\n2\nx\n4\n5\n").batches().max_records(2).map_ordered(
    ///     |batch| Ok(batch.records().position(|record| !record[0].is_ascii_digit())),
    ///     |bad, batch| Ok(refused.extend(bad.map(|at| batch.record(at).line()).transpose()?)),
    /// )?;
    /// assert_eq!(refused, [3]);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn map_ordered<T: Send>(
        self,
        map: impl Fn(&RecordBatch<'_>) -> Result<T, BoxError> + Sync,
        mut sink: impl FnMut(T, &RecordBatch<'_>) -> Result<(), BoxError>,
    ) -> Result<Bookmark, Error> {
        self.input.keeping_bookmark(|input, bookmark| {
            if input.mates.is_some() {
                return Err(Error::settings("a paired input cannot be read in batches"));
            }
            run_batches(input.into_work(true)?, self.rules, &map, &mut |value, batch| {
                sink(value, batch).map_err(|cause| Error::new(ErrorKind::Sink, cause))?;
                *bookmark = batch.bookmark();
                Ok(())
            })
        })
    }
}
