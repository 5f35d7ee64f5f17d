//! Turning a batch of lines into the operations of a `_bulk` request.

use std::collections::HashMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use linefold::{Bookmark, Record, RecordBatch};
use xxhash_rust::xxh3::xxh3_64;

use crate::action::{Action, Body};
use crate::args::Args;
use crate::checkpoint::Saved;
use crate::fields::{self, write_string};
use crate::operation::{Operation, Operations, Outcome, Reason, Repeat};
use crate::places::Place;

pub const BOM: &[u8] = b"\xEF\xBB\xBF";

/// The length of an action line with a generated id: 16 characters for the load, and 12 for the place.
pub const ACTION_LEN: usize = r#"{"create":{"_id":""}}"#.len() + 16 + 12 + 1;

pub struct Planner<'a> {
    pub args: &'a Args,
    pub earlier: &'a Saved,
}

impl Planner<'_> {
    /// Makes an operation for each line that isn't blank or already counted. The operation of a
    /// malformed line starts out as failed. A counted line still gets one if it is late, since its id
    /// is needed.
    pub fn plan(&self, batch: &RecordBatch<'_>) -> Operations {
        let count = batch.records().len();
        let mut operations = Operations {
            batch: batch.index(),
            text: Vec::with_capacity(batch.records().map(|it| it.len() + 1 + ACTION_LEN).sum()),
            list: Vec::with_capacity(count),
            targets: vec![self.args.index().unwrap_or_default().into()],
            ..Operations::default()
        };
        let mut target_indexes = HashMap::new();
        for (index, record) in batch.records().enumerate() {
            self.for_each_line(record, |place, line| {
                let Operations { text, list, targets, .. } = &mut operations;
                let is_counted = self.earlier.has_counted(place);
                let may_land_late = self.earlier.lines.late.contains(place);
                if line.is_empty() || (is_counted && !may_land_late) {
                    return;
                }
                let mut operation = Operation { may_land_late, ..Operation::new(index, place) };
                match Action::read(line, self.args) {
                    Ok(action) => {
                        self.encode(&action, &mut operation, text);
                        if let Some(json) = action.get("_index") {
                            operation.target = *target_indexes.entry(json).or_insert_with(|| {
                                targets.push(
                                    fields::string(json.as_bytes()).unwrap_or_default().into(),
                                );
                                targets.len() - 1
                            });
                        }
                    }
                    Err(flaw) => operation.outcome = Outcome::Failed(Reason::local(flaw)),
                }
                if is_counted {
                    operation.outcome = Outcome::Counted;
                } else {
                    self.earlier.lines.restore(&mut operation);
                }
                if operation.is_pending()
                    && operation.in_doubt
                    && operation.repeat == Repeat::AppliesTwice
                {
                    operation.give_up(Reason::local("it was in flight when a run was killed"));
                }
                list.push(operation);
            });
        }
        self.handle_missing_newline(batch, &mut operations);
        operations
    }

    /// Calls `visit` with each line of `record`. There is one, unless the input once ended inside the
    /// record with no newline, and has grown since.
    fn for_each_line<'b>(&self, record: Record<'b>, mut visit: impl FnMut(Place, &'b [u8])) {
        let (file, start, text) = (record.file_index(), record.offset(), record.bytes());
        let (place, mut from) = (|at: usize| Place::new(file, start + at as u64), 0);
        for cut in self.earlier.lines.cuts.range(place(0)..place(text.len())) {
            let to = (cut.0.offset - start) as usize;
            visit(place(from), trim(&text[from..to]));
            from = to;
        }
        visit(place(from), trim(&text[from..]));
    }

    /// If the input ends in this batch with no newline, prepares for it to grow before the next run. A
    /// malformed last line may be half written, so it will be read again. After a good one, whatever is
    /// appended starts a new line.
    fn handle_missing_newline(&self, batch: &RecordBatch<'_>, operations: &mut Operations) {
        let (last, end) = (batch.records().len() - 1, batch.bookmark());
        let record = batch.record(last);
        operations.is_unterminated = end.file + 1 == self.args.input.count()
            && end.offset == record.offset() + record.len() as u64;
        if let Some(operation) = operations.list.last_mut()
            && operations.is_unterminated
            && operation.record == last
        {
            match &operation.outcome {
                Outcome::Failed(reason) if operation.text.is_empty() => {
                    operation.outcome = Outcome::Unfinished(reason.clone());
                }
                _ => operations.cut = Some(Place(end)),
            }
        }
    }

    fn encode(&self, action: &Action<'_>, operation: &mut Operation, out: &mut Vec<u8>) {
        let push = |out: &mut Vec<u8>, parts: &[&str]| {
            parts.iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
        };
        let start = out.len();
        push(out, &["{\"", action.op, "\":{"]);
        operation.repeat = match &action.id {
            Some(id) => {
                push(out, &["\"_id\":"]);
                write_string(out, id);
                // The index is not part of the hash, since an alias lets two names reach the same
                // document.
                operation.id_hash = Some(xxh3_64(id.as_bytes()));
                match action.conflicts_with_itself() {
                    _ if action.accumulates => Repeat::AppliesTwice,
                    true => Repeat::Conflicts,
                    false => Repeat::Harmless,
                }
            }
            None if self.args.server_ids => Repeat::AppliesTwice,
            None => {
                push(out, &["\"_id\":\"", &self.earlier.load]);
                write_place(out, operation.place);
                out.push(b'"');
                Repeat::GeneratedId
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
        (operation.text, operation.op) = (start..out.len(), action.op);
        operation.is_unchecked = action.is_unchecked();
    }
}

/// A line without the space around it. Files that were joined with `cat` have BOMs in the middle.
pub fn trim(line: &[u8]) -> &[u8] {
    line.strip_prefix(BOM).unwrap_or(line).trim_ascii()
}

/// Appends the second part of a generated id: the file's number in three bytes, or nine if it needs
/// more, and the offset in six. The server stores an id in URL-safe Base64 as the bytes that it
/// encodes, and ascending ids are the cheapest for it to look up.
fn write_place(out: &mut Vec<u8>, Place(Bookmark { file, offset }): Place) {
    let number = ((file as u128) << 48 | u128::from(offset)).to_be_bytes();
    let (bytes, mut text) = (&number[if file >> 24 == 0 { 7 } else { 1 }..], [0; 20]);
    let len = BASE64_URL_SAFE_NO_PAD.encode_slice(bytes, &mut text).expect("15 bytes take 20");
    out.extend_from_slice(&text[..len]);
}
