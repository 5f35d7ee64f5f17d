//! Tables as people save them, each read at many chunk sizes and in shards.

use std::collections::BTreeMap;

use linefold::table::{DecimalMark, Skipped, TableError, TableFormat, TableSetting};
use linefold::{Column, Error, Framing, Input, KeyMap, Table};

/// The sums of the second column by the first, or the line and the advice of the error.
type Outcome = Result<String, (Option<u64>, Vec<TableSetting>)>;

fn failure(error: Error) -> (Option<u64>, Vec<TableSetting>) {
    (error.line(), error.advice().collect())
}

fn add_sums(input: Input<'_>, sums: &mut BTreeMap<String, i64>) -> Result<(), Error> {
    let add = |sum: &mut i64, value: Option<i64>| *sum += value.unwrap_or(0);
    let map = input.fold(
        KeyMap::new,
        |map, chunk| chunk.for_each_batch(|rows| rows.group(0, map, rows.optional_numbers(1), add)),
        KeyMap::merge,
    )?;
    for (key, sum) in &map {
        *sums.entry(String::from_utf8_lossy(key).into()).or_default() += sum;
    }
    Ok(())
}

/// Reads `text` in several ways, which must all agree.
#[track_caller]
fn outcome(text: &[u8], set: impl Fn(Input<'_>) -> Input<'_>) -> Outcome {
    let small = 1 + text.len() / 200;
    let outcomes =
        [(1 << 19, 1), (small, 1), (7 * small, 3), (1 << 19, 2)].map(|(size, shards)| {
            let mut sums = BTreeMap::new();
            for shard in 0..shards {
                let input = Input::bytes(text).chunk_size(size).threads(2).shard(shard, shards);
                add_sums(set(input), &mut sums).map_err(failure)?;
            }
            let sums = sums.iter().map(|(key, &tenths)| format!("{key}={}", tenths as f64 / 10.0));
            Ok(sums.collect::<Vec<_>>().join(" "))
        });
    assert!(outcomes.iter().all(|other| *other == outcomes[0]), "{outcomes:?}");
    outcomes[0].clone()
}

fn by_position() -> Table {
    Table::new([Column::key().at(0), Column::decimal(1).at(1).optional()])
}

fn by_name() -> Table {
    Table::new([Column::key().named("k"), Column::decimal(1).named("v").optional()])
}

/// `table` must give `sums`, whether or not its fields may span lines.
#[track_caller]
fn reads(table: &Table, text: impl AsRef<[u8]>, sums: &str) {
    for multiline in [false, true] {
        let found = outcome(text.as_ref(), |input| input.table(table.clone().multiline(multiline)));
        assert_eq!(found, Ok(sums.into()), "{}", linefold::excerpt(text.as_ref()));
    }
}

#[track_caller]
fn refuses(table: &Table, text: impl AsRef<[u8]>, line: Option<u64>, setting: TableSetting) {
    let (at, advice) = outcome(text.as_ref(), |input| input.table(table.clone())).unwrap_err();
    assert!(at == line && advice.contains(&setting), "line {at:?}, {advice:?}");
}

#[track_caller]
fn count(
    framing: &Framing<'static>,
    header: usize,
    text: &str,
) -> Result<u64, (Option<u64>, Vec<TableSetting>)> {
    let counts = [1, 5, 1 << 19].map(|size| {
        let input = Input::bytes(text).framing(framing.clone()).header(header);
        input.chunk_size(size).threads(2).count().map_err(failure)
    });
    assert!(counts.iter().all(|other| *other == counts[0]), "{counts:?}");
    counts[0].clone()
}

#[test]
fn the_separator_is_not_one_that_is_within_fields() {
    reads(&by_position(), "a\t5\t1,2,3,4\nb\t6\t5,6,7,8\n", "a=5 b=6");
    reads(&by_position(), "a\t5\t1;2;3;4\nb\t6\t5;6;7;8\n", "a=5 b=6");
    reads(&by_position(), "Oslo|1,5\nLima|2,5\n", "Lima=2.5 Oslo=1.5");
    reads(&by_position(), "a|b,1\nc|d,2\n", "a|b=1 c|d=2");
    refuses(&by_position(), "Oslo:1\nLima:2\n", Some(1), TableSetting::Separator);
}

#[test]
fn a_quote_that_contradicts_the_guessed_separator_is_an_error() {
    let any = Framing::any_csv();
    assert_eq!(count(&any, 0, "1,x (a; b; c)\n2,x (a; b; c)\n3,\"two\nlines\"\n"), Ok(3));
    for last in ["c,\"two\nlines\"\n", "c;d,\"two;\nlines\"\n"] {
        let text = "a,b;1\n".repeat(100) + last;
        assert_eq!(count(&any, 0, &text), Err((Some(101), vec![TableSetting::Separator])));
        assert_eq!(count(&Framing::csv(b','), 0, &text), Ok(101));
    }
    assert_eq!(count(&any, 0, &"1\t{\"a\":1,\"b\":\"5\\\"\"}\n".repeat(100)), Ok(100));
}

#[test]
fn a_stray_quote_swallows_no_rows() {
    let any = Framing::any_csv();
    let open = "id\tt\n1\t\"Open\n2\tx\n3\tThe \"Best\" one\n4\ty\n";
    assert_eq!(count(&any, 0, open), Err((Some(2), vec![TableSetting::Quote])));
    assert_eq!(count(&any, 2, open), Err((Some(2), vec![TableSetting::Quote])));
    assert_eq!(count(&any.clone().quote(None), 0, open), Ok(5));
    let ditto = "a\t1\tx\nb\t2\t\"\nc\t3\t\"\n";
    assert_eq!(count(&any, 0, ditto), Err((Some(2), vec![TableSetting::QuoteOrNot])));
    assert_eq!(count(&any.clone().quote(Some(b'"')), 0, ditto), Ok(2));

    let rows = "a\t1\tx\n".repeat(100);
    let text = format!("{rows}b\t2\t\"Open\n{rows}c\t3\tThe \"Best\" one\n{rows}");
    for table in [by_position(), by_position().multiline(true).skip_bad_rows(true)] {
        refuses(&table, &text, Some(101), TableSetting::Quote);
    }
    reads(&by_position().quote(None), &text, "a=300 b=2 c=3");
    refuses(&by_position().multiline(true), rows + ditto, Some(102), TableSetting::QuoteOrNot);
}

#[test]
fn backslashes_escape_only_when_told() {
    let (any, text) = (Framing::any_csv(), "id,t\n1,\"5\\\"\"\n2,x\n3,\"7\\\"\"\n4,y\n");
    assert_eq!(count(&any, 0, text), Err((Some(2), vec![TableSetting::Escape])));
    assert_eq!(count(&any.clone().escape(b'\\'), 0, text), Ok(5));
    assert_eq!(
        count(&any, 0, "k,v\n1,\"a \\\"b\nc\\\" d\"\n"),
        Err((Some(2), vec![TableSetting::Escape]))
    );
    assert_eq!(count(&any, 0, "k,v\n1,\"C:\\\"\n2,\"\\\"a\\\" b\"\n"), Ok(3));

    let text = "\"5\\\" x\",1\na\\,b\\\\,\\N\n".repeat(100);
    refuses(&by_position(), &text, Some(1), TableSetting::Escape);
    reads(&by_position().escape(b'\\'), &text, "5\" x=100 a,b\\=0");
}

#[test]
fn a_separator_hint_is_not_the_one_header() {
    for (header, rows) in [(0, 3), (1, 1), (2, 1)] {
        assert_eq!(count(&Framing::any_csv(), header, "sep=;\nk;v\na;1\n"), Ok(rows));
    }
    for table in [by_position(), by_position().header(1), by_position().header(2), by_name()] {
        reads(&table, "sep=;\nk;v\na,b,c;1\n", "a,b,c=1");
    }
}

#[test]
fn at_most_one_row_is_guessed_to_be_a_header() {
    let table = by_position();
    refuses(&table, "a;oops\nb;oops\nc;2\n", Some(2), TableSetting::Header);
    refuses(&table, "k;v\na;oops\nb;2\n", Some(2), TableSetting::Header);
    refuses(&table, "a;oops\nb;1\na;2\n", Some(1), TableSetting::Header);
    refuses(&table, "Oslo 1.5\nLima 2\nb;1\n", Some(1), TableSetting::Header);
    refuses(&table, "land,2019,2020\nNO,5,6\nSE,2000,7\nDK,8,9\n", None, TableSetting::Header);
    refuses(&by_name(), "a,1\nk,v\nz,2\n", None, TableSetting::Header);
    let late = format!("a;oops\n{}a;2\n", "b;1\n".repeat(500));
    for key in [Column::key(), Column::text()] {
        let table = Table::new([key, Column::decimal(1).optional()]);
        refuses(&table, &late, Some(502), TableSetting::Header);
        reads(&table.header(1), &late, "a=2 b=500");
    }
    let required = Table::new([Column::key(), Column::decimal(1)]);
    let error = Input::bytes("Report;\na;1\n").table(required).count().unwrap_err();
    assert_eq!(failure(error), (Some(1), vec![TableSetting::Header]));
    let told = outcome(b"country,2020\nNO,5\n", |input| input.header(1).table(by_position()));
    assert_eq!(told, Ok("NO=5".into()));
}

#[test]
fn a_header_may_have_nothing_above_the_numbers_of_rows() {
    let table = Table::new([Column::key().at(1), Column::decimal(1).at(0).optional()]);
    reads(&table, "\"\",\"k\",\"v\"\n1,a,5\n2,a,6\n", "a=3");
    refuses(&table, ",k\n1,a\n2,a\n", None, TableSetting::Header);
    reads(&table, ",a,4\n,b,5\n2,a,6\n", "a=2 b=0");
}

#[test]
fn a_damaged_row_below_the_header_is_not_advised_away() {
    for value in ["inf", "about 5", "#DIV/0!"] {
        let text = format!("k,v\na,{value}\nb,1\n");
        let (_, advice) = outcome(text.as_bytes(), |input| input.table(by_name())).unwrap_err();
        assert!(!advice.contains(&TableSetting::Header), "{value}");
    }
}

#[test]
fn a_header_above_text_is_told_by_the_other_columns() {
    let rows = |text: &str| Input::bytes(text).table(Table::delimited()).count().map_err(failure);
    assert_eq!(rows("k,v\na,1\nb,NA\nk,v\n,\n"), Ok(2));
    assert_eq!(rows("Visits\nwho,when\na,2026-02-03\nb,3/2/2026\n"), Ok(2));
    assert_eq!(rows("a,1\nb,2\n"), Ok(2));
    assert_eq!(rows("a,NA,1\nb,2,3\n"), Ok(2));
    assert_eq!(rows(""), Ok(0));
    assert_eq!(rows("k,v\na,b\n"), Err((None, vec![TableSetting::Header])));
    assert_eq!(Input::bytes("k,v\na,b\n").table(Table::new([Column::text()])).count().unwrap(), 2);
}

#[test]
fn three_digits_after_a_point_may_be_thousands() {
    let table = by_position();
    refuses(&table, "a;999\nb;1.200\n", Some(2), TableSetting::DecimalMark);
    refuses(&table, "a;1\n".repeat(64) + "b;1.200\nc;2,5\n", Some(65), TableSetting::DecimalMark);
    refuses(&table, "a;1.200\nb;1.200.000\n", Some(1), TableSetting::DecimalMark);
    reads(&table.clone().decimal_mark(DecimalMark::Comma), "a;999\nb;1.200\n", "a=999 b=1200");
    reads(&table, "a,999\nb,1.200\n", "a=999 b=1.2");
    reads(&table, "a;2.500\nb;1.200\n", "a=2.5 b=1.2");
    reads(&table, "a;999\nb;1.200\nc;0.500\n", "a=999 b=1.2 c=0.5");
    reads(&table, "a;1\n".repeat(64) + "b;1.5\nc;2,5\n", "a=64 b=1.5 c=2.5");
}

#[test]
fn joined_files_read_as_one() {
    reads(&by_position(), "\u{feff}a;1\n\u{feff}a;3\n".repeat(100), "a=400");
    for table in [by_position(), by_position().header(1), by_name()] {
        for part in ["k,v\na,1\n", "\u{feff}k,v\r\na,1\r\n", "\u{feff}\"k\",\"v\"\n\"a\",1\n"] {
            reads(&table, part.repeat(200), "a=200");
        }
    }
    reads(&by_name(), "k,v,w\nkey,v,1\na,1,\nk,2,w\n", "a=1 k=2");
    let years = "land,2020\nNO,2020\n".repeat(200);
    reads(&by_position().header(1), years, "NO=404000");
    // Rows that are skipped on purpose are no header, and their like below is data.
    reads(&by_position().header(2), "a,1\n".repeat(202), "a=200");
}

#[test]
fn empty_fields_after_the_last_are_ignored() {
    for table in [by_name(), Table::new([Column::key(), Column::decimal(1).optional()])] {
        for rows in ["a,1,\nb,2,\n", "a,1\nb,2,\n", "a,1,,,\r\nb,2,,,\r\n", "a,1,\nb,\nb,2\n"] {
            reads(&table, format!("k,v\n{}", rows.repeat(100)), "a=100 b=200");
        }
        reads(&table, "k,v,\na,1\n", "a=1");
        assert!(outcome(b"k,v\na,1,5\n", |input| input.table(table.clone())).is_err());
    }
    for text in ["17,\n".repeat(200), "17;\r\n".repeat(200), "17\n".repeat(199) + "17,\n"] {
        assert_eq!(Input::bytes(&text).table(Table::new([Column::u32()])).count().unwrap(), 200);
    }
}

#[test]
fn the_usual_markers_and_given_ones_are_missing() {
    let markers = ["", "-", "--", "**", ".", "?", r"\N", "#N/A", "None", "NA", "nan", "NULL"];
    let rows: String = markers.iter().map(|marker| format!("a;{marker}\na;1\n")).collect();
    reads(&by_position(), rows.repeat(10), "a=120");
    let text = "a;1\na;n.d.\na;-999\na;-999.0\n".repeat(100);
    refuses(&by_position(), &text, Some(2), TableSetting::Missing);
    reads(&by_position().missing("n.d.").missing("-999"), &text, "a=100");
}

#[test]
fn a_long_preamble_is_passed_up_to_a_limit() {
    let preamble = |lines| "##INFO=<ID=k,Number=1,Text=\"a, b; c\">\n".repeat(lines);
    let text = preamble(250) + "k\tv\na\t1\n";
    reads(&by_name(), &text, "a=1");
    reads(&by_position(), &text, "a=1");
    let skipped = Skipped::new();
    Input::bytes(&text).table(by_name().report_to(&skipped)).count().unwrap();
    assert_eq!((skipped.titles().count, skipped.titles().first.len()), (250, 5));
    assert_eq!(
        Input::bytes(&(preamble(100_000) + "k\tv\na\t1\n")).table(by_name()).count().unwrap(),
        1
    );
}

#[test]
fn a_top_beyond_the_limit_is_refused_without_reading_on() {
    let endless = |byte| Input::reader(std::io::repeat(byte));
    for input in [endless(b'\n').table(by_position()), endless(b'\n').table(by_name())] {
        let error = input.count().unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&TableError::HeaderTooLong));
    }
    let rows = ("a".repeat(1000) + ";1\n").repeat(10_000);
    let error = Input::bytes(&rows).table(by_position().header(9000)).count().unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&TableError::HeaderTooLong));
}

#[test]
fn comments_are_left_out_when_told() {
    let text = format!("k,v\n{}", "a,1\n# b,100\n#,\"\n".repeat(100));
    reads(&by_name().comment(b'#'), &text, "a=100");
    assert_eq!(count(&Framing::any_csv().comment(b'#'), 1, &text), Ok(100));
    assert_eq!(count(&Framing::any_csv().comment(b'#'), 0, "a,\"b\n#c\"\n"), Ok(1));
    refuses(&by_name(), "k,v\na,1\n# the end\n", Some(3), TableSetting::Comment);
    let input = Input::bytes("#x\na\n#x\nx\n").framing(Framing::csv(b',').comment(b'#'));
    let chunk = input.chunks().next().unwrap().unwrap();
    let found = chunk.find_records(|rest| rest.iter().position(|&byte| byte == b'x'));
    assert!(found.map(|record| record.offset()).eq([8]));
}

#[test]
fn words_are_read_when_told() {
    let text = "Oslo     5.7\n  Lima \t19.2 \r\n\n\"La Paz\" 1\n".repeat(100);
    refuses(&by_position(), "Oslo     5.7\n  Lima  19.2\n", Some(1), TableSetting::Words);
    refuses(&by_name(), "k     v\nLima  19.2\n", None, TableSetting::Words);
    reads(&by_position().format(TableFormat::Words), &text, "La Paz=100 Lima=1920 Oslo=570");
    reads(
        &by_name().format(TableFormat::Words),
        format!("  k  v\n{text}"),
        "La Paz=100 Lima=1920 Oslo=570",
    );
}

#[test]
fn other_encodings_are_named_and_not_detected() {
    refuses(&by_position(), b"Orl\xe9ans;1,5\n", Some(1), TableSetting::Encoding);
    refuses(&by_name(), b"k;\xe9\na;1\n", None, TableSetting::Encoding);
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let text: Vec<u8> = "k;v\na;1\n".encode_utf16().flat_map(order).collect();
        refuses(&by_position(), text, None, TableSetting::Encoding);
    }
}

#[test]
fn lines_that_end_in_cr_are_counted_and_cut() {
    let text = format!("k;v\r{}", "a;1\r".repeat(300));
    reads(&by_position(), &text, "a=300");
    for table in [by_position(), by_position().multiline(true)] {
        refuses(&table, format!("{text}c;x\r"), Some(302), TableSetting::Missing);
    }
    let small = Input::bytes(&text).table(by_position()).max_record(10).chunk_size(16);
    assert_eq!(small.count().unwrap(), 300);
    assert_eq!(count(&Framing::csv(b','), 0, "a\r\"b\nc\"\r\"d\r").unwrap_err().0, Some(3));
}

#[test]
fn an_unknown_column_lists_the_headings() {
    let error = Input::bytes("Visits\nk,count,note\na,1,\n").table(by_name()).count().unwrap_err();
    let message = r#"no header has a column named "v"; the headings are "k", "count", "note""#;
    assert_eq!(error.to_string(), message);
}

#[test]
fn settings_that_clash_are_refused() {
    for table in [
        by_name().escape(b'"'),
        by_name().separator(b'#').comment(b'#'),
        by_name().format(TableFormat::Words).separator(b','),
    ] {
        let error = Input::bytes("").table(table).count().unwrap_err();
        assert_eq!(error.kind(), linefold::ErrorKind::Settings);
    }
    assert!(Input::bytes("").framing(Framing::lines().quote(None)).count().is_err());
}
