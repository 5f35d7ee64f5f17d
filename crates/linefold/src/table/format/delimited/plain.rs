//! The plain parser of rows, which defines what the vector scan must find.

use std::borrow::Cow;

use crate::table::TableError;
use crate::table::fields::trim;

/// How a file's rows are written.
#[derive(Clone, Copy, Debug)]
pub(in crate::table) struct Dialect {
    /// The newline, if rows have one field and no separator.
    pub(in crate::table) separator: u8,
    pub(in crate::table) quoted_newlines: bool,
}

/// A field, without the quotes around it.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    text: &'a [u8],
    quoted: bool,
}

impl<'a> Cell<'a> {
    pub(super) const EMPTY: Self = Self { text: b"", quoted: false };

    pub(super) fn is_blank(self) -> bool {
        trim(self.text).is_empty()
    }

    pub(super) fn push_to(self, trimmed: bool, out: &mut Vec<u8>) {
        match self {
            Self { text, quoted: true } => push_unescaped(text, out),
            Self { text, .. } => out.extend_from_slice(if trimmed { trim(text) } else { text }),
        }
    }

    /// The content, without spaces around it.
    pub(super) fn content(self) -> Cow<'a, [u8]> {
        if !self.quoted {
            return trim(self.text).into();
        }
        let mut content = Vec::new();
        push_unescaped(trim(self.text), &mut content);
        content.into()
    }
}

/// One row, taken apart.
#[derive(Default)]
pub(super) struct Row<'a> {
    /// The first few fields: a runaway row must not take many times its size in memory.
    pub(super) cells: Vec<Cell<'a>>,
    /// The number of fields.
    pub(super) width: usize,
    /// The number of fields up to the last that is not blank.
    pub(super) filled: usize,
    /// The row's bytes, with its line end.
    pub(super) len: usize,
    pub(super) fault: Option<TableError>,
}

impl<'a> Row<'a> {
    /// Reads the row at the start of `text`, and keeps at most `keep` of its fields.
    pub(super) fn read(&mut self, text: &'a [u8], dialect: Dialect, keep: usize) {
        self.cells.clear();
        (self.width, self.filled, self.fault) = (0, 0, None);
        let mut rest = text;
        loop {
            let cell = self.quoted_cell(&mut rest, dialect).unwrap_or_else(|| {
                let cell =
                    Cell { text: &rest[..field_len(rest, dialect.separator)], quoted: false };
                rest = &rest[cell.text.len()..];
                cell
            });
            self.width += 1;
            if !cell.is_blank() {
                self.filled = self.width;
            }
            if self.cells.len() < keep {
                self.cells.push(cell);
            }
            match rest {
                [b'\r', b'\n', after @ ..] | [b'\r' | b'\n', after @ ..] | after @ [] => {
                    self.len = text.len() - after.len();
                    return;
                }
                [_separator, after @ ..] => rest = after,
            }
        }
    }

    /// Takes a quoted field off the front of `rest`, if one is there.
    fn quoted_cell(&mut self, rest: &mut &'a [u8], dialect: Dialect) -> Option<Cell<'a>> {
        let spaces = rest.iter().take_while(|&&byte| byte == b' ' && byte != dialect.separator);
        let spaces = spaces.count();
        let body = rest[spaces..].strip_prefix(b"\"")?;
        // The CSV framing sees a quote only at the very start of a field.
        let multiline = dialect.quoted_newlines && spaces == 0;
        let mut len = 0;
        loop {
            let stop = if multiline {
                memchr::memchr(b'"', &body[len..])
            } else {
                memchr::memchr3(b'"', b'\r', b'\n', &body[len..])
            };
            len = stop.map_or(body.len(), |stop| len + stop);
            match body[len..] {
                [b'"', b'"', ..] => len += 2,
                [b'"', ..] => break,
                _ => {
                    self.fault.get_or_insert(TableError::UnclosedQuote);
                    *rest = &body[len..];
                    return Some(Cell { text: &body[..len], quoted: false });
                }
            }
        }
        let (text, after) = (&body[..len], &body[len + 1..]);
        let (excess, after) = after.split_at(field_len(after, dialect.separator));
        if !trim(excess).is_empty() {
            // In `"Ye Olde" Inn` the quotes are part of the text.
            if field_len(text, dialect.separator) == text.len() {
                return None;
            }
            self.fault.get_or_insert(TableError::TextAfterQuote);
        }
        *rest = after;
        Some(Cell { text, quoted: true })
    }

    /// Whether the row holds nothing but separators and spaces.
    pub(super) fn is_blank(&self) -> bool {
        self.filled == 0 && self.fault.is_none()
    }
}

fn field_len(text: &[u8], separator: u8) -> usize {
    memchr::memchr3(separator, b'\n', b'\r', text).unwrap_or(text.len())
}

/// Appends the inside of a quoted field, with each `""` as one quote.
pub(super) fn push_unescaped(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'"', text) {
        out.extend_from_slice(&text[..=at]);
        text = text.get(at + 2..).unwrap_or_default();
    }
    out.extend_from_slice(text);
}
