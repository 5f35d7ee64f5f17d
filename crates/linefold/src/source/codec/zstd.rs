//! zstd, decoded in order.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use zstd::zstd_safe::{self, DCtx, DParameter, InBuffer, OutBuffer};

use super::Codec;
use super::decoder::{Decoded, Decoder, Step};
use crate::source::contents::Contents;
use crate::source::decode::Reader;
use crate::source::read_at::Stored;

/// The largest window that the `zstd` program writes, with `--long=31`.
const WINDOW_LOG: u32 = if cfg!(target_pointer_width = "64") { 31 } else { 30 };

pub(super) struct Zstd;

impl Codec for Zstd {
    fn reader<'a>(&self, stored: Reader<'a>) -> Reader<'a> {
        Box::new(Decoded::new(stored, Frames::new()))
    }

    fn open<'a>(&self, _: &Stored<'a>, _: Option<Arc<Path>>) -> Option<Arc<dyn Contents + 'a>> {
        None
    }
}

/// Decodes one frame after another.
struct Frames {
    context: DCtx<'static>,
    is_within_a_frame: bool,
}

impl Frames {
    fn new() -> Self {
        let mut context = DCtx::create();
        context.set_parameter(DParameter::WindowLogMax(WINDOW_LOG)).expect("a valid limit");
        Self { context, is_within_a_frame: false }
    }
}

impl Decoder for Frames {
    fn decode(&mut self, input: &[u8], is_last: bool, out: &mut [u8]) -> io::Result<Step> {
        let fault = |kind, why| io::Error::new(kind, format!("cannot decode zstd data: {why}"));
        let (mut input, mut out) = (InBuffer::around(input), OutBuffer::around(out));
        let wanted = self.context.decompress_stream(&mut out, &mut input);
        let wanted = wanted
            .map_err(|code| fault(ErrorKind::InvalidData, zstd_safe::get_error_name(code)))?;
        let step = Step { read: input.pos(), wrote: out.pos() };
        if step.read + step.wrote > 0 {
            self.is_within_a_frame = wanted > 0;
        } else if is_last && self.is_within_a_frame {
            return Err(fault(ErrorKind::UnexpectedEof, "it is cut short"));
        }
        Ok(step)
    }
}
