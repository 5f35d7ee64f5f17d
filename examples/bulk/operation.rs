//! The operations of one batch, and what became of each.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::places::Place;

#[derive(Default)]
pub struct Operations {
    /// The batch's number.
    pub batch: u64,
    /// The operations as the server takes them, one after another.
    pub text: Vec<u8>,
    pub list: Vec<Operation>,
    /// The names of the indexes, aliases and data streams that they are for.
    pub targets: Vec<Arc<str>>,
    /// The tag of the batch's latest request. A batch has one request in flight at most.
    pub tag: String,
    /// The input ends in this batch, with no newline.
    pub is_unterminated: bool,
    /// Where it ends then, if the last line is whole all the same.
    pub cut: Option<Place>,
    /// Some got no answer, and are not safe to send again.
    pub has_abandoned: bool,
    /// A reply showed that a pipeline set a document's id.
    pub has_pipeline_ids: bool,
    /// Why the load can't go on, if this batch found out.
    pub halt: Option<Reason>,
}

pub struct Operation {
    /// Its record's index in the batch.
    pub record: usize,
    pub place: Place,
    pub text: Range<usize>,
    /// `index`, `create`, `update` or `delete`.
    pub op: &'static str,
    /// An index into the batch's `targets`.
    pub target: usize,
    /// The hash of an id that other operations may have too.
    pub key: Option<u64>,
    pub repeat: Repeat,
    /// See [`Action::is_unchecked`](crate::action::Action::is_unchecked).
    pub is_unchecked: bool,
    pub is_in_flight: bool,
    /// It has been sent with no answer, so it may have taken effect.
    pub in_doubt: bool,
    /// That attempt is not known to be over, so it may still take effect.
    pub may_land_late: bool,
    /// The index behind an alias or data stream when it was last sent. It stays once it is `in_doubt`.
    pub write_index: Option<Arc<str>>,
    pub retries: u32,
    pub outcome: Outcome,
}

/// What sending an operation again does, if it has already taken effect.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeat {
    Harmless,
    /// Its id is one of this load's own, so a conflict on that id can only be with itself.
    OwnId,
    /// It is refused with a 409, just as if someone else's document were in the way.
    Conflicts,
    /// It takes effect twice.
    Doubles,
}

pub enum Outcome {
    Pending,
    Succeeded,
    Failed(Reason),
    /// What the server holds for it can't be told, and it will not be sent again.
    Unknown(Reason),
    /// It failed for no fault of its own. The load stops, and a resumed one sends it.
    Postponed(Reason),
    /// It is a bad last line with no newline, whose rest a resumed load may find.
    Unfinished(Reason),
    /// An earlier run settled and counted it. It is here only because it `may_land_late`.
    Counted,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Reason {
    pub status: Option<u16>,
    pub text: Arc<str>,
}

/// The parts of an action line that say which document it is for.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Address {
    #[serde(rename = "_index", skip_serializing_if = "Option::is_none")]
    pub index: Option<String>,
    #[serde(rename = "_id")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routing: Option<serde_json::Value>,
}

impl Operations {
    /// The body of a request for the operations at `indexes`.
    pub fn body(&self, indexes: &[usize]) -> Cow<'_, [u8]> {
        let ranges = || indexes.iter().map(|&index| self.list[index].text.clone());
        let mut rest = ranges();
        let first = rest.next().unwrap_or_default();
        match rest.try_fold(first.end, |end, next| (next.start == end).then_some(next.end)) {
            Some(end) => self.text[first.start..end].into(),
            None => ranges().map(|range| &self.text[range]).collect::<Vec<_>>().concat().into(),
        }
    }

    pub fn address(&self, index: usize) -> Address {
        let action = self.lines(index).next().unwrap_or_default();
        let by_op: BTreeMap<&str, Address> = serde_json::from_slice(action).unwrap_or_default();
        by_op.into_values().next().unwrap_or_default()
    }

    /// Whether `id` is the generated id of an operation that has one. Quicker than [`Self::address`].
    pub fn has_generated_id(&self, index: usize, id: &str) -> bool {
        // The text starts `{"index":{"_id":"ID"`, and a generated id needs no escapes.
        let text = &self.text[self.list[index].text.clone()];
        text.split(|&byte| byte == b'"').nth(5) == Some(id.as_bytes())
    }

    /// A delete has none.
    pub fn document(&self, index: usize) -> Option<&[u8]> {
        self.lines(index).nth(1).map(<[u8]>::trim_ascii)
    }

    fn lines(&self, index: usize) -> impl Iterator<Item = &[u8]> {
        linefold::lines(&self.text[self.list[index].text.clone()])
    }

    /// Whether the load ends here, unless it is told to keep going.
    pub fn has_failures(&self) -> bool {
        self.has_abandoned || self.list.iter().any(|it| matches!(it.outcome, Outcome::Failed(_)))
    }
}

impl Operation {
    pub fn new(record: usize, place: Place) -> Self {
        Self {
            record,
            place,
            text: 0..0,
            op: "index",
            target: 0,
            key: None,
            repeat: Repeat::Harmless,
            is_unchecked: false,
            is_in_flight: false,
            in_doubt: false,
            may_land_late: false,
            write_index: None,
            retries: 0,
            outcome: Outcome::Pending,
        }
    }

    pub fn is_pending(&self) -> bool {
        matches!(self.outcome, Outcome::Pending)
    }

    /// Whether no run will send it again.
    pub fn is_settled(&self) -> bool {
        !matches!(self.outcome, Outcome::Pending | Outcome::Postponed(_) | Outcome::Unfinished(_))
    }

    /// Ends it with a refusal, which says nothing of an earlier attempt that got no answer.
    pub fn give_up(&mut self, reason: Reason) {
        self.outcome =
            if self.in_doubt { Outcome::Unknown(reason) } else { Outcome::Failed(reason) };
    }
}

impl Reason {
    /// One that doesn't come from the server.
    pub fn local(text: impl Into<Arc<str>>) -> Self {
        Self { status: None, text: text.into() }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST: usize = 500;
        let shown = &self.text[..self.text.floor_char_boundary(LONGEST)];
        write!(f, "{shown}{}", if shown.len() < self.text.len() { "..." } else { "" })?;
        self.status.map_or(Ok(()), |status| write!(f, " (status {status})"))
    }
}
