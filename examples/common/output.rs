//! Where results go.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::{Result, Usage};

/// Standard output with no line buffering, for large writes.
pub fn stdout() -> io::Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?;
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned()?;
    // A reader that can take more at a time wakes less often. Nothing is lost if this fails.
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(&handle, 1 << 20);
    Ok(handle.into())
}

/// Writes a file that appears whole or not at all, and is none of `inputs`.
pub fn write_whole(
    path: &Path,
    inputs: &[PathBuf],
    write: impl FnOnce(&mut dyn Write) -> Result,
) -> Result {
    let named = |error: &dyn std::fmt::Display| format!("{}: {error}", path.display());
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        // A device or a pipe can't be replaced, only written to.
        let mut out = BufWriter::new(File::create(path).map_err(|error| named(&error))?);
        write(&mut out)?;
        return Ok(out.flush().map_err(|error| named(&error))?);
    }
    if let Ok(target) = same_file::Handle::from_path(path) {
        let files = inputs.iter().filter(|input| input.is_file()).map(same_file::Handle::from_path);
        if files.chain([same_file::Handle::stdin()]).flatten().any(|input| input == target) {
            return Err(Usage(named(&"the output is also an input")).into());
        }
    }
    // A link stays a link, to the new contents.
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let create = |path: &Path| File::create_new(path);
    let draft = tempfile::Builder::new().make_in(target.parent().unwrap_or(&target), create);
    let draft = draft.map_err(|error| named(&error.kind()))?;
    let mut out = BufWriter::new(draft.as_file());
    let fill = || -> Result {
        if let Some(existing) = existing {
            draft.as_file().set_permissions(existing.permissions())?;
        }
        write(&mut out)?;
        out.flush()?;
        Ok(draft.as_file().sync_all()?)
    };
    fill().map_err(|error| named(&format_args!("{error:#}")))?;
    drop(out);
    draft.persist(target).map_err(|error| named(&error.error))?;
    Ok(())
}
