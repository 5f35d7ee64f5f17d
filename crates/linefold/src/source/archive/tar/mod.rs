//! tar. A plain file's entries are listed and then read as files are. Those in a pipe or under
//! compression can only be read one after another.

mod headers;
mod stream;

use std::io;
use std::sync::Arc;

use self::headers::{TarFile, TarParser};
pub(in crate::source) use self::stream::stream;
use super::filter::EntryFilter;
use super::{Entry, Wanted};
use crate::source::read_at::Stored;
use crate::source::section::Section;
use crate::source::{Seekable, Unpacked};

/// Lists the wanted entries of an uncompressed tar file, by stepping from header to header.
pub(in crate::source) fn list<'a>(stored: &Stored<'a>, wanted: Wanted) -> io::Result<Unpacked<'a>> {
    let (mut headers, mut filter, mut entries) =
        (TarParser::default(), EntryFilter::new(wanted), Vec::new());
    let mut bytes = Vec::new();
    loop {
        bytes.clear();
        Section::new(stored, headers.wanted()).append_to(&mut bytes)?;
        if headers.wanted().end > stored.len {
            headers.finish(&bytes, stored.len)?;
            return filter.finish().map(|()| Unpacked::Archive(entries));
        }
        if let Some(file) = headers.take(&bytes)?
            && let Some((number, name)) = filter.choose(&file.path, file.len())
        {
            let (section, len) = (Section::new(stored, file.data.clone()), file.len());
            let open = Box::new(move |settings| {
                file.check()?;
                let entry = Seekable::new(Stored { bytes: Arc::new(section), len }, None)?;
                Ok(entry.into_text(settings))
            });
            entries.push(Entry { number, name, stored_len: Some(len), rest: None, open });
        }
    }
}

impl TarFile {
    fn len(&self) -> u64 {
        self.data.end - self.data.start
    }

    /// Refuses a file whose bytes in the archive are not all of its contents.
    fn check(&self) -> io::Result<()> {
        let what = "a sparse file, or part of a file, in a tar archive";
        if self.is_whole { Ok(()) } else { Err(crate::source::format::refusal(what)) }
    }
}
