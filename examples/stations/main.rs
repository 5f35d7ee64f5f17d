//! The One Billion Row Challenge: the minimum, mean and maximum of each name's values.

#![forbid(unsafe_code)]

mod args;
mod partial;
mod print;

use std::process::ExitCode;

use args::Args;
use common::generate;
use linefold::{Column, Input, KeyMap, Summary, Table};

fn summarise(input: Input<'_>) -> Result<KeyMap<Summary>, linefold::Error> {
    input.fold(
        KeyMap::new,
        |stations, chunk| {
            chunk.for_each_batch(|rows| rows.group(0, stations, rows.numbers(1), Summary::add))
        },
        KeyMap::merge,
    )
}

fn main() -> ExitCode {
    common::main(|args: Args| {
        let demo = || generate::demo_stations(10_000_000);
        let table = Table::new([Column::key(), Column::decimal(args.decimals)]).trim(args.trim);
        let mut step = args.partial.step(format!("stations --decimals {}", args.decimals));
        let input = args.input.open(demo)?;
        let stations = match args.partial.merge {
            true => partial::merge(&mut step, input)?,
            false => summarise(step.over(args.table.apply(input, table), "")?)?,
        };
        args.table.note_skipped();
        if args.partial.partial {
            return partial::print(step, &stations);
        }
        Ok(print::print(&stations, args.decimals, common::stdout()?)?)
    })
}
