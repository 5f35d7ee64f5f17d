//! Confirmed fragments in the order of the text: checked against their CRCs, and cut into blocks.

use std::collections::VecDeque;
use std::io;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::fragment::{Fragment, SharedText};
use super::index::{Checkpoint, Index};
use super::member::Checksum;
use crate::source::{Block, Buffer, Request, Text};

/// A fragment that has text for blocks to come.
struct Ready {
    view: Arc<SharedText>,
    /// Its offsets in the whole text. `view` ends with these bytes, and starts a little before them.
    text: Range<u64>,
    position: u64,
}

pub(super) struct Queue<'a> {
    request: Request,
    ready: VecDeque<Ready>,
    /// Where the text so far ends, and how much of it is checked.
    pub(super) len: u64,
    pub(super) checked: u64,
    /// How far into the file the fragments go.
    position: u64,
    /// The checksum so far of the member that has not yet ended.
    member: Checksum,
    /// Whether a member has been seen to end.
    pub(super) has_members: bool,
    /// Kept for as long as the text agrees with it.
    pub(super) index: Option<Arc<Index<'a>>>,
    /// An offset at which the text's CRC differed from the index's. Either may be wrong. A run that
    /// reads to the file's end learns which from the trailer, so this is set only for one that doesn't.
    /// No block from there on is given until the whole file has been verified.
    pub(super) mismatch: Option<u64>,
    /// Set when the last fragment has come.
    end: Option<io::Result<()>>,
    next_block: u64,
    finished: bool,
}

impl<'a> Queue<'a> {
    pub(super) fn new(request: Request, start: &Checkpoint, index: Option<Arc<Index<'a>>>) -> Self {
        Self {
            request,
            ready: VecDeque::new(),
            len: start.offset,
            checked: start.offset,
            position: start.point.byte(),
            member: start.member,
            has_members: false,
            index,
            mismatch: None,
            end: None,
            next_block: 0,
            finished: false,
        }
    }

    /// Whether the last block has been claimed.
    pub(super) fn is_finished(&self) -> bool {
        self.finished
    }

    /// Whether no further fragment is wanted.
    pub(super) fn is_closed(&self) -> bool {
        self.finished || self.end.is_some()
    }

    pub(super) fn has_failed(&self) -> bool {
        matches!(self.end, Some(Err(_)))
    }

    /// The offset up to which the text has been claimed or skipped.
    pub(super) fn consumed(&self) -> u64 {
        self.request.offset_of(self.next_block).min(self.len)
    }

    fn next_block_end(&self) -> u64 {
        self.request.offset_of(self.next_block + 1)
    }

    /// Whether the text of the next `count` blocks is all here.
    pub(super) fn has_blocks(&self, count: u64) -> bool {
        self.len >= self.request.offset_of(self.next_block + count)
    }

    /// Whether the next block needs a fragment that has not been pushed.
    pub(super) fn is_starved(&self) -> bool {
        !self.is_closed() && !self.has_blocks(1)
    }

    pub(super) fn push(&mut self, mut fragment: Fragment) {
        if self.is_closed() {
            return;
        }
        let start = self.len;
        self.end = fragment.end.take();
        self.position = fragment.position;
        self.member.join(fragment.first);
        if let Some(trailer) = fragment.trailers.first() {
            self.has_members = true;
            if let Err(fault) = trailer.check(self.member) {
                fragment.text.end = fragment.text.start + fragment.first.len as usize;
                self.end = Some(Err(fault.into()));
            } else {
                self.checked = start + fragment.text.len() as u64 - fragment.rest.len;
                self.member = fragment.rest;
            }
        }
        self.len += fragment.text.len() as u64;
        self.compare_with_index(start);
        if self.len > start.max(self.request.from) {
            fragment.shrink();
            let view = Arc::new(SharedText {
                buffer: fragment.buffer,
                shown: fragment.context..fragment.text.end,
            });
            self.ready.push_back(Ready {
                view,
                text: start..self.len,
                position: fragment.position,
            });
        }
    }

    /// Compares the CRC at each checkpoint after `start`. Fragments are cut to end at them.
    fn compare_with_index(&mut self, start: u64) {
        let Some(index) = self.index.take() else { return };
        let passed = index.after(start).iter().take_while(|next| next.offset <= self.len);
        for checkpoint in passed {
            if checkpoint.offset == self.len && checkpoint.member == self.member {
                self.checked = self.len;
            } else if checkpoint.member.len > 0 && checkpoint.offset > self.checked {
                self.mismatch = index.outlasts(self.request.until).then_some(checkpoint.offset);
                return;
            }
        }
        self.index = Some(index);
    }

    /// Whether the next block has to wait until the whole file has been verified.
    pub(super) fn awaits_verification(&self) -> bool {
        self.mismatch.is_some_and(|offset| offset <= self.next_block_end())
    }

    /// Ends the text where the next block starts.
    pub(super) fn fail(&mut self, error: io::Error) {
        self.len = self.request.offset_of(self.next_block);
        self.ready.clear();
        self.end = Some(Err(error));
    }

    /// Claims the next block, if all of it is ready.
    pub(super) fn claim(&mut self) -> Option<ClaimedBlock> {
        let full = self.has_blocks(1);
        if self.finished || self.awaits_verification() || !(full || self.end.is_some()) {
            return None;
        }
        let start = self.request.offset_of(self.next_block).min(self.len);
        let end = self.next_block_end().min(self.len);
        let last = self.ready.iter().find(|ready| ready.text.end >= end);
        let stored_offset = last.filter(|_| full).map_or(self.position, |last| last.position);
        let mut parts = Vec::new();
        for Ready { view, text, .. } in self.ready.iter().take_while(|r| r.text.start < end) {
            let place = |offset: u64| view.shown.len() - (text.end - offset) as usize;
            parts.push((Arc::clone(view), place(start.max(text.start))..place(end.min(text.end))));
        }
        while self.ready.pop_front_if(|ready| ready.text.end <= end).is_some() {}
        self.finished = !full;
        let block = Block {
            index: self.next_block,
            offset: start,
            text: Text::EMPTY,
            stored_offset,
            checked: self.checked,
            end: self.end.take_if(|_| !full),
        };
        self.next_block += 1;
        Some(ClaimedBlock { block, parts })
    }
}

/// A block whose text is still in the fragments.
pub(super) struct ClaimedBlock {
    block: Block<'static>,
    parts: Vec<(Arc<SharedText>, Range<usize>)>,
}

impl ClaimedBlock {
    fn len(&self) -> usize {
        self.parts.iter().map(|(_, part)| part.len()).sum()
    }

    pub(super) fn into_block(mut self, spare: &mut Buffer) -> Block<'static> {
        if self.parts.len() > 1 {
            spare.clear();
            spare.space(self.len());
            for (view, part) in self.parts {
                spare.append(&SharedText::as_ref(&view)[part]);
            }
            self.block.text = Text::Owned(mem::take(spare));
        } else if let Some((view, part)) = self.parts.pop() {
            self.block.text = Text::Shared(view, part);
        }
        self.block
    }
}
