//! zip and tar archives, whose entries are inputs of their own.

#[cfg(any(feature = "zip", feature = "tar"))]
mod filter;
#[cfg(feature = "tar")]
mod tar;
#[cfg(feature = "zip")]
mod zip;

use std::io;
use std::sync::Arc;

#[cfg(not(feature = "tar"))]
pub(super) use self::no_tar::{list as list_tar, stream as stream_tar};
#[cfg(feature = "tar")]
pub(super) use self::tar::{list as list_tar, stream as stream_tar};
#[cfg(feature = "zip")]
pub(super) use self::zip::list as list_zip;
use super::{ReadSettings, Stop, TextSource};

/// Which of an archive's entries a run reads.
#[derive(Clone, Default)]
pub(crate) struct Wanted {
    /// Glob patterns, already known to be valid. An entry is read if it matches any of them. If there
    /// are none, every entry is read, but they must all be of one kind, going by their names.
    pub(crate) patterns: Vec<String>,
    /// The number of the first entry that the run needs. Those before it may be left out.
    pub(crate) first: usize,
    /// Set if the run can only read a single entry. It names what needs that, for the error message.
    pub(crate) single_entry_for: Option<&'static str>,
}

/// A file in an archive, not yet opened.
pub(crate) struct Entry<'a> {
    /// Its place among the entries that are wanted, counted from 0.
    pub(crate) number: usize,
    /// Its path in the archive.
    pub(crate) name: String,
    /// How much of the archive it takes. Unknown in an archive that can only be read in order.
    pub(crate) stored_len: Option<u64>,
    /// In an archive that can only be read in order, the way to the entries after this one.
    pub(crate) rest: Option<Arc<dyn RemainingEntries<'a> + 'a>>,
    open: Open<'a>,
}

type Open<'a> = Box<dyn FnOnce(ReadSettings) -> io::Result<TextSource<'a>> + Send + 'a>;

impl<'a> Entry<'a> {
    pub(crate) fn open(self, mut settings: ReadSettings) -> io::Result<TextSource<'a>> {
        settings.decoding.is_entry = true;
        (self.open)(settings)
    }
}

/// The rest of an archive that can only be read in order.
pub(crate) trait RemainingEntries<'a>: Send + Sync {
    /// The next entry, if there is one, once the text of the one before has been read to its end.
    fn next(self: Arc<Self>) -> Option<Entry<'a>>;

    /// Looks a little way ahead for a fault that might explain why a run has failed.
    fn find_fault(&self, stop: Stop<'_>) -> Option<io::Error>;
}

#[cfg(not(feature = "zip"))]
pub(super) fn list_zip<'a>(
    _: &super::read_at::Stored<'a>,
    _: Wanted,
) -> io::Result<super::Unpacked<'a>> {
    Err(super::format::needs_feature("a zip archive", "zip"))
}

#[cfg(not(feature = "tar"))]
mod no_tar {
    use super::*;
    use crate::source::format::needs_feature;
    use crate::source::{Unpacked, read_at::Stored, relay::Relay};

    pub(in crate::source) fn list<'a>(_: &Stored<'a>, _: Wanted) -> io::Result<Unpacked<'a>> {
        Err(needs_feature("a tar archive", "tar"))
    }

    pub(in crate::source) fn stream<'a>(
        _: Arc<Relay<'a>>,
        _: bool,
        _: Wanted,
        _: Stop<'_>,
    ) -> Option<io::Result<Unpacked<'a>>> {
        Some(Err(needs_feature("a tar archive", "tar")))
    }
}
