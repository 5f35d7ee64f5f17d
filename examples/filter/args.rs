//! The command line.

use common::{FramingArgs, InputArgs};

pub const DEMO_REGEX: &str = r";-4\d\.";

/// Print the records that match, unchanged and in input order.
#[derive(clap::Parser)]
#[command(name = "filter", version)]
pub struct Args {
    /// What to look for in each record, which it sees without its terminator
    #[arg(required_unless_present = "demo")]
    pub regex: Option<String>,
    /// Put each record's line number in front of it
    #[arg(short = 'n', long)]
    pub line_number: bool,
    /// Put each record's path in front of it
    #[arg(short = 'H', long)]
    pub with_filename: bool,
    /// Match letters in either case
    #[arg(short, long)]
    pub ignore_case: bool,
    /// Stop at the earliest match
    #[arg(long)]
    pub first: bool,
    /// Print only the first of each record; an empty REGEX matches them all
    #[arg(long, conflicts_with = "shard")]
    pub unique: bool,
    /// Compress the output, as BGZF that any gzip tool reads
    #[arg(long)]
    pub gzip: bool,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub framing: FramingArgs,
}
