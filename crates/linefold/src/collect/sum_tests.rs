//! Sums of floats against exact arithmetic.

use fastrand::Rng;

use super::FloatSum;

/// The sum of `values`, made in random pieces, some of which pass through text.
fn in_pieces(rng: &mut Rng, values: &mut [f64]) -> FloatSum {
    rng.shuffle(values);
    let mut sum = FloatSum::new();
    for piece in values.chunks(rng.usize(1..=values.len().max(1))) {
        let piece = FloatSum::from_iter(piece.iter().copied());
        sum += if rng.bool() { piece.exact().to_string().parse().unwrap() } else { piece };
    }
    sum
}

#[test]
fn a_sum_is_the_exact_one_rounded_once() {
    let mut rng = Rng::with_seed(21);
    for case in 0..600 {
        // Whole multiples of a power of two, so that an `i128` has the exact sum.
        let unit = [-1074, -1060, -500, -40, 0, 800][case % 6];
        let scale = |whole: f64| whole * 2_f64.powi(unit / 2) * 2_f64.powi(unit - unit / 2);
        let (spread, len) = (rng.u32(1..62), if case % 50 == 0 { 5000 } else { rng.usize(..60) });
        let whole = |_| i128::from(rng.i64(..) >> rng.u32(11..64)) << rng.u32(..spread);
        let wholes: Vec<i128> = (0..len).map(whole).collect();
        let mut values: Vec<f64> = wholes.iter().map(|&whole| scale(whole as f64)).collect();
        // Pairs of any size that cancel out must leave no trace.
        for _ in 0..rng.usize(..3) {
            let far = f64::from_bits(rng.u64(..f64::INFINITY.to_bits()));
            values.extend([far, -far]);
        }
        let exact = wholes.iter().sum::<i128>();
        let (one, other) = (in_pieces(&mut rng, &mut values), in_pieces(&mut rng, &mut values));
        assert_eq!(one.value().to_bits(), scale(exact as f64).to_bits(), "case {case}");
        assert_eq!(one.exact().to_string(), other.exact().to_string(), "case {case}");
        assert_eq!(one.is_empty(), values.is_empty());
        if unit == 0 && exact.abs() < 1 << 100 {
            assert_eq!(one.to_i128(), Some(exact));
        }
    }
}

#[test]
fn sums_at_the_edges() {
    let (max, least) = (f64::MAX, f64::from_bits(1));
    let tie = (1_u64 << 53) as f64;
    for (values, expected) in [
        (&[max, max, -max][..], max),
        (&[max, max], f64::INFINITY),
        (&[tie, 1.0], tie),
        (&[tie, 1.0, least], tie + 2.0),
        (&[tie, 3.0, -least], tie + 2.0),
        (&[0.0, -0.0], 0.0),
        (&[1.0, f64::NEG_INFINITY], f64::NEG_INFINITY),
    ] {
        let sum = in_pieces(&mut Rng::with_seed(1), &mut values.to_vec());
        assert_eq!(sum.value().to_bits(), expected.to_bits(), "{values:?}");
    }
    // These fill the quick sum many times over.
    let large = ((1_u64 << 53) - 1) as f64 * 2_f64.powi(-21);
    let sum: FloatSum = [1.0].into_iter().chain([large; 1 << 14]).chain([-1.0]).collect();
    assert_eq!(sum.value(), large * f64::from(1 << 14));
    assert!(FloatSum::from_iter([f64::INFINITY, f64::NEG_INFINITY]).value().is_nan());
    assert_eq!(FloatSum::from_iter([0.1; 10]).to_i128(), None);
    assert!(["1p9999", "1p-1075", "x", "1p"].iter().all(|text| text.parse::<FloatSum>().is_err()));
}
