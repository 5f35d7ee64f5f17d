//! bzip2, xz, zstd, zip and tar as sources, through the public API.

#![cfg(all(feature = "bzip2", feature = "xz", feature = "zstd", feature = "zip", feature = "tar"))]

mod archives;
mod codecs;
mod make;
mod zstd;

use std::io::{self, Cursor, Read, Write};

use linefold::{Error, Input};

/// Lines that start with their number, to at least `len` bytes.
fn text(len: usize) -> Vec<u8> {
    let (mut rng, mut text) = (fastrand::Rng::with_seed(1), Vec::new());
    for line in 1.. {
        writeln!(text, "{line} request {:x} from host {}", rng.u64(..), rng.u8(..)).unwrap();
        if text.len() >= len {
            break;
        }
    }
    text
}

/// The text that was delivered, and the error after it.
fn read(input: Input<'_>) -> (Vec<u8>, Option<Error>) {
    let mut text = Vec::new();
    let result = input.write_ordered(&mut text, |chunk, out| Ok(out.write_all(chunk)?));
    (text, result.err())
}

#[track_caller]
fn copy(input: Input<'_>) -> Vec<u8> {
    let (text, error) = read(input);
    assert!(error.is_none(), "{error:?}");
    text
}

/// A pipe whose first reads are very short.
fn pipe(file: &[u8]) -> Input<'static> {
    struct Trickle(Cursor<Vec<u8>>);
    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let len = buffer.len().min(1 + self.0.position() as usize / 4);
            self.0.read(&mut buffer[..len])
        }
    }
    Input::reader(Trickle(Cursor::new(file.to_vec())))
}

/// `file` on one thread, on several, and from a pipe.
fn each_way(file: &[u8]) -> [Input<'_>; 3] {
    [Input::bytes(file).threads(1), Input::bytes(file).threads(4), pipe(file).threads(3)]
}
