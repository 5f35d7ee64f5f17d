//! The scan of rows whose fields are parted by runs of blanks. Its marks are the bytes at which a gap
//! between fields starts or ends, so that each field has two.

use fearless_simd::{prelude::*, u8x64};

use super::{Lists, ScanResult, Scanner, WORD, shift_in};
use crate::frame::{BOM, Quoting, fill};
use crate::simd::equal_bits;
use crate::table::fields::BEFORE;

impl Scanner<'_> {
    /// Fills in the masks for the `len` bytes from `text[BEFORE]` on, as `mark_fields` does for rows
    /// with a separator. With `FULL` it handles quotes, escapes and comments, and stops at a BOM.
    #[inline(always)]
    pub(super) fn mark_words<S: Simd, const FULL: bool>(
        &mut self,
        simd: S,
        text: &[u8],
        len: usize,
    ) -> ScanResult {
        let (dialect, (newline, other_break)) = (self.dialect, self.line_ends());
        let Lists { masks, escapes, .. } = &mut self.lists;
        let (mut seen, mut quoting) = (ScanResult::default(), Quoting::after_break(false));
        let mut highest = u8x64::splat(simd, 0);
        // The minimum of the text XOR the quote. It has a zero if the text has a quote.
        let mut nearest = u8x64::splat(simd, u8::MAX);
        // The carries of the masks that are shifted: each is the last bit of that mask in the
        // previous word.
        let (mut was_return, mut was_gap, mut was_leading) = (0, 1, 1);
        let words = text[BEFORE..][..len].as_chunks::<WORD>().0.iter();
        for ((word, mask), escapes) in words.zip(masks).zip(escapes) {
            let word = u8x64::load_array_ref(simd, word);
            highest = highest.max(word);
            let (newlines, returns) = (equal_bits(word, newline), equal_bits(word, other_break));
            let blanks = (word.simd_eq(b' ') | word.simd_eq(b'\t')).to_bitmask();
            let breaks = newlines | returns;
            let found = quoting.read::<S, FULL, FULL>(word, 63, &dialect, breaks, blanks);
            let mut irregular = shift_in(returns, &mut was_return) & !newlines;
            let gaps = breaks | found.separators | found.comments;
            let edges = gaps ^ shift_in(gaps, &mut was_gap);
            if FULL {
                irregular |= found.text_after | breaks & found.inside;
                irregular |= equal_bits(word, BOM[0]) & edges;
                seen.quotes |= found.quotes;
                seen.unquoted |= edges & !gaps & !found.quotes;
                *escapes = found.doubled | found.escaped;
                seen.escapes |= *escapes;
            } else {
                nearest = nearest.min(word ^ dialect.quote.unwrap_or(0));
            }
            if irregular != 0 {
                seen.irregular = true;
                break;
            }
            // `leading` runs from each line's start to its first field, or to its newline if it has
            // none. So a newline that it covers ends a blank line or a comment, which is not counted
            // as a row.
            let stops = !gaps | newlines;
            let leading = fill(newlines << 1 | was_leading, stops);
            was_leading = (newlines | leading & !stops) >> 63;
            seen.rows += (newlines & !leading).count_ones() as usize;
            *mask = edges;
            seen.bytes += WORD;
        }
        seen.highest_byte = highest.as_slice().iter().copied().max().unwrap_or(0);
        seen.unhandled = nearest.simd_eq(0).any_true() && dialect.quote.is_some();
        seen
    }

    /// The index of the first scanned row that has the wrong number of fields, or `None` if all are
    /// right.
    pub(super) fn first_ragged_word_row(&self, text: &[u8]) -> Option<usize> {
        let (ScanResult { rows, marks: len, bytes, .. }, (newline, other_break)) =
            (self.seen, self.line_ends());
        let scanned = &text[..text.len().min(BEFORE + bytes)];
        let ends_its_line = |row: &[u16]| {
            let mut rest = scanned[usize::from(row[row.len() - 1])..].iter();
            rest.find(|&&byte| byte == newline || !(b" \t".contains(&byte) || byte == other_break))
                == Some(&newline)
        };
        let listed = || self.lists.marks[1..=len].chunks_exact(self.stride);
        // Usually the newline comes directly after the last field, which is quicker to check.
        let last_marks = self.lists.marks[..=len].iter().step_by(self.stride).skip(1).take(rows);
        let are_tight =
            || last_marks.fold(true, |all, &end| all & (text[usize::from(end)] == newline));
        // `rows` lines have fields. If each of the first `rows` groups of marks ends a line, no group
        // can span two lines, so each line has the right number of fields.
        if listed().len() >= rows && (are_tight() || listed().take(rows).all(ends_its_line)) {
            return None;
        }
        let is_whole = |row: &&[u16]| {
            ends_its_line(row) && !text[row[0].into()..row[row.len() - 1].into()].contains(&newline)
        };
        Some(listed().take_while(is_whole).count())
    }
}
