//! Rewords the library's advice, which names its settings, so that it names the program's flags.

use linefold::table::TableSetting;

/// The message of `error`, with each piece of advice in terms of the flags of `command`. Advice for
/// which the program has no flag is removed.
pub(crate) fn in_flags(error: &linefold::Error, command: &clap::Command) -> String {
    let has = |id: &str| command.get_arguments().any(|flag| flag.get_id() == id);
    let mut message = format!("{error:#}");
    for setting in error.advice() {
        let advice = match setting {
            TableSetting::Decimals if has("decimals") => "; raise --decimals",
            TableSetting::DecimalMark => "; say which with --decimal-mark , or --decimal-mark .",
            TableSetting::CsvFraming if command.get_name() != "summarize" => {
                "; a field that spans lines needs --csv"
            }
            TableSetting::TimeFormat => {
                "; for another form give --time-format, such as %d/%m/%Y or unix"
            }
            TableSetting::Header => "; give --header N, where N lines at the top are not data",
            TableSetting::Separator => "; name the separator with --separator",
            TableSetting::Words => "; for columns parted by blanks give --format words",
            TableSetting::Quote => "; if quotes are plain text in this file, give --quote none",
            TableSetting::QuoteOrNot => "; say which with --quote none or --quote '\"'",
            TableSetting::Escape => {
                r"; if backslashes escape quotes in this file, give --escape '\'"
            }
            TableSetting::Comment => "; if such lines are comments, give --comment '#'",
            TableSetting::Missing if has("missing") => {
                "; if that means no value, name it with --missing"
            }
            TableSetting::Places if has("value") => "; pick the columns with --key and --value",
            TableSetting::Places if has("column") => "; pick the column with --column",
            TableSetting::Places if has("user_column") => {
                "; pick the columns with --user-column and --date-column"
            }
            TableSetting::Encoding => {
                "; name the file's encoding with --encoding, such as latin1 or utf-16le"
            }
            _ => "",
        };
        // Replace the last occurrence: the input that the message quotes might contain the same words,
        // but it comes before the advice.
        if let Some((before, after)) = message.rsplit_once(&format!("; {setting}")) {
            message = [before, advice, after].concat();
        }
    }
    message
}
