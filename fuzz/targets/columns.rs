//! The column kernels at each CPU level against the plain parsers, and `KeyMap` against `BTreeMap`.

#![no_main]

use linefold::fuzzing::columns;

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let (mut rng, text) = linefold_fuzz::settings(input);
    let mut table = columns::random_table(&mut rng);
    if rng.u8(..4) == 0 {
        table = linefold::Table::new([linefold::Column::text(), linefold::Column::decimal(1)]);
    }
    columns::kernels(&table, text, &mut rng);
}
