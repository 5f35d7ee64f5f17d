//! Buffered reads of the compressed bytes.

use std::io;

use crate::source::read_at::Stored;

/// The most that is read at a time.
const READ_LEN: usize = 128 << 10;

/// Keeps the stretch of the file that was read last: `buffer[..len]` holds the bytes from `offset`
/// on.
#[derive(Default)]
pub(super) struct ReadBuffer {
    buffer: Vec<u8>,
    offset: u64,
    len: usize,
}

impl ReadBuffer {
    /// Returns some of the bytes in `from..to`, starting at `from`, and reads the file only if it
    /// doesn't hold that byte. The result is empty only if the range is empty or starts at or past the
    /// file's end.
    pub(super) fn between(&mut self, stored: &Stored, from: u64, to: u64) -> io::Result<&[u8]> {
        let wanted = to.min(stored.len).saturating_sub(from).min(READ_LEN as u64) as usize;
        if wanted == 0 {
            return Ok(&[]);
        }
        if !(self.offset..self.offset + self.len as u64).contains(&from) {
            self.buffer.resize(wanted.max(self.buffer.len()), 0);
            (self.offset, self.len) = (from, 0);
            self.len = stored.fill(&mut self.buffer[..wanted], from)?;
        }
        let held = &self.buffer[(from - self.offset) as usize..self.len];
        Ok(&held[..wanted.min(held.len())])
    }
}

/// The `N` bytes at `offset`, if the file has them.
pub(super) fn array_at<const N: usize>(
    stored: &Stored,
    offset: u64,
) -> io::Result<Option<[u8; N]>> {
    let mut bytes = [0; N];
    let inside = offset.checked_add(N as u64).is_some_and(|end| end <= stored.len);
    Ok((inside && stored.fill(&mut bytes, offset)? == N).then_some(bytes))
}

/// The `len` bytes at `offset`, or as many as the file has.
pub(super) fn bytes_at(stored: &Stored, offset: u64, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; stored.len.saturating_sub(offset).min(len as u64) as usize];
    stored.fill(&mut bytes, offset)?;
    Ok(bytes)
}
