//! Caching the result of a read that may fail.

use std::io;
use std::sync::OnceLock;

/// Returns the value in `cell`, after filling it from `read` if it is empty. An error is not cached.
///
/// Threads that call this at the same time may each call `read`, but all return the same value.
pub(super) fn get_or_read<T: Copy>(
    cell: &OnceLock<T>,
    read: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    let value = cell.get().copied().map_or_else(read, Ok)?;
    Ok(*cell.get_or_init(|| value))
}
