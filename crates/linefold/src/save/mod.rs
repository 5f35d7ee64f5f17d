//! Saving files so that a crash, a signal or a second run loses nothing and leaves nothing behind.
//!
//! A [`Draft`] replaces a file whole or not at all. To add to what a file holds, take its [`Lock`]
//! before reading it.
//!
//! ```
//! use std::io::Write;
//! use linefold::save::{Draft, Lock};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("total.txt");
//! # std::fs::write(&path, "40")?;
//! let lines = linefold::Input::bytes("a\nb\n").count()?;
//!
//! let lock = Lock::new(&path)?;
//! let earlier: u64 = std::fs::read_to_string(&path)?.parse()?;
//! let mut draft = Draft::new(&path)?;
//! write!(draft, "{}", earlier + lines)?;
//! draft.commit()?;
//! drop(lock);
//! assert_eq!(std::fs::read_to_string(&path)?, "42");
//! # Ok::<(), linefold::BoxError>(())
//! ```
//!
//! Both may keep a hidden file beside the one that is saved. If the process is killed, the next save
//! removes that. A program that handles signals can remove it at once, with [`clean_up`].

mod draft;
mod hidden;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

pub use draft::Draft;
pub use hidden::clean_up;
use hidden::{HiddenFile, Wait};

const LOCK: &str = ".linefold-lock";
const DRAFT: &str = ".linefold-draft";

/// Keeps other runs that ask for the same lock waiting, until it is dropped. Readers need none.
///
/// It is a hidden file beside the locked file, or inside the locked folder, so it also holds between
/// hosts that share a network file system with locks.
#[derive(Debug)]
#[must_use = "the lock is released when this is dropped"]
pub struct Lock {
    _file: HiddenFile,
}

impl Lock {
    /// Waits for the lock on a folder, or on a file that need not exist yet.
    ///
    /// In a folder, this also removes the drafts of runs that were killed.
    ///
    /// # Errors
    ///
    /// If the lock file can't be created.
    pub fn new(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::take(path.as_ref(), Wait::Yes)
    }

    /// As [`new`](Self::new), but gives `None` instead of waiting.
    ///
    /// # Errors
    ///
    /// As for `new`.
    pub fn try_new(path: impl AsRef<Path>) -> io::Result<Option<Self>> {
        match Self::take(path.as_ref(), Wait::No) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            lock => lock.map(Some),
        }
    }

    fn take(path: &Path, wait: Wait) -> io::Result<Self> {
        let path = follow_links(path)?;
        let is_folder = path.is_dir();
        let name = if is_folder { path.join(LOCK) } else { hidden::beside(&path, LOCK) };
        let file = HiddenFile::create(name, wait, |name| File::create_new(name))?;
        if is_folder {
            for entry in fs::read_dir(&path)?.flatten() {
                if entry.file_name().as_encoded_bytes().ends_with(DRAFT.as_bytes()) {
                    // A draft that can't be removed is in use, or belongs to another user.
                    let _ = hidden::remove_if_abandoned(&entry.path(), Wait::No);
                }
            }
        }
        Ok(Self { _file: file })
    }
}

/// Follows symbolic links from `path`, even if the last one leads to nothing yet. Saving to the
/// result replaces the link's target, and not the link.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    const MAX_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

#[cfg(test)]
mod tests;
