//! Reads with a damaged, forged or stale index against reads with none.

#![no_main]

use std::sync::LazyLock;

use linefold::fuzzing::gzip::{Indexed, random_file};

static FILES: LazyLock<[Indexed; 8]> = LazyLock::new(|| {
    let mut rng = fastrand::Rng::with_seed(0);
    std::array::from_fn(|_| Indexed::new(random_file(&mut rng, 70_000)))
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let (mut rng, edits) = linefold_fuzz::settings(input);
    let damage = |file: &mut [u8], index: &mut [u8]| {
        for &[place, high, low, byte] in edits.as_chunks().0 {
            // Most edits go to the index's table, which is at its end.
            let (bytes, back) = match place {
                ..200 => (&mut *index, [place & 1, low]),
                200..240 => (&mut *index, [high, low]),
                _ => (&mut *file, [high, low]),
            };
            bytes[bytes.len() - 1 - usize::from(u16::from_be_bytes(back)) % bytes.len()] = byte;
        }
    };
    FILES[rng.usize(..FILES.len())].after(damage, &mut rng);
}
