//! Where the rows of CSV text end.
//!
//! A line break ends a row unless it is inside quotes, and whether it is can depend on any of the
//! text before it. Everything here is built on one scan, which takes [`Quoting`] over the text and
//! gives a mask of the line breaks outside quotes for each *word* of 64 bytes.
//!
//! - [`Readings`] finds the last row end of a block before it is known whether the block starts
//!   inside quotes, so that blocks can be scanned in parallel.
//! - [`RowEnds`] keeps the masks of a whole chunk, and [`CsvRows`] iterates over its rows with them.

use std::borrow::Cow;
use std::cmp::Ordering;

use fearless_simd::{Level, dispatch};
use memchr::{memchr, memchr2, memrchr2};

use super::dialect::{is_break, line_end_len, without_trailing_returns};
use super::quoting::{MaskArrays, Quoting, WORDS_AT_ONCE, breaks_in};
use super::{Dialect, Span};
use crate::simd::{equal_bits, for_each_word};

/// What a scan finds in one word. Each mask has a bit for each of the 64 bytes.
struct WordMasks {
    /// The line breaks outside quotes.
    breaks: u64,
    /// The bytes that are in comments.
    comments: u64,
    /// The bytes at which quotes are used in an unusual way, so that [`misquoted`](super::misquoted)
    /// should check the row.
    suspicious: u64,
}

impl Quoting {
    /// Advances over `text`, and calls `visit` with `state` and the masks of each word.
    ///
    /// The state is passed by value so that it stays in registers. Variables that a closure borrows
    /// would not.
    #[inline(always)]
    fn scan<T>(
        &mut self,
        level: Level,
        text: &[u8],
        dialect: &Dialect,
        state: T,
        visit: impl Fn(&mut T, WordMasks),
    ) -> T {
        if dialect.escape.is_some() || dialect.comment.is_some() {
            self.scan_with::<T, true, true>(level, text, dialect, state, visit)
        } else if dialect.quote.is_some() {
            self.scan_with::<T, true, false>(level, text, dialect, state, visit)
        } else {
            self.scan_with::<T, false, false>(level, text, dialect, state, visit)
        }
    }

    #[inline(always)]
    fn scan_with<T, const QUOTES: bool, const EXTRAS: bool>(
        &mut self,
        level: Level,
        text: &[u8],
        dialect: &Dialect,
        state: T,
        visit: impl Fn(&mut T, WordMasks),
    ) -> T {
        dispatch!(level, simd => {
            let (mut quoting, mut state, dialect) = (*self, state, *dialect);
            let doubted = u64::from(dialect.doubts_quoted_separators()).wrapping_neg();
            let (mut masks, mut has_strays) = (MaskArrays::default(), false);
            for text in text.chunks(64 * WORDS_AT_ONCE) {
                // `read_many` gives up at a stray quote, and its words are then read a second time.
                // Text that has just had a stray is likely to have more, so it isn't tried there.
                if QUOTES
                    && !EXTRAS
                    && !std::mem::take(&mut has_strays)
                    && let Some(text) = text.first_chunk()
                    && quoting.read_many(simd, text, &dialect, &mut masks)
                {
                    for at in 0..WORDS_AT_ONCE {
                        let (breaks, suspicious) = (masks.breaks[at], masks.suspicious[at]);
                        visit(&mut state, WordMasks { breaks, comments: 0, suspicious });
                    }
                    continue;
                }
                for_each_word(simd, text, #[inline(always)] |word, valid| {
                    let (breaks, separators) = (breaks_in(word), equal_bits(word, dialect.separator));
                    let found = quoting
                        .read::<_, QUOTES, EXTRAS>(word, valid.ilog2(), &dialect, breaks, separators);
                    let suspicious = found.strays | found.text_after | separators & found.inside & doubted;
                    let (breaks, comments) = (breaks & !found.inside, found.comments);
                    visit(&mut state, WordMasks { breaks, comments, suspicious: suspicious & valid });
                    has_strays |= found.strays != 0;
                });
            }
            *self = quoting;
            state
        })
    }

    /// Advances over `text`, and returns the offset after its last line break outside quotes.
    pub(super) fn last_end(
        &mut self,
        level: Level,
        text: &[u8],
        dialect: &Dialect,
    ) -> Option<usize> {
        self.last_end_past(level, text, first_quote(text, dialect), dialect)
    }

    /// As [`last_end`](Self::last_end), for a caller that knows the offset of the first `quote`.
    fn last_end_past(
        &mut self,
        level: Level,
        text: &[u8],
        quote: usize,
        dialect: &Dialect,
    ) -> Option<usize> {
        let (mut base, mut end) = (0, 0);
        // Only a quote can change whether the text is inside quotes, so the scan can skip ahead to
        // the last line break before the first one.
        if let Some(last) = memrchr2(b'\n', b'\r', &text[..quote]) {
            *self = Self::after_break(self.is_inside());
            (base, end) = (last + 1, if self.is_inside() { 0 } else { last + 1 });
        }
        let (_, end) = self.scan(
            level,
            &text[base..],
            dialect,
            (base, end),
            #[inline(always)]
            |(base, end), WordMasks { breaks, .. }| {
                *base += 64;
                *end = if breaks == 0 { *end } else { *base - breaks.leading_zeros() as usize };
            },
        );
        (end > 0).then_some(end)
    }
}

/// Where the first quote of `text` is, or else its end.
fn first_quote(text: &[u8], dialect: &Dialect) -> usize {
    dialect.quote.and_then(|quote| memchr(quote, text)).unwrap_or(text.len())
}

/// The end of a block, read in two ways from one of its line breaks: once as if that were outside
/// quotes, and once as if it were inside.
///
/// This needs nothing from earlier blocks, so it is done in parallel. All that is left to do in input
/// order is to scan up to that line break and pick the true reading.
pub(crate) struct Readings {
    /// The offset in the block just after the line break at which both readings start.
    pub(super) from: usize,
    /// The reading that starts outside quotes, and then the one that starts inside. Each has the end
    /// of its last row, counted from `from`, and the state at the end of the block.
    pub(super) outcomes: [(Option<usize>, Quoting); 2],
}

impl Readings {
    /// Reads `block` both ways. Returns `None` if it has no line break.
    pub(super) fn of(level: Level, block: &[u8], dialect: &Dialect) -> Option<Self> {
        let starting_near = |near: usize| {
            let from = near + memchr2(b'\n', b'\r', &block[near..])? + 1;
            let quote = first_quote(&block[from..], dialect);
            let outcomes = [false, true].map(|inside| {
                let mut quoting = Quoting::after_break(inside && dialect.quote.is_some());
                (quoting.last_end_past(level, &block[from..], quote, dialect), quoting)
            });
            Some(Self { from, outcomes })
        };
        // The wrong reading usually soon meets a quote that it must take as plain text, and from
        // there on the two agree. So the last 2 KiB are tried first, and the whole block only if that
        // fails.
        let near_end = block.len().checked_sub(2048).and_then(starting_near);
        near_end.filter(Self::agree).or_else(|| starting_near(0))
    }

    /// Whether both readings find a last row end, and have the same result. It then doesn't matter
    /// which is true.
    pub(super) fn agree(&self) -> bool {
        self.outcomes[0] == self.outcomes[1] && self.outcomes[0].0.is_some()
    }
}

/// Guesses where the last row starts in `sample`, which is from the middle of a file.
///
/// The sample's first line break is either outside quotes or inside, so it is read both ways. The
/// wrong reading takes opening quotes for closing ones and the reverse, and so finds more suspicious
/// bytes. If the counts tie and reading from inside finds a different row end, no guess is made. If
/// reading from inside finds no row end, the other is believed, as rows are likelier than one very
/// long field.
pub(super) fn guess_last_row_start(
    level: Level,
    sample: &[u8],
    dialect: &Dialect,
) -> Option<usize> {
    let from = memchr2(b'\n', b'\r', sample)? + 1;
    let text = without_trailing_returns(&sample[from..]);
    let count_suspicious = |inside| {
        let add = |count: &mut u32, word: WordMasks| *count += word.suspicious.count_ones();
        Quoting::after_break(inside).scan(level, text, dialect, 0, add)
    };
    let [outside, inside] =
        [false, true].map(|inside| Quoting::after_break(inside).last_end(level, text, dialect));
    let end = match count_suspicious(true).cmp(&count_suspicious(false)) {
        Ordering::Less => inside,
        Ordering::Equal if inside.is_some() && inside != outside => None,
        _ => outside,
    };
    Some(from + end?)
}

/// The line breaks outside quotes, in text that starts at a row.
#[derive(Clone)]
pub(crate) struct RowEnds {
    /// A bit for each byte of the text, which is set if that is a line break outside quotes.
    breaks: Vec<u64>,
    /// The number of rows that are neither blank nor comments.
    rows: usize,
    /// The index and the mask of each word that has [suspicious](WordMasks::suspicious) bytes, in
    /// order.
    pub(super) suspicious: Vec<(usize, u64)>,
}

impl RowEnds {
    pub(super) fn of(level: Level, text: &[u8], dialect: &Dialect) -> Self {
        let mut breaks = vec![0; text.len().div_ceil(64)];
        let mut suspicious = Vec::new();
        let (_, _, mut rows, _) = Quoting::after_break(false).scan(
            level,
            text,
            dialect,
            (breaks.iter_mut().enumerate(), &mut suspicious, 0, 1),
            #[inline(always)]
            |(slots, suspicious, rows, after_break), word| {
                let starts = (word.breaks << 1 | *after_break) & !(word.breaks | word.comments);
                *rows += starts.count_ones() as usize;
                *after_break = word.breaks >> 63;
                if let Some((index, slot)) = slots.next() {
                    *slot = word.breaks;
                    if word.suspicious != 0 {
                        std::hint::cold_path();
                        suspicious.push((index, word.suspicious));
                    }
                }
            },
        );
        // A partial last word is padded with zeros. If the text ends in a line break, the first of
        // those has been counted as the start of a row.
        let ends_in_break = breaks.last().is_some_and(|last| last >> ((text.len() - 1) % 64) == 1);
        rows -= usize::from(ends_in_break && !text.len().is_multiple_of(64));
        Self { breaks, rows, suspicious }
    }

    /// The first line break at or after `at`.
    #[inline]
    pub(super) fn next(&self, at: usize) -> Option<usize> {
        let mut word = at / 64;
        let mut bits = self.breaks.get(word)? & u64::MAX << (at % 64);
        while bits == 0 {
            word += 1;
            bits = *self.breaks.get(word)?;
        }
        Some(word * 64 + bits.trailing_zeros() as usize)
    }

    /// The start of the row that contains the byte at offset `at`.
    pub(super) fn row_start(&self, at: usize) -> usize {
        let mut word = at / 64;
        let mut bits = self.breaks[word] & !(u64::MAX << (at % 64));
        while bits == 0 && word > 0 {
            word -= 1;
            bits = self.breaks[word];
        }
        word * 64 + 64 - bits.leading_zeros() as usize
    }
}

/// Iterates over the rows of CSV text, including blank ones and comments.
pub(crate) struct CsvRows<'t> {
    text: &'t [u8],
    comment: Option<u8>,
    ends: Cow<'t, RowEnds>,
    /// Where the next row starts.
    start: usize,
}

impl<'t> CsvRows<'t> {
    pub(super) fn new(text: &'t [u8], dialect: &Dialect, ends: Cow<'t, RowEnds>) -> Self {
        Self { text, comment: dialect.comment, ends, start: 0 }
    }

    /// The next row that is neither blank nor a comment.
    #[inline]
    pub(super) fn next_record(&mut self) -> Option<Span> {
        let (text, comment) = (self.text, self.comment);
        self.start += text[self.start..].iter().take_while(|&&byte| is_break(byte)).count();
        self.find(|row| row.end > row.start && Some(text[row.start]) != comment)
    }

    /// The number of remaining rows that are neither blank nor comments.
    pub(super) fn count_records(mut self) -> usize {
        match self.start {
            0 => self.ends.rows,
            _ => std::iter::from_fn(|| self.next_record()).count(),
        }
    }
}

impl Iterator for CsvRows<'_> {
    type Item = Span;

    #[inline]
    fn next(&mut self) -> Option<Span> {
        let start = self.start;
        let end = self.ends.next(start).unwrap_or(self.text.len());
        self.start = end + line_end_len(&self.text[end..]);
        (start < self.text.len()).then_some(Span { start, end, next: self.start })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::Row;

    #[test]
    fn many_words_at_once_read_as_single_words_do() {
        let mut rng = fastrand::Rng::with_seed(3);
        let cells = ["a,", "\"a,b\",", "\"a\"\"\nb\"\r\n", "\"\"\n", "\"a\"b,", "abc\n"];
        for case in 0..300 {
            let mut text: String = (0..2000).map(|_| *rng.choice(&cells).unwrap()).collect();
            (0..case % 3).for_each(|_| text.insert(rng.usize(..text.len()), '"'));
            // Tabs within quotes count as suspicious, and commas don't.
            let (text, dialect) = match rng.bool() {
                true => (text.replace(',', "\t"), Dialect::csv(b'\t')),
                false => (text, Dialect::csv(b',')),
            };
            // A comment mark that the text lacks changes no result, but makes the scan read one word
            // at a time.
            let by_words = Dialect { comment: Some(b'#'), ..dialect };
            for level in crate::simd::levels() {
                let [found, expected] = [dialect, by_words].map(|dialect| {
                    let RowEnds { breaks, rows, suspicious } =
                        RowEnds::of(level, text.as_bytes(), &dialect);
                    (breaks, rows, suspicious)
                });
                assert!(found == expected, "case {case}, {level:?}");
            }
        }
    }

    #[test]
    fn the_scan_finds_the_rows_of_the_plain_parser() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..4000 {
            let alphabets =
                [&b"\"\",\n\ra\\\\#"[..], b"\",\naaaaaaaaaaaa\\#", b"\\\\\\\\\\\\\",\n"];
            let alphabet = rng.choice(alphabets).unwrap();
            let text: Vec<u8> =
                (0..rng.usize(..300)).map(|_| *rng.choice(alphabet).unwrap()).collect();
            let dialect = Dialect {
                quote: (rng.u8(..8) > 0).then_some(b'"'),
                escape: rng.bool().then_some(b'\\'),
                comment: rng.bool().then_some(b'#'),
                ..Dialect::csv(b',')
            };
            let (mut expected, mut row, mut at) = (Vec::new(), Row::default(), 0);
            while at < text.len() {
                row.read(&text[at..], &dialect, 0);
                expected.extend((row.end > 0 && row.width > 0).then_some(at..at + row.end));
                at += row.len;
            }
            let case = format!("{} in {dialect:?}", text.escape_ascii());
            for level in crate::simd::levels() {
                let ends = RowEnds::of(level, &text, &dialect);
                let mut rows = CsvRows::new(&text, &dialect, Cow::Borrowed(&ends));
                let found = std::iter::from_fn(|| rows.next_record()).map(|row| row.start..row.end);
                assert_eq!(
                    (found.collect(), ends.rows),
                    (expected.clone(), expected.len()),
                    "{case}"
                );

                let (mut quoting, middle) = (Quoting::after_break(false), rng.usize(..=text.len()));
                let first = quoting.last_end(level, &text[..middle], &dialect);
                let second = quoting.last_end(level, &text[middle..], &dialect);
                let last = (0..text.len()).rfind(|&at| ends.next(at) == Some(at));
                assert_eq!(
                    second.map(|end| middle + end).or(first),
                    last.map(|at| at + 1),
                    "{case}"
                );
            }
        }
    }
}
