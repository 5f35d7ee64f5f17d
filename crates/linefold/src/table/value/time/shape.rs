//! Where the digits are in times that are all written alike.

use super::plain::{month_named, offset, split_fraction};
use super::{Time, TimeFormat};

/// The most bytes that a shape has.
pub(super) const LONGEST: usize = 48;
/// The source of a digit that is not in the text.
const NOWHERE: u8 = u8::MAX;

/// What the kernel needs to read times that differ from one example only in their digits.
pub(super) struct Shape {
    pub(super) len: usize,
    /// The example, with the character `0` for each digit that may differ.
    pub(super) zeros: [u8; LONGEST],
    /// How far above that each byte may be.
    pub(super) limits: [u8; LONGEST],
    /// Where in the text each digit of `YYYYmmddHHMMSS` is.
    pub(super) sources: [u8; 16],
    /// The values of those digits that are not in the text, as those of a month's name aren't.
    pub(super) given: [u8; 16],
    /// Where the point of a fraction is.
    pub(super) fraction: Option<usize>,
    /// The seconds by which the zone is ahead of UTC.
    pub(super) offset: i64,
}

impl Shape {
    /// The shape of `example`, if that is a valid time whose numbers all have their full width.
    pub(super) fn of(format: &TimeFormat, example: &[u8]) -> Option<Self> {
        let pattern = match (format, example) {
            (TimeFormat::Pattern(pattern), _) => {
                &pattern.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
            }
            (_, [_, _, b'/', ..]) => "%d/%b/%Y:%H:%M:%S",
            (_, [_, _, _, _, b'-' | b'/' | b'.', ..]) => match example.get(16) {
                Some(b':') => "%Y-%m-%d %H:%M:%S",
                _ if example.len() > 10 => "%Y-%m-%d %H:%M",
                _ => "%Y-%m-%d",
            },
            _ => "%Y%m%d",
        };
        format.parse(example).ok()?;
        let (mut shape, mut at) = Self::matching(pattern, example)?;
        if *format == TimeFormat::Standard {
            let zone = split_fraction(&example[at..]).1;
            shape.fraction = (at + zone.len() < example.len()).then_some(at);
            (at + 1..example.len() - zone.len()).try_for_each(|digit| shape.free(digit))?;
            (shape.offset, at) = (offset(zone)?, example.len());
        }
        (at == example.len()).then_some(shape)
    }

    /// The shape of the start of `example` by `pattern`, and where that ends. Marks are the example's own.
    fn matching(pattern: &str, example: &[u8]) -> Option<(Self, usize)> {
        let (len, mut zeros, mut limits) = (example.len(), [0; LONGEST], [u8::MAX; LONGEST]);
        zeros.get_mut(..len)?.copy_from_slice(example);
        limits[..len].fill(0);
        let mut shape = Self {
            len,
            zeros,
            limits,
            sources: [NOWHERE; 16],
            given: [0; 16],
            fraction: None,
            offset: 0,
        };
        let (mut at, mut pattern) = (0, pattern.bytes());
        while let Some(byte) = pattern.next() {
            at += match if byte == b'%' { pattern.next()? } else { 0 } {
                0 if !example.get(at)?.is_ascii_digit() => 1,
                b'b' => {
                    let month = month_named(*example.get(at..)?.first_chunk()?)? as u8;
                    [shape.given[4], shape.given[5]] = [month / 10, month % 10];
                    3
                }
                letter => {
                    let part = b"YmdHMS".iter().position(|&known| known == letter)?;
                    let (first, width) = if part == 0 { (0, 4) } else { (2 * part + 2, 2) };
                    (0..width).try_for_each(|digit| shape.free(at + digit))?;
                    shape.sources[first..first + width].iter_mut().zip(at as u8..).try_for_each(
                        |(source, at)| (std::mem::replace(source, at) == NOWHERE).then_some(()),
                    )?;
                    width
                }
            };
        }
        Some((shape, at))
    }

    /// Lets the digit at `at` be any other.
    fn free(&mut self, at: usize) -> Option<()> {
        self.zeros[..self.len].get(at).filter(|byte| byte.is_ascii_digit())?;
        (self.zeros[at], self.limits[at]) = (b'0', 9);
        Some(())
    }
}

/// Takes exactly `2024-03-01 15:42:07` and any fraction off the start of `text`, with no branch for a digit.
#[inline(always)]
pub(super) fn split_usual(text: &[u8]) -> Option<(Time, &[u8])> {
    let (head, rest) = text.split_first_chunk::<19>()?;
    let century = pairs(head.first_chunk()?, b"0000-00-")?[0];
    let [year, _, _, month, _, _, day, _] =
        pairs(head[2..].first_chunk()?, b"00-00-00")?.map(u32::from);
    let [hour, _, _, minute, _, _, second, _] =
        pairs(head.last_chunk()?, b"00:00:00")?.map(u32::from);
    let time =
        Time::from_parts([u32::from(century) * 100 + year, month, day, hour, minute, second])?;
    let (nanoseconds, rest) = split_fraction(rest);
    ((head[10] == b' ') | (head[10] == b'T')).then_some((Time { nanoseconds, ..time }, rest))
}

/// For each byte, the number that it makes with the next. `text` must have a digit wherever `shape`
/// has a zero, and elsewhere the same byte as `shape`.
#[inline(always)]
fn pairs(text: &[u8; 8], shape: &[u8; 8]) -> Option<[u8; 8]> {
    let digits = u64::from_le_bytes(*text) ^ u64::from_le_bytes(*shape);
    // Adding this sets a byte's top bit if it is above 9, or in a mark's place above 0.
    let room = u64::from_le_bytes(shape.map(|byte| if byte == b'0' { 0x76 } else { 0x7F }));
    let excess = (digits.wrapping_add(room) | digits) & 0x8080_8080_8080_8080;
    (excess == 0).then(|| (digits * 10 + (digits >> 8)).to_le_bytes())
}
