//! Formats that are not text, and unusual sources.

use std::io;
use std::sync::Barrier;

use linefold::{ErrorKind, Input, ReadAt};

use crate::harness::{each_source, file_of, numbered, with_deadline};

#[test]
fn missing_files_and_directories_are_named() {
    let dir = tempfile::tempdir().unwrap();
    let good = file_of(b"a\n");
    for (bad, kind) in [
        (dir.path().join("none"), io::ErrorKind::NotFound),
        (dir.path().into(), io::ErrorKind::IsADirectory),
    ] {
        let paths = std::iter::repeat_n(good.path(), 900).chain([&*bad]);
        let error = Input::files(paths).threads(4).count().unwrap_err();
        assert_eq!(
            (error.path(), error.downcast_ref().map(io::Error::kind)),
            (Some(&*bad), Some(kind))
        );
    }
    assert_eq!(Input::files([""; 0]).map_reduce(|chunk| Ok(chunk.len()), |a, b| a + b).unwrap(), 0);
}

#[test]
fn other_formats_are_refused_by_name() {
    let formats: [(&[u8], &str); 4] = [
        (b"x\x9c\x4b\xe4\x4a\xe2\x02\0\x02\x52\0\xd8", "zlib"),
        (b"7z\xbc\xaf\x27\x1c\n", "7z"),
        (b"PAR1\x15\x04\n", "Parquet"),
        (b"BAM\x01\n", "BAM"),
    ];
    for (bytes, name) in formats {
        each_source(&[bytes], &[(1, 1), (1 << 18, 2)], |way| {
            let error = way.input().count().unwrap_err();
            assert!(
                error.kind() == ErrorKind::Unsupported && error.to_string().contains(name),
                "{error} on {way:?}"
            );
        });
    }
}

#[test]
fn a_format_is_read_or_names_its_feature() {
    let zstd = b"\x50\x2a\x4d\x18\x01\0\0\0!\x28\xb5\x2f\xfd\x20\x04\x21\0\0a\nb\n";
    let gzip = b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x4b\xe4\x4a\xe2\x02\0\x97\x2a\x57\x18\x04\0\0\0";
    let formats: [(&[u8], &str, bool); 4] = [
        (gzip, "`gzip`", cfg!(feature = "gzip")),
        (zstd, "`zstd`", cfg!(feature = "zstd")),
        (b"\xff\xfea\0\n\0b\0\n\0", "`utf16`", cfg!(feature = "utf16")),
        (b"\xfe\xff\0a\0\n\0b\0\n", "`utf16`", cfg!(feature = "utf16")),
    ];
    for (bytes, feature, is_on) in formats {
        each_source(&[bytes], &[(1, 2), (1 << 18, 1)], |way| {
            match way.input().map_reduce(|chunk| Ok(chunk.to_vec()), |a, b| [a, b].concat()) {
                Ok(text) => assert!(is_on && text == b"a\nb\n", "{text:?} on {way:?}"),
                Err(error) => {
                    assert!(!is_on && error.to_string().contains(feature), "{error} on {way:?}")
                }
            }
        });
    }
}

#[test]
fn a_reader_that_reports_more_than_fits_is_an_error() {
    /// Honest up to this offset.
    struct Boastful(u64);

    impl ReadAt for Boastful {
        fn size(&self) -> io::Result<u64> {
            Ok(1 << 24)
        }

        fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
            buffer.fill(b'\n');
            Ok(buffer.len() + usize::from(offset >= self.0))
        }
    }

    impl io::Read for Boastful {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let read = self.read_at(buffer, 0)?;
            self.0 = self.0.saturating_sub(read as u64);
            Ok(read)
        }
    }

    for from in [0, 1 << 20] {
        for input in [Input::read_at, Input::read_ahead, Input::reader].map(|of| of(Boastful(from)))
        {
            let error = input.count().unwrap_err();
            assert!(error.to_string().contains("bytes for a buffer of"), "{error}");
        }
    }
}

#[test]
fn slow_positioned_reads_overlap() {
    /// The reads of the first eight blocks after the top only return together.
    struct Together(Barrier);

    impl ReadAt for Together {
        fn size(&self) -> io::Result<u64> {
            Ok(1 << 20)
        }

        fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
            if (1..=8).contains(&(offset >> 13)) {
                self.0.wait();
            }
            buffer.fill(b'\n');
            Ok(buffer.len())
        }
    }

    let count = with_deadline(|| {
        Input::read_at(Together(Barrier::new(8))).chunk_size(1 << 13).threads(8).count()
    });
    assert_eq!(count.unwrap(), 1 << 20);
}

#[cfg(unix)]
#[test]
fn fifos_are_read_as_they_are_written() {
    let dir = tempfile::tempdir().unwrap();
    let paths = [dir.path().join("a"), dir.path().join("b")];
    assert!(std::process::Command::new("mkfifo").args(&paths).status().unwrap().success());
    let written = paths.clone();
    let write = move |at: usize| std::fs::write(&written[at], numbered(50_000)).unwrap();
    std::thread::spawn(move || [0, 1, 0].map(write));
    let count = move || [&paths[..], &paths[..1]].map(|paths| Input::files(paths).count().unwrap());
    assert_eq!(with_deadline(count), [100_000, 50_000]);
}

#[cfg(feature = "mmap")]
#[test]
fn a_mapped_file_gives_the_same_records() {
    for text in [numbered(1000), Vec::new()] {
        let file = file_of(&text);
        #[allow(unsafe_code)]
        // SAFETY: nothing else knows of the file.
        let mapped = unsafe { Input::mmap(&file) };
        assert_eq!(
            crate::harness::read(mapped.chunk_size(7)).0,
            crate::harness::read(Input::bytes(&text)).0
        );
    }
}
