//! The stations to draw from: made up, or read from `--names`.

use std::collections::HashSet;
use std::path::Path;

use common::generate::{self, Station};
use common::{Result, TableArgs, Usage, in_file};
use linefold::{Chunk, Column, Table};

use crate::args::Args;

const MAX_MADE_UP: u32 = 20_000_000;
/// How many decimals a mean may have, though only its tenths are used.
const DECIMALS: u8 = 15;
const UNITS_PER_TENTH: i64 = 10_i64.pow(DECIMALS as u32 - 1);

pub fn stations(args: &Args) -> Result<Vec<Station>> {
    let Some(path) = &args.names else {
        return match args.keys.unwrap_or(413) {
            keys @ ..=MAX_MADE_UP => Ok(generate::made_up_stations(keys as usize)),
            _ => Err(Usage(format!("--keys is at most {MAX_MADE_UP} for stations")).into()),
        };
    };
    let mut stations = read(path, &args.table)?;
    let wanted = args.keys.map_or(stations.len().max(1), |keys| keys as usize);
    if stations.len() < wanted {
        let found = stations.len();
        return Err(
            in_file(path)(format!("found {found} distinct names, and need {wanted}")).into()
        );
    }
    stations.truncate(wanted);
    Ok(stations)
}

/// Reads `name;mean` rows. If a name is repeated, its first mean counts.
fn read(path: &Path, flags: &TableArgs) -> Result<Vec<Station>> {
    let table = Table::new([Column::text(), Column::decimal(DECIMALS)]);
    let (mut stations, mut seen) = (Vec::new(), HashSet::new());
    flags.apply(common::source(path)?, table).map_ordered(stations_in, |more, _| {
        stations.extend(more.into_iter().filter(|station| seen.insert(station.name.clone())));
        Ok(())
    })?;
    flags.note_skipped();
    Ok(stations)
}

fn stations_in(chunk: &Chunk<'_>) -> Result<Vec<Station>> {
    let mut stations = Vec::new();
    chunk.for_each_batch(|rows| {
        for (name, mean) in rows.text(0).iter().zip(rows.numbers(1)) {
            let mean = (mean / UNITS_PER_TENTH).clamp(-999, 999) as i16;
            stations.push(Station { name: as_field(str::from_utf8(name)?), mean });
        }
        Ok(())
    })?;
    Ok(stations)
}

/// `name`, in quotes if a row would otherwise be read differently.
fn as_field(name: &str) -> String {
    match name.contains([';', '\r', '\n']) || name.trim_start().starts_with('"') {
        true => format!("\"{}\"", name.replace('"', "\"\"")),
        false => name.into(),
    }
}
