//! Rows whose fields are parted by a separator or by runs of blanks, and may be quoted.

mod advice;
pub(in crate::table) mod finder;
mod header;
mod layout;
mod names;
mod probe;
mod repeats;
mod sample;
pub(in crate::table) mod scan;

use fearless_simd::Level;
use finder::Finder;
pub(in crate::table) use layout::Layout;

use super::{RowFinder, RowFormat};
use crate::Framing;
use crate::table::skipped::Titles;
use crate::table::value::Notation;
use crate::table::{Table, TableError, TableSetting};

impl RowFormat for Layout {
    fn header_len(&self) -> usize {
        self.header_len
    }

    fn titles(&self) -> Option<&Titles> {
        Some(&self.titles)
    }

    fn framing(&self) -> Framing<'static> {
        self.framing()
    }

    fn notation(&self) -> Notation {
        self.notation
    }

    fn advice(&self, error: &TableError, row: &[u8], at: u64) -> Vec<TableSetting> {
        advice::for_row(self, error, row, at)
    }

    fn finder<'a>(
        &'a self,
        level: Level,
        table: &'a Table,
        chunk: &'a [u8],
    ) -> Box<dyn RowFinder<'a> + 'a> {
        Box::new(Finder::new(level, table, self, chunk))
    }
}
