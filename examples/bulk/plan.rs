//! Turning a batch of lines into the operations of a `_bulk` request.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use linefold::RecordBatch;
use xxhash_rust::xxh3::xxh3_64;

use crate::action::{Action, Body};
use crate::args::Args;
use crate::checkpoint::Checkpoint;
use crate::fields::{Checked, write_string};
use crate::operation::{Operation, Operations, Outcome, Reason, Repeat};
use crate::spans::Place;

/// The length of an action line with a generated id: 16 characters for the load, and 12 for the place.
pub const ACTION_LEN: usize = r#"{"create":{"_id":""}}"#.len() + 16 + 12 + 1;

pub struct Planner<'a> {
    args: &'a Args,
    checkpoint: &'a Checkpoint,
}

impl<'a> Planner<'a> {
    pub fn new(args: &'a Args, checkpoint: &'a Checkpoint) -> Self {
        Self { args, checkpoint }
    }

    /// One operation for each line that isn't blank or done. A bad line's has already failed.
    pub fn plan(&self, batch: &RecordBatch<'_>) -> Operations {
        let mut list = Vec::with_capacity(batch.records().len());
        let mut text = Vec::with_capacity(batch.bytes().len() + list.capacity() * ACTION_LEN);
        for (index, record) in batch.records().enumerate() {
            // Files that were joined with `cat` have their BOMs in the middle.
            let line = record.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&record).trim_ascii();
            let place = (record.file_index(), record.offset());
            if line.is_empty() || self.checkpoint.was_settled(place) {
                continue;
            }
            let mut operation = Operation {
                record: index,
                place,
                text: text.len()..text.len(),
                key: None,
                repeat: Repeat::Harmless,
                is_unchecked: false,
                in_doubt: self.checkpoint.was_in_doubt(place),
                retries: 0,
                outcome: Outcome::Pending,
            };
            match self.read(line) {
                Ok(action) => self.encode(&action, &mut operation, &mut text),
                Err(flaw) => operation.outcome = Outcome::Failed(Reason::local(flaw)),
            }
            if operation.in_doubt && operation.repeat == Repeat::Doubles {
                let reason = Reason::local("an interrupted run may have sent it");
                operation.outcome = Outcome::Unknown(reason);
            }
            list.push(operation);
        }
        Operations { batch: batch.index(), text, list, halt: None }
    }

    fn read<'l>(&self, line: &'l [u8]) -> Checked<Action<'l>> {
        let Args { actions, op, id_field, index, input, .. } = self.args;
        if !actions {
            return Action::document(line, op.name(), id_field.as_deref());
        }
        let action = Action::parse(line, op.name())?;
        let has_index = action.has("_index") || index.is_some() || input.demo;
        if has_index { Ok(action) } else { Err("there is no _index, and no --index".into()) }
    }

    fn encode(&self, action: &Action<'_>, operation: &mut Operation, out: &mut Vec<u8>) {
        let push = |out: &mut Vec<u8>, parts: &[&str]| {
            parts.iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
        };
        push(out, &["{\"", action.op, "\":{"]);
        operation.repeat = match &action.id {
            Some(id) => {
                push(out, &["\"_id\":"]);
                write_string(out, id);
                // The index is left out, since an alias gives one document two of them.
                operation.key = Some(xxh3_64(id.as_bytes()));
                match action.op == "create" || action.is_conditional() {
                    _ if action.accumulates => Repeat::Doubles,
                    true => Repeat::Conflicts,
                    false => Repeat::Harmless,
                }
            }
            None if self.args.server_ids => Repeat::Doubles,
            None => {
                push(out, &["\"_id\":\"", self.checkpoint.load_id()]);
                out.extend_from_slice(&id_suffix(operation.place));
                out.push(b'"');
                Repeat::OwnId
            }
        };
        for (name, value) in &action.metadata {
            let comma = if out.ends_with(b"{") { "" } else { "," };
            push(out, &[comma, "\"", name, "\":", value]);
        }
        push(out, &["}}"]);
        if let Some(body) = &action.body {
            out.push(b'\n');
            match body {
                Body::Text(text) => out.extend_from_slice(text),
                Body::Fields(fields) => fields.write(out),
            }
        }
        out.push(b'\n');
        operation.text.end = out.len();
        operation.is_unchecked = action.is_unchecked();
    }
}

/// Three bytes of the file's number and six of the offset. The server stores an id in URL-safe base64
/// as its bytes, and ids that ascend are the cheapest for it to look up.
fn id_suffix((file, offset): Place) -> [u8; 12] {
    let number = (file as u128) << 48 | u128::from(offset);
    let mut suffix = [0; 12];
    let encoded = BASE64_URL_SAFE_NO_PAD.encode_slice(&number.to_be_bytes()[7..], &mut suffix);
    encoded.expect("nine bytes make twelve characters");
    suffix
}
