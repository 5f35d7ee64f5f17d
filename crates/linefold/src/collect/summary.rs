//! Exact statistics of whole numbers.
//!
//! A summary is usually updated once for every row, so the common case is kept short. One subtraction and
//! one comparison show that a value is neither a new minimum nor a new maximum. One addition then updates
//! a *packed* word, which holds both the count and the sum. Every other case takes a slow path, which
//! unpacks the summary into plain [`Totals`], adds the value, and packs it again.

use std::fmt;
use std::ops::AddAssign;

/// The packed word has the count in this many top bits, and the sum in the bits below.
const COUNT_BITS: u32 = 12;
/// A count of one in the packed word.
const ONE: u64 = 1 << (u64::BITS - COUNT_BITS);
/// If the minimum and the maximum are this far apart, the packed sum could overflow into the count.
const TOO_WIDE: u64 = ONE >> COUNT_BITS;

/// The count, minimum, maximum and sum of some `i64`s. All are exact, and no sum can overflow.
///
/// It is made to be the value of a [`KeyMap`](crate::KeyMap): it takes 32 bytes, and
/// [`add`](Self::add) mostly changes just one word of them. `+=` joins two.
///
/// ```
/// use linefold::{Column, Input, KeyMap, Summary, Table};
///
/// let table = Table::new([Column::key(), Column::decimal(1)]);
/// let tenths = Input::bytes("Oslo;5.7\nLima;19.2\nOslo;-1.2\n").table(table).fold(
///     KeyMap::new,
///     |towns, chunk| chunk.for_each_batch(|rows| rows.group(0, towns, rows.numbers(1), Summary::add)),
///     KeyMap::merge,
/// )?;
/// let oslo = &tenths["Oslo"];
/// assert_eq!((oslo.min(), oslo.mean(), oslo.max()), (Some(-12), Some(22.5), Some(57)));
/// # Ok::<(), linefold::Error>(())
/// ```
#[derive(Clone, Default)]
#[repr(align(32))]
pub struct Summary {
    /// The least value so far. It is meaningless while there are no values.
    min: i64,
    /// How many numbers there are from the minimum to the maximum, including both. Values in that range
    /// take the fast path. It is zero if there are no values or their range is [`TOO_WIDE`], so that all
    /// take the slow path.
    span: u64,
    /// The count of the values that are not in `earlier`, and the sum of their distances from `min`.
    packed: u64,
    /// The totals of the values that did not fit in `packed`, because they were too many or too far
    /// apart.
    earlier: Option<Box<Totals>>,
}

/// A summary in unpacked form, on which all the slow paths and getters work.
#[derive(Clone, Copy, PartialEq)]
struct Totals {
    count: u64,
    min: i64,
    max: i64,
    sum: i128,
}

impl Totals {
    const EMPTY: Self = Self { count: 0, min: i64::MAX, max: i64::MIN, sum: 0 };

    /// The totals of the values of both.
    #[inline]
    fn and(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            sum: self.sum + other.sum,
        }
    }
}

impl Summary {
    /// The summary of no values.
    pub fn new() -> Self {
        Self::default()
    }

    /// A summary that was stored as these parts. `None` if no values could have given them.
    ///
    /// ```
    /// use linefold::Summary;
    ///
    /// assert_eq!(Summary::from_parts(3, -1, 5, 6), Some([-1, 2, 5].into_iter().collect()));
    /// assert_eq!(Summary::from_parts(3, -1, 5, 60), None);
    /// ```
    pub fn from_parts(count: u64, min: i64, max: i64, sum: i128) -> Option<Self> {
        let others = i128::from(count.checked_sub(1)?);
        let (least, most) = (i128::from(min), i128::from(max));
        (min <= max && (others * least + most..=others * most + least).contains(&sum)).then(|| {
            let mut summary = Self::new();
            summary.set(Totals { count, min, max, sum });
            summary
        })
    }

    /// Takes in one more value.
    #[inline]
    pub fn add(&mut self, value: i64) {
        let distance = value.wrapping_sub(self.min).cast_unsigned();
        if distance >= self.span {
            return self.add_slowly(distance);
        }
        // Adding first, and undoing that if the count overflows, takes one instruction where checking
        // first takes three.
        let step = ONE + distance;
        let is_full;
        (self.packed, is_full) = self.packed.overflowing_add(step);
        if is_full {
            self.add_to_full(step);
        }
    }

    /// Undoes the addition of `step`, which overflowed the packed count, and adds its value by the slow
    /// path.
    #[cold]
    fn add_to_full(&mut self, step: u64) {
        self.packed = self.packed.wrapping_sub(step);
        self.add_slowly(step - ONE);
    }

    /// The slow path, which adds the value that is `distance` above `min`, wrapping around.
    #[cold]
    fn add_slowly(&mut self, distance: u64) {
        let value = self.min.wrapping_add_unsigned(distance);
        self.set(self.totals().and(Totals { count: 1, min: value, max: value, sum: value.into() }));
    }

    /// How many values there have been.
    pub fn count(&self) -> u64 {
        self.totals().count
    }

    /// The least value, if there is one.
    pub fn min(&self) -> Option<i64> {
        self.if_any().map(|totals| totals.min)
    }

    /// The greatest value, if there is one.
    pub fn max(&self) -> Option<i64> {
        self.if_any().map(|totals| totals.max)
    }

    /// The sum of the values.
    pub fn sum(&self) -> i128 {
        self.totals().sum
    }

    /// The mean, if there is a value. For a rounding of your own, divide [`sum`](Self::sum).
    pub fn mean(&self) -> Option<f64> {
        self.if_any().map(|totals| totals.sum as f64 / totals.count as f64)
    }

    fn if_any(&self) -> Option<Totals> {
        Some(self.totals()).filter(|totals| totals.count > 0)
    }

    #[inline]
    fn totals(&self) -> Totals {
        let earlier = self.earlier.as_deref().copied().unwrap_or(Totals::EMPTY);
        let Some(width) = self.span.checked_sub(1) else { return earlier };
        let count = self.packed / ONE;
        let sum = i128::from(count) * i128::from(self.min) + i128::from(self.packed % ONE);
        earlier.and(Totals { count, min: self.min, max: self.min + width as i64, sum })
    }

    /// Replaces the contents with `totals`. They must count at least one value, and include all the
    /// values so far. So totals that once needed `earlier` always do, and it never has to be cleared.
    #[inline]
    fn set(&mut self, totals: Totals) {
        let width = totals.max.abs_diff(totals.min);
        (self.min, self.span) = (totals.min, if width < TOO_WIDE { width + 1 } else { 0 });
        if self.span > 0 && totals.count < 1 << COUNT_BITS {
            let distances = totals.sum - i128::from(totals.count) * i128::from(totals.min);
            self.packed = totals.count * ONE + distances as u64;
        } else {
            self.packed = 0;
            **self.earlier.get_or_insert_with(|| Box::new(totals)) = totals;
        }
    }
}

impl AddAssign for Summary {
    fn add_assign(&mut self, other: Self) {
        if let Some(theirs) = other.if_any() {
            self.set(self.totals().and(theirs));
        }
    }
}

impl Extend<i64> for Summary {
    fn extend<I: IntoIterator<Item = i64>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.add(value));
    }
}

impl FromIterator<i64> for Summary {
    fn from_iter<I: IntoIterator<Item = i64>>(values: I) -> Self {
        let mut summary = Self::new();
        summary.extend(values);
        summary
    }
}

impl PartialEq for Summary {
    fn eq(&self, other: &Self) -> bool {
        self.totals() == other.totals()
    }
}

impl Eq for Summary {}

impl fmt::Debug for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut summary = f.debug_struct("Summary");
        summary.field("count", &self.count()).field("min", &self.min()).field("max", &self.max());
        summary.field("sum", &self.sum()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_plain_sums_at_every_width_and_count() {
        let mut rng = fastrand::Rng::with_seed(3);
        for case in 0..400 {
            let width = *rng.choice(&[0, 9, TOO_WIDE - 1, TOO_WIDE, u64::MAX]).unwrap();
            let (len, low) = (rng.choice([0, 1, 50, 4095, 4096, 9000]).unwrap(), rng.i64(..));
            let low = rng.choice([i64::MIN, -5, low, i64::MAX]).unwrap();
            let low = low.min(i64::MAX.wrapping_sub_unsigned(width));
            // Values that equal the maximum fill the packed sum soonest.
            let distance = |at| if case % 2 == 0 && at > 0 { width } else { rng.u64(..=width) };
            let values: Vec<i64> =
                (0..len).map(distance).map(|it| low.wrapping_add_unsigned(it)).collect();
            let (first, second) = values.split_at(rng.usize(..=len));
            let (second, third) = second.split_at(rng.usize(..=second.len()));
            let mut summary = Summary::from_iter(first.iter().copied());
            summary += second.iter().copied().collect();
            summary.extend(third.iter().copied());

            let (min, max) = (values.iter().min().copied(), values.iter().max().copied());
            let sum = values.iter().map(|&value| i128::from(value)).sum();
            let found = (summary.count(), summary.min(), summary.max(), summary.sum());
            assert_eq!(found, (len as u64, min, max, sum), "case {case}");
            let stored = Summary::from_parts(len as u64, min.unwrap_or(0), max.unwrap_or(0), sum);
            assert_eq!(stored, Some(summary).filter(|_| len > 0), "case {case}");
        }
    }
}
