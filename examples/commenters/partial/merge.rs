//! Reads and merges the lines of partial results.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD_NO_PAD as BASE64, Engine};
use common::{Result, Step, fields};
use linefold::{Input, bail};
use percent_encoding::percent_decode_str;

use super::{Finalists, HASH_LEN};
use crate::rank::Rank;
use crate::summary::{Comment, Summary};

/// Adds the comments in partial results to `summary`, and returns the users whose rank is known.
pub fn merge(
    step: &mut Step<'_>,
    input: Input<'_>,
    summary: &Summary,
    k: usize,
) -> Result<Finalists> {
    // Each key that has been seen, with the ranks of its `topK` line, or `None` if it has `all` lines. A
    // `topK` line must be the only line of its key.
    let keys = Mutex::new(BTreeMap::<u64, Option<Vec<Rank<Vec<u8>>>>>::new());
    step.merge_each(input, |key, value| {
        let mut entries = value.split(' ');
        let ranks = match entries.next().and_then(|kind| kind.strip_prefix("top")) {
            None => add_comments(entries, summary).map(|()| None)?,
            Some(kept) if kept.parse::<usize>()? < k => {
                bail!("this partial result was cut down to --top {kept}")
            }
            Some(_) => Some(entries.map(parse_rank).collect::<Result<_>>()?),
        };
        let (key, is_final) = (str::from_utf8(key)?.parse()?, ranks.is_some());
        match keys.lock().expect("nothing panics with the lock").insert(key, ranks) {
            Some(before) if is_final || before.is_some() => {
                bail!(
                    "key {key} is repeated, or a merge with --whole-keys did not have all of its \
                     lines"
                )
            }
            _ => Ok(()),
        }
    })?;
    let keys = keys.into_inner()?.into_iter();
    Ok(Finalists(keys.filter_map(|(key, ranks)| Some((key, ranks?))).collect()))
}

fn parse_rank(entry: &str) -> Result<Rank<Vec<u8>>> {
    let [name, count, latest, distinct] = fields(entry, ',')?;
    let name = Reverse(percent_decode_str(name).decode_utf8()?.into_owned().into_bytes());
    Ok(Rank { count: count.parse()?, distinct: distinct.parse()?, latest: latest.parse()?, name })
}

fn add_comments<'e>(entries: impl Iterator<Item = &'e str>, summary: &Summary) -> Result {
    let mut users = Vec::new();
    for entry in entries {
        let [name, count, latest, hashes] = fields(entry, ',')?;
        let name = percent_decode_str(name).decode_utf8()?;
        users.push((name, count.parse()?, latest.parse()?, BASE64.decode(hashes)?));
    }
    let mut comments = Vec::new();
    for (name, count, latest, hashes) in &users {
        for (at, bytes) in hashes.as_chunks::<HASH_LEN>().0.iter().enumerate() {
            let mut hash = [0; 16];
            hash[..HASH_LEN].copy_from_slice(bytes);
            // The first hash carries the whole count.
            let count = if at == 0 { *count } else { 0 };
            let comment = Comment { count, latest: *latest, hash: u128::from_le_bytes(hash) };
            comments.push((name.as_bytes(), comment));
        }
    }
    // The names were checked as they were decoded.
    let _ = summary.add(&comments);
    Ok(())
}
