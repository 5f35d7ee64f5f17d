//! Compressing ordered output as BGZF, on the workers.
//!
//! A chunk with much output is compressed by its worker at once. Short outputs would make short
//! members, which compress badly, so the sink joins them into full blocks and queues those for
//! whichever worker comes by next.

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

/// From this length, a chunk's output divides into members that are nearly as good as full ones.
const LONG_OUTPUT: usize = 2 * BLOCK_TEXT;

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

pub(super) fn whole(text: &[u8]) -> Vec<u8> {
    [&Compressors::default().compress(text)[..], &END_MARKER].concat()
}

/// Output that has not been written. The first thread to ask for its `members` compresses it.
struct PendingBlock {
    text: Vec<u8>,
    members: OnceLock<Vec<u8>>,
}

/// What the workers share.
#[derive(Default)]
struct Compressors {
    /// Those that no thread is using.
    free: Mutex<Vec<Compressor>>,
    /// The blocks that wait for a thread to compress them, oldest first.
    queued: Mutex<VecDeque<Arc<PendingBlock>>>,
}

impl Compressors {
    /// A worker's part after rendering `output`: it compresses about as many queued blocks as that will
    /// add, and returns the members for `output` itself if that is long and will not be edited.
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

/// The sink's side, which writes the members in order.
struct BlockWriter<'p> {
    compressors: &'p Compressors,
    /// Less than a block of joined output.
    joined: Vec<u8>,
    /// The end of the last chunk whose output is all in `joined` or before it.
    reached: Bookmark,
    /// Each with the bookmark that holds once it is written.
    unwritten: VecDeque<(Arc<PendingBlock>, Bookmark)>,
    most_unwritten: usize,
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
            most_unwritten: 8 * threads,
            flushed: has_pipe.then(|| Instant::now().checked_sub(IDLE_INTERVAL)).flatten(),
        }
    }

    /// Takes the output of the chunk that ends at `reached`, or the members made of it.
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

    /// Writes what is ready, and moves `bookmark` past it.
    fn write(&mut self, writer: &mut dyn Write, bookmark: &mut Bookmark) -> io::Result<()> {
        let has_text = !(self.joined.is_empty() && self.unwritten.is_empty());
        if has_text && self.flushed.is_some_and(|flushed| flushed.elapsed() >= IDLE_INTERVAL) {
            self.flushed = Some(Instant::now());
            return self.write_all(writer, bookmark);
        }
        self.write_down_to(self.most_unwritten, writer, bookmark)
    }

    fn write_all(&mut self, writer: &mut dyn Write, bookmark: &mut Bookmark) -> io::Result<()> {
        self.end_block();
        self.write_down_to(0, writer, bookmark)
    }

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
                // Better to compress a later block than to wait for a worker.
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
