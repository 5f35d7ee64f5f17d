//! Compares the kernel with the plain parser, for the fuzz target too, and checks cases.

use fastrand::Rng;

use super::{AccessLog, NAMES, plain};
use crate::table::format::lines::tests::{damage, find_rows, plain_lines, table_of};
use crate::table::{Place, Table, TableFormat};

fn all_fields() -> Table {
    let places: Vec<Place> = NAMES
        .map(|(name, _)| name)
        .into_iter()
        .chain(["extra1", "extra2"])
        .map(Into::into)
        .collect();
    table_of(TableFormat::AccessLog, &places)
}

/// Lines of all kinds, of which some are damaged.
pub fn random_lines(rng: &mut Rng, count: usize) -> Vec<u8> {
    const PARTS: [&[&str]; 8] = [
        &["10.0.0.1 - ", "2001:db8:85a3:8d3:1319:8a2e:370:7348 - ", "- x "],
        &["-", "-", "alice", "Ann Lee", r#""""#, r#"a\" [b]"#],
        &[" [10/Oct/2000:13:55:36 -0700] ", " [10/Oct/2000:13:55:36 -0700] ", " [2000-10-10] "],
        &[r#""GET /a HTTP/1.1""#, r#""POST /a b\"c HTTP/2.0""#, r#""-""#, r#""\x16\x03""#],
        &[" 200", " 404", " -"],
        &[" 0", " 5120", " -", " 123456789012"],
        &[r#" "-" "curl/8.0""#, r#" "http://é/" "a \x22b\x22 \\""#, r#" "-""#, ""],
        &["\n", "\n", "\r\n", " \n", " 0.5 \"-\"\n", " rt=\"1, 2\" [a]\r\n"],
    ];
    let mut text = Vec::new();
    for _ in 0..count {
        let mut line =
            PARTS.map(|choices| choices[rng.usize(..choices.len())]).concat().into_bytes();
        while rng.u8(..3) == 0 {
            damage(&mut line, b"\"\"   --[]\\09A/\t\r\n\xC3", rng);
        }
        text.extend(line);
    }
    text
}

/// Checks that every CPU level finds in `text` what the plain parser does.
pub fn agree(text: &[u8]) {
    let table = all_fields();
    let format = AccessLog { header_len: 0, positions: (0..table.columns.len()).collect() };
    let plain_row = |(start, line): (usize, &[u8])| {
        let mut fields = plain::LineFields::new();
        let parsed = plain::parse(line, 0, &mut fields).ok().map(|()| {
            let field = |position| {
                let mut text = Vec::new();
                plain::unescape(&line[fields.get(position).span()?], &mut text);
                Some(text)
            };
            (0..table.columns.len()).map(field).collect::<Vec<_>>()
        });
        (start, parsed)
    };
    let expected: Vec<_> = plain_lines(text).into_iter().map(plain_row).collect();
    for level in crate::simd::levels() {
        let found = find_rows(level, &table, &format, text);
        assert_eq!(found.len(), expected.len(), "{level:?}");
        for ((start, row), expected) in found.into_iter().zip(&expected) {
            let line = || text[start..].split(|&byte| byte == b'\n').next().unwrap().escape_ascii();
            assert_eq!(&(start, row.ok()), expected, "{level:?}: {}", line());
        }
    }
}

#[cfg(test)]
mod cases {
    use super::super::kernel;
    use super::*;
    use crate::table::format::lines::LineWindow;
    use crate::table::format::lines::tests::show;

    /// The one row of a line that has `before` and `after` around its time.
    fn row(before: &str, after: &str) -> String {
        let line = format!("{before} [10/Oct/2000:13:55:36 -0700] {after}\n");
        let mut rows = show(&all_fields(), line.repeat(9));
        rows.dedup();
        rows.concat().replace("10/Oct/2000:13:55:36 -0700", "T")
    }

    #[test]
    fn the_kernel_agrees_with_the_plain_parser() {
        agree(&random_lines(&mut Rng::with_seed(16), 20_000));
    }

    #[test]
    fn the_kernel_accepts_common_and_combined_lines() {
        for end in ["\n", " \"-\" \"curl\"\n", " \"-\" \"curl\" 17\r\n"] {
            let line =
                format!("::1 - - [10/Oct/2000:13:55:36 -0700] \"GET / HTTP/1.1\" 304 -{end}");
            let text = line.repeat(9).into_bytes();
            for level in crate::simd::levels() {
                let (mut window, mut lines) = (LineWindow::default(), Vec::new());
                window.move_to(level, &text, line.len());
                kernel::scan(level, &window, &mut lines);
                assert!(lines.len() > 1 && lines.iter().all(|line| line.is_accepted));
            }
        }
    }

    #[test]
    fn lines_as_servers_write_them_are_no_error() {
        assert_eq!(
            row("::1 - frank", r#""GET /a.gif HTTP/1.0" 200 2326 "http://a/" "Mozilla/4.08 [en]""#),
            "::1|frank|T|GET|/a.gif|HTTP/1.0|200|2326|http://a/|Mozilla/4.08 [en]|~|~"
        );
        assert_eq!(row("h - Ann Lee", r#""GET /" 304 -"#), "h|Ann Lee|T|GET|/|~|304|~|~|~|~|~");
        for (after, expected) in [
            (r#""GET /a b HTTP/1.1" 200 0 17"#, "GET|/a b|HTTP/1.1|200|0|~|~|17|~"),
            (r#""GET /\"\x22\xC3\xA9 HTTP/1.1" 400 0"#, "GET|/\"\"é|HTTP/1.1|400|0|~|~|~|~"),
            (r#""GET /\xff HTTP/1.1" 400 0 "" "\\""#, r"GET|/\xff|HTTP/1.1|400|0||\|~|~"),
            (
                r#""-" 408 - "-" "-" "1.2.3.4, ::1" t="1 2""#,
                r#"~|~|~|408|~|~|~|1.2.3.4, ::1|t="1 2""#,
            ),
            (r#""" 400 0 "-" "-""#, "~|~|~|400|0|~|~|~|~"),
            (r#""\x16\x03\x01 \x00" 400 157"#, "~|~|~|400|157|~|~|~|~"),
            (r#""t3 12.1.2\n" 400 157"#, "~|~|~|400|157|~|~|~|~"),
        ] {
            assert_eq!(row("h - -", after), format!("h|~|T|{expected}"));
        }
    }

    #[test]
    fn errors_name_the_byte() {
        for (before, after, expected) in [
            ("h - -", r#""GET / HT"#, "45 of the line: expected a closing quote, found the end"),
            ("h - -", r#""GET /" 20"#, "44 of the line: expected a status of three digits"),
            (
                "h - -",
                r#""GET /" 200 1x"#,
                "48 of the line: expected a number of bytes, found `1x`",
            ),
            ("h - -", r#""GET /"x" 200 1"#, "43 of the line: expected a space after the closing"),
            ("h -", r#""GET /" 200 1"#, "1 of the line: expected `client - user [time]"),
            ("host:80 h - -", r#""GET /" 200 1"#, "1 of the line: expected only a client"),
        ] {
            let found = row(before, after);
            assert!(found.starts_with(&format!("!invalid log line at byte {expected}")), "{found}");
        }
        let unknown = show(&table_of(TableFormat::AccessLog, &["size".into()]), "x\n");
        assert!(
            unknown[0].starts_with("!column \"size\" can't be read: an access log has client,")
        );
    }
}
