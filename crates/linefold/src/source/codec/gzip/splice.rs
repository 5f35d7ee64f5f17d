//! Made-up DEFLATE blocks, spliced into a real stream to do what an inflater has no call for:
//! to start at any bit with any window, and to tell whether a block ends at a given bit.

/// The text of a probe. Its bytes are below 144, so each has an 8-bit fixed code.
pub(super) const PROBE_TEXT: &[u8] = b"\x07linefold\x83probe\x1c";

/// Bits in DEFLATE's order, lowest first.
#[derive(Default)]
pub(super) struct Bits {
    pub(super) bytes: Vec<u8>,
    len: usize,
}

impl Bits {
    pub(super) fn push(&mut self, value: u64, count: usize) -> &mut Self {
        for bit in 0..count {
            self.bytes.resize(self.len / 8 + 1, 0);
            self.bytes[self.len / 8] |= ((value >> bit & 1) as u8) << (self.len % 8);
            self.len += 1;
        }
        self
    }

    /// A stored block's header, for the `len` bytes that the caller puts after it.
    pub(super) fn stored_header(&mut self, last: bool, len: u16) -> &mut Self {
        self.push(last.into(), 3);
        self.len = self.len.next_multiple_of(8);
        self.push(len.into(), 16).push((!len).into(), 16)
    }

    /// Ten bits and eight for each byte of `text`.
    fn fixed_block(&mut self, last: bool, text: &[u8]) -> &mut Self {
        self.push(last.into(), 1).push(1, 2);
        for byte in text {
            self.push((byte + 0x30).reverse_bits().into(), 8);
        }
        self.push(0, 7)
    }

    /// 93 bits: an odd number, which no run of empty fixed blocks gives.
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

/// Empty blocks that end `phase` bits into a byte: the whole bytes, and the unfinished one.
pub(super) fn filler(phase: u8) -> (Vec<u8>, u8) {
    let mut bits = Bits::default();
    if phase % 2 == 1 {
        bits.empty_dynamic_block();
    }
    while bits.len % 8 != usize::from(phase) {
        bits.fixed_block(false, b"");
    }
    let unfinished = if phase > 0 { bits.bytes.pop() } else { None };
    (bits.bytes, unfinished.unwrap_or(0))
}

/// Two ways to end a stream with [`PROBE_TEXT`], after the low `phase` bits of `byte`.
///
/// Either alone can pass where no block ends: the fixed block inside another fixed block, and
/// the stored one just after the header of another stored block. No place passes both.
pub(super) fn probes(byte: u8, phase: u8) -> [Vec<u8>; 2] {
    let [mut fixed, mut stored] = [Bits::default(), Bits::default()];
    fixed.push(byte.into(), phase.into()).fixed_block(true, PROBE_TEXT);
    stored.push(byte.into(), phase.into()).stored_header(true, PROBE_TEXT.len() as u16);
    stored.bytes.extend_from_slice(PROBE_TEXT);
    [fixed.bytes, stored.bytes]
}
