//! A wide CSV of taxi trips, with times, floats and missing values.

use std::io::Write;

use super::Rows;

const HEADER: &str = "vendor,pickup,dropoff,passengers,distance,rate,flag,borough,zone,payment,fare,extra,\
    tax,tip,tolls,surcharge,total,congestion,airport_fee";
const BOROUGHS: [&str; 8] =
    ["Centre", "Centre", "Centre", "Harbour", "Harbour", "Hills", "North End", "Airport"];

/// A header and `count` trips of 19 columns, in no order, from the first quarter of 2026.
pub fn trips(count: u64) -> Rows {
    Rows::new(count, "trips", |rng, row, out| {
        if row == 0 {
            out.extend([HEADER, "\n"].concat().as_bytes());
        }
        let start = jiff::civil::date(2026, 1, 1).at(0, 0, 0, 0)
            + jiff::SignedDuration::from_secs(rng.i64(..).rem_euclid(89 * 86_400));
        let length = 30 + rng.u32(..60) * rng.u32(..40);
        let end = start + jiff::SignedDuration::from_secs((length + rng.u32(..600)).into());
        let passengers = ["1", "1", "1", "1", "1", "2", "2", "3", "5", ""][rng.usize(..10)];
        // Amounts are made in cents, and written as floats are: `7.5`, `0.0`, `12.35`.
        let (fare, extra, is_card) =
            (300 + length * 7 / 20 * 10, rng.u32(..6) * 50, rng.u8(..4) > 0);
        let (tip, tolls) =
            (u32::from(is_card) * fare * rng.u32(..30) / 100, u32::from(rng.u8(..12) == 0) * 694);
        let total = fare + extra + tip + tolls + 400;
        let [distance, fare, extra, tip, tolls, total] =
            [length, fare, extra, tip, tolls, total].map(|cents| f64::from(cents) / 100.0);
        let (vendor, borough, zone) = (rng.u8(1..=2), BOROUGHS[rng.usize(..8)], rng.u16(1..=265));
        let (start, end, payment) =
            (start.strftime("%F %T"), end.strftime("%F %T"), 2 - u8::from(is_card));
        writeln!(
            out,
            "{vendor},{start},{end},{passengers},{distance:?},1,N,{borough},{zone},{payment},{fare:?},\
             {extra:?},0.5,{tip:?},{tolls:?},1.0,{total:?},2.5,0.0"
        )
        .expect("a write to memory succeeds");
    })
}
