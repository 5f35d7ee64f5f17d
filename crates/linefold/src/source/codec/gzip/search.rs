//! Looking for a place to start inflating in the middle of a file.
//!
//! What is found here may be chance. It counts only once the lane before has arrived at it.

use std::io;

use memchr::memmem;

use super::backend::Inflater;
use super::decoder::{AccessPoint, Decoder, WINDOW};
use super::input::bytes_at;
use super::markers::PLACEHOLDERS;
use super::member::MEMBER_MAGIC;
use crate::source::read_at::Stored;

/// How much is searched for each read.
const STRIDE: usize = 32 << 10;
/// How much a candidate has to decode without a fault. Any block header is shorter.
const TRIAL_INPUT: usize = 1024;
const TRIAL_TEXT: usize = 4096;

/// How far to search for a block. Few compressors write longer ones.
pub(super) const BLOCK_REACH: u64 = 512 << 10;

/// How many bytes to search for each kind of point.
#[derive(Clone, Copy)]
pub(super) struct SearchLimits {
    pub(super) member: u64,
    pub(super) block: u64,
}

impl SearchLimits {
    /// For the start of a lane. Only an inflater that forks can confirm a block.
    pub(super) fn for_lane(member: u64) -> Self {
        Self { member, block: if Inflater::FORKS { BLOCK_REACH } else { 0 } }
    }
}

/// The first likely point from byte `from` on. A member is preferred, as it needs no window.
pub(super) fn find(
    stored: &Stored,
    from: u64,
    reach: SearchLimits,
) -> io::Result<Option<AccessPoint>> {
    let mut trial = Trial { decoder: Decoder::new(), text: vec![0; WINDOW + TRIAL_TEXT] };
    let strides = |reach: u64| (from..stored.len.min(from.saturating_add(reach))).step_by(STRIDE);
    for offset in strides(reach.member) {
        let bytes = bytes_at(stored, offset, STRIDE + TRIAL_INPUT)?;
        for at in memmem::find_iter(&bytes, &MEMBER_MAGIC) {
            let point = AccessPoint::Member(offset + at as u64);
            if at < STRIDE && trial.passes(point, &bytes[at..]) {
                return Ok(Some(point));
            }
        }
    }
    for (shape, reach) in
        [(usual_headers as fn(u64) -> u64, reach.block / 2), (valid_headers, reach.block)]
    {
        for offset in strides(reach) {
            let bytes = bytes_at(stored, offset, STRIDE + TRIAL_INPUT)?;
            let point = |bit: usize| AccessPoint::Block(offset * 8 + bit as u64);
            let found =
                find_header(&bytes, shape, |bit| trial.passes(point(bit), &bytes[bit / 8..]));
            if found.is_some() {
                return Ok(found.map(point));
            }
        }
    }
    Ok(None)
}

/// Marks each of the low 48 bits at which a dynamic block other than the last could start: the
/// header reads 0, 0, 1, and neither of its five-bit counts of codes is 30 or 31.
fn valid_headers(bits: u64) -> u64 {
    let four_ones = bits & bits >> 1 & bits >> 2 & bits >> 3;
    !bits & !bits >> 1 & bits >> 2 & !four_ones >> 4 & !four_ones >> 9 & ((1 << 48) - 1)
}

/// Those of them that have codes for the farthest distances, and a codeword of four bits or fewer.
/// That is nearly every real block, but one in twenty of the chance ones.
fn usual_headers(bits: u64) -> u64 {
    valid_headers(bits) & bits >> 10 & bits >> 11 & bits >> 12 & bits >> 16
}

struct Trial {
    decoder: Decoder,
    text: Vec<u8>,
}

impl Trial {
    fn passes(&mut self, point: AccessPoint, input: &[u8]) -> bool {
        let mut input = &input[..input.len().min(TRIAL_INPUT)];
        self.decoder.start(point, &PLACEHOLDERS[0], &mut self.text);
        let mut at = WINDOW;
        while at < self.text.len() && !input.is_empty() {
            let Some(step) = self.decoder.step_or_discard(input, &mut self.text, at) else {
                return false;
            };
            input = &input[step.read..];
            at += step.wrote;
        }
        true
    }
}

/// The first bit in a stride that `shape` marks, starts a plausible header, and `passes`.
fn find_header(
    bytes: &[u8],
    shape: fn(u64) -> u64,
    mut passes: impl FnMut(usize) -> bool,
) -> Option<usize> {
    const STEP: usize = 6;
    let word = |byte: usize| u64::from_le_bytes(*bytes[byte..].first_chunk().unwrap_or(&[0; 8]));
    for byte in (0..STRIDE.min(bytes.len().saturating_sub(24))).step_by(STEP) {
        let mut starts = shape(word(byte));
        while starts != 0 {
            let shift = starts.trailing_zeros() as usize;
            starts &= starts - 1;
            let bit = 8 * byte + shift;
            let count = (word((bit + 13) / 8) >> ((bit + 13) % 8) & 15) + 4;
            let lengths = word((bit + 17) / 8) >> ((bit + 17) % 8) & ((1 << (3 * count)) - 1);
            if is_complete_code(lengths) && passes(bit) {
                return Some(bit);
            }
        }
    }
    None
}

/// Whether these 3-bit lengths use up every codeword, as those of a header's first code must.
fn is_complete_code(lengths: u64) -> bool {
    /// For any four lengths, how many of the 128 seven-bit words their codewords begin.
    static SHARES: [u16; 1 << 12] = {
        let mut shares = [0; 1 << 12];
        let mut four = 1;
        while four < shares.len() {
            shares[four] = shares[four >> 3] + (128 >> (four & 7)) % 128;
            four += 1;
        }
        shares
    };
    (0..5).map(|group| SHARES[(lengths >> (12 * group) & 0xfff) as usize]).sum::<u16>() == 128
}
