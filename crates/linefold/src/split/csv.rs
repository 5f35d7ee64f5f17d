//! A chunk as the input of the `csv` crate.

use std::sync::atomic::Ordering::Relaxed;

use std::io::{self, Read};

use super::Chunk;
use crate::Error;
use crate::frame::{Dialect, first_row_of_lines, is_break};
use crate::table::TableError;

/// A reader that has no bytes. If it holds an error, its first read returns that. Chained after the
/// good rows, it makes the `csv` reader fail once it has given those.
struct ErrorReader(Option<Error>);

impl Read for ErrorReader {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), |error| Err(io::Error::new(io::ErrorKind::InvalidData, error)))
    }
}

impl Chunk<'_> {
    /// A reader of all of this chunk's rows, with the file's separator and header.
    ///
    /// The separator, quote, escape and comments are those of [`Framing::csv`](crate::Framing::csv).
    /// Without that they are the `csv` crate's, and a cell that holds a line break is an error. The last
    /// record of the file's [header](Self::header) names the columns, and every row must have as many.
    /// With no header, rows may differ in length.
    ///
    /// A `csv::Error` that the closure returns gets the line of its row in the file.
    ///
    /// ```
    /// use linefold::{Framing, Input};
    ///
    /// let csv = "item;count\n\"nut;\nbolt\";2\nwasher;3\n";
    /// let total = Input::bytes(csv).framing(Framing::csv(b';')).header(1).map_reduce(
    ///     |chunk| {
    ///         let mut total = 0;
    ///         for row in chunk.csv_reader().deserialize() {
    ///             let (_item, count): (String, u32) = row?;
    ///             total += count;
    ///         }
    ///         Ok(total)
    ///     },
    ///     |a, b| a + b,
    /// )?;
    /// assert_eq!(total, 5);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn csv_reader(&self) -> csv::Reader<impl Read + '_> {
        self.has_csv_reader.store(true, Relaxed);
        let names = self.column_names();
        let dialect = self.framing().dialect().unwrap_or(Dialect::csv(b','));
        // With the framing of lines, a chunk may end at any line end. A cell that spans lines would
        // be whole or not depending on the chunk size, so it is always an error.
        let broken =
            self.framing().is_lines().then(|| first_row_of_lines(self, &dialect)).flatten();
        let ending =
            ErrorReader(broken.map(|at| self.error_at(&self[at..], TableError::UnclosedQuote)));
        csv::ReaderBuilder::new()
            .delimiter(dialect.separator)
            .quoting(dialect.quote.is_some())
            .quote(dialect.quote.unwrap_or(b'"'))
            .escape(dialect.escape)
            .comment(dialect.comment)
            .has_headers(!names.is_empty())
            .flexible(names.is_empty())
            // The line break ends the names. If there are none, it keeps the `csv` reader from
            // dropping a BOM at the start of the chunk, which is data.
            .from_reader(
                names.chain(&b"\n"[..]).chain(&self[..broken.unwrap_or(self.len())]).chain(ending),
            )
    }

    /// The last record of the file's header, or nothing if there is no header.
    fn column_names(&self) -> &[u8] {
        let header = self.header();
        self.framing().spans(header).last().map_or(&[], |span| &header[span.start..span.end])
    }

    /// If `error` came from this chunk's `csv` reader, returns the offset in the chunk of the row
    /// that it is about. It also rewrites the message without the reader's own position, which counts
    /// from the start of the chunk and would mislead.
    pub(super) fn place_csv_error(&self, error: &mut Error) -> Option<usize> {
        let cause =
            error.downcast_ref::<csv::Error>().filter(|_| self.has_csv_reader.load(Relaxed))?;
        if let csv::ErrorKind::Io(cause) = cause.kind() {
            let at =
                cause.get_ref()?.downcast_ref::<Error>()?.offset()?.checked_sub(self.offset)?;
            error.0.message = Some(TableError::UnclosedQuote.to_string());
            return Some(at as usize).filter(|&at| at < self.len());
        }
        let at = (cause.position()?.byte() as usize).saturating_sub(self.column_names().len() + 1);
        error.0.message = Some(match cause.kind() {
            csv::ErrorKind::Utf8 { err, .. } => err.to_string(),
            csv::ErrorKind::Deserialize { err, .. } => err.to_string(),
            csv::ErrorKind::UnequalLengths { expected_len, len, .. } => {
                format!("the row has {len} fields, but the header has {expected_len}")
            }
            _ => return None,
        });
        let blank = self.get(at..)?.iter().take_while(|&&byte| is_break(byte)).count();
        Some(at + blank)
    }
}
