//! Cuts a chunk into windows of lines.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::{content_start, line_at};
use crate::simd::{self, equal_bits};
use crate::table::fields::{AFTER, BEFORE};

/// The most lines in a window. What a kernel touches of so many stays in a core's first cache.
pub(in crate::table::format) const MAX_LINES: usize = 256;
/// The most bytes in a window of several lines, so that it stays in the second.
const MAX_BYTES: usize = 256 << 10;
/// The bytes that a kernel may load after the last line.
const PADDING: usize = 2 * AFTER;

/// Some adjacent lines of a chunk. Those that aren't blank are rows.
#[derive(Default)]
pub(in crate::table::format) struct LineWindow<'a> {
    /// The chunk from [`BEFORE`] bytes before the first line on, or else from its start.
    pub(in crate::table::format) text: &'a [u8],
    /// Where `text` starts in the chunk.
    pub(super) origin: usize,
    /// Where the lines are in `text`, with their line ends.
    pub(in crate::table::format) span: Range<usize>,
    /// Where each row is in `text`, without its line end.
    pub(in crate::table::format) rows: Vec<Range<usize>>,
    pub(in crate::table::format) is_utf8: bool,
}

impl<'a> LineWindow<'a> {
    /// Moves to the lines from `start` on. Near an end of the chunk that is just one.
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

    /// Whether kernels can work on the window: each line has a newline, and there is text around them.
    pub(in crate::table::format) fn is_padded(&self) -> bool {
        self.span.start == BEFORE && self.span.end + PADDING <= self.text.len()
    }
}

/// Lists the newlines in the whole words of `text`, until it has [`MAX_LINES`] of them or more.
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
        // Most words have one or none. To write an entry either way takes no branch.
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
