//! What a group keeps for one aggregate, and the value that it comes to.

use std::collections::HashSet;
use std::hash::{BuildHasherDefault, Hasher};

use linefold::table::Number;
use linefold::{FloatSum, Merge};

use crate::quantile::Quantile;

#[derive(Clone)]
pub enum State {
    Count(u64),
    Sum(FloatSum),
    Mean(FloatSum, u64),
    Min(Option<Number>),
    Max(Option<Number>),
    /// The XXH3-128 hash of each text. It is boxed so that it doesn't make every `State` larger.
    #[allow(clippy::box_collection)]
    Distinct(Box<HashSet<u128, FastHash>>),
    Quantile(Box<Quantile>),
}

impl State {
    #[inline]
    pub fn add_row(&mut self) {
        if let Self::Count(count) = self {
            *count += 1;
        }
    }

    #[inline]
    pub fn add_hash(&mut self, hash: u128) {
        if let Self::Distinct(hashes) = self {
            hashes.insert(hash);
        }
    }

    #[inline(always)]
    pub fn add_number(&mut self, number: Number) {
        match self {
            Self::Sum(sum) => sum.add_number(number),
            Self::Mean(sum, count) => {
                *count += 1;
                sum.add_number(number);
            }
            Self::Min(least) if least.is_none_or(|least| number < least) => *least = Some(number),
            Self::Max(most) if most.is_none_or(|most| number > most) => *most = Some(number),
            Self::Quantile(quantile) => quantile.add(number.to_f64()),
            _ => {}
        }
    }

    /// Fails if the value can't be printed. The message is meant to follow the aggregate's label.
    pub fn check(&self) -> Result<(), &'static str> {
        match self {
            Self::Sum(sum) | Self::Mean(sum, _) if sum.value().is_infinite() => {
                Err("is too large for a float")
            }
            _ => Ok(()),
        }
    }

    /// The aggregate's result, or `None` if the group had no value for it.
    pub fn value(&self) -> Option<Number> {
        match self {
            Self::Count(count) => Some(Number::from_i128((*count).into())),
            Self::Sum(sum) | Self::Mean(sum, _) if sum.is_empty() => None,
            Self::Sum(sum) => {
                sum.to_i128().map(Number::from_i128).or_else(|| rounded(sum.value(), SIGNIFICANT))
            }
            Self::Mean(sum, count) => rounded(sum.value() / *count as f64, SIGNIFICANT),
            Self::Min(extreme) | Self::Max(extreme) => *extreme,
            Self::Distinct(hashes) => {
                (!hashes.is_empty()).then(|| Number::from_i128(hashes.len() as i128))
            }
            Self::Quantile(quantile) => rounded(quantile.value()?, 4),
        }
    }
}

/// The digits to which inexact sums and means are rounded. Any decimal of this many digits survives
/// conversion to a float and back, so 0.1 and 0.2 add up to 0.3.
const SIGNIFICANT: usize = 15;

fn rounded(float: f64, digits: usize) -> Option<Number> {
    // The very largest floats round up to more than a float holds, and stay as they are.
    format!("{float:.*e}", digits - 1).parse().ok().or(Number::from_f64(float))
}

impl Merge for State {
    fn merge_from(&mut self, other: Self) {
        match (self, other) {
            (Self::Count(ours), Self::Count(theirs)) => *ours += theirs,
            (Self::Sum(ours), Self::Sum(theirs)) => *ours += theirs,
            (Self::Mean(sum, count), Self::Mean(their_sum, their_count)) => {
                *sum += their_sum;
                *count += their_count;
            }
            (ours, Self::Min(theirs) | Self::Max(theirs)) => {
                theirs.into_iter().for_each(|number| ours.add_number(number));
            }
            (Self::Distinct(ours), Self::Distinct(theirs)) => ours.merge_from(*theirs),
            (Self::Quantile(ours), Self::Quantile(theirs)) => ours.merge_from(*theirs),
            _ => unreachable!("an aggregate has one kind of state"),
        }
    }
}

/// A hasher for keys that are hashes already, or small numbers. One multiplication spreads those
/// enough.
pub type FastHash = BuildHasherDefault<MultiplyHasher>;

#[derive(Default)]
pub struct MultiplyHasher(u64);

impl Hasher for MultiplyHasher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        let word = bytes.iter().take(8).rfold(0, |word, &byte| word << 8 | u64::from(byte));
        self.0 = (self.0 ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
