//! gzip files, inflated in parallel by the threads that ask for their text.
//!
//! # Why that is hard
//!
//! A gzip file is one or more *members*. Each has a header, a DEFLATE stream, and a trailer with the
//! CRC and length of its text. A DEFLATE stream is a series of blocks, which start at any bit, and
//! each may copy from the 32 KiB of text before it, called the *window*. So a second thread has two
//! problems: nothing lists where blocks or members start, and in the middle of a member it lacks the
//! window.
//!
//! # How it is done
//!
//! The file is divided by guessing, and every guess is checked before its text is used.
//!
//! 1. A *lane* is one decoder that works its way through a part of the file. It starts at an *access
//!    point*, which is the start of a member or of a DEFLATE block. It belongs to no thread: any
//!    thread may take it, inflate one *fragment* of text, usually 256 KiB, and put it back.
//! 2. The first lane starts at a point that is known to be right. Threads with nothing else to do
//!    start more lanes further on. They take the points from an index if there is one, or else search
//!    for bits that look like a header.
//! 3. A lane that starts at a block with no index lacks its window, and so can only *scout*. It
//!    decodes and keeps no text, but works out how its latest 32 KiB depend on the missing window.
//!    `markers` explains how.
//! 4. Each lane runs toward the start of the next. If a lane that is known to be right arrives
//!    exactly there, the next one is *confirmed*: it is right too. If no block or member starts
//!    there, the guess was false and the next lane is dropped.
//! 5. A scouting lane that is confirmed gets its missing window from the lane before, and makes real
//!    text from where it has got to. The lane before carries on, to inflate the text that was only
//!    scouted.
//! 6. The fragments of confirmed lanes are put in order, checked against the trailers, and cut into
//!    the [`Block`](crate::source::Block)s that a run asks for.
//!
//! Here are two lanes in one member. The numbers give the order in time.
//!
//! | Part of the file | Lane A | Lane B |
//! |---|---|---|
//! | Up to B's start | 1. Inflates it, and so confirms B | |
//! | From there to where B is by then | 2. Inflates it, and is retired | 1. Scouts it |
//! | The rest | | 2. Inflates it |
//!
//! # Words
//!
//! - A *position* counts compressed bytes from the start of the file. In the lanes, the queue and the
//!   dispatcher, an *offset* counts bytes of text.
//! - A *block* is a DEFLATE block in the files that decode or search. In `queue`, `dispatcher` and
//!   `parallel` it is a block of text for the run, and the two are unrelated.
//!
//! # Files
//!
//! | From the bottom up | Job |
//! |---|---|
//! | `backend`, `member`, `splice`, `decoder`, `fault` | Decoding, with no I/O |
//! | `reader` | Decoding a stream in order, on one thread |
//! | `input` | Reading compressed bytes at any position |
//! | `search`, `index`, `bgzf` | Finding access points |
//! | `markers`, `fragment`, `lane` | Decoding one lane |
//! | `chain` | Keeping track of which lanes are confirmed |
//! | `queue` | Checking their text in order, and cutting it into blocks |
//! | `start` | Choosing where the first lane starts |
//! | `dispatcher`, `task`, `parallel` | Choosing a thread's next task, running it, and locking |
//! | `estimate`, `index_writer` | Estimating the text's length, and writing an index |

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
use self::reader::GzipReader;
use super::Codec;
use crate::source::contents::Contents;
use crate::source::format::HEAD_LEN;
use crate::source::once::get_or_read;
use crate::source::read_at::{Stored, StoredReader};
use crate::source::{Blocks, Request, decode};

pub(super) struct Gzip;

impl Codec for Gzip {
    fn reader<'a>(&self, stored: decode::Reader<'a>) -> decode::Reader<'a> {
        Box::new(GzipReader::new(stored))
    }

    fn open<'a>(&self, stored: &Stored<'a>) -> Option<Arc<dyn Contents + 'a>> {
        Some(Arc::new(GzipFile::new(stored)))
    }
}

/// A gzip file that can be read at any position, and so by many threads.
pub(in crate::source) struct GzipFile<'a> {
    stored: Stored<'a>,
    /// The first bytes of the text, for [`Contents::head`].
    head: Vec<u8>,
    /// Whether the file is BGZF. This is left false for a file of up to 64 KiB, which is too short
    /// for it to matter.
    is_bgzf: bool,
    /// The estimated length of the text, once it has been asked for.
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
        get_or_read(&self.estimate, || estimate::estimate_len(&self.stored)).map(Some)
    }

    fn blocks<'a>(&self, request: Request) -> Box<dyn Blocks<'a> + 'a>
    where
        Self: 'a,
    {
        let index = Index::beside(&self.stored);
        // Without an index or BGZF's short members, extra lanes usually have to scout, and scouted
        // text is inflated three times. A second thread is then better spent on another file.
        let divides = self.is_bgzf || index.is_some();
        let dispatcher = self.dispatcher(request, index.map(Arc::new));
        Box::new(Parallel::new(self.stored.clone(), dispatcher, !divides))
    }
}

impl<'a> GzipFile<'a> {
    pub(in crate::source) fn new(stored: &Stored<'a>) -> Self {
        let mut head = Vec::with_capacity(HEAD_LEN);
        let reader = GzipReader::with_capacity(StoredReader::new(stored.clone()), 512, WINDOW);
        let _ = reader.take(HEAD_LEN as u64).read_to_end(&mut head);
        let is_bgzf = stored.len > 64 << 10 && bgzf::is_bgzf(stored).unwrap_or(false);
        Self { stored: stored.clone(), head, is_bgzf, estimate: OnceLock::new() }
    }

    /// Chooses the sizes of fragments and lanes for `request`, and starts the first lane.
    fn dispatcher(&self, request: Request, index: Option<Arc<Index<'a>>>) -> Dispatcher<'a> {
        const FRAGMENT: usize = 256 << 10;
        // A block of text that lies within one fragment is handed on with no copy, so a fragment is a
        // whole number of blocks unless blocks are very long. A short file gets short buffers.
        let fragment = match request.block_size {
            _ if self.stored.len < 16 << 10 => 64 << 10,
            block if block <= 4 * FRAGMENT => FRAGMENT.next_multiple_of(block),
            _ => FRAGMENT,
        };
        // The closer lanes are, the less text waits in memory. Starting a lane in BGZF costs almost
        // nothing, so there they can be closer.
        let span: u64 = if self.is_bgzf && index.is_none() { 1 << 20 } else { 2 << 20 };
        let sizes = Sizes { fragment, span: span.max(4 * fragment as u64), min_gap: 16 << 10 };
        start::dispatcher(&self.stored, request, index, sizes)
    }
}
