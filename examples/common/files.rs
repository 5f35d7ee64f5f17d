//! Writing files that appear whole or not at all.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use linefold::save::{Draft, Lock};
use same_file::Handle;

use crate::input::remote::is_url;
use crate::{Result, Usage, clean_up_on_signal};

/// For `map_err`: puts `path` in front of the message.
pub fn in_file<E: Display>(path: &Path) -> impl Fn(E) -> String {
    move |error| match is_url(path) {
        // The URL is not shown, since its query may be a key.
        true => "a URL was given where only a local file will do".to_owned(),
        false => format!("{}: {error:#}", path.display()),
    }
}

/// Writes a file that appears whole or not at all. Refuses to overwrite one of `inputs`.
pub fn write_whole(
    path: &Path,
    inputs: &[PathBuf],
    write: impl FnOnce(&mut dyn Write) -> Result,
) -> Result {
    Ok(draft(path, inputs, write)?.map_or(Ok(()), Draft::commit).map_err(in_file(path))?)
}

/// Waits until no other run is saving to this file or folder.
pub fn lock(path: &Path) -> Result<Lock> {
    clean_up_on_signal();
    Ok(Lock::new(path).map_err(in_file(path))?)
}

/// As [`lock`], but gives `None` instead of waiting.
pub fn try_lock(path: &Path) -> Result<Option<Lock>> {
    clean_up_on_signal();
    Ok(Lock::try_new(path).map_err(in_file(path))?)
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

/// Like [`write_whole`], but returns the draft for the caller to commit. A [stream](open_stream) is
/// written at once, and has no draft.
pub fn draft(
    path: &Path,
    inputs: &[PathBuf],
    write: impl FnOnce(&mut dyn Write) -> Result,
) -> Result<Option<Draft>> {
    if is_an_input(path, inputs) {
        return Err(Usage(in_file(path)("the output is also an input")).into());
    }
    let fill = |file: &mut dyn Write| -> Result {
        let mut out = BufWriter::new(file);
        write(&mut out)?;
        Ok(out.flush()?)
    };
    let attempt = || {
        if let Some(mut stream) = open_stream(path)? {
            return fill(&mut stream).map(|()| None);
        }
        clean_up_on_signal();
        let mut draft = Draft::new(path)?;
        fill(&mut draft).map(|()| Some(draft))
    };
    Ok(attempt().map_err(in_file(path))?)
}

/// Whether `path` is one of the files in `inputs`, or the one on standard input.
fn is_an_input(path: &Path, inputs: &[PathBuf]) -> bool {
    // Only regular files are opened, since opening a named pipe would wait for its other end.
    let open = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
    let Some(target) = open(path) else { return false };
    let mut inputs = inputs.iter().filter_map(|input| open(input)).chain(Handle::stdin().ok());
    inputs.any(|input| input == target)
}
