//! The flags that say how a table is written.

use linefold::table::{DecimalMark, Place, Skipped, SkippedLines, TableFormat};
use linefold::{Column, Framing, Input, Table};

use crate::framing::{QuotingArgs, parse_separator};
use crate::note;

/// The flags of programs that read rows of fields.
#[derive(clap::Args)]
#[command(next_help_heading = "Rows")]
pub struct TableArgs {
    /// How rows are written [default: for summarize, found from each file's start; otherwise delimited]
    #[arg(long, value_name = "FORMAT")]
    format: Option<Format>,
    /// What is between fields [default: tab, `;`, `|` or `,`, found from each file's start]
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
    #[command(flatten)]
    quoting: QuotingArgs,
    /// Go on past bad rows, and report how many there were and the first few
    #[arg(long)]
    skip_bad_rows: bool,
    #[arg(skip)]
    skipped: Skipped,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Fields parted by a separator, as in CSV
    Delimited,
    /// Fields parted by runs of blanks
    Words,
    /// JSON Lines
    Json,
    /// The common or combined log format of Apache and nginx
    Log,
}

/// The flag of programs that can leave out a missing value.
#[derive(clap::Args)]
#[command(next_help_heading = "Rows")]
pub struct MissingArgs {
    /// Leave out values that are TEXT, as well as those that are empty, NA, -, null or the like; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    missing: Vec<String>,
}

impl MissingArgs {
    /// Whether any marker is given.
    pub fn is_given(&self) -> bool {
        !self.missing.is_empty()
    }

    /// Makes `column` optional if the flag is given.
    pub fn allow_in(&self, column: Column) -> Column {
        if self.is_given() { column.optional() } else { column }
    }

    /// Adds the given markers of a missing value to `table`.
    pub fn apply(&self, table: Table) -> Table {
        self.missing.iter().fold(table, Table::missing)
    }
}

impl TableArgs {
    /// Sets `input` to be read as `table`, with these flags applied.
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
        table = self.quoting.apply(table, Table::quote, Table::escape, Table::comment);
        if let Some(format) = self.format {
            table = table.format(match format {
                Format::Delimited => TableFormat::Delimited,
                Format::Words => TableFormat::Words,
                Format::Json => TableFormat::JsonLines,
                Format::Log => TableFormat::AccessLog,
            });
        }
        if self.csv {
            input = input.framing(Framing::any_csv());
        }
        input.table(table.skip_bad_rows(self.skip_bad_rows).report_to(&self.skipped))
    }

    /// Sets a second input to be read as `table`. These flags don't apply to it, but
    /// [`Self::note_skipped`] reports its skipped titles too.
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

/// Reads `@3` as a position, and anything else as a heading.
pub fn parse_place(text: &str) -> Result<Place, String> {
    let digits =
        text.strip_prefix('@').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    match digits.map(str::parse::<usize>) {
        Some(Ok(0)) => Err("fields are counted from @1".into()),
        Some(Ok(number)) => Ok(Place::At(number - 1)),
        _ if text.trim().is_empty() => Err("expected a heading, or @N for field N".into()),
        _ => Ok(text.into()),
    }
}

/// The places of a program's columns, of which the user may have `given` some.
///
/// If none is given, the file must have just these columns, in order. Otherwise it may have more, and a
/// column that wasn't given keeps its usual position.
pub fn places<const N: usize>(given: [&Option<Place>; N]) -> [Place; N] {
    let has_any_place = given.iter().any(|place| place.is_some());
    let usual = |index| if has_any_place { Place::At(index) } else { Place::Next };
    std::array::from_fn(|index| given[index].clone().unwrap_or_else(|| usual(index)))
}

/// A table of `columns`, each at its [place](places).
pub fn table_of<const N: usize>(columns: [(Column, &Option<Place>); N]) -> Table {
    let places = places(columns.each_ref().map(|(_, place)| *place));
    Table::new(columns.into_iter().zip(places).map(|((column, _), place)| match place {
        Place::Named(name) => column.named(name),
        Place::At(position) => column.at(position),
        _ => column,
    }))
}

fn parse_mark(text: &str) -> Result<DecimalMark, &'static str> {
    match text {
        "." | "point" | "dot" => Ok(DecimalMark::Point),
        "," | "comma" => Ok(DecimalMark::Comma),
        _ => Err("expected '.' or ','"),
    }
}
