//! Writing files that appear whole or not at all.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use tempfile::TempPath;

use crate::{Result, Usage};

/// For `map_err`: puts `path` in front of the message.
pub fn in_file<E: Display>(path: &Path) -> impl Fn(E) -> String {
    move |error| format!("{}: {error:#}", path.display())
}

/// Writes a file that appears whole or not at all, and is none of `inputs`.
pub fn write_whole(
    path: &Path,
    inputs: &[PathBuf],
    write: impl FnOnce(&mut dyn Write) -> Result,
) -> Result {
    Draft::write(path, inputs, write)?.publish()
}

/// Opens `path` if it can be written to but not replaced: a device, a pipe, or the file that standard
/// output or error is redirected to.
pub fn open_stream(path: &Path) -> io::Result<Option<File>> {
    if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        return File::options().write(true).open(path).map(Some);
    }
    let Ok(target) = Handle::from_path(path) else { return Ok(None) };
    let own = [Handle::stdout(), Handle::stderr()].into_iter().flatten().find(|own| *own == target);
    own.map(|own| own.as_file().try_clone()).transpose()
}

/// A file that is complete but not yet in its place. Dropping it leaves that place as it was.
#[must_use]
pub struct Draft(Option<(TempPath, PathBuf)>);

impl Draft {
    /// The first half of [`write_whole`]. A [stream](open_stream) is written at once.
    pub fn write(
        path: &Path,
        inputs: &[PathBuf],
        write: impl FnOnce(&mut dyn Write) -> Result,
    ) -> Result<Self> {
        if is_among(path, inputs) {
            return Err(Usage(in_file(path)("the output is also an input")).into());
        }
        Ok(Self::create(path, write).map_err(in_file(path))?)
    }

    fn create(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result) -> Result<Self> {
        let fill = |file: &File| -> Result {
            let mut out = BufWriter::new(file);
            write(&mut out)?;
            Ok(out.flush()?)
        };
        if let Some(stream) = open_stream(path)? {
            return fill(&stream).map(|()| Self(None));
        }
        // A link stays a link, to the new contents.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        // Unlike tempfile's own files, this one gets the usual permissions.
        let draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        if let Ok(existing) = fs::metadata(path) {
            draft.as_file().set_permissions(existing.permissions())?;
        }
        fill(draft.as_file())?;
        draft.as_file().sync_all()?;
        Ok(Self(Some((draft.into_temp_path(), target))))
    }

    /// Puts the file in its place.
    pub fn publish(self) -> Result {
        let Some((draft, target)) = self.0 else { return Ok(()) };
        Ok(draft.persist(&target).map_err(|failed| in_file(&target)(failed.error))?)
    }
}

/// Whether `path` is one of the files in `inputs`, or the one on standard input.
fn is_among(path: &Path, inputs: &[PathBuf]) -> bool {
    // To open a named pipe is to wait for its other end.
    let open = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
    let Some(target) = open(path) else { return false };
    let mut inputs = inputs.iter().filter_map(|input| open(input)).chain(Handle::stdin().ok());
    inputs.any(|input| input == target)
}
