//! From what the user named to something that yields blocks.

use std::fs::{self, File, Metadata};
use std::io::{self, Seek};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use xxhash_rust::xxh3::Xxh3;

use super::decode::{Deferred, Reader};
use super::format::{Format, HEAD_LEN};
#[cfg(feature = "gzip")]
use super::gzip::Gzip;
use super::pipe::widen;
use super::plain::{Memory, Plain};
use super::read_at::{Bounded, InOrder, Stored, shrank};
use super::stream::Stream;
use super::{Blocks, Buffer, Pace, ReadAt, Request, Text};

pub(crate) const STDIN: &str = "<stdin>";
const SMALL_FILE: u64 = 1 << 16;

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
        (Format::of(&text) == Format::Plain).then_some(text)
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
        // Opening a FIFO waits for its writer.
        let open = move || File::open(path).inspect(|file| widen(file));
        return Ok(Opened::Pipe(Box::new(Deferred::new(open))));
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

pub(crate) enum Opened<'a> {
    Seekable(Seekable<'a>),
    /// A regular file that doesn't know its length.
    Unsized(Arc<File>),
    Pipe(Reader<'static>),
}

impl<'a> Opened<'a> {
    pub(crate) fn seekable(&self) -> Option<&Seekable<'a>> {
        match self {
            Self::Seekable(seekable) => Some(seekable),
            _ => None,
        }
    }

    /// The source as one that can be read again, unless it is a pipe or hides its length.
    pub(crate) fn into_seekable(self) -> io::Result<Option<Seekable<'a>>> {
        match self {
            Self::Seekable(seekable) => Ok(Some(seekable)),
            Self::Unsized(file) if file.read_at(&mut [0], 0)? == 0 => {
                Seekable::new(Stored { bytes: file, len: 0 }, None, None).map(Some)
            }
            _ => Ok(None),
        }
    }

    pub(crate) fn into_blocks(
        self,
        request: Request,
        pace: Pace,
    ) -> io::Result<Box<dyn Blocks<'a> + 'a>> {
        Ok(match self {
            Self::Seekable(seekable) => seekable.blocks(request)?,
            Self::Unsized(file) => Box::new(Stream::steady(file, request)),
            Self::Pipe(reader) => Box::new(Stream::blocking(reader, request, pace)),
        })
    }
}

/// A source that can be read more than once.
#[derive(Clone)]
pub(crate) struct Seekable<'a> {
    stored: Stored<'a>,
    memory: Option<Memory<'a>>,
    format: Format,
    /// Set if the text is directly inside gzip. Other wrappings are read as a stream.
    #[cfg(feature = "gzip")]
    gzip: Option<Arc<Gzip<'a>>>,
}

impl<'a> Seekable<'a> {
    /// `path` tells where to look for an index.
    #[cfg_attr(not(feature = "gzip"), expect(clippy::only_used_in_recursion))]
    fn new(
        stored: Stored<'a>,
        memory: Option<Memory<'a>>,
        path: Option<Arc<Path>>,
    ) -> io::Result<Self> {
        let (format, memory) = match memory {
            Some(memory) => (Format::of(memory.bytes()), Some(memory)),
            None => {
                // One read does for a small file. Its extra byte shows whether the file has grown.
                let is_small = stored.len < SMALL_FILE;
                let mut head = vec![0; if is_small { stored.len as usize + 1 } else { HEAD_LEN }];
                let read = stored.fill(&mut head, 0)?;
                head.truncate(read);
                (
                    Format::of(&head),
                    (read as u64 == stored.len).then(|| Memory::Shared(Arc::new(head))),
                )
            }
        };
        match format {
            format @ Format::Foreign(_) => Err(format.refusal()),
            Format::Index => Self::new(Stored { bytes: Arc::new(&[][..]), len: 0 }, None, path),
            format => Ok(Self {
                #[cfg(feature = "gzip")]
                gzip: (format == Format::Gzip)
                    .then(|| Gzip::of_text(&stored, path))
                    .flatten()
                    .map(Arc::new),
                stored,
                memory,
                format,
            }),
        }
    }

    /// The length of the text, if it is stored as it is.
    pub(crate) fn plain_len(&self) -> Option<u64> {
        (self.format == Format::Plain).then_some(self.stored.len)
    }

    /// Whether blocks can be asked for from any offset.
    pub(crate) fn can_skip(&self) -> bool {
        #[cfg(feature = "gzip")]
        if self.gzip.is_some() {
            return true;
        }
        self.format == Format::Plain
    }

    /// The length of the text, perhaps wrong, if it can be had without decoding. It depends on the
    /// stored bytes alone.
    pub(crate) fn estimate_len(&self) -> io::Result<Option<u64>> {
        #[cfg(feature = "gzip")]
        if let Some(gzip) = &self.gzip {
            return gzip.estimate_len().map(Some);
        }
        Ok(self.plain_len())
    }

    pub(crate) fn blocks(&self, request: Request) -> io::Result<Box<dyn Blocks<'a> + 'a>> {
        #[cfg(feature = "gzip")]
        if let Some(gzip) = &self.gzip {
            return Ok(gzip.blocks(request));
        }
        let stored = self.stored.clone();
        Ok(match self.format {
            Format::Plain => Box::new(Plain::new(stored, self.memory.clone(), request)),
            _ => Box::new(Stream::steady(InOrder::new(stored), request)),
        })
    }
}
