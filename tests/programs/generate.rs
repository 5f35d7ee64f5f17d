//! `generate`.

use std::collections::BTreeSet;

use crate::support::Folder;

fn names(rows: &str) -> BTreeSet<&str> {
    rows.lines().map(|row| row.split_once(';').unwrap().0).collect()
}

#[test]
fn the_seed_alone_decides_the_bytes() {
    let run = |seed, threads| {
        Folder::with(&[])
            .run(
                "generate",
                &[
                    "stations",
                    "--rows",
                    "20000",
                    "--keys",
                    "50",
                    "--seed",
                    seed,
                    "--threads",
                    threads,
                ],
            )
            .ok()
    };
    let rows = run("1", "1");
    assert_eq!((rows.lines().count(), names(&rows).len()), (20_000, 50));
    assert!(rows == run("1", "5") && rows != run("2", "1"));
}

#[test]
fn takes_names_from_a_file_that_it_will_not_replace() {
    let list = b"# towns\nOslo;5.7\nLima;19.2\n";
    let folder = Folder::with(&[("names", list)]);
    let run = |output| {
        folder.run("generate", &["stations", "--rows", "100", "--names", "names", "-o", output])
    };
    assert_eq!(run("rows").ok(), "");
    assert_eq!(
        names(&std::fs::read_to_string(folder.path("rows")).unwrap()),
        ["Lima", "Oslo"].into()
    );
    assert_eq!(run("./names").usage(), "generate: ./names: the output is also an input\n");
    assert_eq!(std::fs::read(folder.path("names")).unwrap(), list);
    assert_eq!(std::fs::read_dir(&folder.0).unwrap().count(), 2);
}
