//! The keys to group by, which `--by` gives.

use linefold::group::AnyKey;
use linefold::table::{Place, TimeUnit};

use crate::columns::Columns;
use common::parse_place;

const FUNCTIONS: [(&str, KeyType); 6] = [
    ("number", KeyType::Number),
    ("minute", KeyType::Time(TimeUnit::Minute)),
    ("hour", KeyType::Time(TimeUnit::Hour)),
    ("day", KeyType::Time(TimeUnit::Day)),
    ("month", KeyType::Time(TimeUnit::Month)),
    ("year", KeyType::Time(TimeUnit::Year)),
];

/// One `--by` as it was typed.
#[derive(Clone)]
pub struct KeyArg {
    pub label: String,
    pub key_type: KeyType,
    place: Place,
}

/// What a key's column is read as.
#[derive(Clone, Copy)]
pub enum KeyType {
    Text,
    Number,
    Time(TimeUnit),
}

impl KeyArg {
    pub fn parse(text: &str) -> Result<Self, String> {
        let call = FUNCTIONS.into_iter().find_map(|(name, key_type)| {
            Some((key_type, text.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')')?))
        });
        let (key_type, column) = call.unwrap_or((KeyType::Text, text));
        Ok(Self { label: text.into(), key_type, place: parse_place(column)? })
    }

    pub fn declare(&self, columns: &mut Columns) -> AnyKey {
        match self.key_type {
            KeyType::Text => AnyKey::Text(columns.text(&self.place)),
            KeyType::Number => AnyKey::Number(columns.number(&self.place)),
            KeyType::Time(unit) => AnyKey::Time(columns.time(&self.place).floor(unit)),
        }
    }
}
