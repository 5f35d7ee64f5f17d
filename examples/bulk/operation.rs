//! The operations of one batch, and what became of each.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::spans::Place;

pub struct Operations {
    /// The batch's number.
    pub batch: u64,
    /// The operations as the server takes them, one after another.
    pub text: Vec<u8>,
    pub list: Vec<Operation>,
    /// Why the load can't go on, if this batch found out.
    pub halt: Option<Reason>,
}

pub struct Operation {
    /// Its record's index in the batch.
    pub record: usize,
    pub place: Place,
    pub text: Range<usize>,
    /// The hash of an id that other operations may have too.
    pub key: Option<u64>,
    pub repeat: Repeat,
    /// See [`Action::is_unchecked`](crate::action::Action::is_unchecked).
    pub is_unchecked: bool,
    /// It has been sent with no answer, so it may have taken effect.
    pub in_doubt: bool,
    pub retries: u32,
    pub outcome: Outcome,
}

/// What sending an operation again does, if it has already taken effect.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeat {
    Harmless,
    /// Its id is one of this load's own, so a conflict can only be with itself.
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
    /// It may or may not have taken effect, and will not be sent again.
    Unknown(Reason),
    /// It failed for no fault of its own. The load stops, and a resumed one sends it.
    Postponed(Reason),
}

#[derive(Clone)]
pub struct Reason {
    pub status: Option<u16>,
    pub text: Arc<str>,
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

    pub fn has_failures(&self) -> bool {
        self.list.iter().any(|operation| !matches!(operation.outcome, Outcome::Succeeded))
    }
}

impl Operation {
    /// Whether no run will send it again.
    pub fn is_settled(&self) -> bool {
        !matches!(self.outcome, Outcome::Pending | Outcome::Postponed(_))
    }

    /// Whether a resumed load must know that it may have been sent.
    pub fn needs_record(&self) -> bool {
        matches!(self.repeat, Repeat::Conflicts | Repeat::Doubles) && !self.is_settled()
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
