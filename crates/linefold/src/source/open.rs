//! Opens the inputs that the user named.
//!
//! A source is first [probed](Source::probe), when its run starts, and [opened](Source::open) only
//! when its turn comes. So a missing file is reported early and the total length is known, but a run
//! over thousands of files doesn't hold them all open.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

use xxhash_rust::xxh3::Xxh3;

use super::decode::Reader;
use super::file::{Snapshot, WatchedFile};
use super::pipe::grow_pipe;
use super::plain::Memory;
use super::read_at::{Bounded, Stored};
use super::seekable::SMALL_FILE;
use super::{Cached, Opened, ReadAhead, ReadAt, Seekable};

pub(crate) const STDIN: &str = "<stdin>";

/// One input, not yet opened.
pub(crate) struct Source<'a> {
    pub(crate) name: Option<Arc<Path>>,
    origin: Origin<'a>,
    /// The stored length when the source was probed. It is `None` before that, and for a pipe.
    len: Option<u64>,
    /// The metadata of a local file when it was probed, to notice if it is changed or replaced.
    snapshot: Option<Snapshot>,
}

/// Where an input's bytes come from.
pub(crate) enum Origin<'a> {
    Path(Arc<Path>),
    Slice(&'a [u8]),
    #[cfg(feature = "mmap")]
    Mapped(Arc<Path>),
    ReadAt(Arc<dyn ReadAt + 'a>),
    /// A source that is to be read ahead. It becomes `Cached` when it [joins](Source::join) a run.
    Slow(Arc<dyn ReadAt>),
    /// A slow source behind its run's read-ahead cache.
    Cached(Arc<Cached<'a>>),
    /// A file that is already open: standard input, or one that is [held](Source::hold).
    File(Arc<WatchedFile>),
    Reader(Reader<'static>),
    Stdin,
    /// A source that is already open, for another pass.
    Again(Box<Seekable<'a>>),
}

impl<'a> Source<'a> {
    pub(crate) fn new(origin: Origin<'a>, name: Option<Arc<Path>>) -> Self {
        Self { name, origin, len: None, snapshot: None }
    }

    pub(crate) fn len(&self) -> Option<u64> {
        self.len
    }

    pub(crate) fn is_stdin(&self) -> bool {
        matches!(self.origin, Origin::Stdin)
    }

    /// Notes the source's length and, for a local file, its metadata. Later changes are judged
    /// against those. Standard input that is redirected from a file becomes that file here.
    pub(crate) fn probe(&mut self) -> io::Result<()> {
        if self.len.is_some() {
            return Ok(());
        }
        if self.is_stdin()
            && let Some(file) = redirected_stdin()
        {
            self.origin = Origin::File(Arc::new(WatchedFile::new(file, None)?));
        }
        let path = match &self.origin {
            Origin::Path(path) => path,
            #[cfg(feature = "mmap")]
            Origin::Mapped(path) => path,
            Origin::Slice(bytes) => return bytes.size().map(|len| self.len = Some(len)),
            Origin::ReadAt(bytes) => return bytes.size().map(|len| self.len = Some(len)),
            Origin::Slow(bytes) => return bytes.size().map(|len| self.len = Some(len)),
            Origin::Cached(bytes) => return bytes.size().map(|len| self.len = Some(len)),
            Origin::File(bytes) => return bytes.size().map(|len| self.len = Some(len)),
            Origin::Again(source) => {
                self.len = Some(source.stored.len);
                return Ok(());
            }
            Origin::Reader(_) | Origin::Stdin => return Ok(()),
        };
        let metadata = fs::metadata(path)?;
        if metadata.is_dir() {
            return Err(io::Error::new(io::ErrorKind::IsADirectory, "this is a directory"));
        }
        self.len = metadata.is_file().then_some(metadata.len());
        self.snapshot = Some(Snapshot::of(&metadata));
        Ok(())
    }

    /// Opens a probed file now, which fixes the length that the run takes it to have. Shards need
    /// that, since they divide the file by its length.
    ///
    /// A file that is not held, and has grown by the time it is opened, is read as it is then.
    pub(crate) fn hold(&mut self) -> io::Result<()> {
        if let (Origin::Path(path), Some(snapshot)) = (&self.origin, &self.snapshot)
            && snapshot.len > 0
        {
            let file = WatchedFile::open(Arc::clone(path), snapshot)?;
            // This fails for a file in /sys, which is shorter than it says. `open` deals with that.
            let _ = file.note_ends();
            self.origin = Origin::File(Arc::new(file));
        }
        Ok(())
    }

    /// Whether this source is to be read ahead, and has not joined a run's cache yet.
    pub(crate) fn is_slow(&self) -> bool {
        matches!(self.origin, Origin::Slow(_))
    }

    /// Puts a probed source that is slow behind its run's cache.
    pub(crate) fn join(&mut self, run: &Arc<ReadAhead>, cancel: Option<&'a AtomicBool>) {
        if let (Origin::Slow(bytes), Some(len)) = (&self.origin, self.len) {
            self.origin = Origin::Cached(Arc::new(run.add(Arc::clone(bytes), len, cancel)));
        }
    }

    pub(crate) fn cached(&self) -> Option<&Arc<Cached<'a>>> {
        match &self.origin {
            Origin::Cached(cached) => Some(cached),
            _ => None,
        }
    }

    /// Adds the identity of a probed source to `hash`: its name, length, modification time and
    /// version, or for a slice its bytes. The result is the same on any machine.
    ///
    /// Returns false if it has too few of those to be told from other sources.
    pub(crate) fn describe(&self, hash: &mut Xxh3) -> bool {
        let Some(len) = self.len else { return false };
        let modified = self.snapshot.and_then(|snapshot| snapshot.modified);
        // A file's folder is left out, since machines may mount it in different places.
        let name = self.name.as_deref().map(|name| {
            name.file_name().filter(|_| modified.is_some()).unwrap_or(name.as_os_str())
        });
        let modified = modified.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        hash.update(name.unwrap_or_default().as_encoded_bytes());
        hash.update(&len.to_le_bytes());
        hash.update(&modified.unwrap_or_default().as_nanos().to_le_bytes());
        let version = match &self.origin {
            Origin::Slice(bytes) => Some(*bytes),
            Origin::ReadAt(bytes) => bytes.version().map(str::as_bytes),
            Origin::Cached(bytes) => bytes.version().map(str::as_bytes),
            _ => None,
        };
        hash.update(version.unwrap_or_default());
        // A length alone doesn't tell one input from another.
        version.is_some() || name.is_some_and(|name| name != STDIN)
    }

    /// Opens a probed source. This never waits for a pipe's writer.
    pub(crate) fn open(self) -> io::Result<Opened<'a>> {
        let len = self.len.unwrap_or(0);
        let seekable =
            |bytes, memory| Seekable::new(Stored { bytes, len }, memory).map(Opened::Seekable);
        let snapshot = self.snapshot.filter(|_| self.len.is_some());
        match self.origin {
            Origin::Slice(bytes) => seekable(Arc::new(bytes), Some(Memory::Slice(bytes))),
            Origin::ReadAt(bytes) => seekable(Arc::new(Bounded { bytes, len }), None),
            Origin::Slow(bytes) => seekable(Arc::new(Bounded { bytes, len }), None),
            Origin::Cached(bytes) => seekable(bytes, None),
            Origin::File(file) => open_file(file, len, None),
            Origin::Again(source) => Ok(Opened::Seekable(*source)),
            Origin::Reader(reader) => Ok(Opened::Pipe(reader)),
            Origin::Stdin => {
                grow_pipe(io::stdin());
                Ok(Opened::Pipe(Box::new(io::stdin())))
            }
            Origin::Path(path) => open_path(path, snapshot, false),
            #[cfg(feature = "mmap")]
            Origin::Mapped(path) => open_path(path, snapshot, true),
        }
    }
}

/// Opens a local file, and maps it into memory if `map` is set. `snapshot` is `None` for a FIFO or a
/// device.
fn open_path<'a>(path: Arc<Path>, snapshot: Option<Snapshot>, map: bool) -> io::Result<Opened<'a>> {
    let Some(snapshot) = snapshot else {
        return Ok(Opened::Pipe(Box::new(Fifo { path, file: None })));
    };
    if snapshot.len == 0 {
        // Every file in /proc claims to be empty, so the length can't be trusted.
        return Ok(Opened::Unsized(Arc::new(File::open(path)?)));
    }
    let file = WatchedFile::open(path, &snapshot)?;
    let (len, memory) = (file.len(), if map { Memory::map(&file.file, file.len())? } else { None });
    open_file(Arc::new(file), len, memory)
}

fn open_file<'a>(
    file: Arc<WatchedFile>,
    len: u64,
    memory: Option<Memory<'a>>,
) -> io::Result<Opened<'a>> {
    match Seekable::new(Stored { bytes: file.clone(), len }, memory) {
        // A file that ends early but whose length is unchanged has not shrunk. It is in /sys, where
        // every file claims to be one page long.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && file.file.size()? == len => {
            Ok(Opened::Unsized(Arc::clone(&file.file)))
        }
        seekable => seekable.map(Opened::Seekable),
    }
}

/// A FIFO or a device. Opening one waits for its writer, so that is left to the first read.
struct Fifo {
    path: Arc<Path>,
    file: Option<File>,
}

impl Read for Fifo {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(File::open(&self.path).inspect(|file| grow_pipe(file))?),
        };
        file.read(buffer)
    }
}

/// Standard input as a file that every worker can read, if it is one and none of it has been read.
fn redirected_stdin() -> Option<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
    let mut file = File::from(handle.ok()?);
    let metadata = file.metadata().ok()?;
    (metadata.is_file() && file.stream_position().ok()? == 0).then_some(())?;
    // A small file is read as a pipe: it may be from /proc or /sys, whose lengths are false, and it
    // gains nothing from more threads. The exception is a zip archive, which can't be read as a pipe.
    let mut start = [0; 2];
    let mut is_zip = || file.read_at(&mut start, 0).is_ok() && start == *b"PK";
    (metadata.len() > SMALL_FILE || is_zip()).then_some(())?;
    // Move to the end, as reading it in order would, for the sake of any process that shares it.
    file.seek(io::SeekFrom::Start(metadata.len())).ok()?;
    Some(file)
}
