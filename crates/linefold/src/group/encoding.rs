//! Encodes the keys of groups as bytes, so that keys of any type can go in a [`KeyMap`](crate::KeyMap).
//! Two keys of one type are equal exactly if their bytes are.
//!
//! A key is a sequence of *parts*, one for each column or computed value, with `0xFF` between them. Text
//! is stored unchanged, so a key of one text column needs no copy; UTF-8 never contains `0xFF`. Any other
//! part starts with a tag byte that can't start UTF-8 text, and that tells how many bytes follow. Numbers
//! are little-endian, so the bytes don't sort as the keys do: see [`sort_prefix`].

use crate::table::{AFTER, BEFORE, Fields, Number, Time};

const BETWEEN: u8 = 0xFF;
/// A whole number's tag is this plus the count of its bytes, which is at most 8.
const WHOLE: u8 = 0x80;
/// The tag of an `f64`, whose 8 bytes follow.
const FLOAT: u8 = 0x90;
/// The tag of a [`Number`] that no `f64` holds exactly. Its two floats follow.
const LARGE: u8 = 0x91;
/// The tag of a time with no fraction of a second. Five bytes of seconds follow.
const SECONDS: u8 = 0x92;
/// The tag of any other time. Five bytes of seconds and four of nanoseconds follow.
const NANOSECONDS: u8 = 0x93;
const MISSING: u8 = 0x94;
/// Stands for `()` or an empty list of columns. No bytes at all would be read as an empty text.
const NO_PARTS: u8 = 0x95;
/// Added to a time's seconds, this makes them a positive number of five bytes.
const SECONDS_BIAS: i64 = 1 << 39;

/// One decoded part of a key. Keys are sorted by the derived order, so a missing value comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyPart<'a> {
    Text(&'a [u8]),
    Number(Number),
    Time(Time),
    Missing,
}

/// Writes keys one after another, with the padding that [`Fields`] have around them.
pub struct Encoder {
    /// The keys are in `BEFORE..len`. What follows is spare room, since a part is written with a copy of
    /// fixed size, which may go past the part's end.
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
    /// Writes all of `bytes`, but advances by only the first `kept`. A copy of fixed size is quicker than
    /// one of the exact length.
    #[inline(always)]
    fn put(&mut self, bytes: &[u8], kept: usize) {
        match self.bytes.get_mut(self.len..self.len + bytes.len()) {
            Some(room) => room.copy_from_slice(bytes),
            None => self.bytes = grown(std::mem::take(&mut self.bytes), self.len, bytes),
        }
        self.len += kept;
    }

    /// Writes `tag`, and then the low `len` bytes of `word`.
    #[inline(always)]
    fn tagged(&mut self, tag: u8, word: u64, len: usize) {
        if len < 8 {
            return self.put(&(word << 8 | u64::from(tag)).to_le_bytes(), 1 + len);
        }
        self.put(&[tag], 1);
        self.put(&word.to_le_bytes(), len);
    }

    /// Writes the separator that goes between two parts.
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

    /// Writes the text in `row` of a column that is known to be UTF-8.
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
        // Zigzag encoding: the sign goes in the lowest bit, so that small numbers of either sign are
        // short.
        let folded = (integer << 1 ^ integer >> 63).cast_unsigned();
        let len = 8 - folded.leading_zeros() / 8;
        self.tagged(WHOLE + len as u8, folded, len as usize);
    }

    #[inline(always)]
    pub(super) fn float(&mut self, float: f64) {
        // Equal keys need equal bytes, so all NaNs become one, and adding zero turns -0 into 0.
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

    /// All the keys, with the padding before and after them that [`Fields`] need.
    pub(super) fn padded(&mut self) -> &[u8] {
        assert!(u32::try_from(self.len + AFTER).is_ok(), "the keys of a batch take over 4 GiB");
        self.put(&[0; AFTER], 0);
        &self.bytes[..self.len + AFTER]
    }

    /// All that was written, without padding. If one key was written, this is that key.
    pub(super) fn written(&self) -> &[u8] {
        self.bytes.get(BEFORE..self.len).unwrap_or_default()
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.len = BEFORE;
    }
}

/// Returns the first `len` of `bytes`, followed by `more` and by spare room. It takes the vector by value
/// because a reference would force the encoder out of registers, even where this is not called.
#[cold]
fn grown(mut bytes: Vec<u8>, len: usize, more: &[u8]) -> Vec<u8> {
    bytes.resize(len, 0);
    bytes.extend(more);
    bytes.resize(bytes.len() + bytes.len().min(1 << 20), 0);
    bytes
}

/// An iterator that decodes the parts of a key. It holds the bytes that are left, or `None` after the
/// last part.
pub struct KeyParts<'a>(Option<&'a [u8]>);

impl<'a> KeyParts<'a> {
    #[inline]
    pub(super) fn of(key: &'a [u8]) -> Self {
        Self(Some(key))
    }
}

impl<'a> Iterator for KeyParts<'a> {
    type Item = KeyPart<'a>;

    #[inline]
    fn next(&mut self) -> Option<KeyPart<'a>> {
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
                (Some(KeyPart::Number(integer.into())), 1 + len)
            }
            Some(&FLOAT) => (Some(KeyPart::Number(Number { nearest: float(1), rest: 0.0 })), 9),
            Some(&LARGE) => {
                (Some(KeyPart::Number(Number { nearest: float(1), rest: float(9) })), 17)
            }
            Some(&SECONDS) => (Some(KeyPart::Time(time(0))), 6),
            Some(&NANOSECONDS) => (Some(KeyPart::Time(time(word(6, 4) as u32))), 10),
            Some(&MISSING) => (Some(KeyPart::Missing), 1),
            Some(&NO_PARTS) => (None, 1),
            _ => {
                let len = key.iter().position(|&byte| byte == BETWEEN).unwrap_or(key.len());
                (Some(KeyPart::Text(&key[..len])), len)
            }
        };
        self.0 = key.get(len + 1..);
        part.or_else(|| self.next())
    }
}

/// A number by which to sort `key` quickly. If the numbers of two keys differ, the keys are in the same
/// order as the numbers. If they are equal, the keys must be compared in full.
pub(super) fn sort_prefix(key: &[u8]) -> u128 {
    // Each part is written as bytes that sort as the part does, until 16 are filled. After a part that is
    // written only approximately, later parts must not affect the order, so it stops there.
    let mut bytes = [0; 16 + 9];
    let mut len = 0;
    for part in KeyParts::of(key) {
        let (tag, word, is_exact) = match part {
            KeyPart::Text(text) => {
                let kept = text.len().min(16 - len);
                // Text is ended by a zero, so that it sorts before longer text. Adding 1 to its bytes
                // keeps them above zero, and below the tags, since UTF-8 has no byte above 0xF4.
                bytes[len..].iter_mut().zip(&text[..kept]).for_each(|(to, from)| *to = from + 1);
                len += kept + 1;
                if len >= 16 { break } else { continue }
            }
            KeyPart::Number(Number { nearest, .. }) => {
                let bits = nearest.to_bits();
                let ordered = if nearest < 0.0 { !bits } else { bits | 1 << 63 };
                (0xFD, ordered, nearest.abs() < (1_u64 << 53) as f64)
            }
            KeyPart::Time(Time { seconds, nanoseconds }) => {
                let word =
                    ((seconds + SECONDS_BIAS) as u64) << 24 | u64::from(nanoseconds.div_ceil(64));
                (0xFE, word, nanoseconds == 0)
            }
            KeyPart::Missing => (0xFF, 0, true),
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
