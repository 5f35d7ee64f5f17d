//! `commenters`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use common::generate::MARKER;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Folder, Ran};

fn run(args: &[&str], log: &str) -> Ran {
    Folder::with(&[("log", log.replace('@', MARKER).as_bytes())])
        .run("commenters", &[args, &["log"]].concat())
}

fn entry(time: &str, name: &str, count: usize, distinct: usize) -> Value {
    json!({"RECENT_DATE": time, "NAME": name, "STAT_COUNT": count, "STAT_DISTINCT_COUNT": distinct})
}

fn answer(ran: Ran) -> Vec<Value> {
    serde_json::from_str::<Value>(&ran.ok()).unwrap()["answer"].as_array().unwrap().clone()
}

#[test]
fn prints_the_contests_json() {
    let log = "INFO @2022-09-09 20:36:37,咏麟,a,b\nother\n\n@2022-01-01 00:00:00,咏麟,a,b\r\n\
               @2022-01-01 00:00:00,咏麟,a,b @x";
    let expected = r#"{"answer":[{"RECENT_DATE":"2022-09-09 20:36:37","NAME":"咏麟","STAT_COUNT":3,"STAT_DISTINCT_COUNT":2}]}"#;
    assert_eq!(run(&[], log).ok(), format!("{expected}\n"));
    assert!(run(&["--stats"], log).stderr.contains("3 comments; 2 other lines were skipped"));
    assert_eq!(run(&[], "").ok(), "{\"answer\":[]}\n");
    assert_eq!(run(&["--top", "0"], log).ok(), "{\"answer\":[]}\n");
}

#[test]
fn agrees_with_a_serial_reference() {
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let (mut logs, mut users) = (vec![String::new(); 3], BTreeMap::<_, Vec<_>>::new());
        let (user_count, k) = (rng.u32(1..200), rng.usize(1..60));
        for _ in 0..rng.usize(..600) {
            let (name, text) = (format!("u{}", rng.u32(..user_count)), rng.u8(..3));
            let time = format!("2022-09-09 20:36:0{}", rng.u8(..3));
            logs[rng.usize(..3)] += &format!("x {MARKER}{time},{name},{text}\n");
            users.entry(name).or_default().push((time, text));
        }
        let mut ranks = Vec::from_iter(users.iter().map(|(name, comments)| {
            let distinct = BTreeSet::from_iter(comments.iter().map(|comment| comment.1)).len();
            (Reverse((comments.len(), distinct, &comments.iter().max().unwrap().0)), name)
        }));
        ranks.sort();
        let expected =
            Vec::from_iter(ranks.iter().take(k).map(
                |&(Reverse((count, distinct, time)), name)| entry(time, name, count, distinct),
            ));
        let files = ["a", "b", "c"].into_iter().zip(logs.iter().map(String::as_bytes));
        let folder = Folder::with(&Vec::from_iter(files));
        for how in ["a b c --threads 1", "c a b --threads 5 --chunk-size 100"] {
            let args = format!("--top {k} {how}");
            let ran = folder.run("commenters", &Vec::from_iter(args.split(' ')));
            assert_eq!(answer(ran), expected, "seed {seed}: {args}");
        }
    }
}

#[test]
fn counts_stay_exact_when_repeats_are_dropped_on_the_way() {
    let log = String::from_iter((0..80_000).map(|row| format!("!20220101 0:0,a,{}\n", row % 999)));
    let expected = [entry("2022-01-01 00:00:00", "a", 80_000, 999)];
    assert_eq!(answer(run(&["--marker", "!"], &log)), expected);
}

#[test]
fn times_compare_as_times() {
    let log = "@ 2022/9/10 9:05:00 ,a,x\n@2022-09-09T23:00:00,a,x\n\
               @2022-09-10 10:00:00.5,b,x\n@2022-09-10 10:00:00.25,b,x\n";
    let expected =
        [entry("2022-09-10 10:00:00.5", "b", 2, 1), entry("2022-09-10 09:05:00", "a", 2, 1)];
    assert_eq!(answer(run(&[], log)), expected);
}

#[test]
fn cr_ends_lines_only_in_a_file_with_no_lf() {
    let (time, log) = ("2022-09-09 20:36:37", "@2022-09-09 20:36:37,a,x\r".repeat(2));
    assert_eq!(answer(run(&[], &log)), [entry(time, "a", 2, 1)]);
    assert_eq!(answer(run(&[], &(log + "\n"))), [entry(time, "a", 1, 1)]);
}

#[test]
fn names_stay_text() {
    let (name, time) = ("\"a\\\u{1b}[0m", "2022-09-09 20:36:37");
    let log = format!("@{time},{name},\n");
    assert_eq!(answer(run(&[], &log)), [entry(time, name, 1, 1)]);
    let table = "  Rank    Comments    Distinct  Latest               Name\n     \
                 1           1           1  2022-09-09 20:36:37  \"a\\\\u{1b}[0m\n";
    assert_eq!(run(&["--table"], &log).ok(), table);
}

#[test]
fn a_bad_comment_is_an_error_at_its_line() {
    let error = |line| run(&[], &format!("@2022-09-09 20:36:37,a,b\nother\n@{line}\n@\n")).error();
    assert_eq!(
        error("2022-09-09 20:36:37,a"),
        r#"commenters: log:3: expected a time, a user and a comment in "2022-09-09 20:36:37,a""#
    );
    for time in
        ["2022-02-29 00:00:00", "2022-09-09 24:00:00", "2022-09-09 1:02:03x", "2022-9/9 1:2"]
    {
        let message = format!("log:3: \"{time}\" is not a time");
        assert!(run(&[], &format!("\n\n@{time},a,b")).error().contains(&message));
    }
    let ran =
        Folder::with(&[]).pipe("commenters", &["--marker", ">"], b">20220101 0:0,\xff,\xff\n");
    let error = ran.error();
    assert!(error.starts_with(r#"commenters: <stdin>:1: "\xff" is not UTF-8; "#), "{error}");
    assert!(error.contains("--encoding"), "{error}");
}

#[test]
fn a_name_that_is_not_utf8_is_reported_at_its_first_line() {
    let (good, bad) = (b">20220101 0:0,a,b\n", b">20220101 0:0,\xff,b\n");
    // The name comes again in later chunks, and once just before a line that can't be parsed.
    for rest in [bad.repeat(200_000), b">\n".to_vec()] {
        let log = [&good.repeat(25_000)[..], bad, &rest].concat();
        let error = Folder::with(&[]).pipe("commenters", &["--marker", ">"], &log).error();
        assert!(error.starts_with(r#"commenters: <stdin>:25001: "\xff" is not UTF-8"#), "{error}");
    }
}

#[test]
fn the_latest_time_is_kept_exactly_at_both_ends_of_its_range() {
    let (first, last) = ("0000-01-01 00:00:00", "9999-12-31 23:59:59.999999999");
    let log = format!("@{first},a,x\n@{last},b,x\n@{first},b,y\n");
    let users = answer(run(&[], &log));
    assert_eq!((&users[0]["RECENT_DATE"], &users[0]["STAT_COUNT"]), (&last.into(), &2.into()));
    assert_eq!(users[1]["RECENT_DATE"], first);
}

#[test]
fn says_when_no_line_has_the_marker() {
    assert!(run(&[], "2022-09-09 20:36:37,a,b\n").stderr.contains("see --marker"));
}

#[test]
fn reads_what_generate_writes() {
    let folder = Folder::with(&[]);
    let args = ["comments", "--rows", "2000", "--keys", "40", "--busiest", "50", "-o", "log"];
    folder.run("generate", &args).ok();
    let users = answer(folder.run("commenters", &["--top", "99", "log"]));
    let counts = Vec::from_iter(users.iter().map(|user| user["STAT_COUNT"].as_u64().unwrap()));
    assert_eq!((counts.len(), counts.iter().sum::<u64>(), counts[0] / 300), (40, 2000, 3));
}
