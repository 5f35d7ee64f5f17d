//! From what the user named to something that yields blocks.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

use xxhash_rust::xxh3::Xxh3;

use super::decode::Reader;
use super::file::{Snapshot, Watched};
use super::pipe::widen;
use super::plain::Memory;
use super::read_at::{Bounded, Stored};
use super::seekable::SMALL_FILE;
use super::{Cached, Opened, ReadAhead, ReadAt, Seekable};

pub(crate) const STDIN: &str = "<stdin>";

/// One input, not yet opened.
pub(crate) struct Source<'a> {
    pub(crate) name: Option<Arc<Path>>,
    origin: Origin<'a>,
    /// The stored length when the run started. A pipe has none.
    len: Option<u64>,
    /// A local file as it was then.
    snapshot: Option<Snapshot>,
}

pub(crate) enum Origin<'a> {
    Path(Arc<Path>),
    Slice(&'a [u8]),
    #[cfg(feature = "mmap")]
    Mapped(Arc<Path>),
    ReadAt(Arc<dyn ReadAt + 'a>),
    /// One that is to be read ahead, and the same once it has joined its run's cache.
    Slow(Arc<dyn ReadAt>),
    Cached(Arc<Cached<'a>>),
    /// A file that is already open: standard input, or one that is [held](Source::hold).
    File(Arc<Watched>),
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

    /// Notes the length and identity that the run will hold the source to.
    pub(crate) fn probe(&mut self) -> io::Result<()> {
        if self.len.is_some() {
            return Ok(());
        }
        if self.is_stdin()
            && let Some(file) = redirected_stdin()
        {
            self.origin = Origin::File(Arc::new(Watched::new(file, None)?));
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

    /// Holds a probed file to the length and the bytes that it has now, since shards divide it by those.
    ///
    /// Any other file that has grown by the time it is opened is read as it is then.
    pub(crate) fn hold(&mut self) -> io::Result<()> {
        if let (Origin::Path(path), Some(snapshot)) = (&self.origin, &self.snapshot)
            && snapshot.len > 0
        {
            let file = Watched::open(Arc::clone(path), snapshot)?;
            // A file of /sys is shorter than it says, which is for `open` to find.
            let _ = file.note_ends();
            self.origin = Origin::File(Arc::new(file));
        }
        Ok(())
    }

    /// Whether this asked to be read ahead, and is not in a cache yet.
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

    /// Adds to `hash` what tells a probed source from others on any machine. False if nothing does.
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

    /// Opens a probed source. That never blocks for long.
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
                widen(io::stdin());
                Ok(Opened::Pipe(Box::new(io::stdin())))
            }
            Origin::Path(path) => open_path(path, snapshot, false),
            #[cfg(feature = "mmap")]
            Origin::Mapped(path) => open_path(path, snapshot, true),
        }
    }
}

/// `snapshot` is unset for a FIFO or a device.
fn open_path<'a>(path: Arc<Path>, snapshot: Option<Snapshot>, map: bool) -> io::Result<Opened<'a>> {
    let Some(snapshot) = snapshot else {
        return Ok(Opened::Pipe(Box::new(Fifo { path, file: None })));
    };
    if snapshot.len == 0 {
        // So /proc says of every file.
        return Ok(Opened::Unsized(Arc::new(File::open(path)?)));
    }
    let file = Watched::open(path, &snapshot)?;
    let (len, memory) = (file.len(), if map { Memory::map(&file.file, file.len())? } else { None });
    open_file(Arc::new(file), len, memory)
}

fn open_file<'a>(
    file: Arc<Watched>,
    len: u64,
    memory: Option<Memory<'a>>,
) -> io::Result<Opened<'a>> {
    match Seekable::new(Stored { bytes: file.clone(), len }, memory) {
        // /sys says that every file is one page long.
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
            none => none.insert(File::open(&self.path).inspect(|file| widen(file))?),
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
    // A small one may be from /proc or /sys, and gains nothing unless it is a zip, which no pipe can hold.
    let mut start = [0; 2];
    let mut is_zip = || file.read_at(&mut start, 0).is_ok() && start == *b"PK";
    (metadata.len() > SMALL_FILE || is_zip()).then_some(())?;
    // Leave it consumed, as a serial read would.
    file.seek(io::SeekFrom::Start(metadata.len())).ok()?;
    Some(file)
}
