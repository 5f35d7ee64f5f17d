//! Compresses ordered output as BGZF, on the workers.
//!
//! A chunk with much output is compressed by its worker at once. Short outputs would make short
//! members, which compress badly. So the thread that writes joins them into full blocks, and queues
//! those. Each worker compresses some queued blocks after every chunk, and the writing thread writes
//! them in order as they become ready. It compresses a block itself only when too many are waiting,
//! or when all must be written.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::mem;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use super::ordered::{Edit, Render, render_ordered};
use crate::run::{IDLE_INTERVAL, Work};
use crate::source::gzip::{BLOCK_TEXT, Compressor, END_MARKER};
use crate::sync::lock;
use crate::{Bookmark, Error, ErrorKind};

/// A chunk's output of at least this length is compressed on its own. Its members are then at least
/// two thirds full, and compress nearly as well as full ones.
const LONG_OUTPUT: usize = 2 * BLOCK_TEXT;

/// As [`super::write_ordered`], but compressed. The end marker is written only if the run succeeds.
pub(super) fn write_ordered(
    work: Work<'_>,
    writer: &mut dyn Write,
    render: Render<'_>,
    edit: Option<Edit<'_>>,
    bookmark: &mut Bookmark,
) -> Result<(), Error> {
    let compressors = Compressors::default();
    let has_pipe = work.jobs.iter().any(|job| job.has_pipe());
    let mut blocks = BlockWriter::new(&compressors, *bookmark, work.threads, has_pipe);
    let is_final = edit.is_none();
    let result = render_ordered(
        work,
        render,
        edit,
        &|output| compressors.work(output, is_final),
        has_pipe,
        &mut |output, members, reached| {
            blocks.add(output, members, reached);
            blocks.write(writer, bookmark)
        },
    );
    if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Sink) {
        return result;
    }
    let mut written = blocks.write_all(writer, bookmark);
    if result.is_ok() {
        written =
            written.and_then(|()| writer.write_all(&END_MARKER)).and_then(|()| writer.flush());
    }
    written.map_err(|error| Error::new(ErrorKind::Sink, error)).and(result)
}

/// Compresses `text` as a whole BGZF file.
pub(super) fn whole(text: &[u8]) -> Vec<u8> {
    [&Compressors::default().compress(text)[..], &END_MARKER].concat()
}

/// Output that has not been written. The first thread to ask for its `members` compresses it.
struct PendingBlock {
    text: Vec<u8>,
    members: OnceLock<Vec<u8>>,
}

/// The compressors and the queue of blocks, which the workers and the writing thread share.
#[derive(Default)]
struct Compressors {
    /// The compressors that no thread is using.
    free: Mutex<Vec<Compressor>>,
    /// The blocks that wait for a thread to compress them, oldest first.
    queued: Mutex<VecDeque<Arc<PendingBlock>>>,
}

impl Compressors {
    /// Does a worker's share of the compression, after it has rendered `output`. `is_final` says that
    /// the output will not be edited before it is written.
    ///
    /// The worker compresses about as many queued blocks as `output` will add to the queue, so that
    /// the queue stays short. If `output` is long and final, it also compresses that, and returns the
    /// members.
    fn work(&self, output: &[u8], is_final: bool) -> Option<Vec<u8>> {
        let queued = if is_final { output.len().min(LONG_OUTPUT) } else { output.len() };
        for _ in 0..=queued.div_ceil(BLOCK_TEXT) {
            self.compress_queued();
        }
        (is_final && output.len() >= LONG_OUTPUT).then(|| self.compress(output))
    }

    /// Compresses the oldest queued block. False if there is none.
    fn compress_queued(&self) -> bool {
        let first = lock(&self.queued).pop_front();
        first.inspect(|block| _ = self.members_of(block)).is_some()
    }

    fn members_of<'p>(&self, block: &'p PendingBlock) -> &'p [u8] {
        block.members.get_or_init(|| self.compress(&block.text))
    }

    fn compress(&self, text: &[u8]) -> Vec<u8> {
        let free = lock(&self.free).pop();
        let (mut compressor, mut members) = (free.unwrap_or_else(Compressor::new), Vec::new());
        compressor.compress(text, &mut members);
        lock(&self.free).push(compressor);
        members
    }
}

/// The writing thread's state. It joins short outputs into blocks, and writes the members in order.
struct BlockWriter<'p> {
    compressors: &'p Compressors,
    /// The output that is not in a block yet. It is always shorter than a full block.
    joined: Vec<u8>,
    /// The end of the last chunk whose output is all in `joined` or before it.
    reached: Bookmark,
    /// The blocks that have not been written, in order, each with the bookmark that is right once it
    /// has been.
    unwritten: VecDeque<(Arc<PendingBlock>, Bookmark)>,
    /// With more unwritten blocks than this, the writing thread compresses them itself.
    max_unwritten: usize,
    /// When everything was last written out. Only set if the input is a pipe, whose output must not
    /// be held back for long while the pipe is idle.
    flushed: Option<Instant>,
}

impl<'p> BlockWriter<'p> {
    fn new(compressors: &'p Compressors, start: Bookmark, threads: usize, has_pipe: bool) -> Self {
        Self {
            compressors,
            joined: Vec::new(),
            reached: start,
            unwritten: VecDeque::new(),
            max_unwritten: 8 * threads,
            flushed: has_pipe.then(|| Instant::now().checked_sub(IDLE_INTERVAL)).flatten(),
        }
    }

    /// Takes the output of the chunk that ends at `reached`. If its worker has already compressed it,
    /// `members` is used instead.
    fn add(&mut self, mut output: &[u8], members: Option<Vec<u8>>, reached: Bookmark) {
        let reached = reached.max(self.reached);
        if let Some(members) = members {
            self.end_block();
            let block = PendingBlock { text: Vec::new(), members: members.into() };
            self.unwritten.push_back((Arc::new(block), reached));
            output = &[];
        }
        while let Some(rest_of_block) = output.split_off(..BLOCK_TEXT - self.joined.len()) {
            self.joined.extend_from_slice(rest_of_block);
            self.end_block();
        }
        self.joined.extend_from_slice(output);
        self.reached = reached;
    }

    /// Queues the joined output as a block, if there is any.
    fn end_block(&mut self) {
        if !self.joined.is_empty() {
            let block = Arc::new(PendingBlock {
                text: mem::take(&mut self.joined),
                members: OnceLock::new(),
            });
            lock(&self.compressors.queued).push_back(Arc::clone(&block));
            self.unwritten.push_back((block, self.reached));
        }
    }

    /// Writes the blocks that are ready, and moves `bookmark` past them. If the input is a pipe and
    /// nothing has been flushed for a while, it writes everything.
    fn write(&mut self, writer: &mut dyn Write, bookmark: &mut Bookmark) -> io::Result<()> {
        let has_text = !(self.joined.is_empty() && self.unwritten.is_empty());
        if has_text && self.flushed.is_some_and(|flushed| flushed.elapsed() >= IDLE_INTERVAL) {
            self.flushed = Some(Instant::now());
            return self.write_all(writer, bookmark);
        }
        self.write_down_to(self.max_unwritten, writer, bookmark)
    }

    fn write_all(&mut self, writer: &mut dyn Write, bookmark: &mut Bookmark) -> io::Result<()> {
        self.end_block();
        self.write_down_to(0, writer, bookmark)
    }

    /// Writes the blocks that are ready, and then compresses and writes more until at most `most` are
    /// left.
    fn write_down_to(
        &mut self,
        most: usize,
        writer: &mut dyn Write,
        bookmark: &mut Bookmark,
    ) -> io::Result<()> {
        while let Some((block, reached)) = self.unwritten.front() {
            if block.members.get().is_none() {
                if self.unwritten.len() <= most {
                    return Ok(());
                }
                // A worker may be compressing this block. Compressing a queued one is better than
                // waiting for it.
                if self.compressors.compress_queued() {
                    continue;
                }
            }
            writer.write_all(self.compressors.members_of(block))?;
            writer.flush()?;
            *bookmark = *reached;
            self.unwritten.pop_front();
        }
        if self.joined.is_empty() {
            *bookmark = self.reached;
        }
        Ok(())
    }
}
