//! Writes made-up input for the other programs.

#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use common::generate::{self, Site, Station};
use common::{Result, Usage};
use linefold::{Chunk, Column, Input, Table};

/// Write made-up input for the other programs. The same seed gives the same bytes.
#[derive(clap::Parser)]
#[command(name = "generate", version)]
struct Args {
    /// What to write
    #[arg(required_unless_present = "demo")]
    kind: Option<Kind>,
    /// How many rows to write
    #[arg(long, value_name = "N", required_unless_present = "demo", value_parser = clap::value_parser!(u64).range(..=100_000_000_000))]
    rows: Option<u64>,
    /// Picks the random rows
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// How many distinct keys to draw from [default: 413 stations, 107 commenters, every u32, a million users who check in]
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(1..))]
    keys: Option<u32>,
    /// Take the stations from these `name;mean` lines
    #[arg(long, value_name = "FILE")]
    names: Option<PathBuf>,
    /// Let one user write this share of the comments
    #[arg(long, value_name = "PERCENT", default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=100))]
    busiest: u8,
    /// How many days the check-ins cover, from 2026-02-01 on
    #[arg(long, value_name = "N", default_value_t = 28, value_parser = clap::value_parser!(u16).range(1..))]
    days: u16,
    /// Write the check-ins in no order, rather than by date
    #[arg(long)]
    shuffled: bool,
    /// Spread the ids of those who check in over all of u32
    #[arg(long)]
    scattered: bool,
    /// Write this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How many threads to use [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Show ten rows
    #[arg(long, conflicts_with = "rows")]
    demo: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// Rows `name;12.3`, for `stations`
    Stations,
    /// Log lines with a time, a user and a comment, for `commenters`
    Comments,
    /// One number a line, for `members`
    Numbers,
    /// Rows `42,2026-02-03`, for `checkins`
    Checkins,
    /// JSON Lines, for `bulk`; with --keys their ids repeat
    Documents,
}

const MOST_STATIONS: u32 = 20_000_000;

fn main() -> ExitCode {
    common::main(|args: Args| {
        let count = args.rows.unwrap_or(10);
        let mut rows = match args.kind.unwrap_or(Kind::Stations) {
            Kind::Stations => generate::stations(count, stations(&args)?),
            Kind::Comments => generate::comments(count, args.keys.unwrap_or(107), args.busiest),
            Kind::Numbers => generate::numbers(count, args.keys.map_or(u32::MAX, |keys| keys - 1)),
            Kind::Checkins => {
                let Args { days, shuffled, scattered, .. } = args;
                let users = args.keys.unwrap_or(1_000_000);
                generate::checkins(count, Site { users, scattered, days, shuffled })
            }
            Kind::Documents => generate::documents(count, args.keys),
        };
        rows.seed = args.seed;
        if args.demo {
            common::note(format!("demo: {count} made-up {}", rows.what));
        }
        let threads = args.threads.unwrap_or(0).into();
        match &args.output {
            Some(path) => {
                common::write_whole(path, args.names.as_slice(), |out| rows.write(out, threads))
            }
            None => rows.write(common::stdout()?, threads),
        }
    })
}

fn stations(args: &Args) -> Result<Vec<Station>> {
    let Some(path) = &args.names else {
        return match args.keys.unwrap_or(413) {
            keys @ ..=MOST_STATIONS => Ok(generate::made_up_stations(keys as usize)),
            _ => Err(Usage(format!("--keys is at most {MOST_STATIONS} for stations")).into()),
        };
    };
    let mut stations = read_stations(path)?;
    let wanted = args.keys.map_or(stations.len().max(1), |keys| keys as usize);
    if stations.len() < wanted {
        return Err(
            format!("{}: there are only {} stations", path.display(), stations.len()).into()
        );
    }
    stations.truncate(wanted);
    Ok(stations)
}

fn read_stations(path: &Path) -> Result<Vec<Station>> {
    const UNITS_A_TENTH: i64 = 100_000_000;
    let of_chunk = |chunk: &Chunk<'_>| {
        let mut stations = Vec::new();
        chunk.for_each_batch(|rows| {
            for (name, mean) in rows.text(0).iter().zip(rows.numbers(1)) {
                let mean = (mean / UNITS_A_TENTH).clamp(-999, 999) as i16;
                stations.push(Station { name: str::from_utf8(name)?.into(), mean });
            }
            Ok(())
        })?;
        Ok(stations)
    };
    let table = Table::new([Column::text(), Column::decimal(9)]);
    Ok(Input::file(path).table(table).map_reduce(of_chunk, |mut stations, more| {
        stations.extend(more);
        stations
    })?)
}
