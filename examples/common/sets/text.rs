//! A set as lines of text.

use linefold::Bitmap;

use super::occupied;
use crate::Result;

/// How many consecutive numbers a thread looks through at a time.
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
/// They are formatted on `threads` threads, or on one for each core if that is 0.
pub fn print(set: &Bitmap, threads: usize, keep: impl Fn(u32) -> bool + Sync) -> Result {
    let pieces = occupied(set, PIECE);
    crate::write_pieces(crate::stdout()?, pieces.len(), threads, |piece, out| {
        let mut formatter = NumberFormatter::default();
        let numbers = set.range(pieces[piece].clone());
        numbers.filter(|&number| keep(number)).for_each(|number| formatter.push(number, out));
    })
}

/// Formats numbers that are close together. Most differ from the one before only in their last four
/// digits, so it copies the previous line and takes those digits from a table.
#[derive(Default)]
struct NumberFormatter {
    /// The previous number divided by 10,000. While that is 0, each number is formatted in full.
    leading: u32,
    /// Its first `len` bytes are the line of some number that has those leading digits.
    line: [u8; 16],
    len: usize,
}

impl NumberFormatter {
    #[inline]
    fn push(&mut self, number: u32, out: &mut Vec<u8>) {
        if number / 10_000 != self.leading || self.leading == 0 {
            let mut digits = itoa::Buffer::new();
            let digits = digits.format(number).as_bytes();
            self.line[..digits.len()].copy_from_slice(digits);
            self.line[digits.len()] = b'\n';
            (self.leading, self.len) = (number / 10_000, digits.len() + 1);
        }
        // Copying all 16 bytes and then truncating is quicker than a copy of variable length.
        let end = out.len() + self.len;
        out.extend_from_slice(&self.line);
        out.truncate(end);
        if self.leading > 0 {
            out[end - 5..end - 1].copy_from_slice(&DIGITS[(number % 10_000) as usize]);
        }
    }
}
