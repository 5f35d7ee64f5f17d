//! How the dispatcher would fare on more cores than the machine has.
//!
//! One thread does every worker's real work and times it, and each worker has a clock of its own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::{files, stored, whole};
use crate::frame::count_newlines;
use crate::source::Buffer;
use crate::source::codec::gzip::dispatcher::Next;
use crate::source::codec::gzip::{GzipFile, Index};
use crate::source::file::index_path;
use crate::source::read_at::Stored;

#[derive(Default)]
struct Times {
    elapsed: Duration,
    working: Duration,
    locked: Duration,
    lines: u64,
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let started = Instant::now();
    (work(), started.elapsed())
}

fn count_lines(gzip: &GzipFile, index: Option<Index<'static>>, workers: usize) -> Times {
    const WAKING: Duration = Duration::from_micros(50);
    let mut dispatcher = gzip.dispatcher(whole(256 << 10, workers), index.map(Arc::new));
    let mut clocks: Vec<_> = (0..workers).map(|_| (Duration::ZERO, None)).collect();
    let (mut times, mut spare) = (Times::default(), Buffer::default());
    loop {
        let (clock, done) = clocks.iter_mut().min_by_key(|(clock, _)| *clock).unwrap();
        let (next, locked) = timed(|| {
            done.take().into_iter().for_each(|done| dispatcher.finish(done));
            dispatcher.next(false)
        });
        times.locked += locked;
        times.elapsed = times.elapsed.max(*clock) + locked;
        let ((), working) = timed(|| match next {
            Next::Task(task) => *done = Some(task.run(&gzip.stored, &|| false)),
            Next::Block(claim) => {
                let block = claim.into_block(&mut spare);
                times.lines += count_newlines(&block.text);
                block.end.transpose().unwrap();
                block.text.recycle(&mut spare);
            }
            Next::Wait => *clock = times.elapsed + WAKING,
            Next::Finished => *clock = Duration::MAX,
        });
        if *clock == Duration::MAX {
            return times;
        }
        times.working += locked + working;
        *clock = (times.elapsed + working).max(*clock);
    }
}

#[test]
#[ignore = "a measurement: see docs/performance.md"]
fn sixteen_workers() {
    let path = std::env::var_os("LINEFOLD_GZIP");
    let made_up = || {
        let text = files::text(&mut Rng::with_seed(0), 32 << 20);
        files::member(&mut Rng::with_seed(0), &text)
    };
    let file = path.as_ref().map_or_else(made_up, |path| std::fs::read(path).unwrap());
    let gzip = GzipFile::new(&stored(&file));
    let index = || {
        let index = std::fs::File::open(index_path(path.as_ref()?.as_ref())).ok()?;
        Index::open(
            Stored { len: index.metadata().ok()?.len(), bytes: Arc::new(index) },
            file.len() as u64,
        )
    };
    let alone = count_lines(&gzip, index(), 1);
    for workers in [2, 4, 8, 16] {
        let Times { elapsed, working, locked, lines } = count_lines(&gzip, index(), workers);
        assert_eq!(lines, alone.lines);
        println!(
            "{workers} workers: {:.1} times the work, {:.1}% of it serial, {:.1} times the speed",
            working.div_duration_f64(alone.working),
            100.0 * locked.div_duration_f64(working),
            alone.elapsed.div_duration_f64(elapsed),
        );
    }
}
