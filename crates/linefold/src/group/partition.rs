//! Assigns each key to one of several maps, its *partition*, by a cheap hash.

use crate::KeyMap;

/// The partition of the key that is the last `len` bytes of `text`. `partitions` must be a power of two
/// up to 256.
///
/// `text` must have at least 8 bytes, so that even a short key can be loaded as one word. The hash reads
/// only the key's start, middle and end. That is enough, since a poor spread only makes threads wait for
/// locks more often.
#[inline(always)]
pub(super) fn partition_of_tail(text: &[u8], len: usize, partitions: usize) -> usize {
    let word = |back: usize| {
        let bytes = text[text.len() - back.max(8)..].first_chunk().expect("there are 8 bytes");
        // If the key is shorter than a word, the shift drops the bytes that come before it.
        u64::from_le_bytes(*bytes).unbounded_shr(8 * 8_usize.saturating_sub(len) as u32)
    };
    let mixed = word(8) ^ word(len).rotate_left(21) ^ word(len / 2 + 4).rotate_left(42);
    let hash = (mixed ^ mixed >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (hash >> 56) as usize & (partitions - 1)
}

/// As [`partition_of_tail`], for a key that has no text before it.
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
