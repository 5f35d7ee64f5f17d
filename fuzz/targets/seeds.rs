//! Writes a first corpus for each target, in `corpus` under the current folder.

use std::fs;
use std::process::Command;

use linefold::fuzzing::{columns, gzip, json, log};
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

/// Commands that pack the files `a` and `b`. Where a format can, it goes without checksums, which
/// would stop most edits early.
const CONTAINERS: [&str; 12] = [
    "bzip2 -c a b",
    "bzip2 < /dev/null; bzip2 -c a",
    "xz -0 -C none -c a b",
    "xz -0 --block-size=100 -c a",
    "zstd -q --no-check -c a b",
    "zstd -q < a; zstd -q < b",
    "zip -q - a b | cat",
    "zip -q -0 -fz z.zip a b; cat z.zip",
    "tar -b1 -c a b",
    "tar -b1 -H posix -c a b",
    "ln -s $(printf %0120d 0) c; tar -b1 -c c a | zstd -q --no-check",
    "bzip2 b; tar -b1 -c a b.bz2",
];

fn container(command: &str) -> std::io::Result<Vec<u8>> {
    let setup = r#"cd "$(mktemp -d)"; trap 'rm -r "$PWD"' EXIT; seq 99 > a; seq 5 > b"#;
    let output = Command::new("sh").args(["-ec", &format!("{setup}; {command}")]).output()?;
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

fn main() -> std::io::Result<()> {
    for target in
        ["framings", "columns", "values", "json", "gzip", "containers", "index", "partials"]
    {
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
                "json" if seed[0] % 4 == 0 => log::random_lines(rng, 8),
                "json" => json::random_lines(rng, 20),
                "gzip" => gzip::random_file(rng, 40_000 >> (seed[0] % 8)),
                "containers" => container(CONTAINERS[usize::from(seed[0]) % CONTAINERS.len()])?,
                "index" => (0..4 * rng.usize(..3)).map(|_| rng.u8(..)).collect(),
                _ => b"\x01\x09 tea,100%,a\tb\r\n,,\xff".into(),
            };
            if !matches!(target, "gzip" | "containers") {
                rest.truncate(4000);
            }
            fs::write(format!("corpus/{target}/seed-{}", seed[0]), [&seed[..], &rest].concat())?;
        }
    }
    Ok(())
}
