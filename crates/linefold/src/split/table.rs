//! Reading a chunk as rows of its input's table.

use std::sync::Arc;

use super::Chunk;
use super::header::Header;
use crate::table::{Cause, Reader, RowFormat, Skipped, SkippedLine, TableError};
use crate::{Bookmark, BoxError, Error, Rows, Table, simd};

impl Chunk<'_> {
    /// Calls `visit` with the chunk's rows, in order, a batch of [`Rows`] at a time.
    ///
    /// The input needs a [`table`](crate::Input::table). [`Table`](crate::Table) has an example.
    ///
    /// # Errors
    ///
    /// At the first bad row, with its line, once `visit` has had all the rows before it; or else with
    /// what `visit` returns.
    pub fn for_each_batch(
        &self,
        mut visit: impl FnMut(&Rows<'_>) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        self.read_table(&mut visit)
    }

    /// The body of [`for_each_batch`](Self::for_each_batch). It isn't generic, so it is compiled only once.
    fn read_table(
        &self,
        visit: &mut dyn FnMut(&Rows<'_>) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        let Some(header @ Header { table: Some(found), .. }) = self.file.header.get() else {
            return if self.is_empty() {
                Ok(())
            } else {
                Err("batches need `Input::table`".into())
            };
        };
        let report = found.table.report.as_ref();
        if let Some(report) = report.filter(|_| self.is_first) {
            self.report_titles(report, found)?;
        }
        // Called for a bad row at the index `at`. It returns the run's error, or else skips the row.
        let bad_row = |at: usize, Cause { column, error }| -> Result<(), BoxError> {
            let label = || column.and_then(|column| found.table.label(column));
            let prefix = || label().map_or_else(String::new, |label| label + ": ");
            let fault = error.downcast_ref::<TableError>();
            // A row whose quote spans other rows is never skipped, since good rows would be lost with it.
            if !found.table.skip_bad_rows
                || matches!(fault, Some(TableError::QuoteSpansRows { .. }))
            {
                let below_header = self.offset + at as u64 - header.end;
                let advice =
                    fault.map(|fault| found.format.advice(fault, &self[at..], below_header));
                let message = label().map(|_| format!("{}{error}", prefix()));
                let mut error = self.error_at(&self[at..], error);
                error.0.message = message;
                return Err(error.advising(advice.unwrap_or_default()).into());
            }
            let place = Bookmark { file: self.file_index(), offset: self.offset + at as u64 };
            let note = || format!("{}{error:#}", prefix());
            let describe = || Ok(self.skipped(place, self.line_of(&self[at..])?, note()));
            report.map_or(Ok(()), |report| report.bad_rows.add(place, describe))
        };
        Reader::new(simd::level(), &found.table, &*found.format, self)
            .for_each_batch(&bad_row, visit)
    }

    /// Adds the file's titles to `report`. Those are the lines above its table that were skipped on a
    /// guess.
    fn report_titles(&self, report: &Skipped, found: &FoundTable) -> Result<(), Error> {
        let Some(titles) = found.format.titles() else { return Ok(()) };
        report.titles.add_unlisted(titles.others);
        titles.first.iter().try_for_each(|(line, text)| {
            // The place only orders the report, so the line's number can stand in for its offset.
            let place = Bookmark { file: self.file_index(), offset: *line };
            report.titles.add(place, || Ok(self.skipped(place, *line, format!("\"{text}\""))))
        })
    }

    fn skipped(&self, place: Bookmark, line: u64, note: String) -> SkippedLine {
        SkippedLine { place, path: self.path().map(Into::into), line, note }
    }
}

/// The input's table, and the row format that was detected for it in one file.
#[derive(Clone)]
pub(super) struct FoundTable {
    pub(super) table: Arc<Table>,
    pub(super) format: Arc<dyn RowFormat>,
}
