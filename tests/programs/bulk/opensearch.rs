//! Loads into the real servers of `.ci/opensearch`, counted and read back.

mod rollover;
mod setup;

use std::collections::BTreeMap;
use std::io::Write;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use super::mock::{Answer, Mock, Request};
use super::{bulk, failed_lines, failures, increments, input, kill_when, numbered, totals};
use crate::support::{Folder, Ran, public};

/// An index with a name of its own, which is removed at the end.
pub struct Index {
    pub url: String,
    pub name: String,
}

fn call(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> (u16, String) {
    let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build();
    let request = ureq::http::Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |it, &(name, value)| it.header(name, value));
    let request = request.body(body).unwrap();
    let mut response = agent.new_agent().run(request).unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}

/// Passes a request on to the server at `url`.
pub fn forward(url: &str, request: &Request) -> Answer {
    let names = ["content-type", "x-opaque-id"].into_iter();
    let headers: Vec<_> =
        names.filter_map(|name| Some((name, &**request.headers.get(name)?))).collect();
    let method = if request.body.is_empty() { "GET" } else { "POST" };
    Some(call(method, &format!("{url}{}", request.target), &headers, &request.body))
}

/// Makes a request that must succeed.
pub fn ask(method: &str, url: &str, body: Value) -> Value {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let (status, reply) =
        call(method, url, &[("content-type", "application/json")], body.as_bytes());
    assert_eq!(status, 200, "{reply}");
    serde_json::from_str(&reply).unwrap()
}

impl Index {
    fn on(variable: &str) -> Self {
        let url = std::env::var(variable).expect("run this under `.ci/opensearch run`");
        Self { url, name: format!("linefold-test-{:x}", fastrand::u64(..)) }
    }

    pub fn new() -> Self {
        Self::on("LINEFOLD_OPENSEARCH")
    }

    pub fn ask(&self, method: &str, path: &str, body: Value) -> Value {
        ask(method, &format!("{}/{}{path}", self.url, self.name), body)
    }

    /// Makes the thing of that `kind`, such as `_ingest/pipeline`, that has the index's name.
    pub fn put(&self, kind: &str, body: Value) {
        ask("PUT", &format!("{}/{kind}/{}", self.url, self.name), body);
    }

    pub fn args(&self, args: &str) -> String {
        format!("--index {} {args}", self.name)
    }

    pub fn load(&self, folder: &Folder, args: &str) -> Ran {
        bulk(folder, &self.url, &self.args(args))
    }

    fn hits(&self) -> Vec<Value> {
        self.ask("POST", "/_refresh", Value::Null);
        let reply = self.ask("POST", "/_search", json!({"size": 10_000, "version": true}));
        reply["hits"]["hits"].as_array().unwrap().clone()
    }

    /// Every document, sorted.
    pub fn sources(&self) -> Vec<String> {
        sorted(self.hits().iter().map(|hit| hit["_source"].to_string()))
    }

    /// A loopback proxy that passes each request on, and then its reply if `passes` says so.
    pub fn proxy(&self, passes: impl Fn(&Request, u16) -> bool + Send + Sync + 'static) -> Mock {
        self.behind(move |request, url| forward(url, request).filter(|it| passes(request, it.0)))
    }

    /// A loopback proxy that passes each GET on, and gives `handler` the rest, with the server's URL.
    pub fn behind(
        &self,
        handler: impl Fn(&Request, &str) -> Answer + Send + Sync + 'static,
    ) -> Mock {
        let (url, same) = (self.url.clone(), self.url.clone());
        Mock::new(move |request, _| handler(request, &url))
            .on_get(move |request, _| forward(&same, request))
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        for kind in ["_data_stream/", "_index_template/", "_ingest/pipeline/", ""] {
            call("DELETE", &format!("{}/{kind}{}*", self.url, self.name), &[], b"");
        }
    }
}

fn sorted(documents: impl Iterator<Item = String>) -> Vec<String> {
    let mut documents: Vec<_> = documents.collect();
    documents.sort();
    documents
}

/// The lines of `text` as [`Index::sources`] gives them.
pub fn sources(text: &str) -> Vec<String> {
    sorted(text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap().to_string()))
}

#[test]
#[ignore = "needs OpenSearch and the public files"]
fn a_public_file_reads_back_from_plain_and_gzip_input() {
    let text = std::fs::read_to_string(public("jsonl/test.jsonl")).unwrap();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(text.as_bytes()).unwrap();
    let gzip = gzip.finish().unwrap();
    for (stored, args) in [(text.as_bytes(), "in"), (&gzip, "--compress --batch-docs 100 in")] {
        let index = Index::new();
        assert_eq!(totals(&index.load(&input(stored), args)), (1319, 0));
        assert!(index.sources() == sources(&text));
    }
}

#[test]
#[ignore = "needs OpenSearch"]
fn bad_documents_and_actions_fail_alone() {
    let index = Index::new();
    index.ask("PUT", "", json!({"mappings": {"properties": {"n": {"type": "long"}}}}));
    let folder = input(
        b"{\"n\":1}\n{\"n\":\"one\"}\n{\"n\":}\n{\"s\":\"\xFF\"}\n{\"_id\":1}\n{\"n\":7}{\"n\":8}\n\
          {\"n\":7}\r{\"n\":8}\n{\"n\":7} }\n{\"n\":2}",
    );
    let ran = index.load(&folder, "--failures bad in");
    assert_eq!((totals(&ran), index.sources()), ((2, 7), sources(&numbered(2))), "{ran:?}");
    assert_eq!(failed_lines(&folder, "failed"), [2, 3, 4, 5, 6, 7, 8]);
    let reason = failures(&folder)[0]["reason"].to_string();
    assert!(reason.contains("mapper_parsing_exception: failed to parse field [n]"), "{reason}");

    // The server refuses the whole of a request that has any of the middle five.
    let folder = input(
        r#"{"n":3}
        {"_id":"a","version":1,"version_type":"odd"}
        {"_id":"b","_op_type":"update","doc":{},"unknown":1}
        {"_id":"c","_op_type":"update","doc":5}
        {"_id":"d","_parent":"p"}
        {"_id":"e","routing":{}}
        {"n":4}"#,
    );
    assert_eq!(totals(&index.load(&folder, "--actions --failures bad in")), (2, 5));
    assert_eq!(index.sources(), sources(&numbered(4)));
}

#[test]
#[ignore = "needs OpenSearch, and python3 with opensearch-py"]
fn actions_leave_the_same_index_as_the_python_helper() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut text = String::new();
    for n in 1..=600 {
        let id = rng.u8(..60);
        let mut action = match rng.u8(..10) {
            0 => json!({"n": n, "text": "é\"\n", "nested": {"version": n}}),
            1 => json!({"_source": {"n": n, "routing": "data"}, "ignored": true}),
            2 => json!({"_op_type": "create", "n": n}),
            3 => json!({"_op_type": "delete"}),
            4 => json!({"_op_type": "update", "doc": {"m": n}, "_source": false}),
            5 => json!({"_op_type": "update", "_source": {"doc": {"n": n}, "doc_as_upsert": true}}),
            6 => json!({"_op_type": "update", "script": "ctx._source.n++", "retry_on_conflict": 1}),
            7 => json!({"_routing": "r", "n": n}),
            8 => json!({"_version": n, "_version_type": "external", "n": n}),
            _ => json!({"_source": format!("{{\"n\":{n}}}")}),
        };
        action["_id"] = if rng.bool() { json!(id) } else { json!(id.to_string()) };
        text += &format!("{action}\n");
    }
    let (folder, ours, theirs) = (input(text), Index::new(), Index::new());
    let (succeeded, failed) =
        totals(&ours.load(&folder, "--actions --keep-going --batch-docs 50 in"));
    let script = "import json, sys, opensearchpy as o\n\
        actions = map(json.loads, open('in', encoding='utf-8'))\n\
        _, errors = o.helpers.bulk(o.OpenSearch(sys.argv[1]), actions, index=sys.argv[2], raise_on_error=False)\n\
        print(sum('error' in item for error in errors for item in error.values()))";
    let mut python = Command::new("python3");
    python.args(["-c", script, &theirs.url, &theirs.name]).current_dir(&folder.0);
    assert_eq!(Ran::from(python.output().unwrap()).ok(), format!("{failed}\n"));
    let contents = |index: &Index| -> BTreeMap<_, _> {
        let parts = |hit: &Value| ["_source", "_routing", "_version"].map(|key| hit[key].clone());
        index.hits().iter().map(|hit| (hit["_id"].to_string(), parts(hit))).collect()
    };
    assert!(succeeded + failed == 600 && failed > 0 && contents(&ours).len() > 40);
    assert_eq!(contents(&ours), contents(&theirs));
}

#[test]
#[ignore = "needs OpenSearch"]
fn real_413_and_429_replies_lose_nothing() {
    static STATUSES: Mutex<Vec<u16>> = Mutex::new(Vec::new());
    let padded = |n: usize, len| format!("{{\"n\":{n},\"text\":\"{}\"}}\n", "pad ".repeat(len));
    let text: String = (0..3000).map(|n| padded(n, 125)).collect();
    let folder = input(text.clone() + &padded(3000, 300_000));
    let index = Index::on("LINEFOLD_OPENSEARCH_TIGHT");
    let ran = index.load(&folder, "--keep-going --failures bad in");
    assert_eq!((totals(&ran), failures(&folder)[0]["status"].as_u64()), ((3000, 1), Some(413)));
    assert!(index.sources() == sources(&text));

    // Below the size limit, but above the memory limit.
    let (index, folder) = (Index::on("LINEFOLD_OPENSEARCH_TIGHT"), input(&text));
    let proxy = index.proxy(|_, status| {
        STATUSES.lock().unwrap().push(status);
        true
    });
    let ran = bulk(&folder, &proxy.url, &index.args("--batch-bytes 900K --connections 1 in"));
    assert!(totals(&ran) == (3000, 0) && STATUSES.lock().unwrap().contains(&429));
    assert!(index.sources() == sources(&text));

    // A full write queue refuses single items, which must not be doubled even without ids.
    let index = Index::on("LINEFOLD_OPENSEARCH_TIGHT");
    index.ask("PUT", "", json!({"settings": {"number_of_shards": 3}}));
    let proxy = index.proxy(|_, _| true);
    let args = "--server-ids --batch-docs 100 --connections 4 --retries 30 in";
    assert_eq!(totals(&bulk(&folder, &proxy.url, &index.args(args))), (3000, 0));
    assert!(proxy.sizes().iter().sum::<usize>() > 3000 && index.sources() == sources(&text));
}

#[test]
#[ignore = "needs OpenSearch"]
fn dropped_replies_and_a_kill_leave_each_document_once() {
    let text = numbered(4000);
    for flags in ["", "--op create", "--op create --id-field n"] {
        let (index, folder) = (Index::new(), input(&text));
        let proxy = index.proxy(|request, _| request.number % 5 != 1);
        let args = index.args(&format!("--batch-docs 100 --checkpoint at {flags} in"));
        kill_when(&folder, &proxy.url, &args, || proxy.requests().len() > 12);
        assert_eq!(totals(&bulk(&folder, &proxy.url, &args)), (4000, 0), "{flags}");
        assert!(index.sources() == sources(&text), "{flags}");
    }
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_script_whose_reply_is_dropped_runs_once() {
    let (index, folder) = (Index::new(), input(increments(10).repeat(3)));
    let proxy = index.proxy(|request, _| request.number != 1);
    let ran = bulk(&folder, &proxy.url, &index.args("--actions --keep-going --failures bad in"));
    assert_eq!((totals(&ran), index.sources()), ((20, 10), vec![r#"{"n":3}"#.to_owned(); 10]));
    assert!(failed_lines(&folder, "unknown").into_iter().eq(11..=20));
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_request_that_outlasts_its_client_is_waited_for() {
    let text = "{\"id\":\"a\",\"n\":1}\n{\"id\":\"a\",\"n\":2}";
    for is_killed in [false, true] {
        // Writes wait for a replica, which one node can't have.
        let (index, folder) = (Index::new(), input(text));
        index.ask("PUT", "", json!({}));
        index.ask("PUT", "/_settings", json!({"index.write.wait_for_active_shards": "all"}));
        let (url, name, listings) = (index.url.clone(), index.name.clone(), AtomicUsize::new(0));
        let on_get = move |request: &Request, _: &_| {
            if request.target.contains("_tasks") && listings.fetch_add(1, SeqCst) == 2 {
                ask("PUT", &format!("{url}/{name}/_settings"), json!({"number_of_replicas": 0}));
            }
            forward(&url, request)
        };
        let url = index.url.clone();
        let proxy = Mock::new(move |request, _| forward(&url, request)).on_get(on_get);
        let args = index.args("--id-field id --checkpoint at in");
        if is_killed {
            let tasks = format!("{}/_tasks?actions=*bulk*&detailed", index.url);
            let is_running = || ask("GET", &tasks, Value::Null).to_string().contains(&index.name);
            kill_when(&folder, &proxy.url, &args, is_running);
        }
        let ran = bulk(&folder, &proxy.url, &format!("--timeout 3 {args}"));
        assert_eq!((totals(&ran), index.sources()), ((2, 0), sources(text)[1..].into()));
        // The first line was applied twice, and both times before the second.
        assert_eq!(index.hits()[0]["_version"], 3);
    }
}
