//! The command line.

use common::{InputArgs, MissingArgs, PartialArgs, TableArgs};

use crate::aggregate::{AggregateArg, AggregateArgs};
use crate::condition::ConditionArg;
use crate::keys::KeyArg;
use crate::print::Output;

const COLUMNS: &str = "COL is a heading, or @N for field N, counted from 1. In JSON Lines it is a path such as repo.name. In an
access log it is client, user, time, method, path, protocol, status, bytes, referrer, agent or extra1, extra2...

Examples:
  summarize --by type --distinct repo.name events.jsonl.gz
  summarize --by status --by 'hour(time)' --sum bytes --where 'method = GET' access.log*
  summarize --by zone --by 'hour(pickup)' --count --mean fare --where 'fare > 0' trips.csv.gz";

/// Count, sum and otherwise summarize the rows of a table, JSON Lines or an access log, by any keys.
#[derive(clap::Parser)]
#[command(name = "summarize", version, after_help = COLUMNS)]
pub struct Args {
    /// Group by this text, or by number(COL), minute(COL), hour(COL), day(COL), month(COL) or year(COL)
    #[arg(long, value_name = "COL", value_parser = KeyArg::parse)]
    pub by: Vec<KeyArg>,
    /// Keep only the rows for which `COL OP VALUE` holds, where OP is =, !=, <, <=, > or >=
    #[arg(long = "where", value_name = "TEST", value_parser = ConditionArg::parse)]
    pub conditions: Vec<ConditionArg>,
    /// Print only the N groups with the largest first aggregate
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// How to print the groups [default: a table on a terminal, otherwise JSON Lines]
    #[arg(long, value_name = "FORM")]
    pub output: Option<Output>,
    /// How times are written: unix, unix-ms, or a strptime format such as %d/%m/%Y [default: the year first, or as in an access log]
    #[arg(long, value_name = "FORMAT", value_parser = crate::columns::parse_time_format)]
    pub time_format: Option<linefold::table::TimeFormat>,
    #[command(flatten)]
    pub aggregates: AggregateArgs,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub table: TableArgs,
    #[command(flatten)]
    pub missing: MissingArgs,
    #[command(flatten)]
    pub partial: PartialArgs,
}

impl Args {
    /// Adds `--count` if no aggregate is given, and an example query if there is only `--demo`.
    pub fn with_defaults(mut self) -> Self {
        if self.input.demo && self.by.is_empty() && self.aggregates.0.is_empty() {
            common::note("demo: --by borough --by 'month(pickup)' --count --mean fare --sum tip");
            self.by.extend(["borough", "month(pickup)"].into_iter().flat_map(KeyArg::parse));
            let asked = [("count", ""), ("mean", "fare"), ("sum", "tip")];
            self.aggregates
                .0
                .extend(asked.into_iter().flat_map(|(flag, text)| AggregateArg::parse(flag, text)));
        }
        if self.aggregates.0.is_empty() {
            self.aggregates.0.extend(AggregateArg::parse("count", ""));
        }
        self
    }

    /// The headings of the output: the keys, and then the aggregates.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        let keys = self.by.iter().map(|by| &by.label[..]);
        keys.chain(self.aggregates.0.iter().map(|aggregate| &aggregate.label[..]))
    }

    /// The job's name in partial results. It lists the keys and aggregates, so a merge that was given
    /// other ones refuses the lines.
    pub fn job(&self) -> String {
        let labels = serde_json::Value::from_iter(self.labels());
        format!("summarize {labels} by the first {}", self.by.len())
    }

    /// The `--where` tests as typed. All shards must have the same ones, but a merge needn't be given
    /// them.
    pub fn condition_texts(&self) -> Vec<&str> {
        self.conditions.iter().map(|condition| &condition.text[..]).collect()
    }
}
