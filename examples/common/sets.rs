//! Sets of numbers, as lines of text, as partial results, and as files in the portable Roaring format.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::ops::RangeInclusive;
use std::path::Path;

use base64::display::Base64Display;
use base64::prelude::{BASE64_STANDARD_NO_PAD as BASE64, Engine};
use linefold::{Bitmap, PartialWriter};
use roaring::RoaringBitmap;

use crate::Result;
use crate::partial::DAMAGED;

/// The numbers that a thread looks through at a time.
const PIECE: u32 = 1 << 18;
/// The numbers that one line of a partial result covers.
const BLOCK: u32 = 1 << 22;

/// Prints the numbers of `set` that `keep` accepts, one a line and ascending.
///
/// They are formatted on `threads` threads, or for 0 one a core.
pub fn print(set: &Bitmap, threads: usize, keep: impl Fn(u32) -> bool + Sync) -> Result {
    let pieces = occupied(set, PIECE);
    crate::output::write_pieces(crate::stdout()?, pieces.len(), threads, |piece, out| {
        let mut lines = Lines::default();
        let numbers = set.range(pieces[piece].clone());
        numbers.filter(|&number| keep(number)).for_each(|number| lines.push(number, out));
    })
}

/// The aligned ranges of `len` numbers, a power of two, that have any in `set`; each from its first.
fn occupied(set: &Bitmap, len: u32) -> Vec<RangeInclusive<u32>> {
    let range = |first: u32| first..=first | (len - 1);
    let after =
        |last: &RangeInclusive<u32>| set.range(last.end().checked_add(1)?..).next().map(range);
    std::iter::successors(set.iter().next().map(range), after).collect()
}

/// Writes `set` as lines of a partial result: the key is `prefix` and a block's number, and the value
/// that block in the portable format, in Base64.
pub fn write_blocks(out: &mut PartialWriter<impl Write>, prefix: &str, set: &Bitmap) -> Result {
    let mut bytes = Vec::new();
    for block in occupied(set, BLOCK) {
        let key = format!("{prefix}{}", block.start() / BLOCK);
        bytes.clear();
        write(RoaringBitmap::from_sorted_iter(set.range(block))?, &mut bytes)?;
        out.line(key, Base64Display::new(&bytes, &BASE64))?;
    }
    Ok(())
}

/// Adds the value of such a line to `set`.
pub fn add_block(mut set: &Bitmap, block: &str) -> Result {
    let bytes = BASE64.decode(block).map_err(|_| DAMAGED)?;
    set.extend(RoaringBitmap::deserialize_from(&bytes[..]).map_err(|_| DAMAGED)?);
    Ok(())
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
        static DIGITS: [[u8; 4]; 10_000] = {
            let (mut all, mut at) = ([[b'0'; 4]; 10_000], 0);
            while at < 40_000 {
                all[at / 4][at % 4] += (at / 4 / [1000, 100, 10, 1][at % 4] % 10) as u8;
                at += 1;
            }
            all
        };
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

/// Reads a saved set, and checks it as far as the format allows: it has no checksum.
pub fn load(path: &Path) -> Result<RoaringBitmap> {
    let named = |error: &dyn std::fmt::Display| format!("{}: {error}", path.display());
    let damaged = |why: &str| named(&format_args!("not a Roaring set, or a damaged one: {why}"));
    let mut file = BufReader::new(File::open(path).map_err(|error| named(&error))?);
    let set = RoaringBitmap::deserialize_from(&mut file).map_err(|error| match error.kind() {
        _ if error.raw_os_error().is_some() => named(&error),
        io::ErrorKind::UnexpectedEof => damaged("it ends too soon"),
        _ => damaged(&error.to_string()),
    })?;
    match file.fill_buf().map_err(|error| named(&error))? {
        [] => Ok(set),
        _ => Err(damaged("it goes on after its end").into()),
    }
}

/// `set` in the form in which it is saved.
pub fn to_roaring(set: &Bitmap) -> RoaringBitmap {
    RoaringBitmap::from_sorted_iter(set).expect("a bitmap's values ascend")
}

/// Writes `set` in the portable format, with runs where they are shorter.
pub fn write(mut set: RoaringBitmap, out: &mut dyn Write) -> Result {
    set.optimize();
    Ok(set.serialize_into(out)?)
}
