//! The command line.

use common::generate::MARKER;
use common::{InputArgs, PartialArgs};

/// Rank the users in a log by their comments: the count, then the distinct ones, then the latest.
#[derive(clap::Parser)]
#[command(name = "commenters", version)]
pub struct Args {
    /// How many users to print
    #[arg(long, value_name = "K", default_value_t = 10)]
    pub top: usize,
    /// What comes before `DATE TIME,USER,COMMENT`; lines without it are skipped
    #[arg(long, value_name = "TEXT", default_value = MARKER, allow_hyphen_values = true)]
    pub marker: String,
    /// Print a table for people instead of JSON
    #[arg(long)]
    pub table: bool,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub partial: PartialArgs,
}
