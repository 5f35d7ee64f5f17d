//! The server's side of the protocol: sending operations, and making sense of what comes back.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::access::Access;
use crate::fields::Fields;
use crate::http::{Client, NoResponse, Response};
use crate::operation::Reason;

pub struct Server<'a> {
    pub client: Client<'a>,
    pub access: &'a Access,
}

pub enum Reply {
    /// One for each operation, in order.
    Items(Vec<Result<(), Reason>>),
    /// The whole request was refused, so nothing took effect.
    Refused { reason: Reason, retry_after: Option<Duration> },
    /// There is no usable answer. If the request `was_sent`, any of it may have taken effect.
    Lost { reason: Reason, was_sent: bool, is_final: bool },
}

#[derive(Deserialize)]
struct Items {
    #[serde(default)]
    items: Vec<Item>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Item {
    #[serde(alias = "create", alias = "update", alias = "delete")]
    Index { status: u16, error: Option<Box<Value>> },
}

impl Server<'_> {
    /// Sends a `body` of `count` operations.
    pub fn bulk(&self, body: &[u8], count: usize) -> Reply {
        let response = match self.client.post(&self.access.bulk_url, "application/x-ndjson", body) {
            Ok(response) => response,
            Err(NoResponse { cause, was_sent, is_final }) => {
                let reason =
                    self.reason(None, format!("no answer from {}: {cause}", self.access.url));
                return Reply::Lost { reason, was_sent, is_final };
            }
        };
        let Response { status, retry_after, body } = response;
        let lost = |text, is_final| Reply::Lost {
            reason: self.reason(Some(status), text),
            was_sent: true,
            is_final,
        };
        let refused =
            |text| Reply::Refused { reason: self.reason(Some(status), text), retry_after };
        match status {
            200..300 => match serde_json::from_slice(&body) {
                Ok(Items { items }) if items.len() == count => {
                    Reply::Items(items.into_iter().map(|item| self.outcome(item)).collect())
                }
                Ok(Items { items }) => lost(
                    format!("the reply has {} items for {count} operations", items.len()),
                    true,
                ),
                // A reply with no stated length can't tell its end from a dropped connection.
                Err(error) => {
                    let text = format!("the reply is not that of a bulk API: {}", excerpt(&body));
                    lost(text, !error.is_eof())
                }
            },
            300..400 => refused("the server redirects, which is not followed: check --url".into()),
            400..=499 | 501 => refused(message(status, &body)),
            _ => lost(message(status, &body), false),
        }
    }

    /// Which of these operations' documents the server holds, byte for byte. `None` if it doesn't answer.
    pub fn holds(&self, operations: &[&[u8]]) -> Option<Vec<bool>> {
        #[derive(Deserialize)]
        struct Found<'a> {
            #[serde(borrow)]
            docs: Vec<Fields<'a>>,
        }
        let (mut wanted, mut documents) = (Vec::new(), Vec::new());
        for operation in operations {
            let mut lines = linefold::lines(operation);
            let action: Value = serde_json::from_slice(lines.next()?).ok()?;
            let mut names = action.as_object()?.values().next()?.as_object()?.clone();
            names.retain(|name, _| ["_index", "_id", "routing"].contains(&&**name));
            wanted.push(names);
            documents.push(lines.next().map(<[u8]>::trim_ascii));
        }
        let request = serde_json::json!({ "docs": wanted }).to_string();
        let url = &self.access.mget_url;
        let response = self.client.post(url, "application/json", request.as_bytes()).ok();
        let body = response.filter(|it| it.status != 429 && it.status < 500)?.body;
        let docs = serde_json::from_slice(&body).map_or(Vec::new(), |Found { docs }| docs);
        let stored = |index: usize| Some(docs.get(index)?.get("_source")?.as_bytes());
        Some((0..).zip(documents).map(|(at, sent)| sent.is_some() && sent == stored(at)).collect())
    }

    fn outcome(&self, Item::Index { status, error }: Item) -> Result<(), Reason> {
        match (status, error) {
            // The 404 is a delete whose document is already gone.
            (200..300 | 404, None) => Ok(()),
            (_, Some(error)) => Err(self.reason(Some(status), describe(&error))),
            (_, None) => Err(self.reason(Some(status), message(status, b""))),
        }
    }

    fn reason(&self, status: Option<u16>, text: String) -> Reason {
        Reason { status, text: self.access.credentials.redact(text).into() }
    }
}

/// What a server, or a proxy in front of it, said of a whole request.
fn message(status: u16, body: &[u8]) -> String {
    match serde_json::from_slice::<Value>(body) {
        Ok(json) => describe(json.get("error").unwrap_or(&json)),
        Err(_) if !body.trim_ascii().is_empty() => excerpt(body),
        Err(_) => {
            let status = ureq::http::StatusCode::from_u16(status).ok();
            status.and_then(|status| status.canonical_reason()).unwrap_or("no reason given").into()
        }
    }
}

/// An error with its chain of causes.
fn describe(error: &Value) -> String {
    let own = [&error["type"], &error["reason"]].into_iter().filter_map(Value::as_str);
    let mut parts: Vec<_> = own.map(str::to_owned).collect();
    if parts.is_empty() {
        parts.push(error.as_str().map_or_else(|| error.to_string(), str::to_owned));
    }
    parts.extend(error.get("caused_by").map(describe));
    parts.join(": ")
}

/// The first lines of a page, as one. A line is never cut, so neither is a secret that must be redacted.
fn excerpt(body: &[u8]) -> String {
    let lines = linefold::lines(body).take(10).map(String::from_utf8_lossy);
    lines.collect::<Vec<_>>().join(" ")
}
