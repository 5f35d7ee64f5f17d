//! Inflating before the window is known.
//!
//! The data is inflated twice, after two different made-up windows. A byte that came from a literal
//! is the same in both texts. One that was copied out of the window, however indirectly, differs:
//! the pair is a marker, which spells the byte's place in the window. So the ordinary inflater does
//! all the decoding, and can switch to the true window at any moment.

use super::decoder::WINDOW;

/// The made-up window for the first text, and for its twin.
pub(super) static PLACEHOLDERS: [[u8; WINDOW]; 2] = {
    let mut windows = [[0; WINDOW]; 2];
    let mut place = 0;
    while place < WINDOW {
        windows[0][place] = place as u8;
        windows[1][place] = place as u8 ^ (place / 256 + 1) as u8;
        place += 1;
    }
    windows
};

/// Replaces the markers in `text` with the bytes of `window` that they stand for.
pub(super) fn resolve(text: &mut [u8], twin: &[u8], window: &[u8]) {
    // A literal is a pair whose difference is zero, so one table serves for both.
    let mut meanings = [0; 1 << 16];
    meanings[..256].copy_from_slice(&PLACEHOLDERS[0][..256]);
    meanings[256..][..WINDOW].copy_from_slice(window);
    for (byte, second) in text.iter_mut().zip(twin) {
        *byte = meanings[usize::from(*byte ^ second) << 8 | usize::from(*byte)];
    }
}
