//! The API on small inputs, where a run's set-up is most of its cost: `cargo bench -p linefold-jobs`.
//!
//! Each module is one job, with linefold and with the serial loop that it would replace.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Write};

use divan::{Bencher, black_box};
use flate2::bufread::MultiGzDecoder;
use linefold::{Chunk, Column, Framing, Input, KeyMap, Record, Table};
use tempfile::NamedTempFile;

const SIZES: [usize; 2] = [1_000, 1_000_000];

fn main() {
    divan::main();
}

fn text(size: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut text = Vec::new();
    while text.len() < size {
        writeln!(text, "town {};{}", rng.u16(..400), rng.i16(-999..999)).unwrap();
    }
    text
}

fn gzipped(size: usize) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(&text(size)).unwrap();
    encoder.finish().unwrap()
}

fn saved(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn is_wanted(line: &[u8]) -> bool {
    line.ends_with(b"7")
}

fn wanted_in(chunk: &Chunk<'_>) -> usize {
    chunk.lines().filter(|line| is_wanted(line)).count()
}

fn for_each_line(mut reader: impl BufRead, mut visit: impl FnMut(&[u8])) {
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line).unwrap() > 0 {
        visit(line.strip_suffix(b"\n").unwrap_or(&line));
        line.clear();
    }
}

fn count_serially(reader: impl BufRead) -> usize {
    let mut wanted = 0;
    for_each_line(reader, |line| wanted += usize::from(is_wanted(line)));
    wanted
}

fn count(input: Input<'_>) -> usize {
    input.map_reduce(|chunk| Ok(wanted_in(chunk)), |a, b| a + b).unwrap()
}

fn count_records<'a>(input: Input<'a>, framing: Framing<'a>) -> usize {
    let wanted = |record: Record<'_>| Ok(is_wanted(&record).into());
    input.framing(framing).records().map_reduce(wanted, |a, b| a + b).unwrap().unwrap()
}

fn copy_wanted(line: &[u8], out: &mut Vec<u8>) {
    if is_wanted(line) {
        out.extend_from_slice(line);
        out.push(b'\n');
    }
}

fn sum_by_key(input: Input<'_>) -> usize {
    let input = input.table(Table::new([Column::key(), Column::integer()]));
    let add =
        |sums: &mut _, chunk: &Chunk<'_>| chunk.for_each_batch(|rows| rows.sum_by(0, 1, sums));
    input.fold(KeyMap::new, add, KeyMap::merge).unwrap().len()
}

fn sum_by_key_serially(reader: impl BufRead) -> usize {
    let mut sums = HashMap::<String, i64>::new();
    for_each_line(reader, |line| {
        let (key, value) = str::from_utf8(line).unwrap().split_once(';').unwrap();
        let value: i64 = value.parse().unwrap();
        match sums.get_mut(key) {
            Some(sum) => *sum += value,
            None => _ = sums.insert(key.into(), value),
        }
    });
    sums.len()
}

/// Times each pair of functions on a slice and on a file of the bytes that `make` gives.
macro_rules! jobs {
    ($($name:ident of $make:ident: $linefold:expr, $serial:expr;)*) => {$(
        #[divan::bench_group(min_time = 0.1)]
        mod $name {
            use super::*;

            const RUN: fn(Input<'_>) -> usize = $linefold;

            #[divan::bench(args = SIZES)]
            fn slice(bencher: Bencher<'_, '_>, size: usize) {
                let bytes = $make(size);
                bencher.bench(|| RUN(Input::bytes(black_box(&bytes))));
            }

            #[divan::bench(args = SIZES)]
            fn slice_serially(bencher: Bencher<'_, '_>, size: usize) {
                let bytes = $make(size);
                bencher.bench(|| $serial(black_box(&bytes[..])));
            }

            #[divan::bench(args = SIZES)]
            fn file(bencher: Bencher<'_, '_>, size: usize) {
                let file = saved(&$make(size));
                bencher.bench(|| RUN(Input::file(&file)));
            }

            #[divan::bench(args = SIZES)]
            fn file_serially(bencher: Bencher<'_, '_>, size: usize) {
                let file = saved(&$make(size));
                bencher.bench(|| $serial(BufReader::new(File::open(&file).unwrap())));
            }
        }
    )*};
}

jobs! {
    map_reduce of text: count, count_serially;
    chunks of text: |input| input.chunks().map(|it| wanted_in(&it.unwrap())).sum(), count_serially;
    fold of text:
        |input| {
            let add = |wanted: &mut usize, chunk: &Chunk<'_>| {
                *wanted += wanted_in(chunk);
                Ok(())
            };
            input.fold(|| 0, add, |a, b| a + b).unwrap()
        },
        count_serially;
    record_find_first of text:
        |input| {
            let absent = |line: Record<'_>| Ok(line.ends_with(b"!").then_some(1));
            input.records().find_first(absent).unwrap().unwrap_or(0)
        },
        count_serially;
    terminator of text: |input| count_records(input, Framing::terminator(";")), count_serially;
    fixed_lines of text: |input| count_records(input, Framing::fixed_lines(1)), count_serially;
    starts_at of text:
        |input| count_records(input, Framing::starts_at(is_wanted)),
        count_serially;
    gzip of gzipped: count, |reader| count_serially(BufReader::new(MultiGzDecoder::new(reader)));
    sum_by_key of text: super::sum_by_key, sum_by_key_serially;
    count_csv of text:
        |input| input.framing(Framing::csv(b';')).header(1).count().unwrap() as usize,
        |reader| csv::ReaderBuilder::new().delimiter(b';').from_reader(reader).byte_records().count();
    record_map_reduce of text:
        |input| {
            let wanted = |line: Record<'_>| Ok(is_wanted(&line).into());
            input.records().map_reduce(wanted, |a, b| a + b).unwrap().unwrap()
        },
        count_serially;
    record_map_ordered of text:
        |input| {
            let mut wanted = 0;
            let add = |is_wanted: bool, _| {
                wanted += usize::from(is_wanted);
                Ok(())
            };
            input.records().map_ordered(|line| Ok(is_wanted(&line)), add).unwrap();
            wanted
        },
        count_serially;
    record_write_ordered of text:
        |input| {
            let mut out = Vec::new();
            let render = |line: Record<'_>, out: &mut _| {
                copy_wanted(&line, out);
                Ok(())
            };
            input.records().write_ordered(&mut out, render).unwrap();
            out.len()
        },
        |reader| {
            let mut out = Vec::new();
            for_each_line(reader, |line| copy_wanted(line, &mut out));
            out.len()
        };
}

#[divan::bench_group(min_time = 0.1)]
mod reader {
    use super::*;

    #[divan::bench(args = SIZES)]
    fn stream(bencher: Bencher<'_, '_>, size: usize) {
        let text: &[u8] = text(size).leak();
        bencher.bench(|| count(Input::reader(Cursor::new(text))));
    }

    #[divan::bench(args = SIZES)]
    fn read_at(bencher: Bencher<'_, '_>, size: usize) {
        let text = text(size);
        bencher.bench(|| count(Input::read_at(&text[..])));
    }

    #[divan::bench(args = SIZES)]
    fn stream_serially(bencher: Bencher<'_, '_>, size: usize) {
        let text = text(size);
        bencher.bench(|| count_serially(BufReader::new(Cursor::new(&text))));
    }
}
