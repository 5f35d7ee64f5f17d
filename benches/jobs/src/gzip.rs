//! The fastest serial inflater, as a peer for reading gzip.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sirocco::{Format, inflate::Decoder};

use crate::{Job, Result, print};

pub const JOBS: &[Job] = &[("gzip-count-sirocco", count_with_sirocco)];

fn count_with_sirocco(path: &Path) -> Result {
    let (mut file, mut decoder) = (File::open(path)?, Decoder::new(Format::Gzip));
    let (mut input, mut text, mut lines) = (vec![0; 128 << 10], vec![0; 288 << 10], 0);
    while let len @ 1.. = file.read(&mut input)? {
        let (mut rest, mut full) = (&input[..len], false);
        while full || !rest.is_empty() {
            let progress = decoder.decompress(rest, &mut text, false)?;
            lines += memchr::memchr_iter(b'\n', progress.output).count();
            (rest, full) = (&rest[progress.consumed..], progress.full);
            if full {
                decoder.make_room(&mut text);
            }
        }
    }
    print(lines)
}
