//! Decodes one bzip2 block, in three steps. The mibz2 crate reads its Huffman-coded symbols,
//! `transform` turns those into text whose runs are still shortened, and mibz2 expands the runs and
//! works out the CRC.

use std::io::Read;
use std::mem;
use std::sync::{Arc, Mutex};

use mibz2::bits::Bits;
use mibz2::block::{Item, read_item};
use mibz2::{ErrorKind, Kernels, crc, rle};

use super::transform::InverseTransform;
use crate::simd;
use crate::sync::lock;

/// The most stored bytes in a block. Its 900,000 symbols have at most 20 bits each.
pub(super) const LONGEST_BLOCK: usize = 4 << 20;

/// About the most that a [`Workspace`] holds.
pub(super) const WORKSPACE_MEMORY: u64 = 14 << 20;

/// Expanding turns 5 bytes into a run of up to 259, so a block of 900 kB may become 45 MB. It is
/// therefore done a slice at a time, and pauses once there is enough text to give out.
const SLICE: usize = 32 << 10;
const ENOUGH_TEXT: usize = 2 << 20;

/// The workspaces that no block is using.
pub(super) type Workspaces = Arc<Mutex<Vec<Workspace>>>;

/// The memory for decoding a block, which is worth keeping for the next.
#[derive(Default)]
pub(super) struct Workspace {
    symbols: Vec<u16>,
    inverse: InverseTransform,
    /// The block's text with its runs still shortened. Its first `expanded` bytes have been expanded.
    shortened: Vec<u8>,
    expanded: usize,
    /// The latest stretch of expanded text. Its first `given` bytes have been read.
    text: Vec<u8>,
    given: usize,
    /// The CRC that the block states, and that of its text so far.
    pub(super) stated_crc: u32,
    crc: u32,
}

impl Workspace {
    pub(super) fn take(free: &Workspaces) -> Self {
        lock(free).pop().unwrap_or_default()
    }

    /// Reads the block at `bits`, and moves `bits` past it. If the input ends within the block, the
    /// error is [`Truncated`](ErrorKind::Truncated).
    pub(super) fn start(&mut self, bits: &mut Bits<'_>) -> Result<(), ErrorKind> {
        // A stream's level only limits the length of its blocks. A segment in the middle of a stream
        // doesn't know the level, so the highest is assumed.
        let item = read_item(bits, 9, mem::take(&mut self.symbols));
        let block = match item {
            _ if bits.overran() => return Err(ErrorKind::Truncated),
            Ok(Item::Block(block)) => block,
            Ok(Item::End(_)) => return Err(ErrorKind::BadBlockMagic),
            Err((fault, _)) => return Err(fault),
        };
        self.inverse.invert(simd::level(), &block, &mut self.shortened)?;
        (self.symbols, self.stated_crc) = (block.syms, block.crc);
        (self.expanded, self.given) = (0, self.text.len());
        Ok(())
    }

    /// Copies some of the block's text to `out`, and returns 0 at its end. The CRC is checked before
    /// the last stretch is given out. Unless the block is mostly runs, that stretch is all of it.
    pub(super) fn read(&mut self, out: &mut [u8]) -> Result<usize, ErrorKind> {
        if self.given == self.text.len() && self.expanded < self.shortened.len() {
            self.expand()?;
        }
        let len = (&self.text[self.given..]).read(out).unwrap_or(0);
        self.given += len;
        Ok(len)
    }

    fn expand(&mut self) -> Result<(), ErrorKind> {
        let is_first = self.expanded == 0;
        self.text.clear();
        self.given = 0;
        while self.expanded < self.shortened.len() && self.text.len() < ENOUGH_TEXT {
            let rest = &self.shortened[self.expanded..];
            let slice = &rest[..cut_between_runs(rest, SLICE)];
            rle::unrle(slice, &mut self.text, Kernels::detect())?;
            self.expanded += slice.len();
        }
        // mibz2's fast CRC can't continue an earlier one.
        self.crc = match is_first {
            true => crc::crc32(&self.text, Kernels::detect()),
            false => !crc::update(!self.crc, &self.text),
        };
        if self.expanded == self.shortened.len() && self.crc != self.stated_crc {
            return Err(ErrorKind::BlockCrc { stored: self.stated_crc, computed: self.crc });
        }
        Ok(())
    }
}

/// A place near `wanted` at which `shortened` can be cut, so that each side expands on its own.
///
/// In it, any four equal bytes are followed by a count of how many more of them there were.
fn cut_between_runs(shortened: &[u8], wanted: usize) -> usize {
    let is_run = |bytes: &[u8]| matches!(bytes, [a, b, c, d, ..] if a == b && b == c && c == d);
    if shortened.len() <= wanted + 64 {
        return shortened.len();
    }
    // A cut is safe before a byte that differs from the one before it, unless that byte could be a
    // count. If none is near, the runs are followed from the start.
    let is_fresh =
        |&at: &usize| shortened[at] != shortened[at - 1] && !is_run(&shortened[at - 4..]);
    (wanted..wanted + 64).find(is_fresh).unwrap_or_else(|| {
        let mut at = 0;
        while at < wanted {
            at += if is_run(&shortened[at..]) { 5 } else { 1 };
        }
        at
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_does_not_change_the_text() {
        let expand = |shortened: &[u8]| {
            let mut text = Vec::new();
            rle::unrle(shortened, &mut text, Kernels::scalar()).map(|()| text)
        };
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..500 {
            let longest = rng.usize(2..200);
            let runs = (0..100).flat_map(|_| vec![rng.u8(..3); rng.usize(1..longest)]);
            let shortened: Vec<u8> = runs.chain(*b"end").collect();
            let (left, right) = shortened.split_at(cut_between_runs(&shortened, rng.usize(4..99)));
            assert_eq!(
                [expand(left).unwrap(), expand(right).unwrap()].concat(),
                expand(&shortened).unwrap()
            );
        }
    }
}
