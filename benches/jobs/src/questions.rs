//! Typed questions of a table, distinct lines and word counts, each as a user would write it.

use std::io::Write;
use std::path::Path;

use fastrand::Rng;
use linefold::table::TimeUnit;
use linefold::{Input, KeyMap, Table, Time, group, words};

use crate::data::write;
use crate::{Job, Result, print};

pub const JOBS: &[Job] = &[
    ("make-long-floats", |path| {
        write(path, 11_000_001, |out, rng, row| match row {
            0 => writeln!(out, "key,value"),
            _ => writeln!(out, "sensor-{},{}", rng.u16(..1000), (rng.f64() - 0.3) * 1000.0),
        })
    }),
    ("make-repeated-lines", |path| {
        write(path, 4_000_000, |out, rng, row| {
            // Half the lines are new, and the others repeat one of those.
            let id = if row % 2 == 0 { row / 2 } else { rng.u64(..2_000_000) };
            let (user, page) =
                (Rng::with_seed(id).u32(..), Rng::with_seed(id).u64(..) >> (id % 40));
            writeln!(out, "event={id} user={user} action=view page=/catalogue/{page}")
        })
    }),
    ("make-prose", |path| {
        write(path, 4_000_000, |out, rng, _| {
            (0..rng.u8(6..18)).try_for_each(|_| write_word(out, rng, b' '))?;
            write_word(out, rng, b'\n')
        })
    }),
    ("trips-report", trips_report),
    ("trips-by-hour", |path| {
        let mut trips = Table::delimited();
        let (pickup, total) = (trips.time("pickup"), trips.float("total"));
        let sums = Input::file(path).table(trips).group_by(pickup.hour(), total.sum())?;
        print_rows(
            sums.sorted()
                .iter()
                .map(|(hour, sum)| format!("{},{sum}", hour.display(TimeUnit::Hour))),
        )
    }),
    ("trips-by-zone", |path| sum_floats(path, "zone", "total")),
    ("sum-floats", |path| sum_floats(path, "key", "value")),
    ("top-keys-2-threads", |path| top_keys(Input::file(path).threads(2))),
    ("top-keys-64-threads", |path| top_keys(Input::file(path).threads(64))),
    ("distinct-lines", |path| {
        Ok(Input::file(path).write_distinct(std::io::stdout(), |chunk, out| {
            for line in chunk.lines() {
                let piece = out.piece(line);
                piece.extend_from_slice(line);
                piece.push(b'\n');
            }
            Ok(())
        })?)
    }),
    ("count-words", |path| {
        let counts = Input::file(path).fold(
            KeyMap::<u64>::new,
            |counts, chunk| {
                counts.update_within(chunk, words(chunk), |count| *count += 1);
                Ok(())
            },
            KeyMap::merge,
        )?;
        print(format!("{} {}", counts.len(), counts.values().iter().max().unwrap_or(&0)))
    }),
];

fn sum_floats(path: &Path, key: &str, value: &str) -> Result {
    let mut table = Table::delimited();
    let (key, value) = (table.text(key), table.float(value));
    let sums = Input::file(path).table(table).group_by(key, value.sum())?;
    print_rows(sums.sorted().iter().map(|(key, sum)| format!("{key},{sum}")))
}

fn trips_report(path: &Path) -> Result {
    let mut trips = Table::delimited();
    let (pickup, borough, payment) =
        (trips.time("pickup"), trips.text("borough"), trips.text("payment"));
    let (fare, tip) = (trips.float("fare"), trips.float("tip"));
    let (distance, total) = (trips.float("distance"), trips.float("total"));
    let since: Time = "2026-01-15".parse()?;
    let report = Input::file(path).table(trips).filter(|row| row[pickup] >= since).group_by(
        (borough, payment),
        (group::count(), fare.sum(), tip.summary(), distance.summary(), total.summary()),
    )?;
    print_rows(report.sorted().iter().map(
        |((borough, payment), (count, fares, tips, distances, totals))| {
            let [tip, distance, total] =
                [tips.mean(), distances.mean(), totals.max()].map(|it| it.unwrap_or(0.0));
            format!("{borough},{payment},{count},{fares},{tip},{distance},{total}")
        },
    ))
}

fn top_keys(input: Input<'_>) -> Result {
    let mut table = Table::delimited();
    let (key, value) = (table.text("key"), table.decimal("value", 2));
    let sums = input.table(table).group_by(key, value.sum())?;
    print_rows(
        sums.top(10, |sum| *sum)
            .iter()
            .map(|&(key, &cents)| format!("{key},{}", cents as f64 / 100.0)),
    )
}

/// Prints CSV under a header, as `summarize --output csv` does.
fn print_rows(rows: impl Iterator<Item = String>) -> Result {
    print(format!("header\n{}", Vec::from_iter(rows).join("\n")))
}

/// One of 200,000 words. As in a language, the nth is about 1/n as common as the first, and longer.
fn write_word(out: &mut impl Write, rng: &mut Rng, after: u8) -> std::io::Result<()> {
    let rank = 200_000_f64.powf(rng.f64()) as u64;
    let mut letters = Rng::with_seed(rank);
    let len = 1 + rank.ilog2() / 3 + letters.u32(..=2 + rank.ilog2() / 3);
    (0..len)
        .map(|_| letters.u8(b'a'..=b'z'))
        .chain([after])
        .try_for_each(|byte| out.write_all(&[byte]))
}
