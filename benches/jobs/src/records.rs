//! Records that take real parsing: CSV rows and JSON lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use linefold::Input;
use pariter::IteratorExt;
use rayon::prelude::*;

use crate::{Job, Result, print};

pub const JOBS: &[Job] = &[
    ("csv-count-csv", count_with_csv),
    ("csv-count-simd-csv", |path| {
        print(
            simd_csv::SplitterBuilder::new()
                .has_headers(false)
                .from_reader(File::open(path)?)
                .count_records()?,
        )
    }),
    ("json-linefold", |path| {
        Input::file(path)
            .records()
            .write_ordered(io::stdout(), |line, out| summarise(&line, out))?;
        Ok(())
    }),
    ("json-serial", json_serial),
    ("json-par-bridge", json_par_bridge),
    ("json-pariter", |path| write_all(lines(path)?.parallel_map(summary))),
];

fn count_with_csv(path: &Path) -> Result {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_path(path)?;
    let (mut row, mut rows) = (csv::ByteRecord::new(), 0);
    while reader.read_byte_record(&mut row)? {
        rows += 1;
    }
    print(rows)
}

fn summarise(line: &[u8], out: &mut impl Write) -> Result {
    let event: serde_json::Value = serde_json::from_slice(line)?;
    Ok(writeln!(out, "{},{},{}", event["user"], event["status"], event["path"])?)
}

fn summary(line: io::Result<Vec<u8>>) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    summarise(&line?, &mut out).map(|()| out)
}

fn lines(path: &Path) -> io::Result<io::Split<BufReader<File>>> {
    Ok(BufReader::new(File::open(path)?).split(b'\n'))
}

fn write_all(summaries: impl Iterator<Item = Result<Vec<u8>>>) -> Result {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    for summary in summaries {
        out.write_all(&summary?)?;
    }
    Ok(out.flush()?)
}

fn json_serial(path: &Path) -> Result {
    let (mut reader, mut line) = (BufReader::with_capacity(1 << 16, File::open(path)?), Vec::new());
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    while reader.read_until(b'\n', &mut line)? > 0 {
        summarise(&line, &mut out)?;
        line.clear();
    }
    Ok(out.flush()?)
}

/// `par_bridge` keeps no order, so the results are numbered and sorted.
fn json_par_bridge(path: &Path) -> Result {
    let mut numbered: Vec<_> =
        lines(path)?.enumerate().par_bridge().map(|(at, line)| (at, summary(line))).collect();
    numbered.par_sort_unstable_by_key(|(at, _)| *at);
    write_all(numbered.into_iter().map(|(_, summary)| summary))
}
