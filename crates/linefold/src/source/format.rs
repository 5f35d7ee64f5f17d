//! Telling formats apart by their first bytes.

use std::io;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Plain,
    Gzip,
    Zstd,
    Utf16,
    /// Our own index of a gzip file. A glob may catch it, so it counts as empty.
    Index,
    /// Recognised only so that it is not taken for text.
    Foreign(&'static str),
}

pub(super) const INDEX_MAGIC: &[u8] = b"\x89linefold index\n";

/// `?` stands for any byte. Each has a byte that text lacks, or is long enough not to be chance.
const SIGNATURES: &[(&[u8], Format)] = &[
    (b"\x1f\x8b", Format::Gzip),
    (INDEX_MAGIC, Format::Index),
    (b"\x28\xb5\x2f\xfd", Format::Zstd),
    (b"?\x2a\x4d\x18", Format::Zstd),
    (b"\xff\xfe\0\0", Format::Foreign("UTF-32 text")),
    (b"\0\0\xfe\xff", Format::Foreign("UTF-32 text")),
    (b"\xff\xfe", Format::Utf16),
    (b"\xfe\xff", Format::Utf16),
    (b"BZh?1AY&SY", Format::Foreign("bzip2 data")),
    (b"BZh?\x17rE8P\x90", Format::Foreign("bzip2 data")),
    (b"\xfd7zXZ\0", Format::Foreign("xz data")),
    (b"\x04\x22\x4d\x18", Format::Foreign("LZ4 data")),
    (b"\x1f\x9d", Format::Foreign("Unix compress (.Z) data")),
    (b"7z\xbc\xaf\x27\x1c", Format::Foreign("a 7z archive")),
    (b"PK\x03\x04", Format::Foreign("a zip archive (as .xlsx files are)")),
    (b"PK\x05\x06", Format::Foreign("a zip archive")),
    (b"\xd0\xcf\x11\xe0\xa1\xb1", Format::Foreign("an Office document (as .xls files are)")),
    (b"PAR1\x15", Format::Foreign("a Parquet file")),
    (b"BAM\x01", Format::Foreign("a BAM file")),
];

const TAR_SIGNATURE_AT: usize = 257;

/// How many bytes tell every format apart.
pub(super) const HEAD_LEN: usize = TAR_SIGNATURE_AT + 8;

fn matches(signature: &[u8], head: &[u8]) -> bool {
    signature.iter().zip(head).all(|(&wanted, &found)| wanted == b'?' || wanted == found)
}

impl Format {
    pub(super) fn of(head: &[u8]) -> Self {
        let known = SIGNATURES
            .iter()
            .find(|(signature, _)| head.len() >= signature.len() && matches(signature, head));
        match (known, head.get(TAR_SIGNATURE_AT..HEAD_LEN)) {
            (Some(&(_, format)), _) => format,
            (None, Some(b"ustar\x0000" | b"ustar  \0")) => Self::Foreign("a tar archive"),
            _ => Self::Plain,
        }
    }

    /// Whether more bytes could complete a signature. A slow pipe's first line never waits for that.
    pub(super) fn is_undecided(head: &[u8]) -> bool {
        !head.contains(&b'\n')
            && SIGNATURES
                .iter()
                .any(|(signature, _)| head.len() < signature.len() && matches(signature, head))
    }

    /// The error for a format that this build doesn't read.
    pub(super) fn refusal(self) -> io::Error {
        let needs =
            |what, feature| format!("this is {what}, which needs linefold's `{feature}` feature");
        let message = match self {
            Self::Gzip => needs("gzip data", "gzip"),
            Self::Zstd => needs("zstd data", "zstd"),
            Self::Utf16 => needs("UTF-16 text", "utf16"),
            Self::Foreign(what) => format!("this is {what}; unpack it or convert it to text first"),
            Self::Plain | Self::Index => unreachable!("no feature is needed"),
        };
        io::Error::new(io::ErrorKind::Unsupported, message)
    }
}
