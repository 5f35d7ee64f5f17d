//! gzip files, inflated in parallel by the threads that ask for their text.
//!
//! DEFLATE data is a series of *blocks*, each of which may copy from the 32 KiB of text before it:
//! the *window*. A gzip file is one or more *members*, each a DEFLATE stream with a CRC. Nothing
//! lists where blocks or members start, so the file is divided by guessing, and the guesses are checked:
//!
//! - A *lane* is one decoder, which starts at an *access point* (a member or a block) and makes its
//!   text a *fragment* at a time. The first lane starts at a point that is known to be right. Idle
//!   threads start more lanes further on, at points from an index or from a search.
//! - A lane is *confirmed* when the confirmed lane before it arrives exactly at its start. If that one
//!   runs past, the guess was false and the lane is dropped. Only confirmed lanes' text is used.
//! - A lane that starts at a block with no index lacks its window, and so can only *scout*: it keeps no
//!   text, but works out how its latest window depends on the missing one (see `markers`). Once it is
//!   confirmed it makes text from where it has got to, and the lane before inflates what it scouted.
//!
//! | Files, from the bottom up | Job |
//! |---|---|
//! | `backend`, `member`, `decoder` | Inflating, with no I/O |
//! | `reader` | One thread's way through a stream |
//! | `search`, `index`, `bgzf`, `start` | Finding access points |
//! | `lane`, `fragment` | One lane's way through a file |
//! | `chain` | Which lanes are confirmed |
//! | `queue` | Checking their text in order, and cutting it into the blocks that a run asks for |
//! | `dispatcher`, `task`, `parallel` | What a thread does next, the doing of it, and the lock |

mod backend;
mod bgzf;
mod chain;
mod decoder;
mod dispatcher;
mod estimate;
mod fault;
mod fragment;
mod index;
mod index_writer;
mod input;
mod lane;
mod markers;
mod member;
mod parallel;
mod queue;
mod reader;
mod search;
mod splice;
mod start;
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
use self::dispatcher::{Dispatcher, Sizes};
use self::index::Index;
use self::parallel::Parallel;
use self::reader::Reader;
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
    /// Not looked into for a short file, which has only one lane whatever it is.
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
        // Lanes in other files must scout, so a second thread is better spent on another file.
        let divides = self.is_bgzf || index.is_some();
        let dispatcher = self.dispatcher(request, index.map(Arc::new));
        Box::new(Parallel::new(self.stored.clone(), dispatcher, !divides))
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

    fn dispatcher(&self, request: Request, index: Option<Arc<Index<'a>>>) -> Dispatcher<'a> {
        const FRAGMENT: usize = 256 << 10;
        // A block of text that lies within one fragment is handed on with no copy, so fragments are
        // whole blocks where they can be. A short file gets short buffers.
        let fragment = match request.block_size {
            _ if self.stored.len < 16 << 10 => 64 << 10,
            block if block <= 4 * FRAGMENT => FRAGMENT.next_multiple_of(block),
            _ => FRAGMENT,
        };
        // Lanes that are close together hold less text. In BGZF a new one costs next to nothing.
        let span: u64 = if self.is_bgzf && index.is_none() { 1 << 20 } else { 2 << 20 };
        let sizes = Sizes { fragment, span: span.max(4 * fragment as u64), min_gap: 16 << 10 };
        start::dispatcher(&self.stored, request, index, sizes)
    }
}
