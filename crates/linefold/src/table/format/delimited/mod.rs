//! Rows whose fields are parted by a separator, and may be quoted.

pub(in crate::table) mod finder;
mod layout;
pub(in crate::table) mod plain;
pub(in crate::table) mod scan;

use fearless_simd::Level;
use finder::Finder;
pub(in crate::table) use layout::Layout;

use super::{RowFinder, RowFormat};
use crate::table::Table;
use crate::table::value::Notation;

impl RowFormat for Layout {
    fn header_len(&self) -> usize {
        self.header_len
    }

    fn titles(&self) -> &[(u64, String)] {
        &self.titles
    }

    fn notation(&self) -> Notation {
        self.notation
    }

    fn finder<'a>(
        &'a self,
        level: Level,
        table: &'a Table,
        chunk: &'a [u8],
        start: usize,
    ) -> Box<dyn RowFinder<'a> + 'a> {
        Box::new(Finder::new(level, table, self, chunk, start))
    }
}
