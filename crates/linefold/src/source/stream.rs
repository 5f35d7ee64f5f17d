//! Blocks from a source that can only be read in order.

use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::decode::{Gauge, Reader, decode};
use super::pipe::Pipe;
use super::relay::{NotYet, Relay};
use super::{Block, Blocks, Buffer, Reading, Request, Stop, Text};
use crate::sync::lock;

/// The most that one read asks for, so that a huge chunk size costs a small input nothing.
const LARGEST_READ: usize = 1 << 20;
/// A buffer is cleared before its first use, so reads grow to that from this, as the text does.
const FIRST_READ: u64 = 4000;

/// How to treat a source whose reads may block for any length of time.
#[derive(Clone, Copy)]
pub(crate) struct PipePolicy {
    /// Hand on what has arrived when the source goes idle, instead of waiting for a full block.
    pub(crate) eager: bool,
    /// Text before this offset is read on the worker itself, and the rest on a thread of its own. A
    /// blocked read can only be abandoned on such a thread, which matters once the run can be
    /// cancelled, or another worker can fail.
    pub(crate) inline_until: u64,
}

impl PipePolicy {
    /// For a source that never blocks for long.
    const STEADY: Self = Self { eager: false, inline_until: u64::MAX };
}

pub(crate) struct Stream<'a> {
    state: Mutex<State<'a>>,
    request: Request,
    pipes: PipePolicy,
    gauge: Arc<Gauge>,
    /// The relay that the supply reads from, if it does, and the stored bytes that don't count.
    relay: Option<(Arc<Relay<'a>>, u64)>,
    /// Whether reading may block for any length of time.
    pub(super) is_pipe: bool,
    has_ended: AtomicBool,
}

struct State<'a> {
    supply: Supply<'a>,
    /// Those of the next block to be filled.
    index: u64,
    offset: u64,
    /// The start of that block, if a thread had to leave it unfinished.
    unfinished: Buffer,
    /// The first block, if it has been looked at but not claimed.
    first: Option<Block<'a>>,
}

enum Supply<'a> {
    /// Never blocks for long.
    Steady(Reader<'a>),
    /// May block, and has not been given its thread yet.
    Inline(Reader<'static>),
    /// With what the last block had no room for.
    Piped(Pipe, Buffer),
    Ended,
}

impl<'a> Stream<'a> {
    pub(super) fn steady(stored: impl Read + Send + 'a, reading: Reading) -> Self {
        let gauge = Arc::default();
        let supply = Supply::Steady(decode(stored, reading.decoding, Arc::clone(&gauge)));
        Self::new(supply, reading.whole(), gauge)
    }

    pub(super) fn blocking(stored: Reader<'static>, reading: Reading) -> Self {
        let gauge = Arc::default();
        let supply = Supply::Inline(decode(stored, reading.decoding, Arc::clone(&gauge)));
        Self { pipes: reading.pipes, is_pipe: true, ..Self::new(supply, reading.whole(), gauge) }
    }

    /// The text in `bytes`, which reads from `relay`. Progress counts from `stored_before`.
    pub(super) fn relayed(
        bytes: impl Read + Send + 'a,
        relay: Arc<Relay<'a>>,
        is_pipe: bool,
        stored_before: u64,
        reading: Reading,
    ) -> Self {
        let pipes = PipePolicy { eager: is_pipe && reading.pipes.eager, ..PipePolicy::STEADY };
        Self { pipes, is_pipe, relay: Some((relay, stored_before)), ..Self::steady(bytes, reading) }
    }

    /// What `decoder` makes of `stored`, in whatever format that is. It has a checksum at its end.
    pub(super) fn decoded_by(
        stored: impl Read + Send + 'a,
        decoder: impl FnOnce(Reader<'a>) -> Reader<'a>,
        request: Request,
    ) -> Self {
        let gauge = Arc::new(Gauge { compressed: true.into(), ..Gauge::default() });
        Self::new(Supply::Steady(decoder(super::decode::metered(stored, &gauge))), request, gauge)
    }

    fn new(supply: Supply<'a>, request: Request, gauge: Arc<Gauge>) -> Self {
        debug_assert_eq!(request.from, 0, "a stream starts at its start");
        let state =
            State { supply, index: 0, offset: 0, unfinished: Buffer::default(), first: None };
        let (state, pipes, has_ended) = (Mutex::new(state), PipePolicy::STEADY, false.into());
        Self { state, request, pipes, gauge, relay: None, is_pipe: false, has_ended }
    }

    /// Whether its blocks are those of a tar archive, which takes the first of them to tell.
    ///
    /// `None` if `stop` ended the wait for that.
    pub(super) fn holds_tar(&self, stop: Stop<'_>) -> Option<bool> {
        let first = self.next(&mut Buffer::default(), stop)?;
        lock(&self.state).first = Some(first);
        Some(self.gauge.is_tar.load(Relaxed))
    }

    /// Whether the run could want to end during a read at `offset`, which then needs a thread.
    fn needs_a_thread(&self, offset: u64) -> bool {
        // An archive's next entry may be read while the one before is being mapped.
        let has_company = self.request.threads > 1 && self.gauge.is_tar.load(Relaxed);
        offset >= self.pipes.inline_until || has_company
    }

    /// Fills `text` as the next block, and tells whether the source has ended.
    fn fill(
        &self,
        state: &mut State<'a>,
        text: &mut Buffer,
        stop: Stop<'_>,
    ) -> Option<io::Result<bool>> {
        let read_size = self.request.block_size.min(LARGEST_READ);
        state.supply = match std::mem::replace(&mut state.supply, Supply::Ended) {
            Supply::Inline(reader) if self.needs_a_thread(state.offset) => {
                match Pipe::start(reader, read_size) {
                    Ok(pipe) => Supply::Piped(pipe, Buffer::default()),
                    Err(error) => return Some(Err(error)),
                }
            }
            supply => supply,
        };
        let room = self.request.room_at(state.offset);
        while text.len() < room {
            let earned = FIRST_READ + 16 * (state.offset + text.len() as u64).min(read_size as u64);
            let wanted = read_size.min(room - text.len()).min(earned as usize);
            let read = match &mut state.supply {
                Supply::Steady(reader) => {
                    reader.read(text.space(wanted)).inspect(|&n| text.advance(n))
                }
                Supply::Inline(reader) => {
                    reader.read(text.space(wanted)).inspect(|&n| text.advance(n))
                }
                Supply::Piped(pipe, rest) => {
                    let received = if rest.is_empty() { pipe.receive(rest, stop)? } else { Ok(()) };
                    let whole = text.is_empty() && (self.pipes.eager || rest.len() <= room);
                    received.map(|()| {
                        if whole { hand_over(rest, text) } else { rest.move_to(text, wanted) }
                    })
                }
                Supply::Ended => return None,
            };
            match read {
                Ok(0) => return Some(Ok(true)),
                Ok(_) => {}
                Err(error) => return Some(Err(error)),
            }
            let more_now = matches!(&state.supply, Supply::Piped(pipe, _) if pipe.has_more_now());
            // Small reads that are waiting are worth joining; a large one isn't worth the copy.
            if self.pipes.eager && (!more_now || text.len() >= read_size / 4) {
                break;
            }
        }
        Some(Ok(false))
    }
}

fn hand_over(from: &mut Buffer, to: &mut Buffer) -> usize {
    std::mem::swap(from, to);
    to.len()
}

impl<'a> Blocks<'a> for Stream<'a> {
    fn next(&self, spare: &mut Buffer, stop: Stop<'_>) -> Option<Block<'a>> {
        let (mut state, end) = loop {
            // A panicking decoder poisons the lock, and the run is then ending.
            let mut state = self.state.lock().ok()?;
            if let Some(first) = state.first.take() {
                return Some(first);
            }
            spare.clear();
            if !state.unfinished.is_empty() {
                std::mem::swap(spare, &mut state.unfinished);
            }
            let relay = match self.fill(&mut state, spare, stop) {
                Some(Ok(ended)) => break (state, ended.then_some(Ok(()))),
                Some(Err(error)) if !NotYet::is(&error) => break (state, Some(Err(error))),
                Some(Err(_)) => self.relay.as_ref(),
                None => None,
            };
            if !spare.is_empty() {
                std::mem::swap(spare, &mut state.unfinished);
            }
            drop(state);
            // Another thread may end this stream meanwhile, and then no more is needed.
            relay?.0.fetch(&|| stop() || self.has_ended.load(Relaxed))?;
        };
        let (index, offset) = (state.index, state.offset);
        state.index += 1;
        state.offset += spare.len() as u64;
        if end.is_some() {
            state.supply = Supply::Ended;
            self.has_ended.store(true, Relaxed);
        }
        let unchecked = self.gauge.compressed.load(Relaxed) && !matches!(end, Some(Ok(())));
        Some(Block {
            index,
            offset,
            text: Text::Owned(std::mem::take(spare)),
            stored_offset: match &self.relay {
                Some((relay, before)) => relay.stored_offset().saturating_sub(*before),
                None => self.gauge.stored_offset.load(Relaxed),
            },
            checked: if unchecked { 0 } else { u64::MAX },
            end,
        })
    }

    fn is_serial(&self) -> bool {
        self.relay.as_ref().is_none_or(|(relay, _)| relay.is_serial())
    }

    fn find_damage(&self, stop: Stop<'_>) -> Option<io::Error> {
        self.relay.as_ref()?.0.find_damage(stop)
    }
}
