//! Cutting a source's text into chunks of whole records. This layer knows nothing of operations or of how
//! threads are scheduled.
//!
//! A source yields *blocks*, which end at fixed offsets and so usually in the middle of a record. Workers
//! load a file's blocks in parallel. Then they take turns, in input order, to *stitch* them: each puts the
//! unfinished record from the block before in front of its own block, and leaves its own unfinished record
//! for the next. What remains is a [`Chunk`]. Stitching is short, and it is the only step that needs to
//! know where records start, so the parallel steps never have to guess that.
//!
//! A [`Job`] says what to read of one file. Opening it gives a [`Feed`], from which workers pull chunks.
//! The feed uses [`turn`] for the order and [`stitch`] for the cutting.

mod batch;
mod chunk;
#[cfg(feature = "csv")]
mod csv;
mod entries;
mod feed;
mod file;
mod header;
mod job;
mod pair;
mod record;
mod seam;
mod stitch;
mod table;
mod turn;

pub(crate) use batch::{BatchBuilder, ChunkOrigin};
pub use batch::{BatchRecord, RecordBatch};
pub use chunk::Chunk;
pub(crate) use feed::Feed;
pub(crate) use header::HeaderRule;
pub(crate) use job::{Job, Selection, scale};
pub use record::{Record, Records};
pub(crate) use seam::{Seam, Seams, WRONG_GUESS_ADVICE};
pub(crate) use stitch::Stitched;

use std::sync::Arc;

use crate::source::{Encoding, PipePolicy};
use crate::{Error, Framing, Table};

/// How every file of a run is cut.
#[derive(Clone)]
pub(crate) struct Rules<'a> {
    /// The encoding of files that have no BOM. With `None` their bytes are left as they are.
    pub(crate) encoding: Option<Encoding>,
    /// Glob patterns that choose the entries of archives. A run with an invalid one fails before it reads.
    pub(crate) entries: Vec<String>,
    pub(crate) framing: Framing<'a>,
    pub(crate) header: Option<HeaderRule<'a>>,
    pub(crate) table: Option<Arc<Table>>,
    pub(crate) chunk_size: usize,
    pub(crate) max_record: usize,
    /// Whether to leave out a last record that has no terminator yet.
    pub(crate) hold_back: bool,
    /// Where a shard notes the row boundaries that it finds at its two ends, for its ledger to check: see
    /// [`seam`]. It is only set for a shard that has a ledger.
    pub(crate) seams: Option<Arc<Seams>>,
    /// Whether a shard of CSV may guess where its rows start. It only does if `seams` is set too.
    pub(crate) may_guess: bool,
}

impl<'a> Rules<'a> {
    /// The greatest length of an ordinary chunk. A longer one holds a long record, and counts against the
    /// run's memory limit, `max_record`.
    pub(crate) fn ordinary_len(&self) -> usize {
        (2 * self.chunk_size).max(1 << 20)
    }

    /// Whether files may have a header, which must then be read before any of their records.
    fn has_header(&self) -> bool {
        self.table.is_some() || !matches!(self.header, None | Some(HeaderRule::Records(0)))
    }

    /// Whether each file's framing is detected from its first lines, as it is for CSV and for tables.
    fn detects_framing(&self) -> bool {
        self.table.is_some() || self.framing.dialect().is_some()
    }

    /// The framing to assume before any file has been looked at. It is CSV if the table's fields may span
    /// lines, and otherwise the one that was set.
    pub(crate) fn framing_of_rows(&self) -> Framing<'a> {
        match self.table.as_ref().map(|table| table.dialect(&self.framing)) {
            Some(dialect) if dialect.multiline => Framing::unsettled(dialect),
            _ => self.framing.clone(),
        }
    }

    /// Notes that the run reads only part of the data. [`Self::check_absent_columns`] then always passes,
    /// since a column that these rows lack may be in the others.
    pub(crate) fn mark_as_partial(&mut self) {
        self.table.iter_mut().for_each(|table| Arc::make_mut(table).presence.is_partial = true);
    }

    /// Fails if the table has a column that no row had. Call it once all of the input has been read.
    pub(crate) fn check_absent_columns(&self) -> Result<(), Error> {
        let checked = self.table.iter().try_for_each(|table| table.presence.check());
        checked.map_err(Error::of_table)
    }
}

/// How many threads read a run's sources, and how they treat a pipe.
#[derive(Clone, Copy)]
pub(crate) struct Concurrency {
    pub(crate) threads: usize,
    pub(crate) pipes: PipePolicy,
}

impl Concurrency {
    /// For one thread that nothing interrupts.
    const SERIAL: Self =
        Self { threads: 1, pipes: PipePolicy { eager: true, inline_until: u64::MAX } };
}
