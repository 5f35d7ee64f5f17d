//! Which settings might make a bad row good.

use super::Layout;
use crate::frame::{CANDIDATES, Dialect, Row};
use crate::table::value::decimal::is_missing;
use crate::table::{TableError, TableSetting};

/// The settings to name for the row that starts `text`, beside the `error`'s own.
///
/// `is_above_data` is whether only bad rows come before it, and good ones soon after.
pub(super) fn for_row(
    layout: &Layout,
    error: &TableError,
    text: &[u8],
    is_above_data: bool,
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
    let is_guess = dialect.rivals.is_some();
    let setting = match error {
        _ if line.starts_with(b"#") && dialect.comment.is_none() => Some(TableSetting::Comment),
        _ if is_misshapen && dialect.may_lack_escape(line) => Some(TableSetting::Escape),
        TableError::QuoteSpansRows { is_well_formed: true } => Some(TableSetting::QuoteOrNot),
        TableError::QuoteSpansRows { .. } => Some(TableSetting::Quote),
        _ if is_misshapen && fits(Dialect { quote: None, ..dialect }) => Some(TableSetting::Quote),
        TableError::NotANumber { text } | TableError::NotATime { text } => {
            (!text.contains(char::is_numeric)).then_some(TableSetting::Missing)
        }
        &TableError::FieldCount { found, .. } => {
            // One field more may be the end of a number with a decimal comma.
            let has_more = found > layout.most + usize::from(dialect.separator == b',')
                || found > layout.most && layout.repeats.has_width(found, &dialect);
            let mut others =
                CANDIDATES.into_iter().map(|separator| Dialect { separator, ..dialect });
            if found == layout.usual && has_more {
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
    let may_be_header = match error {
        TableError::NotANumber { text } | TableError::NotATime { text } => {
            !is_missing(text.as_bytes())
        }
        TableError::MissingNumber | TableError::MissingValue => true,
        TableError::FieldCount { .. } => setting != Some(TableSetting::Header),
        _ => false,
    };
    (may_be_header && is_above_data)
        .then_some(TableSetting::Header)
        .into_iter()
        .chain(setting)
        .collect()
}
