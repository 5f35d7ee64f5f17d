//! How delimited text is written, and where its lines end.

use crate::fingerprint::Fingerprint;

/// The separator of rows that have only one field.
pub(crate) const NO_SEPARATOR: u8 = b'\n';

/// Each conversion of LF to CRLF adds a CR. Up to this many before an LF are all one line end.
const MOST_RETURNS: usize = 4;

/// The bytes that have a meaning in one file's rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dialect {
    pub(crate) separator: u8,
    /// Whether fields are parted by runs of spaces and tabs. The separator is then a space.
    pub(crate) words: bool,
    pub(crate) quote: Option<u8>,
    /// Whether the user chose the quote, so that a well-formed quoted field is never doubted.
    pub(crate) quote_is_given: bool,
    /// Before a quote, a separator or itself, this makes that byte plain text.
    pub(crate) escape: Option<u8>,
    /// A row that starts with this is left out, up to the end of its line.
    pub(crate) comment: Option<u8>,
    /// Whether a quoted field may hold line breaks.
    pub(crate) multiline: bool,
    /// What line numbers count: LF, or CR in a file whose lines end in that alone.
    pub(crate) newline: u8,
    /// `None` if the separator was given. Otherwise, for each candidate, whether it fitted too.
    pub(crate) rivals: Option<[bool; 4]>,
}

impl Dialect {
    pub(crate) const fn csv(separator: u8) -> Self {
        Self {
            separator,
            words: false,
            quote: Some(b'"'),
            quote_is_given: false,
            escape: None,
            comment: None,
            multiline: true,
            newline: b'\n',
            rivals: None,
        }
    }

    /// The same, with fields parted by runs of blanks.
    pub(crate) fn in_words(self) -> Self {
        Self { separator: b' ', words: true, multiline: false, rivals: None, ..self }
    }

    #[inline]
    pub(crate) fn is_separator(&self, byte: u8) -> bool {
        byte == self.separator || self.words && byte == b'\t'
    }

    /// Whether `byte` is the quote, the escape or the start of a comment.
    pub(crate) fn reserves(&self, byte: u8) -> bool {
        [self.quote, self.escape, self.comment].contains(&Some(byte))
    }

    /// Whether a tab within quotes may be a sign that they are not meant as quotes.
    pub(crate) fn doubts_quoted_separators(&self) -> bool {
        self.separator == b'\t' && self.multiline && !self.quote_is_given
    }

    /// Why no text could be written this way, if so. The separator may still be [`NO_SEPARATOR`].
    pub(crate) fn flaw(&self) -> Option<&'static str> {
        let marks = [self.quote, self.escape, self.comment];
        let is_unusable = |byte: u8| !byte.is_ascii_graphic();
        if marks.into_iter().flatten().any(is_unusable) {
            return Some("a quote, an escape or a comment mark must be visible ASCII");
        }
        let is_repeated = |at: usize| marks[at].is_some() && marks[..at].contains(&marks[at]);
        (self.reserves(self.separator) || (1..marks.len()).any(is_repeated))
            .then_some("the separator, the quote, the escape and the comment mark must all differ")
    }

    /// Adds the quote, the escape and the comment mark.
    pub(crate) fn describe(&self, fingerprint: &mut Fingerprint) {
        let quote = self.quote.map_or_else(|| "none".into(), |quote| quote.to_string());
        fingerprint.add_some("quote", self.quote_is_given.then_some(quote));
        fingerprint.add_some("escape", self.escape);
        fingerprint.add_some("comment", self.comment);
    }
}

#[inline]
pub(crate) fn is_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// The length of the line end that starts `text`, or 0 if none does.
#[inline]
pub(crate) fn line_end_len(text: &[u8]) -> usize {
    let returns = text.iter().take(MOST_RETURNS).take_while(|&&byte| byte == b'\r').count();
    if text.get(returns) == Some(&b'\n') { returns + 1 } else { returns.min(1) }
}

/// `text` without the CRs at its end that further text may join to an LF.
pub(super) fn before_returns(text: &[u8]) -> &[u8] {
    let returns = text.iter().rev().take(MOST_RETURNS).take_while(|&&byte| byte == b'\r').count();
    &text[..text.len() - returns]
}

/// The most bytes of a line end.
pub(super) const LONGEST_LINE_END: usize = MOST_RETURNS + 1;
