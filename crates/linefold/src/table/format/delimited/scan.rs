//! The vector pass that finds the fields of a window of rows.
//!
//! It lists separators and newlines together. If the window has `rows` newlines, and they are every
//! `width`th entry of that list, then each row has `width` fields. Otherwise the window ends before the
//! first row that differs, which goes to [`plain`](super::plain).

use std::cell::Cell;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::plain::Dialect;
use crate::simd::{Density, Lister, equal_bits, running_parity};
use crate::table::fields::{AFTER, BEFORE, Spans, trimmed};

const WORD: usize = 64;
/// A window's offsets must fit in 16 bits.
const MAX_BYTES: usize = (1 << 16) - 2 * WORD;
const MIN_BYTES: usize = 2048;
/// With more rows than this, half a window keeps more of their columns in the cache.
const MANY_ROWS: usize = 1500;
/// With this much room, any `u16` is a place to list a word's marks, and needs no check.
const ROOM: usize = (1 << 16) + WORD;

/// What a scan looks for. Each costs more than the one before, and is used once it is needed.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Syntax {
    Bare,
    Returns,
    Quotes,
}

/// What a scan saw. The masks only matter for being zero or not.
#[derive(Clone, Copy, Default)]
struct Seen {
    bytes: usize,
    marks: usize,
    rows: usize,
    non_ascii: bool,
    /// A quote or carriage return, in a scan that does not handle it.
    unhandled: bool,
    /// Whether it stopped at something that only the plain parser can judge.
    irregular: bool,
    /// Separators and newlines that don't take turns.
    unpaired: u64,
    crlf: u64,
    lf: u64,
    quotes: u64,
    /// The starts of fields that have no quotes, in a scan that looks for them.
    bare: u64,
    escapes: u64,
}

/// Finds the fields of one window after another.
pub(in crate::table) struct Scanner {
    level: Level,
    dialect: Dialect,
    width: usize,
    syntax: Syntax,
    /// The offset before the first row, and then the offset after each field.
    marks: Vec<u16>,
    /// How much the next scan covers: less after a bad row, as all that lies beyond one is wasted.
    stretch: usize,
    seen: Seen,
}

thread_local! {
    /// The list of a thread's last scanner, which is too large to make anew for each chunk.
    static SPARE: Cell<Vec<u16>> = Cell::default();
}

impl Drop for Scanner {
    fn drop(&mut self) {
        // A thread that is ending has no use for it.
        let _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.marks)));
    }
}

impl Scanner {
    pub(in crate::table) fn new(level: Level, dialect: Dialect, width: usize) -> Self {
        let mut marks = SPARE.try_with(Cell::take).unwrap_or_default();
        // The last row's worth is slack for `pick`.
        let len = 1 + ROOM + width.min(MAX_BYTES);
        if marks.len() < len {
            marks = vec![0; len];
        }
        let (syntax, seen) = (Syntax::Bare, Seen::default());
        Self { level, dialect, width, syntax, marks, stretch: MAX_BYTES, seen }
    }

    /// Scans rows from `text[BEFORE..]`, keeping clear of the last [`AFTER`] bytes.
    ///
    /// Returns whether the row after them needs the plain parser.
    pub(in crate::table) fn scan(&mut self, text: &[u8]) -> bool {
        let body = text.get(BEFORE..text.len().saturating_sub(AFTER)).unwrap_or_default();
        let body = &body[..body.len().min(self.stretch)];
        self.marks[0] = BEFORE as u16 - 1;
        loop {
            self.seen = match self.syntax {
                Syntax::Bare => {
                    dispatch!(self.level, simd => self.mark::<_, false, false>(simd, body))
                }
                Syntax::Returns => {
                    dispatch!(self.level, simd => self.mark::<_, true, false>(simd, body))
                }
                Syntax::Quotes => {
                    dispatch!(self.level, simd => self.mark::<_, true, true>(simd, body))
                }
            };
            if !self.seen.unhandled {
                break;
            }
            self.syntax =
                if self.syntax == Syntax::Bare { Syntax::Returns } else { Syntax::Quotes };
        }
        if self.all_rows_are_whole(text) {
            let most = if self.seen.rows > MANY_ROWS { MAX_BYTES / 2 } else { MAX_BYTES };
            self.stretch = most.min(2 * self.stretch);
            return self.seen.irregular || self.seen.rows == 0;
        }
        let is_whole = |row: &&[u16]| {
            row.iter().position(|&mark| text[usize::from(mark)] == b'\n') == Some(row.len() - 1)
        };
        let rows = self.marks[1..=self.seen.marks].chunks_exact(self.width);
        self.seen.rows = rows.take_while(is_whole).count();
        self.stretch = (2 * self.row_start(self.seen.rows)).clamp(MIN_BYTES, MAX_BYTES);
        true
    }

    #[inline(always)]
    fn mark<S: Simd, const RETURNS: bool, const QUOTES: bool>(
        &mut self,
        simd: S,
        body: &[u8],
    ) -> Seen {
        let (separator, marks) = (self.dialect.separator, &mut self.marks[1..][..ROOM]);
        let newlines_in_quotes = if self.dialect.quoted_newlines { 0 } else { u64::MAX };
        let density = Density::like(self.seen.marks, self.seen.bytes);
        let mut lister = Lister::new(simd, density, BEFORE as u16);
        let mut seen = Seen::default();
        let mut all_bits = u8x64::splat(simd, 0);
        let mut nearest = u8x64::splat(simd, u8::MAX);
        // The last bit of the word before, for each mask that is shifted.
        let (mut was_return, mut was_end, mut was_closing, mut was_inside) = (0, 1, 0, 0);
        for word in body.as_chunks::<WORD>().0 {
            let word = u8x64::load_array_ref(simd, word);
            all_bits |= word;
            let mut newlines = equal_bits(word, b'\n');
            let mut ends = newlines | equal_bits(word, separator);
            let (mut returns, mut irregular) = (0, 0);
            if RETURNS {
                returns = equal_bits(word, b'\r');
            } else {
                nearest = nearest.min(word ^ b'\r');
            }
            if QUOTES {
                let quotes = equal_bits(word, b'"');
                let inside = running_parity(simd, quotes) ^ was_inside;
                was_inside = (inside.cast_signed() >> 63).cast_unsigned();
                irregular |= (newlines | returns) & inside & newlines_in_quotes;
                (newlines, returns) = (newlines & !inside, returns & !inside);
                ends &= !inside;
                let after_end = shift_in(ends, &mut was_end);
                let after_closing = shift_in(quotes & !inside, &mut was_closing);
                irregular |= quotes & inside & !(after_end | after_closing);
                irregular |= after_closing & !(ends | returns | quotes);
                seen.escapes |= after_closing & quotes;
                seen.quotes |= quotes;
                seen.bare |= after_end & !quotes;
            } else {
                nearest = nearest.min(word ^ b'"');
            }
            if RETURNS {
                let after_return = shift_in(returns, &mut was_return);
                irregular |= after_return & !newlines;
                seen.lf |= newlines & !after_return;
                seen.crlf |= after_return;
            }
            if irregular != 0 {
                seen.irregular = true;
                break;
            }
            // Newlines less separators: that has ones from each separator up to the next newline.
            let values = (newlines << 1).wrapping_sub(ends).wrapping_sub(seen.marks as u64 & 1);
            seen.unpaired |= ends & !(values ^ newlines);
            seen.rows += newlines.count_ones() as usize;
            seen.marks += lister.list(ends, &mut marks[usize::from(seen.marks as u16)..]);
            seen.bytes += WORD;
        }
        seen.non_ascii = all_bits.simd_ge(0x80).any_true();
        seen.unhandled = nearest.simd_eq(0).any_true();
        seen
    }

    fn all_rows_are_whole(&self, text: &[u8]) -> bool {
        let Seen { rows, marks, unpaired, .. } = self.seen;
        match self.width {
            1 => marks == rows,
            2 => unpaired == 0,
            width => {
                let mut ends = self.marks.iter().step_by(width).skip(1).take(rows);
                rows <= marks / width && ends.all(|&end| text[usize::from(end)] == b'\n')
            }
        }
    }

    /// Where `row` starts in the scanned text. The row after the last gives the window's end.
    #[inline]
    pub(super) fn row_start(&self, row: usize) -> usize {
        usize::from(self.marks[row * self.width]) + 1
    }

    pub(in crate::table) fn rows(&self) -> usize {
        self.seen.rows
    }

    pub(super) fn is_ascii(&self) -> bool {
        !self.seen.non_ascii
    }

    /// Puts field `position` of each row in `spans`.
    pub(super) fn column(&self, text: &[u8], position: usize, trim: bool, spans: &mut Spans) {
        let Seen { rows, crlf, lf, quotes, bare, escapes, .. } = self.seen;
        let (starts, ends) = spans.reset(rows);
        let returns = crlf != 0 && position + 1 == self.width;
        let cut = u32::from(returns && lf == 0);
        let marks = &self.marks[position..];
        // Constant widths let the compiler use vectors.
        dispatch!(self.level, _ => match self.width {
            1 => pick(marks, 1, cut, starts, ends),
            2 => pick(marks, 2, cut, starts, ends),
            3 => pick(marks, 3, cut, starts, ends),
            width => pick(marks, width, cut, starts, ends),
        });
        if returns && lf != 0 {
            for end in ends.iter_mut() {
                *end -= u32::from(text[*end as usize - 1] == b'\r' && text[*end as usize] == b'\n');
            }
        }
        if trim {
            for (start, end) in starts.iter_mut().zip(ends.iter_mut()) {
                let kept = trimmed(text, *start as usize..*end as usize);
                (*start, *end) = (kept.start as u32, kept.end as u32);
            }
        }
        if quotes != 0 && bare == 0 {
            starts.iter_mut().for_each(|start| *start += 1);
            ends.iter_mut().for_each(|end| *end -= 1);
        } else if quotes != 0 {
            for (start, end) in starts.iter_mut().zip(ends) {
                let quoted = u32::from(text[*start as usize] == b'"');
                (*start, *end) = (*start + quoted, *end - quoted);
            }
        }
        spans.pad();
        if escapes != 0 {
            unescape(text, spans);
        }
    }
}

#[inline(always)]
fn pick(marks: &[u16], width: usize, cut: u32, starts: &mut [u32], ends: &mut [u32]) {
    let rows = marks.chunks_exact(width).zip(marks[1..].chunks_exact(width));
    for ((start, end), (before, after)) in starts.iter_mut().zip(ends).zip(rows) {
        (*start, *end) = (u32::from(before[0]) + 1, u32::from(after[0]) - cut);
    }
}

/// Replaces the fields by copies with single quotes, if any has doubled ones.
fn unescape(text: &[u8], spans: &mut Spans) {
    let escaped = |field: &[u8]| memchr::memchr(b'"', field).is_some();
    if spans.fields(text).iter().any(escaped) {
        let originals = std::mem::take(spans);
        spans.start_copies();
        for field in originals.fields(text).iter() {
            spans.push(|copies| super::plain::push_unescaped(field, copies));
        }
        spans.finish_copies();
    }
}

/// Moves `bits` on by one byte, through `carry`.
#[inline(always)]
fn shift_in(bits: u64, carry: &mut u64) -> u64 {
    bits << 1 | std::mem::replace(carry, bits >> 63)
}
