//! Keeping a second run away from a checkpoint.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use common::Result;

/// A file of its own, since each save replaces the checkpoint.
pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    pub fn take(checkpoint: &Path) -> Result<Self> {
        let path = checkpoint.with_added_extension("bulk-lock");
        let file = File::options().create(true).append(true).open(&path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Err("another run is using this checkpoint".into()),
            // A file system without locks is no reason to refuse the load.
            Ok(()) | Err(TryLockError::Error(_)) => Ok(Self { path, _file: file }),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // One that is left behind does no harm.
        let _ = fs::remove_file(&self.path);
    }
}
