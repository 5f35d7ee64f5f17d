//! Keys as bytes, which are equal exactly if the keys are.
//!
//! The parts of a key have `0xFF` between them. Text stands as it is, so a key of one text column needs
//! no copy. Any other part starts with a byte that no UTF-8 text starts with.

use crate::table::{AFTER, BEFORE, Fields, Number, Time};

const BETWEEN: u8 = 0xFF;
/// A whole number's tag is this plus the count of its bytes, which is at most 8.
const WHOLE: u8 = 0x80;
const FLOAT: u8 = 0x90;
const LARGE: u8 = 0x91;
const SECONDS: u8 = 0x92;
const NANOSECONDS: u8 = 0x93;
const MISSING: u8 = 0x94;
/// The whole of a key that has no parts.
const NO_PARTS: u8 = 0x95;
/// Added to a time's seconds, this makes them a positive number of five bytes.
const SECONDS_BIAS: i64 = 1 << 39;

/// One part of a key. The order of the variants is that of keys.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part<'a> {
    Text(&'a [u8]),
    Number(Number),
    Time(Time),
    Missing,
}

/// Writes keys one after another, with the padding that [`Fields`] have around them.
pub struct Encoder {
    /// Longer than `len`: a part is written in one fixed-size copy, which may overshoot.
    bytes: Vec<u8>,
    len: usize,
}

impl Default for Encoder {
    #[inline]
    fn default() -> Self {
        Self { bytes: Vec::new(), len: BEFORE }
    }
}

impl Encoder {
    #[inline(always)]
    fn put(&mut self, bytes: &[u8], kept: usize) {
        match self.bytes.get_mut(self.len..self.len + bytes.len()) {
            Some(room) => room.copy_from_slice(bytes),
            None => self.bytes = grown(std::mem::take(&mut self.bytes), self.len, bytes),
        }
        self.len += kept;
    }

    #[inline(always)]
    fn tagged(&mut self, tag: u8, word: u64, len: usize) {
        if len < 8 {
            return self.put(&(word << 8 | u64::from(tag)).to_le_bytes(), 1 + len);
        }
        self.put(&[tag], 1);
        self.put(&word.to_le_bytes(), len);
    }

    #[inline(always)]
    pub(super) fn between(&mut self) {
        self.put(&[BETWEEN], 1);
    }

    #[inline(always)]
    pub(super) fn missing(&mut self) {
        self.put(&[MISSING], 1);
    }

    #[inline(always)]
    pub(super) fn no_parts(&mut self) {
        self.put(&[NO_PARTS], 1);
    }

    #[inline]
    pub(super) fn text(&mut self, text: &str) {
        self.put(text.as_bytes(), text.len());
    }

    /// The text in `row` of a checked column.
    #[inline(always)]
    pub(super) fn field(&mut self, fields: Fields<'_>, row: usize) {
        let (start, len) = fields.span(row);
        self.put(&fields.text[start..start + 32], len.min(32));
        if len > 32 {
            self.put(&fields.text[start + 32..start + len], len - 32);
        }
    }

    #[inline(always)]
    pub(super) fn integer(&mut self, integer: i64) {
        // The sign goes in the lowest bit, so that small numbers of either sign are short.
        let folded = (integer << 1 ^ integer >> 63).cast_unsigned();
        let len = 8 - folded.leading_zeros() / 8;
        self.tagged(WHOLE + len as u8, folded, len as usize);
    }

    #[inline(always)]
    pub(super) fn float(&mut self, float: f64) {
        // Adding zero makes -0 into 0.
        let float = if float.is_nan() { f64::NAN } else { float + 0.0 };
        self.tagged(FLOAT, float.to_bits(), 8);
    }

    #[inline(always)]
    pub(super) fn number(&mut self, Number { nearest, rest }: Number) {
        if rest == 0.0 {
            return self.float(nearest);
        }
        self.tagged(LARGE, nearest.to_bits(), 8);
        self.put(&rest.to_le_bytes(), 8);
    }

    #[inline(always)]
    pub(super) fn time(&mut self, Time { seconds, nanoseconds }: Time) {
        let seconds = (seconds + SECONDS_BIAS).cast_unsigned();
        if nanoseconds == 0 {
            return self.tagged(SECONDS, seconds, 5);
        }
        self.tagged(NANOSECONDS, seconds, 5);
        self.put(&nanoseconds.to_le_bytes(), 4);
    }

    /// Where the next key starts in the [padded](Self::padded) text.
    #[inline(always)]
    pub(super) fn offset(&self) -> u32 {
        self.len as u32
    }

    pub(super) fn padded(&mut self) -> &[u8] {
        assert!(u32::try_from(self.len + AFTER).is_ok(), "the keys of a batch take over 4 GiB");
        self.put(&[0; AFTER], 0);
        &self.bytes[..self.len + AFTER]
    }

    /// All that was written, which is a key if only one was.
    pub(super) fn written(&self) -> &[u8] {
        self.bytes.get(BEFORE..self.len).unwrap_or_default()
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.len = BEFORE;
    }
}

/// The first `len` of `bytes`, then `more`, and then spare room. Passing the vector by value lets an
/// encoder stay in registers.
#[cold]
fn grown(mut bytes: Vec<u8>, len: usize, more: &[u8]) -> Vec<u8> {
    bytes.resize(len, 0);
    bytes.extend(more);
    bytes.resize(bytes.len() + bytes.len().min(1 << 20), 0);
    bytes
}

/// The parts of an encoded key.
pub struct Parts<'a>(Option<&'a [u8]>);

impl<'a> Parts<'a> {
    #[inline]
    pub(super) fn of(key: &'a [u8]) -> Self {
        Self(Some(key))
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = Part<'a>;

    #[inline]
    fn next(&mut self) -> Option<Part<'a>> {
        let key = self.0?;
        let word = |at: usize, len: usize| {
            key[at..at + len].iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
        };
        let float = |at| f64::from_bits(word(at, 8));
        let time = |nanoseconds| Time { seconds: word(1, 5) as i64 - SECONDS_BIAS, nanoseconds };
        let (part, len) = match key.first() {
            Some(&tag @ WHOLE..FLOAT) => {
                let len = usize::from(tag - WHOLE);
                let folded = word(1, len);
                let integer = (folded >> 1).cast_signed() ^ -(folded & 1).cast_signed();
                (Some(Part::Number(integer.into())), 1 + len)
            }
            Some(&FLOAT) => (Some(Part::Number(Number { nearest: float(1), rest: 0.0 })), 9),
            Some(&LARGE) => (Some(Part::Number(Number { nearest: float(1), rest: float(9) })), 17),
            Some(&SECONDS) => (Some(Part::Time(time(0))), 6),
            Some(&NANOSECONDS) => (Some(Part::Time(time(word(6, 4) as u32))), 10),
            Some(&MISSING) => (Some(Part::Missing), 1),
            Some(&NO_PARTS) => (None, 1),
            _ => {
                let len = key.iter().position(|&byte| byte == BETWEEN).unwrap_or(key.len());
                (Some(Part::Text(&key[..len])), len)
            }
        };
        self.0 = key.get(len + 1..);
        part.or_else(|| self.next())
    }
}

/// A number that is in the order of the keys, but may be the same for unequal ones.
pub(super) fn sort_prefix(key: &[u8]) -> u128 {
    // Each part takes bytes that sort as it does, until sixteen are filled.
    let mut bytes = [0; 16 + 9];
    let mut len = 0;
    for part in Parts::of(key) {
        let (tag, word, is_exact) = match part {
            Part::Text(text) => {
                let kept = text.len().min(16 - len);
                // Text has no byte above 0xF4, and a zero must end it.
                bytes[len..].iter_mut().zip(&text[..kept]).for_each(|(to, from)| *to = from + 1);
                len += kept + 1;
                if len >= 16 { break } else { continue }
            }
            Part::Number(Number { nearest, .. }) => {
                let bits = nearest.to_bits();
                let ordered = if nearest < 0.0 { !bits } else { bits | 1 << 63 };
                (0xFD, ordered, nearest.abs() < (1_u64 << 53) as f64)
            }
            Part::Time(Time { seconds, nanoseconds }) => {
                let word =
                    ((seconds + SECONDS_BIAS) as u64) << 24 | u64::from(nanoseconds.div_ceil(64));
                (0xFE, word, nanoseconds == 0)
            }
            Part::Missing => (0xFF, 0, true),
        };
        bytes[len] = tag;
        bytes[len + 1..len + 9].copy_from_slice(&word.to_be_bytes());
        len += 9;
        if len >= 16 || !is_exact {
            break;
        }
    }
    u128::from_be_bytes(*bytes.first_chunk().expect("there are more than 16 bytes"))
}
