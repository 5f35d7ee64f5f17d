use std::collections::BTreeMap;

use super::hash::{HashMode, Seed};
use super::*;
use crate::Summary;

/// Keys that are alike: of every length, and differing in one byte that may be zero.
fn random_key(rng: &mut fastrand::Rng) -> Vec<u8> {
    let longest = *rng.choice(&[4, 18, 18, 70, 200]).unwrap();
    let mut key = vec![*rng.choice(b"\0a\xff").unwrap(); rng.usize(..longest)];
    if !key.is_empty() {
        let at = rng.usize(..key.len());
        key[at] = rng.u8(..3);
    }
    key
}

#[test]
fn batch_lookups_agree_with_single_ones_at_every_level() {
    for level in simd::levels() {
        let mut rng = fastrand::Rng::with_seed(5);
        let (mut keys, mut lookup, mut added) = (Keys::default(), Lookup::default(), 0);
        for _ in 0..30 {
            let batch: Vec<_> = (0..rng.usize(..=ROWS)).map(|_| random_key(&mut rng)).collect();
            let spans = Spans::of(&batch);
            let indices = lookup.run(level, &mut keys, spans.fields(&[]), &mut || added += 1);
            assert_eq!(indices.len(), batch.len());
            for (key, &index) in batch.iter().zip(indices) {
                assert_eq!(keys.get(index as usize), key, "{level:?}");
                assert_eq!(keys.find(key), Some(index as usize), "{level:?}");
            }
        }
        assert_eq!(added, keys.len());
    }
}

#[test]
fn updates_and_merges_agree_with_a_btree_map() {
    let mut rng = fastrand::Rng::with_seed(6);
    let (mut merged, mut expected) = (KeyMap::<u64>::new(), BTreeMap::<Vec<u8>, u64>::new());
    for round in 0..16 {
        let mut keys: Vec<_> = (0..rng.usize(1..3000)).map(|_| random_key(&mut rng)).collect();
        let at = rng.usize(..keys.len());
        keys[at] = vec![7; 5000];
        let items: Vec<_> = keys.iter().map(|_| rng.u64(..100)).collect();
        let (mut map, spans) = (KeyMap::<u64>::new(), Spans::of(&keys));
        match round % 4 {
            0 => map.update(spans.fields(&[]), &items, |sum, item| *sum += item),
            1 => map.update_rows(spans.fields(&[]), |sum, _, row| *sum += items[row]),
            2 => map.update_from(keys.iter().zip(&items), |sum, item| *sum += item),
            _ => keys.iter().zip(&items).for_each(|(key, item)| *map.get_or_default(key) += item),
        }
        for (key, item) in keys.into_iter().zip(items) {
            *expected.entry(key).or_default() += item;
        }
        merged = if rng.bool() { merged.merge(map) } else { map.merge(merged) };
    }
    assert!(merged.sorted().into_iter().eq(expected.iter().map(|(key, sum)| (&key[..], sum))));
    assert!(merged == expected.into_iter().collect());
}

#[test]
fn long_keys_are_hashed_whole_once_two_heads_are_equal() {
    let unlike = Vec::from_iter((0..300).map(|n| format!("{n:<0$}", 16 + n % 150)));
    let alike = Vec::from_iter((0..300).map(|n| format!("{n:>40}")));
    let count = |batches: &[&[String]]| {
        let mut counts = KeyMap::<u32>::new();
        for keys in batches {
            counts.update_rows(Spans::of(keys).fields(&[]), |count, _, _| *count += 1);
        }
        counts
    };
    // The hash mode changes in the middle of a batch, with both known and new keys after that point.
    let mixed = [&alike[..], &unlike, &alike].concat();
    let (by_head, whole) = (count(&[&unlike, &unlike]), count(&[&unlike[..100], &mixed]));
    assert!(by_head.keys.hash_mode == HashMode::Head && whole.keys.hash_mode == HashMode::WholeKey);
    let expected = count(&[&mixed, &unlike, &unlike, &unlike[..100]]);
    assert_eq!((expected.len(), expected[&unlike[0]], expected[&alike[0]]), (600, 4, 2));
    assert!(by_head.clone().merge(whole.clone()) == expected && whole.merge(by_head) == expected);
}

#[test]
fn a_perfect_hash_parts_all_keys_and_locates_them_at_every_level() {
    use perfect::{Item, PerfectHash};

    let mut rng = fastrand::Rng::with_seed(8);
    for (len, widest) in [(1, 1), (16, 5), (413, 1), (400, 2), (700, 1), (3000, 5), (28_000, 2)] {
        let item = |at: usize| Item {
            head: hash::head_of(format!("user{at}").as_bytes()),
            width: 1 + at % widest,
        };
        let items = Vec::from_iter((0..len).map(item));
        let perfect = PerfectHash::solve(&items, || rng.u32(..), |_| true).unwrap();
        let mut is_taken = vec![false; perfect.slot_count() + widest];
        for item in &items {
            let slots = &mut is_taken[perfect.slot_of(&item.head)..][..item.width];
            assert!(!slots.contains(&true), "{len}");
            slots.fill(true);
        }
        for level in simd::levels() {
            let heads: [_; 16] = std::array::from_fn(|_| items[rng.usize(..len)].head);
            let mut hashes =
                fearless_simd::dispatch!(level, simd => hashes_of(simd, &perfect, &heads));
            let expected = heads.map(|head| 4 * perfect.slot_of(&head) as u32);
            assert_eq!(*perfect.locate(level, &mut hashes), expected, "{len}, {level:?}");
        }
    }
}

fn hashes_of<S: fearless_simd::Simd>(
    simd: S,
    perfect: &perfect::PerfectHash,
    heads: &[[u8; 16]; 16],
) -> Vec<u32> {
    use fearless_simd::prelude::*;

    let steps = Vec::from_iter(0..16);
    let hash = |rows: &[u32]| {
        let blocks = gather::table_blocks(simd, heads, rows);
        hash::HashHeads::hash_heads::<S>(&perfect.hasher, blocks).as_slice().to_vec()
    };
    steps.chunks(simd::lanes::rows::<S>()).flat_map(hash).collect()
}

/// A long key's slots hold its bytes, which must never pass for the head of another key.
#[test]
fn no_key_is_found_in_the_middle_of_another() {
    let short = |at: u8| [at; 15];
    let long = |at: u8| [&short(at)[..], &[15], &[at; 16], &short(!at), &[15]].concat();
    for len in (1..40).flat_map(|len| [len; 5]) {
        let mut counts: KeyMap<u32> = (0..len).map(|at| (long(at + len), 0)).collect();
        (counts.lookup.stable_len, counts.lookup.stable_rows) = (len.into(), usize::MAX);
        let keys = Spans::of(&Vec::from_iter((0..=255).map(short)));
        counts.update_rows(keys.fields(&[]), |count, _, _| *count += 1);
        assert_eq!(counts.values(), [vec![0; len.into()], vec![1; 256]].concat());
    }
}

#[test]
fn a_map_that_has_settled_still_takes_new_keys() {
    let mut counts = KeyMap::<u32>::new();
    for len in [100, 101, 150] {
        let spans = Spans::of(&Vec::from_iter((0..len).map(|n| format!("{n:>0$}", n % 30))));
        for _ in 0..1000 {
            counts.update_rows(spans.fields(&[]), |count, index, row| {
                *count += u32::from(index == row)
            });
        }
    }
    assert_eq!(counts.values(), [vec![3000; 100], vec![2000], vec![1000; 49]].concat());
}

#[test]
fn a_directory_finds_known_keys_and_misses_others() {
    let mut rng = fastrand::Rng::with_seed(9);
    for level in simd::levels() {
        for len in [1, 40, 300, 301, 3000] {
            let (mut keys, mut lookup) = (Keys::default(), Lookup::default());
            let key = |at| {
                if len % 2 == 0 {
                    format!("{at:<0$}", at % 140).into()
                } else {
                    random_key(&mut rng)
                }
            };
            let pool: Vec<Vec<u8>> = (0..len + 50).map(key).collect();
            let mut check = |lookup: &mut Lookup, batch: &[Vec<u8>]| {
                let indices =
                    lookup.run(level, &mut keys, Spans::of(batch).fields(&[]), &mut || ());
                assert!(
                    batch.iter().zip(indices).all(|(key, &index)| keys.get(index as usize) == key)
                );
                keys.len()
            };
            let known = pool[..len].chunks(ROWS).map(|batch| check(&mut lookup, batch)).max();
            (lookup.stable_len, lookup.stable_rows) = (known.unwrap(), usize::MAX);
            pool[..len].chunks(ROWS).for_each(|batch| _ = check(&mut lookup, batch));
            assert!(lookup.directory.is_some());
            pool.rchunks(ROWS).for_each(|batch| _ = check(&mut lookup, batch));
        }
    }
}

/// Each unknown key differs from a known one in one byte, or only in its length.
#[test]
fn a_directory_compares_every_byte_of_a_long_key() {
    for level in simd::levels() {
        for len in [16, 31, 32, 33, 64, 65, 96, 97, 126, 127, 128, 129, 200] {
            let changed = |at| [vec![b'a'; at], vec![b'b'], vec![b'a'; len - 1 - at]].concat();
            for other in (15..len).map(changed).chain([vec![b'a'; len - 1], vec![b'a'; len + 1]]) {
                let (known, mut keys) = (vec![b'a'; len], Keys::default());
                keys.push(&known, keys.hash(&known));
                let mut lookup = Lookup::default();
                (lookup.stable_len, lookup.stable_rows) = (1, usize::MAX);
                let batch = Spans::of(&[&known, &other, &known]);
                let indices = lookup.run(level, &mut keys, batch.fields(&[]), &mut || ());
                assert_eq!(indices, [0, 1, 0], "{len}, {level:?}");
            }
        }
    }
}

#[test]
fn keys_with_one_hash_stay_apart() {
    let mut keys = Keys { hash_mode: HashMode::WholeKey, ..Keys::default() };
    let key = |index: usize| "k".repeat(index).into_bytes();
    for index in 0..100 {
        assert_eq!(keys.find_hashed(&key(index), u32::MAX), None);
        keys.push(&key(index), u32::MAX);
    }
    assert!((0..100).all(|index| keys.find_hashed(&key(index), u32::MAX) == Some(index)));
}

#[test]
fn similar_keys_spread_over_the_buckets() {
    let shapes: [fn(usize) -> String; 4] = [
        |n| n.to_string(),
        |n| format!("user{n:011}"),
        |n| format!("{0}{n:05}{0}", "x".repeat(20)),
        |n| format!("{0}{1:03}{0}x{2:03}{0}", "/".repeat(60), n / 128, n % 128),
    ];
    for shape in shapes {
        let mut loads = [0; 1 << 14];
        for n in 0..loads.len() {
            loads
                [Seed::get().hash(shape(n).as_bytes(), HashMode::WholeKey) as usize % (1 << 14)] +=
                1;
        }
        // A random hash leaves 1/e of the buckets empty, which is 6027, give or take 40.
        let empty = loads.iter().filter(|&&load| load == 0).count();
        assert!(empty < 7000, "{empty} empty for {}", shape(1));
    }
}

#[test]
fn single_key_calls() {
    let mut map: KeyMap<_> =
        [("b", 1), ("a key that is not short", 2), ("", 3)].into_iter().collect();
    assert_eq!((map.insert("b", 4), map.insert("c", 5)), (Some(1), None));
    *map.get_mut("").unwrap() += 10;
    assert_eq!(format!("{map:?}"), r#"{"b": 4, "a key that is not short": 2, "": 13, "c": 5}"#);
    assert_eq!((map.index_of("c"), map.get_index(0)), (Some(3), Some((&b"b"[..], &4))));
    map.retain(|key, _| key.len() == 1);
    assert_eq!(map.clone().into_iter().collect::<Vec<_>>(), [(b"b".into(), 4), (b"c".into(), 5)]);
    map.clear();
    assert!(map.is_empty() && !map.contains_key("b") && KeyMap::<u8>::new().get("").is_none());
}

/// Adds batches to a map through a [`PendingTotals`], and checks the result against plain summaries.
///
/// Returns the share of the rows that were tallied.
fn tallied_share(
    level: fearless_simd::Level,
    known: &[Vec<u8>],
    batches: impl Iterator<Item = Vec<(Vec<u8>, Option<i64>)>>,
) -> f64 {
    let add_totals: AddTotals<Summary> = |ours, theirs| *ours += theirs;
    let mut map: KeyMap<Summary> = known.iter().map(|key| (key, Summary::new())).collect();
    let (mut expected, mut pending, mut tallied, mut all) =
        (map.clone(), PendingTotals::default(), 0, 0);
    simd::TESTED_LEVEL.set(Some(level));
    for batch in batches {
        let spans = Spans::of(&Vec::from_iter(batch.iter().map(|row| &row.0)));
        let values = Vec::from_iter(batch.iter().map(|row| row.1.unwrap_or(0)));
        let mut present = Vec::from_iter(batch.iter().map(|row| row.1.is_some()));
        present.truncate(if present.contains(&false) { batch.len() } else { 0 });
        let keys = spans.fields(&[]);
        let taken = pending.add(level, &mut map, keys, (&values, &present), add_totals);
        // Makes the next lookup build a directory, without waiting for many rows.
        map.lookup.stable_rows = usize::MAX;
        let rest = keys.slice(taken..batch.len());
        map.update_rows(rest, |summary, _, row| summary.extend(batch[taken + row].1));
        expected.update_rows(keys, |summary, _, row| summary.extend(batch[row].1));
        (tallied, all) = (tallied + taken, all + batch.len());
    }
    simd::TESTED_LEVEL.set(None);
    pending.finish(&mut map, add_totals);
    assert!(map == expected, "{level:?}");
    tallied as f64 / all as f64
}

#[test]
fn tallies_come_to_what_summaries_do() {
    let mut rng = fastrand::Rng::with_seed(11);
    for level in simd::levels() {
        for (len, is_unusual) in [(40, false), (40, true), (700, false), (700, true)] {
            let pool =
                Vec::from_iter((0..len + 3).map(|at| format!("{at:<0$}", at % 150).into_bytes()));
            let batch = |at: usize| {
                let row = |_| {
                    let is_odd = is_unusual && at % 20 == 5 && rng.u8(..100) == 0;
                    let key = if is_odd && rng.bool() { len + at / 20 } else { rng.usize(..len) };
                    let large = rng.choice([1 << 26, -1 - (1 << 26), i64::MIN, i64::MAX]).unwrap();
                    let value = if is_odd && at > 40 { large } else { rng.i64(-1 << 26..1 << 26) };
                    (pool[key].clone(), Some(value).filter(|_| !at.is_multiple_of(3) || rng.bool()))
                };
                Vec::from_iter((0..500 + at).map(row))
            };
            let share = tallied_share(level, &pool[..len], (0..60).map(batch));
            assert!(share > 0.9 || is_unusual, "{share}");
        }
    }
}

#[test]
fn no_tally_overflows_at_the_edges_of_its_range() {
    let known = ["a", "b"].map(|key| key.as_bytes().to_vec());
    let values = [(1 << 26) - 1, -1 << 26];
    let batch =
        Vec::from_iter((0..ROWS).map(|row| (known[row % 2].clone(), Some(values[row % 2]))));
    let share = tallied_share(simd::level(), &known, std::iter::repeat_n(batch, 250));
    assert!(share > 0.9, "{share}");
}
