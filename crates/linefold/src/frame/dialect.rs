//! How delimited text is written, and where its lines end.

use crate::fingerprint::Fingerprint;

/// The separator of rows that have only one field.
pub(crate) const NO_SEPARATOR: u8 = b'\n';

/// The most CRs before an LF that count as part of one line end. A file can have several, because
/// each careless conversion from LF to CRLF adds one.
const MAX_RETURNS: usize = 4;

/// The bytes that have a meaning in one file's rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dialect {
    pub(crate) separator: u8,
    /// Whether fields are parted by runs of spaces and tabs. The separator is then a space.
    pub(crate) words: bool,
    pub(crate) quote: Option<u8>,
    /// Whether the user chose the quote, so that a well-formed quoted field is never doubted.
    pub(crate) quote_is_given: bool,
    /// A byte that makes a following quote, separator or escape plain text.
    pub(crate) escape: Option<u8>,
    /// A row that starts with this is left out, up to the end of its line.
    pub(crate) comment: Option<u8>,
    /// Whether a quoted field may hold line breaks.
    pub(crate) multiline: bool,
    /// The byte that is counted for line numbers: LF, or CR in a file whose lines end in CR alone.
    pub(crate) newline: u8,
    /// `None` if the separator was not guessed. Otherwise it says, for each of the
    /// [`CANDIDATES`](super::CANDIDATES), whether the top of the file would have allowed that one
    /// too.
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

    /// This dialect, changed so that fields are parted by runs of spaces and tabs.
    pub(crate) fn in_words(self) -> Self {
        Self { separator: b' ', words: true, multiline: false, rivals: None, ..self }
    }

    #[inline]
    pub(super) fn is_separator(&self, byte: u8) -> bool {
        byte == self.separator || self.words && byte == b'\t'
    }

    /// Whether `byte` is the quote, the escape or the start of a comment.
    pub(crate) fn reserves(&self, byte: u8) -> bool {
        [self.quote, self.escape, self.comment].contains(&Some(byte))
    }

    /// Whether a separator within quotes is suspicious.
    ///
    /// Tab-separated files often have no quoting, so two unrelated quotes in their text can swallow
    /// the rows between them. Tabs within the quotes are the sign of that.
    pub(crate) fn doubts_quoted_separators(&self) -> bool {
        self.separator == b'\t' && self.multiline && !self.quote_is_given
    }

    /// The reason why these settings are invalid, if they are. [`NO_SEPARATOR`] is allowed.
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

    /// Adds the quote, the escape and the comment mark to `fingerprint`.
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
pub(super) fn line_end_len(text: &[u8]) -> usize {
    let returns = text.iter().take(MAX_RETURNS).take_while(|&&byte| byte == b'\r').count();
    if text.get(returns) == Some(&b'\n') { returns + 1 } else { returns.min(1) }
}

/// `text` without the CRs at its end. An LF may yet follow them, so it isn't known where that line
/// end stops.
pub(super) fn without_trailing_returns(text: &[u8]) -> &[u8] {
    let returns = text.iter().rev().take(MAX_RETURNS).take_while(|&&byte| byte == b'\r').count();
    &text[..text.len() - returns]
}

/// The length in bytes of the longest line end.
pub(super) const LONGEST_LINE_END: usize = MAX_RETURNS + 1;
