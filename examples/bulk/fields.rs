//! The top-level fields of a JSON object. Values stay as they were written, so no number is rounded.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// Why a line can't be sent.
pub type Checked<T = ()> = Result<T, String>;

pub struct Fields<'a>(Vec<(Text<'a>, &'a RawValue)>);

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'a> Fields<'a> {
    pub fn parse(json: &'a [u8]) -> Checked<Self> {
        parse(json)
    }

    /// The last value of that name, as in Python and JavaScript.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().rev().find(|(key, _)| key.0 == name).map(|(_, value)| value.get())
    }

    /// Removes a field. A `null` counts as absent.
    pub fn take(&mut self, name: &str) -> Option<&'a str> {
        let value = self.get(name)?;
        self.0.retain(|(key, _)| key.0 != name);
        Some(value).filter(|&value| value != "null")
    }

    /// The field `a.b`, or else field `b` of the object `a`.
    pub fn find(&self, path: &str) -> Option<&'a str> {
        self.get(path).or_else(|| {
            let (outer, inner) = path.split_once('.')?;
            Self::parse(self.get(outer)?.as_bytes()).ok()?.find(inner)
        })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.push(b'{');
        for (index, (key, value)) in self.0.iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            write_string(out, &key.0);
            out.push(b':');
            out.extend_from_slice(value.get().as_bytes());
        }
        out.push(b'}');
    }
}

/// The text of a JSON string.
pub fn string(json: &[u8]) -> Checked<Cow<'_, str>> {
    parse(json).map(|Text(text)| text)
}

pub fn write_string(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("a vector takes any write");
}

pub fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Checked<T> {
    let json = str::from_utf8(json).map_err(|_| "the text is not UTF-8")?;
    serde_json::from_str(json).map_err(|error| match error.is_data() {
        true => "expected a JSON object on each line".into(),
        false if json == "{" => "expected a whole object on each line, as `jq -c` writes".into(),
        false if json.contains("}\r{") => "the lines end in CR alone, not in LF or CRLF".into(),
        false => format!("invalid JSON: {}", error.to_string().replace(" line 1 ", " ")),
    })
}

impl<'de: 'a, 'a> Deserialize<'de> for Fields<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(Vec::with_capacity(16)))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
