//! The `zip` crate, as a peer for reading zip archives.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use crate::{Job, Result, print};

pub const JOBS: &[Job] = &[("zip-count-zip-crate", count_with_zip_crate)];

fn count_with_zip_crate(path: &Path) -> Result {
    let mut archive = zip::ZipArchive::new(BufReader::with_capacity(128 << 10, File::open(path)?))?;
    let (mut text, mut lines) = (vec![0; 256 << 10], 0);
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        while let len @ 1.. = entry.read(&mut text)? {
            lines += memchr::memchr_iter(b'\n', &text[..len]).count();
        }
    }
    print(lines)
}
