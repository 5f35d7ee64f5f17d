//! The API on small inputs, where a run's set-up is most of its cost: `cargo bench -p linefold-jobs`.

use std::fs::File;
use std::io::{BufRead, BufReader};

use divan::{Bencher, black_box};
use linefold::{Chunk, Framing, Input};
use tempfile::NamedTempFile;

const SIZES: [usize; 2] = [1_000, 1_000_000];

fn main() {
    divan::main();
}

fn text(size: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(1);
    let rows =
        std::iter::repeat_with(|| format!("town {};{}\n", rng.u16(..400), rng.i16(-999..999)));
    rows.flat_map(String::into_bytes).take(size).collect()
}

fn is_wanted(line: &[u8]) -> bool {
    line.ends_with(b"7")
}

fn wanted_in(chunk: &Chunk<'_>) -> usize {
    chunk.lines().filter(|line| is_wanted(line)).count()
}

fn serial(mut reader: impl BufRead) -> usize {
    let (mut line, mut wanted) = (Vec::new(), 0);
    while reader.read_until(b'\n', &mut line).unwrap() > 0 {
        wanted += usize::from(is_wanted(line.strip_suffix(b"\n").unwrap_or(&line)));
        line.clear();
    }
    wanted
}

/// Times `run` on a slice and on a file.
macro_rules! on_each_source {
    ($($name:ident: $run:expr;)*) => {$(
        mod $name {
            use super::*;

            const RUN: fn(Input<'_>) -> usize = $run;

            #[divan::bench(args = SIZES)]
            fn slice(bencher: Bencher<'_, '_>, size: usize) {
                let text = text(size);
                bencher.bench(|| RUN(Input::bytes(black_box(&text))));
            }

            #[divan::bench(args = SIZES)]
            fn file(bencher: Bencher<'_, '_>, size: usize) {
                let file = saved(size);
                bencher.bench(|| RUN(Input::file(&file)));
            }
        }
    )*};
}

fn saved(size: usize) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text(size)).unwrap();
    file
}

on_each_source! {
    map_reduce: |input| input.map_reduce(|chunk| Ok(wanted_in(chunk)), |a, b| a + b).unwrap();
    chunks: |input| input.chunks().map(|chunk| wanted_in(&chunk.unwrap())).sum();
    count_csv: |input| input.framing(Framing::any_csv()).header(1).count().unwrap() as usize;
    record_map_reduce: |input| {
        input.records().map_reduce(|line| Ok(is_wanted(&line).into()), |a, b| a + b).unwrap().unwrap()
    };
    record_map_ordered: |input| {
        let mut wanted = 0;
        let add = |is_wanted: bool, _| {
            wanted += usize::from(is_wanted);
            Ok(())
        };
        input.records().map_ordered(|line| Ok(is_wanted(&line)), add).unwrap();
        wanted
    };
}

mod serial_loop {
    use super::*;

    #[divan::bench(args = SIZES)]
    fn slice(bencher: Bencher<'_, '_>, size: usize) {
        let text = text(size);
        bencher.bench(|| serial(black_box(&text[..])));
    }

    #[divan::bench(args = SIZES)]
    fn file(bencher: Bencher<'_, '_>, size: usize) {
        let file = saved(size);
        bencher.bench(|| serial(BufReader::new(File::open(&file).unwrap())));
    }
}
