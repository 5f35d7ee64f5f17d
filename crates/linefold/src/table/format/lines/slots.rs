//! The fields of a window, as a parser fills them in.

use std::ops::Range;

use super::MAX_LINES;
use crate::table::TableError;
use crate::table::format::Fault;

/// Where one field is in its window's text, without its quotes.
///
/// A start that is greater than the end marks a missing field: [`Self::ABSENT`] or [`Self::NULL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::table::format) struct Slot {
    pub(super) start: u32,
    pub(super) end: u32,
}

impl Slot {
    /// The row has no such field.
    pub(in crate::table::format) const ABSENT: Self = Self { start: u32::MAX, end: 0 };
    /// The row has the field, and says that it has no value.
    pub(in crate::table::format) const NULL: Self = Self { start: 1, end: 0 };

    #[inline(always)]
    pub(in crate::table::format) fn new(span: Range<usize>) -> Self {
        Self { start: span.start as u32, end: span.end as u32 }
    }

    /// Gives `None` if the field is missing.
    #[inline(always)]
    pub(in crate::table::format) fn span(self) -> Option<Range<usize>> {
        (self.start <= self.end).then_some(self.start as usize..self.end as usize)
    }
}

/// One column of a window.
#[derive(Clone)]
pub(in crate::table::format) struct SlotColumn {
    /// Indexed by row. Those past the window's last row are absent.
    pub(in crate::table::format) slots: [Slot; MAX_LINES],
    /// Must be set if any field has a backslash. The column's fields are then copied and unescaped.
    pub(in crate::table::format) has_escapes: bool,
}

/// What a parser has found in a window. At first every field is absent.
pub(in crate::table::format) struct Slots {
    pub(in crate::table::format) columns: Vec<SlotColumn>,
    /// The faults, which must be added in the order of their rows.
    pub(super) faults: Vec<Fault>,
}

impl Slots {
    pub(in crate::table::format) fn new(width: usize) -> Self {
        let column = SlotColumn { slots: [Slot::ABSENT; MAX_LINES], has_escapes: false };
        Self { columns: vec![column; width], faults: Vec::new() }
    }

    /// Undoes what was found in the first `rows` rows.
    pub(super) fn clear(&mut self, rows: usize) {
        for column in &mut self.columns {
            column.slots[..rows].fill(Slot::ABSENT);
            column.has_escapes = false;
        }
    }

    /// Undoes what a kernel has found in a row that it then declined.
    pub(in crate::table::format) fn clear_row(&mut self, row: usize) {
        self.columns.iter_mut().for_each(|column| column.slots[row] = Slot::ABSENT);
    }

    /// Stores `slot`, which points into `text`, and notes whether the field has a backslash.
    #[inline]
    pub(in crate::table::format) fn set(
        &mut self,
        row: usize,
        column: usize,
        slot: Slot,
        text: &[u8],
    ) {
        let column = &mut self.columns[column];
        column.slots[row] = slot;
        column.has_escapes |= text[slot.span().unwrap_or_default()].contains(&b'\\');
    }

    /// Records a fault in `row`. `column` is `None` if the line as a whole can't be parsed.
    pub(in crate::table::format) fn refuse(
        &mut self,
        row: usize,
        column: Option<usize>,
        error: TableError,
    ) {
        self.faults.push(Fault { row, column, error });
    }

    /// Those of the first `rows` rows whose lines could be parsed.
    pub(super) fn parsed_rows(&self, rows: usize) -> impl Iterator<Item = usize> {
        let bad = self.faults.iter().filter(|fault| fault.column.is_none());
        let mut bad = bad.map(|fault| fault.row).peekable();
        (0..rows).filter(move |row| bad.next_if_eq(row).is_none())
    }
}
