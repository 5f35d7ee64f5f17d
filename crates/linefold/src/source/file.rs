//! Local files, which other programs may change during a run. Appending is allowed, and any other
//! change is an error.
//!
//! Each read is followed by a look at the file's length and modification time. A file that is
//! shorter, or as long but with another time, has been changed. One that is longer counts as appended
//! to if the first and last 4 KiB of its original length are as they were.

use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::ReadAt;
use super::once::get_or_read;
use super::read_at::{Stored, shrank};
use super::seekable::SMALL_FILE;

/// How many bytes at each end of a file are compared, to tell an append from a rewrite.
const END_LEN: usize = 4096;

/// What the system said of a file at one moment.
#[derive(Clone, Copy)]
pub(super) struct Snapshot {
    pub(super) len: u64,
    pub(super) modified: Option<SystemTime>,
    /// This is compared as well as `inode`, since a deleted file's number is reused at once, and some
    /// systems have no such numbers.
    created: Option<SystemTime>,
    /// The device and the inode number.
    inode: (u64, u64),
}

impl Snapshot {
    pub(super) fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = {
            use std::os::unix::fs::MetadataExt;
            (metadata.dev(), metadata.ino())
        };
        #[cfg(not(unix))]
        let inode = (0, 0);
        let (modified, created) = (metadata.modified().ok(), metadata.created().ok());
        Self { len: metadata.len(), modified, created, inode }
    }

    /// Whether `later` describes another file, which has taken this one's path.
    ///
    /// A new inode number shows that only on a file system that `keeps_inodes`. Where that is
    /// unknown, the length or the time must have changed too.
    fn is_replaced_by(&self, later: &Self, keeps_inodes: impl FnOnce() -> Option<bool>) -> bool {
        let has_changed = (self.len, self.modified) != (later.len, later.modified);
        (self.inode, self.created) != (later.inode, later.created)
            && keeps_inodes().unwrap_or(has_changed)
    }
}

/// Whether the file system gives a file the same inode number each time that it is looked up. `None`
/// if that is unknown.
#[cfg(target_os = "linux")]
fn keeps_inodes(file: &File) -> Option<bool> {
    // FUSE, 9P, CIFS, SMB2, FAT and exFAT may make up a number, and another once the kernel forgets it.
    const MAKE_THEM_UP: [u32; 6] =
        [0x6573_5546, 0x0102_1997, 0xff53_4d42, 0xfe53_4d42, 0x4d44, 0x2011_bab0];
    Some(!MAKE_THEM_UP.contains(&(rustix::fs::fstatfs(file).ok()?.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
fn keeps_inodes(_: &File) -> Option<bool> {
    None
}

/// An open file whose every read is followed by a check that it has at most been appended to.
pub(crate) struct WatchedFile {
    pub(super) file: Arc<File>,
    /// The file's path, from which that of its gzip index is made. Standard input has none.
    path: Option<Arc<Path>>,
    /// The file's metadata when it was opened.
    opened: Snapshot,
    /// A hash of the first and last 4 KiB of the file's first `opened.len` bytes. It is set by the
    /// first read, or earlier by [`note_ends`](Self::note_ends).
    ends: OnceLock<u64>,
}

impl WatchedFile {
    pub(super) fn new(file: File, path: Option<Arc<Path>>) -> io::Result<Self> {
        let opened = Snapshot::of(&file.metadata()?);
        Ok(Self { file: Arc::new(file), path, opened, ends: OnceLock::new() })
    }

    /// Opens the file that `earlier` described. If it has grown since, it is taken as it is now.
    pub(super) fn open(path: Arc<Path>, earlier: &Snapshot) -> io::Result<Self> {
        let watched = Self::new(File::open(&path)?, Some(path))?;
        if earlier.is_replaced_by(&watched.opened, || keeps_inodes(&watched.file)) {
            return Err(io::Error::other("the file was replaced during the run"));
        }
        watched.has_grown(earlier, watched.opened)?;
        #[cfg(target_os = "linux")]
        if watched.opened.len >= SMALL_FILE {
            // Workers read slightly out of order, which the kernel would not take for a serial read.
            let _ = rustix::fs::fadvise(&watched.file, 0, None, rustix::fs::Advice::Sequential);
        }
        Ok(watched)
    }

    /// Its length when it was opened.
    pub(super) fn len(&self) -> u64 {
        self.opened.len
    }

    /// Returns the hash of the file's ends, and reads them if this is the first call. Later reads are
    /// checked against it.
    pub(super) fn note_ends(&self) -> io::Result<u64> {
        get_or_read(&self.ends, || self.read_ends())
    }

    fn read_ends(&self) -> io::Result<u64> {
        let stored = Stored { bytes: self.file.clone(), len: self.len() };
        let (mut bytes, len) = ([0; 2 * END_LEN], stored.len.min(END_LEN as u64) as usize);
        stored.fill(&mut bytes[..len], 0)?;
        stored.fill(&mut bytes[len..2 * len], stored.len - len as u64)?;
        Ok(hash_ends(&bytes[..len], &bytes[len..2 * len]))
    }

    /// Whether the file is longer `now` than `earlier`. If it has changed and is not, that is an error.
    fn has_grown(&self, earlier: &Snapshot, mut now: Snapshot) -> io::Result<bool> {
        // An append sets the time before the length. So a new time with the old length may be an
        // append that is under way, and it gets half a second to finish.
        for pause in (0..9).map(|doublings| Duration::from_millis(1 << doublings)) {
            if now.len < earlier.len {
                return Err(shrank(earlier.len));
            }
            if now.len > earlier.len || now.modified == earlier.modified {
                return Ok(now.len > earlier.len);
            }
            thread::sleep(pause);
            now = Snapshot::of(&self.file.metadata()?);
        }
        Err(overwritten())
    }
}

fn hash_ends(first: &[u8], last: &[u8]) -> u64 {
    xxh3_64_with_seed(last, xxh3_64(first))
}

fn overwritten() -> io::Error {
    io::Error::other("the file was overwritten during the run")
}

impl ReadAt for WatchedFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        // A small file is read whole in one call just after it is opened, so there is no earlier read
        // for this one to disagree with. Its ends are hashed from the buffer, for any later reads.
        let is_small = self.len() < SMALL_FILE;
        if is_small && offset == 0 && self.ends.get().is_none() {
            let read = self.file.read_at(buffer, 0)?;
            if read as u64 == self.len() {
                let (first, last) =
                    (&buffer[..read.min(END_LEN)], &buffer[read.saturating_sub(END_LEN)..read]);
                self.ends.get_or_init(|| hash_ends(first, last));
                return Ok(read);
            }
        }
        let ends = self.note_ends()?;
        let read = self.file.read_at(buffer, offset)?;
        // Times can be too coarse to show a change, so the ends are also compared at the last read.
        let is_last = !is_small && offset + read as u64 >= self.len();
        let has_grown = self.has_grown(&self.opened, Snapshot::of(&self.file.metadata()?))?;
        if (has_grown || is_last) && self.read_ends()? != ends {
            return Err(overwritten());
        }
        Ok(read)
    }

    fn index(&self) -> Option<Box<dyn ReadAt>> {
        // Only a regular file is opened, since opening a FIFO would wait for a writer.
        let path = Some(index_path(self.path.as_ref()?)).filter(|path| path.is_file())?;
        Some(Box::new(File::open(path).ok()?))
    }
}

/// Where the index of the file at `path` is kept.
pub(super) fn index_path(path: &Path) -> PathBuf {
    path.with_added_extension("lfi")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_inode_number_means_a_new_file_only_where_numbers_are_kept() {
        let before = Snapshot { len: 9, modified: None, created: None, inode: (1, 2) };
        let renumbered = Snapshot { inode: (1, 3), ..before };
        let also_longer = Snapshot { len: 10, ..renumbered };
        for (keeps, expected) in
            [(Some(true), [true; 2]), (Some(false), [false; 2]), (None, [false, true])]
        {
            let found = [renumbered, also_longer].map(|it| before.is_replaced_by(&it, || keeps));
            assert_eq!(found, expected);
            assert!(!before.is_replaced_by(&before, || keeps));
        }
    }
}
