//! The command line.

use std::path::PathBuf;

use common::{InputArgs, MissingArgs, PartialArgs, TableArgs, parse_place};
use linefold::table::Place;

/// Keep a set of numbers from 0 to 4294967295, one a line, and print how many are distinct.
#[derive(clap::Parser)]
#[command(name = "members", version)]
pub struct Args {
    /// The column of numbers in a wider file: a heading, or @N for field N
    #[arg(long, value_name = "COL", value_parser = parse_place)]
    pub column: Option<Place>,
    /// Print whether N is in the set; may be repeated
    #[arg(long, value_name = "N")]
    pub has: Vec<u32>,
    /// Print whether each number in FILE is in the set, after those of --has; may be repeated
    #[arg(long, value_name = "FILE")]
    pub queries: Vec<PathBuf>,
    /// Print the set in ascending order
    #[arg(long, conflicts_with_all = ["has", "queries"])]
    pub sorted: bool,
    /// Write the set to FILE in the portable Roaring format
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// Add a set in that format; may be repeated
    #[arg(long, value_name = "FILE")]
    pub load: Vec<PathBuf>,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub table: TableArgs,
    #[command(flatten)]
    pub missing: MissingArgs,
    #[command(flatten)]
    pub partial: PartialArgs,
}

impl Args {
    /// Whether there are numbers to read besides those of `--load`.
    pub fn has_text(&self) -> bool {
        let only_queries = self.asks_on_stdin() && self.input.files.is_empty() && !self.input.demo;
        self.input.is_given() && !only_queries
    }

    pub fn asks_on_stdin(&self) -> bool {
        self.queries.iter().any(|path| path == "-")
    }
}
