//! A set in the portable Roaring format: as a file, and as lines of a partial result.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use base64::display::Base64Display;
use base64::prelude::{BASE64_STANDARD_NO_PAD as BASE64, Engine};
use linefold::{Bitmap, BoxError, PartialWriter};
use roaring::RoaringBitmap;

use super::occupied;
use crate::{Result, in_file};

/// How many consecutive numbers one line of a partial result covers.
const BLOCK: u32 = 1 << 22;

/// Reads a saved set, and checks it as far as the format allows: it has no checksum.
pub fn load(path: &Path) -> Result<RoaringBitmap> {
    let file = File::open(path).map_err(in_file(path))?;
    Ok(read(BufReader::new(file)).map_err(in_file(path))?)
}

fn read(mut bytes: impl BufRead) -> Result<RoaringBitmap> {
    let set = RoaringBitmap::deserialize_from(&mut bytes).map_err(|error| match error.kind() {
        _ if error.raw_os_error().is_some() => error.into(),
        io::ErrorKind::UnexpectedEof => damaged("it ends too soon"),
        _ => damaged(error),
    })?;
    match bytes.fill_buf()? {
        [] => Ok(set),
        _ => Err(damaged("it goes on after its end")),
    }
}

fn damaged(why: impl std::fmt::Display) -> BoxError {
    format!("not a Roaring set, or a damaged one: {why}").into()
}

/// `set` in the form in which it is saved.
pub fn to_roaring(set: &Bitmap) -> RoaringBitmap {
    RoaringBitmap::from_sorted_iter(set).expect("a bitmap's values ascend")
}

/// Writes `set` in the portable format, with runs where they are shorter.
pub fn write(mut set: RoaringBitmap, out: &mut dyn Write) -> Result {
    set.optimize();
    Ok(set.serialize_into(out)?)
}

/// Writes `set` as lines of a partial result, one for each block that has members. The key is `prefix`
/// and the block's number. The value is the block in the portable format, encoded as Base64.
pub fn write_blocks(out: &mut PartialWriter<impl Write>, prefix: &str, set: &Bitmap) -> Result {
    let mut bytes = Vec::new();
    for block in occupied(set, BLOCK) {
        let key = format!("{prefix}{}", block.start() / BLOCK);
        bytes.clear();
        write(RoaringBitmap::from_sorted_iter(set.range(block))?, &mut bytes)?;
        out.line(key, Base64Display::new(&bytes, &BASE64))?;
    }
    Ok(())
}

/// Adds to `set` the value of a line that [`write_blocks`] wrote.
pub fn add_block(mut set: &Bitmap, block: &str) -> Result {
    set.extend(read(&BASE64.decode(block).map_err(damaged)?[..])?);
    Ok(())
}
