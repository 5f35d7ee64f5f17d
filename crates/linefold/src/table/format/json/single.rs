//! The plain parser, for programs that take a record at a time and have no table.

use super::extract::Extractor;
use super::paths::PathTree;
use crate::table::{Place, TableError};

/// Checks that `json` is one JSON value, as a table of [JSON Lines](crate::table::TableFormat::JsonLines)
/// checks a line.
///
/// ```
/// use linefold::table::check_json;
///
/// assert!(check_json(br#"{"n":7}"#).is_ok());
/// let error = check_json(br#"{"n":7,}"#).unwrap_err().to_string();
/// assert!(error.starts_with("invalid JSON at byte 8 of the line: expected a key"));
/// ```
///
/// # Errors
///
/// [`TableError::InvalidJson`], with the first byte that shows it.
pub fn check_json(json: &[u8]) -> Result<(), TableError> {
    super::check(json).map_err(|invalid| invalid.to_error(json))
}

/// Checks one JSON text at a time, and finds a value in it as a table finds a column.
///
/// A [`Table`](crate::Table) is several times as fast, where the job suits one.
///
/// ```
/// let id = linefold::table::JsonPath::new("user.id")?;
/// assert_eq!(id.find(br#"{"user": {"id": "a7"}}"#)?, Some(r#""a7""#));
/// assert_eq!(id.find(br#"{"user": 7}"#)?, None);
/// assert!(id.find(br#"{"user": {"id": 7}, "n": NaN}"#).is_err());
/// # Ok::<(), linefold::table::TableError>(())
/// ```
#[derive(Clone, Debug)]
pub struct JsonPath(PathTree);

impl JsonPath {
    /// The path that a column at `place` has.
    ///
    /// # Errors
    ///
    /// If a dotted name has more than 12 parts.
    pub fn new(place: impl Into<Place>) -> Result<Self, TableError> {
        PathTree::new(&[place.into()]).map(Self)
    }

    /// The value at the path, as it is written: a string has its quotes and escapes.
    ///
    /// # Errors
    ///
    /// If `json` is not one valid value, or has the path both nested and as a key with a dot.
    pub fn find<'a>(&self, json: &'a [u8]) -> Result<Option<&'a str>, TableError> {
        let mut extractor = Extractor::new(&self.0);
        extractor.read(json, 0, false)?;
        let mut values = extractor.values().map(|(_, found)| &json[found.span.clone()]);
        match (values.next(), values.next()) {
            (value, None) => Ok(value.map(|value| str::from_utf8(value).expect("it was checked"))),
            (_, Some(_)) => Err(TableError::AmbiguousPath),
        }
    }
}
