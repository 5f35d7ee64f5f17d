//! Telling formats apart by their first bytes.

use std::io;

use super::codec::{self, Compression};

#[derive(Clone, Copy)]
pub(super) enum Format {
    Plain,
    Compressed(&'static Compression),
    Utf16,
    Zip,
    Tar,
    /// Our own index of a gzip file. A glob may catch it, so it counts as empty.
    Index,
    /// Recognised only so that it is not taken for text.
    Foreign(&'static str),
}

pub(super) const INDEX_MAGIC: &[u8] = b"\x89linefold index\n";

/// How the files of each format start, apart from the compression formats, which `codec` lists. `?`
/// stands for any byte. Each signature has a byte that text lacks, or is too long to occur by chance.
const SIGNATURES: &[(&[u8], Format)] = &[
    (INDEX_MAGIC, Format::Index),
    (b"\xff\xfe\0\0", Format::Foreign("UTF-32 text")),
    (b"\0\0\xfe\xff", Format::Foreign("UTF-32 text")),
    (b"\xff\xfe", Format::Utf16),
    (b"\xfe\xff", Format::Utf16),
    (b"]\0\0??\xff\xff\xff\xff\xff\xff\xff\xff", Format::Foreign("LZMA data")),
    (b"LZIP\x01", Format::Foreign("lzip data")),
    (b"\x89LZO\0", Format::Foreign("lzop data")),
    (b"\xff\x06\0\0sNaPpY", Format::Foreign("Snappy data")),
    (b"\x04\x22\x4d\x18", Format::Foreign("LZ4 data")),
    (b"\x1f\x9d", Format::Foreign("Unix compress (.Z) data")),
    (b"7z\xbc\xaf\x27\x1c", Format::Foreign("a 7z archive")),
    (b"Rar!\x1a\x07", Format::Foreign("a RAR archive")),
    (b"PK\x03\x04", Format::Zip),
    (b"PK\x05\x06", Format::Zip),
    (b"PK\x07\x08", Format::Foreign("a zip archive in several parts")),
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

/// Every signature with its format.
fn signatures() -> impl Iterator<Item = (&'static [u8], Format)> {
    let compressed = codec::ALL.iter().flat_map(|compression| {
        compression.signatures.iter().map(move |&start| (start, Format::Compressed(compression)))
    });
    compressed.chain(SIGNATURES.iter().copied())
}

/// Whether `head` is the start of `signature`, as in a file that was cut short there. Up to three
/// printable bytes are taken for text instead.
fn is_cut_within(signature: &[u8], head: &[u8]) -> bool {
    let could_be_text =
        || head.len() < 4 && signature[..head.len()].iter().all(u8::is_ascii_graphic);
    head.len() < signature.len() && matches(signature, head) && !could_be_text()
}

/// Whether `head` is a tar header. The oldest tar format has no signature, so it is recognised by the
/// octal numbers that it has in fixed places.
fn is_tar(head: &[u8]) -> bool {
    let is_octal = |byte: &u8| matches!(byte, b'0'..=b'7' | b' ' | 0);
    let has_digit = |field: &[u8]| field.iter().any(u8::is_ascii_digit);
    match head.get(TAR_SIGNATURE_AT..) {
        Some(b"ustar\x0000" | b"ustar  \0") => true,
        Some(b"\0\0\0\0\0\0\0\0") => {
            head[100..156].iter().all(is_octal) && head[100..156].chunks(8).all(has_digit)
        }
        _ => false,
    }
}

/// Whether `head` starts with a zlib header: DEFLATE, no preset dictionary, and a valid check.
fn has_zlib_header(head: &[u8]) -> bool {
    head.first_chunk().is_some_and(|&[method, flags]| {
        method & 0x8f == 8 && flags & 0x20 == 0 && u16::from_be_bytes([method, flags]) % 31 == 0
    })
}

/// Whether `head` is zlib data. Its two-byte header can also be text, such as `x^`, so the rest must
/// look unlike text too: it must be invalid UTF-8, and have enough different control bytes.
fn is_zlib(head: &[u8]) -> bool {
    // Separators and escapes are control bytes too, but one text uses few different ones.
    let kinds_of_control_bytes = || {
        let is_control = |&&byte: &&u8| byte < b' ' && !byte.is_ascii_whitespace();
        head[2..].iter().filter(is_control).fold(0u32, |seen, byte| seen | 1 << byte).count_ones()
    };
    let enough = match head {
        // These are the headers of the default level and the best. Text is unlikely to start with
        // them, so less evidence is needed.
        [0x78, 0x9c, ..] => 0,
        [0x78, 0xda, ..] => 1,
        _ if head.len() < HEAD_LEN => 2,
        _ => 5,
    };
    has_zlib_header(head)
        && str::from_utf8(head).is_err_and(|error| error.error_len().is_some())
        && kinds_of_control_bytes() >= enough
}

impl Format {
    /// The format of a file that starts with `head`. That must be the whole file, or enough of it not
    /// to be [undecided](Self::is_undecided).
    pub(super) fn of(head: &[u8]) -> Self {
        let head = &head[..head.len().min(HEAD_LEN)];
        let known = signatures().find(|&(signature, format)| {
            head.len() >= signature.len() && matches(signature, head)
                || matches!(format, Self::Compressed(_) | Self::Zip)
                    && is_cut_within(signature, head)
        });
        match known {
            Some((_, format)) => format,
            _ if is_tar(head) => Self::Tar,
            _ if is_zlib(head) => Self::Foreign("zlib data (as Hadoop's .deflate files are)"),
            _ => Self::Plain,
        }
    }

    /// Whether more bytes could still complete a signature. This is false once `head` has a newline,
    /// so that the first line of a slow pipe is never held back.
    pub(super) fn is_undecided(head: &[u8]) -> bool {
        let is_begun = |signature: &[u8]| head.len() < signature.len() && matches(signature, head);
        !head.contains(&b'\n')
            && (signatures().any(|(signature, _)| is_begun(signature))
                || head.len() < HEAD_LEN && has_zlib_header(head))
    }
}

/// The error for input that is `what`, which no build reads.
pub(super) fn refusal(what: &str) -> io::Error {
    let message = format!("this is {what}; unpack it or convert it to text first");
    io::Error::new(io::ErrorKind::Unsupported, message)
}

/// The error for input that is `what`, which this build doesn't read.
pub(super) fn needs_feature(what: &str, feature: &str) -> io::Error {
    let message = format!("this is {what}, which needs linefold's `{feature}` feature");
    io::Error::new(io::ErrorKind::Unsupported, message)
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
            (b"x\x9c\x4b\xe4\x4a\xe2\x02\0\x02\x52\0\xd8", "zlib"),
            (b"x\x01\x01\x04\0\xfb\xffa\nb\n\x02\x52\0\xd8", "zlib"),
            (b"x\xda\x03\0\0\0\0\x01", "zlib"),
        ] {
            assert!(matches!(Format::of(head), Format::Foreign(what) if what.contains(name)));
        }
    }

    /// Hive separates fields with byte 1, and `find -print0` ends records with byte 0.
    #[test]
    fn text_that_starts_alike_is_text() {
        for text in [
            &b"Obj\x01a\x01b\n"[..],
            b"]\0\0a\0b\0c\0d\0e\0f\0",
            b"SQLite format 3\n",
            b"x^2,caf\xe9\n",
            b"x\x01caf\xe9\x01b\n",
            b"x\x01a\x02b\x03c\n",
            b"(",
            b"P*M",
        ] {
            assert!(matches!(Format::of(text), Format::Plain), "{text:?}");
        }
    }
}
