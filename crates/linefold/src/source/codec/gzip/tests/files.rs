//! Text and gzip files for tests, made with flate2.

use fastrand::Rng;
use flate2::{Compress, Compression, FlushCompress};

use crate::source::codec::gzip::member::Checksum;
use crate::source::codec::gzip::splice::BitWriter;
use crate::source::codec::gzip::{Compressor, END_MARKER};

pub(super) const HEADER: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\0\x03";

/// Lines that repeat each other enough for markers to live long.
pub(super) fn text(rng: &mut Rng, len: usize) -> Vec<u8> {
    let words: Vec<String> =
        (0..200).map(|_| (0..rng.usize(3..30)).map(|_| rng.alphabetic()).collect()).collect();
    let mut text = Vec::new();
    while text.len() < len {
        text.extend(format!("{};{}\n", words[rng.usize(..words.len())], rng.u16(..)).bytes());
    }
    text.truncate(len);
    text
}

/// A DEFLATE stream whose blocks are short, and start at every bit of a byte.
pub(super) fn deflate(rng: &mut Rng, mut text: &[u8], level: u32) -> Vec<u8> {
    let mut compress = Compress::new(Compression::new(level), false);
    let mut out = Vec::with_capacity(2 * text.len() + 1000);
    while let Some(part) = text.split_off(..rng.usize(1..6000)) {
        let flush = if rng.u8(..8) == 0 { FlushCompress::Sync } else { FlushCompress::Partial };
        compress.compress_vec(part, &mut out, flush).unwrap();
    }
    compress.compress_vec(text, &mut out, FlushCompress::Finish).unwrap();
    out
}

pub(super) fn wrap(header: &[u8], body: &[u8], text: &[u8]) -> Vec<u8> {
    [header, body, &Checksum::of(text).trailer()].concat()
}

#[cfg(test)]
pub(super) fn member(rng: &mut Rng, text: &[u8]) -> Vec<u8> {
    wrap(HEADER, &deflate(rng, text, 6), text)
}

/// A member of stored blocks, in which `text` is there to be seen.
pub(super) fn stored_member(text: &[u8]) -> Vec<u8> {
    let mut body = Vec::new();
    for (last, part) in text.chunks(0xffff).map(|part| (false, part)).chain([(true, &[][..])]) {
        body.extend(&BitWriter::default().stored_header(last, part.len() as u16).bytes);
        body.extend(part);
    }
    wrap(HEADER, &body, text)
}

pub(super) fn bgzf(text: &[u8], block: usize) -> Vec<u8> {
    let (mut compressor, mut file) = (Compressor::new(), Vec::new());
    text.chunks(block).for_each(|text| compressor.compress(text, &mut file));
    file.extend(END_MARKER);
    file
}

/// One member or several, of any level and length.
pub(super) fn any_file(rng: &mut Rng, mut text: &[u8]) -> Vec<u8> {
    let longest = [3000, 100_000, usize::MAX, usize::MAX][rng.usize(..4)];
    let mut file = Vec::new();
    while file.is_empty() || !text.is_empty() {
        let part = text.split_off(..rng.usize(..longest).min(text.len())).unwrap();
        let level = [0, 1, 2, 6, 6, 6, 9][rng.usize(..7)];
        file.extend(wrap(HEADER, &deflate(rng, part, level), part));
    }
    file
}
