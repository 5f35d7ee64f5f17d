//! Blocks from a source that can only be read in order.

use std::io::{self, Read};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::decode::{Gauge, Reader, decode};
use super::encoding::Encoding;
use super::pipe::Pipe;
use super::{Block, Blocks, Buffer, Request, Stop, Text};

/// The most that one read asks for, so that a huge chunk size costs a small input nothing.
const LARGEST_READ: usize = 1 << 20;
/// A buffer is cleared before its first use, so reads grow to that from this, as the text does.
const FIRST_READ: u64 = 4000;

/// How to treat a source whose reads may block for any length of time.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// Hand on what has arrived when the source goes idle, instead of waiting for a full block.
    pub(crate) eager: bool,
    /// Up to this offset nothing could want the run to end during a read, so none needs a thread.
    pub(crate) alone_until: u64,
}

pub(super) struct Stream<'a> {
    state: Mutex<State<'a>>,
    request: Request,
    pace: Pace,
    gauge: Arc<Gauge>,
}

struct State<'a> {
    supply: Supply<'a>,
    index: u64,
    offset: u64,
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
    pub(super) fn steady(
        stored: impl Read + Send + 'a,
        encoding: Option<Encoding>,
        request: Request,
    ) -> Self {
        let gauge = Arc::default();
        let supply = Supply::Steady(decode(stored, encoding, Arc::clone(&gauge)));
        Self::new(supply, request, Pace { eager: false, alone_until: u64::MAX }, gauge)
    }

    pub(super) fn blocking(
        stored: Reader<'static>,
        encoding: Option<Encoding>,
        request: Request,
        pace: Pace,
    ) -> Self {
        let gauge = Arc::default();
        let supply = Supply::Inline(decode(stored, encoding, Arc::clone(&gauge)));
        Self::new(supply, request, pace, gauge)
    }

    fn new(supply: Supply<'a>, request: Request, pace: Pace, gauge: Arc<Gauge>) -> Self {
        debug_assert_eq!(request.from, 0, "a stream starts at its start");
        Self { state: Mutex::new(State { supply, index: 0, offset: 0 }), request, pace, gauge }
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
            Supply::Inline(reader) if state.offset >= self.pace.alone_until => {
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
                    let whole = text.is_empty() && (self.pace.eager || rest.len() <= room);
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
            if self.pace.eager && (!more_now || text.len() >= read_size / 4) {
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
        // A panicking decoder poisons the lock, and the run is then ending.
        let mut state = self.state.lock().ok()?;
        spare.clear();
        let end = match self.fill(&mut state, spare, stop)? {
            Ok(ended) => ended.then_some(Ok(())),
            Err(error) => Some(Err(error)),
        };
        let (index, offset) = (state.index, state.offset);
        state.index += 1;
        state.offset += spare.len() as u64;
        if end.is_some() {
            state.supply = Supply::Ended;
        }
        let unchecked = self.gauge.compressed.load(Relaxed) && !matches!(end, Some(Ok(())));
        Some(Block {
            index,
            offset,
            text: Text::Owned(std::mem::take(spare)),
            stored_offset: self.gauge.stored_offset.load(Relaxed),
            checked: if unchecked { 0 } else { u64::MAX },
            end,
        })
    }

    fn is_serial(&self) -> bool {
        true
    }
}
