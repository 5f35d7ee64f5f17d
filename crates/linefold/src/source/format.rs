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
    (b"]\0\0??\xff\xff\xff\xff\xff\xff\xff\xff", Format::Foreign("LZMA data")),
    (b"LZIP\x01", Format::Foreign("lzip data")),
    (b"\x89LZO\0", Format::Foreign("lzop data")),
    (b"\xff\x06\0\0sNaPpY", Format::Foreign("Snappy data")),
    (b"\x04\x22\x4d\x18", Format::Foreign("LZ4 data")),
    (b"\x1f\x9d", Format::Foreign("Unix compress (.Z) data")),
    (b"7z\xbc\xaf\x27\x1c", Format::Foreign("a 7z archive")),
    (b"Rar!\x1a\x07", Format::Foreign("a RAR archive")),
    (b"PK\x03\x04", Format::Foreign("a zip archive (as .xlsx files are)")),
    (b"PK\x05\x06", Format::Foreign("a zip archive")),
    (b"\xd0\xcf\x11\xe0\xa1\xb1", Format::Foreign("an Office document (as .xls files are)")),
    (b"PAR1\x15", Format::Foreign("a Parquet file")),
    (b"ARROW1\0\0", Format::Foreign("an Arrow or Feather file")),
    (b"Obj\x01?\x16avro.", Format::Foreign("an Avro file")),
    (b"Obj\x01?\x14avro.", Format::Foreign("an Avro file")),
    (b"SQLite format 3\0", Format::Foreign("an SQLite database")),
    (b"BAM\x01", Format::Foreign("a BAM file")),
    (b"BCF\x02\x02", Format::Foreign("a BCF file")),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_of_other_tools_are_named() {
        for (head, name) in [
            (&b"]\0\0\x80\0\xff\xff\xff\xff\xff\xff\xff\xff\0"[..], "LZMA"),
            (b"LZIP\x01\x0c", "lzip"),
            (b"\x89LZO\0\r\n\x1a\n", "lzop"),
            (b"\xff\x06\0\0sNaPpY\0", "Snappy"),
            (b"Rar!\x1a\x07\x01\0", "RAR"),
            (b"ARROW1\0\0\x04\0\0\0", "Arrow"),
            (b"Obj\x01\x02\x16avro.schema", "Avro"),
            (b"Obj\x01\x04\x14avro.codec", "Avro"),
            (b"SQLite format 3\0\x10", "SQLite"),
            (b"BCF\x02\x02", "BCF"),
        ] {
            assert!(matches!(Format::of(head), Format::Foreign(what) if what.contains(name)));
        }
    }

    /// Hive separates fields with byte 1, and `find -print0` ends records with byte 0.
    #[test]
    fn text_that_starts_alike_is_text() {
        for text in [&b"Obj\x01a\x01b\n"[..], b"]\0\0a\0b\0c\0d\0e\0f\0", b"SQLite format 3\n"] {
            assert_eq!(Format::of(text), Format::Plain);
        }
    }
}
