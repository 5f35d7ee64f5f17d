//! Rows of the One Billion Row Challenge.

use std::collections::HashSet;

use fastrand::Rng;

use super::{Rows, push_number};

/// A weather station.
pub struct Station {
    /// Its name, as a row has it.
    pub name: String,
    /// Its mean temperature, in tenths of a degree.
    pub mean: i16,
}

/// `count` stations with distinct names, about as long as those of real towns.
pub fn made_up_stations(count: usize) -> Vec<Station> {
    const STARTS: [&str; 16] =
        ["B", "Ch", "D", "F", "G", "H", "K", "L", "M", "N", "P", "R", "S", "T", "V", "Ž"];
    const MIDDLES: [&str; 24] = [
        "al", "am", "and", "ar", "ast", "el", "en", "er", "ég", "ib", "il", "in", "ir", "ok", "ol",
        "om", "or", "ov", "ön", "ub", "ul", "un", "ur", "yr",
    ];
    const ENDS: [&str; 12] =
        ["a", "a", "e", "i", "o", "u", "", "", "ia", "ton", "burg", " del Norte"];
    let mut rng = Rng::with_seed(1);
    let (mut stations, mut taken) = (Vec::new(), HashSet::new());
    while stations.len() < count {
        let mut name = STARTS[rng.usize(..STARTS.len())].to_owned();
        let end = ENDS[rng.usize(..ENDS.len())];
        let mut middles = rng.u8(1..=3);
        while middles > 0 || !taken.insert(format!("{name}{end}")) {
            name += MIDDLES[rng.usize(..MIDDLES.len())];
            middles = middles.saturating_sub(1);
        }
        stations.push(Station { name: name + end, mean: rng.i16(-100..=300) });
    }
    stations
}

/// `count` rows for as many stations as the contest has.
pub fn demo_stations(count: u64) -> Rows {
    stations(count, made_up_stations(413))
}

/// `count` rows `name;12.3`, spread around each station's mean with a deviation of ten degrees.
pub fn stations(count: u64, stations: Vec<Station>) -> Rows {
    Rows::new(count, "measurements", move |rng, _, out| {
        let station = &stations[rng.u32(..stations.len() as u32) as usize];
        // The sum of eight random bytes is close to normal, with a mean of 1020 and a deviation of 209.
        // It needs no floats, so it is the same on every platform.
        let sum: i32 = rng.u64(..).to_le_bytes().iter().map(|&byte| i32::from(byte)).sum();
        let tenths =
            (i32::from(station.mean) + ((sum - 1020) * 100).div_euclid(209)).clamp(-999, 999);
        out.extend_from_slice(station.name.as_bytes());
        out.extend_from_slice(if tenths < 0 { b";-" } else { b";" });
        push_number(out, tenths.abs() / 10);
        out.extend_from_slice(&[b'.', b'0' + (tenths.abs() % 10) as u8, b'\n']);
    })
}
