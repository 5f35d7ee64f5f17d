//! A full disk, or a thread that can't start, is one clear line and exit 1.

use std::fs::File;
use std::process::Stdio;

use crate::support::{Folder, Ran, lines};

#[test]
fn a_full_disk_is_named() {
    let folder = Folder::with(&[("big", lines(0..200_000).as_bytes()), ("small", b"1\n")]);
    for (name, args) in [
        ("filter", &["1", "big"][..]),
        ("filter", &["1", "small"]),
        ("count", &["small"]),
        ("generate", &["numbers", "--rows", "100000"]),
        ("generate", &["numbers", "--rows", "1", "-o", "/dev/full"]),
        ("generate", &["numbers", "--rows", "100000", "-o", "/dev/full"]),
    ] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let error = Ran::from(folder.command(name, args).stdout(full).output().unwrap()).error();
        assert!(error.starts_with(name) && error.contains("No space left on device"), "{error}");
        assert_eq!(error.contains("/dev/full"), args.contains(&"-o"), "{error}");
    }
}

#[test]
fn a_thread_that_cannot_start_is_named() {
    let folder = Folder::with(&[("big", lines(0..200_000).as_bytes()), ("small", b"1\n")]);
    for (name, args) in [
        ("count", vec!["big"]),
        ("count", vec!["small"; 500]),
        ("filter", vec!["x", "big"]),
        ("filter", vec!["x", "-", "small"]),
        ("generate", vec!["numbers", "--rows", "1000000", "-o", "out"]),
    ] {
        let mut command = folder.command(name, &args);
        // No address space has room for such a stack.
        command.args(["--threads", "4"]).env("RUST_MIN_STACK", (usize::MAX / 2).to_string());
        let error = Ran::from(command.stdin(Stdio::null()).output().unwrap()).error();
        assert!(error.starts_with(name) && error.contains("cannot start a thread"), "{error}");
    }
    assert!(!folder.path("out").exists());
}
