//! The tutorial's steps toward a total for each town. Each prints the number of towns and one total.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use linefold::{Input, Table};

use crate::{Job, Result, print};

pub const JOBS: &[Job] = &[
    ("tutorial-serial", serial),
    ("tutorial-map-reduce", map_reduce),
    ("tutorial-fold", fold),
    ("tutorial-columns", columns),
];

type Totals = HashMap<String, i64>;

fn add(totals: &mut Totals, line: &str) -> Result {
    let (town, amount) = line.split_once(';').ok_or("no separator")?;
    *totals.entry(town.to_owned()).or_insert(0) += (amount.parse::<f64>()? * 10.0).round() as i64;
    Ok(())
}

fn merge(mut totals: Totals, more: Totals) -> Totals {
    more.into_iter().for_each(|(town, sum)| *totals.entry(town).or_insert(0) += sum);
    totals
}

fn report(totals: Totals) -> Result {
    print(format_args!("{} {:?}", totals.len(), totals.values().max()))
}

fn serial(path: &Path) -> Result {
    let mut totals = Totals::new();
    BufReader::new(File::open(path)?).lines().try_for_each(|line| add(&mut totals, &line?))?;
    report(totals)
}

fn map_reduce(path: &Path) -> Result {
    let of_chunk = |chunk: &linefold::Chunk<'_>| {
        let mut totals = Totals::new();
        chunk.records().try_for_each(|line| add(&mut totals, line.text()?)).map(|()| totals)
    };
    report(Input::file(path).map_reduce(of_chunk, merge)?)
}

fn fold(path: &Path) -> Result {
    report(Input::file(path).records().fold(
        Totals::new,
        |totals, line| add(totals, line.text()?),
        merge,
    )?)
}

fn columns(path: &Path) -> Result {
    let mut table = Table::delimited();
    let (town, tenths) = (table.text(0), table.decimal(1, 1));
    let totals = Input::file(path).table(table).group_by(town, tenths.sum())?;
    print(format_args!("{} {:?}", totals.len(), totals.iter().map(|(_, total)| total).max()))
}
