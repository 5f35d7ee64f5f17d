//! What is kept of one station's values.

use std::hint::cold_path;
use std::ops::AddAssign;

/// Exact statistics, in units of the last decimal.
#[derive(Clone, Copy)]
pub struct Summary {
    pub min: i64,
    pub max: i64,
    pub count: u64,
    /// The sum is `wraps * 2^64 + low_sum`. An `i128` would cost each row a second addition.
    low_sum: i64,
    wraps: i64,
}

impl Default for Summary {
    fn default() -> Self {
        Self { min: i64::MAX, max: i64::MIN, count: 0, low_sum: 0, wraps: 0 }
    }
}

impl Summary {
    pub fn new(min: i64, max: i64, sum: i128, count: u64) -> Self {
        let low_sum = sum as i64;
        Self { min, max, count, low_sum, wraps: (sum.wrapping_sub(low_sum.into()) >> 64) as i64 }
    }

    #[inline]
    pub fn add(&mut self, value: i64) {
        // New extremes soon become rare, so a branch costs less than storing `min` and `max` again.
        if value < self.min {
            cold_path();
            self.min = value;
        }
        if value > self.max {
            cold_path();
            self.max = value;
        }
        self.count += 1;
        self.add_to_sum(value);
    }

    #[inline]
    fn add_to_sum(&mut self, value: i64) {
        let wrapped;
        (self.low_sum, wrapped) = self.low_sum.overflowing_add(value);
        if wrapped {
            cold_path();
            self.wraps += value.signum();
        }
    }

    pub fn sum(&self) -> i128 {
        (i128::from(self.wraps) << 64) + i128::from(self.low_sum)
    }

    /// The mean, with a tie rounded toward +∞.
    pub fn mean(&self) -> i64 {
        let count = i128::from(self.count);
        (self.sum() + count / 2).div_euclid(count) as i64
    }
}

impl AddAssign for Summary {
    fn add_assign(&mut self, other: Self) {
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.count += other.count;
        self.wraps += other.wraps;
        self.add_to_sum(other.low_sum);
    }
}
