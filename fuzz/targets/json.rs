//! JSON Lines at each CPU level against serde_json, and access logs against their plain parser.

#![no_main]

use linefold::fuzzing::{json, log};

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let (mut rng, text) = linefold_fuzz::settings(input);
    // The kernels leave the end of a text to the plain parsers.
    let text = [text, b"\n", &[b' '; 64]].concat();
    json::agree(&json::random_places(&mut rng), &text);
    log::agree(&text);
}
