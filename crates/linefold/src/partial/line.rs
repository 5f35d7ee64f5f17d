//! The lines of a partial result.
//!
//! ```text
//! lf1 TAG KEY<tab>VALUE
//! lf1 TAG<tab>shard INDEX/COUNT INPUTS SETTINGS
//! lf1 TAG<tab>absent COLUMN,COLUMN, KEY,KEY,
//! lf1 TAG<tab>end BALANCE
//! lf2 TAG<tab>seam INPUTS SHARD FILE CUT guess|end BREAK
//! ```
//!
//! The first kind is the user's data, and the others are the ledger's: see [`Line`]. `TAG` is a hash of the
//! job's name. Keys and column names are percent-encoded, so they hold no tab or line break.
//!
//! Each line starts with the version of the format that introduced its kind. Version 2 only added the seam
//! line, so a reader of version 1 can still merge results that have none.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::{Display, Write};
use std::io;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode, percent_encode};

use super::{ShardSeam, Stamp};
use crate::split::Seam;
use crate::table::Presence;
use crate::{BoxError, bail};

/// What all lines but seam lines start with.
const VERSION: &str = "lf1";
/// What seam lines start with. It is the newest version that can be read.
const NEWEST: &str = "lf2";
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
const ESCAPED_IN_LISTS: &AsciiSet = &ESCAPED.add(b' ').add(b'/').add(b',');
const DAMAGED: &str = "this line of a partial result is cut short or damaged";

/// A hash of a job's name. Every line has it, so that lines of another job are refused.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Tag(u32);

impl Tag {
    pub(super) fn of(job: &str) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(job.as_bytes()) as u32)
    }
}

pub(super) enum Line<'l> {
    /// A key and a value of the user's.
    Data(Cow<'l, [u8]>, &'l str),
    /// Which shard of which inputs a run read.
    Stamp(Stamp),
    /// The columns that no row had, and some of the keys that the rows had instead.
    Presence(Presence),
    /// The row boundary that a shard found at one of its ends.
    Seam(ShardSeam),
    /// The closing line, with the writer's balance of line hashes.
    End(u64),
}

impl<'l> Line<'l> {
    pub(super) fn parse(line: &'l [u8], tag: Tag, job: &str) -> Result<Self, BoxError> {
        match line {
            [b'l', b'f', b'1' | b'2', b' ', ..] => {}
            _ if [VERSION, NEWEST].iter().any(|it| it.as_bytes().starts_with(line)) => {
                bail!("{DAMAGED}")
            }
            [b'l', b'f', b'0'..=b'9', ..] => {
                bail!("this partial result is in a newer format than {NEWEST}")
            }
            _ => bail!("this is not a line of a partial result"),
        }
        let (head, value) =
            str::from_utf8(line).ok().and_then(|line| line.split_once('\t')).ok_or(DAMAGED)?;
        let (found, key) = head[VERSION.len() + 1..].split_at_checked(8).ok_or(DAMAGED)?;
        if hex(found, 8).ok_or(DAMAGED)? != u64::from(tag.0) {
            bail!("this partial result is from another program, or other settings, than \"{job}\"");
        }
        Ok(match key.strip_prefix(' ') {
            _ if head.starts_with(NEWEST) => {
                parse_seam(value).filter(|_| key.is_empty()).ok_or(DAMAGED)?
            }
            Some(key) => Self::Data(percent_decode(key.as_bytes()).into(), value),
            None => parse_entry(value).filter(|_| key.is_empty()).ok_or(DAMAGED)?,
        })
    }
}

/// Parses exactly `digits` lower-case hex digits.
///
/// No hash covers the closing line, so damage to it would go unnoticed if other spellings were accepted.
fn hex(text: &str, digits: usize) -> Option<u64> {
    let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    u64::from_str_radix(text, 16)
        .ok()
        .filter(|_| text.len() == digits && text.bytes().all(is_digit))
}

/// Parses what follows the tab in one of the ledger's lines of version 1.
fn parse_entry(entry: &str) -> Option<Line<'_>> {
    let hash = |text| hex(text, 16);
    Some(match entry.split([' ', '/']).collect::<Vec<_>>()[..] {
        ["end", balance] => Line::End(hash(balance)?),
        ["absent", columns, keys] => {
            let decode =
                |name: &str| Some(percent_decode(name.as_bytes()).decode_utf8().ok()?.into());
            let list = |list: &str| list.split_terminator(',').map(decode).collect::<Option<_>>();
            Line::Presence(Presence { absent: Some(list(columns)?), keys: list(keys)? })
        }
        ["shard", index, count, inputs, settings] => {
            let inputs = if inputs == "-" { None } else { Some(hash(inputs)?) };
            let (index, count) = (index.parse().ok()?, count.parse().ok()?);
            (index < count).then_some(Line::Stamp(Stamp {
                inputs,
                settings: hash(settings)?,
                count,
                index,
            }))?
        }
        _ => return None,
    })
}

fn parse_seam(entry: &str) -> Option<Line<'_>> {
    let ["seam", inputs, shard, file, cut, side @ ("guess" | "end"), row_end] =
        entry.split(' ').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let (file, cut, row_end) = (file.parse().ok()?, cut.parse().ok()?, row_end.parse().ok()?);
    let seam = Seam { file, cut, is_guess: side == "guess", row_end };
    Some(Line::Seam(ShardSeam { inputs: hex(inputs, 16)?, seam, shard: shard.parse().ok()? }))
}

/// Replaces the contents of `line` with the version, the tag and `rest`. Returns false if formatting fails,
/// which only a user's `Display` can cause.
fn write_line(line: &mut String, tag: Tag, rest: std::fmt::Arguments<'_>) -> bool {
    line.clear();
    write!(line, "{VERSION} {:08x}{rest}", tag.0).is_ok()
}

pub(super) fn write_data(
    line: &mut String,
    tag: Tag,
    key: &[u8],
    value: &dyn Display,
) -> io::Result<()> {
    let written = write_line(line, tag, format_args!(" {}\t{value}", percent_encode(key, ESCAPED)));
    match written && memchr::memchr2(b'\n', b'\r', line.as_bytes()).is_none() {
        true => Ok(()),
        false => Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "a partial result's value must be one line",
        )),
    }
}

pub(super) fn write_stamp(line: &mut String, tag: Tag, stamp: Stamp) {
    let Stamp { inputs, settings, count, index } = stamp;
    let inputs = inputs.map_or("-".into(), |inputs| format!("{inputs:016x}"));
    write_line(line, tag, format_args!("\tshard {index}/{count} {inputs} {settings:016x}"));
}

pub(super) fn write_presence(
    line: &mut String,
    tag: Tag,
    absent: &BTreeSet<String>,
    keys: &BTreeSet<String>,
) {
    let encode = |name: &String| format!("{},", percent_encode(name.as_bytes(), ESCAPED_IN_LISTS));
    let [absent, keys] = [absent, keys].map(|list| list.iter().map(encode).collect::<String>());
    write_line(line, tag, format_args!("\tabsent {absent} {keys}"));
}

pub(super) fn write_seam(line: &mut String, tag: Tag, found: ShardSeam) {
    let ShardSeam { inputs, seam: Seam { file, cut, is_guess, row_end }, shard } = found;
    let side = if is_guess { "guess" } else { "end" };
    *line =
        format!("{NEWEST} {:08x}\tseam {inputs:016x} {shard} {file} {cut} {side} {row_end}", tag.0);
}

pub(super) fn write_end(line: &mut String, tag: Tag, balance: u64) {
    write_line(line, tag, format_args!("\tend {balance:016x}"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closing_line_has_one_spelling() {
        let parse = |line: &str| Line::parse(line.as_bytes(), Tag(0xabc), "job").map(drop);
        let line = "lf1 00000abc\tend 0000000000000def";
        parse(line).unwrap();
        for (from, to) in [("abc", "aBc"), ("def", "dEf"), ("1 0", "1 +"), ("d 0", "d +")] {
            assert_eq!(parse(&line.replace(from, to)).unwrap_err().to_string(), DAMAGED);
        }
    }
}
