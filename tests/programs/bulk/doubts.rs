//! Attempts that get no answer, and land after later lines with their id.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::mock::{Mock, refuse};
use super::resume::hanging_at;
use super::{bulk, failed_lines, input, kill_when, totals};

const TWICE: &str = "{\"id\":\"a\",\"n\":1}\n{\"id\":\"b\",\"n\":2}\n{\"id\":\"a\",\"n\":3}\n";

fn timing_out_at_the_gateway() -> Mock {
    Mock::new(|request, index| match request.number {
        0 => refuse(504, "gateway"),
        _ => index.apply(request),
    })
}

#[test]
fn a_line_that_an_earlier_attempt_may_undo_is_unknown_and_the_load_goes_on() {
    let others: String = (4..50).map(|n| format!("{{\"id\":{n},\"n\":{n}}}\n")).collect();
    let folder = input(TWICE.to_owned() + &others);
    for how in ["timeout", "gateway", "hang-up"] {
        // The server lists no task for it, as when a proxy still holds it.
        let mock = Mock::new(move |request, index| match (request.number, how) {
            (0, "timeout") => {
                sleep(Duration::from_secs(60));
                None
            }
            (0, "gateway") => refuse(504, "gateway"),
            (0, _) => None,
            _ => index.apply(request),
        })
        .idle();
        let args = "--id-field id --failures bad --timeout 0.5 --batch-docs 2 --connections 1 in";
        assert_eq!(totals(&bulk(&folder, &mock.url, args)), (48, 1), "{how}");
        assert_eq!(failed_lines(&folder, "unknown"), [3]);
        assert_eq!(mock.index.by_id()["a"], TWICE.lines().last().unwrap());
        assert!(mock.requests().iter().all(|request| !request.has("version")));
    }
}

#[test]
fn an_attempt_that_the_server_lists_is_waited_for() {
    let (held, listings) = (Arc::new(OnceLock::new()), AtomicUsize::new(0));
    let same = held.clone();
    let mock = Mock::new(move |request, index| match same.set(request.clone()) {
        Ok(()) => refuse(504, "gateway"),
        Err(_) => index.apply(request),
    });
    let mock = mock.on_get(move |request, index| {
        let held = held.get().filter(|_| request.target.contains("_tasks"))?;
        let mut tags = vec!["another client's", &held.headers["x-opaque-id"]];
        if listings.fetch_add(1, SeqCst) == 2 {
            index.apply(held);
            tags.pop();
        }
        let tasks: Vec<_> =
            tags.iter().map(|tag| json!({"headers": {"X-Opaque-Id": tag}})).collect();
        Some((200, json!({"tasks": tasks}).to_string()))
    });
    assert_eq!(totals(&bulk(&input(TWICE), &mock.url, "--id-field id in")), (3, 0));
    assert_eq!(mock.index.numbers(), [2, 3]);
}

#[test]
fn only_what_a_late_attempt_can_undo_is_unknown() {
    let first = r#"{"_id":"plain","n":1}
        {"_id":"created","_op_type":"create","n":1}
        {"_id":"versioned","version":1,"version_type":"external","n":1}
        {"_id":"scripted","_op_type":"update","script":""}"#;
    let later = [
        (r#"{"_id":"plain","_index":"other","n":2}"#, false),
        (r#"{"_id":"plain","_op_type":"delete"}"#, true),
        (r#"{"_id":"created","n":2}"#, false),
        (r#"{"_id":"created","_op_type":"delete"}"#, true),
        (r#"{"_id":"versioned","version":2,"version_type":"external","n":2}"#, false),
        (r#"{"_id":"scripted","_op_type":"update","script":""}"#, false),
        (r#"{"_id":"scripted","n":2}"#, true),
    ];
    let folder = input(format!("{first}\n{}", later.map(|it| it.0).join("\n")));
    let mock = timing_out_at_the_gateway().idle();
    bulk(&folder, &mock.url, "--actions --keep-going --failures bad in");
    let unknown = (5..).zip(later).filter(|(_, it)| it.1).map(|(line, _)| line);
    assert_eq!(failed_lines(&folder, "unknown"), Vec::from_iter([4].into_iter().chain(unknown)));
}

#[test]
fn a_late_attempt_is_remembered_by_later_runs() {
    let (mock, folder) = (timing_out_at_the_gateway().idle(), input(""));
    let mut text = "\u{feff}".to_owned();
    for (id, expected) in [("a", (1, 0)), ("b", (2, 0)), ("a", (2, 1)), ("b", (3, 1))] {
        text += &format!("{{\"id\":\"{id}\"}}\n");
        std::fs::write(folder.path("in"), &text).unwrap();
        let ran = bulk(&folder, &mock.url, "--id-field id --checkpoint at --failures bad in");
        assert_eq!(totals(&ran), expected);
    }
    assert_eq!((failed_lines(&folder, "unknown"), mock.sizes()), (vec![3], vec![1; 5]));
}

#[test]
fn after_a_kill_a_request_is_over_only_if_the_server_showed_it() {
    for (server, unknown) in [("lists it", vec![]), ("lists none", vec![3]), ("forbids", vec![3])] {
        let ((mock, is_hanging), folder) = (hanging_at(0), input(TWICE));
        let mock = match server {
            "lists it" => mock.listing(|_| true),
            "lists none" => mock.idle(),
            _ => mock,
        };
        let args = "--id-field id --checkpoint at --failures bad in";
        kill_when(&folder, &mock.url, args, is_hanging);
        assert_eq!(totals(&bulk(&folder, &mock.url, args)), (3 - unknown.len(), unknown.len()));
        assert_eq!((failed_lines(&folder, "unknown"), mock.index.numbers()), (unknown, vec![2, 3]));
    }
}

#[test]
fn after_a_kill_one_listed_request_does_not_vouch_for_another() {
    let mock = Mock::new(|request, index| {
        if request.number < 2 {
            sleep(Duration::MAX);
        }
        index.apply(request)
    });
    // A proxy holds the request for `b`.
    let mock = mock.listing(|request| request.has("\"a\""));
    let folder = input(TWICE.to_owned() + "{\"id\":\"b\",\"n\":4}\n");
    let args = "--id-field id --checkpoint at --failures bad --batch-docs 1 --connections 2 in";
    kill_when(&folder, &mock.url, args, || mock.requests().len() == 2);
    assert_eq!(totals(&bulk(&folder, &mock.url, args)), (3, 1));
    assert_eq!(failed_lines(&folder, "unknown"), [4]);
}
