//! The contest's output: `{Abha=5.0/18.0/27.4, Abidjan=15.7/26.0/34.1}`.

use std::hint::black_box;
use std::io::{self, Write};

use linefold::Summary;

use crate::Stations;

/// How many stations are formatted for each write.
const PAGE: usize = 1024;

pub fn print(stations: &Stations, decimals: u8, mut out: impl Write) -> io::Result<()> {
    let (mut text, mut separator) = (b"{".to_vec(), "");
    for page in stations.sorted().chunks(PAGE) {
        // This loop only brings the page's names and summaries into the cache. It is short enough for the
        // CPU to overlap their cache misses, which it can't in the long loop below.
        for (name, summary) in page {
            black_box((name.bytes().next(), summary.count()));
        }
        for (name, summary) in page {
            let (Some(min), Some(max)) = (summary.min(), summary.max()) else { continue };
            text.extend(std::mem::replace(&mut separator, ", ").as_bytes());
            text.extend(name.as_bytes());
            for (mark, units) in [(b'=', min), (b'/', rounded_mean(summary)), (b'/', max)] {
                text.push(mark);
                push_decimal(&mut text, units, decimals);
            }
        }
        out.write_all(&text)?;
        text.clear();
    }
    text.extend(b"}\n");
    out.write_all(&text)
}

/// The exact mean, with a tie rounded toward +∞.
fn rounded_mean(summary: &Summary) -> i64 {
    let count = i128::from(summary.count());
    (summary.sum() + count / 2).div_euclid(count) as i64
}

/// Appends `units` as a number with so many `decimals`: -123 with one decimal is `-12.3`.
fn push_decimal(text: &mut Vec<u8>, units: i64, decimals: u8) {
    let (mut digits, mut rest) = ([b'0'; 20], units.unsigned_abs());
    let point = digits.len() - usize::from(decimals);
    let mut start = digits.len();
    while rest > 0 || start >= point {
        start -= 1;
        digits[start] += (rest % 10) as u8;
        rest /= 10;
    }
    text.extend((units < 0).then_some(b'-'));
    text.extend(&digits[start..point]);
    text.extend((decimals > 0).then_some(b'.'));
    text.extend(&digits[point..]);
}
