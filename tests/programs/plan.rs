//! `plan`.

use crate::support::Folder;

#[test]
fn prints_adjacent_aligned_ranges() {
    let folder = Folder::with(&[
        ("a", b"one\ntwo\nthree\nfour"),
        ("one", b"{\"k\":1,\"m\":2}"),
        ("empty", b""),
    ]);
    assert_eq!(folder.run("plan", &["--parts", "3", "a"]).ok(), "0 8\n8 14\n14 18\n");
    assert_eq!(folder.run("plan", &["--parts", "3", "one"]).ok(), "0 13\n13 13\n13 13\n");
    assert_eq!(folder.run("plan", &["--parts", "2", "empty"]).ok(), "0 0\n0 0\n");
    assert_eq!(folder.run("plan", &["--demo"]).ok().lines().count(), 4);
}

#[test]
fn refuses_pipes_shards_and_several_files() {
    let folder = Folder::with(&[("a", b"a\n")]);
    assert_eq!(
        folder.run("plan", &["--parts", "2"]).error(),
        "plan: <stdin>: a pipe cannot be planned; give a file"
    );
    assert_eq!(
        folder.run("plan", &["--parts", "2", "a", "a"]).usage(),
        "plan: a plan is of one file\n"
    );
    assert!(
        folder.run("plan", &["--parts", "2", "--shard", "0/2", "a"]).usage().contains("--shard")
    );
}
