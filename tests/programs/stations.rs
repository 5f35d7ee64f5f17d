//! `stations`, and through it the table flags.

use std::collections::BTreeMap;

use crate::support::{Folder, Ran, public};

/// Runs on `text` as a file and as a pipe, in small and large chunks, and all must agree.
fn run(args: &[&str], text: impl AsRef<[u8]>) -> Ran {
    let folder = Folder::with(&[("data.txt", text.as_ref())]);
    let ran = folder.run("stations", &[args, &["data.txt"]].concat());
    let chunk_size = (1 + text.as_ref().len() / 100).to_string();
    let small = ["--chunk-size", &chunk_size, "--threads", "3"];
    let again = folder.run("stations", &[args, &small, &["data.txt"]].concat());
    assert_eq!((&again.stdout, &again.stderr), (&ran.stdout, &ran.stderr));
    let piped = folder.pipe("stations", &[args, &small].concat(), text.as_ref());
    assert_eq!((&piped.stdout, piped.code), (&ran.stdout, ran.code));
    ran
}

fn stations(args: &[&str], text: impl AsRef<[u8]>) -> String {
    run(args, text).ok().strip_suffix('\n').unwrap().to_owned()
}

#[test]
fn means_are_exact_and_ties_go_up() {
    let ties = "a;0.1\na;0.2\nb;-0.1\nb;-0.2\nc;0.1\nc;0.1\nc;0.2\n";
    assert_eq!(stations(&[], ties), "{a=0.1/0.2/0.2, b=-0.2/-0.1/-0.1, c=0.1/0.1/0.2}");
    assert_eq!(stations(&[], "a;-0.1\na;0.0\na;-0.0\n"), "{a=-0.1/0.0/0.0}");
    assert_eq!(stations(&[], "a;1.0\na;-5.0\na;9.0\n"), "{a=-5.0/1.7/9.0}");
    assert_eq!(stations(&[], ""), "{}");
}

#[test]
fn sums_do_not_overflow() {
    let (least, most) = (i64::MIN, i64::MAX);
    let text = format!("a;{most}\nb;{least}\nc;{most}\nc;{least}\n").repeat(100);
    let expected =
        format!("{{a={most}/{most}/{most}, b={least}/{least}/{least}, c={least}/0/{most}}}");
    assert_eq!(stations(&["--decimals", "0"], text), expected);
}

#[test]
fn the_contests_limits_are_not_limits() {
    let long = "é".repeat(400);
    let text = format!("{long};12\n{long};+12345.0\nZ;12.30\n;12,3\n");
    let expected = format!("{{=12.3/12.3/12.3, Z=12.3/12.3/12.3, {long}=12.0/6178.5/12345.0}}");
    assert_eq!(stations(&[], text), expected);
    assert_eq!(stations(&["--decimals", "3"], "a;0.05\na;-1\n"), "{a=-1.000/-0.475/0.050}");
}

#[test]
fn files_as_people_save_them() {
    let utf16: Vec<u8> =
        "\u{feff}a\t1,5\r\nb\t2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [
        &b"\xef\xbb\xbfa;1.5\r\n\r\nb;2.0"[..],
        b"Readings, May\n\nname;value\n\"a\"; 1,5\n;\nb;\"2\"\n",
        b"name,value\ra,1.5\rb,2\r",
        &utf16,
    ] {
        assert_eq!(
            stations(&[], text),
            "{a=1.5/1.5/1.5, b=2.0/2.0/2.0}",
            "{}",
            text.escape_ascii()
        );
    }
}

#[test]
fn flags_settle_what_is_ambiguous() {
    let once = |name: &str, value: &str| format!("{{{name}={value}/{value}/{value}}}");
    assert_eq!(stations(&["--decimal-mark", ","], "a;1,200\n"), once("a", "1.2"));
    assert_eq!(stations(&["--decimal-mark", "."], "a;1,200\n"), once("a", "1200.0"));
    assert_eq!(stations(&["--separator", "|"], "a;b|1\n"), once("a;b", "1.0"));
    assert_eq!(stations(&["--header", "1"], "year;2026\na;1\n"), once("a", "1.0"));
    assert_eq!(stations(&["--trim"], " a ;1\na;1\n"), once("a", "1.0"));
    assert_eq!(stations(&["--csv"], "n,v\n\"a\n\"\"b\",1\n"), once("a\n\"b", "1.0"));
    Folder::with(&[]).run("stations", &["--decimals", "19"]).usage();
}

#[test]
fn a_bad_row_is_one_line_and_no_result() {
    for (text, message) in [
        (&b"a;1.0\nZzz;1x.3\n"[..], r#"2: "1x.3" is not a number"#),
        (
            b"a;NA\nb;1.0\n",
            r#"1: "NA" is not a number; if that means no value, name it with --missing"#,
        ),
        (b"name;value\n\na;1.25\n", r#"3: "1.25" has more than 1 decimal; raise --decimals"#),
        (b"a;1\nb 2\n", r#"2: expected 2 fields separated by ';', found 1 in "b 2""#),
        (b"a,12,3\n", r#"1: expected 2 fields separated by ',', found 3 in "a,12,3""#),
        (b"a;1\n\"b\nc\";2\n", "2: a quote is not closed; a field that spans lines needs --csv"),
    ] {
        assert_eq!(run(&[], text).error(), format!("stations: data.txt:{message}"));
    }
}

#[test]
fn an_error_names_the_flag_that_reads_the_file() {
    let cases: [(&[u8], &[&str], &str); 12] = [
        (b"a;1,200\n", &["--decimal-mark", ","], "a=1.2"),
        (b"a;1.200\n;\na;1200\n", &["--decimal-mark", ","], "a=1200.0"),
        (b"Report;\na;1\n", &["--header", "1"], "a=1.0"),
        (b"a:1\n", &["--separator", ":"], "a=1.0"),
        (b"  a    1\n", &["--format", "words"], "a=1.0"),
        (b"\"a\t1\n", &["--quote", "none"], "\"a=1.0"),
        (b"\"a\\\"\",1\n", &["--escape", "\\"], "a\"=1.0"),
        (b"a;1\n# the end\n", &["--comment", "#"], "a=1.0"),
        (b"a;1\nb;n.d.\na;\n", &["--missing", "n.d."], "a=1.0"),
        (b"id,name,t\n7,a,1\n", &["--key", "name", "--value", "@3"], "a=1.0"),
        (b"\xe9;1\n", &["--encoding", "latin1"], "é=1.0"),
        (b"a\0;\x001\0\n\0", &["--encoding", "utf-16le"], "a=1.0"),
    ];
    for (text, flags, entry) in cases {
        let error = run(&[], text).error();
        assert!(error.contains(flags[0]) && !error.contains('`'), "{error}");
        let value = entry.split_once('=').unwrap().1;
        assert_eq!(stations(flags, text), format!("{{{entry}/{value}/{value}}}"));
    }
    assert!(run(&[], "a;1\rb;2\rc;x\r").error().starts_with("stations: data.txt:3: "));
}

#[test]
fn the_earliest_bad_row_wins_whichever_column_is_at_fault() {
    let faults = [&b"\xff;1.0\n"[..], b"a;x\n", b"a;1;2\n"];
    for (first, second) in [(0, 1), (1, 0), (1, 2), (2, 0)] {
        let good = |rows| b"Abha;12.3\n".repeat(rows);
        let text =
            [&good(4001), faults[first], &good(2), faults[second], &good(9000), faults[1]].concat();
        assert!(run(&[], text).error().starts_with("stations: data.txt:4002: "));
    }
}

#[test]
fn what_is_skipped_is_noted() {
    let text = [&b"name;value\n"[..], &b"a;1\nb;x\n\xff;2\n".repeat(500)].concat();
    let ran = run(&["--skip-bad-rows"], text);
    let notes: Vec<_> = ran.stderr.lines().map(|line| line.replace("stations: ", "")).collect();
    assert_eq!(notes.len(), 7);
    assert_eq!(notes[0], r#"skipped 1 title line: data.txt:1: "name;value""#);
    assert_eq!(notes[1], "skipped 1000 bad rows, of which the first are:");
    assert_eq!(
        notes[2..4],
        [r#"data.txt:3: "x" is not a number"#, r#"data.txt:4: "\xff" is not UTF-8"#]
    );
    assert_eq!(ran.ok(), "{a=1.0/1.0/1.0}\n");
}

#[test]
fn each_file_has_its_own_layout_in_every_shard() {
    let (one, two) =
        (format!("n;v\n{}", "a,1;2,5\n".repeat(200)), format!("n,v\n{}", "b,3\n".repeat(200)));
    let folder = Folder::with(&[("one", one.as_bytes()), ("two", two.as_bytes())]);
    let shard = |shard| folder.run("stations", &["--shard", shard, "one", "two"]);
    assert_eq!(shard("0/1").ok(), "{a,1=2.5/2.5/2.5, b=3.0/3.0/3.0}\n");
    let middle = shard("1/4");
    assert_eq!((middle.stderr.clone(), middle.ok()), (String::new(), "{a,1=2.5/2.5/2.5}\n".into()));
    assert_eq!(shard("3/4").ok(), "{b=3.0/3.0/3.0}\n");
}

#[test]
fn generated_rows_give_what_a_plain_loop_does() {
    let text =
        Folder::with(&[]).run("generate", &["stations", "--rows", "60000", "--keys", "5000"]).ok();
    let mut values = BTreeMap::<_, Vec<i64>>::new();
    for (name, value) in text.lines().map(|line| line.split_once(';').unwrap()) {
        values.entry(name).or_default().push(value.replace('.', "").parse().unwrap());
    }
    let entries = values.iter().map(|(name, values)| {
        let (sum, count) = (values.iter().sum::<i64>(), values.len() as i64);
        let (min, max) = (*values.iter().min().unwrap(), *values.iter().max().unwrap());
        let [min, mean, max] =
            [min, (2 * sum + count).div_euclid(2 * count), max].map(|tenths| tenths as f64 / 10.0);
        format!("{name}={min:.1}/{mean:.1}/{max:.1}")
    });
    assert!(stations(&[], &text) == format!("{{{}}}", entries.collect::<Vec<_>>().join(", ")));
}

#[test]
#[ignore = "needs the public test files in LINEFOLD_PUBLIC"]
fn the_official_samples_match() {
    let files = std::fs::read_dir(public("1brc")).unwrap().map(|entry| entry.unwrap().path());
    let answers: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|end| end == "out")).collect();
    assert_eq!(answers.len(), 12);
    for answer in answers {
        let text = std::fs::read(answer.with_extension("txt")).unwrap();
        assert!(run(&[], text).ok() == std::fs::read_to_string(&answer).unwrap(), "{answer:?}");
    }
}

#[test]
#[ignore = "needs the public test files"]
fn public_tables_have_their_known_sums() {
    let files: [(_, &[&str], _, _, _); 8] = [
        ("librarians-by-msa.csv", &[], ["prim_state", "loc_quotient"], 52, "373,389.62"),
        ("bracket-04.csv", &[], ["team_name", "win_odds"], 68, "68,20367153.7868"),
        ("august_senate_polls.csv", &[], ["state", "absolute_error"], 49, "594,4854.055"),
        (
            "performer-scores.csv",
            &["--encoding", "macintosh"],
            ["Performer", "Total score"],
            243,
            "243,680.625",
        ),
        ("bachelorette.csv", &[], ["SHOW", "SEASON"], 2, "887,8592"),
        ("venue_pipe.csv", &[], ["venuestate", "venueseats"], 33, "202,3273241"),
        ("sample.vcf", &[], ["#CHROM", "POS"], 3, "9,4842670"),
        ("knownGene-8-exon-rows.bed", &[], ["@1", "@2"], 1, "38,1328844296"),
    ];
    let numbers =
        |text: &str| Vec::from_iter(text.split(',').map(|number| number.parse::<f64>().unwrap()));
    for (name, flags, [key, value], keys, totals) in files {
        let path = public(&format!("tables/{name}"));
        let run = |more: &[&str]| {
            let common = ["--count", "--sum", value, "--chunk-size", "1K", &path];
            Folder::with(&[]).run("summarize", &[&common, flags, more].concat()).ok()
        };
        assert_eq!(run(&["--by", key]).lines().count(), keys, "{name}");
        let found = numbers(run(&["--output", "csv"]).lines().last().unwrap());
        let is_near = |(found, known): (&f64, f64)| (found - known).abs() < 1e-4;
        assert!(found.iter().zip(numbers(totals)).all(is_near), "{name}: {found:?}");
    }
}
