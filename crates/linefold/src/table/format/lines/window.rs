//! Cuts a chunk into windows of lines.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::{content_start, line_at};
use crate::simd::{self, equal_bits};
use crate::table::fields::{AFTER, BEFORE};

/// The most lines in a window. The parts of this many lines that a kernel is working on fit in the L1
/// cache.
pub(in crate::table::format) const MAX_LINES: usize = 256;
/// The most bytes in a window of several lines, so that all its text fits in the L2 cache.
const MAX_BYTES: usize = 256 << 10;
/// The bytes that a kernel may load after the last line.
const PADDING: usize = 2 * AFTER;

/// Some adjacent lines of a chunk. Those that aren't blank are rows.
#[derive(Default)]
pub(in crate::table::format) struct LineWindow<'a> {
    /// The rest of the chunk, starting [`BEFORE`] bytes before the first line, or at the chunk's start
    /// if that is nearer.
    pub(in crate::table::format) text: &'a [u8],
    /// Where `text` starts in the chunk.
    pub(super) origin: usize,
    /// Where the lines are in `text`, with their line ends.
    pub(in crate::table::format) span: Range<usize>,
    /// Where each row is in `text`, without its line end.
    pub(in crate::table::format) rows: Vec<Range<usize>>,
    /// Whether all the lines are valid UTF-8.
    pub(in crate::table::format) is_utf8: bool,
}

impl<'a> LineWindow<'a> {
    /// Makes this the window of the lines from offset `start` of `chunk` on.
    ///
    /// A line that is too near either end of the chunk to be [padded](Self::is_padded) gets a window of
    /// its own, and so does one that is longer than [`MAX_BYTES`].
    pub(in crate::table::format) fn move_to(
        &mut self,
        level: Level,
        chunk: &'a [u8],
        start: usize,
    ) {
        let first = start.min(BEFORE);
        (self.origin, self.text) = (start - first, &chunk[start - first..]);
        let text = self.text;
        let padded_end = text.len().saturating_sub(PADDING).min(MAX_BYTES);
        let searched = text.get(BEFORE..padded_end).filter(|_| first == BEFORE).unwrap_or_default();
        let mut newlines = [0; MAX_LINES + 64];
        let (count, is_ascii) =
            dispatch!(level, simd => find_newlines(simd, searched, &mut newlines));

        self.rows.clear();
        self.span = first..first;
        for &newline in &newlines[..count.min(MAX_LINES)] {
            let newline = first + newline as usize;
            let end = newline - usize::from(text[newline - 1] == b'\r');
            self.add_line(self.span.end..end, newline + 1);
        }
        if count == 0 {
            let (line, next) = line_at(text, first);
            self.add_line(line, next);
        }
        self.is_utf8 = count > 0 && is_ascii || simd::is_utf8(level, text, first, self.span.end);
    }

    #[inline(always)]
    fn add_line(&mut self, line: Range<usize>, next: usize) {
        self.span.end = next;
        if self.text[line.start].is_ascii_graphic()
            || content_start(&self.text[line.clone()]).is_some()
        {
            self.rows.push(line);
        }
    }

    /// Whether the window has [`BEFORE`] bytes of text before its lines and [`PADDING`] after them.
    ///
    /// Kernels need that, since they load whole vectors around a field. It also means that every line
    /// ends in a newline.
    pub(in crate::table::format) fn is_padded(&self) -> bool {
        self.span.start == BEFORE && self.span.end + PADDING <= self.text.len()
    }
}

/// Lists the offsets of the newlines in `text`, until it has [`MAX_LINES`] of them or more. It reads
/// words of 64 bytes, and ignores a shorter rest.
///
/// Returns how many, and whether the words that it has searched are ASCII.
#[inline(always)]
fn find_newlines<S: Simd>(
    simd: S,
    text: &[u8],
    found: &mut [u32; MAX_LINES + 64],
) -> (usize, bool) {
    let (mut count, mut all_bits) = (0, u8x64::splat(simd, 0));
    for (offset, word) in (0..).step_by(64).zip(text.as_chunks::<64>().0) {
        if count >= MAX_LINES {
            break;
        }
        let word = u8x64::load_array_ref(simd, word);
        all_bits |= word;
        let newlines = equal_bits(word, b'\n');
        // Most words have one newline or none. An entry is written in both cases, which avoids a
        // branch, and is overwritten later if there was none.
        found[count] = offset + newlines.trailing_zeros();
        if newlines.count_ones() > 1 {
            for (entry, bit) in found[count..].iter_mut().zip(simd::set_bits(newlines)) {
                *entry = offset + bit as u32;
            }
        }
        count += newlines.count_ones() as usize;
    }
    (count, !all_bits.cast_signed().simd_lt(0).any_true())
}
