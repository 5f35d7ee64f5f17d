//! Statistics of floats.

use std::ops::AddAssign;

use super::FloatSum;

/// The count, minimum, maximum and [exact sum](FloatSum) of some `f64`s. `+=` joins two.
///
/// ```
/// let fares: linefold::FloatSummary = [2.5, 10.0, 5.5].into_iter().collect();
/// assert_eq!((fares.count(), fares.sum()), (3, 18.0));
/// assert_eq!((fares.min(), fares.mean(), fares.max()), (Some(2.5), Some(6.0), Some(10.0)));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct FloatSummary {
    sum: FloatSum,
    count: u64,
    /// Until there has been a value other than NaN, this is +∞ and `max` is -∞.
    min: f64,
    max: f64,
}

impl FloatSummary {
    /// The summary of no values.
    pub fn new() -> Self {
        Self { sum: FloatSum::new(), count: 0, min: f64::INFINITY, max: f64::NEG_INFINITY }
    }

    /// Takes in one more value. A NaN makes the sum NaN, and is neither a minimum nor a maximum.
    #[inline]
    pub fn add(&mut self, value: f64) {
        self.widen(value, value);
        self.count += 1;
        self.sum.add(value);
    }

    #[inline]
    fn widen(&mut self, min: f64, max: f64) {
        self.min = if min < self.min { min } else { self.min };
        self.max = if max > self.max { max } else { self.max };
    }

    /// How many values there have been.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The least value, if there is one.
    pub fn min(&self) -> Option<f64> {
        // Adding zero turns -0 into 0, so that it doesn't matter which of them came first.
        (self.min <= self.max).then_some(self.min + 0.0)
    }

    /// The greatest value, if there is one.
    pub fn max(&self) -> Option<f64> {
        (self.min <= self.max).then_some(self.max + 0.0)
    }

    /// The float that is nearest to the exact sum.
    pub fn sum(&self) -> f64 {
        self.sum.value()
    }

    /// The mean, if there is a value.
    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum() / self.count as f64)
    }
}

impl Default for FloatSummary {
    fn default() -> Self {
        Self::new()
    }
}

impl AddAssign for FloatSummary {
    fn add_assign(&mut self, other: Self) {
        self.widen(other.min, other.max);
        self.count += other.count;
        self.sum += other.sum;
    }
}

impl Extend<f64> for FloatSummary {
    fn extend<I: IntoIterator<Item = f64>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.add(value));
    }
}

impl FromIterator<f64> for FloatSummary {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut summary = Self::new();
        summary.extend(values);
        summary
    }
}
