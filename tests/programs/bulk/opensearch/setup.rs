//! Ingest pipelines, and servers that are not ready for the load.

use serde_json::{Value, json};

use super::{Index, sources};
use crate::bulk::{failed_lines, input, numbered, totals};

const PIPELINE: &str = "_ingest/pipeline";

#[test]
#[ignore = "needs OpenSearch"]
fn a_bad_line_fails_alone_in_a_pipeline() {
    let deep = format!("{{\"a\":{}{}}}", "[".repeat(1100), "]".repeat(1100));
    let bad = [r#"{"n":NaN}"#, r#"{"n":1,"n":2}"#, r#"{"n":7}{"n":8}"#, &deep, r#"{"n":1,"n":2}"#];
    let mut lines: Vec<_> = numbered(200).lines().map(str::to_owned).collect();
    for (line, text) in [1, 50, 51, 120, 205].into_iter().zip(bad) {
        lines.insert(line - 1, text.into());
    }
    let folder = input(lines.join("\n"));
    for (is_default, flags) in [(false, ""), (true, ""), (true, "--server-ids")] {
        let index = Index::new();
        index.put(
            PIPELINE,
            json!({"processors": [{"remove": {"field": "x", "ignore_missing": true}}]}),
        );
        let mut args = format!("--failures bad {flags} in");
        if is_default {
            index.ask("PUT", "", json!({"settings": {"index.default_pipeline": index.name}}));
        } else {
            args += &format!(" --pipeline {}", index.name);
        }
        assert_eq!(totals(&index.load(&folder, &args)), (200, 5));
        assert_eq!(failed_lines(&folder, "failed"), [1, 50, 51, 120, 205]);
        assert!(index.sources() == sources(&numbered(200)));
    }
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_conflict_on_an_id_that_a_pipeline_sets_is_no_success() {
    let text = "{\"k\":1,\"n\":1}\n{\"k\":1,\"n\":2}\n";
    for (is_reply_lost, expected) in [(false, (1, 1)), (true, (0, 2))] {
        let (index, folder) = (Index::new(), input(text));
        index.put(PIPELINE, json!({"processors": [{"set": {"field": "_id", "value": "{{k}}"}}]}));
        let proxy = index.proxy(move |request, _| !is_reply_lost || request.number > 0);
        let args = index.args(&format!("--op create --failures bad --pipeline {} in", index.name));
        assert_eq!(totals(&crate::bulk::bulk(&folder, &proxy.url, &args)), expected);
        assert_eq!(failed_lines(&folder, "failed").len(), usize::from(!is_reply_lost));
        assert_eq!(index.sources(), sources(text)[..1]);
    }
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_server_that_is_not_ready_stops_the_load_until_it_is_resumed() {
    let set = |name: &'static str| {
        move |index: &Index, on: bool| drop(index.ask("PUT", "/_settings", json!({name: on})))
    };
    let close = |index: &Index, on| {
        index.ask("POST", if on { "/_close" } else { "/_open" }, Value::Null);
    };
    let lose_pipeline = |index: &Index, on| {
        if on {
            index.ask("PUT", "/_settings", json!({"index.default_pipeline": index.name}));
        } else {
            index.put(PIPELINE, json!({"processors": []}));
        }
    };
    let lose_inner_pipeline = |index: &Index, on| {
        let inner = Vec::from_iter(bool::then_some(on, json!({"pipeline": {"name": "absent"}})));
        index.put(PIPELINE, json!({"processors": inner}));
        index.ask("PUT", "/_settings", json!({"index.final_pipeline": index.name}));
    };
    type Obstacle<'a> = &'a dyn Fn(&Index, bool);
    let obstacles: [(Obstacle<'_>, _); 6] = [
        (&set("index.blocks.write"), "cluster_block_exception"),
        (&set("index.blocks.read_only"), "cluster_block_exception"),
        (&set("index.blocks.read_only_allow_delete"), "(status 429)"),
        (&close, "index_closed_exception"),
        (&lose_pipeline, "does not exist"),
        (&lose_inner_pipeline, "non-existent pipeline"),
    ];
    for (obstacle, said) in obstacles {
        let (index, folder) = (Index::new(), input(numbered(50)));
        let args = "--keep-going --retries 1 --batch-docs 5 --checkpoint at in";
        index.ask("PUT", "", json!({}));
        obstacle(&index, true);
        let ran = index.load(&folder, args);
        obstacle(&index, false);
        let error = ran.error();
        assert!(error.contains(said) && error.ends_with("here, with 0 acknowledged"), "{error}");
        assert_eq!(totals(&index.load(&folder, args)), (50, 0));
        assert_eq!(index.sources(), sources(&numbered(50)));
    }
}
