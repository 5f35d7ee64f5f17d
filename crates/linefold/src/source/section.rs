//! A stretch of a file's stored bytes.

use std::io::{self, Read};
use std::ops::Range;

use super::ReadAt;
use super::read_at::Stored;

/// The bytes of `stored` in `range`, as a source of their own. [`Read`] moves the range's start.
pub(super) struct Section<'a> {
    pub(super) stored: Stored<'a>,
    pub(super) range: Range<u64>,
}

impl<'a> Section<'a> {
    pub(super) fn new(stored: &Stored<'a>, range: Range<u64>) -> Self {
        Self { stored: stored.clone(), range: range.start..range.end.min(stored.len) }
    }

    /// Appends the whole section to `bytes`.
    pub(super) fn append_to(&self, bytes: &mut Vec<u8>) -> io::Result<()> {
        let start = bytes.len();
        bytes.resize(start + self.size()? as usize, 0);
        self.read_at(&mut bytes[start..], 0).map(drop)
    }
}

impl ReadAt for Section<'_> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.range.end.saturating_sub(self.range.start))
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let wanted = self.size()?.saturating_sub(offset).min(buffer.len() as u64) as usize;
        self.stored.fill(&mut buffer[..wanted], self.range.start.saturating_add(offset))
    }
}

impl Read for Section<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_at(buffer, 0).inspect(|&read| self.range.start += read as u64)
    }
}
