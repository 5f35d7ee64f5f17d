//! A set as lines of text.

use linefold::Bitmap;

use super::occupied;
use crate::Result;

/// The numbers that a thread looks through at a time.
const PIECE: u32 = 1 << 18;

/// `0000` to `9999`.
static DIGITS: [[u8; 4]; 10_000] = {
    let (mut all, mut number) = ([[0; 4]; 10_000], 0);
    const fn last_digit(number: usize) -> u8 {
        b'0' + (number % 10) as u8
    }
    while number < all.len() {
        all[number] = [
            last_digit(number / 1000),
            last_digit(number / 100),
            last_digit(number / 10),
            last_digit(number),
        ];
        number += 1;
    }
    all
};

/// Prints the numbers of `set` that `keep` accepts, one a line and ascending.
///
/// They are formatted on `threads` threads, or for 0 one a core.
pub fn print(set: &Bitmap, threads: usize, keep: impl Fn(u32) -> bool + Sync) -> Result {
    let pieces = occupied(set, PIECE);
    crate::write_pieces(crate::stdout()?, pieces.len(), threads, |piece, out| {
        let mut lines = Lines::default();
        let numbers = set.range(pieces[piece].clone());
        numbers.filter(|&number| keep(number)).for_each(|number| lines.push(number, out));
    })
}

/// Formats numbers that are close together: most differ from the last in four digits only.
#[derive(Default)]
struct Lines {
    /// The last number, less those four digits.
    leading: u32,
    line: [u8; 16],
    len: usize,
}

impl Lines {
    #[inline]
    fn push(&mut self, number: u32, out: &mut Vec<u8>) {
        if number / 10_000 != self.leading || self.leading == 0 {
            let mut digits = itoa::Buffer::new();
            let digits = digits.format(number).as_bytes();
            self.line[..digits.len()].copy_from_slice(digits);
            self.line[digits.len()] = b'\n';
            (self.leading, self.len) = (number / 10_000, digits.len() + 1);
        }
        // A copy of fixed length is a single move.
        let end = out.len() + self.len;
        out.extend_from_slice(&self.line);
        out.truncate(end);
        if self.leading > 0 {
            out[end - 5..end - 1].copy_from_slice(&DIGITS[(number % 10_000) as usize]);
        }
    }
}
