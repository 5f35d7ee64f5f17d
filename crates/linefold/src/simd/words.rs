//! Splits a slice into words at ASCII whitespace.
//!
//! The text is taken in stretches of up to 4 KiB that end at whitespace. Vector code lists every *edge*
//! of a stretch, where a word starts or ends, and the iterator then hands out the words between pairs of
//! edges.

use std::fmt;
use std::iter::FusedIterator;

use fearless_simd::{dispatch, prelude::*};

use super::{BulkLister, LIST_ROOM, blocks, for_each_word};

/// The most bytes that are searched at a time.
const STRETCH: usize = 4096;

/// The runs of `text` that have no ASCII whitespace, as [`str::split_ascii_whitespace`] gives them.
///
/// They are found 64 bytes at a time. [`KeyMap::update_within`](crate::KeyMap::update_within) counts them.
///
/// ```
/// assert!(linefold::words(b" to be,\n\tor").eq([&b"to"[..], b"be,", b"or"]));
/// ```
#[inline]
pub fn words(text: &[u8]) -> Words<'_> {
    Words {
        stretch: &[],
        rest: text,
        edges: Box::new([0; STRETCH + LIST_ROOM]),
        next: 0,
        len: 0,
        lister: BulkLister::default(),
    }
}

/// The iterator of [`words`].
#[derive(Clone)]
pub struct Words<'a> {
    /// The text that `edges` refers to, and the text after it. No word is partly in both.
    stretch: &'a [u8],
    rest: &'a [u8],
    /// The start and the end of each word, of which those in `next..len` are still to come.
    edges: Box<[u16; STRETCH + LIST_ROOM]>,
    next: usize,
    len: usize,
    lister: BulkLister,
}

/// Fills `edges` with the start and the end of each word of `text`, and returns the number of offsets,
/// which is even.
fn find_edges(text: &[u8], lister: &mut BulkLister, edges: &mut [u16]) -> usize {
    let (mut masks, mut len, mut was_inside) = ([0; STRETCH / 64], 0, 0);
    let (_, found) = dispatch!(super::level(), simd => {
        // The whitespace bytes all differ in their low four bits. So a byte is whitespace exactly if it
        // equals the item of this table that its low four bits pick.
        let spaces = blocks::repeat(simd, *b" \0\0\0\0\0\0\0\0\t\n\0\x0C\r\0\0");
        for_each_word(simd, text, #[inline(always)] |word, valid| {
            let inside = !spaces.swizzle_dyn_within_blocks(word & 15).simd_eq(word).to_bitmask() & valid;
            let before = inside << 1 | std::mem::replace(&mut was_inside, inside >> 63);
            (masks[len], len) = (inside ^ before, len + 1);
        });
        lister.list(simd.level(), &masks[..len], 0, edges)
    });
    // If the last word reaches the end of the text, its end may not have been listed. Otherwise `found`
    // is even, and this offset is not counted.
    edges[found] = text.len() as u16;
    found.next_multiple_of(2)
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        while self.next == self.len {
            let len = match self.rest.get(..STRETCH) {
                None => self.rest.len().checked_sub(1)?,
                Some(most) if let Some(last) = most.iter().rposition(u8::is_ascii_whitespace) => {
                    last
                }
                Some(_) => {
                    // One word fills the whole stretch.
                    let end = self.rest.iter().position(u8::is_ascii_whitespace);
                    return self.rest.split_off(..end.unwrap_or(self.rest.len()));
                }
            } + 1;
            (self.stretch, self.rest) = self.rest.split_at(len);
            // Passing a copy avoids a reference into the iterator, which would force all its fields out
            // of registers.
            let mut lister = self.lister;
            (self.next, self.len) = (0, find_edges(self.stretch, &mut lister, &mut self.edges[..]));
            self.lister = lister;
        }
        let [start, end] = *self.edges[self.next..].first_chunk()?;
        self.next += 2;
        Some(&self.stretch[start.into()..end.into()])
    }

    #[inline]
    fn fold<B, F: FnMut(B, &'a [u8]) -> B>(mut self, mut folded: B, mut fold: F) -> B {
        while let Some(first) = self.next() {
            let (stretch, edges) = (self.stretch, self.edges[self.next..self.len].as_chunks().0);
            folded = fold(folded, first);
            for &[start, end] in edges {
                folded = fold(folded, &stretch[start.into()..end.into()]);
            }
            self.next = self.len;
        }
        folded
    }
}

impl FusedIterator for Words<'_> {}

impl fmt::Debug for Words<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Words").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use crate::KeyMap;

    #[test]
    fn words_and_their_counts_agree_with_a_plain_split() {
        let mut rng = fastrand::Rng::with_seed(8);
        for case in 0..120 {
            crate::simd::TESTED_LEVEL.set(rng.choice(crate::simd::levels()));
            let gaps = *rng.choice(&[1, 3, 7, 3000]).unwrap();
            let len = if case % 4 == 0 { 64 * rng.usize(..200) } else { rng.usize(..20_000) };
            let byte = |_| match rng.u16(..gaps) {
                0 => *rng.choice(b" \t\n\x0B\x0C\r").unwrap(),
                _ => *rng.choice(b"ab0\0\xA0\x89").unwrap(),
            };
            let text: Vec<u8> = (0..len).map(byte).collect();
            let plain = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            assert!(super::words(&text).eq(plain.clone()), "case {case}");

            let (mut counts, mut expected) = (KeyMap::<u64>::new(), KeyMap::new());
            let elsewhere = [&b"not of the text"[..]];
            plain.chain(elsewhere).for_each(|word| expected.increment(word));
            counts.update_within(&text, super::words(&text).chain(elsewhere), |count| *count += 1);
            assert!(counts.iter().eq(&expected), "case {case}");
        }
    }
}
