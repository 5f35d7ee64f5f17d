//! Is x among these two billion numbers? One bitmap answers that, and sorts them too.

#![forbid(unsafe_code)]

mod answer;
mod args;
mod save;

use std::process::ExitCode;

use args::Args;
use common::{Result, generate, sets};
use linefold::{Bitmap, Chunk, Column, Input, Table};
use save::Save;

fn one_number_a_line() -> Table {
    Table::new([Column::u32()])
}

/// The numbers in the first column of `chunk`.
fn numbers(chunk: &Chunk<'_>) -> Result<Vec<u32>> {
    let mut numbers = Vec::with_capacity(chunk.len() / 10);
    chunk.for_each_batch(|rows| {
        numbers.extend_from_slice(rows.u32s(0));
        Ok(())
    })?;
    Ok(numbers)
}

/// As [`numbers`], for a column that may have missing values, which are left out.
fn present_numbers(chunk: &Chunk<'_>) -> Result<Vec<u32>> {
    let mut numbers = Vec::with_capacity(chunk.len() / 10);
    chunk.for_each_batch(|rows| {
        numbers.extend(rows.optional_numbers(0).iter().flatten().map(|&number| number as u32));
        Ok(())
    })?;
    Ok(numbers)
}

/// Adds the numbers of `input` to `set`, a chunk's worth at a time.
fn summarise(input: Input<'_>, may_be_missing: bool, set: &Bitmap) -> Result {
    let numbers = if may_be_missing { present_numbers } else { numbers };
    Ok(input.for_each(|chunk| numbers(chunk).map(|numbers| set.insert_all(&numbers)))?)
}

fn main() -> ExitCode {
    common::main(|args: Args| {
        let (set, mut step) = (Bitmap::new(), args.partial.step("members"));
        let answers = !args.partial.partial;
        let queries = if answers { answer::queries(&args)? } else { Vec::new() };
        let save = args.save.as_deref().map(|path| Save::before_loading(path, &args.load));
        for path in args.load.iter().filter(|_| answers) {
            (&set).extend(sets::load(path)?);
        }
        let open = || args.input.open(|| generate::numbers(5_000_000, 9_999_999));
        if args.partial.merge {
            step.merge_each(open()?, |_, block| sets::add_block(&set, block))?;
        } else if !answers || args.load.is_empty() || args.has_text() {
            let table = common::table_of([(args.missing.allow_in(Column::u32()), &args.column)]);
            let input = args.table.apply(open()?, args.missing.apply(table));
            summarise(step.over(input, "")?, args.missing.is_given(), &set)?;
        }
        args.table.note_skipped();
        if !answers || args.sorted || save.is_some() {
            // These go through the whole set on one thread, which is quicker once it has been counted.
            sets::count(&set, args.input.threads())?;
        }
        if !answers {
            return step.print(|out| sets::write_blocks(out, "", &set));
        }
        if let Some(save) = save {
            save.write(&set, &[&args.input.files[..], &args.queries].concat())?;
        }
        answer::print(&set, &queries, &args)
    })
}
