//! `--save`, which may add to a set that other runs are adding to.

use std::path::{Path, PathBuf};

use common::{Result, sets};
use linefold::Bitmap;
use same_file::Handle;

pub struct Save<'a> {
    path: &'a Path,
    /// The file that is at `path` now, if it is also to be loaded. Every save puts a new one there.
    loaded: Option<Handle>,
}

impl<'a> Save<'a> {
    pub fn before_loading(path: &'a Path, load: &[PathBuf]) -> Self {
        // Files can't be compared by identity yet, since another run may save in between.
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
