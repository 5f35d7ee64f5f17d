//! gzip and zstd in the programs, and the files that other tools write.

use std::fs;
use std::process::Command;

use crate::support::{Folder, public};

/// A folder with `text`, and `text.gz` as `filter --gzip` writes it.
fn folder_with(text: &[u8]) -> Folder {
    let folder = Folder::with(&[("text", text)]);
    fs::write(folder.path("text.gz"), folder.run("filter", &["--gzip", "", "text"]).stdout)
        .unwrap();
    folder
}

pub fn shell(folder: &Folder, line: &str) -> Vec<u8> {
    let output = Command::new("sh").args(["-ec", line]).current_dir(&folder.0).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[test]
fn filter_writes_gzip_that_every_program_reads() {
    let folder = folder_with(b"one\ntwo\nthree\nfour\n");
    assert_eq!(folder.run("count", &["text.gz"]).ok(), "4\n");
    assert_eq!(folder.run("filter", &["-n", "t", "text.gz"]).ok(), "2:two\n3:three\n");
    assert_eq!(folder.run("plan", &["--parts", "3", "text.gz"]).ok(), "0 8\n8 14\n14 19\n");
    for (args, text) in [(["--first", "t"], "two\n"), (["--first", "x"], ""), (["-n", "x"], "")] {
        let packed = folder.run("filter", &[&["--gzip"], &args[..], &["text"]].concat()).stdout;
        assert!(packed.starts_with(b"\x1f\x8b"));
        assert_eq!(folder.pipe("filter", &[""], &packed).ok(), text);
    }
}

#[test]
fn plan_writes_an_index_that_a_glob_may_catch() {
    let folder = folder_with(b"one\ntwo\n");
    assert_eq!(folder.run("plan", &["--write-index", "text.gz"]).ok(), "");
    assert_eq!(
        folder.run("plan", &["--write-index", "--parts", "2", "text.gz"]).ok(),
        "0 4\n4 8\n"
    );
    assert_eq!(folder.run("count", &["text.gz", "text.gz.lfi"]).ok(), "2\n");
    assert_eq!(folder.run("plan", &["--write-index", "text.gz", "text.gz.lfi"]).ok(), "");
    assert_eq!(
        folder.run("plan", &["--write-index", "text"]).error(),
        "plan: text: only a gzip file can have an index"
    );
}

#[test]
fn a_corrupt_file_gives_no_count() {
    let folder = folder_with(b"one\ntwo\n");
    let file = fs::read(folder.path("text.gz")).unwrap();
    fs::write(folder.path("cut.gz"), &file[..file.len() - 30]).unwrap();
    let error = folder.run("count", &["cut.gz"]).error();
    assert!(error.starts_with("count: cut.gz:3: corrupt gzip data at compressed byte"), "{error}");
}

#[test]
fn output_that_was_interrupted_gives_no_count() {
    let folder = folder_with(b"one\ntwo\n");
    let file = fs::read(folder.path("text.gz")).unwrap();
    for len in 1..file.len() {
        fs::write(folder.path("cut.gz"), &file[..len]).unwrap();
        for ran in [folder.run("count", &["cut.gz"]), folder.pipe("count", &["-"], &file[..len])] {
            let error = ran.error();
            assert!(error.contains("gzip") && error.contains("cut short"), "{len}: {error}");
        }
    }
}

#[test]
fn a_first_match_in_corrupt_text_is_no_answer() {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    std::io::Write::write_all(&mut encoder, &b"good\n".repeat(400_000)).unwrap();
    let mut file = encoder.finish().unwrap();
    let folder = Folder::with(&[("whole.gz", &file)]);
    assert_eq!(folder.run("filter", &["--first", "ood", "whole.gz"]).ok(), "good\n");
    let at = file.iter().position(|&byte| byte == b'g').unwrap();
    file[at] = b'f';
    fs::write(folder.path("bad.gz"), file).unwrap();
    let error = folder.run("filter", &["--first", "ood", "bad.gz"]).error();
    assert!(error.starts_with("filter: bad.gz: ") && error.contains("CRC is wrong"), "{error}");
}

#[test]
#[ignore = "needs the public test files"]
fn public_files_give_what_gnu_gzip_does() {
    let folder = Folder::with(&[]);
    let files = [
        ("gzip/multi.gz", 2, 13),
        ("gzip/good-file.gz", 733, 14_877),
        ("gzip/empty.log.gz", 0, 0),
        ("gzip/smallFile.txt.gz", 1, 10),
        ("gzip/concatenated.fastq.gz", 2000, 178_528),
        ("fastq/example.fastq.gz", 12, 234),
        ("fastq/example.fastq.bgz", 12, 234),
        ("fastq/reads_1.fq.gz", 10_000, 1_288_117),
        ("fastq/reads_2.fq.gz", 10_000, 1_273_089),
    ];
    for (name, lines, len) in files {
        let path = &*public(name);
        assert_eq!(folder.run("count", &[path]).ok(), format!("{lines}\n"), "{name}");
        let text = folder.run("filter", &["--chunk-size", "1000", "", path]).stdout;
        assert!(
            text.len() == len && text == shell(&folder, &format!("gzip -dc '{path}'")),
            "{name}"
        );
        assert!(folder.pipe("filter", &[""], &fs::read(path).unwrap()).stdout == text, "{name}");
    }
    let reads = folder.run("count", &["--lines-per-record", "4", &public("fastq/reads_1.fq.gz")]);
    assert_eq!(reads.ok(), "2500\n");
    let error = folder.run("count", &[public("gzip/corrupt-gz-file.bin")]).error();
    // zlib stops at the same byte. GNU gzip reads on, and finds the CRC wrong.
    assert!(error.contains("byte 691: the DEFLATE data is invalid"), "{error}");
}

#[test]
#[ignore = "needs gzip, pigz, bgzip, igzip, libdeflate-gzip and zstd"]
fn files_from_other_tools_are_read_whole_and_in_shards() {
    let text = Folder::with(&[]).run("generate", &["stations", "--rows", "500000"]).stdout;
    let folder = folder_with(&text);
    for reader in ["gzip -dc", "pigz -dc", "bgzip -dc", "igzip -dc", "libdeflate-gzip -dc"] {
        assert!(shell(&folder, &format!("{reader} text.gz")) == text, "{reader}");
    }
    let gzips = "gzip -1,gzip -6,gzip -9,gzip --rsyncable,pigz,pigz -i,pigz -0,pigz -H,bgzip,\
        igzip -0,igzip -1,igzip -3,igzip -T2,libdeflate-gzip -1,libdeflate-gzip -9";
    let zstds = ["zstd", "zstd --long=31", "pzstd -1 -q -p2"];
    let is_gzip = |tool: &str| !tool.contains("zstd");
    for tool in gzips.split(',').chain(zstds.into_iter().filter(|_| cfg!(feature = "zstd"))) {
        shell(&folder, &format!("rm -f packed.lfi; cat text | {tool} -c > packed"));
        let read = |args: &[&str]| folder.run("filter", &[args, &["", "packed"]].concat()).ok();
        let check = |how| {
            assert!(read(&["--threads", "4"]).as_bytes() == text, "{tool}, {how}");
            let shards = ["0/3", "1/3", "2/3"].map(|shard| read(&["--shard", shard]));
            assert!(shards.concat().as_bytes() == text, "{tool}, {how}, in shards");
            let is_even = |shard: &String| shard.len().abs_diff(text.len() / 3) < text.len() / 20;
            assert!(!is_gzip(tool) || shards.iter().all(is_even), "{tool}, {how}");
        };
        check("first read");
        if is_gzip(tool) {
            folder.run("plan", &["--write-index", "packed"]).ok();
            check("indexed");
        }
    }
}
