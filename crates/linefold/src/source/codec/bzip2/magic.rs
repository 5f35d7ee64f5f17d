//! Searching for a 48-bit number that may start at any bit.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use mibz2::block::{BLOCK_MAGIC, END_MAGIC};

/// The most bytes that a magic number touches.
pub(super) const SPAN: usize = 7;

pub(super) static BLOCK: LazyLock<Magic> = LazyLock::new(|| Magic::new(BLOCK_MAGIC));
pub(super) static END: LazyLock<Magic> = LazyLock::new(|| Magic::new(END_MAGIC));

pub(super) struct Magic {
    number: u64,
    /// A number that starts within one byte always covers the next five whole. These search for those
    /// five bytes, one for each of the eight bits at which it can start.
    finders: [Finder<'static>; 8],
}

impl Magic {
    fn new(number: u64) -> Self {
        let finder =
            |shift: usize| Finder::new(&(number << 16 >> shift).to_be_bytes()[1..6]).into_owned();
        Self { number, finders: std::array::from_fn(finder) }
    }

    /// Returns the bits of `bytes` at which the number starts, in order. It is found only where all
    /// [`SPAN`] bytes from its first are in `bytes`.
    pub(super) fn find_all(&self, bytes: &[u8]) -> Vec<u64> {
        let mut found = Vec::new();
        let Some(middle) = bytes.get(1..bytes.len().saturating_sub(1)) else { return found };
        for (shift, finder) in self.finders.iter().enumerate() {
            // None of the patterns can overlap itself, so `find_iter` misses nothing.
            for at in finder.find_iter(middle) {
                let span =
                    bytes[at..at + SPAN].iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                if span >> (8 - shift) & ((1 << 48) - 1) == self.number {
                    found.push((8 * at + shift) as u64);
                }
            }
        }
        found.sort_unstable();
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_found_at_every_bit() {
        for (magic, bit) in
            [&*BLOCK, &*END].into_iter().flat_map(|it| (0..80).map(move |bit| (it, bit)))
        {
            let bits = u128::from(magic.number) << 80 >> bit;
            assert_eq!(magic.find_all(&bits.to_be_bytes()), [bit]);
            assert!(magic.find_all(&(bits ^ 1 << (127 - bit)).to_be_bytes()).is_empty());
            let patterns = magic.finders.iter().map(Finder::needle);
            assert!(patterns.into_iter().all(|it| (1..5).all(|skip| !it.starts_with(&it[skip..]))));
        }
    }
}
