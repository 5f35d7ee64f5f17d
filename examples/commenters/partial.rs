//! Partial results. Users are spread over a fixed number of keys, so that a shuffle has few lines.
//!
//! A line is `all` and entries `NAME,COUNT,LATEST,HASHES`. Once a merge has had all of a key's lines,
//! it is `topK` and entries `NAME,COUNT,LATEST,DISTINCT` for just the users who can reach the top K.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::sync::Mutex;

use base64::display::Base64Display;
use base64::prelude::{BASE64_STANDARD_NO_PAD as BASE64, Engine};
use common::{Result, Step, fields};
use jiff::civil::DateTime;
use linefold::{Input, bail};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};

use crate::rank::{self, Rank};
use crate::summary::{Comment, HASH_BITS, Part, Summary, Text};

const KEYS: u64 = 1024;
const HASH_LEN: usize = HASH_BITS as usize / 8;
/// A line ends once it is this long, and an entry at about as many bytes of hashes.
const LINE_LEN: usize = 64 << 10;
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b',').add(b'%');

/// The keys that were merged whole, each with its users who can reach the top.
#[derive(Default)]
pub struct Finalists(BTreeMap<u64, Vec<Rank<Vec<u8>>>>);

impl Finalists {
    pub fn ranks(&self) -> impl Iterator<Item = Rank<&[u8]>> {
        self.0.values().flatten().map(|rank| rank.with_name(&rank.name.0[..]))
    }
}

fn key_of(name: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(name) % KEYS
}

fn push_entry(
    line: &mut String,
    name: &[u8],
    count: u64,
    latest: DateTime,
    last: impl Display,
) -> Result {
    Ok(write!(line, " {},{count},{latest},{last}", percent_encode(name, ESCAPED))?)
}

/// Prints the same lines for the same comments, so that a task that Spark repeats changes nothing.
pub fn print(
    step: Step<'_>,
    parts: &mut [Part],
    mut finalists: Finalists,
    whole_keys: bool,
    k: usize,
) -> Result {
    let parts = if whole_keys {
        for name in parts.iter().flat_map(|part| part.users.keys()) {
            finalists.0.entry(key_of(name)).or_default();
        }
        for rank in rank::top(parts, [], k) {
            finalists
                .0
                .entry(key_of(rank.name.0))
                .or_default()
                .push(rank.with_name(rank.name.0.to_vec()));
        }
        &mut []
    } else {
        parts
    };
    parts.iter_mut().for_each(Part::settle);
    let users = parts.iter().flat_map(Part::by_user).map(|user| (key_of(user.0), user));
    let mut users: Vec<_> = users.collect();
    users.sort_unstable_by_key(|&(key, (name, ..))| (key, name));

    step.print(|out| {
        let (mut line, mut hashes) = (String::new(), Vec::new());
        for users in users.chunk_by(|a, b| a.0 == b.0) {
            let key = users[0].0.to_string();
            for &(_, (name, user, texts)) in users {
                for (at, texts) in texts.chunks(LINE_LEN / HASH_LEN).enumerate() {
                    if line.len() >= LINE_LEN {
                        out.line(&key, format_args!("all{}", line.drain(..).as_str()))?;
                    }
                    hashes.clear();
                    hashes.extend(texts.iter().flat_map(hash_bytes));
                    let count = if at == 0 { user.count } else { 0 };
                    push_entry(
                        &mut line,
                        name,
                        count,
                        user.latest,
                        Base64Display::new(&hashes, &BASE64),
                    )?;
                }
            }
            out.line(&key, format_args!("all{}", line.drain(..).as_str()))?;
        }
        for (key, ranks) in &finalists.0 {
            for rank in ranks {
                push_entry(&mut line, &rank.name.0, rank.count, rank.latest, rank.distinct)?;
            }
            out.line(key.to_string(), format_args!("top{k}{}", line.drain(..).as_str()))?;
        }
        Ok(())
    })
}

fn hash_bytes(text: &Text) -> [u8; HASH_LEN] {
    *text.hash().to_le_bytes().first_chunk().expect("a hash fits in 128 bits")
}

/// Adds the comments in partial results to `summary`, and returns the users whose rank is known.
pub fn merge(
    step: &mut Step<'_>,
    input: Input<'_>,
    summary: &Summary,
    k: usize,
) -> Result<Finalists> {
    // `None` for a key that has lines of comments.
    let keys = Mutex::new(BTreeMap::<u64, Option<Vec<Rank<Vec<u8>>>>>::new());
    step.merge_each(input, |key, value| {
        let mut entries = value.split(' ');
        let ranks = match entries.next().and_then(|kind| kind.strip_prefix("top")) {
            None => add_comments(entries, summary).map(|()| None)?,
            Some(kept) if kept.parse::<usize>()? < k => bail!("this partial result was cut down to --top {kept}"),
            Some(_) => Some(entries.map(parse_rank).collect::<Result<_>>()?),
        };
        let (key, is_final) = (str::from_utf8(key)?.parse()?, ranks.is_some());
        match keys.lock().expect("nothing panics with the lock").insert(key, ranks) {
            Some(before) if is_final || before.is_some() => {
                bail!("key {key} is repeated, or a merge with --whole-keys did not have all of its lines")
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
        users.push((
            percent_decode_str(name).decode_utf8()?,
            count.parse()?,
            latest.parse()?,
            BASE64.decode(hashes)?,
        ));
    }
    let mut comments = Vec::new();
    for (name, count, latest, hashes) in &users {
        for (at, bytes) in hashes.as_chunks::<HASH_LEN>().0.iter().enumerate() {
            let mut hash = [0; 16];
            hash[..HASH_LEN].copy_from_slice(bytes);
            let count = if at == 0 { *count } else { 0 };
            comments.push((
                &**name,
                Comment { count, latest: *latest, hash: u128::from_le_bytes(hash) },
            ));
        }
    }
    summary.add(&comments);
    Ok(())
}
