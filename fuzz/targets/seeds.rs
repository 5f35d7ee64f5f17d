//! Writes a first corpus for each target, in `corpus` under the current folder.

use std::fs;

use linefold::fuzzing::{columns, gzip};
use linefold_fuzz::reference;

const VALUES: [&str; 7] = [
    "2024-02-29T15:42:07.25+01:00",
    "2023-12-31 23:59:59",
    "01/Mar/2024:15:42:07 -0130",
    "01.03.2024 15:42",
    "-12.5",
    "1709307727.125",
    "0.30000000000000004",
];

fn main() -> std::io::Result<()> {
    for target in ["framings", "columns", "values", "gzip", "index", "partials"] {
        fs::create_dir_all(format!("corpus/{target}"))?;
        for seed in (0..48u16).map(u16::to_le_bytes) {
            let rng = &mut linefold_fuzz::settings(&seed).0;
            let mut rest = match target {
                "framings" => reference::sample(rng).text,
                "columns" => {
                    let table = columns::random_table(rng);
                    columns::random_rows(rng, &table)
                }
                "values" => VALUES.join("\n").into(),
                "gzip" => gzip::random_file(rng, 40_000 >> (seed[0] % 8)),
                "index" => (0..4 * rng.usize(..3)).map(|_| rng.u8(..)).collect(),
                _ => b"\x01\x09 tea,100%,a\tb\r\n,,\xff".into(),
            };
            if target != "gzip" {
                rest.truncate(4000);
            }
            fs::write(format!("corpus/{target}/seed-{}", seed[0]), [&seed[..], &rest].concat())?;
        }
    }
    Ok(())
}
