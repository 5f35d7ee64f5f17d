//! Streamed, serial and parallel gzip, with tiny spans in any order, against flate2.

#![no_main]

use linefold::fuzzing::gzip;

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let (mut rng, file) = linefold_fuzz::settings(input);
    if file.starts_with(b"\x1f\x8b") {
        gzip::with_flate2(file, rng.u64(..));
    }
}
