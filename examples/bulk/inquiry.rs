//! Questions to the server, which settle what became of an attempt that got no answer.
//!
//! An account may be allowed to write and nothing else, so the load must still work if they are
//! refused.

use std::collections::HashSet;
use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::access::encode;
use crate::fields::Fields;
use crate::http::Request;
use crate::operation::Address;
use crate::reply::Server;
use crate::targets::Target;

impl Server<'_> {
    /// What `name` is now. `None` if there is no answer.
    pub fn resolve(&self, name: &str) -> Option<Target> {
        let found = self.get(&format!("_resolve/index/{}", encode(name)))?;
        let behind = |index: Option<&str>, is_first| match index {
            Some(index) if index != name => Target::Indirect { index: index.into(), is_first },
            _ => Target::Unclear,
        };
        let list = |pointer| found.pointer(pointer).and_then(Value::as_array);
        Some(if let Some(indexes) = list("/data_streams/0/backing_indices") {
            behind(indexes.last().and_then(Value::as_str), indexes.len() == 1)
        } else if let Some(indexes) = list("/aliases/0/indices") {
            let mut indexes: Vec<_> = indexes.iter().filter_map(Value::as_str).collect();
            if indexes.len() > 1 {
                let roles = self.get(&format!("_alias/{}", encode(name)))?;
                indexes.retain(|&index| roles[index]["aliases"][name]["is_write_index"] == true);
            }
            behind(indexes.first().copied(), false)
        } else if found["indices"][0]["name"] == name {
            Target::Index
        } else {
            // A name with date math stands for an index that need not exist yet.
            behind(found["indices"][0]["name"].as_str().or(found["error"]["index"].as_str()), false)
        })
    }

    /// Waits for the bulk requests whose tag starts with `prefix`, for as long as `pause` returns true.
    ///
    /// Returns the tags of those that the server listed and has since finished. Only they are known
    /// to be over: a request that was never listed may still be on its way, behind a proxy.
    pub fn await_tasks(&self, prefix: &str, mut pause: impl FnMut(u32) -> bool) -> HashSet<String> {
        let (mut listed, mut running) = (HashSet::new(), HashSet::new());
        for pauses in 1.. {
            let Some(tags) = self.running_tags(prefix) else { break };
            listed.extend(tags.iter().cloned());
            running = tags;
            if running.is_empty() || !pause(pauses) {
                break;
            }
        }
        &listed - &running
    }

    /// The tags that start with `prefix`, of the bulk requests that are running. `None` unless every
    /// node has told.
    fn running_tags(&self, prefix: &str) -> Option<HashSet<String>> {
        let found = self.get("_tasks?actions=indices:data/write/bulk*&group_by=none")?;
        let is_whole = found.get("node_failures").or(found.get("task_failures")).is_none();
        let tasks = found["tasks"].as_array().filter(|_| is_whole)?;
        let tags = tasks.iter().filter_map(|task| task["headers"]["X-Opaque-Id"].as_str());
        Some(tags.filter(|tag| tag.starts_with(prefix)).map(str::to_owned).collect())
    }

    /// Whether the server is known to parse all of a request before it runs any of it. Elasticsearch
    /// from 8.16 doesn't, when it is short of memory.
    pub fn parses_first(&self) -> bool {
        static ANSWER: OnceLock<bool> = OnceLock::new();
        *ANSWER.get_or_init(|| {
            let version = &self.get("").unwrap_or_default()["version"];
            let parts = version["number"].as_str().unwrap_or_default().split('.');
            let number: Vec<u32> = parts.map_while(|part| part.parse().ok()).collect();
            version["distribution"] == "opensearch"
                || (number.len() > 1 && number[..2] < [8, 16][..])
        })
    }

    /// For each address, the document that is stored there. `None` if there is no answer.
    ///
    /// `len` is about how many bytes they should have in all.
    pub fn fetch(&self, addresses: &[Address], len: usize) -> Option<Vec<Option<String>>> {
        #[derive(Deserialize)]
        struct Found<'a> {
            #[serde(borrow)]
            docs: Vec<Fields<'a>>,
        }
        let body = json!({ "docs": addresses }).to_string();
        let body = Some(("application/json", body.as_bytes()));
        let reply =
            match self.client.send(Request { url: &self.access.mget_url, body, len, tag: None }) {
                Ok(response) if response.status != 429 && response.status < 500 => response.body,
                Err(lost) if lost.is_final => Vec::new(),
                _ => return None,
            };
        let docs = serde_json::from_slice(&reply).map_or(Vec::new(), |Found { docs }| docs);
        let stored = |at: usize| docs.get(at)?.get("_source").filter(|it| it.starts_with('{'));
        Some((0..addresses.len()).map(|at| stored(at).map(str::to_owned)).collect())
    }

    /// The JSON at `path`, or null if the reply isn't JSON. Returns `None` if there is no answer.
    fn get(&self, path: &str) -> Option<Value> {
        let url = &format!("{}/{path}", self.access.url);
        let response = self.client.send(Request { url, body: None, len: 0, tag: None }).ok();
        let response = response.filter(|it| !matches!(it.status, 429 | 502..=504))?;
        Some(serde_json::from_slice(&response.body).unwrap_or_default())
    }
}
