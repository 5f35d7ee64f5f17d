//! Aliases and data streams, whose index may change between two attempts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Index, ask, forward, sources};
use crate::bulk::mock::Mock;
use crate::bulk::{bulk, failed_lines, input, kill_when, totals};

const FLAGS: [&str; 2] = ["--op create", "--op create --id-field n"];

fn events(count: usize) -> String {
    (1..=count).map(|n| format!("{{\"@timestamp\":{n},\"n\":{n}}}\n")).collect()
}

/// A data stream that the first request will create.
fn data_stream() -> Index {
    let index = Index::new();
    index.put("_index_template", json!({"index_patterns": [index.name], "data_stream": {}}));
    index
}

fn alias(role: Value) -> Index {
    let index = Index::new();
    index.ask("PUT", "-000001", json!({"aliases": {&index.name: role}}));
    index
}

/// Each kind of name that rolls over. The last leaves its old indexes behind.
fn rolling() -> [Index; 3] {
    let stream = data_stream();
    stream.put("_data_stream", Value::Null);
    [stream, alias(json!({"is_write_index": true})), alias(json!({}))]
}

/// The documents in all the indexes that the name has stood for.
fn everything(index: &Index) -> Vec<String> {
    let all = Index { url: index.url.clone(), name: format!("{}*", index.name) };
    all.sources()
}

fn roll_over(url: &str, name: &str) {
    ask("POST", &format!("{url}/{name}/_rollover"), Value::Null);
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_lost_reply_is_settled_when_nothing_rolls_over() {
    for flags in FLAGS {
        for index in rolling().into_iter().chain([data_stream()]) {
            // The first request is applied, and the fourth never arrives.
            let proxy = index.behind(|request, url| match request.number {
                0 => forward(url, request).and(None),
                3 => None,
                _ => forward(url, request),
            });
            let args = index.args(&format!("{flags} --batch-docs 5 --connections 1 in"));
            assert_eq!(totals(&bulk(&input(events(20)), &proxy.url, &args)), (20, 0), "{flags}");
            assert_eq!(everything(&index), sources(&events(20)));
        }
    }
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_rollover_between_two_attempts_doubles_nothing() {
    for (flags, is_applied) in [(FLAGS[0], true), (FLAGS[1], true), (FLAGS[0], false)] {
        for index in rolling() {
            let (name, folder) = (index.name.clone(), input(events(10)));
            let proxy = index.behind(move |request, url| {
                let answer = (is_applied || request.number > 0).then(|| forward(url, request));
                if request.number == 0 {
                    roll_over(url, &name);
                    return None;
                }
                answer?
            });
            let args = format!("{flags} --failures bad --batch-docs 5 --connections 1 in");
            let ran = bulk(&folder, &proxy.url, &index.args(&args));
            let lost = if is_applied { 0 } else { 5 };
            assert_eq!(totals(&ran), (10 - lost, lost), "{ran:?}");
            assert!(failed_lines(&folder, "unknown").into_iter().eq(1..=lost as u64));
            assert_eq!(everything(&index), sources(&events(10)[events(lost).len()..]));
        }
    }
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_rollover_between_a_kill_and_the_resume_doubles_nothing() {
    for (index, flags) in rolling().into_iter().zip(["--op create", "", "--id-field n"]) {
        let is_hanging = Arc::new(AtomicBool::new(false));
        let flag = is_hanging.clone();
        let proxy = index.proxy(move |request, _| {
            if request.number == 1 {
                flag.store(true, SeqCst);
                std::thread::sleep(Duration::MAX);
            }
            true
        });
        let folder = input(events(15));
        let args =
            index.args(&format!("{flags} --checkpoint at --batch-docs 5 --connections 1 in"));
        kill_when(&folder, &proxy.url, &args, || is_hanging.load(SeqCst));
        roll_over(&index.url, &index.name);
        assert_eq!(totals(&bulk(&folder, &proxy.url, &args)), (15, 0));
        assert_eq!(everything(&index), sources(&events(15)));
    }
}

#[test]
#[ignore = "needs OpenSearch"]
fn an_account_that_may_only_write_sees_a_rollover_in_the_replies() {
    let (index, folder) = (alias(json!({})), input(events(15)));
    let (url, name) = (index.url.clone(), index.name.clone());
    let proxy = Mock::new(move |request, _| {
        let answer = forward(&url, request);
        if request.number == 3 {
            roll_over(&url, &name);
        }
        answer.filter(|_| ![1, 3].contains(&request.number))
    });
    let args = index.args("--failures bad --batch-docs 5 --connections 1 in");
    assert_eq!(totals(&bulk(&folder, &proxy.url, &args)), (10, 5));
    assert_eq!(failed_lines(&folder, "unknown"), [11, 12, 13, 14, 15]);
}
