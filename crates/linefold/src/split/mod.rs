//! Cutting a source's text into chunks of whole records. Knows nothing of closures.
//!
//! Workers load a file's blocks in parallel, then take turns, in input order, to join each block to
//! the unfinished record before it. That step is short, and it is the only one that needs to know
//! where records start, so no framing ever guesses.
//!
//! A [`Job`] says what to read of one file. Opening it gives a [`Feed`], from which workers pull chunks.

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
pub(crate) use seam::{ADVICE, Seam, Seams};
pub(crate) use stitch::Stitched;

use std::sync::Arc;

use crate::source::{Encoding, PipePolicy};
use crate::{Error, Framing, Table};

/// How every file of a run is cut.
#[derive(Clone)]
pub(crate) struct Rules<'a> {
    /// What text with no BOM is decoded from. Without one its bytes are left as they are.
    pub(crate) encoding: Option<Encoding>,
    /// Valid glob patterns for the entries of archives to read.
    pub(crate) entries: Vec<String>,
    pub(crate) framing: Framing<'a>,
    pub(crate) header: Option<HeaderRule<'a>>,
    pub(crate) table: Option<Arc<Table>>,
    pub(crate) chunk_size: usize,
    pub(crate) max_record: usize,
    /// Leave out a last record that has no terminator yet.
    pub(crate) hold_back: bool,
    /// Set for a shard that has a ledger, which takes what it finds at its two ends.
    pub(crate) seams: Option<Arc<Seams>>,
    /// Whether such a shard may guess where its rows start.
    pub(crate) may_guess: bool,
}

impl<'a> Rules<'a> {
    /// Text up to this length is an ordinary chunk. Anything longer holds a long record, and counts
    /// against the run's memory limit, `max_record`.
    pub(crate) fn ordinary_len(&self) -> usize {
        (2 * self.chunk_size).max(1 << 20)
    }

    /// Whether a file's top must be read before any of its records.
    pub(crate) fn has_header(&self) -> bool {
        self.table.is_some() || !matches!(self.header, None | Some(HeaderRule::Records(0)))
    }

    /// Whether a file's top has a say in how the file is cut.
    pub(crate) fn is_open(&self) -> bool {
        self.table.is_some() || self.framing.dialect().is_some()
    }

    /// The framing, or CSV if it is lines and the table's fields may span those.
    pub(crate) fn framing_of_rows(&self) -> Framing<'a> {
        match self.table.as_ref().map(|table| table.dialect(&self.framing)) {
            Some(dialect) if dialect.multiline => Framing::unsettled(dialect),
            _ => self.framing.clone(),
        }
    }

    /// Notes that the run is part of a larger job, so that [`Self::check_whole`] lets it pass.
    pub(crate) fn expect_other_parts(&mut self) {
        self.table.iter_mut().for_each(|table| Arc::make_mut(table).presence.is_partial = true);
    }

    /// Fails for what shows only once all of the input has been read: a column that no row has.
    pub(crate) fn check_whole(&self) -> Result<(), Error> {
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
    pub(crate) const SERIAL: Self =
        Self { threads: 1, pipes: PipePolicy { eager: true, inline_until: u64::MAX } };
}
