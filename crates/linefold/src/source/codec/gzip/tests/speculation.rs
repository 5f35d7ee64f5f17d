//! Lanes that start in the middle, rightly or wrongly.

use fastrand::Rng;
use flate2::read::MultiGzDecoder;

use super::files::{any_file, bgzf, member, stored_member, text};
use super::{Got, read_every_way, run, whole};
use crate::source::Request;
use crate::source::codec::gzip::backend::Inflater;

/// More are run with `LINEFOLD_SEEDS=N`.
fn seeds(quick: u64) -> std::ops::Range<u64> {
    0..std::env::var("LINEFOLD_SEEDS").map_or(quick, |count| count.parse().unwrap())
}

#[test]
fn valid_files_give_their_text() {
    for seed in seeds(20) {
        let mut rng = Rng::with_seed(seed);
        let text = text(&mut rng, 200_000);
        assert_eq!(read_every_way(&any_file(&mut rng, &text), seed), Got::ok(&text), "seed {seed}");
    }
}

#[test]
fn damaged_files_fail_where_flate2_does() {
    for seed in seeds(12) {
        let mut rng = Rng::with_seed(seed);
        let text = text(&mut rng, 120_000);
        let intact = any_file(&mut rng, &text);
        for _ in 0..5 {
            let mut file = intact.clone();
            let at = rng.usize(1..file.len());
            match rng.u8(..4) {
                0 => file.truncate(at),
                1 => rng.fill(&mut file[at..(at + 200).min(intact.len())]),
                _ => file[at] ^= 1 << rng.u8(..8),
            }
            let (ours, theirs) =
                (read_every_way(&file, seed), Got::read(MultiGzDecoder::new(&file[..])));
            assert_eq!(ours.error.is_some(), theirs.error.is_some(), "seed {seed}: {ours:?}");
            // flate2 drops the text of the call that fails.
            let common = ours.text.len().min(theirs.text.len());
            assert!(ours.text[..common] == theirs.text[..common], "seed {seed}");
            assert!(common + 258 >= theirs.text.len(), "seed {seed}: {ours:?}, {theirs:?}");
        }
    }
}

#[test]
fn one_member_is_divided_among_lanes() {
    let mut rng = Rng::with_seed(1);
    let text = text(&mut rng, 400_000);
    let (got, seen) = run(&member(&mut rng, &text), None, whole(1024, 4), 1);
    assert_eq!(got, Got::ok(&text));
    assert_eq!(seen.arrivals > 10 && seen.scouted > 100_000, Inflater::CAN_FORK, "{seen:?}");
}

#[test]
fn members_are_divided_among_lanes_without_markers() {
    let text = text(&mut Rng::with_seed(2), 400_000);
    let (got, seen) = run(&bgzf(&text, 2000), None, whole(1024, 4), 2);
    assert_eq!(got, Got::ok(&text));
    assert!(seen.arrivals > 10 && seen.scouted == 0, "{seen:?}");
}

#[test]
fn planted_blocks_and_members_are_found_false() {
    let mut rng = Rng::with_seed(3);
    let inner = text(&mut rng, 300_000);
    let plain = text(&mut rng, 100_000);
    for planted in [member(&mut rng, &inner), bgzf(&inner, 2000)] {
        let file = [stored_member(&planted), member(&mut rng, &plain)].concat();
        let (got, seen) = run(&file, None, whole(1024, 4), 3);
        assert_eq!(got, Got::ok(&[&planted[..], &plain].concat()));
        assert!(seen.misses > 0, "{seen:?}");
    }
}

#[test]
fn a_part_starts_anywhere() {
    let mut rng = Rng::with_seed(4);
    let text = text(&mut rng, 150_000);
    for file in [member(&mut rng, &text), bgzf(&text, 2000)] {
        for from in [1, 2000, 99_999, 149_999, 150_000, 150_001, 1 << 40] {
            let request = Request { from, ..whole(1000, 3) };
            assert_eq!(
                run(&file, None, request, from).0,
                Got::ok(&text[from.min(150_000) as usize..])
            );
        }
    }
}

#[test]
fn a_part_of_bgzf_inflates_little_else() {
    let text = text(&mut Rng::with_seed(5), 300_000);
    let request = Request { from: 200_000, until: 220_000, ..whole(1000, 3) };
    let (got, seen) = run(&bgzf(&text, 2000), None, request, 5);
    assert_eq!(got, Got::ok(&text[200_000..220_000]));
    assert!(seen.inflated < 80_000, "{seen:?}");
}

/// Tries every bit of a stretch that has fixed, stored and dynamic blocks.
#[test]
#[cfg(feature = "sirocco")]
fn the_probe_passes_only_where_a_block_starts() {
    use super::files::{HEADER, deflate};
    use crate::source::codec::gzip::decoder::{AccessPoint, GzipDecoder, PROBE_ROOM, WINDOW};

    let mut rng = Rng::with_seed(6);
    let mut text = text(&mut rng, WINDOW + 9000);
    text[WINDOW..WINDOW + 6000].fill(b'x');
    let mut out = vec![0; WINDOW + text.len() + PROBE_ROOM];
    let mut scratch = out.clone();
    let mut passed = 0;
    for level in [1, 6] {
        let file = [HEADER, &deflate(&mut rng, &text, level), &[0; 8]].concat();
        let (mut decoder, mut at) = (GzipDecoder::new(), 0);
        for byte in 0..file.len() {
            for point in (0..8).map(|bit_offset| AccessPoint::Block(8 * byte as u64 + bit_offset)) {
                let Some(tail) = decoder.arrive(point, file[byte], &mut out, at) else { continue };
                let (before, after) = text.split_at(at + tail);
                let mut resumed = GzipDecoder::new();
                resumed.start(point, &before[before.len() - WINDOW..], &mut scratch);
                let mut end = WINDOW;
                while let Some(input) =
                    file.get(resumed.position() as usize..).filter(|i| !i.is_empty())
                {
                    end += resumed.step(input, &mut scratch, end).unwrap().wrote;
                }
                assert!(scratch[WINDOW..end] == *after, "{point:?}");
                passed += 1;
            }
            at += decoder.step(&file[byte..=byte], &mut out, at).unwrap().wrote;
        }
    }
    assert!((4..30).contains(&passed), "{passed}");
}
