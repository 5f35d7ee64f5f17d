//! Parallel decoding of files that are made of independent *segments*: bzip2 blocks, xz blocks or
//! zstd frames.
//!
//! A codec supplies a [`Finder`], which lists the segments in order, and a reader for each. The
//! threads that ask for blocks of text do all the work, a fragment of text at a time: one decodes the first
//! unfinished segment, and the others decode later ones into memory, within a budget. `queue`
//! decides who does what, and this file adds the lock.

mod queue;

use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, OnceLock};

use self::queue::{Next, Queue};
use crate::source::block::STOP_POLL;
use crate::source::contents::Contents;
use crate::source::format::HEAD_LEN;
use crate::source::{Block, Blocks, Buffer, Request, Stop};
use crate::sync::{lock, releasing_on_panic, wait};

/// Segments that are shorter than this many stored bytes are best joined, where a codec can.
pub(super) const LEAST_STORED: u64 = 128 << 10;

/// A stretch of a file that can be decoded without what precedes it.
pub(super) struct Segment<'a> {
    /// The bit of the file at which it starts.
    pub(super) start: u64,
    /// Where it starts in the text, if the file says.
    pub(super) offset: Option<u64>,
    /// About how many bytes its reader needs until it has ended, but for its window of past text.
    pub(super) memory: u64,
    pub(super) text: Box<dyn SegmentReader + 'a>,
}

/// The text of one segment. Making one is cheap: the work is done in `read`.
pub(super) trait SegmentReader: Read + Send {
    /// The bit of the file that it has reached. At its end, that is where the next segment starts.
    fn position(&self) -> u64;

    /// Frees its memory at its end, and returns its share of any checksum that spans segments.
    fn finish(self: Box<Self>) -> ChecksumStep {
        Box::new(|_| Ok(()))
    }
}

/// Adds a segment to the checksum of those before it, and checks that if the file states it there.
pub(super) type ChecksumStep = Box<dyn FnOnce(&mut u32) -> io::Result<()> + Send>;

/// Lists a file's segments in order.
///
/// It may also list false ones: a segment that starts before the one before it ends is dropped.
pub(super) type Finder<'a> = Box<dyn Iterator<Item = io::Result<Segment<'a>>> + Send + 'a>;

/// What a codec knows of one file.
pub(super) trait Layout<'a>: Send + Sync {
    /// A finder for the text from offset `from` on. It may leave out segments that end before that,
    /// if it gives the offset of the first that it does list.
    fn segments(&self, from: u64) -> Finder<'a>;

    /// As [`Contents::estimate_len`].
    fn estimate_len(&self) -> io::Result<Option<u64>>;
}

/// A file of segments.
pub(super) struct Segmented<'a, L> {
    layout: L,
    head: Vec<u8>,
    /// The decoding that `head` came from, for the first reader to go on with.
    begun: Mutex<Option<Queue<'a>>>,
    estimate: OnceLock<Option<u64>>,
}

impl<'a, L: Layout<'a> + 'a> Segmented<'a, L> {
    pub(super) fn open(layout: L) -> Arc<dyn Contents + 'a> {
        let mut queue = Queue::new(layout.segments(0));
        let head = queue.peek(HEAD_LEN);
        Arc::new(Self { layout, head, begun: Mutex::new(Some(queue)), estimate: OnceLock::new() })
    }
}

impl<'s, L: Layout<'s>> Contents for Segmented<'s, L> {
    fn head(&self) -> &[u8] {
        &self.head
    }

    fn can_skip(&self) -> bool {
        true
    }

    fn estimate_len(&self) -> io::Result<Option<u64>> {
        let known = self.estimate.get().copied();
        let len = known.map_or_else(|| self.layout.estimate_len(), Ok)?;
        Ok(*self.estimate.get_or_init(|| len))
    }

    fn blocks<'a>(&self, request: Request) -> Box<dyn Blocks<'a> + 'a>
    where
        Self: 'a,
    {
        let begun = lock(&self.begun).take().filter(|_| request.from == 0);
        let mut queue = begun.unwrap_or_else(|| Queue::new(self.layout.segments(request.from)));
        queue.request = request;
        Box::new(Parallel {
            queue: Mutex::new(queue),
            changed: Condvar::new(),
            waiting: 0.into(),
            is_serial: false.into(),
            is_abandoned: false.into(),
        })
    }
}

/// The length of the text of a file of `stored_len` bytes, going by its first segments.
///
/// A fault among them is left for the run to report.
pub(super) fn extrapolate(segments: Finder<'_>, stored_len: u64) -> u64 {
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

/// The queue behind a lock, worked by whichever threads ask for blocks.
struct Parallel<'a> {
    queue: Mutex<Queue<'a>>,
    changed: Condvar,
    /// How many threads wait for `changed`. Only changed with the lock held.
    waiting: AtomicUsize,
    /// The queue's latest answer, which can be asked for without the lock.
    is_serial: AtomicBool,
    /// Set once a thread has panicked in a task, which will then never be finished.
    is_abandoned: AtomicBool,
}

impl Parallel<'_> {
    fn work_for_block(&self, spare: &mut Buffer, stop: Stop<'_>) -> Option<Block<'static>> {
        let mut done = None;
        loop {
            let mut queue = lock(&self.queue);
            let has_relief = done.is_some() && self.waiting.load(Relaxed) > 0;
            if let Some(done) = done.take() {
                queue.finish(done);
                self.is_serial.store(queue.is_serial(), Relaxed);
            }
            let next = queue.next(spare, has_relief);
            if matches!(next, Next::Wait) {
                self.waiting.fetch_add(1, Relaxed);
                let _queue = wait(&self.changed, queue, Some(STOP_POLL));
                self.waiting.fetch_sub(1, Relaxed);
            } else {
                drop(queue);
                // There may be something for another thread too. If so, that one wakes the next.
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
                done.into_iter().for_each(|done| lock(&self.queue).finish(done));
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
