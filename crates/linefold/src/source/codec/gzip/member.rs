//! What RFC 1952 puts around the DEFLATE data: a member's header and trailer.

use crc32fast::Hasher;

use super::fault::{Cause, Fault};

/// How every member starts: two identifying bytes, and DEFLATE as the method.
pub(super) const MEMBER_MAGIC: [u8; 3] = [0x1f, 0x8b, 8];

const HAS_CRC: u8 = 1 << 1;
pub(super) const HAS_EXTRA: u8 = 1 << 2;
const HAS_NAME: u8 = 1 << 3;
const HAS_COMMENT: u8 = 1 << 4;
const RESERVED: u8 = 0b1110_0000;

/// The parts of a header, in their order.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum HeaderField {
    Fixed,
    ExtraLen,
    Extra(usize),
    Name,
    Comment,
    Crc,
    Done,
}

/// Checks and skips a header that arrives in pieces of any size.
pub(super) struct HeaderParser {
    field: HeaderField,
    /// How many bytes of the current field have been seen.
    seen: usize,
    /// The latest two bytes, as a little-endian number.
    latest: u16,
    flags: u8,
    /// The CRC of the header so far, for a header that ends with one.
    crc: Hasher,
    /// Whether the first of its extra fields is BGZF's.
    pub(super) is_bgzf: bool,
}

impl HeaderParser {
    pub(super) fn new() -> Self {
        let crc = Hasher::new();
        Self { field: HeaderField::Fixed, seen: 0, latest: 0, flags: 0, crc, is_bgzf: false }
    }

    pub(super) fn is_done(&self) -> bool {
        self.field == HeaderField::Done
    }

    /// Parses the bytes of `input` that belong to the header, and returns how many those were.
    /// `offset` is where `input` starts in the file, for errors.
    pub(super) fn take(&mut self, input: &[u8], offset: u64) -> Result<usize, Fault> {
        let mut taken = 0;
        while !self.is_done() && taken < input.len() {
            self.push(input[taken], offset + taken as u64)?;
            taken += 1;
        }
        Ok(taken)
    }

    fn push(&mut self, byte: u8, offset: u64) -> Result<(), Fault> {
        let flags_known = self.field != HeaderField::Fixed || self.seen > 3;
        if self.field != HeaderField::Crc && (!flags_known || self.flags & HAS_CRC != 0) {
            self.crc.update(&[byte]);
        }
        self.latest = self.latest >> 8 | u16::from(byte) << 8;
        let index = self.seen;
        self.seen += 1;
        match (self.field, index) {
            (HeaderField::Fixed, 0 | 1) if byte != MEMBER_MAGIC[index] => {
                return Err(Cause::TrailingBytes.at(offset - index as u64));
            }
            (HeaderField::Fixed, 2) if byte != MEMBER_MAGIC[2] => {
                return Err(Cause::Method(byte).at(offset));
            }
            (HeaderField::Fixed, 3) if byte & RESERVED != 0 => {
                return Err(Cause::ReservedFlags.at(offset));
            }
            (HeaderField::Fixed, 3) => self.flags = byte,
            (HeaderField::ExtraLen, 1) if self.latest > 0 => {
                (self.field, self.seen) = (HeaderField::Extra(self.latest.into()), 0);
            }
            (HeaderField::Crc, 1) if self.latest != self.crc.clone().finalize() as u16 => {
                return Err(Cause::HeaderCrc.at(offset - 1));
            }
            (HeaderField::Fixed, 9) | (HeaderField::ExtraLen | HeaderField::Crc, 1) => {
                self.next_field()
            }
            (HeaderField::Extra(len), _) if self.seen == len => self.next_field(),
            (HeaderField::Extra(6..), 1) => self.is_bgzf = self.latest.to_le_bytes() == *b"BC",
            (HeaderField::Name | HeaderField::Comment, _) if byte == 0 => self.next_field(),
            _ => {}
        }
        Ok(())
    }

    /// Moves to the next optional field that is present.
    fn next_field(&mut self) {
        const OPTIONAL: [(u8, HeaderField); 4] = [
            (HAS_EXTRA, HeaderField::ExtraLen),
            (HAS_NAME, HeaderField::Name),
            (HAS_COMMENT, HeaderField::Comment),
            (HAS_CRC, HeaderField::Crc),
        ];
        let next =
            OPTIONAL.iter().find(|&&(flag, field)| field > self.field && self.flags & flag != 0);
        (self.field, self.seen) = (next.map_or(HeaderField::Done, |&(_, field)| field), 0);
    }
}

/// The CRC and length of a stretch of text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Checksum {
    pub(super) crc: u32,
    pub(super) len: u64,
}

impl Checksum {
    pub(super) fn of(text: &[u8]) -> Self {
        Self { crc: crc32fast::hash(text), len: text.len() as u64 }
    }

    pub(super) fn add(&mut self, text: &[u8]) {
        let mut hasher = Hasher::new_with_initial(self.crc);
        hasher.update(text);
        *self = Self { crc: hasher.finalize(), len: self.len + text.len() as u64 };
    }

    /// Extends this checksum by that of the text that comes next, without needing the text itself.
    pub(super) fn join(&mut self, next: Self) {
        let mut hasher = Hasher::new_with_initial(self.crc);
        hasher.combine(&Hasher::new_with_initial_len(next.crc, next.len));
        *self = Self { crc: hasher.finalize(), len: self.len + next.len };
    }

    /// The trailer of a member with this text: its CRC, and the low 32 bits of its length.
    pub(super) fn trailer(self) -> [u8; Trailer::LEN] {
        (self.len << 32 | u64::from(self.crc)).to_le_bytes()
    }
}

/// The last eight bytes of a member, and where in the file they start.
#[derive(Clone, Copy, Debug)]
pub(super) struct Trailer {
    pub(super) bytes: [u8; Self::LEN],
    pub(super) offset: u64,
}

impl Trailer {
    pub(super) const LEN: usize = 8;

    pub(super) fn check(&self, text: Checksum) -> Result<(), Fault> {
        match text.trailer() {
            expected if expected == self.bytes => Ok(()),
            expected if expected[..4] == self.bytes[..4] => Err(Cause::Length.at(self.offset + 4)),
            _ => Err(Cause::Crc.at(self.offset)),
        }
    }
}
