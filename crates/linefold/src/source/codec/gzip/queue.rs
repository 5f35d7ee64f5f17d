//! Takes the confirmed fragments in the order of the text, checks their CRCs, and cuts them into
//! blocks.
//!
//! Each fragment comes with the CRC of its own text, which the thread that inflated it worked out.
//! Here those are only combined, which is cheap enough to do under the lock. The result is compared
//! with each member's trailer, and with each checkpoint if there is an index. Blocks don't wait for
//! those checks: each says how much of the text has been checked so far.

use std::collections::VecDeque;
use std::io;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::fragment::{Fragment, SharedText};
use super::index::{Checkpoint, Index};
use super::member::Checksum;
use crate::source::{Block, Buffer, Request, Text};

/// A fragment with text that has not all been given out in blocks.
struct ReadyFragment {
    view: Arc<SharedText>,
    /// The offsets of its text. `view` ends with these bytes, and may start up to 4 KiB before them.
    text: Range<u64>,
    position: u64,
}

pub(super) struct TextQueue<'a> {
    request: Request,
    /// The fragments in order, with no gaps, up to offset `len`. Those that end before the requested
    /// text are left out.
    ready: VecDeque<ReadyFragment>,
    /// The offset at which the text so far ends.
    pub(super) len: u64,
    /// The offset up to which a trailer or the index has confirmed the text. It is at most `len`,
    /// unless the queue has failed.
    pub(super) checked: u64,
    /// How far into the file the fragments go.
    position: u64,
    /// The checksum of the text from the start of the current member up to `len`.
    member_sum: Checksum,
    /// Whether a member has been seen to end.
    pub(super) has_members: bool,
    /// The file's index, if it has one. It is dropped as soon as the text disagrees with it.
    pub(super) index: Option<Arc<Index<'a>>>,
    /// The offset at which the text's CRC differed from the index's, which means that one of the two
    /// is damaged. No block that reaches this offset is given out until the whole file has been
    /// verified.
    ///
    /// A run that reads to the end of the file learns the answer from the trailer anyway, so this is
    /// set only for a run that stops earlier.
    pub(super) mismatch: Option<u64>,
    /// How the text ends, set once the last fragment has come. The last block takes it.
    end: Option<io::Result<()>>,
    /// The index of the next block to be claimed.
    next_block: u64,
    finished: bool,
}

impl<'a> TextQueue<'a> {
    /// Makes an empty queue for the text from `start` on.
    pub(super) fn new(request: Request, start: &Checkpoint, index: Option<Arc<Index<'a>>>) -> Self {
        Self {
            request,
            ready: VecDeque::new(),
            len: start.offset,
            checked: start.offset,
            position: start.point.byte(),
            member_sum: start.member,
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
    pub(super) fn needs_fragment(&self) -> bool {
        !self.is_closed() && !self.has_blocks(1)
    }

    /// Adds the next fragment, and checks the trailer of the first member that ends in it. If that is
    /// wrong, the text ends with that member, and is followed by the error.
    pub(super) fn push(&mut self, mut fragment: Fragment) {
        if self.is_closed() {
            return;
        }
        let start = self.len;
        self.end = fragment.end.take();
        self.position = fragment.position;
        self.member_sum.join(fragment.first_sum);
        if let Some(trailer) = fragment.trailers.first() {
            self.has_members = true;
            if let Err(fault) = trailer.check(self.member_sum) {
                fragment.text.end = fragment.text.start + fragment.first_sum.len as usize;
                self.end = Some(Err(fault.into()));
            } else {
                self.checked = start + fragment.text.len() as u64 - fragment.last_sum.len;
                self.member_sum = fragment.last_sum;
            }
        }
        self.len += fragment.text.len() as u64;
        self.compare_with_index(start);
        if self.len > start.max(self.request.from) {
            fragment.shrink();
            let view = Arc::new(SharedText {
                buffer: fragment.buffer,
                range: fragment.context_start..fragment.text.end,
            });
            self.ready.push_back(ReadyFragment {
                view,
                text: start..self.len,
                position: fragment.position,
            });
        }
    }

    /// Compares the text's checksum with the index's at each checkpoint that the last fragment, which
    /// began at `start`, has reached. The dispatcher cuts fragments so that they end at checkpoints.
    fn compare_with_index(&mut self, start: u64) {
        let Some(index) = self.index.take() else { return };
        let passed = index.after(start).iter().take_while(|next| next.offset <= self.len);
        for checkpoint in passed {
            // A checkpoint at a member's start has no CRC to disagree with. Nor does a wrong CRC
            // matter where a trailer has already confirmed the text.
            if checkpoint.offset == self.len && checkpoint.member == self.member_sum {
                self.checked = self.len;
            } else if checkpoint.member.len > 0 && checkpoint.offset > self.checked {
                self.mismatch =
                    index.may_stop_before_end(self.request.until).then_some(checkpoint.offset);
                return;
            }
        }
        self.index = Some(index);
    }

    /// Whether the next block has to wait until the whole file has been verified.
    pub(super) fn awaits_verification(&self) -> bool {
        self.mismatch.is_some_and(|offset| offset <= self.next_block_end())
    }

    /// Drops the text that has not been claimed, so that the next block is empty and ends with
    /// `error`.
    pub(super) fn fail(&mut self, error: io::Error) {
        self.len = self.request.offset_of(self.next_block);
        self.ready.clear();
        self.end = Some(Err(error));
    }

    /// Claims the next block, if all of its text is here. Nothing is copied yet, since the lock is
    /// held.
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
        for ReadyFragment { view, text, .. } in self.ready.iter().take_while(|r| r.text.start < end)
        {
            let place = |offset: u64| view.range.len() - (text.end - offset) as usize;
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

/// A block that has been claimed, but whose text is still in the fragments.
pub(super) struct ClaimedBlock {
    block: Block<'static>,
    /// The fragments that the block spans, each with the range of it that belongs to the block.
    parts: Vec<(Arc<SharedText>, Range<usize>)>,
}

impl ClaimedBlock {
    fn len(&self) -> usize {
        self.parts.iter().map(|(_, part)| part.len()).sum()
    }

    /// Makes the block. Text that lies in one fragment is shared with it, and any other is copied
    /// into `spare`.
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
