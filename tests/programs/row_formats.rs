//! `summarize` on JSON Lines and access logs.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Folder, Ran, public};

const EVENTS: &str = r#"{"type":"push","repo":{"name":"a/b"},"size":2,"note":"5\" disk"}

{"size":"3","type":"push","repo.name":"a\/b"}
{"type":"fork","repo":null,"size":1.200}
{"type":"fork","repo":{"name":"c"},"rare":true}
"#;

const LOG: &str = r#"::1 - - [01/Mar/2024:15:10:00 +0000] "GET /a b HTTP/1.1" 200 1000 "-" "x \"y"
10.0.0.1 - bob [01/Mar/2024:16:59:59 +0100] "GET / HTTP/2.0" 200 200 "http://a/" "z" 0.5
10.0.0.1 - - [01/Mar/2024:16:00:00 +0000] "POST / HTTP/1.1" 304 -
10.0.0.2 - - [01/Mar/2024:16:00:01 +0000] "\x16\x03\x01" 400 150 "-" "-"
"#;

/// Runs `summarize`. The arguments have spaces between them, and `_` stands for one within.
fn run(folder: &Folder, args: &str) -> Ran {
    folder.run("summarize", &Vec::from_iter(args.split(' ').map(|arg| arg.replace('_', " "))))
}

fn on(text: &str, args: &str) -> Ran {
    run(&Folder::with(&[("in", text.as_bytes())]), &format!("{args} in"))
}

/// The rows of the answer as CSV, without the header and with a space between them.
#[track_caller]
fn rows(text: &str, args: &str) -> String {
    let output = on(text, &format!("--output csv {args}")).ok();
    Vec::from_iter(output.lines().skip(1)).join(" ")
}

#[test]
fn json_lines_are_told_by_their_content() {
    for flags in ["--threads 1", "--chunk-size 1 --threads 3", "--format json"] {
        assert_eq!(rows(EVENTS, &format!("--by repo.name --sum size {flags}")), "a/b,5 c, ,1.2");
        assert_eq!(rows(EVENTS, &format!("--by type --where rare_=_true {flags}")), "fork,1");
        assert_eq!(rows(EVENTS, &format!("--count {flags}")), "4");
    }
    let windows = format!("\u{FEFF}{}", EVENTS.replace('\n', "\r\n"));
    assert_eq!(rows(&windows, "--sum size"), "6.2");
    assert_eq!(rows("[\"a\",1]\n[\"a\",2]\n", "--by @1 --sum @2"), "a,3");
    assert_eq!(rows("{\"a\":1}\t5\n{\"a\":1}\t6\n", "--sum @2"), "11");
}

#[test]
fn access_logs_are_told_by_their_content() {
    for flags in ["--threads 1", "--chunk-size 1 --threads 3", "--format log"] {
        let args =
            format!("--by status --by hour(time) --count --sum bytes --where method_=_GET {flags}");
        let expected =
            r#"{"status":"200","hour(time)":"2024-03-01T15:00","count":2,"sum(bytes)":1200}"#;
        assert_eq!(on(LOG, &args).ok().trim_end(), expected);
    }
    assert_eq!(rows(LOG, "--by path --count --max extra1"), "/,2,0.5 /a b,1, ,1,");
    assert!(on(LOG, "--by size").error().contains("an access log has client, user, time"));
    assert!(on(LOG, "--by extra2").error().contains("no line has a column \"extra2\""));
}

#[test]
fn each_file_has_its_own_format() {
    let files: [(&str, &[u8]); 4] = [
        ("csv", b"bytes,note\n1,\"two\nlines\"\n"),
        ("empty", b""),
        ("json", b"{\"bytes\":20,\"a\":\",\\\"\"}\n{\"bytes\":300}\n"),
        ("log", LOG.as_bytes()),
    ];
    let ran = run(&Folder::with(&files), "--sum bytes csv empty json log");
    assert_eq!(ran.ok(), "{\"sum(bytes)\":1671}\n");
}

#[test]
fn a_bad_line_is_named_or_skipped() {
    let text = format!("{EVENTS}{{\"size\":1,\"skipped\":[1,]}}\n{{\"size\":[1]}}\n");
    assert_eq!(
        on(&text, "--sum size").error(),
        "summarize: in:6: invalid JSON at byte 24 of the line: expected a value, found `]}`"
    );
    let ran = on(&text, "--sum size --skip-bad-rows");
    assert!(ran.stderr.contains("in:7: column \"size\": expected a single value"), "{ran:?}");
    assert_eq!((ran.code, &ran.stdout[..]), (Some(0), &b"{\"sum(size)\":6.2}\n"[..]));
    assert!(on("[\n  {\"a\": 1}\n]\n", "--sum a --skip-bad-rows").error().contains("jq -c '.[]'"));
    let cut = format!("{LOG}10.0.0.1 - - [01/Mar/2024:16:00:00 +0000] \"GET");
    assert!(
        on(&cut, "--count").error().starts_with("summarize: in:5: invalid log line at byte 47")
    );
}

#[test]
fn a_column_that_no_line_has_is_an_error_at_the_last_merge() {
    let expected = "summarize: no line has a column \"repo.nmae\"; the lines have ";
    let keys = "note, rare, repo, repo.name, size, type";
    assert_eq!(on(EVENTS, "--by repo.nmae").error(), [expected, keys].concat());
    assert_eq!(on("", "--by repo.nmae").ok(), "");
    assert_eq!(rows("{\"a\":null}\n", "--by a"), ",1");

    let folder = Folder::with(&[("in", EVENTS.as_bytes())]);
    let merged = |by: &str| {
        let shard = |index| run(&folder, &format!("--by {by} --partial --shard {index}/4 in")).ok();
        let half = |shards: [u8; 2]| {
            on(&shards.map(shard).concat(), &format!("--by {by} --merge --partial")).ok()
        };
        on(&[half([0, 1]), half([2, 3])].concat(), &format!("--by {by} --merge --output csv"))
    };
    assert_eq!(merged("rare").ok().lines().collect::<Vec<_>>(), ["rare,count", "true,1", ",3"]);
    assert_eq!(merged("repo.nmae").error(), [expected, keys].concat());
}

#[test]
fn generated_events_and_requests_are_read_as_serde_json_and_a_split_read_them() {
    let generate =
        |kind| Folder::with(&[]).run("generate", &[kind, "--rows", "3000", "--keys", "40"]).ok();
    let show = |sums: BTreeMap<String, u64>| {
        Vec::from_iter(sums.iter().map(|(key, sum)| format!("{key},{sum}"))).join(" ")
    };
    let (events, mut sums) = (generate("events"), BTreeMap::new());
    for line in events.lines() {
        let event: Value = serde_json::from_str(line).unwrap();
        let name = event["repo"]["name"].as_str().unwrap();
        *sums.entry(name.into()).or_default() += event["payload"]["size"].as_u64().unwrap_or(0);
    }
    assert_eq!(rows(&events, "--by repo.name --sum payload.size"), show(sums));

    let (requests, mut sums) = (generate("requests"), BTreeMap::new());
    for line in requests.lines() {
        let bytes = line.split('"').nth(2).unwrap().split(' ').nth(2).unwrap();
        let client = line.split(' ').next().unwrap();
        *sums.entry(client.into()).or_default() += bytes.parse().unwrap_or(0);
    }
    assert_eq!(rows(&requests, "--by client --sum bytes"), show(sums));
}

#[test]
#[ignore = "needs the public test files"]
fn each_valid_document_of_the_json_test_suite_passes_as_a_skipped_value() {
    let mut lines = Vec::new();
    for entry in std::fs::read_dir(public("json")).unwrap() {
        // In valid JSON, a line feed can only be space between tokens.
        let document = std::fs::read_to_string(entry.unwrap().path()).unwrap().replace('\n', " ");
        // Once it has been learned, the kernel takes it too.
        lines.push(format!("{{\"skipped\":{document},\"n\":1}}\n").repeat(20));
    }
    assert_eq!((lines.len(), rows(&lines.concat(), "--sum n")), (95, "1900".into()));
}

#[test]
#[ignore = "needs the public test files"]
fn the_answers_of_a_public_data_set_add_up() {
    let path = public("jsonl/test.jsonl");
    let answers = Folder::with(&[]).run("summarize", &["--by", "answer", &path]).ok();
    let (mut count, mut sum) = (0, 0);
    for group in answers.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let (_, number) = group["answer"].as_str().unwrap().rsplit_once("#### ").unwrap();
        count += group["count"].as_i64().unwrap();
        sum += group["count"].as_i64().unwrap() * number.replace(',', "").parse::<i64>().unwrap();
    }
    assert_eq!((count, sum), (1319, 9_009_187));
}
