//! Decoders that do no I/O, and the reader that feeds them.

use std::io::{self, Read};
use std::ops::Range;

/// Reads start short, for the sake of small files, and double up to the longest.
const FIRST_READ: usize = 8 << 10;
const LONGEST_READ: usize = 256 << 10;

/// How many bytes one call of [`Decoder::decode`] took and gave.
#[derive(Clone, Copy, Default)]
pub(in crate::source) struct Step {
    pub(in crate::source) read: usize,
    pub(in crate::source) wrote: usize,
}

pub(in crate::source) trait Decoder: Send {
    /// Decodes some of `input` to `out`. Whatever it leaves of the input is offered again in the next
    /// call.
    ///
    /// A step that reads and writes nothing asks for more input. If `is_last` says that there is no
    /// more, such a step means instead that the text has ended without a fault.
    fn decode(&mut self, input: &[u8], is_last: bool, out: &mut [u8]) -> io::Result<Step>;

    /// Whether the text has ended although input is left, as it does at the end of a segment.
    fn has_ended(&self) -> bool {
        false
    }
}

/// Reads the text that `decoder` makes of `source`. It reads from `source` only when it has no text
/// to give, so text from a slow pipe is never held back.
pub(in crate::source) struct DecodingReader<R, D> {
    source: R,
    pub(super) decoder: D,
    input: Vec<u8>,
    /// The part of `input` that has been read from the source, but not yet by the decoder.
    unread: Range<usize>,
    source_has_ended: bool,
}

impl<R: Read, D: Decoder> DecodingReader<R, D> {
    pub(in crate::source) fn new(source: R, decoder: D) -> Self {
        Self::after(Vec::new(), source, decoder)
    }

    /// Decodes `input`, and then `source`.
    pub(super) fn after(input: Vec<u8>, source: R, decoder: D) -> Self {
        Self { source, decoder, unread: 0..input.len(), input, source_has_ended: false }
    }

    /// The decoder, and the buffer that held its input.
    #[cfg(feature = "zstd")]
    pub(super) fn into_parts(self) -> (D, Vec<u8>) {
        (self.decoder, self.input)
    }

    fn read_more(&mut self) -> io::Result<()> {
        let filled_the_buffer = self.unread.end == self.input.len();
        if self.unread.start > 0 {
            self.input.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        if filled_the_buffer && self.input.len() - self.unread.end < LONGEST_READ {
            let more = self.input.len().clamp(FIRST_READ, LONGEST_READ);
            self.input.resize(self.input.len() + more, 0);
        }
        let read = self.source.read(&mut self.input[self.unread.end..])?;
        self.unread.end += read;
        self.source_has_ended = read == 0;
        Ok(())
    }
}

impl<R: Read, D: Decoder> Read for DecodingReader<R, D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() {
            let input = &self.input[self.unread.clone()];
            let step = self.decoder.decode(input, self.source_has_ended, buffer)?;
            self.unread.start += step.read;
            match step {
                Step { read: 0, wrote: 0 } if self.source_has_ended => break,
                Step { wrote: 0, .. } if self.decoder.has_ended() => break,
                Step { read: 0, wrote: 0 } => self.read_more()?,
                Step { wrote: 0, .. } => {}
                Step { wrote, .. } => return Ok(wrote),
            }
        }
        Ok(0)
    }
}
