//! The vector kernel, which accepts the ordinary lines of an access log.
//!
//! An ordinary line has three words before a time in the usual form, a numeric status, and either both
//! a referrer and an agent or neither. It has no backslash or control byte up to the end of those
//! fields, so each of its quotes is found by a search for the next stop.
//!
//! [`scan`] makes a few short passes over a window, each of which takes every line one step further.
//! The lines are independent, so the CPU can overlap their searches. The passes find the offsets below,
//! and [`fill`] works out from them only the fields that a table wants.
//!
//! ```text
//! ::1 - - [10/Oct/2000:13:55:36 -0700] "GET / HTTP/1.1" 200 512 "-" "curl" extras
//! ^start ^user_end        request_open ^              ^request_close     ^agent_close
//!                                                     bytes_end^  ^referrer_close
//! ```

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x32, u8x64};
use memchr::{memchr, memrchr};

use super::NamedField;
use super::plain::{slot, split_request};
use crate::simd::equal_bits;
use crate::table::format::lines::{LineWindow, Slot, next_stop};

/// The distance from the end of the user to the request's opening quote.
const BRACKETED_TIME: u32 = " [10/Oct/2000:13:55:36 -0700] ".len() as u32;

/// Where the parts of one line are in its window's text.
///
/// The passes go on with a line that has been declined. Its offsets then mean nothing, but none is past
/// the line's end, so loads from them stay in bounds.
#[derive(Clone, Copy, Default)]
pub(super) struct LineOffsets {
    start: u32,
    /// The offset of the line's LF or CRLF.
    end: u32,
    request_open: u32,
    request_close: u32,
    bytes_end: u32,
    referrer_close: u32,
    agent_close: u32,
    /// Whether it has a referrer and an agent.
    is_combined: bool,
    /// Whether the line has passed every check so far.
    pub(super) is_accepted: bool,
}

/// Scans the rows of a padded window, and replaces the contents of `lines` by an entry for each.
pub(super) fn scan(level: Level, window: &LineWindow<'_>, lines: &mut Vec<LineOffsets>) {
    let text = window.text;
    // A line that doesn't start with ASCII may have a BOM, and is left to the plain parser.
    let unread = |&Range { start, end }: &Range<usize>| LineOffsets {
        start: start as u32,
        end: end as u32,
        is_accepted: text[start].is_ascii(),
        ..LineOffsets::default()
    };
    lines.clear();
    lines.extend(window.rows.iter().map(unread));
    dispatch!(level, simd => for line in lines.iter_mut() {
        line.request_open = line.next_stop(simd, text, line.start);
        line.request_close = line.next_stop(simd, text, line.request_open + 1);
    });
    dispatch!(level, simd => for line in lines.iter_mut() {
        line.is_accepted &= line.check_client_to_time(simd, text);
        line.read_status_and_bytes(simd, text);
    });
    dispatch!(level, simd => for line in lines.iter_mut().filter(|line| line.bytes_end < line.end) {
        line.referrer_close = line.next_stop(simd, text, line.bytes_end + 2);
    });
    dispatch!(level, simd => for line in lines.iter_mut().filter(|line| line.bytes_end < line.end) {
        line.agent_close = line.next_stop(simd, text, line.referrer_close + 3);
    });
    lines.iter_mut().for_each(|line| line.check_referrer_and_agent(text));
}

#[inline(always)]
fn bytes_at<const N: usize>(text: &[u8], at: u32) -> &[u8; N] {
    text[at as usize..at as usize + N].try_into().expect("the slice has that length")
}

/// Counts the bytes from `at` on, up to the first that is not between its own `lowest` and `highest`.
#[inline(always)]
fn count_in_ranges<S: Simd>(
    simd: S,
    text: &[u8],
    at: u32,
    lowest: &[u8; 32],
    highest: &[u8; 32],
) -> u32 {
    let bytes = u8x32::load_array_ref(simd, bytes_at(text, at));
    let clamped =
        bytes.max(u8x32::load_array_ref(simd, lowest)).min(u8x32::load_array_ref(simd, highest));
    clamped.simd_eq(bytes).to_bitmask().trailing_ones()
}

impl LineOffsets {
    /// The next quote or backslash from `at` on, or else the line's end or a control byte.
    #[inline(always)]
    fn next_stop<S: Simd>(&self, simd: S, text: &[u8], at: u32) -> u32 {
        next_stop(simd, text, at.min(self.end) as usize) as u32
    }

    /// Whether the line starts with `client ident user [time] "`.
    #[inline(always)]
    fn check_client_to_time<S: Simd>(&self, simd: S, text: &[u8]) -> bool {
        let words_len = (self.request_open - self.start).wrapping_sub(BRACKETED_TIME);
        if words_len >= 64 {
            return false;
        }
        let words = u8x64::load_array_ref(simd, bytes_at(text, self.start));
        let spaces = equal_bits(words, b' ') & ((1 << words_len) - 1);
        // There must be two spaces, which are neither adjacent nor at the line's start.
        let has_three_words = spaces.count_ones() == 2 && spaces & (spaces << 1 | 1) == 0;
        let lowest = b" [00/AAA/0000:00:00:00 +0000] \"\0";
        let highest = b" [99/zzz/9999:99:99:99 -9999] \"\0";
        has_three_words
            && count_in_ranges(simd, text, self.user_end(), lowest, highest) > BRACKETED_TIME
    }

    /// Reads `" 200 512` or `" 304 -`.
    #[inline(always)]
    fn read_status_and_bytes<S: Simd>(&mut self, simd: S, text: &[u8]) {
        let lowest = b"\" 000 00000000000000000000000000";
        let highest = b"\" 999 99999999999999999999999999";
        let fitting = count_in_ranges(simd, text, self.request_close, lowest, highest);
        let is_dash = (fitting == 6) & (text[(self.request_close + fitting) as usize] == b'-');
        let len = fitting + u32::from(is_dash);
        self.is_accepted &= len > 6;
        self.bytes_end = self.request_close + len;
    }

    #[inline(always)]
    fn check_referrer_and_agent(&mut self, text: &[u8]) {
        self.is_combined = bytes_at(text, self.bytes_end) == b" \"";
        if self.is_combined {
            self.is_accepted &= bytes_at(text, self.referrer_close) == b"\" \""
                && text[self.agent_close as usize] == b'"';
        }
    }

    #[inline(always)]
    fn user_end(&self) -> u32 {
        self.request_open - BRACKETED_TIME
    }

    /// What comes after the fields that have names, in an accepted line. It has not been checked.
    #[inline]
    pub(super) fn extras(&self) -> Range<usize> {
        let start = if self.is_combined { self.agent_close + 1 } else { self.bytes_end };
        start as usize..self.end as usize
    }
}

/// Fills in `field` for each of `lines` that is accepted.
pub(super) fn fill(field: NamedField, text: &[u8], lines: &[LineOffsets], slots: &mut [Slot]) {
    #[inline(always)]
    fn each(lines: &[LineOffsets], slots: &mut [Slot], field: impl Fn(&LineOffsets) -> Slot) {
        for (slot, line) in slots.iter_mut().zip(lines).filter(|(_, line)| line.is_accepted) {
            *slot = field(line);
        }
    }
    let span = |start: u32, end: u32| start as usize..end as usize;
    let request =
        |line: &LineOffsets| split_request(text, span(line.request_open + 1, line.request_close));
    let if_combined = |line: &LineOffsets, start: u32, end: u32| match line.is_combined {
        true => slot(text, span(start, end)),
        false => Slot::ABSENT,
    };
    match field {
        NamedField::Client => each(lines, slots, |line| {
            let start = line.start as usize;
            slot(text, start..start + memchr(b' ', &text[start..]).unwrap_or(0))
        }),
        NamedField::User => each(lines, slots, |line| {
            let before = &text[..line.user_end() as usize];
            slot(text, memrchr(b' ', before).unwrap_or(0) + 1..before.len())
        }),
        NamedField::Time => {
            each(lines, slots, |line| Slot::new(span(line.user_end() + 2, line.request_open - 2)))
        }
        NamedField::Method => each(lines, slots, |line| request(line)[0]),
        NamedField::Path => each(lines, slots, |line| request(line)[1]),
        NamedField::Protocol => each(lines, slots, |line| request(line)[2]),
        NamedField::Status => each(lines, slots, |line| {
            Slot::new(span(line.request_close + 2, line.request_close + 5))
        }),
        NamedField::Bytes => {
            each(lines, slots, |line| slot(text, span(line.request_close + 6, line.bytes_end)))
        }
        NamedField::Referrer => {
            each(lines, slots, |line| if_combined(line, line.bytes_end + 2, line.referrer_close))
        }
        NamedField::Agent => {
            each(lines, slots, |line| if_combined(line, line.referrer_close + 3, line.agent_close))
        }
    }
}
