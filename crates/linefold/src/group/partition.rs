//! Which of several maps a key belongs in.

use crate::KeyMap;

/// The partition, out of a power of two up to 256, of the key that is the last `len` bytes of `text`.
///
/// `text` has at least 8 bytes. Only the spread of locks depends on this hash, so it samples the key.
#[inline(always)]
pub(super) fn partition_of_tail(text: &[u8], len: usize, partitions: usize) -> usize {
    let word = |back: usize| {
        let bytes = text[text.len() - back.max(8)..].first_chunk().expect("there are 8 bytes");
        // A short key's word starts with bytes that are not its own.
        u64::from_le_bytes(*bytes).unbounded_shr(8 * 8_usize.saturating_sub(len) as u32)
    };
    let mixed = word(8) ^ word(len).rotate_left(21) ^ word(len / 2 + 4).rotate_left(42);
    let hash = (mixed ^ mixed >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (hash >> 56) as usize & (partitions - 1)
}

pub(super) fn partition_of(key: &[u8], partitions: usize) -> usize {
    let mut padded = [0; 8];
    if let Some(start) = 8_usize.checked_sub(key.len()) {
        padded[start..].copy_from_slice(key);
    }
    partition_of_tail(if key.len() > 8 { key } else { &padded }, key.len(), partitions)
}

/// The entries of `map`, by partition.
pub(super) fn split<S>(map: KeyMap<S>, partitions: usize) -> Vec<KeyMap<S>> {
    match partitions {
        1 => vec![map],
        _ => map.split(partitions, |key| partition_of(key, partitions)),
    }
}
