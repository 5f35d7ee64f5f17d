//! The one error type, and where in the input it points.

mod advice;

use std::error::Error as StdError;
use std::path::{Path, PathBuf};
use std::{fmt, io};

pub use advice::TableSetting;

use crate::Bookmark;
use crate::table::TableError;

/// What closures fail with. `?` converts std's errors, anyhow's and strings into it.
pub type BoxError = Box<dyn StdError + Send + Sync>;

/// Returns from a closure with a formatted message as its error.
///
/// ```
/// let result = linefold::Input::bytes("ok\nfine\n").records().for_each(|line| {
///     if line.len() > 2 {
///         linefold::bail!("{} bytes are too many", line.len());
///     }
///     Ok(())
/// });
/// assert_eq!(result.unwrap_err().to_string(), "line 2: 4 bytes are too many (byte 3)");
/// ```
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => {
        return ::std::result::Result::Err(::std::format!($($message)+).into())
    };
}

/// Why a run failed, and where: of several faults, the earliest in the input.
///
/// It displays as `data.txt:4002: invalid digit found in string (byte 51233)`. The alternate form,
/// `{:#}`, leaves the byte out. Lines and offsets are those of the text, after any decompression.
///
/// ```
/// use std::num::ParseIntError;
///
/// let error = linefold::Input::bytes("1\n2\nx\n")
///     .named("data.txt")
///     .records()
///     .for_each(|line| Ok(line.text()?.parse::<u32>().map(drop)?))
///     .unwrap_err();
/// assert_eq!(format!("{error:#}"), "data.txt:3: invalid digit found in string");
/// assert_eq!((error.line(), error.offset()), (Some(3), Some(4)));
/// assert!(error.downcast_ref::<ParseIntError>().is_some());
/// ```
pub struct Error(pub(crate) Box<Details>);

/// The contents of an [`Error`]. They are boxed to keep a `Result` small.
pub(crate) struct Details {
    kind: ErrorKind,
    cause: BoxError,
    /// Displayed instead of the cause's own message, where that would mislead or say too little.
    pub(crate) message: Option<String>,
    /// The settings that might help, besides any that the cause's own message names.
    advice: Vec<TableSetting>,
    pub(crate) path: Option<PathBuf>,
    pub(crate) offset: Option<u64>,
    pub(crate) line: Option<u64>,
    /// Set if the error is only known to lie somewhere from `line` to this line, as when a closure fails on
    /// a whole chunk or batch.
    pub(crate) last_line: Option<u64>,
    /// Why the text that caused this error can't be trusted, such as a wrong checksum further on. It is
    /// displayed after the message.
    pub(crate) damage: Option<String>,
    pub(crate) bookmark: Option<Bookmark>,
    /// Set while an error that a closure has located in its own chunk is on its way out of that closure.
    /// This tells it from the error of another run inside the closure, which is located in another input.
    pub(crate) placed_by_closure: bool,
}

/// The broad reason for an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An input could not be read or decompressed, or a thread could not start.
    Io,
    /// An input is in a format that can't be read, such as Parquet, or is an archive whose
    /// entries need a choice.
    Unsupported,
    /// The text doesn't divide into the records that were asked for.
    Framing,
    /// A record is longer than [`Input::max_record`](crate::Input::max_record).
    RecordTooLong,
    /// A closure returned an error.
    Closure,
    /// The sink or writer of an ordered run failed.
    Sink,
    /// The flag given to [`Input::cancel_on`](crate::Input::cancel_on) was set.
    Cancelled,
    /// The settings contradict each other or the input, as a shard of a pipe does.
    Settings,
    /// Partial results don't add up to whole runs. See [`Ledger::check`](crate::Ledger::check).
    Incomplete,
}

/// The cause of a cancelled run. A wait inside a read returns it as an I/O error.
#[derive(Debug, thiserror::Error)]
#[error("the run was cancelled")]
pub(crate) struct Cancelled;

impl Error {
    pub(crate) fn new(kind: ErrorKind, cause: impl Into<BoxError>) -> Self {
        Self(Box::new(Details {
            kind,
            cause: cause.into(),
            message: None,
            advice: Vec::new(),
            path: None,
            offset: None,
            line: None,
            last_line: None,
            damage: None,
            bookmark: None,
            placed_by_closure: false,
        }))
    }

    /// The error for a failed read. A cancellation or an unsupported format also comes out of a source as
    /// an `io::Error`, and gets its own kind here.
    pub(crate) fn io(cause: io::Error) -> Self {
        if cause.get_ref().is_some_and(|cause| cause.is::<Cancelled>()) {
            return Self::cancelled();
        }
        let unsupported = cause.kind() == io::ErrorKind::Unsupported;
        Self::new(if unsupported { ErrorKind::Unsupported } else { ErrorKind::Io }, cause)
    }

    pub(crate) fn settings(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Settings, message.into())
    }

    /// The error for a file that does not fit its table as a whole, as when a column is absent.
    pub(crate) fn of_table(fault: TableError) -> Self {
        Self::new(ErrorKind::Settings, fault)
    }

    /// Adds `settings` to those that the message suggests.
    pub(crate) fn advising(mut self, settings: impl IntoIterator<Item = TableSetting>) -> Self {
        self.0.advice.extend(settings);
        self
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, Cancelled)
    }

    /// Turns a closure's `cause` into the run's error. `place` is called to locate it, unless the closure
    /// has done that itself.
    pub(crate) fn from_closure(cause: BoxError, place: impl FnOnce(Self) -> Self) -> Self {
        match cause.downcast::<Self>() {
            Ok(mut error) if error.0.placed_by_closure => {
                error.0.placed_by_closure = false;
                *error
            }
            Ok(nested) => place(Self::new(ErrorKind::Closure, *nested)),
            Err(cause) => place(Self::new(ErrorKind::Closure, cause)),
        }
    }

    /// Replaces the message of a `Utf8Error`, which gives an index into a slice that the user never saw.
    pub(crate) fn not_utf8(mut self) -> Self {
        self.0.message = Some("the text is not UTF-8".into());
        self
    }

    pub(crate) fn in_file(mut self, path: Option<&Path>) -> Self {
        self.0.path = path.map(Path::to_owned);
        self
    }

    /// The broad reason.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The input's path, or the name that it was given.
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    /// The line, counted from 1. If a closure failed on a whole chunk, that chunk's first.
    pub fn line(&self) -> Option<u64> {
        self.0.line
    }

    /// The offset in the input's text, counted from 0.
    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    /// Where an ordered run can [resume](crate::Input::resume): after all that its sink accepted.
    pub fn bookmark(&self) -> Option<Bookmark> {
        self.0.bookmark
    }

    /// The settings that the message names, with which the input might be read.
    ///
    /// Each displays as its part of the message, so a program can put a flag of its own in its place.
    ///
    /// ```
    /// use linefold::{Framing, Input, table::TableSetting};
    ///
    /// let tsv = "1\t\"Open\n2\tThe \"Best\" one\n";
    /// let error = Input::bytes(tsv).framing(Framing::any_csv()).count().unwrap_err();
    /// assert!(error.advice().eq([TableSetting::Quote]));
    /// ```
    pub fn advice(&self) -> impl Iterator<Item = TableSetting> {
        let own = self.downcast_ref().and_then(TableError::setting);
        own.into_iter().chain(self.0.advice.iter().copied())
    }

    /// The cause, or an error in its chain of sources, if it is an `E`.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        let cause: &(dyn StdError + 'static) = &*self.0.cause;
        std::iter::successors(Some(cause), |&error| error.source())
            .find_map(<dyn StdError>::downcast_ref)
    }

    /// The cause alone, as the closure, sink or reader returned it.
    pub fn into_cause(self) -> BoxError {
        self.0.cause
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { cause, message, path, offset, line, last_line, damage, .. } = &*self.0;
        match (path, line, last_line) {
            (Some(path), Some(line), Some(last)) => {
                write!(f, "{}:{line}-{last}: ", path.display())?
            }
            (Some(path), Some(line), None) => write!(f, "{}:{line}: ", path.display())?,
            (Some(path), None, _) => write!(f, "{}: ", path.display())?,
            (None, Some(line), Some(last)) => write!(f, "lines {line}-{last}: ")?,
            (None, Some(line), None) => write!(f, "line {line}: ")?,
            (None, None, _) => {}
        }
        match message {
            Some(message) => write!(f, "{message}")?,
            None => write!(f, "{cause}")?,
        }
        self.0.advice.iter().try_for_each(|setting| write!(f, "; {setting}"))?;
        if let Some(offset) = offset.filter(|_| !f.alternate()) {
            write!(f, " (byte {offset})")?;
        }
        match damage {
            Some(damage) => write!(f, "; {damage}"),
            None => Ok(()),
        }
    }
}

/// The message again, since this is what `unwrap` and a `main` that returns the error print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl StdError for Error {
    /// The cause is part of the message, so the chain goes on with the cause's own source.
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.cause.source().filter(|_| self.0.message.is_none())
    }
}
