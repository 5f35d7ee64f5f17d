//! Numbers for `members`.

use super::{Rows, push_number};

/// `count` random numbers from 0 to `most`, one a line.
pub fn numbers(count: u64, most: u32) -> Rows {
    Rows::new(count, "numbers", move |rng, _, out| {
        push_number(out, rng.u32(..=most));
        out.push(b'\n');
    })
}
