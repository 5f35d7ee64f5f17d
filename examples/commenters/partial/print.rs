//! Writes the lines of a partial result. The same comments always give the same lines, so it does no harm
//! if Spark repeats a task.

use std::fmt::{Display, Write};
use std::fs::File;

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD_NO_PAD as BASE64;
use common::{Result, Step};
use linefold::{PartialWriter, Time};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use super::{Finalists, HASH_LEN};
use crate::args::Args;
use crate::rank;
use crate::summary::{Part, Text};

/// The number of keys that users are hashed to.
const KEYS: u64 = 1024;
/// A line is ended once it is this long. A user with more than this many bytes of hashes gets several
/// entries, of which the first has the count.
const LINE_LEN: usize = 64 << 10;
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b',').add(b'%');

/// Prints `parts` and `finalists` as a partial result. `--whole-keys` says that `parts` has all the
/// comments of its users, so only the best of those need be kept.
pub fn print(step: Step<'_>, parts: &mut [Part], mut finalists: Finalists, args: &Args) -> Result {
    step.print(|out| {
        if args.partial.whole_keys {
            add_finalists(&mut finalists, parts, args)?;
        } else {
            write_comments(out, parts)?;
        }
        write_finalists(out, &finalists, args.top)
    })
}

fn key_of(name: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(name) % KEYS
}

fn add_finalists(Finalists(keys): &mut Finalists, parts: &mut [Part], args: &Args) -> Result {
    // A key with no finalist has a line too, so that the next merge notices any more of its comments.
    for name in parts.iter().flat_map(|part| part.users.keys()) {
        keys.entry(key_of(name)).or_default();
    }
    for rank in rank::top(parts, [], args.top, args.input.threads())? {
        let name = rank.name.0;
        keys.entry(key_of(name)).or_default().push(rank.with_name(name.to_vec()));
    }
    Ok(())
}

fn write_comments(out: &mut PartialWriter<File>, parts: &mut [Part]) -> Result {
    parts.iter_mut().for_each(Part::sort_and_dedup);
    let users = parts.iter().flat_map(Part::by_user).map(|user| (key_of(user.0), user));
    let mut users: Vec<_> = users.collect();
    users.sort_unstable_by_key(|&(key, (name, ..))| (key, name));

    let (mut entries, mut hashes) = (Entries::default(), Vec::new());
    for users in users.chunk_by(|a, b| a.0 == b.0) {
        let key = users[0].0;
        for &(_, (name, user, texts)) in users {
            for (at, texts) in texts.chunks(LINE_LEN / HASH_LEN).enumerate() {
                if entries.0.len() >= LINE_LEN {
                    entries.end_line(out, key, "all")?;
                }
                hashes.clear();
                hashes.extend(texts.iter().flat_map(hash_bytes));
                let count = if at == 0 { user.count() } else { 0 };
                entries.push(name, count, user.latest(), Base64Display::new(&hashes, &BASE64))?;
            }
        }
        entries.end_line(out, key, "all")?;
    }
    Ok(())
}

fn write_finalists(out: &mut PartialWriter<File>, finalists: &Finalists, k: usize) -> Result {
    let mut entries = Entries::default();
    for (&key, ranks) in &finalists.0 {
        for rank in ranks {
            entries.push(&rank.name.0, rank.count, rank.latest, rank.distinct)?;
        }
        entries.end_line(out, key, &format!("top{k}"))?;
    }
    Ok(())
}

fn hash_bytes(text: &Text) -> [u8; HASH_LEN] {
    *text.hash().to_le_bytes().first_chunk().expect("a hash fits in 128 bits")
}

/// The entries of the line that is being built, each with a space before it.
#[derive(Default)]
struct Entries(String);

impl Entries {
    fn push(&mut self, name: &[u8], count: u64, latest: Time, last: impl Display) -> Result {
        Ok(write!(self.0, " {},{count},{latest},{last}", percent_encode(name, ESCAPED))?)
    }

    fn end_line(&mut self, out: &mut PartialWriter<File>, key: u64, kind: &str) -> Result {
        out.line(key.to_string(), format_args!("{kind}{}", self.0))?;
        self.0.clear();
        Ok(())
    }
}
