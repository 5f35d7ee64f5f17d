//! Files long enough for several lanes at their real sizes.

use std::fs;
use std::io::{self, Cursor, Read, Write};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;

use flate2::{Compress, Compression, FlushCompress};
use linefold::{Bookmark, ErrorKind, Input, Output, write_gzip_index};
use tempfile::TempDir;

use crate::{copy, gzip, text};

static TEXT: LazyLock<Vec<u8>> = LazyLock::new(|| text(9 << 20));
static SINGLE: LazyLock<Vec<u8>> = LazyLock::new(|| gzip(&TEXT, 2));

/// The text in files whose last four bytes are right, too small, and zero.
static FILES: LazyLock<[(&str, Vec<u8>); 4]> = LazyLock::new(|| {
    let mut bgzf = Vec::new();
    Output::gzip(&mut bgzf).write_all(&TEXT).unwrap();
    let members = TEXT.chunks(2_000_003).flat_map(|part| gzip(part, 2)).collect();
    let padded = [&SINGLE[..], &[0; 512]].concat();
    [("single", SINGLE.clone()), ("members", members), ("bgzf", bgzf), ("padded", padded)]
});

fn saved(file: &[u8]) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("text.gz");
    fs::write(&path, file).unwrap();
    (folder, path)
}

fn chunks_of(input: Input<'_>) -> Vec<(u64, u32)> {
    let map = |chunk: &linefold::Chunk| Ok(vec![(chunk.offset(), crc32fast::hash(chunk))]);
    input.map_reduce(map, |a, b| [a, b].concat()).unwrap()
}

#[test]
fn chunks_are_those_of_the_plain_text() {
    for chunk_size in [100_000, 1 << 18, 3 << 20] {
        let expected = chunks_of(Input::bytes(&*TEXT).chunk_size(chunk_size));
        for (name, file) in &*FILES {
            let piped = Input::reader(Cursor::new(file.clone()));
            for input in [Input::bytes(file).threads(1), Input::bytes(file).threads(5), piped] {
                assert!(chunks_of(input.chunk_size(chunk_size)) == expected, "{name}");
            }
        }
    }
}

#[test]
fn parts_are_even_and_hold_every_record_once_with_or_without_an_index() {
    for (name, file) in &*FILES {
        let (_folder, path) = saved(file);
        let plan = Input::file(&path).plan(4).unwrap();
        for indexed in [false, true] {
            if indexed {
                write_gzip_index(&path).unwrap();
                assert_eq!(Input::file(&path).plan(4).unwrap(), plan);
            }
            let read = |part| copy(Input::file(&path).threads(3).range(part)).unwrap();
            let parts: Vec<_> = plan.iter().cloned().map(read).collect();
            assert!(parts.concat() == *TEXT, "{name}, indexed: {indexed}");
            assert!(parts.iter().all(|part| part.len() > TEXT.len() / 5), "{name}: {plan:?}");
        }
    }
}

#[test]
fn a_resumed_run_knows_its_lines() {
    let (_folder, path) = saved(&SINGLE);
    write_gzip_index(&path).unwrap();
    let offset = 7_000_001 + memchr::memchr(b'\n', &TEXT[7_000_000..]).unwrap();
    let resumed = || Input::file(&path).resume(Bookmark { file: 0, offset: offset as u64 });
    assert!(copy(resumed()).unwrap() == TEXT[offset..]);
    let error = resumed().records().for_each(|_| Err("stop".into())).unwrap_err();
    assert!(TEXT[offset..].starts_with(format!("{} ", error.line().unwrap()).as_bytes()));
}

#[test]
fn a_stale_index_is_ignored() {
    let (_folder, path) = saved(&FILES[3].1);
    write_gzip_index(&path).unwrap();
    let mut changed = [gzip(b"new\n", 1), SINGLE.clone()].concat();
    changed.resize(FILES[3].1.len(), 0);
    fs::write(&path, changed).unwrap();
    let text = [b"new\n", &TEXT[..]].concat();
    for part in [0..u64::MAX, 5_000_000..8_000_000] {
        let expected = copy(Input::bytes(&text).range(part.clone())).unwrap();
        assert!(copy(Input::file(&path).range(part)).unwrap() == expected);
    }
}

#[test]
fn a_failed_index_leaves_nothing_and_replaces_nothing() {
    let (folder, path) = saved(&SINGLE[..SINGLE.len() - 1]);
    let error = write_gzip_index(&path).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Io, Some(&*path)));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    let (folder, path) = saved(&gzip(b"a\n", 1));
    fs::write(folder.path().join("text.gz.lfi"), "notes").unwrap();
    assert!(write_gzip_index(&path).unwrap_err().to_string().ends_with("this is not an index"));
}

#[test]
#[cfg(unix)]
fn an_index_is_as_private_as_its_file() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    let (_folder, path) = saved(&gzip(b"secret\n", 1));
    let access = |path: &PathBuf| fs::metadata(path).map(|of| (of.uid(), of.gid(), of.mode()));
    // This takes root. For others the file stays their own, and so must its index.
    let _ = chown(&path, Some(4), Some(4));
    for mode in [0o600, 0o640, 0o644] {
        fs::set_permissions(&path, PermissionsExt::from_mode(mode)).unwrap();
        assert_eq!(access(&write_gzip_index(&path).unwrap()).unwrap(), access(&path).unwrap());
    }
}

#[test]
fn a_plan_is_of_a_whole_input_and_can_be_cancelled() {
    let (file, cancelled) = (gzip(b"a\nb\n", 1), AtomicBool::new(true));
    let input = || Input::bytes(&file);
    let bookmark = Bookmark { file: 0, offset: 2 };
    for part in [input().shard(0, 2), input().range(0..2), input().resume(bookmark)] {
        assert_eq!(part.plan(2).unwrap_err().kind(), ErrorKind::Settings);
    }
    let error = input().cancel_on(&cancelled).plan_aligned(2).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
}

#[test]
fn a_closure_that_fails_on_garbage_learns_of_the_damage() {
    let mut file = gzip(&TEXT, 0);
    let at = memchr::memmem::find(&file, b"\n1000 request").unwrap();
    file[at + 2] = b'x';
    for input in [Input::bytes(&file), Input::reader(Cursor::new(file.clone()))] {
        let number = |line: linefold::Record| {
            Ok(line.text()?.split(' ').next().unwrap().parse::<u32>().map(drop)?)
        };
        let error = input.threads(3).records().for_each(number).unwrap_err();
        assert_eq!((error.kind(), error.line()), (ErrorKind::Closure, Some(1000)));
        assert!(error.to_string().ends_with("a member's CRC is wrong"), "{error}");
    }
}

#[test]
fn a_reader_that_fails_after_a_find_is_not_called_corrupt() {
    struct Reset;

    impl Read for Reset {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("the connection was reset"))
        }
    }

    let mut file = gzip(&text(400_000), 0);
    file.truncate(300_000);
    let input = Input::reader(Cursor::new(file).chain(Reset));
    let error = input.records().find_first(|_| Ok(Some(()))).unwrap_err();
    assert_eq!(
        error.to_string(),
        "what was found can't be trusted: reading on to a checksum failed: the connection was reset"
    );
}

#[test]
fn a_fault_has_the_same_line_on_any_thread_count() {
    let cut = &SINGLE[..SINGLE.len() * 3 / 4];
    let [one, many] = [1, 4].map(|threads| Input::bytes(cut).threads(threads).count().unwrap_err());
    assert_eq!(one.to_string(), many.to_string());
    assert!(one.line() > Some(100_000), "{one}");
    assert!(one.to_string().contains(&format!("compressed byte {}", cut.len())), "{one}");
}

#[test]
fn progress_counts_compressed_bytes() {
    let mut last = None;
    Input::bytes(&*SINGLE).on_progress(|progress| last = Some(progress)).count().unwrap();
    let len = SINGLE.len() as u64;
    assert_eq!(last.map(|last| (last.done, last.total)), Some((len, Some(len))));
}

#[test]
fn what_is_inside_goes_by_content_too() {
    assert_eq!(copy(Input::bytes(&gzip(&gzip(b"a\nb\n", 6), 6))).unwrap(), b"a\nb\n");
    let file = gzip(b"BAM\x01\0\0\0\0", 6);
    for input in [Input::bytes(&file), Input::reader(Cursor::new(file.clone()))] {
        let error = input.count().unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("BAM"));
    }
}

#[test]
#[ignore = "inflates 25 GiB"]
fn a_member_may_be_longer_than_four_gibibytes() {
    const COPIES: u64 = 4200;
    let unit = &b"a line that is 32 bytes in all.\n".repeat(1 << 15);
    let mut blocks = Vec::with_capacity(unit.len());
    let mut compress = Compress::new(Compression::default(), false);
    compress.compress_vec(unit, &mut blocks, FlushCompress::Full).unwrap();
    let (mut file, mut crc) = (gzip(b"", 6)[..10].to_vec(), flate2::Crc::new());
    for _ in 0..COPIES {
        file.write_all(&blocks).unwrap();
        crc.update(unit);
    }
    file.extend([&b"\x03\0"[..], &crc.sum().to_le_bytes(), &crc.amount().to_le_bytes()].concat());
    let (_folder, path) = saved(&file);

    assert_eq!(Input::file(&path).count().unwrap(), COPIES << 15);
    assert_eq!(Input::file(&path).plan(2).unwrap()[1].start, COPIES << 19);
    for indexed in [false, true] {
        if indexed {
            write_gzip_index(&path).unwrap();
        }
        let counts = [0, 1].map(|shard| Input::file(&path).shard(shard, 2).count().unwrap());
        assert!(counts[0] + counts[1] == COPIES << 15 && counts[0].abs_diff(counts[1]) < 1000);
    }
    let far = Input::file(&path).range(4100 << 20..4101 << 20);
    assert!(copy(far).unwrap() == *unit);
}
