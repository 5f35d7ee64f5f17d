//! `--by`.

use linefold::group::AnyKey;
use linefold::table::{Place, TimeUnit};

use crate::columns::Columns;
use common::parse_place;

const FUNCTIONS: [(&str, Reading); 6] = [
    ("number", Reading::Number),
    ("minute", Reading::Time(TimeUnit::Minute)),
    ("hour", Reading::Time(TimeUnit::Hour)),
    ("day", Reading::Time(TimeUnit::Day)),
    ("month", Reading::Time(TimeUnit::Month)),
    ("year", Reading::Time(TimeUnit::Year)),
];

#[derive(Clone)]
pub struct By {
    pub label: String,
    pub reading: Reading,
    place: Place,
}

/// What a key's column is read as.
#[derive(Clone, Copy)]
pub enum Reading {
    Text,
    Number,
    Time(TimeUnit),
}

impl By {
    pub fn parse(text: &str) -> Result<Self, String> {
        let call = FUNCTIONS.into_iter().find_map(|(name, reading)| {
            Some((reading, text.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')')?))
        });
        let (reading, column) = call.unwrap_or((Reading::Text, text));
        Ok(Self { label: text.into(), reading, place: parse_place(column)? })
    }

    pub fn declare(&self, columns: &mut Columns) -> AnyKey {
        match self.reading {
            Reading::Text => AnyKey::Text(columns.text(&self.place)),
            Reading::Number => AnyKey::Number(columns.number(&self.place)),
            Reading::Time(unit) => AnyKey::Time(columns.time(&self.place).floor(unit)),
        }
    }
}
