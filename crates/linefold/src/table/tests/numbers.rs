use super::super::value::decimal::Format;
use super::compare::{numbers, random_format};
use super::*;

fn format(decimals: u8) -> Format {
    Format {
        decimals,
        unsigned: false,
        mark: DecimalMark::Point,
        mark_is_given: false,
        trusts_point: true,
        groups_thousands: true,
    }
}

fn parse(format: Format, text: &str) -> Result<i64, String> {
    format.parse(text.as_bytes()).map_err(|fault| format!("{fault:#}").replace(text, "_"))
}

#[test]
fn the_plain_parser_reads_exact_values() {
    for (text, tenths) in [
        ("12", 120),
        ("+12.0", 120),
        ("12.30", 123),
        ("12,3", 123),
        (" -0.1\t", -1),
        ("−4.5", -45),
        (".5", 5),
        ("1.200", 12),
        ("0,500", 5),
        ("1,234.5", 12_345),
        ("1.234,5", 12_345),
        ("1,234,567", 12_345_670),
        ("1.23E+01", 123),
        ("5e-1", 5),
        ("0e999", 0),
        ("000000000000000000000001.000000000000000000000", 10),
        ("922337203685477580.7", i64::MAX),
        ("-922337203685477580.8", i64::MIN),
    ] {
        assert_eq!(parse(format(1), text), Ok(tenths), "{text}");
    }
}

#[test]
fn the_plain_parser_names_the_fault() {
    for text in
        ["-", ".", "5.", "1x.3", "--1", "1.2.3", "1,23,4", "1 2", "1e", "e1", "1.234.5", "inf"]
    {
        assert_eq!(parse(format(1), text).unwrap_err(), r#""_" is not a number"#);
    }
    for text in ["922337203685477580.8", "1e30", "99999999999999999999999"] {
        assert_eq!(parse(format(1), text).unwrap_err(), r#""_" is out of range"#);
    }
    assert_eq!(parse(format(1), "1.25").unwrap_err(), r#""_" has more than 1 decimal"#);
    assert_eq!(parse(format(0), "1e-9").unwrap_err(), r#""_" is not a whole number"#);
    let unsigned = Format { unsigned: true, ..format(0) };
    assert_eq!(parse(unsigned, "4294967295"), Ok(u32::MAX.into()));
    assert_eq!(parse(unsigned, "4294967296").unwrap_err(), r#""_" is out of range"#);
    assert_eq!(parse(unsigned, "+1").unwrap_err(), r#""_" must not have a sign"#);
    assert_eq!(parse(unsigned, "1e3").unwrap_err(), r#""_" is not a number"#);
}

#[test]
fn thousands_need_a_given_mark() {
    let ambiguous = Err(r#""_" could have either decimals or thousands"#.to_owned());
    let commas = Format { mark: DecimalMark::Comma, trusts_point: false, ..format(1) };
    assert_eq!(parse(format(1), "1,200"), ambiguous);
    assert_eq!(parse(format(0), "1.000"), ambiguous);
    assert_eq!(parse(commas, "1.200"), ambiguous);
    assert_eq!(parse(format(0), "1.234E+05"), Ok(123_400));
    assert_eq!(parse(commas, "1,234E+02"), Ok(1234));
    assert_eq!(parse(Format { mark_is_given: true, ..commas }, "1,200"), Ok(12));
    assert_eq!(parse(Format { mark_is_given: true, ..commas }, "1.200"), Ok(12_000));
    assert_eq!(parse(Format { mark_is_given: true, ..format(1) }, "1,200"), Ok(12_000));
    assert!(parse(Format { mark_is_given: true, ..format(1) }, "1,2").is_err());
}

/// A number of the kind that the kernels are for.
fn usual(rng: &mut fastrand::Rng, format: Format, digits: usize, exact: bool) -> Vec<u8> {
    let mut text = Vec::new();
    if !format.unsigned && rng.bool() {
        text.push(b'-');
    }
    text.extend((0..rng.usize(1..=digits)).map(|_| rng.u8(b'0'..=b'9')));
    let decimals = if exact { format.decimals } else { rng.u8(..=format.decimals) };
    if decimals > 0 {
        text.push(format.mark.byte());
        text.extend((0..decimals).map(|_| rng.u8(b'0'..=b'9')));
    }
    text
}

#[test]
fn kernels_agree_with_the_plain_parser() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..1500 {
        let format = random_format(&mut rng);
        let (digits, exact) = (*rng.choice(&[1, 2, 5, 10, 19]).unwrap(), rng.bool());
        let mut texts: Vec<_> =
            (0..rng.usize(..50)).map(|_| usual(&mut rng, format, digits, exact)).collect();
        let damaged = rng.bool();
        for text in texts.iter_mut().filter(|_| damaged) {
            let (at, byte) = (rng.usize(..text.len()), *rng.choice(b"-+.,/:0 e\0\xb0").unwrap());
            match rng.u8(..8) {
                0 => text[at] = byte,
                1 => text.insert(at, byte),
                2 => _ = text.remove(at),
                3 => text.truncate(at),
                _ => {}
            }
        }
        let spans = Spans::of(&texts);
        for level in crate::simd::levels() {
            let declined = numbers(level, format, spans.fields(&[]));
            if !damaged && digits <= 5 && format.decimals < 3 && cfg!(target_endian = "little") {
                assert!(declined.is_empty(), "{format:?}, {level:?}");
            }
        }
    }
}

#[test]
fn kernels_take_numbers_of_16_bytes_and_know_the_limit_of_a_u32() {
    let unsigned = Format { unsigned: true, ..format(0) };
    for (format, text, is_taken) in [
        (format(0), "9999999999999999", true),
        (format(0), "-999999999999999", true),
        (format(0), "+100000000000001", true),
        (format(0), "10000000000000000", false),
        (format(0), "1-00000000000", false),
        (format(2), "-123456789012.34", true),
        (format(6), "123456789.012345", true),
        (format(6), "1234.6789.012345", false),
        (unsigned, "4199999999", true),
        (unsigned, "4294967295", true),
        (unsigned, "4294967296", false),
        (unsigned, "4300000000", false),
        (unsigned, "-0", false),
        (unsigned, "-000000000", false),
    ] {
        let spans = Spans::of(&[text; 20]);
        for level in crate::simd::levels() {
            let declined = numbers(level, format, spans.fields(&[])).len();
            let expected = if is_taken && cfg!(target_endian = "little") { 0 } else { 20 };
            assert_eq!(declined, expected, "{text}, {level:?}");
        }
    }
}
