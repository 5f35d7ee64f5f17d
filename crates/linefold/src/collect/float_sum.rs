//! Exact sums of floats.
//!
//! Every finite float is a whole number times a power of two, so floats can be added exactly as integers.
//! The values of a column are mostly of similar size. A sum therefore picks a *unit*, a power of two that
//! suits its first value, and counts units in an `i128`. That takes one multiplication and one addition
//! for each value. The rare values that are too small or too large for it go into a [`LongSum`], which
//! can hold any float. Nothing is rounded until the sum is read.

use std::fmt;
use std::ops::AddAssign;
use std::str::FromStr;

use super::long_sum::LongSum;
use crate::BoxError;
use crate::table::Number;

/// A value takes the fast path if its exponent is from [`FloatSum::unit`] to this much above it. The
/// factor that scales its mantissa then fits in an `i64`.
const WINDOW: u32 = 62;
/// The unit of a sum that has had no finite value. It is far above every exponent, so the first value
/// takes the slow path, which picks a unit.
const NO_UNIT: u32 = 1 << 20;

/// The exact sum of some `f64`s, which is rounded only when it is read.
///
/// So it is the same to the bit in any order, on any number of threads and machines. `+=` joins two.
///
/// ```
/// use linefold::FloatSum;
///
/// let sum: FloatSum = [1e100, 0.1, -1e100, 0.2].into_iter().collect();
/// assert_eq!(sum.value(), 0.1 + 0.2);
/// assert_eq!(sum.exact().to_string().parse::<FloatSum>()?, sum);
/// # Ok::<(), linefold::BoxError>(())
/// ```
#[derive(Clone)]
pub struct FloatSum {
    /// The sum of the values that were near the first one in size, as a whole number of units.
    quick: i128,
    /// A biased exponent of at least 1, or [`NO_UNIT`]. One unit is the value of the lowest mantissa bit
    /// of a float with this exponent, which is 2 to the power of `unit - 1075`.
    unit: u32,
    /// The sum of all other values, and of whatever would have overflowed `quick`.
    long: Option<Box<LongSum>>,
}

impl FloatSum {
    /// The sum of no values.
    pub fn new() -> Self {
        Self { quick: 0, unit: NO_UNIT, long: None }
    }

    /// Adds `value`.
    #[inline]
    pub fn add(&mut self, value: f64) {
        let bits = value.to_bits();
        let (exponent, fraction) = (bits >> 52 & 0x7FF, bits % (1 << 52));
        let unit = u64::from(self.unit);
        // Zero is common, but its exponent is below the window. So it gets a shift of 0, which keeps it
        // on the fast path. The shift is 64 or more instead for a subnormal value, and if there is no unit
        // yet, so that the slow path records that the sum is not empty.
        let (mantissa, shift) = std::hint::select_unpredictable(
            exponent == 0,
            (0, fraction * 64 + unit / u64::from(NO_UNIT / 64)),
            (fraction + (1 << 52), exponent.wrapping_sub(unit)),
        );
        let factor = (bits.cast_signed() >> 63 | 1).wrapping_shl(shift as u32);
        let units = i128::from(mantissa.cast_signed()) * i128::from(factor);
        match self.quick.checked_add(units) {
            Some(sum) if shift <= WINDOW.into() => self.quick = sum,
            _ => self.add_slowly(bits),
        }
    }

    /// Adds `number`, exactly even if it is a whole number that no float holds.
    #[inline]
    pub fn add_number(&mut self, number: Number) {
        self.add(number.nearest);
        if number.rest != 0.0 {
            self.add_slowly(number.rest.to_bits());
        }
    }

    /// It takes the float's `bits`, so that the fast path needs no float register.
    #[cold]
    fn add_slowly(&mut self, bits: u64) {
        let value = f64::from_bits(bits);
        let (mantissa, exponent) = split(value);
        if !value.is_finite() {
            self.long.get_or_insert_default().not_finite += value;
        } else if self.quick == 0 {
            // With nothing in `quick`, the unit is free to change. The window is centred on this value,
            // but must end below the exponent of infinity and NaN, so that those never take the fast
            // path.
            let exponent = if value == 0.0 { 1023 } else { exponent };
            self.unit = exponent.saturating_sub(WINDOW / 2).clamp(1, 2046 - WINDOW);
            self.quick = i128::from(mantissa) << (exponent - self.unit);
        } else {
            self.add_units(mantissa.into(), exponent);
        }
    }

    /// Adds `units` times the unit that belongs to the exponent `unit`. This sum must already have a
    /// unit.
    fn add_units(&mut self, units: i128, unit: u32) {
        let zeros = units.trailing_zeros().min(127);
        // The same amount in this sum's units, if that is a whole number that fits.
        let scaled = match unit.checked_sub(self.unit) {
            Some(up) => (up < units.unsigned_abs().leading_zeros()).then(|| units << up.min(127)),
            None => (self.unit - unit <= zeros).then(|| units >> (self.unit - unit)),
        };
        match scaled.and_then(|scaled| self.quick.checked_add(scaled)) {
            Some(sum) => self.quick = sum,
            None if units == 0 => {}
            None => {
                // If `quick` would overflow, it is the old total that moves to `long`. That leaves room
                // for later values to take the fast path.
                let long = self.long.get_or_insert_default();
                match scaled {
                    Some(scaled) => {
                        long.add(std::mem::replace(&mut self.quick, scaled), self.unit - 1)
                    }
                    None => long.add(units, unit - 1),
                }
            }
        }
    }

    /// Whether no value has been added.
    pub fn is_empty(&self) -> bool {
        self.unit == NO_UNIT && self.long.is_none()
    }

    /// The float that is nearest to the sum. It is infinite if the sum is too large.
    pub fn value(&self) -> f64 {
        match self.long {
            // Between these exponents the unit is a normal float, and so is the product.
            None if (53..1900).contains(&self.unit) => {
                self.quick as f64 * f64::from_bits(u64::from(self.unit - 52) << 52)
            }
            _ => self.to_long().round(),
        }
    }

    /// The sum, if it is exactly a whole number of up to 31 digits.
    pub fn to_i128(&self) -> Option<i128> {
        let (mut rest, mut whole) = (self.clone(), 0);
        // Such a number is the sum of two floats: the nearest one, and the remainder.
        for _ in 0..2 {
            let part = rest.value();
            whole += Number::from_f64(part)?.to_i128()?;
            rest.add(-part);
        }
        (rest.value() == 0.0).then_some(whole)
    }

    /// The sum as text from which [`parse`](str::parse) gets it back exactly, as for a partial result.
    ///
    /// That is terms such as `-5p-3`, for -5 × 2⁻³, with `+` between them. Equal sums have the same
    /// text, but for an [empty](Self::is_empty) one, which has none.
    pub fn exact(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            let (long, mut mark) = (self.to_long(), "");
            for (units, bit) in long.terms() {
                write!(
                    f,
                    "{}{units}p{}",
                    std::mem::replace(&mut mark, "+"),
                    i64::from(bit) - 1074
                )?;
            }
            match long.not_finite == 0.0 && (self.is_empty() || !mark.is_empty()) {
                true => Ok(()),
                false => write!(f, "{mark}{}", long.not_finite),
            }
        })
    }

    fn to_long(&self) -> LongSum {
        let mut long = self.long.as_deref().cloned().unwrap_or_default();
        if self.quick != 0 {
            long.add(self.quick, self.unit - 1);
        }
        long
    }
}

/// The signed mantissa and the biased exponent of `value`. If it is finite, it equals the mantissa times
/// 2 to the power of `exponent - 1075`. Subnormal floats and zero get the exponent 1.
#[inline(always)]
fn split(value: f64) -> (i64, u32) {
    let bits = value.to_bits();
    let exponent = ((bits >> 52) as u32 & 0x7FF).max(1);
    let size = ((bits & u64::MAX >> 1) - (u64::from(exponent - 1) << 52)) as i64;
    let sign = bits.cast_signed() >> 63;
    ((size ^ sign) - sign, exponent)
}

impl Default for FloatSum {
    fn default() -> Self {
        Self::new()
    }
}

impl AddAssign for FloatSum {
    fn add_assign(&mut self, other: Self) {
        // Of the sums that aren't zero, the one with the smaller unit is kept, since the other can be
        // converted to that unit without a fraction.
        let mut sums = [(self.quick, self.unit), (other.quick, other.unit)];
        sums.sort_by_key(|&(quick, unit)| (quick == 0, unit));
        let [first, (quick, unit)] = sums;
        (self.quick, self.unit) = first;
        if quick != 0 {
            self.add_units(quick, unit);
        }
        if let Some(theirs) = other.long {
            self.long.get_or_insert_default().add_all(&theirs);
        }
    }
}

impl Extend<f64> for FloatSum {
    fn extend<I: IntoIterator<Item = f64>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.add(value));
    }
}

impl FromIterator<f64> for FloatSum {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut sum = Self::new();
        sum.extend(values);
        sum
    }
}

/// Reads what [`exact`](Self::exact) shows.
impl FromStr for FloatSum {
    type Err = BoxError;

    fn from_str(text: &str) -> Result<Self, BoxError> {
        let mut sum = Self::new();
        for term in text.split_terminator('+') {
            let Some((units, power)) = term.split_once('p') else {
                sum.add(term.parse()?);
                continue;
            };
            let (units, power) = (units.parse::<i128>()?, power.parse::<i16>()?);
            let bit = u32::try_from(i32::from(power) + 1074).ok();
            let bit =
                bit.filter(|&bit| bit <= LongSum::HIGHEST_BIT).ok_or("the sum is out of range")?;
            if sum.unit == NO_UNIT {
                sum.unit = (bit + 1).min(2046 - WINDOW);
            }
            sum.add_units(units, bit + 1);
        }
        Ok(sum)
    }
}

/// Sums are equal if their exact values are.
impl PartialEq for FloatSum {
    fn eq(&self, other: &Self) -> bool {
        self.to_long() == other.to_long()
    }
}

/// Shows the [`value`](Self::value).
impl fmt::Display for FloatSum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value().fmt(f)
    }
}

impl fmt::Debug for FloatSum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.value(), f)
    }
}
