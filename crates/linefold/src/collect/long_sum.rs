//! A fixed-point number that is long enough to hold any sum of floats exactly, also known as a
//! superaccumulator.

/// Finite floats span 2,098 bits. The sum of 2⁶⁴ of them needs 64 more, and the rest is room to add a
/// term of 128 bits at the top of that.
const WORDS: usize = 37;

/// A whole multiple of 2⁻¹⁰⁷⁴, which is the least positive float.
#[derive(Clone, PartialEq)]
pub(super) struct LongSum {
    /// In two's complement, with the lowest word first.
    words: [u64; WORDS],
    /// The sum of the infinities and NaNs, and zero if there were none.
    pub(super) not_finite: f64,
}

impl Default for LongSum {
    fn default() -> Self {
        Self { words: [0; WORDS], not_finite: 0.0 }
    }
}

impl LongSum {
    /// The highest `bit` that [`add`](Self::add) takes.
    pub(super) const HIGHEST_BIT: u32 = 64 * (WORDS as u32 - 2) - 1;

    /// Adds `units`, shifted left so that its lowest bit is at position `bit` of this sum.
    pub(super) fn add(&mut self, units: i128, bit: u32) {
        let (first, shift) = (bit as usize / 64, bit % 64);
        let (low, high) = (units << shift, units >> 1 >> (127 - shift));
        let term = [low as u64, (low >> 64) as u64, high as u64];
        let (sign, mut carry) = ((units >> 127) as u64, false);
        for (at, word) in self.words[first..].iter_mut().enumerate() {
            if at >= term.len() && carry == (units < 0) {
                // Each word from here on would get zero and no carry, or all ones and a carry. Neither
                // changes it.
                break;
            }
            (*word, carry) = word.carrying_add(term.get(at).copied().unwrap_or(sign), carry);
        }
    }

    pub(super) fn add_all(&mut self, other: &Self) {
        let mut carry = false;
        for (word, &theirs) in self.words.iter_mut().zip(&other.words) {
            (*word, carry) = word.carrying_add(theirs, carry);
        }
        self.not_finite += other.not_finite;
    }

    /// Whether the sum is negative, and the words of its absolute value.
    fn sign_and_magnitude(&self) -> (bool, [u64; WORDS]) {
        let (is_negative, mut magnitude) = (self.words[WORDS - 1].cast_signed() < 0, self.words);
        let mut carry = true;
        for word in magnitude.iter_mut().filter(|_| is_negative) {
            (*word, carry) = (!*word).overflowing_add(carry.into());
        }
        (is_negative, magnitude)
    }

    /// Splits the finite part of this sum into arguments for [`add`](Self::add), lowest first. Equal sums
    /// give the same terms.
    pub(super) fn terms(&self) -> impl Iterator<Item = (i128, u32)> {
        let (is_negative, magnitude) = self.sign_and_magnitude();
        let sign = if is_negative { -1 } else { 1 };
        let word = move |at: usize| u128::from(magnitude.get(at).copied().unwrap_or(0));
        let bits_from = move |bit: u32| {
            let (at, shift) = (bit as usize / 64, bit % 64);
            (word(at) | word(at + 1) << 64) >> shift | word(at + 2) << 1 << (127 - shift)
        };
        let mut bit = 0;
        std::iter::from_fn(move || {
            while bits_from(bit) == 0 {
                bit = Some(bit + 128).filter(|&bit| bit < 64 * WORDS as u32)?;
            }
            let start = bit + bits_from(bit).trailing_zeros();
            bit = start + 127;
            Some((sign * (bits_from(start) as i128 & i128::MAX), start))
        })
    }

    /// The float that is nearest to the sum, with a tie going to the even one.
    pub(super) fn round(&self) -> f64 {
        let (is_negative, magnitude) = self.sign_and_magnitude();
        let top = magnitude.iter().rposition(|&word| word != 0).unwrap_or(0).max(1);
        // The words below the top two matter only for breaking a tie, so one sticky low bit stands for
        // them.
        let has_more = magnitude[..top - 1].iter().any(|&word| word != 0);
        let leading = u128::from(magnitude[top]) << 64
            | u128::from(magnitude[top - 1])
            | u128::from(has_more);
        // The conversion to `f64` is the only rounding. Scaling by a power of two is exact unless it
        // overflows, and a subnormal result has too few bits to need rounding.
        let mut float = leading as f64 * f64::from_bits(1);
        if top > 1 {
            float = leading as f64 * 2_f64.powi(-1010);
            (2..top).for_each(|_| float *= 2_f64.powi(64));
        }
        match self.not_finite == 0.0 {
            true if is_negative => -float,
            true => float,
            false => self.not_finite,
        }
    }
}
