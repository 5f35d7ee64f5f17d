//! Divides a file into ranges of whole records, for workers elsewhere.

#![forbid(unsafe_code)]

use std::collections::HashSet;
use std::io::{BufWriter, Write};
use std::process::ExitCode;

use common::{FramingArgs, InputArgs, Usage, generate};

/// Print adjacent ranges `START END` of the file's uncompressed bytes, each of whole records.
#[derive(clap::Parser)]
#[command(name = "plan", version)]
struct Args {
    /// How many ranges to print; some may be empty
    #[arg(long, value_name = "N", required_unless_present_any = ["demo", "write_index"], value_parser = clap::value_parser!(u32).range(1..=1 << 24))]
    parts: Option<u32>,
    /// Write FILE.lfi beside each gzip file, so that later reads are faster and can start anywhere
    #[arg(long, requires = "files", conflicts_with = "demo")]
    write_index: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    framing: FramingArgs,
}

fn main() -> ExitCode {
    common::main(|args: Args| {
        if args.input.files.len() > 1 && args.parts.is_some() {
            return Err(Usage("a plan is of one file".into()).into());
        }
        if args.input.shard.is_some() {
            return Err(Usage("a plan is of a whole file, so it takes no --shard".into()).into());
        }
        if args.write_index {
            if args.input.has_urls() {
                return Err(
                    "an index is written beside a local file; upload the two together".into()
                );
            }
            common::clean_up_on_signal();
            let files = &args.input.files;
            // A pattern such as `*` also matches the indexes that an earlier run wrote, so skip those.
            let indexes: HashSet<_> =
                files.iter().map(|it| it.with_added_extension("lfi")).collect();
            for file in files.iter().filter(|&file| !indexes.contains(file)) {
                linefold::write_gzip_index(file)?;
            }
            if args.parts.is_none() {
                return Ok(());
            }
        }
        let input = args.input.open(|| generate::demo_stations(1_000_000))?;
        let ranges = args.framing.apply(input).plan_aligned(args.parts.unwrap_or(4) as usize)?;
        let mut out = BufWriter::new(common::stdout()?);
        for range in ranges {
            writeln!(out, "{} {}", range.start, range.end)?;
        }
        Ok(out.flush()?)
    })
}
