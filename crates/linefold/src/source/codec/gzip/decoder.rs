//! A state machine that decodes members, and the zero padding between them. It does no I/O.
//!
//! The caller supplies input and a buffer, and checks each member's text against its trailer. The
//! decoder can also start in the middle of a member, and test whether a block starts where it has got
//! to. Both rely on the made-up blocks in `splice`.

pub(super) use super::backend::WINDOW;
use super::backend::{Inflated, Inflater, InvalidDeflate};
use super::fault::{Cause, Fault};
use super::member::{HeaderParser, Trailer};
use super::splice::{self, BitWriter, PROBE_TEXT};

/// The room that [`GzipDecoder::arrive`] needs after the text: enough for the matches that seven bits can
/// hold, and for a probe's text.
pub(super) const PROBE_ROOM: usize = 4096;

/// A place in a file where decoding can start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AccessPoint {
    /// The byte at which a member starts.
    Member(u64),
    /// The bit at which a DEFLATE block starts. Its member must have at least 32 KiB of text before
    /// it, so that the window is always whole.
    Block(u64),
}

impl AccessPoint {
    /// The position of the byte that holds the point.
    pub(super) fn byte(self) -> u64 {
        match self {
            Self::Member(byte) => byte,
            Self::Block(bit) => bit / 8,
        }
    }
}

type Inflate = fn(&mut Inflater, &[u8], &mut [u8], usize) -> Result<Inflated, InvalidDeflate>;

/// What the next byte of input belongs to.
enum Stage {
    BetweenMembers,
    Header(HeaderParser),
    /// The decoder was started at a block that begins `bit_offset` bits into the next byte. An
    /// inflater can only be given whole bytes, so the bits before the block are replaced with those
    /// of `filler`, the end of some made-up empty blocks.
    FirstByte {
        bit_offset: u8,
        filler: u8,
    },
    /// The DEFLATE stream.
    Body,
    Trailer(Trailer),
}

/// What one call of [`GzipDecoder::step`] did. Given both room and input, it always reads or writes
/// something.
#[derive(Default)]
pub(super) struct Step {
    pub(super) read: usize,
    pub(super) wrote: usize,
    /// Set if a member has just ended. The caller must check the member's text against it.
    pub(super) trailer: Option<Trailer>,
}

impl Step {
    /// Whether nothing was done, which means that the input has run out if there was room for text.
    pub(super) fn needs_input(&self) -> bool {
        self.read + self.wrote == 0
    }
}

pub(super) struct GzipDecoder {
    inflater: Inflater,
    stage: Stage,
    /// The offset in the file of the next byte of input.
    position: u64,
    /// How much text the current member has given. A start at a block counts as one window of text.
    member_text_len: u64,
    /// Whether the latest member has a BGZF header. It is false if the decoder started after that
    /// header.
    is_bgzf: bool,
}

impl GzipDecoder {
    pub(super) fn new() -> Self {
        let (inflater, stage) = (Inflater::new(), Stage::BetweenMembers);
        Self { inflater, stage, position: 0, member_text_len: 0, is_bgzf: false }
    }

    pub(super) fn position(&self) -> u64 {
        self.position
    }

    /// Moves the decoder to `point`. For a block, `window` must be the 32 KiB of text before it. They
    /// are fed to the inflater as a made-up stored block, which it copies to `scratch`.
    pub(super) fn start(&mut self, point: AccessPoint, window: &[u8], scratch: &mut [u8]) {
        self.position = point.byte();
        (self.stage, self.is_bgzf) = (Stage::BetweenMembers, false);
        if let AccessPoint::Block(bit) = point {
            let bit_offset = (bit % 8) as u8;
            let (blocks, filler) = splice::filler(bit_offset);
            let mut header = BitWriter::default();
            header.stored_header(false, WINDOW as u16);
            self.inflater.reset();
            for (input, at) in [(&header.bytes[..], 0), (window, 0), (&blocks[..], WINDOW)] {
                let inflated = self.inflater.inflate_or_discard(input, scratch, at);
                debug_assert!(inflated.is_ok_and(|inflated| inflated.read == input.len()));
            }
            self.member_text_len = WINDOW as u64;
            self.stage = Stage::FirstByte { bit_offset, filler };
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
            (&mut Stage::FirstByte { bit_offset, filler }, [first, ..]) => {
                let first = first >> bit_offset << bit_offset | filler;
                inflated = Some(inflate(&mut self.inflater, &[first], out, at));
                self.stage = Stage::Body;
            }
            (Stage::BetweenMembers, [0, ..]) => {
                step.read = input.iter().take_while(|&&byte| byte == 0).count();
            }
            (Stage::BetweenMembers, _) => {
                self.stage = Stage::Header(HeaderParser::new());
                return self.step_with(inflate, input, out, at);
            }
            (Stage::Header(header), _) => {
                step.read = header.take(input, self.position)?;
                if header.is_done() {
                    self.inflater.reset();
                    self.is_bgzf = header.is_bgzf;
                    (self.stage, self.member_text_len) = (Stage::Body, 0);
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
                inflated.map_err(|InvalidDeflate| Cause::Deflate.at(self.position))?;
            (step.read, step.wrote) = (read, wrote);
            self.member_text_len += wrote as u64;
            if done {
                let offset = self.position + read as u64;
                self.stage = Stage::Trailer(Trailer { bytes: [0; Trailer::LEN], offset });
                if step.needs_input() {
                    return self.step_with(inflate, input, out, at);
                }
            }
        }
        self.position += step.read as u64;
        Ok(step)
    }

    /// Checks that the file may end here: between members, and in BGZF only after an empty one, which
    /// is its end marker.
    pub(super) fn finish(&self) -> Result<(), Fault> {
        match self.stage {
            Stage::BetweenMembers if self.is_bgzf && self.member_text_len > 0 => {
                Err(Cause::NoEndMarker.at(self.position))
            }
            Stage::BetweenMembers => Ok(()),
            _ => Err(Cause::Truncated.at(self.position)),
        }
    }

    /// Tests whether a member or block really starts at `point`. All the whole bytes before it must
    /// have been decoded, and `byte` is the one that holds it.
    ///
    /// If one does, the bits of `byte` before the point may still hold some text. That is written to
    /// `out[at..]`, and its length is returned. The decoder itself is not changed, so after a `None`
    /// it can carry on.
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
            // A block inside a BGZF member is refused. A lane that started there would not have seen
            // the header, and so would not notice a missing end marker.
            (AccessPoint::Block(bit), Stage::Body)
                if self.member_text_len >= WINDOW as u64 && !self.is_bgzf =>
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
