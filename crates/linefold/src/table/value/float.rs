//! The plain parser of floats. It takes the numbers that a decimal column does, and rounds them.

use super::Number;
use super::decimal::{Format, Parts};
use crate::table::{TableError, excerpt};

/// From this magnitude on, an `f64` can't hold every integer.
pub(super) const INEXACT: f64 = (1_u64 << 53) as f64;

pub(in crate::table) fn parse(format: Format, field: &[u8]) -> Result<f64, TableError> {
    round(format.split(field)?)
}

/// Like [`parse`], but keeps an integer exact even if it is too large for a float to hold.
pub(in crate::table) fn parse_number(format: Format, field: &[u8]) -> Result<Number, TableError> {
    let parts = format.split(field)?;
    let nearest = round(parts)?;
    let whole = (nearest.abs() >= INEXACT).then(|| exact_integer(parts)).flatten();
    Ok(whole.map_or(Number { nearest, rest: 0.0 }, Number::from_i128))
}

/// The nearest float, as the standard library finds it. A number that it can't read as written, such as
/// one with thousands separators or a decimal comma, is first rewritten as digits and an exponent.
fn round(parts: Parts<'_>) -> Result<f64, TableError> {
    let is_grouped = !parts.whole.iter().all(u8::is_ascii_digit);
    let as_written = str::from_utf8(parts.text).ok().filter(|_| !is_grouped);
    let float = as_written.and_then(|text| text.parse().ok()).or_else(|| {
        let digits: String = digits(parts).map(|digit| char::from(b'0' + digit)).collect();
        let sign = if parts.negative { "-" } else { "" };
        format!("{sign}{digits}e{}", decimal_exponent(parts)).parse().ok()
    });
    let float = float.filter(|float: &f64| float.is_finite());
    float.ok_or_else(|| TableError::OutOfRange { text: excerpt(parts.text) })
}

/// The exact value, if it is an integer that fits an `i128`.
fn exact_integer(parts: Parts<'_>) -> Option<i128> {
    let dropped = usize::try_from(-decimal_exponent(parts)).unwrap_or(0);
    let kept = digits(parts).count().checked_sub(dropped)?;
    digits(parts).skip(kept).all(|digit| digit == 0).then_some(())?;
    let zeros = (0..decimal_exponent(parts)).map(|_| 0);
    let mut all = digits(parts).take(kept).chain(zeros);
    let size =
        all.try_fold(0_i128, |size, digit| size.checked_mul(10)?.checked_add(digit.into()))?;
    Some(if parts.negative { -size } else { size })
}

fn digits(parts: Parts<'_>) -> impl Iterator<Item = u8> {
    let all = parts.whole.iter().chain(parts.fraction);
    all.filter(|byte| byte.is_ascii_digit()).map(|digit| digit - b'0')
}

/// The number is its digits, read as one integer, times ten to this power.
fn decimal_exponent(parts: Parts<'_>) -> i64 {
    i64::from(parts.exponent) - parts.fraction.len() as i64
}
