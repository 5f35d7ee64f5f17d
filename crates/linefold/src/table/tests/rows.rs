use super::super::fields::{AFTER, BEFORE};
use super::super::format::delimited::scan::Scanner;
use super::compare::{kernels, random_rows, random_table, scans};
use super::*;
use crate::frame::Dialect;

#[test]
fn scans_agree_with_the_plain_parser() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..1500 {
        let table = random_table(&mut rng);
        let mut text = random_rows(&mut rng, &table);
        let layout = detect(&table, &text).unwrap();
        for _ in 0..rng.usize(..4).min(text.len()) {
            let at = rng.usize(..text.len());
            match rng.u8(..4) {
                0 => _ = text.remove(at),
                1 => text.insert(at, layout.syntax.dialect.separator),
                _ => text[at] = *rng.choice(b"\n\r\" \t#\\x\xff\0").unwrap(),
            }
        }
        scans(&table, &layout, &text);
    }
}

/// Checks `text` with up to two bytes changed, at any place.
fn scans_with_damage(rng: &mut fastrand::Rng, table: &Table, text: String) {
    let (layout, mut text) = (detect(table, text.as_bytes()).unwrap(), text.into_bytes());
    for _ in 0..rng.usize(..3) {
        let (at, byte) = (rng.usize(..text.len()), *rng.choice(b";;\n\r\"-.5 x\xef").unwrap());
        match rng.u8(..3) {
            0 => _ = text.remove(at),
            1 => text.insert(at, byte),
            _ => text[at] = byte,
        }
    }
    scans(table, &layout, &text);
}

#[test]
fn pairs_of_a_key_and_a_number_agree_with_the_plain_parser() {
    let mut rng = fastrand::Rng::with_seed(6);
    for case in 0..2400 {
        let (decimals, ends) =
            (case % 4, [&["\n"][..], &["\r\n"], &[";\n"], &["\n", ";\n"], &["\n", "\r\n"]]);
        let (ends, is_optional, odd) = (*rng.choice(&ends).unwrap(), rng.bool(), rng.u8(..4));
        let number = Column::decimal(decimals as u8);
        let mut table =
            Table::new([Column::text(), if is_optional { number.optional() } else { number }]);
        table = table.header(usize::from(odd == 2)).missing("-1").separator(b';');
        table = if odd == 3 { table.comment(b'#') } else { table };
        let (longest, most) = (*rng.choice(&[1, 4, 30]).unwrap(), 10_i32.pow(rng.u32(1..10)));
        let row = |at| {
            let key: String = (0..rng.usize(..longest))
                .map(|_| *rng.choice(&['a', 'é', '5', '-']).unwrap())
                .collect();
            let value = f64::from(rng.i32(-most..most)) / 10_f64.powi(decimals as i32);
            let line = match (odd, rng.u8(..20)) {
                (2, _) if at == 0 => "k;v".into(),
                (1, 0) => format!(
                    "{key};{}",
                    rng.choice(["", "NA", "7", "1e2", " 1", "-", "+1"]).unwrap()
                ),
                (2, 0) => {
                    rng.choice(["", "k;v", "\u{feff}k;v", "\u{feff}a;1", ";"]).unwrap().into()
                }
                (3, 0) => format!("#{key};{value:.decimals$}"),
                (_, 1) => format!("{key};{:.decimals$}", -1.0),
                _ => format!("{key};{value:.decimals$}"),
            };
            line + *rng.choice(ends).unwrap()
        };
        let text = (0..if case % 199 == 0 { 9000 } else { 60 }).map(row).collect();
        scans_with_damage(&mut rng, &table, text);
    }
}

#[test]
fn a_number_that_stands_for_missing_is_missing_in_every_row() {
    let table = Table::new([Column::text(), Column::decimal(1).optional()]).missing("-99.9");
    let rows = read(&table, "a;1.0\nb;-99.9\n".repeat(50));
    assert_eq!(rows, ["a|Some(10)", "b|None"].repeat(50));
}

#[test]
fn a_few_columns_of_many_agree_with_the_plain_parser() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..400 {
        let (width, longest) = (*rng.choice(&[4, 9, 19, 70, 200]).unwrap(), rng.usize(1..9));
        let columns =
            Vec::from_iter((0..rng.usize(1..4)).map(|_| Column::text().at(rng.usize(..width))));
        let (end, quotes) = (*rng.choice(&["\n", "\r\n", ";\n"]).unwrap(), rng.bool());
        let row = |_| {
            let field = |_| match rng.u8(..20) {
                0 if quotes => "\"a;\"\"\"".into(),
                _ => (0..rng.usize(..longest)).map(|_| rng.alphabetic()).collect(),
            };
            Vec::<String>::from_iter((0..width).map(field)).join(";") + end
        };
        let text = (0..30).map(row).collect();
        scans_with_damage(&mut rng, &Table::new(columns).header(0).separator(b';'), text);
    }
}

#[test]
fn noise_reads_the_same_at_every_level() {
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..50 {
        let text =
            Vec::from_iter((0..500).map(|_| *rng.choice(b"0123a;;,.-\"\n\n\r \xff").unwrap()));
        kernels(&random_table(&mut rng), &text, &mut rng);
    }
}

#[test]
fn usual_rows_are_not_declined() {
    let csv = Dialect::csv(b';');
    let plain: fn(&mut Scanner<'_>) = |_| {};
    let trailing: fn(&mut Scanner<'_>) = |scanner| scanner.expect_width(2, true);
    let joined: fn(&mut Scanner<'_>) = |scanner| scanner.expect_filler(b"k;v\n");
    for (row, dialect, prepare) in [
        ("ab;1\n", csv, plain),
        ("ab;1\r\n", csv, plain),
        ("ab;1\r", Dialect { newline: b'\r', ..csv }, plain),
        ("\"a;b\";\"1\"\r\n", csv, plain),
        ("\"a\"\"\n\";1\n", csv, plain),
        ("a 5\" nail;1\n", csv, plain),
        (";\n", csv, plain),
        ("a;1\nb;2\r\n", csv, plain),
        ("\u{feff}a;1\n", csv, plain),
        ("\"a;1\n", Dialect { quote: None, ..csv }, plain),
        ("\"a\\\"\";1\n", Dialect { escape: Some(b'\\'), ..csv }, plain),
        ("#;\"\na;1\n", Dialect { comment: Some(b'#'), ..csv }, plain),
        ("a;1;\r\nb;2\r\n", csv, trailing),
        ("\u{feff}k;v\n\na;1\n", csv, joined),
        ("  a \t 1 \r\n\n", csv.in_words(), plain),
        ("\"a b\" 1\n", csv.in_words(), plain),
    ] {
        let text = [" ".repeat(BEFORE), row.repeat(300), " ".repeat(AFTER)].concat();
        for level in crate::simd::levels() {
            let mut scanner = Scanner::new(level, dialect, 2, vec![0, 1]);
            prepare(&mut scanner);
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
fn a_row_of_empty_fields_is_skipped_and_one_that_lacks_only_its_number_is_not() {
    let table = Table::new([Column::text(), Column::integer().optional()]).header(0);
    for (odd, rows) in [(";\n", 400), (" ; \n", 400), ("b;\n", 401), (";7\n", 401)] {
        let found = read(&table, ["a;1\n".repeat(200), odd.into(), "a;1\n".repeat(200)].concat());
        assert_eq!(found.len(), rows, "{odd:?}");
        assert!(found.iter().all(|row| !row.starts_with('!')), "{odd:?}");
    }
}

#[test]
fn rows_may_be_long_and_wide() {
    let table = Table::new([Column::text().at(1), Column::integer().at(2999)]);
    for len in [1, 20_000, 70_000] {
        let name = "n".repeat(len);
        let text = format!("x,{name},{}7\n", "y,".repeat(2997)).repeat(9);
        let layout = detect(&table, text.as_bytes()).unwrap();
        let rows =
            transcript(&table, Reader::new(crate::simd::level(), &table, &layout, text.as_bytes()));
        let expected: Vec<_> = (0..9)
            .map(|row| format!("{}+{}:{name}|7", row * text.len() / 9, text.len() / 9 - 1))
            .collect();
        assert!(rows == expected, "{len}");
    }
}
