//! Access logs in the common and combined formats of Apache and nginx.
//!
//! `plain` defines what is valid and words the errors. The vector `kernel` is faster, but accepts only
//! ordinary lines, and `reader` gives those that it declines to the plain parser.

mod kernel;
mod plain;
mod reader;
#[cfg(any(test, fuzzing))]
pub mod tests;

use fearless_simd::Level;
use plain::LineFields;
use reader::LogReader;

use super::lines::{LineFinder, Sample};
use super::{RowFinder, RowFormat};
use crate::table::value::Notation;
use crate::table::{Place, Table, TableError};

/// The fields that have names.
#[derive(Clone, Copy)]
enum NamedField {
    Client,
    User,
    Time,
    Method,
    Path,
    Protocol,
    Status,
    Bytes,
    Referrer,
    Agent,
}

/// The name of each field. The order is that of a line, and must match that of [`NamedField`].
const NAMES: [(&str, NamedField); 10] = [
    ("client", NamedField::Client),
    ("user", NamedField::User),
    ("time", NamedField::Time),
    ("method", NamedField::Method),
    ("path", NamedField::Path),
    ("protocol", NamedField::Protocol),
    ("status", NamedField::Status),
    ("bytes", NamedField::Bytes),
    ("referrer", NamedField::Referrer),
    ("agent", NamedField::Agent),
];

#[derive(Debug)]
pub(super) struct AccessLog {
    header_len: usize,
    /// For each column, the position of its field in a line. The positions of the extra fields follow
    /// those in [`NAMES`].
    positions: Vec<usize>,
}

impl AccessLog {
    pub(super) fn new(table: &Table, sample: &Sample<'_>) -> Result<Self, TableError> {
        let mut positions = Vec::new();
        for (index, column) in table.columns.iter().enumerate() {
            let position = match &column.place {
                Place::Next => {
                    Some(positions.last().map_or(0, |last: &usize| last.saturating_add(1)))
                }
                &Place::At(position) => Some(position),
                Place::Named(name) => position_of(name),
                Place::Path(_) => None,
            };
            positions.push(position.ok_or_else(|| TableError::UnfitColumn {
                name: table.name(index),
                reason: "an access log has client, user, time, method, path, protocol, status, \
                         bytes, referrer, agent, extra1, extra2 and so on",
            })?);
        }
        Ok(Self { header_len: sample.header_len, positions })
    }

    pub(super) fn recognizes(sample: &Sample<'_>) -> bool {
        sample.is_mostly(|line| plain::parse(line, 0, &mut LineFields::new()).is_ok())
    }
}

fn position_of(name: &str) -> Option<usize> {
    let name = name.to_ascii_lowercase();
    match name.strip_prefix("extra") {
        Some(number) => number.parse::<usize>().ok()?.checked_sub(1)?.checked_add(NAMES.len()),
        // This is how HTTP spells it.
        None if name == "referer" => Some(NamedField::Referrer as usize),
        None => NAMES.iter().position(|&(known, _)| known == name),
    }
}

impl RowFormat for AccessLog {
    fn header_len(&self) -> usize {
        self.header_len
    }

    fn notation(&self) -> Notation {
        Notation::PLAIN
    }

    fn finder<'a>(
        &'a self,
        level: Level,
        table: &'a Table,
        chunk: &'a [u8],
    ) -> Box<dyn RowFinder<'a> + 'a> {
        let reader = LogReader::new(level, &self.positions);
        Box::new(LineFinder::new(level, table, reader, chunk))
    }
}
