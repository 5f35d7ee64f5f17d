//! What the format allows, and what it doesn't.

use std::io::{self, ErrorKind, Read};

use fastrand::Rng;
use flate2::read::MultiGzDecoder;

use super::files::{HEADER, bgzf, deflate, member, stored_member, text, wrap};
use super::{Got, read_every_way};
use crate::source::codec::gzip::{BLOCK_TEXT, END_MARKER, GzipReader};

fn small(text: &[u8]) -> Vec<u8> {
    member(&mut Rng::with_seed(0), text)
}

#[track_caller]
fn assert_reads(file: &[u8], text: &[u8]) {
    assert_eq!(read_every_way(file, 0), Got::ok(text));
}

#[track_caller]
fn assert_fault(file: &[u8], before: &[u8], offset: usize, words: &str) {
    let Got { text, error } = read_every_way(file, 0);
    let error = error.expect("a fault");
    assert!(error.contains(words) && error.contains(&format!("byte {offset}:")), "{error}");
    assert_eq!(text, before);
}

/// A header with whichever optional fields `flags` asks for.
fn header_with(flags: u8, extra: &[u8]) -> Vec<u8> {
    let mut header = HEADER.to_vec();
    header[3] = flags;
    let extra = [&(extra.len() as u16).to_le_bytes(), extra].concat();
    for (flag, field) in [(4, &extra[..]), (8, b"name.log\0"), (16, b"a comment\0")] {
        header.extend(if flags & flag != 0 { field } else { b"" });
    }
    if flags & 2 != 0 {
        header.extend((crc32fast::hash(&header) as u16).to_le_bytes());
    }
    header
}

#[test]
fn members_concatenate_empty_ones_included() {
    assert_reads(&small(b""), b"");
    assert_reads(
        &[small(b""), small(b"a\nb"), small(b""), stored_member(b"c\n")].concat(),
        b"a\nbc\n",
    );
}

#[test]
fn every_optional_header_field_is_skipped() {
    let body = deflate(&mut Rng::with_seed(0), b"a\n", 6);
    for flags in 0..32 {
        for extra in [&b""[..], b"AB\x02\0\0\0"] {
            assert_reads(&wrap(&header_with(flags, extra), &body, b"a\n"), b"a\n");
        }
    }
}

#[test]
fn zero_padding_may_follow_any_member() {
    assert_reads(&[small(b"a\n"), vec![0; 1]].concat(), b"a\n");
    assert_reads(
        &[small(b"a\n"), vec![0; 200_000], small(b"b\n"), vec![0; 512]].concat(),
        b"a\nb\n",
    );
}

#[test]
fn bgzf_ends_with_its_marker_or_with_an_ordinary_member() {
    let text = text(&mut Rng::with_seed(1), 50_000);
    let file = bgzf(&text, 3000);
    let unmarked = file.strip_suffix(&END_MARKER).unwrap();
    assert_reads(&file, &text);
    assert_fault(unmarked, &text, unmarked.len(), "end marker is missing");
    let appended = [&small(b"")[..], &file, unmarked].concat();
    assert_fault(&appended, &text.repeat(2), appended.len(), "end marker is missing");
    assert_reads(&[unmarked, &small(b"more\n")].concat(), &[&text[..], b"more\n"].concat());
}

#[test]
fn a_missing_end_marker_is_noticed_wherever_the_last_lane_starts() {
    let mut rng = Rng::with_seed(3);
    let text = text(&mut rng, 65_000);
    // One member of many short blocks, at any of which a lane could start.
    let file = wrap(&END_MARKER[..18], &deflate(&mut rng, &text, 6), &text);
    for seed in 0..8 {
        assert!(read_every_way(&file, seed).error.unwrap().contains("end marker"));
    }
}

#[test]
fn bgzf_output_fits_the_format_even_when_it_does_not_compress() {
    let mut noise = vec![0; 2 * BLOCK_TEXT + 1];
    Rng::with_seed(2).fill(&mut noise);
    let file = bgzf(&noise, usize::MAX);
    assert_eq!(Got::read(MultiGzDecoder::new(&file[..])), Got::ok(&noise));
    let (mut rest, mut members) = (&file[..], 0);
    while let Some(len) = crate::source::codec::gzip::bgzf::member_len(rest) {
        (rest, members) = (&rest[len..], members + 1);
    }
    assert_eq!((rest.len(), members), (0, 4));
}

#[test]
fn truncation_anywhere_is_a_fault() {
    let text = b"one\ntwo\nthree\nthree\n";
    let first = small(b"zero\n");
    let second = wrap(&header_with(30, b"xy"), &deflate(&mut Rng::with_seed(0), text, 6), text);
    let file = [&first[..], &second].concat();
    for len in (1..file.len()).filter(|&len| len != first.len()) {
        let got = read_every_way(&file[..len], 0);
        assert!(
            got.error.unwrap().ends_with(&format!("byte {len}: it is cut short within a member"))
        );
        assert!(b"zero\none\ntwo\nthree\nthree\n".starts_with(&got.text));
    }
    let error = io::copy(&mut GzipReader::new(&file[..12]), &mut io::sink()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
}

#[test]
fn each_fault_is_named_with_its_offset() {
    let good = small(b"a\n");
    let len = good.len();
    let flipped = |file: &[u8], at: usize, bit: u8| {
        let mut file = [&good, file, &good].concat();
        file[len + at] ^= bit;
        file
    };
    assert_fault(&flipped(&good, len - 8, 1), b"a\na\n", 2 * len - 8, "member's CRC");
    assert_fault(&flipped(&good, len - 1, 1), b"a\na\n", 2 * len - 4, "length");
    assert_fault(&flipped(&good, 3, 0x20), b"a\n", len + 3, "reserved flags");
    assert_fault(&flipped(&good, 2, 1), b"a\n", len + 2, "method 9");
    let with_crc = [&header_with(2, b""), &good[HEADER.len()..]].concat();
    assert_fault(&flipped(&with_crc, 4, 1), b"a\n", len + 10, "header's CRC");
    assert_fault(&[&good[..], b"junk"].concat(), b"a\n", len, "neither gzip");
    assert_fault(&[&good[..], b"\0\0\x1f!"].concat(), b"a\n", len + 2, "neither gzip");
}

#[test]
fn a_match_cannot_reach_into_the_member_before() {
    // A fixed block with one match, of three bytes from one back.
    let reaching = wrap(HEADER, b"\x03\x02\x00", b"aaa");
    let got = read_every_way(&[small(b"aaaa"), reaching].concat(), 0);
    assert_eq!(got.text, b"aaaa");
    assert!(got.error.unwrap().contains("before its member's start"));
}

#[test]
fn a_stream_gives_its_text_before_it_reads_again() {
    struct Silent;
    impl Read for Silent {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(ErrorKind::WouldBlock.into())
        }
    }
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    io::Write::write_all(&mut encoder, b"first\n").unwrap();
    io::Write::flush(&mut encoder).unwrap();
    let mut reader = GzipReader::new(encoder.get_ref().chain(Silent));
    let mut buffer = [0; 100];
    assert_eq!(reader.read(&mut buffer).unwrap(), 6);
    assert_eq!(reader.read(&mut buffer).unwrap_err().kind(), ErrorKind::WouldBlock);
}
