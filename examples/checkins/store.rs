//! Days that were just read, together with those in folders of files such as `2026-02-03.roaring`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use common::{Result, in_file, sets};
use jiff::civil::Date;
use linefold::Bitmap;
use roaring::RoaringBitmap;

const EXTENSION: &str = "roaring";

/// The users of one day, which are the union of `read` and `files`.
#[derive(Default)]
pub struct Day {
    /// The users that this run has found in its input.
    read: Option<Bitmap>,
    /// The saved sets of this day. They are only read when a question or a save needs them.
    files: Vec<PathBuf>,
}

impl Day {
    fn stored(&self) -> Result<RoaringBitmap> {
        self.files.iter().try_fold(RoaringBitmap::new(), |all, path| Ok(all | sets::load(path)?))
    }

    pub fn contains(&self, user: u32) -> Result<bool> {
        Ok(self.stored()?.contains(user) || self.read.iter().any(|read| read.contains(user)))
    }

    pub fn into_count(self) -> Result<u64> {
        Ok(if self.read.is_some() { self.into_users()?.len() } else { self.stored()?.len() })
    }

    pub fn into_users(self) -> Result<Bitmap> {
        let (stored, users) = (self.stored()?, self.read.unwrap_or_default());
        (&users).extend(stored);
        Ok(users)
    }
}

#[derive(Default)]
pub struct History {
    pub days: BTreeMap<Date, Day>,
}

impl History {
    /// Lists the days in `folders`. The folder that will be saved to need not exist yet.
    pub fn open(folders: &[PathBuf], save_to: Option<&Path>) -> Result<Self> {
        let mut history = Self::default();
        for folder in folders {
            if save_to == Some(folder) && !folder.exists() {
                continue;
            }
            for entry in fs::read_dir(folder).map_err(in_file(folder))? {
                let path = entry.map_err(in_file(folder))?.path();
                if let Some(date) = date_of(&path)? {
                    history.days.entry(date).or_default().files.push(path);
                }
            }
        }
        Ok(history)
    }

    pub fn add(&mut self, read: impl Iterator<Item = (Date, Bitmap)>) {
        read.for_each(|(date, users)| self.days.entry(date).or_default().read = Some(users));
    }

    /// Adds every day to `folder`. No user that is saved there is lost.
    ///
    /// All files are written before any takes its place, so a failure to read or write changes
    /// nothing. If the machine stops between two renames, each day is whole, old or new, and the
    /// same command completes the save.
    pub fn save(&self, folder: &Path, inputs: &[PathBuf]) -> Result {
        fs::create_dir_all(folder).map_err(in_file(folder))?;
        // Two saves at once would each add to the same old file, and the later would undo the other.
        let _lock = common::lock(folder)?;

        let mut drafts = Vec::new();
        for (date, day) in &self.days {
            let path = folder.join(format!("{date}.{EXTENSION}"));
            let is_target = |file: &PathBuf| same_file::is_same_file(file, &path).unwrap_or(false);
            if day.read.is_none() && day.files.iter().all(is_target) {
                continue;
            }
            let mut users =
                day.stored()? | day.read.as_ref().map(sets::to_roaring).unwrap_or_default();
            if !day.files.iter().any(is_target) && path.try_exists().map_err(in_file(folder))? {
                users |= sets::load(&path)?;
            }
            if let Some(draft) = common::draft(&path, inputs, |out| sets::write(users, out))? {
                drafts.push((draft.set_aside().map_err(in_file(&path))?, path));
            }
        }
        Ok(drafts
            .into_iter()
            .try_for_each(|(draft, path)| draft.commit().map_err(in_file(&path)))?)
    }
}

/// The day whose users are in this file, or `None` for a file of another kind.
fn date_of(path: &Path) -> Result<Option<Date>> {
    let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
    if path.extension().is_none_or(|extension| extension != EXTENSION) || stem.starts_with(b".") {
        return Ok(None);
    }
    let unnamed = || format!("{}: expected a name such as 2026-02-03.{EXTENSION}", path.display());
    Ok(Some(crate::format::parse_date(stem).ok_or_else(unnamed)?))
}
