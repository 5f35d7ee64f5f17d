//! Printing large results.

use std::fs::File;
use std::io::{self, Write};

use linefold::Input;

use crate::Result;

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

/// Calls `render` in parallel for each index below `count`, and writes what it appends in the order of
/// the indices. If `threads` is 0, it uses one thread for each core.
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
