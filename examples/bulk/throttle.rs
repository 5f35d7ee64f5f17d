//! How large requests may be and how long to wait between them, as learnt from the server.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub struct Throttle {
    /// Half the size of the smallest request that got a 413, or else `--batch-bytes`. It never rises.
    ceiling: AtomicUsize,
    /// The size to use while the server is overloaded. It drops when requests keep failing, and grows
    /// back as they are accepted.
    size: AtomicUsize,
    /// Whether any request of this run has been accepted.
    has_answered: AtomicBool,
    /// How many documents have run out of retries in a request of their own, since the last accepted
    /// request.
    refused_alone: AtomicU32,
    /// How many requests got no answer and can't be repeated, since the last accepted request.
    abandoned: AtomicU32,
}

impl Throttle {
    pub fn new(size: usize) -> Self {
        let (has_answered, refused_alone, abandoned) = Default::default();
        Self { ceiling: size.into(), size: size.into(), has_answered, refused_alone, abandoned }
    }

    /// The most bytes for the next request.
    pub fn size(&self) -> usize {
        self.size.load(Relaxed).min(self.ceiling.load(Relaxed))
    }

    /// Records that a request of `len` bytes will never be accepted.
    pub fn too_large(&self, len: usize) {
        self.ceiling.fetch_min(len / 2, Relaxed);
    }

    /// Records that a request of `len` bytes keeps failing, perhaps because of its size.
    pub fn shrink(&self, len: usize) {
        self.size.fetch_min(len / 2, Relaxed);
    }

    /// Records an accepted request. The size grows a little, since an overload is temporary.
    pub fn accepted(&self) {
        let size = self.size();
        self.size.store(size.saturating_add(size / 16 + 1), Relaxed);
        self.has_answered.store(true, Relaxed);
        self.refused_alone.store(0, Relaxed);
        self.abandoned.store(0, Relaxed);
    }

    pub fn has_answered(&self) -> bool {
        self.has_answered.load(Relaxed)
    }

    /// Counts a document that was refused even alone, and tells if the server seems to refuse them all.
    pub fn refuses_everything(&self) -> bool {
        self.refused_alone.fetch_add(1, Relaxed) >= 2
    }

    /// Counts a request that got no answer and can't be repeated, and returns how many there are in a row.
    pub fn count_abandoned(&self) -> u32 {
        self.abandoned.fetch_add(1, Relaxed) + 1
    }
}

/// The wait before retry number `retry`. It doubles each time, with jitter so that the connections
/// don't all retry together. It is at least what the server `asked` for, up to [`LONGEST_WAIT`].
pub fn backoff(retry: u32, asked: Option<Duration>) -> Duration {
    let full = (FIRST_WAIT * 2u32.pow(retry.clamp(1, 16) - 1)).min(LONGEST_WAIT);
    full.mul_f64(0.5 + fastrand::f64() / 2.0).max(asked.unwrap_or_default().min(LONGEST_WAIT))
}
