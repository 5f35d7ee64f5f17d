//! An index saves work, and changes no result.

use fastrand::Rng;

use super::compare::{index_of, mend_crc, part};
use super::files::{any_file, member, stored_member, text};
use super::{Got, run, stored, whole};
use crate::source::codec::gzip::{Index, index_writer};

/// Reads all of `file` and some parts, which must give `text` whatever the index says.
#[track_caller]
fn assert_reads(file: &[u8], index: &[u8], text: &[u8], rng: &mut Rng) {
    assert_eq!(run(file, Some(index), whole(1000, 4), rng.u64(..)).0, Got::ok(text));
    for _ in 0..3 {
        let from = rng.usize(..text.len());
        let until = rng.usize(from + 1..=text.len());
        let got = run(file, Some(index), part(from, until), rng.u64(..)).0;
        assert_eq!(got, Got::ok(&text[from..until]), "{from}..{until}");
    }
}

#[test]
fn any_file_reads_the_same_with_its_index() {
    for seed in 0..10 {
        let mut rng = Rng::with_seed(seed);
        let text = text(&mut rng, 200_000);
        let file = any_file(&mut rng, &text);
        assert_reads(&file, &index_of(&file), &text, &mut rng);
    }
}

#[test]
#[cfg(feature = "sirocco")]
fn an_index_spares_markers_and_the_text_before_a_part() {
    let mut rng = Rng::with_seed(1);
    let text = text(&mut rng, 400_000);
    let file = member(&mut rng, &text);
    let index = index_of(&file);
    let (_, seen) = run(&file, Some(&index), whole(1000, 4), 1);
    assert!(seen.arrivals > 8 && seen.scouted == 0, "{seen:?}");
    let (got, seen) = run(&file, Some(&index), part(300_000, 350_000), 1);
    assert_eq!(got, Got::ok(&text[300_000..350_000]));
    assert!(seen.inflated < 80_000 && seen.checked > 300_000, "{seen:?}");
}

#[test]
fn a_damaged_index_changes_nothing() {
    let mut rng = Rng::with_seed(2);
    let text = text(&mut rng, 120_000);
    let file = [member(&mut rng, &text[..20_000]), member(&mut rng, &text[20_000..])].concat();
    let intact = index_of(&file);
    for round in 0..24 {
        let mut index = intact.clone();
        let len = index.len();
        let at =
            if round % 2 == 0 { rng.usize(..len) } else { len - 1 - rng.usize(..len.min(400)) };
        match round % 6 {
            5 => index.truncate(at),
            _ => index[at] ^= 1 << rng.u8(..8),
        }
        assert_reads(&file, &index, &text, &mut rng);
        // The same damage under a table CRC that matches it.
        if round % 6 != 5 {
            mend_crc(&mut index, &intact);
            assert_eq!(run(&file, Some(&index), whole(1000, 4), round).0, Got::ok(&text));
        }
    }
}

/// Pads the shorter of two files with zeros.
fn same_length(mut files: [Vec<u8>; 2]) -> [Vec<u8>; 2] {
    let len = files[0].len().max(files[1].len());
    files.iter_mut().for_each(|file| file.resize(len, 0));
    files
}

#[test]
fn the_index_of_another_file_of_the_same_length_changes_nothing() {
    let mut rng = Rng::with_seed(3);
    let (ours, theirs) = (text(&mut rng, 150_000), text(&mut rng, 150_000));
    for other in [&theirs, &ours] {
        let [file, other] = same_length([member(&mut rng, &ours), member(&mut rng, other)]);
        assert_reads(&file, &index_of(&other), &ours, &mut rng);
    }
}

#[test]
fn a_change_far_before_a_part_is_noticed() {
    let mut rng = Rng::with_seed(4);
    let rest = text(&mut rng, 150_000);
    let tail = member(&mut rng, &rest);
    // Every span of the second member is as it was, but its text has moved.
    let [old, new] = same_length([stored_member(b"old\n"), stored_member(b"newer\n")]);
    let index = index_of(&[old, tail.clone()].concat());
    assert_reads(&[new, tail].concat(), &index, &[b"newer\n", &rest[..]].concat(), &mut rng);
}

#[test]
fn some_part_reports_damage_to_an_indexed_file() {
    let mut rng = Rng::with_seed(5);
    let text = text(&mut rng, 200_000);
    let intact = member(&mut rng, &text);
    let index = index_of(&intact);
    for seed in 0..12 {
        let mut file = intact.clone();
        file[rng.usize(10..intact.len())] ^= 0x11;
        let unindexed = run(&file, None, whole(1000, 1), seed).0;
        assert_eq!(run(&file, Some(&index), whole(1000, 3), seed).0, unindexed);
        let step = rng.usize(10_000..90_000);
        let mut errors = (0..text.len()).step_by(step).filter_map(|from| {
            let until = if from + step < text.len() { from + step } else { usize::MAX };
            run(&file, Some(&index), part(from, until), seed).0.error
        });
        assert_eq!(errors.next_back(), unindexed.error, "seed {seed}");
    }
}

#[test]
fn a_damaged_file_gets_no_index() {
    let mut file = stored_member(b"text\n");
    file[16] ^= 1;
    let error = index_writer::write(&stored(&file), 1000, Vec::new()).unwrap_err();
    assert!(error.to_string().contains("CRC"), "{error}");
}

#[test]
fn a_version_1_index_opens() {
    let (file, index) = (&include_bytes!("sample.gz")[..], &include_bytes!("sample.gz.lfi")[..]);
    let text: Vec<u8> =
        (0..40_000).flat_map(|line| format!("{}\n", line % 100).into_bytes()).collect();
    let (got, seen) = run(file, Some(index), part(110_000, text.len()), 0);
    assert_eq!(got, Got::ok(&text[110_000..]));
    assert!(seen.inflated < 20_000, "{seen:?}");
    let mut later = index.to_vec();
    later[16] = 2;
    assert!(Index::open(stored(&later), file.len() as u64).is_none());
}
