//! Rows for `checkins`.

use fastrand::Rng;
use jiff::ToSpan;
use jiff::civil::date;

use super::{Rows, push_number};

/// Who checks in, and when.
pub struct Site {
    /// The number of users.
    pub users: u32,
    /// Whether their ids are spread over all of `u32`, rather than counted from 0.
    pub scattered: bool,
    /// The number of days, from 1 February 2026 on.
    pub days: u16,
    /// Whether the rows are in no order, rather than by date.
    pub shuffled: bool,
}

/// `count` rows `42,2026-02-03`. A tenth of each day's rows are of users who come every day.
pub fn checkins(count: u64, site: Site) -> Rows {
    let days = date(2026, 2, 1).series(1.day()).take(site.days.into());
    let endings: Vec<String> = days.map(|day| format!(",{day}\n")).collect();
    let per_day = count.div_ceil(site.days.into());
    Rows::new(count, "check-ins", move |rng, row, out| {
        let row = if site.shuffled { shuffle(row, count) } else { row };
        let user = match row % per_day {
            regular if regular % 10 == 0 => Rng::with_seed(regular).u32(..site.users),
            _ => rng.u32(..site.users),
        };
        push_number(out, if site.scattered { user.wrapping_mul(0x9E37_79B1) } else { user });
        out.extend_from_slice(endings[(row / per_day) as usize].as_bytes());
    })
}

/// Maps `row` through a fixed permutation of the numbers below `count`, by cycle walking: it applies a
/// permutation of all numbers with as many bits until the result is below `count`.
fn shuffle(mut row: u64, count: u64) -> u64 {
    let bits = count.ilog2() + 1;
    loop {
        for _ in 0..3 {
            row = row.wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(1) % (1 << bits);
            row ^= row >> bits.div_ceil(2);
        }
        if row < count {
            return row;
        }
    }
}
