pub mod compare;
#[cfg(test)]
mod layouts;
#[cfg(test)]
mod numbers;
#[cfg(test)]
mod rows;
pub mod values;

use std::cell::RefCell;

use super::column::Kind;
use super::format::delimited::Layout;
use super::*;
use crate::Framing;
use crate::frame::Top;

#[cfg(test)]
fn stations() -> Table {
    Table::new([Column::text(), Column::decimal(1)])
}

/// Each row that `reader` gives, as `offset+length:field|field` or `offset!fault`.
fn transcript(table: &Table, reader: Reader<'_>) -> Vec<String> {
    let lines = RefCell::new(Vec::new());
    let bad_row = |start, Cause { error: fault, .. }| {
        lines.borrow_mut().push(format!("{start}!{fault:#}"));
        Ok(())
    };
    let mut visit = |rows: &Rows<'_>| {
        assert!(!rows.is_empty());
        for row in 0..rows.len() {
            let cells = table.columns.iter().enumerate().map(|(at, column)| match column.kind {
                Kind::Text | Kind::Key | Kind::Bytes => {
                    String::from_utf8_lossy(&rows.text(at)[row]).into()
                }
                _ if column.optional => format!("{:?}", rows.optional_numbers(at)[row]),
                Kind::Float | Kind::Number => {
                    rows.values[at].floats[rows.rows.start + row].to_string()
                }
                Kind::Time => rows.values[at].times[rows.rows.start + row].to_string(),
                Kind::Unsigned => rows.u32s(at)[row].to_string(),
                Kind::Decimal { .. } => rows.numbers(at)[row].to_string(),
            });
            let cells = cells.collect::<Vec<_>>().join("|");
            lines.borrow_mut().push(format!(
                "{}+{}:{cells}",
                rows.row_start(row),
                rows.record(row).len()
            ));
        }
        Ok(())
    };
    reader.for_each_batch(&bad_row, &mut visit).unwrap();
    lines.into_inner()
}

/// The layout of the whole file `text`.
fn detect(table: &Table, text: &[u8]) -> Result<Layout, crate::Error> {
    Layout::detect(table, Top::new(text, true), &Framing::lines()).expect("the file has ended")
}

/// The rows of a whole file, as `field|field` or `!fault`.
#[cfg(test)]
fn read(table: &Table, text: impl AsRef<[u8]>) -> Vec<String> {
    let text = text.as_ref();
    let layout = detect(table, text);
    for len in 0..=text.len() {
        if let Some(early) = Layout::detect(table, Top::new(&text[..len], false), &Framing::lines())
        {
            assert_eq!(format!("{early:?}"), format!("{layout:?}"));
        }
    }
    let layout = match layout {
        Ok(layout) => layout,
        Err(error) => return vec![format!("!{:#}", error.into_cause())],
    };
    let reader = Reader::new(crate::simd::level(), table, &layout, &text[layout.header_len..]);
    let lines = transcript(table, reader).into_iter();
    let unplaced = |line: String| {
        let line = line.trim_start_matches(|char: char| char.is_ascii_digit() || char == '+');
        line.strip_prefix(':').unwrap_or(line).to_owned()
    };
    lines.map(unplaced).collect()
}
