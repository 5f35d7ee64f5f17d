//! The plain parser of JSON, which alone defines what is valid and words the error.

use std::ops::Range;

use crate::table::error::EXPECTED_UTF8;
use crate::table::{TableError, excerpt};

/// How deeply objects and arrays may nest.
pub(super) const MAX_DEPTH: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ValueKind {
    String,
    Number,
    /// `true`, `false` or `null`.
    Literal,
    Object,
    Array,
}

/// Receives the structure of a text while it is parsed.
pub(super) trait Visitor {
    /// The visitor's own description of where a value is. The parser only passes it back.
    type Location: Copy;

    /// Returns the location of a member of an object. `key` is without its quotes, and still escaped.
    fn member(&mut self, object: Self::Location, key: &[u8], has_escapes: bool) -> Self::Location;

    /// The location of an item of an array.
    fn item(&mut self, array: Self::Location, index: usize) -> Self::Location;

    /// Is called at the end of each value, so an object or array comes after its contents. A string's
    /// span includes its quotes.
    fn value(&mut self, location: Self::Location, kind: ValueKind, span: Range<usize>);
}

/// The visitor that only wants the text checked.
impl Visitor for () {
    type Location = ();

    fn member(&mut self, (): (), _: &[u8], _: bool) {}
    fn item(&mut self, (): (), _: usize) {}
    fn value(&mut self, (): (), _: ValueKind, _: Range<usize>) {}
}

/// What makes a text invalid. The variants up to `ClosingQuote` name what was expected but not found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Problem {
    Value,
    Key,
    Colon,
    ObjectEnd,
    ArrayEnd,
    Digit,
    ClosingQuote,
    Control,
    Escape,
    NotUtf8,
    TooDeep,
    TextAfterValue,
}

/// A problem, and the offset of the first byte that shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Invalid {
    pub(super) at: usize,
    pub(super) problem: Problem,
}

impl Invalid {
    pub(super) fn to_error(self, line: &[u8]) -> TableError {
        let (before, rest) = line.split_at(self.at);
        let reason = match self.problem {
            Problem::Value => "expected a value",
            Problem::Key => "expected a key in double quotes",
            Problem::Colon => "expected `:`",
            Problem::ObjectEnd => "expected `,` or `}`",
            Problem::ArrayEnd => "expected `,` or `]`",
            Problem::Digit => "expected a digit",
            Problem::ClosingQuote => "expected a closing quote",
            Problem::Control => "expected a control character to be escaped",
            Problem::Escape => "expected a valid escape",
            Problem::NotUtf8 => EXPECTED_UTF8,
            Problem::TooDeep => "expected at most 1000 levels of nesting",
            Problem::TextAfterValue if before.ends_with(b"\r") => {
                "expected the line to end in LF or CRLF, not in CR alone"
            }
            Problem::TextAfterValue => "expected the end of the line",
        };
        TableError::InvalidJson { byte: self.at + 1, reason, text: excerpt(rest) }
    }
}

type Parsed<T = usize> = Result<T, Invalid>;

/// Checks that `text[start..]` is one JSON value, as RFC 8259 defines it, and visits its parts.
///
/// `is_utf8` says that the caller has checked the encoding.
#[inline]
pub(super) fn parse<V: Visitor>(
    text: &[u8],
    start: usize,
    is_utf8: bool,
    visitor: &mut V,
    root: V::Location,
) -> Parsed<()> {
    let end = Parser { text, visitor }.value(start, root, 0);
    let result = end.and_then(|end| match next_token(text, end) {
        (_, None) => Ok(()),
        (at, Some(_)) => Err(Invalid { at, problem: Problem::TextAfterValue }),
    });
    if is_utf8 {
        return result;
    }
    // Only the text before a syntax error is checked for UTF-8, so the earlier problem is reported.
    let checked = result.map_or_else(|invalid| invalid.at, |()| text.len());
    match str::from_utf8(&text[..checked]) {
        Ok(_) => result,
        Err(error) => Err(Invalid { at: error.valid_up_to(), problem: Problem::NotUtf8 }),
    }
}

/// A recursive descent parser. Each method takes the offset at which to start, and returns the offset
/// after what it has read.
struct Parser<'a, V> {
    text: &'a [u8],
    visitor: &'a mut V,
}

impl<V: Visitor> Parser<'_, V> {
    #[inline(always)]
    fn value(&mut self, at: usize, location: V::Location, depth: usize) -> Parsed {
        let (at, first) = next_token(self.text, at);
        let (kind, end) = match first {
            Some(b'"') => (ValueKind::String, string_end(self.text, at)?.0),
            Some(b'0'..=b'9' | b'-') => (ValueKind::Number, number_end(self.text, at)?),
            Some(b'{' | b'[') if depth == MAX_DEPTH => return invalid(at, Problem::TooDeep),
            Some(b'{') => (ValueKind::Object, self.object(at, location, depth + 1)?),
            Some(b'[') => (ValueKind::Array, self.array(at, location, depth + 1)?),
            _ => (ValueKind::Literal, literal_end(self.text, at)?),
        };
        self.visitor.value(location, kind, at..end);
        Ok(end)
    }

    fn object(&mut self, mut at: usize, location: V::Location, depth: usize) -> Parsed {
        let text = self.text;
        if let (at, Some(b'}')) = next_token(text, at + 1) {
            return Ok(at + 1);
        }
        loop {
            let key = expect(text, at + 1, b'"', Problem::Key)?;
            let (key_end, has_escapes) = string_end(text, key)?;
            let member = self.visitor.member(location, &text[key + 1..key_end - 1], has_escapes);
            let colon = expect(text, key_end, b':', Problem::Colon)?;
            at = match next_token(text, self.value(colon + 1, member, depth)?) {
                (at, Some(b',')) => at,
                (at, Some(b'}')) => return Ok(at + 1),
                (at, _) => return invalid(at, Problem::ObjectEnd),
            };
        }
    }

    fn array(&mut self, mut at: usize, location: V::Location, depth: usize) -> Parsed {
        let (text, mut index) = (self.text, 0);
        if let (at, Some(b']')) = next_token(text, at + 1) {
            return Ok(at + 1);
        }
        loop {
            let item = self.visitor.item(location, index);
            at = match next_token(text, self.value(at + 1, item, depth)?) {
                (at, Some(b',')) => at,
                (at, Some(b']')) => return Ok(at + 1),
                (at, _) => return invalid(at, Problem::ArrayEnd),
            };
            index += 1;
        }
    }
}

#[cold]
fn invalid<T>(at: usize, problem: Problem) -> Parsed<T> {
    Err(Invalid { at, problem })
}

/// The offset of the first byte from `at` on that isn't white space, and that byte.
#[inline(always)]
fn next_token(text: &[u8], mut at: usize) -> (usize, Option<u8>) {
    loop {
        match text.get(at) {
            Some(b' ' | b'\t' | b'\r' | b'\n') => at += 1,
            byte => return (at, byte.copied()),
        }
    }
}

/// The offset of the next token, which must be `wanted`.
#[inline(always)]
fn expect(text: &[u8], at: usize, wanted: u8, problem: Problem) -> Parsed {
    if text.get(at) == Some(&wanted) {
        return Ok(at);
    }
    match next_token(text, at) {
        (at, Some(byte)) if byte == wanted => Ok(at),
        (at, _) => invalid(at, problem),
    }
}

/// The end of the string whose opening quote is at `at`, and whether it has escapes.
#[inline(always)]
fn string_end(text: &[u8], at: usize) -> Parsed<(usize, bool)> {
    let (mut at, mut has_escapes) = (at + 1, false);
    loop {
        at = skip_ordinary(text, at);
        at += match text.get(at) {
            Some(b'"') => return Ok((at + 1, has_escapes)),
            Some(b'\\') => {
                escape_len(&text[at..]).ok_or(Invalid { at, problem: Problem::Escape })?
            }
            Some(_) => return invalid(at, Problem::Control),
            None => return invalid(at, Problem::ClosingQuote),
        };
        has_escapes = true;
    }
}

/// The length of the valid escape that `text` starts with.
#[inline(always)]
pub(super) fn escape_len(text: &[u8]) -> Option<usize> {
    match text {
        [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Some(2),
        _ => code_unit(text).map(|_| 6),
    }
}

/// The offset of the next quote, backslash or control byte, or else of the end.
#[inline(always)]
fn skip_ordinary(text: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    // Sets the top bit of the first byte that is below `limit`, and of none before it.
    let below = |word: u64, limit: u64| word.wrapping_sub(limit * ONES) & !word & (0x80 * ONES);
    while let Some(&bytes) = text[at..].first_chunk() {
        let word = u64::from_le_bytes(bytes);
        let equal = |byte: u8| below(word ^ (u64::from(byte) * ONES), 1);
        let stops = equal(b'"') | equal(b'\\') | below(word, 0x20);
        if stops != 0 {
            return at + stops.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at + text[at..].iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count()
}

/// The end of the number at `at`.
#[inline]
pub(super) fn number_end(text: &[u8], mut at: usize) -> Parsed {
    let digits_end = |at: usize| match text[at..].iter().take_while(|b| b.is_ascii_digit()).count()
    {
        0 => invalid(at, Problem::Digit),
        digits => Ok(at + digits),
    };
    at += usize::from(text.get(at) == Some(&b'-'));
    at = if text.get(at) == Some(&b'0') { at + 1 } else { digits_end(at)? };
    if text.get(at) == Some(&b'.') {
        at = digits_end(at + 1)?;
    }
    if let Some(b'e' | b'E') = text.get(at) {
        at = digits_end(at + 1 + usize::from(matches!(text.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Ok(at)
}

#[inline]
fn literal_end(text: &[u8], at: usize) -> Parsed {
    match text[at..] {
        [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => Ok(at + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => Ok(at + 5),
        _ => invalid(at, Problem::Value),
    }
}

/// The value of the `\uXXXX` that `text` starts with.
#[inline(always)]
fn code_unit(text: &[u8]) -> Option<u32> {
    let digits = text.strip_prefix(br"\u")?.first_chunk::<4>()?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))
}

/// Appends the text that the inside of a valid string stands for.
pub(super) fn unescape(mut string: &[u8], out: &mut Vec<u8>) -> Result<(), TableError> {
    while let Some(at) = memchr::memchr(b'\\', string) {
        out.extend_from_slice(&string[..at]);
        let escape = &string[at..];
        let (code, len) = match (escape[1], code_unit(escape)) {
            (_, Some(high @ 0xD800..0xDC00)) => match code_unit(&escape[6..]) {
                Some(low @ 0xDC00..0xE000) => (0x10000 + ((high & 0x3FF) << 10 | low & 0x3FF), 12),
                _ => (high, 6),
            },
            (_, Some(unit)) => (unit, 6),
            (b'b', _) => (0x08, 2),
            (b'f', _) => (0x0C, 2),
            (b'n', _) => (0x0A, 2),
            (b'r', _) => (0x0D, 2),
            (b't', _) => (0x09, 2),
            (itself, _) => (itself.into(), 2),
        };
        let char = char::from_u32(code).ok_or(TableError::LoneSurrogate { unit: code as u16 })?;
        out.extend_from_slice(char.encode_utf8(&mut [0; 4]).as_bytes());
        string = &escape[len..];
    }
    out.extend_from_slice(string);
    Ok(())
}
