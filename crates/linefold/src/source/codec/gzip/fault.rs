//! What can be wrong with a gzip file.

use std::io::{self, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(in crate::source) enum Cause {
    #[error("it is cut short within a member")]
    Truncated,
    #[error("it is cut short, since BGZF's end marker is missing")]
    NoEndMarker,
    #[error("what follows the last member is neither gzip data nor zero padding")]
    TrailingBytes,
    #[error("a member uses compression method {0}, which is not DEFLATE")]
    Method(u8),
    #[error("a header has reserved flags set")]
    ReservedFlags,
    #[error("a header's CRC is wrong")]
    HeaderCrc,
    #[error("the DEFLATE data is invalid, or has a reference to before its member's start")]
    Deflate,
    #[error("a member's CRC is wrong")]
    Crc,
    #[error("a member's length is wrong")]
    Length,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("corrupt gzip data at compressed byte {offset}: {cause}")]
pub(in crate::source) struct Fault {
    pub(in crate::source) cause: Cause,
    pub(in crate::source) offset: u64,
}

impl Cause {
    pub(super) fn at(self, offset: u64) -> Fault {
        Fault { cause: self, offset }
    }
}

impl From<Fault> for io::Error {
    fn from(fault: Fault) -> Self {
        match fault.cause {
            Cause::Truncated | Cause::NoEndMarker => Self::new(ErrorKind::UnexpectedEof, fault),
            _ => Self::new(ErrorKind::InvalidData, fault),
        }
    }
}
