//! Files that change under a run, formats that are not text, and unusual sources.

use std::io::{self, Write};
use std::sync::{Barrier, Once};

use linefold::{ErrorKind, Input, ReadAt};

use crate::harness::{each_source, file_of, numbered, with_deadline};

/// Counts the records, making `change` once the run is under way.
fn count_while(input: Input<'_>, change: impl Fn() + Sync) -> Result<usize, linefold::Error> {
    let once = Once::new();
    let count = |chunk: &linefold::Chunk<'_>| {
        once.call_once(&change);
        Ok(chunk.records().count())
    };
    input.chunk_size(64).map_reduce(count, |a, b| a + b)
}

#[test]
fn a_file_that_shrinks_is_an_error() {
    for threads in [1, 4] {
        let file = file_of(&numbered(20_000));
        let error = count_while(Input::file(&file).threads(threads), || {
            file.as_file().set_len(20_000).unwrap()
        })
        .unwrap_err();
        assert!(error.kind() == ErrorKind::Io && error.to_string().contains("shrank"), "{error}");
    }
}

#[test]
fn a_file_that_grows_is_read_to_the_end_of_the_crossing_record() {
    for (threads, tail, records) in [(1, "cro", 20_001), (4, "cro", 20_001), (4, "", 20_000)] {
        let file = file_of(&[numbered(20_000), tail.into()].concat());
        let grow = || {
            file.as_file()
                .write_all(&[vec![b's'; 500], b"\nlater\nand later\n".to_vec()].concat())
                .unwrap()
        };
        let once = Once::new();
        let all = Input::file(&file).threads(threads).chunk_size(64).records().map_reduce(
            |line| {
                once.call_once(grow);
                Ok((1, line.len()))
            },
            |a, b| (a.0 + b.0, b.1),
        );
        assert_eq!(all.unwrap(), Some((records, if tail.is_empty() { 5 } else { 503 })));
    }
}

#[cfg(unix)]
#[test]
fn a_file_replaced_before_it_is_opened_is_an_error() {
    let (first, second, other) = (file_of(b"a\n"), file_of(b"b\n"), file_of(b"c\nd\n"));
    let replace = || std::fs::rename(&other, &second).unwrap();
    let error = count_while(Input::files([&first, &second]).threads(1), replace).unwrap_err();
    assert!(
        error.path() == Some(second.path()) && error.to_string().contains("replaced"),
        "{error}"
    );
}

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
