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
    assert!(run("./names").usage().ends_with("generate: ./names: the output is also an input\n"));
    assert_eq!(std::fs::read(folder.path("names")).unwrap(), list);
    assert_eq!(std::fs::read_dir(&folder.0).unwrap().count(), 2);
}

#[test]
fn any_name_is_read_back_as_it_was_given() {
    let list =
        b"town,mean\n\"a;b\",1\n\"\"\"c\"\" d\",2.333333333333333\n\"a;b\",3\n\"e\nf\",4\ng,5\n";
    let folder = Folder::with(&[]);
    let args = ["stations", "--rows", "99", "--keys", "3", "--csv", "--names", "-", "-o", "-"];
    let ran = folder.pipe("generate", &args, list);
    assert!(ran.stderr.contains("skipped 1 title line"), "{ran:?}");
    let summary = folder.pipe("stations", &["--csv"], ran.ok().as_bytes()).ok();
    let names = summary[1..].split(", ").map(|entry| entry.split_once('=').unwrap().0);
    assert!(names.eq(["\"c\" d", "a;b", "e\nf"]), "{summary}");
}

#[test]
fn an_error_names_no_flag_that_is_not_there() {
    let args = ["stations", "--rows", "1", "--names", "-"];
    let error = Folder::with(&[]).pipe("generate", &args, b"a;0.30000000000000004\n").error();
    assert!(error.ends_with("has more than 15 decimals"), "{error}");
}

#[cfg(unix)]
#[test]
fn a_redirected_standard_output_is_not_replaced() {
    let folder = Folder::with(&[("all", b"earlier\n")]);
    let all = std::fs::File::options().append(true).open(folder.path("all")).unwrap();
    let args = ["numbers", "--rows", "2", "--keys", "1", "-o", "/dev/stdout"];
    assert!(folder.command("generate", &args).stdout(all).status().unwrap().success());
    assert_eq!(std::fs::read_to_string(folder.path("all")).unwrap(), "earlier\n0\n0\n");
}
