//! `filter`.

use std::io::{BufRead, BufReader, Write};
use std::sync::mpsc;
use std::time::Duration;

use crate::support::Folder;

fn filter(args: &[&str], stdin: &[u8]) -> String {
    Folder::with(&[]).pipe("filter", args, stdin).ok()
}

#[test]
fn prints_records_unchanged_and_ends_the_last() {
    assert_eq!(filter(&["a$"], b"a\r\nb\nca"), "a\r\nca\n");
    assert_eq!(filter(&["nothing"], b"a\n"), "");
    assert_eq!(filter(&["-i", "é"], "É\ne\n".as_bytes()), "É\n");
    assert_eq!(filter(&["--terminator", "|", "b"], b"ab|c|b"), "ab|b|");
    assert_eq!(
        filter(&["--csv", "-n", "d"], b"k,v\r\n\"c\nd\",3\r\n\r\nd,4"),
        "2:\"c\nd\",3\r\n5:d,4\n"
    );
    assert_eq!(
        filter(&["--record-start", r"^\d", "at b"], b"1 E\n\tat a\n\tat b\n2 I\n"),
        "1 E\n\tat a\n\tat b\n"
    );
}

#[test]
fn prints_paths_lines_and_only_the_first_header() {
    let folder = Folder::with(&[("only", b"top"), ("a", b"k\nx1\ny\n"), ("b", b"k\ny\nx2\n")]);
    let run = |args: &[&str]| {
        folder.run("filter", &[&["--header", "1", "--chunk-size", "2"], args].concat()).ok()
    };
    assert_eq!(run(&["-n", "-H", "x", "a", "b"]), "k\na:2:x1\nb:3:x2\n");
    assert_eq!(run(&["x", "only", "b"]), "top\nx2\n");
    assert_eq!(run(&["--first", "2|y", "b", "a"]), "k\ny\n");
    assert_eq!(run(&["--first", "z", "b", "a"]), "k\n");
    let shards: String =
        (0..5).map(|index| run(&["-n", ".", "a", "b", "--shard", &format!("{index}/5")])).collect();
    assert_eq!(shards, "k\n2:x1\n3:y\n2:y\n3:x2\n");
}

#[test]
fn agrees_with_matching_each_line() {
    let mut rng = fastrand::Rng::with_seed(3);
    let text: String =
        (0..20_000).map(|_| ["a", "b", "ab", "c", " ", "\n", "\r\n"][rng.usize(..7)]).collect();
    let folder = Folder::with(&[("text", text.as_bytes())]);
    let patterns = [
        "abab",
        "ab|ca",
        "^ab",
        r"ab\z",
        "",
        "^$",
        r"b\na",
        r"b\r",
        "a[^x]*cc",
        r"\bab\b",
        "(ab)?c",
        "a*",
        r"\w+ cab \w",
        "(?i)ABC",
    ];
    for pattern in patterns {
        let regex = regex::Regex::new(pattern).unwrap();
        let lines = text
            .split_inclusive('\n')
            .filter(|line| regex.is_match(line.trim_end_matches(['\r', '\n'])));
        let expected: String = lines
            .map(|line| if line.ends_with('\n') { line.into() } else { format!("{line}\n") })
            .collect();
        assert_eq!(
            folder.run("filter", &["--chunk-size", "1K", pattern, "text"]).ok(),
            expected,
            "{pattern}"
        );
    }
}

#[test]
fn a_bad_regex_is_one_line_of_usage() {
    assert_eq!(
        Folder::with(&[]).run("filter", &["("]).usage(),
        "filter: invalid regex: unclosed group\n"
    );
}

#[test]
fn the_demo_finds_some_rows() {
    let found = filter(&["--demo"], b"");
    assert!(!found.is_empty() && found.lines().all(|line| line.contains(";-4")), "{found}");
}

#[test]
fn a_closed_output_ends_the_run_quietly() {
    let folder = Folder::with(&[("big", &b"line\n".repeat(2_000_000))]);
    let mut child = folder.command("filter", &[".", "big"]).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn each_line_of_a_slow_pipe_comes_out_before_the_next_goes_in() {
    for chunk_size in ["256K", "8"] {
        let folder = Folder::with(&[]);
        let mut child = folder
            .command("filter", &["--threads", "3", "--chunk-size", chunk_size, "."])
            .spawn()
            .unwrap();
        let (send, lines) = mpsc::channel();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || stdout.lines().try_for_each(|line| send.send(line.unwrap())));
        for number in 0..20 {
            child.stdin.as_ref().unwrap().write_all(format!("{number}\n").as_bytes()).unwrap();
            assert_eq!(lines.recv_timeout(Duration::from_secs(20)), Ok(number.to_string()));
        }
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn unique_keeps_the_first_of_each_record_in_order() {
    let mut rng = fastrand::Rng::with_seed(1);
    let numbers: Vec<_> = (0..60_000).map(|_| rng.u32(..30_000)).collect();
    let mut seen = std::collections::HashSet::new();
    let expected = crate::support::lines(numbers.iter().filter(|&&number| seen.insert(number)));
    let (first, second) =
        (crate::support::lines(&numbers[..9]), crate::support::lines(&numbers[9..]));
    let folder = Folder::with(&[("a", first.as_bytes()), ("b", second.as_bytes())]);
    for size in ["100", "1M"] {
        let args = ["--unique", "", "a", "b", "--threads", "3", "--chunk-size", size];
        assert!(folder.run("filter", &args).ok() == expected);
        let packed = folder.run("filter", &[&args[..], &["--gzip"]].concat()).stdout;
        assert!(folder.pipe("filter", &[""], &packed).ok() == expected);
    }
    let ran =
        folder.pipe("filter", &["--unique", "-n", "--header", "1", "[ah]"], b"h\na\r\nb\nh\na");
    assert_eq!(ran.ok(), "h\n2:a\r\n4:h\n");
}
