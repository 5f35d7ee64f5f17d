//! Confirmed pieces in the order of the text: checked against their CRCs, and cut into blocks.

use std::collections::VecDeque;
use std::io;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::callers::Caller;
use super::index::{Checkpoint, Index};
use super::member::Sum;
use super::piece::{Piece, View};
use crate::source::{Block, Buffer, Request, Text};

struct Ready {
    view: Arc<View>,
    /// The piece's offsets in the text. It is the end of the view.
    text: Range<u64>,
    position: u64,
    maker: Option<Caller>,
}

pub(super) struct Queue<'a> {
    request: Request,
    ready: VecDeque<Ready>,
    /// Where the text so far ends, and how much of it is checked.
    pub(super) len: u64,
    pub(super) checked: u64,
    /// How far into the file the pieces go.
    position: u64,
    /// Covers the text of the member that has not yet ended.
    member: Sum,
    /// Whether a member has been seen to end.
    pub(super) has_members: bool,
    /// Kept for as long as the text agrees with it.
    pub(super) index: Option<Arc<Index<'a>>>,
    /// A text offset up to which the text and the index disagreed, if nothing else would show
    /// whether the file is at fault.
    pub(super) doubt: Option<u64>,
    /// Set when the last piece has come.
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
            doubt: None,
            end: None,
            next_block: 0,
            finished: false,
        }
    }

    /// Whether the last block has been claimed.
    pub(super) fn is_finished(&self) -> bool {
        self.finished
    }

    /// Whether no further piece is wanted.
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

    /// Whether the next block needs a piece that has not been pushed.
    pub(super) fn is_starved(&self) -> bool {
        !self.is_closed() && self.len < self.next_block_end()
    }

    pub(super) fn push(&mut self, mut piece: Piece) {
        if self.is_closed() {
            return;
        }
        let start = self.len;
        self.end = piece.end.take();
        self.position = piece.position;
        self.member.join(piece.first);
        if let Some(trailer) = piece.trailers.first() {
            self.has_members = true;
            if let Err(fault) = trailer.check(self.member) {
                piece.text.end = piece.text.start + piece.first.len as usize;
                self.end = Some(Err(fault.into()));
            } else {
                self.checked = start + piece.text.len() as u64 - piece.rest.len;
                self.member = piece.rest;
            }
        }
        self.len += piece.text.len() as u64;
        self.compare_with_index(start);
        if self.len > start.max(self.request.from) {
            piece.shrink();
            let view =
                Arc::new(View { buffer: piece.buffer, shown: piece.context..piece.text.end });
            let (position, maker) = (piece.position, piece.maker);
            self.ready.push_back(Ready { view, text: start..self.len, position, maker });
        }
    }

    /// Compares the CRC at each checkpoint after `start`. Pieces are cut to end at them.
    fn compare_with_index(&mut self, start: u64) {
        let Some(index) = self.index.take() else { return };
        let passed = index.after(start).iter().take_while(|next| next.offset <= self.len);
        for checkpoint in passed {
            if checkpoint.offset == self.len && checkpoint.member == self.member {
                self.checked = self.len;
            } else if checkpoint.member.len > 0 && checkpoint.offset > self.checked {
                self.doubt = index.outlasts(self.request.until).then_some(checkpoint.offset);
                return;
            }
        }
        self.index = Some(index);
    }

    /// Whether the next block has to wait until the doubt is settled.
    pub(super) fn is_in_doubt(&self) -> bool {
        self.doubt.is_some_and(|offset| offset <= self.next_block_end())
    }

    /// Ends the text where the next block starts.
    pub(super) fn fail(&mut self, error: io::Error) {
        self.len = self.request.offset_of(self.next_block);
        self.ready.clear();
        self.end = Some(Err(error));
    }

    /// Claims the next block, if all of it is ready, and its end is by `maker` if one is named.
    pub(super) fn claim(&mut self, maker: Option<Caller>) -> Option<Claim> {
        let full = self.len >= self.next_block_end();
        if self.finished || self.is_in_doubt() || !(full || self.end.is_some()) {
            return None;
        }
        let start = self.request.offset_of(self.next_block).min(self.len);
        let end = self.next_block_end().min(self.len);
        let last = self.ready.iter().find(|ready| ready.text.end >= end);
        if maker
            .zip(last.and_then(|last| last.maker))
            .is_some_and(|(wanted, found)| wanted != found)
        {
            return None;
        }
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
        Some(Claim { block, parts })
    }
}

/// A block whose text is still in the pieces.
pub(super) struct Claim {
    block: Block<'static>,
    parts: Vec<(Arc<View>, Range<usize>)>,
}

impl Claim {
    pub(super) fn len(&self) -> usize {
        self.parts.iter().map(|(_, part)| part.len()).sum()
    }

    pub(super) fn into_block(mut self, spare: &mut Buffer) -> Block<'static> {
        if self.parts.len() > 1 {
            spare.clear();
            spare.space(self.len());
            for (view, part) in self.parts {
                spare.append(&View::as_ref(&view)[part]);
            }
            self.block.text = Text::Owned(mem::take(spare));
        } else if let Some((view, part)) = self.parts.pop() {
            self.block.text = Text::Shared(view, part);
        }
        self.block
    }
}
