//! Tables with a `key` and a `value` column, in shapes that nothing was tuned to.

use std::fmt;
use std::io::Write;
use std::path::Path;

use fastrand::Rng;

use crate::data::write;
use crate::{Job, Result};

const ROWS: u64 = 40_000_000;

pub const JOBS: &[Job] = &[
    ("make-five-keys", |path| {
        pairs(path, ROWS, |rng, _| ["GET", "PUT", "POST", "HEAD", "DELETE"][rng.usize(..5)], price)
    }),
    ("make-dominant-key", |path| {
        pairs(path, ROWS, |rng, _| user(rng.u64(..1000) * u64::from(rng.u8(..10) == 0)), price)
    }),
    ("make-sorted-runs", |path| pairs(path, ROWS, |_, row| user(row / 400), price)),
    ("make-million-keys", |path| pairs(path, ROWS, |rng, _| user(rng.u64(..1_000_000)), price)),
    ("make-uuids", |path| pairs(path, ROWS / 3, |rng, _| uuid(rng.u64(..100_000)), price)),
    ("make-urls", |path| pairs(path, ROWS / 6, |rng, _| url(rng.u64(..10_000)), price)),
    ("make-long-keys", |path| {
        pairs(path, 25_000, |rng, _| format!("{:x>20000}", rng.u8(..100)), price)
    }),
    ("make-integers", |path| pairs(path, ROWS, shop, |rng| rng.i64(-1_000_000_000..1_000_000_000))),
    ("make-prices", |path| pairs(path, ROWS, shop, price)),
    ("make-mixed-widths", |path| {
        pairs(path, ROWS, shop, |rng| (rng.i32(..) >> rng.u8(..32)) as f64 / 100.0)
    }),
    ("make-tabs", |path| {
        table(path, ROWS, "key\tvalue\n", |rng, row| {
            format!("{}\t{}\n", shop(rng, row), price(rng))
        })
    }),
    ("make-crlf", |path| {
        table(path, ROWS, "key,value\r\n", |rng, row| {
            format!("{},{}\r\n", shop(rng, row), price(rng))
        })
    }),
    ("make-quoted", |path| {
        table(path, ROWS, "\"key\",\"value\"\n", |rng, row| {
            format!("\"{}\",\"{}\"\n", shop(rng, row), price(rng))
        })
    }),
    ("make-12-columns", |path| {
        table(
            path,
            ROWS / 5,
            "id,day,key,region,item,units,tax,value,paid,channel,clerk,note\n",
            order,
        )
    }),
    ("make-u32", |path| write(path, 100_000_000, |out, rng, _| writeln!(out, "{}", rng.u32(..)))),
];

fn table(path: &Path, rows: u64, header: &str, row: impl Fn(&mut Rng, u64) -> String) -> Result {
    write(path, rows + 1, |out, rng, number| match number {
        0 => out.write_all(header.as_bytes()),
        _ => out.write_all(row(rng, number - 1).as_bytes()),
    })
}

fn pairs<K: fmt::Display, V: fmt::Display>(
    path: &Path,
    rows: u64,
    key: impl Fn(&mut Rng, u64) -> K,
    value: impl Fn(&mut Rng) -> V,
) -> Result {
    table(path, rows, "key,value\n", |rng, row| format!("{},{}\n", key(rng, row), value(rng)))
}

fn price(rng: &mut Rng) -> impl fmt::Display + use<> {
    let cents = rng.u32(..10_000_000);
    fmt::from_fn(move |f| write!(f, "{}.{:02}", cents / 100, cents % 100))
}

fn user(id: u64) -> impl fmt::Display {
    fmt::from_fn(move |f| write!(f, "user{id}"))
}

fn shop(rng: &mut Rng, _row: u64) -> impl fmt::Display + use<> {
    let id = rng.u16(..1000);
    fmt::from_fn(move |f| write!(f, "shop-{id}"))
}

fn uuid(id: u64) -> String {
    let hex = format!("{:032x}", Rng::with_seed(id).u128(..));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

fn url(id: u64) -> String {
    format!("https://shop.example.com/catalogue/products/{id}/reviews?sort=newest&utm_source=mail")
}

fn order(rng: &mut Rng, row: u64) -> String {
    let (day, key, value) = (rng.u8(1..29), shop(rng, row), price(rng));
    let region = ["north", "south", "east", "west"][rng.usize(..4)];
    let (item, units, tax, paid) = (rng.u32(..100_000), rng.u8(1..20), rng.u8(..25), rng.bool());
    let (channel, clerk) = (["web", "phone", "store"][rng.usize(..3)], rng.u8(..));
    let note = ["", "", "gift", "leave at door"][rng.usize(..4)];
    format!(
        "{row},2026-03-{day:02},{key},{region},{item},{units},0.{tax:02},{value},{paid},{channel},{clerk},{note}\n"
    )
}
