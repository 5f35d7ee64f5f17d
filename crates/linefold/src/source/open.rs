//! From what the user named to something that yields blocks.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use xxhash_rust::xxh3::Xxh3;

use super::decode::Reader;
use super::format::Format;
use super::pipe::widen;
use super::plain::Memory;
use super::read_at::{Bounded, Stored, shrank};
use super::seekable::SMALL_FILE;
use super::{Buffer, Opened, ReadAt, Seekable, Text};

pub(crate) const STDIN: &str = "<stdin>";

/// One input, not yet opened.
pub(crate) struct Source<'a> {
    pub(crate) name: Option<Arc<Path>>,
    origin: Origin<'a>,
    /// The stored length when the run started. A pipe has none.
    len: Option<u64>,
    identity: Identity,
    modified: Option<SystemTime>,
}

pub(crate) enum Origin<'a> {
    Path(Arc<Path>),
    Slice(&'a [u8]),
    #[cfg(feature = "mmap")]
    Mapped(Arc<Path>),
    ReadAt(Arc<dyn ReadAt + 'a>),
    Reader(Reader<'static>),
    Stdin,
    /// A source that is already open, for another pass.
    Again(Box<Seekable<'a>>),
}

/// Tells a file from another that has taken its path.
#[derive(Default, PartialEq)]
struct Identity {
    /// Inode numbers are reused at once, and some systems have none.
    created: Option<SystemTime>,
    inode: (u64, u64),
}

impl Identity {
    fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = {
            use std::os::unix::fs::MetadataExt;
            (metadata.dev(), metadata.ino())
        };
        #[cfg(not(unix))]
        let inode = (0, 0);
        Self { created: metadata.created().ok(), inode }
    }
}

impl<'a> Source<'a> {
    pub(crate) fn new(origin: Origin<'a>, name: Option<Arc<Path>>) -> Self {
        Self { name, origin, len: None, identity: Identity::default(), modified: None }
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
            self.origin = Origin::ReadAt(Arc::new(file));
        }
        let path = match &self.origin {
            Origin::Path(path) => path,
            #[cfg(feature = "mmap")]
            Origin::Mapped(path) => path,
            Origin::Slice(bytes) => return bytes.size().map(|len| self.len = Some(len)),
            Origin::ReadAt(bytes) => return bytes.size().map(|len| self.len = Some(len)),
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
        self.identity = Identity::of(&metadata);
        self.modified = metadata.modified().ok();
        Ok(())
    }

    /// Adds to `hash` what tells a probed source from others on any machine. False if nothing does.
    pub(crate) fn describe(&self, hash: &mut Xxh3) -> bool {
        let Some(len) = self.len else { return false };
        // A file's folder is left out, since machines may mount it in different places.
        let name = self.name.as_deref().map(|name| {
            name.file_name().filter(|_| self.modified.is_some()).unwrap_or(name.as_os_str())
        });
        let modified =
            self.modified.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        hash.update(name.unwrap_or_default().as_encoded_bytes());
        hash.update(&len.to_le_bytes());
        hash.update(&modified.unwrap_or_default().as_nanos().to_le_bytes());
        match self.origin {
            Origin::Slice(bytes) => hash.update(bytes),
            // A length alone doesn't tell one input from another.
            Origin::ReadAt(_) => return name.is_some_and(|name| name != STDIN),
            _ => {}
        }
        true
    }

    /// The text of a source that is not yet probed, if it is plain and shorter than `limit`.
    ///
    /// Whatever goes wrong here is left for a run to meet again, and to word. A FIFO's writer is waited for.
    pub(crate) fn read_if_shorter(&mut self, limit: usize) -> Option<Text<'a>> {
        let text = match &self.origin {
            &Origin::Slice(bytes) if bytes.len() < limit => Text::Borrowed(bytes, 0..bytes.len()),
            Origin::Path(path) if self.len.is_none() => {
                let file = File::open(path).ok()?;
                let metadata = file.metadata().ok().filter(|metadata| !metadata.is_dir())?;
                if !metadata.is_file() {
                    // To close it now would end its writer.
                    widen(&file);
                    self.origin = Origin::Reader(Box::new(file));
                    return None;
                }
                let len = Some(metadata.len()).filter(|&len| len < SMALL_FILE.min(limit as u64))?;
                let mut bytes = vec![0; len as usize + 1];
                file.read_at(&mut bytes, 0).ok().filter(|&read| read as u64 == len)?;
                Text::Owned(Buffer::holding(bytes, 0..len as usize))
            }
            _ => return None,
        };
        matches!(Format::of(&text), Format::Plain).then_some(text)
    }

    /// Opens a probed source. That never blocks for long.
    pub(crate) fn open(self) -> io::Result<Opened<'a>> {
        let len = self.len.unwrap_or(0);
        let seekable = |bytes, memory| {
            Seekable::new(Stored { bytes, len }, memory, None).map(Opened::Seekable)
        };
        match self.origin {
            Origin::Slice(bytes) => seekable(Arc::new(bytes), Some(Memory::Slice(bytes))),
            Origin::ReadAt(bytes) => seekable(Arc::new(Bounded { bytes, len }), None),
            Origin::Again(source) => Ok(Opened::Seekable(*source)),
            Origin::Reader(reader) => Ok(Opened::Pipe(reader)),
            Origin::Stdin => {
                widen(io::stdin());
                Ok(Opened::Pipe(Box::new(io::stdin())))
            }
            Origin::Path(path) => open_path(path, self.len, &self.identity, false),
            #[cfg(feature = "mmap")]
            Origin::Mapped(path) => open_path(path, self.len, &self.identity, true),
        }
    }
}

fn open_path<'a>(
    path: Arc<Path>,
    len: Option<u64>,
    identity: &Identity,
    map: bool,
) -> io::Result<Opened<'a>> {
    let Some(len) = len else {
        return Ok(Opened::Pipe(Box::new(Fifo { path, file: None })));
    };
    let file = Arc::new(File::open(&path)?);
    if len == 0 {
        // So /proc says of every file.
        return Ok(Opened::Unsized(file));
    }
    let metadata = file.metadata()?;
    if Identity::of(&metadata) != *identity {
        return Err(io::Error::other("the file was replaced during the run"));
    }
    if metadata.len() < len {
        return Err(shrank(len));
    }
    #[cfg(target_os = "linux")]
    if len >= SMALL_FILE {
        // Workers read slightly out of order, which the kernel would not take for a serial read.
        let _ = rustix::fs::fadvise(&*file, 0, None, rustix::fs::Advice::Sequential);
    }
    let memory = if map { Memory::map(&file, len)? } else { None };
    match Seekable::new(Stored { bytes: file.clone(), len }, memory, Some(path)) {
        // /sys says that every file is one page long.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && file.size()? == len => {
            Ok(Opened::Unsized(file))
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
    // A small one gains nothing, and may be from /proc or /sys.
    let worthwhile = metadata.is_file() && metadata.len() > 1 << 16;
    (worthwhile && file.stream_position().ok()? == 0).then_some(())?;
    // Leave it consumed, as a serial read would.
    file.seek(io::SeekFrom::Start(metadata.len())).ok()?;
    Some(file)
}
