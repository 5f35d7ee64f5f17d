//! Numbers that may or may not be whole.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use super::decimal::Format;
use super::{Notation, float};
use crate::table::TableError;
use crate::table::column::Kind;

/// A whole number below this can be held exactly as the sum of two floats, with 53 bits in each.
const EXACT_LIMIT: u128 = 1 << 106;

/// A number of any kind: exact if it is whole and has up to 31 digits, and otherwise the nearest float.
///
/// It is for a column of which you don't know beforehand whether it holds prices or 19-digit ids.
/// Numbers compare by value, and none is infinite or NaN.
///
/// ```
/// use linefold::table::Number;
///
/// let id: Number = "9007199254740993".parse()?;
/// assert!(id > "9007199254740992".parse()?);
/// assert_eq!(id.to_i128(), Some(9_007_199_254_740_993));
/// assert_eq!("1.0".parse::<Number>()?, "01".parse()?);
/// # Ok::<(), linefold::BoxError>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Number {
    pub(crate) nearest: f64,
    /// For a whole number below [`EXACT_LIMIT`], its exact value minus `nearest`. Otherwise it is
    /// zero.
    pub(crate) rest: f64,
}

impl Number {
    /// `float`, unless it is infinite or NaN.
    #[inline]
    pub fn from_f64(float: f64) -> Option<Self> {
        float.is_finite().then_some(Self { nearest: float, rest: 0.0 })
    }

    /// The nearest float.
    #[inline]
    pub fn to_f64(self) -> f64 {
        self.nearest
    }

    /// The exact value, if it is whole and has up to 31 digits.
    #[inline]
    pub fn to_i128(self) -> Option<i128> {
        let small = self.nearest as i64;
        if small as f64 == self.nearest && small != i64::MAX {
            return Some(i128::from(small) + i128::from(self.rest as i64));
        }
        let is_large = (i64::MAX as f64..EXACT_LIMIT as f64).contains(&self.nearest.abs());
        is_large.then(|| self.nearest as i128 + self.rest as i128)
    }

    /// `whole`, exactly if it has up to 31 digits.
    pub fn from_i128(whole: i128) -> Self {
        let nearest = whole as f64;
        let rest = if whole.unsigned_abs() < EXACT_LIMIT { whole - nearest as i128 } else { 0 };
        Self { nearest, rest: rest as f64 }
    }
}

impl From<i64> for Number {
    #[inline]
    fn from(whole: i64) -> Self {
        match whole.unsigned_abs() < 1 << 53 {
            true => Self { nearest: whole as f64, rest: 0.0 },
            false => Self::from_i128(whole.into()),
        }
    }
}

impl Eq for Number {}

impl Ord for Number {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let order = (self.nearest, self.rest).partial_cmp(&(other.nearest, other.rest));
        order.unwrap_or(Ordering::Equal)
    }
}

impl PartialOrd for Number {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Reads digits with a decimal point and an exponent, and no marks between thousands.
impl FromStr for Number {
    type Err = TableError;

    fn from_str(text: &str) -> Result<Self, TableError> {
        float::parse_number(Format::new(Kind::Number, Notation::PLAIN), text.as_bytes())
    }
}

/// Writes all the digits of a whole number, and for any other the fewest digits that parse back to
/// it. The result is valid JSON.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_i128() {
            Some(whole) => whole.fmt(f),
            None if (1e-7..1e21).contains(&self.nearest.abs()) => self.nearest.fmt(f),
            None => fmt::LowerExp::fmt(&self.nearest, f),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
