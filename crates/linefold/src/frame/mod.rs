//! Where a record ends: pure functions of bytes, with no I/O and no threads.

mod csv;
mod cut;
mod lines;
mod separator;
mod spans;

use std::fmt;
use std::sync::Arc;

pub(crate) use cut::{Cutter, Survey};
pub(crate) use lines::count_newlines;
pub use lines::{Lines, Split, lines, split};
use memchr::memmem::Finder;
pub(crate) use separator::{SeparatorSearch, declared_separator};
pub(crate) use spans::{Span, Spans};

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
    Csv(u8),
    /// Becomes `Csv` for each file, before any of it is cut.
    AnyCsv,
    FixedLines(usize),
    StartsAt(Predicate<'a>),
}

struct Terminator {
    finder: Finder<'static>,
    /// Whether two occurrences can share bytes, so that which is real depends on all before it.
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
    /// skipped, and a quote only opens at the start of a cell. Unlike there, a quote that is never
    /// closed is an error. So is a quote or a line break as the `separator`.
    pub fn csv(separator: u8) -> Self {
        Self(Kind::Csv(separator))
    }

    /// [CSV](Self::csv) whose separator is `,`, `;` or tab, whichever each file's start shows.
    ///
    /// That is the one of which two rows running first have equally many, so a title above the header
    /// does no harm. If 20 rows have no such pair, it is the most frequent. Decimal commas don't
    /// count, and a first line such as `sep=;` settles it.
    ///
    /// ```
    /// # use linefold::{Framing, Input};
    /// let csv = "Mottos, by city\ncity;motto\nParis;\"Fluctuat\nnec mergitur\"\n";
    /// assert_eq!(Input::bytes(csv).framing(Framing::any_csv()).count()?, 3);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn any_csv() -> Self {
        Self(Kind::AnyCsv)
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

    /// Why no input could be framed this way, if so.
    pub(crate) fn flaw(&self) -> Option<&'static str> {
        match &self.0 {
            Kind::Terminator(end) if end.finder.needle().is_empty() => {
                Some("the terminator is empty")
            }
            Kind::Csv(b'"' | b'\r' | b'\n') => {
                Some("a CSV separator cannot be a quote or a line break")
            }
            Kind::FixedLines(0) => Some("a record needs at least one line"),
            _ => None,
        }
    }

    /// Adds what all shards of a job must agree on.
    pub(crate) fn describe(&self, fingerprint: &mut Fingerprint) {
        match &self.0 {
            Kind::Lines => {}
            Kind::Terminator(end) => {
                fingerprint.add("terminator", end.finder.needle().escape_ascii())
            }
            Kind::Csv(separator) => fingerprint.add("csv", separator),
            Kind::AnyCsv => fingerprint.add("csv", "any"),
            Kind::FixedLines(lines) => fingerprint.add("fixed lines", lines),
            Kind::StartsAt(_) => fingerprint.add("starts at", "a predicate"),
        }
    }

    pub(crate) fn is_lines(&self) -> bool {
        matches!(self.0, Kind::Lines)
    }

    pub(crate) fn lacks_separator(&self) -> bool {
        matches!(self.0, Kind::AnyCsv)
    }

    pub(crate) fn csv_separator(&self) -> Option<u8> {
        match self.0 {
            Kind::Csv(separator) => Some(separator),
            _ => None,
        }
    }

    /// Whether the bytes near an offset are enough to find the next record's start.
    pub(crate) fn is_local(&self) -> bool {
        match &self.0 {
            Kind::Lines | Kind::StartsAt(_) => true,
            Kind::Terminator(end) => !end.overlaps,
            Kind::Csv(_) | Kind::AnyCsv | Kind::FixedLines(_) => false,
        }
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
            Kind::Csv(separator) => write!(f, "csv('{}')", separator.escape_ascii()),
            Kind::AnyCsv => write!(f, "any_csv"),
            Kind::FixedLines(lines) => write!(f, "fixed_lines({lines})"),
            Kind::StartsAt(_) => write!(f, "starts_at(..)"),
        }
    }
}
