//! The kernels for floats and times at each CPU level, against the plain parsers and `str::parse`.

#![no_main]

use linefold::fuzzing::values;
use linefold::table::{DecimalMark, TimeFormat};

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let (mut rng, text) = linefold_fuzz::settings(input);
    let mut texts: Vec<_> = linefold::lines(text).collect();
    // The first time sets the shape that the kernel looks for.
    rng.shuffle(&mut texts);
    values::floats(&texts, if rng.bool() { DecimalMark::Point } else { DecimalMark::Comma });
    values::times(&texts, &TimeFormat::Standard);
    values::times(
        &texts,
        &["unix", "unix-ms", "%d.%m.%Y %H:%M", "%d/%b/%Y", "%Y%m%d"][rng.usize(..5)].into(),
    );
}
