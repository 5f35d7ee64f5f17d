//! The kernels against their plain twins, for the tests and the fuzz target.

use std::collections::BTreeMap;

use fastrand::Rng;
use fearless_simd::Level;

use super::super::format::delimited::finder::Finder;
use super::super::value::decimal::Format;
use super::super::value::digits;
use super::*;
use crate::KeyMap;

/// A table of any width and kinds, with no header.
pub fn random_table(rng: &mut Rng) -> Table {
    let kinds = [
        Column::text(),
        Column::bytes(),
        Column::decimal(1),
        Column::u32(),
        Column::integer().optional(),
    ];
    let width = *rng.choice(&[1, 2, 2, 3, 5, 12]).unwrap();
    let table = Table::new((0..width).map(|_| rng.choice(&kinds).unwrap().clone())).header(0);
    let table = table.trim(rng.u8(..4) == 0);
    if width > 1 { table.separator(*rng.choice(b";,\t ").unwrap()) } else { table }
}

/// Good rows for `table`, in any style.
pub fn random_rows(rng: &mut Rng, table: &Table) -> Vec<u8> {
    let separator = char::from(table.separator.unwrap_or(b';'));
    let (quoting, ends, padded) = (rng.u8(..4), rng.u8(..4), rng.u8(..8) == 0);
    let mut text = String::new();
    let rows = if rng.u8(..20) == 0 { 1200 } else { rng.usize(..120) };
    for _ in 0..rows {
        let blank = rng.u8(..100) == 0;
        let fields = table.columns.iter().map(|column| {
            let quoted = quoting == 1 && !blank || quoting > 1 && rng.bool();
            let field = match rng.u8(..12) {
                _ if blank => String::new(),
                0 if column.optional => "NA".into(),
                _ if column.is_numeric() => (rng.u32(..) >> rng.u8(..32)).to_string(),
                1 if quoted => format!("a{separator}b"),
                2 if quoted && quoting == 3 => "\"\"x\"\"".into(),
                3 if quoted && quoting == 3 && rng.u8(..9) == 0 => "x\ny\r".into(),
                4 => "Zürich€".into(),
                _ => (0..rng.usize(..12)).map(|_| rng.alphabetic()).collect(),
            };
            let field = if quoted { format!("\"{field}\"") } else { field };
            if padded && rng.bool() { format!(" {field} ") } else { field }
        });
        text += &fields.collect::<Vec<_>>().join(&separator.to_string());
        if padded && quoting == 0 && table.separator.is_some() {
            text.push(separator);
        }
        text += if ends == 0 || ends == 1 && rng.bool() { "\r\n" } else { "\n" };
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
    }
}

/// Checks the rows that each level finds against those of the plain parser.
pub(super) fn scans(table: &Table, layout: &Layout, text: &[u8]) {
    let reader = |level| Reader::new(level, table, layout, text, 0);
    let mut finder = Finder::new(crate::simd::level(), table, layout, text, 0);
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
    let csv = table.separator.filter(|_| rng.bool());
    let Some(Ok(layout)) = Layout::detect(table, text, true, csv) else { return };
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
    Reader::new(level, table, &layout, text, 0).for_each_batch(&|_, _| Ok(()), &mut visit).unwrap();
    assert!(counts.sorted().into_iter().eq(expected.iter().map(|(key, count)| (&key[..], count))));
}
