//! The cost of reading the bytes: counting newlines with 256 KiB positioned reads on every core.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{io, thread};

use linefold::ReadAt;

use crate::{Job, Result, print};

pub const JOBS: &[Job] = &[("floor", floor)];

const BLOCK: usize = 256 << 10;

fn floor(path: &Path) -> Result {
    let (file, next) = (File::open(path)?, AtomicU64::new(0));
    let count = || -> io::Result<usize> {
        let mut memory = vec![0; BLOCK + 64];
        let aligned = memory.as_ptr().align_offset(64);
        let (buffer, mut newlines) = (&mut memory[aligned..][..BLOCK], 0);
        loop {
            match file.read_at(buffer, next.fetch_add(BLOCK as u64, Relaxed))? {
                0 => return Ok(newlines),
                read => newlines += memchr::memchr_iter(b'\n', &buffer[..read]).count(),
            }
        }
    };
    let cores = thread::available_parallelism()?.get();
    thread::scope(|scope| {
        let helpers: Vec<_> = (1..cores).map(|_| scope.spawn(count)).collect();
        let mine = count()?;
        let theirs =
            helpers.into_iter().map(|helper| helper.join().expect("counting doesn't panic"));
        print(mine + theirs.sum::<io::Result<usize>>()?)
    })
}
