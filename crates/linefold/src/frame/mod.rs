//! Where a record ends: pure functions of bytes, with no I/O and no threads.
//!
//! A [`Framing`] says what a record is. `cut` finds the last whole record of a block, so that the
//! text can be divided into chunks, and `spans` iterates over the records of such a chunk.
//!
//! The other modules, but for `lines`, are about delimited text, and tables use them too. `dialect`
//! holds the special bytes of a file, which `top` and `separator` find from its first lines. `row` is
//! the plain parser that defines quoting, and `quoting` applies the same rules to 64 bytes at a time.
//! With that, `csv` finds where rows end, and `misquoted` checks the rows whose quotes look wrong.

mod csv;
mod cut;
mod dialect;
mod lines;
mod misquoted;
mod quoting;
mod row;
mod separator;
mod spans;
mod top;

use std::fmt;
use std::sync::Arc;

pub(crate) use cut::{Cutter, Survey};
pub(crate) use dialect::{Dialect, NO_SEPARATOR, is_break};
pub(crate) use lines::count_newlines;
pub use lines::{Lines, Split, lines, split};
use memchr::memmem::Finder;
#[cfg(feature = "csv")]
pub(crate) use misquoted::first_row_of_lines;
pub(crate) use quoting::{Quoting, every_other, fill};
pub(crate) use row::{BOM, Cell, QuoteFault, Row, trim, trimmed};
pub(crate) use separator::CANDIDATES;
pub(crate) use spans::{Checked, RecordSpans, Span};
pub(crate) use top::{SAMPLE_BYTES, SAMPLE_LINES, TOP_LIMIT, Top};

use crate::fingerprint::Fingerprint;

pub(crate) type Predicate<'a> = Arc<dyn Fn(&[u8]) -> bool + Send + Sync + 'a>;

/// What counts as one record. The default is a line.
///
/// Whatever the framing, the records are exactly those that a serial read from the start of the
/// file would find.
///
/// ```
/// use linefold::{Framing, Input};
///
/// let csv = "city,motto\nParis,\"Fluctuat\nnec mergitur\"\n";
/// assert_eq!(Input::bytes(csv).count()?, 3);
/// assert_eq!(Input::bytes(csv).framing(Framing::csv(b',')).count()?, 2);
/// # Ok::<(), linefold::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Framing<'a>(Kind<'a>);

#[derive(Clone, Default)]
enum Kind<'a> {
    #[default]
    Lines,
    Terminator(Arc<Terminator>),
    Csv(Dialect),
    /// CSV whose separator is not known yet. [`Framing::settled`] turns it into `Csv` for each file,
    /// before any of that file is cut.
    AnyCsv(Dialect),
    /// Settings that contradict each other. The builder methods can't fail, so the reason is kept
    /// here and reported when a run starts.
    Flawed(&'static str),
    FixedLines(usize),
    StartsAt(Predicate<'a>),
}

struct Terminator {
    finder: Finder<'static>,
    /// Whether two occurrences can share bytes, as those of `aa` do in `aaa`. Which of them ends a
    /// record can then only be found by searching forward from the start of a record.
    overlaps: bool,
}

impl<'a> Framing<'a> {
    /// Each line is a record, blank ones too. A line ends in LF, in CRLF, or with the file.
    pub fn lines() -> Self {
        Self(Kind::Lines)
    }

    /// A record ends at the first occurrence of `terminator`, or with the file.
    ///
    /// An empty terminator fails the run.
    ///
    /// ```
    /// # use linefold::{Framing, Input};
    /// assert_eq!(Input::bytes("a\0b\nc\0").framing(Framing::terminator("\0")).count()?, 2);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn terminator(terminator: impl AsRef<[u8]>) -> Self {
        let bytes = terminator.as_ref();
        let overlaps = (1..bytes.len()).any(|shift| bytes.starts_with(&bytes[shift..]));
        let finder = Finder::new(bytes).into_owned();
        Self(Kind::Terminator(Arc::new(Terminator { finder, overlaps })))
    }

    /// CSV rows, whose quoted cells may hold line breaks.
    ///
    /// The rows are those of the `csv` crate: LF, CRLF and a bare CR each end one, blank lines are
    /// skipped, and a quote only opens at the start of a cell. Unlike there, it is an error if a
    /// quote is never closed, or shows signs of having swallowed rows, as when text follows a cell
    /// that spans lines. So is a quote or a line break as the `separator`.
    pub fn csv(separator: u8) -> Self {
        match is_break(separator) {
            true => Self(Kind::Flawed("a CSV separator cannot be a line break")),
            false => Self::of_dialect(Dialect::csv(separator)),
        }
    }

    /// [CSV](Self::csv) whose separator is tab, `;`, `|` or `,`, whichever each file's start shows.
    ///
    /// That is the one that splits the first 64 lines most evenly, so a title above the header does
    /// no harm; two lines are enough if no other splits them alike. Decimal commas don't count, and
    /// a first line such as `sep=;` settles it. A later quote that only makes sense with another
    /// separator is an error.
    ///
    /// ```
    /// # use linefold::{Framing, Input};
    /// let csv = "Mottos, by city\ncity;motto\nParis;\"Fluctuat\nnec mergitur\"\n";
    /// assert_eq!(Input::bytes(csv).framing(Framing::any_csv()).count()?, 3);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn any_csv() -> Self {
        Self(Kind::AnyCsv(Dialect::csv(NO_SEPARATOR)))
    }

    /// Sets what encloses a CSV cell, in place of `"`. With `None`, no cell is quoted.
    ///
    /// This, [`escape`](Self::escape) and [`comment`](Self::comment) each take a visible ASCII byte
    /// that has no other meaning. Any other byte, or a framing that is not CSV, fails the run.
    ///
    /// ```
    /// # use linefold::{Framing, Input};
    /// let tsv = "# nails\n1\t\"Long\n2\tThe \"Best\" one\n";
    /// let framing = Framing::any_csv().quote(None).comment(b'#');
    /// assert_eq!(Input::bytes(tsv).framing(framing).count()?, 2);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    #[must_use]
    pub fn quote(self, quote: Option<u8>) -> Self {
        self.with_dialect(|dialect| (dialect.quote, dialect.quote_is_given) = (quote, true))
    }

    /// Lets `escape`, such as a backslash, make a CSV quote, a separator or itself plain text.
    #[must_use]
    pub fn escape(self, escape: u8) -> Self {
        self.with_dialect(|dialect| dialect.escape = Some(escape))
    }

    /// Leaves out the lines of CSV that start with `mark`, unless they are within a quoted cell.
    #[must_use]
    pub fn comment(self, mark: u8) -> Self {
        self.with_dialect(|dialect| dialect.comment = Some(mark))
    }

    /// Applies `change` to the dialect of a CSV framing. Any other framing becomes flawed.
    fn with_dialect(mut self, change: impl FnOnce(&mut Dialect)) -> Self {
        match &mut self.0 {
            Kind::Csv(dialect) | Kind::AnyCsv(dialect) => change(dialect),
            Kind::Flawed(_) => {}
            _ => self.0 = Kind::Flawed("only CSV has quotes, escapes and comments"),
        }
        self
    }

    /// CSV in `dialect`. If that has no separator, one is found for each file.
    pub(crate) fn unsettled(dialect: Dialect) -> Self {
        Self(if dialect.separator == NO_SEPARATOR {
            Kind::AnyCsv(dialect)
        } else {
            Kind::Csv(dialect)
        })
    }

    pub(crate) fn of_dialect(dialect: Dialect) -> Self {
        Self(Kind::Csv(dialect))
    }

    /// This CSV framing, with the separator and the newline of the file that starts with `top`.
    ///
    /// Returns `None` if more of the file is needed to tell. It must only be called for CSV.
    pub(crate) fn settled(&self, top: Top<'_>) -> Option<Framing<'static>> {
        let dialect = match self.0 {
            Kind::AnyCsv(dialect) => top.find_csv_separator(dialect)?,
            _ => self.dialect()?,
        };
        Some(Framing::of_dialect(Dialect { newline: top.newline(&dialect)?, ..dialect }))
    }

    /// Every `lines` lines are a record, as four are in FASTQ.
    ///
    /// An incomplete last record is an error, unless it is only blank lines. Zero fails the run.
    ///
    /// ```
    /// # use linefold::{Framing, Input};
    /// let fastq = "@r1\nAC\n+\n@I\n@r2\nGT\n+\n+@\n";
    /// assert_eq!(Input::bytes(fastq).framing(Framing::fixed_lines(4)).count()?, 2);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn fixed_lines(lines: usize) -> Self {
        Self(Kind::FixedLines(lines))
    }

    /// A record begins at the first line, and at each line that `is_start` accepts.
    ///
    /// `is_start` sees a line without its line end, perhaps more than once.
    ///
    /// ```
    /// # use linefold::{Framing, Input};
    /// let log = "ERROR boom\n\tat a\n\tat b\nINFO fine\n";
    /// let entries = Framing::starts_at(|line| !line.starts_with(b"\t"));
    /// assert_eq!(Input::bytes(log).framing(entries).count()?, 2);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn starts_at(is_start: impl Fn(&[u8]) -> bool + Send + Sync + 'a) -> Self {
        Self(Kind::StartsAt(Arc::new(is_start)))
    }

    /// The reason why these settings are invalid, if they are.
    pub(crate) fn flaw(&self) -> Option<&'static str> {
        match &self.0 {
            Kind::Terminator(end) if end.finder.needle().is_empty() => {
                Some("the terminator is empty")
            }
            Kind::Csv(dialect) | Kind::AnyCsv(dialect) => dialect.flaw(),
            Kind::Flawed(flaw) => Some(flaw),
            Kind::FixedLines(0) => Some("a record needs at least one line"),
            _ => None,
        }
    }

    /// Adds these settings to `fingerprint`, since all shards of a job must agree on them.
    pub(crate) fn describe(&self, fingerprint: &mut Fingerprint) {
        match &self.0 {
            Kind::Lines | Kind::Flawed(_) => {}
            Kind::Terminator(end) => {
                fingerprint.add("terminator", end.finder.needle().escape_ascii())
            }
            Kind::Csv(dialect) => fingerprint.add("csv", dialect.separator),
            Kind::AnyCsv(_) => fingerprint.add("csv", "any"),
            Kind::FixedLines(lines) => fingerprint.add("fixed lines", lines),
            Kind::StartsAt(_) => fingerprint.add("starts at", "a predicate"),
        }
        self.dialect().iter().for_each(|dialect| dialect.describe(fingerprint));
    }

    pub(crate) fn is_lines(&self) -> bool {
        matches!(self.0, Kind::Lines)
    }

    /// How the text is written, if it is CSV. The separator is [`NO_SEPARATOR`] until it is known.
    pub(crate) fn dialect(&self) -> Option<Dialect> {
        match self.0 {
            Kind::Csv(dialect) | Kind::AnyCsv(dialect) => Some(dialect),
            _ => None,
        }
    }

    /// How many lines end in `text`.
    pub(crate) fn count_line_ends(&self, text: &[u8]) -> u64 {
        let newline = self.dialect().map_or(b'\n', |dialect| dialect.newline);
        crate::simd::count(crate::simd::level(), text, newline)
    }

    /// Whether the bytes near an offset are enough to find the next record's start.
    pub(crate) fn is_local(&self) -> bool {
        match &self.0 {
            Kind::Lines | Kind::StartsAt(_) => true,
            Kind::Terminator(end) => !end.overlaps,
            Kind::Csv(dialect) | Kind::AnyCsv(dialect) => dialect.quote.is_none(),
            Kind::FixedLines(_) | Kind::Flawed(_) => false,
        }
    }

    /// The dialect, if this is CSV with quotes. Quotes can hide line breaks, so the rows of such text
    /// can't be found from nearby bytes alone.
    fn multiline_dialect(&self) -> Option<&Dialect> {
        match &self.0 {
            Kind::Csv(dialect) if !self.is_local() => Some(dialect),
            _ => None,
        }
    }

    /// Guesses where the last row starts in `sample`, which is from the middle of a file.
    ///
    /// Returns `None` if the sample doesn't show it, or if this is not CSV with quotes.
    pub(crate) fn guess_last_row_start(&self, sample: &[u8]) -> Option<usize> {
        csv::guess_last_row_start(crate::simd::level(), sample, self.multiline_dialect()?)
    }

    /// The offset of the first line break outside quotes at or after `at`, or else the length of
    /// `rows`, which must start at a row. Returns `None` if this is not CSV with quotes.
    pub(crate) fn row_end_from(&self, rows: &[u8], at: usize) -> Option<usize> {
        let ends = csv::RowEnds::of(crate::simd::level(), rows, self.multiline_dialect()?);
        Some(ends.next(at).unwrap_or(rows.len()))
    }

    /// How many bytes before an offset tell whether a record can start there.
    pub(crate) fn lookbehind(&self) -> u64 {
        match &self.0 {
            Kind::Terminator(end) => end.finder.needle().len() as u64,
            _ => 1,
        }
    }

    /// Whether a record can start after these [`lookbehind`](Self::lookbehind) bytes.
    pub(crate) fn is_terminator(&self, bytes: &[u8]) -> bool {
        match &self.0 {
            Kind::Terminator(end) => bytes == end.finder.needle(),
            Kind::Csv(_) => matches!(bytes, b"\n" | b"\r"),
            _ => bytes == b"\n",
        }
    }
}

impl fmt::Debug for Framing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Lines => write!(f, "lines"),
            Kind::Terminator(end) => {
                write!(f, "terminator(\"{}\")", end.finder.needle().escape_ascii())
            }
            Kind::Csv(dialect) => write!(f, "csv('{}')", dialect.separator.escape_ascii()),
            Kind::AnyCsv(_) => write!(f, "any_csv"),
            Kind::Flawed(flaw) => write!(f, "flawed({flaw:?})"),
            Kind::FixedLines(lines) => write!(f, "fixed_lines({lines})"),
            Kind::StartsAt(_) => write!(f, "starts_at(..)"),
        }
    }
}
