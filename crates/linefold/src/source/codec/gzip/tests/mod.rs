//! Runs files through the dispatcher in random orders, as any timing of any threads could.

pub mod compare;
mod files;
#[cfg(test)]
mod format;
#[cfg(test)]
mod indexed;
#[cfg(test)]
mod lengths;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod speculation;
#[cfg(test)]
mod threads;

use std::io::{self, Read};
use std::sync::Arc;

use fastrand::Rng;

use super::dispatcher::{Next, Sizes};
use super::index::Index;
use super::lane::Outcome;
use super::task::TaskResult;
use super::{GzipReader, start};
use crate::source::read_at::Stored;
use crate::source::{Buffer, Request};

const TINY: Sizes = Sizes { fragment: 4096, span: 12_000, min_gap: 512 };

fn stored(bytes: &[u8]) -> Stored<'_> {
    Stored { bytes: Arc::new(bytes), len: bytes.len() as u64 }
}

fn whole(block_size: usize, threads: usize) -> Request {
    Request { block_size, from: 0, until: u64::MAX, threads }
}

/// The text that a read gave, and the message of the error after it.
#[derive(Default, PartialEq)]
struct Got {
    text: Vec<u8>,
    error: Option<String>,
}

impl std::fmt::Debug for Got {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let crc = crc32fast::hash(&self.text);
        write!(f, "{} bytes with CRC {crc:08x}, then {:?}", self.text.len(), self.error)
    }
}

impl Got {
    fn ok(text: &[u8]) -> Self {
        Self { text: text.to_vec(), error: None }
    }

    fn read(mut reader: impl Read) -> Self {
        let mut text = Vec::new();
        let error = reader.read_to_end(&mut text).err().map(|error| error.to_string());
        Self { text, error }
    }
}

/// Counts of what the tasks of one read did.
#[derive(Debug, Default)]
struct TaskCounts {
    arrivals: usize,
    misses: usize,
    scouted: u64,
    inflated: u64,
    checked: u64,
}

/// Reads until the block that holds `request.until`, finishing tasks in a random order.
fn run(file: &[u8], index: Option<&[u8]>, request: Request, seed: u64) -> (Got, TaskCounts) {
    let mut rng = Rng::with_seed(seed);
    let index = index.and_then(|index| Index::open(stored(index), file.len() as u64));
    let file = stored(file);
    let mut dispatcher = start::dispatcher(&file, request, index.map(Arc::new), TINY);
    let (mut got, mut seen, mut running) = (Got::default(), TaskCounts::default(), Vec::new());
    let mut blocks = 0;
    while request.offset_of(blocks) < request.until {
        let is_waiting = seed % 2 == 1 && rng.bool();
        match if running.len() < request.threads { dispatcher.next(is_waiting) } else { Next::Wait }
        {
            Next::Task(task) => running.push(task),
            Next::Block(claim) => {
                let block = claim.into_block(&mut Buffer::default());
                assert_eq!(block.index, blocks);
                let full = block.text.len() == request.room_at(request.offset_of(blocks));
                assert_eq!(block.end.is_none(), full);
                assert!(block.text.is_empty() || block.offset == request.offset_of(blocks));
                blocks += 1;
                got.text.extend_from_slice(&block.text);
                got.error = block.end.and_then(Result::err).map(|error| error.to_string());
                seen.checked = block.checked;
            }
            Next::Wait => {
                assert!(!running.is_empty(), "the dispatcher is stuck");
                let task = running.swap_remove(rng.usize(..running.len()));
                let done = task.run(&file, &|| false);
                if let TaskResult::Advanced { fragment, outcome, .. } = &done {
                    seen.scouted += fragment.scouted;
                    seen.inflated += fragment.text.len() as u64;
                    seen.arrivals += usize::from(*outcome == Outcome::Arrived);
                    seen.misses += usize::from(*outcome == Outcome::Missed);
                }
                dispatcher.finish(done);
            }
            Next::Finished => break,
        }
    }
    got.text.truncate((request.until - request.from).try_into().unwrap_or(usize::MAX));
    (got, seen)
}

/// Gives a few bytes at a time.
struct Trickle<'a>(&'a [u8], Rng);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = if self.1.bool() { self.1.usize(1..4) } else { self.1.usize(1..3000) };
        (&mut self.0).take(len as u64).read(buffer)
    }
}

/// Reads `file` as a stream, on one thread and on several, which must all agree.
fn read_every_way(file: &[u8], seed: u64) -> Got {
    let mut rng = Rng::with_seed(seed);
    let streamed = Got::read(GzipReader::new(Trickle(file, rng.fork())));
    for threads in [1, rng.usize(2..9)] {
        let request = whole([97, 1024, 4096, 50_000][rng.usize(..4)], threads);
        let (got, seen) = run(file, None, request, seed);
        assert_eq!(got, streamed, "seed {seed}, {request:?}");
        assert!(got.error.is_some() || seen.checked == got.text.len() as u64);
    }
    streamed
}
