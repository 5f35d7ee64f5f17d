//! The users who wrote the most comments, from a log of gigabytes.

#![forbid(unsafe_code)]

mod args;
mod partial;
mod print;
mod rank;
mod summary;

use std::process::ExitCode;

use args::Args;
use common::{Result, dates, generate};
use linefold::{Input, bail, excerpt};
use memchr::{memchr, memmem};
use summary::{Comment, Summary};

/// Adds the comments of `input` to `summary`, and returns how many other lines there are.
fn summarise(input: Input<'_>, marker: &str, summary: &Summary) -> Result<u64> {
    let finder = memmem::Finder::new(marker);
    let skipped = input.fold(
        || 0,
        |skipped, chunk| {
            let mut comments = Vec::new();
            for line in chunk.lines() {
                let Some(at) = finder.find(line) else {
                    *skipped += 1;
                    continue;
                };
                let fields = &line[at + marker.len()..];
                comments.push(parse(fields).map_err(|cause| chunk.error_at(line, cause))?);
            }
            summary.add(&comments);
            Ok(())
        },
        |a, b| a + b,
    )?;
    Ok(skipped)
}

/// Reads `2022-09-09 20:36:37,user,comment`.
fn parse(fields: &[u8]) -> Result<(&str, Comment)> {
    let split = |text| memchr(b',', text).map(|at| <[u8]>::split_at(text, at));
    let Some((time, (name, text))) =
        split(fields).and_then(|(time, rest)| Some((time, split(&rest[1..])?)))
    else {
        bail!("expected a time, a user and a comment in \"{}\"", excerpt(fields))
    };
    let Some(time) = dates::parse_date_time(time) else {
        bail!("\"{}\" is not a time such as 2022-09-09 20:36:37", excerpt(time))
    };
    let Ok(name) = str::from_utf8(name) else { bail!("\"{}\" is not UTF-8", excerpt(name)) };
    Ok((name, Comment::new(time, &text[1..])))
}

fn main() -> ExitCode {
    common::main(|args: Args| {
        let input = args.input.open(|| generate::comments(200_000, 107, 0))?;
        let summary = Summary::default();
        let mut step = args.partial.step("commenters");
        let (finalists, skipped) = match args.partial.merge {
            true => (partial::merge(&mut step, input, &summary, args.top)?, 0),
            false => (
                Default::default(),
                summarise(step.over(input, &args.marker)?, &args.marker, &summary)?,
            ),
        };
        let mut parts = summary.into_parts();
        if args.input.stats && !args.partial.merge {
            let comments: u64 = parts.iter().flat_map(|part| part.counts()).sum();
            common::note(format!("{comments} comments; {skipped} other lines were skipped"));
        } else if skipped > 0 && parts.iter().all(|part| part.users.is_empty()) {
            common::note(format!("no line has the marker {:?}; see --marker", args.marker));
        }
        if args.partial.partial {
            return partial::print(step, &mut parts, finalists, args.partial.whole_keys, args.top);
        }
        let top = rank::top(&mut parts, finalists.ranks(), args.top);
        let print = if args.table { print::table } else { print::json };
        Ok(print(&top, &mut std::io::BufWriter::new(common::stdout()?))?)
    })
}
