//! What is sent for each kind of line, and how a bad one is reported.

use std::io::Write;

use serde_json::{Value, json};

use super::mock::{Mock, refuse, up_to};
use super::{bulk, command, failed_lines, failures, input, numbered, totals};
use crate::support::{Folder, wait_until};

#[test]
fn requests_keep_to_both_limits_on_one_connection() {
    let (mock, folder) = (Mock::plain(), input(numbered(25)));
    let ran =
        bulk(&folder, &mock.url, "--batch-docs 10 --connections 1 --chunk-size 7 --compress in");
    assert_eq!(ran.ok(), "{\"succeeded\":25,\"failed\":0}\n");
    assert_eq!((mock.sizes(), mock.index.numbers()), (vec![10, 10, 5], up_to(25)));
    for request in mock.requests() {
        assert_eq!((request.connection, &*request.headers["content-encoding"]), (0, "gzip"));
    }

    let large = format!("{{\"n\":26,\"text\":\"{}\"}}\n", "x".repeat(1000));
    let (mock, folder) = (Mock::plain(), input(numbered(25) + &large));
    assert_eq!(totals(&bulk(&folder, &mock.url, "--batch-bytes 300 in")), (26, 0));
    assert!(mock.requests().iter().all(|it| it.body.len() <= 300 || it.operations().len() == 1));
    assert_eq!(mock.index.numbers(), up_to(26));
}

#[test]
fn files_as_people_save_them_load_as_clean_ones() {
    let messy = "\u{feff}{\"n\":1}\r\n\r\n  \t\r\n {\"n\":2} \r\n\u{feff}{\"n\":3}";
    let utf16: Vec<u8> = messy.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(messy.as_bytes()).unwrap();
    for text in [messy.into(), utf16, gzip.finish().unwrap()] {
        let mock = Mock::plain();
        assert_eq!(totals(&bulk(&input(text), &mock.url, "in")), (3, 0));
        assert!(mock.index.by_id().values().eq(numbered(3).lines()));
    }
    let mock = Mock::plain();
    assert_eq!(totals(&bulk(&input("\n\n"), &mock.url, "--batch-docs 1 in")), (0, 0));
    assert_eq!(mock.sizes(), [0; 0]);
}

#[test]
fn generated_ids_differ_between_files_shards_and_loads() {
    let (mock, folder) = (Mock::plain(), input(numbered(10)));
    assert_eq!(totals(&bulk(&folder, &mock.url, "in in")), (20, 0));
    for shard in 0..3 {
        bulk(&folder, &mock.url, &format!("--shard {shard}/3 in")).ok();
    }
    assert_eq!(mock.index.numbers(), up_to(10).iter().flat_map(|&n| [n; 3]).collect::<Vec<_>>());
}

#[test]
fn a_bad_line_fails_alone_with_its_place_and_reason() {
    let long_id = format!("{{\"id\":\"{}\"}}", "é".repeat(257));
    let lines: [(&[u8], &str); 10] = [
        (br#"{"id":"a\"\n","version":3}"#, ""),
        (br#"{"id":1,"bad":1}"#, "mock_exception: no fit"),
        (
            br#"{"id":2,"#,
            "invalid JSON at byte 9 of the line: expected a key in double quotes, found the end",
        ),
        (b"[1]", "expected a JSON object on each line"),
        (
            b"{\"id\":3,\"a\":\"\xFF\"}",
            r#"invalid JSON at byte 14 of the line: expected UTF-8, found `\xff"}`"#,
        ),
        (br#"{"name":4}"#, "there is no field \"id\""),
        (br#"{"id":true}"#, "the id is neither a string nor a number"),
        (br#"{"id":""}"#, "the id is empty"),
        (long_id.as_bytes(), "the id has 514 bytes, and the server takes at most 512"),
        (br#"{"id":12345678901234567890123}"#, ""),
    ];
    let (mock, folder) = (Mock::plain(), input(lines.map(|(line, _)| line).join(&b'\n')));
    let ran = bulk(&folder, &mock.url, "--id-field id --failures bad in");
    assert_eq!(totals(&ran), (2, 8));
    assert!(ran.stderr.starts_with("bulk: in:2: mock_exception: no fit (status 400)\n"), "{ran:?}");
    assert!(ran.stderr.ends_with("bulk: 8 of 10 failed, and are in bad\n"), "{ran:?}");
    assert!(mock.index.by_id().keys().eq(["12345678901234567890123", "a\"\n"]));
    for (entry, line) in failures(&folder).iter().zip(2..) {
        let (text, reason) = lines[line - 1];
        let expected = json!({"path": "in", "line": line, "outcome": "failed", "reason": reason,
            "status": (line == 2).then_some(400), "document": String::from_utf8_lossy(text)});
        assert_eq!(*entry, expected);
    }
    let refusal = bulk(&folder, &mock.url, "--failures ./in in").usage();
    assert_eq!(refusal, "bulk: ./in: the output is also an input\n");
}

#[cfg(unix)]
#[test]
fn failures_may_go_to_a_redirected_standard_error() {
    let (mock, folder) = (Mock::plain(), Folder::with(&[("in", b"[]"), ("log", b"earlier\n")]));
    let log = std::fs::File::options().append(true).open(folder.path("log")).unwrap();
    command(&folder, &mock.url, "--failures /dev/stderr in").stderr(log).output().unwrap();
    let log = std::fs::read_to_string(folder.path("log")).unwrap();
    assert!(log.starts_with("earlier\n") && log.contains(r#""document":"[]""#), "{log}");
    assert!(log.contains("bulk: 1 of 1 failed"), "{log}");
}

#[test]
fn a_file_that_is_not_json_lines_is_told_why() {
    let mock = Mock::plain();
    for (text, cause) in [
        ("{\n  \"n\": 1\n}\n", "expected a whole object on each line"),
        ("[{\"n\":1},{\"n\":2}]", "expected a JSON object on each line"),
        ("{\"n\":7}{\"n\":8}", "at byte 8 of the line: expected the end of the line"),
        ("{\"n\":NaN}", "at byte 6 of the line: expected a value"),
        ("{\"n\":1}\r{\"n\":2}\r", "not in CR alone"),
    ] {
        let ran = bulk(&input(text), &mock.url, "in");
        assert!(ran.stderr.starts_with("bulk: in:1: ") && ran.stderr.contains(cause), "{ran:?}");
    }
    assert_eq!(mock.sizes(), [0; 0]);
}

#[test]
fn a_failure_stops_the_load_with_all_that_was_sent_counted() {
    let folder = input(format!("{{\"bad\":1}}\n{}", numbered(2000)));
    let mock = Mock::plain();
    let ran = bulk(&folder, &mock.url, "--batch-docs 10 in");
    assert_eq!(totals(&ran), (mock.index.numbers().len(), 1));
    assert!(totals(&ran).0 < 100 && ran.stderr.contains("stopped early (--keep-going"), "{ran:?}");
    assert_eq!(totals(&bulk(&folder, &mock.url, "--batch-docs 100 --keep-going in")), (2000, 1));
}

#[test]
fn an_id_may_be_nested_or_named_as_the_server_names_it() {
    for (field, line, stored) in [
        ("a.b", r#"{"a":{"b":7}}"#, r#"{"a":{"b":7}}"#),
        ("_id", r#"{"x":1.10,"_id":"7"}"#, r#"{"x":1.10}"#),
    ] {
        let mock = Mock::plain();
        bulk(&input(line), &mock.url, &format!("--id-field {field} in")).ok();
        assert_eq!(mock.index.by_id(), [("7".into(), stored.into())].into());
    }
}

#[test]
fn actions_are_split_as_the_python_helpers_split_them() {
    let lines = r#"{"_id":1,"_index":"other","_type":"_doc","_routing":"r","version":3,"a":1e400}
        {"_op_type":"create","_id":"2","_source":{"version":1},"ignored":0}
        {"_op_type":"update","_id":"3","_source":true,"doc":{"a":1},"_retry_on_conflict":2}
        {"_op_type":"delete","_id":"absent","a":1}
        {"_id":"5","_source":"{\"a\":\n5}"}
        {"_op_type":"upsert","_id":"6"}
        {"_op_type":"delete"}
        {"_op_type":"update","_id":"8","a":1}"#;
    let (mock, folder) = (Mock::plain(), input(lines));
    bulk(&folder, &mock.url, "--actions --failures bad in");
    let expected = r#"{"index":{"_id":"1","_index":"other","version":3,"routing":"r"}}
{"a":1e400}
{"create":{"_id":"2"}}
{"version":1}
{"update":{"_id":"3","retry_on_conflict":2}}
{"doc":{"a":1}}
{"delete":{"_id":"absent"}}
{"index":{"_id":"5"}}
{"a": 5}
"#;
    assert_eq!(String::from_utf8_lossy(&mock.requests()[0].body), expected);
    assert!(failed_lines(&folder, "failed").ends_with(&[6, 7, 8]));
    assert!(!failed_lines(&folder, "failed").contains(&4));
}

#[test]
fn a_line_that_fails_a_whole_request_is_found_by_halving() {
    let mock = Mock::new(|request, index| {
        let is_valid = request.operations().iter().all(|it| it.action["version_type"] != "odd");
        if is_valid { index.apply(request) } else { refuse(400, "no such version type") }
    });
    let odd = "{\"_id\":1,\"version_type\":\"odd\"}\n";
    let folder = input([&numbered(40), odd, &numbered(23), odd].concat());
    assert_eq!(totals(&bulk(&folder, &mock.url, "--actions --failures bad in")), (63, 2));
    assert_eq!((failed_lines(&folder, "failed"), mock.index.numbers().len()), (vec![41, 65], 63));
    assert!(mock.sizes().len() < 20);
}

#[test]
fn a_line_from_a_slow_pipe_goes_out_by_itself() {
    let (mock, folder) = (Mock::plain(), input(""));
    let mut child = command(&folder, &mock.url, "").spawn().unwrap();
    for n in 1..=2 {
        writeln!(child.stdin.as_ref().unwrap(), "{{\"n\":{n}}}").unwrap();
        wait_until(|| mock.index.numbers() == up_to(n));
    }
    drop(child.stdin.take());
    assert_eq!(totals(&child.wait_with_output().unwrap().into()), (2, 0));
}

#[test]
fn the_demo_shows_requests_and_sends_none() {
    let (mock, folder) = (Mock::plain(), input(""));
    let shown = folder.run("bulk", &["--demo"]).ok();
    assert!(shown.starts_with("POST /demo/_bulk?") && shown.ends_with(":12000,\"failed\":0}\n"));
    assert_eq!(shown.matches("not sent").count(), 3);
    bulk(&folder, &mock.url, "--demo").ok();
    assert_eq!(mock.sizes(), [0; 0]);
    assert!(folder.run("bulk", &["--index", "docs", "in"]).usage().contains("--url"));
}

#[test]
fn generated_documents_are_json_with_the_ids_asked_for() {
    let ids = |args: &[&str]| -> std::collections::BTreeSet<u64> {
        let text =
            Folder::with(&[]).run("generate", &[&["documents", "--rows", "500"], args].concat());
        let id = |line| serde_json::from_str::<Value>(line).unwrap()["id"].as_u64().unwrap();
        text.ok().lines().map(id).collect()
    };
    assert_eq!((ids(&[]).len(), ids(&["--keys", "3"])), (500, [0, 1, 2].into()));
}
