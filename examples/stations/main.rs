//! The One Billion Row Challenge: the minimum, mean and maximum of each name's values.

#![forbid(unsafe_code)]

mod args;
mod partial;
mod print;

use std::process::ExitCode;

use args::Args;
use common::generate;
use linefold::{Column, Input, KeyMap, Summary};

fn summarise(input: Input<'_>) -> Result<KeyMap<Summary>, linefold::Error> {
    input.fold(
        KeyMap::new,
        |stations, chunk| {
            chunk.for_each_batch(|rows| rows.group(0, stations, rows.numbers(1), Summary::add))
        },
        KeyMap::merge,
    )
}

/// The same for values that may be missing. A name that has none is left out.
fn summarise_present(input: Input<'_>) -> Result<KeyMap<Summary>, linefold::Error> {
    let add = |summary: &mut Summary, value: Option<i64>| summary.extend(value);
    let mut stations = input.fold(
        KeyMap::new,
        |stations, chunk| {
            chunk.for_each_batch(|rows| rows.group(0, stations, rows.optional_numbers(1), add))
        },
        KeyMap::merge,
    )?;
    stations.retain(|_, summary| summary.count() > 0);
    Ok(stations)
}

fn main() -> ExitCode {
    common::main(|args: Args| {
        let demo = || generate::demo_stations(10_000_000);
        let value = args.missing.allow_in(Column::decimal(args.decimals));
        let table = common::table_of([(Column::key(), &args.key), (value, &args.value)]);
        let table = args.missing.apply(table).trim(args.trim);
        let summarise = if args.missing.is_given() { summarise_present } else { summarise };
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
