//! gzip from a pipe, or any other stream that can only be read in order.

use std::io::{self, Read};
use std::mem;
use std::ops::Range;

use super::decoder::{GzipDecoder, WINDOW};
use super::fault::Fault;
use super::member::Checksum;

const INPUT_LEN: usize = 128 << 10;
const TEXT_LEN: usize = 256 << 10;

/// Reads the text of all the members of a gzip stream. It reads from `source` only when it has no
/// text left to give, so text from a slow pipe is never held back.
pub(super) struct GzipReader<R> {
    source: R,
    input: Vec<u8>,
    /// The part of `input` that the decoder has not taken yet.
    undecoded: Range<usize>,
    decoder: GzipDecoder,
    /// The decoder's output. When it is full, its last 32 KiB move to the front, as the window.
    text: Vec<u8>,
    /// The part of `text` that has not been read yet. Decoding goes on from its end.
    unread: Range<usize>,
    /// The checksum of the current member's text so far.
    sum: Checksum,
    /// A fault that has been met. It is returned once the text before it has been read, and from then
    /// on.
    fault: Option<Fault>,
}

impl<R: Read> GzipReader<R> {
    pub(super) fn new(source: R) -> Self {
        Self::with_capacity(source, INPUT_LEN, TEXT_LEN)
    }

    /// Makes a reader with buffers of the given lengths. `text_len` must be at least [`WINDOW`].
    pub(super) fn with_capacity(source: R, input_len: usize, text_len: usize) -> Self {
        Self {
            source,
            input: vec![0; input_len],
            undecoded: 0..0,
            decoder: GzipDecoder::new(),
            text: vec![0; WINDOW + text_len],
            unread: 0..0,
            sum: Checksum::default(),
            fault: None,
        }
    }

    /// Decodes some of the buffered input. Returns false if nothing could be done without more.
    fn step(&mut self) -> Result<bool, Fault> {
        let mut at = self.unread.end;
        if at == self.text.len() {
            self.decoder.keep_only_window(&mut self.text);
            self.text.copy_within(at - WINDOW.., 0);
            at = WINDOW;
        }
        let step = self.decoder.step(&self.input[self.undecoded.clone()], &mut self.text, at)?;
        self.undecoded.start += step.read;
        self.unread = at..at + step.wrote;
        self.sum.add(&self.text[self.unread.clone()]);
        if let Some(trailer) = step.trailer {
            trailer.check(mem::take(&mut self.sum))?;
        }
        Ok(!step.needs_input())
    }
}

impl<R: Read> Read for GzipReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() && !buffer.is_empty() {
            if let Some(fault) = self.fault {
                return Err(fault.into());
            }
            match self.step() {
                Ok(true) => {}
                Ok(false) => {
                    self.undecoded = 0..self.source.read(&mut self.input)?;
                    if self.undecoded.is_empty() {
                        self.decoder.finish()?;
                        break;
                    }
                }
                Err(fault) => self.fault = Some(fault),
            }
        }
        let len = (&self.text[self.unread.clone()]).read(buffer)?;
        self.unread.start += len;
        Ok(len)
    }
}
