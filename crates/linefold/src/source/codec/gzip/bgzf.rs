//! BGZF, the kind of gzip that `bgzip` writes. Each member has at most 64 KiB of text, and states its
//! own length in an extra field of its header. So a reader can step from member to member without
//! inflating.

use std::io;

use super::backend::Deflater;
use super::input::array_at;
use super::member::{Checksum, HAS_EXTRA, MEMBER_MAGIC, Trailer};
use super::splice::BitWriter;
use crate::source::read_at::Stored;

/// How much text a full member holds. This is little enough that a member stays within the format's
/// limit even if its text doesn't compress.
pub(crate) const BLOCK_TEXT: usize = 0xff00;

/// The format's limit on the length of a member, and on that of its text.
pub(super) const MAX_BLOCK: usize = 64 << 10;

/// The empty member that ends a file.
pub(crate) const END_MARKER: [u8; 28] =
    *b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\x1b\0\x03\0\0\0\0\0\0\0\0\0";

/// A header's length. Its last two bytes are the member's length, less one.
pub(super) const HEADER_LEN: usize = 18;

/// Lower levels write repetitive logs over 20% larger than `bgzip` does.
const LEVEL: u8 = 8;

/// The length of the member that starts with `bytes`, if it is a BGZF one.
pub(super) fn member_len(bytes: &[u8]) -> Option<usize> {
    let header = bytes.first_chunk::<HEADER_LEN>()?;
    let is_bgzf = header[..3] == MEMBER_MAGIC
        && header[3] & HAS_EXTRA != 0
        && u16::from_le_bytes([header[10], header[11]]) >= 6
        && header[12..16] == END_MARKER[12..16];
    let len = usize::from(u16::from_le_bytes([header[16], header[17]])) + 1;
    (is_bgzf && len >= END_MARKER.len()).then_some(len)
}

pub(super) fn is_bgzf(stored: &Stored) -> io::Result<bool> {
    Ok(array_at::<HEADER_LEN>(stored, 0)?.is_some_and(|header| member_len(&header).is_some()))
}

/// Steps from each member's header to the next, up to the member that holds text offset `from`.
/// Returns that member's position in the file, and its offset in the text. Both are 0 if the file is
/// not BGZF.
///
/// The walk stops early at anything unexpected. The decoder then reads that, and reports it if it is
/// a fault.
pub(super) fn seek(stored: &Stored, from: u64) -> (u64, u64) {
    let (mut position, mut offset) = (0, 0);
    let first = (from > 0).then(|| array_at::<HEADER_LEN>(stored, 0).ok()?).flatten();
    let mut len = first.and_then(|header| member_len(&header));
    // One read gets both the length of a member's text, which ends its trailer, and the next header.
    while let Some(next) = len.map(|len| position + len as u64)
        && let Ok(Some(bytes)) = array_at::<{ 4 + HEADER_LEN }>(stored, next - 4)
        && let Some((text_len, header)) = bytes.split_first_chunk()
        && let text_len = u64::from(u32::from_le_bytes(*text_len))
        && text_len <= MAX_BLOCK as u64
        && offset + text_len <= from
        && header.starts_with(&MEMBER_MAGIC)
    {
        (position, offset, len) = (next, offset + text_len, member_len(header));
    }
    (position, offset)
}

/// Makes BGZF members.
pub(crate) struct Compressor(Deflater);

impl Compressor {
    pub(crate) fn new() -> Self {
        Self(Deflater::new(LEVEL))
    }

    /// Appends `text` to `out` as the fewest members that can hold it, with about the same amount in
    /// each.
    pub(crate) fn compress(&mut self, text: &[u8], out: &mut Vec<u8>) {
        let members = text.len().div_ceil(BLOCK_TEXT).max(1);
        for text in text.chunks(text.len().div_ceil(members).max(1)) {
            let start = out.len();
            let body = start + HEADER_LEN;
            out.extend_from_slice(&END_MARKER[..HEADER_LEN]);
            out.resize(body + text.len(), 0);
            if let Some(len) = self.0.deflate(text, &mut out[body..]) {
                out.truncate(body + len);
            } else {
                out.truncate(body);
                out.extend_from_slice(
                    &BitWriter::default().stored_header(true, text.len() as u16).bytes,
                );
                out.extend_from_slice(text);
            }
            let size = (out.len() + Trailer::LEN - start - 1) as u16;
            out[body - 2..body].copy_from_slice(&size.to_le_bytes());
            out.extend_from_slice(&Checksum::of(text).trailer());
        }
    }
}
