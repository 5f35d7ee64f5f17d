//! Reads the numbers that are asked about, and prints the answers.

use std::io::Write;

use common::{Result, Usage, sets};
use linefold::Bitmap;

use crate::args::Args;

/// How many queries a thread answers at a time.
const PIECE: usize = 16 << 10;

/// The numbers that are asked about. They are read before the set is built, so that a bad one fails the
/// run at once.
pub fn queries(args: &Args) -> Result<Vec<u32>> {
    let files = &args.input.files;
    let by_default = files.is_empty() && args.load.is_empty() && !args.input.demo;
    if args.asks_on_stdin() && (by_default || files.iter().any(|path| path == "-")) {
        return Err(Usage("standard input can't be both the set and the queries".into()).into());
    }
    let mut queries = args.has.clone();
    for path in &args.queries {
        let input = common::source(path)?.threads(args.input.threads());
        args.table.apply_to_other(input, crate::one_number_a_line()).map_ordered(
            crate::numbers,
            |numbers, _| {
                queries.extend(numbers);
                Ok(())
            },
        )?;
    }
    Ok(queries)
}

pub fn print(set: &Bitmap, queries: &[u32], args: &Args) -> Result {
    if args.sorted {
        return sets::print(set, args.input.threads(), |_| true);
    }
    if args.has.is_empty() && args.queries.is_empty() {
        return Ok(writeln!(common::stdout()?, "{}", sets::count(set, args.input.threads())?)?);
    }
    let pieces: Vec<&[u32]> = queries.chunks(PIECE).collect();
    common::write_pieces(common::stdout()?, pieces.len(), args.input.threads(), |piece, out| {
        // The lookups have a loop of their own, so that the CPU can overlap their cache misses.
        let found: Vec<bool> = pieces[piece].iter().map(|&number| set.contains(number)).collect();
        for (&number, is_found) in pieces[piece].iter().zip(found) {
            out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
            out.extend_from_slice(if is_found { b"\tyes\n" } else { b"\tno\n" });
        }
    })
}
