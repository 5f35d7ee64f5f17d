//! Where the rows of CSV text end.

use std::borrow::Cow;
use std::cmp::Ordering;

use fearless_simd::{Level, dispatch};
use memchr::{memchr, memchr2, memrchr2};

use super::dialect::{before_returns, is_break, line_end_len};
use super::quoting::{BLOCK, Block, Quoting, breaks_in};
use super::{Dialect, Span};
use crate::simd::{equal_bits, for_each_word};

/// What a scan finds in 64 bytes.
struct Word {
    /// The line breaks outside quotes.
    breaks: u64,
    comments: u64,
    /// Where quotes are used in a way that [`misquoted`](super::misquoted) should look at.
    odd: u64,
}

impl Quoting {
    /// Folds each 64 bytes of `text` into `state`.
    ///
    /// State that is passed by value stays in registers, where what a closure borrows would not.
    #[inline(always)]
    fn scan<T>(
        &mut self,
        level: Level,
        text: &[u8],
        dialect: &Dialect,
        state: T,
        visit: impl Fn(&mut T, Word),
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
        visit: impl Fn(&mut T, Word),
    ) -> T {
        dispatch!(level, simd => {
            let (mut quoting, mut state, dialect) = (*self, state, *dialect);
            let doubted = u64::from(dialect.doubts_quoted_separators()).wrapping_neg();
            let (mut block, mut has_strays) = (Block::default(), false);
            for text in text.chunks(64 * BLOCK) {
                // Text that had strays is likely to have more, and then a block would be read twice.
                if QUOTES
                    && !EXTRAS
                    && !std::mem::take(&mut has_strays)
                    && let Some(text) = text.first_chunk()
                    && quoting.read_block(simd, text, &dialect, &mut block)
                {
                    for at in 0..BLOCK {
                        visit(&mut state, Word { breaks: block.breaks[at], comments: 0, odd: block.odd[at] });
                    }
                    continue;
                }
                for_each_word(simd, text, #[inline(always)] |word, valid| {
                    let (breaks, separators) = (breaks_in(word), equal_bits(word, dialect.separator));
                    let found = quoting
                        .read::<_, QUOTES, EXTRAS>(word, valid.ilog2(), &dialect, breaks, separators);
                    let odd = found.strays | found.text_after | separators & found.inside & doubted;
                    let (breaks, comments) = (breaks & !found.inside, found.comments);
                    visit(&mut state, Word { breaks, comments, odd: odd & valid });
                    has_strays |= found.strays != 0;
                });
            }
            *self = quoting;
            state
        })
    }

    /// Moves over `text`, and returns the offset after its last line break outside quotes.
    pub(super) fn last_end(
        &mut self,
        level: Level,
        text: &[u8],
        dialect: &Dialect,
    ) -> Option<usize> {
        self.last_end_past(level, text, first_quote(text, dialect), dialect)
    }

    /// The same, given where the first `quote` is.
    fn last_end_past(
        &mut self,
        level: Level,
        text: &[u8],
        quote: usize,
        dialect: &Dialect,
    ) -> Option<usize> {
        let (mut base, mut end) = (0, 0);
        // Up to the last line break before any quote, nothing can change whether text is inside.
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
            |(base, end), Word { breaks, .. }| {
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

/// A block's end, read both ways: as if a line break in it were outside quotes, and inside.
///
/// That needs nothing of earlier blocks, so it is done in parallel. Picking the true reading is quick.
pub(crate) struct Readings {
    /// The block's offset after that line break.
    pub(super) from: usize,
    /// The last row's end, counted from `from`, and the state after the block.
    pub(super) outcomes: [(Option<usize>, Quoting); 2],
}

impl Readings {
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
        // The wrong reading soon meets a quote that it must take as text, and from there on both agree.
        let near_end = block.len().checked_sub(2048).and_then(starting_near);
        near_end.filter(Self::agree).or_else(|| starting_near(0))
    }

    pub(super) fn agree(&self) -> bool {
        self.outcomes[0] == self.outcomes[1] && self.outcomes[0].0.is_some()
    }
}

/// Where the last row probably starts in `sample`, which is from the middle of a file.
///
/// Its first line break is either outside quotes or inside. The wrong reading takes opening quotes for
/// closing ones and the reverse, and so finds more of them in odd places. If they tie and both find rows,
/// no guess is made. If only the first finds rows, that is likelier than one very long field.
pub(super) fn guess_last_row_start(
    level: Level,
    sample: &[u8],
    dialect: &Dialect,
) -> Option<usize> {
    let from = memchr2(b'\n', b'\r', sample)? + 1;
    let text = before_returns(&sample[from..]);
    let oddities = |inside| {
        let add = |count: &mut u32, word: Word| *count += word.odd.count_ones();
        Quoting::after_break(inside).scan(level, text, dialect, 0, add)
    };
    let [outside, inside] =
        [false, true].map(|inside| Quoting::after_break(inside).last_end(level, text, dialect));
    let end = match oddities(true).cmp(&oddities(false)) {
        Ordering::Less => inside,
        Ordering::Equal if inside.is_some() && inside != outside => None,
        _ => outside,
    };
    Some(from + end?)
}

/// The line breaks outside quotes, in text that starts at a row.
#[derive(Clone)]
pub(crate) struct RowEnds {
    /// One bit for each byte.
    breaks: Vec<u64>,
    /// The rows that are neither blank nor comments.
    rows: usize,
    /// The index of each word that has odd quotes, and their bits.
    pub(super) odd: Vec<(usize, u64)>,
}

impl RowEnds {
    pub(super) fn of(level: Level, text: &[u8], dialect: &Dialect) -> Self {
        let mut breaks = vec![0; text.len().div_ceil(64)];
        let mut odd = Vec::new();
        let (_, _, mut rows, _) = Quoting::after_break(false).scan(
            level,
            text,
            dialect,
            (breaks.iter_mut().enumerate(), &mut odd, 0, 1),
            #[inline(always)]
            |(slots, odd, rows, after_break), word| {
                let starts = (word.breaks << 1 | *after_break) & !(word.breaks | word.comments);
                *rows += starts.count_ones() as usize;
                *after_break = word.breaks >> 63;
                if let Some((index, slot)) = slots.next() {
                    *slot = word.breaks;
                    if word.odd != 0 {
                        std::hint::cold_path();
                        odd.push((index, word.odd));
                    }
                }
            },
        );
        // The padding of the last word is no row.
        let ends_in_break = breaks.last().is_some_and(|last| last >> ((text.len() - 1) % 64) == 1);
        rows -= usize::from(ends_in_break && !text.len().is_multiple_of(64));
        Self { breaks, rows, odd }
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

    /// Where the row starts that has the byte `at`.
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

/// The rows of CSV text, blank ones and comments too.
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
    fn blocks_read_as_their_words_do() {
        let mut rng = fastrand::Rng::with_seed(3);
        let pieces = ["a,", "\"a,b\",", "\"a\"\"\nb\"\r\n", "\"\"\n", "\"a\"b,", "abc\n"];
        for case in 0..300 {
            let mut text: String = (0..2000).map(|_| *rng.choice(&pieces).unwrap()).collect();
            (0..case % 3).for_each(|_| text.insert(rng.usize(..text.len()), '"'));
            // Tabs within quotes count as odd, and commas don't.
            let (text, dialect) = match rng.bool() {
                true => (text.replace(',', "\t"), Dialect::csv(b'\t')),
                false => (text, Dialect::csv(b',')),
            };
            // A comment mark that the text lacks changes nothing, but keeps the scan from using blocks.
            let by_words = Dialect { comment: Some(b'#'), ..dialect };
            for level in crate::simd::levels() {
                let [found, expected] = [dialect, by_words].map(|dialect| {
                    let RowEnds { breaks, rows, odd } =
                        RowEnds::of(level, text.as_bytes(), &dialect);
                    (breaks, rows, odd)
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
