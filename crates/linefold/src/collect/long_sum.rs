//! A whole number that is long enough to hold any sum of floats exactly.

/// Floats span 2,098 bits. The rest is room for a term of 128 bits above the sum of 2⁶⁴ of them.
const WORDS: usize = 37;

/// A multiple of 2⁻¹⁰⁷⁴, the least float.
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

    /// Adds `units` × 2 to the power of `bit`.
    pub(super) fn add(&mut self, units: i128, bit: u32) {
        let (first, shift) = (bit as usize / 64, bit % 64);
        let (low, high) = (units << shift, units >> 1 >> (127 - shift));
        let term = [low as u64, (low >> 64) as u64, high as u64];
        let (sign, mut carry) = ((units >> 127) as u64, false);
        for (at, word) in self.words[first..].iter_mut().enumerate() {
            if at >= term.len() && carry == (units < 0) {
                // From here on the sign's words and the carry cancel out.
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

    /// Whether the sum is negative, and the words of its size.
    fn sign_and_size(&self) -> (bool, [u64; WORDS]) {
        let (is_negative, mut size) = (self.words[WORDS - 1].cast_signed() < 0, self.words);
        let mut carry = true;
        for word in size.iter_mut().filter(|_| is_negative) {
            (*word, carry) = (!*word).overflowing_add(carry.into());
        }
        (is_negative, size)
    }

    /// Arguments for [`add`](Self::add) that come to the finite part of this sum.
    pub(super) fn terms(&self) -> impl Iterator<Item = (i128, u32)> {
        let (is_negative, size) = self.sign_and_size();
        let sign = if is_negative { -1 } else { 1 };
        let word = move |at: usize| u128::from(size.get(at).copied().unwrap_or(0));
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

    /// The nearest float, or of two the even one.
    pub(super) fn round(&self) -> f64 {
        let (is_negative, size) = self.sign_and_size();
        let top = size.iter().rposition(|&word| word != 0).unwrap_or(0).max(1);
        // The words below the top two only break a tie, which one low bit does as well.
        let has_more = size[..top - 1].iter().any(|&word| word != 0);
        let leading =
            u128::from(size[top]) << 64 | u128::from(size[top - 1]) | u128::from(has_more);
        // That is the only rounding: a result below the normal floats has too few bits to need one.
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
