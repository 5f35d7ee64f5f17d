//! Finding the files in a tar archive from its headers, with no I/O.
//!
//! An archive is made of 512-byte blocks. Each member has a header block and then its data, and
//! blocks of zeros mark the end. A name or a size that is too long for the header comes in a member
//! of its own before it: one kind in GNU's format, and another in pax.

use std::io;
use std::mem;
use std::ops::Range;

use crate::source::fault::{corrupt, cut_short};

const BLOCK: u64 = 512;

/// The most data in a member that describes the next one.
const LONGEST_EXTENSION: u64 = 16 << 20;

const NAME: Range<usize> = 0..100;
const SIZE: Range<usize> = 124..136;
const CHECKSUM: Range<usize> = 148..156;
const TYPE: usize = 156;
const MAGIC: Range<usize> = 257..263;
const NAME_PREFIX: Range<usize> = 345..500;
/// A sparse file in GNU's format has a map of its holes, which may go on in extra blocks. These are
/// the places of the flag that says so: in the header, and in each extra block.
const HEADER_MAP_CONTINUES: usize = 482;
const MAP_CONTINUES: usize = 504;

/// A regular file.
pub(super) struct TarFile {
    pub(super) path: Vec<u8>,
    /// Where its bytes are in the archive.
    pub(super) data: Range<u64>,
    /// False for a sparse file, whose holes are left out, and for one begun in another volume.
    pub(super) is_whole: bool,
}

/// What comes next in the archive.
#[derive(Default)]
enum NextPart {
    #[default]
    Header,
    /// The next member's name, in GNU's format, of this length.
    LongName(u64),
    /// Records that describe the next member, in the pax format, of this length.
    Pax(u64),
    /// A block of the map that comes between a sparse file's header and its data. The number is the
    /// length of that data.
    SparseMap(u64),
}

/// Parses an archive's headers. The caller fetches the bytes that are [`wanted`](Self::wanted),
/// passes them to [`take`](Self::take), and repeats. A file's data is never asked for.
#[derive(Default)]
pub(super) struct TarParser {
    /// Where the next part starts, and what it is.
    position: u64,
    expected: NextPart,
    /// The path, the size and the sparseness that extension members have given for the next file.
    path: Option<Vec<u8>>,
    size: Option<u64>,
    is_sparse: bool,
    /// Whether the last block was zeros. Another archive may follow, as `cat` would join them.
    is_after_end: bool,
}

impl TarParser {
    /// The bytes of the archive that it needs next.
    pub(super) fn wanted(&self) -> Range<u64> {
        let len = match self.expected {
            NextPart::Header | NextPart::SparseMap(_) => BLOCK,
            NextPart::LongName(len) | NextPart::Pax(len) => len,
        };
        self.position..self.position + len
    }

    /// Checks that the archive may end at offset `len`, where `rest` is all that it had of the bytes
    /// that were wanted.
    pub(super) fn finish(&self, rest: &[u8], len: u64) -> io::Result<()> {
        match self.is_after_end {
            true if is_zeros(rest) => Ok(()),
            true => Err(self.corrupt("other data follows the archive's end")),
            false => Err(cut_short("tar", len)),
        }
    }

    /// Takes the bytes that were [wanted](Self::wanted), and returns the file that they complete.
    pub(super) fn take(&mut self, bytes: &[u8]) -> io::Result<Option<TarFile>> {
        match mem::take(&mut self.expected) {
            NextPart::Header => return self.take_header(bytes),
            NextPart::LongName(_) => self.path = Some(until_nul(bytes).into()),
            NextPart::Pax(_) => {
                self.take_pax(bytes).ok_or_else(|| self.corrupt("a pax header is invalid"))?
            }
            NextPart::SparseMap(size) if bytes[MAP_CONTINUES] != 0 => {
                self.expected = NextPart::SparseMap(size);
            }
            NextPart::SparseMap(size) => return Ok(Some(self.pass_member(size))),
        }
        self.position += (bytes.len() as u64).next_multiple_of(BLOCK);
        Ok(None)
    }

    fn take_header(&mut self, header: &[u8]) -> io::Result<Option<TarFile>> {
        let was_after_end = mem::replace(&mut self.is_after_end, is_zeros(header));
        if self.is_after_end {
            self.position += BLOCK;
            return Ok(None);
        }
        let size = match number(&header[SIZE]).filter(|_| has_right_checksum(header)) {
            Some(size) if self.position + size.max(self.size.unwrap_or(0)) < 1 << 62 => size,
            _ if was_after_end => return Err(self.corrupt("other data follows the archive's end")),
            _ => return Err(self.corrupt("a header is damaged")),
        };
        self.expected = match header[TYPE] {
            b'L' | b'x' | b'X' if size > LONGEST_EXTENSION => {
                return Err(self.corrupt("an extended header is over 16 MiB long"));
            }
            b'L' => NextPart::LongName(size),
            b'x' | b'X' => NextPart::Pax(size),
            // A long name for a link's target, or settings for all members: neither matters here.
            b'K' | b'g' => {
                self.position += size.next_multiple_of(BLOCK);
                NextPart::Header
            }
            kind => {
                self.path.get_or_insert_with(|| path_in(header));
                self.is_sparse |= matches!(kind, b'S' | b'M');
                // Links, devices and folders have no data, whatever size their header gives.
                let size = self.size.unwrap_or(if matches!(kind, b'1'..=b'6') { 0 } else { size });
                if kind != b'S' || header[HEADER_MAP_CONTINUES] == 0 {
                    let is_regular = matches!(kind, 0 | b'0' | b'7' | b'S' | b'M');
                    return Ok(Some(self.pass_member(size)).filter(|_| is_regular));
                }
                NextPart::SparseMap(size)
            }
        };
        self.position += BLOCK;
        Ok(None)
    }

    /// Moves past the block at `position`, and the `size` bytes of data after it.
    fn pass_member(&mut self, size: u64) -> TarFile {
        let start = self.position + BLOCK;
        let position = start + size.next_multiple_of(BLOCK);
        let Self { path, is_sparse, .. } = mem::replace(self, Self { position, ..Self::default() });
        TarFile { path: path.unwrap_or_default(), data: start..start + size, is_whole: !is_sparse }
    }

    /// Reads records of the form `LENGTH KEY=VALUE\n`, whose values may hold any bytes.
    fn take_pax(&mut self, mut records: &[u8]) -> Option<()> {
        let decimal = |digits| str::from_utf8(digits).ok()?.parse::<u64>().ok();
        while records.first().is_some_and(|&byte| byte != 0) {
            let digits = memchr::memchr(b' ', records)?;
            let len = decimal(&records[..digits])?.try_into().ok()?;
            let record = records.split_off(..len)?.get(digits + 1..)?.strip_suffix(b"\n")?;
            let (key, value) = record.split_at(memchr::memchr(b'=', record)? + 1);
            match key {
                b"path=" => self.path = self.path.take().or(Some(value.into())),
                b"GNU.sparse.name=" => self.path = Some(value.into()),
                b"size=" => self.size = Some(decimal(value).filter(|&size| size < 1 << 62)?),
                _ => {}
            }
            self.is_sparse |= key.starts_with(b"GNU.sparse.");
        }
        Some(())
    }

    fn corrupt(&self, why: &str) -> io::Error {
        corrupt("tar", self.position, why)
    }
}

fn is_zeros(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

fn until_nul(field: &[u8]) -> &[u8] {
    &field[..memchr::memchr(0, field).unwrap_or(field.len())]
}

/// Parses a numeric field, which is in octal, or in binary if its first byte is 0x80. Returns `None`
/// if it is neither, or is 2⁶² or more.
fn number(field: &[u8]) -> Option<u64> {
    let number = match field {
        [0x80, bytes @ ..] => bytes.iter().fold(0, |high, &byte| high << 8 | u128::from(byte)),
        _ => match str::from_utf8(until_nul(field.trim_ascii_start()).trim_ascii()).ok()? {
            "" => 0,
            digits => u128::from_str_radix(digits, 8).ok()?,
        },
    };
    (number < 1 << 62).then_some(number as u64)
}

/// The checksum is the sum of the header's bytes, with spaces in the place of the checksum itself.
/// Some old programs summed them as signed bytes, so either sum is accepted.
fn has_right_checksum(header: &[u8]) -> bool {
    let bytes =
        || header[..CHECKSUM.start].iter().chain(b"        ").chain(&header[CHECKSUM.end..]);
    let unsigned = bytes().map(|&byte| i64::from(byte)).sum();
    let signed = bytes().map(|&byte| i64::from(byte as i8)).sum();
    number(&header[CHECKSUM]).is_some_and(|stated| [unsigned, signed].contains(&(stated as i64)))
}

fn path_in(header: &[u8]) -> Vec<u8> {
    let prefix = if header[MAGIC] == *b"ustar\0" { until_nul(&header[NAME_PREFIX]) } else { &[] };
    match (prefix, until_nul(&header[NAME])) {
        ([], name) => name.into(),
        (prefix, name) => [prefix, b"/", name].concat(),
    }
}
