//! Rows whose fields are parted by a separator or by runs of blanks, and may be quoted.
//!
//! Once for each file, `layout` works out a [`Layout`] from the first lines. It reads them with
//! `sample`, and finds the header with `names` and `header`. `repeats` keeps what is needed to
//! recognize that header if it comes again.
//!
//! For each chunk, `finder` then finds the fields. It uses the vector scans in `scan` where it can,
//! and the plain parser, [`Row`](crate::frame::Row), elsewhere. `probe` searches the scanned rows for
//! those that may hold no data, and `advice` suggests settings for the error of a bad row.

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
