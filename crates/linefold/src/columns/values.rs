//! The buffers of one column, and the checks that turn its fields into values.

use fearless_simd::{Level, dispatch};

use super::error::excerpt;
use super::fields::{GROUP, Spans};
use super::number::{Format, is_missing};
use super::plain::trim;
use super::table::Kind;
use super::{Column, TableError, digits};
use crate::simd::Aligned;

/// The bad rows of a window, by their number in it.
pub(super) type Faults = Vec<(usize, TableError)>;

pub(super) struct Values<'a> {
    pub(super) column: &'a Column,
    pub(super) position: usize,
    /// For numbers this is set once a field is seen to need it.
    pub(super) trim: bool,
    format: Format,
    pub(super) spans: Spans,
    pub(super) numbers: Aligned<i64>,
    pub(super) u32s: Vec<u32>,
    pub(super) options: Vec<Option<i64>>,
    declined: Vec<usize>,
}

impl<'a> Values<'a> {
    pub(super) fn new(column: &'a Column, position: usize, format: Format, trim: bool) -> Self {
        let (numbers, u32s, options, declined, spans) = Default::default();
        Self { column, position, trim, format, spans, numbers, u32s, options, declined }
    }

    pub(super) fn check_utf8(&self, text: &[u8], faults: &mut Faults) {
        let fields = self.spans.fields(text).iter().enumerate();
        let bad = fields.filter(|(_, field)| !field.is_ascii() && str::from_utf8(field).is_err());
        faults.extend(bad.map(|(row, field)| (row, TableError::NotUtf8 { text: excerpt(field) })));
    }

    pub(super) fn parse_numbers(&mut self, level: Level, text: &[u8], faults: &mut Faults) {
        let fields = self.spans.fields(text);
        let rows = fields.len();
        self.numbers.grow(rows + GROUP);
        self.declined.clear();
        digits::parse(level, self.format, fields, &mut self.numbers, &mut self.declined);
        self.declined.retain(|&row| {
            let field = &fields[row];
            self.trim |= trim(field).len() < field.len();
            if self.column.optional && is_missing(field) {
                return true;
            }
            match self.format.parse(field) {
                Ok(number) => self.numbers[row] = number,
                Err(fault) => faults.push((row, fault)),
            }
            false
        });
        let numbers = &self.numbers[..rows];
        if self.column.optional {
            self.options.clear();
            self.options.extend(numbers.iter().copied().map(Some));
            self.declined.iter().for_each(|&missing| self.options[missing] = None);
        } else if self.column.kind == Kind::Unsigned {
            self.u32s.resize(rows, 0);
            dispatch!(level, _ => for (narrow, &wide) in self.u32s.iter_mut().zip(numbers) {
                *narrow = wide as u32;
            });
        }
    }
}
