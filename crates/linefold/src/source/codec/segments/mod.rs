//! Parallel decoding of files that are made of independent *segments*: bzip2 blocks, xz blocks or
//! zstd frames.
//!
//! A codec implements [`SegmentedFile`], which lists a file's segments in order, each with a reader.
//! No thread is started here. The threads that ask for blocks of text do all the work, one *fragment*
//! of text at a time: one decodes the first unfinished segment, and the others decode later ones into
//! memory, within a budget. `dispatcher` decides who does what, and this file adds the lock.

mod dispatcher;

use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, OnceLock};

use self::dispatcher::{Dispatcher, Next};
use crate::source::block::STOP_POLL;
use crate::source::contents::Contents;
use crate::source::format::HEAD_LEN;
use crate::source::once::get_or_read;
use crate::source::{Block, Blocks, Buffer, Request, Stop};
use crate::sync::{lock, releasing_on_panic, wait};

/// A codec should join its blocks or frames into segments of at least this many stored bytes, if it
/// can, since each segment has a cost of its own.
pub(super) const MIN_SEGMENT_LEN: u64 = 128 << 10;

/// A stretch of a file that can be decoded without what precedes it.
pub(super) struct Segment<'a> {
    /// The bit of the file at which it starts.
    pub(super) start: u64,
    /// Where it starts in the text, if the file says.
    pub(super) offset: Option<u64>,
    /// About how many bytes of memory its reader holds until it has ended, not counting its window of
    /// past text.
    pub(super) memory: u64,
    pub(super) text: Box<dyn SegmentReader + 'a>,
}

/// The text of one segment. Making one is cheap: the work is done in `read`.
pub(super) trait SegmentReader: Read + Send {
    /// The bit of the file that it has reached. At its end, that is where the next segment starts.
    fn position(&self) -> u64;

    /// Frees the reader's memory once its text has ended. Returns the segment's part in any checksum
    /// that spans several segments.
    fn finish(self: Box<Self>) -> ChecksumStep {
        Box::new(|_| Ok(()))
    }
}

/// Adds one segment to the running checksum of those before it, and compares that with the file's, if
/// the segment states one. These are called in file order. Only bzip2 has such a checksum.
pub(super) type ChecksumStep = Box<dyn FnOnce(&mut u32) -> io::Result<()> + Send>;

/// Lists a file's segments in order.
///
/// It may also list false ones, as a search for a magic number does. A segment that starts inside the
/// one before it is dropped.
pub(super) type SegmentFinder<'a> = Box<dyn Iterator<Item = io::Result<Segment<'a>>> + Send + 'a>;

/// A file whose codec can list its segments.
pub(super) trait SegmentedFile<'a>: Send + Sync {
    /// Lists the segments that hold the text from offset `from` on. It may leave out those that end
    /// before that, but only if the first that it does list has an `offset`.
    fn segments(&self, from: u64) -> SegmentFinder<'a>;

    /// As [`Contents::estimate_len`].
    fn estimate_len(&self) -> io::Result<Option<u64>>;
}

/// The [`Contents`] of a [`SegmentedFile`].
pub(super) struct SegmentedContents<'a, L> {
    file: L,
    head: Vec<u8>,
    /// The dispatcher that decoded `head`. The first run over the file carries on with it, if that
    /// starts at the top, so that nothing is decoded twice.
    begun: Mutex<Option<Dispatcher<'a>>>,
    /// The estimated length of the text, once it has been asked for.
    estimate: OnceLock<Option<u64>>,
}

impl<'a, L: SegmentedFile<'a> + 'a> SegmentedContents<'a, L> {
    pub(super) fn open(file: L) -> Arc<dyn Contents + 'a> {
        let mut dispatcher = Dispatcher::new(file.segments(0));
        let head = dispatcher.peek(HEAD_LEN);
        Arc::new(Self {
            file,
            head,
            begun: Mutex::new(Some(dispatcher)),
            estimate: OnceLock::new(),
        })
    }
}

impl<'s, L: SegmentedFile<'s>> Contents for SegmentedContents<'s, L> {
    fn head(&self) -> &[u8] {
        &self.head
    }

    fn can_skip(&self) -> bool {
        true
    }

    fn estimate_len(&self) -> io::Result<Option<u64>> {
        get_or_read(&self.estimate, || self.file.estimate_len())
    }

    fn blocks<'a>(&self, request: Request) -> Box<dyn Blocks<'a> + 'a>
    where
        Self: 'a,
    {
        let begun = lock(&self.begun).take().filter(|_| request.from == 0);
        let mut dispatcher =
            begun.unwrap_or_else(|| Dispatcher::new(self.file.segments(request.from)));
        dispatcher.request = request;
        Box::new(Parallel {
            dispatcher: Mutex::new(dispatcher),
            changed: Condvar::new(),
            waiting: 0.into(),
            is_serial: false.into(),
            is_abandoned: false.into(),
        })
    }
}

/// Estimates the length of the text of a file of `stored_len` bytes, from the compression ratio of
/// its first segments.
///
/// A fault among them is left for the run to report.
pub(super) fn extrapolate(segments: SegmentFinder<'_>, stored_len: u64) -> u64 {
    const SAMPLE_STORED: u64 = 512 << 10;
    const SAMPLE_TEXT: u64 = 64 << 20;
    let (mut position, mut text_len) = (0, 0);
    for mut segment in segments.map_while(Result::ok) {
        if segment.start >= position {
            let mut sample = segment.text.by_ref().take(SAMPLE_TEXT);
            let Ok(len) = io::copy(&mut sample, &mut io::sink()) else { break };
            (position, text_len) = (segment.text.position(), text_len + len);
        }
        if position / 8 >= SAMPLE_STORED || text_len >= SAMPLE_TEXT {
            break;
        }
    }
    (u128::from(text_len) * u128::from(stored_len) / u128::from(position / 8).max(1)) as u64
}

/// Shares a [`Dispatcher`] among the threads that ask for blocks. Each runs its tasks with the lock
/// released, until it is given a block.
struct Parallel<'a> {
    dispatcher: Mutex<Dispatcher<'a>>,
    changed: Condvar,
    /// How many threads wait for `changed`. Only changed with the lock held.
    waiting: AtomicUsize,
    /// A copy of [`Dispatcher::is_serial`], which can be read without the lock.
    is_serial: AtomicBool,
    /// Set once a thread has panicked in a task. That task's result will never come, so the other
    /// threads must not wait for it.
    is_abandoned: AtomicBool,
}

impl Parallel<'_> {
    fn work_for_block(&self, spare: &mut Buffer, stop: Stop<'_>) -> Option<Block<'static>> {
        let mut done = None;
        loop {
            let mut dispatcher = lock(&self.dispatcher);
            let can_leave_block = done.is_some() && self.waiting.load(Relaxed) > 0;
            if let Some(done) = done.take() {
                dispatcher.finish(done);
                self.is_serial.store(dispatcher.is_serial(), Relaxed);
            }
            let next = dispatcher.next(spare, can_leave_block);
            if matches!(next, Next::Wait) {
                self.waiting.fetch_add(1, Relaxed);
                let _dispatcher = wait(&self.changed, dispatcher, Some(STOP_POLL));
                self.waiting.fetch_sub(1, Relaxed);
            } else {
                drop(dispatcher);
                // There may be work for another thread too. If it finds some, it wakes the next in
                // turn.
                if self.waiting.load(Relaxed) > 0 {
                    self.changed.notify_one();
                }
            }
            match next {
                Next::Block(block) => return Some(block),
                Next::Finished => return None,
                Next::Task(task) => done = Some(task.run()),
                Next::Wait => {}
            }
            if stop() || self.is_abandoned.load(Relaxed) {
                done.into_iter().for_each(|done| lock(&self.dispatcher).finish(done));
                return None;
            }
        }
    }
}

impl<'a> Blocks<'a> for Parallel<'_> {
    fn next(&self, spare: &mut Buffer, stop: Stop<'_>) -> Option<Block<'a>> {
        let abandon = || self.is_abandoned.store(true, Relaxed);
        releasing_on_panic(|| self.work_for_block(spare, stop), abandon)
    }

    fn is_serial(&self) -> bool {
        self.is_serial.load(Relaxed)
    }
}
