//! The check that every document passes before it is sent.

use linefold::table::{JsonPath, TableError, check_json};

use crate::fields::Checked;

/// The value of `--id-field`.
#[derive(Clone)]
pub struct IdField {
    pub name: String,
    path: JsonPath,
}

impl IdField {
    pub fn parse(name: &str) -> Result<Self, TableError> {
        Ok(Self { name: name.into(), path: JsonPath::new(name)? })
    }
}

/// Checks that `line` is one JSON object, and returns the JSON text of its `id_field`, if it has that.
///
/// The server's check isn't enough: with an ingest pipeline, it silently drops what follows the first
/// object.
pub fn check<'a>(line: &'a [u8], id_field: Option<&IdField>) -> Checked<Option<&'a str>> {
    let found = match id_field {
        Some(id_field) => id_field.path.find(line),
        None => check_json(line).map(|()| None),
    };
    match (found, line.trim_ascii()) {
        (Ok(id), [b'{', ..]) => Ok(id),
        (_, b"{" | b"[") => Err("expected a whole object on each line, as `jq -c` writes".into()),
        (Ok(_), _) => Err("expected a JSON object on each line".into()),
        (Err(error), _) => Err(format!("{error:#}")),
    }
}
