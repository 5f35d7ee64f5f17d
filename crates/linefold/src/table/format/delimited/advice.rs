//! Which settings might make a bad row good.

use super::Layout;
use crate::frame::{CANDIDATES, Dialect, Row};
use crate::table::value::decimal::{is_missing, stands_for_a_number};
use crate::table::{TableError, TableSetting};

/// The settings to suggest for the bad row at the start of `text`, besides the one that `error`
/// suggests itself.
///
/// The row starts `at` bytes after the header. A setting that would only hide the fault is not
/// suggested.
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
        row.fault.is_none() && row.width >= layout.min_fields && row.filled <= layout.max_fields
    };
    let is_misshapen = matches!(
        error,
        TableError::FieldCount { .. }
            | TableError::UnclosedQuote
            | TableError::TextAfterQuote
            | TableError::QuoteSpansRows { .. }
    );
    // Whether the row is above the first good row of the sample, and so may be part of the header.
    let is_above_data = at < layout.first_good_offset as u64;
    let is_guess = dialect.rivals.is_some();
    let setting = match error {
        _ if line.starts_with(b"#") && dialect.comment.is_none() => Some(TableSetting::Comment),
        _ if is_misshapen && dialect.may_lack_escape(line) => Some(TableSetting::Escape),
        TableError::QuoteSpansRows { is_well_formed: true } => Some(TableSetting::QuoteOrNot),
        TableError::QuoteSpansRows { .. } => Some(TableSetting::Quote),
        _ if is_misshapen && fits(Dialect { quote: None, ..dialect }) => Some(TableSetting::Quote),
        TableError::NotANumber { text } | TableError::NotATime { text } => {
            // If the very first row has a word here and no good row follows, the column probably
            // holds text. Declaring that word a marker for missing values would not help.
            let is_exception = is_above_data || at > 0 || is_missing(text.as_bytes());
            (is_exception && !text.contains(char::is_numeric)).then_some(TableSetting::Missing)
        }
        &TableError::FieldCount { found, .. } => {
            // If commas part the fields, one extra field may be the fraction of a number with a
            // decimal comma. It only counts as a further column if the header has it too.
            let has_more = found > layout.max_fields + usize::from(dialect.separator == b',')
                || found > layout.max_fields && layout.repeats.has_width(found, &dialect);
            let mut others =
                CANDIDATES.into_iter().map(|separator| Dialect { separator, ..dialect });
            if found == layout.usual_fields
                && has_more
                && layout.max_fields == layout.positions.len()
            {
                Some(TableSetting::Places)
            } else if is_guess && layout.usual_fields == 1 && fits(dialect.in_words()) {
                Some(TableSetting::Words)
            } else if is_guess && (layout.usual_fields == 1 || others.any(fits)) {
                Some(TableSetting::Separator)
            } else {
                (found == layout.usual_fields && layout.guessed_key.is_some())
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
