//! The threads that ask for blocks, and how long they stay away with each.

use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// One of the threads. Text stays with the one that inflated it where it can, since moving it to
/// another core's cache can cost a third as much as inflating it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Caller(pub(super) usize);

/// Recent time per byte.
#[derive(Default)]
struct Cost {
    seconds: f64,
    bytes: f64,
}

impl Cost {
    fn add(&mut self, time: Duration, bytes: usize) {
        self.seconds = self.seconds * 0.9 + time.as_secs_f64();
        self.bytes = self.bytes * 0.9 + bytes as f64;
    }
}

#[derive(Default)]
pub(super) struct Callers {
    /// Each thread, when it left with its last block, and that block's length.
    threads: Vec<(ThreadId, Option<(Instant, usize)>)>,
    away: Cost,
    inflating: Cost,
}

impl Callers {
    pub(super) fn enter(&mut self) -> Caller {
        let id = thread::current().id();
        let place = self.threads.iter().position(|&(known, _)| known == id).unwrap_or_else(|| {
            self.threads.push((id, None));
            self.threads.len() - 1
        });
        if let Some((left, len)) = self.threads[place].1.take() {
            self.away.add(left.elapsed(), len);
        }
        Caller(place)
    }

    pub(super) fn leave(&mut self, caller: Caller, len: usize) {
        self.threads[caller.0].1 = Some((Instant::now(), len));
    }

    pub(super) fn inflated(&mut self, time: Duration, len: usize) {
        self.inflating.add(time, len);
    }

    /// Whether callers stay away so long that to keep the first lane for one would waste it.
    pub(super) fn are_slow(&self) -> bool {
        let to_inflate = |len: f64| self.inflating.seconds * len / self.inflating.bytes;
        let now = Instant::now();
        // One that is late may be waiting for a sink, which the asking thread has to feed.
        let is_late =
            |&(left, len): &(Instant, usize)| (now - left).as_secs_f64() > to_inflate(len as f64);
        self.away.seconds > 0.4 * to_inflate(self.away.bytes)
            || self.threads.iter().filter_map(|(_, left)| left.as_ref()).any(is_late)
    }
}
