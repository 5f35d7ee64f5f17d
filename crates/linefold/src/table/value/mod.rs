//! Value types. Each only turns the fields of a column into values.

pub(super) mod decimal;
pub(super) mod digits;

use std::cell::OnceCell;

pub use decimal::DecimalMark;
pub(crate) use decimal::Notation;
use decimal::{Format, is_missing};
use fearless_simd::{Level, dispatch};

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
    /// Whether each row has a value. It is empty if all have.
    pub(super) present: Vec<bool>,
    /// The integers of an optional column in the form that `Rows` shows, made if they are asked for.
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
        let mut judge = Judge {
            fields,
            column: index,
            is_optional: table.columns[index].optional,
            present: &mut self.present,
            is_padded: &mut found.is_padded,
            faults: &mut window.faults,
        };
        let declined = &mut self.declined;
        match table.kind(index) {
            kind @ (Kind::Text | Kind::Key | Kind::Bytes) => {
                found.absent.iter().for_each(|&row| judge.missing(row, TableError::MissingValue));
                if kind == Kind::Text && !window.is_utf8 {
                    judge.check_utf8();
                }
            }
            kind @ (Kind::Decimal { .. } | Kind::Unsigned) => {
                let (format, integers) = (Format::new(kind, notation), &mut self.integers);
                integers.grow(fields.len() + GROUP);
                digits::parse(level, format, fields, integers, declined);
                judge.parse(declined, integers, |field| format.parse(field));
                if kind == Kind::Unsigned {
                    self.u32s.resize(fields.len(), 0);
                    dispatch!(level, _ => for (narrow, &wide) in self.u32s.iter_mut().zip(&integers[..]) {
                        *narrow = wide as u32;
                    });
                }
            }
        }
    }
}

/// Decides about the fields of a column that no kernel accepted: missing, bad, or just unusual.
struct Judge<'a> {
    fields: Fields<'a>,
    column: usize,
    is_optional: bool,
    present: &'a mut Vec<bool>,
    is_padded: &'a mut bool,
    faults: &'a mut Vec<Fault>,
}

impl Judge<'_> {
    /// Fills in the `values` of `rows` with the plain parser.
    fn parse<T: Default>(
        &mut self,
        rows: &[usize],
        values: &mut [T],
        mut parse: impl FnMut(&[u8]) -> Result<T, TableError>,
    ) {
        let fields = self.fields;
        for &row in rows {
            let field = &fields[row];
            *self.is_padded |= trim(field).len() < field.len();
            if self.is_optional && is_missing(field) {
                values[row] = T::default();
                self.leave_out(row);
                continue;
            }
            match parse(field) {
                Ok(value) => values[row] = value,
                Err(error) => self.refuse(row, error),
            }
        }
    }

    fn check_utf8(&mut self) {
        for (row, field) in self.fields.iter().enumerate() {
            if !field.is_ascii() && str::from_utf8(field).is_err() {
                self.refuse(row, TableError::NotUtf8 { text: excerpt(field) });
            }
        }
    }

    fn missing(&mut self, row: usize, error: TableError) {
        if self.is_optional { self.leave_out(row) } else { self.refuse(row, error) }
    }

    #[inline]
    fn leave_out(&mut self, row: usize) {
        self.present.resize(self.fields.len(), true);
        self.present[row] = false;
    }

    fn refuse(&mut self, row: usize, error: TableError) {
        self.faults.push(Fault { row, column: Some(self.column), error });
    }
}
