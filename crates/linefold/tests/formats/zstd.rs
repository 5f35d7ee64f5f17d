//! zstd as a source.

use std::io::{self, Cursor, Read, Write};

use linefold::{Error, ErrorKind, Input};
use zstd::Encoder;

const SKIPPABLE: &[u8] = b"\x5a\x2a\x4d\x18\x03\0\0\0x\ny";

fn frame(text: &[u8], window_log: u32) -> Vec<u8> {
    let mut encoder = Encoder::new(Vec::new(), 1).unwrap();
    encoder.include_checksum(true).unwrap();
    encoder.window_log(window_log).unwrap();
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

/// The text, from a slice and from a pipe.
fn read(file: &[u8]) -> [Result<Vec<u8>, Error>; 2] {
    [Input::bytes(file), Input::reader(Cursor::new(file.to_vec()))].map(|input| {
        let mut text = Vec::new();
        input.write_ordered(&mut text, |chunk, out| Ok(out.write_all(chunk)?)).map(|_| text)
    })
}

#[test]
fn frames_concatenate_around_skippable_ones() {
    let (first, empty, last) = (frame(b"a\nb", 10), frame(b"", 10), frame(b"c\n", 10));
    for text in read(&[SKIPPABLE, &first, SKIPPABLE, &empty, &last, SKIPPABLE].concat()) {
        assert_eq!(text.unwrap(), b"a\nbc\n");
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn the_longest_window_is_read() {
    let mut file = frame(b"a\nb\n", 10);
    // The window descriptor, as `zstd --long=31` writes it for a pipe.
    file[5] = (31 - 10) << 3;
    for text in read(&file) {
        assert_eq!(text.unwrap(), b"a\nb\n");
    }
}

#[test]
fn truncation_damage_and_trailing_bytes_are_errors() {
    let file = frame(b"one\ntwo\nthree\n", 10);
    let mut damaged = file.clone();
    damaged[12] ^= 1;
    let cuts = (4..file.len()).map(|len| file[..len].to_vec());
    for file in cuts.chain([damaged, [&file[..], b"junk\n"].concat()]) {
        for text in read(&file) {
            let error = text.unwrap_err();
            assert!(error.kind() == ErrorKind::Io && error.to_string().contains("zstd"), "{error}");
        }
    }
}

#[test]
fn a_failed_read_is_not_blamed_on_the_data() {
    struct Reset;
    impl Read for Reset {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::new(io::ErrorKind::ConnectionReset, "reset"))
        }
    }
    let start = Cursor::new(frame(b"a\nb\n", 10)).take(8);
    let error = Input::reader(start.chain(Reset)).count().unwrap_err();
    assert_eq!(error.to_string(), "reset");
    assert_eq!(error.downcast_ref().map(io::Error::kind), Some(io::ErrorKind::ConnectionReset));
}
