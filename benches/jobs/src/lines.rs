//! One trivial question, how many lines end in `7`, through each operation, source and peer.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use linefold::{Chunk, Input, ReadAt};
use rayon::prelude::*;

use crate::{Job, Result, map, print};

pub const JOBS: &[Job] = &[
    ("lines-serial", |path| print(serial(path)?)),
    ("lines-rayon", |path| {
        print(map(path)?.par_split(|&byte| byte == b'\n').filter(|line| is_wanted(line)).count())
    }),
    ("lines-rayon-ordered", |path| {
        let all: Vec<bool> = map(path)?.par_split(|&byte| byte == b'\n').map(is_wanted).collect();
        print(all.into_iter().map(usize::from).sum::<usize>())
    }),
    ("lines-rayon-find-first", |path| {
        let text = map(path)?;
        print(text.par_split(|&byte| byte == b'\n').find_first(|it| it.ends_with(b"!")).is_some())
    }),
    ("lines-map-reduce", |path| map_reduce(Input::file(path))),
    ("lines-fold", |path| {
        print(Input::file(path).fold(|| 0, |n, chunk| add(n, wanted_in(chunk)), |a, b| a + b)?)
    }),
    ("lines-for-each", for_each),
    ("lines-map-ordered", map_ordered),
    ("lines-chunks", |path| {
        print(
            Input::file(path)
                .chunks()
                .map(|chunk| Ok(wanted_in(&chunk?)))
                .sum::<Result<usize>>()?,
        )
    }),
    ("lines-split", |path| print(split_for_rayon(&map(path)?))),
    ("lines-slice", |path| map_reduce(Input::bytes(&map(path)?))),
    ("lines-reader", |path| map_reduce(Input::reader(File::open(path)?))),
    ("lines-record-map-reduce", record_map_reduce),
    ("lines-record-fold", record_fold),
    ("lines-record-map-ordered", record_map_ordered),
    ("lines-record-find-first", record_find_first),
    ("files-serial", |dir| {
        print(files_in(dir)?.iter().map(|path| serial(path)).sum::<io::Result<usize>>()?)
    }),
    ("files-linefold", |dir| map_reduce(Input::files(files_in(dir)?))),
    ("sleeping-sink", sleeping_sink),
    ("remote-1", |path| map_reduce(Input::read_at(Remote(File::open(path)?)).threads(1))),
    ("remote-16", |path| map_reduce(Input::read_at(Remote(File::open(path)?)).threads(16))),
];

#[inline]
fn is_wanted(line: &[u8]) -> bool {
    line.ends_with(b"7")
}

fn wanted_in(chunk: &Chunk<'_>) -> usize {
    chunk.lines().filter(|line| is_wanted(line)).count()
}

#[inline]
fn add(total: &mut usize, more: usize) -> Result {
    *total += more;
    Ok(())
}

fn serial(path: &Path) -> io::Result<usize> {
    let (mut reader, mut line, mut wanted) = (BufReader::new(File::open(path)?), Vec::new(), 0);
    while reader.read_until(b'\n', &mut line)? > 0 {
        wanted += usize::from(is_wanted(line.strip_suffix(b"\n").unwrap_or(&line)));
        line.clear();
    }
    Ok(wanted)
}

fn map_reduce(input: Input<'_>) -> Result {
    print(input.map_reduce(|chunk| Ok(wanted_in(chunk)), |a, b| a + b)?)
}

fn for_each(path: &Path) -> Result {
    let total = AtomicUsize::new(0);
    Input::file(path).for_each(|chunk| {
        total.fetch_add(wanted_in(chunk), Relaxed);
        Ok(())
    })?;
    print(total.into_inner())
}

fn map_ordered(path: &Path) -> Result {
    let mut total = 0;
    Input::file(path).map_ordered(|chunk| Ok(wanted_in(chunk)), |more, _| add(&mut total, more))?;
    print(total)
}

fn split_for_rayon(text: &[u8]) -> usize {
    let count = |chunk| linefold::lines(chunk).filter(|line| is_wanted(line)).count();
    linefold::split(text, 1 << 20).par_bridge().map(count).sum()
}

fn record_map_reduce(path: &Path) -> Result {
    let total = Input::file(path)
        .records()
        .map_reduce(|line| Ok(usize::from(is_wanted(&line))), |a, b| a + b)?;
    print(total.unwrap_or(0))
}

fn record_fold(path: &Path) -> Result {
    print(Input::file(path).records().fold(
        || 0,
        |n, line| add(n, is_wanted(&line).into()),
        |a, b| a + b,
    )?)
}

fn record_map_ordered(path: &Path) -> Result {
    let mut total = 0;
    Input::file(path)
        .records()
        .map_ordered(|line| Ok(is_wanted(&line)), |is, _| add(&mut total, is.into()))?;
    print(total)
}

/// Finds nothing, and so reads everything.
fn record_find_first(path: &Path) -> Result {
    let found = Input::file(path)
        .records()
        .find_first(|line| Ok(line.ends_with(b"!").then(|| line.offset())))?;
    print(format_args!("{found:?}"))
}

fn files_in(dir: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect()
}

fn sleeping_sink(path: &Path) -> Result {
    let sink = |_copy, _| {
        std::thread::sleep(Duration::from_micros(500));
        Ok(())
    };
    print(Input::file(path).map_ordered(|chunk| Ok(chunk.to_vec()), sink)?.offset)
}

/// A file with an object store's latency.
struct Remote(File);

impl ReadAt for Remote {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        std::thread::sleep(Duration::from_millis(20));
        self.0.read_at(buffer, offset)
    }
}
