//! `checkins`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use fastrand::Rng;

use crate::support::{Folder, Ran, lines};

fn checkins(folder: &Folder, args: &str) -> Ran {
    folder.run("checkins", &Vec::from_iter(args.split_whitespace()))
}

fn run(args: &str, rows: &str) -> Ran {
    checkins(&Folder::with(&[("in", rows.as_bytes())]), &format!("in {args}"))
}

fn files(folder: &Folder, name: &str) -> BTreeMap<String, Vec<u8>> {
    let file = |entry: fs::DirEntry| {
        (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())
    };
    fs::read_dir(folder.path(name)).unwrap().flatten().map(file).collect()
}

#[test]
fn agrees_with_a_serial_reference() {
    for seed in 0..4 {
        let mut rng = Rng::with_seed(seed);
        let (mut logs, mut days) = (vec![String::new(); 2], BTreeMap::<_, BTreeSet<u32>>::new());
        for _ in 0..6000 {
            let (month, day) = (rng.u8(2..=3), rng.u8(1..=28));
            let user = rng.u32(..26).wrapping_mul([1, u32::MAX, 0x9E37_79B1][seed as usize % 3]);
            let date = format!("2026-{month:02}-{day:02}");
            let written = match rng.u8(..8) {
                0 => format!("2026/{month}/{day} 9:{}", rng.u8(10..60)),
                1 => format!("2026{month:02}{day:02}"),
                2 => format!("{date}T23:59:{}Z", rng.u8(10..60)),
                _ => date.clone(),
            };
            logs[rng.usize(..2)] += &format!("{user},{written}\n");
            days.entry(date).or_default().insert(user);
        }
        let february = Vec::from_iter(days.values().take(28));
        let is_perfect = |user: &&u32| february.iter().all(|users| users.contains(user));
        let perfect = lines(february[0].iter().filter(is_perfect));
        assert!(!perfect.is_empty() && perfect != lines(february[0]));
        let counts = lines(days.iter().map(|(date, users)| format!("{date}\t{}", users.len())));

        let folder = Folder::with(&[("a", logs[0].as_bytes()), ("b", logs[1].as_bytes())]);
        checkins(&folder, "a --save half").ok();
        for input in ["a b", "b a --threads 4 --chunk-size 500", "b --load half"] {
            let ask = |question| checkins(&folder, &format!("{input} {question}")).ok();
            assert_eq!(ask(""), counts, "seed {seed}: {input}");
            assert_eq!(ask("--day 2026-03-05"), lines(&days["2026-03-05"]));
            assert_eq!(ask("--perfect 2026-02"), perfect, "seed {seed}: {input}");
        }
    }
}

#[test]
fn months_have_their_true_lengths() {
    let month = |month, days| lines((1..=days).map(|day| format!("7,{month}-{day}")));
    for (name, days) in [("2024-02", 29), ("2026-02", 28), ("2100-02", 28), ("9999-12", 31)] {
        assert_eq!(run(&format!("--perfect {name}"), &month(name, days)).ok(), "7\n");
        assert_eq!(run(&format!("--perfect {name}"), &month(name, days - 1)).ok(), "");
        assert!(run("", &month(name, days + 1)).error().contains(&format!("in:{}: ", days + 1)));
    }
    for args in ["--perfect 2026-13", "--perfect 2026-02-1", "--day 2026-02-29", "--json"] {
        run(args, "").usage();
    }
}

#[test]
fn streaks_cross_months_and_years() {
    let rows =
        "4,2023-12-30\n4,2024-01-01\n4,2023-12-31\n4,2024-02-29\n4,2024-03-01\n5,2024-03-02\n";
    assert_eq!(
        run("--user 4 --json", rows).ok(),
        "{\"user\":4,\"days\":[\"2023-12-30\",\"2023-12-31\",\"2024-01-01\",\"2024-02-29\",\
         \"2024-03-01\"],\"longest_streak\":3,\"latest_streak\":2}\n"
    );
    assert_eq!(
        run("--user 6 --json", rows).ok(),
        "{\"user\":6,\"days\":[],\"longest_streak\":0,\"latest_streak\":0}\n"
    );
    let drawing = "User 4: 3 days

         1   5    10   15   20   25   30
2024-01  #..............................
2024-02  ............................#
2024-03  #..............................

Longest streak: 2 days, 2024-02-29 to 2024-03-01
Latest streak: 2 days, 2024-02-29 to 2024-03-01
";
    assert_eq!(run("--user 4 --year 2024", rows).ok(), drawing);
}

#[test]
fn reads_files_as_people_save_them() {
    let rows = "\u{feff}Report\r\nuser;date\r\n 1 ; 2026-02-03 \r\n\r\n\"2\";\"2026-02-03 08:00\"";
    assert_eq!(run("", rows).ok(), "2026-02-03\t2\n");
    let rows = "1,03/02/2026\n2,3/2/2026 10:15 PM\n";
    assert!(run("", rows).error().contains("in:1: \"03/02/2026\""));
    assert!(run("", rows).error().contains("--date-format"));
    assert_eq!(run("--date-format %d/%m/%Y", rows).ok(), "2026-02-03\t2\n");
    assert_eq!(run("--date-format %m/%d/%YT%H:%M", rows).ok(), "2026-03-02\t2\n");
    run("--date-format %d/%m", rows).usage();
}

#[test]
fn rows_with_no_user_are_left_out_only_when_asked() {
    let rows =
        "1,2026-02-03\n2,2026-02-03\n,2026-02-03\nNA,2026-02-04\n0,2026-02-03\nguest,2026-02-03\n";
    assert!(run("", rows).error().contains("in:3: "));
    let unknown = run("--missing 0", rows).error();
    assert!(unknown.contains("in:6: ") && unknown.contains("--missing"), "{unknown}");
    assert_eq!(run("--missing guest", rows).ok(), "2026-02-03\t3\n");
    assert_eq!(run("--missing guest --missing 0", rows).ok(), "2026-02-03\t2\n");
    assert!(run("--missing NA", "1,2026-02-03\n2,NA\n").error().contains("in:2: "));
}

#[test]
fn a_year_of_two_digits_needs_its_own_format() {
    assert!(run("--date-format %d/%m/%Y", "1,03/02/26\n").error().contains("two digits are %y"));
    assert_eq!(run("--date-format %d/%m/%y", "1,03/02/26\n").ok(), "2026-02-03\t1\n");
}

#[test]
fn a_format_may_join_its_time_on_in_any_way() {
    for (format, field) in
        [("%d/%b/%Y:%H:%M:%S %z", "03/Feb/2026:23:00:00 -0500"), ("%F_%H-%M", "2026-02-03_10-00")]
    {
        let row = format!("1,{field}\n");
        let ran = Folder::with(&[]).pipe("checkins", &["--date-format", format], row.as_bytes());
        assert_eq!(ran.ok(), "2026-02-03\t1\n");
    }
}

#[test]
fn the_earliest_bad_row_is_the_error() {
    let rows = "1,2026-02-03\n2,2026-02-30\nx,2026-02-03\n3,2026-02-30\n4,2026-02-03 x\n5,\n";
    assert_eq!(run("", rows).error(), "checkins: in:2: \"2026-02-30\" is not a date");
    let ran = run("--skip-bad-rows", rows);
    assert!(ran.stderr.contains("skipped 5 bad rows"), "{ran:?}");
    assert_eq!(ran.ok(), "2026-02-03\t1\n");
}

#[test]
fn a_save_adds_to_the_days_that_are_there() {
    let folder = Folder::with(&[
        ("first", b"1,2026-02-01\n1,2026-02-02\n"),
        ("late", b"2,2026-02-02\n2,2026-02-03\n"),
        ("last", b"3,2026-02-03\n"),
    ]);
    checkins(&folder, "first --load days --save days").ok();
    assert_eq!(checkins(&folder, "late --save days").ok(), "2026-02-02\t1\n2026-02-03\t1\n");
    let all = "2026-02-01\t1\n2026-02-02\t2\n2026-02-03\t2\n";
    for args in ["last --load days --save ./days", "--load days --save copy", "--load copy"] {
        assert_eq!(checkins(&folder, args).ok(), all, "{args}");
    }
    assert_eq!(files(&folder, "days"), files(&folder, "copy"));
    assert!(
        checkins(&folder, "--load copy --user 2 --json").ok().contains("-02\",\"2026-02-03\"]")
    );
    let day = folder.run("members", &["--load", "days/2026-02-03.roaring", "--sorted"]);
    assert_eq!(day.ok(), "2\n3\n");
    assert!(checkins(&folder, "--load missing").error().starts_with("checkins: missing: "));
}

#[test]
fn a_failed_save_changes_no_day() {
    let crowd = lines((0..9000).map(|user| format!("{},2026-02-02", user * 1000)));
    let new = format!("2,2026-02-01\n{crowd}");
    let folder = Folder::with(&[("old", b"1,2026-02-01\n1,2026-02-02\n"), ("new", new.as_bytes())]);
    checkins(&folder, "old --save days").ok();
    #[cfg(unix)]
    {
        let before = files(&folder, "days");
        folder.run_with_little_room("checkins", &["new", "--save", "days"]).error();
        assert_eq!(files(&folder, "days"), before);
    }
    fs::write(folder.path("days/2026-02-02.roaring"), b":0\0\0\x01").unwrap();
    let before = files(&folder, "days");
    for args in ["new --save days", "--load days"] {
        assert!(checkins(&folder, args).error().contains("2026-02-02.roaring: not a Roaring set"));
    }
    assert_eq!(files(&folder, "days"), before);
}

#[test]
fn reads_what_generate_writes() {
    let folder = Folder::with(&[]);
    let perfect = ["", "--shuffled"].map(|order| {
        let args = format!("checkins --rows 84000 -o in {order}");
        folder.run("generate", &Vec::from_iter(args.split_whitespace())).ok();
        checkins(&folder, "in --perfect 2026-02").ok()
    });
    assert_eq!((perfect[0].lines().count(), &perfect[0]), (300, &perfect[1]));
}
