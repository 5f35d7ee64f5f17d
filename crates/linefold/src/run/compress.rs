//! Compressing ordered output as BGZF, on the workers.
//!
//! A chunk with much output is compressed by its worker at once. Short outputs would make short
//! members, which compress badly, so the sink joins them into full blocks and offers those to
//! whichever worker comes by next.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::mem;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use super::Work;
use super::execute::LULL;
use super::output::{Edit, Render, render_ordered};
use crate::source::gzip::{BLOCK_TEXT, Compressor, END_MARKER};
use crate::sync::lock;
use crate::{Bookmark, Error, ErrorKind};

/// From this length, a chunk's output divides into members that are nearly as good as full ones.
const ENOUGH: usize = 2 * BLOCK_TEXT;

pub(super) fn write_ordered(
    work: Work<'_>,
    writer: &mut dyn Write,
    render: Render<'_>,
    edit: Option<Edit<'_>>,
    bookmark: &mut Bookmark,
) -> Result<(), Error> {
    let press = Press::default();
    let has_pipe = work.jobs.iter().any(|job| job.has_pipe());
    let mut packer = Packer::new(&press, *bookmark, work.threads, has_pipe);
    let is_final = edit.is_none();
    let result = render_ordered(
        work,
        render,
        edit,
        &|output| press.work(output, is_final),
        has_pipe,
        &mut |output, members, reached| {
            packer.add(output, members, reached);
            packer.write(writer, bookmark)
        },
    );
    if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Sink) {
        return result;
    }
    let mut written = packer.write_all(writer, bookmark);
    if result.is_ok() {
        written =
            written.and_then(|()| writer.write_all(&END_MARKER)).and_then(|()| writer.flush());
    }
    written.map_err(|error| Error::new(ErrorKind::Sink, error)).and(result)
}

pub(super) fn whole(text: &[u8]) -> Vec<u8> {
    [&Press::default().compress(text)[..], &END_MARKER].concat()
}

/// Text that is compressed once, by the first thread to want it so.
struct Parcel {
    text: Vec<u8>,
    members: OnceLock<Vec<u8>>,
}

/// What the workers share.
#[derive(Default)]
struct Press {
    compressors: Mutex<Vec<Compressor>>,
    offered: Mutex<VecDeque<Arc<Parcel>>>,
}

impl Press {
    /// A worker's share: returns the members for `output` if it is long and will not be edited, and
    /// takes up some offers.
    fn work(&self, output: &[u8], is_final: bool) -> Option<Vec<u8>> {
        let offered = if is_final { output.len().min(ENOUGH) } else { output.len() };
        for _ in 0..=offered.div_ceil(BLOCK_TEXT) {
            self.take_offer();
        }
        (is_final && output.len() >= ENOUGH).then(|| self.compress(output))
    }

    fn take_offer(&self) -> bool {
        let offer = lock(&self.offered).pop_front();
        offer.inspect(|parcel| _ = self.members_of(parcel)).is_some()
    }

    fn members_of<'p>(&self, parcel: &'p Parcel) -> &'p [u8] {
        parcel.members.get_or_init(|| self.compress(&parcel.text))
    }

    fn compress(&self, text: &[u8]) -> Vec<u8> {
        let free = lock(&self.compressors).pop();
        let (mut compressor, mut members) = (free.unwrap_or_else(Compressor::new), Vec::new());
        compressor.compress(text, &mut members);
        lock(&self.compressors).push(compressor);
        members
    }
}

/// The sink's side, which writes the members in order.
struct Packer<'p> {
    press: &'p Press,
    /// Less than a block of joined output.
    joined: Vec<u8>,
    /// The end of the last chunk whose output is all in `joined` or before it.
    reached: Bookmark,
    /// Each with the bookmark that holds once it is written.
    unwritten: VecDeque<(Arc<Parcel>, Bookmark)>,
    most_unwritten: usize,
    /// When everything was last written out, if output must not wait for more input.
    flushed: Option<Instant>,
}

impl<'p> Packer<'p> {
    fn new(press: &'p Press, start: Bookmark, threads: usize, has_pipe: bool) -> Self {
        Self {
            press,
            joined: Vec::new(),
            reached: start,
            unwritten: VecDeque::new(),
            most_unwritten: 8 * threads,
            flushed: has_pipe.then(|| Instant::now().checked_sub(LULL)).flatten(),
        }
    }

    /// Takes the output of the chunk that ends at `reached`, or the members made of it.
    fn add(&mut self, mut output: &[u8], members: Option<Vec<u8>>, reached: Bookmark) {
        let reached = reached.max(self.reached);
        if let Some(members) = members {
            self.seal();
            let parcel = Parcel { text: Vec::new(), members: members.into() };
            self.unwritten.push_back((Arc::new(parcel), reached));
            output = &[];
        }
        while let Some(rest_of_block) = output.split_off(..BLOCK_TEXT - self.joined.len()) {
            self.joined.extend_from_slice(rest_of_block);
            self.seal();
        }
        self.joined.extend_from_slice(output);
        self.reached = reached;
    }

    fn seal(&mut self) {
        if !self.joined.is_empty() {
            let parcel =
                Arc::new(Parcel { text: mem::take(&mut self.joined), members: OnceLock::new() });
            lock(&self.press.offered).push_back(Arc::clone(&parcel));
            self.unwritten.push_back((parcel, self.reached));
        }
    }

    /// Writes what is ready, and moves `bookmark` past it.
    fn write(&mut self, writer: &mut dyn Write, bookmark: &mut Bookmark) -> io::Result<()> {
        let has_text = !(self.joined.is_empty() && self.unwritten.is_empty());
        if has_text && self.flushed.is_some_and(|flushed| flushed.elapsed() >= LULL) {
            self.flushed = Some(Instant::now());
            return self.write_all(writer, bookmark);
        }
        self.write_down_to(self.most_unwritten, writer, bookmark)
    }

    fn write_all(&mut self, writer: &mut dyn Write, bookmark: &mut Bookmark) -> io::Result<()> {
        self.seal();
        self.write_down_to(0, writer, bookmark)
    }

    fn write_down_to(
        &mut self,
        most: usize,
        writer: &mut dyn Write,
        bookmark: &mut Bookmark,
    ) -> io::Result<()> {
        while let Some((parcel, reached)) = self.unwritten.front() {
            if parcel.members.get().is_none() {
                if self.unwritten.len() <= most {
                    return Ok(());
                }
                // Better to compress a later block than to wait for a worker.
                if self.press.take_offer() {
                    continue;
                }
            }
            writer.write_all(self.press.members_of(parcel))?;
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
