//! Inputs that `generate` has no kind for. Each job writes up to 1 GB to its path.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use fastrand::Rng;

use crate::{Job, Result};

pub const JOBS: &[Job] = &[
    ("make-log", |path| write(path, 8_000_000, log_line)),
    ("make-json", |path| write(path, 5_000_000, json_line)),
    ("make-requests", |path| write(path, 1_500_000, request_line)),
    ("make-csv", |path| write(path, 11_000_000, csv_row)),
    ("make-fastq", |path| write(path, 3_000_000, fastq_record)),
    ("make-traces", |path| write(path, 5_000_000, log_entry)),
    ("make-tiny-lines", |path| {
        write(path, 200_000_000, |out, rng, _| out.write_all(&[rng.u8(b'0'..=b'9'), b'\n']))
    }),
    ("make-long-lines", |path| {
        write(path, 50_000, |out, rng, _| writeln!(out, "{}", words(rng, 3000)))
    }),
];

type Out = BufWriter<File>;

pub fn write(
    path: &Path,
    rows: u64,
    row: impl Fn(&mut Out, &mut Rng, u64) -> io::Result<()>,
) -> Result {
    let (mut out, mut rng) =
        (BufWriter::with_capacity(1 << 20, File::create(path)?), Rng::with_seed(7));
    (0..rows).try_for_each(|number| row(&mut out, &mut rng, number))?;
    Ok(out.flush()?)
}

pub fn words(rng: &mut Rng, count: usize) -> String {
    const WORDS: [&str; 16] = [
        "request", "served", "from", "cache", "user", "session", "opened", "closed", "after",
        "retry", "queue", "worker", "accepted", "upload", "finished", "slowly",
    ];
    (0..count).map(|_| WORDS[rng.usize(..WORDS.len())]).collect::<Vec<_>>().join(" ")
}

/// `ERROR` is in 1% of the lines, and `INFO` in half.
pub fn level(rng: &mut Rng) -> &'static str {
    match rng.u8(..100) {
        0 => "ERROR",
        1..=50 => "INFO",
        _ => "DEBUG",
    }
}

pub fn time(row: u64) -> String {
    format!(
        "2026-03-01T{:02}:{:02}:{:02}.{:03}Z",
        row / 3_600_000,
        row / 60_000 % 60,
        row / 1000 % 60,
        row % 1000
    )
}

fn log_line(out: &mut Out, rng: &mut Rng, row: u64) -> io::Result<()> {
    let (level, host, id, length) = (level(rng), rng.u8(..40), rng.u64(..), rng.usize(4..15));
    writeln!(
        out,
        "{} {level} web-{host} id={id:016x} {} ms={}",
        time(row),
        words(rng, length),
        rng.u16(..2000)
    )
}

fn log_entry(out: &mut Out, rng: &mut Rng, row: u64) -> io::Result<()> {
    log_line(out, rng, row)?;
    let frames = if rng.u8(..8) == 0 { rng.u8(5..20) } else { 0 };
    (0..frames).try_for_each(|_| {
        writeln!(out, "\tat com.example.shop.Order.submit(Order.java:{})", rng.u16(..900))
    })
}

fn json_line(out: &mut Out, rng: &mut Rng, row: u64) -> io::Result<()> {
    let (time, level, user, ms, item) =
        (time(row), level(rng), rng.u32(..1_000_000), rng.u16(..2000), rng.u16(..));
    let status = [200, 200, 200, 302, 404, 500][rng.usize(..6)];
    write!(
        out,
        r#"{{"time":"{time}","level":"{level}","user":{user},"status":{status},"ms":{ms},"#
    )?;
    writeln!(
        out,
        r#""path":"/api/v1/items/{item}","tags":["web","eu"],"message":"{}"}}"#,
        words(rng, 7)
    )
}

/// A JSON log so regular that gzip packs it about 18 to 1.
fn request_line(out: &mut Out, rng: &mut Rng, row: u64) -> io::Result<()> {
    let (time, level, host) = (time(2 * row + rng.u64(..2)), level(rng), rng.u8(..8));
    let services =
        [("auth", "users"), ("cart", "items"), ("search", "queries"), ("billing", "invoices")];
    let (service, path) = services[rng.usize(..services.len())];
    let (id, status, ms) =
        (rng.u16(..1000), if rng.u8(..20) == 0 { 404 } else { 200 }, rng.u8(..200));
    write!(out, r#"{{"timestamp":"{time}","level":"{level}","service":"{service}","#)?;
    write!(out, r#""host":"web-{host:02}.eu-west.example.com","method":"GET","#)?;
    write!(out, r#""path":"/api/v1/{path}/{id}","status":{status},"duration_ms":{ms},"#)?;
    writeln!(out, r#""message":"request completed"}}"#)
}

/// One row in ten has a line break in its quoted cell.
fn csv_row(out: &mut Out, rng: &mut Rng, row: u64) -> io::Result<()> {
    let joint = [", ", " \"\"and\"\" ", "\n"][[0, 0, 0, 0, 0, 0, 0, 0, 1, 2][rng.usize(..10)]];
    let (before, after) = (words(rng, 3), words(rng, 4));
    writeln!(out, "{row},{},\"{before}{joint}{after}\",{}", time(row), rng.u32(..100_000))
}

fn fastq_record(out: &mut Out, rng: &mut Rng, row: u64) -> io::Result<()> {
    writeln!(out, "@run7:{}:{}:{row}", rng.u8(1..5), rng.u16(..))?;
    out.write_all(&[0; 150].map(|_| b"ACGT"[rng.usize(..4)]))?;
    out.write_all(b"\n+\n")?;
    out.write_all(&[0; 150].map(|_| b"FFFFFFFFFFFF:,@#"[rng.usize(..16)]))?;
    out.write_all(b"\n")
}
