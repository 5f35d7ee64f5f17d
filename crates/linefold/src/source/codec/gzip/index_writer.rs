//! Writes the index of a gzip file.
//!
//! One lane inflates the whole file. Whenever a checkpoint is due, a search finds a likely access
//! point a little further on, and the lane tests it on arriving there, just as it would test another
//! lane's start. Each span's window and trailers are written as they come, and the table of
//! checkpoints last.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::bgzf::Compressor;
use super::decoder::AccessPoint;
use super::fragment::BufferPool;
use super::index::{Checkpoint, VERSION};
use super::input::bytes_at;
use super::lane::{Lane, Outcome};
use super::member::{Checksum, MEMBER_MAGIC};
use super::search::{self, SearchLimits};
use crate::Error;
use crate::save::Draft;
use crate::source::file::{WatchedFile, index_path};
use crate::source::format::INDEX_MAGIC;
use crate::source::read_at::Stored;

/// The least text between two checkpoints.
const SPAN: u64 = 2 << 20;

/// Writes an index beside the gzip file at `path`, and returns where: its name with `.lfi` added.
///
/// Later runs find it there. It lets every thread inflate at full speed, and a shard, a range or a
/// resumed run start in the middle. An index that is stale, damaged or another file's is ignored.
/// It appears whole or not at all, and since it holds samples of the text, with the file's
/// permissions.
///
/// ```
/// use linefold::{Input, Output};
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("app.log.gz");
/// let file = Output::gzip(std::fs::File::create(&path)?);
/// Input::bytes("a\nb\n").write_ordered(file, |chunk, out| Ok(out.extend(&chunk[..])))?;
///
/// let index = linefold::write_gzip_index(&path)?;
/// assert!(index.ends_with("app.log.gz.lfi"));
/// assert_eq!(Input::file(&path).count()?, 2);
/// # Ok::<(), linefold::BoxError>(())
/// ```
///
/// # Errors
///
/// If the file is not gzip or is corrupt, since all of it is inflated and checked; or if the index
/// can't be written, or would replace a file that is not an index.
pub fn write_gzip_index(path: impl AsRef<Path>) -> Result<PathBuf, Error> {
    let (path, target) = (path.as_ref(), index_path(path.as_ref()));
    let of_file = |error| Error::io(error).in_file(Some(path));
    let of_index = |error| Error::io(error).in_file(Some(&target));
    let metadata = fs::metadata(path).map_err(of_file)?;
    let Some(stored) = open_if(path, &MEMBER_MAGIC).map_err(of_file)? else {
        return Err(Error::settings("only a gzip file can have an index").in_file(Some(path)));
    };
    if target.exists() && open_if(&target, INDEX_MAGIC).map_err(of_index)?.is_none() {
        return Err(of_index(io::Error::new(ErrorKind::AlreadyExists, "this is not an index")));
    }
    let draft = Draft::like(&target, Some(&metadata)).map_err(of_index)?;
    let mut out = IndexDraft { draft, failed: false };
    let written = write(&stored, SPAN, BufWriter::new(&mut out));
    written.map_err(|error| if out.failed { of_index(error) } else { of_file(error) })?;
    out.draft.commit().map_err(of_index)?;
    Ok(target)
}

/// Opens `path` if it is a regular file that starts with `magic`.
fn open_if(path: &Path, magic: &[u8]) -> io::Result<Option<Stored<'static>>> {
    if !fs::metadata(path)?.is_file() {
        return Ok(None);
    }
    let file = WatchedFile::new(File::open(path)?, None)?;
    let stored = Stored { len: file.len(), bytes: Arc::new(file) };
    Ok((bytes_at(&stored, 0, magic.len())? == magic).then_some(stored))
}

/// The index's draft. It notes whether a write has failed, so that an error can name the right one of
/// the two files.
struct IndexDraft {
    draft: Draft,
    failed: bool,
}

impl Write for IndexDraft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.draft.write(bytes).inspect_err(|_| self.failed = true)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.draft.flush()
    }
}

/// Inflates and checks all of `stored`, and writes its index to `out`, with a checkpoint about every
/// `span` bytes of text.
pub(super) fn write(stored: &Stored, span: u64, out: impl Write) -> io::Result<()> {
    let mut writer = IndexWriter { out, len: 0, checkpoints: Vec::new() };
    writer.put(INDEX_MAGIC)?;
    writer.put(&VERSION.to_le_bytes())?;
    writer.begin_span(Checkpoint::new(AccessPoint::Member(0), 0, Checksum::default()), &[])?;
    let fragment_len = (span as usize / 8).max(1);
    let mut lane = Lane::new(&BufferPool::new(fragment_len));
    let mut compressor = Compressor::new();
    // `offset` is the length of the text so far, and `member` the checksum of the current member's
    // part of it. The next search is due at offset `due`, and `target` is the point that it found.
    let (mut offset, mut member, mut due, mut target) = (0, Checksum::default(), span, None);
    // Members are only searched for if one has ended since the last search.
    let mut has_members = false;
    loop {
        if offset >= due && target.is_none() {
            let limits = SearchLimits::for_lane(if has_members { 64 << 10 } else { 0 });
            target = search::find(stored, lane.position() + 1, limits)?;
            (due, has_members) = (offset + span, false);
        }
        let (fragment, outcome) = lane.advance(stored, target, fragment_len);
        offset += fragment.text.len() as u64;
        member.join(fragment.first_sum);
        if let Some(trailer) = fragment.trailers.first() {
            trailer.check(member)?;
            (member, has_members) = (fragment.last_sum, true);
        }
        for trailer in &fragment.trailers {
            writer.add_trailer([trailer.offset.to_le_bytes(), trailer.bytes].as_flattened())?;
        }
        if let Some(end) = fragment.end {
            return end.and_then(|()| writer.finish(stored.len, offset));
        }
        if let Some(point) = target.take_if(|_| outcome != Outcome::Paused)
            && outcome == Outcome::Arrived
        {
            let mut packed = Vec::new();
            if let AccessPoint::Block(_) = point {
                compressor.compress(lane.window(), &mut packed);
            }
            writer.begin_span(Checkpoint::new(point, offset, member), &packed)?;
            due = offset + span;
        }
    }
}

struct IndexWriter<W> {
    out: W,
    /// How many bytes have been written.
    len: u64,
    checkpoints: Vec<Checkpoint>,
}

impl<W: Write> IndexWriter<W> {
    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.len += bytes.len() as u64;
        self.out.write_all(bytes)
    }

    fn begin_span(&mut self, checkpoint: Checkpoint, window: &[u8]) -> io::Result<()> {
        let window_len = window.len() as u64;
        self.checkpoints.push(Checkpoint { data: self.len, window_len, ..checkpoint });
        self.put(window)
    }

    fn add_trailer(&mut self, entry: &[u8]) -> io::Result<()> {
        if let Some(span) = self.checkpoints.last_mut() {
            let mut sum = Checksum { crc: span.trailers_crc, len: 0 };
            sum.add(entry);
            span.trailers_crc = sum.crc;
            span.trailer_count += 1;
        }
        self.put(entry)
    }

    fn finish(mut self, file_len: u64, text_len: u64) -> io::Result<()> {
        let table = self.checkpoints.iter().flat_map(|checkpoint| checkpoint.to_words());
        let words = table.chain([file_len, text_len, self.checkpoints.len() as u64]);
        let bytes: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        self.put(&bytes)?;
        self.put(&u64::from(crc32fast::hash(&bytes)).to_le_bytes())?;
        self.out.flush()
    }
}
