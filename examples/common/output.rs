//! Where results go.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use linefold::Input;
use tempfile::TempPath;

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

/// Writes what `render` appends for each of `count` pieces, in order. It runs on `threads` threads,
/// or for 0 one a core.
pub fn write_pieces(
    out: impl Write,
    count: usize,
    threads: usize,
    render: impl Fn(usize, &mut Vec<u8>) + Sync,
) -> Result {
    // One blank line stands for each piece, which lets the library do the threading and ordering.
    let lines = vec![b'\n'; count];
    let pieces = Input::bytes(&lines).threads(threads).chunk_size(1).records();
    pieces.write_ordered(out, |piece, out| {
        render(piece.offset() as usize, out);
        Ok(())
    })?;
    Ok(())
}

/// Writes a file that appears whole or not at all, and is none of `inputs`.
pub fn write_whole(
    path: &Path,
    inputs: &[PathBuf],
    write: impl FnOnce(&mut dyn Write) -> Result,
) -> Result {
    Draft::write(path, inputs, write)?.publish()
}

/// A file that is complete but not yet in its place. Dropping it leaves that place as it was.
#[must_use]
pub struct Draft(Option<(TempPath, PathBuf)>);

impl Draft {
    /// The first half of [`write_whole`].
    pub fn write(
        path: &Path,
        inputs: &[PathBuf],
        write: impl FnOnce(&mut dyn Write) -> Result,
    ) -> Result<Self> {
        let named = |error: &dyn std::fmt::Display| format!("{}: {error}", path.display());
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            // A device or a pipe can't be replaced, only written to.
            let mut out = BufWriter::new(File::create(path).map_err(|error| named(&error))?);
            write(&mut out).map_err(|error| named(&format_args!("{error:#}")))?;
            out.flush().map_err(|error| named(&error))?;
            return Ok(Self(None));
        }
        if let Ok(target) = same_file::Handle::from_path(path) {
            let files =
                inputs.iter().filter(|input| input.is_file()).map(same_file::Handle::from_path);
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
        Ok(Self(Some((draft.into_temp_path(), target))))
    }

    /// Puts the file in its place.
    pub fn publish(self) -> Result {
        let Some((draft, target)) = self.0 else { return Ok(()) };
        Ok(draft
            .persist(&target)
            .map_err(|error| format!("{}: {}", target.display(), error.error))?)
    }
}
