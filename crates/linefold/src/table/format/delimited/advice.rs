//! Which settings might make a bad row good.

use super::Layout;
use crate::frame::{CANDIDATES, Dialect, Row};
use crate::table::value::decimal::{is_missing, stands_for_a_number};
use crate::table::{TableError, TableSetting};

/// The settings to name for the row that starts `text`, beside the `error`'s own.
///
/// The row is `at` bytes after the header. A setting that would only hide the fault is not named.
pub(super) fn for_row(
    layout: &Layout,
    error: &TableError,
    text: &[u8],
    at: u64,
) -> Vec<TableSetting> {
    let (dialect, mut row) = (layout.syntax.dialect, Row::default());
    row.read(text, &dialect, 0);
    let line = &text[..row.end];
    let mut fits = |dialect: Dialect| {
        row.read(text, &dialect, 0);
        row.fault.is_none() && row.width >= layout.least && row.filled <= layout.most
    };
    let is_misshapen = matches!(
        error,
        TableError::FieldCount { .. }
            | TableError::UnclosedQuote
            | TableError::TextAfterQuote
            | TableError::QuoteSpansRows { .. }
    );
    // Only bad rows come before it, and good ones soon after.
    let is_above_data = at < layout.bad_start_len as u64;
    let is_guess = dialect.rivals.is_some();
    let setting = match error {
        _ if line.starts_with(b"#") && dialect.comment.is_none() => Some(TableSetting::Comment),
        _ if is_misshapen && dialect.may_lack_escape(line) => Some(TableSetting::Escape),
        TableError::QuoteSpansRows { is_well_formed: true } => Some(TableSetting::QuoteOrNot),
        TableError::QuoteSpansRows { .. } => Some(TableSetting::Quote),
        _ if is_misshapen && fits(Dialect { quote: None, ..dialect }) => Some(TableSetting::Quote),
        TableError::NotANumber { text } | TableError::NotATime { text } => {
            // A word in the first row and in all others is text, and no marker.
            let is_exception = is_above_data || at > 0 || is_missing(text.as_bytes());
            (is_exception && !text.contains(char::is_numeric)).then_some(TableSetting::Missing)
        }
        &TableError::FieldCount { found, .. } => {
            // One field more may be the end of a number with a decimal comma.
            let has_more = found > layout.most + usize::from(dialect.separator == b',')
                || found > layout.most && layout.repeats.has_width(found, &dialect);
            let mut others =
                CANDIDATES.into_iter().map(|separator| Dialect { separator, ..dialect });
            if found == layout.usual && has_more && layout.most == layout.positions.len() {
                Some(TableSetting::Places)
            } else if is_guess && layout.usual == 1 && fits(dialect.in_words()) {
                Some(TableSetting::Words)
            } else if is_guess && (layout.usual == 1 || others.any(fits)) {
                Some(TableSetting::Separator)
            } else {
                (found == layout.usual && layout.guessed_key.is_some())
                    .then_some(TableSetting::Header)
            }
        }
        _ => None,
    };
    let lacks_headings = layout.repeats.width() == 0;
    let may_be_header = match error {
        TableError::NotANumber { text } | TableError::NotATime { text } => {
            let is_word = !stands_for_a_number(text.as_bytes()) && !text.contains(char::is_numeric);
            !is_missing(text.as_bytes()) && (is_word || lacks_headings)
        }
        TableError::MissingNumber | TableError::MissingValue => lacks_headings,
        TableError::FieldCount { .. } => setting != Some(TableSetting::Header),
        _ => false,
    };
    (may_be_header && is_above_data)
        .then_some(TableSetting::Header)
        .into_iter()
        .chain(setting)
        .collect()
}
