//! Reads the index of a gzip file. docs/gzip.md describes the layout.
//!
//! An index lists *checkpoints*, about 2 MiB of text apart. Each is an access point with its window,
//! so a lane that starts there needs no search and no scouting. The text from one checkpoint to the
//! next is a *span*.
//!
//! An index may be stale, damaged or another file's, and must never change a result. So it also holds
//! what is needed to check it against the file: the CRC of the text at each checkpoint, and a copy of
//! every trailer.

use std::io::Read;
use std::sync::Arc;

use super::bgzf;
use super::decoder::{AccessPoint, WINDOW};
use super::input::{ReadBuffer, array_at, bytes_at};
use super::member::{Checksum, Trailer};
use super::reader::GzipReader;
use crate::source::format::INDEX_MAGIC;
use crate::source::read_at::{ReadAt, Stored};

pub(super) const VERSION: u64 = 1;

/// The bytes that a trailer takes in the index, with its offset.
const LISTED_TRAILER: usize = 8 + Trailer::LEN;

/// A place to start inflating, and what the index holds for the span that starts there.
#[derive(Clone, Copy, Debug)]
pub(super) struct Checkpoint {
    pub(super) point: AccessPoint,
    /// Where it is in the text.
    pub(super) offset: u64,
    /// The checksum of the text from its member's start up to here. A run that starts here continues
    /// it, and so can check the next checkpoint and the member's trailer.
    pub(super) member: Checksum,
    /// Where the span's data starts in the index. That is its compressed window, of `window_len`
    /// bytes, and then a list of the `trailer_count` trailers in the span, which has the CRC
    /// `trailers_crc`.
    pub(super) data: u64,
    pub(super) window_len: u64,
    pub(super) trailer_count: u64,
    pub(super) trailers_crc: u32,
}

impl Checkpoint {
    pub(super) fn new(point: AccessPoint, offset: u64, member: Checksum) -> Self {
        Self { point, offset, member, data: 0, window_len: 0, trailer_count: 0, trailers_crc: 0 }
    }

    /// Its entry in the index's table.
    pub(super) fn to_words(self) -> [u64; 7] {
        let bit = match self.point {
            AccessPoint::Member(byte) => byte * 8,
            AccessPoint::Block(bit) => bit,
        };
        let crcs = u64::from(self.trailers_crc) << 32 | u64::from(self.member.crc);
        [bit, self.offset, self.member.len, crcs, self.data, self.window_len, self.trailer_count]
    }

    fn from_words(words: [u64; 7]) -> Self {
        let [bit, offset, len, crcs, data, window_len, trailer_count] = words;
        Self {
            point: if len == 0 { AccessPoint::Member(bit / 8) } else { AccessPoint::Block(bit) },
            offset,
            member: Checksum { crc: crcs as u32, len },
            data,
            window_len,
            trailer_count,
            trailers_crc: (crcs >> 32) as u32,
        }
    }
}

/// The index of a gzip file. Nothing in it is believed without a check against the file.
pub(super) struct Index<'a> {
    stored: Stored<'a>,
    /// The checkpoints in order of offset. In an intact index the first is at the start of the file.
    checkpoints: Vec<Checkpoint>,
    text_len: u64,
}

fn words<const N: usize>(bytes: &[u8]) -> [u64; N] {
    let words = bytes.as_chunks().0;
    std::array::from_fn(|index| u64::from_le_bytes(words[index]))
}

impl<'a> Index<'a> {
    /// The index beside `file`, if there is one that could be its own.
    pub(super) fn beside(file: &Stored) -> Option<Self> {
        let bytes = file.bytes.index()?;
        Self::open(
            Stored { len: bytes.size().ok()?, bytes: Arc::<dyn ReadAt>::from(bytes) },
            file.len,
        )
    }

    /// Reads the table of the index in `stored`. Returns `None` if that is damaged, of another
    /// version, or for a file whose length is not `file_len`.
    pub(super) fn open(stored: Stored<'a>, file_len: u64) -> Option<Self> {
        const ENTRY: usize = 7 * 8;
        const FOOTER: usize = 4 * 8;
        let header = array_at::<{ INDEX_MAGIC.len() + 8 }>(&stored, 0).ok()??;
        let footer_at = stored.len.checked_sub(FOOTER as u64)?;
        let [indexed_len, text_len, count, crc] =
            words(&array_at::<FOOTER>(&stored, footer_at).ok()??);
        // Real checkpoints are far more than 16 bytes apart. The limit on `count` keeps a damaged one
        // from causing a huge read.
        let fits = indexed_len == file_len && count <= 1 + file_len / 16 && text_len < 1 << 62;
        if !fits || header.strip_prefix(INDEX_MAGIC)? != VERSION.to_le_bytes() {
            return None;
        }
        let table_len = usize::try_from(count).ok()?.checked_mul(ENTRY)?;
        let table_at = footer_at.checked_sub(table_len as u64)?;
        let checked = bytes_at(&stored, table_at, table_len + FOOTER - 8).ok()?;
        if u64::from(crc32fast::hash(&checked)) != crc {
            return None;
        }
        let entries = checked[..table_len].chunks(ENTRY);
        let checkpoints: Vec<_> =
            entries.map(|entry| Checkpoint::from_words(words(entry))).collect();
        let in_order = checkpoints.is_sorted_by(|a, b| a.offset < b.offset);
        let in_range = checkpoints.iter().all(|checkpoint| {
            checkpoint.point.byte() < file_len
                && (checkpoint.member.len..=text_len).contains(&checkpoint.offset)
                && checkpoint.data <= table_at
                && checkpoint.window_len <= bgzf::MAX_BLOCK as u64
                && checkpoint.trailer_count <= table_at / LISTED_TRAILER as u64
        });
        (in_order && in_range).then_some(Self { stored, checkpoints, text_len })
    }

    /// The checkpoints after text offset `offset`.
    pub(super) fn after(&self, offset: u64) -> &[Checkpoint] {
        &self.checkpoints[self.checkpoints.partition_point(|at| at.offset <= offset)..]
    }

    /// Where the span that holds text offset `offset` ends.
    pub(super) fn span_end(&self, offset: u64) -> u64 {
        self.after(offset).first().map_or(self.text_len, |next| next.offset)
    }

    /// Whether a run that stops at text offset `until` might not read the file's last trailer.
    pub(super) fn may_stop_before_end(&self, until: u64) -> bool {
        until <= self.text_len
    }

    /// The checkpoint at which a run that wants the text from `from` on should start, unless that is
    /// the start of the file.
    ///
    /// The run has to hold its text until the first span's CRC is known. So if the span around `from`
    /// goes on for more than `max_held` bytes after it, the run starts one checkpoint earlier.
    pub(super) fn start_for(&self, from: u64, max_held: u64) -> Option<Checkpoint> {
        let too_long = self.span_end(from).saturating_sub(from) > max_held;
        let before = self.checkpoints.len() - self.after(from).len();
        let checkpoint = self.checkpoints[before.checked_sub(1 + usize::from(too_long))?];
        (checkpoint.offset > 0).then_some(checkpoint)
    }

    /// Whether `file` still has the text that was indexed, up to the end of the member that holds
    /// `checkpoint`.
    ///
    /// A span's CRC would not show a change before the span, which may have moved every offset. So
    /// the trailers of all the members up to that one are compared with the index's copies. Together
    /// they cover all of that text, and its length.
    pub(super) fn matches_file(&self, file: &Stored, checkpoint: &Checkpoint) -> bool {
        self.compare_trailers(file, checkpoint.point.byte()).is_some()
    }

    /// Returns `Some` if the trailers match, up to and including the first one at or after
    /// `position`.
    fn compare_trailers(&self, file: &Stored, position: u64) -> Option<()> {
        /// Where members are shorter than this, one long read is cheaper than one for each.
        const NEAR: u64 = 4096;
        let (mut input, mut previous) = (ReadBuffer::default(), 0);
        for span in self.checkpoints.iter().filter(|span| span.trailer_count > 0) {
            let len = usize::try_from(span.trailer_count * LISTED_TRAILER as u64).ok()?;
            let list = bytes_at(&self.stored, span.data + span.window_len, len).ok()?;
            (list.len() == len && crc32fast::hash(&list) == span.trailers_crc).then_some(())?;
            for [offset, trailer] in list.chunks(LISTED_TRAILER).map(words) {
                let reach = if offset.abs_diff(previous) < NEAR { u64::MAX } else { 0 };
                let found = match input.between(file, offset, reach).ok()?.first_chunk() {
                    Some(&found) => found,
                    None => array_at::<{ Trailer::LEN }>(file, offset).ok()??,
                };
                (found == trailer.to_le_bytes()).then_some(())?;
                if offset >= position {
                    return Some(());
                }
                previous = offset;
            }
        }
        None
    }

    /// The 32 KiB of text before `checkpoint`, or `None` if the index is damaged there. The start of
    /// a member needs no window, and gets an empty one.
    pub(super) fn window(&self, checkpoint: &Checkpoint) -> Option<Vec<u8>> {
        if let AccessPoint::Member(_) = checkpoint.point {
            return Some(Vec::new());
        }
        let member =
            bytes_at(&self.stored, checkpoint.data, checkpoint.window_len as usize).ok()?;
        let mut window = Vec::with_capacity(WINDOW + 1);
        // The window is stored as one BGZF member, and the reader insists on an end marker after
        // that.
        let file = member.chain(&bgzf::END_MARKER[..]);
        let reader = GzipReader::with_capacity(file, member.len().max(1), WINDOW);
        reader.take(WINDOW as u64 + 1).read_to_end(&mut window).ok()?;
        (window.len() == WINDOW).then_some(window)
    }
}
