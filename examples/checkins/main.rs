//! Who checked in on which day, as one bitmap of users for each day.

#![forbid(unsafe_code)]

mod answer;
mod args;
mod calendar;
mod days;
mod format;
mod gathered;
mod store;

use std::process::ExitCode;

use args::Args;
use common::{Result, generate};
use days::Days;
use format::DateFormat;
use gathered::Gathered;
use linefold::{Column, Input};
use store::History;

/// Adds the check-ins of `input` to `days`.
fn summarise(input: Input<'_>, format: &DateFormat, may_lack_user: bool, days: &Days) -> Result {
    let rest = input.fold(
        Gathered::default,
        |gathered, chunk| {
            if gathered.is_full() {
                std::mem::take(gathered).flush(days);
            }
            chunk.for_each_batch(|rows| gathered.add(rows, format, may_lack_user))
        },
        |gathered, other| {
            other.flush(days);
            gathered
        },
    )?;
    rest.flush(days);
    Ok(())
}

fn main() -> ExitCode {
    common::main(|args: Args| {
        let (days, mut step) = (Days::default(), args.partial.step("checkins"));
        let answers = !args.partial.partial;
        let load = if answers { &args.load[..] } else { &[] };
        let mut history = History::open(load, args.save.as_deref())?;
        let site = generate::Site { users: 100_000, scattered: false, days: 59, shuffled: true };
        let open = || args.input.open(|| generate::checkins(3_000_000, site));
        if args.partial.merge {
            step.merge_each(open()?, |key, block| days.add_block(key, block))?;
        } else if load.is_empty() || args.input.is_given() {
            let format = args.date_format.clone().unwrap_or_default();
            let user = args.missing.allow_in(Column::u32());
            let columns = [(user, &args.user_column), (Column::bytes(), &args.date_column)];
            let input = args.table.apply(open()?, args.missing.apply(common::table_of(columns)));
            let input = step.over(input, &format!("{format:?}"))?;
            summarise(input, &format, args.missing.is_given(), &days)?;
            args.table.note_skipped();
        }
        if !answers {
            return step.print(|out| days.write_blocks(out));
        }
        history.add(days.into_sets());
        if let Some(folder) = &args.save {
            history.save(folder, &args.input.files)?;
        }
        answer::print(history, &args)
    })
}
