//! The buffers of one column, and the checks that turn its fields into values.

use fearless_simd::{Level, dispatch};

use super::error::excerpt;
use super::fields::{GROUP, Spans};
use super::number::{Format, is_missing};
use super::plain::trim;
use super::table::Kind;
use super::{Column, Layout, Table, TableError, digits};
use crate::simd::Aligned;

/// The bad rows of a window, by their number in it.
pub(super) type Faults = Vec<(usize, TableError)>;

pub(super) struct Values<'a> {
    pub(super) column: &'a Column,
    /// The column's own, except that a key is text where `Rows::group` would find it bad too late.
    pub(super) kind: Kind,
    pub(super) position: usize,
    /// For numbers this is set once a field is seen to need it.
    pub(super) trim: bool,
    format: Format,
    pub(super) buffers: Buffers,
}

#[derive(Default)]
pub(super) struct Buffers {
    pub(super) spans: Spans,
    pub(super) numbers: Aligned<i64>,
    pub(super) u32s: Vec<u32>,
    pub(super) options: Vec<Option<i64>>,
    declined: Vec<usize>,
}

impl<'a> Values<'a> {
    pub(super) fn new(table: &'a Table, layout: &Layout, index: usize, buffers: Buffers) -> Self {
        let column = &table.columns[index];
        let kind = match column.kind {
            Kind::Key if table.skip_bad_rows => Kind::Text,
            kind => kind,
        };
        let (position, format) = (layout.positions[index], layout.format(table, kind));
        Self { column, kind, position, trim: table.trim, format, buffers }
    }

    pub(super) fn check_utf8(&self, text: &[u8], faults: &mut Faults) {
        let fields = self.buffers.spans.fields(text).iter().enumerate();
        let bad = fields.filter(|(_, field)| !field.is_ascii() && str::from_utf8(field).is_err());
        faults.extend(bad.map(|(row, field)| (row, TableError::NotUtf8 { text: excerpt(field) })));
    }

    pub(super) fn parse_numbers(&mut self, level: Level, text: &[u8], faults: &mut Faults) {
        let Buffers { spans, numbers, u32s, options, declined } = &mut self.buffers;
        let fields = spans.fields(text);
        let rows = fields.len();
        numbers.grow(rows + GROUP);
        declined.clear();
        digits::parse(level, self.format, fields, numbers, declined);
        declined.retain(|&row| {
            let field = &fields[row];
            self.trim |= trim(field).len() < field.len();
            if self.column.optional && is_missing(field) {
                return true;
            }
            match self.format.parse(field) {
                Ok(number) => numbers[row] = number,
                Err(fault) => faults.push((row, fault)),
            }
            false
        });
        let numbers = &numbers[..rows];
        if self.column.optional {
            options.clear();
            options.extend(numbers.iter().copied().map(Some));
            declined.iter().for_each(|&missing| options[missing] = None);
        } else if self.kind == Kind::Unsigned {
            u32s.resize(rows, 0);
            dispatch!(level, _ => for (narrow, &wide) in u32s.iter_mut().zip(numbers) {
                *narrow = wide as u32;
            });
        }
    }
}
