//! The plain parser of delimited rows. It defines quoting, for the framing and for tables alike.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr2, memchr3};

use super::dialect::{Dialect, is_break, line_end_len};

pub(crate) const BOM: &[u8] = b"\xef\xbb\xbf";

/// What can be wrong with the quotes of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum QuoteFault {
    Unclosed,
    /// Text follows the closing quote of a field on one line.
    TextAfter,
    /// Text follows the closing quote of a field that spans lines, which may well be rows.
    TextAfterLines,
    /// A field spans lines, each of which would be a whole row without the quotes.
    HoldsRows,
}

/// A field, without the quotes around it.
#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    pub(super) text: &'a [u8],
    pub(super) quoted: bool,
}

impl<'a> Cell<'a> {
    pub(crate) const EMPTY: Self = Self { text: b"", quoted: false };

    pub(crate) fn new(text: &'a [u8], quoted: bool) -> Self {
        Self { text, quoted }
    }

    pub(crate) fn is_blank(self) -> bool {
        trim(self.text).is_empty()
    }

    /// Appends the field to `out`, with its escapes and doubled quotes resolved. If `trimmed` is set
    /// and the field has no quotes, the spaces around it are dropped.
    pub(crate) fn push_to(self, dialect: &Dialect, trimmed: bool, out: &mut Vec<u8>) {
        let mut text = if trimmed && !self.quoted { trim(self.text) } else { self.text };
        while let Some(at) = self.next_escape(text, dialect) {
            out.extend_from_slice(&text[..at]);
            out.push(text[at + 1]);
            text = &text[at + 2..];
        }
        out.extend_from_slice(text);
    }

    /// The field without spaces around it, and with its escapes and doubled quotes resolved.
    pub(crate) fn content(self, dialect: &Dialect) -> Cow<'a, [u8]> {
        let text = trim(self.text);
        if self.next_escape(text, dialect).is_none() {
            return text.into();
        }
        let mut content = Vec::new();
        Self { text, ..self }.push_to(dialect, false, &mut content);
        content.into()
    }

    /// The offset in `text` of the first escape, or of the first quote of a doubled pair.
    fn next_escape(self, text: &[u8], dialect: &Dialect) -> Option<usize> {
        let doubled = dialect.quote.filter(|_| self.quoted);
        doubled.or(dialect.escape)?;
        text.windows(2).position(|pair| Some(pair[0]) == doubled || is_escape(pair, dialect))
    }
}

/// One row, taken apart.
#[derive(Default)]
pub(crate) struct Row<'a> {
    /// The first fields, as many as the caller asked to keep. Keeping them all would let a huge row
    /// take many times its size in memory.
    pub(crate) cells: Vec<Cell<'a>>,
    /// The number of fields. A comment has none.
    pub(crate) width: usize,
    /// The number of fields up to the last that is not blank.
    pub(crate) filled: usize,
    /// The row's length in bytes, without its line end.
    pub(crate) end: usize,
    /// The row's length in bytes, with its line end.
    pub(crate) len: usize,
    pub(crate) fault: Option<QuoteFault>,
}

impl<'a> Row<'a> {
    /// Reads the row at the start of `text`, and keeps at most `keep` of its fields.
    ///
    /// A BOM in front of it, as `cat` leaves between files, is not part of the first field.
    pub(crate) fn read(&mut self, text: &'a [u8], dialect: &Dialect, keep: usize) {
        self.cells.clear();
        (self.width, self.filled, self.fault) = (0, 0, None);
        let mut rest = text.strip_prefix(BOM).unwrap_or(text);
        // The framing only takes a quote as opening at the very start of a field, and so not after a
        // BOM. A field that is quoted there must not span lines, or the two would disagree about the
        // row's end.
        let mut multiline = dialect.multiline && rest.len() == text.len();
        let is_comment = dialect.comment.is_some() && rest.first() == dialect.comment.as_ref();
        if is_comment {
            rest = &rest[line_len(rest)..];
        }
        let mut has_quoted_lines = false;
        loop {
            if dialect.words {
                rest = &rest[blanks_len(rest)..];
            }
            if is_comment || dialect.words && rest.first().is_none_or(|&byte| is_break(byte)) {
                break;
            }
            let cell = self.quoted_cell(&mut rest, dialect, multiline).unwrap_or_else(|| {
                let text = rest.split_off(..field_len(rest, dialect)).unwrap_or_default();
                Cell { text, quoted: false }
            });
            has_quoted_lines |= cell.quoted
                && dialect.doubts_quoted_separators()
                && line_len(cell.text) < cell.text.len();
            self.width += 1;
            if !cell.is_blank() {
                self.filled = self.width;
            }
            if self.cells.len() < keep {
                self.cells.push(cell);
            }
            match rest {
                [separator, after @ ..] if !is_break(*separator) => rest = after,
                _ => break,
            }
            multiline = dialect.multiline;
        }
        self.end = text.len() - rest.len();
        self.len = self.end + line_end_len(rest);
        if has_quoted_lines && self.fault.is_none() && are_rows(&text[..self.end], dialect) {
            self.fault = Some(QuoteFault::HoldsRows);
        }
    }

    /// Takes a quoted field off the front of `rest`, and notes any fault in its quotes. Returns
    /// `None`, and takes nothing, if the field is to be read as unquoted text.
    fn quoted_cell(
        &mut self,
        rest: &mut &'a [u8],
        dialect: &Dialect,
        multiline: bool,
    ) -> Option<Cell<'a>> {
        let quote = dialect.quote?;
        let spaces = rest.iter().take_while(|&&byte| byte == b' ' && byte != dialect.separator);
        let spaces = spaces.count();
        let body = rest[spaces..].strip_prefix(&[quote])?;
        // As after a BOM, the framing doesn't see a quote that follows spaces, so it can't span
        // lines.
        let stops = match multiline && spaces == 0 {
            true => [quote; 3],
            false => [quote, b'\r', b'\n'],
        };
        let mut len = find_unescaped(body, stops, dialect);
        while body[len..].starts_with(&[quote; 2]) {
            len += 2 + find_unescaped(&body[len + 2..], stops, dialect);
        }
        let (text, after) = body.split_at(len);
        let Some(after) = after.strip_prefix(&[quote]) else {
            self.fault.get_or_insert(QuoteFault::Unclosed);
            *rest = after;
            return Some(Cell { text, quoted: false });
        };
        let (excess, after) = after.split_at(field_len(after, dialect));
        if !trim(excess).is_empty() {
            // In `"Ye Olde" Inn` the quotes are part of the text. But `"5\" nail"` is reported, since
            // its writer meant the backslash as an escape.
            if field_len(text, dialect) == text.len() && !text.ends_with(b"\\") {
                return None;
            }
            if line_len(text) < text.len() {
                self.fault = Some(QuoteFault::TextAfterLines);
            }
            self.fault.get_or_insert(QuoteFault::TextAfter);
        }
        *rest = after;
        Some(Cell { text, quoted: true })
    }

    /// Whether the row is a comment, or holds nothing but separators and spaces.
    pub(crate) fn is_blank(&self) -> bool {
        self.filled == 0 && self.fault.is_none()
    }
}

/// Whether every line of `text` that isn't empty has the same number of separators, and at least one.
fn are_rows(text: &[u8], dialect: &Dialect) -> bool {
    let lines = text.split(|&byte| is_break(byte)).filter(|line| !line.is_empty());
    let mut counts = lines.map(|line| memchr::memchr_iter(dialect.separator, line).count());
    counts.next().is_some_and(|first| first > 0 && counts.all(|count| count == first))
}

/// The length of the first line of `text`, without its end.
pub(super) fn line_len(text: &[u8]) -> usize {
    memchr2(b'\n', b'\r', text).unwrap_or(text.len())
}

fn blanks_len(text: &[u8]) -> usize {
    text.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
}

/// The length of the field at the start of `text`, with any quotes taken as plain text.
fn field_len(text: &[u8], dialect: &Dialect) -> usize {
    match dialect.words {
        true => find_unescaped(text, *b" \t\n\r", dialect),
        false => find_unescaped(text, [dialect.separator, b'\n', b'\r'], dialect),
    }
}

/// The offset of the first of the `stops` that is not escaped, or else the length of `text`.
fn find_unescaped<const N: usize>(text: &[u8], stops: [u8; N], dialect: &Dialect) -> usize {
    if let (&[a, b, c], None) = (&stops[..], dialect.escape) {
        return memchr3(a, b, c, text).unwrap_or(text.len());
    }
    let mut at = 0;
    while at < text.len() && !stops.contains(&text[at]) {
        at += 1 + usize::from(is_escape(&text[at..], dialect));
    }
    at
}

/// Whether `text` starts with an escape that is followed by a quote, a separator or another escape.
/// Before any other byte, as in `\N`, the escape is plain text.
#[inline]
fn is_escape(text: &[u8], dialect: &Dialect) -> bool {
    let &[first, second, ..] = text else { return false };
    Some(first) == dialect.escape
        && !is_break(second)
        && (second == first || Some(second) == dialect.quote || dialect.is_separator(second))
}

/// `span` without the spaces and tabs at its ends.
#[inline]
pub(crate) fn trimmed(text: &[u8], mut span: Range<usize>) -> Range<usize> {
    while !span.is_empty() && matches!(text[span.start], b' ' | b'\t') {
        span.start += 1;
    }
    while !span.is_empty() && matches!(text[span.end - 1], b' ' | b'\t') {
        span.end -= 1;
    }
    span
}

#[inline]
pub(crate) fn trim(text: &[u8]) -> &[u8] {
    &text[trimmed(text, 0..text.len())]
}
