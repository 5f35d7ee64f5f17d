//! What the tests of both formats share.

use fastrand::Rng;
use fearless_simd::Level;

use crate::table::format::{FoundColumn, RowFormat, Window};
use crate::table::{Column, Place, Table, TableError, TableFormat};

/// A row's fields, of which some may be missing, or else its first fault.
pub(in crate::table::format) type FoundRow = Result<Vec<Option<Vec<u8>>>, TableError>;

/// A table that takes whatever is at these places.
pub(in crate::table::format) fn table_of(format: TableFormat, places: &[Place]) -> Table {
    let column = |place: &Place| Column { place: place.clone(), ..Column::bytes().optional() };
    Table::new(places.iter().map(column)).format(format)
}

/// Where each row of `text` starts, and what the format finds in it.
pub(in crate::table::format) fn find_rows(
    level: Level,
    table: &Table,
    format: &dyn RowFormat,
    text: &[u8],
) -> Vec<(usize, FoundRow)> {
    let (mut finder, mut found) = (format.finder(level, table, text), Vec::new());
    loop {
        let columns = table.columns.iter().map(|_| FoundColumn::default()).collect();
        let mut window = Window { columns, ..Window::default() };
        if !finder.fill(&mut window) {
            return found;
        }
        for row in 0..window.rows {
            let field = |column: usize| {
                let field = &window.fields(column)[row];
                assert!(!window.is_utf8 || str::from_utf8(field).is_ok());
                window.columns[column].absent.binary_search(&row).is_err().then(|| field.to_vec())
            };
            let fields = match window.faults.iter().find(|fault| fault.row == row) {
                Some(fault) => Err(fault.error.clone()),
                None => Ok((0..table.columns.len()).map(field).collect()),
            };
            found.push((finder.row_start(row), fields));
        }
    }
}

/// Where each line of `text` that isn't blank starts, and its content.
pub(in crate::table::format) fn plain_lines(text: &[u8]) -> Vec<(usize, &[u8])> {
    let lines = text.split_inclusive(|&byte| byte == b'\n').map(|line| {
        let start = line.as_ptr().addr() - text.as_ptr().addr();
        let line = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
        let line = line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(line);
        (start, &line[line.iter().take_while(|byte| b" \t\r".contains(byte)).count()..])
    });
    lines.filter(|(_, line)| !line.is_empty()).collect()
}

/// Changes a byte or a few of `line`, often to one of `likely`.
pub(in crate::table::format) fn damage(line: &mut Vec<u8>, likely: &[u8], rng: &mut Rng) {
    let at = rng.usize(..=line.len());
    let end = line.len().min(at + 1);
    let byte = if rng.u8(..8) == 0 { rng.u8(..) } else { likely[rng.usize(..likely.len())] };
    match rng.u8(..8) {
        0 | 1 => line.insert(at, byte),
        2 | 3 => drop(line.splice(at..end, [byte])),
        4 => drop(line.drain(at..end)),
        5 => drop(line.drain(at..line.len().min(at + rng.usize(..12)))),
        6 => line.truncate(at),
        _ => {
            let part = line[rng.usize(..=at)..at].to_vec();
            line.splice(at..at, part);
        }
    }
}

/// Shows the rows of a whole file as `field|field` or `!fault`, with `~` for a missing field.
#[cfg(test)]
pub(in crate::table::format) fn show(table: &Table, text: impl AsRef<[u8]>) -> Vec<String> {
    let text = text.as_ref();
    let format = match crate::table::detect(
        table,
        crate::frame::Top::new(text, true),
        &crate::Framing::lines(),
    )
    .unwrap()
    {
        Ok(format) => format,
        Err(error) => return vec![format!("!{error}")],
    };
    let show_field = |field: Option<Vec<u8>>| {
        field.map_or("~".into(), |field| String::from_utf8_lossy(&field).into_owned())
    };
    let show_row = |(_, row): (usize, FoundRow)| match row {
        Ok(fields) => fields.into_iter().map(show_field).collect::<Vec<_>>().join("|"),
        Err(error) => format!("!{error}"),
    };
    let rows = find_rows(crate::simd::level(), table, &*format, &text[format.header_len()..]);
    rows.into_iter().map(show_row).collect()
}
