//! Compression formats.
//!
//! To add one, implement [`Codec`] in a new file, declare its module below, list it in [`ALL`], and
//! give the crate a feature of the same name. `decoder` makes a reader out of a decoder that does no
//! I/O, and `segments` decodes any format of independent parts in parallel.

#[cfg(feature = "bzip2")]
mod bzip2;
pub(super) mod decoder;
#[cfg(feature = "gzip")]
pub(crate) mod gzip;
mod segments;
#[cfg(feature = "xz")]
mod xz;
#[cfg(feature = "zstd")]
mod zstd;

use std::io;
use std::sync::Arc;

use super::contents::Contents;
use super::decode::Reader;
use super::read_at::Stored;

/// The two ways to decode one compression format.
pub(super) trait Codec: Sync {
    /// Decodes a stream in order, on the thread that reads it.
    ///
    /// An error from `stored` must come back unchanged, and leave the reader able to go on, since it
    /// may only mean that the bytes are [not there yet](super::relay::NotYet).
    fn reader<'a>(&self, stored: Reader<'a>) -> Reader<'a>;

    /// Prepares a file for decoding by many threads. `None` leaves it to [`reader`](Self::reader).
    fn open<'a>(&self, stored: &Stored<'a>) -> Option<Arc<dyn Contents + 'a>>;
}

/// A compression format, whether or not this build can decode it.
pub(super) struct Compression {
    /// The format's name, which is also that of the feature that adds its codec.
    pub(super) name: &'static str,
    /// How its files start. `?` stands for any byte.
    pub(super) signatures: &'static [&'static [u8]],
    /// The extensions that its files' names have, in lower case and without the dot.
    pub(super) extensions: &'static [&'static str],
    /// `None` if this build lacks the feature.
    codec: Option<&'static dyn Codec>,
}

macro_rules! compression {
    ($name:literal, $codec:path, $extensions:expr, $signatures:expr) => {
        Compression {
            name: $name,
            signatures: $signatures,
            extensions: $extensions,
            #[cfg(feature = $name)]
            codec: Some(&$codec),
            #[cfg(not(feature = $name))]
            codec: None,
        }
    };
}

/// Every compression format, with its codec, its extensions and its signatures.
pub(super) static ALL: &[Compression] = &[
    compression!("gzip", gzip::Gzip, &["gz", "bgz"], &[b"\x1f\x8b"]),
    compression!("bzip2", bzip2::Bzip2, &["bz2"], &[b"BZh?1AY&SY", b"BZh?\x17rE8P\x90"]),
    compression!("xz", xz::Xz, &["xz"], &[b"\xfd7zXZ\0"]),
    compression!("zstd", zstd::Zstd, &["zst", "zstd"], &[b"\x28\xb5\x2f\xfd", b"?\x2a\x4d\x18"]),
];

impl Compression {
    /// Its codec, or an error that names the missing feature.
    pub(super) fn codec(&self) -> io::Result<&'static dyn Codec> {
        let missing = || super::format::needs_feature(&format!("{} data", self.name), self.name);
        self.codec.ok_or_else(missing)
    }
}
