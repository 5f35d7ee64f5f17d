//! Ingest pipelines that give several lines one id.

use std::collections::HashSet;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::mock::{Mock, error, n_of};
use super::{bulk, failed_lines, input, totals};

/// A server whose pipeline takes the id from the field `k`, where there is one. The first time that
/// it meets a line with the field `refuse`, it answers with that status.
fn setting_ids() -> Mock {
    let state = Mutex::new((HashSet::new(), HashSet::new(), 0));
    Mock::new(move |request, _| {
        let (ids, refused, seq_no) = &mut *state.lock().unwrap();
        let items = request.operations().into_iter().map(|operation| {
            let document: Value = serde_json::from_slice(&operation.document).unwrap_or_default();
            if let Some(status) = document["refuse"].as_u64()
                && refused.insert(n_of(&operation.document))
            {
                return json!({"index": error(status as u16, "not now")});
            }
            *seq_no += 1;
            let id = document["k"].as_str().map(Into::into).or(operation.id);
            let id = id.unwrap_or_else(|| seq_no.to_string());
            let mut item = json!({"status": if ids.insert(id.clone()) { 201 } else { 200 }});
            if request.target.contains("items.*._seq_no") {
                (item["_id"], item["_seq_no"]) = (json!(id), json!(seq_no));
            }
            json!({"index": item})
        });
        Some((200, json!({"items": items.collect::<Vec<_>>()}).to_string()))
    })
    .idle()
}

/// The lines that are unknown after a load.
#[track_caller]
fn unknown(lines: &[&str], flags: &str) -> Vec<u64> {
    let (mock, folder) = (setting_ids(), input(lines.join("\n")));
    let ran = bulk(&folder, &mock.url, &format!("--failures bad {flags} in"));
    let unknown = failed_lines(&folder, "unknown");
    assert_eq!(totals(&ran), (lines.len() - unknown.len(), unknown.len()));
    unknown
}

const DELAYED: &str = r#"{"k":"a","n":1,"refuse":429}"#;
const LATER: &str = r#"{"k":"a","n":2}"#;

#[test]
fn a_line_that_replaces_a_later_one_is_unknown() {
    for flags in ["", "--server-ids", "--id-field n", "--actions"] {
        assert_eq!(unknown(&[DELAYED, r#"{"k":"b","n":3}"#, LATER], flags), [1], "{flags}");
    }
    assert_eq!(unknown(&[DELAYED, r#"{"_id":"a","_op_type":"delete"}"#], "--actions"), [1]);
}

#[test]
fn lines_in_order_or_with_the_same_text_succeed() {
    for flags in ["--connections 1", "--connections 1 --batch-docs 1"] {
        assert!(unknown(&[LATER, r#"{"k":"a","n":3}"#, LATER], flags).is_empty());
    }
    assert!(unknown(&[DELAYED, DELAYED], "").is_empty());
}

#[test]
fn a_pipeline_may_set_its_first_id_late_in_the_load() {
    let lines = [r#"{"n":8}"#, r#"{"n":9}"#, DELAYED, LATER, r#"{"k":"a","n":3}"#];
    assert_eq!(unknown(&lines, "--connections 1 --batch-docs 2"), [3]);
}

#[test]
fn another_connection_may_overtake_a_line() {
    // The server applies the second line first.
    let mock = Mock::new(|request, _| {
        let n = n_of(&request.operations()[0].document);
        std::thread::sleep(std::time::Duration::from_millis(if n == 1 { 200 } else { 0 }));
        let item = json!({"status": 200, "_id": "a", "_seq_no": 10 - n});
        Some((200, json!({"items": [{"index": item}]}).to_string()))
    });
    let ran = bulk(&input("{\"n\":1}\n{\"n\":2}\n"), &mock.url, "--batch-docs 1 in");
    assert!(totals(&ran) == (1, 1) && ran.stderr.contains("its id (a)"), "{ran:?}");
}

#[test]
fn a_resumed_line_may_replace_one_of_the_run_before() {
    let stopping = [r#"{"k":"a","n":1,"refuse":403}"#, r#"{"k":"b","n":3,"refuse":403}"#, LATER];
    let (mock, folder) = (setting_ids(), input(stopping.join("\n")));
    let args = "--checkpoint at --failures bad in";
    assert!(bulk(&folder, &mock.url, args).error().contains("the load stopped here"));
    assert_eq!(totals(&bulk(&folder, &mock.url, args)), (2, 1));
    assert_eq!(failed_lines(&folder, "unknown"), [1]);
}
