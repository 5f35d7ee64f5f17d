//! The plain parser of access logs, which alone defines what is valid and words the error.
//!
//! ```text
//! client ident user [time] "method path protocol" status bytes "referrer" "agent" extra1 extra2
//! ```

use std::ops::Range;

use memchr::{memchr, memchr2, memmem, memrchr};

use super::{NAMES, NamedField};
use crate::table::format::lines::Slot;
use crate::table::{TableError, excerpt};

/// The fields of one line, by their position. Extras follow the standard ones.
pub(super) struct LineFields {
    pub(super) standard: [Slot; NAMES.len()],
    pub(super) extras: Vec<Slot>,
}

impl LineFields {
    pub(super) fn new() -> Self {
        Self { standard: [Slot::ABSENT; NAMES.len()], extras: Vec::new() }
    }

    #[inline(always)]
    pub(super) fn get(&self, position: usize) -> Slot {
        let extra = || self.extras.get(position - NAMES.len());
        self.standard.get(position).or_else(extra).copied().unwrap_or(Slot::ABSENT)
    }

    /// Sets a standard field to `text[span]`.
    fn set(&mut self, field: NamedField, text: &[u8], span: Range<usize>) {
        self.standard[field as usize] = slot(text, span);
    }
}

/// The slot for `text[span]`. It is null for `-`, which a server writes for a value that it doesn't
/// have.
#[inline(always)]
pub(super) fn slot(text: &[u8], span: Range<usize>) -> Slot {
    let is_dash = (span.len() == 1) & (text.get(span.start) == Some(&b'-'));
    std::hint::select_unpredictable(is_dash, Slot::NULL, Slot::new(span))
}

/// What was expected, and the offset at which it wasn't found.
pub(super) struct Invalid(usize, &'static str);

impl Invalid {
    /// The error for the line from `start` to the end of `text`.
    pub(super) fn to_error(&self, text: &[u8], start: usize) -> TableError {
        let &Self(at, reason) = self;
        TableError::InvalidLogLine { byte: at - start + 1, reason, text: excerpt(&text[at..]) }
    }
}

/// Reads the line from `start` to the end of `text`.
pub(super) fn parse(text: &[u8], start: usize, fields: &mut LineFields) -> Result<(), Invalid> {
    let no_time = Invalid(start, "expected `client - user [time] \"request\" status bytes`");
    // The time is found first, by the `] "` after it. A user's name may have spaces and brackets, but
    // any quote in it is escaped, so those three bytes can't come earlier.
    let Some(len) = memmem::find(&text[start..], b"] \"") else { return Err(no_time) };
    let Some(time) = memmem::rfind(&text[start..start + len], b" [") else { return Err(no_time) };
    let (time, quote) = (start + time + 2..start + len, start + len + 2);
    let before_time = &text[..time.start - 2];
    let client = start..word_end(before_time, start);
    let ident = client.end + 1..word_end(before_time, client.end + 1);
    if ident.is_empty() || ident.end == before_time.len() {
        return Err(no_time);
    }
    let user = ident.end + 1..before_time.len();
    // A user's name may have spaces only if the ident is `-`. Otherwise a line that starts with a
    // virtual host would be misread, with the host as its client and two words as its user.
    if text[user.clone()].contains(&b' ') && text[ident] != *b"-" {
        return Err(Invalid(start, "expected only a client, an ident and a user before the time"));
    }
    fields.set(NamedField::Client, text, client);
    fields.set(NamedField::User, text, if text[user.clone()] == *b"\"\"" { 0..0 } else { user });
    fields.set(NamedField::Time, text, time);

    let request = quoted(text, quote)?;
    let status = request.end + 2..word_end(text, request.end + 2);
    if !is_number_or_dash(text, status.clone(), 3..4) {
        return Err(Invalid(status.start.min(text.len()), "expected a status of three digits"));
    }
    let bytes = status.end + 1..word_end(text, status.end + 1);
    if !is_number_or_dash(text, bytes.clone(), 1..usize::MAX) {
        return Err(Invalid(bytes.start.min(text.len()), "expected a number of bytes"));
    }
    fields.standard[NamedField::Method as usize..][..3]
        .copy_from_slice(&split_request(text, request));
    fields.set(NamedField::Status, text, status);
    fields.set(NamedField::Bytes, text, bytes.clone());

    let mut at = bytes.end;
    for field in [NamedField::Referrer, NamedField::Agent] {
        fields.standard[field as usize] = Slot::ABSENT;
        if text[at..].starts_with(b" \"") {
            let span = quoted(text, at + 1)?;
            at = span.end + 1;
            fields.set(field, text, span);
        }
    }
    parse_extras(text, at, &mut fields.extras)
}

/// Reads what a site appends, from `at` to the end of `text`: words, and fields in quotes.
pub(super) fn parse_extras(
    text: &[u8],
    mut at: usize,
    extras: &mut Vec<Slot>,
) -> Result<(), Invalid> {
    extras.clear();
    while let Some(spaces) = text[at..].iter().position(|&byte| byte != b' ') {
        let start = at + spaces;
        let span = if text[start] == b'"' {
            let span = quoted(text, start)?;
            at = span.end + 1;
            span
        } else {
            at = start;
            // As in `upstream="0.1, 0.2"`, quotes keep a word together.
            while let Some(&byte) = text.get(at).filter(|&&byte| byte != b' ') {
                at = 1 + if byte == b'"' { closing_quote(text, at)? } else { at };
            }
            start..at
        };
        extras.push(slot(text, span));
    }
    Ok(())
}

/// Splits the request `text[span]` into its method, path and protocol. All are null if it is malformed.
#[inline]
pub(super) fn split_request(text: &[u8], span: Range<usize>) -> [Slot; 3] {
    let (start, request) = (span.start, &text[span.clone()]);
    let is_method = |&&byte: &&u8| byte.is_ascii_alphabetic() || byte == b'-' || byte == b'_';
    let method_len = request.iter().take_while(is_method).count();
    let Some(rest) = request[method_len..].strip_prefix(b" ").filter(|_| method_len > 0) else {
        return [Slot::NULL; 3];
    };
    let (method, path_start) = (slot(text, start..start + method_len), start + method_len + 1);
    let path_len = match rest {
        [path @ .., b' ', b'H', b'T', b'T', b'P', b'/', b'0'..=b'9', b'.', b'0'..=b'9'] => {
            Some(path.len())
        }
        _ => memrchr(b' ', rest).filter(|&space| is_protocol(&rest[space + 1..])),
    };
    match path_len.map(|len| path_start + len) {
        Some(end) => [method, slot(text, path_start..end), Slot::new(end + 1..span.end)],
        // HTTP/0.9 names no protocol.
        None if rest.starts_with(b"/") => [method, Slot::new(path_start..span.end), Slot::NULL],
        None => [Slot::NULL; 3],
    }
}

/// Whether `word` is like `HTTP/1.1`.
fn is_protocol(word: &[u8]) -> bool {
    let name = word.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    let is_version = |rest: &[u8]| rest.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.');
    name > 0 && matches!(&word[name..], [b'/', b'0'..=b'9', rest @ ..] if is_version(rest))
}

/// The offset of the next space from `at` on, or else of the end.
fn word_end(text: &[u8], at: usize) -> usize {
    let rest = text.get(at..).unwrap_or_default();
    rest.iter().position(|&byte| byte == b' ').map_or(text.len(), |len| at + len)
}

fn is_number_or_dash(text: &[u8], span: Range<usize>, lens: Range<usize>) -> bool {
    let word = text.get(span).unwrap_or_default();
    word == b"-" || lens.contains(&word.len()) && word.iter().all(u8::is_ascii_digit)
}

/// The inside of the field whose opening quote is at `quote`.
fn quoted(text: &[u8], quote: usize) -> Result<Range<usize>, Invalid> {
    let end = closing_quote(text, quote)?;
    match text.get(end + 1) {
        None | Some(b' ') => Ok(quote + 1..end),
        Some(_) => Err(Invalid(end + 1, "expected a space after the closing quote")),
    }
}

fn closing_quote(text: &[u8], quote: usize) -> Result<usize, Invalid> {
    let mut at = quote + 1;
    while let Some(len) = text.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        if text[at + len] == b'"' {
            return Ok(at + len);
        }
        at += len + 2;
    }
    Err(Invalid(text.len(), "expected a closing quote"))
}

/// Appends `field` with the escapes of Apache and nginx undone. If the result wouldn't be UTF-8, it
/// appends the field unchanged.
pub(super) fn unescape(field: &[u8], out: &mut Vec<u8>) {
    let (first, mut rest) = (out.len(), field);
    let hex = |digit: u8| char::from(digit).to_digit(16).map(|digit| digit as u8);
    while let Some(at) = memchr(b'\\', rest) {
        out.extend_from_slice(&rest[..at]);
        let (byte, len) = match rest[at + 1..] {
            [itself @ (b'"' | b'\\'), ..] => (itself, 2),
            [b'b', ..] => (0x08, 2),
            [b't', ..] => (0x09, 2),
            [b'n', ..] => (0x0A, 2),
            [b'v', ..] => (0x0B, 2),
            [b'r', ..] => (0x0D, 2),
            [b'x', high, low, ..] => {
                hex(high).zip(hex(low)).map_or((b'\\', 1), |(high, low)| (high << 4 | low, 4))
            }
            _ => (b'\\', 1),
        };
        out.push(byte);
        rest = &rest[at + len..];
    }
    out.extend_from_slice(rest);
    if str::from_utf8(&out[first..]).is_err() {
        out.truncate(first);
        out.extend_from_slice(field);
    }
}
