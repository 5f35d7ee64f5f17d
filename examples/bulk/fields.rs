//! The top-level fields of a JSON object. Values stay as they were written, so no number is rounded.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::line;

/// The result of a check on a line. The error says why the line can't be sent.
pub type Checked<T = ()> = Result<T, String>;

pub struct Fields<'a>(Vec<(Text<'a>, &'a RawValue)>);

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'a> Fields<'a> {
    pub fn parse(json: &'a [u8]) -> Checked<Self> {
        // Our own check gives the better message. serde_json's is used only where that check passes, as
        // it does for a lone surrogate in a key.
        let explain =
            |error: serde_json::Error| line::check(json, None).err().unwrap_or(error.to_string());
        serde_json::from_slice(json).map_err(explain)
    }

    /// The last value of that name, as in Python and JavaScript.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().rev().find(|(key, _)| key.0 == name).map(|(_, value)| value.get())
    }

    /// Removes a field and returns its value. A `null` counts as absent.
    pub fn take(&mut self, name: &str) -> Option<&'a str> {
        let value = self.get(name)?;
        self.0.retain(|(key, _)| key.0 != name);
        Some(value).filter(|&value| value != "null")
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
    serde_json::from_slice(json)
        .map(|Text(text)| text)
        .map_err(|error| format!("invalid string: {error}"))
}

pub fn write_string(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("a vector takes any write");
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
