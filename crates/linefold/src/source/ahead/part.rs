//! A stretch of a source that is fetched in one go.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use memmap2::MmapMut;

use crate::source::read_at::Stored;
use crate::sync::lock;

/// The longest part. For the same memory, more and shorter parts hide more delay; but each request
/// costs a server about as much as a megabyte does.
pub(super) const PART: u64 = 6 << 20;

pub(super) struct Part {
    pub(super) range: Range<u64>,
    contents: OnceLock<Contents>,
}

struct Contents {
    /// A mapping of its own, which unlike the heap's memory goes back to the system when it is freed.
    buffer: Option<MmapMut>,
    /// How much of the buffer is filled. That is all of the part, unless there is a `failure`.
    len: usize,
    failure: Option<Failure>,
}

/// An error that several readers may run into.
struct Failure {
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
        let Contents { buffer, len, failure } = self.contents.get()?;
        let at = (offset - self.range.start) as usize;
        Some(match failure {
            Some(Failure { original, kind, message }) if at >= *len => {
                // The read that reaches the fault first in the input is the one whose error is reported.
                let original = lock(original).take_if(|_| at == *len);
                Err(original.unwrap_or_else(|| io::Error::new(*kind, message.clone())))
            }
            _ => io::Read::read(&mut &buffer.as_deref().unwrap_or_default()[at..*len], out),
        })
    }

    /// Its buffer, if that suits any part and nobody is using it.
    pub(super) fn recycle(self: Arc<Self>) -> Option<MmapMut> {
        let buffer = Arc::into_inner(self)?.contents.into_inner()?.buffer;
        buffer.filter(|buffer| buffer.len() as u64 == PART)
    }
}

/// The work of filling one part.
pub(super) struct Fetch {
    pub(super) source: Stored<'static>,
    pub(super) part: Arc<Part>,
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
        let failure = result.err().map(|error| Failure {
            kind: error.kind(),
            message: error.to_string(),
            original: Some(error).into(),
        });
        part.contents.get_or_init(|| Contents { buffer, len, failure });
    }
}

fn allocate(len: usize) -> io::Result<MmapMut> {
    let buffer = MmapMut::map_anon(len)?;
    // One fault for each 2 MiB costs far less than 512.
    #[cfg(target_os = "linux")]
    let _ = buffer.advise(memmap2::Advice::HugePage);
    Ok(buffer)
}
