//! The vector twin of [`Row`](super::Row): which bytes are quoted, escaped or in a comment.
//!
//! Text is read 64 bytes at a time, and each mask has one bit for each of those bytes.

use fearless_simd::{prelude::*, u8x64};

use super::Dialect;
use crate::simd::{equal_bits, running_parity};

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
