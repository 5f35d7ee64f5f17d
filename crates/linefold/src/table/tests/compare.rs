//! The kernels against their plain twins, for the tests and the fuzz target.

use std::collections::BTreeMap;

use fastrand::Rng;
use fearless_simd::Level;

use super::super::format::delimited::finder::Finder;
use super::super::value::decimal::Format;
use super::super::value::digits;
use super::*;
use crate::KeyMap;

/// A table of any width, kinds and dialect, with no header or with one line of it.
pub fn random_table(rng: &mut Rng) -> Table {
    let kinds = [
        Column::text(),
        Column::bytes(),
        Column::decimal(1),
        Column::u32(),
        Column::integer().optional(),
    ];
    let width = *rng.choice(&[1, 2, 2, 3, 5, 12]).unwrap();
    let mut table = Table::new((0..width).map(|_| rng.choice(&kinds).unwrap().clone()));
    table = table.header(rng.usize(..2)).trim(rng.u8(..4) == 0).multiline(rng.bool());
    table = match rng.u8(..8) {
        0 => table.quote(None),
        1 | 2 => table.escape(b'\\'),
        _ => table,
    };
    table = if rng.u8(..4) == 0 { table.comment(b'#') } else { table };
    match rng.u8(..5) {
        0 => table.format(TableFormat::Words),
        _ if width > 1 => table.separator(*rng.choice(b";,\t ").unwrap()),
        _ => table,
    }
}

/// Rows for `table` in any style, good but for what the table has no setting for.
pub fn random_rows(rng: &mut Rng, table: &Table) -> Vec<u8> {
    let dialect = table.dialect(&Framing::lines());
    let separator = if dialect.separator == b'\n' { ',' } else { char::from(dialect.separator) };
    let (quoting, ends, padded) = (rng.u8(..4), rng.u8(..5), rng.u8(..8) == 0);
    let (trailing, joined) = (rng.u8(..8), rng.u8(..3) == 0);
    let header = Vec::from_iter((0..table.columns.len()).map(|at| format!("h{at}")));
    let header = header.join(&separator.to_string());
    let mut text = String::new();
    let rows = if rng.u8(..20) == 0 { 1200 } else { rng.usize(..120) };
    for row in 0..rows {
        let blank = rng.u8(..100) == 0;
        let fields = table.columns.iter().map(|column| {
            let quoted = quoting == 1 && !blank || quoting > 1 && rng.bool();
            let field = match rng.u8(..14) {
                _ if blank => String::new(),
                0 if column.optional => "NA".into(),
                _ if column.is_numeric() => (rng.u32(..) >> rng.u8(..32)).to_string(),
                1 if quoted => format!("a{separator}b"),
                2 if quoted && quoting == 3 => "\"\"x\"\"".into(),
                3 if quoted && quoting == 3 && rng.u8(..9) == 0 => "x\ny\r".into(),
                4 => "Zürich€！".into(),
                5 if dialect.escape.is_some() => format!("\\\"a\\{separator}\\N\\\\"),
                6 if !quoted && quoting == 2 => "5\"x".into(),
                _ => (0..rng.usize(dialect.words.into()..12)).map(|_| rng.alphabetic()).collect(),
            };
            let field = if quoted { format!("\"{field}\"") } else { field };
            if padded && rng.bool() { format!(" {field} ") } else { field }
        });
        let fields = fields.collect::<Vec<_>>().join(&separator.to_string());
        text += if joined && rng.u8(..20) == 0 && row > 0 { "\u{feff}" } else { "" };
        text += match rng.u8(..30) {
            _ if row == 0 && table.header == Some(1) => &header,
            0 if joined => &header,
            1 if joined => "",
            2 | 3 if dialect.comment.is_some() => "#a,\"b;c\\",
            _ => &fields,
        };
        match trailing {
            0 => text.push(separator),
            1 if rng.bool() => text.push(separator),
            2 => text.extend([separator; 3]),
            _ => {}
        }
        text += match ends {
            0 => "\r\n",
            1 if rng.bool() => "\r\n",
            2 => "\r",
            _ => "\n",
        };
    }
    text.into()
}

pub(super) fn random_format(rng: &mut Rng) -> Format {
    let unsigned = rng.u8(..5) == 0;
    Format {
        decimals: if unsigned { 0 } else { *rng.choice(&[0, 1, 1, 2, 3, 6, 7, 14, 18]).unwrap() },
        unsigned,
        mark: *rng.choice(&[DecimalMark::Point, DecimalMark::Comma]).unwrap(),
        mark_is_given: rng.bool(),
        trusts_point: rng.bool(),
        groups_thousands: true,
    }
}

/// Checks the rows that each level finds against those of the plain parser.
pub(super) fn scans(table: &Table, layout: &Layout, text: &[u8]) {
    let reader = |level| Reader::new(level, table, layout, text);
    let mut finder = Finder::new(crate::simd::level(), table, layout, text);
    finder.plain_until = usize::MAX;
    let mut plain = reader(crate::simd::level());
    plain.finder = Box::new(finder);
    let expected = transcript(table, plain);
    for level in crate::simd::levels() {
        let found = transcript(table, reader(level));
        let difference = found.iter().zip(&expected).find(|(found, expected)| found != expected);
        assert_eq!((difference, found.len()), (None, expected.len()), "{table:?}, {level:?}");
    }
}

/// Checks the numbers that the kernels accept against the plain parser, and gives the other rows.
pub(super) fn numbers(level: Level, format: Format, fields: Fields<'_>) -> Vec<usize> {
    let (mut values, mut declined) = (vec![0; fields.len().next_multiple_of(GROUP)], Vec::new());
    digits::parse(level, format, fields, &mut values, &mut declined);
    for (row, text) in fields.iter().enumerate().filter(|(row, _)| !declined.contains(row)) {
        let shown = text.escape_ascii();
        assert_eq!(Ok(values[row]), format.parse(text), "{shown}, {format:?}, {level:?}");
    }
    declined
}

/// Reads any `text` as `table`, and checks the scans, the numbers and a `KeyMap` of the fields.
pub fn kernels(table: &Table, text: &[u8], rng: &mut Rng) {
    let Ok(layout) = detect(table, text) else { return };
    let text = &text[layout.header_len..];
    scans(table, &layout, text);
    let (level, format) = (rng.choice(crate::simd::levels()).unwrap(), random_format(rng));
    let (mut counts, mut expected) = (KeyMap::<u32>::new(), BTreeMap::<Vec<u8>, u32>::new());
    // A map that has seen the same keys for long looks them up in another way.
    let repeats = if rng.u8(..16) == 0 { 100 } else { 1 };
    let mut visit = |rows: &Rows<'_>| {
        for fields in (0..table.columns.len()).map(|column| rows.text(column)) {
            numbers(level, format, fields);
            let ones = vec![1; fields.len()];
            (0..repeats).for_each(|_| counts.update(fields, &ones, |count, one| *count += one));
            fields.iter().for_each(|key| *expected.entry(key.into()).or_default() += repeats);
        }
        Ok(())
    };
    Reader::new(level, table, &layout, text).for_each_batch(&|_, _| Ok(()), &mut visit).unwrap();
    assert!(counts.sorted().into_iter().eq(expected.iter().map(|(key, count)| (&key[..], count))));
}
