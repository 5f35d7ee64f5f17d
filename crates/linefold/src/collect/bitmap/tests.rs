use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;

use super::*;

fn distinct(values: &[u32]) -> Vec<u32> {
    let mut values = values.to_vec();
    values.sort_unstable();
    values.dedup();
    values
}

fn dense_regions(set: &Bitmap) -> usize {
    (0..256).filter(|top| set.region(top * REGION).is_some_and(Region::is_dense)).count()
}

/// Clusters of every density, some at the ends of regions and of the whole range.
fn clusters(rng: &mut Rng) -> Vec<u32> {
    let mut values = vec![];
    for _ in 0..rng.usize(..5) {
        let center = [0, REGION, rng.u32(..)][rng.usize(..3)];
        let spread = u32::MAX >> rng.u32(..32);
        let count = rng.usize(..40_000) >> rng.u32(..8);
        let around = |_| center.wrapping_add(rng.u32(..=spread)).wrapping_sub(spread / 2);
        values.extend((0..count).map(around));
    }
    if rng.bool() {
        rng.shuffle(&mut values);
    }
    values
}

#[test]
fn agrees_with_a_sorted_list() {
    let mut dense = 0;
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let (set, values) = (Bitmap::new(), clusters(rng));
        let shares = values.chunks(values.len() / 3 + 1);
        std::thread::scope(|scope| {
            for (share, batch) in shares.zip([7, 500, usize::MAX]) {
                let set = &set;
                scope.spawn(move || {
                    for batch in share.chunks(batch) {
                        set.insert_all(batch);
                        assert!(set.contains(batch[0]), "seed {seed}");
                    }
                });
            }
        });
        let expected = distinct(&values);
        assert_eq!((set.len(), set.is_empty()), (expected.len() as u64, expected.is_empty()));
        assert!(set.iter().eq(expected.iter().copied()), "seed {seed}");
        for _ in 0..values.len().min(20) {
            let mut near =
                || values[rng.usize(..values.len())].wrapping_add_signed(rng.i32(-1..=1));
            let (first, end) = (near(), near());
            assert_eq!(set.contains(first), expected.binary_search(&first).is_ok());
            let mut found = Vec::new();
            set.range(first..end).for_each(|value| found.push(value));
            let within = expected.iter().filter(|value| (first..end).contains(value));
            assert!(found.iter().eq(within), "seed {seed}: {first}..{end}");
            assert_eq!(set.range(first..end).count(), found.len(), "seed {seed}: {first}..{end}");
            assert_eq!(set.range(first..end).skip(3).count(), found.len().saturating_sub(3));
        }
        dense += dense_regions(&set);
    }
    assert!(dense > 20, "only {dense} regions were dense");
}

#[test]
fn the_ends_of_the_range_are_values_like_any_other() {
    for count in [1, 5000] {
        let set: Bitmap = (0..count).flat_map(|value| [value, !value]).collect();
        assert_eq!(dense_regions(&set), if count == 1 { 0 } else { 2 });
        assert_eq!((set.iter().next(), set.iter().last()), (Some(0), Some(u32::MAX)));
        assert_eq!(Vec::from_iter(set.range(u32::MAX..)), [u32::MAX]);
        assert_eq!(Vec::from_iter(set.range(..=0)), [0]);
        assert_eq!(set.range(..0).next(), None);
        assert_eq!(set.range((Bound::Excluded(u32::MAX), Bound::Unbounded)).next(), None);
    }
}

#[test]
fn one_thread_is_told_that_a_value_is_new() {
    let (set, new) = (Bitmap::new(), AtomicUsize::new(0));
    let values = (0..10_000_u32).flat_map(|value| [value, value.wrapping_mul(0x9E37_79B1)]);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                new.fetch_add(values.clone().filter(|&v| set.insert(v)).count(), Relaxed)
            });
        }
    });
    let expected = distinct(&Vec::from_iter(values)).len();
    assert_eq!((new.into_inner(), set.len()), (expected, expected as u64));
}

#[test]
fn scattered_values_stay_a_list_however_often_they_come() {
    let rng = &mut Rng::with_seed(1);
    let (set, values) = (Bitmap::new(), Vec::from_iter((0..3000).map(|_| rng.u32(..REGION))));
    (0..200).for_each(|_| set.insert_all(&values));
    assert_eq!((dense_regions(&set), set.len()), (0, distinct(&values).len() as u64));
}

#[test]
fn a_region_that_fills_evenly_becomes_bits() {
    let values = (0..REGION / 32).map(|value| value.wrapping_mul(0x9E37_79B1) % REGION);
    let set: Bitmap = values.clone().collect();
    assert_eq!((dense_regions(&set), set.len()), (1, (REGION / 32).into()));
    assert!(values.clone().all(|value| set.contains(value)));
}

#[test]
fn bits_that_were_put_off_are_set_for_any_read() {
    let reads: [fn(&Bitmap) -> bool; 5] = [
        |set| set.contains(100) && !set.contains(101),
        |set| set.len() == u64::from(REGION.div_ceil(100)),
        |set| set.range(..REGION).count() == REGION.div_ceil(100) as usize,
        |set| set.range(1..=200).eq([100, 200]),
        |set| !set.insert(100) && set.insert(101),
    ];
    let mut values = Vec::from_iter((0..REGION).step_by(100).chain((0..REGION).step_by(700)));
    Rng::with_seed(2).shuffle(&mut values);
    for read in reads {
        let set = Bitmap::from_iter(values.iter().copied());
        assert_eq!(dense_regions(&set), 0);
        assert!(read(&set));
        assert_eq!(dense_regions(&set), 1);
    }
}

#[test]
fn values_that_wait_for_their_bits_are_in_the_set() {
    let mut values = Vec::from_iter((0..REGION).step_by(100));
    Rng::with_seed(3).shuffle(&mut values);
    let set = Bitmap::from_iter(values);
    let len = set.len();
    set.insert_all(&[1, 101, 100]);
    assert!(set.contains(101));
    set.insert_all(&[2]);
    assert!(!set.insert(2));
    set.insert_all(&[3]);
    assert_eq!(set.len(), len + 4);
    set.insert_all(&[4]);
    assert!(set.range(..=100).eq([0, 1, 2, 3, 4, 100]));
}

#[test]
fn a_clone_is_equal_until_it_grows() {
    let set: Bitmap = (0..5000).chain([u32::MAX]).collect();
    let mut clone = set.clone();
    assert_eq!(clone, set);
    clone.extend([REGION]);
    assert_ne!(clone, set);
}
