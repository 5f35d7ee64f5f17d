//! The flags that say how a table is written.

use linefold::table::{DecimalMark, Skipped, SkippedLines, TableError, TableSetting};
use linefold::{Framing, Input, Table};

use crate::framing::parse_separator;
use crate::note;

/// The flags of programs that read rows of fields.
#[derive(clap::Args)]
#[command(next_help_heading = "Rows")]
pub struct TableArgs {
    /// What is between fields [default: `;`, tab or `,`, found from each file's start]
    #[arg(long, value_name = "CHAR", value_parser = parse_separator)]
    separator: Option<u8>,
    /// How many lines at the top of each file are not data [default: found from its start]
    #[arg(long, value_name = "N")]
    header: Option<usize>,
    /// `.` or `,`; the other may then separate thousands [default: either]
    #[arg(long, value_name = "CHAR", value_parser = parse_mark)]
    decimal_mark: Option<DecimalMark>,
    /// Let quoted fields span lines
    #[arg(long)]
    csv: bool,
    /// Go on past bad rows, and report how many there were and the first few
    #[arg(long)]
    skip_bad_rows: bool,
    #[arg(skip)]
    skipped: Skipped,
}

impl TableArgs {
    /// `input`, read as `table` with these flags.
    pub fn apply<'a>(&self, mut input: Input<'a>, mut table: Table) -> Input<'a> {
        if let Some(separator) = self.separator {
            table = table.separator(separator);
        }
        if let Some(lines) = self.header {
            table = table.header(lines);
        }
        if let Some(mark) = self.decimal_mark {
            table = table.decimal_mark(mark);
        }
        if self.csv {
            input = input.framing(Framing::any_csv());
        }
        input.table(table.skip_bad_rows(self.skip_bad_rows).report_to(&self.skipped))
    }

    /// A second input, to which these flags don't apply but whose skipped titles are noted too.
    pub fn apply_to_other<'a>(&self, input: Input<'a>, table: Table) -> Input<'a> {
        input.table(table.report_to(&self.skipped))
    }

    /// Says on standard error what the run left out. Call it once the run has succeeded.
    pub fn note_skipped(&self) {
        note_lines(self.skipped.titles(), "title line");
        note_lines(self.skipped.bad_rows(), "bad row");
    }
}

fn note_lines(SkippedLines { count, first, .. }: SkippedLines, what: &str) {
    match &first[..] {
        [] => {}
        [only] => note(format!("skipped 1 {what}: {only}")),
        _ => {
            let which = if count > first.len() as u64 { ", of which the first are" } else { "" };
            note(format!("skipped {count} {what}s{which}:"));
            first.iter().for_each(note);
        }
    }
}

/// The fault, with the flag that might help instead of the library's setting.
pub(crate) fn with_flag(fault: &TableError, command: &clap::Command) -> String {
    let has_decimals = command.get_arguments().any(|flag| flag.get_id() == "decimals");
    let advice = match fault.setting() {
        Some(TableSetting::Decimals) if has_decimals => "; raise --decimals",
        Some(TableSetting::DecimalMark) => "; say which with --decimal-mark , or --decimal-mark .",
        Some(TableSetting::CsvFraming) => "; a field that spans lines needs --csv",
        Some(TableSetting::TimeFormat) => {
            "; for another form give --time-format, such as %d/%m/%Y or unix"
        }
        _ => "",
    };
    format!("{fault:#}{advice}")
}

fn parse_mark(text: &str) -> Result<DecimalMark, &'static str> {
    match text {
        "." | "point" | "dot" => Ok(DecimalMark::Point),
        "," | "comma" => Ok(DecimalMark::Comma),
        _ => Err("expected '.' or ','"),
    }
}
