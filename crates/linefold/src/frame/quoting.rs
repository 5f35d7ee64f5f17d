//! The vector twin of [`Row`](super::Row): which bytes are quoted, escaped or in a comment.
//!
//! Text is read 64 bytes at a time, and each mask has one bit for each of those bytes.

use fearless_simd::{prelude::*, u8x64};

use super::Dialect;
use crate::simd::{equal_bits, gather, parity_by_shifts, running_parity};

/// What the text so far means for the next byte. Each field but the first is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Quoting {
    /// All ones inside quotes, and otherwise zero.
    inside: u64,
    /// The last byte ended a field or was a quote that counts, so a quote here may open a field.
    may_open: u64,
    after_closing: u64,
    after_break: u64,
    in_comment: u64,
    after_escape: u64,
}

/// What the bytes of one word are.
#[derive(Clone, Copy, Default)]
pub(crate) struct Meaning {
    /// The separators that part fields.
    pub(crate) separators: u64,
    /// Each opening quote and the bytes after it, up to but not with the closing quote.
    pub(crate) inside: u64,
    /// The quotes that open or close, both of a doubled pair among them.
    pub(crate) quotes: u64,
    /// The quotes in the middle of a field that has none around it. They are plain text.
    pub(crate) strays: u64,
    /// The second quote of each doubled pair.
    pub(crate) doubled: u64,
    /// Each byte after a closing quote that does not end the field.
    pub(crate) text_after: u64,
    /// The bytes of comments, each with the first byte of its line end.
    pub(crate) comments: u64,
    /// Each byte that follows an escape, unless that escape was itself escaped.
    pub(crate) escaped: u64,
}

/// The words in a [`Block`].
pub(super) const BLOCK: usize = 32;

/// What the framing needs of the [`Meaning`] of several words.
#[derive(Default)]
pub(super) struct Block {
    /// The line breaks outside quotes.
    pub(super) breaks: [u64; BLOCK],
    /// The text after closing quotes, and any separators within quotes that the dialect doubts.
    pub(super) odd: [u64; BLOCK],
}

impl Quoting {
    /// The state after a line break, which is text if it is `inside` quotes.
    pub(crate) const fn after_break(inside: bool) -> Self {
        let inside = (inside as u64).wrapping_neg();
        Self {
            inside,
            may_open: 1,
            after_closing: 0,
            after_break: 1,
            in_comment: 0,
            after_escape: 0,
        }
    }

    pub(super) fn is_inside(&self) -> bool {
        self.inside != 0
    }

    /// Moves over `word`, up to its byte `last`, given its line `breaks` and `separators`.
    ///
    /// Without `QUOTES` the word must have none, and without `EXTRAS` the dialect must have no
    /// escape and no comments.
    #[inline(always)]
    pub(crate) fn read<S: Simd, const QUOTES: bool, const EXTRAS: bool>(
        &mut self,
        word: u8x64<S>,
        last: u32,
        dialect: &Dialect,
        breaks: u64,
        separators: u64,
    ) -> Meaning {
        let carry = |bits: u64| bits >> last & 1;
        let mut found = Meaning { separators, ..Meaning::default() };
        if EXTRAS && let Some(escape) = dialect.escape {
            let escapes = every_other(equal_bits(word, escape) & !self.after_escape);
            found.escaped = escapes << 1 | self.after_escape;
            found.separators &= !found.escaped;
            self.after_escape = carry(escapes);
        }
        let mut comment_marks = 0;
        if EXTRAS && let Some(comment) = dialect.comment {
            comment_marks = equal_bits(word, comment) & (breaks << 1 | self.after_break);
            self.after_break = carry(breaks);
        }
        let in_comment = self.in_comment;
        let comments = |inside: u64| match EXTRAS {
            true => fill(comment_marks & !inside | in_comment, breaks),
            false => 0,
        };
        if QUOTES && let Some(quote) = dialect.quote {
            let field_ends = breaks | found.separators;
            let mut quotes = equal_bits(word, quote) & !found.escaped;
            loop {
                found.inside = running_parity(word.token(), quotes) ^ self.inside;
                found.comments = comments(found.inside);
                let may_open = (field_ends | quotes) << 1 | self.may_open;
                let plain = quotes & (found.inside & !may_open | found.comments);
                if plain == 0 {
                    break;
                }
                // To drop a quote changes the meaning of all after it, so they go one at a time.
                let first = plain & plain.wrapping_neg();
                quotes ^= first;
                found.strays |= first & !found.comments;
            }
            let closing = quotes & !found.inside;
            let after_closing = closing << 1 | self.after_closing;
            (found.quotes, found.doubled) = (quotes, after_closing & quotes);
            found.text_after = after_closing & !(field_ends | quotes);
            self.inside = carry(found.inside).wrapping_neg();
            (self.may_open, self.after_closing) = (carry(field_ends | quotes), carry(closing));
        } else {
            found.comments = comments(0);
        }
        found.separators &= !(found.inside | found.comments);
        self.in_comment = carry(found.comments & !breaks);
        found
    }

    /// A quicker [`read`](Self::read) of several words, for a dialect with no escape and no comments.
    ///
    /// It takes every quote to count. Then a word depends on the one before only through the number of
    /// quotes, so a vector can hold the masks of several words. If some quote turns out to be a stray,
    /// this returns false and has not moved.
    #[inline(always)]
    pub(super) fn read_block<S: Simd>(
        &mut self,
        simd: S,
        text: &[u8; 64 * BLOCK],
        dialect: &Dialect,
        block: &mut Block,
    ) -> bool {
        let Some(quote) = dialect.quote else { return false };
        let Block { breaks, odd } = block;
        let doubted = u64::from(dialect.doubts_quoted_separators()).wrapping_neg();
        // Each of these has an entry for the text before the block, and then one for each word. The
        // marks are the quotes, the separators and the line breaks.
        let [mut quotes, mut marks, mut ends_inside] = [[0_u64; BLOCK + 1]; 3];
        (quotes[0], marks[0]) = (self.after_closing << 63, self.may_open << 63);
        ends_inside[0] = self.inside;
        let mut count = self.inside;
        for (at, word) in text.as_chunks().0.iter().enumerate() {
            gather::prefetch(word, 16 * 64);
            let word = u8x64::load_array_ref(simd, word);
            (breaks[at], quotes[at + 1]) = (breaks_in(word), equal_bits(word, quote));
            marks[at + 1] = breaks[at] | quotes[at + 1] | equal_bits(word, dialect.separator);
            count ^= u64::from(quotes[at + 1].count_ones());
            ends_inside[at + 1] = (count & 1).wrapping_neg();
        }
        let mut strays = 0;
        for at in 0..BLOCK {
            let (earlier_quotes, earlier_marks) = (quotes[at], marks[at]);
            let (quotes, marks) = (quotes[at + 1], marks[at + 1]);
            let inside = parity_by_shifts(quotes) ^ ends_inside[at];
            strays |= quotes & inside & !(marks << 1 | earlier_marks >> 63);
            let after_closing = (quotes & !inside) << 1 | (earlier_quotes & !ends_inside[at]) >> 63;
            odd[at] = after_closing & !marks | marks & !(quotes | breaks[at]) & inside & doubted;
            breaks[at] &= !inside;
        }
        if strays == 0 {
            (self.inside, self.may_open) = (ends_inside[BLOCK], marks[BLOCK] >> 63);
            self.after_closing = (quotes[BLOCK] & !self.inside) >> 63;
        }
        strays == 0
    }
}

/// The carriage returns and line feeds of `word`.
#[inline(always)]
pub(super) fn breaks_in<S: Simd>(word: u8x64<S>) -> u64 {
    // Joined as bits instead, these two can compile to one step for each byte.
    (word.simd_eq(b'\n') | word.simd_eq(b'\r')).to_bitmask()
}

/// The bits from each of `starts` up to and with the next of `stops`. No two starts share a stop.
#[inline(always)]
pub(crate) fn fill(starts: u64, stops: u64) -> u64 {
    // The addition carries from a start through the ones, which end at the stop.
    (!stops).wrapping_add(starts) ^ !stops
}

/// The first, third, fifth and so on of each run of set bits.
#[inline(always)]
pub(crate) fn every_other(bits: u64) -> u64 {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let runs_from_even = fill(bits & !(bits << 1) & EVEN, !bits);
    bits & !(runs_from_even ^ EVEN)
}
