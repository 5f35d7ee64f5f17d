//! zip and tar, whose entries are inputs of their own.

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;

use linefold::{Bookmark, Chunk, Error, ErrorKind, Input};

use crate::make::{self, Files};
use crate::{copy, pipe, read, text};

/// An archive of `files` in each form, and whether it can come through a pipe.
fn forms(files: Files<'_>) -> Vec<(&'static str, Vec<u8>, bool)> {
    let tar = make::tar(files);
    vec![
        ("zip", make::zip(files), false),
        ("stored zip", make::zip_with(0, files), false),
        ("tar.gz", make::gzip(&tar), true),
        ("tar.bz2", make::bzip2(&tar), true),
        ("tar", tar, true),
    ]
}

/// Calls `check` with a maker of each form's input, called `all`, on one thread and on several.
fn each_form(files: Files<'_>, check: impl for<'f> Fn(&str, &dyn Fn() -> Input<'f>)) {
    for (name, file, can_be_piped) in &forms(files) {
        for threads in [1, 4] {
            check(name, &|| Input::bytes(file).named("all").threads(threads));
            if *can_be_piped {
                check(&format!("piped {name}"), &|| pipe(file).named("all").threads(threads));
            }
        }
    }
}

/// Each chunk's path, header, offset and text.
fn chunks_of(input: Input<'_>) -> Result<Vec<String>, Error> {
    let show = |chunk: &Chunk<'_>| {
        let (path, header) = (chunk.path().unwrap().display(), chunk.header().escape_ascii());
        Ok(vec![format!("{path} {header} {} {}", chunk.offset(), chunk.escape_ascii())])
    };
    input.map_reduce(show, |a, b| [a, b].concat())
}

#[test]
fn entries_have_the_chunks_and_headers_of_files() {
    let (long, long_name) = (text(700_000), format!("{}/c.csv", "folder".repeat(30)));
    let files: Files =
        &[("a.csv", b"\xef\xbb\xbfname\n1\n2"), ("sub/b.csv", &long), (&long_name, b"other\n3\n")];
    for chunk_size in [7000, 1 << 19] {
        let apart =
            files.iter().map(|&(name, text)| Input::bytes(text).named(format!("all/{name}")));
        let apart = apart.reduce(Input::chain).unwrap();
        let expected = chunks_of(apart.header(1).chunk_size(chunk_size)).unwrap();
        each_form(files, |form, input| {
            let input = || input().header(1).chunk_size(chunk_size);
            assert!(chunks_of(input()).unwrap() == expected, "{form}");
            let one_by_one = input().chunks().flat_map(|chunk| chunk.unwrap().to_vec());
            assert!(one_by_one.eq(copy(input())), "{form}");
        });
    }
}

#[test]
fn the_earliest_error_names_its_entry_and_line() {
    let long = [&b"1\n".repeat(200_000)[..], b"x\n"].concat();
    each_form(&[("a.txt", b"1\n"), ("b.txt", &long), ("c.txt", b"y\n")], |form, input| {
        let number = |line: linefold::Record| Ok(line.text()?.parse::<u8>().map(drop)?);
        let error = input().chunk_size(9000).records().for_each(number).unwrap_err();
        assert_eq!(
            format!("{error:#}"),
            "all/b.txt:200001: invalid digit found in string",
            "{form}"
        );
    });
}

#[test]
fn folders_and_clutter_are_skipped_and_compressed_entries_are_decoded() {
    let packed = [make::gzip(b"2\n"), make::bzip2(b"3\n"), make::xz(b"4\n"), make::zstd(b"5\n")];
    let files: Files = &[
        ("logs/", b""),
        ("logs/a.log", b"1\n"),
        ("logs/._a.log", b"fork\n"),
        ("logs/.DS_Store", b"view\n"),
        ("logs/_SUCCESS", b""),
        ("__MACOSX/logs/notes.txt", b"fork\n"),
        ("logs/a.log.1.gz", &packed[0]),
        ("logs/a.log.2.bz2", &packed[1]),
        ("logs/a.log.3.xz", &packed[2]),
        ("logs/a.log.4.zst", &packed[3]),
        ("logs/b.log", b"\xff\xfe6\0\n\0"),
    ];
    each_form(files, |form, input| assert_eq!(copy(input()), b"1\n2\n3\n4\n5\n6\n", "{form}"));
    each_form(&[("empty/", b"")], |form, input| assert_eq!(input().count().unwrap(), 0, "{form}"));
    each_form(&[("a.txt", b"caf\xe9\n"), ("b.txt", &make::gzip(b"\xe9\n"))], |form, input| {
        assert_eq!(copy(input().encoding("latin1")), "café\né\n".as_bytes(), "{form}");
    });
}

#[test]
fn files_of_different_kinds_need_a_choice() {
    let files: Files = &[
        ("README.md", b"prose\n"),
        ("LICENSE", b"law\n"),
        ("d/a.csv", b"1\n"),
        ("d/b[1].csv", b"2\n"),
    ];
    each_form(files, |form, input| {
        let failing = input().for_each(|_| Err("no number".into())).unwrap_err();
        for message in [input().count().unwrap_err().to_string(), failing.to_string()] {
            assert!(
                message.contains("README.md") && message.contains("d/a.csv"),
                "{form}: {message}"
            );
            assert!(message.contains("--entry GLOB"), "{form}: {message}");
        }
        for (glob, text) in [
            ("*.csv", "1\n2\n"),
            ("a.csv", "1\n"),
            ("d/b[1].csv", "2\n"),
            ("[LR]*", "prose\nlaw\n"),
        ] {
            assert_eq!(copy(input().entry(glob)), text.as_bytes(), "{form}: {glob}");
        }
        assert_eq!(copy(input().entry("a.csv").entry("LICENSE")), b"law\n1\n", "{form}");
        let error = input().entry("*.tsv").count().unwrap_err().to_string();
        assert!(error.contains("matches *.tsv") && error.contains("d/a.csv"), "{form}: {error}");
        assert_eq!(input().entry("[").count().unwrap_err().kind(), ErrorKind::Settings);
    });
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    let data: Files = &[("a.csv", b"1\n")];
    let mut encrypted = make::zip(data);
    let record = memchr::memmem::find(&encrypted, b"PK\x01\x02").unwrap();
    encrypted[record + 8] |= 1;
    let workbook = make::zip(&[("[Content_Types].xml", b"<a/>"), ("xl/workbook.xml", b"<b/>")]);
    let refused = |input: Input<'_>, words: &str| {
        let error = input.count().unwrap_err();
        assert!(
            error.kind() == ErrorKind::Unsupported && error.to_string().contains(words),
            "{error}"
        );
    };
    refused(Input::bytes(&workbook), "Excel workbook");
    refused(Input::bytes(&encrypted), "a.csv: this is an encrypted");
    refused(Input::bytes(&make::zip_with(9, data)), "Deflate64");
    refused(pipe(&make::zip(data)), "from a pipe");
    for inner in [make::zip(data), make::tar(data), make::gzip(&make::tar(data))] {
        each_form(&[("inner", &inner)], |_, input| {
            refused(input(), "all/inner: this is an archive inside")
        });
    }
}

#[test]
fn zip_entries_may_use_the_other_codecs() {
    let text = text(200_000);
    for method in [12, 93, 95] {
        assert!(copy(Input::bytes(&make::zip_with(method, &[("a", &text)]))) == text, "{method}");
    }
}

#[test]
fn shards_hold_every_record_once() {
    let (long, short) = (text(900_000), text(20_000));
    let files: Files = &[("a", &short), ("b", &long), ("c", &short), ("d", &short)];
    let all = [&b"first\n"[..], &short, &long, &short, &short, b"last\n"].concat();
    for (form, file, _) in forms(files) {
        let input =
            || Input::bytes("first\n").chain(Input::bytes(&file)).chain(Input::bytes("last\n"));
        for count in [2, 5] {
            let shards: Vec<_> =
                (0..count).map(|index| copy(input().shard(index, count))).collect();
            assert!(shards.concat() == all, "{form}");
            let is_even = shards.iter().all(|shard| shard.len() > all.len() / count / 2);
            assert_eq!(is_even, !form.starts_with("tar."), "{form}");
        }
    }
}

#[test]
fn a_run_resumes_at_any_bookmark() {
    let files: Files = &[("a", b"h\n1\n2\n"), ("b", b"h\n3\n"), ("c", b"h\n4\n5\n")];
    each_form(files, |form, input| {
        let input = || input().chain(input()).chain(Input::bytes("h\n6\n")).header(1).chunk_size(2);
        let (all, chunks) = (copy(input()), input().chunks().map(Result::unwrap));
        let (mut done, mut last) = (0, Bookmark::default());
        for chunk in chunks.filter(|chunk| !chunk.is_empty()) {
            assert!(chunk.bookmark() > last, "{form}");
            (done, last) = (done + chunk.len(), chunk.bookmark());
            assert_eq!(copy(input().resume(last)), all[done..], "{form}: {last:?}");
        }
        assert_eq!((done, last.input()), (22, 2));
        let beyond = input().resume(Bookmark { file: 3 << 32, offset: 0 });
        assert_eq!(beyond.count().unwrap_err().kind(), ErrorKind::Settings);
    });
}

#[test]
fn ranges_and_pairs_need_one_entry() {
    let text = text(5000);
    for (form, file, _) in forms(&[("a", &text)]) {
        let parts = Input::bytes(&file).plan(3).unwrap().into_iter();
        assert!(
            parts.flat_map(|part| copy(Input::bytes(&file).range(part))).eq(text.clone()),
            "{form}"
        );
        let pairs = Input::bytes(&file).paired_with(Input::bytes(&file));
        let same = |chunk: &Chunk<'_>| Ok(chunk.pairs().all(|(a, b)| *a == *b));
        assert!(pairs.map_reduce(same, |a, b| a && b).unwrap(), "{form}");
    }
    for (_, file, _) in forms(&[("a", b"1\n"), ("b", b"2\n")]) {
        let paired = Input::bytes("1\n").paired_with(Input::bytes(&file)).count();
        for error in [Input::bytes(&file).plan(2).unwrap_err(), paired.unwrap_err()] {
            assert!(error.to_string().contains("needs an archive of one file (a, b)"), "{error}");
        }
    }
}

#[test]
fn many_entries_and_many_archives_keep_their_order() {
    let names: Vec<_> =
        (0..40).map(|number| (format!("{number}"), format!("{number}\n"))).collect();
    let files: Vec<_> = names.iter().map(|(name, text)| (&**name, text.as_bytes())).collect();
    let all: String = names.iter().map(|(_, text)| &**text).collect();
    for (form, file, _) in forms(&files) {
        let mut last = None;
        let input = (0..20).map(|_| Input::bytes(&file)).reduce(Input::chain).unwrap().threads(4);
        assert!(
            copy(input.on_progress(|at| last = Some(at))) == all.repeat(20).as_bytes(),
            "{form}"
        );
        let total = 20 * file.len() as u64;
        assert_eq!(last.map(|last| (last.done, last.total)), Some((total, Some(total))), "{form}");
    }
}

#[test]
fn any_cut_or_trailing_junk_is_an_error() {
    let files: Files = &[("a", &text(600)), ("b", b"2\n")];
    for (form, file, can_be_piped) in forms(files) {
        // tar's signature comes late, and either of its last two blocks marks its end.
        let lens = if form == "tar" { 265..file.len() - 512 } else { 4..file.len() };
        let cuts = lens.step_by(17).map(|len| file[..len].to_vec());
        for file in
            cuts.chain([[&file[..], b"junk\n"].concat(), [&file[..], &[b'x'; 600]].concat()])
        {
            for input in
                [Some(Input::bytes(&file)), can_be_piped.then(|| pipe(&file))].into_iter().flatten()
            {
                let error = input.count().expect_err(form).to_string();
                assert!(["zip", "tar"].iter().any(|name| error.contains(name)), "{form}: {error}");
            }
        }
    }
    let [zip, tar] = [make::zip(files), make::tar(files)].map(|file| file.repeat(2));
    assert!(Input::bytes(&zip).count().is_err());
    assert_eq!(copy(Input::bytes(&tar)), [files[0].1, files[1].1].concat().repeat(2));
}

#[test]
fn no_flipped_bit_changes_the_text_unnoticed() {
    let text = text(100);
    // A plain tar archive has no checksum of its entries' data.
    for (form, intact, _) in forms(&[("a", &text), ("b", &text)]).into_iter().take(4) {
        for bit in (80..8 * intact.len()).step_by(7) {
            let mut file = intact.clone();
            file[bit / 8] ^= 1 << (bit % 8);
            let (got, error) = read(Input::bytes(&file).threads(1));
            assert!(error.is_some() || got == text.repeat(2), "{form}, bit {bit}");
        }
    }
}

#[test]
fn a_closure_that_fails_on_garbage_learns_of_the_damage() {
    let files: Files = &[("a", b"111\n"), ("b", &text(2_000_000))];
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    gzip.write_all(&make::tar(files)).unwrap();
    for mut file in [make::zip_with(0, files), gzip.finish().unwrap()] {
        let at = memchr::memmem::find(&file, b"111\n").unwrap();
        file[at] = b'x';
        let check =
            |chunk: &Chunk<'_>| if chunk.starts_with(b"x") { Err("no".into()) } else { Ok(()) };
        let error = Input::bytes(&file).for_each(check).unwrap_err();
        assert!(error.to_string().ends_with("CRC is wrong") && error.line() == Some(1), "{error}");
    }
}

#[test]
fn a_run_ends_while_a_piped_archive_is_idle() {
    let tar = make::tar(&[("a", &make::bzip2(b"1\n")), ("b", &[b'\n'; 2000])]);
    let (source, mut feed) = io::pipe().unwrap();
    feed.write_all(&tar[..2000]).unwrap();
    let (ended, result) = mpsc::channel();
    let fail = |chunk: &Chunk<'_>| if chunk.starts_with(b"1") { Err("no".into()) } else { Ok(()) };
    std::thread::spawn(move || ended.send(Input::reader(source).threads(3).for_each(fail)));
    let error = result.recv_timeout(Duration::from_secs(60)).unwrap().unwrap_err();
    assert_eq!(format!("{error:#}"), "a:1: no");
}
