//! Made-up DEFLATE blocks, which are spliced into a real stream to get two things that inflaters
//! don't offer.
//!
//! - **Starting at any bit.** An inflater takes whole bytes. To start it three bits into a byte, it
//!   is first given empty blocks that end three bits into a byte. Their last bits replace the first
//!   three of the real byte. See [`filler`].
//! - **Telling whether a block ends at a given bit.** A copy of the inflater is given the real bits
//!   up to there, followed by a made-up final block, called a *probe*. If a block did end there, the
//!   copy writes the probe's text and finishes. See [`probes`].

/// The text of a probe. Its bytes are below 144, so each has an 8-bit fixed code.
pub(super) const PROBE_TEXT: &[u8] = b"\x07linefold\x83probe\x1c";

/// Packs bits into bytes in DEFLATE's order, lowest bit first.
#[derive(Default)]
pub(super) struct BitWriter {
    pub(super) bytes: Vec<u8>,
    /// How many bits have been written.
    len: usize,
}

impl BitWriter {
    /// Appends the low `count` bits of `value`.
    pub(super) fn push(&mut self, value: u64, count: usize) -> &mut Self {
        for bit in 0..count {
            self.bytes.resize(self.len / 8 + 1, 0);
            self.bytes[self.len / 8] |= ((value >> bit & 1) as u8) << (self.len % 8);
            self.len += 1;
        }
        self
    }

    /// Appends the header of a stored block. The caller puts its `len` bytes of text after it.
    pub(super) fn stored_header(&mut self, last: bool, len: u16) -> &mut Self {
        self.push(last.into(), 3);
        self.len = self.len.next_multiple_of(8);
        self.push(len.into(), 16).push((!len).into(), 16)
    }

    /// Appends a block in the fixed Huffman code. It takes ten bits, and eight more for each byte of
    /// `text`, all of which must be below 144.
    fn fixed_block(&mut self, last: bool, text: &[u8]) -> &mut Self {
        self.push(last.into(), 1).push(1, 2);
        for byte in text {
            self.push((byte + 0x30).reverse_bits().into(), 8);
        }
        self.push(0, 7)
    }

    /// Appends an empty block of 93 bits. Empty fixed blocks have ten bits each, so this one is
    /// needed to reach an odd bit.
    fn empty_dynamic_block(&mut self) -> &mut Self {
        // Not the last block; 257 literal codes, 1 distance code, 19 lengths of length codes.
        self.push(0b100, 3).push(0, 10).push(15, 4);
        // Two length codes of one bit: "a run of zeros", third in the list, and "1", eighteenth.
        self.push(1 << (3 * 2) | 1 << (3 * 17), 3 * 19);
        // Runs of 138 and 118 unused literals, then one bit each for the end and the distance.
        self.push(1, 1).push(138 - 11, 7).push(1, 1).push(118 - 11, 7).push(0, 2);
        self.push(0, 1)
    }
}

/// Makes empty blocks that end `bit_offset` bits into a byte. Returns their whole bytes, and the
/// last, unfinished byte.
pub(super) fn filler(bit_offset: u8) -> (Vec<u8>, u8) {
    let mut bits = BitWriter::default();
    if bit_offset % 2 == 1 {
        bits.empty_dynamic_block();
    }
    while bits.len % 8 != usize::from(bit_offset) {
        bits.fixed_block(false, b"");
    }
    let unfinished = if bit_offset > 0 { bits.bytes.pop() } else { None };
    (bits.bytes, unfinished.unwrap_or(0))
}

/// Makes two probes, a fixed block and a stored one. Each starts with the low `bit_offset` bits of
/// `byte`, and then ends the stream with [`PROBE_TEXT`].
///
/// Both are needed, because either alone can pass where no block ends: the fixed block inside another
/// fixed block, and the stored one just after the header of another stored block. No such place
/// passes both.
pub(super) fn probes(byte: u8, bit_offset: u8) -> [Vec<u8>; 2] {
    let [mut fixed, mut stored] = [BitWriter::default(), BitWriter::default()];
    fixed.push(byte.into(), bit_offset.into()).fixed_block(true, PROBE_TEXT);
    stored.push(byte.into(), bit_offset.into()).stored_header(true, PROBE_TEXT.len() as u16);
    stored.bytes.extend_from_slice(PROBE_TEXT);
    [fixed.bytes, stored.bytes]
}
