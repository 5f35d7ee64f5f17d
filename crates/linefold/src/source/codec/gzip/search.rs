//! Searches the middle of a file for a place where decoding can start.
//!
//! A member is recognised by its three magic bytes. A block has no magic number and starts at any
//! bit, so the search looks only for dynamic Huffman blocks, whose headers can be told from random
//! bits. A candidate has to pass three tests, each slower and stricter than the last:
//!
//! 1. The first fields of its header have possible values. This tests 48 bit positions at once.
//! 2. The lengths of the header's first Huffman code make a complete code.
//! 3. A trial decodes a little from there without a fault.
//!
//! What passes may still be chance, or gzip data stored inside the text. So it counts only once the
//! lane before has arrived at it.

use std::io;

use memchr::memmem;

use super::backend::Inflater;
use super::decoder::{AccessPoint, GzipDecoder, WINDOW};
use super::input::bytes_at;
use super::markers::PLACEHOLDERS;
use super::member::MEMBER_MAGIC;
use crate::source::read_at::Stored;

/// How many bytes are read and searched at a time.
const STRIDE: usize = 32 << 10;
/// A trial passes once it has decoded this much input, which is more than any block's header, or this
/// much text.
const TRIAL_INPUT: usize = 1024;
const TRIAL_TEXT: usize = 4096;

/// How far to search for a block. Few compressors write longer ones.
pub(super) const BLOCK_SEARCH_LEN: u64 = 512 << 10;

/// How many bytes to search for each kind of point.
#[derive(Clone, Copy)]
pub(super) struct SearchLimits {
    pub(super) member: u64,
    pub(super) block: u64,
}

impl SearchLimits {
    /// The limits for the start of a lane, which search `member` bytes for a member. Blocks are
    /// searched for only if the inflater can be copied, since a block can't be confirmed otherwise.
    pub(super) fn for_lane(member: u64) -> Self {
        Self { member, block: if Inflater::CAN_FORK { BLOCK_SEARCH_LEN } else { 0 } }
    }
}

/// Returns a likely access point at or after position `from`. A member is preferred, since it needs
/// no window.
pub(super) fn find(
    stored: &Stored,
    from: u64,
    limits: SearchLimits,
) -> io::Result<Option<AccessPoint>> {
    let mut trial = Trial { decoder: GzipDecoder::new(), text: vec![0; WINDOW + TRIAL_TEXT] };
    let strides = |reach: u64| (from..stored.len.min(from.saturating_add(reach))).step_by(STRIDE);
    for offset in strides(limits.member) {
        let bytes = bytes_at(stored, offset, STRIDE + TRIAL_INPUT)?;
        for at in memmem::find_iter(&bytes, &MEMBER_MAGIC) {
            let point = AccessPoint::Member(offset + at as u64);
            if at < STRIDE && trial.passes(point, &bytes[at..]) {
                return Ok(Some(point));
            }
        }
    }
    // The first pass takes only the usual kind of header, which leaves far fewer candidates to test.
    for (shape, reach) in
        [(usual_headers as fn(u64) -> u64, limits.block / 2), (valid_headers, limits.block)]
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

/// Returns a mask of those of the low 48 bits at which a dynamic block other than the last could
/// start. The header's first bits must be 0, 0 and 1, and neither of the two five-bit counts of codes
/// after them may be 30 or 31.
fn valid_headers(bits: u64) -> u64 {
    let four_ones = bits & bits >> 1 & bits >> 2 & bits >> 3;
    !bits & !bits >> 1 & bits >> 2 & !four_ones >> 4 & !four_ones >> 9 & ((1 << 48) - 1)
}

/// Like [`valid_headers`], but keeps only the headers that have codes for the farthest distances, and
/// some codeword of four bits or fewer. That is true of nearly every real block, but of only one in
/// twenty chance matches.
fn usual_headers(bits: u64) -> u64 {
    valid_headers(bits) & bits >> 10 & bits >> 11 & bits >> 12 & bits >> 16
}

/// A decoder and a buffer for trying candidates.
struct Trial {
    decoder: GzipDecoder,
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

/// Returns the first bit in one stride of `bytes` that `shape` marks as a possible header, whose
/// first code is complete, and for which `passes` is true.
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
            // Bits 13 to 16 of a header count the 3-bit lengths that follow from bit 17.
            let count = (word((bit + 13) / 8) >> ((bit + 13) % 8) & 15) + 4;
            let lengths = word((bit + 17) / 8) >> ((bit + 17) % 8) & ((1 << (3 * count)) - 1);
            if is_complete_code(lengths) && passes(bit) {
                return Some(bit);
            }
        }
    }
    None
}

/// Whether the 3-bit codeword lengths packed in `lengths` make a complete Huffman code, as those of a
/// header's first code must. A codeword of length `n` is a prefix of `128 >> n` of the 128 seven-bit
/// words, and in a complete code those shares add up to 128. A length of 0 means an unused symbol.
fn is_complete_code(lengths: u64) -> bool {
    /// The sum of the shares of any four lengths.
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
