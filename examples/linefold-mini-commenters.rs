//! The ten users with the most comments, from log lines such as `INFO - 2022-09-09 20:36:37,ada,Hello`.
//!
//! `cargo run --release --example linefold-mini-commenters -- app.log app.log.1.gz`

use std::cmp::Reverse;
use std::collections::HashSet;

use linefold::{Input, KeyMap, Merge};
use xxhash_rust::xxh3::xxh3_128;

fn main() -> Result<(), linefold::Error> {
    // For each user, the number of comments and their hashes. Every thread fills a map of its own.
    let users = Input::files(std::env::args_os().skip(1)).records().fold(
        KeyMap::<(u64, HashSet<u128>)>::new,
        |users, line| {
            let Some((_, message)) = line.text()?.split_once(" - ") else { return Ok(()) };
            let (_time, rest) = message.split_once(',').ok_or("no user")?;
            let (user, comment) = rest.split_once(',').ok_or("no comment")?;
            let (count, hashes) = users.get_or_default(user);
            *count += 1;
            hashes.insert(xxh3_128(comment.as_bytes()));
            Ok(())
        },
        |ours, theirs| ours.merge_with(theirs, Merge::merge_from),
    )?;

    let mut ranked = users.sorted();
    ranked.sort_by_key(|(_, (count, hashes))| Reverse((*count, hashes.len())));
    for (user, (count, hashes)) in ranked.into_iter().take(10) {
        println!("{}: {count} comments, {} distinct", String::from_utf8_lossy(user), hashes.len());
    }
    Ok(())
}
