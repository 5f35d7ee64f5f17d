//! Compares the kernel and the plain parser with serde_json. The fuzz target shares this.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use serde_json::value::RawValue;

use super::super::learn::KeyOrder;
use super::super::paths::PathTree;
use super::super::plain::MAX_DEPTH;
use super::super::{JsonLines, reader};
use crate::table::format::lines::tests::{damage, find_rows, plain_lines, table_of};
use crate::table::{PathPart, Place, TableError, TableFormat};

/// A few paths into the objects that [`random_lines`] writes.
pub fn random_places(rng: &mut Rng) -> Vec<Place> {
    let place = |rng: &mut Rng| {
        let keys: Vec<&str> = (0..rng.usize(1..=3)).map(|_| pick(rng, &["a", "b", "c"])).collect();
        let part = |key: &str| match key {
            "c" => PathPart::Index(1),
            _ => key.into(),
        };
        match rng.u8(..4) {
            0 => Place::Path(keys.into_iter().map(part).collect()),
            _ => Place::Named(keys.join(".")),
        }
    };
    (0..rng.usize(1..=4)).map(|_| place(rng)).collect()
}

/// Lines of a few shapes, of which some are damaged.
pub fn random_lines(rng: &mut Rng, count: usize) -> Vec<u8> {
    let shapes = [rng.u64(..), rng.u64(..), rng.u64(..)];
    let spacings = [["", ""], ["", ""], ["", " "], [" ", "\t"]];
    let (spacing, line_end) = (pick(rng, &spacings), pick(rng, &["\n", "\n", "\r\n", " \n\n"]));
    let mut text = Vec::new();
    for _ in 0..count {
        let shape = Rng::with_seed(pick(rng, &shapes));
        let mut writer = Writer { shape, rng, spacing, out: String::new() };
        writer.value(0);
        let mut line = writer.out.into_bytes();
        while rng.u8(..4) == 0 {
            damage(&mut line, b"\"\"\\,,::{}[]0019-+.eEu \t\r\nab\xC3\x80", rng);
        }
        text.extend(line.into_iter().chain(line_end.bytes()));
    }
    text.truncate(text.len().saturating_sub(rng.usize(..3)));
    text
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

struct Writer<'a> {
    /// Makes the choices that all lines of one shape share, such as their keys. `rng` makes the others.
    shape: Rng,
    rng: &'a mut Rng,
    /// What comes before and after a comma or a colon.
    spacing: [&'static str; 2],
    out: String,
}

impl Writer<'_> {
    fn value(&mut self, depth: usize) {
        const KEYS: [&str; 12] = [
            "a",
            "a",
            "b",
            "b",
            "c",
            "a.b",
            "b.c",
            r"\u0061",
            "",
            r#"é\"\\"#,
            r"\udead",
            "a key that is longer than what one comparison covers",
        ];
        let [before, after] = self.spacing;
        let kind = self.shape.usize(..if depth == 0 { 7 } else { 10 + 4 * depth });
        match if depth < 5 { kind } else { 9 } {
            0..5 => {
                self.out += "{";
                for member in 0..self.shape.usize(..5) {
                    if member > 0 {
                        self.out += &format!("{before},{after}");
                    }
                    self.out += &format!("\"{}\"{before}:{after}", pick(&mut self.shape, &KEYS));
                    self.value(depth + 1);
                }
                self.out += "}";
            }
            5 => {
                self.out += "[";
                let item_shape = self.shape.fork();
                let rest = std::mem::replace(&mut self.shape, item_shape.clone());
                for item in 0..self.rng.usize(..4) {
                    if item > 0 {
                        self.out += &format!("{before},{after}");
                    }
                    self.shape = item_shape.clone();
                    self.value(depth + 1);
                }
                self.shape = rest;
                self.out += "]";
            }
            usual => self.scalar(usual % 3),
        }
    }

    fn scalar(&mut self, usual_kind: usize) {
        const PIECES: [&str; 14] = [
            "a",
            "word ",
            "é",
            "🎉",
            r"\\",
            r#"\""#,
            r"\n",
            r"\/",
            r"\u00e9",
            r"\ud83c\udf89",
            "{[,:",
            "\u{7f}",
            "a longer stretch of ordinary text",
            r"\b\f\r\t",
        ];
        const NUMBERS: [&str; 12] = [
            "0",
            "-0",
            "7",
            "10",
            "-305",
            "0.05",
            "12.5",
            "1e5",
            "-1.5E-7",
            "1e999",
            "1234567890123456789012345678901",
            "0.12345678901234567890123456789e+1",
        ];
        let rng = &mut *self.rng;
        match if rng.u8(..8) == 0 { rng.usize(..3) } else { usual_kind } {
            0 => self.out += pick(rng, &NUMBERS),
            1 => self.out += pick(rng, &["true", "false", "null"]),
            _ if rng.u8(..50) == 0 => self.out += pick(rng, &[r#""\ud83cx""#, r#""\udf89""#]),
            _ => {
                let pieces: String = (0..rng.usize(..5)).map(|_| pick(rng, &PIECES)).collect();
                self.out += &format!("\"{pieces}\"");
            }
        }
    }
}

/// What serde_json makes of a line.
#[derive(Debug, PartialEq)]
enum Verdict {
    Invalid,
    /// It is valid, but some column can't be read.
    BadField,
    Fields(Vec<Option<Vec<u8>>>),
}

/// Checks that every CPU level finds in `text` what serde_json does, and the same faults.
pub fn agree(places: &[Place], text: &[u8]) {
    let table = table_of(TableFormat::JsonLines, places);
    let tree = Arc::new(PathTree::new(places).expect("the paths are short"));
    let format = JsonLines { header_len: 0, tree: Arc::clone(&tree) };
    let read_afresh = |key_order| {
        reader::reset_learned(&tree, key_order);
        find_rows(crate::simd::level(), &table, &format, text)
    };
    let found = read_afresh(KeyOrder::Any);
    assert_eq!(read_afresh(KeyOrder::Steady), found);
    // By now the kernel has learned the lines that the plain parser read the first time.
    for level in crate::simd::levels() {
        assert_eq!(find_rows(level, &table, &format, text), found, "{level:?}");
    }
    let lines = plain_lines(text);
    assert!(found.iter().map(|row| row.0).eq(lines.iter().map(|line| line.0)));
    for ((_, row), (_, line)) in found.into_iter().zip(lines) {
        let ours = match row {
            Ok(fields) => Verdict::Fields(fields),
            // serde_json has no limit for what it skips.
            Err(TableError::InvalidJson { reason, .. }) if reason.contains("nesting") => {
                assert!(line.iter().filter(|byte| b"[{".contains(byte)).count() > MAX_DEPTH);
                continue;
            }
            Err(TableError::InvalidJson { .. }) => Verdict::Invalid,
            Err(_) => Verdict::BadField,
        };
        let context = || format!("{places:?} in {}", line.escape_ascii());
        match verdict(places, line) {
            Some(theirs) => assert_eq!(ours, theirs, "{}", context()),
            None => assert_ne!(ours, Verdict::Invalid, "{}", context()),
        }
    }
}

/// Gives `None` for a valid line that has a lone surrogate in a key, which serde_json can only skip.
fn verdict(places: &[Place], line: &[u8]) -> Option<Verdict> {
    let parsed = str::from_utf8(line).ok().and_then(|line| serde_json::from_str(line).ok());
    let Some(root) = parsed else { return Some(Verdict::Invalid) };
    let mut fields = Vec::new();
    for place in places {
        let values = match place {
            Place::Named(name) => spellings(root, name)?,
            Place::Path(parts) => Vec::from_iter(follow(root, parts)?),
            _ => unreachable!("the tests name their columns"),
        };
        fields.push(match Vec::from_iter(values.into_iter().map(RawValue::get))[..] {
            [] | ["null"] => None,
            [string] if string.starts_with('"') => match serde_json::from_str::<String>(string) {
                Ok(text) => Some(text.into_bytes()),
                Err(_) => return Some(Verdict::BadField),
            },
            [scalar] if !scalar.starts_with(['{', '[']) => Some(scalar.into()),
            _ => return Some(Verdict::BadField),
        });
    }
    Some(Verdict::Fields(fields))
}

fn members(value: &RawValue) -> Option<BTreeMap<String, &RawValue>> {
    match value.get().starts_with('{') {
        true => serde_json::from_str(value.get()).ok(),
        false => Some(BTreeMap::new()),
    }
}

fn spellings<'a>(value: &'a RawValue, name: &str) -> Option<Vec<&'a RawValue>> {
    let mut found = Vec::new();
    for (key, inner) in members(value)? {
        match name.strip_prefix(&key) {
            Some("") => found.push(inner),
            Some(rest) if rest.starts_with('.') => found.extend(spellings(inner, &rest[1..])?),
            _ => {}
        }
    }
    Some(found)
}

fn follow<'a>(value: &'a RawValue, parts: &[PathPart]) -> Option<Option<&'a RawValue>> {
    let inner = match parts.first() {
        None => return Some(Some(value)),
        Some(PathPart::Key(key)) => members(value)?.remove(key),
        Some(&PathPart::Index(index)) => {
            let items: Vec<&RawValue> = serde_json::from_str(value.get()).unwrap_or_default();
            items.get(index).copied()
        }
    };
    inner.map_or(Some(None), |inner| follow(inner, &parts[1..]))
}
