//! One decoder's way through a file, a fragment at a time, from a point to the next lane's.

use std::io;
use std::sync::Arc;

use super::decoder::{AccessPoint, Decoder, WINDOW};
use super::fragment::{BufferPool, Fragment, PooledBuffer};
use super::input::{ReadBuffer, array_at};
use super::markers::{self, PLACEHOLDERS};
use super::member::Checksum;
use crate::source::read_at::Stored;

/// The most input for one fragment, so that a task stays short even on input that gives no text.
const MOST_INPUT: u64 = 4 << 20;

/// How a call of [`Lane::advance`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    /// There is more to come.
    Paused,
    /// No member or block starts at the target, or the lane is past it. There is more to come.
    Missed,
    /// The text runs exactly to the target.
    Arrived,
    /// The file has ended or has a fault, as the fragment says.
    Ended,
}

/// A decoder, and the last 32 KiB of its text, which each new buffer must start with.
struct WindowedDecoder {
    decoder: Decoder,
    window: Vec<u8>,
}

impl WindowedDecoder {
    fn new() -> Self {
        Self { decoder: Decoder::new(), window: Vec::new() }
    }

    fn start(&mut self, point: AccessPoint, window: &[u8], scratch: &mut [u8]) {
        self.decoder.start(point, window, scratch);
        self.remember(window);
    }

    fn remember(&mut self, text: &[u8]) {
        self.window.clear();
        self.window.extend_from_slice(&text[text.len().saturating_sub(WINDOW)..]);
    }

    /// A buffer in which to carry on, at [`WINDOW`].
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
    /// While the lane scouts, a second decoder of the same input, which began with the other made-up
    /// window. It is dropped once the two windows agree, since no byte is then unknown.
    twin: Option<WindowedDecoder>,
    /// The target that it has just reached, if any. The decoder reads whole bytes and so stopped up to
    /// seven bits before it, but the text runs to the target. So the lane restarts there to go on.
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

    /// Moves to `point`. A block with no `window` can only be scouted.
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

    /// The end of the text so far.
    pub(super) fn window(&self) -> &[u8] {
        &self.main.window
    }

    /// Ends the scouting, now that the `window` before the lane's start is known.
    pub(super) fn set_window(&mut self, window: &[u8]) {
        if let Some(twin) = self.twin.take() {
            markers::resolve(&mut self.main.window, &twin.window, window);
        }
    }

    /// Inflates about `room` bytes of text, or up to `target`.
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
        let mut second = self.twin.as_ref().map(|twin| twin.buffer(&self.pool));
        let mut fragment = Fragment::new(self.main.buffer(&self.pool), self.window().len());
        let outcome = self.fill(&mut fragment, second.as_deref_mut(), stored, target, room);
        let outcome = outcome.unwrap_or_else(|error| {
            fragment.end = Some(Err(error));
            Outcome::Ended
        });
        fragment.position = self.position();
        self.arrival = target.filter(|_| outcome == Outcome::Arrived);
        self.main.decoder.keep_only_window(&mut fragment.buffer);
        match (&mut self.twin, &mut second) {
            (Some(twin), Some(second)) => {
                twin.decoder.keep_only_window(second);
                twin.remember(&second[..fragment.text.end]);
                self.main.remember(&fragment.buffer[..fragment.text.end]);
            }
            // A member ended in this fragment, and the scouting with it: a new member needs no window.
            (None, Some(_)) => self.main.remember(&fragment.buffer[fragment.text.clone()]),
            _ => self.main.remember(&fragment.buffer[known_from..fragment.text.end]),
        }
        self.twin.take_if(|twin| twin.window == self.main.window);
        (fragment, outcome)
    }

    /// Inflates into `fragment`, and the twin into `second`.
    fn fill(
        &mut self,
        fragment: &mut Fragment,
        mut second: Option<&mut [u8]>,
        stored: &Stored,
        target: Option<AccessPoint>,
        room: usize,
    ) -> io::Result<Outcome> {
        let limit = target.map_or(stored.len, AccessPoint::byte);
        if target.is_some() && !(self.position()..stored.len).contains(&limit) {
            return Ok(Outcome::Missed);
        }
        let full = WINDOW + room.clamp(1, self.pool.fragment_len);
        let pause_at = self.position() + MOST_INPUT;
        while fragment.text.end < full && self.position() < pause_at {
            let at = fragment.text.end;
            let input = self.input.between(stored, self.main.decoder.position(), limit)?;
            let step = self.main.decoder.step(input, &mut fragment.buffer[..full], at)?;
            if let (Some(twin), Some(second)) = (&mut self.twin, &mut second) {
                // The twin reads and writes as many bytes, since only their values depend on the window.
                twin.decoder.step(input, &mut second[..full], at)?;
                fragment.skip(step.wrote);
            } else {
                fragment.grow(step.wrote);
            }
            if let Some(trailer) = step.trailer {
                if !fragment.trailers.is_empty() {
                    trailer.check(fragment.rest)?;
                    fragment.rest = Checksum::default();
                }
                fragment.trailers.push(trailer);
                self.twin = None;
            }
            if step.is_starved() {
                return match target {
                    Some(target) => self.arrive(fragment, second, stored, target),
                    None => {
                        fragment.end = Some(self.main.decoder.finish().map_err(io::Error::from));
                        Ok(Outcome::Ended)
                    }
                };
            }
        }
        Ok(Outcome::Paused)
    }

    /// Tests `target` once all the bytes before it are decoded, and adds the text of its last bits.
    fn arrive(
        &self,
        fragment: &mut Fragment,
        second: Option<&mut [u8]>,
        stored: &Stored,
        target: AccessPoint,
    ) -> io::Result<Outcome> {
        let [byte] = array_at(stored, target.byte())?.unwrap_or_default();
        let at = fragment.text.end;
        let Some(len) = self.main.decoder.arrive(target, byte, &mut fragment.buffer, at) else {
            return Ok(Outcome::Missed);
        };
        if let (Some(twin), Some(second)) = (&self.twin, second) {
            twin.decoder.arrive(target, byte, second, at);
            fragment.skip(len);
        } else {
            fragment.grow(len);
        }
        Ok(Outcome::Arrived)
    }
}
