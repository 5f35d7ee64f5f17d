use super::super::fields::{AFTER, BEFORE};
use super::super::plain::Dialect;
use super::super::scan::Scanner;
use super::*;

fn random_table(rng: &mut fastrand::Rng) -> Table {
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

fn random_rows(rng: &mut fastrand::Rng, table: &Table) -> Vec<u8> {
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

#[test]
fn scans_agree_with_the_plain_parser() {
    let mut rng = fastrand::Rng::with_seed(4);
    for case in 0..500 {
        let table = random_table(&mut rng);
        let mut text = random_rows(&mut rng, &table);
        let layout = Layout::detect(&table, &text, true, table.separator.filter(|_| rng.bool()))
            .unwrap()
            .unwrap();
        for _ in 0..rng.usize(..4).min(text.len()) {
            let at = rng.usize(..text.len());
            match rng.u8(..4) {
                0 => _ = text.remove(at),
                1 => text.insert(at, layout.dialect.separator),
                _ => text[at] = *rng.choice(b"\n\r\" x\xff\0").unwrap(),
            }
        }
        let reader = |level| Reader::new(level, &table, &layout, &text);
        let expected = transcript(&table, reader(crate::simd::level()).without_scans());
        for level in crate::simd::levels() {
            let found = transcript(&table, reader(level));
            let difference =
                found.iter().zip(&expected).find(|(found, expected)| found != expected);
            assert_eq!((difference, found.len()), (None, expected.len()), "case {case}, {level:?}");
        }
    }
}

#[test]
fn usual_rows_are_not_declined() {
    for row in ["ab;1\n", "ab;1\r\n", "\"a;b\";\"1\"\r\n", "\"a\"\"\n\";1\n", ";\n", "a;1\nb;2\r\n"]
    {
        let text = [" ".repeat(BEFORE), row.repeat(300), " ".repeat(AFTER)].concat();
        for level in crate::simd::levels() {
            let mut scanner = Scanner::new(
                level,
                Dialect { separator: b';', quoted_newlines: true },
                2,
                Vec::new(),
            );
            assert!(!scanner.scan(text.as_bytes()) && scanner.rows() > 200, "{row:?}, {level:?}");
        }
    }
}

#[test]
fn faults_that_cancel_out_are_both_found() {
    let text = ["a;1\n".repeat(100), "b\n2;c;3\n".into(), "a;1\n".repeat(200)].concat();
    let rows = read(&stations(), text);
    let bad: Vec<_> = (0..rows.len()).filter(|&row| rows[row].starts_with('!')).collect();
    assert_eq!((bad, rows.len()), (vec![100, 101], 302));
}

#[test]
fn rows_may_be_long_and_wide() {
    let table = Table::new([Column::text().at(1), Column::integer().at(2999)]);
    for len in [1, 20_000, 70_000] {
        let name = "n".repeat(len);
        let text = format!("x,{name},{}7\n", "y,".repeat(2997)).repeat(9);
        let layout = Layout::detect(&table, text.as_bytes(), true, None).unwrap().unwrap();
        let rows =
            transcript(&table, Reader::new(crate::simd::level(), &table, &layout, text.as_bytes()));
        let expected: Vec<_> =
            (0..9).map(|row| format!("{}:{name}|7", row * text.len() / 9)).collect();
        assert!(rows == expected, "{len}");
    }
}
