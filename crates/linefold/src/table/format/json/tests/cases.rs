use std::sync::Arc;

use fastrand::Rng;

use super::super::kernel::Kernel;
use super::super::learn::{Automaton, KeyOrder};
use super::super::paths::PathTree;
use super::compare::{agree, random_lines, random_places};
use crate::table::format::lines::tests::{show, table_of};
use crate::table::format::lines::{LineWindow, Slots};
use crate::table::{PathPart, Place, TableFormat};

/// The one row of `line`, which comes often enough for the kernel to learn it.
fn row(places: &[Place], line: impl AsRef<[u8]>) -> String {
    let text = [line.as_ref(), b"\n"].concat().repeat(80);
    let mut rows = show(&table_of(TableFormat::JsonLines, places), text);
    rows.dedup();
    rows.join(" and ")
}

#[test]
fn agrees_with_serde_json_on_generated_and_damaged_lines() {
    let mut rng = Rng::with_seed(16);
    for case in 0..150 {
        let places = random_places(&mut rng);
        agree(&places, &random_lines(&mut rng, if case % 50 == 0 { 3000 } else { 150 }));
    }
}

#[test]
fn agrees_with_serde_json_on_every_change_of_one_byte() {
    let line = br#"{"a":{"b":-10.5e3,"c":[0,"x\u00e9\"",true]},"b":"y","k":[],"c":null}"#;
    let mut text = [&line[..], b"\n"].concat();
    for at in 0..line.len() {
        for byte in (0..0x81).chain([0xC3, 0xFF]) {
            for rest in [at, at + 1] {
                text.extend([&line[..at], &[byte], &line[rest..], b"\n", line, b"\n"].concat());
            }
        }
    }
    agree(&["a.b".into(), "b".into(), "c".into()], &text);
}

#[test]
fn paths_find_their_values() {
    let ab = ["a.b".into()];
    for (line, expected) in [
        (r#"{"a":{"b":"x"}}"#, "x"),
        (r#"{"a.b":1.50}"#, "1.50"),
        (r#" { "\u0061" : { "b" : true } } "#, "true"),
        ("\u{FEFF}{\"a\":{\"b\":\"\"}}\r", ""),
        (r#"{"a":{"b":"\"\u00e9\ud83c\udf89\\"}}"#, "\"é🎉\\"),
        (r#"{"a":{"b":"null"}}"#, "null"),
        (r#"{"a":{"b":null}}"#, "~"),
        (r#"{"a":[{"b":1}],"b":2,"c":{"a":{"b":3}}}"#, "~"),
        (r#"{"a":"b"}"#, "~"),
        ("12", "~"),
        (r#"{"a":{"b":1,"b":2}}"#, "2"),
        (r#"{"a":{"b":[],"b":2}}"#, "2"),
        (r#"{"a":{"b":1},"a":{"c":2}}"#, "~"),
        (r#"{"a":{"b":1},"a.b":2,"a":0}"#, "2"),
        (r#"{"x":"\ud800","\udc00":1e999,"a":{"b":1}}"#, "1"),
        (r#"{"a":{"b":"\ud800"}}"#, r"!\ud800 is half of a surrogate pair"),
        (r#"{"a":{"b":[1]}}"#, "!expected a single value, found `[1]`"),
        (r#"{"a":{"b":1},"a.b":1}"#, "!the line has this path both nested and as a key with a dot"),
    ] {
        assert_eq!(row(&ab, line), expected, "{line}");
    }
    let list = [Place::Path(vec!["a.b".into(), PathPart::Index(1), "c".into()])];
    assert_eq!(row(&list, r#"{"a":{"b":[0,{"c":1}]},"a.b":[{"c":2},{"c":3},{"c":4}]}"#), "3");
    assert_eq!(row(&[Place::At(2), Place::Next, Place::At(0)], r#"["a",[1],2,3,4]"#), "2|3|a");
}

#[test]
fn errors_name_the_byte() {
    let deep = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(row(&["a".into()], deep(1000)), "~");
    for (line, expected) in [
        (&br#"{"a":1,}"#[..], "8 of the line: expected a key in double quotes, found `}`"),
        (br#"{"a":01}"#, "7 of the line: expected `,` or `}`, found `1}`"),
        (br#"{"b":NaN}"#, "6 of the line: expected a value, found `NaN}`"),
        (br#"{"b":1.}"#, "8 of the line: expected a digit, found `}`"),
        (br#"{"b":"x"#, "8 of the line: expected a closing quote, found the end"),
        (br#"{"b":"\x"}"#, r#"7 of the line: expected a valid escape, found `\\x"}`"#),
        (b"{\"b\":\"\xe9\",}", r#"7 of the line: expected UTF-8, found `\xe9",}`"#),
        (b"{}{}", "3 of the line: expected the end of the line, found `{}`"),
        (b"{}\r{}", "4 of the line: expected the line to end in LF or CRLF, not in CR alone"),
        (deep(1001).as_bytes(), "1001 of the line: expected at most 1000 levels of nesting"),
    ] {
        let found = row(&["a".into()], line);
        assert!(found.starts_with(&format!("!invalid JSON at byte {expected}")), "{found}");
    }
}

#[test]
fn json_that_is_not_a_value_a_line_is_told_from_a_damaged_first_line() {
    for format in [TableFormat::JsonLines, TableFormat::Any] {
        let read = |text: &str| show(&table_of(format, &["a".into()]), text);
        let long_array = format!("[\n{}{{}}]", "{\"a\":1},\n".repeat(20));
        let long_line = format!("[{}{{}}]", r#"{"a":"é\u00e9"},"#.repeat(9000));
        for array in [r#"[{"a":1},{"a":2}]"#, "[\n {\n  \"a\": 1\n }\n]\n", &long_array, &long_line]
        {
            assert!(read(array)[0].contains("jq -c '.[]'"), "{array}");
        }
        assert!(read("{\n  \"a\": 1\n}\n{\n  \"a\": 2\n}\n")[0].contains("jq -c ."));
        assert_eq!(read("{\"a\":\n{\"a\":1}\n{\"a\":2}\n")[1..], ["1", "2"]);
        assert_eq!(read("1}\n\n{\"a\":1}\n")[1..], ["1"]);
        assert!(read(" \n").is_empty());
    }
}

#[test]
fn lines_of_any_length_are_read() {
    for len in [60 << 10, 70 << 10, (256 << 10) - 80, 300 << 10] {
        let line = format!("{{\"b\":\"{}\",\"a\":7}}\n", "x".repeat(len));
        agree(&["a".into(), "b".into()], line.repeat(4).as_bytes());
    }
}

#[test]
fn lines_whose_keys_never_repeat_are_read() {
    let lines = (0..12_000).map(|row| format!("{{\"k{row}\":{{\"x\":1}},\"a\":{row}}}\n"));
    agree(&["a".into()], lines.collect::<String>().as_bytes());
}

#[test]
fn the_kernel_accepts_lines_like_the_one_that_it_learned() {
    let example = r#"{"a": "x", "list": [1, 2], "a long key, of more than 32 bytes": true}"#;
    let others = [
        r#"{"a": "é \" \u00e9", "list": [-0.5, 1e9, 0, 7], "a long key, of more than 32 bytes": null}"#,
        r#"{"a": "", "list": [123], "a long key, of more than 32 bytes": false}"#,
    ];
    let text = [&" ".repeat(30), others[0], others[1], &" ".repeat(200)].join("\r\n");
    let mut automaton =
        Automaton::new(Arc::new(PathTree::new(&["a".into()]).unwrap()), KeyOrder::Steady);
    automaton.learn(format!("{example}\r\n").as_bytes());
    for level in crate::simd::levels() {
        let (mut window, mut kernel) = (LineWindow::default(), Kernel::new(level));
        window.move_to(level, text.as_bytes(), 32);
        kernel.run(&automaton.states, &window, 0..2, &mut Slots::new(1));
        assert!(kernel.has_accepted(0) && kernel.has_accepted(1));
    }
}

#[test]
fn a_plan_cuts_json_as_lines_and_csv_as_rows_when_the_format_is_open() {
    let plan = |row: &str| {
        let text = row.repeat(3);
        crate::Input::bytes(&text).table(crate::Table::any_format().header(0)).plan_aligned(2)
    };
    // As CSV, this line would leave a quote open.
    assert_eq!(plan("[\"\\\"\",1,\"\\\"\"]\n").unwrap()[0], 0..28);
    assert_eq!(plan("1,\"a\nb\"\n").unwrap()[0], 0..16);
}

#[test]
fn a_comma_in_a_quoted_number_is_not_taken_for_thousands() {
    let sum = |value: &str| {
        let mut table = crate::Table::json_lines();
        let number = table.float("a");
        let text = format!("{{\"a\":{value}}}\n").repeat(100);
        let sum = crate::Input::bytes(&text).table(table).rows().aggregate(number.sum());
        sum.map(|sum| sum.value()).map_err(|error| error.to_string())
    };
    assert_eq!((sum("1.250"), sum(r#""1.250""#)), (Ok(125.0), Ok(125.0)));
    for value in [r#""1,200""#, r#""1,200.5""#, r#""1,5""#] {
        let error = sum(value).unwrap_err();
        assert!(error.contains(&format!("{value} is not a number")), "{error}");
    }
    assert!("1,200".parse::<crate::table::Number>().is_err());
}
