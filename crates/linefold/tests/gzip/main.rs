//! gzip as a source and as an output, through the public API.

#![cfg(feature = "gzip")]

mod output;
mod reading;

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use linefold::{Error, Input};

/// Lines that start with their number, to at least `len` bytes.
fn text(len: usize) -> Vec<u8> {
    let (mut rng, mut text) = (fastrand::Rng::with_seed(1), Vec::new());
    for line in 1.. {
        let word = ["cached", "served slowly", "refused", "retried twice"][rng.usize(..4)];
        writeln!(text, "{line} request from host {} was {word}", rng.u16(..)).unwrap();
        if text.len() >= len {
            break;
        }
    }
    text
}

fn gzip(text: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(level));
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn copy(input: Input<'_>) -> Result<Vec<u8>, Error> {
    let mut text = Vec::new();
    input.write_ordered(&mut text, |chunk, out| Ok(out.write_all(chunk)?))?;
    Ok(text)
}
