//! gzip files, inflated in parallel by the threads that ask for their text.
//!
//! From the bottom up: `backend` inflates, `decoder` adds members, and `lane` adds a file and
//! speculation. `chain` confirms lanes, `queue` checks their text and cuts it into blocks, and
//! `schedule` deals out the work.

mod backend;
mod begin;
mod bgzf;
mod callers;
mod chain;
mod decoder;
mod estimate;
mod fault;
mod index;
mod index_writer;
mod input;
mod lane;
mod markers;
mod member;
mod parallel;
mod piece;
mod queue;
mod reader;
mod schedule;
mod search;
mod splice;
mod task;
#[cfg(any(test, fuzzing))]
pub(crate) mod tests;

use std::io::{self, Read};
use std::sync::{Arc, OnceLock};

pub(crate) use bgzf::{BLOCK_TEXT, Compressor, END_MARKER};
#[cfg(feature = "zip")]
pub(in crate::source) use fault::{Cause, Fault};
pub use index_writer::write_gzip_index;

use self::decoder::WINDOW;
use self::index::Index;
use self::parallel::Parallel;
use self::reader::Reader;
use self::schedule::{Schedule, Sizes};
use super::Codec;
use crate::source::contents::Contents;
use crate::source::format::HEAD_LEN;
use crate::source::read_at::{InOrder, Stored};
use crate::source::{Blocks, Request, decode};

pub(super) struct Gzip;

impl Codec for Gzip {
    fn reader<'a>(&self, stored: decode::Reader<'a>) -> decode::Reader<'a> {
        Box::new(Reader::new(stored))
    }

    fn open<'a>(&self, stored: &Stored<'a>) -> Option<Arc<dyn Contents + 'a>> {
        Some(Arc::new(GzipFile::new(stored)))
    }
}

pub(in crate::source) struct GzipFile<'a> {
    stored: Stored<'a>,
    head: Vec<u8>,
    /// Unset for a short file, where it makes no difference.
    is_bgzf: bool,
    estimate: OnceLock<u64>,
}

impl Contents for GzipFile<'_> {
    fn head(&self) -> &[u8] {
        &self.head
    }

    fn can_skip(&self) -> bool {
        true
    }

    fn estimate_len(&self) -> io::Result<Option<u64>> {
        let known = self.estimate.get().copied();
        let len = known.map_or_else(|| estimate::estimate_len(&self.stored), Ok)?;
        Ok(Some(*self.estimate.get_or_init(|| len)))
    }

    fn blocks<'a>(&self, request: Request) -> Box<dyn Blocks<'a> + 'a>
    where
        Self: 'a,
    {
        let index = Index::beside(&self.stored);
        let divides = self.is_bgzf || index.is_some();
        let schedule = self.schedule(request, index.map(Arc::new));
        Box::new(Parallel::new(self.stored.clone(), schedule, !divides))
    }
}

impl<'a> GzipFile<'a> {
    pub(in crate::source) fn new(stored: &Stored<'a>) -> Self {
        let mut head = Vec::with_capacity(HEAD_LEN);
        let reader = Reader::with_capacity(InOrder::new(stored.clone()), 512, WINDOW);
        let _ = reader.take(HEAD_LEN as u64).read_to_end(&mut head);
        let is_bgzf = stored.len > 64 << 10 && bgzf::is_bgzf(stored).unwrap_or(false);
        Self { stored: stored.clone(), head, is_bgzf, estimate: OnceLock::new() }
    }

    fn schedule(&self, request: Request, index: Option<Arc<Index<'a>>>) -> Schedule<'a> {
        const PIECE: usize = 256 << 10;
        // A block that lies within one piece needs no copy. A short file is spared a long buffer.
        let piece = match request.block_size {
            _ if self.stored.len < 16 << 10 => 64 << 10,
            block if block <= 4 * PIECE => PIECE.next_multiple_of(block),
            _ => PIECE,
        };
        // Short spans take less memory, and in BGZF a new one costs next to nothing.
        let span: u64 = if self.is_bgzf && index.is_none() { 1 << 20 } else { 2 << 20 };
        let sizes = Sizes { piece, span: span.max(4 * piece as u64), min_gap: 16 << 10 };
        begin::schedule(&self.stored, request, index, sizes)
    }
}
