//! Serial decoding of members and the padding between them, with no I/O.

pub(super) use super::backend::WINDOW;
use super::backend::{Inflated, Inflater, Invalid};
use super::fault::{Cause, Fault};
use super::member::{Header, Trailer};
use super::splice::{self, Bits, PROBE_TEXT};

/// The room that [`Decoder::arrive`] needs: seven bits' worth of matches, and a probe's text.
pub(super) const PROBE_ROOM: usize = 4096;

/// A place in a file where decoding can start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AccessPoint {
    /// The byte at which a member starts.
    Member(u64),
    /// The bit at which a DEFLATE block starts, at least a window into its member's text.
    Block(u64),
}

impl AccessPoint {
    pub(super) fn byte(self) -> u64 {
        match self {
            Self::Member(byte) => byte,
            Self::Block(bit) => bit / 8,
        }
    }
}

type Inflate = fn(&mut Inflater, &[u8], &mut [u8], usize) -> Result<Inflated, Invalid>;

enum Stage {
    BetweenMembers,
    Header(Header),
    /// A block starts `phase` bits into the next byte. The bits before it are replaced with `filler`,
    /// the end of some made-up empty blocks, since an inflater can only be given whole bytes.
    FirstByte {
        phase: u8,
        filler: u8,
    },
    Body,
    Trailer(Trailer),
}

/// What one call of [`Decoder::step`] did. With room and input, it always does something.
#[derive(Default)]
pub(super) struct Step {
    pub(super) read: usize,
    pub(super) wrote: usize,
    /// A member has ended. It is for the caller to check its text.
    pub(super) trailer: Option<Trailer>,
}

impl Step {
    pub(super) fn is_starved(&self) -> bool {
        self.read + self.wrote == 0
    }
}

pub(super) struct Decoder {
    inflater: Inflater,
    stage: Stage,
    /// The offset in the file of the next byte of input.
    position: u64,
    /// How much text the member has had, counting a window that it was resumed with.
    history: u64,
    /// Whether the latest member's header was seen, and is BGZF's.
    is_bgzf: bool,
}

impl Decoder {
    pub(super) fn new() -> Self {
        let (inflater, stage) = (Inflater::new(), Stage::BetweenMembers);
        Self { inflater, stage, position: 0, history: 0, is_bgzf: false }
    }

    pub(super) fn position(&self) -> u64 {
        self.position
    }

    /// Moves to `point`. A block is taken to follow `window`, which is copied to `scratch`.
    pub(super) fn start(&mut self, point: AccessPoint, window: &[u8], scratch: &mut [u8]) {
        self.position = point.byte();
        (self.stage, self.is_bgzf) = (Stage::BetweenMembers, false);
        if let AccessPoint::Block(bit) = point {
            let phase = (bit % 8) as u8;
            let (blocks, filler) = splice::filler(phase);
            let mut header = Bits::default();
            header.stored_header(false, WINDOW as u16);
            self.inflater.reset();
            for (input, at) in [(&header.bytes[..], 0), (window, 0), (&blocks[..], WINDOW)] {
                let inflated = self.inflater.inflate_or_discard(input, scratch, at);
                debug_assert!(inflated.is_ok_and(|inflated| inflated.read == input.len()));
            }
            self.history = WINDOW as u64;
            self.stage = Stage::FirstByte { phase, filler };
        }
    }

    /// See [`Inflater::keep_only_window`].
    pub(super) fn keep_only_window(&mut self, out: &mut [u8]) {
        self.inflater.keep_only_window(out);
    }

    /// Decodes some of `input` to `out[at..]`, where `out[..at]` ends with the text so far.
    pub(super) fn step(&mut self, input: &[u8], out: &mut [u8], at: usize) -> Result<Step, Fault> {
        self.step_with(Inflater::inflate, input, out, at)
    }

    /// Like [`step`](Self::step), but quick to fail, for data that is probably not gzip at all.
    pub(super) fn step_or_discard(
        &mut self,
        input: &[u8],
        out: &mut [u8],
        at: usize,
    ) -> Option<Step> {
        self.step_with(Inflater::inflate_or_discard, input, out, at).ok()
    }

    fn step_with(
        &mut self,
        inflate: Inflate,
        input: &[u8],
        out: &mut [u8],
        at: usize,
    ) -> Result<Step, Fault> {
        let mut step = Step::default();
        let mut inflated = None;
        match (&mut self.stage, input) {
            (Stage::Body, _) => inflated = Some(inflate(&mut self.inflater, input, out, at)),
            (_, []) => {}
            (&mut Stage::FirstByte { phase, filler }, [first, ..]) => {
                let first = first >> phase << phase | filler;
                inflated = Some(inflate(&mut self.inflater, &[first], out, at));
                self.stage = Stage::Body;
            }
            (Stage::BetweenMembers, [0, ..]) => {
                step.read = input.iter().take_while(|&&byte| byte == 0).count();
            }
            (Stage::BetweenMembers, _) => {
                self.stage = Stage::Header(Header::new());
                return self.step_with(inflate, input, out, at);
            }
            (Stage::Header(header), _) => {
                step.read = header.take(input, self.position)?;
                if header.is_done() {
                    self.inflater.reset();
                    self.is_bgzf = header.is_bgzf;
                    (self.stage, self.history) = (Stage::Body, 0);
                }
            }
            (Stage::Trailer(trailer), _) => {
                let missing = &mut trailer.bytes[(self.position - trailer.offset) as usize..];
                step.read = missing.len().min(input.len());
                missing[..step.read].copy_from_slice(&input[..step.read]);
                if step.read == missing.len() {
                    step.trailer = Some(*trailer);
                    self.stage = Stage::BetweenMembers;
                }
            }
        }
        if let Some(inflated) = inflated {
            let Inflated { read, wrote, done } =
                inflated.map_err(|Invalid| Cause::Deflate.at(self.position))?;
            (step.read, step.wrote) = (read, wrote);
            self.history += wrote as u64;
            if done {
                let offset = self.position + read as u64;
                self.stage = Stage::Trailer(Trailer { bytes: [0; Trailer::LEN], offset });
                if step.is_starved() {
                    return self.step_with(inflate, input, out, at);
                }
            }
        }
        self.position += step.read as u64;
        Ok(step)
    }

    /// Whether the input may end here.
    pub(super) fn finish(&self) -> Result<(), Fault> {
        match self.stage {
            Stage::BetweenMembers if self.is_bgzf && self.history > 0 => {
                Err(Cause::NoEndMarker.at(self.position))
            }
            Stage::BetweenMembers => Ok(()),
            _ => Err(Cause::Truncated.at(self.position)),
        }
    }

    /// Tests whether `point` is what it claims to be, once all the bytes before it are decoded.
    ///
    /// If so, writes the text that the bits of `byte`, the point's own, hold before the point, and
    /// returns its length. If not, decoding can carry on.
    pub(super) fn arrive(
        &self,
        point: AccessPoint,
        byte: u8,
        out: &mut [u8],
        at: usize,
    ) -> Option<usize> {
        debug_assert_eq!(self.position, point.byte());
        match (point, &self.stage) {
            (AccessPoint::Member(_), Stage::BetweenMembers) => Some(0),
            // A decoder that started inside a BGZF member would not know to expect the end marker.
            (AccessPoint::Block(bit), Stage::Body)
                if self.history >= WINDOW as u64 && !self.is_bgzf =>
            {
                let [fixed, stored] = splice::probes(byte, (bit % 8) as u8).map(|probe| {
                    let probed = self.inflater.fork()?.inflate_or_discard(&probe, out, at).ok()?;
                    let before = out[at..at + probed.wrote].strip_suffix(PROBE_TEXT)?;
                    (probed.done && probed.read == probe.len()).then_some(before.len())
                });
                fixed.filter(|_| fixed == stored)
            }
            _ => None,
        }
    }
}
