//! The top of a file, which decides its format.

use super::{content_start, line_at};
use crate::frame::Top;

/// The most lines in a sample.
const MAX_LINES: usize = 8;
/// The most bytes after the header that a sample covers.
const MAX_BYTES: usize = 64 << 10;

/// The first lines of a file that aren't blank.
pub(in crate::table::format) struct Sample<'a> {
    /// The length in bytes of the header lines that the table was told to skip.
    pub(in crate::table::format) header_len: usize,
    /// The lines, without their line ends and without any BOM or blanks in front. None is empty.
    pub(in crate::table::format) lines: Vec<&'a [u8]>,
    /// Whether the limit in bytes has ended the sample, perhaps in the middle of a line.
    pub(in crate::table::format) is_cut: bool,
}

impl<'a> Sample<'a> {
    /// Samples the lines after the first `header` lines. Returns `None` if that needs more of the file.
    pub(in crate::table::format) fn take(top: Top<'a>, header: usize) -> Option<Self> {
        let header = top.text.split_inclusive(|&byte| byte == b'\n').take(header);
        let header_len = header.map(<[u8]>::len).sum();
        let text = &top.text[header_len..top.text.len().min(header_len + MAX_BYTES)];
        let mut lines = Vec::new();
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            let content = &line[line_at(line, 0).0];
            lines.extend(content_start(content).map(|start| &content[start..]));
            if lines.len() == MAX_LINES && line.ends_with(b"\n") {
                return Some(Self { header_len, lines, is_cut: false });
            }
        }
        let is_cut = text.len() == MAX_BYTES;
        (top.at_end || is_cut).then_some(Self { header_len, lines, is_cut })
    }

    /// Whether the whole file has only blank lines.
    pub(in crate::table::format) fn is_blank(&self) -> bool {
        self.lines.is_empty() && !self.is_cut
    }

    /// Whether a limit has ended the sample, so that the file may go on.
    pub(in crate::table::format) fn may_have_more(&self) -> bool {
        self.lines.len() == MAX_LINES || self.is_cut
    }

    /// Whether at least half of the lines pass `test`.
    pub(in crate::table::format) fn is_mostly(&self, test: impl Fn(&[u8]) -> bool) -> bool {
        let passed = self.lines.iter().filter(|line| test(line)).count();
        passed > 0 && 2 * passed >= self.lines.len()
    }
}
