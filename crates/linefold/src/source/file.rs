//! Local files, which others may change during a run. To append is fine, and all else is an error.

use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::ReadAt;
use super::read_at::{Stored, shrank};
use super::seekable::SMALL_FILE;

/// How much of each end of a file that has grown must be as it was.
const END: usize = 4096;

/// What the system said of a file at one moment.
#[derive(Clone, Copy)]
pub(super) struct Snapshot {
    pub(super) len: u64,
    pub(super) modified: Option<SystemTime>,
    /// Inode numbers are reused at once, and some systems have none, so this is compared too.
    created: Option<SystemTime>,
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

    /// Whether `later` is of another file that has taken this one's path.
    fn is_replaced_by(&self, later: &Self, keeps_inodes: impl FnOnce() -> Option<bool>) -> bool {
        let has_changed = (self.len, self.modified) != (later.len, later.modified);
        (self.inode, self.created) != (later.inode, later.created)
            && keeps_inodes().unwrap_or(has_changed)
    }
}

/// Whether the file system gives a file the same inode number each time that it is looked up.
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
pub(crate) struct Watched {
    pub(super) file: Arc<File>,
    /// Tells where its index is.
    path: Option<Arc<Path>>,
    opened: Snapshot,
    /// A hash of the first and last 4 KiB of `opened.len`, as they were at the first read.
    ends: OnceLock<u64>,
}

impl Watched {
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

    /// Holds the file from now on to the bytes that it has, and not just from its first read.
    pub(super) fn note_ends(&self) -> io::Result<u64> {
        let hash = self.ends.get().map_or_else(|| self.read_ends(), |&hash| Ok(hash))?;
        Ok(*self.ends.get_or_init(|| hash))
    }

    fn read_ends(&self) -> io::Result<u64> {
        let stored = Stored { bytes: self.file.clone(), len: self.len() };
        let (mut bytes, len) = ([0; 2 * END], stored.len.min(END as u64) as usize);
        stored.fill(&mut bytes[..len], 0)?;
        stored.fill(&mut bytes[len..2 * len], stored.len - len as u64)?;
        Ok(hash_ends(&bytes[..len], &bytes[len..2 * len]))
    }

    /// Whether the file is longer `now` than `earlier`. If it has changed and is not, that is an error.
    fn has_grown(&self, earlier: &Snapshot, mut now: Snapshot) -> io::Result<bool> {
        // An append sets the time before the length, so it may only be under way.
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

impl ReadAt for Watched {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        // A small file is read in one call just after it is opened, which leaves nothing to compare.
        let is_small = self.len() < SMALL_FILE;
        if is_small && offset == 0 && self.ends.get().is_none() {
            let read = self.file.read_at(buffer, 0)?;
            if read as u64 == self.len() {
                let (first, last) =
                    (&buffer[..read.min(END)], &buffer[read.saturating_sub(END)..read]);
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
        // To open a FIFO would be to wait for a writer.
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
