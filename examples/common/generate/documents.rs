//! JSON Lines that look like a web service's log.

use super::{Rows, push_number, time_of_row};

const LEVELS: [&str; 8] = ["info", "info", "info", "info", "info", "debug", "warn", "error"];
const SERVICES: [&str; 6] = ["cart", "search", "billing", "login", "catalog", "mail"];
const STATUSES: [u16; 8] = [200, 200, 200, 200, 201, 304, 404, 500];
const WORDS: [&str; 24] = [
    "request",
    "order",
    "user",
    "payment",
    "cache",
    "token",
    "query",
    "session",
    "was",
    "could",
    "not",
    "be",
    "found",
    "saved",
    "sent",
    "expired",
    "after",
    "before",
    "retry",
    "timeout",
    "café",
    "for",
    "the",
    r#"\"quoted\""#,
];

/// `count` documents of about 220 bytes. Each has an `id` of its own, or one of `keys` at random.
pub fn documents(count: u64, keys: Option<u32>) -> Rows {
    Rows::new(count, "documents", move |rng, row, out| {
        let mut number = |before: &str, number: u64| {
            out.extend_from_slice(before.as_bytes());
            push_number(out, number);
        };
        number(r#"{"id":"#, keys.map_or(row, |keys| rng.u32(..keys).into()));
        let time = time_of_row(row);
        for (before, part) in [r#","time":"2026-02-"#, "T", ":", ":"].into_iter().zip(time) {
            number(before, part / 10);
            number("", part % 10);
        }
        number(r#"Z","user":"user"#, rng.u64(..50_000));
        number(r#"","status":"#, STATUSES[rng.u32(..8) as usize].into());
        number(r#","millis":"#, rng.u64(..2000));
        number(".", rng.u64(..10));
        let words = rng.u8(8..=20);
        let mut pick = |before: &str, choices: &[&str]| {
            out.extend_from_slice(before.as_bytes());
            out.extend_from_slice(choices[rng.u32(..choices.len() as u32) as usize].as_bytes());
        };
        pick(r#","level":""#, &LEVELS);
        pick(r#"","service":""#, &SERVICES);
        pick(r#"","message":""#, &WORDS);
        (1..words).for_each(|_| pick(" ", &WORDS));
        out.extend_from_slice(b"\"}\n");
    })
}
