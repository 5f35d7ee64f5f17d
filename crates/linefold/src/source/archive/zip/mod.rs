//! zip. The directory at an archive's end lists its entries, each compressed on its own.

mod entry;

use std::io;
use std::sync::Arc;

use rawzip::{ReaderAt, ZipArchive, ZipLocator};

use self::entry::DirectoryEntry;
use super::filter::EntryFilter;
use super::{Entry, Wanted};
use crate::source::fault::corrupt;
use crate::source::format::refusal;
use crate::source::read_at::Stored;
use crate::source::section::Section;
use crate::source::{ReadAt, Unpacked};

/// Enough for any record of the directory, whose three variable parts have 64 KiB at most.
const BUFFER_LEN: usize = 256 << 10;

type Archive<'a> = ZipArchive<Section<'a>>;

impl ReaderAt for Section<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        ReadAt::read_at(self, buffer, offset)
    }
}

pub(in crate::source) fn list<'a>(stored: &Stored<'a>, wanted: Wanted) -> io::Result<Unpacked<'a>> {
    let mut buffer = vec![0; stored.len.clamp(1 << 10, BUFFER_LEN as u64) as usize];
    let file = Section::new(stored, 0..stored.len);
    let archive = ZipLocator::new().locate_in_reader(file, &mut buffer, stored.len);
    let archive = Arc::new(archive.map_err(|(_, error)| fault(error, stored.len))?);
    check_end(&archive, stored)?;
    let files = read_directory(&archive, &mut buffer)?;
    if let Some(what) = document_kind(&files).filter(|_| wanted.patterns.is_empty()) {
        return Err(refusal(what));
    }
    let (mut filter, mut entries) = (EntryFilter::new(wanted), Vec::new());
    for (path, entry) in files {
        let Some((number, name)) = filter.choose(&path, entry.text_len()) else { continue };
        let (archive, stored_len) = (Arc::clone(&archive), Some(entry.stored_len()));
        let open = Box::new(move |settings| Ok(entry.open(&archive)?.into_text(settings)));
        entries.push(Entry { number, name, stored_len, rest: None, open });
    }
    filter.finish().map(|()| Unpacked::Archive(entries))
}

/// Checks that the file ends with its directory. Zeros may follow, since some programs pad a file
/// with them.
fn check_end(archive: &Archive<'_>, stored: &Stored<'_>) -> io::Result<()> {
    let (end, mut rest) = (archive.end_offset(), Vec::new());
    Section::new(stored, end..stored.len).append_to(&mut rest)?;
    if end > stored.len {
        Err(crate::source::fault::cut_short("zip", stored.len))
    } else if rest.iter().any(|&byte| byte != 0) {
        Err(corrupt("zip", end, "other data follows the archive's end"))
    } else {
        Ok(())
    }
}

/// Each regular file with its path, in the order in which they are stored.
fn read_directory(
    archive: &Archive<'_>,
    buffer: &mut [u8],
) -> io::Result<Vec<(Vec<u8>, DirectoryEntry)>> {
    let directory = archive.directory_offset();
    let (mut records, mut all) = (archive.entries(buffer), Vec::new());
    while let Some(record) = records.next_entry().map_err(|error| fault(error, directory))? {
        let forward = |&byte| if byte == b'\\' { b'/' } else { byte };
        let path: Vec<u8> = record.file_path().as_bytes().iter().map(forward).collect();
        let is_regular = !path.ends_with(b"/") && !record.mode().is_symlink();
        all.push((path, DirectoryEntry::of(&record), is_regular));
    }
    // Before Zip64, a count past 65,535 wrapped around.
    if all.len() as u16 != archive.entries_hint() as u16 {
        return Err(corrupt("zip", directory, "the directory is damaged"));
    }
    all.sort_by_key(|(_, entry, _)| entry.start);
    // If two archives were joined, only the second one's directory is found, and the first one's
    // files would be lost without a word.
    if all.first().map_or(directory, |(_, entry, _)| entry.start) != 0 {
        return Err(corrupt("zip", 0, "the directory leaves out the start of the file"));
    }
    // Overlapping entries are how a zip bomb makes a few bytes give text without limit.
    let starts = all.iter().map(|(_, entry, _)| entry.start).skip(1).chain([directory]);
    for ((_, entry, _), next) in all.iter().zip(starts) {
        if entry.stored_len() >= next.saturating_sub(entry.start) {
            return Err(corrupt("zip", entry.start, "an entry overlaps what follows it"));
        }
    }
    Ok(all.into_iter().filter(|it| it.2).map(|(path, entry, _)| (path, entry)).collect())
}

/// Names the kind of office document that `files` make up, if they do. Those are zip archives too,
/// but their XML is not what anyone means to read.
fn document_kind(files: &[(Vec<u8>, DirectoryEntry)]) -> Option<&'static str> {
    let has = |start: &[u8]| files.iter().any(|(path, _)| path.starts_with(start));
    if has(b"[Content_Types].xml") {
        Some(if has(b"xl/workbook.") { "an Excel workbook (.xlsx)" } else { "an Office document" })
    } else {
        (has(b"mimetype") && has(b"content.xml"))
            .then_some("an OpenDocument file (as .ods files are)")
    }
}

/// Rewords rawzip's error about the data at `offset` as one of ours. The error of a failed read is
/// passed on unchanged.
fn fault(error: rawzip::Error, offset: u64) -> io::Error {
    match error.into_kind() {
        rawzip::ErrorKind::IO(error) if error.kind() != io::ErrorKind::UnexpectedEof => error,
        rawzip::ErrorKind::MissingEndOfCentralDirectory => {
            corrupt("zip", offset, "it is cut short, since the directory at its end is missing")
        }
        _ => corrupt("zip", offset, "the directory or an entry's header is damaged"),
    }
}
