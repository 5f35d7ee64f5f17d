use crate::support::{Folder, Ran};

const TRIPS: &str = "zone,pickup,fare,tip,id
Harlem,2024-03-01 15:02:11,0.1,2,9007199254740993
Harlem,2024-03-01T16:47:00+01:00,0.2,NA,9007199254740992
\"So\nHo\",2024-03-02 00:00:00,-3,,1.0
=1+1,,1e3,0.50,01
";

/// Runs on `text`. The arguments have `|` between them.
fn run(text: &str, args: &str) -> Ran {
    Folder::with(&[]).pipe(
        "summarize",
        &Vec::from_iter(args.split_terminator('|')),
        text.as_bytes(),
    )
}

/// The rows of the answer as CSV, without the header and with a space between them.
#[track_caller]
fn rows(args: &str) -> String {
    let output = run(TRIPS, &format!("--output|csv|{args}")).ok();
    Vec::from_iter(output.lines().skip(1)).join(" ")
}

#[test]
fn aggregates_come_in_the_order_given_with_their_labels() {
    let args =
        "--by|zone|--by|hour(pickup)|--sum|fare|--count|--mean|tip|--min|@3|--max|id|--distinct|id";
    let expected = r#"{"zone":"=1+1","hour(pickup)":null,"sum(fare)":1000,"count":1,"mean(tip)":0.5,"min(@3)":1000,"max(id)":1,"distinct(id)":1}
{"zone":"Harlem","hour(pickup)":"2024-03-01T15:00","sum(fare)":0.3,"count":2,"mean(tip)":2,"min(@3)":0.1,"max(id)":9007199254740993,"distinct(id)":2}
{"zone":"So\nHo","hour(pickup)":"2024-03-02T00:00","sum(fare)":-3,"count":1,"mean(tip)":null,"min(@3)":-3,"max(id)":1,"distinct(id)":1}
"#;
    for flags in ["", "|--chunk-size|1|--threads|3"] {
        assert_eq!(run(TRIPS, &format!("{args}{flags}")).ok(), expected);
    }
}

#[test]
fn keys_group_by_value_and_missing_ones_come_last() {
    assert_eq!(rows("--by|number(id)"), "1,2 9007199254740992,1 9007199254740993,1");
    assert_eq!(rows("--by|id|--where|id < 2"), "01,1 1.0,1");
    assert_eq!(rows("--by|number(tip)"), "0.5,1 2,1 ,2");
    assert_eq!(rows("--by|day(pickup)"), "2024-03-01,2 2024-03-02,1 ,1");
    assert_eq!(rows("--by|month(pickup)|--by|year(pickup)"), "2024-03,2024,3 ,,1");
    assert_eq!(rows("--sum|id"), "18014398509481987");
}

#[test]
fn the_value_sets_the_type_of_a_test() {
    for (test, count) in [
        ("fare >= 0.2", 2),
        ("tip != 2", 1),
        ("id = 9007199254740993", 1),
        ("id = 1", 2),
        ("id = '01'", 1),
        ("zone = Harlem", 2),
        ("zone > \"Harlem\"", 1),
        ("pickup = 2024-03-01", 2),
        ("pickup <= 2024-03-01", 2),
        ("pickup > 2024-03-01", 1),
        ("pickup < 2024-03-01 15:47", 1),
        ("pickup = 2024-03-01T00:00", 0),
    ] {
        assert_eq!(rows(&format!("--where|{test}")), count.to_string(), "{test}");
    }
    assert_eq!(rows("--where|fare > 0|--where|fare < 1"), "2");
    assert!(run(TRIPS, "--where|fare>0").usage().contains("a space on each side"));
    assert!(run(TRIPS, "--where|pickup > 2024-02-30").usage().contains("not a date"));
}

#[test]
fn top_groups_break_ties_by_key_and_put_nothing_last() {
    assert_eq!(rows("--by|id|--top|3|--max|tip"), "9007199254740993,2 01,0.5 1.0,");
    assert_eq!(rows("--by|number(fare)|--top|2"), "-3,1 0.1,1");
}

#[test]
fn text_stays_text_in_each_output() {
    assert_eq!(
        run(TRIPS, "--by|@1|--sum|fare|--output|csv").ok(),
        "'@1,sum(fare)\n'=1+1,1000\nHarlem,0.3\n\"So\nHo\",-3\n"
    );
    let table = "zone    sum(tip)\n=1+1         0.5\nHarlem         2\nSo\\nHo      null\n";
    assert_eq!(run(TRIPS, "--by|zone|--sum|tip|--output|table").ok(), table);
}

#[test]
fn no_rows_are_one_group_or_none() {
    assert_eq!(run("a,b\n", "--count|--sum|b").ok(), "{\"count\":0,\"sum(b)\":null}\n");
    assert_eq!(run("", "--by|a").ok(), "");
}

#[test]
fn errors_name_the_line_the_column_and_the_flag() {
    assert_eq!(
        run("k,v\na,1\nb,inf\n", "--sum|v").error(),
        r#"summarize: <stdin>:3: column "v": "inf" is not a number; if that means no value, name it with --missing"#
    );
    let days = "day,n\n01/03/2024,1\n";
    assert!(run(days, "--by|day(day)").error().contains("--time-format"));
    let given = run(days, "--by|month(day)|--time-format|%d/%m/%Y|--where|day = 01/03/2024");
    assert_eq!(given.ok(), "{\"month(day)\":\"2024-03\",\"count\":1}\n");
    assert!(run("v\n1e308\n1e308\n", "--sum|v").error().contains("sum(v) is too large"));
}

#[test]
fn a_quantile_is_within_a_percent_at_any_size() {
    let values = (-300..=700).map(|step: i32| {
        f64::from(step.signum()) * 10_f64.powf(f64::from(step.abs()) / 5.0 - 70.0)
    });
    let values: Vec<_> = values.collect();
    let text =
        format!("v\n{}", crate::support::lines(values.iter().map(|value| format!("{value:e}"))));
    for rank in [0, 125, 300, 375, 500, 1000] {
        let output = run(
            &text,
            &format!("--quantile|{}:v|--output|csv", (rank as f64 + 0.1).min(1000.0) / 1000.0),
        )
        .ok();
        let found: f64 = output.lines().nth(1).unwrap().parse().unwrap();
        assert!((found - values[rank]).abs() <= values[rank].abs() / 100.0, "{found} at {rank}");
    }
}

const QUESTION: [&str; 18] = [
    "--by",
    "borough",
    "--by",
    "number(passengers)",
    "--by",
    "month(pickup)",
    "--count",
    "--sum",
    "tip",
    "--mean",
    "fare",
    "--min",
    "total",
    "--distinct",
    "dropoff",
    "--quantile",
    "0.9:distance",
    "--max=tolls",
];

#[test]
fn shards_merge_to_the_answer_of_one_run() {
    let folder = Folder::with(&[]);
    folder.run("generate", &["trips", "--rows", "6000", "-o", "t.csv"]).ok();
    for question in [&QUESTION[..], &["--distinct", "dropoff"]] {
        let with = |more: &[&str]| folder.run("summarize", &[question, more].concat()).ok();
        let shards =
            ["0/3", "1/3", "2/3"].map(|shard| with(&["t.csv", "--partial", "--shard", shard]));
        let merge = |text: &str| {
            folder.pipe("summarize", &[question, &["--merge"]].concat(), text.as_bytes())
        };
        assert_eq!(merge(&shards.concat()).ok(), with(&["t.csv"]));
        assert!(merge(&shards[..2].concat()).error().contains("shard 2/3 is missing"));
        let other =
            folder.pipe("summarize", &["--merge", "--sum", "tip"], shards.concat().as_bytes());
        assert!(other.error().contains("summarize"));
    }
}

#[test]
fn a_stored_partial_result_opens() {
    let args = "--by|zone|--by|day(pickup)|--by|number(id)|--count|--sum|fare|--mean|tip|--min|id|--distinct|id|--quantile|0.5:fare";
    let merged = run(include_str!("stored/summarize.lf1"), &format!("{args}|--merge"));
    assert_eq!(merged.ok(), run(TRIPS, args).ok());
}
