//! `members`.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use fastrand::Rng;

use crate::support::{Folder, Ran, lines, public};

/// The set {0, 7, 4294967295} in the portable format.
const SAVED: &[u8] =
    b":0\0\0\x02\0\0\0\0\0\x01\0\xff\xff\0\0\x18\0\0\0\x1c\0\0\0\0\0\x07\0\xff\xff";

fn members(folder: &Folder, args: &str) -> Ran {
    folder.run("members", &Vec::from_iter(args.split(' ')))
}

#[test]
fn agrees_with_a_serial_reference() {
    for seed in 0..6 {
        let mut rng = Rng::with_seed(seed);
        let mut number = || match rng.u8(..4) {
            0 => rng.u32(..) >> rng.u32(..32),
            1 => u32::MAX - rng.u32(..99),
            _ => rng.u32(..3000 << seed),
        };
        let numbers = Vec::from_iter((0..1000 << seed).map(|_| number()));
        let queries = Vec::from_iter((0..500).map(|_| number()));
        let set = BTreeSet::from_iter(numbers.iter().copied());
        let (text, asked) = (lines(&numbers), lines(&queries));
        let folder = Folder::with(&[("in", text.as_bytes()), ("asked", asked.as_bytes())]);

        let count = members(&folder, "in --threads 4 --chunk-size 1K --save set").ok();
        assert_eq!(count, format!("{}\n", set.len()));
        assert!(members(&folder, "in --sorted").ok() == lines(&set), "seed {seed}");
        assert!(members(&folder, "--load set --sorted").ok() == lines(&set), "seed {seed}");
        let answers = [9, 0]
            .iter()
            .chain(&queries)
            .map(|number| format!("{number}\t{}", if set.contains(number) { "yes" } else { "no" }));
        assert_eq!(members(&folder, "in --has 9 --has 0 --queries asked").ok(), lines(answers));
    }
}

#[test]
fn reads_files_as_people_save_them() {
    let folder =
        Folder::with(&[("in", b"\xef\xbb\xbfid\r\n 7 \r\n\r\n\"0\"\r\n007\r\n4294967295")]);
    let ran = members(&folder, "in --sorted");
    assert!(ran.stderr.contains("skipped 1 title line"));
    assert_eq!(ran.ok(), "0\n7\n4294967295\n");
    assert_eq!(folder.run("members", &["-"]).ok(), "0\n");
    assert_eq!(folder.run("members", &["--sorted"]).ok(), "");
}

#[test]
fn a_bad_number_is_an_error_at_its_line() {
    for (bad, cause) in [
        ("-1", "must not have a sign"),
        ("+1", "must not have a sign"),
        ("1x", "is not a number"),
        ("4294967296", "is out of range"),
    ] {
        let folder = Folder::with(&[("in", format!("1\n{bad}\n").as_bytes()), ("good", b"1\n")]);
        for args in ["in --save set", "good --queries in"] {
            assert_eq!(members(&folder, args).error(), format!("members: in:2: \"{bad}\" {cause}"));
        }
        assert!(!folder.path("set").exists());
        assert_eq!(members(&folder, "in --skip-bad-rows").ok(), "1\n");
    }
}

#[test]
fn saves_and_loads_the_portable_format() {
    let folder = Folder::with(&[("in", b"7\n4294967295\n0\n"), ("fixed", SAVED), ("8", b"8\n")]);
    members(&folder, "in --save set").ok();
    assert_eq!(fs::read(folder.path("set")).unwrap(), SAVED);
    assert_eq!(members(&folder, "--load set 8 --save set").ok(), "4\n");
    let both = ["--load", "fixed", "--load", "set", "--sorted"];
    assert_eq!(folder.pipe("members", &both, b"9\n").ok(), "0\n7\n8\n9\n4294967295\n");
    let asked = folder.pipe("members", &["--load", "fixed", "--queries", "-"], b"8\n7\n");
    assert_eq!(asked.ok(), "8\tno\n7\tyes\n");
    assert!(members(&folder, "--queries -").usage().contains("both"));
    assert!(members(&folder, "in --save in").usage().contains("also an input"));
}

#[test]
fn a_damaged_set_is_an_error() {
    let unsorted = [&SAVED[..24], b"\x07\0\0\0\xff\xff"].concat();
    let longer = [SAVED, b"\0"].concat();
    for damaged in [&SAVED[..SAVED.len() - 1], &SAVED[..9], b"", b"1\n2\n3\n", &unsorted, &longer] {
        let folder = Folder::with(&[("set", damaged)]);
        let error = members(&folder, "--load set --save set").error();
        assert!(error.starts_with("members: set: not a Roaring set"), "{error}");
        assert_eq!(fs::read(folder.path("set")).unwrap(), damaged);
    }
}

#[test]
#[cfg(unix)]
fn a_failed_save_leaves_the_old_file() {
    let text = lines((0..9000).map(|number| number * 1000));
    let folder = Folder::with(&[("in", text.as_bytes()), ("set", SAVED)]);
    let error = folder.run_with_little_room("members", &["in", "--save", "set"]).error();
    assert!(error.starts_with("members: set: "), "{error}");
    assert_eq!(fs::read(folder.path("set")).unwrap(), SAVED);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2);
}

#[test]
fn reads_what_generate_writes() {
    let folder = Folder::with(&[]);
    folder.run("generate", &["numbers", "--rows", "5000", "--keys", "50", "-o", "in"]).ok();
    assert_eq!(members(&folder, "in --sorted").ok(), lines(0..50));
}

#[test]
#[ignore = "needs the Roaring format's sample files"]
fn loads_the_formats_own_samples() {
    let thousands = (0..100_000).step_by(1000);
    let expected = lines(thousands.chain((300_000..600_000).step_by(3)).chain(700_000..800_000));
    for name in ["bitmapwithruns.bin", "bitmapwithoutruns.bin"] {
        let (folder, path) = (Folder::with(&[]), public(&format!("roaring/{name}")));
        assert_eq!(folder.run("members", &["--load", &path]).ok(), "200100\n");
        assert!(folder.run("members", &["--load", &path, "--sorted"]).ok() == expected);
    }
}

#[test]
#[ignore = "needs python3 with pyroaring"]
fn pyroaring_opens_a_saved_set() {
    let text = lines((0..70_000).chain((200_000..300_000).step_by(3)).chain([u32::MAX]));
    let folder = Folder::with(&[("in", text.as_bytes())]);
    members(&folder, "in --save set").ok();
    let script = "import pyroaring\n\
                  print(*pyroaring.BitMap.deserialize(open('set', 'rb').read()), sep='\\n')";
    let python = Command::new("python3").args(["-c", script]).current_dir(&folder.0).output();
    assert!(Ran::from(python.unwrap()).ok() == text);
}
