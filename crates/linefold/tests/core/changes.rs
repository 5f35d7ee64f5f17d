//! Files that change under a run.

use std::fs::{self, File};
use std::io::Write;
use std::sync::Once;
use std::time::SystemTime;

use linefold::{ErrorKind, Input};
use tempfile::NamedTempFile;

use crate::harness::{file_of, numbered};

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

/// A file that was last changed long ago, so that any clock shows a new change.
fn old_file_of(text: &[u8]) -> NamedTempFile {
    let file = file_of(text);
    file.as_file().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    file
}

/// Writes `text` over the start of the file. Unlike `cp`, this never leaves it shorter.
fn overwrite(file: &NamedTempFile, text: &[u8]) {
    File::options().write(true).open(file).unwrap().write_all(text).unwrap();
}

#[test]
fn no_record_of_a_file_that_is_overwritten_is_new() {
    let old = b"old\n".repeat(30_000);
    let with_new = |at: usize, more: &[u8]| [&old[..at], b"new\n", &old[at + 4..], more].concat();
    let (middle, end) = (old.len() / 2, old.len() - 4);
    for (threads, new) in [
        (1, b"new\n".repeat(40_000)),
        (4, b"new\n".repeat(40_000)),
        (1, with_new(middle, b"")),
        (1, with_new(end, b"more\n")),
    ] {
        let (file, once) = (old_file_of(&old), Once::new());
        let input = Input::file(&file).threads(threads).chunk_size(64).records();
        let error = input.for_each(|line| {
            once.call_once(|| overwrite(&file, &new));
            assert_eq!(&*line, b"old");
            Ok(())
        });
        let error = error.unwrap_err();
        assert!(error.to_string().contains("overwritten during the run"), "{error}");
    }
}

#[test]
fn a_change_that_keeps_the_length_and_the_time_shows_in_the_ends() {
    let file = old_file_of(&numbered(20_000));
    let error = count_while(Input::file(&file).threads(1), || {
        overwrite(&file, b"x");
        file.as_file().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    });
    assert!(error.unwrap_err().to_string().contains("overwritten"));
}

#[test]
fn a_file_that_changes_before_its_turn_is_never_read_in_part() {
    let (first, longer) = (file_of(&b"a\n".repeat(10)), b"new\n".repeat(100));
    let run = |new: &[u8], shard| {
        let second = old_file_of(&b"b\n".repeat(50));
        let input = Input::files([&first, &second]).threads(1).shard(0, shard);
        count_while(input, || fs::write(&second, new).unwrap()).map_err(|error| error.to_string())
    };
    assert_eq!(run(&longer, 1), Ok(110));
    assert_eq!(run(&b"b\n".repeat(500), 2), Ok(30));
    assert!(run(&longer, 2).unwrap_err().contains("overwritten"));
    assert!(run(&longer[..100], 1).unwrap_err().contains("overwritten"));
}

#[test]
fn a_file_that_is_appended_to_all_the_time_is_no_error() {
    let file = file_of(&numbered(20_000));
    std::thread::scope(|scope| {
        let append = |_| file.as_file().write_all(b"more\n").unwrap();
        let writer = scope.spawn(move || (0..50_000).for_each(append));
        while !writer.is_finished() {
            assert!(Input::file(&file).chunk_size(4096).count().unwrap() >= 20_000);
        }
    });
}
