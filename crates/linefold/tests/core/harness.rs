//! Runs one case every way: at many chunk sizes, thread counts and sources.

use std::io::{self, Read, Write};
use std::sync::mpsc;
use std::time::Duration;

use linefold::{Error, Input, ReadAt};
use tempfile::NamedTempFile;

/// A record's text and line.
pub type Found = (Vec<u8>, u64);

/// The records that a run delivered, and the error that ended it.
pub fn read(input: Input<'_>) -> (Vec<Found>, Option<Error>) {
    let mut found = Vec::new();
    let result = input.records().map_ordered(
        |record| Ok((record.to_vec(), record.line()?)),
        |record, _| {
            found.push(record);
            Ok(())
        },
    );
    (found, result.err())
}

/// A few bytes at a time, with interruptions between.
pub struct Trickle {
    bytes: Vec<u8>,
    offset: u64,
    rng: fastrand::Rng,
}

impl Trickle {
    pub fn new(bytes: &[u8]) -> Self {
        Self { bytes: bytes.to_vec(), offset: 0, rng: fastrand::Rng::with_seed(bytes.len() as u64) }
    }
}

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.rng.u8(..4) == 0 {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let read = self.read_at(buffer, self.offset)?;
        self.offset += read as u64;
        Ok(read)
    }
}

impl ReadAt for Trickle {
    fn size(&self) -> io::Result<u64> {
        Ok(self.bytes.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let most = buffer.len().min(1 + offset as usize % 5 + self.bytes.len() / 100);
        (&self.bytes[offset as usize..]).read(&mut buffer[..most])
    }
}

pub fn file_of(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

/// The text as it is, and in each compression that this build reads.
fn encodings(text: &[u8]) -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("plain", text.to_vec()),
        #[cfg(feature = "gzip")]
        ("padded gzip", {
            let (first, second) = text.split_at(text.len() / 2);
            let member = |text| {
                let mut member = Vec::new();
                let mut encoder = flate2::read::GzEncoder::new(text, flate2::Compression::fast());
                encoder.read_to_end(&mut member).map(|_| member).unwrap()
            };
            [member(first), member(second), vec![0; 3]].concat()
        }),
        #[cfg(feature = "gzip")]
        ("BGZF", {
            let mut file = Vec::new();
            linefold::Output::gzip(&mut file).write_all(text).unwrap();
            file
        }),
        #[cfg(feature = "zstd")]
        ("zstd", {
            let (first, second) = text.split_at(text.len() / 2);
            [first, second].map(|frame| zstd::encode_all(frame, 1).unwrap()).concat()
        }),
    ]
}

/// One way to run a case. Its `Debug` form names it in a failure.
pub struct Way<'w> {
    label: String,
    pub is_pipe: bool,
    pub chunk_size: usize,
    make: &'w dyn Fn() -> Input<'w>,
}

impl<'w> Way<'w> {
    pub fn input(&self) -> Input<'w> {
        (self.make)()
    }
}

impl std::fmt::Debug for Way<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.label)
    }
}

/// Calls `check` with each way to read `files`.
pub fn every_way(files: &[&[u8]], check: impl FnMut(&Way<'_>)) {
    let sizes = [1, 2, 3, 4, 5, 7, 8, 13, 64, 1 << 18];
    let settings: Vec<_> =
        sizes.into_iter().flat_map(|size| [1, 2, 5].map(|threads| (size, threads))).collect();
    each_source(files, &settings, check);
}

/// Calls `check` with each source of `files`, at each pair of chunk size and thread count.
pub fn each_source(files: &[&[u8]], settings: &[(usize, usize)], mut check: impl FnMut(&Way<'_>)) {
    let encoded: Vec<_> = files.iter().map(|text| encodings(text)).collect();
    let shown: Vec<_> =
        files.iter().map(|text| text[..text.len().min(300)].escape_ascii().to_string()).collect();
    for at in 0..encoded[0].len() {
        let stored: Vec<_> = encoded.iter().map(|all| (&all[at].1, file_of(&all[at].1))).collect();
        for source in ["slice", "file", "read_at", "read_ahead", "reader"] {
            // Read-ahead starts a thread for each run, and doesn't depend on the chunk size.
            for &(size, threads) in
                settings.iter().step_by(if source == "read_ahead" { 13 } else { 1 })
            {
                let make = || {
                    let inputs = stored.iter().map(|(bytes, file)| match source {
                        "slice" => Input::bytes(*bytes),
                        "file" => Input::file(file),
                        "read_at" => Input::read_at(Trickle::new(bytes)),
                        "read_ahead" => Input::read_ahead(Trickle::new(bytes)),
                        _ => Input::reader(Trickle::new(bytes)),
                    });
                    inputs.reduce(Input::chain).unwrap().chunk_size(size).threads(threads)
                };
                let label = format!(
                    "{shown:?} as a {} {source}, chunk size {size}, {threads} threads",
                    encoded[0][at].0
                );
                check(&Way { label, chunk_size: size, is_pipe: source == "reader", make: &make });
            }
        }
    }
}

/// Fails, instead of hanging, if `test` takes far too long.
pub fn with_deadline<T: Send + 'static>(test: impl FnOnce() -> T + Send + 'static) -> T {
    let (alive, ended) = mpsc::channel::<()>();
    let thread = std::thread::spawn(move || {
        let _alive = alive;
        test()
    });
    let waited = ended.recv_timeout(Duration::from_secs(120));
    assert_eq!(waited, Err(mpsc::RecvTimeoutError::Disconnected), "the run hangs");
    thread.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload))
}

/// The lines `1` to `count`.
pub fn numbered(count: usize) -> Vec<u8> {
    (1..=count).flat_map(|number| format!("{number}\n").into_bytes()).collect()
}

pub fn number(record: &[u8]) -> usize {
    str::from_utf8(record).unwrap().parse().unwrap()
}
