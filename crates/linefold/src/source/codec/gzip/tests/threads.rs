//! Real threads: callers that stop, panic or fall behind.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use fastrand::Rng;

use super::files::{member, text};
use super::{TINY, stored, whole};
use crate::ReadAt;
use crate::source::codec::gzip::parallel::Parallel;
use crate::source::codec::gzip::start;
use crate::source::read_at::Stored;
use crate::source::{Blocks, Buffer};

fn parallel(file: Stored<'_>, threads: usize) -> Parallel<'_> {
    let dispatcher = start::dispatcher(&file, whole(1000, threads), None, TINY);
    Parallel::new(file, dispatcher, true)
}

fn take(blocks: &Parallel, most: usize) -> Vec<(u64, Vec<u8>)> {
    let next = || blocks.next(&mut Buffer::default(), &|| false);
    std::iter::from_fn(next).take(most).map(|block| (block.index, block.text.to_vec())).collect()
}

#[test]
fn any_caller_can_finish_what_the_others_leave() {
    let mut rng = Rng::with_seed(0);
    let text = text(&mut rng, 500_000);
    let file = member(&mut rng, &text);
    let blocks = &parallel(stored(&file), 4);
    let mut taken: Vec<_> = thread::scope(|scope| {
        let callers = [3, 40, 100, usize::MAX].map(|most| scope.spawn(move || take(blocks, most)));
        callers.into_iter().flat_map(|caller| caller.join().unwrap()).collect()
    });
    taken.sort();
    assert!(taken.into_iter().flat_map(|(_, text)| text).eq(text));
}

/// Panics when a read goes past `limit`, and notes how far reads have gone.
struct TrackedFile {
    bytes: Vec<u8>,
    limit: u64,
    furthest: AtomicU64,
}

impl ReadAt for TrackedFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.bytes.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        assert!(offset < self.limit, "a planned panic");
        self.furthest.fetch_max(offset, Relaxed);
        self.bytes.as_slice().read_at(buffer, offset)
    }
}

fn watched(limit: u64) -> (Arc<TrackedFile>, Stored<'static>) {
    let mut rng = Rng::with_seed(1);
    let text = text(&mut rng, 100_000);
    let bytes = member(&mut rng, &text).repeat(50);
    let len = bytes.len() as u64;
    let watched = Arc::new(TrackedFile { bytes, limit, furthest: AtomicU64::new(0) });
    (Arc::clone(&watched), Stored { bytes: watched, len })
}

#[test]
fn a_panic_in_one_caller_releases_the_others() {
    let blocks = &parallel(watched(100_000).1, 4);
    thread::scope(|scope| {
        let callers = [(); 4].map(|()| scope.spawn(|| take(blocks, usize::MAX)));
        assert!(callers.map(|caller| caller.join().is_err()).contains(&true));
    });
}

#[test]
fn a_destructor_that_reads_during_a_panic_gets_every_block() {
    struct OnDrop<F: FnMut()>(F);
    impl<F: FnMut()> Drop for OnDrop<F> {
        fn drop(&mut self) {
            self.0();
        }
    }
    let mut rng = Rng::with_seed(2);
    let text = text(&mut rng, 10_000);
    let (file, mut taken) = (member(&mut rng, &text), Vec::new());
    let unwound = panic::catch_unwind(AssertUnwindSafe(|| {
        let _read = OnDrop(|| taken = take(&parallel(stored(&file), 1), usize::MAX));
        panic!("a planned panic");
    }));
    assert!(unwound.is_err() && taken.into_iter().flat_map(|(_, text)| text).eq(text));
}

#[test]
fn work_stays_near_what_has_been_asked_for() {
    let (watched, file) = watched(u64::MAX);
    let blocks = &parallel(file, 4);
    thread::scope(|scope| [(); 4].map(|()| drop(scope.spawn(|| take(blocks, 10)))));
    assert!(watched.furthest.load(Relaxed) < watched.bytes.len() as u64 / 4);
}
