//! The server's side of the protocol: sending operations, and making sense of what comes back.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::access::Access;
use crate::fault::Fault;
use crate::fields::Text;
use crate::http::{Client, NoResponse, Request, Response};
use crate::operation::Reason;

pub struct Server<'a> {
    pub client: Client<'a>,
    pub access: &'a Access,
}

pub enum Reply<'t> {
    /// One for each operation, in order.
    Items(Vec<Item<'t>>),
    Refused(Refusal),
    Lost(Loss),
}

/// The whole request was refused.
pub struct Refusal {
    pub reason: Reason,
    /// What kind of fault caused it. This only has a meaning if the status is 400.
    pub fault: Fault,
    pub retry_after: Option<Duration>,
}

/// There is no usable answer. If the request `was_sent`, any of it may have taken effect.
pub struct Loss {
    pub reason: Reason,
    pub was_sent: bool,
    pub is_final: bool,
}

#[derive(Deserialize)]
struct Items<'t> {
    #[serde(default, borrow)]
    items: Vec<Named<'t>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Named<'t> {
    #[serde(alias = "create", alias = "update", alias = "delete", borrow)]
    Index(Item<'t>),
}

#[derive(Deserialize)]
pub struct Item<'t> {
    pub status: u16,
    error: Option<Box<Value>>,
    /// Elasticsearch keeps a document that a data stream refuses apart, and calls that a success.
    #[serde(borrow)]
    failure_store: Option<Text<'t>>,
    #[serde(rename = "_index", borrow)]
    index: Option<Text<'t>>,
    #[serde(rename = "_id", borrow)]
    id: Option<Text<'t>>,
    /// Rises with each write to a shard, so it orders the writes to one document.
    #[serde(rename = "_seq_no")]
    pub seq_no: Option<i64>,
}

impl Item<'_> {
    /// Whether the operation took effect. The 404 is a delete whose document is already gone.
    pub fn is_stored(&self) -> bool {
        matches!((self.status, &self.error), (200..300 | 404, None)) && !self.is_in_failure_store()
    }

    fn is_in_failure_store(&self) -> bool {
        self.failure_store.as_ref().is_some_and(|it| it.0 == "used")
    }

    /// The index that it was written to. The reply only has that if the request asked for addresses.
    pub fn index(&self) -> Option<&str> {
        self.index.as_ref().map(|it| &*it.0)
    }

    /// Its id after any pipeline has run. The reply only has that if the request asked for addresses.
    pub fn id(&self) -> Option<&str> {
        self.id.as_ref().map(|it| &*it.0)
    }
}

impl Server<'_> {
    /// Sends a `body` of `count` operations. The reply is read into `text`, which its items borrow.
    ///
    /// With `needs_addresses`, the reply also has each document's index, id and sequence number.
    pub fn bulk<'t>(
        &self,
        body: &[u8],
        count: usize,
        tag: &str,
        needs_addresses: bool,
        text: &'t mut Vec<u8>,
    ) -> Reply<'t> {
        let Access { bulk_url, bulk_url_with_addresses, .. } = self.access;
        let url = if needs_addresses { bulk_url_with_addresses } else { bulk_url };
        let (len, body) = (body.len(), Some(("application/x-ndjson", body)));
        let Response { status, retry_after, body } = match self.client.send(Request {
            url,
            body,
            len,
            tag: Some(tag),
        }) {
            Ok(response) => response,
            Err(NoResponse { cause, was_sent, is_final }) => {
                let text = format!("no answer from {}: {cause}", self.access.url);
                return Reply::Lost(Loss { reason: self.reason(None, text), was_sent, is_final });
            }
        };
        *text = body;
        let body: &'t [u8] = text;
        let lost = |text, is_final| {
            Reply::Lost(Loss { reason: self.reason(Some(status), text), was_sent: true, is_final })
        };
        let refused = |text| {
            let json: Value = serde_json::from_slice(body).unwrap_or_default();
            let (reason, fault) =
                (self.reason(Some(status), text), Fault::of_request(&json["error"]));
            Reply::Refused(Refusal { reason, fault, retry_after })
        };
        match status {
            200..300 => match serde_json::from_slice(body) {
                Ok(Items { items }) if items.len() == count => {
                    Reply::Items(items.into_iter().map(|Named::Index(item)| item).collect())
                }
                Ok(Items { items }) => lost(
                    format!("the reply has {} items for {count} operations", items.len()),
                    true,
                ),
                // If a reply states no length, a dropped connection looks like its end. So JSON that
                // stops early is worth another try.
                Err(error) => {
                    let text = format!("the reply is not that of a bulk API: {}", excerpt(body));
                    lost(text, !error.is_eof())
                }
            },
            300..400 => refused("the server redirects, which is not followed: check --url".into()),
            // A 408 is not a refusal: a proxy that times out may have passed some of the request on.
            400..=499 | 501 if status != 408 => refused(message(status, body)),
            _ => lost(message(status, body), false),
        }
    }

    /// What went wrong with an item, whose operation is `op`.
    pub fn failure(&self, item: &Item<'_>, op: &str, has_actions: bool) -> Option<(Fault, Reason)> {
        if item.is_stored() {
            return None;
        }
        let text = match &item.error {
            Some(error) => describe(error),
            None if item.is_in_failure_store() => {
                "it went to the data stream's failure store".into()
            }
            None => message(item.status, b""),
        };
        let error = item.error.as_deref().unwrap_or(&Value::Null);
        let fault = Fault::of_item(item.status, error, op, has_actions);
        Some((fault, self.reason(Some(item.status), text)))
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

/// The first lines of a reply, joined into one. No line is cut short, since half of a secret would
/// escape redaction.
fn excerpt(body: &[u8]) -> String {
    let lines = linefold::lines(body).take(10).map(String::from_utf8_lossy);
    lines.collect::<Vec<_>>().join(" ")
}
