//! The command line.

use common::{InputArgs, MissingArgs, PartialArgs, TableArgs, parse_place};
use linefold::table::Place;

/// Print the minimum, mean and maximum value for each name in rows such as `Abha;12.3`.
#[derive(clap::Parser)]
#[command(name = "stations", version)]
pub struct Args {
    /// The column of names in a wider file: a heading, or @N for field N [default: @1]
    #[arg(long, value_name = "COL", value_parser = parse_place)]
    pub key: Option<Place>,
    /// The column of values in a wider file [default: @2]
    #[arg(long, value_name = "COL", value_parser = parse_place)]
    pub value: Option<Place>,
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
    pub missing: MissingArgs,
    #[command(flatten)]
    pub partial: PartialArgs,
}
