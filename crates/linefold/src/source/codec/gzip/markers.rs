//! Inflating before the window is known.
//!
//! The data is inflated twice, after two different placeholder windows. A byte that came from a
//! literal is the same in both texts. A byte that was copied out of the window, however indirectly,
//! differs between them. That pair of bytes is a *marker*, and tells which byte of the window belongs
//! there: the first of the pair is the low byte of its index, and the XOR of the two is the high byte
//! plus one.
//!
//! So the ordinary inflater does all the decoding, and the true window can be put in at any moment.

use super::decoder::WINDOW;

/// The placeholder windows for a lane's main decoder and for its twin. They differ in every byte.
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

/// Replaces the markers in `text` with the bytes of the true `window` that they stand for. `twin` is
/// the same stretch of the other decoder's text.
pub(super) fn resolve(text: &mut [u8], twin: &[u8], window: &[u8]) {
    // The table is indexed by a pair's XOR and then by its first byte. The XOR of a literal is zero,
    // so the first 256 entries map each literal to itself, and the loop needs no branch.
    let mut meanings = [0; 1 << 16];
    meanings[..256].copy_from_slice(&PLACEHOLDERS[0][..256]);
    meanings[256..][..WINDOW].copy_from_slice(window);
    for (byte, second) in text.iter_mut().zip(twin) {
        *byte = meanings[usize::from(*byte ^ second) << 8 | usize::from(*byte)];
    }
}
