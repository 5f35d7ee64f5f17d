//! The vector twin of [`Row`](super::Row): which bytes are quoted, escaped or in a comment.
//!
//! Text is read a *word* of 64 bytes at a time, and each mask has one bit for each of those bytes,
//! with the first byte in the lowest bit.
//!
//! A byte is inside quotes if an odd number of quotes come before it, so the running parity of the
//! mask of quotes gives the mask of quoted bytes. A doubled quote closes the field and opens it again
//! at once, which needs no special case. The exception is a *stray*: a quote in the middle of an
//! unquoted field, as in `5" nail`, which is plain text. It shows as an opening quote that doesn't
//! follow a separator, a line break or another quote. It is then taken out of the mask, and the
//! parity is computed again.

use fearless_simd::{prelude::*, u8x64};

use super::Dialect;
use crate::simd::{equal_bits, gather, parity_by_shifts, running_parity};

/// The state that is carried from one word to the next. Each field but `inside` is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Quoting {
    /// All ones inside quotes, and otherwise zero.
    inside: u64,
    /// Set if a quote in the next byte may open a field, because the last byte was a separator, a
    /// line break, or a quote that is not plain text.
    may_open: u64,
    /// Set if the last byte was a closing quote.
    after_closing: u64,
    /// Set if the last byte was a line break. It is only kept up to date if the dialect has comments.
    after_break: u64,
    /// Set if the next byte continues a comment.
    in_comment: u64,
    /// Set if the last byte was an escape that was not itself escaped.
    after_escape: u64,
}

/// What the bytes of one word mean, as masks.
#[derive(Clone, Copy, Default)]
pub(crate) struct ByteClasses {
    /// The separators that part fields.
    pub(crate) separators: u64,
    /// Each opening quote and the bytes after it, up to but not including the closing quote.
    pub(crate) inside: u64,
    /// The quotes that open or close a field, including both quotes of a doubled pair.
    pub(crate) quotes: u64,
    /// The quotes in the middle of an unquoted field. They are plain text.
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

/// The number of words that [`Quoting::read_many`] takes.
pub(super) const WORDS_AT_ONCE: usize = 32;

/// The masks that the framing needs, for each of the words that [`Quoting::read_many`] has read.
#[derive(Default)]
pub(super) struct MaskArrays {
    /// The line breaks outside quotes.
    pub(super) breaks: [u64; WORDS_AT_ONCE],
    /// The text after closing quotes, and any separators within quotes that the dialect doubts.
    pub(super) suspicious: [u64; WORDS_AT_ONCE],
}

impl Quoting {
    /// The state just after a line break. `inside` is whether that line break was within quotes.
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

    /// Classifies the bytes of `word`, and advances to the state after its byte at index `last`. The
    /// caller passes the masks of its line `breaks` and `separators`, quoted or not.
    ///
    /// If `QUOTES` is false, the word must have no quotes. If `EXTRAS` is false, the dialect must
    /// have no escape and no comments.
    #[inline(always)]
    pub(crate) fn read<S: Simd, const QUOTES: bool, const EXTRAS: bool>(
        &mut self,
        word: u8x64<S>,
        last: u32,
        dialect: &Dialect,
        breaks: u64,
        separators: u64,
    ) -> ByteClasses {
        let carry = |bits: u64| bits >> last & 1;
        let mut found = ByteClasses { separators, ..ByteClasses::default() };
        if EXTRAS && let Some(escape) = dialect.escape {
            // In a run of escapes, the first escapes the second, the third the fourth, and so on.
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
                // Strays, and quotes in comments, are plain text.
                let plain = quotes & (found.inside & !may_open | found.comments);
                if plain == 0 {
                    break;
                }
                // Dropping a quote changes the meaning of all later ones, so only the first is
                // dropped.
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

    /// A quicker [`read`](Self::read) of many words, for a dialect with no escape and no comments.
    ///
    /// It assumes that there are no strays. Whether a word starts inside quotes then follows from the
    /// number of quotes before it, which a first loop counts. No step of the second loop waits for
    /// the one before, so the compiler can put the masks of several words in one vector.
    ///
    /// If there is a stray after all, this returns false, leaves `self` unchanged, and leaves nothing
    /// of use in `masks`.
    #[inline(always)]
    pub(super) fn read_many<S: Simd>(
        &mut self,
        simd: S,
        text: &[u8; 64 * WORDS_AT_ONCE],
        dialect: &Dialect,
        masks: &mut MaskArrays,
    ) -> bool {
        let Some(quote) = dialect.quote else { return false };
        let MaskArrays { breaks, suspicious } = masks;
        let doubted = u64::from(dialect.doubts_quoted_separators()).wrapping_neg();
        // Entry 0 of each array stands for the text before, and entry `at + 1` is for word `at`. The
        // marks are the quotes, the separators and the line breaks. `ends_inside` is all ones for a
        // word that ends inside quotes.
        let [mut quotes, mut marks, mut ends_inside] = [[0_u64; WORDS_AT_ONCE + 1]; 3];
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
        for at in 0..WORDS_AT_ONCE {
            let (earlier_quotes, earlier_marks) = (quotes[at], marks[at]);
            let (quotes, marks) = (quotes[at + 1], marks[at + 1]);
            let inside = parity_by_shifts(quotes) ^ ends_inside[at];
            strays |= quotes & inside & !(marks << 1 | earlier_marks >> 63);
            let after_closing = (quotes & !inside) << 1 | (earlier_quotes & !ends_inside[at]) >> 63;
            suspicious[at] =
                after_closing & !marks | marks & !(quotes | breaks[at]) & inside & doubted;
            breaks[at] &= !inside;
        }
        if strays == 0 {
            (self.inside, self.may_open) = (ends_inside[WORDS_AT_ONCE], marks[WORDS_AT_ONCE] >> 63);
            self.after_closing = (quotes[WORDS_AT_ONCE] & !self.inside) >> 63;
        }
        strays == 0
    }
}

/// The carriage returns and line feeds of `word`.
#[inline(always)]
pub(super) fn breaks_in<S: Simd>(word: u8x64<S>) -> u64 {
    // The two comparisons are joined as vectors. If their bitmasks are joined instead, the compiler
    // may emit code that handles each byte on its own.
    (word.simd_eq(b'\n') | word.simd_eq(b'\r')).to_bitmask()
}

/// Sets the bits from each bit of `starts` up to and including the next bit of `stops`, or up to the
/// top if there is none. No two starts may have the same next stop.
#[inline(always)]
pub(crate) fn fill(starts: u64, stops: u64) -> u64 {
    // Adding a start sends a carry through the ones of `!stops`, flipping each bit up to the stop.
    (!stops).wrapping_add(starts) ^ !stops
}

/// Keeps the first, third, fifth and so on of each run of set bits.
#[inline(always)]
pub(crate) fn every_other(bits: u64) -> u64 {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let runs_from_even = fill(bits & !(bits << 1) & EVEN, !bits);
    bits & !(runs_from_even ^ EVEN)
}
