//! Quantiles to within 1%, by DDSketch: numbers are counted in buckets whose bounds grow by a ratio.

use std::collections::HashMap;
use std::sync::LazyLock;

use linefold::Merge;
use sketches_ddsketch::{Config, DDSketch};

use crate::state::FastHash;

/// The buckets are accurate to half a percent, which leaves room for rounding the answer, and there are
/// enough of them for every float. Partial results hold bucket numbers, so this must never change.
static CONFIG: LazyLock<Config> = LazyLock::new(|| Config::new(0.005, 1 << 18, f64::from_bits(1)));
/// Is added to the sketch's key for a number's magnitude. That makes it positive, and so leaves the
/// bucket's sign free for the number's own.
const BIAS: i32 = 1 << 17;

/// A sketch takes a kilobyte or more, and can't be stored without loss. So a group keeps only the
/// buckets that it uses, and they go into a sketch at the end.
#[derive(Clone)]
pub struct Quantile {
    share: f64,
    /// How many numbers each bucket has. Zero is in bucket 0, and negative numbers are in negative
    /// buckets.
    pub counts: HashMap<i32, u64, FastHash>,
    pub min: f64,
    pub max: f64,
}

impl Quantile {
    pub fn new(share: f64) -> Self {
        Self { share, counts: HashMap::default(), min: f64::INFINITY, max: f64::NEG_INFINITY }
    }

    pub fn add(&mut self, number: f64) {
        let bucket = if number == 0.0 { 0 } else { CONFIG.key(number.abs()) + BIAS };
        *self.counts.entry(if number < 0.0 { -bucket } else { bucket }).or_default() += 1;
        (self.min, self.max) = (self.min.min(number), self.max.max(number));
    }

    pub fn value(&self) -> Option<f64> {
        let mut sketch = DDSketch::new(*CONFIG);
        for (&bucket, &count) in &self.counts {
            let size = CONFIG.value(bucket.saturating_abs() - BIAS).min(f64::MAX);
            sketch.add_with_count(size * f64::from(bucket.signum()), count);
        }
        Some(sketch.quantile(self.share).ok()??.max(self.min).min(self.max))
    }
}

impl Merge for Quantile {
    fn merge_from(&mut self, other: Self) {
        for (bucket, count) in other.counts {
            *self.counts.entry(bucket).or_default() += count;
        }
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }
}
