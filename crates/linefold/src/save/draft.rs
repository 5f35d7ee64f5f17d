//! A file that takes its place only once it is complete.
//!
//! The contents go to a file with no name where the system allows, and otherwise to a hidden one
//! beside the target. A commit syncs that file, gives it the hidden name if it has none, renames it
//! over the target, and syncs the folder. The hidden name is needed because a link can't replace a
//! file, and a rename can.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::hidden::{self, HiddenFile, Wait};
use super::{DRAFT, follow_links};

/// The next contents of a file. They take its place on [`commit`](Self::commit), and dropping the
/// draft leaves the file as it was. Writes are not buffered. The [module](super) has an example.
///
/// On Linux a draft has no name until it is committed, if the file system allows, so even `kill -9`
/// leaves nothing.
#[derive(Debug)]
#[must_use = "a draft is discarded unless it is committed"]
pub struct Draft {
    target: PathBuf,
    file: DraftFile,
}

#[derive(Debug)]
enum DraftFile {
    #[cfg(target_os = "linux")]
    Unnamed(File),
    Named(HiddenFile),
}

impl Draft {
    /// Starts the file at `path`. If it replaces one, it gets that one's owner and permissions, as far
    /// as the system allows. A symbolic link is followed.
    ///
    /// # Errors
    ///
    /// If no file can be created in that folder.
    pub fn new(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::like(&follow_links(path.as_ref())?, fs::metadata(&path).ok().as_ref())
    }

    /// Starts the file at `path` with the owner, group and permissions in `like`, if that is given.
    /// The file is private until it has those, so nobody else can open it in between.
    pub(crate) fn like(path: &Path, like: Option<&Metadata>) -> io::Result<Self> {
        let (target, mut options) = (std::path::absolute(path)?, File::options());
        options.write(true);
        #[cfg(unix)]
        if like.is_some() {
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        #[cfg(target_os = "linux")]
        let draft = match unnamed::create(folder_of(&target), options.clone()) {
            Some(file) => Self { target, file: DraftFile::Unnamed(file) },
            None => Self::named(target, options)?,
        };
        #[cfg(not(target_os = "linux"))]
        let draft = Self::named(target, options)?;
        if let Some(like) = like {
            copy_access(draft.file()?, like);
        }
        Ok(draft)
    }

    /// Starts a draft that has a hidden name from the beginning.
    pub(super) fn named(target: PathBuf, mut options: OpenOptions) -> io::Result<Self> {
        options.create_new(true);
        let name = hidden::beside(&target, DRAFT);
        let hidden = HiddenFile::create(name, Wait::Yes, |name| options.open(name))?;
        Ok(Self { target, file: DraftFile::Named(hidden) })
    }

    /// Ends the writing of one of many drafts that are to be committed together.
    ///
    /// This sends it to the disk, and closes it if the process could run out of descriptors. Hold the
    /// folder's [`Lock`](super::Lock), since a closed draft looks abandoned to other runs.
    ///
    /// # Errors
    ///
    /// If the disk fails or is full.
    pub fn set_aside(self) -> io::Result<Self> {
        self.file()?.sync_all()?;
        #[cfg(target_os = "linux")]
        if matches!(&self.file, DraftFile::Unnamed(file) if unnamed::may_stay_open(file)) {
            return Ok(self);
        }
        let (target, mut hidden) = self.into_named()?;
        hidden.file = None;
        Ok(Self { target, file: DraftFile::Named(hidden) })
    }

    /// Puts the file in its place, in one step that outlasts a power cut.
    ///
    /// # Errors
    ///
    /// If the disk fails or is full. The old file is then as it was.
    pub fn commit(self) -> io::Result<()> {
        // A draft that has been closed was synced when it was set aside.
        self.file().ok().map_or(Ok(()), File::sync_all)?;
        let (target, hidden) = self.into_named()?;
        hidden.rename(&target)?;
        // Not every system can open a folder or sync one, and the file is in its place either way.
        let _ = File::open(folder_of(&target)).and_then(|folder| folder.sync_all());
        Ok(())
    }

    fn file(&self) -> io::Result<&File> {
        match &self.file {
            #[cfg(target_os = "linux")]
            DraftFile::Unnamed(file) => Ok(file),
            DraftFile::Named(hidden) => {
                hidden.file.as_ref().ok_or_else(|| io::Error::other("the draft was set aside"))
            }
        }
    }

    fn into_named(self) -> io::Result<(PathBuf, HiddenFile)> {
        let hidden = match self.file {
            #[cfg(target_os = "linux")]
            DraftFile::Unnamed(file) => {
                // Lock the file before it has a name. Otherwise another run could take it for
                // abandoned and remove it, and a file that has lost its name can't be linked again.
                let _ = file.try_lock();
                let name = hidden::beside(&self.target, DRAFT);
                HiddenFile::create(name, Wait::Yes, |name| unnamed::link(&file, name))?
            }
            DraftFile::Named(hidden) => hidden,
        };
        Ok((self.target, hidden))
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn folder_of(target: &Path) -> &Path {
    target.parent().unwrap_or(target)
}

/// Gives a private `file` the owner, group and permissions in `like`. If it can't be given that
/// group, its own group gets no access. A file system that has no owners or modes may refuse, which
/// does no harm.
#[cfg(unix)]
fn copy_access(file: &File, like: &Metadata) {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    // Only root can give a file away, and only a member can give it to a group.
    let _ = fchown(file, Some(like.uid()), None);
    let allowed = if fchown(file, None, Some(like.gid())).is_ok() { 0o777 } else { 0o707 };
    let _ = file.set_permissions(PermissionsExt::from_mode(like.mode() & allowed));
}

#[cfg(not(unix))]
fn copy_access(_: &File, _: &Metadata) {}

/// Files with no name, which the system removes when they are closed.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::{File, OpenOptions};
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::{Path, PathBuf};

    use rustix::fs::{AtFlags, CWD, OFlags, linkat};
    use rustix::process::{Resource, getrlimit};

    /// `None` if the file system has no such files, or there is no `/proc` to name one through.
    pub(super) fn create(folder: &Path, mut options: OpenOptions) -> Option<File> {
        let file = options.custom_flags(OFlags::TMPFILE.bits() as i32).open(folder).ok()?;
        in_proc(&file).exists().then_some(file)
    }

    /// Gives `file` a name, and returns a second descriptor of it.
    pub(super) fn link(file: &File, name: &Path) -> io::Result<File> {
        let again = file.try_clone()?;
        linkat(CWD, in_proc(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?;
        Ok(again)
    }

    /// Whether `file` was opened while under half of the process's descriptors were in use. Its
    /// number tells, since the system always gives out the lowest that is free.
    pub(super) fn may_stay_open(file: &File) -> bool {
        getrlimit(Resource::Nofile).current.is_none_or(|most| (file.as_raw_fd() as u64) < most / 2)
    }

    fn in_proc(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
}
