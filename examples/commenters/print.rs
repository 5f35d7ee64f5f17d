//! The ranking, as the contest's JSON and as a table.

use std::io::{self, Write};

use linefold::Time;

use crate::rank::Rank;

/// Formats a time as `2022-09-09 20:36:37`, with a fraction of a second only if it has one.
fn format_time(time: Time) -> String {
    time.to_string().replace('T', " ")
}

pub fn json(top: &[Rank<&[u8]>], out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"{{"answer":["#)?;
    for (place, Rank { count, distinct, latest, name }) in top.iter().enumerate() {
        let comma = if place > 0 { "," } else { "" };
        let (latest, name) = (format_time(*latest), String::from_utf8_lossy(name.0));
        let name = serde_json::Value::from(name);
        write!(out, r#"{comma}{{"RECENT_DATE":"{latest}","NAME":{name},"#)?;
        write!(out, r#""STAT_COUNT":{count},"STAT_DISTINCT_COUNT":{distinct}}}"#)?;
    }
    writeln!(out, "]}}")?;
    out.flush()
}

/// Prints the ranking in aligned columns. The name comes last, since its width on a terminal is unknown.
pub fn table(top: &[Rank<&[u8]>], out: &mut dyn Write) -> io::Result<()> {
    let times: Vec<_> = top.iter().map(|rank| format_time(rank.latest)).collect();
    let width = times.iter().map(String::len).max().unwrap_or(0);
    writeln!(
        out,
        "{:>6}  {:>10}  {:>10}  {:width$}  Name",
        "Rank", "Comments", "Distinct", "Latest"
    )?;
    for (place, (Rank { count, distinct, name, .. }, latest)) in (1..).zip(top.iter().zip(times)) {
        let name = common::escape_controls(&String::from_utf8_lossy(name.0));
        writeln!(out, "{place:>6}  {count:>10}  {distinct:>10}  {latest:width$}  {name}")?;
    }
    out.flush()
}
