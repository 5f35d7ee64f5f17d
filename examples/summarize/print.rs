//! The groups as a table, JSON Lines or CSV.

use std::borrow::Cow;
use std::io::{self, BufWriter, IsTerminal, Write};

use common::{Result, escape_controls};
use linefold::group::AnyValue;
use linefold::table::Number;
use unicode_width::UnicodeWidthStr;

use crate::args::Args;
use crate::keys::KeyType;
use crate::state::State;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Output {
    /// Aligned columns, for people
    Table,
    /// JSON Lines
    Json,
    /// For spreadsheets: text that they would take for a formula gets a ' in front
    Csv,
}

type Group<'a> = (Vec<AnyValue<'a>>, &'a [State]);

/// How many groups one thread formats at a time.
const PAGE: usize = 4096;

enum Cell<'a> {
    Text(Cow<'a, str>),
    Number(Number),
    Null,
}

pub fn print(args: &Args, groups: &[Group<'_>]) -> Result {
    let labels: Vec<_> = args.labels().collect();
    // Nothing is printed unless everything can be.
    for (_, states) in groups {
        for (state, label) in states.iter().zip(&labels[args.by.len()..]) {
            state.check().map_err(|fault| format!("{label} {fault}"))?;
        }
    }
    let mut out = common::stdout()?;
    let output =
        args.output.unwrap_or(if out.is_terminal() { Output::Table } else { Output::Json });
    let names = labels.iter().map(|&label| format!("{}:", serde_json::Value::from(label)));
    let names: Vec<_> = names.collect();
    let write_row = |group: &Group<'_>, out: &mut Vec<u8>| match output {
        Output::Csv => write_csv(cells(args, group), out),
        _ => write_json(&names, cells(args, group), out),
    };
    let headings = labels.iter().map(|&label| Cell::Text(label.into()));
    match output {
        Output::Table => {
            let rows = groups.iter().map(|group| cells(args, group).collect());
            return Ok(write_table(headings.collect(), rows.collect(), BufWriter::new(out))?);
        }
        Output::Csv => {
            let mut line = Vec::new();
            write_csv(headings, &mut line)?;
            out.write_all(&line)?;
        }
        Output::Json => {}
    }
    common::write_pieces(out, groups.len().div_ceil(PAGE), args.input.threads(), |page, out| {
        for group in groups[page * PAGE..].iter().take(PAGE) {
            write_row(group, out).expect("a write to memory succeeds");
        }
    })
}

fn cells<'a>(args: &'a Args, (key, states): &'a Group<'a>) -> impl Iterator<Item = Cell<'a>> {
    let keys = key.iter().zip(&args.by).map(|(&value, by)| match (value, by.key_type) {
        (AnyValue::Text(text), _) => Cell::Text(text.into()),
        (AnyValue::Number(number), _) => Cell::Number(number),
        (AnyValue::Time(time), KeyType::Time(unit)) => {
            Cell::Text(time.display(unit).to_string().into())
        }
        _ => Cell::Null,
    });
    keys.chain(states.iter().map(|state| state.value().map_or(Cell::Null, Cell::Number)))
}

fn write_json<'a>(
    names: &[String],
    cells: impl Iterator<Item = Cell<'a>>,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    for (at, (name, cell)) in names.iter().zip(cells).enumerate() {
        out.push(if at == 0 { b'{' } else { b',' });
        out.extend(name.as_bytes());
        match cell {
            Cell::Text(text) => serde_json::to_writer(&mut *out, &text)?,
            Cell::Number(number) => write!(out, "{number}")?,
            Cell::Null => out.extend(b"null"),
        }
    }
    out.write_all(b"}\n")
}

fn write_csv<'a>(cells: impl Iterator<Item = Cell<'a>>, out: &mut Vec<u8>) -> io::Result<()> {
    let start = out.len();
    for (at, cell) in cells.enumerate() {
        out.extend((at > 0).then_some(b','));
        match cell {
            Cell::Text(text) => {
                let is_formula = text.starts_with(['\t', '\r'])
                    || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
                let guard = if is_formula { "'" } else { "" };
                // Some spreadsheets split at `;` or a tab, and a formula could start after that.
                match text.is_empty() || text.contains([',', ';', '\t', '"', '\r', '\n']) {
                    true => write!(out, "\"{guard}{}\"", text.replace('"', "\"\""))?,
                    false => write!(out, "{guard}{text}")?,
                }
            }
            Cell::Number(number) => write!(out, "{number}")?,
            Cell::Null => {}
        }
    }
    // A row of one null would be an empty line, which readers skip, so it is written as `""`.
    out.write_all(if out.len() == start { b"\"\"\n" } else { b"\n" })
}

fn write_table(
    headings: Vec<Cell<'_>>,
    rows: Vec<Vec<Cell<'_>>>,
    mut out: impl Write,
) -> io::Result<()> {
    let is_numeric =
        |column| rows.iter().any(|row: &Vec<_>| matches!(row[column], Cell::Number(_)));
    let is_numeric: Vec<_> = (0..headings.len()).map(is_numeric).collect();
    let text = |cell: &Cell<'_>| match cell {
        Cell::Text(text) => escape_controls(text),
        Cell::Number(number) => number.to_string(),
        Cell::Null => "null".into(),
    };
    let lines = [&headings].into_iter().chain(&rows).map(|row| row.iter().map(text).collect());
    let lines: Vec<Vec<_>> = lines.collect();
    // One very long key must not pad every line to its width.
    let width =
        |column: usize| lines.iter().map(|line| line[column].width()).max().unwrap_or(0).min(100);
    let widths: Vec<_> = (0..headings.len()).map(width).collect();
    for line in &lines {
        let cells = line.iter().zip(&widths).zip(&is_numeric).map(|((text, width), is_numeric)| {
            let padding = " ".repeat(width.saturating_sub(text.width()));
            if *is_numeric { padding + text } else { format!("{text}{padding}") }
        });
        writeln!(out, "{}", Vec::from_iter(cells).join("  ").trim_end())?;
    }
    out.flush()
}
