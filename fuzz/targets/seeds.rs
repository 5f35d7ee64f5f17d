//! Writes a first corpus for each target, in `corpus` under the current folder.

use std::fs;

use linefold::fuzzing::{columns, gzip};
use linefold_fuzz::reference;

fn main() -> std::io::Result<()> {
    for target in ["framings", "columns", "gzip", "index", "partials"] {
        fs::create_dir_all(format!("corpus/{target}"))?;
        for seed in (0..48u16).map(u16::to_le_bytes) {
            let rng = &mut linefold_fuzz::settings(&seed).0;
            let mut rest = match target {
                "framings" => reference::sample(rng).text,
                "columns" => {
                    let table = columns::random_table(rng);
                    columns::random_rows(rng, &table)
                }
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
