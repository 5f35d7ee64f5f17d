//! Value types, which turn the fields of a column into values.
//!
//! Numbers and times are parsed in two passes. A vector kernel parses the usual forms, and lists the
//! rows that it declines. [`FieldChecker`] gives those to the type's plain parser, and finds each to
//! be a valid value, a missing one or a fault.

pub(super) mod decimal;
pub(super) mod digits;
pub(super) mod float;
pub(super) mod float_digits;
mod number;
mod short_floats;
pub(super) mod time;

use std::cell::OnceCell;

pub use decimal::DecimalMark;
use decimal::Format;
pub(crate) use decimal::Notation;
use fearless_simd::{Level, dispatch};
pub use number::Number;
pub use time::{Time, TimeFormat, TimeUnit};

use super::column::Kind;
use super::fields::{Fields, GROUP, trim};
use super::format::{Fault, Window};
use super::{Table, TableError, excerpt};
use crate::simd::Aligned;

/// The values of one column of a window. Only the buffer of the column's own type is up to date.
#[derive(Default)]
pub(super) struct Values {
    pub(super) integers: Aligned<i64>,
    pub(super) u32s: Vec<u32>,
    pub(super) floats: Aligned<f64>,
    /// For each [`Number`], the difference between its exact value and its entry in `floats`. It is
    /// empty if no number is large enough to have one.
    pub(super) rests: Vec<f64>,
    pub(super) times: Vec<Time>,
    /// Whether each row has a value. It may be empty, which means that all rows have one.
    pub(super) present: Vec<bool>,
    /// The integers of an optional column as `Option`s, made only if `Rows::optional_numbers` asks.
    pub(super) options: OnceCell<Vec<Option<i64>>>,
    /// The rows that a kernel left to the plain parser.
    declined: Vec<usize>,
}

impl Values {
    /// Reads the fields of the column at `index`, and adds those that are bad to the window's faults.
    pub(super) fn parse(
        &mut self,
        level: Level,
        table: &Table,
        notation: Notation,
        window: &mut Window<'_>,
        index: usize,
    ) {
        let found = &mut window.columns[index];
        let fields = found.spans.fields(window.text);
        self.options.take();
        self.present.clear();
        self.declined.clear();
        let mut checker = FieldChecker {
            level,
            table,
            fields,
            column: index,
            is_optional: table.columns[index].optional,
            present: &mut self.present,
            needs_trim: &mut found.needs_trim,
            faults: &mut window.faults,
        };
        let declined = &mut self.declined;
        match table.kind(index) {
            kind @ (Kind::Text | Kind::Key | Kind::Bytes) => {
                found.absent.iter().for_each(|&row| checker.missing(row, TableError::MissingValue));
                if kind == Kind::Text && !window.is_utf8 {
                    checker.check_utf8();
                }
            }
            kind @ (Kind::Decimal { .. } | Kind::Unsigned) => {
                let (format, integers) = (Format::new(kind, notation), &mut self.integers);
                // The row format may have run a kernel already, while it found the fields.
                if std::mem::take(&mut found.has_integers) {
                    std::mem::swap(integers, &mut found.integers);
                    std::mem::swap(declined, &mut found.declined);
                } else {
                    integers.grow(fields.len() + GROUP);
                    digits::parse(level, format, fields, integers, declined);
                }
                checker.parse(declined, integers, |field| format.parse(field));
                if kind == Kind::Unsigned {
                    self.u32s.resize(fields.len(), 0);
                    dispatch!(level, _ => for (narrow, &wide) in self.u32s.iter_mut().zip(&integers[..]) {
                        *narrow = wide as u32;
                    });
                }
            }
            kind @ (Kind::Float | Kind::Number) => {
                let (format, floats) = (Format::new(kind, notation), &mut self.floats);
                floats.grow(fields.len() + GROUP);
                float_digits::parse(level, format, fields, floats, declined);
                checker.parse(declined, floats, |field| float::parse(format, field));
                if kind == Kind::Number {
                    find_rests(level, format, fields, floats, &mut self.rests);
                }
            }
            Kind::Time => {
                let (format, times) = (&table.columns[index].time_format, &mut self.times);
                times.resize(fields.len(), Time::default());
                time::kernel::parse(level, format, fields, times, &mut self.integers, declined);
                checker.parse(declined, times, |field| format.parse(field));
            }
        }
    }
}

/// Fills [`Values::rests`], by parsing again the numbers that are too large for their `floats` to be
/// exact.
fn find_rests(
    level: Level,
    format: Format,
    fields: Fields<'_>,
    floats: &[f64],
    rests: &mut Vec<f64>,
) {
    let is_large = |float: &f64| float.abs() >= float::INEXACT;
    rests.clear();
    let floats = &floats[..fields.len()];
    if dispatch!(level, _ => floats.iter().fold(false, |any, float| any | is_large(float))) {
        rests.extend(floats.iter().zip(fields.iter()).map(|(float, field)| {
            let exact = is_large(float).then(|| float::parse_number(format, field).ok()).flatten();
            exact.map_or(0.0, |number| number.rest)
        }));
    }
}

/// Checks the fields of one column that no kernel has accepted, and records those that are missing or
/// bad.
struct FieldChecker<'a> {
    level: Level,
    table: &'a Table,
    fields: Fields<'a>,
    column: usize,
    is_optional: bool,
    present: &'a mut Vec<bool>,
    /// Is set when a field has spaces around it, which asks the row format to trim later windows.
    needs_trim: &'a mut bool,
    faults: &'a mut Vec<Fault>,
}

impl FieldChecker<'_> {
    /// Fills in the `values` of the declined `rows`, with the plain parser `parse`.
    fn parse<T: Copy + Default + PartialEq>(
        &mut self,
        rows: &[usize],
        values: &mut [T],
        mut parse: impl FnMut(&[u8]) -> Result<T, TableError>,
    ) {
        let fields = self.fields;
        for &row in rows {
            let field = &fields[row];
            *self.needs_trim |= trim(field).len() < field.len();
            if self.is_optional && self.table.is_missing(field) {
                values[row] = T::default();
                self.set_missing(row);
                continue;
            }
            match parse(field) {
                Ok(value) => values[row] = value,
                Err(error) => self.refuse(row, error),
            }
        }
        // A marker for missing values may itself be a valid value, such as `-999`, which a kernel
        // will have accepted. So all rows are compared with such markers.
        let markers = if self.is_optional { &self.table.missing[..] } else { &[] };
        for marker in markers.iter().filter_map(|marker| parse(marker.as_bytes()).ok()) {
            self.set_missing_where(marker, &mut values[..fields.len()]);
        }
    }

    /// Marks each row whose value equals `marker` as missing, and resets that value to the default.
    fn set_missing_where<T: Copy + Default + PartialEq>(&mut self, marker: T, values: &mut [T]) {
        let present = &mut *self.present;
        present.resize(values.len(), true);
        dispatch!(self.level, _ => for (value, present) in values.iter_mut().zip(present) {
            *present &= *value != marker;
            *value = if *value == marker { T::default() } else { *value };
        });
    }

    fn check_utf8(&mut self) {
        for (row, field) in self.fields.iter().enumerate() {
            if !field.is_ascii() && str::from_utf8(field).is_err() {
                self.refuse(row, TableError::NotUtf8 { text: excerpt(field) });
            }
        }
    }

    /// Handles a row that has no value: it is missing if the column is optional, and otherwise bad.
    fn missing(&mut self, row: usize, error: TableError) {
        if self.is_optional { self.set_missing(row) } else { self.refuse(row, error) }
    }

    #[inline]
    fn set_missing(&mut self, row: usize) {
        self.present.resize(self.fields.len(), true);
        self.present[row] = false;
    }

    fn refuse(&mut self, row: usize, error: TableError) {
        self.faults.push(Fault { row, column: Some(self.column), error });
    }
}
