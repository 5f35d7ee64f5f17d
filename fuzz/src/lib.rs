//! What the fuzz targets share.

#[path = "../../crates/linefold/tests/core/reference.rs"]
pub mod reference;

use fastrand::Rng;

/// Splits an input into the generator of its settings, which its first two bytes seed, and the rest.
pub fn settings(input: &[u8]) -> (Rng, &[u8]) {
    let (seed, rest) = input.split_first_chunk().unwrap_or((&[0; 2], input));
    (Rng::with_seed(u16::from_le_bytes(*seed).into()), rest)
}
