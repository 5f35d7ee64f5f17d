//! zstd, decoded in order.

use std::io::{self, Read};

/// The format's largest window, as `zstd --long=31` writes. Only what is used is touched.
const WINDOW_LOG: u32 = if cfg!(target_pointer_width = "64") { 31 } else { 30 };

/// The text of every frame in `source`. The decoder's errors name the format, which its own words
/// don't, and those of `source` come back as they were.
pub(super) fn reader(source: impl Read) -> io::Result<impl Read> {
    let mut decoder = zstd::Decoder::new(MapErr(source, io::Error::other))?;
    decoder.window_log_max(WINDOW_LOG)?;
    Ok(MapErr(decoder, |error| match error.downcast::<io::Error>() {
        Ok(of_source) => of_source,
        Err(own) => io::Error::new(own.kind(), format!("cannot decode zstd data: {own}")),
    }))
}

struct MapErr<R>(R, fn(io::Error) -> io::Error);

impl<R: Read> Read for MapErr<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(self.1)
    }
}
