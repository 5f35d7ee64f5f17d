//! A stretch of a source that is fetched in one go.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use memmap2::MmapMut;

use crate::source::read_at::Stored;
use crate::sync::lock;

/// The length of the longest part. For the same memory, more and shorter parts hide more latency. But
/// each request costs a server about as much as sending a megabyte does.
pub(super) const PART: u64 = 6 << 20;

pub(super) struct Part {
    pub(super) range: Range<u64>,
    /// Set once, when the fetch has ended in success or failure.
    contents: OnceLock<Fetched>,
}

struct Fetched {
    /// A memory mapping, which unlike heap memory goes back to the system when it is freed. `None` if it
    /// could not be allocated.
    buffer: Option<MmapMut>,
    /// How much of the buffer is filled. That is all of the part, unless there is a `failure`.
    len: usize,
    failure: Option<FetchFailure>,
}

/// The error of a fetch, which several readers may run into. An `io::Error` can't be cloned, so one
/// reader gets the original, and the others get a new error with the same kind and message.
struct FetchFailure {
    original: Mutex<Option<io::Error>>,
    kind: io::ErrorKind,
    message: String,
}

impl Part {
    pub(super) fn new(range: Range<u64>) -> Self {
        Self { range, contents: OnceLock::new() }
    }

    pub(super) fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub(super) fn has_arrived(&self) -> bool {
        self.contents.get().is_some()
    }

    /// Reads from `offset`, which is in the part. `None` if the part has not arrived.
    pub(super) fn copy_to(&self, out: &mut [u8], offset: u64) -> Option<io::Result<usize>> {
        let Fetched { buffer, len, failure } = self.contents.get()?;
        let at = (offset - self.range.start) as usize;
        Some(match failure {
            Some(FetchFailure { original, kind, message }) if at >= *len => {
                // The original goes to the read at the exact offset of the failure. That read is the
                // earliest in the input to fail, so its error is the one that the run reports.
                let original = lock(original).take_if(|_| at == *len);
                Err(original.unwrap_or_else(|| io::Error::new(*kind, message.clone())))
            }
            _ => io::Read::read(&mut &buffer.as_deref().unwrap_or_default()[at..*len], out),
        })
    }

    /// Takes the part's buffer for reuse, if it is of full size and nobody else holds the part.
    pub(super) fn recycle(self: Arc<Self>) -> Option<MmapMut> {
        let buffer = Arc::into_inner(self)?.contents.into_inner()?.buffer;
        buffer.filter(|buffer| buffer.len() as u64 == PART)
    }
}

/// The work of filling one part.
pub(super) struct Fetch {
    pub(super) source: Stored<'static>,
    pub(super) part: Arc<Part>,
    /// A buffer to reuse. Without one, the fetch allocates its own.
    pub(super) spare: Option<MmapMut>,
}

impl Fetch {
    pub(super) fn run(self) {
        let Self { source, part, spare } = self;
        let wanted = part.len() as usize;
        let (buffer, (len, result)) = match spare.map_or_else(|| allocate(wanted), Ok) {
            Ok(mut buffer) => {
                let filled = source.fill_until_error(&mut buffer[..wanted], part.range.start);
                (Some(buffer), filled)
            }
            Err(error) => (None, (0, Err(error))),
        };
        let failure = result.err().map(|error| FetchFailure {
            kind: error.kind(),
            message: error.to_string(),
            original: Some(error).into(),
        });
        part.contents.get_or_init(|| Fetched { buffer, len, failure });
    }
}

fn allocate(len: usize) -> io::Result<MmapMut> {
    let buffer = MmapMut::map_anon(len)?;
    // Huge pages take one page fault for each 2 MiB, where small ones take 512.
    #[cfg(target_os = "linux")]
    let _ = buffer.advise(memmap2::Advice::HugePage);
    Ok(buffer)
}
