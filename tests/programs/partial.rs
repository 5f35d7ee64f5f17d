//! `--shard`, `--partial` and `--merge`: many runs give the answer of one, or say why they can't.

use std::fs;
use std::time::SystemTime;

use crate::support::Folder;

type Args = &'static [&'static str];

/// Each program, what `generate` makes for it, and its questions.
const JOBS: [(&str, Args, &[Args]); 4] = [
    ("stations", &["stations", "--rows", "3000", "--keys", "40"], &[&[], &["--decimals", "3"]]),
    (
        "commenters",
        &["comments", "--rows", "900", "--keys", "200"],
        &[&[], &["--top", "150", "--table"]],
    ),
    ("members", &["numbers", "--rows", "3000"], &[&[], &["--sorted"]]),
    (
        "checkins",
        &["checkins", "--rows", "3000", "--keys", "50"],
        &[&[], &["--user", "7", "--json"]],
    ),
];

fn shards(folder: &Folder, program: &str, args: &[&str], count: usize) -> Vec<String> {
    let shard = |index| {
        folder
            .run(program, &[args, &["--partial", "--shard", &format!("{index}/{count}")]].concat())
            .ok()
    };
    (0..count).map(shard).collect()
}

/// The lines of `partials`, shuffled into three groups by `group_of`.
fn regroup(partials: &[String], mut group_of: impl FnMut(&str) -> usize) -> [String; 3] {
    let mut lines: Vec<&str> =
        partials.iter().flat_map(|partial| partial.split_inclusive('\n')).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut lines);
    let mut groups = [const { String::new() }; 3];
    lines.into_iter().for_each(|line| groups[group_of(line) % 3] += line);
    groups
}

fn by_key(line: &str) -> usize {
    xxhash_rust::xxh3::xxh3_64(line.split('\t').next().unwrap().as_bytes()) as usize
}

#[test]
fn merges_in_any_order_and_grouping_give_the_single_answer() {
    let mut rng = fastrand::Rng::with_seed(2);
    for (program, kind, questions) in JOBS {
        let folder = Folder::with(&[]);
        let rows = folder.run("generate", kind).ok();
        fs::write(folder.path("a"), &rows).unwrap();
        // Half of the rows again, compressed: repeats across shards must count once where they should.
        fs::write(
            folder.path("b.gz"),
            folder.run("filter", &["--gzip", "[0-4]$|[a-m]$", "a"]).stdout,
        )
        .unwrap();
        for question in questions {
            let expected = folder.run(program, &[*question, &["a", "b.gz"]].concat()).ok();
            let partials = shards(&folder, program, &[*question, &["a", "b.gz"]].concat(), 5);
            let merge = |flags: &[&str], lines: &str| {
                folder
                    .pipe(program, &[*question, &["--merge"], flags].concat(), lines.as_bytes())
                    .ok()
            };
            assert_eq!(merge(&[], &partials.concat()), expected, "{program} {question:?}");
            let again =
                regroup(&partials, |_| rng.usize(..)).map(|lines| merge(&["--partial"], &lines));
            let reduced =
                regroup(&again, by_key).map(|lines| merge(&["--partial", "--whole-keys"], &lines));
            assert_eq!(
                merge(&[], &merge(&["--partial"], &reduced.concat())),
                expected,
                "{program} {question:?}"
            );
        }
    }
}

#[test]
fn any_name_and_any_sum_survive() {
    let rows = "\"a\tb %41\";922337203685477580.7\n".repeat(3) + "\u{feff}é;-1\n;0\n";
    let folder = Folder::with(&[("a", rows.as_bytes())]);
    let merged = folder.pipe(
        "stations",
        &["--merge"],
        shards(&folder, "stations", &["a"], 2).concat().as_bytes(),
    );
    assert_eq!(merged.ok(), folder.run("stations", &["a"]).ok());
}

#[test]
fn a_set_of_shards_that_is_not_whole_is_refused() {
    let folder = Folder::with(&[("a", b"a;1\nb;2\nc;3\n"), ("other", b"a;5\n")]);
    let merge =
        |partials: &[&str]| folder.pipe("stations", &["--merge"], partials.concat().as_bytes());
    let [first, second] = &shards(&folder, "stations", &["a"], 2)[..] else { unreachable!() };

    assert_eq!(merge(&[]).error(), "stations: there is no partial result to merge");
    assert_eq!(merge(&[first]).error(), "stations: shard 1/2 is missing");
    assert_eq!(merge(&[first, second, first]).error(), "stations: shard 0/2 is repeated");
    for len in (0..second.len() - 1).rev().step_by(3) {
        merge(&[first, &second[..len]]).error();
    }
    let data_line = second.split_inclusive('\n').nth(1).unwrap();
    for damaged in [
        second.replace(data_line, ""),
        second.clone() + data_line,
        second.replace("30 30 30", "31 31 31"),
    ] {
        assert!(merge(&[first, &damaged]).error().contains("lost, repeated or changed"));
    }
    let impossible = merge(&[first, &second.replace("30 30 30", "30 31 30")]);
    assert!(impossible.error().contains("is damaged"));
    let second_with = |args: &[&str]| shards(&folder, "stations", args, 2).remove(1);
    assert!(
        merge(&[first, &second_with(&["a", "--skip-bad-rows"])])
            .error()
            .contains("different settings")
    );
    assert!(
        merge(&[first, &second_with(&["a", "--decimals", "2"])]).error().contains("other settings")
    );
    assert!(
        merge(&[first, &shards(&folder, "stations", &["a"], 3)[2]])
            .error()
            .contains("split 2 ways, and also 3")
    );
    assert!(merge(&["a;1\n"]).error().ends_with(":1: this is not a line of a partial result"));
    assert!(merge(&[&first.replace("lf1", "lf3")]).error().contains("newer format"));

    let separate = folder.run("stations", &["--partial", "other"]).ok();
    assert_eq!(
        merge(&[first, &separate, second]).ok(),
        "{a=1.0/3.0/5.0, b=2.0/2.0/2.0, c=3.0/3.0/3.0}\n"
    );
    fs::File::options()
        .write(true)
        .open(folder.path("a"))
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
    assert!(merge(&[first, &second_with(&["a"])]).error().contains("read different inputs"));
}

#[test]
fn results_that_were_cut_down_too_early_are_refused() {
    let folder = Folder::with(&[]);
    fs::write(
        folder.path("a"),
        folder.run("generate", &["comments", "--rows", "50", "--keys", "3"]).ok(),
    )
    .unwrap();
    let partials = shards(&folder, "commenters", &["a"], 2);
    let cut = |lines: &str| {
        folder
            .pipe(
                "commenters",
                &["--merge", "--partial", "--whole-keys", "--top", "2"],
                lines.as_bytes(),
            )
            .ok()
    };
    let merge = |top, lines: String| {
        folder.pipe("commenters", &["--merge", "--top", top], lines.as_bytes()).error()
    };
    assert!(merge("2", cut(&partials[0]) + &partials[1]).contains("did not have all of its lines"));
    assert!(merge("3", cut(&partials.concat())).contains("cut down to --top 2"));
}

#[test]
fn a_shard_that_guesses_wrong_gives_no_answer() {
    const QUESTION: Args = &["--by=k", "--sum=v", "--output=csv"];
    // Its lines look like good rows, or like bad ones, to a shard that starts among them.
    for line in ["b,2,x\n", "some words\n"] {
        let rows = "a,1,x\n".repeat(99);
        let text = format!("k,v,note\n{rows}a,1,\"{}\"\n{rows}", line.repeat(90_000));
        let folder = Folder::with(&[("a", text.as_bytes())]);
        let run = |flags: &[&str]| {
            folder.run("summarize", &[QUESTION, flags, &["--partial", "a"]].concat())
        };
        let first = run(&["--shard=0/2"]).ok();
        let merge = |second: &str| {
            folder.pipe(
                "summarize",
                &[QUESTION, &["--merge"]].concat(),
                (first.clone() + second).as_bytes(),
            )
        };
        let guessed = run(&["--shard=1/2"]);
        let error = if guessed.code == Some(0) { merge(&guessed.ok()) } else { guessed }.error();
        assert!(
            error.ends_with("guessed wrong where its rows start: run it again with --exact-shards"),
            "{error}"
        );
        assert!(merge(&run(&["--shard=1/2", "--exact-shards"]).ok()).ok().ends_with("\na,199\n"));
    }
}

#[test]
fn version_2_of_the_format_is_read() {
    let stored = include_str!("stored/stations.lf2");
    let merged = Folder::with(&[]).pipe("stations", &["--merge"], stored.as_bytes());
    assert_eq!(merged.ok(), "{a\nb=1.0/1.0/1.0}\n");
}

#[test]
fn version_1_of_the_format_is_read() {
    let stored = [
        (
            "stations",
            &include_bytes!("stored/stations.lf1")[..],
            &[][..],
            "{Zürich=-3.0/-0.7/1.5}\n",
        ),
        ("members", include_bytes!("stored/members.lf1"), &["--sorted"], "0\n7\n4294967295\n"),
        ("checkins", include_bytes!("stored/checkins.lf1"), &[], "2026-02-03\t2\n2026-02-04\t1\n"),
        (
            "commenters",
            include_bytes!("stored/commenters.lf1"),
            &["--top", "2"],
            concat!(
                r#"{"answer":[{"RECENT_DATE":"2022-09-09 20:36:39","NAME":"咏 麟","STAT_COUNT":3,"STAT_DISTINCT_COUNT":2},"#,
                r#"{"RECENT_DATE":"2022-01-01 00:00:00","NAME":"b","STAT_COUNT":1,"STAT_DISTINCT_COUNT":1}]}"#,
                "\n"
            ),
        ),
    ];
    for (program, lines, question, answer) in stored {
        assert_eq!(
            Folder::with(&[]).pipe(program, &[question, &["--merge"]].concat(), lines).ok(),
            answer
        );
    }
}

#[test]
fn two_pipes_of_the_same_text_merge_but_one_does_not_twice() {
    let folder = Folder::with(&[]);
    let [first, second] =
        [(); 2].map(|()| folder.pipe("stations", &["--partial"], b"a;1.0\n").ok());
    let merge = |parts: [&str; 2]| folder.pipe("stations", &["--merge"], parts.concat().as_bytes());
    assert_eq!(merge([&first, &second]).ok(), "{a=1.0/1.0/1.0}\n");
    assert!(merge([&first, &first]).error().contains("is repeated"));
}
