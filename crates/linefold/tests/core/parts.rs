//! Shards, ranges, plans and resumed runs: together, the parts hold every record once.

use fastrand::Rng;
use linefold::{Bookmark, ErrorKind, Framing, Input};

use crate::harness::{Found, each_source, every_way, numbered, read};
use crate::reference::{Sample, sample, settings};

/// The records of the inputs in turn, up to the first error, and that error's line.
fn read_all<'a>(inputs: impl IntoIterator<Item = Input<'a>>) -> (Vec<Found>, Option<u64>) {
    let mut all = Vec::new();
    for input in inputs {
        let (found, error) = read(input);
        all.extend(found);
        if let Some(error) = error {
            return (all, Some(error.line().unwrap_or_else(|| panic!("{error}"))));
        }
    }
    (all, None)
}

#[test]
fn shards_and_ranges_hold_every_record_once() {
    let mut rng = Rng::with_seed(20);
    for _ in 0..500 {
        let Sample { text, framing, records, error } = sample(&mut rng);
        let (header, parts) = (rng.usize(..3).min(records.len()), rng.usize(1..8));
        let expected = (records[header..].to_vec(), error);
        let mut cuts: Vec<u64> =
            (1..parts).map(|_| rng.u64(..=text.len() as u64 + 2)).chain([0, u64::MAX]).collect();
        cuts.sort();
        each_source(&[&text], &[settings(&mut rng, &text)], |way| {
            let input = || way.input().framing(framing.clone()).header(header);
            let ranges = cuts.windows(2).map(|cut| input().range(cut[0]..cut[1]));
            assert_eq!(
                read_all(ranges),
                expected,
                "{cuts:?}, header {header}, {framing:?} on {way:?}"
            );
            if !way.is_pipe {
                let shards = (0..parts).map(|index| input().shard(index, parts));
                assert_eq!(
                    read_all(shards),
                    expected,
                    "{parts} shards, header {header}, {framing:?} on {way:?}"
                );
            }
        });
    }
}

#[test]
fn plans_are_adjacent_and_start_at_records() {
    let mut rng = Rng::with_seed(21);
    for _ in 0..300 {
        let Sample { text, framing, records, error: None } = sample(&mut rng) else { continue };
        let parts = rng.usize(1..8);
        each_source(&[&text], &[settings(&mut rng, &text)], |way| {
            let input = || way.input().framing(framing.clone());
            if way.is_pipe {
                return assert_eq!(input().plan(parts).unwrap_err().kind(), ErrorKind::Settings);
            }
            let planned =
                input().plan(parts).unwrap().into_iter().map(|range| input().range(range));
            assert_eq!(
                read_all(planned),
                (records.clone(), None),
                "{parts} parts, {framing:?} on {way:?}"
            );

            let ranges = input().plan_aligned(parts).unwrap();
            assert!(
                ranges.len() == parts && ranges.windows(2).all(|pair| pair[0].end == pair[1].start)
            );
            let alone = ranges
                .iter()
                .map(|range| Input::bytes(&text[range.start as usize..range.end as usize]));
            let (found, _) = read_all(alone.map(|input| input.framing(framing.clone())));
            assert!(
                found.iter().map(|found| &found.0).eq(records.iter().map(|record| &record.0)),
                "{ranges:?}, {framing:?} on {way:?}"
            );
        });
    }
}

#[test]
fn shards_of_many_files_are_complete_and_balanced() {
    let (small, large) = (numbered(30), numbered(3000));
    let files: [&[u8]; 6] = [&small, b"", &large, &small, b"x", &small];
    each_source(&files, &[(100, 2)], |way| {
        if way.is_pipe {
            return assert_eq!(
                way.input().shard(0, 2).count().unwrap_err().kind(),
                ErrorKind::Settings
            );
        }
        for count in [2, 7] {
            let shards = (0..count).map(|index| way.input().shard(index, count));
            assert_eq!(read_all(shards).0, read(way.input()).0, "{way:?}");
        }
    });
    let total = files.concat().len();
    for index in 0..7 {
        let input =
            files.map(Input::bytes).into_iter().reduce(Input::chain).unwrap().shard(index, 7);
        let bytes = input.map_reduce(|chunk| Ok(chunk.len()), |a, b| a + b).unwrap();
        assert!(bytes.abs_diff(total / 7) < 8, "shard {index} has {bytes} of {total} bytes");
    }
}

#[test]
fn shards_with_no_record_are_empty() {
    let counts =
        [0, 1, 2, 3].map(|index| Input::bytes(r#"{"k":1,"m":2}"#).shard(index, 4).count().unwrap());
    assert_eq!(counts, [1, 0, 0, 0]);
    assert_eq!(
        Input::bytes("a").shard(3, 4).map_reduce(|chunk| Ok(chunk.len()), |a, b| a + b).unwrap(),
        0
    );
}

#[test]
fn a_run_resumes_where_its_sink_failed() {
    let mut rng = Rng::with_seed(22);
    for _ in 0..300 {
        let Sample { text, framing, records, error: None } = sample(&mut rng) else { continue };
        let header = rng.usize(..3).min(records.len());
        let expected = [&records[header..], &records[header..]].concat();
        let accepted = rng.usize(..=expected.len());
        each_source(&[&text, &text], &[settings(&mut rng, &text)], |way| {
            let input = || way.input().framing(framing.clone()).header(header);
            let mut room = 0..accepted;
            let ended = input()
                .records()
                .map_ordered(|_| Ok(()), |(), _| Ok(room.next().map(drop).ok_or("full")?));
            let bookmark = ended.unwrap_or_else(|error| error.bookmark().unwrap());
            let rest = read_all([input().resume(bookmark)]);
            assert_eq!(
                rest,
                (expected[accepted..].to_vec(), None),
                "{bookmark:?}, header {header}, {framing:?} on {way:?}"
            );
        });
    }
}

#[test]
fn a_growing_file_is_followed_without_loss_or_repeats() {
    let mut rng = Rng::with_seed(23);
    for _ in 0..500 {
        let Sample { text, framing, records, error: None } = sample(&mut rng) else { continue };
        let (mut bookmark, mut found, mut len) = (Bookmark::default(), Vec::new(), 0);
        for is_complete in [false, false, false, true] {
            len = if is_complete { text.len() } else { rng.usize(len..=text.len()) };
            let input = Input::bytes(&text[..len])
                .framing(framing.clone())
                .chunk_size(settings(&mut rng, &text).0);
            let resumed = input.resume(bookmark).hold_back_unterminated(!is_complete).map_ordered(
                |chunk| {
                    chunk
                        .records()
                        .map(|record| Ok((record.to_vec(), record.line()?)))
                        .collect::<Result<Vec<_>, _>>()
                },
                |records, _| {
                    found.extend(records);
                    Ok(())
                },
            );
            bookmark = resumed.unwrap_or_else(|error| {
                panic!("{error}: {framing:?} on {}", text[..len].escape_ascii())
            });
        }
        assert_eq!(found, records, "{framing:?} on {}", text.escape_ascii());
    }
}

#[test]
fn a_bookmark_from_another_file_is_refused() {
    every_way(&[b"one\ntwo\n"], |way| {
        for (offset, why) in [
            (5, "it is inside a record"),
            (9, "the input is shorter"),
            (900, "the input is shorter"),
        ] {
            for framing in [Framing::lines(), Framing::csv(b','), Framing::fixed_lines(1)] {
                let error = way
                    .input()
                    .framing(framing)
                    .named("f")
                    .resume(Bookmark { file: 0, offset })
                    .count()
                    .unwrap_err();
                assert_eq!(
                    error.to_string(),
                    format!("f: cannot resume at byte {offset}: {why}"),
                    "{way:?}"
                );
            }
        }
    });
}

#[test]
fn offsets_near_the_greatest_do_not_overflow() {
    every_way(&[b"a\nb\n"], |way| {
        assert_eq!(way.input().range(u64::MAX - 1..u64::MAX).count().unwrap(), 0, "{way:?}");
        let resumed = way.input().resume(Bookmark { file: 0, offset: u64::MAX }).count();
        assert_eq!(resumed.unwrap_err().kind(), ErrorKind::Settings, "{way:?}");
    });
}
