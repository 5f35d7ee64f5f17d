//! A lane: a decoder that works through a part of the file, one fragment at a time.
//!
//! Each fragment goes into a buffer of its own, so the lane keeps a copy of its latest window, and
//! puts that in front of the next. While it scouts it runs two decoders side by side, as `markers`
//! explains. The scouting ends in one of three ways:
//!
//! - The lane is confirmed, and is given its true window.
//! - Its member ends, and the next member needs no window.
//! - The two decoders' latest 32 KiB become equal, so that nothing depends on the missing window any
//!   more.

use std::io;
use std::sync::Arc;

use super::decoder::{AccessPoint, GzipDecoder, WINDOW};
use super::fragment::{BufferPool, Fragment, PooledBuffer};
use super::input::{ReadBuffer, array_at};
use super::markers::{self, PLACEHOLDERS};
use super::member::Checksum;
use crate::source::read_at::Stored;

/// The most input for one fragment, so that a task stays short even on input that gives no text.
const MAX_INPUT: u64 = 4 << 20;

/// How a call of [`Lane::advance`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    /// The fragment is full, or the task has read enough. The lane can go on.
    Paused,
    /// No member or block starts at the target, or the lane is already past it. The lane can go on.
    Missed,
    /// A member or block does start at the target, and the fragment's text runs exactly up to it.
    Arrived,
    /// The file has ended or has a fault, as the fragment says.
    Ended,
}

/// A decoder, and the last 32 KiB of its text, which each new buffer must start with.
struct WindowedDecoder {
    decoder: GzipDecoder,
    window: Vec<u8>,
}

impl WindowedDecoder {
    fn new() -> Self {
        Self { decoder: GzipDecoder::new(), window: Vec::new() }
    }

    fn start(&mut self, point: AccessPoint, window: &[u8], scratch: &mut [u8]) {
        self.decoder.start(point, window, scratch);
        self.remember(window);
    }

    fn remember(&mut self, text: &[u8]) {
        self.window.clear();
        self.window.extend_from_slice(&text[text.len().saturating_sub(WINDOW)..]);
    }

    /// Takes a buffer from `pool` and copies the window into it, so that decoding can go on at index
    /// [`WINDOW`].
    fn buffer(&self, pool: &Arc<BufferPool>) -> PooledBuffer {
        let mut buffer = pool.take();
        buffer[WINDOW - self.window.len()..WINDOW].copy_from_slice(&self.window);
        buffer
    }
}

pub(super) struct Lane {
    pool: Arc<BufferPool>,
    input: ReadBuffer,
    main: WindowedDecoder,
    /// While the lane scouts, this is a second decoder of the same input, which began with the other
    /// placeholder window. It is `None` when the lane makes real text.
    twin: Option<WindowedDecoder>,
    /// The target that the lane has just arrived at, if any. The decoder takes whole bytes, so it
    /// stopped up to seven bits before the target, and a copy of it decoded the text of those bits.
    /// To avoid making that text twice, the lane restarts at the target before it goes on.
    arrival: Option<AccessPoint>,
}

impl Lane {
    /// A lane at the start of the file.
    pub(super) fn new(pool: &Arc<BufferPool>) -> Self {
        Self {
            pool: Arc::clone(pool),
            input: ReadBuffer::default(),
            main: WindowedDecoder::new(),
            twin: None,
            arrival: None,
        }
    }

    /// Moves the lane to `point`. If that is a block and its `window` is not given, the lane will
    /// scout.
    pub(super) fn start(&mut self, point: AccessPoint, window: Option<&[u8]>) {
        let mut scratch = self.pool.take();
        (self.twin, self.arrival) = (None, None);
        match (point, window) {
            (AccessPoint::Member(_), _) => self.main.start(point, &[], &mut scratch),
            (AccessPoint::Block(_), Some(window)) => self.main.start(point, window, &mut scratch),
            (AccessPoint::Block(_), None) => {
                self.main.start(point, &PLACEHOLDERS[0], &mut scratch);
                self.twin.insert(WindowedDecoder::new()).start(
                    point,
                    &PLACEHOLDERS[1],
                    &mut scratch,
                );
            }
        }
    }

    pub(super) fn position(&self) -> u64 {
        self.main.decoder.position()
    }

    pub(super) fn is_scouting(&self) -> bool {
        self.twin.is_some()
    }

    /// The last 32 KiB of the text so far, or less near its start. They hold markers while the lane
    /// scouts.
    pub(super) fn window(&self) -> &[u8] {
        &self.main.window
    }

    /// Ends the scouting. `window` is the true text before the lane's start, from which the markers
    /// in its latest window are resolved.
    pub(super) fn set_window(&mut self, window: &[u8]) {
        if let Some(twin) = self.twin.take() {
            markers::resolve(&mut self.main.window, &twin.window, window);
        }
    }

    /// Decodes the next fragment. It ends after `room` bytes of text, or at `target` if that comes
    /// first. The last few bits before a target may add a little more than `room`.
    pub(super) fn advance(
        &mut self,
        stored: &Stored,
        target: Option<AccessPoint>,
        room: usize,
    ) -> (Fragment, Outcome) {
        if let Some(point) = self.arrival {
            let window = self.window().to_vec();
            self.start(point, Some(&window));
        }
        let known_from = WINDOW - self.window().len();
        let mut twin_buffer = self.twin.as_ref().map(|twin| twin.buffer(&self.pool));
        let mut fragment = Fragment::new(self.main.buffer(&self.pool), self.window().len());
        let outcome = self.fill(&mut fragment, twin_buffer.as_deref_mut(), stored, target, room);
        let outcome = outcome.unwrap_or_else(|error| {
            fragment.end = Some(Err(error));
            Outcome::Ended
        });
        fragment.position = self.position();
        self.arrival = target.filter(|_| outcome == Outcome::Arrived);
        self.main.decoder.keep_only_window(&mut fragment.buffer);
        match (&mut self.twin, &mut twin_buffer) {
            (Some(twin), Some(twin_buffer)) => {
                twin.decoder.keep_only_window(twin_buffer);
                twin.remember(&twin_buffer[..fragment.text.end]);
                self.main.remember(&fragment.buffer[..fragment.text.end]);
            }
            // A member ended in this fragment, and the scouting with it: a new member needs no window.
            (None, Some(_)) => self.main.remember(&fragment.buffer[fragment.text.clone()]),
            _ => self.main.remember(&fragment.buffer[known_from..fragment.text.end]),
        }
        self.twin.take_if(|twin| twin.window == self.main.window);
        (fragment, outcome)
    }

    /// Decodes into `fragment` until it is full or the input ends. While the lane scouts, the twin
    /// decodes the same input into `twin_buffer`.
    fn fill(
        &mut self,
        fragment: &mut Fragment,
        mut twin_buffer: Option<&mut [u8]>,
        stored: &Stored,
        target: Option<AccessPoint>,
        room: usize,
    ) -> io::Result<Outcome> {
        let limit = target.map_or(stored.len, AccessPoint::byte);
        if target.is_some() && !(self.position()..stored.len).contains(&limit) {
            return Ok(Outcome::Missed);
        }
        let full = WINDOW + room.clamp(1, self.pool.fragment_len);
        let pause_at = self.position() + MAX_INPUT;
        while fragment.text.end < full && self.position() < pause_at {
            let at = fragment.text.end;
            let input = self.input.between(stored, self.main.decoder.position(), limit)?;
            let step = self.main.decoder.step(input, &mut fragment.buffer[..full], at)?;
            if let (Some(twin), Some(twin_buffer)) = (&mut self.twin, &mut twin_buffer) {
                // The twin reads and writes just as many bytes, since the window affects only the
                // values of the bytes.
                twin.decoder.step(input, &mut twin_buffer[..full], at)?;
                fragment.skip(step.wrote);
            } else {
                fragment.grow(step.wrote);
            }
            if let Some(trailer) = step.trailer {
                // Any member after the first lies wholly in this fragment, so it can be checked here.
                if !fragment.trailers.is_empty() {
                    trailer.check(fragment.last_sum)?;
                    fragment.last_sum = Checksum::default();
                }
                fragment.trailers.push(trailer);
                self.twin = None;
            }
            if step.needs_input() {
                return match target {
                    Some(target) => self.arrive(fragment, twin_buffer, stored, target),
                    None => {
                        fragment.end = Some(self.main.decoder.finish().map_err(io::Error::from));
                        Ok(Outcome::Ended)
                    }
                };
            }
        }
        Ok(Outcome::Paused)
    }

    /// Tests whether a member or block starts at `target`, once all the whole bytes before it are
    /// decoded. If so, adds the text of the remaining bits before it to `fragment`.
    fn arrive(
        &self,
        fragment: &mut Fragment,
        twin_buffer: Option<&mut [u8]>,
        stored: &Stored,
        target: AccessPoint,
    ) -> io::Result<Outcome> {
        let [byte] = array_at(stored, target.byte())?.unwrap_or_default();
        let at = fragment.text.end;
        let Some(len) = self.main.decoder.arrive(target, byte, &mut fragment.buffer, at) else {
            return Ok(Outcome::Missed);
        };
        if let (Some(twin), Some(twin_buffer)) = (&self.twin, twin_buffer) {
            twin.decoder.arrive(target, byte, twin_buffer, at);
            fragment.skip(len);
        } else {
            fragment.grow(len);
        }
        Ok(Outcome::Arrived)
    }
}
