//! `jobs NAME PATH` runs one benchmark job and prints its answer. `benches/compare.py` times them.

mod data;
mod floor;
mod gzip;
mod json;
mod lines;
mod questions;
mod records;
mod shapes;
mod sums;
mod tutorial;
mod zip;

use std::fs::File;
use std::path::Path;

type Result<T = ()> = std::result::Result<T, linefold::BoxError>;
type Job = (&'static str, fn(&Path) -> Result);

const JOBS: &[&[Job]] = &[
    data::JOBS,
    floor::JOBS,
    gzip::JOBS,
    json::JOBS,
    lines::JOBS,
    questions::JOBS,
    records::JOBS,
    tutorial::JOBS,
    shapes::JOBS,
    sums::JOBS,
    zip::JOBS,
];

fn main() -> Result {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let mut jobs = JOBS.iter().copied().flatten();
    let [name, path] = &args[..] else {
        linefold::bail!(
            "usage: jobs NAME PATH, with a NAME of {:?}",
            jobs.map(|job| job.0).collect::<Vec<_>>()
        );
    };
    let (_, job) = jobs.find(|job| job.0 == name).ok_or("there is no such job")?;
    job(Path::new(path))
}

fn print(answer: impl std::fmt::Display) -> Result {
    println!("{answer}");
    Ok(())
}

fn map(path: &Path) -> Result<memmap2::Mmap> {
    #[allow(unsafe_code)]
    // SAFETY: nothing changes a benchmark's input while it runs.
    Ok(unsafe { memmap2::Mmap::map(&File::open(path)?)? })
}
