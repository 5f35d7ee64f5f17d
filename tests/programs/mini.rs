//! The single-file examples.

use crate::support::Folder;

#[test]
fn stations() {
    let folder = Folder::with(&[("a", b"Oslo;5.5\nLima;19.2\n"), ("b", b"Oslo;-1.5\r\n")]);
    let printed = folder.run("linefold-mini-stations", &["a", "b"]).ok();
    assert_eq!(printed, "Lima=19.2/19.2/19.2\nOslo=-1.5/2.0/5.5\n");
}

#[test]
fn commenters() {
    let log = b"INFO - 9:00,bo,hi\nstarted\nINFO - 9:01,ada,a, b\nINFO - 9:02,ada,a, b\n";
    let folder = Folder::with(&[("log", log), ("bad", b"started\nINFO - 9:00\n")]);
    let printed = folder.run("linefold-mini-commenters", &["log"]).ok();
    assert_eq!(printed, "ada: 2 comments, 1 distinct\nbo: 1 comments, 1 distinct\n");
    assert!(folder.run("linefold-mini-commenters", &["bad"]).error().contains("bad:2: no user"));
}

#[test]
fn members() {
    let folder = Folder::with(&[("numbers", b"7\n4294967295\n7\n")]);
    let printed = folder.run("linefold-mini-members", &["numbers", "7", "8"]).ok();
    assert_eq!(printed, "2 distinct\n7: yes\n8: no\n");
}
