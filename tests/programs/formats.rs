//! bzip2, xz, zstd, zip and tar in the programs, as the usual tools write them.

use std::fs;

use crate::gzip::shell;
use crate::support::Folder;

fn stations(rows: &str) -> Vec<u8> {
    Folder::with(&[]).run("generate", &["stations", "--rows", rows]).stdout
}

/// What `filter` copies of the file `packed`, whole and as three shards.
fn read_whole_and_in_shards(folder: &Folder) -> (Vec<u8>, [Vec<u8>; 3]) {
    let read =
        |args: [&str; 2]| folder.run("filter", &[&args[..], &["", "packed"]].concat()).ok().into();
    (read(["--threads", "4"]), ["0/3", "1/3", "2/3"].map(|shard| read(["--shard", shard])))
}

#[test]
#[ignore = "needs bzip2, lbzip2, pbzip2, xz, zstd and pzstd"]
fn compressed_files_are_read_whole_in_shards_and_from_pipes() {
    let text = stations("400000");
    let folder = Folder::with(&[("text", &text)]);
    let divided = "bzip2 -9,bzip2 -1,lbzip2,lbzip2 -u -2,pbzip2,xz -1 -T1,xz -0 -T2,\
        xz -0 --block-size=100KiB -C sha256,xz -C none --delta --lzma2=preset=0,pzstd -1 -q -p2";
    let whole = ["zstd", "zstd --long=31", "zstd -T2 --no-check"];
    for tool in
        divided.split(',').chain(whole).filter(|it| cfg!(feature = "zstd") || !it.contains("zstd"))
    {
        shell(&folder, &format!("cat text | {tool} -c > packed"));
        let (read, shards) = read_whole_and_in_shards(&folder);
        assert!(read == text && shards.concat() == text, "{tool}");
        let is_even =
            shards.iter().all(|shard| shard.len().abs_diff(text.len() / 3) < text.len() / 20);
        assert_eq!(is_even, !whole.contains(&tool), "{tool}");
        let file = fs::read(folder.path("packed")).unwrap();
        assert!(folder.pipe("filter", &[""], &file).stdout == text, "{tool}");
        fs::write(folder.path("cut"), &file[..file.len() - 1]).unwrap();
        assert!(folder.run("count", &["cut"]).error().contains("cut short"), "{tool}");
    }
}

#[test]
#[ignore = "needs zip, GNU tar, bsdtar and the compressors"]
fn archives_are_read_whole_and_in_shards() {
    let (first, second) = (stations("200000"), b"Oslo;1.0\n");
    let folder = Folder::with(&[("a.csv", &first)]);
    let deep = "a-folder-with-a-long-name/".repeat(5);
    fs::create_dir_all(folder.path(&deep)).unwrap();
    fs::write(folder.path(&format!("{deep}é.csv")), second).unwrap();
    shell(&folder, "ln -s a.csv link.txt");
    let files = "a.csv link.txt a-folder-with-a-long-name";
    let zips = ["-6", "-0", "-fz", "-Z bzip2"]
        .map(|how| format!("zip -qry {how} x.zip {files}; mv x.zip packed"));
    let tars = "tar,tar -H posix,tar -H ustar,tar -H oldgnu,tar -z,tar -j,tar -I 'xz -0 -T2',\
        tar -I pbzip2,bsdtar,bsdtar --format pax -z,bsdtar --format zip,\
        bsdtar --format zip --options zip:zip64";
    let tars = tars.split(',').map(|tar| format!("{tar} -cf - {files} | cat > packed"));
    let text = [&first[..], second].concat();
    for line in zips.into_iter().chain(tars) {
        shell(&folder, &line);
        let (read, shards) = read_whole_and_in_shards(&folder);
        assert!(read == text && shards.concat() == text, "{line}");
        let named = folder.run("filter", &["-Hn", "--entry", "é*", "Oslo", "packed"]).ok();
        assert_eq!(named, format!("packed/{deep}é.csv:1:Oslo;1.0\n"), "{line}");
        if !line.contains("zip ") || line.contains("pbzip2") {
            let file = fs::read(folder.path("packed")).unwrap();
            assert!(folder.pipe("filter", &[""], &file).stdout == text, "{line}");
        }
    }
    for line in ["tar -H v7 -cf packed a.csv", "zip -q - - < a.csv | cat > packed"] {
        shell(&folder, line);
        assert!(read_whole_and_in_shards(&folder).0 == first, "{line}");
    }
}

#[test]
#[ignore = "needs zip and GNU tar"]
fn programs_treat_entries_as_files() {
    let files: [(&str, &[u8]); 4] = [
        ("a.csv", b"city;temperature\nOslo;1.0\n"),
        ("b.csv", b"city,temperature\nOslo,3.0\n"),
        ("c.bad", b"Oslo;1.0\nOslo;x\n"),
        ("README", b"Two tables.\n"),
    ];
    let folder = Folder::with(&files);
    shell(&folder, "zip -q all.zip README *.csv *.bad; tar czf all.tgz README *.csv *.bad");
    for archive in ["all.zip", "all.tgz"] {
        let run = |program, args: &[&str]| folder.run(program, &[args, &[archive]].concat());
        let error = run("stations", &[]).error();
        assert!(error.contains("README, a.csv") && error.contains("--entry GLOB"), "{error}");
        assert_eq!(run("stations", &["--entry", "*.csv"]).ok(), "{Oslo=1.0/2.0/3.0}\n");
        let error = run("stations", &["--entry", "*.bad"]).error();
        assert!(error.starts_with(&format!("stations: {archive}/c.bad:2: ")), "{error}");
        let rows = run("filter", &["--entry", "*.csv", "--header", "1", ""]).ok();
        assert_eq!(rows, "city;temperature\nOslo;1.0\nOslo,3.0\n");
        let partial =
            |glob, shard| run("stations", &["--entry", glob, "--partial", "--shard", shard]).ok();
        let merge = |second| {
            folder.pipe(
                "stations",
                &["--merge"],
                (partial("*.csv", "0/2") + &partial(second, "1/2")).as_bytes(),
            )
        };
        assert_eq!(merge("*.csv").ok(), "{Oslo=1.0/2.0/3.0}\n");
        merge("b.csv").error();
    }
    shell(
        &folder,
        "zip -q -P secret locked.zip a.csv; truncate -s 1M holes; echo a >> holes; tar -Scf holes.tar holes",
    );
    assert!(folder.run("count", &["locked.zip"]).error().contains("encrypted"));
    assert!(folder.run("count", &["holes.tar"]).error().contains("sparse"));
}

#[test]
#[ignore = "needs zip and GNU tar, and reads 20 GiB"]
fn an_entry_may_be_longer_than_its_header_can_say() {
    let folder = Folder::with(&[]);
    // 8 GiB is the most that tar's octal field holds, and 4 GiB the most without Zip64.
    let line = "x".repeat(1023);
    shell(&folder, &format!("yes {line} | head -c 4097M | zip -q -1 long.zip -"));
    assert_eq!(folder.run("count", &["long.zip"]).ok(), format!("{}\n", 4097 << 10));
    shell(&folder, "truncate -s 8193M a.bin; echo one > b.txt");
    let count = crate::support::program("count").display();
    for format in ["gnu", "posix"] {
        let line = format!("tar -H {format} -cf - a.bin b.txt | '{count}' --entry b.txt");
        assert_eq!(shell(&folder, &line), b"1\n");
    }
}
