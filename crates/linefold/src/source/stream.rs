//! Blocks from a source that can only be read in order.
//!
//! Workers take turns under a lock, and each reads and decodes one block. Two kinds of source need
//! more than that:
//!
//! - A pipe's read may block for ever. So once the run might need to end during one, the reading
//!   moves to a thread of its own (see `pipe`).
//! - A source that reads from a [`Relay`] may fail with [`NotYet`]. The worker then leaves its
//!   unfinished block for whoever comes next, releases the lock, and helps the relay.

use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::decode::{DecodeStatus, Reader, decode};
use super::pipe::Pipe;
use super::relay::{NotYet, Relay};
use super::{Block, Blocks, Buffer, ReadSettings, Request, Stop, Text};
use crate::sync::lock;

/// The most that one read asks for, so that a huge chunk size costs a small input nothing.
const LARGEST_READ: usize = 1 << 20;
/// The size of the first read. A new buffer has to be zeroed, which would cost a tiny input more than
/// reading it, so reads start short and grow with the text that has been read.
const FIRST_READ: u64 = 4000;

/// How to treat a source whose reads may block for any length of time.
#[derive(Clone, Copy)]
pub(crate) struct PipePolicy {
    /// Whether to hand on what has arrived when the source goes idle, instead of waiting for a full
    /// block.
    pub(crate) eager: bool,
    /// Text before this offset is read on the worker itself, and the rest on a thread of its own. A
    /// blocked read can only be abandoned on such a thread, which matters once the run can be
    /// cancelled, or another worker can fail.
    pub(crate) inline_until: u64,
}

impl PipePolicy {
    /// For a source that never blocks for long.
    const NON_BLOCKING: Self = Self { eager: false, inline_until: u64::MAX };
}

pub(crate) struct Stream<'a> {
    state: Mutex<State<'a>>,
    request: Request,
    pipes: PipePolicy,
    status: Arc<DecodeStatus>,
    /// The relay that `input` reads from, if any. With it is the stored offset at which this text
    /// starts, which is subtracted for progress, since earlier entries have counted those bytes.
    relay: Option<(Arc<Relay<'a>>, u64)>,
    /// Whether reading may block for any length of time.
    pub(super) is_pipe: bool,
    /// Set once the last block has been made. Workers that are helping the relay read it without the
    /// lock.
    has_ended: AtomicBool,
}

struct State<'a> {
    input: StreamInput<'a>,
    /// The index and the offset of the next block to be filled.
    index: u64,
    offset: u64,
    /// The text that has been read for that block, if a worker had to leave it unfinished.
    unfinished: Buffer,
    /// The first block, if [`Stream::holds_tar`] has read it and no worker has claimed it yet.
    first: Option<Block<'a>>,
}

/// Where a stream's text is read from.
enum StreamInput<'a> {
    /// A reader that never blocks for long, which workers always read themselves.
    NonBlocking(Reader<'a>),
    /// A reader that may block. Workers read it themselves until it needs a thread.
    Inline(Reader<'static>),
    /// That reader on its own thread, and the part of its latest read that the last block had no room
    /// for.
    Piped(Pipe, Buffer),
    Ended,
}

impl<'a> Stream<'a> {
    /// The text in `stored`, whose reads never block for long.
    pub(super) fn non_blocking(stored: impl Read + Send + 'a, settings: ReadSettings) -> Self {
        let status = Arc::default();
        let input =
            StreamInput::NonBlocking(decode(stored, settings.decoding, Arc::clone(&status)));
        Self::new(input, settings.whole(), status)
    }

    /// The text in `stored`, whose reads may block for any length of time.
    pub(super) fn blocking(stored: Reader<'static>, settings: ReadSettings) -> Self {
        let status = Arc::default();
        let input = StreamInput::Inline(decode(stored, settings.decoding, Arc::clone(&status)));
        Self { pipes: settings.pipes, is_pipe: true, ..Self::new(input, settings.whole(), status) }
    }

    /// The text in `bytes`, which reads from `relay`. Progress counts from `stored_before`.
    pub(super) fn relayed(
        bytes: impl Read + Send + 'a,
        relay: Arc<Relay<'a>>,
        is_pipe: bool,
        stored_before: u64,
        settings: ReadSettings,
    ) -> Self {
        let pipes =
            PipePolicy { eager: is_pipe && settings.pipes.eager, ..PipePolicy::NON_BLOCKING };
        Self {
            pipes,
            is_pipe,
            relay: Some((relay, stored_before)),
            ..Self::non_blocking(bytes, settings)
        }
    }

    /// The output of `decoder` for `stored`, with no further layers undone. It counts as unchecked
    /// until its end, where the decoder is expected to check it.
    pub(super) fn decoded_by(
        stored: impl Read + Send + 'a,
        decoder: impl FnOnce(Reader<'a>) -> Reader<'a>,
        request: Request,
    ) -> Self {
        let status = Arc::new(DecodeStatus { compressed: true.into(), ..DecodeStatus::default() });
        Self::new(
            StreamInput::NonBlocking(decoder(super::decode::counted(stored, &status))),
            request,
            status,
        )
    }

    fn new(input: StreamInput<'a>, request: Request, status: Arc<DecodeStatus>) -> Self {
        debug_assert_eq!(request.from, 0, "a stream starts at its start");
        let state =
            State { input, index: 0, offset: 0, unfinished: Buffer::default(), first: None };
        let (state, pipes, has_ended) = (Mutex::new(state), PipePolicy::NON_BLOCKING, false.into());
        Self { state, request, pipes, status, relay: None, is_pipe: false, has_ended }
    }

    /// Whether the stream holds a tar archive rather than text. This reads the first block, and keeps
    /// it for the next caller. Returns `None` if `stop` ended the wait for it.
    pub(super) fn holds_tar(&self, stop: Stop<'_>) -> Option<bool> {
        let first = self.next(&mut Buffer::default(), stop)?;
        lock(&self.state).first = Some(first);
        Some(self.status.is_tar.load(Relaxed))
    }

    /// Whether a read at `offset` needs a thread of its own, because the run might have to end while
    /// it is blocked.
    fn needs_a_thread(&self, offset: u64) -> bool {
        // In an archive, one worker may be reading the next entry while another fails in the one
        // before, however short that is.
        let is_shared_archive = self.request.threads > 1 && self.status.is_tar.load(Relaxed);
        offset >= self.pipes.inline_until || is_shared_archive
    }

    /// Reads the next block into `text`, and returns whether the source has ended. Returns `None` if
    /// it had ended before, or if `stop` ended a wait.
    fn fill(
        &self,
        state: &mut State<'a>,
        text: &mut Buffer,
        stop: Stop<'_>,
    ) -> Option<io::Result<bool>> {
        let read_size = self.request.block_size.min(LARGEST_READ);
        state.input = match std::mem::replace(&mut state.input, StreamInput::Ended) {
            StreamInput::Inline(reader) if self.needs_a_thread(state.offset) => {
                match Pipe::start(reader, read_size) {
                    Ok(pipe) => StreamInput::Piped(pipe, Buffer::default()),
                    Err(error) => return Some(Err(error)),
                }
            }
            input => input,
        };
        let room = self.request.room_at(state.offset);
        while text.len() < room {
            let size_limit =
                FIRST_READ + 16 * (state.offset + text.len() as u64).min(read_size as u64);
            let wanted = read_size.min(room - text.len()).min(size_limit as usize);
            let read = match &mut state.input {
                StreamInput::NonBlocking(reader) => {
                    reader.read(text.space(wanted)).inspect(|&n| text.advance(n))
                }
                StreamInput::Inline(reader) => {
                    reader.read(text.space(wanted)).inspect(|&n| text.advance(n))
                }
                StreamInput::Piped(pipe, rest) => {
                    let received = if rest.is_empty() { pipe.receive(rest, stop)? } else { Ok(()) };
                    // If the whole read can start this block, the buffers are swapped, which spares a
                    // copy.
                    let whole = text.is_empty() && (self.pipes.eager || rest.len() <= room);
                    received.map(|()| {
                        if whole { hand_over(rest, text) } else { rest.move_to(text, wanted) }
                    })
                }
                StreamInput::Ended => return None,
            };
            match read {
                Ok(0) => return Some(Ok(true)),
                Ok(_) => {}
                Err(error) => return Some(Err(error)),
            }
            let more_now =
                matches!(&state.input, StreamInput::Piped(pipe, _) if pipe.has_more_now());
            // An eager block ends as soon as no further read is waiting. It also ends once it is
            // long, since joining reads is only worth the copy while they are short.
            if self.pipes.eager && (!more_now || text.len() >= read_size / 4) {
                break;
            }
        }
        Some(Ok(false))
    }
}

/// Moves all of `from` to the empty buffer `to`, and returns its length.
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
            // Another worker may make the last block meanwhile, and then there is nothing to wait
            // for.
            relay?.0.fetch(&|| stop() || self.has_ended.load(Relaxed))?;
        };
        let (index, offset) = (state.index, state.offset);
        state.index += 1;
        state.offset += spare.len() as u64;
        if end.is_some() {
            state.input = StreamInput::Ended;
            self.has_ended.store(true, Relaxed);
        }
        let unchecked = self.status.compressed.load(Relaxed) && !matches!(end, Some(Ok(())));
        Some(Block {
            index,
            offset,
            text: Text::Owned(std::mem::take(spare)),
            stored_offset: match &self.relay {
                Some((relay, before)) => relay.stored_offset().saturating_sub(*before),
                None => self.status.stored_offset.load(Relaxed),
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
