//! The vector kernel, which accepts the ordinary lines of an access log. None has a backslash.
//!
//! It makes a few short passes over a window, each of which takes every line one step further. What
//! they find is a [`Line`], and only the fields that a table wants are worked out from that.
//!
//! ```text
//! ::1 - - [10/Oct/2000:13:55:36 -0700] "GET / HTTP/1.1" 200 512 "-" "curl" extras
//! ^start ^user_end        request_open ^              ^request_close     ^agent_close
//!                                                     bytes_end^  ^referrer_close
//! ```

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x32, u8x64};
use memchr::{memchr, memrchr};

use super::Field;
use super::plain::{slot, split_request};
use crate::simd::equal_bits;
use crate::table::format::lines::{LineWindow, Slot, next_stop};

const BRACKETED_TIME: u32 = " [10/Oct/2000:13:55:36 -0700] ".len() as u32;

/// Offsets in a window's text. Those of a line that is declined mean nothing, but are within it.
#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    start: u32,
    /// Before the line end.
    end: u32,
    request_open: u32,
    request_close: u32,
    bytes_end: u32,
    referrer_close: u32,
    agent_close: u32,
    /// Whether it has a referrer and an agent.
    is_combined: bool,
    pub(super) is_accepted: bool,
}

/// Replaces `lines` by one for each row of a padded window.
pub(super) fn scan(level: Level, window: &LineWindow<'_>, lines: &mut Vec<Line>) {
    let text = window.text;
    // A line that starts with a BOM needs more care.
    let unread = |&Range { start, end }: &Range<usize>| Line {
        start: start as u32,
        end: end as u32,
        is_accepted: text[start].is_ascii(),
        ..Line::default()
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

/// How many bytes from `at` on are each within the range that their place has.
#[inline(always)]
fn count_within<S: Simd>(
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

impl Line {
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
        let has_three_words = spaces.count_ones() == 2 && spaces & (spaces << 1 | 1) == 0;
        let lowest = b" [00/AAA/0000:00:00:00 +0000] \"\0";
        let highest = b" [99/zzz/9999:99:99:99 -9999] \"\0";
        has_three_words
            && count_within(simd, text, self.user_end(), lowest, highest) > BRACKETED_TIME
    }

    /// Reads `" 200 512` or `" 304 -`.
    #[inline(always)]
    fn read_status_and_bytes<S: Simd>(&mut self, simd: S, text: &[u8]) {
        let lowest = b"\" 000 00000000000000000000000000";
        let highest = b"\" 999 99999999999999999999999999";
        let fitting = count_within(simd, text, self.request_close, lowest, highest);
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
pub(super) fn fill(field: Field, text: &[u8], lines: &[Line], slots: &mut [Slot]) {
    #[inline(always)]
    fn each(lines: &[Line], slots: &mut [Slot], field: impl Fn(&Line) -> Slot) {
        for (slot, line) in slots.iter_mut().zip(lines).filter(|(_, line)| line.is_accepted) {
            *slot = field(line);
        }
    }
    let span = |start: u32, end: u32| start as usize..end as usize;
    let request =
        |line: &Line| split_request(text, span(line.request_open + 1, line.request_close));
    let if_combined = |line: &Line, start: u32, end: u32| match line.is_combined {
        true => slot(text, span(start, end)),
        false => Slot::ABSENT,
    };
    match field {
        Field::Client => each(lines, slots, |line| {
            let start = line.start as usize;
            slot(text, start..start + memchr(b' ', &text[start..]).unwrap_or(0))
        }),
        Field::User => each(lines, slots, |line| {
            let before = &text[..line.user_end() as usize];
            slot(text, memrchr(b' ', before).unwrap_or(0) + 1..before.len())
        }),
        Field::Time => {
            each(lines, slots, |line| Slot::new(span(line.user_end() + 2, line.request_open - 2)))
        }
        Field::Method => each(lines, slots, |line| request(line)[0]),
        Field::Path => each(lines, slots, |line| request(line)[1]),
        Field::Protocol => each(lines, slots, |line| request(line)[2]),
        Field::Status => each(lines, slots, |line| {
            Slot::new(span(line.request_close + 2, line.request_close + 5))
        }),
        Field::Bytes => {
            each(lines, slots, |line| slot(text, span(line.request_close + 6, line.bytes_end)))
        }
        Field::Referrer => {
            each(lines, slots, |line| if_combined(line, line.bytes_end + 2, line.referrer_close))
        }
        Field::Agent => {
            each(lines, slots, |line| if_combined(line, line.referrer_close + 3, line.agent_close))
        }
    }
}
