//! One decoder's way through a file, a piece at a time, from a point to the next lane's.

use std::io;
use std::sync::Arc;

use super::decoder::{Decoder, Point, WINDOW};
use super::input::{ReadBuffer, array_at};
use super::markers::{self, PLACEHOLDERS};
use super::member::Sum;
use super::piece::{Piece, Pool, Pooled};
use crate::source::read_at::Stored;

/// The most input in one turn, so that turns stay short even where it holds no text.
const TURN_INPUT: u64 = 4 << 20;

/// How a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    /// There is more to come.
    Paused,
    /// The target is no boundary in this lane's reading, or is behind it. There is more to come.
    Missed,
    /// The text runs exactly to the target.
    Arrived,
    /// The file has ended or has a fault, as the piece says.
    Ended,
}

/// A decoder, and the end of its text so far.
struct Strand {
    decoder: Decoder,
    window: Vec<u8>,
}

impl Strand {
    fn new() -> Self {
        Self { decoder: Decoder::new(), window: Vec::new() }
    }

    fn start(&mut self, point: Point, window: &[u8], scratch: &mut [u8]) {
        self.decoder.start(point, window, scratch);
        self.remember(window);
    }

    fn remember(&mut self, text: &[u8]) {
        self.window.clear();
        self.window.extend_from_slice(&text[text.len().saturating_sub(WINDOW)..]);
    }

    /// A buffer in which to carry on, at [`WINDOW`].
    fn buffer(&mut self, pool: &Arc<Pool>) -> Pooled {
        let mut buffer = pool.take();
        self.decoder.keep_only_window(&mut buffer);
        buffer[WINDOW - self.window.len()..WINDOW].copy_from_slice(&self.window);
        buffer
    }
}

pub(super) struct Lane {
    pool: Arc<Pool>,
    input: ReadBuffer,
    strand: Strand,
    /// Makes the second text, for as long as the window has markers.
    twin: Option<Strand>,
    /// Where it has just arrived. The decoder has been left a few bits short of there.
    arrival: Option<Point>,
}

impl Lane {
    /// A lane at the start of the file.
    pub(super) fn new(pool: &Arc<Pool>) -> Self {
        Self {
            pool: Arc::clone(pool),
            input: ReadBuffer::default(),
            strand: Strand::new(),
            twin: None,
            arrival: None,
        }
    }

    /// Moves to `point`. A block with no `window` can only be scouted.
    pub(super) fn start(&mut self, point: Point, window: Option<&[u8]>) {
        let mut scratch = self.pool.take();
        (self.twin, self.arrival) = (None, None);
        match (point, window) {
            (Point::Member(_), _) => self.strand.start(point, &[], &mut scratch),
            (Point::Block(_), Some(window)) => self.strand.start(point, window, &mut scratch),
            (Point::Block(_), None) => {
                self.strand.start(point, &PLACEHOLDERS[0], &mut scratch);
                self.twin.insert(Strand::new()).start(point, &PLACEHOLDERS[1], &mut scratch);
            }
        }
    }

    pub(super) fn position(&self) -> u64 {
        self.strand.decoder.position()
    }

    pub(super) fn is_scouting(&self) -> bool {
        self.twin.is_some()
    }

    /// The end of the text so far.
    pub(super) fn window(&self) -> &[u8] {
        &self.strand.window
    }

    /// Carries on without markers, now that the window before the lane is known.
    pub(super) fn settle(&mut self, window: &[u8]) {
        if let Some(twin) = self.twin.take() {
            markers::resolve(&mut self.strand.window, &twin.window, window);
        }
    }

    /// Inflates about `room` bytes of text, or up to `target`.
    pub(super) fn turn(
        &mut self,
        stored: &Stored,
        target: Option<Point>,
        room: usize,
    ) -> (Piece, Outcome) {
        if let Some(point) = self.arrival {
            let window = self.window().to_vec();
            self.start(point, Some(&window));
        }
        let known_from = WINDOW - self.window().len();
        let mut second = self.twin.as_mut().map(|twin| twin.buffer(&self.pool));
        let mut piece = Piece::new(self.strand.buffer(&self.pool), self.window().len());
        let outcome = self.fill(&mut piece, second.as_deref_mut(), stored, target, room);
        let outcome = outcome.unwrap_or_else(|error| {
            piece.end = Some(Err(error));
            Outcome::Ended
        });
        piece.position = self.position();
        self.arrival = target.filter(|_| outcome == Outcome::Arrived);
        match (&mut self.twin, &second) {
            (Some(twin), Some(second)) => {
                twin.remember(&second[..piece.text.end]);
                self.strand.remember(&piece.buffer[..piece.text.end]);
            }
            // The markers ended with their member.
            (None, Some(_)) => self.strand.remember(&piece.buffer[piece.text.clone()]),
            _ => self.strand.remember(&piece.buffer[known_from..piece.text.end]),
        }
        self.twin.take_if(|twin| twin.window == self.strand.window);
        (piece, outcome)
    }

    fn fill(
        &mut self,
        piece: &mut Piece,
        mut second: Option<&mut [u8]>,
        stored: &Stored,
        target: Option<Point>,
        room: usize,
    ) -> io::Result<Outcome> {
        let limit = target.map_or(stored.len, Point::byte);
        if target.is_some() && !(self.position()..stored.len).contains(&limit) {
            return Ok(Outcome::Missed);
        }
        let full = WINDOW + room.clamp(1, self.pool.piece_len);
        let pause_at = self.position() + TURN_INPUT;
        while piece.text.end < full && self.position() < pause_at {
            let at = piece.text.end;
            let input = self.input.between(stored, self.strand.decoder.position(), limit)?;
            let step = self.strand.decoder.step(input, &mut piece.buffer[..full], at)?;
            if let (Some(twin), Some(second)) = (&mut self.twin, &mut second) {
                // Nothing that a decoder does depends on what is in its window.
                twin.decoder.step(input, &mut second[..full], at)?;
                piece.skip(step.wrote);
            } else {
                piece.grow(step.wrote);
            }
            if let Some(trailer) = step.trailer {
                if !piece.trailers.is_empty() {
                    trailer.check(piece.rest)?;
                    piece.rest = Sum::default();
                }
                piece.trailers.push(trailer);
                self.twin = None;
            }
            if step.is_starved() {
                return match target {
                    Some(target) => self.arrive(piece, second, stored, target),
                    None => {
                        piece.end = Some(self.strand.decoder.finish().map_err(io::Error::from));
                        Ok(Outcome::Ended)
                    }
                };
            }
        }
        Ok(Outcome::Paused)
    }

    fn arrive(
        &self,
        piece: &mut Piece,
        second: Option<&mut [u8]>,
        stored: &Stored,
        target: Point,
    ) -> io::Result<Outcome> {
        let [byte] = array_at(stored, target.byte())?.unwrap_or_default();
        let at = piece.text.end;
        let Some(len) = self.strand.decoder.arrive(target, byte, &mut piece.buffer, at) else {
            return Ok(Outcome::Missed);
        };
        if let (Some(twin), Some(second)) = (&self.twin, second) {
            twin.decoder.arrive(target, byte, second, at);
            piece.skip(len);
        } else {
            piece.grow(len);
        }
        Ok(Outcome::Arrived)
    }
}
