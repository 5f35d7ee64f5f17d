//! Whose fault an error is, which decides what happens to the line.

use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// Something is wrong with the line, and it fails.
    Line,
    /// Some document doesn't parse. With an ingest pipeline, every item of its request gets this error.
    Unparsed,
    /// The id exists, or has another version.
    Conflict,
    /// The server has too much to do.
    Busy,
    /// Writes are blocked for a reason that may pass by itself, such as a full disk.
    Paused,
    /// A shard or node went away, and may have written the document first.
    Unavailable,
    /// No such line can be written until someone changes the server or the command.
    Setup,
}

const UNPARSED: &[&str] = &[
    "json_parse_exception",
    "not_x_content_exception",
    "parse_exception",
    "stream_constraints_exception",
    "x_content_parse_exception",
];

const UNAVAILABLE: &[&str] = &[
    "already_closed_exception",
    "connect_transport_exception",
    "file_system_exception",
    "i_o_exception",
    "illegal_index_shard_state_exception",
    "index_shard_closed_exception",
    "node_closed_exception",
    "node_disconnected_exception",
    "node_not_connected_exception",
    "retry_on_primary_exception",
    "shard_not_found_exception",
    "translog_exception",
];

/// The errors that are a [`Fault::Setup`], each as its type and the start of its reason. Only the start
/// is matched, because the rest of a reason may quote the document.
const SETUP: &[(&str, &str)] = &[
    ("illegal_argument_exception", "no write index is defined"),
    ("illegal_argument_exception", "pipeline with id ["),
    ("illegal_argument_exception", "Validation Failed: 1: this action would add"),
    ("illegal_state_exception", "pipeline with id ["),
    ("illegal_state_exception", "Pipeline processor configured for non-existent pipeline"),
    ("illegal_argument_exception", "Pipeline processor configured for non-existent pipeline"),
    ("index_closed_exception", ""),
    ("resource_not_found_exception", "unable to find script"),
    ("validation_exception", "Validation Failed: 1: this action would add"),
];

/// More errors that are a [`Fault::Setup`], except with `--actions`, where each line chooses its own
/// operation and index, and so is itself at fault.
const COMMAND: &[(&str, &str)] = &[
    ("illegal_argument_exception", "only write ops with an op_type of create"),
    ("invalid_index_name_exception", ""),
];

impl Fault {
    /// The fault behind the `error` of one item, whose operation is `op`.
    pub fn of_item(status: u16, error: &Value, op: &str, has_actions: bool) -> Self {
        let is_any = |wanted: &[(&str, &str)]| {
            causes(error).any(|(kind, reason)| {
                wanted.iter().any(|wanted| wanted.0 == kind && reason.starts_with(wanted.1))
            })
        };
        match (status, error["type"].as_str().unwrap_or_default()) {
            (429 | 503, "cluster_block_exception") => Self::Paused,
            (429, _) => Self::Busy,
            (502..=504, _) => Self::Unavailable,
            (409, _) => Self::Conflict,
            (401 | 403, _) => Self::Setup,
            (_, "index_not_found_exception") if op != "delete" => Self::Setup,
            (_, kind) if UNAVAILABLE.contains(&kind) => Self::Unavailable,
            (_, kind) if UNPARSED.contains(&kind) => Self::Unparsed,
            _ if is_any(&[("circuit_breaking_exception", "")]) => Self::Busy,
            _ if is_any(SETUP) || (!has_actions && is_any(COMMAND)) => Self::Setup,
            _ => Self::Line,
        }
    }

    /// The fault behind the `error` of a whole request that got a 400. Here `Line` only means that some
    /// line may be at fault.
    pub fn of_request(error: &Value) -> Self {
        match &error["type"] {
            // An error with no type is a proxy's, which has not read the lines.
            Value::Null => Self::Setup,
            _ if causes(error).any(|(kind, _)| UNPARSED.contains(&kind)) => Self::Unparsed,
            _ => Self::Line,
        }
    }
}

/// The type and reason of an error, and of each of its causes.
fn causes(error: &Value) -> impl Iterator<Item = (&str, &str)> {
    let chain = std::iter::successors(Some(error), |error| error.get("caused_by"));
    chain.map(|error| ["type", "reason"].map(|key| error[key].as_str().unwrap_or_default()).into())
}
