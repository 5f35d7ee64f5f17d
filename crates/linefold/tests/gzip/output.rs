//! Compressed output.

use std::io::{self, Read, Write};
use std::sync::mpsc;
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use linefold::{BoxError, ErrorKind, Input, Output, Record};

use crate::text;

const END_MARKER_LEN: usize = 28;

fn inflate(file: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    MultiGzDecoder::new(file).read_to_end(&mut text).unwrap();
    text
}

/// The length of each member's text, found by BGZF's sizes.
fn members(mut file: &[u8]) -> Vec<u32> {
    let mut lens = Vec::new();
    while !file.is_empty() {
        assert_eq!(&file[12..16], b"BC\x02\0");
        let size = usize::from(u16::from_le_bytes([file[16], file[17]])) + 1;
        lens.push(u32::from_le_bytes(*file.split_off(..size).unwrap().last_chunk().unwrap()));
    }
    lens
}

fn echo(line: Record<'_>, out: &mut Vec<u8>) -> Result<(), BoxError> {
    Ok(writeln!(out, "{}", line.text()?)?)
}

#[test]
fn short_outputs_are_joined_into_full_blocks() {
    let text = text(1 << 20);
    let written = [(200, 1), (5000, 4), (100_000, 3)].map(|(chunk_size, threads)| {
        let mut file = Vec::new();
        let input = Input::bytes(&text).chunk_size(chunk_size).threads(threads);
        let end = input.records().write_ordered(Output::gzip(&mut file), echo).unwrap();
        assert_eq!(end.offset, text.len() as u64);
        file
    });
    assert!(inflate(&written[0]) == text && written.iter().all(|file| *file == written[0]));
    let lens = members(&written[0]);
    assert!(
        matches!(&lens[..], [full @ .., 1..0xff00, 0] if full.iter().all(|&len| len == 0xff00))
    );
}

#[test]
fn long_and_short_outputs_keep_their_order() {
    let text = text(2 << 20);
    let render = |chunk: &linefold::Chunk, out: &mut Vec<u8>| {
        let len = [0, 10, 70_000, chunk.len()][crc32fast::hash(chunk) as usize % 4];
        Ok(out.write_all(&chunk[..len.min(chunk.len())])?)
    };
    let input = || Input::bytes(&text).chunk_size(140_000).threads(4);
    let (mut plain, mut file) = (Vec::new(), Vec::new());
    input().write_ordered(&mut plain, render).unwrap();
    input().write_ordered(Output::gzip(&mut file), render).unwrap();
    assert!(inflate(&file) == plain);
}

#[test]
fn no_output_is_an_empty_gzip_file() {
    let mut file = Vec::new();
    Input::bytes("a\n").write_ordered(Output::gzip(&mut file), |_, _| Ok(())).unwrap();
    assert_eq!((file.len(), inflate(&file).len()), (END_MARKER_LEN, 0));
}

#[test]
fn a_failed_run_can_be_resumed_into_the_same_file() {
    let (text, mut file) = (text(300_000), Vec::new());
    let input = || Input::bytes(&text).chunk_size(4096).threads(3);
    let failing = |line: Record<'_>, out: &mut Vec<u8>| {
        if line.starts_with(b"4000 ") { Err("no".into()) } else { echo(line, out) }
    };
    let error = input().records().write_ordered(Output::gzip(&mut file), failing).unwrap_err();
    let bookmark = error.bookmark().unwrap();
    assert!(text[bookmark.offset as usize..].starts_with(b"4000 "));
    assert_ne!(members(&file).last(), Some(&0));
    input().resume(bookmark).records().write_ordered(Output::gzip(&mut file), echo).unwrap();
    assert!(inflate(&file) == text);
}

#[test]
fn the_bookmark_never_passes_what_was_written() {
    let (text, mut disk) = (text(1 << 20), vec![0; 60_000]);
    let input = Input::bytes(&text).chunk_size(4096).threads(3);
    let error = input.records().write_ordered(Output::gzip(&mut disk[..]), echo).unwrap_err();
    let mut kept = Vec::new();
    MultiGzDecoder::new(&disk[..]).read_to_end(&mut kept).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Sink);
    assert!((1..=kept.len() as u64).contains(&error.bookmark().unwrap().offset));
}

#[test]
fn a_slow_pipe_is_passed_on_as_it_comes() {
    for threads in [1, 3] {
        let (source, mut feed) = io::pipe().unwrap();
        let (packed, packer) = io::pipe().unwrap();
        let (seen, lines) = mpsc::channel();
        std::thread::spawn(move || {
            Input::reader(source)
                .threads(threads)
                .records()
                .write_ordered(Output::gzip(packer), echo)
        });
        std::thread::spawn(move || {
            Input::reader(packed).records().for_each(|line| Ok(seen.send(line.to_vec())?))
        });
        // The second comes just after a flush, and nothing follows it.
        for line in ["first", "second"] {
            writeln!(feed, "{line}").unwrap();
            assert_eq!(lines.recv_timeout(Duration::from_secs(60)).unwrap(), line.as_bytes());
        }
    }
}
