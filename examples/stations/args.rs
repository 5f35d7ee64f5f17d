//! The command line.

use common::{InputArgs, PartialArgs, TableArgs};

/// Print the minimum, mean and maximum value for each name in rows such as `Abha;12.3`.
#[derive(clap::Parser)]
#[command(name = "stations", version)]
pub struct Args {
    /// How many decimals a value may have, and the results do
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(..=18))]
    pub decimals: u8,
    /// Drop spaces around names, except within quotes
    #[arg(long)]
    pub trim: bool,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub table: TableArgs,
    #[command(flatten)]
    pub partial: PartialArgs,
}
