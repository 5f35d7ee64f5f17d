//! Hidden files that belong to one run at a time: lock files, and drafts that have a name.
//!
//! The owner holds the operating system's lock on the file, which is released when its process ends.
//! So a file whose lock can be taken was left by a run that was killed. Only the holder of the lock
//! removes the file, so that two runs never both think that they own its name.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use xxhash_rust::xxh3::xxh3_64;

use crate::sync::lock;

/// The hidden files of this process. Each is created, renamed and removed with this lock held.
static OWNED: Mutex<Vec<Arc<Path>>> = Mutex::new(Vec::new());

/// Removes the hidden files of every [`Draft`](super::Draft) and [`Lock`](super::Lock) in this process,
/// and then calls `exit`, which should end it. Until then, other threads can neither start nor commit
/// a save.
///
/// Call this from a thread that waits for signals, not from inside a signal handler.
///
/// ```no_run
/// ctrlc::set_handler(|| linefold::save::clean_up(|| std::process::exit(130)))?;
/// # Ok::<(), linefold::BoxError>(())
/// ```
pub fn clean_up(exit: impl FnOnce()) {
    let mut owned = lock(&OWNED);
    // Remove the newest first, so that drafts are gone before the lock that guards them is.
    for path in owned.drain(..).rev() {
        let _ = fs::remove_file(path);
    }
    exit();
}

/// Whether to wait for another run, or to fail with [`ErrorKind::WouldBlock`].
#[derive(Clone, Copy)]
pub(super) enum Wait {
    Yes,
    No,
}

/// The hidden name that goes with `path`.
pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    /// With the suffix, a longer name might not fit in the usual 255 bytes.
    const LONGEST: usize = 200;
    let mut hidden = OsString::from(".");
    match path.file_name().unwrap_or_default() {
        name if name.len() <= LONGEST => hidden.push(name),
        name => hidden.push(format!("{:016x}", xxh3_64(name.as_encoded_bytes()))),
    }
    hidden.push(suffix);
    path.with_file_name(hidden)
}

/// A hidden file of ours, which is removed when this is dropped.
#[derive(Debug)]
pub(super) struct HiddenFile {
    /// The same allocation is in [`OWNED`]. The entry is found by its address, so a later file of the
    /// same name is never mistaken for this one.
    path: Arc<Path>,
    /// Holds the system's lock. Unset once it has been closed to save a descriptor.
    pub(super) file: Option<File>,
}

impl HiddenFile {
    /// Creates and locks a hidden file at `path`. `create` must make a file there, or fail if there
    /// is one. A file that is in the way is removed once no run holds it.
    pub(super) fn create(
        path: PathBuf,
        wait: Wait,
        create: impl Fn(&Path) -> io::Result<File>,
    ) -> io::Result<Self> {
        let path = Arc::<Path>::from(path);
        loop {
            let mut owned = lock(&OWNED);
            match create(&path) {
                Ok(file) => {
                    // Before we lock the file, another run may take it for abandoned and remove it,
                    // and then we start again. On a file system with no locks, having created it is
                    // enough.
                    let is_taken = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
                    if !is_taken && is_at(&file, &path)? {
                        owned.push(path.clone());
                        return Ok(Self { path, file: Some(file) });
                    }
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    drop(owned);
                    remove_if_abandoned(&path, wait)?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    pub(super) fn rename(self, target: &Path) -> io::Result<()> {
        self.release_name(|path| fs::rename(path, target))
    }

    /// Calls `remove` to take the name away, and forgets it. If that has been done already, it fails
    /// without calling `remove`, since the name may be another run's by now.
    fn release_name(&self, remove: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
        let mut owned = lock(&OWNED);
        let at = owned.iter().position(|path| Arc::ptr_eq(path, &self.path));
        let at = at.ok_or(ErrorKind::NotFound)?;
        remove(&self.path)?;
        owned.remove(at);
        Ok(())
    }
}

impl Drop for HiddenFile {
    fn drop(&mut self) {
        let _ = self.release_name(|path| {
            let _ = fs::remove_file(path);
            Ok(())
        });
    }
}

/// Removes the hidden file at `path` once no run holds it, unless its owner has done so by then.
pub(super) fn remove_if_abandoned(path: &Path, wait: Wait) -> io::Result<()> {
    let attempt = || {
        if !fs::symlink_metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        // NFS only locks a file that is open for writing, which another user's file may not allow.
        let file = File::options().write(true).open(path).or_else(|_| File::open(path))?;
        match wait {
            Wait::Yes => file.lock()?,
            Wait::No => file.try_lock()?,
        }
        if is_at(&file, path)? { fs::remove_file(path) } else { Ok(()) }
    };
    attempt().or_else(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::Interrupted => Ok(()),
        ErrorKind::WouldBlock => Err(error),
        kind => {
            let advice = "remove it if no other run is saving";
            Err(io::Error::new(
                kind,
                format!("{} is in the way ({error}); {advice}", path.display()),
            ))
        }
    })
}

/// Whether `file` still has the name `path`.
fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let (open, named) = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        named => (file.metadata()?, named?),
    };
    #[cfg(unix)]
    let id = std::os::unix::fs::MetadataExt::ino;
    #[cfg(not(unix))]
    let id = |metadata: &fs::Metadata| metadata.created().ok();
    Ok(id(&open) == id(&named))
}
