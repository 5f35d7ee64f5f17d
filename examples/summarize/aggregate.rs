//! The flags for aggregates, and how each takes in a batch of rows.

use clap::{Arg, ArgAction, ArgMatches, Command};
use linefold::Field;
use linefold::group::{Aggregate, Updates};
use linefold::table::{Number, Place};
use xxhash_rust::xxh3::xxh3_128;

use crate::columns::Columns;
use crate::quantile::Quantile;
use crate::state::State;
use common::parse_place;

/// Each flag that takes a value, with that value's name and its help.
const FLAGS: [(&str, &str, &str); 6] = [
    ("sum", "COL", "The sum; that of whole numbers is exact"),
    ("mean", "COL", "The mean"),
    ("min", "COL", "The least number"),
    ("max", "COL", "The greatest number"),
    ("distinct", "COL", "How many different texts there are"),
    ("quantile", "Q:COL", "The number below which a share Q lies, such as 0.99, to within 1%"),
];

/// The aggregates, in the order in which they were given. clap's derive macro would lose the order
/// between different flags, so its traits are implemented by hand.
pub struct AggregateArgs(pub Vec<AggregateArg>);

impl clap::Args for AggregateArgs {
    fn augment_args(command: Command) -> Command {
        let count = Arg::new("count").long("count").action(ArgAction::SetTrue);
        let others = FLAGS.map(|(flag, value, help)| {
            let arg =
                Arg::new(flag).long(flag).value_name(value).help(help).action(ArgAction::Append);
            arg.value_parser(move |text: &str| AggregateArg::parse(flag, text))
        });
        let command = command.next_help_heading("Aggregates, printed in the order given");
        command.arg(count.help("The number of rows; this is the default")).args(others)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for AggregateArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let count = matches.index_of("count").filter(|_| matches.get_flag("count"));
        let mut all = Vec::from_iter(count.zip(AggregateArg::parse("count", "").ok()));
        for (flag, ..) in FLAGS {
            let values = matches.get_many::<AggregateArg>(flag).into_iter().flatten().cloned();
            all.extend(matches.indices_of(flag).into_iter().flatten().zip(values));
        }
        all.sort_by_key(|&(index, _)| index);
        Ok(Self(all.into_iter().map(|(_, aggregate)| aggregate).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

/// An aggregate as it was typed.
#[derive(Clone)]
pub struct AggregateArg {
    pub label: String,
    start: State,
    place: Place,
}

impl AggregateArg {
    pub fn parse(flag: &str, text: &str) -> Result<Self, String> {
        let (start, column) = match flag {
            "count" => {
                return Ok(Self { label: flag.into(), start: State::Count(0), place: Place::Next });
            }
            "sum" => (State::Sum(Default::default()), text),
            "mean" => (State::Mean(Default::default(), 0), text),
            "min" => (State::Min(None), text),
            "max" => (State::Max(None), text),
            "distinct" => (State::Distinct(Default::default()), text),
            _ => {
                let parts = text
                    .split_once(':')
                    .and_then(|(share, column)| Some((share.parse().ok()?, column)));
                let (share, column) = parts
                    .filter(|(share, _)| (0.0..=1.0).contains(share))
                    .ok_or("expected a share from 0 to 1 and a column, such as 0.99:bytes")?;
                (State::Quantile(Box::new(Quantile::new(share))), column)
            }
        };
        Ok(Self { label: format!("{flag}({text})"), start, place: parse_place(column)? })
    }

    pub fn declare(&self, columns: &mut Columns) -> Aggregator {
        let input = match self.start {
            State::Count(_) => Operand::Rows,
            State::Distinct(_) => Operand::Text(columns.text(&self.place)),
            _ => Operand::Numbers(columns.number(&self.place)),
        };
        Aggregator { start: self.start.clone(), input }
    }
}

/// An aggregate of a declared column.
#[derive(Clone)]
pub struct Aggregator {
    start: State,
    input: Operand,
}

#[derive(Clone, Copy)]
enum Operand {
    Rows,
    Text(Field<Option<String>>),
    Numbers(Field<Option<Number>>),
}

impl Aggregate for Aggregator {
    type State = State;

    fn start(&self) -> State {
        self.start.clone()
    }

    fn update(&self, groups: &mut impl Updates<State>) {
        match self.input {
            Operand::Rows => groups.each_row(|state, _| state.add_row()),
            Operand::Text(field) => {
                groups.each_value(field, |state, text| state.add_hash(xxh3_128(text.as_bytes())))
            }
            // The commonest aggregate gets a loop of its own, which need not choose among the others.
            Operand::Numbers(field) if matches!(self.start, State::Sum(_)) => groups.each_value(
                field,
                #[inline(always)]
                |state, number| {
                    if let State::Sum(sum) = state {
                        sum.add_number(number);
                    }
                },
            ),
            Operand::Numbers(field) => groups.each_value(
                field,
                #[inline(always)]
                |state, number| state.add_number(number),
            ),
        }
    }
}
