//! What one line asks for: a plain document, or an action as the Python helpers take it.

use std::borrow::Cow;

use crate::args::Args;
use crate::fields::{self, Checked, Fields};
use crate::line::{self, IdField};

/// The longest id in bytes. The server refuses the whole request if any id in it is longer.
const LONGEST_ID: usize = 512;

/// The fields that the Python helpers move to the action line, besides `_id` and `_index`. Each entry
/// has the name in the action line, and its spellings in the input. If a line has both, the second
/// wins.
const METADATA: [(&str, &[&str]); 10] = [
    ("if_seq_no", &["_if_seq_no", "if_seq_no"]),
    ("if_primary_term", &["_if_primary_term", "if_primary_term"]),
    ("version", &["_version", "version"]),
    ("version_type", &["_version_type", "version_type"]),
    ("routing", &["_routing", "routing"]),
    ("parent", &["_parent", "parent"]),
    ("retry_on_conflict", &["_retry_on_conflict", "retry_on_conflict"]),
    ("pipeline", &["pipeline"]),
    ("_percolate", &["_percolate"]),
    ("_timestamp", &["_timestamp"]),
];

pub struct Action<'a> {
    /// `index`, `create`, `update` or `delete`.
    pub op: &'static str,
    pub id: Option<Cow<'a, str>>,
    /// The rest of the action line, with each value as JSON.
    pub metadata: Vec<(&'static str, &'a str)>,
    /// The line that follows the action line. A delete has none.
    pub body: Option<Body<'a>>,
    /// Whether this is an update that would change the document again if it were applied twice.
    pub accumulates: bool,
}

pub enum Body<'a> {
    Text(Cow<'a, [u8]>),
    Fields(Fields<'a>),
}

impl<'a> Action<'a> {
    fn new(op: &'static str, id: Option<Cow<'a, str>>, body: Option<Body<'a>>) -> Self {
        Self { op, id, metadata: Vec::new(), body, accumulates: false }
    }

    pub fn read(line: &'a [u8], args: &Args) -> Checked<Self> {
        if !args.actions {
            return Self::document(line, args.op.name(), args.id_field.as_ref());
        }
        let action = Self::parse(line, args.op.name())?;
        let has_index = action.get("_index").or(args.index()).is_some();
        if has_index { Ok(action) } else { Err("there is no _index, and no --index".into()) }
    }

    /// Reads a line that is a document, in which no field but `id_field` is special.
    fn document(line: &'a [u8], op: &'static str, id_field: Option<&IdField>) -> Checked<Self> {
        let value = line::check(line, id_field)?;
        let Some(IdField { name, .. }) = id_field else {
            return Ok(Self::new(op, None, Some(Body::Text(line.into()))));
        };
        let value = value.ok_or_else(|| format!("there is no field {name:?}"))?;
        // The server refuses a document that has an `_id` inside.
        let body = if name == "_id" {
            let mut fields = Fields::parse(line)?;
            fields.take("_id");
            Body::Fields(fields)
        } else {
            Body::Text(line.into())
        };
        Ok(Self::new(op, Some(id(value)?), Some(body)))
    }

    /// Reads a line in the format of `--actions`.
    fn parse(line: &'a [u8], default_op: &'static str) -> Checked<Self> {
        if line.starts_with(b"\"") {
            return Ok(Self::new(default_op, None, Some(Body::Text(source(line)?))));
        }
        let mut fields = Fields::parse(line)?;
        let op = fields.take("_op_type").map_or(Ok(default_op), op)?;
        let mut action = Self::new(op, fields.take("_id").map(id).transpose()?, None);
        if let Some(index) = fields.take("_index") {
            if !fields::string(index.as_bytes()).is_ok_and(|name| !name.is_empty()) {
                return Err("_index is not the name of an index".into());
            }
            action.metadata.push(("_index", index));
        }
        // Old dumps have it, and servers now refuse it both in the action line and in the document.
        fields.take("_type");
        for (name, spellings) in METADATA {
            let value = spellings.iter().fold(None, |value, name| fields.take(name).or(value));
            action.metadata.extend(value.map(|value| (name, value)));
        }
        // In an update, any other `_source` says which fields to return, and none are wanted.
        let whole = fields.get("_source").filter(|value| op != "update" || value.starts_with('{'));
        fields.take("_source");
        if op == "update" {
            let inner = whole.map(|whole| Fields::parse(whole.as_bytes())).transpose()?;
            let update = inner.as_ref().unwrap_or(&fields);
            // With `upsert`, a first run inserts one document, and a second merges another into it.
            action.accumulates = update.get("script").or(update.get("upsert")).is_some();
            if !action.accumulates && update.get("doc").is_none() {
                return Err("an update needs \"doc\" or \"script\"".into());
            }
        }
        action.body = match whole {
            _ if op == "delete" => None,
            Some(whole) => Some(Body::Text(source(whole.as_bytes())?)),
            None => Some(Body::Fields(fields)),
        };
        if action.id.is_none() && (matches!(op, "update" | "delete") || action.is_conditional()) {
            return Err("an update, a delete or an action with a version needs an _id".into());
        }
        Ok(action)
    }

    /// A value of the action line, as JSON.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.metadata.iter().find(|(key, _)| *key == name).map(|&(_, value)| value)
    }

    /// Whether it applies only to a certain version of the document.
    fn is_conditional(&self) -> bool {
        self.get("version").or(self.get("if_seq_no")).is_some()
    }

    /// Whether a second attempt gets a conflict if the first has taken effect.
    pub fn conflicts_with_itself(&self) -> bool {
        let takes_equal = self.get("version_type") == Some("\"external_gte\"");
        self.op == "create" || (self.is_conditional() && !takes_equal)
    }

    /// Whether it has parts that only the server can check. If those are malformed, the server refuses
    /// the whole request and doesn't say which line is at fault.
    pub fn is_unchecked(&self) -> bool {
        self.op == "update" || self.metadata.iter().any(|(key, _)| *key != "_index")
    }
}

fn op(json: &str) -> Checked<&'static str> {
    let name = fields::string(json.as_bytes()).unwrap_or_default();
    let op = ["index", "create", "update", "delete"].into_iter().find(|op| *op == name);
    op.ok_or_else(|| "_op_type is none of index, create, update and delete".into())
}

/// The id as the server sees it, for which `7` and `"7"` are the same.
fn id(json: &str) -> Checked<Cow<'_, str>> {
    let id = match json.as_bytes()[0] {
        b'"' => fields::string(json.as_bytes())?,
        b'-' | b'0'..=b'9' => json.into(),
        _ => return Err("the id is neither a string nor a number".into()),
    };
    match id.len() {
        0 => Err("the id is empty".into()),
        1..=LONGEST_ID => Ok(id),
        len => Err(format!("the id has {len} bytes, and the server takes at most {LONGEST_ID}")),
    }
}

/// A document on one line, from an object or from a string that holds one.
fn source(json: &[u8]) -> Checked<Cow<'_, [u8]>> {
    if json.starts_with(b"{") {
        return Ok(json.into());
    }
    let text = fields::string(json).map_err(|_| "the document is not a JSON object")?;
    line::check(text.as_bytes(), None)?;
    // In valid JSON, a line feed can only be space between tokens.
    Ok(text.replace('\n', " ").into_bytes().into())
}
