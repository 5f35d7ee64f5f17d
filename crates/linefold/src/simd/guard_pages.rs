//! Tests the unchecked loads and stores on buffers that lie next to a guard page, so that an access out
//! of bounds faults.

#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};

use rustix::mm::{MprotectFlags, mprotect};

use super::gather::{self, Indices};
use crate::table::tests::compare;

/// The size of a guard. It is a whole number of pages for every usual page size.
const GUARD: usize = 64 << 10;

/// Calls `check` twice with a copy of `bytes`: one that starts right after a guard, and one that ends
/// right before a guard.
fn beside_guards(bytes: &[u8], mut check: impl FnMut(&mut [u8])) {
    let len = bytes.len().next_multiple_of(GUARD);
    let map = memmap2::MmapRaw::from(memmap2::MmapMut::map_anon(len + 2 * GUARD).unwrap());
    // SAFETY: all three ranges are in our own mapping, and the slice leaves out the guards.
    let room = unsafe {
        // Miri can't protect pages, and checks each access itself.
        for guard in [0, GUARD + len].into_iter().filter(|_| !cfg!(miri)) {
            mprotect(map.as_mut_ptr().add(guard).cast(), GUARD, MprotectFlags::empty()).unwrap();
        }
        std::slice::from_raw_parts_mut(map.as_mut_ptr().add(GUARD), len)
    };
    for start in [0, len - bytes.len()] {
        let copy = &mut room[start..][..bytes.len()];
        copy.copy_from_slice(bytes);
        check(copy);
    }
}

#[test]
fn gathers_stay_within_their_buffer() {
    for level in super::levels() {
        for (len, at, expected) in gather::tests::EDGES {
            beside_guards(&Vec::from_iter(0..len), |text| {
                assert_eq!(
                    gather::tests::last_bytes(level, text, at),
                    expected,
                    "{at} of {len}, {level:?}"
                );
            });
        }
    }
}

#[test]
fn updates_stay_within_their_buffer() {
    for level in super::levels() {
        beside_guards(&[0; 3], |values| {
            gather::prefetch(values, values.len());
            gather::prefetch(values, usize::MAX);
            let mut add = |indices: &[u32; 5]| {
                let indices = Indices::new(level, indices);
                gather::apply_at(values, indices, &[1; 5], |value, one| *value += one);
            };
            add(&[0, 2, 2, 0, 2]);
            for beyond in [[0, 3, 0, 0, 0], [0, 0, 0, 0, u32::MAX]] {
                assert!(catch_unwind(AssertUnwindSafe(|| add(&beyond))).is_err());
            }
            assert_eq!(values, [2, 0, 3]);
        });
    }
}

#[test]
fn column_kernels_stay_within_their_chunk() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let table = compare::random_table(&mut rng);
        let mut text = compare::random_rows(&mut rng, &table);
        text.truncate(rng.usize(..2000));
        beside_guards(&text, |text| compare::kernels(&table, text, &mut rng));
    }
}
