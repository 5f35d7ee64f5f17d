//! One column of a table: what it holds, and where it is.

use std::fmt;

use super::TimeFormat;
use crate::fingerprint::Fingerprint;

/// The type of a column's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Text,
    /// Text whose check for UTF-8 is left to grouping, which does it once for each distinct key.
    Key,
    Bytes,
    Decimal {
        decimals: u8,
    },
    /// Whole numbers that fit a `u32`.
    Unsigned,
    Float,
    Number,
    Time,
}

/// Where a column is in each row. A name, a position or a list of keys converts into one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// The field after that of the column before. If all columns are so, rows have no other fields.
    Next,
    /// The field at this position, counted from 0.
    At(usize),
    /// The field with this heading, the log field of this name, or the JSON value at this dotted path.
    Named(String),
    /// The JSON value that these keys and positions lead to. A dot in a key is just a dot.
    ///
    /// ```
    /// use linefold::table::PathPart::{Index, Key};
    /// use linefold::{Input, Table};
    ///
    /// let mut orders = Table::json_lines();
    /// let first_price = orders.integer([Key("items".into()), Index(0), Key("price".into())]);
    /// let input = Input::bytes(r#"{"items":[{"price":3},{"price":4}]}"#).table(orders);
    /// assert_eq!(input.rows().aggregate(first_price.sum())?, 3);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    Path(Vec<PathPart>),
}

/// One step of a [`Place::Path`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PathPart {
    /// The member of an object that has this key.
    Key(String),
    /// The item of an array at this position, counted from 0.
    Index(usize),
}

impl From<&str> for PathPart {
    fn from(key: &str) -> Self {
        Self::Key(key.into())
    }
}

impl From<usize> for PathPart {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

impl<P: Into<PathPart>, const N: usize> From<[P; N]> for Place {
    fn from(parts: [P; N]) -> Self {
        Self::Path(parts.map(Into::into).into())
    }
}

impl From<Vec<PathPart>> for Place {
    fn from(parts: Vec<PathPart>) -> Self {
        Self::Path(parts)
    }
}

/// Writes `parts` as in `items[0].price`.
pub(super) fn show_path(parts: &[PathPart]) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        parts.iter().enumerate().try_for_each(|(at, part)| match part {
            PathPart::Key(key) if at == 0 => write!(f, "{key}"),
            PathPart::Key(key) => write!(f, ".{key}"),
            PathPart::Index(index) => write!(f, "[{index}]"),
        })
    })
}

impl From<usize> for Place {
    fn from(position: usize) -> Self {
        Self::At(position)
    }
}

impl From<&str> for Place {
    fn from(name: &str) -> Self {
        Self::Named(name.into())
    }
}

impl From<String> for Place {
    fn from(name: String) -> Self {
        Self::Named(name)
    }
}

/// One column that a [`Table`](super::Table) reads: what it holds, and where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub(super) kind: Kind,
    pub(super) place: Place,
    pub(super) optional: bool,
    /// This only matters if `kind` is `Time`.
    pub(super) time_format: TimeFormat,
}

impl Column {
    pub(super) fn new(kind: Kind) -> Self {
        Self { kind, place: Place::Next, optional: false, time_format: TimeFormat::Standard }
    }

    pub(super) fn time(time_format: TimeFormat) -> Self {
        Self { time_format, ..Self::new(Kind::Time) }
    }

    /// Text that must be UTF-8, for [`Rows::text`](super::Rows::text).
    pub fn text() -> Self {
        Self::new(Kind::Text)
    }

    /// Text that must be UTF-8, for [`Rows::group`](super::Rows::group).
    ///
    /// This is quicker than [`text`](Self::text), because `group` checks each distinct key once, and
    /// not every row. Nothing else checks it, unless the table skips bad rows.
    pub fn key() -> Self {
        Self::new(Kind::Key)
    }

    /// Text in any encoding, for [`Rows::text`](super::Rows::text).
    pub fn bytes() -> Self {
        Self::new(Kind::Bytes)
    }

    /// Whole numbers that fit an `i64`, for [`Rows::numbers`](super::Rows::numbers).
    pub fn integer() -> Self {
        Self::decimal(0)
    }

    /// Numbers with at most so many decimals, for [`Rows::numbers`](super::Rows::numbers).
    ///
    /// They are read exactly, in units of the last decimal: with two, `12`, `+12.0`, `12,00`,
    /// `12.000` and `1.2e1` are all 1200. A number that would need rounding is a bad row.
    ///
    /// # Panics
    ///
    /// If `decimals` is above 18, which leaves no digit of an `i64` for the whole part.
    pub fn decimal(decimals: u8) -> Self {
        assert!(decimals <= 18, "a column has at most 18 decimals");
        Self::new(Kind::Decimal { decimals })
    }

    /// Whole numbers that have no sign and fit a `u32`, for [`Rows::u32s`](super::Rows::u32s).
    pub fn u32() -> Self {
        Self::new(Kind::Unsigned)
    }

    /// Reads the field at `position`, counted from 0, and lets rows have fields that aren't read.
    #[must_use]
    pub fn at(mut self, position: usize) -> Self {
        self.place = Place::At(position);
        self
    }

    /// Reads the field that each file's header calls `name`, and lets rows have others.
    ///
    /// Spaces around a heading don't matter, nor does ASCII case unless two headings differ by it.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.place = Place::Named(name.into());
        self
    }

    /// Lets numbers and times be missing: empty, `-`, `--`, `**`, `.`, `?` or `\N`; in any case `NA`,
    /// `N/A`, `#N/A`, `NaN`, `null` or `None`; or any marker that the [table adds](super::Table::missing).
    ///
    /// Read the column with [`Rows::optional_numbers`](super::Rows::optional_numbers). Text may
    /// always be empty.
    #[must_use]
    pub fn optional(mut self) -> Self {
        self.optional = true;
        self
    }

    pub(super) fn is_numeric(&self) -> bool {
        matches!(self.kind, Kind::Decimal { .. } | Kind::Unsigned | Kind::Float | Kind::Number)
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self.kind, Kind::Text | Kind::Key | Kind::Bytes)
    }

    /// Adds this column to `fingerprint`, since all shards of a job must agree on it.
    pub(super) fn describe(&self, fingerprint: &mut Fingerprint) {
        let Self { kind, place, optional, time_format } = self;
        match kind {
            Kind::Text | Kind::Key => fingerprint.add("column", "text"),
            Kind::Bytes => fingerprint.add("column", "bytes"),
            Kind::Decimal { decimals } => fingerprint.add("decimal column", decimals),
            Kind::Unsigned => fingerprint.add("column", "u32"),
            Kind::Float => fingerprint.add("column", "float"),
            Kind::Number => fingerprint.add("column", "number"),
            Kind::Time => fingerprint.add(
                "time column",
                match time_format {
                    TimeFormat::Standard => "",
                    TimeFormat::UnixSeconds => "unix",
                    TimeFormat::UnixMilliseconds => "unix-ms",
                    TimeFormat::Pattern(pattern) => pattern,
                },
            ),
        }
        match place {
            Place::Next => {}
            Place::At(position) => fingerprint.add("at", position),
            Place::Named(name) => fingerprint.add("named", name),
            Place::Path(parts) => parts.iter().for_each(|part| match part {
                PathPart::Key(key) => fingerprint.add("key", key),
                PathPart::Index(index) => fingerprint.add("index", index),
            }),
        }
        fingerprint.add_flag("optional", *optional);
    }
}
