//! The users who wrote the most comments, from a log of gigabytes.

#![forbid(unsafe_code)]

mod args;
mod line;
mod partial;
mod print;
mod rank;
mod summary;

use std::process::ExitCode;

use args::Args;
use common::{Result, generate};
use line::Marker;
use linefold::Input;
use partial::Finalists;
use summary::Summary;

/// Adds the comments of `input` to `summary`, and returns how many other lines there are.
fn summarise(input: Input<'_>, marker: &str, summary: &Summary) -> Result<u64> {
    let marker = Marker::new(marker);
    let skipped = input.fold(
        || 0,
        |skipped, chunk| {
            let mut comments = Vec::with_capacity(chunk.len() / 256);
            let mut read = |line| {
                match marker.fields(line).map(line::parse) {
                    Some(Ok(comment)) => comments.push(comment),
                    Some(Err(cause)) => return Err(chunk.error_at(line, cause)),
                    None => *skipped += 1,
                }
                Ok(())
            };
            let parsed = match line::cr_lines(chunk) {
                Some(mut lines) => lines.try_for_each(read),
                None => chunk.lines().try_for_each(&mut read),
            };
            // A bad name in an earlier line is reported before a line that can't be parsed.
            if parsed.is_err() || !summary.add(&comments) {
                line::check_names(chunk, &comments)?;
            }
            Ok(parsed?)
        },
        |a, b| a + b,
    )?;
    Ok(skipped)
}

fn main() -> ExitCode {
    common::main(|args: Args| {
        let input = args.input.open(|| generate::comments(200_000, 107, 0))?;
        let summary = Summary::default();
        let mut step = args.partial.step("commenters");
        let (mut finalists, mut skipped) = (Finalists::default(), 0);
        if args.partial.merge {
            finalists = partial::merge(&mut step, input, &summary, args.top)?;
        } else {
            skipped = summarise(step.over(input, &args.marker)?, &args.marker, &summary)?;
        }
        let mut parts = summary.into_parts();
        if args.input.stats && !args.partial.merge {
            let comments: u64 = parts.iter().flat_map(|part| part.counts()).sum();
            common::note(format!("{comments} comments; {skipped} other lines were skipped"));
        } else if skipped > 0 && parts.iter().all(|part| part.users.is_empty()) {
            common::note(format!("no line has the marker {:?}; see --marker", args.marker));
        }
        if args.partial.partial {
            return partial::print(step, &mut parts, finalists, &args);
        }
        let top = rank::top(&mut parts, finalists.ranks(), args.top, args.input.threads())?;
        let print = if args.table { print::table } else { print::json };
        Ok(print(&top, &mut std::io::BufWriter::new(common::stdout()?))?)
    })
}
