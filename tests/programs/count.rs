//! `count`, and through it what all programs share.

use crate::support::{Folder, public};

fn count(args: &[&str], stdin: &[u8]) -> String {
    Folder::with(&[]).pipe("count", args, stdin).ok()
}

#[test]
fn an_encoding_is_named_by_a_flag() {
    let folder = Folder::with(&[("cities", b"Z\xfcrich;1.0\n")]);
    let stations = folder.run("stations", &["--encoding", "latin1", "cities"]).ok();
    assert_eq!(stations, "{Zürich=1.0/1.0/1.0}\n");
    let error = folder.run("count", &["--encoding", "utf-8", "cities"]).error();
    assert_eq!(error, "count: cities:1: the text is not valid UTF-8");
}

#[test]
fn counts_files_and_standard_input_together() {
    let folder = Folder::with(&[("a", b"a\nb"), ("c", b"c\n"), ("empty", b"")]);
    assert_eq!(folder.pipe("count", &["a", "empty", "-", "c", "-"], b"x\ny\n").ok(), "5\n");
    assert_eq!(folder.run("count", &["--header", "1", "a", "c"]).ok(), "1\n");
}

#[test]
fn counts_each_kind_of_record() {
    assert_eq!(count(&[], b""), "0\n");
    assert_eq!(count(&["--terminator", r"\n\n"], b"a\n\n\nb\n\n\n\nc"), "4\n");
    assert_eq!(count(&["--terminator", r"\0"], b"a\0b\nc\0"), "2\n");
    assert_eq!(count(&["--csv"], b"k,v\n\"c\nd\ne\n\",3\n\"h\",4\n"), "3\n");
    assert_eq!(count(&["--csv", "--separator", ";"], b"k;v\n3;\"c\nd\"\n"), "2\n");
    assert_eq!(count(&["--lines-per-record", "4"], b"@r1\nAC\n+\n@I\n@r2\nGT\n+\n+@\n"), "2\n");
    assert_eq!(count(&["--record-start", r"^\d"], b"2026 E\n\tat a\n\tat b\n2026 I\n"), "2\n");
    assert_eq!(count(&[], b"\xff\xfea\0\n\0b\0\n\0"), "2\n");
}

#[test]
fn quotes_that_swallow_rows_name_the_flag_that_counts_them() {
    let cases: [(&[u8], &[&str]); 2] = [
        (b"id\tt\n1\t\"Open\n2\tx\n3\tThe \"Best\" one\n4\ty\n", &["--quote", "none"]),
        (b"id,t\n1,\"5\\\"\"\n2,x\n3,\"7\\\"\"\n4,y\n", &["--escape", "\\"]),
    ];
    for (text, flag) in cases {
        assert!(Folder::with(&[]).pipe("count", &["--csv"], text).error().contains(flag[0]));
        assert_eq!(count(&[&["--csv"], flag].concat(), text), "5\n");
        assert!(Folder::with(&[]).run("count", flag).usage().contains("--csv"));
    }
    assert_eq!(count(&["--csv", "--comment", "#"], b"#,\"\na\n"), "1\n");
}

#[test]
fn csv_rows_keep_any_line_end_through_filter() {
    let text = b"a,1\r\r\nb,2\r\na,3\ra,4\r\r\r\n";
    for size in ["1", "5", "1K"] {
        let ran = Folder::with(&[]).pipe("filter", &["--csv", "--chunk-size", size, "."], text);
        assert_eq!(ran.ok().as_bytes(), text);
    }
}

#[test]
fn columns_are_picked_from_a_wider_file() {
    let folder =
        Folder::with(&[("wide", b"day,note,user\n2026-02-03,\"a, b\",7\n2026-02-03,,9\n")]);
    assert_eq!(folder.run("members", &["--column", "user", "--sorted", "wide"]).ok(), "7\n9\n");
    assert_eq!(folder.run("members", &["--column", "@3", "wide"]).ok(), "2\n");
    let flags = ["--user-column", "user", "--date-column", "@1", "wide"];
    assert_eq!(folder.run("checkins", &flags).ok(), "2026-02-03\t2\n");
    let sorted = ["--missing", "0", "--sorted"];
    assert_eq!(folder.pipe("members", &sorted, b"17,\n0\nNA\n3\n").ok(), "3\n17\n");
}

#[test]
fn bad_input_is_one_line_and_no_result() {
    let folder = Folder::with(&[
        ("open.csv", b"k,v\n\"a,1\nb,2\n"),
        ("long", b"a\n0123456789\n"),
        ("x.lz4", b"\x04\x22\x4d\x18\n"),
    ]);
    let error = |args: &[&str]| folder.run("count", args).error();
    assert_eq!(error(&["--csv", "open.csv"]), "count: open.csv:2: a quote is never closed");
    assert_eq!(
        error(&["--max-record", "9", "long"]),
        "count: long:2: a record is longer than --max-record (9 bytes)"
    );
    assert_eq!(error(&["long", "."]), "count: .: this is a directory");
    assert!(error(&["long", "no\nfile"]).starts_with(r"count: no\nfile: "));
    assert!(error(&["x.lz4"]).starts_with("count: x.lz4: this is LZ4 data"));
    assert!(error(&["--shard", "0/2"]).contains("a pipe cannot be sharded"));
}

#[test]
fn bad_flags_are_exit_2() {
    let folder = Folder::with(&[]);
    let flags: [&[&str]; 6] = [
        &["--threads", "0"],
        &["--chunk-size", "4X"],
        &["--shard", "2/2"],
        &["--terminator", ""],
        &["--record-start", "("],
        &["--csv", "--lines-per-record", "4"],
    ];
    for flags in flags {
        assert!(folder.run("count", flags).usage().contains(flags[0]));
    }
}

#[test]
fn demo_and_stats_report_on_standard_error() {
    let ran = Folder::with(&[]).run("count", &["--demo", "--stats"]);
    assert!(ran.stderr.contains("demo: 1000000 made-up") && ran.stderr.contains("MB/s"), "{ran:?}");
    assert_eq!(ran.ok(), "1000000\n");
}

#[test]
fn a_redirected_file_is_read_once() {
    let folder = Folder::with(&[("big", &b"line\n".repeat(100_000))]);
    let file = std::fs::File::open(folder.path("big")).unwrap();
    for expected in ["100000\n", "0\n"] {
        let output =
            folder.command("count", &["-"]).stdin(file.try_clone().unwrap()).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn reads_files_that_hide_their_size() {
    let lines = |path| format!("{}\n", std::fs::read_to_string(path).unwrap().lines().count());
    for path in ["/proc/cpuinfo", "/sys/devices/system/cpu/online"] {
        assert_eq!(count(&[path], b""), lines(path));
    }
    assert_eq!(count(&["/dev/stdin"], b"a\nb\n"), "2\n");
    let runaway = Folder::with(&[]).run("count", &["--max-record", "4M", "/dev/zero"]).error();
    assert_eq!(runaway, "count: /dev/zero:1: a record is longer than --max-record (4194304 bytes)");
}

#[cfg(unix)]
#[test]
fn many_files_fit_a_small_limit_on_open_files() {
    let folder = Folder::with(&[]);
    for number in 0..2000 {
        std::fs::write(folder.path(&number.to_string()), "a\nb\nc\n").unwrap();
    }
    let mut shell = std::process::Command::new("sh");
    shell
        .args(["-c", "ulimit -n 64; exec \"$0\" --threads 128 --chunk-size 2 *"])
        .arg(crate::support::program("count"));
    assert_eq!(
        crate::support::Ran::from(shell.current_dir(&folder.0).output().unwrap()).ok(),
        "6000\n"
    );
}

#[test]
#[ignore = "needs the public test files"]
fn public_files_have_their_known_counts() {
    let files: [(&[&str], &str, u64); 8] = [
        (&[], "jsonl/test.jsonl", 1319),
        (&["--lines-per-record", "4"], "fastq/example.fastq", 3),
        (&["--lines-per-record", "4"], "fastq/example_dos.fastq", 3),
        (&["--lines-per-record", "4"], "fastq/zero_length.fastq", 5),
        (&["--record-start", r"^\d{4}-\d\d-\d\d "], "logs/log4j_pattern1.log", 47),
        (&["--record-start", r"^\S"], "logs/fluent-bit-java.log", 3),
        (&["--csv", "--header", "1"], "csv/csvs/quotes_and_newlines.csv", 2),
        (&["--csv", "--header", "1"], "csv/crlf-checkout/newlines_crlf.csv", 3),
    ];
    for (flags, path, records) in files {
        assert_eq!(
            count(&[flags, &["--chunk-size", "64", &public(path)]].concat(), b""),
            format!("{records}\n"),
            "{path}"
        );
    }
}

#[test]
fn a_url_names_the_feature_that_it_needs() {
    let folder = Folder::with(&[("a", b"1\n2\n")]);
    let error = folder.run("count", &["a", "http://127.0.0.1:1/a?token=hush"]).error();
    assert!(error.contains("`remote` feature") && !error.contains("hush"), "{error}");
    assert_eq!(folder.run("count", &["--list", "a", "-"]).ok(), "4\ta\n-\t-\n");
}
