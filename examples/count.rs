//! Counts records: `wc -l` on every core, for any framing and compression.

#![forbid(unsafe_code)]

use std::io::Write;
use std::process::ExitCode;

use common::{FramingArgs, InputArgs, generate};

/// Print the total number of records.
#[derive(clap::Parser)]
#[command(name = "count", version)]
struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    framing: FramingArgs,
}

fn main() -> ExitCode {
    common::main(|args: Args| {
        let input = args.input.open(|| generate::demo_stations(1_000_000))?;
        let records = args.framing.apply(input).count()?;
        Ok(writeln!(std::io::stdout(), "{records}")?)
    })
}
