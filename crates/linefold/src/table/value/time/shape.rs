//! Where the digits are in times that are all written alike.

use super::plain::{month_named, offset, split_fraction};
use super::{Time, TimeFormat};

/// The length in bytes of the longest time that can have a shape.
pub(super) const MAX_LEN: usize = 48;
/// Stands in [`Shape::digit_offsets`] for a digit that is not read from the text.
const NOT_IN_TEXT: u8 = u8::MAX;

/// The layout of one example of a time. Another time has this shape if it differs from the example only
/// in the digits of its date, clock and fraction. So a month's name and a zone must be the same.
pub(super) struct Shape {
    pub(super) len: usize,
    /// The example, with the character `0` for each digit that may differ.
    pub(super) template: [u8; MAX_LEN],
    /// The greatest value that each byte may have after an XOR with `template`: 9 for a digit, 0 for a
    /// byte that must be the same, and 255 from `len` on.
    pub(super) limits: [u8; MAX_LEN],
    /// The offset in the text of each digit of `YYYYmmddHHMMSS`, or [`NOT_IN_TEXT`].
    pub(super) digit_offsets: [u8; 16],
    /// The values of the digits that are not in the text. They are 0, except for a month that is given
    /// by name.
    pub(super) fixed_digits: [u8; 16],
    /// The offset of the point before a fraction of a second, if there is one.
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
            (at + 1..example.len() - zone.len())
                .try_for_each(|digit| shape.allow_any_digit(digit))?;
            (shape.offset, at) = (offset(zone)?, example.len());
        }
        (at == example.len()).then_some(shape)
    }

    /// Matches `pattern` against the start of `example`, and returns the shape and the length that
    /// matched.
    ///
    /// A literal in the pattern stands for any byte but a digit, so `%Y-%m-%d` also matches
    /// `2024/03/01`.
    fn matching(pattern: &str, example: &[u8]) -> Option<(Self, usize)> {
        let (len, mut template, mut limits) = (example.len(), [0; MAX_LEN], [u8::MAX; MAX_LEN]);
        template.get_mut(..len)?.copy_from_slice(example);
        limits[..len].fill(0);
        let mut shape = Self {
            len,
            template,
            limits,
            digit_offsets: [NOT_IN_TEXT; 16],
            fixed_digits: [0; 16],
            fraction: None,
            offset: 0,
        };
        let (mut at, mut pattern) = (0, pattern.bytes());
        while let Some(byte) = pattern.next() {
            at += match if byte == b'%' { pattern.next()? } else { 0 } {
                0 if !example.get(at)?.is_ascii_digit() => 1,
                b'b' => {
                    let month = month_named(*example.get(at..)?.first_chunk()?)? as u8;
                    [shape.fixed_digits[4], shape.fixed_digits[5]] = [month / 10, month % 10];
                    3
                }
                letter => {
                    let part = b"YmdHMS".iter().position(|&known| known == letter)?;
                    let (first, width) = if part == 0 { (0, 4) } else { (2 * part + 2, 2) };
                    (0..width).try_for_each(|digit| shape.allow_any_digit(at + digit))?;
                    shape.digit_offsets[first..first + width]
                        .iter_mut()
                        .zip(at as u8..)
                        .try_for_each(|(entry, at)| {
                            (std::mem::replace(entry, at) == NOT_IN_TEXT).then_some(())
                        })?;
                    width
                }
            };
        }
        Some((shape, at))
    }

    /// Lets the byte at `at` be any digit. Returns `None` if the example has no digit there.
    fn allow_any_digit(&mut self, at: usize) -> Option<()> {
        self.template[..self.len].get(at).filter(|byte| byte.is_ascii_digit())?;
        (self.template[at], self.limits[at]) = (b'0', 9);
        Some(())
    }
}

/// The fast path of [`Time::split_prefix`], for exactly the form `2024-03-01 15:42:07`, with a space or
/// a `T` and perhaps a fraction. It checks and converts eight bytes at a time.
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

/// For each byte, the two-digit number that starts there. Returns `None` unless `text` has a digit
/// wherever `shape` has a `0`, and elsewhere the same byte as `shape`.
#[inline(always)]
fn pairs(text: &[u8; 8], shape: &[u8; 8]) -> Option<[u8; 8]> {
    let digits = u64::from_le_bytes(*text) ^ u64::from_le_bytes(*shape);
    // Adding this sets a byte's top bit if it is above 9 where a digit belongs, or above 0 elsewhere.
    let room = u64::from_le_bytes(shape.map(|byte| if byte == b'0' { 0x76 } else { 0x7F }));
    let excess = (digits.wrapping_add(room) | digits) & 0x8080_8080_8080_8080;
    (excess == 0).then(|| (digits * 10 + (digits >> 8)).to_le_bytes())
}
