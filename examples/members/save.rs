//! `--save`. Several runs may load and save the same file at once, and none may lose the others' numbers.
//!
//! So a run notes which file was at the path before it loads. When it saves, it takes a lock, and loads
//! the path again if another run has replaced that file in the meantime.

use std::path::{Path, PathBuf};

use common::{Result, sets};
use linefold::Bitmap;
use same_file::Handle;

pub struct Save<'a> {
    path: &'a Path,
    /// The file that was at `path` before loading, if `--load` names it too. Every save replaces the
    /// file, so a different handle later shows that another run has saved.
    loaded: Option<Handle>,
}

impl<'a> Save<'a> {
    pub fn before_loading(path: &'a Path, load: &[PathBuf]) -> Self {
        // This compares paths, not file identities, since another run may replace the file between two
        // looks at it.
        let is_same = |other: &PathBuf| other.canonicalize().ok() == path.canonicalize().ok();
        let adds = path.is_file() && load.iter().any(is_same);
        Self { path, loaded: adds.then(|| Handle::from_path(path).ok()).flatten() }
    }

    /// Saves `set`, having added to it whatever other runs have saved since this one loaded.
    pub fn write(self, mut set: &Bitmap, inputs: &[PathBuf]) -> Result {
        // A device or a redirected output may be in a folder where no lock file can be made.
        let is_file = self.path.is_file() && common::open_stream(self.path)?.is_none();
        let _lock = is_file.then(|| common::lock(self.path)).transpose()?;
        if self.loaded.is_some() && self.loaded != Handle::from_path(self.path).ok() {
            set.extend(sets::load(self.path)?);
        }
        common::write_whole(self.path, inputs, |out| sets::write(sets::to_roaring(set), out))
    }
}
