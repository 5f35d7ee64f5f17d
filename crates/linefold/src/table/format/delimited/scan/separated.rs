//! The scan of rows whose fields are parted by one separator.

use fearless_simd::{dispatch, prelude::*, u8x64};

use super::{Lists, ScanResult, Scanner, WORD, shift_in};
use crate::frame::{BOM, Dialect, Quoting, fill, is_break};
use crate::simd::{equal_bits, gather, set_bits};
use crate::table::fields::BEFORE;

impl Scanner<'_> {
    /// Fills in the masks for the whole words among the `len` bytes from `text[BEFORE]` on. It stops
    /// before the first word that has something that only the plain parser can judge.
    ///
    /// `RETURNS` and `QUOTES` say whether it handles CRLF and quotes. If it meets one that it doesn't
    /// handle, it sets `unhandled`, and its masks are of no use. With `EXTRAS` it handles escapes and
    /// trailing separators, and skips comments, blank lines, BOMs and repeated headers.
    #[inline(always)]
    pub(super) fn mark_fields<
        S: Simd,
        const RETURNS: bool,
        const QUOTES: bool,
        const EXTRAS: bool,
    >(
        &mut self,
        simd: S,
        text: &[u8],
        len: usize,
    ) -> ScanResult {
        let (dialect, (newline, other_break)) = (self.dialect, self.line_ends());
        let (header, allows_trailing_separator) = (self.header, self.allows_trailing_separator);
        let Lists { masks, newlines: line_masks, escapes, late_starts, .. } = &mut self.lists;
        let quote = dialect.quote.unwrap_or(other_break);
        let doubted_breaks = u64::from(!dialect.multiline).wrapping_neg();
        let doubted_separators = u64::from(dialect.doubts_quoted_separators()).wrapping_neg();
        let (mut seen, mut quoting) = (ScanResult::default(), Quoting::after_break(false));
        let mut highest = u8x64::splat(simd, 0);
        // The minimum of the text XOR each of the two unhandled bytes. It has a zero if the text has
        // that byte, which takes only one test, after the loop.
        let mut nearest = [u8x64::splat(simd, u8::MAX); 2];
        // The carries of the masks that are shifted: each is the last bit of that mask in the
        // previous word.
        let (mut was_return, mut was_end, mut was_newline) = (0, 1, 1);
        let (mut was_skipped, mut was_trailing) = (0, 0);
        let words = text[BEFORE..][..len].as_chunks::<WORD>().0.iter();
        for ((word, masks), escapes) in words.zip(masks.iter_mut().zip(line_masks)).zip(escapes) {
            gather::prefetch(word, 16 * WORD);
            let (word, base) = (u8x64::load_array_ref(simd, word), BEFORE + seen.bytes);
            highest = highest.max(word);
            let mut newlines = equal_bits(word, newline);
            let separators = equal_bits(word, dialect.separator);
            let (mut returns, mut irregular) = (0, 0);
            if RETURNS {
                returns = equal_bits(word, other_break);
            } else {
                nearest[0] = nearest[0].min(word ^ other_break);
            }
            let breaks = newlines | returns;
            let found = quoting.read::<S, QUOTES, EXTRAS>(word, 63, &dialect, breaks, separators);
            if QUOTES {
                irregular |= found.text_after
                    | (breaks & doubted_breaks | separators & doubted_separators) & found.inside;
                if found.strays != 0 {
                    irregular |= u64::from(may_open_a_field(found.strays, text, base, &dialect));
                }
                (newlines, returns) = (newlines & !found.inside, returns & !found.inside);
                seen.quotes |= found.quotes;
                seen.unquoted |=
                    shift_in(newlines | found.separators, &mut was_end) & !found.quotes;
            } else {
                nearest[1] = nearest[1].min(word ^ quote);
            }
            if QUOTES || EXTRAS {
                *escapes = found.doubled | found.escaped;
                seen.escapes |= *escapes;
            }
            let mut after_return = 0;
            if RETURNS {
                after_return = shift_in(returns, &mut was_return);
                irregular |= after_return & !newlines;
                seen.lf |= newlines & !after_return;
                seen.crlf |= after_return;
            }
            let mut ends = newlines | found.separators;
            if EXTRAS {
                let line_starts = shift_in(newlines, &mut was_newline);
                let mut skips = line_starts & (found.comments | newlines | returns);
                // Lines whose first bytes could be those of a BOM or of the header get a closer look.
                let mut marked = word.simd_eq(BOM[0]);
                if let &[first, second, ..] = header {
                    let next = u8x64::from_slice(simd, &text[base + 1..][..WORD]);
                    marked |= word.simd_eq(first) & next.simd_eq(second);
                }
                let (marked, mut boms) = (marked.to_bitmask() & line_starts, 0);
                if marked != 0 {
                    let classes = classify_line_starts(marked, &text[base..], header, &dialect);
                    (skips, boms, irregular) =
                        (skips | classes[0], classes[1], irregular | classes[2]);
                }
                if skips | was_skipped | boms != 0 {
                    // A skipped line loses all of its marks, and the row after it gets a late start.
                    let skipped = fill(skips | was_skipped, newlines);
                    was_skipped = (skipped & !newlines) >> 63;
                    let before_rows = skipped & newlines | boms;
                    (newlines, ends) = (newlines & !skipped, ends & !skipped);
                    for bit in set_bits(before_rows) {
                        let row = seen.rows as u32 + (newlines & !(u64::MAX << bit)).count_ones();
                        let len = if boms >> bit & 1 == 1 { BOM.len() } else { 1 };
                        late_starts.push((row as u16, (base + bit + len) as u16));
                    }
                }
                if allows_trailing_separator {
                    let line_ends = (newlines | returns) & !after_return;
                    let next_is_end = u64::from(is_break(text[base + WORD])) << 63;
                    let trailing = ends & !newlines & (line_ends >> 1 | next_is_end);
                    seen.no_trailing_separator |=
                        line_ends & !shift_in(trailing, &mut was_trailing);
                    ends ^= trailing;
                }
            }
            if irregular != 0 {
                seen.irregular = true;
                break;
            }
            seen.rows += newlines.count_ones() as usize;
            (*masks.0, *masks.1) = (ends, newlines);
            seen.bytes += WORD;
        }
        seen.highest_byte = highest.as_slice().iter().copied().max().unwrap_or(0);
        seen.unhandled = nearest[0].min(nearest[1]).simd_eq(0).any_true();
        seen
    }

    /// Whether the scanned separators and newlines take turns, so that each row has two fields.
    pub(super) fn are_all_pairs(&self) -> bool {
        let Lists { masks, newlines, .. } = &self.lists;
        dispatch!(self.level, _ => {
            let (mut unpaired, mut in_value) = (0, 0);
            for (&ends, &newlines) in masks[..self.seen.bytes / WORD].iter().zip(newlines) {
                // This is the newlines minus the separators, with `in_value` as the borrow from the
                // last word. If they take turns, it has ones from each separator up to just before
                // the next newline. So it must be 1 at each separator, and 0 at each newline.
                let values = (newlines << 1).wrapping_sub(ends).wrapping_sub(in_value);
                in_value ^= u64::from(ends.count_ones()) & 1;
                unpaired |= ends & !(values ^ newlines);
            }
            unpaired == 0
        })
    }

    /// The index of the first scanned row that has the wrong number of fields, or `None` if all are
    /// right.
    pub(super) fn first_ragged_row(&self, text: &[u8]) -> Option<usize> {
        let (ScanResult { rows, marks: len, .. }, marks) = (self.seen, &self.lists.marks);
        let is_newline = |&mark: &u16| text[usize::from(mark)] == self.dialect.newline;
        let are_all_whole = match self.width {
            1 => len == rows,
            2 => self.are_all_pairs(),
            // Thinning has overwritten the masks, and would have succeeded if all rows were whole.
            _ if self.thinning.is_some() => false,
            width if rows > len / width => false,
            width => {
                // Each row's last mark must be a newline. That is looked up in the masks, which are still
                // in the nearest cache, where the text may not be.
                let (newlines, marks) = (&self.lists.newlines[..], &marks[1..=rows * width]);
                let ends =
                    marks.chunks_exact(width).map(|row| usize::from(row[width - 1]) - BEFORE);
                ends.fold(1, |all, at| all & newlines[at / WORD] >> (at % WORD)) == 1
            }
        };
        let is_whole = |row: &&[u16]| row.iter().position(is_newline) == Some(row.len() - 1);
        let count = || marks[1..=len].chunks_exact(self.width).take_while(is_whole).count();
        (!are_all_whole).then(count)
    }
}

/// Whether one of the stray quotes in the word at `base` has only blanks or a BOM before it in its
/// field. The plain parser takes such a quote as an opening one, so the scan must stop.
#[cold]
fn may_open_a_field(strays: u64, text: &[u8], base: usize, dialect: &Dialect) -> bool {
    set_bits(strays).any(|bit| {
        let before = &text[BEFORE..base + bit];
        let is_blank = |byte: &&u8| b" \t".contains(byte) && **byte != dialect.separator;
        match &before[..before.len() - before.iter().rev().take_while(is_blank).count()] {
            [] => true,
            rest @ &[.., last] => {
                last == dialect.separator || is_break(last) || rest.ends_with(BOM)
            }
        }
    })
}

/// Classifies the lines that start at the `bits` of `text`. Returns three masks: the lines that
/// repeat the `header`, those that are a BOM and an ordinary row, and those that have something after
/// a BOM that needs the plain parser. Any other line is in none of them.
#[inline(always)]
fn classify_line_starts(bits: u64, text: &[u8], header: &[u8], dialect: &Dialect) -> [u64; 3] {
    let mut classes = [0; 3];
    for bit in set_bits(bits) {
        let after_bom = text[bit..].strip_prefix(BOM);
        if !header.is_empty() && after_bom.unwrap_or(&text[bit..]).starts_with(header) {
            classes[0] |= 1 << bit;
        } else if let Some(&[first, ..]) = after_bom {
            let is_plain = first > b' ' && first != BOM[0] && !dialect.reserves(first);
            classes[if is_plain { 1 } else { 2 }] |= 1 << bit;
        }
    }
    classes
}
