//! Who checked in on which day, as one bitmap of users for each day.

#![forbid(unsafe_code)]

mod answer;
mod args;
mod calendar;
mod days;
mod format;
mod store;

use std::process::ExitCode;

use args::Args;
use common::{Result, generate};
use days::Days;
use format::{DateFormat, SHORT, without_time};
use jiff::civil::Date;
use linefold::{Column, Input, KeyMap, Rows, Table};
use store::History;

/// How many rows a worker gathers before it adds them, so that each day gets many at a time.
const GATHERED: usize = 128 << 10;

/// A worker's rows, by the text of their date. Each text is parsed once.
#[derive(Default)]
struct Gathered {
    days: KeyMap<(Option<Date>, Vec<u32>)>,
    rows: usize,
}

impl Gathered {
    fn add(&mut self, rows: &Rows<'_>, format: &DateFormat) -> Result {
        let (users, dates, mut bad) = (rows.u32s(0), rows.text(1), Vec::new());
        let mut add = |(date, gathered): &mut (Option<Date>, Vec<u32>), row: usize| {
            if date.is_none() {
                match format.parse(without_time(&dates[row])) {
                    Ok(parsed) => *date = Some(parsed),
                    Err(cause) => return bad.push((row, cause)),
                }
            }
            gathered.push(users[row]);
        };
        if dates[0].len() <= SHORT {
            self.days.update_rows(dates, |day, _, row| add(day, row));
        } else {
            self.days.update_from(dates.iter().map(without_time).zip(0..), add);
        }
        self.rows += rows.len();
        bad.into_iter().try_for_each(|(row, cause)| rows.reject(row, cause))
    }

    fn flush(self, days: &Days) {
        for (date, users) in self.days.values() {
            date.inspect(|&date| days.add(date, users));
        }
    }
}

/// Adds the check-ins of `input` to `days`.
fn summarise(input: Input<'_>, format: &DateFormat, days: &Days) -> Result {
    let rest = input.fold(
        Gathered::default,
        |gathered, chunk| {
            if gathered.rows >= GATHERED {
                std::mem::take(gathered).flush(days);
            }
            chunk.for_each_batch(|rows| gathered.add(rows, format))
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
            let input = args.table.apply(open()?, Table::new([Column::u32(), Column::bytes()]));
            summarise(step.over(input, &format!("{format:?}"))?, &format, &days)?;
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
