//! The kernels for floats and times against their plain twins, and those against `str::parse` and jiff.

use super::super::value::decimal::Format;
use super::super::value::{Notation, float, float_digits, time};
use super::*;

/// Checks what each level makes of `texts` as floats. Returns how many rows the last one declined.
pub fn floats(texts: &[impl AsRef<[u8]>], mark: DecimalMark) -> usize {
    let format = Format::new(Kind::Float, Notation { mark, ..Notation::POINT });
    let (spans, mut declined) = (Spans::of(texts), Vec::new());
    for level in crate::simd::levels() {
        let mut values = vec![0.0; texts.len().next_multiple_of(GROUP)];
        declined.clear();
        float_digits::parse(level, format, spans.fields(&[]), &mut values, &mut declined);
        for (row, text) in texts.iter().map(AsRef::as_ref).enumerate() {
            let (plain, shown) =
                (float::parse(format, text).map(f64::to_bits), text.escape_ascii());
            if !declined.contains(&row) {
                assert_eq!(Ok(values[row].to_bits()), plain, "{shown}, {level:?}");
            }
            let by_std = str::from_utf8(text).ok().and_then(|text| text.parse::<f64>().ok());
            if let (Ok(plain), Some(by_std), DecimalMark::Point) = (plain, by_std, mark) {
                assert_eq!(plain, by_std.to_bits(), "{shown}");
            }
        }
    }
    declined.len()
}

/// As [`floats`], for times in `format`.
pub fn times(texts: &[impl AsRef<[u8]>], format: &TimeFormat) -> usize {
    let (spans, mut declined) = (Spans::of(texts), Vec::new());
    for level in crate::simd::levels() {
        let (mut values, mut scratch) = (vec![Time::default(); texts.len()], Default::default());
        declined.clear();
        time::kernel::parse(
            level,
            format,
            spans.fields(&[]),
            &mut values,
            &mut scratch,
            &mut declined,
        );
        for (row, text) in texts.iter().map(AsRef::as_ref).enumerate() {
            let (plain, shown) = (format.parse(text), text.escape_ascii());
            assert!(declined.contains(&row) || plain == Ok(values[row]), "{shown}, {level:?}");
            assert_eq!(Time::split_prefix(text), time::plain::split_prefix(text), "{shown}");
            if let Ok(time) = plain {
                assert_eq!(time.to_string().parse(), Ok(time), "{shown}");
            }
        }
    }
    declined.len()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use jiff::Timestamp;
    use jiff::tz::{Offset, TimeZone};

    use super::*;

    fn damage(rng: &mut Rng, texts: &[String]) -> Vec<Vec<u8>> {
        let damaged = texts.iter().map(|text| {
            let mut text = text.clone().into_bytes();
            let (at, byte) =
                (rng.usize(..text.len()), *rng.choice(b"-+.,/:0139 eTZ\0\xb0").unwrap());
            match rng.u8(..4) {
                0 => text.insert(at, byte),
                1 => _ = text.remove(at),
                2 => text.truncate(at),
                _ => text[at] = byte,
            }
            text
        });
        damaged.collect()
    }

    #[test]
    fn floats_round_as_the_standard_library_does() {
        let mut rng = Rng::with_seed(11);
        let (mut rows, mut declined) = (0, 0);
        for case in 0..600 {
            let longest = [3, 6, 14, 16, 19][case % 5];
            let text = |_| {
                let mut text: String = (0..rng.usize(1..=longest)).map(|_| rng.digit(10)).collect();
                if rng.u8(..5) > 0 {
                    text.insert(rng.usize(..text.len()), '.');
                }
                if rng.bool() { format!("-{text}") } else { text }
            };
            let texts: Vec<_> = (0..case % 70).map(text).collect();
            (rows, declined) = (rows + texts.len(), declined + floats(&texts, DecimalMark::Point));
            floats(&damage(&mut rng, &texts), DecimalMark::Point);
            let commas: Vec<_> = texts.iter().map(|text| text.replace('.', ",")).collect();
            floats(&commas, DecimalMark::Comma);
        }
        assert!(declined * 100 < rows || cfg!(target_endian = "big"), "{declined} of {rows}");
    }

    #[test]
    fn every_short_text_of_signs_marks_and_digits_is_read_as_the_plain_parser_reads_it() {
        for len in 0..=8 {
            let text =
                |code: usize| Vec::from_iter((0..len).map(|at| b"-.07"[code >> (2 * at) & 3]));
            for texts in Vec::from_iter((0..1 << (2 * len)).map(text)).chunks(64) {
                floats(texts, DecimalMark::Point);
            }
        }
        assert_eq!(floats(&["-0.0", "0.000001", "99999999", "-.5", "12.5"], DecimalMark::Point), 0);
    }

    #[test]
    fn a_longer_float_may_come_at_any_row_among_short_ones() {
        let short = Vec::from_iter((0..600).map(|row| format!("{}.{}", row - 300, row % 13)));
        for row in (0..600).step_by(7) {
            let mut texts = short.clone();
            (texts[row / 2], texts[row]) = ("NA".into(), "1234567.89".into());
            assert_eq!(floats(&texts, DecimalMark::Point), usize::from(row > 0));
        }
    }

    #[test]
    fn floats_between_two_others_go_to_the_even_one() {
        let mut rng = Rng::with_seed(12);
        let mut texts = vec!["0.0000000000000000000001".to_owned(), "-0.00000000000000000".into()];
        for _ in 0..300 {
            let tie = rng.u64(1 << 53..1 << 54) | 1;
            texts.extend([tie.to_string(), format!("{}.5", tie / 2), format!("{}.501", tie / 2)]);
            texts.extend([(tie << 9).to_string(), (rng.f64() * 1e-3).to_string()]);
        }
        floats(&texts, DecimalMark::Point);
    }

    #[test]
    fn unusual_floats_are_read_or_refused() {
        let format = Format::new(Kind::Float, Notation::POINT);
        for (text, value) in
            [(" +1.5e3 ", 1500.0), ("1,234.5", 1234.5), ("−2", -2.0), ("1e-999", 0.0)]
        {
            assert_eq!(float::parse(format, text.as_bytes()), Ok(value), "{text}");
        }
        for text in ["inf", "NaN", "-infinity", "1e999", "0x10", "1_000", ""] {
            assert!(float::parse(format, text.as_bytes()).is_err(), "{text}");
        }
    }

    #[test]
    fn large_whole_numbers_are_exact() {
        for (text, shown) in [
            ("9223372036854775807", "9223372036854775807"),
            ("-9223372036854775809.00", "-9223372036854775809"),
            ("1e23", "100000000000000000000000"),
            ("9999999999999999999999999999999", "9999999999999999999999999999999"),
            ("1.5e40", "1.5e40"),
            ("-0.0", "0"),
            ("0.000000001", "1e-9"),
        ] {
            assert_eq!(text.parse::<Number>().unwrap().to_string(), shown);
        }
    }

    #[test]
    fn times_agree_with_jiff() {
        let mut rng = Rng::with_seed(13);
        let forms = [
            ("%F", None),
            ("%F %T", None),
            ("%FT%T%.f%:z", None),
            ("%FT%T%.3f%z", None),
            ("%d/%b/%Y:%T %z", None),
            ("%d.%m.%Y %H:%M", Some("%d.%m.%Y %H:%M")),
            ("%Y%m%d%H%M%S", Some("%Y%m%d%H%M%S")),
            ("%s", Some("unix")),
        ];
        for (written, format) in forms.repeat(12) {
            let format = format.map_or(TimeFormat::Standard, TimeFormat::from);
            let seconds = if written == "%s" {
                -999_999_999..9_999_999_999
            } else {
                -62e9 as i64..253e9 as i64
            };
            let text = |_| {
                let offset = if written.contains('z') { rng.i32(-720..=840) * 60 } else { 0 };
                let zone = TimeZone::fixed(Offset::from_seconds(offset).unwrap());
                let time = Timestamp::from_second(rng.i64(seconds.clone())).unwrap()
                    + jiff::SignedDuration::from_nanos(
                        rng.i64(..1_000_000_000).rem_euclid(1_000_000_000),
                    );
                time.to_zoned_datetime(zone).strftime(written).to_string()
            };
            let texts: Vec<_> = (0..50).map(text).collect();
            for text in &texts {
                let parts = jiff::fmt::strtime::parse(written, text).unwrap();
                let expected = match parts.to_timestamp() {
                    Ok(timestamp) => Offset::UTC.to_datetime(timestamp),
                    Err(_) => parts.to_datetime().unwrap(),
                };
                let time = format.parse(text.as_bytes()).unwrap();
                assert_eq!(time.to_string(), expected.to_string(), "{text}");
                let since_1970 =
                    expected.duration_since(jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0));
                assert_eq!(
                    i128::from(time.unix_seconds()),
                    since_1970.as_nanos().div_euclid(1_000_000_000)
                );
                let month = expected.first_of_month().start_of_day();
                assert_eq!(time.floor(TimeUnit::Month).to_string(), month.to_string());
            }
            // The kernel leaves the first and the last century, and takes one zone at a time.
            let declined = times(&texts, &format);
            assert!(
                declined < 8 || written.contains('z') || cfg!(target_endian = "big"),
                "{written}"
            );
            for example in &texts[..3] {
                let mut alike = vec![example.clone().into_bytes(); 40];
                for text in &mut alike[1..] {
                    let at = rng.usize(..text.len());
                    text[at] =
                        if text[at].is_ascii_digit() { rng.u8(b'0'..=b'9') } else { text[at] };
                }
                times(&alike, &format);
            }
            times(&damage(&mut rng, &texts), &format);
        }
    }

    #[test]
    fn the_calendar_is_that_of_jiff() {
        for year in [0, 1900, 2000, 2023, 2024, 9999] {
            let days = (0..14)
                .flat_map(|month| (0..33).map(move |day| format!("{year:04}-{month:02}-{day:02}")));
            times(
                &Vec::from_iter([format!("{year:04}-01-01")].into_iter().chain(days)),
                &TimeFormat::Standard,
            );
            for (month, day) in (0..14).flat_map(|month| (0..33).map(move |day| (month, day))) {
                let found = format!("{year:04}-{month:02}-{day:02}").parse::<Time>().ok();
                let expected = jiff::civil::Date::new(year, month, day).ok();
                let parts = |_| (year as u16, month as u8, day as u8);
                assert_eq!(found.map(Time::date), expected.map(parts));
            }
        }
    }

    #[test]
    fn unusual_times_are_read_or_refused() {
        let read = |format: &str, text: &str| {
            let format = if format.is_empty() { TimeFormat::Standard } else { format.into() };
            format.parse(text.as_bytes()).ok().map(|time| time.to_string())
        };
        for (format, text, expected) in [
            ("", "2024/3/1 9:05", Some("2024-03-01T09:05:00")),
            ("", "20240301T154207Z", Some("2024-03-01T15:42:07")),
            ("", "2024-03-01 00:30:00+01", Some("2024-02-29T23:30:00")),
            ("", "2016-12-31t23:59:60z", Some("2016-12-31T23:59:59")),
            ("", "2024-03-01 15:42:07 UTC", Some("2024-03-01T15:42:07")),
            ("", "[1/mar/2024:15:42:07 -0130]", Some("2024-03-01T17:12:07")),
            ("", "01/03/2024", None),
            ("", "2024-03-01-05", None),
            ("", "2024-03-01 24:00:00", None),
            ("", "2024-03-01 3:00 PM", None),
            ("", "2024-03-01 15:42:07 EST", None),
            ("", "1709307727", None),
            ("unix", "-0.25", Some("1969-12-31T23:59:59.75")),
            ("unix", "1709307727000", None),
            ("unix-ms", "1709307727123", Some("2024-03-01T15:42:07.123")),
            ("%m/%d/%Y %I:%M %p", "3/1/2024 3:42 PM", Some("2024-03-01T15:42:00")),
            ("%d/%m/%Y", "01/03/24", None),
        ] {
            assert_eq!(read(format, text).as_deref(), expected, "{text}");
        }
        assert!(TimeFormat::from("%H:%M").flaw().is_some());
    }
}
