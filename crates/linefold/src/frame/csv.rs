//! Which line breaks of CSV text are outside quotes.

use fearless_simd::{Level, dispatch};
use memchr::{memchr, memchr2, memrchr2};

use crate::simd::{equal_bits, for_each_word, running_parity};

/// What the text so far means for the next byte.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Quoting {
    pub(super) inside: bool,
    /// The last byte ended a cell or was a quote that counts, so a quote here counts too.
    quote_counts: bool,
}

impl Quoting {
    /// The state after a line break, which is text if it is `inside` quotes.
    pub(super) const fn after_break(inside: bool) -> Self {
        Self { inside, quote_counts: true }
    }

    /// Calls `visit` for each 64 bytes of `text`, with one bit for each line break outside quotes.
    #[inline(always)]
    pub(super) fn scan(
        &mut self,
        level: Level,
        text: &[u8],
        separator: u8,
        mut visit: impl FnMut(u64),
    ) {
        let start = *self;
        *self = dispatch!(level, simd => {
            let mut was_inside = u64::from(start.inside).wrapping_neg();
            let mut counts = u64::from(start.quote_counts);
            for_each_word(simd, text, #[inline(always)] |word, valid| {
                let breaks = equal_bits(word, b'\n') | equal_bits(word, b'\r');
                let cell_ends = breaks | equal_bits(word, separator);
                let mut quotes = equal_bits(word, b'"');
                let inside = loop {
                    let inside = running_parity(simd, quotes) ^ was_inside;
                    // A quote in the middle of a bare cell is text. Dropping it changes all after it.
                    let stray = quotes & inside & !((cell_ends | quotes) << 1 | counts);
                    if stray == 0 {
                        break inside;
                    }
                    quotes ^= stray & stray.wrapping_neg();
                };
                was_inside = (inside.cast_signed() >> 63).cast_unsigned();
                counts = (cell_ends | quotes) >> valid.ilog2() & 1;
                visit(breaks & !inside);
            });
            Self { inside: was_inside != 0, quote_counts: counts != 0 }
        });
    }

    /// Moves over `text`, and returns the offset after its last line break outside quotes.
    pub(super) fn last_end(&mut self, level: Level, text: &[u8], separator: u8) -> Option<usize> {
        let &last = text.last()?;
        if memchr(b'"', text).is_none() {
            self.quote_counts = last == separator || is_break(last);
            return if self.inside { None } else { memrchr2(b'\n', b'\r', text).map(|at| at + 1) };
        }
        let (mut base, mut end) = (0, 0);
        self.scan(
            level,
            text,
            separator,
            #[inline(always)]
            |breaks| {
                base += 64;
                end = if breaks == 0 { end } else { base - breaks.leading_zeros() as usize };
            },
        );
        (end > 0).then_some(end)
    }
}

fn is_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// The rows in `text`, which starts at one.
pub(super) fn count_rows(level: Level, text: &[u8], separator: u8) -> usize {
    let (mut rows, mut after_break) = (0, 1);
    Quoting::after_break(false).scan(
        level,
        text,
        separator,
        #[inline(always)]
        |breaks| {
            rows += (breaks & !(breaks << 1 | after_break)).count_ones() as usize;
            after_break = breaks >> 63;
        },
    );
    rows + usize::from(text.last().is_some_and(|&last| !is_break(last)))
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
    pub(super) fn of(level: Level, block: &[u8], separator: u8) -> Option<Self> {
        let starting_near = |near: usize| {
            let from = near + memchr2(b'\n', b'\r', &block[near..])? + 1;
            let outcomes = [false, true].map(|inside| {
                let mut quoting = Quoting::after_break(inside);
                (quoting.last_end(level, &block[from..], separator), quoting)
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The definition that the vector scan must match.
    fn plain_breaks(text: &[u8]) -> (Vec<usize>, bool) {
        let (mut breaks, mut inside, mut quote_counts) = (Vec::new(), false, true);
        for (at, &byte) in text.iter().enumerate() {
            let toggles = byte == b'"' && (inside || quote_counts);
            inside ^= toggles;
            quote_counts = toggles || byte == b',' || is_break(byte);
            if is_break(byte) && !inside {
                breaks.push(at);
            }
        }
        (breaks, inside)
    }

    #[test]
    fn scan_agrees_with_a_byte_at_a_time() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let alphabet = *rng.choice(&[&b"\"\",\n\ra"[..], b"\",\naaaaaaaaaaaa"]).unwrap();
            let text: Vec<u8> =
                (0..rng.usize(..300)).map(|_| *rng.choice(alphabet).unwrap()).collect();
            let (expected, inside) = plain_breaks(&text);
            let middle = rng.usize(..=text.len());
            for level in crate::simd::levels() {
                let (mut quoting, mut found) = (Quoting::after_break(false), Vec::new());
                for (mut base, part) in [(0, &text[..middle]), (middle, &text[middle..])] {
                    quoting.scan(level, part, b',', |breaks| {
                        found.extend(
                            (0..64).filter(|bit| breaks >> bit & 1 == 1).map(|bit| base + bit),
                        );
                        base += 64;
                    });
                }
                assert_eq!(
                    (&found, quoting.inside),
                    (&expected, inside),
                    "{}",
                    text.escape_ascii()
                );
            }
        }
    }
}
