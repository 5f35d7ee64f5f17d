//! A tar archive that can only be read in order.
//!
//! An entry's text ends only once the archive has been read up to the next entry that is wanted, or
//! to its end. So the last entry's end also tells whether all of the archive's checksums were right.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::headers::{TarFile, TarParser};
use crate::source::archive::filter::EntryFilter;
use crate::source::archive::{Entry, RemainingEntries, Wanted};
use crate::source::fault::cut_short;
use crate::source::relay::{NotYet, Relay, take_error};
use crate::source::stream::Stream;
use crate::source::{Stop, TextSource, Unpacked};
use crate::sync::lock;

/// How much further into the archive a failed run looks for files of another kind, which would
/// explain the failure.
const LOOK_AHEAD: u64 = 64 << 20;

/// Reads up to the first entry that is wanted, and returns a list of that one alone, or an empty
/// list. Returns `None` if `stop` ended the wait.
pub(in crate::source) fn stream<'a>(
    relay: Arc<Relay<'a>>,
    is_pipe: bool,
    wanted: Wanted,
    stop: Stop<'_>,
) -> Option<io::Result<Unpacked<'a>>> {
    let search = EntrySearch {
        first: wanted.first,
        filter: EntryFilter::new(wanted),
        headers: TarParser::default(),
        bytes: Vec::new(),
        found: NextEntry::Nothing,
    };
    let archive = Arc::new(TarStream { relay, is_pipe, search: Mutex::new(search) });
    let found = archive.relay.retry(stop, || archive.find_next(u64::MAX))?;
    Some(found.map(|()| Unpacked::Archive(archive.next().into_iter().collect())))
}

/// An archive that is being read in order. Its entries share it, and read it one after another.
struct TarStream<'a> {
    relay: Arc<Relay<'a>>,
    is_pipe: bool,
    search: Mutex<EntrySearch>,
}

/// The state of the search for the next entry.
struct EntrySearch {
    /// The number of the first entry that is wanted.
    first: usize,
    filter: EntryFilter,
    headers: TarParser,
    /// What has been read of the bytes that `headers` wants.
    bytes: Vec<u8>,
    found: NextEntry,
}

/// What comes after the entry that is being read.
enum NextEntry {
    /// It has not been found yet.
    Nothing,
    /// An entry, with its number and name.
    File(usize, String, TarFile),
    End,
    Fault(io::Error),
}

impl TarStream<'_> {
    /// Reads headers until the next entry, the end or a fault is found, but none that starts past
    /// offset `limit`. After a [`NotYet`] it can be called again.
    fn find_next(&self, limit: u64) -> io::Result<()> {
        let search = &mut *lock(&self.search);
        loop {
            match &mut search.found {
                NextEntry::Nothing if search.headers.wanted().start <= limit => {}
                NextEntry::Fault(error) => return Err(take_error(error)),
                _ => return Ok(()),
            }
            search.found = match search.step(&self.relay) {
                Err(error) if NotYet::is(&error) => return Err(error),
                found => found.unwrap_or_else(NextEntry::Fault),
            };
        }
    }
}

impl EntrySearch {
    /// Reads and parses one header, or one extension's data.
    fn step(&mut self, relay: &Relay<'_>) -> io::Result<NextEntry> {
        let wanted = self.headers.wanted();
        while let missing @ 1.. = wanted.end - wanted.start - self.bytes.len() as u64 {
            let mut more = [0; 512];
            let more = &mut more[..missing.min(512) as usize];
            let read = relay.read_at(more, wanted.end - missing)?;
            if read == 0 {
                self.headers.finish(&self.bytes, relay.position())?;
                return self.filter.finish().map(|()| NextEntry::End);
            }
            self.bytes.extend_from_slice(&more[..read]);
        }
        let file = self.headers.take(&self.bytes)?;
        self.bytes.clear();
        let chosen =
            file.and_then(|file| Some((self.filter.choose(&file.path, file.len())?, file)));
        self.filter.check()?;
        Ok(match chosen {
            Some(((number, name), file)) if number >= self.first => {
                NextEntry::File(number, name, file)
            }
            _ => NextEntry::Nothing,
        })
    }
}

impl<'a> RemainingEntries<'a> for TarStream<'a> {
    fn next(self: Arc<Self>) -> Option<Entry<'a>> {
        let mut search = lock(&self.search);
        let (number, name, file) = match std::mem::replace(&mut search.found, NextEntry::Nothing) {
            NextEntry::File(number, name, file) => (number, name, file),
            other => {
                search.found = other;
                return None;
            }
        };
        let stored_before = if number == search.first { 0 } else { self.relay.stored_offset() };
        drop(search);
        let archive = Arc::clone(&self);
        let open = Box::new(move |settings| {
            file.check()?;
            let (relay, is_pipe) = (Arc::clone(&archive.relay), archive.is_pipe);
            let bytes = EntryBytes { archive, unread: file.data, has_ended: false };
            let stream = Stream::relayed(bytes, relay, is_pipe, stored_before, settings);
            Ok(TextSource::Stream(stream.into()))
        });
        Some(Entry { number, name, stored_len: None, rest: Some(self), open })
    }

    fn find_fault(&self, stop: Stop<'_>) -> Option<io::Error> {
        // With no entry wanted, the search goes on past them all, and checks each one's name.
        lock(&self.search).first = usize::MAX;
        lock(&self.search).found.forget_file();
        let limit = self.relay.position() + LOOK_AHEAD;
        self.relay.retry(stop, || self.find_next(limit))?.err()
    }
}

impl NextEntry {
    fn forget_file(&mut self) {
        if let Self::File(..) = self {
            *self = Self::Nothing;
        }
    }
}

/// Reads the bytes of one entry.
struct EntryBytes<'a> {
    archive: Arc<TarStream<'a>>,
    /// Where the bytes that have not been read yet are in the archive.
    unread: Range<u64>,
    /// Set once the search has gone on to the next entry. This reader must not move it any further.
    has_ended: bool,
}

impl Read for EntryBytes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            if !self.has_ended {
                self.archive.find_next(u64::MAX)?;
            }
            self.has_ended = true;
            return Ok(0);
        }
        let wanted = (self.unread.end - self.unread.start).min(buffer.len() as u64) as usize;
        match self.archive.relay.read_at(&mut buffer[..wanted], self.unread.start)? {
            0 if wanted > 0 => Err(cut_short("tar", self.unread.start)),
            read => {
                self.unread.start += read as u64;
                Ok(read)
            }
        }
    }
}
