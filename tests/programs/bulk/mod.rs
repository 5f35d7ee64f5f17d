//! `bulk`, against servers of the tests' own and against OpenSearch.

mod access;
mod doubts;
mod growth;
mod interruptions;
mod lines;
mod mock;
mod opensearch;
mod pipelines;
mod refusals;
mod resume;
mod retries;
mod stored;

use std::process::Command;

use serde_json::Value;

use crate::support::{Folder, Ran, wait_until};

/// `bulk --url URL --index docs`, and then the words of `args`.
fn command(folder: &Folder, url: &str, args: &str) -> Command {
    let index: &[&str] = if args.contains("--index") { &[] } else { &["--index", "docs"] };
    let mut command = folder.command("bulk", &["--url", url]);
    command.args(index).args(args.split_whitespace());
    for name in ["BULK_USER", "BULK_PASSWORD", "BULK_API_KEY"] {
        command.env_remove(name);
    }
    command
}

fn bulk(folder: &Folder, url: &str, args: &str) -> Ran {
    command(folder, url, args).output().unwrap().into()
}

/// A folder whose file `in` has `text`.
fn input(text: impl AsRef<[u8]>) -> Folder {
    Folder::with(&[("in", text.as_ref())])
}

/// The lines `{"n":1}` to `{"n":count}`.
fn numbered(count: usize) -> String {
    (1..=count).map(|n| format!("{{\"n\":{n}}}\n")).collect()
}

/// For each of `count` ids, an action that adds one to its `n`.
fn increments(count: usize) -> String {
    let rest = r#""_op_type":"update","script":{"source":"ctx._source.n++"},"upsert":{"n":1}"#;
    (1..=count).map(|id| format!("{{\"_id\":{id},{rest}}}\n")).collect()
}

/// How many succeeded and failed, once the exit code is seen to agree.
#[track_caller]
fn totals(ran: &Ran) -> (usize, usize) {
    let json: Value = serde_json::from_slice(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"));
    let [succeeded, failed] =
        ["succeeded", "failed"].map(|key| json[key].as_u64().unwrap() as usize);
    assert_eq!(ran.code, Some((failed > 0).into()), "{ran:?}");
    (succeeded, failed)
}

/// The entries of the file `bad`.
fn failures(folder: &Folder) -> Vec<Value> {
    let text = std::fs::read_to_string(folder.path("bad")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn failed_lines(folder: &Folder, outcome: &str) -> Vec<u64> {
    let entries = failures(folder).into_iter().filter(|entry| entry["outcome"] == outcome);
    entries.map(|entry| entry["line"].as_u64().unwrap()).collect()
}

/// Runs `bulk` until `condition` holds, and then kills it as `kill -9` does.
fn kill_when(folder: &Folder, url: &str, args: &str, condition: impl Fn() -> bool) {
    let mut child = command(folder, url, args).spawn().unwrap();
    wait_until(condition);
    child.kill().unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"", "it had finished");
}
