//! Counts, sums and other aggregates of a table's rows, by any keys.
//!
//! Each `--by`, aggregate and `--where` is first parsed from the command line, and then declares the
//! column that it reads in `Columns`. The library groups the rows, and each group keeps one `State` for
//! each aggregate.

#![forbid(unsafe_code)]

mod aggregate;
mod args;
mod columns;
mod condition;
mod keys;
mod partial;
mod print;
mod quantile;
mod state;

use std::process::ExitCode;

use aggregate::Aggregator;
use args::Args;
use columns::Columns;
use common::{Result, generate};
use condition::Condition;
use linefold::group::{Aggregate, AnyKey, AnyValue};
use linefold::{Groups, Input, Table};
use state::State;

/// The result, where `S` holds one [`State`] for each aggregate.
type Summaries<S> = Groups<Vec<AnyValue<'static>>, S>;

fn main() -> ExitCode {
    common::main(|args: Args| {
        let args = args.with_defaults();
        let mut columns =
            Columns::new(args.missing.apply(Table::any_format()), args.time_format.clone());
        let keys = args.by.iter().map(|by| by.declare(&mut columns)).collect();
        let aggregates: Vec<_> =
            args.aggregates.0.iter().map(|it| it.declare(&mut columns)).collect();
        let conditions = args.conditions.iter().map(|it| it.declare(&mut columns));
        let conditions = conditions.collect::<Result<_>>()?;
        let mut input = args.input.open(|| generate::trips(1_000_000))?;
        if !args.partial.merge {
            input = args.table.apply(input, columns.into_table());
        }
        // An array of one state is stored in the map itself, where a `Vec` would take an allocation for
        // each group. That matters when there are millions of groups.
        match <[Aggregator; 1]>::try_from(aggregates) {
            Ok(one) => run(&args, input, keys, conditions, one),
            Err(several) => run(&args, input, keys, conditions, several),
        }
    })
}

fn run<A: Aggregate<State: AsRef<[State]> + AsMut<[State]> + Sync> + Clone>(
    args: &Args,
    input: Input<'_>,
    keys: Vec<AnyKey>,
    conditions: Vec<Condition>,
    aggregates: A,
) -> Result {
    let mut step = args.partial.step(args.job());
    let mut groups = if args.partial.merge {
        partial::merge(&mut step, input, keys.len(), &aggregates)?
    } else {
        let rows = step.over(input, &format!("{:?}", args.condition_texts()))?.rows();
        let rows = conditions.into_iter().fold(rows, |rows, condition| condition.apply(rows));
        rows.group_by(keys, aggregates.clone())?
    };
    args.table.note_skipped();
    if args.partial.partial {
        return partial::print(step, &groups);
    }
    if args.by.is_empty() {
        // Without `--by` there is always one line of output, even if there were no rows.
        groups.add(Vec::new(), aggregates.start());
    }
    let first = |states: &A::State| states.as_ref()[0].value();
    let groups = args.top.map_or_else(|| groups.sorted(), |count| groups.top(count, first));
    let rows: Vec<_> = groups.into_iter().map(|(key, states)| (key, states.as_ref())).collect();
    print::print(args, &rows)
}
