//! `json-crates PARSER SHAPE PATH` sums by key, and prints the keys, the total and the largest sum.

use std::borrow::Cow;

use linefold::{BoxError, Input, KeyMap, bail};
use serde::Deserialize;

type Result<T = ()> = std::result::Result<T, BoxError>;

/// The two values of a line that a job needs.
trait Shape {
    type Line<'a>: Deserialize<'a>;

    fn add(line: Self::Line<'_>, sums: &mut KeyMap<i64>);
}

#[derive(Deserialize)]
struct Flat<'a> {
    #[serde(borrow)]
    service: Cow<'a, str>,
    bytes: i64,
}

impl Shape for Flat<'_> {
    type Line<'a> = Flat<'a>;

    fn add(line: Flat<'_>, sums: &mut KeyMap<i64>) {
        *sums.get_or_default(line.service.as_bytes()) += line.bytes;
    }
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    repo: Repo<'a>,
    actor: Actor,
}

#[derive(Deserialize)]
struct Repo<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
}

#[derive(Deserialize)]
struct Actor {
    id: i64,
}

impl Shape for Event<'_> {
    type Line<'a> = Event<'a>;

    fn add(line: Event<'_>, sums: &mut KeyMap<i64>) {
        *sums.get_or_default(line.repo.name.as_bytes()) += line.actor.id;
    }
}

fn sum<S: Shape>(parser: &str, path: &str) -> Result<KeyMap<i64>> {
    let add = |sums: &mut KeyMap<i64>, chunk: &linefold::Chunk<'_>| {
        // simd-json parses in place, and keeps its scratch space.
        let (mut copy, mut buffers) = (Vec::new(), simd_json::Buffers::default());
        // serde_json would check the UTF-8 of only the strings that it keeps.
        let text = if parser == "serde_json" { str::from_utf8(chunk)? } else { "" };
        for line in chunk.lines() {
            let start = line.as_ptr().addr() - chunk.as_ptr().addr();
            let line = match parser {
                "serde_json" => serde_json::from_str(&text[start..start + line.len()])?,
                "sonic-rs" => sonic_rs::from_slice(line)?,
                "simd-json" => {
                    line.clone_into(&mut copy);
                    simd_json::serde::from_slice_with_buffers(&mut copy, &mut buffers)?
                }
                _ => bail!("there is no parser {parser}"),
            };
            S::add(line, sums);
        }
        Ok(())
    };
    Ok(Input::file(path).fold(KeyMap::new, add, KeyMap::merge)?)
}

fn main() -> Result {
    let sums = match &Vec::from_iter(std::env::args().skip(1))[..] {
        [parser, shape, path] if shape == "flat" => sum::<Flat<'_>>(parser, path)?,
        [parser, shape, path] if shape == "events" => sum::<Event<'_>>(parser, path)?,
        _ => bail!("usage: json-crates serde_json|sonic-rs|simd-json flat|events PATH"),
    };
    let (total, most) = (sums.values().iter().sum::<i64>(), sums.values().iter().max());
    println!("{} {total} {}", sums.len(), most.unwrap_or(&0));
    Ok(())
}
