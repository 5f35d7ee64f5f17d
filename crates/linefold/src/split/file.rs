//! What all chunks of one file share, and how they learn their line numbers.
//!
//! Counting lines takes a pass over the text, and most runs never ask for one. So a plain file's lines
//! aren't counted at first. When a number is asked for, the text before that place is read again, and from
//! then on the stitcher counts as it goes. Text that is compressed or can't be read again is always
//! counted.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use super::header::Header;
use crate::source::{Buffer, Request, Seekable};
use crate::sync::lock;
use crate::{Error, Framing};

/// A line of a file, as the number of `newlines` between the offset `anchor` and it.
///
/// If `anchor` is 0, that gives the line's number. Otherwise the text before `anchor` has not been counted,
/// and is read again if the number is ever asked for.
#[derive(Clone, Copy)]
pub(super) struct LineMark {
    pub(super) anchor: u64,
    pub(super) newlines: u64,
}

impl LineMark {
    pub(super) fn plus(self, newlines: u64) -> Self {
        Self { newlines: self.newlines + newlines, ..self }
    }
}

pub(super) struct File<'a> {
    /// The file's [index](crate::Chunk::file_index).
    pub(super) index: usize,
    pub(super) name: Option<Arc<Path>>,
    /// The framing that the input was given. It holds until `settled` is set.
    framing: Framing<'a>,
    /// Whether the framing is detected from the file's first lines, as it is for CSV and for tables.
    detects_framing: bool,
    /// The framing that was detected.
    settled: OnceLock<Framing<'static>>,
    /// Set before the file's first chunk is made. It is empty if the file has no header.
    pub(super) header: OnceLock<Header>,
    /// For reading the text again to count its lines. `None` if that can't be done.
    source: Option<Seekable<'a>>,
    /// Whether the stitcher counts newlines as the text goes by. Once set, it stays set.
    counting: AtomicBool,
    /// For each anchor that has been asked about, the number of newlines before it.
    newlines_before: Mutex<BTreeMap<u64, u64>>,
}

impl<'a> File<'a> {
    pub(super) fn new(
        index: usize,
        name: Option<Arc<Path>>,
        framing: Framing<'a>,
        detects_framing: bool,
        source: Option<Seekable<'a>>,
    ) -> Self {
        let counting = source.as_ref().and_then(Seekable::plain_len).is_none().into();
        Self {
            index,
            name,
            framing,
            detects_framing,
            settled: OnceLock::new(),
            header: OnceLock::new(),
            source,
            counting,
            newlines_before: Mutex::default(),
        }
    }

    /// A copy that doesn't keep the file open, and so only knows lines that were counted from the top.
    pub(super) fn closed_copy(&self) -> Self {
        let copy = Self::new(self.index, self.name.clone(), self.framing().clone(), false, None);
        Self { header: self.header.clone(), ..copy }
    }

    #[inline]
    pub(super) fn framing(&self) -> &Framing<'a> {
        self.settled.get().unwrap_or(&self.framing)
    }

    /// Whether [`framing`](Self::framing) is final.
    pub(super) fn is_settled(&self) -> bool {
        !self.detects_framing || self.settled.get().is_some()
    }

    pub(super) fn settle(&self, framing: Framing<'static>) {
        self.settled.get_or_init(|| framing);
    }

    pub(super) fn start_counting(&self) {
        self.counting.store(true, Relaxed);
    }

    pub(super) fn is_counting(&self) -> bool {
        self.counting.load(Relaxed)
    }

    /// The number of the line at `mark`, counted from 1. This may read the file again, from the nearest
    /// earlier anchor whose line is known.
    pub(super) fn line(&self, mark: LineMark) -> io::Result<u64> {
        self.start_counting();
        let Some(source) = self.source.as_ref().filter(|_| mark.anchor > 0) else {
            return Ok(mark.newlines + 1);
        };
        let mut known = lock(&self.newlines_before);
        let (&from, &(mut before)) = known.range(..=mark.anchor).next_back().unwrap_or((&0, &0));
        if from < mark.anchor {
            before += count_again(source, self.framing(), from, mark.anchor)?;
            known.insert(mark.anchor, before);
        }
        Ok(before + mark.newlines + 1)
    }

    pub(super) fn name_in(&self, error: Error) -> Error {
        error.in_file(self.name.as_deref())
    }

    /// Points `error` at `offset`, whose line is at `mark`.
    pub(super) fn locate(&self, error: Error, offset: u64, mark: LineMark) -> Error {
        let mut error = self.name_in(error);
        error.0.offset = Some(offset);
        // If the file can't be read again, `error` matters more than that, and goes without its line.
        error.0.line = self.line(mark).ok();
        error
    }
}

/// Reads the text from `from` to `until` again, and counts its line ends.
fn count_again(
    source: &Seekable<'_>,
    framing: &Framing<'_>,
    from: u64,
    until: u64,
) -> io::Result<u64> {
    let blocks = source.blocks(Request { block_size: 1 << 18, from, until, threads: 1 });
    let (mut spare, mut newlines) = (Buffer::default(), 0);
    while let Some(block) = blocks.next(&mut spare, &|| false) {
        let wanted = until - block.offset;
        newlines +=
            framing.count_line_ends(&block.text[..wanted.min(block.text.len() as u64) as usize]);
        if block.text.len() as u64 >= wanted {
            return Ok(newlines);
        }
        block.end.transpose()?;
        block.text.recycle(&mut spare);
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}
