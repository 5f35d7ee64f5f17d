//! Seeded jobs that mix errors, panics, cancellation and slow sinks on 1 to 64 threads.
//!
//! This is a binary of its own, since it counts the threads of its process.

use std::collections::HashSet;
use std::io::{self, Cursor, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use fastrand::Rng;
use linefold::{BoxError, Error, ErrorKind, Input, ReadAt, Record};

const DEADLINE: Duration = Duration::from_secs(60);

/// What can end a job at a line. Of two at one line, the one listed first comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    ReadError,
    ReadPanic,
    /// A pipe blocks, and the job is cancelled meanwhile.
    Stall,
    MapError,
    MapPanic,
    Found,
    SinkError,
    SinkPanic,
}
use Event::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operation {
    Fold,
    MapReduce,
    MapOrdered,
    WriteOrdered,
    WriteGzip,
    FindFirst,
    Chunks,
}
use Operation::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Slice,
    File,
    ReadAt,
    Pipe,
}

/// One input. The lines of a job's inputs hold the numbers from 0 up.
#[derive(Debug)]
struct Part {
    lines: std::ops::Range<usize>,
    source: Source,
    is_gzip: bool,
    /// What happens in place of its end.
    fault: Option<Event>,
}

#[derive(Debug)]
struct Job {
    operation: Operation,
    threads: usize,
    chunk_size: usize,
    parts: Vec<Part>,
    /// In order, each with its line.
    events: Vec<(usize, Event)>,
    cancel_at: Option<usize>,
    /// The closure and the sink sleep at every multiple of these.
    naps: [Option<usize>; 2],
    cancel: Arc<AtomicBool>,
    workers: Mutex<HashSet<ThreadId>>,
}

impl Job {
    fn new(rng: &mut Rng) -> Self {
        let operations = [Fold, MapReduce, MapOrdered, WriteOrdered, WriteGzip, FindFirst, Chunks];
        let operation = rng.choice(operations).unwrap();
        let count = rng.choice([1, 1, 1, 2, 2, 3, 4, 20]).unwrap();
        let (mut parts, mut events, mut end) = (Vec::new(), Vec::new(), 0);
        for _ in 0..count {
            let lines = end..end + if rng.u8(..8) == 0 { 0 } else { rng.usize(..800 / count) };
            end = lines.end;
            let (source, faults): (_, &[_]) = match rng.u8(..6) {
                0 => (Source::File, &[]),
                // A fault among the first bytes, which tell the format, would be one of the whole input.
                1 if lines.len() < 100 => (Source::ReadAt, &[]),
                1 => (Source::ReadAt, &[ReadError, ReadPanic]),
                2 | 3 => (Source::Pipe, &[ReadError, ReadPanic, Stall]),
                _ => (Source::Slice, &[]),
            };
            let is_gzip = cfg!(feature = "gzip") && rng.u8(..4) == 0;
            let faults = if is_gzip && source != Source::Pipe { &[ReadError] } else { faults };
            // One event for each end of an input keeps their order plain.
            let is_faulty = rng.usize(..3 * count) == 0 && !lines.is_empty();
            let fault = rng.choice(faults).copied().filter(|_| is_faulty);
            events.extend(fault.map(|fault| (end, fault)));
            parts.push(Part { lines, source, is_gzip, fault });
        }
        let kinds: &[_] = match operation {
            FindFirst => &[MapError, MapPanic, Found, Found],
            MapOrdered | WriteOrdered => &[MapError, MapError, MapPanic, SinkError, SinkPanic],
            _ => &[MapError, MapError, MapPanic],
        };
        // Events that are near each other race.
        let (first, spread) = (rng.usize(..=end), rng.choice([5, 40, 400]).unwrap());
        for _ in 0..rng.choice([0, 0, 1, 2, 3, 6]).unwrap() {
            let line = first + rng.usize(..spread);
            events.extend(rng.choice(kinds).filter(|_| line < end).map(|&kind| (line, kind)));
        }
        events.sort();
        Self {
            operation,
            threads: rng.choice([1, 2, 3, 4, 8, 64, rng.clone().usize(1..=64)]).unwrap(),
            chunk_size: rng.choice([3, 8, 16, 50, 200, 1 << 18]).unwrap(),
            parts,
            events,
            cancel_at: (rng.u8(..8) == 0).then(|| rng.usize(..=end)),
            naps: [6, 10].map(|odds| (rng.u8(..odds) == 0).then(|| rng.usize(2..40))),
            cancel: Arc::default(),
            workers: Mutex::default(),
        }
    }

    /// Does what is planned for `line`, in the closure or in the sink.
    fn meet(&self, line: usize, nap: Option<usize>, [error, panic]: [Event; 2]) -> io::Result<()> {
        if nap.is_some_and(|every| line.is_multiple_of(every)) {
            self.workers.lock().unwrap().insert(thread::current().id());
            thread::sleep(Duration::from_millis(1));
        }
        match self.events.iter().find(|&&event| event == (line, error) || event == (line, panic)) {
            Some(&event) if event.1 == panic => resume_unwind(Box::new(event)),
            Some(event) => Err(io::Error::other(format!("{event:?}"))),
            None => Ok(()),
        }
    }

    fn map(&self, record: Record<'_>) -> Result<usize, BoxError> {
        let line = record.text()?.parse()?;
        self.cancel.fetch_or(self.cancel_at == Some(line), SeqCst);
        self.meet(line, self.naps[0], [MapError, MapPanic])?;
        Ok(line)
    }

    /// Runs the operation. The lines that it gives go in `seen`, and a find is returned.
    fn operate(&self, input: Input<'_>, seen: &mut Vec<usize>) -> Result<Option<usize>, Error> {
        let join = |mut a: Vec<usize>, b| {
            a.extend(b);
            a
        };
        let render = |record: Record<'_>, out: &mut Vec<u8>| {
            Ok(out.write_all(&self.map(record)?.to_le_bytes())?)
        };
        match self.operation {
            Fold => {
                let add = |lines: &mut Vec<_>, record: Record<'_>| {
                    self.map(record).map(|line| lines.push(line))
                };
                *seen = input.records().fold(Vec::new, add, join)?;
                seen.sort();
            }
            MapReduce => {
                let lines = input.records().map_reduce(|record| Ok(vec![self.map(record)?]), join);
                *seen = lines?.unwrap_or_default();
            }
            MapOrdered => {
                let mut sink = Sink(self, seen);
                input
                    .records()
                    .map_ordered(|record| self.map(record), |line, _| Ok(sink.take(line)?))?;
            }
            WriteOrdered => _ = input.records().write_ordered(Sink(self, seen), render)?,
            #[cfg(feature = "gzip")]
            WriteGzip => {
                let out =
                    linefold::Output::gzip(flate2::write::MultiGzDecoder::new(Sink(self, seen)));
                input.records().write_ordered(out, render)?;
            }
            #[cfg(not(feature = "gzip"))]
            WriteGzip => _ = input.records().write_ordered(Sink(self, seen), render)?,
            FindFirst => {
                let is_found = |&line: &usize| self.events.contains(&(line, Found));
                return input
                    .records()
                    .find_first(|record| Ok(Some(self.map(record)?).filter(is_found)));
            }
            Chunks => {
                for chunk in input.chunks() {
                    let chunk = chunk?;
                    for record in chunk.records() {
                        seen.push(
                            self.map(record).map_err(|cause| chunk.error_at(&record, cause))?,
                        );
                    }
                }
            }
        }
        Ok(None)
    }

    fn run_and_check(&self) {
        let stored: Vec<_> = self.parts.iter().map(Part::stored).collect();
        let (mut files, mut blocked_pipes) = (Vec::new(), Vec::new());
        let inputs = self.parts.iter().zip(&stored).map(|(part, bytes)| {
            let (hold, release) = mpsc::channel();
            blocked_pipes.push(hold);
            let faulty = Faulty {
                bytes: Cursor::new(bytes.clone()),
                fault: part
                    .fault
                    .filter(|_| !part.is_cut_short())
                    .map(|fault| (part.lines.end, fault)),
                most: 1 + 7 * part.lines.len(),
                cancel: Arc::clone(&self.cancel),
                release: Mutex::new(release),
            };
            match part.source {
                Source::Slice => Input::bytes(bytes),
                Source::File => {
                    let mut file = tempfile::NamedTempFile::new().unwrap();
                    file.write_all(bytes).unwrap();
                    Input::file(files.push_mut(file))
                }
                Source::ReadAt => Input::read_at(faulty),
                Source::Pipe => Input::reader(Faulty { most: 1 + part.lines.len() % 97, ..faulty }),
            }
        });
        let input = inputs.reduce(Input::chain).unwrap();
        let mut input = input.threads(self.threads).chunk_size(self.chunk_size);
        if self.cancel_at.is_some() || self.events.iter().any(|event| event.1 == Stall) {
            input = input.cancel_on(&self.cancel);
        }
        let mut seen = Vec::new();
        let outcome = catch_unwind(AssertUnwindSafe(|| self.operate(input, &mut seen)));
        self.check(outcome, &seen);
    }

    fn check(&self, outcome: thread::Result<Result<Option<usize>, Error>>, seen: &[usize]) {
        let (first, end) = (self.events.first().copied(), self.parts.last().unwrap().lines.end);
        let (line, event) = first.unzip();
        let line = line.unwrap_or(end);
        assert!(seen.iter().copied().eq(0..seen.len()) && seen.len() <= line, "{seen:?}");
        let is_streamed = !matches!(self.operation, Fold | MapReduce | FindFirst);
        match outcome {
            Err(payload) => {
                let panic: (usize, Event) = *payload.downcast().expect("an unplanned panic");
                // A closure's panic loses its chunk's other results, on which the sink may have failed.
                let may_overtake = panic.1 == MapPanic && event >= Some(SinkError);
                assert!(Some(panic) == first || may_overtake, "{panic:?}");
            }
            Ok(Ok(found)) => {
                assert_eq!(found.map(|line| (line, Found)), first);
                assert!(self.operation == FindFirst || seen.len() == end, "{}", seen.len());
            }
            Ok(Err(error)) if error.kind() == ErrorKind::Cancelled => {
                assert!(self.cancel.load(SeqCst))
            }
            // A find in gzip counts only once the checksum after it has been read.
            Ok(Err(error)) if event == Some(Found) => {
                let part = self.parts.iter().find(|part| part.lines.contains(&line)).unwrap();
                assert!(part.is_gzip && part.fault.is_some(), "{error}");
                assert!(error.to_string().contains("what was found can't be trusted"), "{error}");
            }
            Ok(Err(error)) => {
                let part = self
                    .parts
                    .iter()
                    .find(|part| line < part.lines.end + usize::from(event == Some(ReadError)));
                let in_part = part.map(|part| (line - part.lines.start + 1) as u64);
                let expected = match event {
                    Some(ReadError) => (ErrorKind::Io, in_part),
                    Some(MapError) => (ErrorKind::Closure, in_part),
                    Some(SinkError) => (ErrorKind::Sink, None),
                    _ => panic!("{error}"),
                };
                assert_eq!((error.kind(), error.line()), expected, "{error}");
                let message = error.to_string();
                assert!(
                    message.contains(&format!("{:?}", first.unwrap())) || message.contains("gzip"),
                    "{error}"
                );
                assert!(!is_streamed || seen.len() == line, "{} lines, then {error}", seen.len());
            }
        }
    }
}

impl Part {
    fn is_cut_short(&self) -> bool {
        self.is_gzip && self.source != Source::Pipe && self.fault.is_some()
    }

    fn stored(&self) -> Vec<u8> {
        let text: String = self.lines.clone().map(|line| format!("{line}\n")).collect();
        #[cfg(feature = "gzip")]
        if self.is_gzip {
            let mut encoder =
                flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(text.as_bytes()).unwrap();
            let mut file = encoder.finish().unwrap();
            file.truncate(file.len() - usize::from(self.is_cut_short()));
            return file;
        }
        text.into()
    }
}

struct Sink<'s>(&'s Job, &'s mut Vec<usize>);

impl Sink<'_> {
    fn take(&mut self, line: usize) -> io::Result<()> {
        self.0.meet(line, self.0.naps[1], [SinkError, SinkPanic])?;
        self.1.push(line);
        Ok(())
    }
}

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        bytes.as_chunks().0.iter().try_for_each(|&line| self.take(usize::from_le_bytes(line)))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Gives its bytes, at `most` so many at a time, and then its fault.
struct Faulty {
    bytes: Cursor<Vec<u8>>,
    fault: Option<(usize, Event)>,
    most: usize,
    cancel: Arc<AtomicBool>,
    /// Disconnects when the job is over.
    release: Mutex<mpsc::Receiver<()>>,
}

impl ReadAt for Faulty {
    fn size(&self) -> io::Result<u64> {
        Ok(self.bytes.get_ref().len() as u64 + if self.fault.is_some() { 1 << 30 } else { 0 })
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let rest = self.bytes.get_ref().get(offset as usize..).unwrap_or_default();
        match self.fault.filter(|_| rest.is_empty()) {
            None => rest.take(self.most as u64).read(buffer),
            Some(event @ (_, ReadError)) => Err(io::Error::other(format!("{event:?}"))),
            Some(event @ (_, ReadPanic)) => resume_unwind(Box::new(event)),
            Some(_) => {
                self.cancel.store(true, SeqCst);
                Err(io::Error::other(self.release.lock().unwrap().recv().unwrap_err()))
            }
        }
    }
}

impl Read for Faulty {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.read_at(buffer, self.bytes.position())?;
        self.bytes.set_position(self.bytes.position() + read as u64);
        Ok(read)
    }
}

/// The names of this process's threads that are the library's, where the system lists them.
fn library_threads() -> Vec<String> {
    let tasks = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let names = tasks.filter_map(|task| std::fs::read_to_string(task.path().join("comm")).ok());
    // A thread with no name of its own has that of the thread that started it.
    names.filter(|name| name.starts_with("linefold") || name.starts_with("job")).collect()
}

/// Runs the jobs some at a time, which varies their timing.
fn run_jobs(count: u64) {
    const AT_ONCE: u64 = 10;
    static ALONE: Mutex<()> = Mutex::new(());
    let (_alone, mut most_workers) = (ALONE.lock(), 0);
    for first in (0..count).step_by(AT_ONCE as usize) {
        let start = |seed| {
            let job = Arc::new(Job::new(&mut Rng::with_seed(seed)));
            let ((done, ended), running) = (mpsc::channel(), Arc::clone(&job));
            let run = move || {
                running.run_and_check();
                _ = done.send(());
            };
            (seed, job, ended, thread::Builder::new().name("job".into()).spawn(run).unwrap())
        };
        for (seed, job, ended, thread) in Vec::from_iter((first..first + AT_ONCE).map(start)) {
            assert_eq!(ended.recv_timeout(DEADLINE), Ok(()), "seed {seed}: {job:?}");
            thread.join().unwrap();
            let workers = job.workers.lock().unwrap().len();
            assert!(workers <= job.threads + 1, "seed {seed}: {workers} workers");
            most_workers = most_workers.max(workers);
        }
        // The thread that reads a pipe outlives its run for as long as its last read takes.
        let since = Instant::now();
        while let left @ [_, ..] = &library_threads()[..] {
            assert!(since.elapsed() < DEADLINE, "seeds from {first} leak {left:?}");
            thread::sleep(Duration::from_millis(1));
        }
    }
    println!("the most threads that took part in one job: {most_workers}");
    assert!(most_workers > 4, "closures that sleep should bring in threads beyond the cores");
}

#[test]
fn hundreds_of_jobs_end_at_their_earliest_event() {
    run_jobs(400);
}

#[test]
#[ignore = "takes up to a minute"]
fn ten_thousand_jobs_end_at_their_earliest_event() {
    run_jobs(10_000);
}
