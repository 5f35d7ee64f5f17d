//! Sums by key over JSON Lines and an access log, and flat JSON Lines in several styles.

use std::io::Write;
use std::path::Path;

use fastrand::Rng;
use linefold::{Input, Table};

use crate::data::{level, time, words, write};
use crate::sums::report;
use crate::{Job, Result};

pub const JOBS: &[Job] = &[
    ("make-json-flat", |path| make_flat(path, Style::Compact)),
    ("make-json-spaced", |path| make_flat(path, Style::Spaced)),
    ("make-json-crlf", |path| make_flat(path, Style::Crlf)),
    ("make-json-shuffled", |path| make_flat(path, Style::Shuffled)),
    ("make-json-unique-keys", |path| make_flat(path, Style::UniqueKeys)),
    ("json-flat", |path| sum(path, Table::json_lines(), "service", "bytes")),
    ("json-events", |path| sum(path, Table::json_lines(), "repo.name", "actor.id")),
    ("json-ten-paths", |path| {
        // Each row's values are found, checked and parsed, whether or not they are used.
        let mut table = Table::json_lines();
        let _ = ["level", "host", "user", "message"].map(|name| table.text(name));
        let _ = (table.time("time"), table.integer("id"), table.integer("status"));
        let _ = table.float("millis");
        sum(path, table, "service", "bytes")
    }),
    ("log-by-status-and-hour", |path| {
        let mut log = Table::access_log();
        let (status, time) = (log.integer("status"), log.time("time"));
        let bytes = log.optional().integer("bytes");
        let sums = Input::file(path).table(log).group_by((status, time.hour()), bytes.sum())?;
        report(Vec::from_iter(sums.iter().map(|(_, &sum)| sum as i64)).iter())
    }),
];

fn sum(path: &Path, mut table: Table, key: &str, value: &str) -> Result {
    let (key, value) = (table.text(key), table.integer(value));
    let sums = Input::file(path).table(table).group_by(key, value.sum())?;
    report(Vec::from_iter(sums.iter().map(|(_, &sum)| sum as i64)).iter())
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Compact,
    /// As Python's `json.dumps` writes it.
    Spaced,
    Crlf,
    Shuffled,
    /// The keys that aren't read differ on every line.
    UniqueKeys,
}

/// Writes lines of eleven members, which take 220 bytes in the compact style.
fn make_flat(path: &Path, style: Style) -> Result {
    write(path, 1_820_000, |out, rng, row| {
        let length = rng.usize(2..=7);
        let mut members = [
            ("id", row.to_string()),
            ("time", format!("{:?}", time(row))),
            ("level", format!("{:?}", level(rng))),
            ("service", format!("\"service-{}\"", rng.u32(..400))),
            ("host", format!("\"web-{}\"", rng.u32(..64))),
            ("user", format!("\"user{}\"", rng.u32(..50_000))),
            ("status", [200, 200, 304, 404][rng.usize(..4)].to_string()),
            ("bytes", (rng.u32(..1 << 20) >> rng.u32(..12)).to_string()),
            ("millis", format!("{:.2}", rng.f64() * 500.0)),
            ("cached", rng.bool().to_string()),
            ("message", format!("{:?}", words(rng, length))),
        ];
        // A stream of its own leaves the values the same in every style.
        let mut of_style = Rng::with_seed(row);
        if style == Style::Shuffled {
            of_style.shuffle(&mut members);
        }
        let space = if style == Style::Spaced { " " } else { "" };
        let members = members.map(|(key, value)| match key {
            _ if style == Style::UniqueKeys && !["service", "bytes"].contains(&key) => {
                format!("\"{:06x}\":{value}", of_style.u32(..1 << 24))
            }
            _ => format!("\"{key}\":{space}{value}"),
        });
        let line_end = if style == Style::Crlf { "\r\n" } else { "\n" };
        write!(out, "{{{}}}{line_end}", members.join(&format!(",{space}")))
    })
}
