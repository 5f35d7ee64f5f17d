//! Checkpoints that earlier releases wrote.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::mock::Mock;
use super::{bulk, failed_lines, increments, input, numbered, totals};
use crate::support::Folder;

/// A folder with the input `text`, and the checkpoint and failures that are stored under `name`.
fn stored(name: &str, mock: &Mock, text: &str) -> Folder {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs/stored").join(name);
    let folder = input(text);
    let mut saved: Value =
        serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap()).unwrap();
    saved["identity"]["settings"]["url"] = json!(mock.url);
    if let Some(name) = saved.pointer_mut("/tally/failures/0") {
        fs::copy(path.with_extension("failures"), folder.path("bad")).unwrap();
        *name = json!(fs::canonicalize(folder.path("bad")).unwrap());
    }
    fs::write(folder.path("at"), saved.to_string()).unwrap();
    folder
}

#[test]
fn version_1_resumes_after_a_stop() {
    let mock = Mock::plain();
    let folder = stored("bulk-1/stopped", &mock, &format!("[]\n{}", numbered(8)));
    let ran = bulk(&folder, &mock.url, "--checkpoint at --keep-going --failures bad in");
    assert_eq!((totals(&ran), failed_lines(&folder, "failed")), ((8, 1), vec![1]));
    let ids = ["AT", "Ab", "Aj"].map(|offset| format!("cM8cDRt7fDTMkC3AAAAAAAAAAA{offset}"));
    assert!(mock.index.by_id().keys().eq(&ids) && mock.index.numbers() == [3, 4, 5]);
}

#[test]
fn version_1_resumes_after_a_kill() {
    let mock = Mock::plain();
    let folder = stored("bulk-1/killed", &mock, &increments(9));
    let ran = bulk(&folder, &mock.url, "--actions --checkpoint at --keep-going --failures bad in");
    assert_eq!((totals(&ran), failed_lines(&folder, "unknown")), ((6, 3), vec![4, 5, 6]));
    assert!(mock.index.by_id().keys().eq(["7", "8", "9"]));
}

#[test]
fn a_later_version_is_refused() {
    let (mock, folder) = (Mock::plain(), input(numbered(1)));
    fs::write(folder.path("at"), r#"{"bulk_checkpoint":99}"#).unwrap();
    assert!(bulk(&folder, &mock.url, "--checkpoint at in").error().contains("of version 99"));
}

#[test]
fn version_1_resumes_after_a_last_line_with_no_newline() {
    for (name, grown, sent) in [
        ("unterminated", numbered(3), vec![3]),
        ("unterminated", numbered(2).trim().to_owned() + "{\"n\":3}\n", vec![3]),
        ("half-written", numbered(3), vec![2, 3]),
    ] {
        let len = if name == "unterminated" { 15 } else { 13 };
        // The file grows before the first run of this version, or after it.
        for first in [&grown[..], &grown[..len]] {
            let mock = Mock::plain();
            let folder = stored(&format!("bulk-1/{name}"), &mock, first);
            bulk(&folder, &mock.url, "--checkpoint at --failures bad in");
            fs::write(folder.path("in"), &grown).unwrap();
            let ran = bulk(&folder, &mock.url, "--checkpoint at --failures bad in");
            assert_eq!((totals(&ran), &mock.index.numbers()), ((3, 0), &sent), "{first}");
            assert_eq!(fs::read(folder.path("bad")).unwrap(), b"");
        }
    }
}

#[test]
fn version_1_resumes_after_a_stop_that_passed_a_last_line_with_no_newline() {
    let grown = format!("[]\n{}{{\"n\":9}}\n", numbered(8).trim());
    let at_the_stop = &grown[..66];
    for first in [&grown[..], at_the_stop] {
        let mock = Mock::plain();
        let folder = stored("bulk-1/stopped", &mock, first);
        let mut saved: Value =
            serde_json::from_slice(&fs::read(folder.path("at")).unwrap()).unwrap();
        let xxh3 = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(at_the_stop.as_bytes()));
        saved["identity"]["inputs"][0] = json!({"path": "in", "bytes": 66, "xxh3": xxh3});
        fs::write(folder.path("at"), saved.to_string()).unwrap();
        let args = "--checkpoint at --keep-going --failures bad in";
        bulk(&folder, &mock.url, args);
        fs::write(folder.path("in"), &grown).unwrap();
        assert_eq!(totals(&bulk(&folder, &mock.url, args)), (9, 1));
        assert_eq!(mock.index.numbers(), [3, 4, 5, 9]);
    }
}
