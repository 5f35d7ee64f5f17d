//! The command line.

use std::path::PathBuf;

use common::TableArgs;

/// Write made-up input for the other programs. The same seed gives the same bytes.
#[derive(clap::Parser)]
#[command(name = "generate", version)]
pub struct Args {
    /// What to write
    #[arg(required_unless_present = "demo")]
    pub kind: Option<Kind>,
    /// How many rows to write
    #[arg(long, value_name = "N", required_unless_present = "demo", value_parser = clap::value_parser!(u64).range(..=100_000_000_000))]
    pub rows: Option<u64>,
    /// Picks the random rows
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub seed: u64,
    /// How many distinct keys to draw from [default: 413 stations, 107 commenters, every u32, a million users who check in, 1000 repositories, 50,000 clients]
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(1..))]
    pub keys: Option<u32>,
    /// Take the stations from these `name;mean` lines
    #[arg(long, value_name = "FILE")]
    pub names: Option<PathBuf>,
    /// Let one user write this share of the comments
    #[arg(long, value_name = "PERCENT", default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=100))]
    pub busiest: u8,
    /// How many days the check-ins cover, from 2026-02-01 on
    #[arg(long, value_name = "N", default_value_t = 28, value_parser = clap::value_parser!(u16).range(1..))]
    pub days: u16,
    /// Write the check-ins in no order, rather than by date
    #[arg(long)]
    pub shuffled: bool,
    /// Spread the ids of those who check in over all of u32
    #[arg(long)]
    pub scattered: bool,
    /// Write this file instead of standard output, which is `-`
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// How many threads to use [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Show ten rows
    #[arg(long, conflicts_with = "rows")]
    pub demo: bool,
    #[command(flatten)]
    pub table: TableArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Kind {
    /// Rows `name;12.3`, for `stations`
    Stations,
    /// Log lines with a time, a user and a comment, for `commenters`
    Comments,
    /// One number a line, for `members`
    Numbers,
    /// Rows `42,2026-02-03`, for `checkins`
    Checkins,
    /// A CSV of taxi trips with 19 columns, for `summarize`
    Trips,
    /// JSON Lines, for `bulk`; with --keys their ids repeat
    Documents,
    /// Nested JSON Lines with optional fields, for `summarize`
    Events,
    /// A web server's access log, for `summarize`
    Requests,
}
