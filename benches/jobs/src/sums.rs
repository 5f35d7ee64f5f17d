//! Grouping by key: the `value` of a CSV summed by its `key`, and `stations` without linefold.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use linefold::{Column, Input, KeyMap, Table};
use rayon::prelude::*;

use crate::{Job, Result, map, print};

pub const JOBS: &[Job] = &[
    ("sum-decimals-linefold", |path| with_linefold(path, 2)),
    ("sum-integers-linefold", |path| with_linefold(path, 0)),
    ("sum-decimals-rayon", |path| with_rayon(path, 2)),
    ("sum-integers-rayon", |path| with_rayon(path, 0)),
    ("stations-rayon", stations_with_rayon),
    ("u32-linefold", |path| {
        let add = |sum: &mut u64, numbers: &[u32]| {
            *sum += numbers.iter().map(|&n| u64::from(n)).sum::<u64>()
        };
        print(Input::file(path).table(Table::new([Column::u32()])).fold(
            || 0,
            |sum, chunk| {
                chunk.for_each_batch(|rows| {
                    add(sum, rows.u32s(0));
                    Ok(())
                })
            },
            |a, b| a + b,
        )?)
    }),
];

/// Prints the number of keys, the total and the largest sum.
pub fn report<'a>(sums: impl ExactSizeIterator<Item = &'a i64> + Clone) -> Result {
    let (total, most) = (sums.clone().sum::<i64>(), sums.clone().max().unwrap_or(&0));
    print(format!("{} {total} {most}", sums.len()))
}

fn with_linefold(path: &Path, decimals: u8) -> Result {
    let table =
        Table::new([Column::bytes().named("key"), Column::decimal(decimals).named("value")]);
    let sums = Input::file(path).table(table).fold(
        KeyMap::<i64>::new,
        |sums, chunk| {
            chunk.for_each_batch(|rows| {
                sums.update(rows.text(0), rows.numbers(1), |sum, value| *sum += value);
                Ok(())
            })
        },
        KeyMap::merge,
    )?;
    report(sums.values().iter())
}

/// The usual way: a map of the file, `par_split`, and a `HashMap` for each task.
fn group<'a, V: Send + Copy>(
    text: &'a [u8],
    parse: impl Fn(&'a [u8]) -> Option<(&'a [u8], V)> + Send + Sync,
    combine: impl Fn(V, V) -> V + Sync,
) -> HashMap<&'a [u8], V> {
    let add = |mut all: HashMap<_, V>, (key, value)| {
        all.entry(key).and_modify(|old| *old = combine(*old, value)).or_insert(value);
        all
    };
    let rows = text.par_split(|&byte| byte == b'\n').filter_map(parse);
    rows.fold(HashMap::new, add).reduce(HashMap::new, |a, b| b.into_iter().fold(a, add))
}

/// Reads a number without checking it.
fn units(text: &[u8], decimals: u32) -> i64 {
    let digits = text.iter().filter(|byte| byte.is_ascii_digit());
    let size = digits.fold(0, |size, digit| size * 10 + i64::from(digit - b'0'));
    let fraction = text.iter().rev().position(|&byte| byte == b'.').unwrap_or(0);
    size * 10_i64.pow(decimals - fraction as u32) * if text[0] == b'-' { -1 } else { 1 }
}

fn with_rayon(path: &Path, decimals: u32) -> Result {
    let text = map(path)?;
    let (header, rows) = text.split_at(memchr::memchr(b'\n', &text).ok_or("no header")?);
    let separator = if header.contains(&b'\t') { b'\t' } else { b',' };
    let position = |name: &[u8]| {
        fields(header, separator).position(|field| field == name).ok_or("no such column")
    };
    let (key, value) = (position(b"key")?, position(b"value")?);
    let parse = |row| {
        let mut fields = fields(row, separator);
        Some((fields.nth(key)?, units(fields.nth(value - key - 1)?, decimals)))
    };
    report(group(rows, parse, |a, b| a + b).values())
}

/// Good enough for the benchmarks, whose quoted fields hold no separators.
fn fields(row: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    row.trim_ascii_end().split(move |&byte| byte == separator).map(|field| match field {
        [b'"', inside @ .., b'"'] => inside,
        _ => field,
    })
}

fn stations_with_rayon(path: &Path) -> Result {
    let text = map(path)?;
    let stations = group(
        &text,
        |row| {
            let at = memchr::memrchr(b';', row)?;
            let value = units(row[at + 1..].trim_ascii_end(), 1);
            Some((&row[..at], [value, value, value, 1]))
        },
        |a, b| [a[0].min(b[0]), a[1].max(b[1]), a[2] + b[2], a[3] + b[3]],
    );
    let mut stations = Vec::from_iter(stations);
    stations.sort_unstable();
    let entries = stations.into_iter().map(|(name, [min, max, sum, count])| {
        let mean = (2 * sum + count).div_euclid(2 * count);
        let [min, mean, max] = [min, mean, max].map(|tenths| tenths as f64 / 10.0);
        format!("{}={min:.1}/{mean:.1}/{max:.1}", String::from_utf8_lossy(name))
    });
    Ok(writeln!(std::io::stdout(), "{{{}}}", entries.collect::<Vec<_>>().join(", "))?)
}
