//! The One Billion Row Challenge: the minimum, mean and maximum of each name's values.

#![forbid(unsafe_code)]

mod args;
mod partial;
mod print;

use std::process::ExitCode;

use args::Args;
use common::{Result, Step, generate};
use linefold::{Groups, Input, Summary, Table};

/// Each name's values, in units of their last decimal.
type Stations = Groups<String, Summary>;

fn summarise(args: &Args, step: &mut Step<'_>, input: Input<'_>) -> Result<Stations> {
    let [key, value] = common::places([&args.key, &args.value]);
    let mut table = args.missing.apply(Table::delimited().multiline(false).trim(args.trim));
    let name = table.text(key);
    if args.missing.is_given() {
        let value = table.optional().decimal(value, args.decimals);
        return Ok(step
            .over(args.table.apply(input, table), "")?
            .group_by(name, value.summary())?);
    }
    let value = table.decimal(value, args.decimals);
    Ok(step.over(args.table.apply(input, table), "")?.group_by(name, value.summary())?)
}

fn main() -> ExitCode {
    common::main(|args: Args| {
        let demo = || generate::demo_stations(10_000_000);
        let input = args.input.open(demo)?;
        let mut step = args.partial.step(format!("stations --decimals {}", args.decimals));
        let stations = match args.partial.merge {
            true => partial::merge(&mut step, input)?,
            false => summarise(&args, &mut step, input)?,
        };
        args.table.note_skipped();
        if args.partial.partial {
            return partial::print(step, &stations);
        }
        Ok(print::print(&stations, args.decimals, common::stdout()?)?)
    })
}
