//! Prints the records that match a pattern, in input order: grep on every core.

#![forbid(unsafe_code)]

mod args;
mod pattern;

use std::process::ExitCode;

use args::Args;
use common::{Result, generate};
use linefold::{Chunk, Output, Record};
use pattern::Pattern;

fn main() -> ExitCode {
    common::main(|mut args: Args| {
        args.input.prints_as_it_goes = true;
        let pattern =
            Pattern::new(args.regex.as_deref().unwrap_or(args::DEMO_REGEX), args.ignore_case)?;
        let input = args.input.open(|| generate::demo_stations(1_000_000))?;
        let input = args.framing.apply(input);
        let stdout = common::stdout()?;
        let output = if args.gzip { Output::gzip(stdout) } else { stdout.into() };

        if args.first {
            let header = std::sync::OnceLock::new();
            let first = input.find_first(|chunk| {
                if !header_of(chunk).is_empty() {
                    let mut out = Vec::new();
                    print_header(&args, chunk, &mut out);
                    header.get_or_init(|| out);
                }
                let mut out = Vec::new();
                pattern.for_each_match(chunk, 1, |record| print(&args, record, &mut out))?;
                Ok(Some(out).filter(|out| !out.is_empty()))
            })?;
            let text = [header.into_inner(), first].map(Option::unwrap_or_default).concat();
            return Ok(output.write_all(&text)?);
        }
        if args.unique {
            return Ok(input.write_distinct(output, |chunk, out| {
                print_header(&args, chunk, out.unkeyed());
                pattern.for_each_match(chunk, usize::MAX, |record| {
                    print(&args, record, out.piece(record))
                })
            })?);
        }
        input.write_ordered(output, |chunk, out| {
            print_header(&args, chunk, out);
            pattern.for_each_match(chunk, usize::MAX, |record| print(&args, record, out))
        })?;
        Ok(())
    })
}

/// The header to print before this chunk's records. It is empty except in the first file's first chunk.
fn header_of<'c>(chunk: &'c Chunk<'_>) -> &'c [u8] {
    if chunk.file_index() == 0 && chunk.is_first() { chunk.header() } else { &[] }
}

fn print_header(args: &Args, chunk: &Chunk<'_>, out: &mut Vec<u8>) {
    let (header, terminator) = (header_of(chunk), args.framing.terminator());
    out.extend_from_slice(header);
    if !header.is_empty() && chunk.is_empty() && !header.ends_with(terminator) {
        out.extend_from_slice(terminator);
    }
}

fn print(args: &Args, record: Record<'_>, out: &mut Vec<u8>) -> Result {
    if let Some(path) = record.chunk().path().filter(|_| args.with_filename) {
        out.extend_from_slice(path.as_os_str().as_encoded_bytes());
        out.push(b':');
    }
    if args.line_number {
        out.extend_from_slice(itoa::Buffer::new().format(record.line()?).as_bytes());
        out.push(b':');
    }
    out.extend_from_slice(&record);
    out.extend_from_slice(match record.terminator() {
        [] => args.framing.terminator(),
        terminator => terminator,
    });
    Ok(())
}
