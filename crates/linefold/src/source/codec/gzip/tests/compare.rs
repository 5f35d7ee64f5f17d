//! Checks for the tests and the fuzz targets: any bytes must read as they do with flate2, and a file
//! must read the same with any index as with none.

use std::io::Read;

use fastrand::Rng;
use flate2::bufread::GzDecoder;

use super::files::{any_file, bgzf, stored_member, text};
use super::{Got, read_every_way, run, stored, whole};
use crate::source::Request;
use crate::source::codec::gzip::index_writer;

/// An intact file of any make, with `len` bytes of text.
pub fn random_file(rng: &mut Rng, len: usize) -> Vec<u8> {
    let text = text(rng, len);
    match rng.u8(..8) {
        0 => bgzf(&text, rng.usize(100..9000)),
        // What looks like a block or a member here is only text.
        1 => stored_member(&any_file(rng, &text)),
        _ => any_file(rng, &text),
    }
}

/// Reads a member at a time, since flate2 takes no padding between them.
fn by_flate2(mut file: &[u8]) -> Got {
    let mut got = Got::ok(b"");
    while !file.is_empty() && got.error.is_none() {
        let read = GzDecoder::new(&mut file).read_to_end(&mut got.text);
        got.error = read.err().map(|error| error.to_string());
        file = &file[file.iter().take_while(|&&byte| byte == 0).count()..];
    }
    got
}

/// Checks that every way to read `file`, which starts as gzip does, gives what flate2 gives.
pub fn with_flate2(file: &[u8], seed: u64) {
    let (ours, theirs) = (read_every_way(file, seed), by_flate2(file));
    // flate2 drops the text of the read that meets a fault.
    let agree = match (&ours.error, &theirs.error) {
        (Some(_), Some(_)) => ours.text.starts_with(&theirs.text),
        // flate2 knows nothing of BGZF.
        (Some(error), None) if error.contains("end marker") => ours.text == theirs.text,
        _ => ours == theirs,
    };
    assert!(agree, "{ours:?}, but flate2 gives {theirs:?}");
}

pub(super) fn index_of(file: &[u8]) -> Vec<u8> {
    let mut index = Vec::new();
    index_writer::write(&stored(file), 16_000, &mut index).unwrap();
    index
}

pub(super) fn part(from: usize, until: usize) -> Request {
    Request { from: from as u64, until: until as u64, ..whole(1000, 3) }
}

/// Recomputes the table's CRC in `index`, a damaged copy of `intact`, so that the damage is not
/// noticed on opening.
pub(super) fn mend_crc(index: &mut [u8], intact: &[u8]) {
    let len = index.len();
    let table = len - 32 - 56 * usize::from(intact[len - 16]);
    let crc = crc32fast::hash(&index[table..len - 8]);
    index[len - 8..].copy_from_slice(&u64::from(crc).to_le_bytes());
}

/// An intact file, with its index and its text.
pub struct Indexed {
    file: Vec<u8>,
    index: Vec<u8>,
    text: Vec<u8>,
}

impl Indexed {
    /// Indexes `file`, with short spans.
    pub fn new(file: Vec<u8>) -> Self {
        Self { index: index_of(&file), text: by_flate2(&file).text, file }
    }

    /// Checks that the index changes no result after `damage` to copies of the file and of it.
    pub fn after(&self, damage: impl FnOnce(&mut [u8], &mut [u8]), rng: &mut Rng) {
        let (mut file, mut index) = (self.file.clone(), self.index.clone());
        damage(&mut file, &mut index);
        let forged = rng.bool();
        if forged {
            mend_crc(&mut index, &self.index);
        }
        let (is_intact, all) = (file == self.file, whole(1000, rng.usize(1..5)));
        let expected = if is_intact { Got::ok(&self.text) } else { run(&file, None, all, 0).0 };
        assert_eq!(run(&file, Some(&index), all, rng.u64(..)).0, expected);
        let from = rng.usize(..self.text.len());
        let until = rng.usize(from + 1..=self.text.len());
        let got = run(&file, Some(&index), part(from, until), rng.u64(..)).0;
        // A part can't check its own offset without the text before it. So with an index whose table
        // was changed and given a matching CRC, the read only has to end.
        if is_intact && (!forged || index == self.index) {
            assert_eq!(got, Got::ok(&self.text[from..until]), "{from}..{until}");
        }
    }
}

#[test]
fn a_flipped_bit_reads_as_with_flate2_and_as_without_an_index() {
    for seed in 0..6 {
        let mut rng = Rng::with_seed(seed);
        let mut file = random_file(&mut rng, 50_000);
        let (indexed, at) = (Indexed::new(file.clone()), rng.usize(2..file.len()));
        indexed.after(|file, _| file[at] ^= 1, &mut rng);
        file[at] ^= 1;
        with_flate2(&file, seed);
    }
}
