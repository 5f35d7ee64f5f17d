//! The check that every document passes before it is sent.

use crate::fields::{self, Checked, Fields};

/// Checks that `line` is one JSON object, and returns the JSON text of its field `id_field`, if it has
/// that. A name such as `a.b` is that field, or else the field `b` of the object `a`.
///
/// The server's own check won't do: through an ingest pipeline, it drops what follows the first object.
pub fn check<'a>(line: &'a [u8], id_field: Option<&str>) -> Checked<Option<&'a str>> {
    match id_field {
        None if line.starts_with(b"{") => fields::parse(line).map(|serde::de::IgnoredAny| None),
        _ => Fields::parse(line).map(|fields| fields.find(id_field?)),
    }
}
